"""A dialect's text gives the rows that its own database gives."""

# ruff: noqa: E501

import sqlite3
from decimal import Decimal

import duckdb
import pytest

from relbuilder import DataError, NotSupportedError, ProgrammingError, connect

TABLES = [
    "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, x DOUBLE PRECISION, d DECIMAL(6, 2), s VARCHAR(10), Mixed INTEGER)",
    "INSERT INTO t VALUES (1, 7, 2.5, 2.50, 'ab', 1), (2, -7, -3.5, -0.25, 'AB', 0), (3, NULL, NULL, NULL, NULL, NULL), (4, 0, 0.5, 10.75, 'a_c ', 1)",
]

EVERYWHERE = """
SELECT n / 2, n % 2, -n, x / 2, d * 2, d + n FROM t ORDER BY id
SELECT id FROM t ORDER BY n
SELECT id FROM t ORDER BY n DESC
SELECT id FROM t ORDER BY s NULLS FIRST LIMIT 2 OFFSET 1
SELECT id, ROW_NUMBER() OVER (ORDER BY n DESC), SUM(n) OVER (ORDER BY x) FROM t ORDER BY id
SELECT CAST(x AS INTEGER), CAST(d AS INTEGER), CAST(n AS TEXT), CAST('12' AS INTEGER) FROM t ORDER BY id
SELECT AVG(n), SUM(n), SUM(d), COUNT(s), MIN(s), MAX(x) FROM t
SELECT s LIKE 'a%', s LIKE 'a\\_%', s || '!', LENGTH(s), UPPER(s), SUBSTR(s, 2), SUBSTR(s, 0, 2), SUBSTR(s, -1), REPLACE(s, 'b', ''), TRIM(s) FROM t ORDER BY id
SELECT MIXED, mixed FROM T WHERE n IS NOT NULL ORDER BY ID
SELECT n IN (7, NULL), n = 7 IS NULL, COALESCE(n, 1), NULLIF(n, 0), ABS(n), ROUND(d), ROUND(d, 1), ROUND(x) FROM t ORDER BY id
SELECT CAST(n > 0 AS TEXT), CAST(n > 0 AS INTEGER) FROM t ORDER BY id
SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.n = -b.n AND a.id < b.id ORDER BY 1
WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 3) SELECT i FROM r EXCEPT SELECT 2 ORDER BY 1
SELECT * FROM (SELECT 1 a, 2 b, 3 c) x JOIN (SELECT 3 c, 4 e, 2 b) y USING (c, b)
SELECT * FROM (SELECT 1 a, 2 b) x NATURAL FULL JOIN (SELECT 3 b, 4 c) y ORDER BY b
SELECT 'is ' || (n > 0) FROM t ORDER BY id
"""
OWN = {
    "postgres": """
SELECT CONCAT(n > 0), CONCAT_WS('-', TRUE, n < 0) FROM t ORDER BY id
SELECT 2 ^ 3, 5 # 3, s ~ '^a', s !~* 'B$', s ILIKE 'ab', s SIMILAR TO 'a(b|c)', E'a\\tb', $$it's$$ FROM t ORDER BY id
SELECT CONCAT(s, '!'), GREATEST(n, 1), LEFT(s, -1), STRPOS(s, 'b'), SPLIT_PART(s, '_', 2), LOG(100.0), d / 4 FROM t ORDER BY id
SELECT (ARRAY[1, 2])[1], n = ANY (ARRAY[7, 0]), '1.5'::numeric * 2, '{"a": [1]}'::json -> 'a' ->> 0 FROM t ORDER BY id
SELECT DATE '2024-01-31' + 1, DATE '2024-03-01' - DATE '2024-02-01', TIMESTAMP '2024-01-31' + INTERVAL '1 month', DATE_TRUNC('month', TIMESTAMP '2024-02-03 04:05:06'), TO_CHAR(DATE '2024-02-03', 'YYYY/MM/DD')
SELECT DATE '2024-01-31' + INTERVAL '1 month', DATE '2024-01-31' + INTERVAL '36 hours', EXTRACT(DOW FROM DATE '2024-01-31'), EXTRACT(SECOND FROM TIME '10:00:01.5')
SELECT DISTINCT ON (mixed) mixed, STRING_AGG(s, ',' ORDER BY id) OVER_ALL FROM t GROUP BY mixed ORDER BY mixed
SELECT "mixed", g FROM t, GENERATE_SERIES(1, 2) g WHERE id = 1 ORDER BY g
SELECT CAST('a' AS CHAR(3)) = 'a', CAST('a' AS CHAR(3)) || '|', CAST('abcd' AS VARCHAR(2))
SELECT ROUND(10::numeric / 4), (10::numeric / 4)::int, ROUND(201.0 / 200, 2), ROUND(2.5e0), FLOOR(2 / 3.0 * 3), 1e3 / 16
SELECT ROUND(AVG(v), 2), ROUND(AVG(i)), AVG(DISTINCT i), AVG(i) FILTER (WHERE i > 9), AVG(i::float) FROM (VALUES (1.00, 2), (1.01, 3)) u(v, i)
SELECT ROUND(q), (q * 4000) * (q * 3000), q / 7 / 3, AVG(q) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING) FROM (SELECT id, d / 1 AS q FROM t) u ORDER BY id
SELECT mixed, 100.0 * SUM(d) / SUM(SUM(d)) OVER (), AVG(n) FROM t GROUP BY mixed HAVING AVG(id) > 1 ORDER BY AVG(d)
SELECT 0.1234567891234::numeric::text, 1e-12::numeric > 0, 1.10::numeric::text, CAST('1.10' AS DECIMAL)::text, 100000::numeric * 100000::numeric * 100000::numeric, 1.5::numeric(38, 9)::text, NULL::numeric
SELECT x::numeric, n::numeric / 2, (d::text)::numeric * x::numeric, ROUND(x::numeric) FROM t ORDER BY id
SELECT SUBSTRING('foobar' FROM '2'), SUBSTRING(s FROM '[a-z]+'), SUBSTRING(s, '_(.)'), SUBSTR('foobar', '2'), SUBSTRING(s FROM 2) FROM t ORDER BY id
SELECT '2024-01-01 10:00+02'::timestamp, TIMESTAMP '2024-01-01 10:00:00.5-03:30', ('2024-01-01 0' || id || ':00+05')::date, ('2024-01-01 0' || id || ':00+05')::timestamp, '2024-01-01 10:00+02'::timestamptz FROM t ORDER BY id
SELECT '2024-12-31 23:59:59.5'::timestamp(0), TIMESTAMP '2024-01-01 10:00:00.126'::timestamp(2), '10:00:00.7'::time(0), '2024-01-01 10:00:00.4'::timestamp(0)
SELECT DATE '2024-01-01' + INTERVAL '2 months' * 1.5, DATE '2024-01-01' + INTERVAL '1 year' / 2, DATE '2024-01-01' + id * INTERVAL '1 month', INTERVAL '1 day' / 2 FROM t ORDER BY id
SELECT '[1,  2]'::json::text || '!', '{"a": "x"}'::jsonb ->> 'a' = 'x', NULL::json, JSON_BUILD_ARRAY('[1]'::json)::text
SELECT v = '2024-01-01 10:00+02', '2024-01-01 11:00+02' > v, v IN ('2024-01-01 10:00-03', '2020-01-01'), v BETWEEN '2024-01-01 09:30-01' AND '2024-01-01 10:30+01', 1e-18 / 1e9 > 0 FROM (SELECT TIMESTAMP '2024-01-01 10:00' AS v) u
SELECT AVG(n + 9000000000000000000) > 0, SUM(id::bigint) / 4, '0.00'::numeric::text FROM t
""",
    "duckdb": """
SELECT CONCAT(n > 0), CONCAT_WS('-', TRUE, n < 0) FROM t ORDER BY id
SELECT n // 2, 2 ** 3, 1 / n, s ~ 'a.', [1, 2, 3][-1], {'a': n}.a FROM t ORDER BY id
SELECT CONCAT(s, '!'), GREATEST(n, 1), LIST_TRANSFORM([1, 2], LAMBDA e: e + id), STRFTIME(DATE '2024-02-03', '%d.%m.%Y') FROM t ORDER BY id
FROM t SELECT id, n * 2 AS twice WHERE twice > 0
SELECT * EXCLUDE (x, d, s) FROM t QUALIFY RANK() OVER (ORDER BY n) = 1
SELECT mixed, LIST(id ORDER BY id), ARG_MAX(s, id), MEDIAN(x) FROM t GROUP BY ALL ORDER BY ALL
SELECT DATE '2024-01-31' + INTERVAL 1 MONTH, DATE '2024-01-31' + INTERVAL 36 HOUR, DATE_DIFF('day', DATE '2024-01-01', DATE '2024-03-01')
SELECT id FROM t WHERE n ORDER BY id
SELECT '2024-01-01 10:00:00.7'::timestamp(0), '2024-01-01 10:00:00.1236'::timestamp(2), '2024-01-01 10:00:00+02'::timestamp, TIMESTAMP '2024-01-01 10:00:00+02', '2024-01-01 01:00:00+02'::date, TRY_CAST('oops' AS JSON)
""",
    "sqlite": """
SELECT 1 / n, n % 0, 7 / 2.0, 2147483647 + n, n IS 7, n IS NOT NULL, (n > 0) + 1, s GLOB 'a*', IFNULL(n, 1), IIF(n, 'y', 'n') FROM t ORDER BY id
SELECT id FROM t WHERE n AND NOT mixed ORDER BY id LIMIT -1
SELECT [id], `n`, n * 2 AS twice FROM t WHERE twice == 14
SELECT SUM(n > 0), GROUP_CONCAT(s, '-'), TOTAL(n) FROM t WHERE id < 3
SELECT MAX(n, 1), MIN(n, 1), INSTR(s, 'b'), PRINTF('%d!', id) FROM t ORDER BY id
WITH r(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM r WHERE i < 3) SELECT * FROM r
SELECT x % 2, 7 % x, d % 2, TYPEOF(id), TYPEOF(x), TYPEOF(s), TYPEOF(d), TYPEOF(n > 0), TYPEOF(x'00'), TYPEOF(NULL), IFNULL(n, 'none') || '' FROM t ORDER BY id
SELECT SUM(j ->> 0), MAX(CAST(j ->> 0 AS INTEGER)), MIN(j ->> 1), SUM((j ->> 0) + 1), COUNT(j ->> 0) FROM (SELECT '[10, "t"]' AS j UNION SELECT '[9, "1"]') WHERE j ->> 0 > 2
SELECT JSON_EXTRACT(j, '$.a') = 'x', JSON_EXTRACT(j, '$.b'), JSON_EXTRACT(j, '$.c') = 1, j ->> 'c' = 1, JSON_EXTRACT(j, '$.d'), JSON_ARRAY(JSON_EXTRACT(j, '$.b'), JSON_EXTRACT(j, '$.a')) FROM (SELECT '{"a":"x","b":[1],"c":true,"d":null}' AS j)
""",
}
CASES = [(name, sql) for name in OWN for sql in (EVERYWHERE + OWN[name]).splitlines() if sql]


def plain(rows):
    """Drivers differ in which Python class they give a number, and engines in the last digits."""
    return [
        tuple(round(float(x), 9) if isinstance(x, float | Decimal) else x for x in row)
        for row in rows
    ]


@pytest.mark.parametrize(("dialect", "sql"), CASES)
def test_against_the_database(request, engine, dialect, sql):
    opening = {
        "postgres": lambda: request.getfixturevalue("postgres"),
        "duckdb": duckdb.connect,
        "sqlite": lambda: sqlite3.connect(":memory:"),
    }
    theirs, ours = opening[dialect](), connect(dialect=dialect, engine=engine)
    for statement in TABLES:
        theirs.execute(statement)
        ours.execute(statement)
    assert plain(ours.execute(sql)) == plain(theirs.execute(sql).fetchall())


@pytest.mark.parametrize(
    ("dialect", "stored"),
    [(name, [2, -3, 4, 5, 6]) for name in ("postgres", "duckdb", "mysql")]
    + [(None, [1, -2, 3, 3, 5])],
)
def test_a_stored_number_rounds_as_a_cast_does(engine, dialect, stored):
    db = connect(dialect=dialect, engine=engine)
    db.executescript("""
        CREATE TABLE t (id INT, n INT DEFAULT 5.5);
        INSERT INTO t VALUES (1, 1.7), (2, -2.5);
        INSERT INTO t SELECT id + 2, 3.6 FROM t;
        UPDATE t SET n = n + 0.5 WHERE id = 4;
        INSERT INTO t (id) VALUES (5)
    """)
    assert [n for (n,) in db.execute("SELECT n FROM t ORDER BY id")] == stored


@pytest.mark.parametrize(
    ("dialect", "value", "error"),
    [
        ("postgres", "INTERVAL '1 month' * 1.5", NotSupportedError),
        ("duckdb", "INTERVAL '1 month' / 2", NotSupportedError),
        ("postgres", "'[1]'::jsonb || '[2]'::jsonb", NotSupportedError),
        ("postgres", "CAST('[1]' AS JSONB) = '[ 1]'", NotSupportedError),
        ("postgres", "'[[1]]'::jsonb -> 0 IN ('[ 1]')", NotSupportedError),
        ("postgres", "SUBSTRING('abc' FROM '%b%' FOR '#')", NotSupportedError),
        ("postgres", "'oops'::json", DataError),
        ("sqlite", "JSON_EXTRACT('[10]', '$[0]')", DataError),
        ("sqlite", "MAX(j ->> 0) FROM (SELECT '[10]' AS j UNION SELECT '[9]')", DataError),
        ("sqlite", "'[10]' ->> 0 < JSON_EXTRACT('[9]', '$[0]')", DataError),
        ("sqlite", "JSON_ARRAY(('[true]' ->> 0))", DataError),
        ("duckdb", "CAST('oops' AS JSON)", DataError),
    ],
)
def test_an_error_rather_than_another_value(engine, dialect, value, error):
    with pytest.raises(error):
        connect(dialect=dialect, engine=engine).execute(f"SELECT {value}").fetchall()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("WEEK(DATE '2024-12-30'), WEEK(DATE '2024-01-31'), WEEK('2023-01-01')", (52, 4, 1)),
        ("EXTRACT(WEEK FROM DATE '2024-01-06'), WEEKOFYEAR(DATE '2024-12-30')", (0, 1)),
        ("IFNULL(1.5, 'none'), IFNULL(CAST(NULL AS DATE), 'none')", ("1.5", "none")),
        ("100000 * 100000, 2147483647 + 1, CONCAT(TRUE)", (10**10, 2**31, "1")),
        ("ROUND(10 / 4), ROUND(201 / 200, 2), ROUND(2.5e0)", (3, Decimal("1.01"), 2)),
    ],
)
def test_mysql(engine, values, expected):
    assert connect(dialect="mysql", engine=engine).execute(f"SELECT {values}").fetchall() == [
        expected
    ]


def test_sqlite_loses_no_fraction_in_an_integer_column(engine):
    db = connect(dialect="sqlite", engine=engine)
    db.executescript("CREATE TABLE t (n INT); INSERT INTO t VALUES (2.0), (NULL)")
    with pytest.raises(DataError, match="fraction cannot be stored"):
        db.execute("UPDATE t SET n = n * 0.85")
    with pytest.raises(DataError, match="fraction cannot be stored"):
        db.execute("INSERT INTO t VALUES (1), (1.7)")
    assert db.execute("SELECT n FROM t").fetchall() == [(2,), (None,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT n FROM t WHERE j = '{\"a\": 1}'",
        "SELECT n FROM (SELECT n, j AS k FROM t) AS x WHERE k IN ('1', '2')",
        "SELECT n FROM t WHERE '1' IN (SELECT j FROM t)",
        "SELECT 1 FROM t JOIN t AS u USING (j)",
        "SELECT j || j FROM t",
        "SELECT DISTINCT j FROM t",
        "SELECT COUNT(DISTINCT j) FROM t",
        "SELECT RANK() OVER (ORDER BY j) FROM t",
        "SELECT j FROM t UNION SELECT j FROM t",
        "SELECT n FROM t ORDER BY j -> 'a'",
    ],
)
def test_jsonb_is_never_compared_as_text(query):
    db = connect(dialect="postgres")
    db.executescript("""CREATE TABLE t (n INT, j JSONB); INSERT INTO t VALUES (1, '{"a":1}')""")
    with pytest.raises(NotSupportedError, match="comparing JSON"):
        db.execute(query)
    allowed = "SELECT j ->> 'a', COUNT(j) FROM t WHERE j IS NOT NULL GROUP BY 1 ORDER BY 1"
    assert db.execute(allowed).fetchall() == [("1", 1)]


def test_a_numeric_with_no_size_loses_no_place_and_gains_none(engine):
    db = connect(dialect="postgres", engine=engine)
    db.executescript("CREATE TABLE t (x NUMERIC); INSERT INTO t VALUES (1.5), (NULL)")
    for write in ("INSERT INTO t VALUES (0.1234567891)", "UPDATE t SET x = x / 7"):
        with pytest.raises(DataError, match="keeps 9 places"):
            db.execute(write)
    for text in ("x::text", "'$' || x", "CONCAT('$', x)"):
        with pytest.raises(NotSupportedError, match="ROUND"):
            db.execute(f"SELECT {text} FROM t")
    db.execute("UPDATE t SET x = x * 1.1")
    assert db.execute("SELECT ROUND(x, 2)::text FROM t").fetchall() == [("1.65",), (None,)]


def test_calcite_keeps_the_blanks_of_a_literal():
    values = "COALESCE(s, 'x ', s), CAST('x ' AS VARCHAR)"
    query = f"SELECT {values} FROM (VALUES (CAST(NULL AS VARCHAR))) AS t (s)"
    assert connect(dialect="calcite").execute(query).fetchall() == [("x ", "x ")]


def test_names():
    def names(dialect, sql):
        db = connect(dialect=dialect)
        db.execute('CREATE TABLE t (Plain INT, "Quoted" INT)')
        return db.plan(sql).row_type.names

    assert names(None, "SELECT plain, QUOTED, 1 FROM T") == ("Plain", "Quoted", "EXPR$2")
    assert names("calcite", 'SELECT plain, "Quoted" FROM t') == ("PLAIN", "Quoted")
    assert names("postgres", 'SELECT PLAIN, "Quoted" FROM T') == ("plain", "Quoted")
    with pytest.raises(ProgrammingError, match='did you mean "Quoted"'):
        names("calcite", "SELECT quoted FROM t")


def test_calcite_has_its_own_types(engine):
    sql = "SELECT AVG(n), CAST(1.29 AS DECIMAL(2, 1)), 1.0 / 3, MAX(CASE n WHEN 1 THEN 'abc' ELSE 'z' END) FROM (VALUES 1, 2) t(n)"
    assert connect(dialect="calcite", engine=engine).execute(sql).fetchall() == [
        (1, Decimal("1.2"), Decimal("0.333333333333"), "z  ")
    ]
    assert connect(engine=engine).execute(sql).fetchall() == [(1.5, Decimal("1.3"), 1 / 3, "z")]
    with pytest.raises(DataError):
        connect(dialect="calcite", engine=engine).execute(
            "SELECT SUM(n) FROM (VALUES 2147483647, 1) t(n)"
        ).fetchall()


def test_spark_text_gives_what_spark_gives(spark):
    sql = """SELECT 7 / 2, 7 DIV 2, CAST(2.7 AS INT), ARRAY(1, 2)[0], CONCAT('a', NULL),
        SUBSTR('abcde', -2, 4), 'ab' LIKE 'a\\_', DAYOFWEEK(DATE '2024-01-07'), SPLIT('a.b', '.'),
        REGEXP_EXTRACT('ab', '(a)(b)'), LTRIM('x', 'xax'), REPLACE('ab', 'a'), CHR(321), CHR(-1),
        ARRAY_CONTAINS(ARRAY(1, NULL), 2), ARRAY_CONTAINS(ARRAY(1, NULL), 1), INITCAP('a-b  cD'),
        ARRAY_CONTAINS(ARRAY(1), 2), SORT_ARRAY(ARRAY(2, NULL, 1)), 2 ^ 3"""
    assert connect(dialect="spark").execute(sql).fetchall() == spark.sql(sql).collect()


def test_mysql_and_spark_are_spelled_out_in_the_plan(engine):
    mysql, spark = (connect(dialect=name, engine=engine) for name in ("mysql", "spark"))
    assert mysql.execute(
        "SELECT 7 / 2, 7 DIV 2, 1 / 0, CONCAT('a', NULL), \"text\", 1 || 0"
    ).fetchall() == [(3.5, 3, None, None, "text", True)]
    assert spark.execute("SELECT 7 / 2, ARRAY(1, 2)[0], CAST(2.7 AS INT)").fetchall() == [
        (3.5, 1, 2)
    ]
    assert "ASC-nulls-first" in str(mysql.plan("SELECT * FROM (SELECT 1 AS n) t ORDER BY n"))


def test_calcites_plans(plan_snapshot):
    db = connect(dialect="calcite")
    db.execute(
        "CREATE TABLE ticks (seen TIMESTAMP NOT NULL, symbol VARCHAR(4) NOT NULL, price INTEGER)"
    )
    for sql in [
        "SELECT * FROM ticks WHERE price IN (1, 2) AND symbol BETWEEN 'A' AND 'C' ORDER BY price + 1",
        "SELECT a.symbol, COALESCE(SUM(b.price), 0) FROM ticks a JOIN ticks b ON a.price + 1 = b.price GROUP BY a.symbol",
        "SELECT STREAM * FROM TABLE(TUMBLE(TABLE ticks, DESCRIPTOR(seen), INTERVAL '1' MINUTE))",
        "SELECT * FROM ticks MATCH_RECOGNIZE (PARTITION BY symbol ORDER BY seen MEASURES LAST(up.price) AS top PATTERN (low up+) DEFINE up AS up.price > PREV(up.price))",
        "UPDATE ticks SET price = price * ? WHERE symbol = 'A'",
    ]:
        assert db.plan(sql) == plan_snapshot
