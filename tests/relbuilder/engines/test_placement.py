"""Which engine runs which operator."""

from __future__ import annotations

import functools
from decimal import Decimal

import pyarrow as pa
import pytest

import relbuilder
from planner import MetadataQuery, VolcanoPlanner, construct
from planner.nodes import Correlate, FieldOrder, Filter, Project, Sample, Sort, TableScan, Union
from planner.tables import TableDescription
from relbuilder.adapters.memory import MemoryTable
from relbuilder.engines.costs import prefer_named_engine
from relbuilder.engines.duckdb import DuckDBEngine
from relbuilder.engines.placement import EngineConvention, place
from relbuilder.engines.python import PythonConvention
from rex import RexCorrelVariable, RexFieldAccess, RexInputRef, call, literal, types

PYTHON, DUCKDB = "PythonConvention", "EngineConvention"
ROW = types.row_of("a", [types.INTEGER])
A = RexInputRef(0, types.INTEGER)
T = TableScan(TableDescription(("t",), ROW))


def above(input, bound):
    return Filter(
        input, call(">", A, bound if isinstance(bound, RexFieldAccess) else literal(bound))
    )


def placed(plan, *unsupported):
    class Picky(DuckDBEngine):
        def supports(self, rel, find_table):
            return rel not in unsupported

    conventions = [PythonConvention(False), EngineConvention(Picky(), lambda _: MemoryTable(ROW))]
    planner = VolcanoPlanner(cost_model=prefer_named_engine, conventions=conventions)
    choices = place(planner, plan, MetadataQuery()).walk()
    return {x.offer.rel: type(x.convention).__name__ for x in choices if x.role == "member"}


def test_duckdb_runs_all_that_it_can():
    middle = above(T, 1)
    top = above(middle, 2)
    assert placed(top, middle) == {T: DUCKDB, middle: PYTHON, top: DUCKDB}


def test_an_order_made_in_python_is_not_handed_to_duckdb_to_keep():
    ordered = Sort(T, (FieldOrder(0),))
    top = Project(ordered, (A,), ("b",))
    assert placed(top, ordered) == {T: DUCKDB, ordered: PYTHON, top: PYTHON}


def test_what_reads_a_variable_runs_with_what_sets_it():
    reader = above(T, RexFieldAccess(RexCorrelVariable(0, ROW), 0))
    top = Correlate(T, above(reader, 1), 0, "inner", (0,))
    for unsupported in (reader, top):
        assert {rel for rel, engine in placed(top, unsupported).items() if engine == DUCKDB} == {T}


def test_a_shared_sample_has_all_its_readers_in_one_place():
    sample = Sample(T, True, Decimal("0.5"))
    one, other = above(sample, 1), above(sample, 2)
    top = Union((one, other), True)
    assert set(placed(top).values()) == {DUCKDB}
    placement = placed(top, one)
    assert [placement[rel] for rel in (sample, one, other, top)] == [DUCKDB, *[PYTHON] * 3]


def test_engines_do_not_alternate_without_end():
    plan = functools.reduce(above, range(400), T)
    placement = placed(plan, *plan.walk()[1::2])
    assert 0 < list(placement.values()).count(DUCKDB) < 10


def test_a_limit_stays_with_a_recursion_that_python_runs():
    recursion = construct.repeat_union(T, construct.transient_scan("w", ROW), "w", True)
    top = Sort(recursion, (), None, literal(5))
    assert placed(top, recursion)[top] == PYTHON


@pytest.mark.parametrize(
    ("rows", "as_arrow", "root"),
    [
        (10, True, "Enumerable"),
        (200_000, True, "DuckDBTo"),
        (20_000, False, "Enumerable"),
        (200_000, False, "DuckDBTo"),
    ],
)
def test_auto_weighs_the_size_and_form_of_the_data(rows, as_arrow, root):
    data = pa.table({"a": range(rows)})
    with relbuilder.connect() as db:
        db.register("t", data if as_arrow else data.to_pylist())
        sql = "SELECT SUM(a) FROM t WHERE a > 3"
        assert str(db.optimize(sql)).startswith(root)
        assert db.execute(sql).fetchall() == [(sum(range(4, rows)),)]


@pytest.mark.parametrize(
    ("tables", "root"), [(2, "EnumerableAggregate"), (5, "DuckDBToEnumerableConverter")]
)
def test_small_tables_go_to_duckdb_if_their_join_is_large(tables, root):
    db = relbuilder.connect()
    db.register("t", [{"n": n} for n in range(40)])
    names = [f"t{i}" for i in range(tables)]
    total, listed = " + ".join(f"{x}.n" for x in names), ", ".join(f"t {x}" for x in names)
    assert db.optimize(f"SELECT MAX({total}) FROM {listed}").name == root
