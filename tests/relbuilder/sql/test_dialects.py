"""A dialect's text gives the rows that its own database gives."""

# ruff: noqa: E501

import sqlite3
from decimal import Decimal

import duckdb
import pytest

from relbuilder import DataError, ProgrammingError, connect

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
"""
OWN = {
    "postgres": """
SELECT 2 ^ 3, 5 # 3, s ~ '^a', s !~* 'B$', s ILIKE 'ab', s SIMILAR TO 'a(b|c)', E'a\\tb', $$it's$$ FROM t ORDER BY id
SELECT CONCAT(s, '!'), GREATEST(n, 1), LEFT(s, -1), STRPOS(s, 'b'), SPLIT_PART(s, '_', 2), LOG(100.0), d / 4 FROM t ORDER BY id
SELECT (ARRAY[1, 2])[1], n = ANY (ARRAY[7, 0]), '1.5'::numeric * 2, '{"a": [1]}'::json -> 'a' ->> 0 FROM t ORDER BY id
SELECT DATE '2024-01-31' + 1, DATE '2024-03-01' - DATE '2024-02-01', TIMESTAMP '2024-01-31' + INTERVAL '1 month', DATE_TRUNC('month', TIMESTAMP '2024-02-03 04:05:06'), TO_CHAR(DATE '2024-02-03', 'YYYY/MM/DD')
SELECT DATE '2024-01-31' + INTERVAL '1 month', DATE '2024-01-31' + INTERVAL '36 hours', EXTRACT(DOW FROM DATE '2024-01-31'), EXTRACT(SECOND FROM TIME '10:00:01.5')
SELECT DISTINCT ON (mixed) mixed, STRING_AGG(s, ',' ORDER BY id) OVER_ALL FROM t GROUP BY mixed ORDER BY mixed
SELECT "mixed", g FROM t, GENERATE_SERIES(1, 2) g WHERE id = 1 ORDER BY g
SELECT CAST('a' AS CHAR(3)) = 'a', CAST('a' AS CHAR(3)) || '|', CAST('abcd' AS VARCHAR(2))
""",
    "duckdb": """
SELECT n // 2, 2 ** 3, 1 / n, s ~ 'a.', [1, 2, 3][-1], {'a': n}.a FROM t ORDER BY id
SELECT CONCAT(s, '!'), GREATEST(n, 1), LIST_TRANSFORM([1, 2], LAMBDA e: e + id), STRFTIME(DATE '2024-02-03', '%d.%m.%Y') FROM t ORDER BY id
FROM t SELECT id, n * 2 AS twice WHERE twice > 0
SELECT * EXCLUDE (x, d, s) FROM t QUALIFY RANK() OVER (ORDER BY n) = 1
SELECT mixed, LIST(id ORDER BY id), ARG_MAX(s, id), MEDIAN(x) FROM t GROUP BY ALL ORDER BY ALL
SELECT DATE '2024-01-31' + INTERVAL 1 MONTH, DATE '2024-01-31' + INTERVAL 36 HOUR, DATE_DIFF('day', DATE '2024-01-01', DATE '2024-03-01')
SELECT id FROM t WHERE n ORDER BY id
""",
    "sqlite": """
SELECT 1 / n, n % 0, 7 / 2.0, 2147483647 + n, n IS 7, n IS NOT NULL, (n > 0) + 1, s GLOB 'a*', IFNULL(n, 1), IIF(n, 'y', 'n') FROM t ORDER BY id
SELECT id FROM t WHERE n AND NOT mixed ORDER BY id LIMIT -1
SELECT [id], `n`, n * 2 AS twice FROM t WHERE twice == 14
SELECT SUM(n > 0), GROUP_CONCAT(s, '-'), TOTAL(n) FROM t WHERE id < 3
SELECT MAX(n, 1), MIN(n, 1), INSTR(s, 'b'), PRINTF('%d!', id) FROM t ORDER BY id
WITH r(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM r WHERE i < 3) SELECT * FROM r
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
