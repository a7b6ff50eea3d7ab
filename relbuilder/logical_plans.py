"""Seeing an operator as what it means, whichever engine runs it."""

from __future__ import annotations

from planner.nodes import Calc, RelNode
from planner.volcano.conventions import Converter
from relbuilder.engines.python.nodes import CustomScan


def has_engine(rel: RelNode) -> bool:
    return rel.convention not in ("Logical", "") or isinstance(rel, Converter)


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
        if isinstance(rel, CustomScan):
            return rel.as_logical() or rel
        return logical_class(rel)(*rel.field_values()) if has_engine(rel) else rel

    return plan.transform(logical)


def logical_plan(plan: RelNode) -> RelNode:
    """A physical plan as one that can be built on, and optimized again."""
    return without_engines(plan).transform(lambda x: x.as_project() if isinstance(x, Calc) else x)
