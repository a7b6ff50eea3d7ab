"""MATCH_RECOGNIZE over rows that come in order of time."""

from __future__ import annotations

import collections
import heapq
import itertools
from collections.abc import Mapping
from typing import Any

from planner.nodes import Match
from planner.tables import Row
from relbuilder.engines.python.patterns.recognizer import Recognizer
from relbuilder.engines.python.patterns.search import Partition
from relbuilder.streams.ports import Frontier, Held, Port, ignore


class StreamMatch:
    """Each partition's search goes on when it gets a row, or when WITHIN runs out."""

    def __init__(
        self, rel: Match, times: Mapping[int, int], recognizer: Recognizer, out: Port
    ) -> None:
        """`times` has the field of the input from which each timed field of the output comes."""
        self._time, self._times, self._recognizer, self._out = (
            rel.order[0].index,
            times,
            recognizer,
            out,
        )
        #: Each partition, and its rows from where a match may yet start.
        self._partitions: dict[Any, tuple[Partition, collections.deque[Row]]] = {}
        self._held, self._serials = Held(set(times.values()), out), itertools.count()
        #: When the first of those rows goes out of reach, and its position.
        self._deadlines: list[tuple[Any, int, Any, Partition, int]] = []
        self.port = Port(self._push, self._advance, self._finish)

    def _push(self, row: Row) -> None:
        key = self._recognizer.key(row)
        if key not in self._partitions:
            self._partitions[key] = Partition(self._recognizer, [], False), collections.deque()
        partition, open_rows = self._partitions[key]
        partition.append(row)
        open_rows.append(row)
        self._held.add(row)
        self._search(key, is_new=len(open_rows) == 1)

    def _search(self, key: Any, is_new: bool = False) -> None:
        partition, open_rows = self._partitions[key]
        before, within = partition.start, self._recognizer.within
        for row in partition.results():
            self._out.push(row)
        for _ in range(partition.start - before):
            self._held.remove(open_rows.popleft())
        if not open_rows and not self._recognizer.needs_history:
            del self._partitions[key]
        elif open_rows and within is not None and (is_new or partition.start > before):
            due = open_rows[0][self._time] + within
            entry = due, next(self._serials), key, partition, partition.start
            heapq.heappush(self._deadlines, entry)

    def _advance(self, frontier: Frontier) -> None:
        deadlines = self._deadlines
        while deadlines and deadlines[0][0] < frontier[self._time]:
            _, _, key, partition, start = heapq.heappop(deadlines)
            if partition.start == start:
                partition.is_overdue = True
                self._search(key)
        if self._out.advance is not ignore:
            floor = self._held.floor(frontier)
            self._out.advance({field: floor[source] for field, source in self._times.items()})

    def _finish(self) -> None:
        for key, (partition, _) in list(self._partitions.items()):
            partition.is_complete = True
            self._search(key)
        self._out.finish()
