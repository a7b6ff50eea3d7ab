"""Moving dates and times."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from typing import Any

from rex import intervals, types
from rex.calls import call
from rex.errors import DataError, ProgrammingError
from rex.functions.parameters import DATETIME, FLAG, INT, INTERVAL, Parameter
from rex.functions.spellings import clamped
from rex.functions.table import Operator, Spelling, constant, documented, macro, scalar
from rex.functions.time_units import (
    CLOCK_UNITS,
    DAY,
    MONTHS_IN,
    OUT_OF_RANGE,
    SPANS,
    add_microseconds,
    add_months,
    as_timestamp,
    duckdb_moment,
    duckdb_timestamp,
    from_timestamp,
    toward_zero,
    unit_of,
)
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

# These do not read text as a date, or `'1' + 1` and `'2' - '1'` would be ambiguous.
ONLY_DATE = Parameter("date", frozenset({"DATE"}), types.DATE)
_DAYS = Parameter("integer", types.INTEGERS, types.INTEGER)
ONLY_MOMENT = Parameter("datetime", types.DATETIMES, types.TIMESTAMP)
_YEARS = 10_000


def _moved_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    moment, interval = operands
    type = moment.type if moment.type.name in types.DATETIMES else types.TIMESTAMP
    if type.name == "TIME" and interval.type.name == types.YEAR_MONTH:
        raise ProgrammingError("a TIME cannot move by years or months")
    fields = intervals.fields(interval.type) if interval.type.unit else ["DAY"]
    step = SPANS[fields[-1]] if fields[-1] != "SECOND" else 1
    if interval.type.name == types.YEAR_MONTH:
        step = DAY
    elif step == 1 and isinstance(amount := constant(interval), datetime.timedelta):
        ticks = intervals.ticks(amount)
        step = 1 if ticks % 10**6 else DAY if fields[0] == "DAY" and not ticks % DAY else 10**6
    if type.name != "DATE":
        return types.sized(type.name, 6) if step == 1 else type
    if system.dialect in ("postgres", "duckdb"):
        return types.TIMESTAMP
    if step == DAY or (system.dialect == "calcite" and fields[0] == "DAY"):
        return type
    return types.sized("TIMESTAMP", 6 if step == 1 else system.time_precision)


def _moving(call: RexCall, sign: int) -> Callable[..., Any]:
    start = as_timestamp if call.operands[0].type.name != call.type.name else lambda moment: moment
    if call.operands[1].type.name == types.YEAR_MONTH:
        return lambda moment, months: add_months(start(moment), sign * months)
    if call.type.name == "TIME":
        return lambda time, span: add_microseconds(
            as_timestamp(time), sign * intervals.ticks(span) % DAY
        ).time()
    if call.type.name in types.TIMESTAMPS and call.operands[0].type.name == call.type.name:

        def moved(moment: Any, span: datetime.timedelta) -> Any:
            try:
                return moment + span if sign > 0 else moment - span
            except OverflowError:
                raise DataError(OUT_OF_RANGE) from None

        return moved
    unit = DAY if call.type.name == "DATE" else 1
    return lambda moment, span: add_microseconds(
        start(moment), sign * toward_zero(intervals.ticks(span), unit) * unit
    )


def _duckdb_moved(call: RexCall) -> str:
    sign = call.op.name
    if call.type.name == "TIME":
        return f"{{0}} {sign} {{1}}"
    if call.type.name == "DATE" and call.operands[1].type.name == types.DAY_TIME:
        return duckdb_moment(call, f"{{0}} {sign} CAST(epoch_us({{1}}) // {DAY} AS INTEGER)")
    return duckdb_moment(call, f"{duckdb_timestamp(call, 0)} {sign} {{1}}")


def _duckdb_count(count: str, unit: str) -> str:
    """A count of days, months or microseconds, cut to one that is still too large for any date."""
    limit = _YEARS * {"DAY": 366, "MONTH": 12, "MICROSECOND": 366 * DAY}[unit]
    return f"CAST({clamped(count, -limit, limit)} AS {'INTEGER' if limit < 2**31 else 'BIGINT'})"


def _move(name: str, sign: int, direction: str, examples: str) -> Operator:
    doc = f"""So much {direction}. A day that the new month lacks becomes its last.

    A TIME wraps around midnight. A DATE stays a DATE when it moves by days, months or years.

    >>> print(*evaluate("DATE '2024-03-31' {name} INTERVAL '1' MONTH"))
    {examples}
    """
    declare = scalar(
        name,
        (DATETIME, INTERVAL),
        _moved_type,
        per_call=True,
        fails=lambda call: call.type.name != "TIME",
        sql={"": f"{{0}} {name} {{1}}", "duckdb": _duckdb_moved},
    )
    return declare(documented(doc, lambda call: _moving(call, sign)))


def _move_by_days(name: str, sign: int, direction: str) -> Operator:
    def move(date: datetime.date, days: int) -> datetime.date:
        return add_microseconds(date, sign * days * DAY)

    doc = f"""The date so many days {direction}.

    >>> print(*evaluate("DATE '2024-03-01' {name} 1"))
    {move(datetime.date(2024, 3, 1), 1)}
    """
    spellings: dict[str, Spelling] = {
        "": f"{{0}} {name} {{1}} * INTERVAL '1' DAY",
        "duckdb": lambda call: duckdb_moment(call, f"{{0}} {name} {_duckdb_count('{1}', 'DAY')}"),
    }
    return scalar(name, (ONLY_DATE, _DAYS), types.DATE, sql=spellings)(documented(doc, move))


DAYS_LATER = _move_by_days("+", 1, "later")
_move_by_days("-", -1, "earlier")
LATER = _move("+", 1, "later", "2024-04-30")
_move("-", -1, "earlier", "2024-02-29")


@macro("+", (INTERVAL, ONLY_MOMENT))
def INTERVAL_PLUS_MOMENT(system: TypeSystem, interval: RexNode, moment: RexNode) -> RexNode:
    """The same as with the interval last.

    >>> print(*evaluate("INTERVAL '2' HOUR + TIME '23:00:00'"))
    01:00:00
    """
    return call(LATER, moment, interval, system=system)


@macro("+", (_DAYS, ONLY_DATE))
def DAYS_PLUS_DATE(system: TypeSystem, days: RexNode, date: RexNode) -> RexNode:
    """The same as with the days last.

    >>> print(*evaluate("1 + DATE '2024-02-29'"))
    2024-03-01
    """
    return call(DAYS_LATER, date, days, system=system)


@scalar(
    "+",
    (ONLY_DATE, Parameter("time", frozenset({"TIME"}), types.TIME)),
    types.TIMESTAMP,
    fails=False,
    sql={"": "{0} + {1}"},
)
def DATE_AT_TIME(date: datetime.date, time: datetime.time) -> datetime.datetime:
    """That time on that day.

    >>> print(*evaluate("DATE '2024-02-29' + TIME '13:45:00'"))
    2024-02-29 13:45:00
    """
    return datetime.datetime.combine(date, time)


def _added_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    type = operands[2].type if operands[2].type.name in types.DATETIMES else types.TIMESTAMP
    unit = unit_of(operands[0], SPANS, type)
    if unit not in CLOCK_UNITS:
        return type
    digits = {"MILLISECOND": 3, "MICROSECOND": 6}.get(unit, 0)
    return types.sized("TIMESTAMP" if type.name == "DATE" else type.name, max(digits, type.digits))


def _duckdb_added(call: RexCall) -> str:
    unit = unit_of(call.operands[0], SPANS)
    count = f"CAST({{1}} AS HUGEINT) * {SPANS[unit]}"
    if call.type.name == "TIME":
        count += f" % {DAY}"
    smallest = "MONTH" if unit in MONTHS_IN else "MICROSECOND"
    span = f"to_{smallest.lower()}s({_duckdb_count(count, smallest)})"
    return duckdb_moment(call, f"{duckdb_timestamp(call, 2)} + {span}")


@scalar(
    "TIMESTAMPADD",
    (FLAG, INT, DATETIME),
    _added_type,
    per_call=True,
    called=("TIMESTAMPADD", "DATEADD"),
    sql={
        "": lambda call: f"TIMESTAMPADD({unit_of(call.operands[0], SPANS)}, {{1}}, {{2}})",
        "duckdb": _duckdb_added,
    },
)
def TIMESTAMPADD(call: RexCall) -> Callable[..., Any]:
    """So many units later.

    >>> print(*evaluate("TIMESTAMPADD(QUARTER, -1, DATE '2024-05-31')"))
    2024-02-29
    """
    unit, restore = unit_of(call.operands[0], SPANS), from_timestamp(call.type)
    add, size = add_months if unit in MONTHS_IN else add_microseconds, SPANS[unit]
    if call.type.name == "TIME":
        return lambda _, count, time: restore(add(as_timestamp(time), count * size % DAY))
    return lambda _, count, moment: restore(add(as_timestamp(moment), count * size))
