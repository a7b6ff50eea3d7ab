"""Every form in which `connect` takes a model."""

import json
import sqlite3
from contextlib import closing

import pytest

from relbuilder import NotSupportedError, OperationalError, ProgrammingError, connect
from relbuilder.model import is_model

CSV = "org.apache.calcite.adapter.csv.CsvSchemaFactory"
JSON = f"""/* Café {{ "a comment" */
{{
  version: '1.0', // It's the only one.
  "defaultSchema": "SHOP",
  schemas: [{{name: 'SHOP', type: 'custom', factory: '{CSV}', operand: {{directory: 'shop'}}}},],
}}
"""
YAML = f"""# A comment.
version: 1.0
defaultSchema: SHOP
schemas:
- name: SHOP
  type: custom
  factory: {CSV}
  operand:
    directory: shop
"""


def count(db, table="staff"):
    return db.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("dialect", [None, "calcite"])
@pytest.mark.parametrize(("name", "text"), [("m.json", JSON), ("m.yml", YAML), ("m", JSON)])
def test_paths_are_relative_to_the_model(write, name, text, dialect):
    path = write(text, name)
    for model in (path, f"home/{name}", f"jdbc:calcite:model={path}"):
        assert count(connect(model, dialect=dialect)) == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_model_as_windows_saves_it(write, encoding):
    path = write(JSON.replace("\n", "\r\n"), encoding=encoding)
    assert is_model(path)
    assert count(connect(path)) == 3


@pytest.mark.parametrize("prefix", ["inline:", "jdbc:calcite:schema=SHOP;MODEL=inline:"])
@pytest.mark.parametrize("text", [JSON, YAML])
def test_inline_paths_are_relative_to_the_working_directory(home, monkeypatch, prefix, text):
    monkeypatch.chdir(home)
    db = connect(prefix + text)
    monkeypatch.chdir(home.parent)
    assert count(db) == 3


def test_a_folder(home):
    db = connect(home / "shop")
    assert count(db) == count(db, "shop.staff") == 3
    (home / "shop/more.csv").write_text("a\n1\n")
    assert count(db, "more") == 1


@pytest.fixture
def sqlite_file(home):
    with closing(sqlite3.connect(home / "stock.db")) as source:
        source.executescript("CREATE TABLE part (id INTEGER); INSERT INTO part VALUES (1), (2)")
    return home / "stock.db"


@pytest.mark.parametrize(
    "model",
    [
        "sqlite:///home/stock.db",
        "jdbc:sqlite:home/stock.db",
        "home/stock.db",
        "jdbc:calcite:schemaType=JDBC;schema.jdbcUrl=jdbc:sqlite:home/stock.db",
    ],
)
def test_a_database_alone(sqlite_file, model):
    with connect(model) as db:
        assert count(db, "part") == 2


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "jdbc", "jdbcDriver": "org.sqlite.JDBC", "jdbcUrl": "jdbc:sqlite:stock.db"},
        {
            "factory": "org.apache.calcite.adapter.jdbc.JdbcSchema$Factory",
            "operand": {"jdbcUrl": "sqlite:///stock.db"},
        },
    ],
)
def test_a_database_file_is_relative_to_the_model(sqlite_file, write, keys):
    with connect(write(json.dumps({"schemas": [{"name": "s", **keys}]}))) as db:
        assert count(db, "s.part") == 2


def test_a_schema_from_properties(home):
    db = connect(f"jdbc:calcite:schemaFactory={CSV}; schema.directory='home/shop'; schema=S")
    assert count(db) == count(db, "S.staff") == 3


def test_an_inline_model_may_hold_semicolons():
    view = "{name: 'v', sql: \"VALUES 'a;lex=b'\"}"
    db = connect(
        f"jdbc:calcite:model=inline:{{schemas: [{{name: 's', tables: [{view}]}}]}};schema=s"
    )
    assert db.execute("SELECT * FROM v").fetchall() == [("a;lex=b",)]


@pytest.mark.parametrize(
    ("properties", "sql", "name", "refused"),
    [
        ("lex=ORACLE", "SELECT name AS n FROM staff", "N", 'SELECT "name" FROM staff'),
        ("lex=JAVA", "SELECT `NAME` AS n FROM STAFF", "n", "SELECT name FROM STAFF"),
        ("lex=sql_server", "SELECT [name] AS [a b] FROM staff", "a b", "SELECT [x] FROM staff"),
        ("caseSensitive=true", "SELECT NAME FROM STAFF", "NAME", "SELECT NAME FROM staff"),
        ("lex=ORACLE;caseSensitive=false", 'SELECT "name" n FROM staff', "N", "SELECT x"),
    ],
)
def test_properties_decide_how_names_match(write, properties, sql, name, refused):
    db = connect(f"jdbc:calcite:model={write(JSON)};{properties}")
    assert db.execute(sql).description[0][0] == name
    with pytest.raises(ProgrammingError):
        db.execute(refused)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        ("nothing.json", OperationalError, "nothing.json: No such file"),
        ("home/shop/SHOPS.csv", ProgrammingError, "a file of data, not a model"),
        ("schemas:\n- name: a", ProgrammingError, 'begin its text with "inline:"'),
        (7, ProgrammingError, "is not a model"),
        ("inline:", ProgrammingError, "the model is empty"),
        ("inline:{a:" + "[" * 5000, ProgrammingError, "nested too deeply"),
        ("inline:a: " + "[" * 500, ProgrammingError, "nested too deeply"),
        ("jdbc:calcite:modle=m.json", ProgrammingError, 'did you mean "model"'),
        ("jdbc:calcite:m.json", ProgrammingError, "no property at character 14"),
        ("jdbc:calcite:lex=JAV", ProgrammingError, 'did you mean "JAVA"'),
        ("jdbc:calcite:timeZone=CET", NotSupportedError, "can only be UTC"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_model(home, model, error, message):
    with pytest.raises(error, match=message):
        connect(model)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (JSON, True),
        ('{"version": "1.0", "schemas": [{"name": "a" "type"', True),
        ('{"schemas": []}', True),
        ('[{"schemas": []}]', False),
        ('{"version": "1.0", "data": [{"schemas": 1}]}', False),
        ('{"schemas": 1}\n{"schemas": 2}\n', False),
        ('{"id": 1, "name": "a", "schemas": 3}', False),
        ("", False),
    ],
)
def test_a_model_is_told_from_data(write, text, expected):
    assert is_model(write(text)) == expected
