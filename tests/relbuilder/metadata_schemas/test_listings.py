import subprocess
import sys

import pytest

from relbuilder import NotSupportedError, ScannableTable, Schema, connect

SCRIPT = """
CREATE SCHEMA shop;
CREATE TABLE shop.part (id INTEGER PRIMARY KEY, code CHAR(3) UNIQUE, price DECIMAL(7, 2) DEFAULT 1);
CREATE VIEW shop.dear AS SELECT id FROM shop.part WHERE price > 9;
CREATE TABLE note (made TIMESTAMP(3), tags VARCHAR ARRAY);
"""


def rows(db, sql):
    return db.execute(sql).fetchall()


@pytest.fixture
def db(engine):
    db = connect(engine=engine)
    db.executescript(SCRIPT)
    return db


def test_the_standard_tables(snapshot):
    db = connect()
    db.executescript(SCRIPT)
    lines = []
    for name in "schemata tables columns views table_constraints key_column_usage".split():  # noqa: SIM905
        cursor = db.execute(f"SELECT * FROM information_schema.{name}")
        lines += [" ".join(x[0] for x in cursor.description), *map(str, cursor), ""]
    assert "\n".join(lines) == snapshot


def test_jdbc_tables_and_columns(db):
    assert rows(db, "SELECT table_schem, table_name, table_type FROM metadata.TABLES") == [
        ("", "note", "TABLE"),
        ("shop", "dear", "VIEW"),
        ("shop", "part", "TABLE"),
        ("metadata", "COLUMNS", "SYSTEM TABLE"),
        ("metadata", "TABLES", "SYSTEM TABLE"),
    ]
    facts = "column_name, data_type, type_name, column_size, decimal_digits, nullable"
    assert rows(db, f"SELECT {facts} FROM metadata.COLUMNS WHERE table_name = 'part'") == [
        ("id", 4, "INTEGER NOT NULL", 10, 0, 0),
        ("code", 1, "CHAR(3)", 3, None, 1),
        ("price", 3, "DECIMAL(7, 2)", 7, 2, 1),
    ]


@pytest.mark.parametrize("dialect", [None, "calcite", "postgres", "mysql"])
def test_no_name_needs_quotes_in_any_dialect(dialect):
    db = connect(dialect=dialect)
    db.register("t", [{"a": 1}])
    for table in ("information_schema.tables", "INFORMATION_SCHEMA.COLUMNS", "metadata.TABLES"):
        assert ("t",) in rows(db, f"SELECT table_name FROM {table}")


def test_a_listing_is_of_the_moment_that_its_statement_starts(db):
    sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = ''"
    before = db.execute(sql)
    db.register("later", [{"a": 1}])
    db.execute("DROP TABLE note")
    assert rows(db, sql) == [("later",)]
    assert before.fetchall() == [("note",)]


class Broken(ScannableTable):
    asked = 0

    @property
    def row_type(self):
        self.asked += 1
        raise OSError("gone")

    def scan(self):
        return []


class Down(Schema):
    def tables(self):
        raise ConnectionError("down")


def test_what_cannot_be_read_spoils_nothing(db):
    db.register("broken", broken := Broken())
    db.register("down", Down())
    db.execute("DROP TABLE shop.part")
    listed = rows(db, "SELECT table_name FROM information_schema.tables")
    assert listed == [("broken",), ("note",), ("dear",)]
    assert len(rows(db, "SELECT * FROM information_schema.columns WHERE table_name = 'note'")) == 2
    assert broken.asked == 0
    assert rows(db, "SELECT DISTINCT table_name FROM information_schema.columns") == [("note",)]
    assert rows(db, "SELECT * FROM information_schema.table_constraints") == []


def test_a_view_may_read_the_listing_that_lists_it(db):
    db.execute("CREATE VIEW mine AS SELECT table_name FROM information_schema.columns")
    assert rows(db, "SELECT * FROM mine WHERE table_name = 'mine'") == [("mine",)]


def test_they_are_read_only_and_give_way_to_a_users_schema(db):
    for sql in ("DELETE FROM {}TABLES", "DROP TABLE {}TABLES", "CREATE TABLE {}t (a INT)"):
        with pytest.raises(NotSupportedError):
            db.execute(sql.format("metadata."))
    db.executescript("CREATE SCHEMA metadata; CREATE TABLE metadata.tables AS SELECT 1 AS a")
    assert rows(db, "SELECT * FROM metadata.tables") == [(1,)]


def test_a_connection_loads_neither_them_nor_models_until_they_are_used():
    code = """
import relbuilder, sys
relbuilder.connect().execute("SELECT 1")
print([name for name in sys.modules if "metadata_schemas" in name or ".model" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("dialect", [None, "calcite"])
def test_the_columns_have_calcites_names_too(dialect):
    db = connect(dialect=dialect)
    db.register("t", [{"a": 1}])
    tables = """SELECT "tableName", "tableType" FROM "metadata".TABLES WHERE "tableSchem" = ''"""
    assert rows(db, tables) == [("t", "TABLE")]
    columns = """SELECT "columnName", "dataType" FROM "metadata".COLUMNS WHERE "tableName" = 't'"""
    assert rows(db, columns) == [("a", -5)]


@pytest.mark.parametrize("listing", ["information_schema.tables", "metadata.TABLES"])
def test_a_materialized_view_is_listed_as_one(db, listing):
    db.execute("CREATE MATERIALIZED VIEW parts AS SELECT COUNT(*) AS n FROM shop.part")
    sql = f"SELECT table_type FROM {listing} WHERE table_name = 'parts'"
    assert rows(db, sql) == [("MATERIALIZED VIEW",)]
