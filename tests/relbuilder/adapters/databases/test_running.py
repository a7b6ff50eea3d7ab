"""Streaming, stopping and failing. Each leaves no query behind on the server."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from relbuilder import OperationalError, ProgrammingError, connect, time_limit

from .... import servers

DIGITS = "SELECT 0 AS n" + "".join(f" UNION ALL SELECT {n}" for n in range(1, 10))
RUNNING = {
    "postgres": "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'COPY%' "
    "AND datname = current_database()",
    "mariadb": "SELECT id FROM information_schema.processlist "
    "WHERE command = 'Query' AND db = DATABASE() AND id <> CONNECTION_ID()",
}


def numbers(remote, digits):
    """A view of 10 ** digits rows, which are made as they are read."""
    places = range(digits)
    total = " + ".join(f"d{i}.n * {10 ** (i % 9)}" for i in places)
    remote.run(
        f"CREATE TABLE digit AS {DIGITS}",
        f"CREATE VIEW number AS SELECT {total} AS n "
        f"FROM {', '.join(f'digit AS d{i}' for i in places)}",
    )
    remote.enlarge("number")


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(remote):
    return remote.run(RUNNING[remote.kind]) if remote.kind in RUNNING else []


def once_running(remote, action):
    def act():
        if remote.kind == "sqlite":
            time.sleep(0.3)
        else:
            wait_until(lambda: running(remote))
        action()

    threading.Thread(target=act, daemon=True).start()


def test_rows_stream_to_two_cursors_and_closing_stops_them(remote):
    numbers(remote, 10)
    first, second = (remote.db.execute("SELECT n FROM number") for _ in "ab")
    for _ in range(2):
        assert len(first.fetchmany(5000)) == len(second.fetchmany(5000)) == 5000
    first.close()
    second.close()
    wait_until(lambda: not running(remote))
    assert remote.rows("SELECT COUNT(*) FROM digit") == [(10,)]


@pytest.mark.parametrize("fetch", ["fetchall", "to_arrow"])
@pytest.mark.parametrize("how", ["cancel", "Ctrl-C"])
def test_stopping_a_query_stops_the_server(remote, how, fetch):
    numbers(remote, 10)
    sql = "SELECT MAX(n) FROM number"
    assert "JdbcAggregate" in str(remote.db.optimize(sql))
    if how == "cancel":
        once_running(remote, remote.db.cancel)
        stopped = pytest.raises(OperationalError, match="cancelled")
    else:
        once_running(remote, lambda: os.kill(os.getpid(), signal.SIGINT))
        stopped = pytest.raises(KeyboardInterrupt)
    with stopped:
        getattr(remote.db.execute(sql), fetch)()
    wait_until(lambda: not running(remote))
    assert remote.rows("SELECT COUNT(*) FROM digit") == [(10,)]


@pytest.mark.parametrize("fetch", ["fetchall", "to_arrow"])
def test_the_parts_of_a_query_see_one_moment(pg, fetch):
    pg.run("CREATE TABLE a AS SELECT 10 AS n", "CREATE TABLE b AS SELECT 0 AS n")

    def transfer(n: int) -> int:
        pg.run("UPDATE a SET n = n - 1", "UPDATE b SET n = n + 1")
        return n

    pg.db.register_function(transfer, volatile=True)
    both = "SELECT transfer(n) AS n FROM a UNION ALL SELECT transfer(n) FROM b"
    cursor = pg.db.execute(f"SELECT SUM(n) AS total FROM ({both})")
    result = getattr(cursor, fetch)()
    assert (result[0][0] if fetch == "fetchall" else result["total"][0].as_py()) == 10
    held = "datname = current_database() AND state = 'idle in transaction'"
    assert pg.run(f"SELECT pid FROM pg_stat_activity WHERE {held}") == []


@pytest.mark.parametrize("fetch", ["fetchall", "to_arrow"])
def test_a_query_that_is_cut_off_is_an_error(server, fetch):
    numbers(server, 8)

    def kill():
        ((number,),) = running(server)
        if server.kind == "postgres":
            server.run(f"SELECT pg_terminate_backend({number})")
        else:
            server.run(f"KILL {number}")

    server.rows("SELECT COUNT(*) FROM digit")
    sql = "SELECT n FROM number"
    server.db.optimize(sql)
    once_running(server, lambda: (time.sleep(0.2), kill()))
    with pytest.raises(OperationalError):
        getattr(server.db.execute(sql), fetch)()
    assert server.rows("SELECT COUNT(*) FROM digit") == [(10,)]


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_server_that_dies_gives_no_short_result(request, kind):
    request.getfixturevalue(f"{kind}_url")  # It skips the test if there is no such server.
    with getattr(servers, kind)() as url, connect() as db:
        db.register("far", url)
        if kind == "postgres":
            servers.run(url, "CREATE VIEW number AS SELECT generate_series(1, 100000000) AS n")
        else:
            servers.run(url, "CREATE VIEW number AS SELECT seq AS n FROM seq_1_to_100000000")
        cursor = db.execute("SELECT n FROM far.number")
        assert len(cursor.fetchmany(5000)) == 5000
        if kind == "postgres":
            ((process,),) = servers.run(url, RUNNING[kind])
        else:
            process = int(Path(servers.run(url, "SELECT @@pid_file")[0][0]).read_text())
        os.kill(process, signal.SIGKILL)
        with pytest.raises(OperationalError):
            cursor.fetchall()


def test_connections_are_reused_and_replaced(pg):
    pg.run("CREATE VIEW me AS SELECT pg_backend_pid() AS pid")
    ((first,),) = pg.rows("SELECT pid FROM me")
    assert pg.rows("SELECT pid FROM me") == [(first,)]
    pg.run(f"SELECT pg_terminate_backend({first}, 5000)")
    assert pg.rows("SELECT pid FROM me") != [(first,)]
    pg.db.close()
    others = "SELECT FROM pg_stat_activity WHERE datname = current_database()"
    wait_until(lambda: len(pg.run(others + " AND application_name = 'relbuilder'")) == 0)


def test_threads_share_a_connection(remote):
    numbers(remote, 3)
    with ThreadPoolExecutor(6) as threads:
        count = "SELECT COUNT(*) FROM number WHERE n < ?"
        found = list(threads.map(lambda n: remote.rows(count, n), range(60)))
    assert found == [[(n,)] for n in range(60)]


def limited(pg, connections, options=""):
    """As a user whom the server refuses more connections."""
    user = f"few_{connections}"
    pg.run(
        f"DROP ROLE IF EXISTS {user}",
        f"CREATE ROLE {user} LOGIN PASSWORD 'x' CONNECTION LIMIT {connections}",
        f"GRANT pg_read_all_data TO {user}",
    )
    db = connect()
    db.register("far", f"postgresql://{user}:x@{pg.url.rpartition('@')[2]}{options}")
    return db


@pytest.mark.parametrize(
    ("options", "connections", "sql"),
    [
        ("", 10, "SELECT n FROM far.slow"),
        ("?max_queries=2", 7, "SELECT same(n) FROM far.slow UNION SELECT same(-n) FROM far.slow"),
    ],
)
def test_many_threads_take_few_connections(pg, options, connections, sql):
    pg.run("CREATE VIEW slow AS SELECT 0 AS n FROM pg_sleep(0.1)")

    def same(n: int) -> int:
        return n

    with limited(pg, connections, options) as db, ThreadPoolExecutor(30) as threads:
        db.register_function(same)
        found = list(threads.map(lambda _: db.execute(sql).fetchall(), range(30)))
    assert found == [[(0,)]] * 30


def test_open_cursors_keep_no_query_waiting_for_ever(server):
    numbers(server, 8)
    with connect() as db, ThreadPoolExecutor(1) as other:
        db.register("far", f"{server.url}?max_queries=1")
        cursors = [db.execute("SELECT n FROM far.number") for _ in range(3)]
        assert [len(cursor.fetchmany(10)) for cursor in cursors] == [10] * 3
        count = other.submit(lambda: db.execute("SELECT COUNT(*) FROM far.digit").fetchall())
        assert count.result(20) == [(10,)]


def test_a_query_that_waits_its_turn_can_be_cancelled(pg):
    pg.run("CREATE VIEW slow AS SELECT 0 AS n FROM pg_sleep(60)", "CREATE VIEW quick AS SELECT 1")
    with ThreadPoolExecutor(1) as other, connect() as db:
        db.register("far", f"{pg.url}?max_queries=1")
        other.submit(lambda: db.execute("SELECT n FROM far.slow").fetchall())
        wait_until(lambda: running(pg))
        with pytest.raises(OperationalError, match="time limit"), time_limit(1.5):
            db.execute("SELECT * FROM far.quick").fetchall()


@pytest.mark.parametrize("most", ["0", "many"])
def test_a_limit_that_lets_no_query_run(most):
    with pytest.raises(ProgrammingError, match="max_queries"):
        connect().register("far", f"sqlite://?max_queries={most}")
