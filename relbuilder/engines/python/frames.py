"""The rows that each row of a sorted partition sees through a window's frame."""

from __future__ import annotations

import bisect
import datetime
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from rex.errors import DataError
from rex.functions.time_units import add_months
from rex.nodes import Bound, RexOver
from rex.values import EXACT_ARITHMETIC, Months, comparison_key


def frames(
    over: RexOver, peers: Sequence[range], keys: Sequence[Any], offsets: Sequence[Any]
) -> Iterator[Sequence[range]]:
    """For each row, the runs of positions in its frame.

    `keys` has each row's first order key, and `offsets` the value of each bound's offset.
    """
    frame = over.frame
    starts = _edges(over, frame.lower, offsets[0], peers, keys, is_end=False)
    stops = _edges(over, frame.upper, offsets[1], peers, keys, is_end=True)
    if frame.exclude == "NO OTHERS":
        yield from zip(map(range, starts, stops))
        return
    for ties in peers:
        for row in ties:
            start, stop, own = starts[row], stops[row], range(row, row + 1)
            gap = own if frame.exclude == "CURRENT ROW" else ties
            kept = [own] if frame.exclude == "TIES" and start <= row < stop else []
            yield [range(start, min(stop, gap.start)), *kept, range(max(start, gap.stop), stop)]


def _edges(
    over: RexOver,
    bound: Bound,
    offset: Any,
    peers: Sequence[range],
    keys: Sequence[Any],
    is_end: bool,
) -> Sequence[int]:
    """For each row, the position at which its frame starts, or before which it ends."""
    size, unit = peers[-1].stop, over.frame.unit
    sign = {"PRECEDING": -1, "CURRENT ROW": 0, "FOLLOWING": 1}[bound.side]
    if sign and bound.offset is None:
        return [size * (sign > 0)] * size
    if sign and (offset is None or not offset >= type(offset)()):
        raise DataError("a frame's offset cannot be negative or NULL")
    if sign and unit == "RANGE":
        edges = _by_value(over, sign, offset, peers, keys, is_end)
    else:
        step = (sign and sign * offset) + is_end
        if unit == "ROWS":
            return [min(max(row + step, 0), size) for row in range(size)]
        starts = [*(ties.start for ties in peers), size]
        edges = [starts[min(max(group + step, 0), len(peers))] for group in range(len(peers))]
    return list(itertools.chain.from_iterable(map(itertools.repeat, edges, map(len, peers))))


def _by_value(
    over: RexOver, sign: int, offset: Any, peers: Sequence[range], keys: Sequence[Any], is_end: bool
) -> list[int]:
    """The edge for each run of ties. No offset leads to a NULL key, or away from one."""
    order = over.order[0]
    ordered = comparison_key(order.expr.type) or _on_one_scale
    known = [ties for ties in peers if keys[ties.start] is not None]
    starts = [*(ties.start for ties in known), *(ties.stop for ties in known[-1:])]
    values = [ordered(keys[ties.start]) for ties in known]
    if order.descending:
        values, starts, sign = values[::-1], starts[::-1], -sign
    find = bisect.bisect_right if is_end != order.descending else bisect.bisect_left

    def edge(ties: range) -> int:
        key = keys[ties.start]
        if key is None:
            return ties.stop if is_end else ties.start
        try:
            return starts[find(values, ordered(_moved(key, sign, offset)))]
        except (OverflowError, DataError):
            return starts[-1 if sign > 0 else 0]

    return list(map(edge, peers))


def _on_one_scale(value: Any) -> Any:
    """A value in a form to which any offset can be added: hours to a DATE, or past midnight."""
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date(5000, 1, 1), value)
    if value.__class__ is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    return value


def _moved(key: Any, sign: int, offset: Any) -> Any:
    if isinstance(offset, Months):
        return add_months(_on_one_scale(key), sign * offset)
    if isinstance(offset, datetime.timedelta):
        return _on_one_scale(key) + sign * offset
    if isinstance(key, float) or isinstance(offset, float):
        return float(key) + sign * float(offset)
    if isinstance(key, int) and isinstance(offset, int):
        return key + sign * offset
    return EXACT_ARITHMETIC.fma(sign, offset, key)
