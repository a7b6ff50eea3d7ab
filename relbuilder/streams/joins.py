"""A join of two streams. Each side holds a row until the other's time has passed its bound."""

from __future__ import annotations

import bisect
import functools
import heapq
import itertools
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

from planner.nodes import Join
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.streams.time_bounds import Deadline, deadlines
from planner.tables import Row
from relbuilder.engines.python.compiled import Functions, OfRow
from relbuilder.engines.python.keys import split_condition
from relbuilder.streams.ports import Frontier, Held, Port, ignore
from rex.calls import is_null, or_
from rex.fields import ordinals
from rex.nodes import RexNode

_PLACE = operator.attrgetter("place")
#: So few rows are sooner tried one by one than searched.
_FEW_ROWS = 8


class _Entry:
    __slots__ = ("has_match", "key", "place", "row")

    #: Its time, and a serial number.
    place: tuple[Any, int]

    def __init__(self, row: Row, key: Any) -> None:
        self.row, self.key, self.has_match = row, key, False


class _Side:
    """The rows of one input that may yet be matched, by key and then in order of time."""

    def __init__(
        self,
        keys: Sequence[RexNode],
        strict_keys: Sequence[RexNode],
        bounds: Sequence[Deadline],
        other_bounds: Sequence[Deadline],
        held: Held,
        functions: Functions,
    ) -> None:
        value = functions.value
        self.key_of, self.held = functions.key(keys), held
        self.has_null_key = value(or_(map(is_null, strict_keys)))
        self.by_key: dict[Any, list[_Entry]] = {}
        self.frontier: Frontier | None = None
        self.is_finished = False
        self._serials = itertools.count()
        self._deadlines = [(value(x.own), value(x.other), x.is_strict, list[Any]()) for x in bounds]
        self._time = ordinals(bounds[0].own.refs)[0]
        # A bound that reads no other time rises with this one, so it can be searched for.
        alone = 1 << self._time
        self._floors = [(value(x.own), value(x.other)) for x in bounds if x.own.refs == alone]
        self._ceilings = [
            (value(x.other), value(x.own)) for x in other_bounds if x.other.refs == alone
        ]

    def within_bounds(self, other: _Entry) -> list[_Entry]:
        """Those that a row of the other side may match. A lateness keeps many more waiting."""
        alike = self.by_key.get(other.key, [])
        start, end = 0, len(alike)
        if end > _FEW_ROWS:
            for own, limit in self._floors:
                start = bisect.bisect_left(alike, limit(other.row), start, end, key=_of_row(own))
            for own, limit in self._ceilings:
                end = bisect.bisect_right(alike, limit(other.row), start, end, key=_of_row(own))
        return alike[start:end]

    def hold(self, entry: _Entry) -> None:
        entry.place = entry.row[self._time], (serial := next(self._serials))
        bisect.insort(self.by_key.setdefault(entry.key, []), entry, key=_PLACE)
        self.held.add(entry.row)
        for deadline, _, _, heap in self._deadlines:
            heapq.heappush(heap, (deadline(entry.row), serial, entry))

    def drop(self, entry: _Entry) -> bool:
        """False if it was dropped before."""
        alike = self.by_key.get(entry.key, [])
        position = bisect.bisect_left(alike, entry.place, key=_PLACE)
        if position == len(alike) or alike[position] is not entry:
            return False
        del alike[position]
        if not alike:
            del self.by_key[entry.key]
        self.held.remove(entry.row)
        return True

    def expired(self, other: _Side) -> list[_Entry]:
        """Drops the rows that nothing still to come on the other side can match."""
        due = []
        if other.is_finished or other.frontier is not None:
            for _, progress, is_strict, heap in self._deadlines:
                now = None if other.is_finished else progress(other.frontier)  # type: ignore[arg-type]
                while heap and (
                    now is None or heap[0][0] < now or (is_strict and heap[0][0] == now)
                ):
                    due.append(heapq.heappop(heap)[2])
        return list(filter(self.drop, due))


def _of_row(function: OfRow) -> Callable[[_Entry], Any]:
    return lambda entry: function(entry.row)


class StreamJoin:
    """A pair is given when its second row comes, and a row with no match when it expires."""

    def __init__(
        self, rel: Join, timed: Sequence[Collection[int]], functions: Functions, out: Port
    ) -> None:
        """`timed` has the timed fields of the left input, the right one, and the output."""
        self._rel, self._out, self._is_over = rel, out, False
        width = rel.left.width
        keys, rest = split_condition(rel.condition, width)
        self._passes, self._sides = functions.value(rest), list[_Side]()
        own = [x for x in timed[2] if x < width], [x - width for x in timed[2] if x >= width]
        bounds = deadlines(rel, *timed[:2])
        for side in (0, 1):
            exprs = [key.right if side else key.left for key in keys]
            strict = [x for x, key in zip(exprs, keys, strict=True) if not key.nulls_match]
            held = Held(own[side], out)
            self._sides.append(
                _Side(exprs, strict, bounds[side], bounds[1 - side], held, functions)
            )
        #: Whether each side's rows are given if they find no match.
        self._keeps = pads_right(rel.kind) or rel.kind == "anti", pads_left(rel.kind)
        methods = self._push, self._advance, self._finish
        self.ports = [Port(*(functools.partial(x, side) for x in methods)) for side in (0, 1)]

    def _push(self, side: int, row: Row) -> None:
        if self._is_over:
            return
        own, other = self._sides[side], self._sides[1 - side]
        if own.has_null_key(row):
            self._give_alone(side, row)
            return
        entry, gives_pairs = _Entry(row, own.key_of(row)), keeps_right(self._rel.kind)
        for partner in other.within_bounds(entry):
            left, right = (partner, entry) if side else (entry, partner)
            if not self._passes(pair := (*left.row, *right.row)):
                continue
            left.has_match = right.has_match = True
            if gives_pairs:
                self._out.push(pair)
                continue
            # One match settles a left row of a semi-join or an anti-join.
            if self._rel.kind == "semi":
                self._out.push(left.row)
            if not side:
                return
            other.drop(left)
        own.hold(entry)
        self._expire(side)

    def _give_alone(self, side: int, row: Row) -> None:
        if self._keeps[side]:
            padding = (None,) * (self._rel.width - len(row))
            self._out.push((*padding, *row) if side else (*row, *padding))

    def _expire(self, side: int) -> None:
        for entry in self._sides[side].expired(self._sides[1 - side]):
            if not entry.has_match:
                self._give_alone(side, entry.row)

    def _advance(self, side: int, frontier: Frontier) -> None:
        self._sides[side].frontier = frontier
        self._move_on(side)

    def _finish(self, side: int) -> None:
        self._sides[side].frontier, self._sides[side].is_finished = None, True
        self._move_on(side)

    def _move_on(self, side: int) -> None:
        if self._is_over:
            return
        self._expire(1 - side)
        left, right = self._sides
        is_spent = [each.is_finished and not each.by_key for each in self._sides]
        if any(is_spent[i] and (is_spent[1 - i] or not self._keeps[1 - i]) for i in (0, 1)):
            self._is_over = True
            self._out.finish()
        elif self._out.advance is not ignore and all(
            each.is_finished or each.frontier is not None for each in self._sides
        ):
            width, rights = self._rel.left.width, right.held.floor(right.frontier)
            shifted = {width + field: value for field, value in rights.items()}
            self._out.advance(left.held.floor(left.frontier) | shifted)
