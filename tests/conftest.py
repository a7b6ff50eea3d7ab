"""Fixtures that any test may use: the sample data on each engine, and a real PostgreSQL."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(params=["python", "duckdb"])
def engine(request):
    return request.param


@pytest.fixture
def db(engine):
    """A connection to a fresh copy of the sample tables, once for each engine."""
    from relbuilder.sample import connect_sample

    with connect_sample(engine=engine) as connection:
        yield connection


@pytest.fixture(scope="session")
def postgres_url():
    """The URL of a PostgreSQL server that lives on loopback for this run only."""
    # Debian keeps the server's programs off the PATH.
    folders = [os.environ.get("PATH", ""), *sorted(glob.glob("/usr/lib/postgresql/*/bin"))]
    initdb = shutil.which("initdb", path=os.pathsep.join(folders))
    if initdb is None:
        pytest.skip("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
    # PostgreSQL refuses to run as root.
    owner = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None

    with tempfile.TemporaryDirectory(prefix="relbuilder-postgres-") as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, timeout=120)

        password = os.urandom(16).hex()
        Path(folder, "password").write_text(password)
        if owner:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, owner)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        access = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password"]
        run("initdb", *access, "--encoding=UTF8", "--locale=C", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=UTC"
        run("pg_ctl", "--wait", "--log=log", "-o", settings, "start")
        try:
            yield f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")


@pytest.fixture
def postgres(postgres_url):
    """A psycopg connection, in a transaction that is rolled back after the test."""
    psycopg = pytest.importorskip("psycopg")
    with psycopg.connect(postgres_url) as connection, connection.transaction(force_rollback=True):
        yield connection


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
