"""Operators are checked when they are made, and print as Calcite prints them."""

import pickle

import pytest

from planner import (
    LogicalAggregate,
    LogicalCorrelate,
    LogicalFilter,
    LogicalJoin,
    LogicalProject,
    LogicalSort,
    LogicalTableScan,
    LogicalUnion,
    LogicalValues,
)
from planner.nodes import Delta, FieldOrder, RelNode, fields_of
from planner.tables import TableDescription
from rex import RexInputRef, RexNode, aggregate_call, call, literal, types
from rex.errors import ProgrammingError
from rex.interning import node

ROW = types.row_of(["id", "name"], [types.BIGINT, types.VARCHAR.with_nullable(True)])
SCAN = LogicalTableScan(TableDescription(("u",), ROW))
ID, NAME = fields_of(SCAN)

INVALID = {
    "must be BOOLEAN": lambda: LogicalFilter(SCAN, ID),
    "has 2 field": lambda: LogicalFilter(SCAN, RexInputRef(2, types.BOOLEAN)),
    "as VARCHAR NOT NULL": lambda: LogicalProject(SCAN, [RexInputRef(1, types.VARCHAR)], ["a"]),
    "must differ": lambda: LogicalProject(SCAN, [ID, ID], ["a", "a"]),
    "needs an expression": lambda: LogicalFilter(SCAN, True),
    "is a plan": lambda: LogicalFilter("u", literal(True)),
    "no join type": lambda: LogicalJoin(SCAN, SCAN, literal(True), "sideways"),
    "cannot be a full join": lambda: LogicalCorrelate(SCAN, SCAN, 0, "full", ()),
    "must be fields": lambda: LogicalAggregate(
        SCAN, (), [aggregate_call("MAX", literal(1))], ["m"]
    ),
    r"reads \{4\}": lambda: LogicalSort(SCAN, [FieldOrder(4)]),
    "two or more": lambda: LogicalUnion([SCAN], True),
    "is not a row of": lambda: LogicalValues(ROW, [[literal("one"), literal(1)]]),
}


@pytest.mark.parametrize("message", INVALID)
def test_an_invalid_operator_is_refused(message):
    with pytest.raises(ProgrammingError, match=message):
        INVALID[message]()


def test_a_plan_is_a_value():
    plan = LogicalFilter(SCAN, call("=", ID, literal(10)))
    assert str(plan) == "LogicalFilter(condition=[=($0, 10)])\n  LogicalTableScan(table=[[u]])"
    assert {plan: 1}[pickle.loads(pickle.dumps(plan))] == 1
    with pytest.raises(AttributeError):
        plan.condition = literal(True)


def test_an_outer_join_makes_the_other_side_nullable():
    row = LogicalJoin(SCAN, SCAN, literal(True), "left").row_type
    assert row.names == ("id", "name", "id0", "name0")
    assert [type.nullable for type in row.types] == [False, True, True, True]


def test_a_very_large_plan_prints_what_it_shares_once():
    plan = SCAN
    for _ in range(3):
        plan = LogicalUnion([plan, plan], True)
    assert len(str(plan).splitlines()) == 15
    for _ in range(40):
        plan = LogicalUnion([plan, plan], True)
    assert str(plan).splitlines()[:5] == [
        "LogicalUnion(all=[true])",
        "  Plan#1",
        "  Plan#1",
        "Plan#1 =",
        "  LogicalUnion(all=[true])",
    ]


def test_walking_rebuilding_and_text_follow_from_the_fields():
    @node
    class Every(RelNode):
        input: RelNode
        step: RexNode

    plan = Every(LogicalFilter(SCAN, literal(True)), literal(2))
    plain = plan.transform(lambda rel: rel.input if isinstance(rel, LogicalFilter) else rel)
    assert str(plain) == "LogicalEvery(step=[2])\n  LogicalTableScan(table=[[u]])"


def test_a_subclass_may_declare_a_field_again():
    @node
    class Narrowed(Delta):
        input: RelNode

    source = LogicalValues(types.row_of(["a"], [types.INTEGER]), ())
    assert Narrowed(source).inputs == (source,)


def test_a_plan_knows_the_classes_of_its_operators():
    class Special(LogicalFilter):
        pass

    scan = LogicalTableScan(TableDescription(("t",), types.row_of(["n"], [types.INTEGER])))
    plan = Delta(Special(scan, literal(True)))
    assert all(map(plan.holds, [Delta, Special, LogicalFilter, LogicalTableScan, RelNode]))
    assert not plan.holds(LogicalJoin)
    assert not LogicalFilter(scan, literal(True)).holds(Special)
