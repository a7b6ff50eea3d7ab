"""Grouping rows at their source, though the join or union above them runs elsewhere."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.federation.homes import Homes
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Join, Project, RelNode, Union
from planner.rules.aggregate_unions import aggregate_union_transpose
from planner.rules.aggregates import through_project
from planner.rules.early_grouping import grouped_below_join

#: A source groups more slowly than it sends, so the rows must shrink at least this many times.
_LEAST_REDUCTION = 2


def group_at_source(plan: RelNode, homes: Homes, mq: MetadataQuery) -> RelNode:
    """Splits each such Aggregate into a partial one at the source, and one that combines.

    Repeats mean nothing to a semi-join or an anti-join, so its right input is grouped too.
    """

    def is_worth(input: RelNode, keys: Sequence[int], _: Join | None = None) -> bool:
        shrinks = mq.distinct_count(input, keys) * _LEAST_REDUCTION <= mq.row_count(input)
        return shrinks and homes.one(input) is not None

    def split(rel: RelNode) -> RelNode | None:
        match rel:
            case Join(left, right, kind="semi" | "anti") if is_worth(right, range(right.width)):
                return rel.with_inputs([left, construct.distinct(right)])
            case Aggregate(Join()):
                return grouped_below_join(rel, is_worth)
            case Aggregate(Project(Join() | Union())):
                return through_project(rel, split)
            case Aggregate(Union(inputs), keys) if any(is_worth(x, keys) for x in inputs):
                return aggregate_union_transpose(rel)
        return None

    def change(rel: RelNode) -> RelNode:
        result = split(rel) if isinstance(rel, Aggregate | Join) and not homes.one(rel) else None
        if result:
            mq.assume_same(result, rel)
        return result or rel

    return plan.transform(change)
