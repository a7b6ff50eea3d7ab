"""Finding the right rows of a join by their order."""

from __future__ import annotations

import bisect
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from planner.tables import Row
from rex.conversions import identity
from rex.types import RelDataType
from rex.values import comparison_key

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
