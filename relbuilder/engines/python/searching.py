"""Finding the right rows of a join by their order."""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from planner.tables import Row
from rex.conversions import identity
from rex.types import RelDataType
from rex.values import comparison_key

_FEW = 16
_first = operator.itemgetter(0)


class SortedRows:
    """Pairs of a key and a row, in key order, which are sought in that order too."""

    def __init__(self, pairs: Iterable[tuple[Row, Row]], types: Sequence[RelDataType]) -> None:
        self._keys = [comparison_key(type) or identity for type in types]
        known = ((self._ordered(key), row) for key, row in pairs if None not in key)
        self._runs = itertools.groupby(known, _first)
        self._key: list[Any] = []
        self._rows: list[Row] = []

    def _ordered(self, key: Row) -> list[Any]:
        return list(map(operator.call, self._keys, key))

    def seek(self, key: Row) -> Sequence[Row]:
        if None in key:
            return ()
        wanted = self._ordered(key)
        while self._key < wanted and (run := next(self._runs, None)):
            self._key, self._rows = run[0], [row for _, row in run[1]]
        return self._rows if self._key == wanted else ()


class Timeline:
    """Rows, each at some moment. All are added before any is sought."""

    def __init__(self, type: RelDataType) -> None:
        self._key = comparison_key(type) or identity
        self._events: list[tuple[Any, Row]] = []
        self._is_sorted = False

    def add(self, moment: Any, row: Row) -> None:
        if moment is not None:
            self._events.append((self._key(moment), row))

    def nearest(self, moment: Any, comparison: str) -> Iterator[Row]:
        """The rows for which `moment <comparison> theirs` holds, the nearest first."""
        if moment is None:
            return iter(())
        events = self._events
        if not self._is_sorted:
            events.sort(key=_first)
            self._is_sorted = True
        find = bisect.bisect_right if comparison in ("<", ">=") else bisect.bisect_left
        split = find(events, self._key(moment), key=_first)
        places = range(split, len(events)) if "<" in comparison else reversed(range(split))
        return (events[place][1] for place in places)


class Ranges:
    """Rows that each have a low and a high value. All are added before any is sought.

    `...` stands for a value that could not be computed, and so rules nothing out.
    """

    def __init__(self, low: RelDataType, high: RelDataType) -> None:
        self._low, self._high = (comparison_key(type) or identity for type in (low, high))
        self._all: list[Row] = []
        self._unknown: list[Row] = []
        self._known: list[tuple[Any, Any, Row]] = []

    def add(self, low: Any, high: Any, row: Row) -> None:
        self._all.append(row)
        if low is ... or high is ...:
            self._unknown.append(row)
        elif low is not None and high is not None:
            self._known.append((self._low(low), self._high(high), row))

    @functools.cached_property
    def _sorted(self) -> tuple[list[Any], list[Any], list[Row]]:
        """By low value, each with the highest value so far. So both lists are in order."""
        known = sorted(self._known, key=_first)
        highest = itertools.accumulate([high for _, high, _ in known], max)
        return [low for low, _, _ in known], list(highest), [row for _, _, row in known]

    def within(self, most: Any, least: Any) -> Sequence[Row]:
        """Rows among which are all for which `low <= most` and `high >= least`."""
        if len(self._all) < _FEW or most is ... or least is ...:
            return self._all
        if most is None or least is None:
            return ()
        lows, highest, rows = self._sorted
        start = bisect.bisect_left(highest, self._high(least))
        return rows[start : bisect.bisect_right(lows, self._low(most))] + self._unknown
