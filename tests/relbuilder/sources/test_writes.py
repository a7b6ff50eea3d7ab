"""Writes to real databases, checked through the drivers' own connections."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from relbuilder import (
    DataError,
    IntegrityError,
    NotSupportedError,
    OperationalError,
    Statistics,
    connect,
)
from relbuilder.adapters.databases import DatabaseSchema

from ... import servers
from .cases import TABLES

KINDS = ["postgres", "mariadb", "sqlite", "sqlalchemy"]
only = lambda *kinds: pytest.mark.parametrize("kind", kinds)  # noqa: E731


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def url(kind, request, tmp_path):
    """A database with a table `t`, whose text ignores case where it can."""
    if kind in ("postgres", "mariadb"):
        url = servers.new_database(request.getfixturevalue(f"{kind}_url"))
    else:
        sqlite3.connect(tmp_path / "data.db").close()
        url = f"sqlite:///{tmp_path}/data.db"
    key = {"postgres": "SERIAL", "mariadb": "INTEGER AUTO_INCREMENT"}.get(kind, "INTEGER")
    text = "VARCHAR(5)" + " COLLATE NOCASE" * (kind == "sqlite")
    servers.run(url, f"CREATE TABLE t (id {key} PRIMARY KEY, name {text}, n INTEGER DEFAULT 7)")
    servers.run(url, "INSERT INTO t (name, n) VALUES ('a', 1), ('A', 2)")
    return url


def opened(url, kind=None):
    if kind == "sqlalchemy":
        registry = pytest.importorskip("sqlalchemy.dialects").registry
        registry.register("unheard", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
        url = url.replace("sqlite", "unheard", 1)
    db = connect()
    db.register("s", DatabaseSchema(url))
    db.execute("USE s")
    return db


@pytest.fixture
def db(url, kind):
    with opened(url, kind) as db:
        yield db


def rows(db, table="t"):
    return sorted(db.execute(f"SELECT * FROM {table}").fetchall(), key=repr)


def stored(url, table="t"):
    return sorted(servers.run(url, f"SELECT * FROM {table}"), key=repr)


BEFORE = [(1, "a", 1), (2, "A", 2)]


def test_writes_follow_commit_and_rollback(db, url):
    db.execute("INSERT INTO t VALUES (9, 'z', NULL)")
    assert (rows(db), stored(url)) == ([*BEFORE, (9, "z", None)], BEFORE)
    db.rollback()
    assert rows(db) == BEFORE
    assert db.execute("UPDATE t SET n = n + 10 WHERE name = 'a'").rowcount == 1
    assert db.execute("DELETE FROM t WHERE name = 'A'").rowcount == 1
    db.commit()
    assert stored(url) == [(1, "a", 11)]


def test_the_source_fills_what_is_left_out(db):
    db.execute("INSERT INTO t (name) VALUES ('b')")
    db.execute("INSERT INTO t VALUES (DEFAULT, 'c', NULL)")
    db.execute("INSERT INTO t DEFAULT VALUES")
    db.execute("""MERGE INTO t USING (VALUES ('a'), ('d')) AS v (x) ON name = x
        WHEN MATCHED THEN UPDATE SET n = 0 WHEN NOT MATCHED THEN INSERT (name) VALUES (x)""")
    assert rows(db) == [
        (1, "a", 0),
        BEFORE[1],
        (3, "b", 7),
        (4, "c", None),
        (5, None, 7),
        (6, "d", 7),
    ]
    with pytest.raises(NotSupportedError, match='some new rows give "n"'):
        db.execute("INSERT INTO t VALUES (10, 'x', DEFAULT), (11, 'y', 1)")


def test_a_failed_statement_undoes_only_itself(db, url):
    db.execute("INSERT INTO t VALUES (3, 'b', 3)")
    with pytest.raises(IntegrityError):
        db.executemany("INSERT INTO t VALUES (?, 'x', 0)", [(i,) for i in [*range(10, 50), 1]])
    with pytest.raises(IntegrityError):
        db.executemany("UPDATE t SET id = ? WHERE id = ?", [(8, 1), (3, 2)])
    with pytest.raises(DataError):
        db.execute("SELECT 1 / (n - 1) FROM t").fetchall()
    db.commit()
    assert stored(url) == [*BEFORE, (3, "b", 3)]


@only(*KINDS[:3])
def test_every_write_changes_the_rows_that_it_does_in_memory(db):
    script = [
        "UPDATE tag SET weight = weight + 1 WHERE label = 'a'",
        "UPDATE tag SET item = item + 1",
        "DELETE FROM tag WHERE label = 'a ' OR label IS NULL",
        "UPDATE item SET name = name || 'x', big = big - 1, n = id WHERE name < 'e'",
        "INSERT INTO tag SELECT id, name, price FROM item UNION ALL SELECT * FROM tag",
        "DELETE FROM tag WHERE item IN (SELECT id FROM item WHERE name LIKE 'a%')",
        """MERGE INTO item USING (VALUES (1), (2), (50)) AS v (k) ON id = k
           WHEN MATCHED AND k = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET ok = NOT ok
           WHEN NOT MATCHED THEN INSERT (id) VALUES (k)""",
        """UPDATE odd SET "100%s ?" = 0, "it's" = '%s' WHERE "select" = 1""",
        "CREATE TABLE copied AS SELECT * FROM item",
        "UPDATE copied SET id = id + 1",
        "CREATE OR REPLACE TABLE item AS SELECT id, name FROM item WHERE id > 9",
    ]
    memory = connect()
    for sql in [*TABLES[-6:], *script]:
        assert db.execute(sql).rowcount == memory.execute(sql).rowcount, sql
    for table in ("item", "tag", "odd", "copied"):
        assert rows(db, table) == rows(memory, table)
    with pytest.raises(DataError, match="one row twice"):
        db.execute("UPDATE item SET name = x FROM (VALUES ('p'), ('q')) AS v (x)")


@only(*KINDS[:3])
def test_rows_with_no_key_under_a_loose_collation(db, url, kind):
    text = "TEXT COLLATE NOCASE" if kind == "sqlite" else "VARCHAR(9)"
    servers.run(
        url, f"CREATE TABLE u (x {text})", "INSERT INTO u VALUES ('A'), ('a '), ('a'), ('a')"
    )
    assert db.execute("UPDATE u SET x = 'b' WHERE x = 'a'").rowcount == 2
    assert db.execute("UPDATE u SET x = x").rowcount == 4
    assert rows(db, "u") == [("A",), ("a ",), ("b",), ("b",)]


@only(*KINDS[:3])
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_no_concurrent_update_is_lost(url, key):
    servers.run(url, f"CREATE TABLE c (id INTEGER {key}, n INTEGER)", "INSERT INTO c VALUES (1, 0)")

    def count(_):
        with opened(url) as db:
            for _ in range(10):
                assert db.execute("UPDATE c SET n = n + 1").rowcount == 1
                db.commit()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    assert stored(url, "c") == [(1, 30)]


def test_many_rows_from_another_source_and_from_itself(db, url):
    db.register("numbers", {"i": list(range(10, 6010))})
    assert db.execute("INSERT INTO t (id, n) SELECT i, i FROM numbers").rowcount == 6000
    again = "SELECT id + 10000, n FROM t UNION ALL SELECT id + 20000, n FROM t"
    assert db.execute(f"INSERT INTO t (id, n) {again}").rowcount == 12004
    db.commit()
    assert servers.run(url, "SELECT COUNT(*) FROM t") == [(18006,)]


@only(*KINDS[:3])
def test_create_and_drop_are_part_of_the_transaction(db, url):
    script = """INSERT INTO t VALUES (3, 'b', 3); DROP TABLE t;
        CREATE TABLE t (k VARCHAR PRIMARY KEY, v INTEGER DEFAULT 1 + 4 CHECK (v > 0));
        INSERT INTO t (k) VALUES ('a'), ('A'); CREATE TABLE u AS SELECT v FROM t"""
    db.executescript(script)
    db.rollback()
    assert stored(url) == rows(db) == BEFORE
    db.executescript(script)
    with pytest.raises(IntegrityError):
        db.execute("UPDATE t SET v = 0")
    with pytest.raises(DataError):
        db.execute("CREATE TABLE w AS SELECT 1 / (v - 5) AS x FROM u")
    db.commit()
    assert stored(url) == rows(db) == [("A", 5), ("a", 5)]
    with opened(url) as other:
        assert set(other.catalog.schema([]).tables) == {"t", "u"}


@pytest.mark.parametrize(
    ("kind", "type", "value"),
    [
        ("postgres", "VARCHAR(2)", "'abc'"),
        ("postgres", "TIMESTAMP(0)", "TIMESTAMP '2024-01-01 00:00:00.5'"),
        ("postgres", "TEXT", "CHR(0)"),
        ("mariadb", "DATETIME", "TIMESTAMP '2024-01-01 00:00:00.5'"),
        ("mariadb", "TINYTEXT", "REPEAT('a', 256)"),
        ("mariadb", "VARCHAR(5) CHARACTER SET latin1", "'😀'"),
        ("mariadb", "DOUBLE(5, 1)", "1.25"),
        ("sqlite", "DECIMAL(30, 2)", "12345678901234567890.01"),
        ("sqlite", "REAL", "CAST('NaN' AS DOUBLE)"),
        ("sqlite", "STRING", "'007'"),
    ],
)
def test_a_value_that_would_be_altered_is_refused(db, url, type, value):
    servers.run(url, f"CREATE TABLE v (x {type})")
    with pytest.raises(DataError):
        db.execute(f"INSERT INTO v VALUES ({value})")
    assert rows(db, "v") == []


@only(*KINDS[:3])
def test_a_table_that_another_has_made_is_not_replaced(db, url):
    assert rows(db) == BEFORE
    servers.run(url, "CREATE TABLE v (x INTEGER)", "INSERT INTO v VALUES (1)")
    db.execute("CREATE TABLE IF NOT EXISTS v (y INTEGER)")
    db.commit()
    assert stored(url, "v") == [(1,)]


def test_a_table_made_from_a_query(db):
    db.execute("CREATE TABLE v AS SELECT 1.25 AS x, name FROM t WHERE id = 1")
    db.commit()
    assert rows(db, "v") == [(Decimal("1.25"), "a")]


@only("postgres")
def test_a_copy_within_postgres_fetches_no_rows(db, url):
    """We could not have read that date."""
    servers.run(url, "CREATE TABLE v AS SELECT DATE 'infinity' AS due, 'abcdef'::TEXT AS name")
    db.set_statistics("v", Statistics(1_000_000))
    db.execute("CREATE TABLE w AS SELECT * FROM v")
    assert db.execute("INSERT INTO w SELECT * FROM v").rowcount == 1
    with pytest.raises(DataError, match="too long"):
        db.execute("CREATE TABLE x (due DATE, name VARCHAR(2)) AS SELECT * FROM v")
    db.commit()
    assert servers.run(url, "SELECT due::TEXT FROM w") == [("infinity",)] * 2


@only(*KINDS[:3])
def test_the_rows_of_a_view_are_not_changed(db, url):
    servers.run(url, "CREATE VIEW v AS SELECT name FROM t")
    with pytest.raises(NotSupportedError, match="cannot be told apart"):
        db.execute("DELETE FROM v")


def test_with_commits_and_close_warns(url, kind):
    with pytest.raises(ZeroDivisionError), opened(url, kind) as db:
        db.execute("DELETE FROM t").rowcount / 0
    (db := opened(url, kind)).execute("DELETE FROM t")
    with pytest.warns(UserWarning, match="uncommitted writes to .* were rolled back"):
        db.close()
    assert stored(url) == BEFORE
    with opened(url, kind) as db:
        db.execute("DELETE FROM t")
    assert stored(url) == []


@only("sqlite")
def test_the_command_commits(url):
    command = [sys.executable, "-m", "relbuilder", url, "-c", "DELETE FROM t WHERE id = 2"]
    subprocess.run(command, check=True, capture_output=True)
    assert stored(url) == BEFORE[:1]


@only("postgres")
def test_a_commit_that_the_database_refuses_undoes_the_writes_in_memory_too(db, url):
    servers.run(url, "CREATE TABLE d (x INTEGER UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    db.executescript("CREATE TEMPORARY TABLE o (x INTEGER); COMMIT")
    db.executescript("INSERT INTO o VALUES (1); INSERT INTO d VALUES (1), (1)")
    with pytest.raises(IntegrityError):
        db.commit()
    assert stored(url, "d") == rows(db, "o") == []


@pytest.mark.parametrize("step", [1, -1])
def test_keys_can_shift(db, url, step):
    servers.run(
        url,
        "CREATE TABLE k (id INT PRIMARY KEY, list INT, place INT, UNIQUE (list, place))",
        "INSERT INTO k VALUES (2, 1, 2), (1, 1, 1), (3, 1, 3), (4, 1, 4)",
    )
    assert db.execute("UPDATE k SET id = id + ?", [step]).rowcount == 4
    assert db.execute("UPDATE k SET place = place + ?", [step]).rowcount == 4
    with pytest.raises(IntegrityError):
        db.execute("UPDATE k SET id = 1")
    db.commit()
    assert stored(url, "k") == [(n + step, 1, n + step) for n in (1, 2, 3, 4)]


@only("postgres")
def test_a_key_of_money(db, url):
    servers.run(
        url,
        "CREATE TABLE m (price MONEY PRIMARY KEY, n INT)",
        "INSERT INTO m VALUES (1.5, 1), (2, 2)",
    )
    assert db.execute("UPDATE m SET n = 5, price = price + 0.5").rowcount == 2
    assert db.execute("DELETE FROM m WHERE price = 2").rowcount == 1
    assert rows(db, "m") == [(Decimal("2.50"), 5)]


@only("postgres", "sqlite")
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_rows_that_a_trigger_skips_are_not_counted(db, url, kind, key):
    servers.run(url, f"CREATE TABLE k (id INTEGER {key})", "INSERT INTO k VALUES (1), (2), (3)")
    if kind == "postgres":
        body = "BEGIN RETURN NULL; END"
        servers.run(url, f"CREATE FUNCTION skip() RETURNS TRIGGER LANGUAGE plpgsql AS '{body}'")
    tests = [("DELETE", "OLD.id = 1"), ("UPDATE", "OLD.id = 1"), ("INSERT", "NEW.id = 9")]
    for event, test in tests:
        action = (
            "EXECUTE FUNCTION skip()" if kind == "postgres" else "BEGIN SELECT RAISE(IGNORE); END"
        )
        when = f"BEFORE {event} ON k FOR EACH ROW WHEN ({test})"
        servers.run(url, f"CREATE TRIGGER on_{event} {when} {action}")
    assert db.execute("INSERT INTO k VALUES (8), (9)").rowcount == 1
    assert db.execute("UPDATE k SET id = id + 10").rowcount == 3
    assert db.execute("DELETE FROM k").rowcount == 3
    assert rows(db, "k") == [(1,)]


@only("postgres", "mariadb")
def test_a_copy_keeps_the_padding_of_a_char(db, url):
    servers.run(url, "CREATE TABLE c (code CHAR(4))", "INSERT INTO c VALUES ('ab')")
    for kind_of_table, name in [("", "far"), ("TEMPORARY", "near")]:
        db.execute(f"CREATE {kind_of_table} TABLE {name} AS SELECT * FROM c")
        assert db.execute(f"SELECT * FROM {name} WHERE code = 'ab'").fetchall() == [("ab  ",)]


def test_a_transaction_writes_to_one_database(db, url, tmp_path):
    sqlite3.connect(other := tmp_path / "other.db").execute("CREATE TABLE u (n INTEGER)").close()
    db.register("other", other)
    db.execute("DELETE FROM t WHERE n = 1")
    for sql in ["INSERT INTO other.u VALUES (1)", "CREATE TABLE other.v (n INTEGER)"]:
        with pytest.raises(NotSupportedError, match="commit before writing to"):
            db.execute(sql)
    db.commit()
    db.execute("INSERT INTO other.u SELECT n FROM t")
    db.commit()
    assert stored(url) == [(2, "A", 2)]
    assert stored(f"sqlite:///{other}", "u") == [(2,)]


@only("postgres", "mariadb", "sqlite")
def test_threads_that_read_do_not_disturb_a_commit(db, url):
    def work(i):
        if i % 3 == 0:
            db.execute("UPDATE t SET n = n + 1 WHERE id = 1")
        elif i % 3 == 1:
            db.commit()
        return db.execute("SELECT COUNT(*) FROM t").fetchall()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(90))) == [[(2,)]] * 90
    db.commit()
    assert stored(url)[0] == (1, "a", 31)


@only("postgres")
def test_a_lost_transaction_cannot_be_committed(db, url):
    db.execute("DELETE FROM t")
    others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    servers.run(url, f"SELECT pg_terminate_backend(pid, 5000) FROM {others}")
    with pytest.raises(OperationalError):
        db.commit()
    assert rows(db) == BEFORE


@only("postgres")
def test_a_value_is_not_read_in_the_type_that_its_column_once_had(db, url):
    servers.run(url, "CREATE TABLE u (x JSONB)")
    for _ in range(2):
        db.execute("INSERT INTO u VALUES (?)", ['{"a":1}'])
        db.commit()
        servers.run(url, "ALTER TABLE u ALTER x TYPE TEXT")
    assert stored(url, "u") == [('{"a": 1}',), ('{"a":1}',)]


@only("postgres")
def test_an_update_that_a_trigger_skips_is_not_counted(db, url):
    action = "EXECUTE FUNCTION suppress_redundant_updates_trigger()"
    servers.run(url, f"CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW {action}")
    assert db.execute("UPDATE t SET n = 1").rowcount == 1
