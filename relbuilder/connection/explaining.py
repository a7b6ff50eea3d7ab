"""EXPLAIN: a plan's text, with estimates and with what a real run measured."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from planner.explain import explain, operator_text
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode


def annotated(plan: RelNode, mq: MetadataQuery | None, measured: Mapping[RelNode, Any]) -> str:
    """The plan's text. With `mq`, each line has its estimated row count."""

    def describe(rel: RelNode) -> str:
        notes = [f"rowcount = {mq.row_count(rel):.1f}"] if mq else []
        if real := measured.get(rel):
            notes.append(f"actual rows = {real.rows}")
            notes += [] if real.seconds is None else [f"time = {real.seconds * 1000:.3f} ms"]
        return operator_text(rel) + (f": {', '.join(notes)}" if notes else "")

    return explain(plan, describe)
