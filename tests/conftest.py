"""Fixtures that any test may use: the sample data on each engine, and real servers."""

import os
import shutil
import signal
import sys

import pytest

from . import document_servers, servers


def pytest_configure():
    """A background job inherits an ignored SIGINT, and the tests of Ctrl-C would wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["python", "duckdb"])
def engine(request):
    return request.param


@pytest.fixture
def db(engine):
    """A connection to a fresh copy of the sample tables, once for each engine."""
    from relbuilder.sample import connect_sample

    with connect_sample(engine=engine) as connection:
        yield connection


@pytest.fixture(scope="module")
def library():
    """The sample tables on the Python engine, for the tests of one module that only read them."""
    from relbuilder.sample import connect_sample

    with connect_sample(engine="python") as connection:
        yield connection


def _serve(server, driver):
    pytest.importorskip(driver)
    try:
        with server() as url:
            yield url
    except servers.NotInstalled as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def postgres_url():
    """The URL of a PostgreSQL server that lives on loopback for this run only."""
    yield from _serve(servers.postgres, "psycopg")


@pytest.fixture(scope="session")
def mariadb_url():
    """The same for MariaDB. `servers.new_database` gives a test a database of its own."""
    yield from _serve(servers.mariadb, "pymysql")


@pytest.fixture(scope="session")
def redis_url():
    yield from _serve(document_servers.redis, "redis")


@pytest.fixture(scope="session")
def mongodb_url():
    yield from _serve(document_servers.mongodb, "pymongo")


@pytest.fixture(scope="session")
def opensearch_url():
    yield from _serve(document_servers.opensearch, "opensearchpy")


@pytest.fixture
def postgres(postgres_url):
    """A psycopg connection, in a transaction that is rolled back after the test."""
    psycopg = pytest.importorskip("psycopg")
    with psycopg.connect(postgres_url) as connection, connection.transaction(force_rollback=True):
        yield connection


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A local Spark with Hive and a Connect server, whose settings give SQL other meanings."""
    sql = pytest.importorskip("pyspark.sql", reason="PySpark is not installed (the extra `spark`)")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Java is not installed (on Debian: apt-get install default-jre-headless)")
    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -Dderby.system.home={folder}",
        "plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": servers.free_port(),
        "log.level": "OFF",
        "ui.enabled": False,
        "ui.showConsoleProgress": False,
        "sql.warehouse.dir": folder / "warehouse",
        "sql.shuffle.partitions": 2,
        "sql.ansi.enabled": False,
        "sql.caseSensitive": True,
        "sql.session.timeZone": "Asia/Tokyo",
    }
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = sql.SparkSession.builder.master("local[2]").enableHiveSupport()
    with builder.config(
        map={f"spark.{k}": v for k, v in settings.items()}
    ).getOrCreate() as session:
        yield session


@pytest.fixture(scope="session")
def spark_url(spark):
    """The Spark Connect URL of that Spark."""
    return f"sc://127.0.0.1:{spark.sparkContext.getConf().get('spark.connect.grpc.binding.port')}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def _forbid_skip(report):
    """CI installs all that the tests need, so there a skip means that something went untested."""
    if os.environ.get("RELBUILDER_NO_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"RELBUILDER_NO_SKIPS is set. {report.longrepr[2]}"
    return report
