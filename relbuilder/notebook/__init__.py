"""Plans, results and lessons in Jupyter. Every connection imports this file, so it stays light."""

from __future__ import annotations

from planner.nodes import RelNode


def plan_svg(plan: RelNode) -> str:
    from relbuilder.graphs.svg import to_svg

    return to_svg(plan)
