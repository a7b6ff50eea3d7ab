"""The examples in the declarations run on both engines, and are what the reference page shows.

To write the page afresh, run this file with Python.
"""

import ast
import doctest
import functools
import inspect
import pickle
import re
import sys
from pathlib import Path

import pytest

from relbuilder import connect
from rex.functions.table import FUNCTIONS, AggregateFunction

PAGE = Path(__file__).parents[3] / "docs" / "functions.md"
#: Each function, with the names that users call it by. A name with `$` is for plans alone.
CALLED = {
    function: [name for name in function.called or [function.name] if not name.startswith("$")]
    for overloads in FUNCTIONS.values()
    for function in overloads
}
SUBJECTS = {
    "Logic and comparison": "logic comparison conditional conversion",
    "Numbers": "arithmetic maths real_functions integers randomness",
    "Text": "substrings splitting text patterns regexes similarity formatting encodings",
    "Dates and times": "clock date_fields date_rounding date_arithmetic date_distances "
    "interval_arithmetic calendars date_making date_formats time_windows",
    "Collections": "nested arrays array_order array_search multisets maps series",
    "JSON": "json_queries json_building",
    "Aggregates": "aggregates counting statistics order_statistics gathering collecting",
    "Windows": "ranking",
}
INTRODUCTION = """\
# Functions

Every built-in function and operator. Call one by name in SQL, or with `b.call(name, ...)` and
`b.aggregate_call(name, ...)` in the builder.

- Unless its entry says otherwise, a function is NULL if an operand is, and an aggregate leaves out
  the rows in which an argument is NULL.
- A value that a function cannot take is a `DataError`. Years run from 1 to 9999.
- An entry that names dialects holds in those only, in place of the other entries of that name.
- Both engines give the same values. One marked *Python* always runs in the Python engine, as do
  some calls of the others, such as a regular expression that is not a constant.
- In an example, "with `x = [1, 2]`" gives the rows of a column `x`. That of a window function shows
  the value for the first of them.

This page is generated from the declarations in `rex/functions`, by
`python tests/rex/functions/test_examples.py`.
"""


def examples(function):
    return doctest.DocTestParser().get_examples(inspect.getdoc(function.definition) or "")


def subject(function):
    return function.definition.__module__.rpartition(".")[2]


@pytest.fixture(scope="module")
def connections():
    opened = {}
    yield opened
    for db in opened.values():
        db.close()


def evaluate(connections, engine, expressions, dialect=None, **columns):
    """The first row of `SELECT expressions`, from a table of the given columns."""
    if (engine, dialect) not in connections:
        connections[engine, dialect] = connect(engine=engine, dialect=dialect)
    db = connections[engine, dialect]
    query = f"SELECT {expressions}"
    if columns:
        rows = enumerate(zip(*columns.values(), strict=True))
        db.register("t", [dict(zip(columns, row, strict=True), place=i) for i, row in rows])
        if " FROM t " not in query:
            query += " FROM t ORDER BY place" if " OVER " in query else " FROM t"
    return db.execute(query, optimize=False).fetchall()[0]


@pytest.mark.parametrize(
    "function", list(filter(examples, CALLED)), ids=lambda function: function.usage
)
def test_example(function, engine, connections):
    names = {"evaluate": functools.partial(evaluate, connections, engine)}
    test = doctest.DocTest(examples(function), names, function.name, None, None, None)
    report = []
    assert not doctest.DocTestRunner().run(test, out=report.append).failed, "".join(report)


def test_each_function_that_users_call_has_an_example():
    assert [
        function for function, names in CALLED.items() if names and not examples(function)
    ] == []


def test_each_function_survives_pickling_as_itself():
    assert [
        function for function in CALLED if pickle.loads(pickle.dumps(function)) is not function
    ] == []


def code(text):
    return f"`{text}`".replace("|", "\\|")


def shown(example):
    """An example as its SQL and its result."""
    calls = (node for node in ast.walk(ast.parse(example.source)) if isinstance(node, ast.Call))
    call = next(node for node in calls if getattr(node.func, "id", "") == "evaluate")
    columns = [f"{x.arg} = {ast.unparse(x.value)}" for x in call.keywords if x.arg != "dialect"]
    result = " ".join(example.want.split())
    if result.startswith("("):
        result = result[1:-1].removesuffix(",")
    result = re.sub(r"Decimal\('([^']*)'\)", r"\1", result)
    sql = " ".join(ast.literal_eval(call.args[0]).split())
    given = f" with {code(', '.join(columns))}" if columns else ""
    text = f"{code(sql)}{given} → {code(result)}"
    return re.sub(
        r"\b(True|False)\b", lambda word: word[0].upper(), re.sub(r"\bNone\b", "NULL", text)
    )


def prose(doc):
    return " ".join(doc.partition(">>>")[0].split())


def entry(function, called):
    names = list(dict.fromkeys(name.rpartition(":")[2] for name in called if ":" not in name))
    dialects = list(dict.fromkeys(name.partition(":")[0] for name in called if ":" in name))
    notes = []
    if not names:
        names = list(dict.fromkeys(name.rpartition(":")[2] for name in called))
        notes.append(f"In {', '.join(dialects)}.")
    elif dialects:
        names += [name for name in called if ":" in name]
    if names[1:]:
        notes.append(f"Also {', '.join(map(code, names[1:]))}.")
    if getattr(function, "sql", {}).get("duckdb", "") is None:
        notes.append("*Python*")
    usage = names[0] + function.usage.removeprefix(function.name)
    kind = " aggregate" * (isinstance(function, AggregateFunction) and "json" in subject(function))
    meaning = " ".join([prose(function.definition.__doc__).replace("|", "\\|"), *notes])
    return f"| {code(usage)}{kind} | {meaning} | {'<br>'.join(map(shown, examples(function)))} |"


def reference_page():
    by_subject = {}
    for function, names in CALLED.items():
        if names:
            by_subject.setdefault(subject(function), []).append(entry(function, names))
    contents = " · ".join(f"[{x}](#{x.lower().replace(' ', '-')})" for x in SUBJECTS)
    lines = [INTRODUCTION, contents]
    for title, modules in SUBJECTS.items():
        lines += ["", f"## {title}"]
        for module in filter(by_subject.__contains__, modules.split()):
            about = prose(sys.modules[f"rex.functions.{module}"].__doc__)
            header = ["| Function | Meaning | Example |", "|---|---|---|"]
            lines += ["", about, "", *header, *sorted(by_subject.pop(module), key=usage_of)]
    assert not by_subject, "give each module a place in SUBJECTS"
    return "\n".join(lines) + "\n"


def usage_of(entry):
    return entry.partition("(")[0]


def test_the_reference_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference_page(), f"run python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(reference_page(), encoding="utf-8")
