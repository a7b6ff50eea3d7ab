"""Constructors of sub-query expressions that compare values with a query's rows."""

from __future__ import annotations

from collections.abc import Sequence

from planner.construct import rows
from planner.construct.settings import STANDARD, Settings
from planner.nodes import RelNode, fields_of
from rex.calls import call, not_
from rex.errors import ProgrammingError, unknown_name
from rex.functions.comparison import COMPARISONS, NEGATED
from rex.nodes import RexNode, RexSubQuery


def quantified(
    operands: Sequence[RexNode],
    comparison: str,
    plan: RelNode,
    for_all: bool = False,
    settings: Settings = STANDARD,
) -> RexNode:
    """`operands op SOME (plan)`, or ALL, which is NOT SOME of the opposite. `= SOME` is IN."""
    if comparison not in COMPARISONS:
        raise unknown_name("comparison", comparison, COMPARISONS)
    if for_all:
        opposite = NEGATED[COMPARISONS[comparison]].name
        return not_(quantified(operands, opposite, plan, False, settings))
    if len(operands) != plan.width:
        raise ProgrammingError(
            f"{len(operands)} value(s) are compared with a sub-query of {plan.width} column(s)"
        )
    pairs = [
        call("=", operand, column, system=settings.system).operands
        for operand, column in zip(operands, fields_of(plan), strict=True)
    ]
    columns = tuple(column for _, column in pairs)
    if columns != fields_of(plan):
        plan = rows.project(plan, columns, plan.row_type.names, settings=settings)
    kind = "IN" if comparison == "=" else "SOME"
    return RexSubQuery(kind, plan, tuple(operand for operand, _ in pairs), comparison)  # type: ignore[arg-type]
