"""An empty database of each kind, mounted as the default schema."""

from typing import NamedTuple

import pytest

from relbuilder import Connection, Statistics, connect

from .... import servers


class Remote(NamedTuple):
    kind: str
    url: str
    db: Connection

    def run(self, *statements):
        """The database's own SQL, on another connection."""
        return servers.run(self.url, *statements)

    def rows(self, sql, *parameters):
        return self.db.execute(sql, parameters).fetchall()

    def enlarge(self, *tables):
        """So many rows make it pay to leave to the database all that it can do."""
        for name in tables:
            self.db.set_statistics(name, Statistics(1_000_000))

    def explained(self, sql):
        """The plan, with the SQL that is sent."""
        return self.rows(f"EXPLAIN PLAN INCLUDING ALL ATTRIBUTES FOR {sql}")[0][0]


@pytest.fixture(scope="session")
def postgres_database(postgres_url):
    return servers.new_database(postgres_url)


def _remote(request, kind):
    if kind == "sqlite":
        url = f"sqlite:///{request.getfixturevalue('tmp_path')}/data.db"
        servers.run(url, "VACUUM")
    elif kind == "postgres":
        url = request.getfixturevalue("postgres_database")
        servers.run(url, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    else:
        url = servers.new_database(request.getfixturevalue("mariadb_url"))
    with connect() as db:
        db.register("far", url)
        db.execute("USE far")
        yield Remote(kind, url, db)


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def remote(request):
    yield from _remote(request, request.param)


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    yield from _remote(request, request.param)


@pytest.fixture
def pg(request):
    yield from _remote(request, "postgres")


@pytest.fixture
def maria(request):
    yield from _remote(request, "mariadb")


@pytest.fixture
def lite(request):
    yield from _remote(request, "sqlite")
