"""Making window calls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rex import types
from rex.calls import aggregate_call, call, in_groups
from rex.casts import cast
from rex.errors import ProgrammingError
from rex.functions.aggregates import COUNT
from rex.literals import literal, null, retyped
from rex.nodes import (
    CURRENT_ROW,
    UNBOUNDED_FOLLOWING,
    UNBOUNDED_PRECEDING,
    WINDOW,
    Bound,
    Frame,
    RexAggregate,
    RexLiteral,
    RexNode,
    RexOver,
    SortKey,
)

DEFAULT_FRAME = Frame()
WHOLE_PARTITION = Frame("RANGE", UNBOUNDED_PRECEDING, UNBOUNDED_FOLLOWING)
_SIDES = ("PRECEDING", "CURRENT ROW", "FOLLOWING")


def over(
    call: RexAggregate,
    partition: Sequence[RexNode] = (),
    order: Sequence[SortKey] = (),
    frame: Frame = DEFAULT_FRAME,
) -> RexOver:
    """`call` over a window, in the one form that all its spellings share.

    Keys that cannot tell two rows apart are dropped. A function that ignores its frame has
    the default one.
    """
    if call.function.name in ("GROUPING", "GROUP_ID", "LITERAL_AGG"):
        raise ProgrammingError(f"{call.function.name} cannot be used with OVER")
    if any(x.flags & WINDOW for x in (*call.operands, *partition, *(k.expr for k in order))):
        hint = "compute the inner one as a column in an earlier step"
        raise ProgrammingError("window functions cannot be nested", hint)
    frame = DEFAULT_FRAME if call.function.window == "partition" else _checked(frame, order)
    partition = [key for key in dict.fromkeys(partition) if not isinstance(key, RexLiteral)]
    has_offset = frame.lower.offset or frame.upper.offset
    if frame.unit != "RANGE" or not has_offset:
        first = {key.expr: key for key in reversed(order)}
        order = [
            key
            for key in dict.fromkeys(order)
            if first[key.expr] is key
            and key.expr not in partition
            and not isinstance(key.expr, RexLiteral)
        ]
    is_whole = frame.lower is UNBOUNDED_PRECEDING and frame.upper is UNBOUNDED_FOLLOWING
    if is_whole or (frame.unit == "RANGE" and not order):
        frame = (WHOLE_PARTITION if order else DEFAULT_FRAME).replace(exclude=frame.exclude)
    call = in_groups(call, not _holds_current_row(frame))
    return RexOver(call, tuple(partition), tuple(order), frame)


def guarded(window: RexOver, allow_partial: bool, null_when_empty: bool) -> RexNode:
    """A window call, made NULL for a frame that is incomplete or empty."""

    def unless_fewer(
        result: RexNode, arguments: Sequence[RexNode], test: str, count: int
    ) -> RexNode:
        counted = aggregate_call(
            COUNT,
            *arguments,
            distinct=window.call.distinct and bool(arguments),
            filter=window.call.filter,
        )
        enough = call(test, window.replace(call=counted), literal(count))
        return call("CASE", enough, result, null(result.type))

    result: RexNode = window
    if null_when_empty:
        result = unless_fewer(result, window.call.arguments[:1], ">", 0)
    if not allow_partial:
        frame, width = window.frame, 1
        for end, outward in ((frame.lower, "PRECEDING"), (frame.upper, "FOLLOWING")):
            if frame.unit != "ROWS" or not (
                end is CURRENT_ROW or isinstance(end.offset, RexLiteral)
            ):
                raise ProgrammingError("only a ROWS frame of a fixed size can be incomplete")
            if isinstance(end.offset, RexLiteral):
                width += end.offset.value if end.side == outward else -end.offset.value
        result = unless_fewer(result, (), ">=", width)
    return result


def _holds_current_row(frame: Frame) -> bool:
    inside = frame.lower.side != "FOLLOWING" and frame.upper.side != "PRECEDING"
    return inside and frame.exclude in ("NO OTHERS", "TIES")


def _checked(frame: Frame, order: Sequence[SortKey]) -> Frame:
    lower, upper = frame.lower, frame.upper
    if (
        lower is UNBOUNDED_FOLLOWING
        or upper is UNBOUNDED_PRECEDING
        or _SIDES.index(lower.side) > _SIDES.index(upper.side)
    ):
        raise ProgrammingError("a window frame cannot start after its end")
    return frame.replace(lower=_bound(lower, frame, order), upper=_bound(upper, frame, order))


def _bound(bound: Bound, frame: Frame, order: Sequence[SortKey]) -> Bound:
    offset = bound.offset
    if offset is None:
        return bound
    wanted, default = types.INTEGERS, types.BIGINT
    if frame.unit == "RANGE":
        key = order[0].expr.type if len(order) == 1 else types.NULL
        if key.name not in types.NUMBERS | types.DATETIMES:
            raise ProgrammingError("RANGE with an offset needs one numeric or datetime order key")
        is_number = key.name in types.NUMBERS
        wanted, default = (types.NUMBERS, key) if is_number else (types.INTERVALS, types.DURATION)
    if offset.type is types.UNKNOWN:
        offset = cast(offset, default)
    elif isinstance(offset, RexLiteral) and offset.type.name not in wanted:
        offset = retyped(offset, default) or offset
    if offset.type.name not in wanted or offset.refs:
        raise ProgrammingError(f"this frame's offset must be a constant {default}, not {offset}")
    if isinstance(offset, RexLiteral) and (offset.value is None or offset.value < offset.value * 0):
        raise ProgrammingError("a frame's offset cannot be negative or NULL")
    return Bound(bound.side, offset)


def window_calls(exprs: Iterable[RexNode]) -> list[RexOver]:
    """The distinct window calls in `exprs`, in order."""
    parts = (part for expr in exprs if expr.flags & WINDOW for part in expr.walk(WINDOW))
    return list(dict.fromkeys(part for part in parts if isinstance(part, RexOver)))
