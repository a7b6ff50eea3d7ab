"""Calcite's factories for files, in their three flavors."""

import json

import pytest

from relbuilder import NotSupportedError, connect

ADAPTER = "org.apache.calcite.adapter"
FLAVORS = ["SCANNABLE", "filterable", "TRANSLATABLE"]
QUERIES = [
    "SELECT * FROM staff",
    "SELECT town, id, id + 1 FROM staff WHERE shop = 20 AND name LIKE 'B%'",
    "SELECT COUNT(*) FROM staff WHERE since IS NULL OR id IN (1, 7)",
    "SELECT id FROM staff WHERE since BETWEEN DATE '2002-01-01' AND DATE '2009-01-01'",
    "SELECT s.name, COUNT(*) FROM staff e JOIN shops s USING (shop) GROUP BY s.name",
    "SELECT name, (SELECT MAX(id) FROM staff e WHERE e.shop = s.shop) FROM shops s",
]


@pytest.fixture
def opened(write):
    def opened(operand, factory="csv.CsvSchemaFactory", **settings):
        schema = {"name": "S", "factory": f"{ADAPTER}.{factory}", "operand": operand}
        return connect(write(json.dumps({"defaultSchema": "S", "schemas": [schema]})), **settings)

    return opened


@pytest.mark.parametrize("dialect", [None, "calcite"])
@pytest.mark.parametrize(
    ("flavor", "plan"),
    [
        (
            "SCANNABLE",
            "EnumerableCalc(expr#0..4=[{inputs}], NAME=[$t1])\n"
            "  EnumerableTableScan(table=[[S, STAFF]])",
        ),
        ("FILTERABLE", "BindableTableScan(table=[[S, STAFF]], projects=[[1]])"),
        ("TRANSLATABLE", "CsvTableScan(table=[[S, STAFF]], fields=[[1]])"),
    ],
)
def test_each_flavor_has_its_plan(opened, flavor, plan, dialect):
    db = opened({"directory": "shop", "flavor": flavor}, dialect=dialect)
    assert db.execute("explain plan for select name from staff").fetchone()[0].strip() == plan


@pytest.mark.parametrize("flavor", FLAVORS[1:])
def test_every_flavor_gives_the_same_rows(opened, flavor, engine):
    plain = opened({"directory": "shop"}, engine="python")
    db = opened({"directory": "shop", "flavor": flavor}, engine=engine)
    for sql in QUERIES:
        assert sorted(db.execute(sql)) == sorted(plain.execute(sql)) != []
    assert db.execute("SELECT name FROM staff WHERE id = ?", [2]).fetchall() == [("Ben",)]


@pytest.mark.parametrize(
    ("flavor", "scan"), [("SCANNABLE", "DuckDBTableScan"), ("TRANSLATABLE", "CsvTableScan")]
)
def test_a_large_file_keeps_its_flavor(opened, home, flavor, scan):
    lines = "".join(f"{i},name number {i % 7}\n" for i in range(60_000))
    (home / "shop/big.csv").write_text("a:int,b:string\n" + lines)
    db = opened({"directory": "shop", "flavor": flavor})
    assert scan in str(db.optimize("SELECT b, SUM(a) FROM big GROUP BY b"))


def test_empty_text_is_null_only_to_our_own_factories(opened, home, engine):
    (home / "shop/bare.csv").write_text("n,t\n1,\n,x\n")
    calcite = opened({"directory": "shop"}, engine=engine)
    assert calcite.execute("SELECT * FROM bare").fetchall() == [(1, ""), (None, "x")]
    ours = connect(home / "shop", engine=engine)
    assert ours.execute("SELECT * FROM bare").fetchall() == [(1, None), (None, "x")]


def test_a_table_takes_the_readers_options_and_column_types(write):
    write("day|code\n01/02/2024|7\n", "days.txt")
    table = {
        "name": "t",
        "factory": f"{ADAPTER}.csv.CsvTableFactory",
        "operand": {"file": "days.txt", "separator": "|", "dateFormat": "%d/%m/%Y"},
        "columns": [{"name": "code", "type": "VARCHAR"}],
    }
    db = connect(write(json.dumps({"schemas": [{"name": "s", "tables": [table]}]})))
    assert db.execute('SELECT MONTH("day"), code FROM s.t').fetchall() == [(2, "7")]


def test_the_file_adapter_lists_tables_by_url(opened, home):
    tables = [
        {"name": "A", "url": "file:shop/SHOPS.csv"},
        {"name": "B", "url": (home / "shop/STAFF.csv.gz").as_uri()},
    ]
    db = opened({"tables": tables}, "file.FileSchemaFactory")
    assert db.execute("SELECT COUNT(*) FROM a, b").fetchall() == [(6,)]
    with pytest.raises(NotSupportedError, match=r"tables\[0\].url: only local files"):
        opened({"tables": [{"name": "A", "url": "http://localhost/a"}]}, "file.FileSchemaFactory")
