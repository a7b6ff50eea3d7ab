"""Estimates. They depend on statistics, so they are remembered for one optimization only."""

from __future__ import annotations

from collections.abc import Callable

from planner.metadata.bounds import max_rows
from planner.nodes import RelNode, TableScan
from planner.tables import Statistics, TableDescription


class MetadataQuery:
    def __init__(
        self, statistics: Callable[[TableDescription], Statistics] = lambda _: Statistics()
    ) -> None:
        self.statistics = statistics

    def row_count(self, rel: RelNode) -> float:
        scans = (x for x in rel.walk() if isinstance(x, TableScan))
        return min(
            max_rows(rel), max((self.statistics(x.table).rows or 100 for x in scans), default=1)
        )
