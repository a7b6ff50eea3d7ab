"""The default optimizer."""

from __future__ import annotations

from planner import construct
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.passes.sub_queries import remove_sub_queries


def optimize(plan: RelNode, mq: MetadataQuery) -> RelNode:
    return prepare(plan)


def prepare(plan: RelNode) -> RelNode:
    return construct.convert(remove_sub_queries(plan), plan.row_type)
