"""Any text stays text, as the name of a schema, table, view, column or alias, and as a value."""

import csv
import io
import json
import sqlite3
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import pytest

import relbuilder
from relbuilder import Error, InternalError, RelBuilder, connect, to_algebra, to_sql
from relbuilder.shell.command import main

from .. import servers

TEXTS = [
    "a'b\"c`d]e[\\",
    "%s %(x)s % ? $1 :x",
    "{0} {*} {{x} ${y}",
    "l\nm\r\t-- /* ;",
    "É😀ß İ\u2028\u202e.",
    "<b>&amp;\x1b$$ #_^~",
    "n\0l",
]
odd = pytest.mark.parametrize("text", TEXTS)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def fill(db, table, text):
    db.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {quoted(text)} VARCHAR(40))")
    db.execute(f"INSERT INTO {table} VALUES (1, {literal(text)}), (2, ?), (3, 'z')", [text + "!"])


def query(table, text):
    """It gives one row, `(text + text, 1)`, in the columns `text + "1"` and `text + "2"`."""
    name, value = quoted(text), literal(text)
    return f"""
        SELECT {name}.{name} || {value} AS {quoted(text + "1")}, COUNT(*) AS {quoted(text + "2")}
        FROM {table} AS {name} JOIN {table} AS other ON {name}.id = other.id
        WHERE other.{name} IN ({value}, 'y') GROUP BY {name}.{name} ORDER BY 1"""


def check(cursor, text):
    assert [tuple(row) for row in cursor.fetchall()] == [(text + text, 1)]
    assert [column[0] for column in cursor.description] == [text + "1", text + "2"]


def planned(text, engine="python"):
    db, table = connect(engine=engine), f"{quoted(text)}.{quoted(text)}"
    db.execute(f"CREATE SCHEMA {quoted(text)}")
    fill(db, table, text)
    db.execute(f"CREATE VIEW {quoted(text + 'v')} AS SELECT * FROM {table}")
    return db, db.plan(query(quoted(text + "v"), text))


@odd
def test_engines(text, engine):
    db, plan = planned(text, engine)
    check(db.execute(plan), text)
    rows = db.execute(
        f"SELECT r, r.{quoted(text)} FROM (SELECT ROW(? AS {quoted(text)}) r)", [text]
    )
    assert rows.fetchall() == [((text,), text)]


@odd
def test_forms_that_are_read_back(text):
    db, plan = planned(text)
    scope = {"b": RelBuilder(db)}
    exec(relbuilder.to_python(plan), scope)
    assert scope["plan"] == db.from_json(relbuilder.to_json(plan)) == plan
    if "\0" not in text:
        check(db.execute(to_sql(plan)), text)
    for style in ("unicode", "words", "latex"):
        check(db.execute(db.algebra(to_algebra(plan, style))), text)
    pytest.importorskip("substrait")
    check(db.execute(db.from_substrait(relbuilder.to_substrait(plan))), text)


@pytest.mark.parametrize("name", ["größe", "select", "lambda", "π", "ｆ"])
def test_functions(name, engine):
    def twice(text: str) -> str:
        return text + text

    db = connect(engine=engine)
    db.register_function(twice, name)
    db.register("t", [{"a": "x"}])
    plan = db.plan(f"SELECT {quoted(name.upper())}(a) FROM t")
    scope = {"b": RelBuilder(db)}
    exec(relbuilder.to_python(plan), scope)
    assert scope["plan"] == db.from_json(relbuilder.to_json(plan)) == plan
    for again in (plan, to_sql(plan), db.algebra(to_algebra(plan))):
        assert db.execute(again).fetchall() == [("xx",)]


@pytest.mark.parametrize("name", ["Mu\u0308ller", "किताब", "ชื่อ"])
def test_algebra_needs_no_quotes_around_a_word(name):
    db = connect()
    db.register(name, [{name: 1}])
    assert db.execute(db.algebra(f"π {name} ({name})")).fetchall() == [(1,)]


def test_the_graders_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "".join(TEXTS[:-1]).replace("\r", "")
    name, student = quoted(text), text.replace("/", "")
    answer = f"SELECT {name} FROM {name} WHERE {name} <> {literal(text)}"
    Path("answers", student).mkdir(parents=True)
    Path("answers", student, "1.sql").write_text(answer, "utf-8")
    Path("sheet.md").write_text(f"## 1\n```\nSELECT {name} FROM {name}\n```\n", "utf-8")
    Path("t.sql").write_text(f"CREATE TABLE {name} ({name} VARCHAR NOT NULL)", "utf-8")
    reports = ["--report", "r.csv", "--report", "r.json", "--report", "r.md"]
    assert not main(["grade", "sheet.md", "answers", "t.sql", "--seconds", "60", *reports])
    [mark] = json.loads(Path("r.json").read_text("utf-8"))["answers"]
    assert (mark["student"], mark["answer"], mark["verdict"]) == (student, answer, "wrong")
    with open("r.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["answer"] for row in csv.DictReader(file)] == [answer]
    assert "\x1b" not in Path("r.md").read_text("utf-8")


@odd
def test_pictures(text):
    db, plan = planned(text)
    boxes = len(plan.walk())
    assert ElementTree.fromstring(relbuilder.to_svg(plan)).find(".//{*}b") is None
    assert len(relbuilder.to_dot(plan).splitlines()) <= 2 * boxes + 5
    assert len(relbuilder.to_mermaid(plan).splitlines()) <= 2 * boxes + 2
    assert "<b>" not in db.execute(plan)._repr_html_()


@odd
def test_the_command_writes_csv_and_json(text, tmp_path, capsys):
    script = tmp_path / "script.sql"
    script.write_text(f"SELECT {literal(text)} AS {quoted(text)}", "utf-8", newline="")
    readers = {"json": json.load, "csv": lambda file: list(csv.DictReader(file))}
    for format, read in readers.items():
        assert not main(["--format", format, str(script)])
        assert read(io.StringIO(capsys.readouterr().out, newline="")) == [{text: text}]


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def url(request, tmp_path):
    if request.param != "sqlite":
        return servers.new_database(request.getfixturevalue(f"{request.param}_url"))
    sqlite3.connect(tmp_path / "odd.db").close()
    return f"sqlite:///{tmp_path}/odd.db"


@odd
def test_databases(url, text):
    dialect = url.partition(":")[0]
    # MySQL has no names beyond U+FFFF.
    text = text.replace("😀", "") if dialect == "mysql" else text
    with connect(url) as db:
        table = quoted(text)
        if "\0" in text:
            with pytest.raises(Error) as caught:
                fill(db, table, text)
            assert not isinstance(caught.value, InternalError)
            assert (
                db.execute(
                    "SELECT * FROM information_schema.tables WHERE table_schema = 'db'"
                ).fetchall()
                == []
            )
            return
        fill(db, table, text)
        db.execute(f"UPDATE {table} SET {table} = {table} || ? WHERE id = 3", [text])
        assert (
            db.execute(f"DELETE FROM {table} WHERE {table} = {literal('z' + text)}").rowcount == 1
        )
        db.commit()
        check(db.execute(query(table, text)), text)
        db.register("here", [{text: text}])
        mixed = f"SELECT id FROM here JOIN {table} USING ({table})"
        assert db.execute(mixed).fetchall() == [(1,)]
    with connect() as local, servers.direct(url) as connection:
        fill(local, table, text)
        cursor = connection.cursor()
        cursor.execute(to_sql(local.plan(query(table, text)), dialect))
        check(cursor, text)


@pytest.mark.parametrize("text", TEXTS[:-1])
def test_sql_for_duckdb(text):
    db, other = connect(), duckdb.connect()
    for each in (db, other):
        fill(each, quoted(text), text)
    check(other.execute(to_sql(db.plan(query(quoted(text), text)), "duckdb")), text)
