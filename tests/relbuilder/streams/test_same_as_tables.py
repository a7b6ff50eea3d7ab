"""A stream, shuffled within its lateness, gives the rows of the same query over its table."""

import random
from collections import Counter
from datetime import datetime, timedelta

import pytest

from relbuilder import Stream, connect

START, SECOND = datetime(2024, 5, 1, 9, 58), timedelta(seconds=1)


def span(seconds):
    return f"INTERVAL '{seconds}' SECOND"


def queries(rng):
    """`id` is unique, and breaks ties wherever they would matter."""
    a, b, n = span(rng.randint(1, 9)), span(rng.randint(4, 30)), rng.randint(1, 4)
    calls = ", ".join(
        rng.sample(
            ["COUNT(*)", "SUM(v)", "MIN(v)", "MAX(k)", "AVG(v)", "COUNT(DISTINCT v)", "MEDIAN(v)"],
            3,
        )
    )
    where = rng.choice(["", "WHERE v > 2", "WHERE k <> 'a' OR v IS NULL"])
    for window in (f"TUMBLE(t, {b})", f"HOP(t, {a}, {b})", f"SESSION(t, {a})"):
        start, end = (window.replace("(", f"_{x}(", 1) for x in ("START", "END"))
        inner = f"{start} AS s, {end} AS e, k, COUNT(*) AS n FROM x {where} GROUP BY {window}, k"
        yield f"{start}, {end}, k, {calls} FROM x {where} GROUP BY {window}, k"
        yield f"FLOOR(e TO MINUTE), SUM(n) FROM (SELECT {inner}) GROUP BY FLOOR(e TO MINUTE)"
        yield f"s, k, RANK() OVER (PARTITION BY s ORDER BY n DESC) FROM (SELECT {inner})"
    for window in (
        f"TUMBLE(TABLE x, DESCRIPTOR(t), {b}, {a})",
        f"HOP(TABLE x, DESCRIPTOR(t), {a}, {b})",
        f"SESSION(TABLE x, DESCRIPTOR(t), DESCRIPTOR(k), {a})",
    ):
        yield f"* FROM TABLE({window}) {where}"
        yield f"window_start, k, {calls} FROM TABLE({window}) GROUP BY window_start, window_end, k"
        yield f"window_end, {calls} FROM TABLE({window}) GROUP BY window_end HAVING COUNT(*) > 1"
        yield f"CEIL(t TO MINUTE), COUNT(*) FROM TABLE({window}) GROUP BY CEIL(t TO MINUTE)"
    yield f"id, v * 2, UPPER(k) FROM x {where}"
    yield "DISTINCT FLOOR(t TO MINUTE), k FROM x"
    yield f"t, k, {calls} FROM x GROUP BY t, ROLLUP(k)"
    yield "CAST(t AS DATE), COUNT(*) FROM (SELECT t FROM x UNION ALL SELECT t FROM y) GROUP BY 1"
    yield f"TUMBLE(t, {a}), k FROM x UNION SELECT TUMBLE(t, {a}), k FROM y"
    yield f"id, t FROM x {where} ORDER BY t, id DESC LIMIT {n * 9} OFFSET {n}"
    yield f"id, FLOOR(t TO MINUTE) FROM x ORDER BY 2, v, id LIMIT {n * 20}"
    yield "id, name FROM x LEFT JOIN names USING (k)"
    yield "id, name FROM names, x WHERE names.k < x.k"
    yield "id, name FROM names RIGHT JOIN x ON names.k = x.k AND v > 3"
    yield "id, (SELECT MAX(name) FROM names WHERE names.k = x.k) FROM x"
    yield "id, (SELECT COUNT(*) FROM names WHERE names.k < x.k) FROM x"
    yield "id, name FROM x, LATERAL (SELECT name FROM names WHERE k >= x.k ORDER BY 1 LIMIT 1)"
    yield "id, (SELECT SUM(n) FROM counted WHERE counted.k < x.k), n FROM x JOIN counted USING (k)"
    yield "id FROM x WHERE k NOT IN (SELECT k FROM names) OR v = 1"
    yield "id, part FROM x, UNNEST(ARRAY[v, v + 1]) AS u(part)"
    yield "FLOOR(t TO MINUTE), name, SUM(v) FROM x JOIN names USING (k) GROUP BY 1, 2"
    bounds = [
        f"y.t BETWEEN x.t - {a} AND x.t + {b}",
        f"y.t > x.t AND y.t - x.t < {b}",
        f"TUMBLE(x.t, {a}) = TUMBLE(y.t, {a})",
        f"x.t - y.t BETWEEN -{a} AND {b}",
        f"y.t >= x.t AND y.t <= TIMESTAMPADD(SECOND, {n}, x.t)",
    ]
    yield f"""x.id, y.id, z.id FROM x, y, x AS z
        WHERE x.v = z.v AND z.t BETWEEN y.t - {a} AND y.t AND {rng.choice(bounds)}"""
    for kind in ("", "LEFT", "RIGHT", "FULL"):
        join = f"x {kind} JOIN {rng.choice('xy')} AS y ON x.k = y.k AND {rng.choice(bounds)}"
        yield f"x.id, y.id FROM {join} AND x.v <> y.v"
        yield f"x.id, y.id FROM x {kind} JOIN y ON {rng.choice(bounds)}"
        if kind != "FULL":
            window = f"TUMBLE({'y' if kind == 'RIGHT' else 'x'}.t, {a})"
            yield f"{window}, COUNT(x.id), COUNT(y.id) FROM {join} GROUP BY {window}"
    for exists in ("EXISTS", "NOT EXISTS"):
        yield f"id FROM x WHERE {exists} (SELECT 1 FROM y WHERE x.k = y.k AND {rng.choice(bounds)})"
        yield f"id FROM x WHERE {exists} (SELECT 1 FROM y WHERE x.v < y.v AND {rng.choice(bounds)})"
    by = rng.choice(["", "PARTITION BY k", "PARTITION BY k, FLOOR(t TO MINUTE)"])
    for frame in (
        f"t RANGE {b} PRECEDING",
        f"t RANGE BETWEEN {b} PRECEDING AND {span(2)} PRECEDING",
        f"t RANGE BETWEEN CURRENT ROW AND {a} FOLLOWING",
        f"t GROUPS BETWEEN {n} PRECEDING AND 1 FOLLOWING",
        f"t, id ROWS {n} PRECEDING",
        f"t, id ROWS BETWEEN 1 FOLLOWING AND {n} FOLLOWING",
    ):
        over = calls.replace(")", ") OVER w")
        yield f"id, {over} FROM x {where} WINDOW w AS ({by} ORDER BY {frame})"
    yield f"""id, SUM(v) OVER w, RANK() OVER w, DENSE_RANK() OVER w, ROW_NUMBER() OVER u,
        LAG(v) OVER u, LEAD(v, {n}, -1) OVER u, FIRST_VALUE(v) OVER u,
        LAST_VALUE(v) IGNORE NULLS OVER u
        FROM x WINDOW w AS ({by} ORDER BY t), u AS ({by} ORDER BY t, id)"""
    yield "id, COUNT(*) OVER (PARTITION BY FLOOR(t TO MINUTE)), SUM(v) OVER (ORDER BY t) FROM x"
    yield "id, LEAD(v) OVER (PARTITION BY k ORDER BY t, id), LAG(v) OVER (ORDER BY t, id) FROM x"
    sliding = f"SELECT t, SUM(v) OVER ({by} ORDER BY t RANGE {a} PRECEDING) AS s FROM x"
    yield f"TUMBLE(t, {b}), MAX(s) FROM ({sliding}) GROUP BY 1"
    skip = rng.choice(["PAST LAST ROW", "TO NEXT ROW"])
    for pattern in (
        "(a down+ up+)",
        f"(a down* up{{1,2}}?) WITHIN {b}",
        f"(a (down | up | z)+) WITHIN {a}",
    ):
        body = f"""AFTER MATCH SKIP {skip} PATTERN {pattern}
            DEFINE down AS v < PREV(v), up AS v > a.v OR NEXT(v) = {n})"""
        match = "x MATCH_RECOGNIZE (PARTITION BY k ORDER BY t, id MEASURES"
        yield f"* FROM {match} a.id AS first, SUM(v) AS total, MATCH_NUMBER() AS m {body}"
        yield f"* FROM {match} CLASSIFIER() AS c, NEXT(v) AS w ALL ROWS PER MATCH {body}"
    yield f"TUMBLE(e, {b}), COUNT(*) FROM {match} LAST(t) AS e {body} GROUP BY 1"
    body = f"PATTERN (a b+) WITHIN {b} DEFINE b AS v >= a.v)"
    yield f"TUMBLE(e, {a}), COUNT(*) FROM {match} a.t AS e {body} GROUP BY 1"


def events(rng, lateness):
    moment, rows = START, []
    for id in range(rng.randint(60, 120)):
        moment += rng.choice([0, 0, 1, 1, 2, 3, 20]) * SECOND
        key, value = rng.choice(["a", "b", "c", None]), rng.choice([*range(8), None])
        rows.append({"t": moment, "id": id, "k": key, "v": value})
    return sorted(rows, key=lambda row: row["t"] + rng.random() * lateness)


@pytest.mark.parametrize("seed", range(8))
def test_a_stream_gives_the_rows_of_its_table(seed):
    rng = random.Random(seed)
    tables, streams = connect(engine="python"), connect()
    for name in "xy":
        lateness = rng.choice([0, 3, 25, 200]) * SECOND
        rows = events(rng, lateness)
        tables.register(name, rows)
        streams.register(name, Stream(rows, lateness=lateness))
    for db in (tables, streams):
        db.register("names", {"k": ["a", "b", "b"], "name": ["Ann", "Bo", "Bea"]})
        db.materializations.create("counted", "SELECT k, COUNT(*) AS n FROM names GROUP BY k")
    for query in queries(rng):
        expected = tables.execute(f"SELECT {query}").fetchall()
        found = streams.execute(f"SELECT STREAM {query}").fetchall()
        assert Counter(found) == Counter(expected), query
        assert "LIMIT" not in query or found == expected, query
