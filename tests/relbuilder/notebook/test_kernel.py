"""Notebooks, run on a real kernel."""

from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")
pytest.importorskip("ipykernel")

TOUR = Path(__file__).parents[3] / "docs" / "tour.ipynb"


def outputs(notebook, folder, **options):
    """The one output of each cell of code, or None."""
    resources = {"metadata": {"path": str(folder)}}
    nbclient.NotebookClient(notebook, timeout=120, resources=resources, **options).execute()
    found = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    assert all(len(each) <= 1 for each in found), found
    return [each[0] if each else None for each in found]


def test_the_tour_runs(tmp_path):
    notebook = nbformat.read(TOUR, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    _, *shown = outputs(notebook, tmp_path)
    sql, algebra, loans, fetched, plan, physical, steps, trace, grade = (x.data for x in shown)
    assert ">A Field Guide to Fog</td>" in sql["text/html"]
    assert ">Imke Varrel</td>" in algebra["text/html"]
    assert loans["text/html"].count("<tr>") - 1 == fetched["text/plain"].count("(") > 0
    assert "price &gt; 20" in plan["image/svg+xml"]
    assert "HashJoin" in physical["image/svg+xml"]
    assert ">Odo Quill</td>" in steps["text/html"]
    assert "FILTER_INTO_JOIN" in trace["text/html"]
    assert ">Wrong<" in grade["text/html"]
    assert ">20.00</td>" in grade["text/html"]


def test_magics(tmp_path):
    (tmp_path / "my pets.csv").write_text("name\nRex\nRex\n")
    cells = [
        ("import relbuilder\nrelbuilder.connect().plan('VALUES 1')", "<svg"),
        ("%load_ext relbuilder\n%sql SELECT 6 * 7", ">42<"),
        ("%%sql\nCREATE TABLE t (a INT);\nINSERT INTO t VALUES (1), (2);", "2 rows changed"),
        ("%relbuilder 'pets=my pets.csv'\n%algebra pets", "1 row"),
        ("%algebra --bags pets", "2 rows"),
        ("x = 1\n%sql SELECT '{x} $x' -- note", ">{x} $x<"),
        ("%%sql --to found\n-- a comment\nSELECT name FROM pets", "2 rows"),
        ("found.fetchall()", "[('Rex',), ('Rex',)]"),
        ("other = relbuilder.connect()\n%sql --db other pets", "ProgrammingError"),
        ("%sql --plan SELECT * FROM pets", "LogicalTableScan"),
        ("%algebra --stages π name (pets)", "What runs"),
        ("%sql EXPLAIN SELECT * FROM pets", "<pre"),
        ("%sql SELECT nam FROM pets", 'did you mean "name"'),
        ("%sql SELECT CAST(name AS INT) FROM pets", "DataError"),
        ("%%sql --stpes\nVALUES 1", "no option --stpes"),
        ("%sql --db x VALUES 1", "x is not a variable that holds a connection"),
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c, _ in cells])
    for (_, expected), out in zip(
        cells, outputs(notebook, tmp_path, allow_errors=True), strict=True
    ):
        texts = out.get("traceback") or out.get("data", {}).values() or [out.text]
        assert expected in "".join(texts)
        assert "Traceback" not in "".join(texts)
