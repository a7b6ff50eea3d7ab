"""A join of two streams. Each side holds a row until the other's time has passed its bound."""

from __future__ import annotations

import functools
import heapq
import itertools
from collections.abc import Collection, Sequence
from typing import Any

from planner.nodes import Join
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.streams.time_bounds import Deadline, deadlines
from planner.tables import Row
from relbuilder.engines.python.compiled import Functions
from relbuilder.engines.python.keys import split_condition
from relbuilder.streams.ports import Frontier, Held, Port, ignore
from rex.calls import is_null, or_
from rex.nodes import RexNode


class _Entry:
    __slots__ = ("has_match", "key", "row")

    def __init__(self, row: Row, key: Any) -> None:
        self.row, self.key, self.has_match = row, key, False


class _Side:
    """The rows of one input that may yet be matched."""

    def __init__(
        self,
        keys: Sequence[RexNode],
        strict_keys: Sequence[RexNode],
        bounds: Sequence[Deadline],
        held: Held,
        functions: Functions,
    ) -> None:
        self.key_of, self.held = functions.key(keys), held
        self.has_null_key = functions.value(or_(map(is_null, strict_keys)))
        self.by_key: dict[Any, dict[_Entry, None]] = {}
        self.frontier: Frontier | None = None
        self.is_finished = False
        self._serials = itertools.count()
        self._deadlines = [
            (functions.value(own), functions.value(other), is_strict, list[Any]())
            for own, other, is_strict in bounds
        ]

    def hold(self, entry: _Entry) -> None:
        self.by_key.setdefault(entry.key, {})[entry] = None
        self.held.add(entry.row)
        for deadline, _, _, heap in self._deadlines:
            heapq.heappush(heap, (deadline(entry.row), next(self._serials), entry))

    def drop(self, entry: _Entry) -> bool:
        """False if it was dropped before."""
        alike = self.by_key.get(entry.key, {})
        if entry not in alike:
            return False
        del alike[entry]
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
        for side, bounds in enumerate(deadlines(rel, *timed[:2])):
            exprs = [key.right if side else key.left for key in keys]
            strict = [x for x, key in zip(exprs, keys, strict=True) if not key.nulls_match]
            self._sides.append(_Side(exprs, strict, bounds, Held(own[side], out), functions))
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
        for partner in list(other.by_key.get(entry.key, ())):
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
