"""The shell in a pseudo-terminal, read from the screen of a terminal emulator."""

import contextlib
import json
import os
import re
import sqlite3
import sys
import time

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from relbuilder.shell.completion import Names
from relbuilder.shell.history import without_secrets
from relbuilder.shell.output import Output
from relbuilder.shell.session import Session
from relbuilder.shell.sources import Sources

pexpect = pytest.importorskip("pexpect")
pyte = pytest.importorskip("pyte")

CTRL_C, CTRL_D, CLEAR, UP, ALT_ENTER = "\x03", "\x04", "\x0c", "\x1b[A", "\x1b\r"
AT_PROMPT = r"^relbuilder>\Z"


class Shell:
    def __init__(self, folder, *arguments):
        variables = {"TERM": "xterm-256color", "RELBUILDER_HISTORY": str(folder / "history")}
        environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | variables
        self.process = pexpect.spawn(
            sys.executable, ["-m", "relbuilder", *arguments], env=environment, cwd=folder
        )
        self.process.setwinsize(40, 120)
        self.screen = pyte.Screen(120, 40)
        self.screen.write_process_input = self.process.send
        self._stream = pyte.ByteStream(self.screen)
        self.wait(AT_PROMPT)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait(self, pattern):
        deadline = time.monotonic() + 60
        while not re.search(pattern, self.text, re.MULTILINE | re.DOTALL):
            assert time.monotonic() < deadline, f"no {pattern} in\n{self.text}"
            with contextlib.suppress(pexpect.TIMEOUT):
                self._stream.feed(self.process.read_nonblocking(1 << 16, 1))

    def type(self, keys, then):
        self.process.send(keys)
        self.wait(then)

    def enter(self, keys, then):
        """Runs an entry on a clear screen, and waits for its output and the next prompt."""
        self.type(CLEAR, r"\Arelbuilder>\Z")
        self.type(f"{keys}\r", f"{then}.*{AT_PROMPT}")

    def exit_code(self, keys):
        self.process.send(keys)
        self.process.expect(pexpect.EOF)
        self.process.close()
        return self.process.exitstatus


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            shell = Shell(tmp_path, *arguments)
            stack.callback(shell.process.close, force=True)
            return shell

        yield start


def test_typing_sql_and_algebra(start):
    shell = start("--sample")
    shell.type(f"{CLEAR}SELECT title\rFROM bo\t", r"\.\.\.> FROM book\Z")
    shell.type(" WHERE pric\t", r"WHERE price\Z")
    shell.type(" > 30;\r", rf"^A Field Guide to Fog\n\(1 row, \d\.\d+ s\)\n{AT_PROMPT}")
    keyword, name = (shell.screen.buffer[0][len("relbuilder> ") + i] for i in (0, 7))
    assert (keyword.fg, name.fg) == ("blue", "default")
    shell.type(f"{CLEAR}\\sig\t", r"\Arelbuilder> σ$")
    shell.type(" born < 1910 (\rauthor)\r", rf"Odo Quill.*{AT_PROMPT}")
    shell.enter(f"π name (author){ALT_ENTER} ∩ π name (σ born < 1910 (author))", r"\(1 row")
    shell.enter("SELECT nam FROM author;", 'did you mean "name"')
    shell.enter("sigam born > 1 (author)\r", "Error: ")
    shell.enter("!connect missing.json", "No such file")
    shell.enter("!timing off\n!plan book", "LogicalTableScan")
    shell.enter("DELETE FROM loan WHERE stars = 1000;", r"\(0 rows changed\)")
    shell.type(f"{CLEAR}SELECT{CTRL_C}", rf"SELECT\n{AT_PROMPT}")
    assert shell.exit_code("!quit\r") == 0


def test_data_is_neither_markup_nor_an_escape(start, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps([{"[red]a": "[bold]x :smile: \x1b]0;owned\x07"}]))
    shell = start("t.json")
    value = re.escape(r"[bold]x :smile: \x1b]0;owned\x07")
    shell.enter("t", rf"^\[red\]a.*{value}")
    shell.enter("!steps", value)
    shell.enter("!outputformat csv\nt", value)
    shell.enter('SELECT CAST("[red]a" AS INT) FROM t;', r"Error.*\[bold\]x")
    assert shell.screen.title == ""


@pytest.mark.parametrize("engine", ["python", "duckdb", "sqlite"])
def test_a_long_query_shows_progress_and_ctrl_c_cancels_only_it(engine, start, tmp_path):
    if engine == "sqlite":
        with contextlib.closing(sqlite3.connect(tmp_path / "slow.db")) as db:
            db.executescript("""
                CREATE TABLE one (n INTEGER); INSERT INTO one VALUES (1);
                CREATE VIEW endless AS
                WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r)
                SELECT n FROM one, r WHERE i < 0""")
        shell, query = start("slow.db"), "SELECT * FROM endless;"
    else:
        (tmp_path / "t.csv").write_text("n\n" + "\n".join(map(str, range(3000))))
        shell = start("t.csv", "--engine", engine)
        query = "SELECT COUNT(*) FROM t a, t b, t c WHERE MOD(a.n * b.n, c.n + 1) = 7;"
    shell.enter("CREATE TABLE kept AS SELECT 42 AS answer;", "Done")
    share = r"\d+%  " if engine == "duckdb" else ""
    shell.type(f"{query}\r", rf"━.*{share}[1-9]\d*\.\d s  Ctrl-C cancels")
    shell.type(CTRL_C, rf"^Cancelled\.\n{AT_PROMPT}")
    assert "━" not in shell.text
    assert not shell.screen.cursor.hidden
    shell.enter("SELECT * FROM kept;", "^ +42$")
    assert shell.exit_code(CTRL_D) == 0


def test_history_lasts_but_keeps_no_password(start, tmp_path):
    (tmp_path / "m.json").write_text('{"version": "1.0", "schemas": []}')
    shell = start()
    shell.enter("!connect jdbc:calcite:model=m.json admin hunter2", "Connected")
    shell.enter("SELECT 6 *\r7;", "42")
    shell.exit_code(CTRL_D)
    assert "hunter2" not in (tmp_path / "history").read_text()
    assert (tmp_path / "history").stat().st_mode & 0o077 == 0
    start().enter(UP, "42")


@pytest.mark.parametrize(
    ("entry", "kept"),
    [
        ("!connect jdbc:calcite:model=m.json admin s3cret", "!connect jdbc:calcite:model=m.json"),
        ("!conect 'a b.json' admin s3cret", "!conect 'a b.json'"),
        ("connect jdbc:postgresql://h/d me s3cret", "connect jdbc:postgresql://h/d"),
        ("VALUES 1;\n!open m.json me s3cret", "VALUES 1;\n!open m.json"),
        ("VALUES 1; !connect m.json me s3cret", "VALUES 1; !connect m.json"),
        ("!connect postgresql://me:s3/cret@h/d", None),
        ("!connect jdbc:mysql://h/d?user=me&password=s3cret", None),
        ('!connect inline:{"schemas": [{"jdbcPassword": "s3cret"}]}', None),
        ("!load t=https://h/t.csv?token=s3cret", None),
        ("CREATE USER me PASSWORD 's3cret';", None),
        ("SELECT password, key FROM users WHERE key =1;", ...),
        ("!plan SELECT a\nFROM connections c WHERE x != 1 AND y = 2", ...),
    ],
)
def test_what_history_keeps(entry, kept):
    assert without_secrets(entry) == (entry if kept is ... else kept)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("!tab|", ["tables"]),
        ("!outputformat j|", ["json", "jsonl"]),
        ("!columns re|", ["reader"]),
        ("!run rep|", ["ort.sql"]),
        ("SELECT * FROM lo|", ["loan"]),
        ("SELECT * FROM |", ["author", "book", "loan", "reader", "s"]),
        ("SELECT * FROM s.|", ['"Odd One"']),
        ('SELECT * FROM s."od|', ['"Odd One"']),
        ('SELECT o.| FROM s."Odd One" AS o', ['"order"', "b"]),
        ("SELECT a.bo| FROM author a, book b", ["born"]),
        ("SELECT tit|", ["title"]),
        ("SELECT char_l|", ["char_length"]),
        ("SELE|", ["SELECT"]),
        ("σpric| (book)", ["price"]),
        ("book \\uni|", ["∪"]),
        ("SELECT 'tit|", []),
    ],
)
def test_completion(typed, offered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.sql").touch()
    with contextlib.closing(Session(Sources(sample=True), Output())) as session:
        session.run('CREATE SCHEMA s; CREATE TABLE s."Odd One" ("order" INT, b INT)')
        document = Document(typed.replace("|", ""), typed.index("|"))
        found = Names(session).get_completions(document, CompleteEvent())
        assert [completion.text for completion in found] == offered
