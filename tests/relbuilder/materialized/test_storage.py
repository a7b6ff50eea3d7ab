"""Views in a folder, as other processes find them, whatever has gone wrong."""

import contextlib
import datetime
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

import relbuilder
from relbuilder.materialized import DamagedViewWarning

QUERY = "SELECT k, SUM(n) AS total FROM t GROUP BY k ORDER BY k"
OPEN = """
import os, signal, relbuilder
db = relbuilder.connect(engine="python")
db.register("t", "t.csv")
db.materializations.store_in("views")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("k,n\na,1\na,2\nb,5\n")
    opened().execute(f"CREATE MATERIALIZED VIEW v AS {QUERY}")
    return Path("views")


def opened():
    names = {}
    exec(OPEN, names)
    return names["db"]


def started(code):
    return subprocess.Popen([sys.executable, "-c", OPEN + code], stderr=subprocess.PIPE, text=True)


def answer(db):
    rows = db.execute(QUERY).fetchall()
    assert db.execute("SELECT * FROM v").fetchall() == rows
    return rows, "[[v]]" in str(db.optimize(QUERY))


def test_a_new_process_finds_the_view(folder):
    process = started(f"assert '[[v]]' in str(db.optimize({QUERY!r}))")
    assert process.communicate() == (None, "")
    (data,) = folder.glob("*.parquet")
    assert pyarrow.parquet.read_table(data).sort_by("k")["total"].to_pylist() == [3, 5]


def test_a_file_that_changed_between_processes_is_noticed():
    Path("t.csv").write_text("k,n\na,1\na,2\nb,6\n")
    assert answer(opened()) == ([("a", 3), ("b", 6)], False)


def test_a_table_in_memory_is_known_by_its_rows():
    def with_rows(*numbers):
        db = relbuilder.connect()
        db.materializations.store_in("more")
        db.register("m", [{"n": n} for n in numbers])
        return db

    db = with_rows(1, 2)
    db.materializations.create("v", db.plan("SELECT SUM(n) FROM m"))
    assert not with_rows(1, 2).materializations["v"].obstacle
    assert with_rows(1, 3).execute("SELECT * FROM v").fetchall() == [(4,)]


def test_a_python_function_may_differ_in_another_process():
    def with_function(step):
        db = opened()

        @db.register_function
        def bump(n: int) -> int:
            return n + step

        return db

    with_function(1).execute("CREATE MATERIALIZED VIEW w AS SELECT MAX(bump(n)) FROM t")
    assert with_function(2).execute("SELECT * FROM w").fetchall() == [(7,)]


def test_connections_see_each_others_refresh_and_drop():
    one, other = opened(), opened()
    Path("t.csv").write_text("k,n\nc,1\n")
    assert answer(one) == ([("c", 1)], False)
    other.execute("REFRESH MATERIALIZED VIEW v")
    assert answer(one) == ([("c", 1)], True)
    other.execute("DROP MATERIALIZED VIEW v")
    assert not one.materializations and not list(Path("views").glob("v-*"))


@pytest.mark.parametrize("step", ["fsync", "replace", "unlink"])
def test_a_killed_refresh_leaves_a_whole_view(folder, step):
    die = f"os.{step} = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)"
    process = started(f"{die}\ndb.materializations.refresh('v')")
    assert process.wait() == -signal.SIGKILL
    db = opened()
    assert answer(db) == ([("a", 3), ("b", 5)], True)
    db.execute("REFRESH MATERIALIZED VIEW v")
    assert sorted(path.suffix for path in folder.glob("v-*")) == [".json", ".parquet"]


@pytest.mark.parametrize("limit", [100, 2500])
def test_a_full_disk_leaves_the_old_view(folder, limit):
    before = sorted(folder.iterdir())
    process = started(f"""
import resource, sys
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
db.materializations.refresh("v")
""")
    assert "OperationalError: cannot write to" in process.communicate()[1]
    assert sorted(folder.iterdir()) == before and answer(opened())[1]


def test_processes_may_refresh_at_once(folder):
    loop = f"""
import warnings; warnings.simplefilter("error")
for _ in range(15):
    db.materializations.refresh("v")
    assert db.execute({QUERY!r}).fetchall() == [("a", 3), ("b", 5)]
"""
    processes = [started(loop) for _ in range(3)]
    assert [process.communicate()[1] for process in processes] == [""] * 3
    assert answer(opened())[1] and len(list(folder.glob("*.parquet"))) == 1


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.parquet", lambda data: data[:-9]),
        ("*.parquet", lambda data: data[:40] + bytes([data[40] ^ 1]) + data[41:]),
        ("*.parquet", None),
        ("*.json", lambda data: data[:50]),
        ("*.json", lambda data: b"[]"),
        ("*.json", lambda data: data.replace(b'"SUM"', b'"MAX"')),
    ],
)
def test_a_damaged_view_is_reported_and_the_tables_answer(folder, pattern, damage):
    (path,) = folder.glob(pattern)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.warns(DamagedViewWarning, match='"v" is damaged'):
        db = opened()
        assert answer(db) == ([("a", 3), ("b", 5)], False)
    db.execute("REFRESH MATERIALIZED VIEW v")
    assert answer(opened())[1]


def test_a_view_of_a_later_format_is_left_alone(folder):
    (path,) = folder.glob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.warns(DamagedViewWarning, match="upgrade relbuilder"):
        assert opened().execute(QUERY).fetchall() == [("a", 3), ("b", 5)]


def test_values_of_each_type_survive():
    query = """SELECT k, 1.50 AS d, DATE '2024-01-02' AS day, TIME '10:00:01' AS at, x'00' AS b,
        TIMESTAMP '2024-01-02 03:04:05.678' AS ts, INTERVAL '1' DAY AS i, ARRAY[n, NULL] AS a,
        MAP['x', n] AS m, ROW(n, k) AS r, CAST('a' AS CHAR(3)) AS c, NULL AS z,
        CAST(n AS REAL) AS f, CAST('123e4567-e89b-12d3-a456-426614174000' AS UUID) AS u
        FROM t WHERE n = 5"""
    db = opened()
    expected = db.execute(query).fetchall()
    db.materializations.create("w", query)
    db = opened()
    assert db.execute("SELECT * FROM w").fetchall() == expected
    assert not db.materializations["w"].obstacle


def test_a_folder_of_format_1_opens():
    shutil.copytree(Path(__file__).with_name("format_1"), "old")
    db = relbuilder.connect()
    db.register(
        "pet", [{"kind": "cat", "kg": 4}, {"kind": "cat", "kg": 6}, {"kind": "dog", "kg": 30}]
    )
    db.materializations.store_in("old")
    query = "SELECT AVG(kg) FROM pet WHERE kind = 'cat'"
    assert "[[by_kind]]" in str(db.optimize(query)) and db.execute(query).fetchall() == [(5.0,)]
    assert db.materializations["by_kind"].definition.max_staleness == datetime.timedelta(hours=1)


def test_a_view_of_a_database_has_no_lost_writes_and_hides_none():
    def total(db):
        return db.execute("SELECT SUM(n) FROM t").fetchone()[0]

    with contextlib.closing(sqlite3.connect("shop.db")) as source:
        source.executescript("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2)")
    with relbuilder.connect("sqlite:///shop.db") as a, relbuilder.connect("sqlite:///shop.db") as b:
        for db in (a, b):
            db.materializations.store_in("shared")
        a.execute("INSERT INTO t VALUES (100)")
        a.materializations.create("v", "SELECT SUM(n) FROM t", max_staleness=datetime.timedelta(1))
        a.rollback()
        assert total(a) == total(b) == 3
        a.materializations.refresh("v")
        assert [view.obstacle for view in b.materializations.values()] == [""]
        b.execute("INSERT INTO t VALUES (50)")
        a.materializations.refresh("v")
        assert (total(a), total(b)) == (3, 53)
