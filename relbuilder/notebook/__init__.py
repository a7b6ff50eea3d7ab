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
    note: Callable[[RelNode], object] | None = None,
    marked: Collection[RelNode] = (),
) -> str:
    """Each operator in algebra, with names for its fields, under its name in the plan's text.

    A division is one operator, unless there are notes or marks, which its parts may have.
    """
    from planner.construct.by_name import as_division, operands_of
    from relbuilder.algebra import label
    from relbuilder.graphs.svg import to_svg

    if note or marked:
        return to_svg(plan, label=label, note=note or (lambda rel: rel.name), marked=marked)
    return to_svg(
        plan,
        label=lambda rel: "÷" if as_division(rel) else label(rel),
        note=lambda rel: None if as_division(rel) else rel.name,
        inputs=operands_of,
    )
