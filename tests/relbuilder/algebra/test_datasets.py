"""RelaX's data-set files load as tables."""

import datetime
from decimal import Decimal

import pytest

from relbuilder import OperationalError, ProgrammingError, connect
from relbuilder.algebra import read_datasets

TEXT = """\
-- Two groups.
group: Orchard
description[[ Trees, and
what they *bore*. ]]
description@de: Bäume
category@en: Farming
exampleSql - { SELECT * FROM Tree }
exampleRelAlg - {
  Tree ⋈ {kind
  pear}
}

Tree = {
id:number, kind:string, planted:date
1, pear, 2019-3-30

2; 'crab apple'; null
}
Crop = { Crop.id  kg   sold   code
         1        2.5  true   '007'
         1        40   FALSE  "0 8"
}
Pears = π id
        σ kind = 'pear' (Tree)

group: Empty
Nothing = { a:number, b:boolean }
"""


def rows(db, text):
    return db.execute(db.algebra(text)).fetchall()


def test_groups_have_their_descriptions_and_examples():
    orchard, empty = read_datasets(TEXT)
    assert (orchard.name, orchard.category) == ("Orchard", "Farming")
    assert orchard.description == "Trees, and\nwhat they *bore*."
    assert orchard.headers["description@de"] == "Bäume"
    assert orchard.sql_examples == ["SELECT * FROM Tree"]
    assert orchard.algebra_examples == ["Tree ⋈ {kind\n  pear}"]
    assert (orchard.tables, empty.tables) == (["Tree", "Crop", "Pears"], ["Nothing"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_editors_save_it(tmp_path, encoding, engine):
    path = tmp_path / "orchard.txt"
    text = TEXT.replace("π", "pi").replace("σ", "sigma").replace("⋈", "join")
    path.write_text(text, encoding, newline="\r\n")
    db = connect(engine=engine)
    assert db.load_dataset(str(path)).headers["description@de"] == "Bäume"
    assert rows(db, "τ id Tree") == [
        (1, "pear", datetime.date(2019, 3, 30)),
        (2, "crab apple", None),
    ]
    assert rows(db, "τ kg (Crop ⋉ Pears)") == [
        (1, Decimal("2.5"), True, "007"),
        (1, 40, False, "0 8"),
    ]


def test_a_group_by_name():
    db = connect()
    db.load_dataset(TEXT, "empty")
    assert rows(db, "σ b Nothing") == []
    with pytest.raises(ProgrammingError, match='did you mean "Orchard"'):
        db.load_dataset(TEXT, "Orchid")


def test_a_mistake_has_its_line_and_loads_nothing():
    db = connect()
    with pytest.raises(ProgrammingError, match="heavy is not a number") as caught:
        db.load_dataset(TEXT.replace(" 40 ", " heavy "))
    assert (caught.value.at.line, db.catalog.table_names()) == (21, [])


def test_a_missing_file(tmp_path):
    with pytest.raises(OperationalError, match="cannot read"):
        connect().load_dataset(tmp_path / "none.txt")


def test_names_that_differ_only_in_case():
    db = connect()
    db.load_dataset("group: g\nR = {a\n1}\nr = {a\n2}")
    assert (rows(db, "R"), rows(db, "r")) == ([(1,)], [(2,)])


def test_text_whose_lines_end_in_carriage_returns():
    assert connect().load_dataset(TEXT.replace("\n", "\r")).tables == ["Tree", "Crop", "Pears"]
