"""`to_sql` gives the plan's rows: read back, and on the real databases."""

from __future__ import annotations

import ast
import contextlib
import datetime
import doctest
import functools
import os
import sqlite3
from decimal import Decimal

import duckdb
import pytest

from relbuilder import Error, NotSupportedError, ProgrammingError, RelBuilder, col, connect, to_sql
from rex.functions.table import FUNCTIONS

from ... import servers
from ..random_queries import random_query, random_tables

SEEDS = int(os.environ.get("RELBUILDER_SEEDS", "20"))
TABLES = [
    *random_tables(1),
    """CREATE TABLE item (id INTEGER NOT NULL, n INTEGER, price DECIMAL(6, 2), x DOUBLE PRECISION,
                          name VARCHAR(20), code CHAR(3), sold DATE)""",
    """INSERT INTO item VALUES (1, 7, 2.75, 2.5, 'a', 'p', '2024-01-31'),
       (2, -7, 0.10, -0.5, 'A', 'pq', '2023-12-25'), (3, 0, 0.20, 1.25, 'a ', 'p', NULL),
       (4, NULL, NULL, NULL, NULL, NULL, '2024-02-29'),
       (5, 2, -2.50, 8, 'B_é*', 'P', '2024-03-01')""",
]
#: Every dialect can say these.
MEANINGS = [
    "SELECT n / 2, MOD(n, 2), price / 2, n / 2.0, -n, price * price + 0.1, ABS(n) FROM item",
    "SELECT CAST(price AS INTEGER), CAST(x AS INTEGER), ROUND(x), ROUND(price, 1) FROM item",
    "SELECT CAST(price AS DECIMAL(4, 1)), CAST(n AS VARCHAR), CAST(n > 0 AS VARCHAR) FROM item",
    "SELECT AVG(n), AVG(price), SUM(price), SUM(n) / 3, MIN(name), MAX(name) FROM item",
    "SELECT SUM(t) / 4 FROM (SELECT SUM(id) AS t FROM item GROUP BY code) AS s",
    "SELECT COUNT(DISTINCT name), COUNT(*) FILTER (WHERE n > 0), BOOL_OR(n > 0) FROM item",
    "SELECT id FROM item ORDER BY name, id",
    "SELECT id FROM item ORDER BY n DESC OFFSET 1",
    "SELECT name FROM item ORDER BY name NULLS FIRST LIMIT 3",
    "SELECT -id AS id FROM item ORDER BY item.id",
    "SELECT name, COUNT(*) FROM item GROUP BY name",
    "SELECT n / 7 AS k, COUNT(*) AS c FROM item GROUP BY n / 7 HAVING COUNT(*) > 1",
    "SELECT DISTINCT name FROM item",
    "SELECT name FROM item UNION SELECT 'b'",
    "SELECT id FROM item EXCEPT SELECT n FROM item ORDER BY 1 DESC LIMIT 2",
    "SELECT id, name = 'a', name < 'a', name IN ('a', 'b'), name BETWEEN 'B' AND 'a' FROM item",
    "SELECT id, code = 'p', code = name, code IN ('p', 'x'), code || '!' FROM item",
    "SELECT COALESCE(name, CAST('b' AS CHAR(2))) || '!', name = CAST('a' AS CHAR(2)) FROM item",
    "SELECT CASE WHEN TRUE THEN CAST('b' AS CHAR(2)) ELSE name END || '!' FROM item",
    "SELECT id, name LIKE 'a%', name LIKE 'B!__*' ESCAPE '!', name || '\\' LIKE '_\\' FROM item",
    "SELECT id, 'a' LIKE name, name || 'x', CONCAT(name, 'x'), CHAR_LENGTH(name) FROM item",
    "SELECT SUBSTRING(name FROM 2 FOR 2), TRIM(name), POSITION('a' IN name) FROM item",
    "SELECT GREATEST(n, id), COALESCE(n, 0), NULLIF(n, 7), n IS DISTINCT FROM 7 FROM item",
    "SELECT sold + INTERVAL '1' MONTH, sold - INTERVAL '2' DAY, EXTRACT(YEAR FROM sold) FROM item",
    "SELECT id FROM item WHERE sold >= DATE '2024-01-31' AND n <> 0 AND 14 / n > 1",
    "SELECT id, RANK() OVER (ORDER BY name), SUM(n) OVER (ORDER BY id ROWS 1 PRECEDING) FROM item",
    "SELECT id FROM item i WHERE n > (SELECT MIN(n) FROM item WHERE id > i.id)",
    """SELECT COUNT(*) OVER (), (SELECT MIN(n) FROM item WHERE id > i.id)
       FROM (SELECT id FROM item ORDER BY id LIMIT 3) i""",
    "SELECT id, n NOT IN (SELECT a FROM plain), name IN (SELECT 'A') FROM item",
    "SELECT id FROM item WHERE name NOT LIKE 'a%' AND (n > 0 OR (n < 0 AND id = 2))",
    "SELECT n, GROUPING(n), RANK() OVER (PARTITION BY n) FROM item GROUP BY n",
    "SELECT p.a FROM plain p JOIN other o ON p.b = o.b ORDER BY p.a",
    "SELECT id FROM item, keyed WHERE id = a AND n <> 0 AND 14 / n > 1",
    "SELECT 1 AS one FROM (SELECT COUNT(*) AS c FROM nothing_) AS t",
    "SELECT * FROM (VALUES (1, 'x'), (NULL, 'yy')) AS t (a, b)",
    "WITH t AS (SELECT MAX(n) AS m FROM item GROUP BY code) SELECT t.m FROM t, t u WHERE t.m < u.m",
    "WITH RECURSIVE r (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM r WHERE k < 4) SELECT * FROM r",
]
TEXTS = ["it's", 'a"b`c', "a\\'b\\", "a\n  b", "5%s ?{0} $1", "é€", "-- /*", "select", "Mixed"]


def examples():
    """Each call in an example of the function table, as a query."""
    docs = {f.definition.__doc__ or "" for functions in FUNCTIONS.values() for f in functions}
    for example in sorted(
        x.source for doc in docs for x in doctest.DocTestParser().get_examples(doc)
    ):
        call = ast.parse(example).body[0].value
        if getattr(getattr(call, "func", None), "id", "") != "evaluate":
            continue
        columns = {each.arg: each.value for each in call.keywords}
        source = ""
        if columns and not all(isinstance(each, ast.List) for each in columns.values()):
            continue
        if columns:
            cells = [
                [ast.unparse(x).replace("None", "NULL") for x in y.elts] for y in columns.values()
            ]
            rows = ", ".join(f"({', '.join(row)})" for row in zip(*cells, strict=True))
            source = f" FROM (VALUES {rows}) AS t ({', '.join(columns)})"
        yield f"SELECT {ast.literal_eval(call.args[0])}{source}"


@pytest.fixture(scope="module")
def ours():
    with connect(engine="python") as db:
        for statement in TABLES:
            db.execute(statement)
        yield db


@pytest.fixture(scope="module")
def example_plans(ours):
    plans = {}
    for sql in examples():
        with contextlib.suppress(Error):  # Some examples show an error.
            ours.execute(plan := ours.plan(sql)).fetchall()
            plans[sql] = plan
    return plans


class SparkCursor:
    """A session with Spark's default settings, and a view of each of our tables."""

    def __init__(self, spark, ours):
        self.session = spark.newSession()
        self.session.sql("SET spark.sql.ansi.enabled = true")
        self.session.sql("SET spark.sql.caseSensitive = false")
        for name in (x.split()[2] for x in TABLES if x.startswith("CREATE")):
            rows = ours.execute(f"SELECT * FROM {name}").to_arrow()
            self.session.createDataFrame(rows).createTempView(name)
        spark.createDataFrame([(1,)])  # Which makes it the active session again.

    def execute(self, sql, values=()):
        frame = self.session.sql(sql, list(values))
        self.description, self.fetchall = [(name,) for name in frame.columns], frame.collect


@pytest.fixture(scope="module", params=[None, "duckdb", "sqlite", "postgres", "mysql", "spark"])
def database(request, ours):
    """A dialect and a cursor."""
    dialect = request.param
    if dialect == "spark":
        yield dialect, SparkCursor(request.getfixturevalue("spark"), ours)
        return
    if dialect == "postgres":
        psycopg = pytest.importorskip("psycopg")
        url = request.getfixturevalue("postgres_url")
        opened = psycopg.connect(url, autocommit=True, cursor_factory=psycopg.RawCursor)
    elif dialect is None:
        opened = connect(dialect=dialect, engine="python")
    elif dialect == "mysql":
        opened = servers.direct(servers.new_database(request.getfixturevalue("mariadb_url")))
    else:
        opened = contextlib.closing(
            {"duckdb": duckdb, "sqlite": sqlite3}[dialect].connect(":memory:")
        )
    with opened as connection:
        cursor = connection.cursor()
        for statement in TABLES:
            if dialect == "postgres":
                statement = statement.replace("CREATE", "CREATE TEMPORARY")
                statement = statement.replace("VARCHAR(20)", 'VARCHAR(20) COLLATE "und-x-icu"')
            cursor.execute(statement.replace("VARCHAR)", "VARCHAR(9))"))
        yield dialect, cursor


def comparable(rows, is_ordered):
    def cell(value):
        if isinstance(value, int | float | Decimal):
            return round(float(value), 9) + 0.0
        return str(value) if isinstance(value, datetime.date) else value

    rows = [tuple(map(cell, row)) for row in rows]
    return rows if is_ordered else sorted(rows, key=repr)


@functools.cache
def rows_of(db, plan, values):
    return db.execute(plan, values).fetchall()


def check(ours, database, plan, is_ordered=False, values=()):
    dialect, cursor = database
    sql = to_sql(plan, dialect)
    cursor.execute(sql, *[values] * bool(values))
    expected = rows_of(ours, plan, values)
    assert comparable(cursor.fetchall(), is_ordered) == comparable(expected, is_ordered), sql
    assert tuple(column[0] for column in cursor.description) == plan.row_type.names, sql


@pytest.mark.parametrize("sql", MEANINGS)
def test_meaning(ours, database, sql):
    if "RECURSIVE" in sql and database[0] == "spark":
        with pytest.raises(NotSupportedError, match="WITH RECURSIVE"):
            to_sql(ours.plan(sql), "spark")
    else:
        check(ours, database, ours.plan(sql), "FROM item ORDER BY" in sql)


def test_random_queries_as_logical_and_physical_plans(ours, database):
    written = 0
    for query in map(random_query, range(SEEDS)):
        for plan in (ours.plan(query.sql), ours.optimize(query.sql)):
            with contextlib.suppress(*[NotSupportedError] * bool(database[0])):
                check(ours, database, plan, query.is_ordered)
                written += 1
    assert written > SEEDS * 0.8


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT CASE WHEN x > 0 THEN 1 ELSE 6 / 0 END, COALESCE(x, CAST('a' AS INT)) FROM t",
        "SELECT 6 / 0 FROM t WHERE x > 9 AND MOD(6, 0) > 1",
        "SELECT x FROM paired WHERE EXISTS (SELECT 1 FROM t u WHERE CAST(paired.s AS INT) = u.x)",
        "SELECT p.x FROM paired p, LATERAL (SELECT x FROM t WHERE CAST(p.s AS INT) > 0) v",
        "SELECT n FROM paired, LATERAL (SELECT CAST(s AS INT) AS n) v WHERE n > 0",
        """SELECT n FROM t, LATERAL (SELECT CAST(s AS INT) AS n FROM t u WHERE u.x + t.x = 2) v
           WHERE n > 0""",
        """SELECT x FROM t WHERE EXISTS (SELECT 1 FROM (SELECT x FROM t u WHERE u.x = t.x + 1) v
                                         WHERE CAST(t.s AS INT) > 0)""",
        "SELECT x FROM t WHERE 1 IN (SELECT CAST(s AS INT) FROM paired)",
        "SELECT * FROM (SELECT CAST(s AS INT) AS n FROM paired) v WHERE n = 1",
        "SELECT * FROM (SELECT CAST(s AS INT) AS n FROM paired GROUP BY 1) v WHERE n = 1",
        "SELECT * FROM (SELECT CAST(s AS INT) AS n FROM paired UNION ALL SELECT 1) v WHERE n = 1",
    ],
)
def test_postgres_computes_nothing_that_the_plan_guards(postgres_url, sql):
    table = "TABLE t (x INT, s VARCHAR(9)); INSERT INTO t VALUES (1, '1'), (2, 'no')"
    with connect() as db:
        db.executescript(f"CREATE {table}")
        plan = db.plan(f"WITH paired AS (SELECT t.* FROM t JOIN t u ON u.x = t.x + 1) {sql}")
        expected = db.execute(plan, optimize=False).fetchall()
    found = servers.run(postgres_url, f"CREATE TEMPORARY {table}", to_sql(plan, "postgres"))
    assert found == expected


def test_a_remainder_has_the_type_that_postgres_takes_for_a_length(ours, postgres):
    plan = ours.plan("SELECT LEFT('abc', MOD(COUNT(*), 3)) FROM (VALUES (1), (2)) AS t (n)")
    assert postgres.execute(to_sql(plan, "postgres")).fetchall() == [("ab",)]


def test_an_optimized_sub_query_with_too_many_rows_gives_none_of_them(ours, database):
    dialect, cursor = database
    query = "SELECT (SELECT id FROM item WHERE code = i.code) AS k FROM item i"
    with pytest.raises(Exception, match=r"more than one row|cannot be written"):
        cursor.execute(to_sql(ours.optimize(query), dialect))
        cursor.fetchall()
    if dialect is None:
        check(ours, database, ours.optimize(f"{query} WHERE id = 2"))


@pytest.mark.parametrize("text", TEXTS)
def test_names_and_values_stay_text(ours, database, text):
    name, value = text.replace('"', '""'), text.replace("'", "''")
    inner = f"""SELECT '{value}' AS "{name}", id FROM item ORDER BY id LIMIT 2"""
    check(ours, database, ours.plan(f"SELECT * FROM ({inner}) AS t WHERE id > 1"))


def test_the_example_of_every_function(ours, database, example_plans):
    """Ours must write each. Another dialect may refuse one, but not change its value."""
    dialect, written = database[0], 0
    for sql, plan in example_plans.items():
        # DuckDB gives a ROW as a dict. Our PostgreSQL has the locale C, which knows no accents.
        if {"duckdb": "MAP_ENTRIES", "postgres": "CAFÉ"}.get(dialect, "\0") not in sql.upper():
            with contextlib.suppress(*[NotSupportedError] * bool(dialect)):
                check(ours, database, plan)
                written += 1
    assert written > 40


def test_parameters_keep_their_order(ours, database):
    plan = ours.plan("SELECT k FROM (SELECT id + ? AS k FROM item WHERE id > ?) t WHERE k > ?")
    if database[0] == "mysql":
        assert to_sql(plan, "mysql").count("?") == 3  # PyMySQL takes no question marks.
    else:
        check(ours, database, plan, values=(10, 1, 13))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, k, place FROM item, UNNEST(ARRAY[id, n]) WITH ORDINALITY AS t (k, place)",
        "SELECT id, a FROM item LEFT JOIN LATERAL (SELECT a FROM plain WHERE a < id) t ON TRUE",
        "SELECT id, a FROM item LEFT ASOF JOIN keyed MATCH_CONDITION id > a ON n = b",
        "SELECT code, n, GROUPING(n), COUNT(*) FROM item GROUP BY ROLLUP (code, n)",
        "SELECT code, n, COUNT(*) FROM item GROUP BY CUBE (code, n)",
        "SELECT ARRAY(SELECT id FROM item ORDER BY n), UNIQUE (SELECT code FROM item)",
        "SELECT PERCENTILE_DISC(0.3) WITHIN GROUP (ORDER BY n DESC) FROM item",
        "SELECT LISTAGG(name ORDER BY id DESC) FROM item",
        "SELECT SUM(id) WITHIN DISTINCT (id), LAG(MAX(n)) IGNORE NULLS OVER (ORDER BY 1) FROM item",
        "SELECT id FROM item TABLESAMPLE BERNOULLI (50) REPEATABLE (3)",
        "SELECT {'a b': id}, MAP['k', n]['k'], (ROW(id, n))[2] FROM item",
    ],
)
def test_our_own_syntax_reads_back(ours, sql):
    check(ours, (None, ours.cursor()), ours.plan(sql))


@pytest.mark.parametrize(
    "dialect", [None, "postgres", "mysql", "sqlite", "duckdb", "spark", "trino"]
)
def test_text(ours, dialect, snapshot):
    queries = [
        "SELECT * FROM item",
        """SELECT name, SUM(price * 2) AS total, AVG(n) AS mean FROM item JOIN plain ON id = a
           WHERE n BETWEEN 1 AND 9 GROUP BY name HAVING COUNT(*) > 1 ORDER BY total DESC LIMIT 3""",
        "SELECT DISTINCT n FROM item i WHERE NOT EXISTS (SELECT * FROM item WHERE id = i.n)",
    ]
    plans = (ours.plan(sql.replace(" * 2", "") if dialect == "sqlite" else sql) for sql in queries)
    assert ";\n\n".join(to_sql(plan, dialect) for plan in plans) == snapshot


@pytest.mark.parametrize(
    ("dialect", "sql", "named"),
    [
        ("mysql", "SELECT * FROM plain FULL JOIN item ON a = id", "FULL JOIN"),
        ("sqlite", "SELECT n FROM item GROUP BY ROLLUP (n)", "GROUPING SETS"),
        ("sqlite", "SELECT UPPER(name) FROM item", "UPPER"),
        ("sqlite", "SELECT price * price * price FROM item", "DECIMAL"),
        ("postgres", "SELECT SOUNDEX(name) FROM item", "SOUNDEX"),
        ("spark", "SELECT SUBSTRING(name FROM n) FROM item", "SUBSTRING"),
        ("tsql", "SELECT id FROM item WHERE name = 'a'", "comparison of VARCHAR"),
        ("bigquery", "SELECT n / 2 FROM item", "/"),
    ],
)
def test_another_meaning_is_refused(ours, dialect, sql, named):
    with pytest.raises(NotSupportedError, match=f"{named}.* for {dialect}"):
        to_sql(ours.plan(sql), dialect)


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO plain SELECT id, n, name FROM item WHERE n > 0",
        "UPDATE plain SET a = a + 1, s = 'z' WHERE b > 1",
        "DELETE FROM plain WHERE EXISTS (SELECT 1 FROM item WHERE id = a)",
        "SELECT STREAM id FROM item",
        "SELECT * FROM item FOR SYSTEM_TIME AS OF TIMESTAMP '2024-01-01 00:00:00'",
        """SELECT * FROM TABLE(TUMBLE((SELECT CAST(sold AS TIMESTAMP) AS t FROM item),
                                      DESCRIPTOR(t), INTERVAL '1' HOUR))""",
        """SELECT * FROM item MATCH_RECOGNIZE (PARTITION BY code ORDER BY id DESC
           MEASURES MATCH_NUMBER() AS m, LAST(u.n) AS z, SUM(d.n) AS y AFTER MATCH SKIP TO LAST u
           PATTERN (s d+ (u{1,2}? | s)) SUBSET w = (s, d)
           DEFINE d AS d.n < PREV(d.n), u AS n > 1)""",
    ],
)
def test_what_gives_no_rows_here_reads_back_as_the_same_plan(ours, sql):
    plan = ours.plan(sql)
    assert ours.plan(to_sql(plan)) == plan


def test_bad_arguments(ours):
    with pytest.raises(ProgrammingError, match="expected a plan"):
        to_sql("SELECT 1")
    with pytest.raises(ProgrammingError, match='no dialect "nope"'):
        to_sql(ours.plan("SELECT 1"), "nope")


def test_a_shared_cross_join_stays_with_its_filters(ours):
    pairs = "SELECT id FROM item, keyed WHERE"
    plan = ours.plan(f"{pairs} id = a UNION ALL {pairs} n = b")
    assert "WITH" not in to_sql(plan, "postgres")
    check(ours, (None, ours.cursor()), plan)


def test_an_optimized_scalar_sub_query(ours):
    plan = ours.optimize("SELECT id, (SELECT b FROM solid WHERE a + 9 = id) AS b FROM item")
    assert "$SINGLE" in str(plan) or "SINGLE_VALUE" in str(plan)
    check(ours, (None, ours.cursor()), plan)


def test_a_deep_expression(ours):
    plan = ours.plan(f"SELECT id{' + id' * 2000} AS total FROM item")
    assert to_sql(plan).count("+") == 2000


def test_a_function_in_python_is_written_for_us_alone():
    with connect() as db:

        @db.register_function
        def twice(n: int) -> int:
            return n * 2

        plan = db.plan("SELECT twice(4) AS n")
        assert db.execute(to_sql(plan)).fetchall() == [(8,)]
        with pytest.raises(NotSupportedError, match=r"(?i)twice"):
            to_sql(plan, "postgres")


def test_a_deep_plan(ours):
    b = RelBuilder(ours).scan("item")
    for step in range(600):
        b.project(b.alias(col("id") + 1, "id")).filter(col("id") > step)
    assert to_sql(b.build()).count("+ 1") >= 600
