"""Reading the fields of dates, times and intervals. The zone is UTC."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from rex import intervals, types
from rex.calls import call
from rex.casts import cast
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import ANY, DATETIME, FLAG, INTERVAL
from rex.functions.table import documented, macro, scalar
from rex.functions.time_units import (
    CLOCK_UNITS,
    MICROSECONDS_IN,
    MONTHS_IN,
    SPANS,
    duckdb_ticks,
    duckdb_timestamp,
    since_epoch,
    toward_zero,
    unit_of,
)
from rex.literals import flag, literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_SECOND = MICROSECONDS_IN["SECOND"]
_EPOCHS = {"EPOCH": _SECOND, "EPOCH_MS": 1000, "EPOCH_US": 1}
_FIELDS: dict[str, Callable[[Any], int]] = {
    **{
        name.upper(): operator.attrgetter(name)
        for name in ("year", "month", "day", "hour", "minute", "second")
    },
    "QUARTER": lambda date: (date.month + 2) // 3,
    "WEEK": lambda date: date.isocalendar().week,
    "DOW": lambda date: date.isoweekday() % 7,
    "DOY": lambda date: date.timetuple().tm_yday,
    "ISODOW": lambda date: date.isoweekday(),
    "ISOYEAR": lambda date: date.isocalendar().year,
    "DECADE": lambda date: date.year // 10,
    "CENTURY": lambda date: (date.year + 99) // 100,
    "MILLENNIUM": lambda date: (date.year + 999) // 1000,
    "MILLISECOND": lambda time: time.second * 1000 + time.microsecond // 1000,
    "MICROSECOND": lambda time: time.second * _SECOND + time.microsecond,
    "EPOCH": lambda moment: since_epoch(moment) // _SECOND,
    "EPOCH_MS": lambda moment: since_epoch(moment) // 1000,
    "EPOCH_US": since_epoch,
    "TIMEZONE_HOUR": lambda _: 0,
    "TIMEZONE_MINUTE": lambda _: 0,
}


def _field(operands: Sequence[RexNode]) -> str:
    return unit_of(operands[0], _FIELDS, operands[1].type)


def _field_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    _field(operands)
    return types.BIGINT


def _duckdb_extract(call: RexCall) -> str:
    field = _field(call.operands)
    if field in _EPOCHS:
        # Counted from before year 1, since DuckDB's division goes towards zero.
        size, shift = _EPOCHS[field], 10**17
        return f"(epoch_us({duckdb_timestamp(call, 1)}) + {shift}) // {size} - {shift // size}"
    is_plain = call.operands[1].type.name == "DATE" and not field.startswith("TIMEZONE")
    return f"date_part('{field.lower()}', {'{1}' if is_plain else duckdb_timestamp(call, 1)})"


@scalar(
    "EXTRACT",
    (FLAG, DATETIME),
    _field_type,
    per_call=True,
    fails=False,
    called=("EXTRACT", "DATE_PART", "DATEPART"),
    sql={
        "": lambda call: f"EXTRACT({_field(call.operands)} FROM {{1}})",
        "duckdb": _duckdb_extract,
    },
)
def EXTRACT(call: RexCall) -> Callable[[str, Any], int]:
    """A field of a date or time, as a whole number.

    The fields are MILLENNIUM, CENTURY, DECADE, YEAR, QUARTER, MONTH, DAY, HOUR, MINUTE and SECOND;
    MILLISECOND and MICROSECOND, which include the seconds; WEEK and ISOYEAR, by ISO 8601; DOW (0 is
    Sunday), ISODOW (7 is Sunday) and DOY; and EPOCH, the seconds since 1970.

    >>> evaluate("EXTRACT(YEAR FROM DATE '2024-02-29'), DATE_PART('dow', DATE '2024-02-29')")
    (2024, 4)
    """
    field = _field(call.operands)
    read = _FIELDS[field]
    if call.operands[1].type.name == "DATE" and field in CLOCK_UNITS:
        return lambda _, date: 0
    return lambda _, value: read(value)


#: For each field of an interval: its size, and that of the field above it, if there is one.
_INTERVAL_FIELDS: dict[str, dict[str, tuple[int, int | None]]] = {
    types.YEAR_MONTH: {
        **{unit: (size, None) for unit, size in MONTHS_IN.items() if size >= 12},
        "MONTH": (1, 12),
    },
    types.DAY_TIME: {
        "DAY": (SPANS["DAY"], None),
        "HOUR": (SPANS["HOUR"], SPANS["DAY"]),
        "MINUTE": (SPANS["MINUTE"], SPANS["HOUR"]),
        **{u: (SPANS[u], SPANS["MINUTE"]) for u in ("SECOND", "MILLISECOND", "MICROSECOND")},
        **{unit: (size, None) for unit, size in _EPOCHS.items()},
    },
}


def _interval_field(operands: Sequence[RexNode]) -> tuple[int, int | None]:
    fields = _INTERVAL_FIELDS.get(operands[1].type.name, _INTERVAL_FIELDS[types.DAY_TIME])
    return fields[unit_of(operands[0], fields)]


def _interval_field_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    _interval_field(operands)
    return types.BIGINT


def _duckdb_interval_field(call: RexCall) -> str:
    size, above = _interval_field(call.operands)
    return f"({duckdb_ticks(call, 1)}{f' % {above}' if above else ''}) // {size}"


@scalar(
    "EXTRACT",
    (FLAG, INTERVAL),
    _interval_field_type,
    per_call=True,
    fails=False,
    called=("EXTRACT", "DATE_PART", "DATEPART"),
    sql={
        "": lambda call: f"EXTRACT({unit_of(call.operands[0], _FIELDS)} FROM {{1}})",
        "duckdb": _duckdb_interval_field,
    },
)
def EXTRACT_FROM_INTERVAL(call: RexCall) -> Callable[[str, Any], int]:
    """A field of an interval, with its sign. EPOCH is the whole length in seconds.

    >>> evaluate("EXTRACT(HOUR FROM INTERVAL '26' HOUR), EXTRACT(EPOCH FROM INTERVAL '2' MINUTE)")
    (2, 120)
    """
    size, above = _interval_field(call.operands)

    def read(_: str, interval: Any) -> int:
        ticks = intervals.ticks(interval)
        return toward_zero(ticks - toward_zero(ticks, above) * above if above else ticks, size)

    return read


@macro("EXTRACT", (FLAG, ANY), in_dialects("calcite spark bigquery", "EXTRACT", "DATE_PART"))
def EXTRACT_SUNDAY_FIRST(system: TypeSystem, field: RexNode, value: RexNode) -> RexNode:
    """DOW runs from 1, for Sunday, to 7.

    >>> evaluate("EXTRACT(DOW FROM DATE '2024-02-29')", dialect="calcite")
    (5,)
    """
    extracted = general(system, "EXTRACT", field, value)
    is_weekday = unit_of(field, _FIELDS) == "DOW"
    return general(system, "+", extracted, literal(1)) if is_weekday else extracted


#: For the fields that have a fraction: a field in microseconds, and the worth of each.
_FRACTIONS = {
    "SECOND": ("MICROSECOND", Decimal("0.000001")),
    "MILLISECOND": ("MICROSECOND", Decimal("0.001")),
    "EPOCH": ("EPOCH_US", Decimal("0.000001")),
}


def _with_fraction(system: TypeSystem, field: str, value: RexNode) -> RexNode:
    finer, worth = _FRACTIONS[field]
    return general(system, "*", general(system, "EXTRACT", flag(finer), value), literal(worth))


@macro("EXTRACT", (FLAG, ANY), in_dialects("postgres", "EXTRACT", "DATE_PART"))
def EXTRACT_DECIMAL(system: TypeSystem, field: RexNode, value: RexNode) -> RexNode:
    """The result is a DECIMAL, and SECOND, MILLISECOND and EPOCH keep their fraction.

    >>> evaluate("EXTRACT(SECOND FROM TIME '13:45:30.25')", dialect="postgres")
    (Decimal('30.250000'),)
    """
    if (name := unit_of(field, _FIELDS)) in _FRACTIONS:
        return _with_fraction(system, name, value)
    return cast(general(system, "EXTRACT", field, value), types.decimal(19))


@macro("EPOCH", (ANY,), in_dialects("duckdb", "EPOCH"))
def EPOCH_DOUBLE(system: TypeSystem, value: RexNode) -> RexNode:
    """The seconds since 1970, or in an interval, as a DOUBLE.

    >>> evaluate("EPOCH(TIMESTAMP '1970-01-01 00:01:00.5')", dialect="duckdb")
    (60.5,)
    """
    return cast(_with_fraction(system, "EPOCH", value), types.DOUBLE)


@macro("EXTRACT", (FLAG, ANY), in_dialects("duckdb", "EXTRACT", "DATE_PART", "DATEPART"))
def EXTRACT_WITH_DOUBLE_EPOCH(system: TypeSystem, field: RexNode, value: RexNode) -> RexNode:
    """EPOCH is a DOUBLE, with its fraction.

    >>> evaluate("EXTRACT(EPOCH FROM TIME '00:01:00.5')", dialect="duckdb")
    (60.5,)
    """
    if unit_of(field, _FIELDS) == "EPOCH":
        return call(EPOCH_DOUBLE, value, system=system)
    return general(system, "EXTRACT", field, value)


def _shorthand(field: str, *called: str, plus: int = 0, dialect: str = "") -> None:
    def expand(system: TypeSystem, value: RexNode) -> RexNode:
        extracted = general(system, "EXTRACT", flag(field), value)
        return general(system, "+", extracted, literal(plus)) if plus else extracted

    name, example = called[0].rpartition(":")[2], datetime.datetime(2024, 2, 29, 13, 45, 30)
    doc = f"""`EXTRACT({field} FROM x){f" {plus:+}" if plus else ""}`.

    >>> evaluate("{name}(TIMESTAMP '{example}')"{f', dialect="{dialect}"' if dialect else ""})
    ({_FIELDS[field](example) + plus},)
    """
    macro(name, (ANY,), called)(documented(doc, expand))


for _name in sorted(_FIELDS.keys() - {"DAY", "WEEK", "DOW", "DOY", "EPOCH_MS"}):
    _shorthand(_name, _name)
_shorthand("DAY", "DAY", "DAYOFMONTH")
_shorthand("WEEK", "WEEK", "WEEKOFYEAR")
_shorthand("DOY", "DAYOFYEAR")
_shorthand("DOW", "DAYOFWEEK", "WEEKDAY")
_shorthand("DOW", *in_dialects("mysql calcite spark", "DAYOFWEEK"), plus=1, dialect="mysql")
_shorthand("ISODOW", *in_dialects("mysql spark", "WEEKDAY"), plus=-1, dialect="mysql")
