"""Putting other plans in the place of some parts of a plan."""

from __future__ import annotations

from collections.abc import Callable

from planner.nodes.base import RelNode, plan_of
from rex.fields import rewriter
from rex.nodes import SUB_QUERY, RexNode, RexSubQuery
from rex.traversal import postorder


def replaced(plan: RelNode, replacement: Callable[[RelNode], RelNode | None]) -> RelNode:
    """From the root down and into sub-queries, but not into a replacement."""
    done: dict[RelNode, RelNode] = {}

    def parts(rel: RelNode) -> list[RelNode]:
        if other := replacement(rel):
            done[rel] = other
            return []
        return [*rel.inputs, *rel.sub_plans()]

    def sub_query(expr: RexNode) -> RexNode | None:
        if not isinstance(expr, RexSubQuery):
            return None if expr.flags & SUB_QUERY else expr
        return expr.replace(plan=done[plan_of(expr)], operands=tuple(map(rewrite, expr.operands)))

    rewrite = rewriter(sub_query)
    for rel in postorder([plan], parts):
        if rel not in done:
            rebuilt = rel.with_inputs([done[input] for input in rel.inputs])
            done[rel] = rebuilt.map_expressions(rewrite) if rel.flags & SUB_QUERY else rebuilt
    return done[plan]
