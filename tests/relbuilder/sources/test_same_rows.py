"""One suite of queries on every source. Each must give the Python engine's rows, or its error."""

import os
from typing import NamedTuple

import pytest

from relbuilder import Connection, DataError, Statistics, connect
from relbuilder.adapters.memory import MemoryTable

from ..random_queries import random_query
from .cases import LOCAL, QUERIES, TABLES
from .loaders import LOADERS, Data

SEEDS = int(os.environ.get("RELBUILDER_SEEDS", "15"))
CASES = [
    pytest.param(*((case, ()) if isinstance(case, str) else case), id=f"{topic} {number}")
    for topic, cases in QUERIES.items()
    for number, case in enumerate(cases)
]


class Source(NamedTuple):
    name: str
    db: Connection
    reference: Connection


@pytest.fixture(scope="module")
def tables():
    with connect(engine="python") as db:
        db.executescript(";".join(TABLES))
        plans = {name: db.plan(f"SELECT * FROM {name}") for (name,) in db.catalog.table_names()}
        return {
            name: Data(x.row_type, db.execute(x).fetchall(), x.table.keys, db.execute(x).to_arrow())
            for name, x in plans.items()
        }


@pytest.fixture(scope="module", params=LOADERS)
def source(request, tables, tmp_path_factory):
    loaded = LOADERS[request.param](request, tmp_path_factory.mktemp(request.param), tables)
    with connect() as db, connect(engine="python") as reference:
        db.register("source", loaded)
        for each in (db, reference):
            each.executescript(";".join(LOCAL))
        db.execute("USE source")
        for name in tables:
            # A source that lacks one of our types shows a wider one, which overflows later.
            scan = db.plan(f"SELECT * FROM {name}")
            reference.register(name, MemoryTable(scan.row_type, db.execute(scan).fetchall()))
            # So many rows make it pay to leave to the source all that it can do.
            db.set_statistics(name, Statistics(1_000_000))
        yield Source(request.param, db, reference)


def outcome(db, sql, parameters=(), is_ordered=False):
    def cell(value):
        return type(value).__name__, f"{value + 0.0:.11g}" if type(value) is float else str(value)

    try:
        cursor = db.execute(sql, parameters)
        rows = [tuple(map(cell, row)) for row in cursor.fetchall()]
    except DataError:
        return DataError
    return [column[:2] for column in cursor.description], rows if is_ordered else sorted(rows)


def check(source, sql, *how):
    expected = outcome(source.reference, sql, *how)
    assert outcome(source.db, sql, *how) == expected, f"{sql}\n{plan_of(source, sql)}"


def plan_of(source, sql):
    return source.db.execute(f"EXPLAIN PLAN INCLUDING ALL ATTRIBUTES FOR {sql}").fetchone()[0]


def test_every_value_comes_back_as_it_was_stored(source, tables):
    for name, data in tables.items():
        listed = ", ".join('"' + x.replace('"', '""') + '"' for x in data.row_type.names)
        rows = source.db.execute(f"SELECT {listed} FROM {name}").fetchall()
        assert sorted(rows, key=repr) == sorted(data.rows, key=repr), name


@pytest.mark.parametrize(("sql", "parameters"), CASES)
def test_query(source, sql, parameters):
    check(source, sql, parameters, "FROM item ORDER BY" in sql)


def test_random_queries(source):
    for query in map(random_query, range(SEEDS)):
        check(source, query.sql, (), query.is_ordered)


def test_a_source_that_runs_queries_is_given_them(source):
    """Otherwise the suite would compare our own engines, and nothing else."""
    engine = source.db.catalog.find(["item"])[1].engine
    plan = source.db.optimize("SELECT id FROM item WHERE n = 2")
    assert source.db.execute(plan).fetchall() in ([(5,), (7,)], [(7,), (5,)])
    if engine is not None and source.name != "redis":  # Redis can only find keys.
        assert f"{engine.name}Filter" in str(plan) or f"{engine.name}Calc" in str(plan)
