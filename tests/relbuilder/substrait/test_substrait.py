"""Plans keep their rows through Substrait: back to us, to DataFusion, and from it."""

import random
import runpy
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pyarrow
import pytest

from planner.nodes import Filter, Union, fields_of
from relbuilder import DataError, Error, NotSupportedError, ProgrammingError, connect, to_substrait
from relbuilder.sample import connect_sample
from rex import call, literal

datafusion = pytest.importorskip("datafusion.substrait")
Plan = pytest.importorskip("substrait.plan_pb2").Plan
GENERATOR = runpy.run_path(Path(__file__).parents[1] / "random_queries.py")

#: These mean the same to DataFusion as SQL, so they go both ways.
BOTH_WAYS = [
    "SELECT title, price * 2 + published, published / 7, -published FROM book WHERE price > 9",
    "SELECT b.title, a.name FROM book b LEFT JOIN author a ON b.author_id = a.author_id",
    "SELECT title, name FROM book b RIGHT JOIN author a ON b.author_id = a.author_id",
    "SELECT title, name FROM book b FULL JOIN author a ON b.author_id = a.author_id",
    "SELECT name, title FROM author, book WHERE born > published",
    "SELECT name FROM author a WHERE EXISTS (SELECT 1 FROM book WHERE author_id = a.author_id)",
    "SELECT name FROM author a WHERE NOT EXISTS (SELECT 1 FROM book WHERE author_id = a.author_id)",
    "SELECT title FROM book WHERE price > (SELECT MIN(price) FROM book)",
    "SELECT genre, COUNT(*), SUM(price), MAX(title), AVG(published) FROM book GROUP BY genre",
    "SELECT COUNT(DISTINCT genre), SUM(published) FILTER (WHERE price > 9) FROM book",
    "SELECT genre, author_id, COUNT(*) FROM book GROUP BY ROLLUP (genre, author_id)",
    "SELECT genre, author_id, COUNT(*) FROM book GROUP BY GROUPING SETS ((genre), (author_id))",
    "SELECT genre, author_id FROM book GROUP BY GROUPING SETS ((genre), (author_id), ())",
    "SELECT title FROM book ORDER BY price DESC, title LIMIT 4 OFFSET 1",
    "SELECT title FROM book ORDER BY price NULLS FIRST, title LIMIT 4",
    "SELECT born FROM author UNION SELECT published FROM book",
    "SELECT born FROM author UNION ALL SELECT published FROM book",
    "SELECT author_id FROM author EXCEPT SELECT author_id FROM book",
    "SELECT author_id FROM author INTERSECT SELECT author_id FROM book",
    "SELECT title, RANK() OVER (PARTITION BY genre ORDER BY price DESC) FROM book",
    "SELECT SUM(price) OVER (ORDER BY book_id ROWS 2 PRECEDING), COUNT(*) OVER () FROM book",
    "SELECT LAG(title, 2) OVER (ORDER BY book_id) FROM book",
    "SELECT CASE stars WHEN 5 THEN 'best' WHEN 4 THEN 'good' END, stars IN (1, 2, 4, 5) FROM loan",
    "SELECT EXTRACT(YEAR FROM lent), EXTRACT(DAY FROM lent), lent + INTERVAL '1' MONTH FROM loan",
    "SELECT UPPER(name) || country, SUBSTRING(name, 2, 3), name LIKE '%a%' FROM author",
    "SELECT CONCAT(name, country), name ILIKE 'a%', CHAR_LENGTH(name) FROM author",
    "SELECT CAST(price AS INT) i, CAST(price AS DECIMAL(6, 1)), COALESCE(price, 0) FROM book",
]
TO_DATAFUSION = [
    "SELECT genre, COUNT(*) FROM book GROUP BY ROLLUP (genre) HAVING genre IN ('novel', 'poetry')",
    "SELECT name FROM author WHERE author_id NOT IN (SELECT author_id FROM book)",
    "SELECT author_id IN (SELECT author_id FROM book), born IN (SELECT published FROM book) "
    "FROM author",
    "SELECT (SELECT COUNT(*) FROM book WHERE author_id = a.author_id) FROM author a",
    "SELECT genre, GROUPING(genre, author_id), COUNT(*) FROM book GROUP BY CUBE (genre, author_id)",
    "SELECT price / 3, published % 7, POSITION('e' IN title), ROUND(price, 1) FROM book",
    "SELECT * FROM (VALUES (1, 'a', 2.5), (NULL, 'bc', 10)) AS t (x, y, z)",
    "SELECT 1, NULL, DATE '1969-07-20', TIMESTAMP '2020-01-02 03:04:05.678', -1.25, 1e0, TRUE",
]
OURS_ONLY = [
    "SELECT TIME '10:11:12.5', INTERVAL '-14' MONTH, INTERVAL '-1 02:03:04.5' DAY TO SECOND",
    "SELECT x'00ff', CAST('a' AS CHAR(3)), 'a ', CAST(1 AS TINYINT), CAST(1.5 AS REAL)",
    "SELECT CAST('12345678-1234-1234-1234-123456789abc' AS UUID), CAST(NULL AS DATE), ''",
    "SELECT CAST('2020-01-02 03:04:05+02' AS TIMESTAMP WITH TIME ZONE)",
    "SELECT 12345678901234567890123456789012.345678",
    "SELECT ARRAY[born, 1], MAP[name, born], ROW(name, born), ARRAY[born][1] FROM author",
    "SELECT TRIM(name), LEFT(name, 2), CAST(name AS CHAR(4)), TRY_CAST(name AS INT) FROM author",
    "SELECT returned - lent, TIMESTAMPDIFF(MONTH, lent, returned), lent + 1 FROM loan",
    "SELECT LISTAGG(title, ',') WITHIN GROUP (ORDER BY title DESC), MEDIAN(price) FROM book",
    "SELECT STDDEV(price), VAR_POP(published), BOOL_OR(price > 9) FROM book",
    "SELECT stars FROM loan EXCEPT ALL SELECT book_id FROM book",
    "SELECT stars FROM loan INTERSECT ALL SELECT book_id FROM loan",
    "SELECT COUNT(*) OVER (ORDER BY lent RANGE INTERVAL '30' DAY PRECEDING) FROM loan",
    "SELECT (SELECT name FROM author WHERE born = b.published) FROM book b",
]


@pytest.fixture(scope="module")
def db():
    with connect_sample(engine="python") as connection:
        yield connection


def context_like(db, tables):
    context = pytest.importorskip("datafusion").SessionContext()
    for table in tables:
        plan = db.plan(f"SELECT * FROM {table}")
        data, fields = db.execute(plan).to_arrow(), plan.row_type.types
        schema = [x.with_nullable(y.nullable) for x, y in zip(data.schema, fields, strict=True)]
        context.from_arrow(data.cast(pyarrow.schema(schema)), table)
    return context


@pytest.fixture(scope="module")
def context(db):
    return context_like(db, ["author", "book", "loan"])


def bag(rows):
    return Counter(
        tuple(round(x, 9) if isinstance(x, float) else x for x in row)
        if not any(isinstance(x, list | dict) for x in row)
        else repr(row)
        for row in rows
    )


def rows(db, query):
    return bag(db.execute(query).fetchall())


def trip(db, sql):
    return db.from_substrait(to_substrait(db.plan(sql)))


def run_in_datafusion(context, plan):
    message = datafusion.Serde.deserialize_bytes(to_substrait(plan))
    logical = datafusion.Consumer.from_substrait_plan(context, message)
    table = context.create_dataframe_from_logical_plan(logical).to_arrow_table()
    return bag(zip(*(column.to_pylist() for column in table), strict=True))


@pytest.mark.parametrize("sql", BOTH_WAYS + TO_DATAFUSION + OURS_ONLY)
def test_round_trip(db, sql):
    back = trip(db, sql)
    assert back.row_type.names == db.plan(sql).row_type.names
    assert rows(db, back) == rows(db, sql)


@pytest.mark.parametrize("sql", BOTH_WAYS + TO_DATAFUSION)
def test_datafusion_runs_ours(db, context, sql):
    assert run_in_datafusion(context, db.plan(sql)) == rows(db, sql)


@pytest.mark.parametrize("sql", BOTH_WAYS)
def test_we_run_datafusions(db, context, sql):
    plan = db.from_substrait(datafusion.Serde.serialize_bytes(sql, context))
    assert rows(db, plan) == rows(db, sql)


def test_random_queries_keep_their_rows():
    db, compared = connect(engine="python"), 0
    db.executescript(";".join(GENERATOR["random_tables"](0)))
    for seed in range(30):
        sql = GENERATOR["random_query"](seed).sql
        try:
            expected, back = rows(db, sql), trip(db, sql)
        except (DataError, NotSupportedError):
            continue
        assert rows(db, back) == expected, sql
        compared += 1
    assert compared > 22


def test_the_calcite_dialect_keeps_its_meaning():
    db = connect(dialect="calcite", engine="python")
    db.executescript(
        "CREATE TABLE t (i INT, d DECIMAL(4, 2)); INSERT INTO t VALUES (1, 1.99), (2, 1)"
    )
    sql = "SELECT AVG(i), CAST(MAX(d) AS DECIMAL(3, 1)), MIN(d) / 3 FROM t"
    assert db.execute(trip(db, sql)).fetchall() == [
        (1, Decimal("1.9"), *db.execute(sql).fetchone()[2:])
    ]


def test_parameters_and_user_functions_travel():
    db = connect(engine="python")
    db.register_function(twice)
    data = to_substrait(db.plan("SELECT twice(CAST(? AS INTEGER))"))
    assert db.execute(db.from_substrait(data), [21]).fetchall() == [(42,)]
    with pytest.raises(ProgrammingError, match="has no function"):
        connect().from_substrait(data)


def twice(x: int) -> int:
    return 2 * x


def test_reads_a_correlated_sub_query(db):
    def written(sql):
        return Plan.FromString(to_substrait(db.plan(sql)))

    message = written("SELECT * FROM book WHERE author_id = book_id")
    root = message.relations[0].root
    root.input.filter.condition.scalar_function.arguments[
        1
    ].value.selection.outer_reference.steps_out = 1
    authors = written("SELECT * FROM author").relations[0].root
    exists = {"predicate_op": "PREDICATE_OP_EXISTS", "tuples": root.input}
    wanted = {"input": authors.input, "condition": {"subquery": {"set_predicate": exists}}}
    root.CopyFrom(type(root)(input={"filter": wanted}, names=authors.names))
    expected = rows(db, "SELECT * FROM author WHERE author_id IN (SELECT author_id FROM book)")
    assert rows(db, db.from_substrait(message.SerializeToString())) == expected


def test_reads_the_number_of_a_grouping_set(db):
    message = Plan.FromString(
        to_substrait(db.plan("SELECT genre FROM book GROUP BY ROLLUP (genre)"))
    )
    message.relations[0].root.input.aggregate.ClearField("common")
    message.relations[0].root.names.append("number")
    expected = rows(db, "SELECT genre, GROUPING(genre) FROM book GROUP BY ROLLUP (genre)")
    assert rows(db, db.from_substrait(message.SerializeToString())) == expected


def test_a_deep_plan_is_cut_into_references(db):
    plan = db.plan("SELECT book_id FROM book")
    for i in range(300):
        plan = Union((plan, db.plan(f"VALUES ({i})")), i % 2 == 0)
    data = to_substrait(plan)
    assert len(Plan.FromString(data).relations) > 1
    assert rows(db, db.from_substrait(data)) == rows(db, plan)


def test_shared_operators_do_not_multiply(db):
    plan = db.plan("SELECT book_id FROM book")
    for i in range(40):
        kept = Filter(plan, call("<>", fields_of(plan)[0], literal(i + 100)))
        plan = Union((plan, kept), False)
    data = to_substrait(plan)
    assert len(data) < 200_000
    assert rows(db, db.from_substrait(data)) == rows(db, "SELECT book_id FROM book")


def test_a_shared_random_value_is_drawn_once(db):
    sql = "WITH r AS (SELECT RAND() AS x FROM book) SELECT COUNT(*) FROM r a JOIN r b ON a.x = b.x"
    assert rows(db, trip(db, sql)) == rows(db, sql)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT " + " + ".join(["born"] * 40) + " FROM author", "too deep for protobuf"),
        ("SELECT " + " + ".join(["born"] * 400) + " FROM author", "too deep for protobuf"),
        ("SELECT COUNT(*) OVER (ORDER BY born GROUPS 1 PRECEDING) FROM author", "GROUPS"),
        ("SELECT * FROM UNNEST(ARRAY[1, 2])", "Uncollect"),
        (
            "WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n FROM t WHERE n < 3) SELECT n FROM t",
            "recursive",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_said_is_refused(db, sql, reason):
    with pytest.raises(NotSupportedError, match=reason):
        to_substrait(db.plan(sql))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda call: call.options[0].preference.__setitem__(0, "SATURATE"), "overflow=SATURATE"),
        (lambda call: call.arguments[0].type.SetInParent(), "FunctionArgument.type"),
        (lambda call: call.MergeFromString(b"\xf8\x01\x01"), "unknown field, number 31"),
        (lambda call: setattr(call, "function_reference", 9), "function 9 is not declared"),
    ],
)
def test_what_is_not_understood_is_refused(db, change, reason):
    message = Plan.FromString(to_substrait(db.plan("SELECT born + 1 FROM author")))
    change(message.relations[0].root.input.project.expressions[0].scalar_function)
    with pytest.raises(ProgrammingError, match=reason):
        db.from_substrait(message.SerializeToString())


@pytest.mark.parametrize(
    ("now", "reason"),
    [
        ("u (a INT)", 'no table "t"'),
        ("t (a INT PRIMARY KEY)", 'no column "b"'),
        ("t (a INT PRIMARY KEY, b DATE NOT NULL)", "was INTEGER NOT NULL, and is DATE"),
        ("t (a INT PRIMARY KEY, b INT)", "was INTEGER NOT NULL, and is INTEGER"),
        ("t (a INT NOT NULL, b INT NOT NULL)", "no longer a key"),
    ],
)
def test_a_changed_table_is_an_error(now, reason):
    before, after = connect(), connect()
    before.execute("CREATE TABLE t (a INT PRIMARY KEY, b INT NOT NULL)")
    after.execute(f"CREATE TABLE {now}")
    with pytest.raises(ProgrammingError, match=reason):
        after.from_substrait(to_substrait(before.plan("SELECT * FROM t")))


def test_damaged_bytes_are_refused_or_run(db):
    chance, outcomes = random.Random(0), Counter()
    plans = [to_substrait(db.plan(sql)) for sql in BOTH_WAYS + TO_DATAFUSION + OURS_ONLY]
    for _ in range(1500):
        data = bytearray(chance.choice(plans))
        place = chance.randrange(len(data))
        data[place] = chance.choice([data[place] ^ 1 << chance.randrange(8), chance.randrange(12)])
        try:
            plan = db.from_substrait(data[:place] if chance.random() < 0.05 else data)
            db.execute(plan).fetchall()
            outcomes["ran"] += 1
        except Error as error:
            outcomes[type(error).__name__] += 1
    assert outcomes["ProgrammingError"] > 1000
    assert set(outcomes) <= {"ProgrammingError", "DataError", "ran"}


def test_a_damaged_keyword_is_refused(db):
    data = to_substrait(db.plan("SELECT TRIM(name) FROM author"))
    with pytest.raises(ProgrammingError, match='"BOTI"'):
        db.from_substrait(data.replace(b"BOTH", b"BOTI"))


def test_wrong_arguments_and_a_missing_package(db, monkeypatch):
    with pytest.raises(ProgrammingError, match="expected a plan, not a str"):
        to_substrait("SELECT 1")
    with pytest.raises(ProgrammingError, match="takes bytes, not a str"):
        db.from_substrait("plan")
    monkeypatch.setitem(sys.modules, "substrait.plan_pb2", None)
    with pytest.raises(NotSupportedError, match=r"relbuilder\[substrait\]"):
        to_substrait(db.plan("SELECT 1"))
