"""Windows of time as GROUP BY keys."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence

from rex import intervals, types
from rex.calls import aggregate_call, call, in_groups
from rex.errors import DataError
from rex.functions.parameters import DURATION, TIMESTAMP, Parameter, optional
from rex.functions.row_patterns import GROUP_WINDOWS
from rex.functions.table import UNSUPPORTED, constant, macro, scalar
from rex.functions.time_units import duckdb_moment, duckdb_timestamp
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem

GROUP_WINDOW_NAMES = [name + end for name in GROUP_WINDOWS for end in ("", "_START", "_END")]
_OFFSET = Parameter("offset", frozenset({types.DAY_TIME, "TIME"}), types.DURATION)
_NO_TIME = datetime.timedelta()


def _duckdb_tumble(call: RexCall) -> str | None:
    size = constant(call.operands[1])
    if not isinstance(size, datetime.timedelta) or size <= _NO_TIME:
        return None
    ticks, moment = intervals.ticks(size), duckdb_timestamp(call, 0)
    past = f"(epoch_us({moment}) % {ticks} + {ticks}) % {ticks}"
    return duckdb_moment(call, f"({moment} - to_microseconds({past}))")


@scalar(
    "$TUMBLE",
    (TIMESTAMP, DURATION),
    lambda operands, _: TIMESTAMP.adapt(operands[0].type),
    called=("TUMBLE", "TUMBLE_START"),
    per_call=True,
    sql={"": UNSUPPORTED, "duckdb": _duckdb_tumble},
)
def TUMBLE(call: RexCall) -> Callable[[datetime.datetime, datetime.timedelta], datetime.datetime]:
    """The start of the window that holds the moment. Windows of that size follow on from 1970.

    >>> evaluate("TUMBLE(TIMESTAMP '2024-05-01 10:47:00', INTERVAL '15' MINUTE)")
    (datetime.datetime(2024, 5, 1, 10, 45),)
    """
    zone = datetime.UTC if call.type.name == types.ZONED else None
    epoch = datetime.datetime(1970, 1, 1, tzinfo=zone)

    def start(moment: datetime.datetime, size: datetime.timedelta) -> datetime.datetime:
        if size <= _NO_TIME:
            raise DataError("the size of a window must be positive")
        return moment - (moment - epoch) % size

    last, latest = (epoch, epoch), datetime.datetime.max.replace(tzinfo=zone)

    def start_again(moment: datetime.datetime, size: datetime.timedelta) -> datetime.datetime:
        """Most moments lie in the window of the one before."""
        nonlocal last
        first, end = last
        if not first <= moment < end:
            first = start(moment, size)
            last = first, first + min(size, latest - first)
        return first

    return start_again if constant(call.operands[1]) else start


def as_offset(offset: RexNode) -> RexNode:
    """A time of day at which a window starts, as an interval since midnight."""
    if not isinstance(time := constant(offset), datetime.time):
        return offset
    return literal(datetime.datetime.combine(datetime.date.min, time) - datetime.datetime.min)


@macro("TUMBLE", (TIMESTAMP, DURATION, _OFFSET), ("TUMBLE", "TUMBLE_START"))
def TUMBLE_FROM(system: TypeSystem, moment: RexNode, size: RexNode, offset: RexNode) -> RexNode:
    """The windows start later by an offset, which is an interval or a time of day.

    >>> evaluate("TUMBLE(TIMESTAMP '2024-05-01 10:47:00', INTERVAL '1' DAY, TIME '12:00:00')")
    (datetime.datetime(2024, 4, 30, 12, 0),)
    """
    earlier = call("-", moment, as_offset(offset), system=system)
    return call("+", call(TUMBLE, earlier, size, system=system), as_offset(offset), system=system)


@macro("TUMBLE_END", (TIMESTAMP, DURATION, optional(_OFFSET)))
def TUMBLE_END(system: TypeSystem, moment: RexNode, size: RexNode, *offset: RexNode) -> RexNode:
    """The end of that window, which is the start of the next.

    >>> evaluate("TUMBLE_END(TIMESTAMP '2024-05-01 10:47:00', INTERVAL '15' MINUTE)")
    (datetime.datetime(2024, 5, 1, 11, 0),)
    """
    return call("+", call("TUMBLE", moment, size, *offset, system=system), size, system=system)


def group_window(name: str, operands: Sequence[RexNode], system: TypeSystem) -> RexNode:
    """HOP, SESSION and their kin, which are no functions of one row. A window is its start."""
    start = call(GROUP_WINDOWS[name.partition("_")[0]], *operands)
    if name == "HOP_END":
        return call("+", start, operands[:3][-1], system=system)
    if name == "SESSION_END":
        # The start is never the greater. Reading it requires that this session be a key.
        last = in_groups(aggregate_call("MAX", operands[0]), may_be_empty=False)
        return call("+", call("GREATEST", start, last, system=system), operands[1], system=system)
    return start
