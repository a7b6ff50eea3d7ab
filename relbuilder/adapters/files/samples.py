"""Statistics from a random sample of the rows that pass by."""

from __future__ import annotations

import collections
import math
import random
from collections.abc import Iterable, Sequence
from typing import Any

from planner.tables import ColumnStatistics, Row

_ROWS = 8192
_CELLS = 200_000


class Sample:
    """Each row has the same chance to be in it, which halves whenever it grows too large."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._chance = 1.0
        # Seeded, so that the same file gives the same plans.
        self._random = random.Random(0)

    def positions(self, count: int) -> Sequence[int]:
        """Which of the next `count` rows to `add`."""
        if self._chance == 1:
            return range(count)
        size = int(count * self._chance + self._random.random())
        return self._random.sample(range(count), size)

    def add(self, rows: Iterable[Row]) -> None:
        self.rows += rows
        while self.rows and len(self.rows) > 2 * min(_ROWS, _CELLS // (len(self.rows[0]) + 1) + 1):
            self.rows = self._random.sample(self.rows, len(self.rows) // 2)
            self._chance /= 2


def column_statistics(values: Sequence[Any], rows: int) -> ColumnStatistics:
    """Estimates for a column of so many rows, from a random sample of its values.

    >>> column_statistics([3, 3, None, 7], 4)
    ColumnStatistics(distinct=2, null_fraction=0.25, low=3, high=7)
    """
    present = [value for value in values if value is not None]
    nulls = 1 - len(present) / len(values) if values else None
    if not present or isinstance(present[0], list | tuple | dict):
        return ColumnStatistics(null_fraction=nulls)
    counts = collections.Counter(present)
    distinct = distinct_values(counts, len(values) / rows)
    finite = [v for v in counts if not isinstance(v, float) or math.isfinite(v)]
    return ColumnStatistics(
        round(distinct), nulls, min(finite, default=None), max(finite, default=None)
    )


def distinct_values(counts: collections.Counter[Any], share: float) -> float:
    """How many a column has, given how often each was seen in that share of its rows.

    Haas and Stokes: the more values were seen only once, the more were not seen at all.
    """
    once = sum(count == 1 for count in counts.values())
    return len(counts) / (1 - (1 - share) * once / counts.total())
