"""One connection under many threads, and statements that are stopped at any moment."""

import contextlib
import itertools
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from relbuilder import OperationalError, RelBuilder, col, connect, time_limit

from ... import servers

TOTAL = "SELECT SUM(n) FROM t"
ENDLESS = "SELECT MAX(a % b) FROM generate_series(1, 99999) t (a), generate_series(1, 99999) u (b)"


@pytest.fixture
def db():
    with connect() as db:
        db.executescript("""
            CREATE TABLE t (id INT PRIMARY KEY, n INT);
            INSERT INTO t VALUES (1, 10), (2, 20);
            CREATE VIEW v AS SELECT * FROM t WHERE id > 0;
            CREATE MATERIALIZED VIEW total AS SELECT SUM(n) FROM t;
            COMMIT""")
        yield db


def at_call(number, action, work):
    """Does `work`, and `action` at the start of that call. Gives how many calls were counted."""
    calls = itertools.count(1)

    def profile(frame, event, _):
        if event == "call" and next(calls) == number:
            sys.setprofile(None)
            action()

    sys.setprofile(profile)
    try:
        work()
    finally:
        sys.setprofile(None)
    return next(calls) - 1


def test_readers_see_whole_writes_while_views_are_planned_and_refreshed(db):
    def work(i):
        if i % 4 == 0:
            db.execute("UPDATE t SET n = n + 2 * id - 3")
        elif i % 4 == 1:
            db.executescript("REFRESH MATERIALIZED VIEW total; CREATE OR REPLACE TABLE x (n INT)")
        return RelBuilder(db).scan("v").aggregate([], col("n").sum()).execute().fetchall()

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(work, range(80))) == [[(30,)]] * 80
    finally:
        sys.setswitchinterval(usual)


@pytest.mark.parametrize("method", ["plan", "optimize", "execute"])
def test_planning_is_cancelled(db, method):
    sql = " UNION ".join(f"SELECT a.n FROM t a JOIN v b ON a.id = b.n + {i}" for i in range(30))
    run = getattr(db, method)
    run(f"{sql} LIMIT 2")  # Imports and caches would swell the count.
    calls = at_call(0, None, lambda: run(f"{sql} LIMIT 1"))
    with pytest.raises(OperationalError, match="cancelled"):
        at_call(calls // 4, db.cancel, lambda: run(sql))
    assert db.execute(TOTAL).fetchall() == [(30,)]


def test_a_time_limit_stops_only_its_own_thread(db):
    other = db.execute(TOTAL)
    with pytest.raises(OperationalError, match=r"time limit of 0\.05 s"), time_limit(0.05):
        db.execute(f"INSERT INTO t SELECT 3, ({ENDLESS})")
    assert other.fetchall() == db.execute(TOTAL).fetchall() == [(30,)]


def test_a_time_limit_ends_the_wait_for_another_threads_write(db):
    has_begun, may_end = threading.Event(), threading.Event()

    @db.register_function
    def slow(n: int) -> int:
        has_begun.set()
        may_end.wait()
        return n

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(db.execute, "UPDATE t SET n = slow(n)")
        try:
            assert has_begun.wait(60)
            with pytest.raises(OperationalError, match="time limit"), time_limit(0.01):
                RelBuilder(db).scan("t")
        finally:
            may_end.set()
    assert writing.result().rowcount == 2


def test_a_time_limit_ends_the_wait_for_a_locked_table(db, postgres_url):
    url = servers.new_database(postgres_url)
    servers.run(url, "CREATE TABLE far (n INT)")
    db.register("pg", url)
    with pytest.importorskip("psycopg").connect(url) as other:
        other.execute("LOCK TABLE far")
        with pytest.raises(OperationalError, match="time limit"), time_limit(0.3):
            db.execute("SELECT * FROM pg.far").fetchall()
    assert db.execute("SELECT * FROM pg.far").fetchall() == []


def as_pyspark_does(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("handler", [signal.default_int_handler, as_pyspark_does])
def test_ctrl_c_leaves_a_commit_whole_or_not_begun(db, postgres_url, request, handler):
    before = signal.signal(signal.SIGINT, handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    db.register("pg", url := servers.new_database(postgres_url))
    db.executescript("CREATE TABLE pg.t AS SELECT * FROM t; COMMIT")
    update = "UPDATE t SET n = n + 1; UPDATE pg.t SET n = n + 1"
    db.executescript(update)
    for number in random.Random(0).sample(range(1, at_call(0, None, db.commit)), 10):
        db.executescript(update)
        with contextlib.suppress(KeyboardInterrupt):
            at_call(number, lambda: signal.raise_signal(signal.SIGINT), db.commit)
        db.rollback()
        assert db.execute(TOTAL).fetchall() == servers.run(url, TOTAL)


@pytest.mark.parametrize("how", ["cancel", "Ctrl-C"])
@pytest.mark.parametrize("table", ["t", "pg.t"])
def test_a_stopped_write_is_whole_or_absent_and_spares_earlier_ones(db, request, table, how):
    if table == "pg.t":
        db.register("pg", servers.new_database(request.getfixturevalue("postgres_url")))
        db.executescript("CREATE TABLE pg.t AS SELECT * FROM t; COMMIT")
    db.execute(f"INSERT INTO {table} VALUES (3, 30)")

    def write():
        db.execute(f"UPDATE {table} SET n = n + 1")

    def rows():
        return db.execute(f"SELECT n FROM {table} ORDER BY id").fetchall()

    stop = db.cancel if how == "cancel" else lambda: signal.raise_signal(signal.SIGINT)
    write()
    for number in random.Random(0).sample(range(1, at_call(0, None, write)), 15):
        before = rows()
        after = [(n + 1,) for (n,) in before]
        try:
            at_call(number, stop, write)
            allowed = [after]
        except OperationalError:
            allowed = [before]
        except KeyboardInterrupt:
            allowed = [before, after]
        assert len(before) == 3
        assert rows() in allowed


def test_a_time_limit_stops_the_fetch_of_a_cursor_from_before_it():
    cursor = connect(engine="python").execute(ENDLESS)
    with pytest.raises(OperationalError, match="time limit"), time_limit(0.05):
        cursor.fetchall()
