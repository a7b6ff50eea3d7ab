"""The units of time and the fields of a date: their names, sizes and values."""

from __future__ import annotations

import calendar
import datetime
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from rex import intervals, types
from rex.errors import DataError, ProgrammingError
from rex.functions.parameters import keyword
from rex.intervals import MICROSECOND
from rex.nodes import RexCall, RexNode
from rex.types import RelDataType

Moment = TypeVar("Moment", bound=datetime.date)

EPOCH = datetime.datetime(1970, 1, 1)
DAY = intervals.SIZES["DAY"]
OUT_OF_RANGE = "a date is out of range: years run from 1 to 9999"

MONTHS_IN = {
    "YEAR": 12,
    "QUARTER": 3,
    "MONTH": 1,
    "DECADE": 120,
    "CENTURY": 1200,
    "MILLENNIUM": 12000,
}
MICROSECONDS_IN = {
    "WEEK": 7 * DAY,
    **{unit: intervals.SIZES[unit] for unit in ("DAY", "HOUR", "MINUTE", "SECOND")},
    "MILLISECOND": 1000,
    "MICROSECOND": 1,
}
SPANS = {**MONTHS_IN, **MICROSECONDS_IN}
CLOCK_UNITS = frozenset(unit for unit, size in MICROSECONDS_IN.items() if size < DAY)

_OTHER_NAMES = {
    "MILLENNIUM": "MILLENNIA MIL",
    "CENTURY": "CENTURIES CENT",
    "YEAR": "Y YR YRS YY YYYY",
    "QUARTER": "Q QQ QTR",
    "MONTH": "MON MONS MM",
    "WEEK": "W WK WW WEEKOFYEAR ISOWEEK",
    "DAY": "D DD DAYOFMONTH",
    "HOUR": "H HH HR HRS",
    "MINUTE": "M MI MIN MINS",
    "SECOND": "S SS SEC SECS",
    "MILLISECOND": "MS MSEC MSECS",
    "MICROSECOND": "US USEC USECS SQL_TSI_FRAC_SECOND",
    "DOW": "DAYOFWEEK WEEKDAY",
    "DOY": "DAYOFYEAR",
}
_ALIASES = {
    **{alias: unit for unit in SPANS for alias in (f"{unit}S", f"SQL_TSI_{unit}")},
    **{alias: unit for unit, aliases in _OTHER_NAMES.items() for alias in aliases.split()},
}


def unit_of(operand: RexNode, known: Collection[str], of: RelDataType | None = None) -> str:
    """The usual name of the unit in a FLAG operand. It must be known, and suit a value `of`."""
    unit = _ALIASES.get(getattr(operand, "value", ""), "")
    unit = unit if unit in known else keyword(operand, known, "unit")
    if of and of.name == "TIME" and unit not in CLOCK_UNITS and not unit.startswith("EPOCH"):
        raise ProgrammingError(f"a TIME has no {unit}")
    return unit


def as_timestamp(value: Any) -> datetime.datetime:
    """A date at midnight, a time on the first day of 1970, or a timestamp without its zone."""
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, datetime.date):
        return datetime.datetime(value.year, value.month, value.day)
    return datetime.datetime.combine(EPOCH, value)


def from_timestamp(type: RelDataType) -> Callable[[datetime.datetime], Any]:
    """The inverse of `as_timestamp`, for values of `type`."""
    if type.name == types.ZONED:
        return lambda moment: moment.replace(tzinfo=datetime.UTC)
    parts: dict[str, Any] = {"DATE": datetime.datetime.date, "TIME": datetime.datetime.time}
    return parts.get(type.name, as_timestamp)  # type: ignore[no-any-return]


def since_epoch(value: Any) -> int:
    """Microseconds since 1970 began; for a time, since midnight."""
    return (as_timestamp(value) - EPOCH) // MICROSECOND


def add_months(moment: Moment, months: int) -> Moment:
    """A day that the new month lacks becomes its last."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    if not datetime.MINYEAR <= year <= datetime.MAXYEAR:
        raise DataError(OUT_OF_RANGE)
    return moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))


def add_microseconds(moment: Moment, microseconds: int) -> Moment:
    try:
        return moment + microseconds * MICROSECOND
    except OverflowError:
        raise DataError(OUT_OF_RANGE) from None


def toward_zero(count: int, size: int) -> int:
    return count // size if count >= 0 else -(-count // size)


def duckdb_timestamp(call: RexCall, position: int) -> str:
    """`as_timestamp` of an operand, in DuckDB."""
    if call.operands[position].type.name == "TIME":
        return f"(DATE '1970-01-01' + {{{position}}})"
    return f"CAST({{{position}}} AS TIMESTAMP)"


def duckdb_moment(call: RexCall, value: str) -> str:
    """A date or timestamp as the result of `call`. DuckDB's own years run far past ours."""
    if call.type.name == "TIME":
        return f"CAST({value} AS TIME)"
    name = "TIMESTAMPTZ" if call.type.name == types.ZONED else call.type.name
    last = "DATE '9999-12-31'" if name == "DATE" else "TIMESTAMP '9999-12-31 23:59:59.999999'"
    value = f"CAST({value} AS {'DATE' if name == 'DATE' else 'TIMESTAMP'})"
    beyond = f"{value} NOT BETWEEN DATE '0001-01-01' AND {last}"
    return f"CAST(CASE WHEN {beyond} THEN error('{OUT_OF_RANGE}') ELSE {value} END AS {name})"


def duckdb_ticks(call: RexCall, position: int) -> str:
    """The months or microseconds of an interval operand, in DuckDB."""
    if call.operands[position].type.name == types.YEAR_MONTH:
        return f"(year({{{position}}}) * 12 + month({{{position}}}))"
    return f"epoch_us({{{position}}})"
