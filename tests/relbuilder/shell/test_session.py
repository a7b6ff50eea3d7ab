"""Commands, algebra and sources, as -c, a script and a pipe give them."""

import io
import json
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import pytest

from relbuilder import row_formats
from relbuilder.shell import main

MODEL = {
    "version": "1.0",
    "defaultSchema": "ZOO",
    "schemas": [
        {
            "name": "ZOO",
            "type": "custom",
            "factory": "org.apache.calcite.adapter.csv.CsvSchemaFactory",
            "operand": {"directory": "zoo"},
            "tables": [{"name": "HEAVY", "type": "view", "sql": "SELECT * FROM pets WHERE kg > 9"}],
        }
    ],
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "zoo").mkdir()
    (tmp_path / "zoo/PETS.csv").write_text("NAME,KG\nRex,31\nTom,4\nTom,5\n")
    (tmp_path / "model.json").write_text(json.dumps(MODEL))

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        return main(arguments), *capsys.readouterr()

    return run


@pytest.fixture
def rows(run):
    """The words that a run prints as CSV, which must succeed."""

    def rows(*arguments, stdin=""):
        code, out, err = run("--format", "csv", *arguments, stdin=stdin)
        assert (code, err) == (0, "")
        return out.split()

    return rows


def test_a_session_from_sqlline(run, snapshot):
    session = """\
!connect jdbc:calcite:model=model.json admin admin
!tables
!columns heavy
SELECT name, COUNT(*)
FROM pets GROUP BY name ORDER BY name;
explain plan without implementation for select name from pets;
!set outputformat vertical
VALUES ('a', 1);
!quit
SELECT 'never';
"""
    code, out, err = run(stdin=session)
    assert (code, err) == (0, "")
    assert out == snapshot


@pytest.mark.parametrize(
    "source",
    ["model.json", "jdbc:calcite:model=model.json", f"inline:{json.dumps(MODEL)}", "zoo"],
    ids=["file", "url", "inline", "folder"],
)
def test_a_model_or_a_folder_opens_as_an_argument_or_by_connect(source, rows):
    query = "SELECT SUM(kg) AS n FROM pets"
    assert rows(source, "-c", query) == ["n", "40"]
    assert rows("-c", f"!connect {source} admin admin\n{query}") == ["n", "40"]


def test_other_kinds_of_source(rows, tmp_path):
    (tmp_path / "toys.json").write_text('[{"version": 1}]')
    (tmp_path / "course.txt").write_text("group: A\nR = {a\n1\n}\ngroup: B\nR = {a\n2\n}\n")
    (tmp_path / "setup.sql").write_text("CREATE TABLE t AS VALUES (3);", encoding="utf-16")
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.execute("CREATE TABLE t AS SELECT CAST(4 AS INT) AS a")
    assert rows("toys.json", "-c", "toys") == ["version", "1"]
    assert rows("course.txt", "-c", "R") == ["a", "1"]
    assert rows("course.txt", "--group", "B", "-c", "R") == ["a", "2"]
    assert rows("setup.sql", stdin="SELECT * FROM t")[1:] == ["3"]
    assert rows("old.db", "-c", "t") == ["a", "4"]
    assert rows("zoo/*.csv", "-c", "SELECT COUNT(*) AS n FROM zoo") == ["n", "3"]
    assert rows("-c", "!load x=toys.json\nx") == ["version", "1"]


def test_plain_sql_prints_its_last_rows_and_a_script_prints_all(rows, tmp_path):
    text = "SELECT 1 AS a; SELECT 2 AS b"
    (tmp_path / "report.sql").write_text(text)
    assert rows("-c", text) == rows(stdin=text) == ["b", "2"]
    for arguments in (["--all", "-c", text], ["report.sql"], ["-f", "report.sql"]):
        assert rows(*arguments, stdin="not read") == ["a", "1", "b", "2"]
    assert rows("-c", "!run report.sql") == ["a", "1", "b", "2"]


@pytest.mark.parametrize(
    ("dialect", "text", "value"),
    [
        ("default", "SELECT 'a;\n!quit' /* ; */ AS v -- it's;\n;", "a;\n!quit"),
        ("default", 'SELECT "a;" AS v FROM (SELECT \';\' AS "a;")\n!quit', ";"),
        ("mysql", r"SELECT 'a\';' AS v; # it's the end", "a';"),
        ("default", "/* /* ; */ */ SELECT 1 AS v; /* /* */ */", 1),
        ("postgres", "SELECT $x$';$x$ AS v;", "';"),
        ("default", "π v ({ n; v\n 1; ';' });", ";"),
        ("default", "γ n; count(*) → v ({ n\n 7 })\n!quit", 1),
        ("default", "σ\n!(v = 1) ({ v\n 1\n 2 })", 2),
    ],
)
def test_only_a_bare_semicolon_or_a_command_ends_an_entry(dialect, text, value, run):
    code, out, err = run("--dialect", dialect, "--format", "json", "-c", text)
    assert (code, err) == (0, "")
    assert [row["v"] for row in json.loads(out)] == [value]


def test_algebra_has_sets_unless_bags_are_asked_for(rows, engine):
    query = "π name (σ kg < 9 (pets))"
    assert rows("zoo", "--engine", engine, "-c", query) == ["NAME", "Tom"]
    assert rows("zoo", "--bags", "-c", query) == ["NAME", "Tom", "Tom"]
    assert rows("zoo", "-c", f"!bags on\n{query}") == ["NAME", "Tom", "Tom"]


def test_definitions_last_for_the_session(rows):
    radb = r"Big :- \select_{kg > 9} pets; Names :- \project_{name} Big; Names;"
    assert rows("zoo", "-c", radb) == ["NAME", "Rex"]
    again = "A = σ kg > 9 (pets);\nB = π name (A);\nA = σ kg < 9 (pets);\nuse bags; B"
    assert rows("zoo", "-c", again) == ["NAME", "Tom", "Tom"]
    assert rows("zoo", "-c", "A = pets;\nA = σ kg = 4 (pets)\nπ kg (A)") == ["KG", "4"]


@pytest.mark.parametrize("form", ["sql", "algebra", "translate words"])
def test_a_translation_can_be_run(form, run, rows):
    query = "SELECT kg FROM pets p\nWHERE kg > (SELECT MIN(kg) FROM pets WHERE name = p.name);"
    code, text, _ = run("zoo", "-c", f"!{form} {query}")
    assert code == 0
    assert rows("zoo", stdin=text)[1:] == ["5"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("plan", "LogicalProject(NAME=[$0])\n  LogicalFilter(condition=[>($1, 9)])"),
        ("optimize", "EnumerableTableScan"),
        ("trace", ". choose_physical_plan\nEach operator"),
        ("steps", "3. LogicalProject"),
        ("stages", "5. What runs"),
        ("python", 'b.scan("zoo", "PETS").filter('),
        ("translate postgres", 'FROM zoo."PETS"'),
    ],
)
def test_a_command_shows_its_query_or_else_the_last(command, expected, run):
    query, options = "SELECT name FROM pets WHERE kg > 9", ("zoo", "--engine", "python", "-c")
    code, out, _ = run(*options, f"!{command} {query}")
    assert code == 0
    assert expected in out
    assert run(*options, f"{query};\n!{command}")[1].endswith(out)
    assert run(*options, f"A = σ kg > 9 (pets);\n!{command} π name (A)")[0] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("!tabels", 'did you mean "!tables"'),
        ("!columns pest", 'did you mean "PETS"'),
        ("!outputformat xml", "choose from table"),
        ("!connect", "write !connect URL"),
        ("!plan", "no query yet"),
        ("!run missing.sql", "missing.sql: No such file"),
        ("!run loop.sql", "does loop.sql run itself?"),
        ("!translate klingon pets", 'no dialect "klingon"'),
        ("!timing off\nVALUES 1;\n  SELECT nam FROM pets", "(line 3, column 10)"),
        ("A = pets;\n!plan π nam (A)", "(line 2, column 9)"),
        ("SELECT CAST('\x1b[2J' AS INT)", "\\x1b[2J"),
    ],
)
def test_an_error_stops_the_input(text, message, run, tmp_path):
    (tmp_path / "loop.sql").write_text("!run loop.sql")
    code, out, err = run("zoo", "-c", f"{text};\nSELECT 'never'")
    assert code == 1
    assert message in err
    assert "never" not in out


def test_connect_passes_a_login_to_the_database_and_never_shows_it(run, postgres_url):
    login, _, server = postgres_url.removeprefix("postgresql://").partition("@")
    user, password = login.split(":")
    command = f"!connect jdbc:postgresql://{server} {user} %s\nSELECT * FROM nothing"
    assert 'no table "nothing"' in run("-c", command % password)[2]
    code, _, err = run("-c", command % "s3cr@t/x")
    assert code == 1
    assert "authentication failed" in err
    assert "s3cr" not in err


def test_plain_sql_imports_nothing_of_the_prompt_or_of_algebra():
    code = """if True:
        import sys
        from relbuilder.shell import main
        main(["-c", "SELECT 1"])
        print({"prompt_toolkit", "rich", "pygments", "lark", "duckdb"} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("format", ["table", "vertical", "csv", "json", "jsonl"])
def test_a_stream_prints_each_row_as_it_comes(format, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("word\nfirst\n")
    factory = "relbuilder.streams.factory.FileStreamFactory"
    table = {"name": "log", "type": "custom", "factory": factory, "operand": {"file": str(log)}}
    model = json.dumps({"schemas": [{"name": "s", "tables": [table]}]})
    arguments = f"inline:{model}", "--format", format, "-c", "SELECT STREAM word FROM s.log"
    command = [sys.executable, "-m", "relbuilder", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("first" in line for line in process.stdout)
            with log.open("a") as file:
                file.write("second\n")
            assert any("second" in line for line in process.stdout)
        finally:
            process.kill()


def test_a_table_is_laid_out_a_page_at_a_time():
    lines = row_formats.as_table(["n"], [(1,), (2,), (3,), (4,), (500,)], page_rows=2)
    assert list(lines) == ["n", "-", "1", "2", "3", "4", "", "  n", "---", "500", "(5 rows)"]
    tracemalloc.start()
    rows = ((f"{n:1000}",) for n in range(5000))
    count = sum(1 for _ in row_formats.as_table(["text"], rows, page_rows=100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5003
    assert peak < 1_000_000


@pytest.mark.parametrize(
    "query",
    [
        "SELECT genre FROM book WHERE title <> 'a;b'",
        "SELECT DISTINCT genre, count(*) AS n FROM book GROUP BY genre",
        "SELECT 1 FROM book b WHERE price = (SELECT max(price) FROM book WHERE genre = b.genre)",
        "SELECT name FROM author WHERE born NOT IN (SELECT published FROM book)",
        "SELECT * FROM (VALUES (1, 'x'), (2, 'y')) t(a, b)",
        "author cross join pi title (book)",
    ],
)
def test_its_latex_reads_back(run, rows, query):
    latex = run("--sample", "-c", f"!latex {query}")[1]
    wanted = rows("--sample", "-c", query)
    assert sorted(rows("--sample", stdin=latex)) == sorted(wanted)
    assert sorted(rows("--sample", stdin=f"{latex}; VALUES (7)")) == sorted(
        [*wanted, "EXPR$0", "7"]
    )


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_script_has_any_line_ends(rows, tmp_path, end):
    lines = ["!bags on", "A = {a", "1}", "B = {a", "1};", "A -- and", "∪ B", "!bags off", "B;"]
    (tmp_path / "script.ra").write_bytes(end.join(lines).encode())
    assert rows("script.ra") == ["a", "1", "1", "a", "1"]
