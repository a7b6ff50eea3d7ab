"""Addresses, the tables that are found, their keys and statistics, and changes to them."""

import sys
import traceback
from urllib.parse import urlsplit

import pytest

from relbuilder import (
    DataError,
    Error,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    connect,
)
from relbuilder.adapters.databases import DatabaseSchema
from relbuilder.adapters.databases.addresses import Address

from .... import servers


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("postgres://u:p%40w@h:1/d", ("postgresql", "d", "h", 1, "u", "p@w")),
        (
            "postgresql+psycopg2://u:p@/w#@[::1]/d?x=a@b",
            ("postgresql", "d", "::1", None, "u", "p@/w#"),
        ),
        ("jdbc:mariadb://h/d?user=u&password=p", ("mysql", "d", "h", None, "u", "p")),
        ("jdbc:postgresql:d", ("postgresql", "d", None, None, None, None)),
        ("jdbc:sqlite:/a/b.db", ("sqlite", "/a/b.db", None, None, None, None)),
        ("sqlite:///b.db", ("sqlite", "b.db", None, None, None, None)),
        ("C:/b.db", ("sqlite", "C:/b.db", None, None, None, None)),
    ],
)
def test_urls(url, parts):
    at = Address.of(url)
    assert (at.kind, at.path, at.host, at.port, at.user, at.password) == parts


def test_a_jdbc_url_with_the_login_apart(server):
    server.run("CREATE TABLE t (a int)", "INSERT INTO t VALUES (1)")
    at = urlsplit(server.url)
    url = f"jdbc:{at.scheme}://{at.hostname}:{at.port}{at.path}?useUnicode=true"
    server.db.register("again", DatabaseSchema(url, user=at.username, password=at.password))
    assert server.rows("SELECT * FROM t JOIN again.t AS u USING (a)") == [(1,)]


def test_a_password_is_never_shown(server):
    server.run("CREATE TABLE t (a int)")
    password = urlsplit(server.url).password
    table = server.db.catalog.find(["t"])[1]
    shown = [server.explained("SELECT a FROM t"), repr(table), repr(DatabaseSchema(server.url))]
    wrong = server.url.replace(password, password + "x")
    for url in (wrong, wrong + "?nonsense=1", server.url.replace("/trial", "x/trial")):
        with pytest.raises((OperationalError, ProgrammingError)) as caught, connect() as db:
            db.register("far", url)
            db.execute("SELECT * FROM far.t")
        shown += traceback.format_exception(caught.value)
    assert password not in "".join(shown)


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:oracle:thin:ada/hush@host",
        "sqlite+pysqlcipher://:hush@/a.db",
        "host=a password=hush",
        "Server=a;Database=b;Password=hush",
        "DRIVER={a};UID=ada;PWD=hush",
        "jdbc:postgresql://127.0.0.1:1/name;user=ada;password=hush",
        "mysql://127.0.0.1:1/name&password=hush",
        "postgresql://ada:hush/name",
    ],
)
def test_a_url_that_is_refused_is_not_quoted(url):
    with pytest.raises(Error) as caught:
        DatabaseSchema(url)
    assert "hush" not in str(caught.value)


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    with pytest.raises(OperationalError, match=r"no SQLite file .*absent\.db"):
        connect().register("far", tmp_path / "absent.db")
    assert not list(tmp_path.iterdir())
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(NotSupportedError, match=r"pip install .relbuilder\[postgres\]"):
        DatabaseSchema("postgresql:///name")


def test_other_schemas(pg):
    pg.run("CREATE SCHEMA sales", 'CREATE TABLE sales."a ""b\n%s" ("{0}" json, "x?" int)')
    pg.run("""INSERT INTO sales."a ""b\n%s" VALUES ('1', 2)""")
    pg.db.register("only", DatabaseSchema(pg.url, "SALES"))
    for schema in ("far.sales", '"only"'):
        assert pg.rows(f'SELECT * FROM {schema}."a ""b\n%s"') == [("1", 2)]
    pg.db.register("typo", DatabaseSchema(pg.url, "sale"))
    with pytest.raises(ProgrammingError, match='did you mean "sales"'):
        pg.rows("SELECT * FROM typo.t")


def keys_of(remote, name):
    return remote.db.plan(f"SELECT * FROM {name}").table.keys


def test_only_unique_columns_without_nulls_are_keys(remote):
    remote.run(
        "CREATE TABLE t (a integer PRIMARY KEY, b int NOT NULL, c int NOT NULL, d int UNIQUE)",
        "CREATE UNIQUE INDEX i ON t (c, b)",
        "CREATE INDEX j ON t (b)",
        "CREATE VIEW v AS SELECT t.a FROM t, t AS u",
    )
    assert (keys_of(remote, "t"), keys_of(remote, "v")) == (((0,), (1, 2)), ())


def test_keys_that_postgres_does_not_enforce(pg):
    pg.run(
        "CREATE TABLE late (a int PRIMARY KEY DEFERRABLE)",
        "CREATE TABLE part (a int NOT NULL); CREATE UNIQUE INDEX ON part (a) WHERE a > 0",
        "CREATE TABLE expr (a int NOT NULL, b int); CREATE UNIQUE INDEX ON expr (a, (b + 1))",
        "CREATE TABLE parent (a int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)",
    )
    assert [keys_of(pg, name) for name in ("late", "part", "expr", "parent")] == [()] * 4


def test_the_primary_key_of_sqlite_may_repeat_null(lite):
    lite.run("CREATE TABLE t (a text PRIMARY KEY)", "INSERT INTO t VALUES (NULL), (NULL)")
    assert lite.rows("SELECT DISTINCT a FROM t") == [(None,)]


def test_statistics(remote):
    rows = ", ".join(f"({i}, {i % 10})" for i in range(500))
    remote.run(
        "CREATE TABLE t (a integer PRIMARY KEY, b int)",
        "CREATE INDEX i ON t (b)",
        f"INSERT INTO t VALUES {rows}",
        "ANALYZE TABLE t" if remote.kind == "mariadb" else "ANALYZE t",
    )
    known = remote.db.catalog.find(["t"])[1].statistics()
    a, b = known.columns[0], known.columns[1]
    assert (known.rows, a.distinct, a.low, a.high, b.low, b.high) == (500, 500, 0, 499, 0, 9)
    assert 5 <= b.distinct <= 20


def test_changes_by_others_are_noticed(remote):
    remote.run("CREATE TABLE t (a int NOT NULL)", "CREATE UNIQUE INDEX i ON t (a)")
    remote.run("INSERT INTO t VALUES (1)")
    assert remote.rows("SELECT DISTINCT * FROM t") == [(1,)]
    remote.run("DROP INDEX i" + " ON t" * (remote.kind == "mariadb"), "INSERT INTO t VALUES (1)")
    assert remote.rows("SELECT DISTINCT * FROM t") == [(1,)]
    remote.run("ALTER TABLE t ADD b text")
    assert remote.rows("SELECT DISTINCT * FROM t") == [(1, None)]
    remote.run("ALTER TABLE t RENAME TO u")
    with pytest.raises(ProgrammingError, match='no table "t"'):
        remote.rows("SELECT DISTINCT * FROM t")
    assert remote.rows("SELECT COUNT(*) FROM u") == [(2,)]
    remote.run("CREATE TABLE v (a int)")
    listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'far'"
    assert sorted(remote.rows(listing)) == [("u",), ("v",)]


def test_another_database_is_asked_only_for_columns(tmp_path):
    registry = pytest.importorskip("sqlalchemy.dialects").registry
    registry.register("unheard", "sqlalchemy.dialects.sqlite.pysqlite", "SQLiteDialect_pysqlite")
    path = tmp_path / "data.db"
    servers.run(
        f"sqlite:///{path}",
        "CREATE TABLE t (a int, s text COLLATE NOCASE, d date, j json)",
        "INSERT INTO t VALUES (1, 'a', 'never', '[1]'), (2, 'A', NULL, NULL)",
    )
    with connect() as db:
        db.register("far", f"unheard:///{path}")
        assert db.execute("SELECT a, j FROM far.t WHERE s = 'a'").fetchall() == [(1, "[1]")]
        with pytest.raises(DataError, match='column "d" of table "t"'):
            db.execute("SELECT d FROM far.t").fetchall()
    with pytest.raises(NotSupportedError, match='SQLAlchemy knows no database "nosuch"'):
        DatabaseSchema("nosuch:///name")


def test_views_are_listed_as_views(remote):
    remote.run("CREATE TABLE t (n integer)", "CREATE VIEW v AS SELECT n FROM t")
    expected = [("t", "BASE TABLE"), ("v", "VIEW")]
    if remote.kind == "postgres":
        remote.run("CREATE MATERIALIZED VIEW w AS SELECT n FROM t")
        expected.append(("w", "MATERIALIZED VIEW"))
    sql = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'far'"
    assert remote.rows(sql) == expected
