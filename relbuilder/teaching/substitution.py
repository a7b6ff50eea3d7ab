"""Putting other rows in place of a part of a plan."""

from __future__ import annotations

from collections.abc import Callable

from planner.nodes import RelNode, plan_of
from rex.fields import rewriter
from rex.nodes import RexNode, RexSubQuery


def substituted(plan: RelNode, replacement: Callable[[RelNode], RelNode | None]) -> RelNode:
    """The plan with each operator that has a replacement replaced, in its sub-queries too."""
    done: dict[RelNode, RelNode] = {}

    def in_sub_query(expr: RexNode) -> RexNode | None:
        if not isinstance(expr, RexSubQuery):
            return None
        return expr.replace(plan=done[plan_of(expr)], operands=tuple(map(rewrite, expr.operands)))

    rewrite = rewriter(in_sub_query)
    for rel in plan.walk(sub_queries=True):
        inputs = [done[input] for input in rel.inputs]
        done[rel] = replacement(rel) or rel.with_inputs(inputs).map_expressions(rewrite)
    return done[plan]
