"""A wrong query gets one of our errors, which says what, where and what to try."""

import pytest

from relbuilder import DataError, NotSupportedError, ProgrammingError, RelBuilder, col

WRONG = [
    "SELECT title, prize FROM book",
    "SELECT *\nFROM book b\nWHERE c.price > 1",
    "SELECT name FROM author, reader",
    "SELECT x FROM (SELECT title AS x, genre AS x FROM book)",
    "SELECT * FROM boook",
    "SELECT title, COUNT(*) FROM book GROUP BY genre",
    "SELECT * FROM book WHERE COUNT(*) > 1",
    "SELECT * FROM book WHERE price",
    "SELECT * FROM book WHERE RANK() OVER (ORDER BY price) = 1",
    "SELECT UPER(title) FROM book",
    "SELECT title + TRUE FROM book",
    "SELECT CAST(price AS INTEGR) FROM book",
    "SELECT CAST(DATE '2024-01-01' AS BOOLEAN)",
    "SELECT DATE '2024-02-30'",
    "SELECT * FROM book ORDER BY 7",
    "SELECT DISTINCT genre FROM book ORDER BY price",
    "SELECT title FROM book UNION SELECT name, born FROM author",
    "SELECT (SELECT * FROM author) FROM book",
    "SELECT * FROM book JOIN book USING (book_id)",
    "SELECT * FROM book LEFT JOIN author",
    "SELECT SUM(price) OVER (ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM book",
    "SELECT * FORM book",
    "SELECT (1 + 2",
    "SELECT 'open",
    "INSERT INTO book (book_id, title) VALUES (1)",
    "UPDATE book SET prize = 1",
    "CREATE TABLE book (n INT)",
    "DROP VIEW book",
]


def test_messages(library, snapshot):
    def message(sql):
        with pytest.raises(ProgrammingError) as caught:
            library.execute(sql)
        return str(caught.value)

    assert "\n\n".join(map(message, WRONG)) == snapshot


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM book FOR UPDATE",
        "SELECT * INTO copy FROM book",
        'SELECT title COLLATE "de" FROM book',
        "SELECT * FROM book FETCH FIRST 10 PERCENT ROWS ONLY",
        "SELECT * FROM book UNION BY NAME SELECT * FROM book",
        "INSERT INTO book SELECT * FROM book ON CONFLICT DO NOTHING",
        "DELETE FROM book RETURNING title",
        "CREATE TABLE t (n INT REFERENCES book (book_id) ON DELETE CASCADE)",
        "ALTER TABLE book ADD COLUMN n INT",
    ],
)
def test_a_clause_that_is_not_built_is_never_ignored(library, sql):
    with pytest.raises(NotSupportedError):
        library.execute(sql).fetchall()


@pytest.mark.parametrize(
    "value",
    [
        "1 / (born - born)",
        "born * 2147483647",
        "CAST(name AS INT)",
        "CAST('15.6' AS INT)",
        "(SELECT price FROM book)",
    ],
)
def test_a_bad_value_is_a_data_error(db, value):
    with pytest.raises(DataError):
        db.execute(f"SELECT {value} FROM author").fetchall()
    assert (
        db.execute(f"SELECT CASE WHEN born < 0 THEN {value} END FROM author").fetchall()
        == [(None,)] * 6
    )


@pytest.mark.parametrize(
    "nested",
    [
        lambda n: "SELECT " + "(" * n + "1" + ")" * n,
        lambda n: "SELECT * FROM (" * n + "SELECT 1" + ")" * n,
        lambda n: "SELECT (" * n + "SELECT 1" + ")" * n,
        lambda n: "SELECT " + "ABS(" * n + "1" + ")" * n,
        lambda n: "SELECT " + "CASE WHEN TRUE THEN " * n + "1" + " END" * n,
        lambda n: "SELECT 1 WHERE " + "NOT " * n + "TRUE",
        lambda n: "SELECT " + "- " * n + "1",
        lambda n: "SELECT " + "[" * n + "1" + "]" * n + "[1]" * n,
    ],
)
def test_nesting_has_a_stated_limit(library, nested):
    assert library.execute(nested(100)).fetchall() == [(1,)]
    with pytest.raises(ProgrammingError, match="at most 128 levels"):
        library.execute(nested(20_000))


@pytest.mark.parametrize("words", ["::BIGINT::INT", " OVER (1)", " ARRAY"])
def test_words_on_which_the_parser_recurses_do_not_crash_the_process(library, words):
    with pytest.raises(ProgrammingError, match="at most 128 levels"):
        library.plan("SELECT " + "SUM(1)" * (words != " ARRAY") + words * 20_000)


@pytest.mark.parametrize(
    ("step", "count", "limit"),
    [
        ("SELECT ARRAY[a] AS a FROM {0}", 200, "130 levels"),
        ("SELECT ROW(a, a) AS a FROM {0}", 40, "1,000,000 with their own fields"),
    ],
)
def test_steps_cannot_grow_a_type_without_limit(library, step, count, limit):
    steps = "".join(f", t{i + 1} AS ({step.format(f't{i}')})" for i in range(count))
    with pytest.raises(ProgrammingError, match=limit):
        library.plan(f"WITH t0 AS (SELECT born AS a FROM author){steps} TABLE t{count}")


def test_sub_queries_have_a_limit_through_both_doors(library):
    deepest = library.plan("SELECT (" * 100 + "SELECT MAX(born) FROM author" + ") FROM book" * 100)
    assert str(deepest).count("$SCALAR_QUERY") == 100
    with pytest.raises(ProgrammingError, match="at most 100 levels"):
        library.plan("SELECT (" * 110 + "SELECT MAX(born) FROM author" + ") FROM book" * 110)
    b, plan = RelBuilder(library), library.plan("TABLE book")
    with pytest.raises(ProgrammingError, match="at most 100 levels"):
        for _ in range(110):
            plan = b.scan("book").filter(b.exists(plan)).build()


def test_a_number_is_exact_up_to_38_digits_and_never_infinite(library):
    assert library.execute(f"SELECT {'9' * 38}").fetchall() == [(10**38 - 1,)]
    for read, text in ((library.plan, "SELECT -1e999"), (library.algebra, "π 1e999 (book)")):
        with pytest.raises(ProgrammingError, match="too large for a DOUBLE"):
            read(text)


@pytest.mark.parametrize(
    "interval", ["99999999999 MONTH", "'999999999' DAY", f"{'9' * 5000} DAY"], ids=lambda x: x[-20:]
)
def test_an_interval_has_the_same_range_on_every_engine(db, interval):
    with pytest.raises(ProgrammingError, match="not a valid interval"):
        db.execute(f"SELECT INTERVAL {interval}")


def test_a_value_too_deep_for_arrow_is_computed_in_python(db):
    [(value,)] = db.execute(f"SELECT {'[' * 80}born{']' * 80} FROM author WHERE born = 1948")
    assert str(value) == f"{'[' * 80}1948{']' * 80}"


def test_an_expression_that_repeats_its_parts_is_not_written_out(library):
    doubled = col("n")
    for _ in range(19):
        doubled += doubled
    b = RelBuilder(library).scan("one", data=[{"n": 1}])
    assert b.project(doubled).execute().fetchall() == [(2**19,)]


def test_a_short_query_cannot_make_a_huge_value(library):
    with pytest.raises(DataError, match="REPLACE would be longer"):
        library.execute("SELECT REPLACE(REPEAT('a', 99999), 'a', REPEAT('b', 99999))").fetchall()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COALESCE(title, 0) FROM book",
        "SELECT CASE WHEN price > 1 THEN title ELSE 0 END FROM book",
        "SELECT title FROM book UNION SELECT price FROM book",
    ],
)
def test_a_column_of_text_never_comes_out_as_numbers(library, sql):
    with pytest.raises(ProgrammingError, match="both text and numbers"):
        library.plan(sql)


@pytest.mark.parametrize("sql", ["SELECT INTERVAL '1' DAY []", "CREATE TABLE t (n INT .5)"])
def test_text_after_a_type_is_a_mistake(library, sql):
    with pytest.raises(ProgrammingError):
        library.execute(sql)


@pytest.mark.parametrize(
    ("sql", "value", "advice"),
    [
        ("SELECT title FROM book ORDER BY ? DESC", "price", "cannot name a column in ORDER BY"),
        ("SELECT title FROM book ORDER BY ?", 1, "cannot name a column in ORDER BY"),
        ("SELECT DATE_TRUNC(?, DATE '2024-02-29')", "month", "a flag is a word"),
    ],
)
def test_a_parameter_is_a_value_and_never_a_name(library, sql, value, advice):
    with pytest.raises(ProgrammingError, match=advice):
        library.execute(sql, [value])
