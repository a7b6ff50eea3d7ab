"""Benchmarks of what surrounds a query: other forms of its plan, snapshots, the shell, the page."""

import json
import re
import signal
import subprocess
import sys
import tempfile
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import sqlglot
from data_features import label, sales
from measuring import OURS, WARM_UP, Case
from pyarrow import csv
from synthetic import connections, ibis_chain, ibis_table, new_processes, our_chain

import relbuilder
from relbuilder.plan_diff.tree_diff import tree_diff


def plan_forms(settings):
    """Print, diff and convert plans of 3 and of 50 project-and-filter steps"""
    import ibis

    (db, _), sale = connections(), ibis_table("sale")
    for size, steps in [(None, range(2)), ("3", range(10, 13)), ("50", range(100, 150))]:
        plan, table = our_chain(db, steps), ibis_chain(sale, steps)
        changed = our_chain(db, [*steps[:1], 999, *steps[2:]])
        trees = [sqlglot.parse_one(relbuilder.to_sql(x)) for x in (plan, changed)]
        # Written from a plan that has not been written before.
        fresh = our_chain(db, [n + 1000 for n in steps])
        forms = {
            "text": {OURS: partial(str, plan), "Ibis": partial(repr, table)},
            "diff": {
                OURS: partial(tree_diff, plan, changed),
                "sqlglot": partial(sqlglot.diff, *trees),
            },
            "SQL": {OURS: partial(relbuilder.to_sql, fresh), "Ibis": partial(ibis.to_sql, table)},
            "Python": {
                OURS: partial(relbuilder.to_python, plan),
                "Ibis": partial(ibis.decompile, table),
            },
            "JSON and back": {OURS: lambda p=plan: db.from_json(relbuilder.to_json(p))},
            "Substrait and back": {
                OURS: lambda p=plan: db.from_substrait(relbuilder.to_substrait(p))
            },
            "algebra and back": {OURS: lambda p=plan: db.algebra(relbuilder.to_algebra(p))},
            "SVG": {OURS: partial(relbuilder.to_svg, plan)},
        }
        if len(steps) > 10:
            del forms["Substrait and back"]  # Protobuf cannot nest so deep.
        for form, work in forms.items():
            yield Case(label(size, form), work, rows=None)


_SUITE = """
import pytest
from relbuilder.sample import connect_sample

db = connect_sample()


@pytest.mark.parametrize("n", range({count}))
def test_plan(n, {fixture}):
    sql = f"SELECT title FROM book JOIN author USING (author_id) WHERE born > {{n}}"
    assert {check}
"""
_CHECKS = {
    OURS: {"fixture": "plan_snapshot", "check": 'sql == plan_snapshot(db, "physical")'},
    "syrupy": {"fixture": "snapshot", "check": "str(db.optimize(sql)) == snapshot"},
}


def snapshots(settings):
    """Write and check a suite of 10 and of 1,000 plans, beside plain syrupy on their text"""
    large = max(int(1000 * settings.scale), 11)
    with tempfile.TemporaryDirectory() as folder, new_processes() as python:
        for size, count in [(None, 1), ("10", 10), (f"{large:,}", large)]:
            suites = {x: Path(folder, f"{x}{count}", "test_plans.py") for x in _CHECKS}
            for contender, path in suites.items():
                path.parent.mkdir()
                path.write_text(_SUITE.format(count=count, **_CHECKS[contender]))
            for verb, options in [("write", ["--snapshot-update"]), ("check", [])][
                : 1 + bool(size)
            ]:
                work = {
                    contender: partial(python, "-m", "pytest", "-q", *options, path)
                    for contender, path in suites.items()
                }
                yield Case(label(size, verb), work, rows=None)


def shell(settings):
    """The command, from its start to the answer to one query of a CSV file"""
    query = "SELECT COUNT(*) AS n FROM {} WHERE amount > 9"
    script = "import duckdb, sys; print(duckdb.sql(sys.argv[1]))"

    def number(_, printed):
        return [re.findall(r"\s(\d+)\s", printed)[:1]]

    with tempfile.TemporaryDirectory() as folder, new_processes() as python:
        large = int(500_000 * settings.scale)
        for size, count in [(None, 100), (None, large), ("100", 100), (f"{large:,}", large)]:
            csv.write_csv(sales(count), path := Path(folder, "t.csv"))
            work = {
                OURS: partial(python, "-m", "relbuilder", path, "-c", query.format("t")),
                "DuckDB": partial(python, "-c", script, query.format(f"'{path}'")),
            }
            yield Case(label(size, "rows:"), work, number)


_ASKED = {
    WARM_UP: "SELECT born FROM author WHERE born > 1",
    "algebra": "π title σ price > 20 (book ⋈ author)",
    "SQL": """SELECT a.author_id, COUNT(*) FROM author a JOIN book b ON a.author_id = b.author_id
              WHERE price > (SELECT AVG(price) FROM book) GROUP BY a.author_id""",
}


def page(settings):
    """A click in the lab, from the page's request to the server's answer"""
    from relbuilder.lab.views import VIEWS

    def click(view, text):
        server.request("POST", f"/api/{view}", json.dumps({"text": text}), {"X-Token": token})
        if error := json.load(server.getresponse()).get("error"):
            raise ValueError(error["message"])

    command = [sys.executable, "-m", "relbuilder", "lab", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as lab:
        try:
            host, token = re.search(r"http://(.*)/.*token=([\w-]+)", lab.stdout.readline()).groups()
            server = HTTPConnection(host)
            for name, text in _ASKED.items():
                for view in sorted(VIEWS.keys() - {"grade"}):
                    case = name if name == WARM_UP else f"{view} of {name}"
                    yield Case(case, {OURS: partial(click, view, text)}, rows=None)
        finally:
            lab.send_signal(signal.SIGINT)
