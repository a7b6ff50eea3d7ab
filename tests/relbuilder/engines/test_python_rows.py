"""The Python engine's rows, compared with DuckDB's for the same SQL, or with stated ones."""

from __future__ import annotations

import datetime
import math
import random
import statistics
from collections import Counter

import duckdb
import pytest

import relbuilder
from relbuilder import DataError, connect


def _readings() -> str:
    pick = random.Random(1).choice
    rows = (
        f"({i}, {pick([1, 2, 'NULL'])}, {pick([*range(40), 'NULL'])}, {pick([*range(9), 'NULL'])},"
        f" DATE '2024-{pick(range(1, 13)):02}-{pick([1, 15, 28]):02}')"
        for i in range(150)
    )
    return ", ".join(rows)


TABLES = f"""
CREATE TABLE l (k INTEGER, v INTEGER);
INSERT INTO l VALUES (1, 10), (1, 10), (2, 20), (3, NULL), (NULL, 50), (NULL, NULL);
CREATE TABLE r (k BIGINT, w INTEGER);
INSERT INTO r VALUES (1, 5), (1, 15), (2, NULL), (4, 40), (NULL, 50);
CREATE TABLE floats (x DOUBLE);
INSERT INTO floats VALUES (CAST('NaN' AS DOUBLE)), (CAST('NaN' AS DOUBLE)), (1e0), (0e0), (NULL),
    (CAST('Infinity' AS DOUBLE));
CREATE TABLE readings (id INTEGER, site INTEGER, hour_ INTEGER, x INTEGER, taken DATE);
INSERT INTO readings VALUES {_readings()}
"""


@pytest.fixture(scope="module")
def db():
    with relbuilder.connect(engine="python") as db:
        db.executescript(TABLES)
        yield db


@pytest.fixture(scope="module")
def agrees(db):
    def comparable(rows):
        return Counter(repr([round(x, 9) if type(x) is float else x for x in row]) for row in rows)

    def check(sql):
        expected = comparable(outside.execute(sql).fetchall())
        return all(comparable(db.execute(sql, optimize=x).fetchall()) == expected for x in (0, 1))

    with duckdb.connect(
        config={"default_null_order": "nulls_last_on_asc_first_on_desc"}
    ) as outside:
        outside.execute(TABLES)
        yield check


CONDITIONS = [
    "l.k = r.k",
    "l.k IS NOT DISTINCT FROM r.k",
    "(l.k = r.k) IS TRUE",
    "l.k = r.k AND l.v < r.w",
    "l.k + 1 = r.k AND l.v IS NOT DISTINCT FROM r.w",
    "l.k < r.k",
    "l.k = r.k OR l.v = r.w",
]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_joins(agrees, condition):
    for kind in ("INNER", "LEFT", "RIGHT", "FULL"):
        assert agrees(f"SELECT * FROM l {kind} JOIN r ON {condition}"), kind
    for test in ("EXISTS", "NOT EXISTS"):
        assert agrees(f"SELECT * FROM l WHERE {test} (SELECT 1 FROM r WHERE {condition})"), test
    assert agrees(f"SELECT *, v IN (SELECT w FROM r WHERE {condition}) FROM l")


def test_in_over_several_nullable_columns_is_unknown_only_if_no_pair_differs(db):
    sql = "SELECT DISTINCT k, v, (k, v) IN (SELECT k, w FROM r WHERE w < 50) FROM l ORDER BY k, v"
    assert [row[-1] for row in db.execute(sql)] == [False, False, False, False, None]


@pytest.mark.parametrize("kind", ["INNER", "RIGHT"])
def test_inputs_in_key_order_are_merged(db, agrees, kind):
    left = "SELECT k, v FROM l ORDER BY k LIMIT 6"
    right = "SELECT site, x FROM readings ORDER BY site, id LIMIT 140"
    sql = f"SELECT * FROM ({left}) a {kind} JOIN ({right}) b ON a.k = b.site AND a.v > b.x + 5"
    assert "EnumerableMergeJoin" in str(db.optimize(sql))
    assert agrees(sql)


@pytest.mark.parametrize(("comparison", "nearest"), [("<", 20), ("<=", 10), (">", 5), (">=", 10)])
def test_asof_join(db, comparison, nearest):
    left = "(VALUES (1, 10), (1, NULL), (2, 10)) AS a (k, t)"
    right = "(VALUES (1, 20), (1, 5), (1, 30), (1, NULL), (1, 10), (1, 1)) AS b (k, t)"
    join = f"LEFT ASOF JOIN {right} MATCH_CONDITION a.t {comparison} b.t ON a.k = b.k"
    assert db.execute(f"SELECT b.t FROM {left} {join}").fetchall() == [(nearest,), (None,), (None,)]


def test_a_key_that_may_fail_is_guarded_by_the_conjunct_before_it(db):
    sql = "SELECT l.k, r.k FROM l LEFT JOIN r ON l.k <> 1 AND 4 / (l.k - 1) = r.k WHERE l.k < 3"
    assert db.execute(sql, optimize=False).fetchall() == [(1, None), (1, None), (2, 4)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT k, COUNT(*), COUNT(v), SUM(v), AVG(v), MIN(v), MAX(v) FROM l GROUP BY k",
        "SELECT COUNT(*), SUM(v), AVG(v), MIN(v), COUNT(DISTINCT v) FROM l WHERE k > 9",
        "SELECT k, SUM(DISTINCT v), AVG(DISTINCT v) FILTER (WHERE v < 30) FROM l GROUP BY k",
        "SELECT k, v, GROUPING(v, k), COUNT(*) FROM l GROUP BY CUBE (k, v)",
        "SELECT k, GROUPING(k), SUM(v) FROM l WHERE k > 9 GROUP BY ROLLUP (k)",
        "SELECT site, ARRAY_AGG(id ORDER BY x DESC, id) FROM readings GROUP BY site",
        "SELECT x, COUNT(*) FROM floats GROUP BY x",
        "SELECT MIN(x), MAX(x), COUNT(DISTINCT x) FROM floats",
        "SELECT x, RANK() OVER (ORDER BY x), COUNT(*) OVER (PARTITION BY x) FROM floats",
        "SELECT * FROM floats a JOIN floats b ON a.x = b.x",
        "SELECT a.x, b.x, a.x = b.x, a.x <> b.x, a.x < b.x, a.x <= b.x, a.x > b.x, a.x >= b.x"
        " FROM floats a, floats b",
        "SELECT x FROM floats EXCEPT ALL SELECT DISTINCT x FROM floats",
        "SELECT ARRAY[k, v], COUNT(*) FROM l GROUP BY 1",
        "SELECT ARRAY[k, v] FROM l UNION SELECT ARRAY[v, k] FROM l",
        "SELECT * FROM readings ORDER BY x DESC, site NULLS FIRST, id LIMIT 20 OFFSET 15",
    ],
)
def test_grouping_and_ordering(agrees, sql):
    assert agrees(sql)


@pytest.mark.parametrize("operation", ["UNION", "INTERSECT", "EXCEPT"])
@pytest.mark.parametrize("all", ["", "ALL"])
def test_set_operations(agrees, operation, all):
    inputs = ["SELECT site FROM readings", "SELECT k FROM r", "SELECT k FROM l WHERE v < 99"]
    assert agrees(f" {operation} {all} ".join(inputs))


@pytest.mark.parametrize("exclude", ["NO OTHERS", "CURRENT ROW", "GROUP", "TIES"])
@pytest.mark.parametrize(
    "frame",
    [
        "ORDER BY id ROWS BETWEEN 50 PRECEDING AND 2 FOLLOWING",
        "ORDER BY id ROWS BETWEEN 3 FOLLOWING AND UNBOUNDED FOLLOWING",
        "ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING",
        "ORDER BY hour_ RANGE BETWEEN 5 PRECEDING AND 1 FOLLOWING",
        "ORDER BY hour_ DESC RANGE BETWEEN 1 FOLLOWING AND 30 FOLLOWING",
        "ORDER BY hour_ DESC NULLS LAST RANGE BETWEEN 9 PRECEDING AND CURRENT ROW",
        "ORDER BY hour_ GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING",
        "ORDER BY taken RANGE BETWEEN INTERVAL '1' MONTH PRECEDING AND INTERVAL '14' DAY FOLLOWING",
        "PARTITION BY site ORDER BY hour_ RANGE UNBOUNDED PRECEDING",
    ],
)
def test_window_frames(agrees, frame, exclude):
    calls = ["SUM(x)", "COUNT(x)", "AVG(x)", "MAX(id)", "COUNT(DISTINCT x)"]
    calls += ["STDDEV_POP(x)", "MEDIAN(x)"]
    if "ROWS" in frame:
        calls += ["FIRST_VALUE(x)", "LAST_VALUE(x IGNORE NULLS)", "NTH_VALUE(x, 3)"]
    columns = ", ".join(f"{call} OVER w" for call in calls)
    assert agrees(f"SELECT id, {columns} FROM readings WINDOW w AS ({frame} EXCLUDE {exclude})")


def test_ranking_functions(agrees):
    by_ties = ["RANK()", "DENSE_RANK()", "PERCENT_RANK()", "CUME_DIST()"]
    by_rows = ["ROW_NUMBER()", "NTILE(7)", "NTILE(99)", "LAG(x)", "LAG(x, -2, id)", "LEAD(x, 0)"]
    by_rows += ["LEAD(x, 2 IGNORE NULLS)", "LAG(x, 3, -1 IGNORE NULLS)"]
    columns = [f"{call} OVER (PARTITION BY site ORDER BY hour_)" for call in by_ties]
    columns += [f"{call} OVER (PARTITION BY site ORDER BY id DESC)" for call in by_rows]
    assert agrees(f"SELECT id, {', '.join(columns)} FROM readings")


def test_a_running_array_is_not_changed_by_later_rows(db):
    rows = db.execute("SELECT ARRAY_AGG(id) OVER (ORDER BY id) FROM readings WHERE id < 3")
    assert rows.fetchall() == [([0],), ([0, 1],), ([0, 1, 2],)]


def test_a_range_of_times_does_not_wrap_past_midnight(db):
    times = "(VALUES (TIME '00:30:00'), (TIME '23:45:00')) AS t (x)"
    sql = f"SELECT x, COUNT(*) OVER (ORDER BY x RANGE INTERVAL '1' HOUR PRECEDING) FROM {times}"
    assert db.execute(sql).fetchall() == [(datetime.time(0, 30), 1), (datetime.time(23, 45), 1)]


def test_nan_sorts_above_every_number(db):
    ordered = [x for (x,) in db.execute("SELECT x FROM floats ORDER BY x")]
    assert repr(ordered) == repr([0.0, 1.0, math.inf, math.nan, math.nan, None])


def test_limits_may_be_parameters(db):
    sql = "SELECT id FROM readings ORDER BY id LIMIT ? OFFSET ?"
    assert db.execute(sql, [2, 3]).fetchall() == [(3,), (4,)]
    assert db.execute(sql, [2**63 - 1, 149]).fetchall() == [(149,)]
    for bounds in ([-1, 0], [1, -1]):
        with pytest.raises(DataError, match="cannot be"):
            db.execute(sql, bounds).fetchall()


def test_recursion_without_all_ends_at_a_cycle(agrees):
    step = "SELECT (n * 3 + k) % 11 FROM reach, l WHERE k < 3"
    assert agrees(f"WITH RECURSIVE reach (n) AS (SELECT 1 UNION {step}) SELECT * FROM reach")


def test_unnest_pads_the_shorter_array(db):
    sql = "SELECT a, b, n FROM l, UNNEST(ARRAY[k], ARRAY[v, 7]) WITH ORDINALITY AS u (a, b, n)"
    assert db.execute(f"{sql} WHERE k = 2").fetchall() == [(2, 20, 1), (None, 7, 2)]


def test_a_seeded_sample_is_repeatable(db):
    sql = "SELECT id FROM readings TABLESAMPLE BERNOULLI (50) REPEATABLE (7)"
    rows = db.execute(sql).fetchall()
    assert 50 < len(rows) < 100
    assert db.execute(sql).fetchall() == rows


def test_names_and_values_are_never_taken_for_code(db):
    text = '") or print(1) #\n{0}\\'
    assert db.execute(f"SELECT '{text}' AS \"a\n)\" FROM l WHERE k = 2").fetchall() == [(text,)]


@pytest.mark.parametrize("start", ["CURRENT ROW", "1 PRECEDING", "2 FOLLOWING"])
def test_a_statistic_of_the_remaining_rows(start):
    values = [3.0, None, 1.0, 4.0, 1.5, 9.0, None]
    connection = connect(engine="python")
    connection.register("t", {"n": list(range(len(values))), "x": values})
    sql = f"""SELECT VAR_POP(x) OVER (ORDER BY n ROWS BETWEEN {start} AND UNBOUNDED FOLLOWING)
              FROM t ORDER BY n"""
    shift = {"CURRENT ROW": 0, "1 PRECEDING": -1, "2 FOLLOWING": 2}[start]
    frames = [list(filter(None, values[max(n + shift, 0) :])) for n in range(len(values))]
    expected = [statistics.pvariance(frame) if frame else None for frame in frames]
    assert [x for (x,) in connection.execute(sql)] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
@pytest.mark.parametrize(
    "condition",
    [
        "b.hour_ BETWEEN a.hour_ - 1 AND a.hour_ + a.x",
        "a.id BETWEEN b.hour_ AND b.hour_ + b.x AND a.site <> b.site",
        "a.hour_ < b.id AND b.x * 1e0 < a.x - 6",
        "b.taken > a.taken AND b.taken <= a.taken + INTERVAL '1' MONTH",
        "a.x <> 0 AND b.x <> 0 AND b.id > a.id + 99 AND b.x < CAST(FLOOR(9 / a.x) AS INT) - b.site",
    ],
)
def test_joins_on_ranges(agrees, kind, condition):
    assert agrees(f"SELECT a.id, b.id FROM readings a {kind} readings b ON {condition}")


def test_a_bound_of_a_range_fails_only_for_a_pair_that_reaches_it(db):
    join = "SELECT a.id, b.id FROM readings a LEFT JOIN readings b ON "
    bounds = "99 / {b} >= a.id AND b.id <= 99 / {a}"
    guarded = "a.x * b.x <> 0 AND " + bounds.format(a="a.x", b="b.x")
    harmless = bounds.format(a="NULLIF(a.x, 0)", b="NULLIF(b.x, 0)")
    assert Counter(db.execute(join + guarded)) == Counter(db.execute(join + harmless))
    with pytest.raises(DataError, match="division by zero"):
        db.execute(join + bounds.format(a="a.x", b="b.x")).fetchall()


@pytest.mark.parametrize("engine", ["python", "duckdb"])
def test_a_percentile_beside_an_infinity_is_that_infinity(engine):
    with connect(engine=engine) as db:
        db.register("t", {"x": [-math.inf, 0.0], "y": [-1e308, 1e308], "p": [0.5, 0.5]})
        query = "SELECT MEDIAN(x), QUANTILE_CONT(x, p), MEDIAN(y), QUANTILE_CONT(y, p) FROM t"
        assert db.execute(query).fetchall() == [(-math.inf, -math.inf, 0.0, 0.0)]


def test_a_running_median_is_that_of_each_prefix():
    values = [n * 7919 % 101 for n in range(400)]
    db = connect(engine="python")
    db.register("t", {"n": list(range(400)), "x": values})
    rows = db.execute("SELECT MEDIAN(x) OVER (ORDER BY n / 2) FROM t ORDER BY n").fetchall()
    assert rows == [(statistics.median(values[: n // 2 * 2 + 2]),) for n in range(400)]
