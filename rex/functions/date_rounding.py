"""Rounding dates and times to the start of a unit. The zone is UTC."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from typing import Any

from rex import intervals, types
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import ANY, DATETIME, FLAG, optional
from rex.functions.table import constant, documented, macro, scalar
from rex.functions.time_units import (
    MONTHS_IN,
    SPANS,
    add_microseconds,
    add_months,
    as_timestamp,
    duckdb_moment,
    duckdb_timestamp,
    from_timestamp,
    unit_of,
)
from rex.literals import flag
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_STEPS = {**SPANS, "WEEK_SUNDAY": SPANS["WEEK"]}
#: Centuries and millennia start in a year that ends in 1.
_FIRST_MONTH = {"CENTURY": 12, "MILLENNIUM": 12}


def _step(operands: Sequence[RexNode]) -> str:
    return unit_of(operands[1], _STEPS, operands[0].type)


def _rounded_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    _step(operands)
    return operands[0].type if operands[0].type.name in types.DATETIMES else types.TIMESTAMP


def _rounding(call: RexCall, upwards: bool) -> Callable[[Any, str], Any]:
    unit, restore = _step(call.operands), from_timestamp(call.type)
    size, first = _STEPS[unit], datetime.datetime.min

    def by_months(value: Any, _: str) -> Any:
        months = value.year * 12 + value.month - 1
        past = (months - _FIRST_MONTH.get(unit, 0)) % size
        start = datetime.datetime(value.year, value.month, 1)
        moves_up = upwards and (past > 0 or start != as_timestamp(value))
        return restore(add_months(start, size * moves_up - past))

    def by_microseconds(value: Any, _: str) -> Any:
        moment = as_timestamp(value)
        # The first day of year 1 is a Monday.
        ticks = intervals.ticks(moment - first) + SPANS["DAY"] * (unit == "WEEK_SUNDAY")
        return restore(add_microseconds(moment, -ticks % size if upwards else -(ticks % size)))

    if unit in MONTHS_IN:
        return by_months
    if upwards or unit == "WEEK_SUNDAY" or call.operands[0].type.name not in types.TIMESTAMPS:
        return by_microseconds
    # Streams group by this, so it is worth a quicker way.
    step, zoned = size * intervals.MICROSECOND, first.replace(tzinfo=datetime.UTC)
    origin = zoned if call.operands[0].type.name == types.ZONED else first
    return lambda value, _: value - (value - origin) % step


def _floor_may_fail(call: RexCall) -> bool:
    return _step(call.operands) in ("DECADE", "WEEK_SUNDAY")


def _duckdb_floor(call: RexCall) -> str | None:
    unit = _step(call.operands)
    if unit in _FIRST_MONTH or _floor_may_fail(call):
        return None
    name = "TIMESTAMPTZ" if call.type.name == types.ZONED else call.type.name
    return f"CAST(date_trunc('{unit.lower()}', {duckdb_timestamp(call, 0)}) AS {name})"


def _duckdb_ceil(call: RexCall) -> str | None:
    if not _duckdb_floor(call):
        return None
    unit, before = _step(call.operands).lower(), f"{duckdb_timestamp(call, 0)} - to_microseconds(1)"
    return duckdb_moment(call, f"(date_trunc('{unit}', {before}) + INTERVAL '1 {unit}')")


@scalar(
    "FLOOR",
    (DATETIME, FLAG),
    _rounded_type,
    per_call=True,
    fails=_floor_may_fail,
    sql={"": lambda call: f"FLOOR({{0}} TO {_step(call.operands)})", "duckdb": _duckdb_floor},
)
def FLOOR_TO_UNIT(call: RexCall) -> Callable[[Any, str], Any]:
    """The start of the unit that a date or time lies in. Weeks start on Monday.

    >>> print(*evaluate("FLOOR(TIMESTAMP '2024-02-29 13:45:30' TO HOUR)"))
    2024-02-29 13:00:00
    """
    return _rounding(call, upwards=False)


@scalar(
    "CEIL",
    (DATETIME, FLAG),
    _rounded_type,
    per_call=True,
    called=("CEIL", "CEILING"),
    sql={"": lambda call: f"CEIL({{0}} TO {_step(call.operands)})", "duckdb": _duckdb_ceil},
)
def CEIL_TO_UNIT(call: RexCall) -> Callable[[Any, str], Any]:
    """The first start of a unit that is not earlier.

    >>> print(*evaluate("CEIL(DATE '2024-02-29' TO MONTH), CEIL(DATE '2024-01-01' TO YEAR)"))
    2024-03-01 2024-01-01
    """
    return _rounding(call, upwards=True)


def _from_sunday(name: str, result: str) -> None:
    def expand(system: TypeSystem, value: RexNode, *unit: RexNode) -> RexNode:
        is_week = unit and constant(unit[0]) == "WEEK"
        return general(system, name, value, *([flag("WEEK_SUNDAY")] if is_week else unit))

    doc = f"""Weeks start on Sunday.

    >>> print(*evaluate("{name}(DATE '2024-02-29' TO WEEK)", dialect="calcite"))
    {result}
    """
    macro(name, (ANY, optional(FLAG)), in_dialects("calcite", name))(documented(doc, expand))


_from_sunday("FLOOR", "2024-02-25")
_from_sunday("CEIL", "2024-03-03")


@macro("DATE_TRUNC", (FLAG, DATETIME), ("DATE_TRUNC", "DATETRUNC"))
def DATE_TRUNC(system: TypeSystem, unit: RexNode, value: RexNode) -> RexNode:
    """`FLOOR(x TO unit)`.

    >>> print(*evaluate("DATE_TRUNC('quarter', DATE '2024-05-17')"))
    2024-04-01
    """
    return general(system, "FLOOR", value, flag(unit_of(unit, _STEPS)))


@macro(
    "DATE_TRUNC",
    (DATETIME, FLAG),
    in_dialects("calcite bigquery", "DATE_TRUNC", "TIMESTAMP_TRUNC", "TIME_TRUNC"),
)
def DATE_TRUNC_UNIT_LAST(system: TypeSystem, value: RexNode, unit: RexNode) -> RexNode:
    """The unit comes last, and weeks start on Sunday.

    >>> print(*evaluate("DATE_TRUNC(DATE '2024-05-17', WEEK)", dialect="calcite"))
    2024-05-12
    """
    return general(
        system, "FLOOR", value, flag("WEEK_SUNDAY") if constant(unit) == "WEEK" else unit
    )
