"""How the operators of a running stream talk to each other, and what they share."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from planner.tables import Row

#: For each timed field, a value that no later row is below. It is the watermark, as it applies
#: to the output of one operator.
Frontier = Mapping[int, Any]


class Port(NamedTuple):
    """An input of an operator. After `finish`, nothing more comes."""

    push: Callable[[Row], object]
    advance: Callable[[Frontier], object]
    finish: Callable[[], object]


def ignore(*_: object) -> None:
    """The `advance` of a port with nothing after it that waits for time to pass."""


def fanned_out(ports: Sequence[Port]) -> Port:
    def each(calls: Iterable[Callable[..., object]]) -> Callable[..., object]:
        heeded = [call for call in calls if call is not ignore]

        def call_all(*arguments: object) -> None:
            for call in heeded:
                call(*arguments)

        return call_all if len(heeded) > 1 else heeded[0] if heeded else ignore

    return Port(*map(each, zip(*ports, strict=True)))


class Held:
    """The least times among the rows that an operator holds, which hold back its own frontier."""

    def __init__(self, fields: Iterable[int], out: Port) -> None:
        fields = () if out.advance is ignore else fields
        #: For each field, how many rows have each value, and those values as a heap.
        self._fields: list[tuple[int, dict[Any, int], list[Any]]] = [(x, {}, []) for x in fields]

    def add(self, row: Row) -> None:
        for field, counts, heap in self._fields:
            value = row[field]
            if value not in counts:
                heapq.heappush(heap, value)
            counts[value] = counts.get(value, 0) + 1

    def remove(self, row: Row) -> None:
        for field, counts, heap in self._fields:
            counts[row[field]] -= 1
            while heap and not counts[heap[0]]:
                del counts[heapq.heappop(heap)]

    def floor(self, frontier: Frontier | None) -> dict[int, Any]:
        """The frontier of the rows held or still to come. With None, no more will come."""
        if frontier is None:
            return {field: heap[0] for field, _, heap in self._fields}
        return {
            field: min(heap[0], frontier[field]) if heap else frontier[field]
            for field, _, heap in self._fields
        }
