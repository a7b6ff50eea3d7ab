"""Literals from Python values, and literals as values of other types."""

from __future__ import annotations

import datetime
import numbers
import uuid
from decimal import Decimal
from typing import Any

from rex import types
from rex.conversions import converter, integer_range
from rex.errors import DataError, ProgrammingError
from rex.nodes import RexLiteral
from rex.type_system import DEFAULT, TypeSystem
from rex.types import RelDataType
from rex.values import Months


def literal(value: Any, system: TypeSystem = DEFAULT) -> RexLiteral:
    """The literal for a Python value, of the narrowest type that is usual for it.

    >>> [literal(value) for value in (7, 2**40, 2.5, Decimal("2.50"), "it's", None)]
    [7, 1099511627776:BIGINT, 2.5E0:DOUBLE, 2.50:DECIMAL(3, 2), 'it''s', null:NULL]
    """
    return RexLiteral(*typed_value(value, system))


def typed_value(value: Any, system: TypeSystem = DEFAULT) -> tuple[Any, RelDataType]:
    """A Python value as the engines hold it, and its type."""
    if value.__class__ is int and -(2**63) <= value < 2**63:
        return value, types.INTEGER if -(2**31) <= value < 2**31 else types.BIGINT
    match value:
        case str():
            # A CHAR would ignore the blanks at its end, which were written on purpose.
            keeps_blanks = value.endswith(" ") and not system.pads
            name = "VARCHAR" if keeps_blanks else "CHAR"
            return str.__str__(value), types.sized(name, len(value))
        case None:
            return None, types.NULL
        case bool():
            return value, types.BOOLEAN
        case float():
            return float(value), types.DOUBLE
        case Decimal():
            return _exact(value)
        case _ if is_missing(value):
            return None, types.NULL
        case datetime.datetime():
            return _timestamp(value)
        case datetime.date():
            return value, types.DATE
        case datetime.time(tzinfo=None):
            return value, types.sized("TIME", _fraction_digits(value))
        case datetime.timedelta(days=days, seconds=seconds, microseconds=microseconds):
            return datetime.timedelta(days, seconds, microseconds), types.DURATION
        case Months():
            return value, types.MONTHS
        case bytes() | bytearray() | memoryview():
            return bytes(value), types.sized("BINARY", len(bytes(value)))
        case uuid.UUID():
            return value, types.UUID
        case numbers.Integral():
            return _exact(Decimal(int(value)))
        case numbers.Real():
            return float(value), types.DOUBLE
    raise ProgrammingError(
        f"a Python {type(value).__name__} is not a SQL value",
        "use None, bool, int, float, Decimal, str, bytes, date, time, datetime or timedelta",
    )


def is_missing(value: Any) -> bool:
    """Whether it is one of the NULLs of pandas."""
    return type(value).__name__ in ("NAType", "NaTType")


def _exact(value: Decimal) -> tuple[Any, RelDataType]:
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return float("nan" if value.is_nan() else value), types.DOUBLE
    scale = max(-exponent, 0)
    precision = max(len(digits) + max(exponent, 0), scale)
    if precision > types.MAX_PRECISION:
        limit = f"an exact number has at most {types.MAX_PRECISION} digits"
        raise DataError(f"{value:.6E} has too many digits", f"{limit}; use a float")
    if not scale and -(2**63) <= value < 2**63:
        return typed_value(int(value))
    exact = Decimal(f"{value:f}")
    return exact if exact else exact.copy_abs(), types.decimal(precision, scale)


def _timestamp(value: datetime.datetime) -> tuple[Any, RelDataType]:
    plain = datetime.datetime.combine(value.date(), value.timetz())
    if plain.utcoffset() is None:
        return plain, types.sized("TIMESTAMP", _fraction_digits(plain))
    return plain.astimezone(datetime.UTC), types.sized(types.ZONED, _fraction_digits(plain))


def _fraction_digits(value: datetime.datetime | datetime.time) -> int:
    return len(f"{value.microsecond:06}".rstrip("0"))


def null(type: RelDataType) -> RexLiteral:
    return RexLiteral(None, type.with_nullable(True))


def flag(keyword: str) -> RexLiteral:
    """A keyword as an operand, such as the YEAR of `EXTRACT(YEAR FROM d)`."""
    return RexLiteral(keyword, types.SYMBOL)


def converted(constant: RexLiteral, type: RelDataType) -> RexLiteral | None:
    """What CAST makes of a literal. None if that is an error, which must wait for a row."""
    if constant.value is None:
        return null(type)
    convert = converter(constant.type, type)
    try:
        return convert and RexLiteral(convert(constant.value), type.with_nullable(False))
    except (DataError, ValueError, ArithmeticError):
        return None


def retyped(constant: RexLiteral, type: RelDataType) -> RexLiteral | None:
    """The same value as a literal of another type of its family, if it fits with no loss.

    >>> retyped(literal(5), types.decimal(4, 2)), retyped(literal(5.5), types.INTEGER)
    (5.00:DECIMAL(4, 2), None)
    """
    value, source = constant.value, constant.type
    if value is None:
        return null(type)
    if source.family != type.family:
        return None
    if source.name in types.INTEGERS and type.name in types.INTEGERS:
        low, high = integer_range(type)
        return RexLiteral(value, type.with_nullable(False)) if low <= value <= high else None
    if type.family == "STRING":
        if type.name == "CHAR":
            value = value.rstrip(" ").ljust(type.digits)
        fits = type.precision is None or len(value) <= type.precision
        return RexLiteral(value, type.with_nullable(False)) if fits else None
    result = converted(constant, type)
    if result is None or (type.name == "REAL" and source.name not in types.INTEGERS):
        return result
    back = converted(result, source)
    return result if back and (back.value == value or value != value) else None
