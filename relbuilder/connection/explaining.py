"""EXPLAIN: a plan's text, with estimates and with what a real run measured."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from planner.explain import explain, operator_text
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from relbuilder.engines.operators import PYTHON, EngineConverter


def annotated(
    plan: RelNode,
    mq: MetadataQuery | None,
    measured: Mapping[RelNode, Any],
    query_of: Callable[[RelNode], str],
) -> str:
    """The plan's text. With `mq`, each line has its estimated row count.

    So has the converter above a source, with the query that the source is sent.
    """

    def describe(rel: RelNode) -> str:
        notes = [f"rowcount = {mq.row_count(rel):.1f}"] if mq else []
        if real := measured.get(rel):
            notes.append(f"actual rows = {real.rows}")
            notes += [] if real.seconds is None else [f"time = {real.seconds * 1000:.3f} ms"]
        if mq and isinstance(rel, EngineConverter) and rel.source not in (PYTHON, "DuckDB"):
            notes += (
                [f"query = {' '.join(query.split())}"] if (query := query_of(rel.input)) else []
            )
        return operator_text(rel) + (f": {', '.join(notes)}" if notes else "")

    return explain(plan, describe)
