"""DuckDB runs each kind of operator itself, and gives the rows that the Python engine gives."""

# ruff: noqa: E501

from __future__ import annotations

import itertools
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from planner.nodes import Join, fields_of
from relbuilder import DataError, RelBuilder, col, connect, lit
from rex import and_, call, or_
from rex.calls import is_true
from rex.fields import input_refs

TABLES = """
    CREATE TABLE a (k INTEGER, v INTEGER, s VARCHAR);
    INSERT INTO a VALUES (1, 10, 'x'), (1, 11, 'y'), (2, NULL, 'x'), (NULL, 30, NULL), (4, 40, 'z'),
        (4, 40, 'z'), (0, 0, '7');
    CREATE TABLE b (k INTEGER, w INTEGER NOT NULL);
    INSERT INTO b VALUES (1, 10), (2, 20), (2, 21), (NULL, 40), (5, 50);
    CREATE TABLE lists (id INTEGER, xs INTEGER ARRAY, ys VARCHAR ARRAY);
    INSERT INTO lists VALUES (1, ARRAY[1, 2, NULL], ARRAY['a']), (2, NULL, NULL), (3, ARRAY[5], NULL);
"""
UNORDERED = """
    SELECT * FROM a JOIN b ON a.k = b.k AND v < w + 1
    SELECT * FROM (SELECT k, 1 AS one FROM a WHERE v > 10) x FULL JOIN (SELECT k, 2 FROM b) y USING (k)
    SELECT * FROM a LEFT JOIN (SELECT * FROM b WHERE w > 10) y ON a.k IS NOT DISTINCT FROM y.k
    SELECT * FROM (SELECT * FROM a WHERE v > 10) x RIGHT JOIN (SELECT * FROM b WHERE w > 10) y ON v < w
    SELECT * FROM a LEFT JOIN (b JOIN a AS c ON b.k = c.k) ON a.v = c.v
    SELECT * FROM a LEFT JOIN ((VALUES (1), (2)) AS v (n) JOIN b ON n = b.k) ON a.k = n
    SELECT * FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND w <> v)
    SELECT * FROM a WHERE k NOT IN (SELECT k FROM b WHERE w < 40)
    SELECT k, v IN (SELECT w FROM b), (k, v) IN (SELECT k, w FROM b), k > ALL (SELECT k FROM b) FROM a
    SELECT k, (SELECT w FROM b WHERE b.k = a.k AND w <> 21) FROM a
    SELECT * FROM a ASOF JOIN b MATCH_CONDITION a.v <= b.w ON a.k = b.k
    SELECT * FROM a LEFT ASOF JOIN b MATCH_CONDITION b.w > a.v ON a.k = b.k
    SELECT k, s, GROUPING(k, s), COUNT(*), SUM(k), MIN(s) FROM a GROUP BY CUBE (k, s)
    SELECT k, GROUP_ID(), COUNT(*) FROM a GROUP BY GROUPING SETS ((k), (k), ()) HAVING k IS NULL
    SELECT COUNT(DISTINCT k, s), SUM(DISTINCT v) FILTER (WHERE k > 1), AVG(DISTINCT v) FROM a
    SELECT k, ARRAY_AGG(v ORDER BY s DESC), LISTAGG(s, '{0}') WITHIN GROUP (ORDER BY v) FROM a GROUP BY k
    SELECT 1 FROM a WHERE k > 9 HAVING COUNT(*) = 0
    SELECT x, y, COUNT(*) FROM (SELECT 2 AS x, k AS y, k AS z FROM a) t GROUP BY ROLLUP (x, y, z)
    SELECT k, RANK() OVER (ORDER BY k DESC), SUM(v) OVER (PARTITION BY s), AVG(v) OVER () FROM a
    SELECT w, LAG(k, 2, -1) OVER (ORDER BY w), LEAD(k) OVER (ORDER BY w), NTILE(2) OVER (ORDER BY w) FROM b
    SELECT w, LAST_VALUE(k) IGNORE NULLS OVER (ORDER BY w), NTH_VALUE(k, 2) OVER (ORDER BY w) FROM b
    SELECT k, COUNT(*) OVER (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE TIES) FROM a
    SELECT k, SUM(v) FILTER (WHERE s = 'x') OVER (ORDER BY k GROUPS 1 PRECEDING) FROM a
    SELECT k, SUM(SUM(v)) OVER (ORDER BY k) FROM a GROUP BY k QUALIFY RANK() OVER (ORDER BY k) > 1
    SELECT k FROM a UNION SELECT w * 0.5 FROM b UNION ALL (SELECT k FROM b ORDER BY w LIMIT 2)
    SELECT k, COUNT(*) OVER (ORDER BY k RANGE BETWEEN 0 PRECEDING AND 2147483647 FOLLOWING) FROM a
    SELECT k FROM a INTERSECT ALL SELECT k FROM b
    SELECT k FROM a EXCEPT ALL SELECT k FROM b
    WITH RECURSIVE r (n) AS (SELECT k FROM a UNION SELECT n + 1 FROM r WHERE n < 6) SELECT * FROM r
    WITH RECURSIVE r (n) AS (VALUES (1) UNION ALL SELECT w FROM r JOIN b ON n = k) SELECT * FROM r, r AS q
    WITH t AS (SELECT k, SUM(v) AS v FROM a GROUP BY k) SELECT * FROM t JOIN t AS u ON t.v < u.v
    SELECT id, x, y, n FROM lists, UNNEST(xs, ys) WITH ORDINALITY AS u (x, y, n)
    SELECT id FROM lists WHERE NOT EXISTS (SELECT 1 FROM UNNEST(xs) AS u (x) WHERE x > id + 1)
    SELECT TRANSFORM(xs, x -> TRANSFORM(xs, y -> x * y + id)) FROM lists
    SELECT id, x FROM lists LEFT JOIN UNNEST(xs) AS u (x) ON x > 1
    SELECT * FROM UNNEST(ARRAY[ROW(1, 'a'), ROW(2, 'b')]), UNNEST(MAP['k', 1, 'l', 2]), b
    SELECT * FROM a, LATERAL (SELECT w FROM b WHERE b.k <= a.k ORDER BY w DESC LIMIT 2) l
    SELECT k AS "x", v AS "X", s AS "a""b", NULL AS "?" FROM a WHERE s <> 'it''s \\ ?' ORDER BY 1, 2, 3 LIMIT 9
    SELECT * FROM (VALUES (1, 'a', NULL), (2.5, NULL, NULL)) AS t (x, y, z), a
""".strip().splitlines()
ORDERED = """
    SELECT w FROM b ORDER BY k, w DESC
    SELECT 100 / w FROM b ORDER BY k DESC NULLS LAST, w
    SELECT 100 / w FROM (SELECT * FROM b ORDER BY k DESC, w LIMIT 4 OFFSET 1) t LIMIT 3
    SELECT k, COUNT(*) FROM a GROUP BY k ORDER BY 2 DESC, 1 NULLS FIRST
    SELECT 2 AS two, w FROM b ORDER BY two, w DESC OFFSET 1
""".strip().splitlines()


@pytest.fixture(scope="module")
def engines():
    with connect(engine="python") as python, connect(engine="duckdb") as duck:
        python.executescript(TABLES)
        duck.executescript(TABLES)
        yield python, duck


def assert_same_rows(engines, query, arrange=Counter):
    python, duck = engines
    assert "Enumerable" not in str(duck.optimize(query)).partition("\n")[2]
    expected = arrange(map(repr, python.execute(query).fetchall()))
    for optimize in (True, False):
        assert arrange(map(repr, duck.execute(query, optimize=optimize).fetchall())) == expected


@pytest.mark.parametrize("sql", UNORDERED, ids=str.strip)
def test_rows(engines, sql):
    assert_same_rows(engines, sql)


@pytest.mark.parametrize("sql", ORDERED, ids=str.strip)
def test_order(engines, sql):
    assert_same_rows(engines, sql, list)


def test_mark_joins(engines):
    left, right = (engines[0].plan(f"SELECT * FROM {name}") for name in "ab")
    (k, v, _), (other, w) = fields_of(left), input_refs(right.row_type, left.width)
    keys = [call("=", k, other), call("=", w, v)]
    below = call("<", v, w)
    for terms in (keys, keys[:1], [is_true(keys[0]), keys[1]], [keys[0], below], [or_(keys)]):
        assert_same_rows(engines, Join(left, right, and_(terms), "left_mark"))
        assert_same_rows(engines, Join(left, right, is_true(and_(terms)), "left_mark"))


def test_many_constant_rows(engines):
    rows = [(i, f"it's\0{i}", Decimal(i) / 4) for i in range(500)]
    plan = (
        RelBuilder().values(["n", "s", "d"], *itertools.chain(*rows)).filter(col("n") > 0).build()
    )
    assert engines[1].execute(plan).fetchall() == rows[1:]


@pytest.mark.parametrize(
    "text", ["'", "\\", "a\0b", "\n-- ", "{0}", "?", "$1", "\u00a0\u200b", "😀"]
)
def test_text_stays_text(engines, text):
    duck = engines[1]
    plan = RelBuilder(duck).scan("b").project(col("w").as_(text), lit(text)).distinct().build()
    assert {row[1] for row in duck.execute(plan).fetchall()} == {text}
    assert duck.execute("SELECT MAX(s || ?) FROM a", [text]).fetchall() == [("z" + text,)]


def test_parameters_bound_a_sort(engines):
    sql = "SELECT w FROM b WHERE w > ? ORDER BY w LIMIT ? OFFSET ?"
    assert engines[1].execute(sql, [10, 2, 1]).fetchall() == [(21,), (40,)]
    with pytest.raises(DataError, match="cannot be -1"):
        engines[1].execute(sql, [10, -1, 0]).fetchall()


def test_nth_value_counts_from_one(engines):
    with pytest.raises(DataError, match="counts from 1"):
        engines[1].execute("SELECT NTH_VALUE(v, k) OVER (ORDER BY v) FROM a").fetchall()


def test_a_volatile_value_is_drawn_once(engines):
    for sql in (
        "SELECT COUNT(*) FROM (SELECT RAND() AS r FROM a) t WHERE r = r AND r + 1 = 1 + r",
        "WITH t AS (SELECT RAND() AS r FROM a) SELECT COUNT(*) FROM t JOIN t AS u ON t.r = u.r",
        "SELECT COUNT(*) FROM (SELECT r AS x, r AS y FROM (SELECT RAND() AS r FROM a) t) u WHERE x = y",
    ):
        assert engines[1].execute(sql).fetchall() == [(7,)]


def test_a_limit_ends_a_recursion(engines):
    sql = (
        "WITH RECURSIVE r (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r) SELECT * FROM r LIMIT 2"
    )
    assert engines[1].execute(sql).fetchall() == [(1,), (2,)]


def test_nan_in_a_file_is_above_every_number(tmp_path):
    pq.write_table(pa.table({"x": [1.0, float("nan"), 2.0]}), tmp_path / "t.parquet")
    with connect(engine="duckdb") as duck:
        duck.register("t", tmp_path / "t.parquet")
        assert duck.execute("SELECT COUNT(*) FROM t WHERE x > 5").fetchall() == [(1,)]


# Each fails for just the rows of `t` whose `n` is odd.
FALLIBLE = ["CAST(s AS INTEGER)", "8 / z", "CAST(big AS TINYINT)", "big * big", "SQRT(z - 1)"]
GUARDED = """
    SELECT COUNT(*) FROM t WHERE mark LIKE '%e_en%' AND {0} >= 0
    SELECT COUNT(*) FROM t WHERE mark NOT LIKE '%e_en%' OR {0} < 0 HAVING COUNT(*) > 0
    SELECT COUNT(*) FROM t WHERE maybe AND {0} >= 0 AND {0} < 9000
    SELECT COUNT(x) FROM (SELECT mark = 'even' AND {0} >= 0 AS x FROM t) q WHERE x
    SELECT COUNT(CASE WHEN maybe AND {0} >= 0 THEN {0} END + CASE WHEN maybe THEN {0} END) FROM t
    SELECT COUNT(*) FROM t WHERE COALESCE(NULLIF(n % 2, 0) * -1, {0}, {0} + 1) >= 0
    SELECT COUNT(*) FROM (SELECT * FROM t WHERE mark LIKE '%e_en%') q WHERE {0} >= 0
    SELECT COUNT(*) FROM t JOIN evens ON n = e WHERE {0} >= 0
    SELECT COUNT(*) FROM (SELECT {0} AS x FROM t JOIN evens ON n = e) q WHERE x >= 0
    SELECT COUNT(*) FROM t JOIN evens ON n = e AND {0} >= 0
    SELECT COUNT({0}) FROM t RIGHT JOIN evens ON n = e AND {0} >= 0
    SELECT COUNT(*) FROM t WHERE n IN (SELECT e FROM evens) AND {0} >= 0
    SELECT COUNT(*) FROM (SELECT {0} AS x FROM t, evens WHERE n = e) q JOIN (VALUES (0), (1), (4), (16)) v (y) ON x = y
    SELECT COUNT(*) FROM (SELECT s, z, big FROM t GROUP BY n, s, z, big HAVING MIN(mark) = 'even') q WHERE {0} >= 0
    SELECT COUNT(*) FROM (SELECT * FROM t ORDER BY mark LIMIT 1500) q WHERE {0} >= 0
    SELECT COUNT(*) FROM (SELECT * FROM t QUALIFY RANK() OVER (ORDER BY mark) = 1) q WHERE {0} >= 0
    SELECT COUNT(*) FROM (SELECT s, z, big FROM t EXCEPT ALL SELECT s, z, big FROM t WHERE z = 0) q WHERE {0} >= 0
""".strip().splitlines()


@pytest.fixture(scope="module", params=["arrow", "parquet"])
def guarded(request, tmp_path_factory):
    even = {"mark": "even", "maybe": True, "s": "4", "z": 2, "big": 4}
    odd = {"mark": "odd", "maybe": None, "s": "x", "z": 0, "big": 2**40}
    data = pa.Table.from_pylist([{"n": n, **(odd if n % 2 else even)} for n in range(3000)])
    if request.param == "parquet":
        pq.write_table(data, data := tmp_path_factory.mktemp("guarded") / "t.parquet")
    with connect(engine="duckdb") as duck:
        duck.register("t", data)
        duck.register("evens", pa.table({"e": range(0, 3000, 2)}))
        yield duck


@pytest.mark.parametrize("sql", GUARDED, ids=str.strip)
def test_a_guarded_expression_never_fails(guarded, sql):
    for expr, optimize in itertools.product(FALLIBLE, (True, False)):
        assert guarded.execute(sql.format(expr), optimize=optimize).fetchall() == [(1500,)], expr


@pytest.mark.parametrize("expr", FALLIBLE)
def test_an_unguarded_one_does(guarded, expr):
    with pytest.raises(DataError):
        guarded.execute(f"SELECT {expr} FROM t").fetchall()


@pytest.mark.parametrize("test", ["n + 1 > 0", "n * 2 = 4", "-n - 2 BETWEEN 0 AND 5"])
def test_an_overflow_is_not_rewritten_away(engines, test):
    for db, query in itertools.product(
        engines, ("SELECT {} FROM {}", "SELECT 1 FROM {1} WHERE {0}")
    ):
        with pytest.raises(DataError):
            db.execute(query.format(test, "(VALUES (1), (2147483647)) v (n)")).fetchall()


def test_the_lambdas_of_a_spelling_take_no_column_for_their_own(engines):
    rows = "(VALUES ('2024-02-29', 1, 2, 3.5e0), ('2024-03-01', 2, 2, 1e0)) AS x (t, m, e, v)"
    values = "CAST(t AS DATE), m = ANY(ARRAY[e]), TRY_CAST(v + 1 AS INT), ARRAY_COMPACT(ARRAY[m])"
    assert_same_rows(engines, f"SELECT {values} FROM {rows}")


def test_a_column_named_like_an_alias_does_not_hide_the_outer_row():
    with connect(engine="duckdb") as db:
        db.executescript("CREATE TABLE k (t1 INT, t2 INT); INSERT INTO k VALUES (1, 2), (3, 4)")
        query = "SELECT t1 FROM k WHERE t1 - 2 <> ALL (SELECT j.t1 FROM k j WHERE j.t2 < k.t2)"
        assert db.execute(query).fetchall() == [(1,)]


@pytest.mark.parametrize("test", ["1 <> ANY", "NOT v + 1 = ALL", "v + 1 <> ANY"])
@pytest.mark.parametrize("wanted", [20, 21, 40, 50])
def test_a_semi_join_that_relates_no_rows_looks_at_all_of_the_right(test, wanted):
    inner = f"""SELECT 0 FROM a x FULL JOIN b y ON x.v <> 10
        WHERE CASE WHEN x.k = y.k THEN NULL ELSE y.w END = {wanted}"""
    with connect(engine="duckdb") as db:
        db.executescript(TABLES)
        assert db.execute(f"SELECT v FROM a WHERE k = 0 AND {test} ({inner})").fetchall() == [(0,)]


RANGES = """
CREATE TABLE e (n INTEGER, big BIGINT, d DATE, ts TIMESTAMP);
INSERT INTO e VALUES (1, 1, '2024-01-31', '2024-01-31 23:59:00'), (2, 3, '2024-02-29', NULL),
  (3, 2, '2024-02-01', '2024-02-01 00:01:00'), (NULL, NULL, NULL, '2024-02-29 00:00:00'),
  (2147483647, 9223372036854775807, '9999-12-31', '9999-12-31 23:59:59')
"""


@pytest.mark.parametrize("kind", ["JOIN", "LEFT JOIN"])
@pytest.mark.parametrize("after", [">", ">="])
@pytest.mark.parametrize(
    ("column", "step"),
    [
        ("n", "2"),
        ("big", "x.n - 1"),
        ("d", "1"),
        ("d", "INTERVAL '1' MONTH"),
        ("d", "INTERVAL '29' DAY"),
        ("ts", "INTERVAL '2' MINUTE"),
        ("ts", "INTERVAL '1' MONTH"),
    ],
)
def test_a_range_is_joined_on_both_bounds_and_overflows_only_for_a_pair(column, step, after, kind):
    on = f"y.{column} {after} x.{column} AND y.{column} <= x.{column} + {step}"
    query = f"SELECT x.n, y.n FROM e x {kind} e y ON {on}"
    with connect(engine="python") as ours, connect(engine="duckdb") as db:
        ours.executescript(RANGES)
        db.executescript(RANGES)
        if after == ">":
            assert Counter(db.execute(query)) == Counter(ours.execute(query))
        else:  # The last row is paired with itself.
            with pytest.raises(DataError):
                db.execute(query).fetchall()
        assert db.code(query).count("<=") >= 2, "the upper bound also stands alone"
