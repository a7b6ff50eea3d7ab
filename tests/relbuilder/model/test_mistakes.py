"""A mistake names its place, and no secret."""

import traceback

import pytest

from relbuilder import (
    Error,
    NotSupportedError,
    OperationalError,
    ScannableTable,
    Schema,
    connect,
    row_type,
)
from relbuilder.connection.cursor import Cursor

CSV = "org.apache.calcite.adapter.csv"
SCHEMAS = [
    "name: 'a', tabels: []",
    "nmae: 'a'",
    "name: 'a', name: 'b'",
    "name: 'a'}, {name: 'a'",
    "name: 'a' type: 'map'",
    "name: ['a']",
    "name: 'a', type: 'jbdc'",
    "name: 'a', type: 'jdbc'",
    "name: 'a', type: 'map', factory: 'folder'",
    "name: 'a', cache: 3",
    "name: 'a', path: ['b']",
    "name: 'a', tables: {}",
    "name: '${UNSET_NAME}'",
    f"name: 'a', factory: '{CSV}.CsvShemaFactory'",
    "name: 'a', factory: 'org.apache.calcite.adapter.druid.DruidSchemaFactory'",
    "name: 'a', factory: 'com.example.Factory'",
    "name: 'a', factory: 'json.lods'",
    "name: 'a', factory: 'rows'",
    "name: 'a', factory: 'folder'",
    "name: 'a', factory: 'folder', operand: {directory: 'shops'}",
    "name: 'a', factory: 'folder', operand: {directry: 'shop'}",
    "name: 'a', factory: 'folder', operand: {directory: 'shop', flavor: 'smart'}",
    "name: 'a', factory: 'folder', operand: {directory: 'shop', skip: -1}",
    "name: 'a', tables: [{name: 't', factory: 'file', operand: {file: 'no.csv'}}]",
    "name: 'a', tables: [{name: 't', factory: 'file', operand: 'no.csv'}]",
    "name: 'a', tables: [{name: 't', factory: 'rows', operand: {rows: [[1]]}}]",
    "name: 'a', tables: [{name: 't', factory: 'rows', columns: ['x:itn'], operand: {rows: []}}]",
    "name: 'a', tables: [{name: 't', factory: 'rows', columns: ['x'], operand: {rows: [[1, 2]]}}]",
    "name: 'a', tables: [{name: 't', factory: 'rows', operand: {columns:{x:'int'}, rows: [[.5]]}}]",
    "name: 'a', tables: [{name: 't', type: 'view'}]",
    "name: 'a', tables: [{name: 't', sql: ['SELECT x', 'FROM nowhere']}]",
    "name: 'a', tables: [{name: 't', sql: 'SELECT * FROM t'}]",
    "name: 'a', tables: [{name: 't', sql: 'VALUES 1', columns: ['x', 'y']}]",
    "name: 'a', tables: [{name: 't', sql: 'VALUES 1', modifiable: true}]",
    "name: 'a', functions: [{name: 'f', className: 'textwrap', methodName: 'dedant'}]",
    "name: 'a', functions: [{name: 'f', className: 'textwrap'}]",
    "name: 'a', functions: [{name: 'f', className: 'textwrap.dedent'}]",
]


def failure(model):
    with pytest.raises(Error) as caught:
        connect(model).execute("SELECT * FROM a.t")
    return caught.value


def test_messages(home, write, snapshot):
    def message(schema):
        write(f"{{\n  schemas: [\n    {{{schema}}}\n  ]\n}}")
        error = failure("home/model.json")
        return f"{schema}\n{type(error).__name__}: {error}".replace(str(home), "HOME")

    assert "\n\n".join(map(message, SCHEMAS)) == snapshot


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("schemas:\n- name: a\n- name: b\n  tables:\n  - nam: t\n", "5, column 5, at schemas[1].t"),
        ("schemas:\n- name: a\n  name: b\n", "3, column 3: the key"),
        ("schemas:\n\t- name: a\n", "2, column 1: this is not valid YAML"),
        ("version: 2.0\n", "1, column 1, at version"),
        ("schemas: [{name: SHOP}]\ndefaultSchema: SHIP\n", "2, column 1, at defaultSchema"),
        ("schemas: !!python/name:os.getcwd\n", "1, column 10: this is not valid YAML"),
        ("schemas: &all [{name: a, schemas: *all}]", "1, column 16: aliases may repeat at most"),
    ],
)
def test_places_in_yaml(write, text, place):
    assert f"m.yaml, line {place}" in str(failure(write(text, "m.yaml")))


def test_a_dict_has_a_path_but_no_line():
    error = failure({"schemas": [{"name": "a", "tables": [{"name": "t", "sql": 1.5}]}]})
    assert str(error).startswith("the model, at schemas[0].tables[0].sql: expected a string")


def test_types_are_refused_not_ignored():
    model = {"schemas": [{"name": "a", "types": [{"name": "t", "type": "BIGINT"}]}]}
    assert isinstance(failure(model), NotSupportedError)


def test_variables_reach_a_factory(monkeypatch):
    monkeypatch.setenv("KEY", "p@ss/word")
    given = []
    operand = {"a": ["${KEY}", "$${KEY}", "${UNSET_NAME:-x}"], "url": "db://me:${KEY}@host/"}
    factory = lambda _, operand: given.append(operand) or Schema()  # noqa: E731
    connect({"schemas": [{"name": "a", "factory": factory, "operand": operand}]})
    assert given[0]["a"] == ["p@ss/word", "${KEY}", "x"]
    assert given[0]["url"] == "db://me:p%40ss%2Fword@host/"
    assert "word" not in repr(given[0])


def telling(name, operand):
    raise ValueError(f"cannot log in with {dict(operand)}")


@pytest.mark.parametrize(
    "keys",
    [
        {"factory": telling, "operand": {"key": "${KEY}"}},
        {"factory": telling, "operand": {"password": "sesame"}},
        {"factory": telling, "operand": {"url": "db://me:sesame@host"}},
        {"factory": "${KEY}"},
        {"factory": "folder", "operand": {"directory": "${KEY}"}},
        {"type": "jdbc", "jdbcUrl": "jdbc:nothing:${KEY}"},
        {"tables": [{"name": "t", "sql": "SELECT x, '${KEY}'"}]},
        {"tables": [{"name": "t", "sql": "SELECT ${KEY}"}]},
    ],
)
def test_no_secret_is_in_an_error_or_its_causes(monkeypatch, keys):
    monkeypatch.setenv("KEY", "sesame")
    error = failure({"schemas": [{"name": "a", **keys}]})
    assert "sesame" not in "".join([repr(error), *traceback.format_exception(error)]).lower()


@pytest.mark.parametrize("text", ["{jdbcPassword: 'sesame' oops}", "jdbcPassword: *sesame"])
def test_a_syntax_error_quotes_no_password(text):
    assert "sesame" not in str(failure(f"inline:{text}"))


class RefusingSchema(Schema):
    def __init__(self, name, operand):
        self.login = operand["login"]

    def tables(self):
        raise ValueError(f"cannot log in with {self.login}")


class RefusingTable(ScannableTable):
    row_type = row_type(a=int)

    def __init__(self, name, operand):
        self.source = RefusingSchema(name, operand)

    def scan(self):
        yield (1,)
        self.source.tables()


@pytest.mark.parametrize("table", ["a.t", "b.t"])
@pytest.mark.parametrize("fetch", [list, Cursor.fetchall, Cursor.to_arrow])
def test_no_password_is_in_an_error_of_a_later_query(monkeypatch, engine, table, fetch):
    monkeypatch.setenv("DB_PASSWORD", "sesame")
    made = {
        "factory": lambda *given: RefusingSchema(*given),
        "operand": {"login": "${DB_PASSWORD}"},
    }
    as_table = {**made, "factory": lambda *given: RefusingTable(*given)}
    schemas = [{"name": "a", "tables": [{"name": "t", **as_table}]}, {"name": "b", **made}]
    with pytest.raises(OperationalError, match=r"cannot log in with \*\*\*") as caught:
        fetch(connect({"schemas": schemas}, engine=engine).execute(f"SELECT * FROM {table}"))
    assert "sesame" not in "".join([repr(caught.value), *traceback.format_exception(caught.value)])
