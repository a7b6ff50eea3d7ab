"""A query that could never emit, or would hold ever more, is refused before any event is read."""

from datetime import datetime

import pytest

from relbuilder import NotSupportedError, ProgrammingError, Stream

HOUR = "INTERVAL '1' HOUR"


@pytest.fixture(autouse=True)
def tables(db):
    db.register(
        "s", Stream(pytest.fail, time="t", columns={"t": datetime, "u": datetime, "k": int})
    )
    db.register("dim", [{"k": 1}])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("COUNT(*) FROM s", "never emit.*TUMBLE.*event time is in t"),
        ("k, COUNT(*) FROM s GROUP BY k", "never emit"),
        (f"COUNT(*) FROM s GROUP BY TUMBLE(u, {HOUR})", "never emit"),
        ("COUNT(*) FROM s GROUP BY EXTRACT(HOUR FROM t)", "never emit"),
        ("COUNT(*) FROM s GROUP BY CAST(t AS TIME)", "never emit"),
        ("COUNT(*) FROM s GROUP BY t + INTERVAL '1' MONTH", "never emit"),
        ("COUNT(*) FROM s GROUP BY ROLLUP(t, k)", "every grouping set"),
        (f"COUNT(*) FROM s GROUP BY SESSION(u, {HOUR})", "SESSION could never emit"),
        ("DISTINCT k FROM s", "without bound"),
        ("k FROM s UNION SELECT k FROM s", "without bound"),
        ("k FROM s UNION ALL SELECT k FROM dim", "mix a stream with a table"),
        ("k FROM s ORDER BY k LIMIT 3", "ORDER BY could never emit"),
        ("k FROM s ORDER BY t DESC", "ascending"),
        ("a.k FROM s a JOIN s b ON a.k = b.k", "both streams.*without bound"),
        ("a.k FROM s a JOIN s b ON b.t > a.t", "the left one"),
        (f"a.k FROM s a JOIN s b ON b.t < a.t + {HOUR}", "the right one"),
        ("a.k FROM s a JOIN s b ON a.t = b.t OR a.k = b.k", "both streams"),
        ("COUNT(*) FROM s a LEFT JOIN s b ON a.t = b.t GROUP BY b.t", "never emit"),
        ("dim.k FROM dim LEFT JOIN s ON dim.k = s.k", "never emit a table's row"),
        ("k FROM dim WHERE NOT EXISTS (SELECT 1 FROM s WHERE s.k = dim.k)", "never emit"),
        ("(SELECT MAX(k) FROM s) FROM dim", "never emit"),
        ("SUM(k) OVER (PARTITION BY k) FROM s", "all of its partition"),
        ("RANK() OVER (ORDER BY k) FROM s", "all of its partition"),
        ("COUNT(DISTINCT k) OVER (ORDER BY t) FROM s", "without bound"),
        ("MEDIAN(k) OVER (ORDER BY t) FROM s", "without bound"),
        ("* FROM s MATCH_RECOGNIZE (ORDER BY k PATTERN (a))", "never emit"),
        ("* FROM s MATCH_RECOGNIZE (ORDER BY t PATTERN (a $))", "no last row"),
        ("* FROM s MATCH_RECOGNIZE (ORDER BY t PATTERN (a b* c) DEFINE c AS k > 1)", "WITHIN"),
        ("* FROM dim", "only tables; leave out STREAM"),
    ],
)
def test_refused_with_the_reason(db, query, message):
    with pytest.raises(ProgrammingError, match=message):
        db.execute(f"SELECT STREAM {query}")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM s",
        "SELECT * FROM dim WHERE k IN (SELECT k FROM s)",
        "CREATE TABLE copy AS SELECT STREAM * FROM s",
    ],
)
def test_a_stream_is_not_a_table(db, sql):
    with pytest.raises(ProgrammingError, match=r'(?s)"s" is a stream.*SELECT STREAM'):
        db.execute(sql)


def test_an_operator_that_reads_no_stream(db):
    with pytest.raises(NotSupportedError, match="EXISTS"):
        db.execute("SELECT STREAM t FROM s EXCEPT SELECT u FROM s")
