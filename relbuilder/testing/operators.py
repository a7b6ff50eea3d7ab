"""Seeing an operator as what it means, whichever engine runs it."""

from __future__ import annotations

from planner.nodes import RelNode
from planner.volcano.conventions import Converter


def logical_class(rel: RelNode) -> type[RelNode]:
    """`Join` for an `EnumerableHashJoin`. An operator with no logical form is its own."""
    for cls in type(rel).__mro__:
        if cls.__module__.startswith("planner.nodes") and cls is not RelNode:
            return cls
    return type(rel)


def without_engines(plan: RelNode) -> RelNode:
    def logical(rel: RelNode) -> RelNode:
        if isinstance(rel, Converter):
            return rel.input
        is_ours = rel.convention in ("Enumerable", "DuckDB")
        return logical_class(rel)(*rel.field_values()) if is_ours else rel

    return plan.transform(logical)
