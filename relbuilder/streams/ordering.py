"""Sorting by time, LIMIT, UNION ALL and sessions."""

from __future__ import annotations

import collections
import datetime
import functools
import heapq
import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any

from planner.nodes import Sort, fields_of
from planner.nodes.sessions import Sessions
from planner.tables import Row
from relbuilder.engines.execution import row_count
from relbuilder.engines.python import sorting
from relbuilder.engines.python.compiled import Functions
from relbuilder.streams.ports import Frontier, Held, Port, ignore

_TICK = datetime.timedelta(microseconds=1)


def sort(rel: Sort, timed: Collection[int], out: Port) -> Port:
    """With one key, a row need not wait for those that tie with it. Ties keep their order."""
    time, waits_for_ties = rel.order[0].index, len(rel.order) > 1
    columns = sorting.columns_of(rel.order, rel.row_type)
    waiting: list[tuple[Any, int, Row]] = []
    held, serials = Held(set(timed) - {time}, out), itertools.count()
    reached: Any = None

    def push(row: Row) -> None:
        if row[time] == reached and not waits_for_ties:
            out.push(row)
        else:
            held.add(row)
            heapq.heappush(waiting, (row[time], next(serials), row))

    def release(rows: list[Row]) -> None:
        for row in sorting.sort(rows, columns) if waits_for_ties else rows:
            held.remove(row)
            out.push(row)

    def advance(frontier: Frontier) -> None:
        nonlocal reached
        reached, due = frontier[time], []
        while waiting and (waiting[0][0] < reached if waits_for_ties else waiting[0][0] <= reached):
            due.append(heapq.heappop(waiting)[2])
        if due:
            release(due)
        out.advance({**held.floor(frontier), time: reached})

    def finish() -> None:
        release([row for _, _, row in sorted(waiting)])
        out.finish()

    return Port(push, advance, finish)


class Limit:
    def __init__(self, rel: Sort, functions: Functions, out: Port) -> None:
        offset = functions.value(rel.offset)(()) if rel.offset else 0
        fetch = functions.value(rel.fetch)(()) if rel.fetch else math.inf
        self._to_skip = row_count(offset, "OFFSET")
        self._to_give, self._out = row_count(fetch, "FETCH"), out
        advance = ignore if out.advance is ignore else self._advance
        self.port = Port(self._push, advance, self._finish)
        if not self._to_give:
            out.finish()

    def _push(self, row: Row) -> None:
        if self._to_skip:
            self._to_skip -= 1
        elif self._to_give:
            self._out.push(row)
            self._to_give -= 1
            if not self._to_give:
                self._out.finish()

    def _advance(self, frontier: Frontier) -> None:
        if self._to_give:
            self._out.advance(frontier)

    def _finish(self) -> None:
        if self._to_give:
            self._to_give = 0
            self._out.finish()


def union(count: int, timed: Collection[int], out: Port) -> Sequence[Port]:
    """Time has got as far as it has on the slowest input that is still open."""
    frontiers: dict[int, Frontier | None] = dict.fromkeys(range(count))

    def pass_on() -> None:
        known = [frontier for frontier in frontiers.values() if frontier is not None]
        if len(known) == len(frontiers):
            out.advance({field: min([each[field] for each in known]) for field in timed})

    def advance(input: int, frontier: Frontier) -> None:
        frontiers[input] = frontier
        pass_on()

    def finish(input: int) -> None:
        del frontiers[input]
        (pass_on if frontiers else out.finish)()

    is_heeded = out.advance is not ignore
    return [
        Port(
            out.push,
            functools.partial(advance, input) if is_heeded else ignore,
            functools.partial(finish, input),
        )
        for input in range(count)
    ]


def sessions(rel: Sessions, timed: Collection[int], functions: Functions, out: Port) -> Port:
    """Its rows come in order of time."""
    time, width, gap = rel.time, rel.input.width, functions.value(rel.gap)(())
    key_of = functions.key([fields_of(rel.input)[key] for key in rel.keys])
    # The session that has been silent longest comes first.
    current: collections.OrderedDict[Any, list[Row]] = collections.OrderedDict()
    held = Held(timed, out)

    def close(reached: Any) -> None:
        while current:
            key, rows = next(iter(current.items()))
            start, end = rows[0][time], rows[-1][time] + gap
            if reached is not None and end > reached:
                return
            del current[key]
            for row in rows:
                held.remove(row)
                out.push((*row, start, end))

    def push(row: Row) -> None:
        close(row[time])
        current.setdefault(key := key_of(row), []).append(row)
        current.move_to_end(key)
        held.add(row)

    def advance(frontier: Frontier) -> None:
        close(frontier[time])
        if out.advance is not ignore:
            floor = held.floor(frontier)
            out.advance({**floor, width: floor[time], width + 1: frontier[time] + _TICK})

    def finish() -> None:
        close(None)
        out.finish()

    return Port(push, advance, finish)
