"""Which window calls can be computed as rows go by in order of time."""

from __future__ import annotations

from collections.abc import Container

from rex import types
from rex.functions.table import constant
from rex.literals import literal
from rex.nodes import (
    CURRENT_ROW,
    UNBOUNDED_FOLLOWING,
    UNBOUNDED_PRECEDING,
    Bound,
    Frame,
    RexInputRef,
    RexOver,
)

RANKS = ("ROW_NUMBER", "RANK", "DENSE_RANK")
_PICKS = ("FIRST_VALUE", "LAST_VALUE")


def sliding_frame(over: RexOver, timed: Container[int]) -> Frame | None:
    """The rows that it reads; or None if it must see its whole partition. Its keys are fields."""
    call, frame, name = over.call, over.frame, over.call.function.name
    first = over.order[0] if over.order else None
    if not (first and isinstance(first.expr, RexInputRef) and first.expr.index in timed):
        return None
    if first.descending or frame.exclude != "NO OTHERS" or frame.upper is UNBOUNDED_FOLLOWING:
        return None
    if name in RANKS:
        return Frame("ROWS", CURRENT_ROW, CURRENT_ROW)
    if name in ("LAG", "LEAD"):
        count = constant(call.arguments[1]) if len(call.arguments) > 1 else 1
        if not isinstance(count, int) or call.filter:
            return None
        if call.ignore_nulls:
            earlier = Frame("ROWS", UNBOUNDED_PRECEDING, Bound("PRECEDING", literal(1)))
            return earlier if (name, count) == ("LAG", 1) else None
        is_before = (name == "LAG") == (count >= 0)
        bound = Bound("PRECEDING" if is_before else "FOLLOWING", literal(abs(count)))
        return Frame("ROWS", bound, bound)
    offsets = [x for x in (frame.lower.offset, frame.upper.offset) if x and frame.unit == "RANGE"]
    is_exact = first.expr.type.name in types.TIMESTAMPS
    if not all(is_exact and offset.type.name == types.DAY_TIME for offset in offsets):
        return None
    return frame if name in _PICKS or not call.function.window else None


def keeps_every_row(over: RexOver) -> bool:
    """Whether its frame only grows, and its function cannot sum up the rows in it."""
    call = over.call
    if over.frame.lower is not UNBOUNDED_PRECEDING or call.function.window:
        return False
    start = call.function.accumulator(call).start
    is_container = isinstance(start, type) and issubclass(start, list | dict | set)
    collects = is_container or bool(call.function.order)
    return collects or call.distinct or bool(call.distinct_keys)


def waits_for_rows(frame: Frame) -> bool:
    """Whether a row's result waits for later rows of its partition, which may never come."""
    return frame.unit != "RANGE" and frame.upper.side == "FOLLOWING"
