"""When a stream's rows come, what becomes of late ones, and how a query is stopped."""

import dataclasses
import gc
import itertools
import queue
import signal
import threading
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from relbuilder import (
    DataError,
    OperationalError,
    ProgrammingError,
    RelBuilder,
    Stream,
    Watermark,
    col,
)

COLUMNS = {"t": datetime, "k": int}
TEN = "INTERVAL '10' SECOND"
COUNTS = f"SELECT STREAM TUMBLE_END(t, {TEN}), COUNT(*) FROM s GROUP BY TUMBLE(t, {TEN})"


def at(seconds):
    return datetime(2024, 5, 1) + timedelta(seconds=seconds)


def endless(step=1):
    return Stream(lambda: ((at(n * step), n) for n in itertools.count()), columns=COLUMNS)


def fed(db, name="s", **options):
    feed = queue.Queue()
    db.register(name, Stream(iter(feed.get, None), columns=COLUMNS, **options))
    return feed


@pytest.mark.parametrize(
    ("query", "first", "events_read"),
    [
        ("k FROM s WHERE k > 1", (2,), 3),
        (f"COUNT(*) FROM s GROUP BY TUMBLE(t, {TEN})", (10,), 14),
        (f"COUNT(*) FROM s WHERE k < 2 GROUP BY TUMBLE(t, {TEN})", (2,), 14),
        (f"COUNT(*) FROM s GROUP BY HOP(t, INTERVAL '5' SECOND, {TEN})", (5,), 9),
        # One session never ends, and holds back no other.
        (f"k = 2, COUNT(*) FROM s GROUP BY SESSION(t, {TEN}), k = 2", (True, 1), 16),
        ("k FROM s ORDER BY t", (0,), 4),
        ("k FROM s ORDER BY t, k", (0,), 5),
        ("SUM(k) OVER (ORDER BY t ROWS 2 PRECEDING) FROM s", (0,), 4),
        (
            f"SUM(k) OVER (ORDER BY t RANGE BETWEEN CURRENT ROW AND {TEN} FOLLOWING) FROM s",
            (55,),
            15,
        ),
        (f"a.k, b.k FROM s a JOIN s b ON b.t > a.t AND b.t < a.t + {TEN}", (0, 1), 2),
        (
            f"a.k, b.k FROM s a LEFT JOIN s b ON b.k < 0 AND b.t BETWEEN a.t AND a.t + {TEN}",
            (0, None),
            15,
        ),
        (
            "* FROM s MATCH_RECOGNIZE (ORDER BY t MEASURES COUNT(*) AS n PATTERN (a+)"
            " DEFINE a AS k < 3)",
            (3,),
            7,
        ),
        (
            "* FROM (SELECT * FROM s WHERE k < 2) MATCH_RECOGNIZE (ORDER BY t"
            f" MEASURES COUNT(*) AS n PATTERN (a+) WITHIN {TEN})",
            (2,),
            15,
        ),
    ],
)
def test_a_row_comes_as_soon_as_it_is_final(db, query, first, events_read):
    counter = itertools.count()
    db.register("s", Stream(((at(n), n) for n in counter), columns=COLUMNS, lateness=3))
    assert db.execute(f"SELECT STREAM {query}").fetchone() == first
    assert next(counter) == events_read


def test_a_late_row_is_an_error_after_the_rows_before_it(db):
    db.register("s", Stream([(at(n), 0) for n in (1, 12, 10, 9)], columns=COLUMNS, lateness=2))
    cursor = db.execute(COUNTS)
    assert cursor.fetchone() == (at(10), 1)
    with pytest.raises(DataError, match=r'"s" is late.*00:00:09.*lateness of 0:00:03'):
        cursor.fetchone()


@pytest.mark.parametrize("as_function", [False, True])
def test_late_rows_go_where_the_user_says(db, as_function):
    late, events = [], [{"t": at(n)} for n in (1, 12, 9, 13)]
    db.register("s", Stream(events, late=late.append if as_function else late))
    assert db.execute(COUNTS).fetchall() == [(at(10), 1), (at(20), 2)]
    assert late == [{"t": at(9)}]


def test_a_watermark_closes_a_window_of_a_quiet_stream(db, later):
    feed = fed(db, lateness=60)
    row = later(db.execute(COUNTS).fetchone)
    feed.put((at(1), 0))
    feed.put(Watermark(at(10)))
    assert row.result(10) == (at(10), 1)


@pytest.mark.parametrize("stop", ["db.cancel", "cursor.cancel", "cursor.close", "db.close"])
def test_a_waiting_query_is_stopped_and_holds_no_lock(db, later, stop):
    feed = fed(db)
    cursor = db.execute("SELECT STREAM k FROM s")
    feed.put((at(0), 1))
    assert cursor.fetchone() == (1,)
    waiting = later(next, iter(cursor))
    assert later(lambda: db.execute("SELECT 1").fetchall()).result(10) == [(1,)]
    owner, method = stop.split(".")
    getattr(db if owner == "db" else cursor, method)()
    assert isinstance(waiting.exception(10), OperationalError)


def test_a_busy_query_that_gives_no_row_is_cancelled(db):
    db.register("s", endless())
    threading.Timer(0.05, db.cancel).start()
    with pytest.raises(OperationalError, match="cancelled"):
        db.execute("SELECT STREAM * FROM s WHERE k < 0").fetchall()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_after_ctrl_c_the_next_query_loses_no_event(db):
    feed = fed(db)
    cursor = db.execute("SELECT STREAM k FROM s")
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        cursor.fetchone()
    for event in [(at(0), 1), (at(1), 2), (at(2), 3), None]:
        feed.put(event)
    assert db.execute("SELECT STREAM k FROM s LIMIT 1").fetchall() == [(1,)]
    assert db.execute("SELECT STREAM k FROM s").fetchall() == [(2,), (3,)]


def test_events_that_were_read_ahead_are_there_for_the_next_query(db):
    db.register("s", Stream(((at(n), n) for n in range(60_000)), columns=COLUMNS))
    found = []
    for count in (5000, 1, 130, 40_000, 14_860, 10):
        cursor = db.execute("SELECT STREAM k FROM s")
        found += cursor.fetchmany(count)
        time.sleep(0.02)  # So that it does read ahead.
        cursor.close()
    assert found == [(n,) for n in range(60_000)]


def test_a_dropped_cursor_closes_its_source(db):
    closed = threading.Event()

    def events():
        try:
            yield from ((at(n), n) for n in itertools.count())
        finally:
            closed.set()

    db.register("s", Stream(events, columns=COLUMNS))
    assert db.execute("SELECT STREAM k FROM s").fetchone() == (0,)
    gc.collect()
    assert closed.wait(10)


def test_two_queries_cannot_share_an_iterator(db):
    db.register("s", Stream(((at(n), n) for n in itertools.count()), columns=COLUMNS))
    first = db.execute("SELECT STREAM k FROM s")
    first.fetchone()
    with pytest.raises(OperationalError, match="another query"):
        db.execute("SELECT STREAM k FROM s").fetchone()
    assert first.fetchone() == (1,)


def test_neither_side_of_a_union_starves_the_other(db, later):
    db.register("busy", endless())
    feed, _ = fed(db), fed(db, "silent")
    cursor = db.execute(
        "SELECT STREAM k FROM silent UNION ALL SELECT k FROM busy UNION ALL SELECT k FROM s"
    )
    assert later(cursor.fetchmany, 3).result(10) == [(0,), (1,), (2,)]
    feed.put((at(0), -1))
    assert later(lambda: (-1,) in cursor).result(10)


def test_a_join_reads_its_streams_at_one_pace(db, later, monkeypatch):
    # Neither stream pauses, and a loaded machine must not make it seem so.
    monkeypatch.setattr("relbuilder.streams.pumps._BUSY_SECONDS", 60)
    db.register("dense", endless(0.01))
    counter = itertools.count()
    db.register("sparse", Stream(((at(n), n * 100) for n in counter), columns=COLUMNS))
    on = f"a.t BETWEEN b.t AND b.t + {TEN} AND a.k = b.k"
    cursor = db.execute(f"SELECT STREAM 1 FROM dense a JOIN sparse b ON {on} LIMIT 300")
    assert len(later(cursor.fetchall).result(60)) == 300
    assert next(counter) < 10_000


def test_a_join_tries_only_the_rows_within_its_bounds(db):
    tried = []

    def noted(left: int, right: int) -> bool:
        tried.append((left, right))
        return True

    db.register_function(noted)
    rows = [(at(n), n) for n in range(500)]
    for name in "ab":
        db.register(name, Stream(rows, columns=COLUMNS, lateness=timedelta(days=1)))
    near = "b.t BETWEEN a.t AND a.t + INTERVAL '1' SECOND"
    found = db.execute(f"SELECT STREAM a.k, b.k FROM a JOIN b ON noted(a.k, b.k) AND {near}")
    assert sorted(found) == [(a, b) for a in range(500) for b in (a, a + 1) if b < 500]
    assert len(tried) < 5000


def test_a_stream_that_ran_ahead_during_a_pause_waits_again(db, later):
    """With no key, each dense row meets all the rows that are held. That must not seem a pause."""
    read, is_ahead = [], threading.Event()

    def sparse():
        for n in itertools.count():
            read.append(n)
            if n == 4000:
                is_ahead.set()
            yield at(n), n

    def dense():
        is_ahead.wait(60)
        read.clear()
        yield from ((at(n / 100), n) for n in itertools.count())

    db.register("dense", Stream(dense, columns=COLUMNS))
    db.register("sparse", Stream(sparse, columns=COLUMNS))
    on = f"a.t BETWEEN b.t AND b.t + {TEN} AND a.k = b.k * 100"
    cursor = db.execute(f"SELECT STREAM 1 FROM dense a JOIN sparse b ON {on} LIMIT 5")
    assert len(later(cursor.fetchall).result(120)) == 5
    assert len(read) < 25_000


@pytest.mark.parametrize(
    "query",
    [
        f"COUNT(*) FROM s GROUP BY HOP(t, INTERVAL '5' SECOND, {TEN}), k",
        f"COUNT(*) FROM s GROUP BY SESSION(t, {TEN}), k",
        f"SUM(k) OVER (PARTITION BY k ORDER BY t RANGE {TEN} PRECEDING) FROM s",
        "SUM(k) OVER (ORDER BY t), FIRST_VALUE(k) OVER (ORDER BY t) FROM s",
        f"a.k FROM s a FULL JOIN s b ON a.k = b.k + 1 AND b.t BETWEEN a.t AND a.t + {TEN}",
        f"* FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY t PATTERN (a+) WITHIN {TEN})",
        f"* FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY t PATTERN (a b*) WITHIN {TEN}"
        " DEFINE b AS t > PREV(t))",
        "* FROM s MATCH_RECOGNIZE (ORDER BY t PATTERN (a+ b) DEFINE a AS k % 2 > 0)",
    ],
)
def test_memory_stays_flat(db, query):
    sizes = []

    def events():
        for n in range(2501):
            if n in (500, 2500):
                gc.collect(1)  # Python 3.13 lets more young garbage gather than 3.11 does.
                sizes.append(tracemalloc.get_traced_memory()[0])
            yield at(n), n

    db.register("s", Stream(events, columns=COLUMNS))
    cursor = db.execute(f"SELECT STREAM {query}")
    tracemalloc.start()
    try:
        assert sum(1 for _ in cursor) > 1000
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 150_000


def test_the_builder_views_parameters_and_physical_plans(db):
    db.register("s", endless())
    b = RelBuilder(db).scan("s").filter(col("k") > 4)
    b.function_scan("TUMBLE", 1, b.descriptor("t"), timedelta(seconds=10))
    plan = b.aggregate(b.group_key("window_end"), b.count()).limit(0, 2).stream().build()
    expected = [(at(10), 5), (at(20), 10)]
    assert db.execute(plan).fetchall() == expected
    assert db.execute(db.optimize(plan)).fetchall() == expected
    assert db.execute(plan, optimize=False).fetchall() == expected
    db.execute(f"CREATE VIEW counts(e, n) AS {COUNTS}")
    found = db.execute("SELECT STREAM n FROM counts WHERE e > ? LIMIT ?", [at(10), 1])
    assert found.fetchall() == [(10,)]
    assert db.execute("SELECT STREAM * FROM s LIMIT 0").fetchall() == []


def test_explain_analyze_counts_rows(db):
    db.register("s", endless())
    (text,) = db.execute(f"EXPLAIN ANALYZE {COUNTS} LIMIT 2").fetchone()
    assert "21" in next(line for line in text.splitlines() if "StreamScan" in line)


def test_events_of_each_shape(db):
    Reading = dataclasses.make_dataclass("Reading", ["t", "k"])
    zoned = at(0).replace(tzinfo=UTC)
    events = [{"k": 1, "t": zoned}, (zoned, 2), [zoned, 3], Reading(zoned, 4), {"t": zoned}]
    db.register("s", Stream(iter(events), columns=["t", "k"]))
    found = db.execute("SELECT STREAM * FROM s").fetchall()
    assert found == [(zoned, k) for k in (1, 2, 3, 4, None)]


@pytest.mark.parametrize(
    ("event", "message"),
    [((None, 1), 'column "t"'), ((at(0), "1"), 'column "k"'), ((at(0),), "1 value"), (5, "int")],
)
def test_an_event_that_does_not_fit(db, event, message):
    db.register("s", Stream([event], columns=COLUMNS))
    with pytest.raises(DataError, match=message):
        db.execute("SELECT STREAM * FROM s").fetchall()


@pytest.mark.parametrize("error", [ConnectionError, ValueError, KeyError])
def test_a_source_that_fails(db, error):
    def events():
        yield at(0), 1
        raise error("gone")

    db.register("s", Stream(events, columns=COLUMNS))
    with pytest.raises((OperationalError, DataError), match="gone") as raised:
        db.execute(COUNTS).fetchone()
    assert isinstance(raised.value.__cause__, error)


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        ("events.csv", {}, "FileStream"),
        ([], {}, "no event"),
        ([(at(0), 1)], {}, "no names"),
        ([{"a": at(0), "b": at(0)}], {}, "time="),
        ([{"t": 1}], {"time": "t"}, "not a TIMESTAMP"),
        ([{"when": at(0)}], {"time": "wen"}, 'did you mean "when"'),
        ([{"t": at(0)}], {"lateness": -1}, "lateness"),
        ([{"t": at(0)}], {"late": "drop"}, "where late rows go"),
    ],
)
def test_mistakes_in_making_a_stream(events, options, message):
    with pytest.raises(ProgrammingError, match=message):
        Stream(events, **options)
