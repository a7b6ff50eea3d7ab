"""Schemas, views, functions, rows and users' factories."""

import datetime
import json
from decimal import Decimal

import pytest

from relbuilder import ProgrammingError, Schema, connect

SCHOOL = """
from collections.abc import Iterator
from relbuilder import Schema, SchemaFactory, TableFactory

class School(Schema):
    def __init__(self, names):
        self.names = names

    def tables(self):
        return {"Student": [{"name": name} for name in self.names]}

class Factory(SchemaFactory):
    def create(self, name, operand):
        return School([name, operand["baseDirectory"].name, *operand["pupils"]])

class Range(TableFactory):
    def create(self, name, operand):
        return {"n": range(operand["count"])}

def twice(x: int) -> int:
    return 2 * x

def upto(n: int) -> Iterator[int]:
    return iter(range(n))

class Plus:
    def eval(self, x: int, y: int) -> int:
        return x + y

    @staticmethod
    def minus(x: int, y: int) -> int:
        return x - y

class Product:
    def init(self):
        return 1

    def add(self, state, value: int):
        return state * value

    def result(self, state) -> int:
        return state

def longest(words: list[str]) -> str:
    return max(words, key=len)
"""


@pytest.fixture
def opened(write):
    write(SCHOOL, "school.py")

    def opened(*schemas):
        return connect(write(json.dumps({"defaultSchema": "s", "schemas": schemas})))

    return opened


def rows(db, sql):
    return db.execute(sql).fetchall()


def test_factories_beside_the_model_get_their_operands(opened):
    table = {"name": "r", "type": "custom", "factory": "school:Range", "operand": {"count": 2}}
    db = opened(
        {"name": "s", "factory": "school.Factory", "operand": {"pupils": ["Al"]}, "tables": [table]}
    )
    assert rows(db, "SELECT * FROM student") == [("s",), ("home",), ("Al",)]
    assert rows(db, "SELECT * FROM r") == [(0,), (1,)]


def test_two_models_each_get_the_module_beside_them(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "own.py").write_text(f"def f() -> str: return {name!r}")
        (tmp_path / name / "m.json").write_text(
            "{schemas: [{name: 's', functions: [{className: 'own.f'}]}]}"
        )
        assert rows(connect(tmp_path / name / "m.json"), "SELECT s.f()") == [(name,)]


def test_an_import_that_fails_inside_a_module_is_told(opened, write):
    write("import a_missing_library", "broken.py")
    with pytest.raises(ProgrammingError, match=r"factory: ModuleNotFoundError.*a_missing_library"):
        opened({"name": "s", "factory": "broken.Factory"})


def test_a_factory_is_found_by_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "academy_plugin.py").write_text(SCHOOL)
    (info := tmp_path / "academy-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: academy\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[relbuilder.factories]\nacademy = academy_plugin:Factory"
    )
    monkeypatch.syspath_prepend(tmp_path)
    db = connect({"schemas": [{"name": "s", "factory": "academy", "operand": {"pupils": []}}]})
    assert rows(db, "SELECT COUNT(*) FROM s.student") == [(2,)]
    with pytest.raises(ProgrammingError, match='did you mean "academy"'):
        connect({"schemas": [{"name": "s", "factory": "acadmy"}]})


@pytest.mark.parametrize(
    ("function", "sql", "value"),
    [
        ({"name": "dbl", "className": "school.twice"}, "SELECT dbl(4)", 8),
        ({"className": "school", "methodName": "twice"}, "SELECT s.twice(4)", 8),
        ({"name": "my_plus", "className": "school.Plus"}, "SELECT my_plus(1, 2)", 3),
        ({"name": "m", "className": "school.Plus", "methodName": "minus"}, "SELECT m(1, 2)", -1),
        ({"className": "school.Plus", "methodName": "*"}, "SELECT eval(minus(5, 2), 1)", 4),
        ({"className": "school.upto"}, "SELECT COUNT(*) FROM TABLE(upto(3))", 3),
        ({"name": "p", "className": "school.Product"}, "SELECT p(x) FROM (VALUES 3, 4) t(x)", 12),
        (
            {"className": "school.longest", "aggregate": True},
            "SELECT longest(x) FROM (VALUES 'a', 'bc') t(x)",
            "bc",
        ),
    ],
)
def test_functions(opened, function, sql, value):
    assert rows(opened({"name": "s", "functions": [function]}), sql) == [(value,)]


def test_the_path_brings_functions_of_another_schema(opened):
    library = {"name": "lib", "functions": [{"className": "school.twice"}]}
    assert rows(opened({"name": "s", "path": [["lib"]]}, library), "SELECT twice(2)") == [(4,)]
    with pytest.raises(ProgrammingError, match=r"(?i)twice"):
        opened({"name": "s"}, library).execute("SELECT twice(2)")


def test_views_read_their_own_schema_or_their_path_in_any_order(opened):
    views = [
        {"name": "first", "type": "view", "sql": ["SELECT MIN(who) -- the least", "FROM names"]},
        {"name": "names", "sql": "SELECT name FROM staff", "path": ["shop"], "columns": ["who"]},
    ]
    shop = {"name": "shop", "factory": "folder", "operand": {"directory": "shop"}}
    db = opened({"name": "s", "schemas": [{"name": "inner", "tables": views}]}, shop)
    db.rollback()
    assert rows(db, 'SELECT * FROM s."inner"."first"') == [("Ada",)]


@pytest.mark.parametrize(("cache", "expected"), [(True, [1, 1]), (False, [1, 2])])
def test_a_schema_that_is_not_cached_is_read_for_each_statement(cache, expected):
    data = [{"a": 1}]

    class Changing(Schema):
        def tables(self):
            return {"t": list(data)}

    db = connect({"schemas": [{"name": "s", "factory": lambda *_: Changing(), "cache": cache}]})
    counts = []
    for _ in expected:
        counts += db.execute("SELECT COUNT(*) FROM s.t").fetchone()
        data.append({"a": 2})
    assert counts == expected


def test_a_model_that_fails_closes_what_it_opened():
    closed = []

    class Held(Schema):
        def close(self):
            closed.append(True)

    with pytest.raises(ProgrammingError):
        connect({"schemas": [{"name": "a", "factory": lambda *_: Held()}, {"name": "b", "x": 1}]})
    assert closed == [True]


def rows_in_yaml(operand):
    table = f"{{name: t, factory: rows, operand: {operand}}}"
    return rows(connect(f"inline:schemas: [{{name: s, tables: [{table}]}}]"), "SELECT * FROM s.t")


def test_rows_take_their_declared_types():
    assert rows_in_yaml("""{
        columns: [{name: d, type: DATE}, 'n:DECIMAL(22, 20)', 'id:VARCHAR', 'k:int', 'a:INT ARRAY'],
        rows: [[2024-02-29, 0.12345678901234567891, 7, '8', [1]], {N: 1.1}]}""") == [
        (datetime.date(2024, 2, 29), Decimal("0.12345678901234567891"), "7", 8, [1]),
        (None, Decimal("1.1"), None, None, None),
    ]


def test_yaml_words_and_codes_stay_text():
    assert rows_in_yaml("{rows: [{land: NO, zip: 010, at: 12:30, n: 1e3, ok: true, no: ~}]}") == [
        ("NO", "010", "12:30", 1000.0, True, None)
    ]


def test_yaml_anchors_and_merges(home):
    db = connect("""inline:
schemas:
- &first {name: a, factory: folder, operand: {directory: home/shop}}
- {<<: *first, name: b}
""")
    assert rows(db, "SELECT COUNT(*) FROM a.staff, b.shops") == [(6,)]


@pytest.mark.parametrize("dialect", [None, "calcite"])
def test_a_file_joins_rows_on_text_and_a_number(write, engine, dialect):
    write("ID:VARCHAR,NAME:VARCHAR\n1,Ada\n2,Ben\n", "people.csv")
    model = write("""{defaultSchema: 'S', schemas: [{name: 'S', tables: [
        {name: 'PEOPLE', factory: 'file', operand: {file: 'people.csv'}},
        {name: 'MARKS', factory: 'rows', operand: {columns: ['ID:int', 'MARK'], rows: [[2, 9]]}}
    ]}]}""")
    sql = "SELECT name, mark FROM people p LEFT JOIN marks m ON p.id = m.id ORDER BY name"
    assert rows(connect(model, dialect=dialect, engine=engine), sql) == [("Ada", None), ("Ben", 9)]
