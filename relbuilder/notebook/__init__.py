"""Plans, results and lessons in Jupyter. Every connection imports this file, so it stays light."""

from __future__ import annotations

from collections.abc import Callable, Collection

from planner.nodes import RelNode


class Displayed:
    """A base for the classes that `lessons` shows."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        from relbuilder.notebook.lessons import lesson_html

        return lesson_html(self)


def plan_svg(
    plan: RelNode,
    note: Callable[[RelNode], object] = lambda rel: rel.name,
    marked: Collection[RelNode] = (),
) -> str:
    """Each operator in algebra, with names for its fields, under its name in the plan's text."""
    from relbuilder.algebra import label
    from relbuilder.graphs.svg import to_svg

    return to_svg(plan, label=label, note=note, marked=marked)
