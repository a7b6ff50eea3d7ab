"""Materializations and lattices in a model, and the folder that keeps them."""

import pytest

from relbuilder import ProgrammingError, connect

TOTALS = "SELECT town, SUM(qty) AS qty FROM sale JOIN shop ON shop = id GROUP BY town"
STAR = 'SELECT 1 FROM "S"."SALE" AS "s" JOIN "S"."SHOP" AS "t" ON "s"."SHOP" = "t"."ID"'
EXPECTED = [("Ely", 3), ("Rye", 7)]


@pytest.fixture
def opened(tmp_path):
    (tmp_path / "SALE.csv").write_text("SHOP,QTY\n1,1\n1,2\n2,3\n2,4\n")
    (tmp_path / "SHOP.csv").write_text("ID,TOWN\n1,Ely\n2,Rye\n")
    (tmp_path / "THEIRS.csv").write_text("TOWN,QTY\nEly,30\nRye,70\n")

    def open_model(dialect=None, **keys):
        schema = {"name": "S", "factory": "folder", "operand": {"directory": tmp_path}, **keys}
        root = {"defaultSchema": "S", "materializationFolder": tmp_path / ".views"}
        return connect({**root, "schemas": [schema]}, dialect=dialect)

    return open_model


def totals(db):
    return sorted(db.execute(TOTALS).fetchall())


def moments(db):
    return {name: view.copy.sources.moment for name, view in db.materializations.items()}


@pytest.mark.parametrize("dialect", [None, "calcite"])
def test_a_materialization_is_filled_once(opened, tmp_path, dialect):
    keys = {"dialect": dialect, "materializations": [{"view": "V", "table": "T", "sql": TOTALS}]}
    db = opened(**keys)
    db.rollback()
    assert "[[S, T]]" in str(db.optimize(TOTALS))
    assert totals(db) == sorted(db.execute("SELECT * FROM v").fetchall()) == EXPECTED
    assert moments(opened(**keys)) == moments(db)
    (tmp_path / "SALE.csv").write_text("SHOP,QTY\n1,5\n")
    again = opened(**keys)
    assert totals(again) == [("Ely", 5)]
    assert again.materializations["S.T"].obstacle == ""


def test_tiles_with_no_lattice_declared(opened):
    db = opened(autoLattice=True)
    assert totals(db) == EXPECTED
    assert db.execute("SELECT SUM(qty) FROM sale").fetchall() == [(10,)]
    (name,) = db.materializations
    assert name.split(".")[1] in str(db.optimize(TOTALS))


def test_tiles_follow_the_model_and_the_files(opened, tmp_path):
    def listing(column):
        lattice = {"name": "star", "sql": STAR, "algorithm": True, "dimensions": ["QTY"]}
        return opened(lattices=[lattice | {"tiles": [{"dimensions": [column]}]}])

    listing("SHOP")
    db = listing("TOWN")
    (tmp_path / "SHOP.csv").write_text("SIZE,ID,TOWN\n5,1,Ely\n6,2,Rye\n")
    assert totals(db) == EXPECTED
    db.lattices["star"].refresh()
    for each in (db, listing("TOWN")):
        listed = [x for x in each.lattices["star"].tiles if x.origin == "listed"]
        assert [(x.dimensions, x.obstacle) for x in listed] == [(("TOWN",), "")]


def test_a_changed_definition_replaces_the_stored_view(opened):
    opened(materializations=[{"view": "V", "sql": "SELECT MAX(qty) FROM sale"}])
    db = opened(materializations=[{"view": "V", "sql": "SELECT MIN(qty) FROM sale"}])
    assert db.execute("SELECT * FROM v").fetchall() == [(1,)]


def test_a_table_that_someone_else_fills_needs_their_word(opened, tmp_path):
    theirs = {"view": None, "table": "THEIRS", "sql": TOTALS}
    db = opened(materializations=[theirs])
    assert totals(db) == EXPECTED
    assert any("someone else fills THEIRS" in step.rule for step in db.trace(TOTALS))
    assert totals(opened(materializations=[theirs | {"maxStaleness": 0}])) == EXPECTED
    db = opened(materializations=[theirs | {"maxStaleness": "2 hours"}])
    assert totals(db) == [("Ely", 30), ("Rye", 70)]
    (tmp_path / "SALE.csv").write_text("SHOP,QTY\n1,5\n")
    assert totals(db) == [("Ely", 5)]


@pytest.mark.parametrize("dialect", [None, "calcite"])
@pytest.mark.parametrize(
    ("keys", "origin"),
    [
        ({}, "auto"),
        ({"auto": False, "tiles": [{"dimensions": [["t", "TOWN"], "SHOP"]}]}, "listed"),
        ({"auto": False, "algorithm": True, "algorithmMaxMillis": 60_000}, "recommended"),
        ({"auto": False, "workload": [TOTALS], "rowCountEstimate": 4}, "recommended"),
    ],
)
def test_tiles_are_built_once(opened, dialect, keys, origin):
    measures = [{"agg": "count"}, {"agg": "sum", "args": "QTY"}]
    lattice = {"name": "star", "sql": [STAR], "defaultMeasures": measures, **keys}
    db = opened(dialect, lattices=[lattice])
    assert totals(db) == EXPECTED
    again = opened(dialect, lattices=[lattice])
    assert f"star${origin}$" in str(again.optimize(TOTALS))
    assert totals(again) == EXPECTED
    assert moments(again) == moments(db)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sql": TOTALS}, r'\[0\]: "view" or "table" is missing'),
        ({"view": "V", "sql": "SELECT qyt FROM sale"}, r'\[0\].sql: no column "qyt"'),
        ({"view": "SALE", "sql": TOTALS}, r'\[0\].view: "SALE" exists'),
        ({"view": "V", "sql": TOTALS, "maxStaleness": "soon"}, r"maxStaleness: .* length of time"),
        ({"table": "THEIRS", "sql": "SELECT 1", "maxStaleness": 5}, r"1 column\(s\), and THEIRS"),
    ],
)
def test_mistakes_in_a_materialization(opened, keys, message):
    with pytest.raises(ProgrammingError, match=message):
        opened(materializations=[keys])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sql": "SELECT 1 FROM sale, shop"}, r"lattices\[0\].sql: nothing joins SHOP"),
        ({"tiles": [{"dimensions": ["TOWN", "TWON"]}]}, r"tiles\[0\].dimensions\[1\]: no column"),
        ({"tiles": [{"dimension": []}]}, 'did you mean "dimensions"'),
        ({"defaultMeasures": [{"agg": "sum", "args": ["X"]}]}, r"Measures\[0\].args\[0\]: no col"),
        ({"defaultMeasures": [{"agg": "abs", "args": "QTY"}]}, r"Measures\[0\]: .* not a measure"),
        ({"rowCountEstimate": "many"}, "rowCountEstimate: expected a number"),
        ({"workload": ["SELECT * FROM nowhere"]}, r"workload\[0\]: no table"),
    ],
)
def test_mistakes_in_a_lattice(opened, keys, message):
    with pytest.raises(ProgrammingError, match=message):
        opened(lattices=[{"name": "star", "sql": STAR, **keys}])
