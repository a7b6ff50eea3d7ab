"""The distances between dates and times."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from typing import Any

from rex import intervals, types
from rex.errors import ProgrammingError
from rex.functions.date_arithmetic import ONLY_DATE, ONLY_MOMENT
from rex.functions.parameters import DATETIME, FLAG, keyword
from rex.functions.table import scalar
from rex.functions.time_units import (
    MONTHS_IN,
    SPANS,
    add_months,
    as_timestamp,
    duckdb_timestamp,
    toward_zero,
    unit_of,
)
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import Months

_KINDS = {"YEAR_MONTH": types.MONTHS, "DAY_TIME": types.DURATION}


@scalar("-", (ONLY_DATE, ONLY_DATE), types.INTEGER, fails=False, sql={"": "{0} - {1}"})
def DAYS_BETWEEN(end: datetime.date, start: datetime.date) -> int:
    """The number of days from the second date to the first.

    >>> evaluate("DATE '2024-03-01' - DATE '2024-02-01'")
    (29,)
    """
    return (end - start).days


def _check_comparable(a: RexNode, b: RexNode) -> None:
    if {a.type.family, b.type.family} == {"DATE", "TIME"}:
        raise ProgrammingError(f"there is no distance between {a.type} and {b.type}")


def _distance_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    _check_comparable(*operands[:2])
    return _KINDS[keyword(operands[2], _KINDS, "interval")] if operands[2:] else types.DURATION


def _duckdb_distance(call: RexCall, start: int, end: int) -> str:
    return f"(epoch_us({duckdb_timestamp(call, end)}) - epoch_us({duckdb_timestamp(call, start)}))"


@scalar(
    "-",
    (ONLY_MOMENT, ONLY_MOMENT),
    _distance_type,
    fails=False,
    sql={"": "{0} - {1}", "duckdb": lambda call: f"to_microseconds{_duckdb_distance(call, 1, 0)}"},
)
def TIME_BETWEEN(end: Any, start: Any) -> datetime.timedelta:
    """The interval from the second to the first.

    >>> print(*evaluate("TIMESTAMP '2024-03-01 06:00:00' - TIMESTAMP '2024-02-28 00:00:00'"))
    2 days, 6:00:00
    """
    return as_timestamp(end) - as_timestamp(start)


def _whole_months(start: Any, end: Any) -> int:
    """The most months that can be added to the earlier without passing the later."""
    start, end = as_timestamp(start), as_timestamp(end)
    if end < start:
        return -_whole_months(end, start)
    months: int = (end.year - start.year) * 12 + end.month - start.month
    return months - int(add_months(start, months) > end)


def _duckdb_months(call: RexCall, start: int, end: int) -> str:
    return f"date_sub('month', {duckdb_timestamp(call, start)}, {duckdb_timestamp(call, end)})"


def _duckdb_qualified(call: RexCall) -> str:
    if call.type.name == types.YEAR_MONTH:
        return f"to_months(CAST({_duckdb_months(call, 1, 0)} AS INTEGER))"
    return f"to_microseconds{_duckdb_distance(call, 1, 0)}"


@scalar(
    "-",
    (DATETIME, DATETIME, FLAG),
    _distance_type,
    fails=False,
    called=("$DATETIME_MINUS",),
    sql={"": lambda call: f"({{0}} - {{1}}) {call.type.unit}", "duckdb": _duckdb_qualified},
)
def DATETIME_MINUS(end: Any, start: Any, kind: str) -> Any:
    """`(a - b) DAY TO SECOND`, or in whole months, `(a - b) YEAR TO MONTH`.

    >>> print(*evaluate("(DATE '2024-03-01' - DATE '2022-12-15') YEAR TO MONTH"))
    +1-02
    """
    if kind == "YEAR_MONTH":
        return Months(_whole_months(start, end))
    return TIME_BETWEEN.definition(end, start)


def _count_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    _check_comparable(*operands[1:])
    unit_of(operands[0], SPANS, operands[1].type)
    return types.BIGINT


def _duckdb_units_between(call: RexCall) -> str:
    unit = unit_of(call.operands[0], SPANS)
    distance = _duckdb_months if unit in MONTHS_IN else _duckdb_distance
    return f"{distance(call, 1, 2)} // {SPANS[unit]}"


@scalar(
    "TIMESTAMPDIFF",
    (FLAG, DATETIME, DATETIME),
    _count_type,
    per_call=True,
    fails=False,
    sql={
        "": lambda call: f"TIMESTAMPDIFF({unit_of(call.operands[0], SPANS)}, {{1}}, {{2}})",
        "duckdb": _duckdb_units_between,
    },
)
def TIMESTAMPDIFF(call: RexCall) -> Callable[..., Any]:
    """The number of whole units from the first to the second.

    >>> evaluate("TIMESTAMPDIFF(MONTH, DATE '2024-01-15', DATE '2024-03-14')")
    (1,)
    """
    unit = unit_of(call.operands[0], SPANS)
    size = SPANS[unit]
    if unit in MONTHS_IN:
        return lambda _, start, end: toward_zero(_whole_months(start, end), size)
    return lambda _, start, end: toward_zero(
        intervals.ticks(as_timestamp(end) - as_timestamp(start)), size
    )
