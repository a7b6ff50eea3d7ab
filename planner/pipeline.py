"""The default optimizer."""

from __future__ import annotations

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode


def optimize(plan: RelNode, mq: MetadataQuery) -> RelNode:
    return prepare(plan)


def prepare(plan: RelNode) -> RelNode:
    return plan
