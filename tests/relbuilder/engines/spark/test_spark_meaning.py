"""Spark gives the rows and the errors that the Python engine gives, whatever its settings."""

import datetime
import math
import os
import re
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import pytest

from relbuilder import DataError, connect

sys.path.insert(0, str(Path(__file__).parents[2]))
from random_queries import random_query, random_tables

SEEDS = int(os.environ.get("RELBUILDER_SEEDS", "12"))
COLUMNS = """id INTEGER NOT NULL, n INTEGER, big BIGINT, tiny TINYINT, price DECIMAL(6, 2),
    wide DECIMAL(38, 10), x DOUBLE, r REAL, s VARCHAR, code CHAR(3), d DATE, t TIMESTAMP,
    z TIMESTAMP WITH TIME ZONE, clock TIME, span INTERVAL DAY TO SECOND, u UUID, xs INTEGER ARRAY"""
VALUES = [
    [7, -7, 0, 2**31 - 1, -(2**31), 2],
    [2**63 - 1, -(2**63), 1, -1, 0, 10**15 + 1],
    [127, -128, 0, 3, -1, 5],
    [Decimal(x) for x in ("2.75", "-2.50", "0.00", "9999.99", "0.05", "-0.15")],
    [Decimal(x) for x in ("1e-10", "9" * 28, "-1.0000000005", "0", "123456.7890123456", "3")],
    [2.5, -0.0, math.nan, math.inf, -1e300, 0.29],
    [0.1, -2.5, math.nan, 3e38, 0.0, 1.0],
    [" 12 ", "straße ﬁ ᾳ ǆ", "İΣ ΟΔΟΣ", "a\\b%_😀\n'${x}", "", "1.5"],
    ["p", "pq", "P", "12", "", "a\\"],
    [datetime.date(*x) for x in ((2024, 1, 31), (1582, 10, 10), (2, 1, 1), (2021, 1, 3))],
    [datetime.datetime(2024, 3, 31, 2, 30, 59, 999999), datetime.datetime(1500, 2, 28, 23)],
    [datetime.datetime(year, 12, 31, 23, 30, tzinfo=datetime.UTC) for year in (2023, 1800)],
    [datetime.time(23, 59, 59, 5), datetime.time(0, 1)],
    [datetime.timedelta(days=-3, microseconds=1), datetime.timedelta(hours=5)],
    [uuid.UUID(int=2**127 + 5), uuid.UUID(int=9)],
    [],
]
EXPRESSIONS = {
    "arithmetic": """
        n / 2; 14 / n; n / -1; big / -1; tiny / CAST(-1 AS TINYINT); MOD(n, 3); n % -1
        MOD(big, n); n + 1; tiny + tiny; big * 2; -n; ABS(big); price / n; price * price
        price % 0.2; x + 1; n - 1
        wide * wide; wide + price; wide * price; wide / 3; x / 2; 1 / x; x * x; x % 2; r + r; r * 2
        n + x; price - n; wide > price; big = x; price < x; r = 0.1; x = x; x > 1e308; x = 0
        x IN (0, 2.5); x BETWEEN 0 AND 3; GREATEST(x, n); LEAST(n, big); NULLIF(x, 0)""",
    "functions of numbers": """FLOOR(x); CEIL(x); FLOOR(price); CEIL(wide); FLOOR(big); SIGN(x)
        SIGN(wide); ROUND(x); ROUND(x, 1); ROUND(price, 1); ROUND(price, -1); ROUND(n, -1)
        ATAN2(ROUND(x), -1); ATAN2(ROUND(-x, -1), -1)
        ROUND(price, tiny); ROUND(wide, 9); SQRT(x); LN(x); LOG10(n); LOG2(x); EXP(x); EXP(n)
        SIN(x); ASIN(x); POWER(x, 2); POWER(n, 0.5); POWER(x, -1); POWER(1, x)
        ATAN2(x, n); DEGREES(x); IS_NAN(x); ABS(x); TRUNCATE(x, 1)""",
    "casts": """CAST(x AS INTEGER); CAST(x AS BIGINT); CAST(price AS INTEGER); CAST(n AS TINYINT)
        CAST(x AS DECIMAL(5, 1)); CAST(wide AS DECIMAL(12, 9)); CAST(n AS DECIMAL(4, 2))
        CAST(x AS REAL); CAST(r AS DOUBLE); CAST(wide AS DOUBLE); CAST(s AS INTEGER)
        CAST(s AS DOUBLE); CAST(s AS DATE); TRY_CAST(s AS INTEGER); CAST(code AS INTEGER)
        CAST(wide AS VARCHAR); CAST(x AS VARCHAR); CAST(d AS VARCHAR); CAST(t AS VARCHAR)
        CAST(s AS CHAR(2)); CAST(s AS VARCHAR(6)); CAST(code AS VARCHAR); CAST(n AS BOOLEAN)
        CAST(n > 0 AS VARCHAR); CAST(t AS DATE); CAST(d AS TIMESTAMP); CAST(z AS DATE)""",
    "text": """UPPER(s); LOWER(s); CHAR_LENGTH(s); CHAR_LENGTH(code); s || code; CONCAT(s, code)
        CONCAT_WS(code, s, s); REVERSE(s); SUBSTRING(s FROM 6 FOR 2); SUBSTRING(s FROM tiny)
        LEFT(s, 2); RIGHT(s, 0); TRIM(s); TRIM(LEADING 'as' FROM s); REPLACE(s, '', 'x')
        REPLACE(s, 'a', code); POSITION('' IN s); POSITION('a' IN s); REPEAT(s, tiny); s < 'z'
        code = 'p'; code = s; code IN ('p', '12'); code LIKE 'p'; s LIKE 'a\\b%'
        s LIKE '%!__%' ESCAPE '!'; s NOT LIKE ''
        s LIKE '%!a%' ESCAPE '!'; s LIKE s; s LIKE '_1%'; STARTS_WITH(s, 'a'); ENDS_WITH(code, 'q')
        s = 'a\\b%_😀' || CHR(10) || '''${x}'; INITCAP(s); MD5(s); COALESCE(code, s)""",
    "times and nested values": """d + INTERVAL '1' MONTH; d - INTERVAL '2' DAY; d + tiny; d + n
        t + INTERVAL '1' DAY; t - INTERVAL '90' MINUTE; d + INTERVAL '9000' YEAR
        EXTRACT(WEEK FROM d); EXTRACT(DOY FROM d); EXTRACT(SECOND FROM t); EXTRACT(HOUR FROM t)
        EXTRACT(HOUR FROM z); EXTRACT(HOUR FROM clock); EXTRACT(DOW FROM d); d < t; z > t; t; z; d
        z + INTERVAL '1' MONTH; t + span; span * 2; span > INTERVAL '1' HOUR; clock; u; span; xs
        clock < TIME '12:00:00'; u > UUID '00000000-0000-0000-0000-00000000000a'; xs[1]
        t = TIMESTAMP '1500-02-28 23:00:00'; CARDINALITY(xs); ARRAY[n, big]; ROW(n, s); MAP['k', x]
        CURRENT_DATE > d; FLOOR(t TO MONTH)""",
}
QUERIES = [
    """SELECT SUM(n), SUM(price), AVG(price), AVG(n), MIN(x), MAX(x), MAX(s), MIN(code), MAX(u),
       MIN(clock), COUNT(DISTINCT x), VAR_SAMP(tiny), STDDEV_POP(price), BIT_XOR(n), MEDIAN(price),
       CORR(id, 1), LISTAGG(s, '|' ORDER BY id DESC), ARRAY_AGG(n ORDER BY n) FILTER (WHERE n > 0)
       FROM edge""",
    "SELECT n > 0, code, GROUPING(n > 0, code), MODE(1), COUNT(*) FROM edge GROUP BY CUBE (1, 2)",
    "SELECT n, COUNT(*), AVG(price), MEDIAN(n) FROM edge WHERE s = 'none' GROUP BY ROLLUP (n)",
    "SELECT x * 0, COUNT(*) FROM edge GROUP BY 1",
    "SELECT id, n IN (SELECT a FROM plain), n NOT IN (SELECT a FROM keyed) FROM edge",
    "SELECT id, (n, id) IN (SELECT a, b FROM plain WHERE b < id) FROM edge",
    "SELECT id FROM edge WHERE n NOT IN (SELECT a FROM keyed)",
    "SELECT id, k FROM edge, UNNEST(xs) AS t (k)",
    """SELECT id, k, place FROM edge
       LEFT JOIN UNNEST(SPLIT(s, ' ')) WITH ORDINALITY AS t (k, place) ON place > 1""",
    "SELECT COUNT(*) FROM edge, UNNEST(xs, ARRAY[s]) AS t (a, b)",
    """SELECT id, LAG(INITCAP(s), 2, '') OVER (ORDER BY id), SOUNDEX(MAX(code) OVER ()),
       SUM(price) OVER (ORDER BY n RANGE 9 PRECEDING) FROM edge""",
    "SELECT a.id, b.id FROM edge a LEFT JOIN edge b ON MD5(a.s) = MD5(b.s) AND a.id <= b.id",
    "SELECT a.id, b.id FROM edge a JOIN edge b ON a.id < b.id AND LEVENSHTEIN(a.s, b.s) = 3",
    """WITH pairs AS (SELECT k.a, o.s FROM keyed k JOIN other o ON k.b = o.b)
       SELECT id, p.s FROM edge LEFT JOIN pairs p ON p.a = id
       WHERE id NOT IN (SELECT a FROM pairs)""",
    # Each of these would fail, if Spark moved a test to the rows that are kept from it.
    "SELECT id FROM edge WHERE n <> 0 AND 14 / n > 1",
    "SELECT id FROM (SELECT id, n FROM edge JOIN keyed ON n = a + 1) AS t WHERE 14 / n > 1",
    "SELECT b FROM (SELECT n FROM edge WHERE n <> 0 AND 6 / n > 1) AS t JOIN keyed ON n = a",
    "SELECT n FROM edge GROUP BY n HAVING MAX(id) > 3 AND 14 / n > 1",
    "SELECT id FROM edge WHERE id = 0 AND CAST(s AS DOUBLE) > 1",
]


@pytest.fixture(scope="module")
def engines(spark):
    with connect(engine=spark) as theirs, connect(engine="python") as ours:
        columns = [[*values, *[None] * 7][:7] for values in VALUES]
        for db in (theirs, ours):
            db.executescript(";".join([*random_tables(1), f"CREATE TABLE edge ({COLUMNS})"]))
            marks = ", ".join("?" * (len(columns) + 1))
            db.executemany(
                f"INSERT INTO edge VALUES ({marks})", zip(range(7), *columns, strict=True)
            )
            db.execute("UPDATE edge SET xs = ARRAY[id, NULL, 3] WHERE id < 2")
        yield theirs, ours


def text_of(value):
    return f"{value + 0.0:.12g}" if isinstance(value, float) else repr(value)


def rows_of(db, sql, is_ordered=False):
    rows = [tuple(map(text_of, row)) for row in db.execute(sql)]
    return rows if is_ordered else sorted(rows)


def failing_rows(db, expression):
    for id in range(7):
        try:
            db.execute(f"SELECT {expression} FROM edge WHERE id = ?", [id]).fetchall()
        except DataError:
            yield id


def expressions(family):
    return [
        x.strip() for line in EXPRESSIONS[family].strip().splitlines() for x in line.split("; ")
    ]


@pytest.mark.parametrize("family", EXPRESSIONS)
def test_values_at_the_edges(engines, family):
    """A CASE keeps each expression from the rows for which it fails."""
    guarded = {
        x: f"CASE WHEN id NOT IN ({', '.join(map(str, ids))}) THEN {x} END" if ids else x
        for x in expressions(family)
        for ids in [list(failing_rows(engines[1], x))]
    }
    sql = f"SELECT {', '.join(guarded.values())} FROM edge ORDER BY id"
    theirs, ours = (zip(*rows_of(db, sql, True), strict=True) for db in engines)
    columns = zip(guarded, theirs, ours, strict=True)
    wrong = [f"{x}: {found}, not {wanted}" for x, found, wanted in columns if found != wanted]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("14 / n", "division by zero"),
        ("1 / x", "division by zero"),
        ("n + 1", "verflow"),
        ("wide * wide", "cannot be represented"),
        ("CAST(x AS INTEGER)", "overflow"),
        ("CAST(s AS INTEGER)", "cannot be cast"),
        ("CAST(s AS DATE)", "cannot read .* as DATE"),
        ("LN(n)", "LN is not defined"),
        ("SUM(big) FILTER (WHERE big > 0)", "verflow"),
        ("(SELECT a FROM plain)", "more than one row"),
    ],
)
def test_a_bad_value_is_a_data_error(engines, expression, message):
    with pytest.raises(DataError, match=message) as raised:
        engines[0].execute(f"SELECT {expression} FROM edge").fetchall()
    assert "spark.sql" not in str(raised.value)


@pytest.mark.parametrize("sql", QUERIES)
def test_operators_run_in_spark(engines, sql):
    theirs, ours = engines
    assert rows_of(theirs, sql) == rows_of(ours, sql)
    assert not re.search(r" Enumerable(?!Values|To)", str(theirs.optimize(sql)))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_queries(engines, seed):
    theirs, ours = (rows_of(db, *random_query(seed)) for db in engines)
    assert theirs == ours


def test_parameters_and_names_stay_text(engines):
    text = "a'\\ ${spark.app.name} {x} `;--\0\n"
    name = "`a.b` ${x} {y}'"
    sql = f'SELECT ? || s AS "{name}", ? AS "N", n FROM edge ORDER BY id LIMIT ? OFFSET ?'
    cursor = engines[0].execute(sql, [text, Decimal("1.5"), 1, 5])
    assert cursor.fetchall() == [(f"{text}1.5", Decimal("1.5"), 2)]
    assert cursor.description[0][0] == name
