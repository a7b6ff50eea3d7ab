"""The engine on a classic session and over Spark Connect: where work runs, and what it leaves."""

import datetime
import logging
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from relbuilder import DataError, NotSupportedError, OperationalError, ProgrammingError, connect

ENDLESS = "SELECT SUM(a.id * 0 + b.id * 0 + MOD(a.id + b.id, 2)) FROM many a, many b"


@pytest.fixture(scope="module", params=["classic", "connect"])
def session(request, spark, spark_url):
    """The user's own session, of each kind."""
    if request.param == "classic":
        yield spark
    else:
        from pyspark.sql.connect.session import SparkSession

        yield (remote := SparkSession(connection=spark_url))
        remote.client.close()


@pytest.fixture(scope="module")
def db(session):
    with connect(engine="spark", spark=session) as db:
        db.register("few", [{"n": n, "team": "ab"[n % 2]} for n in range(5)])
        db.register("many", session.range(0, 10_000_000, 1, 20))
        yield db


@pytest.fixture
def local(spark):
    with connect(engine=spark) as db:
        yield db


def plan_text(db, sql):
    return db.execute(f"EXPLAIN {sql}").fetchone()[0]


def same_rows(db, path, sql="SELECT * FROM t"):
    with connect(engine="python") as ours:
        for each in (db, ours):
            each.register("t", path)
        found, wanted = (sorted(map(repr, each.execute(sql))) for each in (db, ours))
    assert found == wanted != []


def test_the_ways_to_name_a_session(spark, spark_url):
    spark.range(3).createOrReplaceTempView("three")
    with connect(engine="spark") as db:
        assert db.execute("SELECT SUM(id) / 2 FROM spark.three").fetchall() == [(1,)]
    with connect(engine=spark_url) as db:
        db.register("t", [{"n": 7}])
        assert db.execute("SELECT n / 2 FROM t").fetchall() == [(3,)]
    assert spark.catalog.dropTempView("three")
    with pytest.raises(ProgrammingError, match="SparkSession"):
        connect(engine="spark", spark="localhost")


def test_a_server_that_is_down_is_reported_without_its_token(spark):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(OperationalError) as raised:
            connect(engine=f"sc://127.0.0.1:{unused.getsockname()[1]}/;token=hunter2")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("parser", ["CORRECTED", "LEGACY"])
def test_the_users_tables_hold_what_the_users_settings_make_of_them(db, session, tmp_path, parser):
    path = tmp_path / "times.csv"
    path.write_text("2024-01-02 03:00:00,x\n")
    settings = {"session.timeZone": "Asia/Tokyo", "ansi.enabled": "false"}
    for name, value in {**settings, "legacy.timeParserPolicy": parser}.items():
        session.conf.set(f"spark.sql.{name}", value)
    moment = datetime.datetime(2024, 1, 1, 18, tzinfo=datetime.UTC)
    session.sql(f"CREATE TABLE times (t TIMESTAMP, s STRING) USING csv LOCATION '{path}'")
    try:
        frame = session.read.csv(str(path), "t TIMESTAMP, s STRING")
        db.register("derived", frame.selectExpr("t", "HOUR(t) AS h", "CAST(s AS INT) AS n"))
        assert db.execute("SELECT * FROM derived").fetchall() == [(moment, 3, None)]
        assert db.execute("SELECT t FROM spark.times").fetchall() == [(moment,)]
        db.execute("CREATE TABLE spark.copied AS SELECT t FROM spark.times")
        assert session.table("copied").toArrow().to_pylist() == [{"t": moment}]
    finally:
        session.conf.unset("spark.sql.legacy.timeParserPolicy")
        session.sql("DROP TABLE times")
        session.sql("DROP TABLE IF EXISTS copied")


def test_an_error_is_raised_and_not_logged_too(db, monkeypatch):
    logged = []
    monkeypatch.setattr(logging.getLogger("SQLQueryContextLogger"), "callHandlers", logged.append)
    with pytest.raises(DataError, match="out of range"):
        db.execute("SELECT id + 9223372036854775807 FROM many WHERE id = 1").fetchall()
    assert logged == []


def test_a_stopped_session_is_called_so(local, spark, monkeypatch):
    local.register("t", spark.range(3))
    monkeypatch.setattr(spark.sparkContext, "_jsc", None)
    with pytest.raises(OperationalError, match="has been stopped"):
        local.execute("SELECT * FROM t").fetchall()


def test_python_functions_run_on_the_workers(db):
    def spread(numbers: list[int]) -> str:
        return f"{max(numbers) - min(numbers)} in {os.getpid()}"

    def upto(last: int) -> Iterator[int]:
        yield from [os.getpid()] * last

    def inverse(n: int) -> float:
        return 1 / n

    db.register_aggregate(spread)
    db.register_function(inverse)
    db.register_function(upto)
    sql = "SELECT team, SPREAD(n) FROM few WHERE n <> 0 AND INVERSE(n) > 0.3 GROUP BY team"
    found = {team: text.split(" in ") for team, text in db.execute(sql)}
    assert {team: size for team, (size, _) in found.items()} == {"a": "0", "b": "2"}
    assert str(os.getpid()) not in [process for _, process in found.values()]
    processes = db.execute("SELECT p FROM few, LATERAL TABLE(UPTO(n)) AS t (p)").fetchall()
    assert len(processes) == 10 and (os.getpid(),) not in processes
    with pytest.raises(DataError, match=r"INVERSE raised ZeroDivisionError"):
        db.execute("SELECT INVERSE(n) FROM few").fetchall()


def test_a_function_that_cannot_travel_stays_here(local):
    lock = threading.Lock()

    def guarded(n: int) -> int:
        with lock:
            return n + 1

    local.register_function(guarded)
    local.register("t", [{"n": 1}, {"n": 2}])
    sql = "SELECT GUARDED(SUM(n)) FROM t"
    assert local.execute(sql).fetchall() == [(4,)]
    assert [line.split("(")[0].strip() for line in plan_text(local, sql).splitlines()] == [
        "EnumerableCalc",
        "SparkToEnumerableConverter",
        "SparkAggregate",
        "SparkTableScan",
    ]


def test_the_session_stays_as_it_was_even_while_a_query_runs(db, session, spark):
    def state():
        views = session.sql("SHOW VIEWS").collect()
        functions = session.sql("SHOW USER FUNCTIONS").collect()
        return dict(session.conf.getAll), views, functions, set(session.getTags()), spark.active()

    before = state()
    cursor = db.execute("SELECT INITCAP(team), id FROM few, many WHERE id < 9000")
    assert cursor.fetchone()
    assert state() == before
    cursor.close()
    assert state() == before


def test_an_rdd_keeps_its_session(local, spark):
    before = spark.sparkContext.parallelize([(1,)]).toDF("n INT").sparkSession
    local.register("t", [{"n": 1}])
    assert local.execute("SELECT n FROM t").fetchall() == [(1,)]
    assert spark.sparkContext.parallelize([(1,)]).toDF("n INT").sparkSession is before


def test_a_result_streams_in_order(db, session):
    db.register("failing", session.range(0, 400_000, 1, 40))
    cursor = db.execute("SELECT id, 1 / (id - 399999) FROM failing")
    assert cursor.fetchmany(2) == [(0, 0), (1, 0)]
    cursor.close()
    ids = db.execute("SELECT id FROM failing ORDER BY id DESC").to_arrow()["id"]
    assert ids.to_pylist() == list(range(400_000))[::-1]


@pytest.mark.parametrize("by_key", [False, True])
def test_cancelling_ends_the_jobs(db, spark, by_key):
    tracker = spark.sparkContext.statusTracker()

    def wait_until(is_running):
        deadline = time.monotonic() + 60
        while bool(tracker.getActiveJobsIds()) != is_running and time.monotonic() < deadline:
            time.sleep(0.05)
        return bool(tracker.getActiveJobsIds())

    def stop():
        wait_until(True)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT) if by_key else db.cancel()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    cursor = db.execute(ENDLESS)
    threading.Thread(target=stop).start()
    with pytest.raises(KeyboardInterrupt if by_key else OperationalError):
        cursor.fetchall()
    signal.signal(signal.SIGINT, handler)
    assert not wait_until(False)
    assert db.execute("SELECT COUNT(*) FROM few").fetchall() == [(5,)]


def test_the_catalog_is_a_schema_that_follows_changes(db, session, request):
    assert db.execute("SELECT COUNT(*) FROM few").fetchall() == [(5,)]
    session.sql("CREATE DATABASE shop")
    request.addfinalizer(lambda: session.sql("DROP DATABASE shop CASCADE"))
    session.sql("CREATE TABLE shop.sale (id INT, code CHAR(2), at TIMESTAMP) STORED AS ORC")
    session.sql("INSERT INTO shop.sale VALUES (1, 'a', TIMESTAMP '2024-01-01 00:00:00Z')")
    new_year = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    assert db.execute("SELECT * FROM spark.shop.sale").fetchall() == [(1, "a ", new_year)]
    session.sql("INSERT INTO shop.sale SELECT id, 'b', NULL FROM range(2, 41)")
    sql = "SELECT COUNT(*) FROM spark.shop.sale JOIN few ON id = n"
    assert db.execute(sql).fetchall() == [(4,)]
    session.sql("ANALYZE TABLE shop.sale COMPUTE STATISTICS")
    with connect(engine=session) as other:
        assert "rowcount = 40.0" in plan_text(
            other, "PLAN INCLUDING ALL ATTRIBUTES FOR SELECT * FROM spark.shop.sale"
        )


def test_types_that_only_spark_has(local, spark):
    columns = """'A' COLLATE UTF8_LCASE AS s, PARSE_JSON('[1]') AS v,
                 INTERVAL '1 02' DAY TO HOUR AS i,
                 NAMED_STRUCT('a b', ARRAY(1.5), 'm', MAP('k', 2)) AS r, NULL AS nothing"""
    local.register("t", spark.sql(f"SELECT {columns}"))
    assert local.execute("SELECT s = 'a', v, i, r, nothing FROM t").fetchall() == [
        (False, "[1]", datetime.timedelta(hours=26), ([Decimal("1.5")], {"k": 2}), None)
    ]


def test_spark_reads_parquet_itself(db, tmp_path):
    for year, x in ((2023, [1.0, math.nan]), (2024, [2.0, None])):
        (folder := tmp_path / "all sales" / f"year={year}").mkdir(parents=True)
        days = [datetime.date(1500, 3, 1), None]
        times = [datetime.datetime(2024, 3, 31, 2, 30), datetime.datetime(1500, 3, 1)]
        pq.write_table(pa.table({"x": x, "a.b": days, "t": times}), folder / "part.parquet")
    same_rows(db, tmp_path / "all sales" / "*" / "*.parquet", "SELECT * FROM t WHERE x > 1.5")
    db.register("far", (tmp_path / "all sales").as_uri().replace("%20", " "))
    assert db.execute("SELECT MAX(year), COUNT(x) FROM far").fetchall() == [(2024, 3)]
    pq.write_table(pa.table({"x": [1]}), path := tmp_path / "changing.parquet")
    same_rows(db, path)
    pq.write_table(pa.table({"x": [2, 3]}), path)
    assert db.execute("SELECT SUM(x) FROM t").fetchall() == [(5,)]


@pytest.mark.parametrize("is_large", [False, True])
def test_files_that_spark_would_misread(local, tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("relbuilder.adapters.files.table._MAX_KEPT_VALUES", 0)
        monkeypatch.setattr("relbuilder.engines.spark.sources.sent", None)
    text = 'Report\n\nname;price;day\n"Zoë; ""Z""\nB";1.234,50;31.01.2024\nBo;;01.02.2024\n'
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(text, encoding="utf-16")
    same_rows(local, tmp_path / "*.csv")
    same_rows(local, tmp_path / "a.csv", "SELECT COUNT(*) FROM t")
    (path := tmp_path / "_[1].json").write_text('[{"a": {"b": [1]}, "A": 1.5},\n {"c": "x"}]')
    same_rows(local, path)
    odd = {"n": pa.array([2**64 - 1], pa.uint64()), "N": [datetime.time(1, 2)], "x": [None]}
    pq.write_table(pa.concat_tables([pa.table(odd)] * 3), path := tmp_path / "odd.parquet", 2)
    same_rows(local, path)


def test_tables_are_written_where_they_are(db, session, request, monkeypatch):
    session.sql("CREATE DATABASE lake")
    request.addfinalizer(lambda: session.sql("DROP DATABASE lake CASCADE"))
    total = "SELECT COUNT(*), SUM(half) FROM lake.t"
    with monkeypatch.context() as patch:
        patch.setattr("relbuilder.engines.spark.results.SparkResult.batches", None)
        db.execute('CREATE TABLE spark.lake.t AS SELECT n / 2 AS half, team AS "a b" FROM few')
        assert session.sql(total).collect() == [(5, 4)]
        insert = "INSERT INTO spark.lake.t SELECT id, INITCAP('x') FROM many WHERE id < ?"
        assert [db.execute(insert, [count]).rowcount for count in (3, 0)] == [3, 0]
        assert session.sql(total).collect() == [(8, 7)]
        replace = "CREATE OR REPLACE TABLE spark.lake.t AS SELECT {} AS half FROM spark.lake.t"
        with pytest.raises(DataError):
            db.execute(replace.format("1 / half"))
        db.execute(replace.format("half * 2"))
    assert session.sql(total).collect() == [(8, 14)]
    db.execute("DROP TABLE spark.lake.t")
    assert session.sql("SHOW TABLES IN lake").where("NOT isTemporary").collect() == []


def test_a_declared_table(local, request):
    local.execute("CREATE TABLE spark.note (text VARCHAR(3), at TIMESTAMP)")
    request.addfinalizer(lambda: local.execute("DROP TABLE spark.note"))
    rows = [("a'b", datetime.datetime(2024, 3, 31, 2, 30)), (None, None)]
    assert local.executemany("INSERT INTO spark.note VALUES (?, ?)", rows).rowcount == 2
    assert local.execute("SELECT * FROM spark.note ORDER BY 1").fetchall() == rows
    with pytest.raises(DataError, match="length"):
        local.execute("INSERT INTO spark.note (text) VALUES ('long')")
    with pytest.raises(NotSupportedError, match="DELETE"):
        local.execute("DELETE FROM spark.note")
    with pytest.raises(NotSupportedError, match="key"):
        local.execute("CREATE TABLE spark.keyed (id INTEGER PRIMARY KEY)")


def test_a_partition_is_named_in_the_zone_in_which_its_session_reads_it(db, session):
    session.sql("CREATE TABLE visit (n INT, at TIMESTAMP) USING parquet PARTITIONED BY (at)")
    try:
        db.execute("INSERT INTO spark.visit VALUES (1, TIMESTAMPTZ '2024-03-01 20:00:00+00')")
        db.execute("INSERT INTO spark.visit SELECT EXTRACT(HOUR FROM at), at FROM spark.visit")
        session.sql("REFRESH TABLE visit")
        theirs = session.sql("SELECT n, CAST(at AS STRING) FROM visit ORDER BY n")
        assert theirs.collect() == [(n, "2024-03-02 05:00:00") for n in (1, 20)]
    finally:
        session.sql("DROP TABLE visit")
