"""Constructors of sub-query expressions that compare values with a query's rows."""

from __future__ import annotations

from collections.abc import Sequence

from planner.construct import rows
from planner.construct.settings import STANDARD, Settings
from planner.nodes import RelNode, fields_of
from rex.calls import call, not_, row_fields
from rex.errors import ProgrammingError, unknown_name
from rex.functions.comparison import COMPARISONS, NEGATED
from rex.nodes import SUB_QUERY, RexNode, RexSubQuery

#: Printing and optimizing a plan recurse on its sub-queries.
_MAX_NESTING = 100


def nestable(plan: RelNode) -> RelNode:
    """The plan, if an expression may hold it as a sub-query."""
    if plan.flags & SUB_QUERY:
        levels: dict[RelNode, int] = {}
        for rel in plan.walk(sub_queries=True):
            inside = [levels[x] + 1 for x in rel.sub_plans()]
            levels[rel] = max([1, *inside, *[levels[x] for x in rel.inputs]])
        if levels[plan] > _MAX_NESTING:
            message = f"sub-queries may be nested at most {_MAX_NESTING} levels deep"
            raise ProgrammingError(message, "write the inner ones as joins")
    return plan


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
    pairs: list[Sequence[RexNode]] = []
    pending = list[tuple[RexNode, RexNode]](zip(operands, fields_of(plan), strict=True))[::-1]
    while pending:
        a, b = pending.pop()
        if a.type.name == b.type.name == "ROW" and len(a.type.types) == len(b.type.types):
            pending += list(zip(row_fields(a), row_fields(b), strict=True))[::-1]
        else:
            pairs.append(call("=", a, b, system=settings.system).operands)
    if len(pairs) > 1 and comparison != "=":
        raise ProgrammingError(
            "a row can be compared with a sub-query only by IN, = SOME or <> ALL"
        )
    columns = tuple(column for _, column in pairs)
    if columns != fields_of(plan):
        plan = rows.project(plan, columns, plan.row_type.names[: len(columns)], settings=settings)
    kind = "IN" if comparison == "=" else "SOME"
    return RexSubQuery(kind, plan, tuple(operand for operand, _ in pairs), comparison)  # type: ignore[arg-type]
