import csv
import io
import json
import os
import subprocess
import sys
from decimal import Decimal

import pytest

from relbuilder.shell import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pets.csv").write_text("name,kg\nRex,31.50\n東京,\n", encoding="utf-8")
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def test_the_demo_shows_one_plan_from_both_doors_and_its_rows(run, engine):
    code, out, _ = run("demo", "--engine", engine)
    assert code == 0
    assert "plan == db.plan(sql): True" in out
    assert "LogicalJoin" in out
    assert "mystery      3     4" in out


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("table", "name     kg\n----  -----\nRex   31.50\n東京   NULL\n(2 rows)\n"),
        ("csv", "name,kg\nRex,31.50\n東京,\n"),
        ("json", '[\n  {"name": "Rex", "kg": 31.50},\n  {"name": "東京", "kg": null}\n]\n'),
    ],
)
def test_a_file_is_a_table(format, expected, run):
    assert run("pets.csv", "-c", "SELECT * FROM pets", "--format", format) == (0, expected, "")


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no paths here")
def test_a_script_can_be_a_pipe(run):
    reading, writing = os.pipe()
    with open(reading):
        with open(writing, "w", encoding="utf-8") as pipe:
            pipe.write("SELECT 'é' AS a")
        assert run("-f", f"/dev/fd/{reading}", "--format", "csv") == (0, "a\né\n", "")


def test_sql_comes_from_standard_input_and_the_last_rows_are_shown(run, monkeypatch):
    script = "\ufeffCREATE TABLE t (n INT); INSERT INTO t VALUES (7); SELECT n FROM t;"
    monkeypatch.setattr(sys, "stdin", io.StringIO(script))
    assert run("--format", "csv") == (0, "n\n7\n", "")


def test_a_file_can_be_given_a_name_and_options(run, tmp_path):
    (tmp_path / "2024 log.csv").write_text("day\n01/02/2024\n")
    arguments = "log=2024 log.csv", "-c", "SELECT * FROM log", "--format", "csv"
    assert "date_format='%d/%m/%Y'" in run(*arguments)[2]
    assert run(*arguments, "--csv", "date_format=%d/%m/%Y") == (0, "day\n2024-02-01\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pets.csv", "-c", "SELECT nam FROM pets"], 'did you mean "name"'),
        (["pets.csv", "-c", "SELECT kg / 0 FROM pets"], "zero"),
        (["cats.csv", "-c", "SELECT 1"], "cats.csv: No such file"),
        (["pets.csv", "./pets.csv", "-c", "SELECT 1"], "NAME=FILE"),
        (["pets.csv", "--csv", "skp=1", "-c", "SELECT 1"], 'did you mean "skip"'),
        (["-c", " "], "no SQL"),
    ],
)
def test_an_error_goes_to_standard_error(arguments, message, run):
    code, out, err = run(*arguments)
    assert (code, out) == (1, "")
    assert message in err


def test_csv_keeps_text_as_it_is(run):
    texts = ['a,"b"', "two\nlines", "+49 30 1234", "-", " x;=1"]
    listed = ", ".join(f"'{text}' AS c{n}" for n, text in enumerate(texts))
    _, out, _ = run("--format", "csv", "-c", f"SELECT {listed}, -1 AS n, '' AS e, NULL AS z")
    assert list(csv.reader(io.StringIO(out)))[1] == [*texts, "-1", "", ""]
    assert out.endswith(',-1,"",\n')


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "-2+A1", "+A1"])
def test_csv_neither_writes_a_formula_nor_changes_it_unasked(text, run):
    arguments = "--format", "csv", "-c", f"SELECT '{text}' AS t"
    code, out, err = run(*arguments)
    assert (code, out) == (1, "t\n")
    assert "--formulas" in err
    assert run(*arguments, "--formulas", "keep")[1] == f"t\n{text}\n"
    assert run(*arguments, "--formulas", "escape")[1] == f"t\n'{text}\n"


def test_json_is_valid_and_exact(run):
    sql = """SELECT 12345678901234567890.12 AS d, CAST('NaN' AS DOUBLE) AS d, TRUE AS b,
             ARRAY[DATE '2024-01-02', NULL] AS a"""
    found = json.loads(run("--format", "json", "-c", sql)[1], parse_float=Decimal)
    exact = Decimal("12345678901234567890.12")
    assert found == [{"d": exact, "d0": "nan", "b": True, "a": ["2024-01-02", None]}]
    assert run("--format", "json", "-c", "SELECT 1 WHERE FALSE")[1] == "[]\n"


def test_a_table_does_not_pass_control_characters_to_the_terminal(run):
    assert "\\x1b[2J" in run("-c", "SELECT '\x1b[2J' AS t")[1]


def test_a_reader_that_stops_early_causes_no_traceback():
    sql = "SELECT * FROM book a, book b, book c, book d"
    command = [sys.executable, "-m", "relbuilder", "--sample", "--format", "csv", "-c", sql]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"book_id,title")
        process.stdout.close()
        assert process.stderr.read() == b""
