"""Keeping a plan's order through a rewrite that would lose it."""

from __future__ import annotations

from planner import construct
from planner.nodes import FieldOrder, Project, RelNode, Sort, fields_of
from planner.rewriting.layers import VERBATIM, computing
from rex import types
from rex.calls import aggregate_call, call
from rex.casts import cast
from rex.functions.ranking import ROW_NUMBER
from rex.literals import literal
from rex.nodes import RexNode
from rex.windows import over


def with_order_fields(plan: RelNode) -> tuple[RelNode, tuple[FieldOrder, ...]]:
    """The plan with the fields that order its rows added at the end, and that order."""
    above: list[RelNode] = []
    rel = plan
    while isinstance(rel, Project) or (isinstance(rel, Sort) and not rel.order):
        above.append(rel)
        rel = rel.input
    if not isinstance(rel, Sort):
        return plan, ()
    order = rel.order
    for parent in reversed(above):
        if isinstance(parent, Project):
            keys = [fields_of(rel)[key.index] for key in order]
            order = tuple(key.replace(index=i) for i, key in enumerate(order, parent.width))
            rel = construct.project(rel, [*parent.exprs, *keys], parent.names, settings=VERBATIM)
        else:
            rel = parent.with_inputs([rel])
    return rel, order


def limit_by_numbering(sort: Sort) -> RelNode:
    """The rows of `sort`, in no order, with its limit as a filter on ROW_NUMBER."""
    input, order = (sort.input, sort.order) if sort.order else with_order_fields(sort.input)
    position = over(aggregate_call(ROW_NUMBER), order=construct.sort_keys(input, order))
    numbered = computing(input, [*fields_of(sort), position])
    number, offset = fields_of(numbered)[-1], _whole(sort.offset or literal(0))
    tests = [call(">", number, offset)] if sort.offset else []
    if sort.fetch:
        tests.append(call("<=", number, call("+", offset, _whole(sort.fetch))))
    return computing(construct.filter(numbered, tests), [*fields_of(sort)])


def _whole(bound: RexNode) -> RexNode:
    """An offset or fetch as a whole number, so wide that the sum of the two cannot overflow."""
    rounded = bound if bound.type.name in types.INTEGERS else call("CEIL", bound)
    return cast(rounded, types.decimal(20))
