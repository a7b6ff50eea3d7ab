import csv
import json

import pytest

from relbuilder.shell import main

SHEET = "## 1\n```\nSELECT n FROM t WHERE n > 5\n```\n## 2\n```\nπ n (t)\n```\n"
ANSWERS = {
    "ada/1.py": 'b.scan("t").filter(col("n") >= 6)',
    "ada/2.sql": "SELECT n FROM t",
    "=ben/1.sql": "=1+1 ``` \x1b[2J<b>",
    "=ben/2.sql": "DELETE FROM t",
    "cy.txt": f"-- 1\nSELECT n FROM t WHERE REGEXP_LIKE('{'a' * 60}', '(a+)+b')",
    "dev.ra": "1) σ n ≥ 5 (t)\n2) t",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {f"answers/{name}": text for name, text in ANSWERS.items()}
    files["sheet.md"] = SHEET
    files["t.sql"] = "CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (9)"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    return tmp_path


def test_each_answer_fails_alone(folder, capsys, snapshot):
    reports = ["--report", "r.csv", "--report", "r.json", "--report", "r.md"]
    assert main(["grade", "sheet.md", "answers", "t.sql", "--seconds", "2", *reports]) == 0
    assert capsys.readouterr().out == snapshot
    report = json.loads((folder / "r.json").read_text("utf-8"))
    assert report["scores"] == {"=ben": 0, "ada": 2, "cy": 0, "dev": 1}
    assert report["answers"][0]["answer"] == ANSWERS["=ben/1.sql"]
    with open(folder / "r.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["student"], rows[0]["answer"][:5]) == ("'=ben", "'=1+1")
    assert 'INSERT INTO "t" VALUES (5);' in rows[6]["counterexample"]
    assert "````text\n=1+1 ``` \\x1b[2J<b>\n````" in (folder / "r.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sheet.md", "answers"], 'the reference of exercise 1: no table "t"'),
        (["course", "nowhere"], "no such folder"),
        (["t.md", "answers"], "t.md"),
    ],
)
def test_a_fault_of_the_teachers_stops_it(folder, capsys, arguments, words):
    assert main(["grade", *arguments]) == 1
    assert words in capsys.readouterr().err


def test_a_report_never_replaces_the_sheet(folder):
    with pytest.raises(SystemExit):
        main(["grade", "sheet.md", "answers", "--report", "./sheet.md"])
    assert (folder / "sheet.md").read_text("utf-8") == SHEET
