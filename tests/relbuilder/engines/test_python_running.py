"""What the Python engine reads, when, and how often; and plans of great size."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from decimal import Decimal

import pytest

from planner import construct
from planner.metadata.query import MetadataQuery
from planner.nodes import (
    Aggregate,
    Combine,
    Correlate,
    Delta,
    Exchange,
    FieldOrder,
    Filter,
    Join,
    Project,
    Sample,
    Sort,
    SortExchange,
    TableScan,
    Union,
    fields_of,
)
from planner.tables import ProjectableTable, Statistics, TableDescription
from relbuilder.engines.execution import Run
from relbuilder.engines.executor import Executor
from rex import RexCorrelVariable, RexFieldAccess, RexInputRef, call, literal, types
from rex.compiler import new_context
from rex.errors import DataError, NotSupportedError, OperationalError

ROW = types.row_of("ab", [types.INTEGER, types.INTEGER])
A, B, RIGHT_A = (RexInputRef(i, types.INTEGER) for i in range(3))
T, U = (TableScan(TableDescription((name,), ROW)) for name in "tu")


class Numbers(ProjectableTable):
    """The rows (0, 0), (1, 10), ..., and a record of how they are read."""

    row_type = ROW

    def __init__(self, count=None):
        self.count, self.requests, self.given, self.open = count, [], 0, 0
        self.scans = []

    def scan_fields(self, fields):
        self.requests.append(list(fields))
        # Held on to, so that only an explicit close can end it.
        self.scans.append(self._rows(fields))
        return self.scans[-1]

    def _rows(self, fields):
        self.open += 1
        try:
            for n in itertools.islice(itertools.count(), self.count):
                self.given += 1
                yield [(n, n * 10)[field] for field in fields]
        finally:
            self.open -= 1


def physical(plan):
    return Executor("python", lambda _: Numbers()).physical(
        plan, MetadataQuery(lambda _: Statistics())
    )


def start(plan, t=None, u=None):
    def find(table):
        return {"t": t, "u": u}[table.name[0]] or Numbers(3)

    return Executor("python", find).prepare(physical(plan))(Run(new_context(), find))


def rows(plan, **tables):
    return list(start(plan, **tables).rows())


def limit(input, count):
    return Sort(input, (), None, literal(count))


def tower(height, step, base=T):
    return functools.reduce(step, range(height), base)


def test_a_filter_and_a_project_are_one_calc():
    plan = Sort(
        Project(Filter(T, call(">", A, B)), (B,), ("b",)), (FieldOrder(0),), None, literal(3)
    )
    assert str(physical(plan)).splitlines() == [
        "EnumerableLimitSort(sort0=[$0], dir0=[ASC], fetch=[3])",
        "  EnumerableCalc(expr#0..1=[{inputs}], expr#2=[>($t0, $t1)], b=[$t1], $condition=[$t2])",
        "    EnumerableTableScan(table=[[t]])",
    ]


def test_only_needed_columns_are_read():
    t, u = Numbers(3), Numbers(3)
    plan = construct.aggregate(Join(T, U, call(">", B, literal(0))), [], [call("COUNT")])
    assert rows(plan, t=t, u=u) == [(6,)]
    assert (t.requests, u.requests) == ([[1]], [[]])


def test_a_limit_stops_and_closes_its_scan_before_the_query_ends():
    t = Numbers()
    result = start(Union((limit(T, 2), U), True), t=t).rows()
    assert list(itertools.islice(result, 3)) == [(0, 0), (1, 10), (0, 0)]
    assert (t.given, t.open) == (2, 0)


def test_closing_a_result_closes_its_scans():
    t = Numbers()
    result = start(Union((T, T), True), t=t)
    assert not t.requests
    assert (next(result.rows()), t.open) == ((0, 0), 1)
    result.close()
    assert t.open == 0


def test_an_error_closes_its_scans():
    t = Numbers()
    with pytest.raises(DataError, match="division by zero"):
        rows(Project(limit(T, 9), (call("/", B, A),), ("q",)), t=t)
    assert t.open == 0


def test_a_table_that_fails_gives_an_error_of_ours():
    class Broken(Numbers):
        def scan_fields(self, fields):
            raise RuntimeError("unplugged")

    with pytest.raises(OperationalError, match="unplugged"):
        rows(T, t=Broken())


def test_a_fraction_of_a_row_is_rounded_up():
    assert rows(Sort(T, (), literal(Decimal("0.5")), literal(1.2)), t=Numbers()) == [
        (1, 10),
        (2, 20),
    ]


def test_top_n_spans_many_chunks():
    plan = Sort(T, (FieldOrder(0, descending=True),), literal(1), literal(2))
    assert rows(plan, t=Numbers(10_000)) == [(9998, 99980), (9997, 99970)]


def test_a_shared_sample_is_drawn_once():
    sample = Sample(T, True, Decimal("0.5"))
    counts = Counter(rows(Union((sample, Exchange(sample, "singleton")), True), t=Numbers(200)))
    assert set(counts.values()) == {2}


def test_a_correlate_reads_what_does_not_change_once():
    u, outer = Numbers(2), RexFieldAccess(RexCorrelVariable(0, ROW), 0)
    plan = Correlate(T, Filter(U, call(">=", A, outer)), 0, "left", (0,))
    assert [row[::2] for row in rows(plan, u=u)] == [(0, 0), (0, 1), (1, 1), (2, None)]
    assert len(u.requests) == 1


@pytest.mark.parametrize(("kind", "kept"), [("semi", [0, 1]), ("anti", [2])])
def test_a_correlate_as_a_filter(kind, kept):
    right = Filter(U, call(">", A, RexFieldAccess(RexCorrelVariable(0, ROW), 0)))
    assert [a for a, _ in rows(Correlate(T, right, 0, kind, (0,)))] == kept


def test_a_limit_ends_an_endless_recursion_that_reads_its_table_once():
    u, work = Numbers(3), construct.transient_scan("work", ROW)
    joined = Join(work, U, call("=", call("MOD", call("+", A, literal(1)), literal(3)), RIGHT_A))
    plan = construct.repeat_union(limit(T, 1), construct.select(joined, [2, 3]), "work", True)
    assert [a for a, _ in rows(limit(plan, 7), u=u)] == [0, 1, 2, 0, 1, 2, 0]
    assert len(u.requests) == 1


def test_a_recursion_files_the_side_that_stays_the_same():
    joined = Join(U, construct.transient_scan("work", ROW), call("=", B, RIGHT_A))
    plan = construct.repeat_union(T, construct.select(joined, [1, 0]), "work", True, 1)
    [join] = [rel for rel in physical(plan).walk() if isinstance(rel, Join)]
    assert join.right.table is U.table
    assert rows(plan, t=Numbers(11))[11:] == [(0, 0), (10, 1)]


def test_a_recursion_stops_at_its_iteration_limit():
    plan = construct.repeat_union(T, construct.transient_scan("work", ROW), "work", True, 2)
    assert len(rows(plan)) == 9


def test_combine_gives_each_query_as_an_array():
    ordered = SortExchange(T, "singleton", (), (FieldOrder(0, descending=True),))
    [(first, second)] = rows(Combine((limit(T, 1), ordered)))
    assert (first, [row.b for row in second]) == ([(0, 0)], [20, 10, 0])


def test_a_stream_is_refused():
    with pytest.raises(NotSupportedError, match="cannot run yet"):
        rows(Delta(T))


def _step(input, i):
    counted = Project(input, (call("+", A, literal(1)), B), ("a", "b"))
    return Filter(counted, call(">", A, literal(i)))


def _join_u(kind):
    return lambda input, _: Join(input, U, call("=", A, RexInputRef(input.width, A.type)), kind)


def _self_join(input, _):
    return construct.select(Join(input, input, call("=", A, RIGHT_A)), [0, 3])


def _sort(input, i):
    return Sort(input, (FieldOrder(i % 2),))


def _above(i):
    return Filter(U, call(">", B, literal(i)))


LARGE = {
    "chained steps": (lambda: tower(2000, _step), 3),
    "chained sorts": (lambda: tower(1500, _sort), 3),
    "chained aggregates": (lambda: tower(1500, lambda input, _: Aggregate(input, (0, 1))), 3),
    "inner joins": (lambda: tower(64, _join_u("inner")), 3),
    "left joins": (lambda: tower(64, _join_u("left")), 3),
    "self joins": (lambda: tower(30, _self_join), 3),
    "wide union": (lambda: Union(tuple(_above(-i - 1) for i in range(2000)), True), 6000),
    "nested unions": (lambda: tower(2000, lambda x, i: Union((x, _above(-i)), i % 2 == 0)), 3),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_plans(name):
    make, count = LARGE[name]
    assert len(rows(make())) == count


def test_a_deep_plan_under_a_correlate_is_run_for_each_row():
    right = Filter(U, call("=", A, RexFieldAccess(RexCorrelVariable(0, ROW), 0)))
    plan = Correlate(T, tower(1200, _sort, right), 0, "inner", (0,))
    assert rows(plan) == [(0, 0, 0, 0), (1, 10, 1, 10), (2, 20, 2, 20)]


def test_thousands_of_columns():
    wide = construct.project(T, [call("+", A, literal(i)) for i in range(3000)])
    [totals] = rows(construct.aggregate(wide, [], [call("SUM", x) for x in fields_of(wide)]))
    assert totals == tuple(3 + 3 * i for i in range(3000))
