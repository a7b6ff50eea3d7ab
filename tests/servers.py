"""Real database servers on loopback, for tests and benchmarks. Each lives for one `with`."""

import contextlib
import glob
import itertools
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
_numbers = itertools.count(1)


class NotInstalled(Exception):
    pass


def program(name, package, *folders):
    """Debian keeps the programs of servers off the PATH."""
    found = shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), *folders]))
    if found is None:
        raise NotInstalled(f"{name} is not installed (on Debian: apt-get install {package})")
    return Path(found).resolve()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def postgres(settings=""):
    """The URL of a new PostgreSQL. `settings` are more options, such as `-c work_mem=64MB`."""
    initdb = program("initdb", "postgresql", *sorted(glob.glob("/usr/lib/postgresql/*/bin")))
    owner = "nobody" if IS_ROOT else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="relbuilder-postgres-") as folder:

        def run(name, *arguments):
            command = [initdb.with_name(name), "-D", "data", *arguments]
            quiet = subprocess.DEVNULL
            subprocess.run(command, cwd=folder, user=owner, stdout=quiet, check=True, timeout=120)

        password, port = os.urandom(16).hex(), free_port()
        Path(folder, "password").write_text(password)
        if owner:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, owner)
        access = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password"]
        run("initdb", *access, "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=UTC {settings}"
        run("pg_ctl", "--wait", "--log=log", "-o", options, "start")
        try:
            yield f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")


@contextlib.contextmanager
def mariadb():
    """The URL of a new MariaDB, whose default collation ignores case and trailing blanks."""
    import pymysql

    server = program("mariadbd", "mariadb-server", "/usr/sbin")
    with tempfile.TemporaryDirectory(prefix="relbuilder-mariadb-") as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *["--user=root"] * IS_ROOT]
        common += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        install = program("mariadb-install-db", "mariadb-server")
        subprocess.run([install, *common, "--skip-test-db"], check=True, timeout=120, **quiet)
        password, port = os.urandom(16).hex(), free_port()
        Path(folder, "start.sql").write_text(
            f"CREATE USER tester@'127.0.0.1' IDENTIFIED BY '{password}';\n"
            "GRANT ALL ON *.* TO tester@'127.0.0.1' WITH GRANT OPTION;\n"
            "CREATE DATABASE trial;\n"
        )
        options = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        options += ["--skip-name-resolve", "--character-set-server=utf8mb4"]
        options += [f"--init-file={folder}/start.sql"]
        url = f"mysql://tester:{password}@127.0.0.1:{port}/trial"
        with subprocess.Popen([server, *common, *options], **quiet) as process:
            try:
                deadline = time.monotonic() + 60
                while True:
                    with contextlib.suppress(pymysql.OperationalError), direct(url):
                        break
                    assert process.poll() is None and time.monotonic() < deadline, "no MariaDB"
                    time.sleep(0.05)
                yield url
            finally:
                process.kill()


def direct(url):
    """For `with`: the driver's own connection to a database, which commits each statement."""
    parts = urlsplit(url)
    if parts.scheme.startswith("postgresql"):
        import psycopg

        return psycopg.connect(url, autocommit=True)
    if parts.scheme.startswith("sqlite"):
        return contextlib.closing(sqlite3.connect(parts.path[1:], isolation_level=None))
    import pymysql

    login = {"user": parts.username, "password": parts.password, "database": parts.path[1:]}
    return pymysql.connect(host=parts.hostname, port=parts.port, autocommit=True, **login)


def run(url, *statements):
    """Runs the database's own SQL, on a connection of its own. Gives the last statement's rows."""
    with direct(url) as connection:
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else []


def new_database(url):
    """The URL of another, empty database on the same server."""
    name = f"trial_{os.getpid()}_{next(_numbers)}"
    run(url, f"CREATE DATABASE {name}")
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def copy_into_postgres(url, name, relation):
    """Makes a table of a DuckDB relation's rows."""
    columns = (f"{x} {type}" for x, type in zip(relation.columns, relation.types, strict=True))
    with tempfile.TemporaryDirectory() as folder, direct(url) as connection:
        relation.to_csv(f"{folder}/rows.csv", header=False)
        connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        with (
            open(f"{folder}/rows.csv", "rb") as file,
            connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy,
        ):
            while block := file.read(1 << 20):
                copy.write(block)
