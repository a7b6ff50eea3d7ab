"""The edge of a source, where an operator that it cannot run reads one that it can."""

from __future__ import annotations

from planner import construct
from planner.federation.homes import Homes
from planner.nodes import Filter, Join, RelNode
from planner.passes.trimming import trim_fields
from planner.rewriting.filtering import split
from rex.calls import and_, conjuncts


def with_narrow_edges(plan: RelNode, homes: Homes) -> RelNode:
    """One condition or expression that a source lacks keeps no others from it. This always pays."""

    def is_at_source(rel: RelNode) -> bool:
        home = homes.one(rel)
        return home is not None and home.runs(rel)

    def split_condition(rel: RelNode) -> RelNode:
        is_inner = isinstance(rel, Filter) or (isinstance(rel, Join) and rel.kind == "inner")
        if not is_inner or not (home := homes.one(rel)) or home.runs(rel):
            return rel
        (condition,) = rel.expressions
        taken, kept = split(conjuncts(condition), lambda x: home.runs(rel.replace(condition=x)))
        return Filter(rel.replace(condition=and_(taken)), and_(kept)) if taken and kept else rel

    def is_edge(rel: RelNode) -> bool:
        return any(map(is_at_source, rel.inputs)) and not is_at_source(rel)

    return construct.convert(trim_fields(plan.transform(split_condition), is_edge), plan.row_type)
