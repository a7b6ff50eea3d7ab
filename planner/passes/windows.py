"""Putting window calls back into Projects, which is where the passes and engines know them."""

from __future__ import annotations

from planner.correlation import DeepRewriter
from planner.nodes import RelNode, Window
from rex.nodes import SUB_QUERY, WINDOW


def windows_as_projects(plan: RelNode) -> RelNode:
    """An equal plan that has no Window operator, even in a sub-query."""
    flags = WINDOW | SUB_QUERY
    if not plan.flags & flags or not any(isinstance(x, Window) for x in plan.walk(True)):
        return plan
    lowering = DeepRewriter(
        flags, lambda _: None, lambda rel: rel.as_project() if isinstance(rel, Window) else rel
    )
    return lowering.plan(plan)
