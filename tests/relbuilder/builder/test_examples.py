"""Every public method of the builder has an example, and it runs on both engines."""

import doctest
import importlib
import inspect
import pkgutil
import re
from datetime import datetime
from pathlib import Path

import pytest

import relbuilder.builder
from relbuilder import RelBuilder, col, connect, lit
from relbuilder.builder import AggCall, Expr, GroupKey, OverCall

TABLES = """
CREATE TABLE emp (id INTEGER PRIMARY KEY, name VARCHAR, dept INTEGER, sal INTEGER);
INSERT INTO emp VALUES
  (1, 'Ada', 10, 30), (2, 'Bob', 10, 40), (3, 'Cy', 20, 50), (4, 'Di', NULL, 20);
CREATE TABLE dept (dept INTEGER PRIMARY KEY, title VARCHAR);
INSERT INTO dept VALUES (10, 'Sales'), (20, 'Ops');
"""

EXAMPLES = [
    test
    for module in pkgutil.iter_modules(relbuilder.builder.__path__, "relbuilder.builder.")
    for test in doctest.DocTestFinder().find(importlib.import_module(module.name))
    if test.examples
]


@pytest.mark.parametrize("engine", ["python", "duckdb"])
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda test: test.name.split(".", 3)[-1])
def test_example(example, engine):
    db = connect(engine=engine)
    db.executescript(TABLES)
    example.globs = {
        "b": RelBuilder(db),
        "rows": lambda builder: builder.execute().fetchall(),
        **{each.__name__: each for each in (RelBuilder, col, lit, datetime)},
    }
    doctest.DebugRunner().run(example)


@pytest.mark.parametrize("cls", [RelBuilder, Expr, AggCall, OverCall, GroupKey])
def test_every_public_method_has_an_example(cls):
    lacking = [
        name
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_") and ">>>" not in (method.__doc__ or "")
    ]
    assert lacking == []


@pytest.mark.parametrize("cls", [RelBuilder, Expr, AggCall, OverCall, GroupKey])
def test_the_reference_page_names_every_public_method(cls):
    page = (Path(__file__).parents[3] / "docs" / "builder.md").read_text(encoding="utf-8")
    names = (name for name, _ in inspect.getmembers(cls, inspect.isfunction) if name[0] != "_")
    assert [name for name in names if not re.search(rf"[`.]{name}[(`]", page)] == []
