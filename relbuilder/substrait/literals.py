"""Literals, in both directions."""

from __future__ import annotations

import datetime
import uuid
from decimal import Decimal
from typing import Any

from relbuilder.substrait import data_types
from relbuilder.substrait.data_types import CLOCKS, MICROSECONDS, PLAIN, Variations
from relbuilder.substrait.messages import Fields, Message, one_of
from relbuilder.substrait.vocabulary import Declarations
from rex import types
from rex.errors import ProgrammingError
from rex.functions.time_units import EPOCH
from rex.intervals import MICROSECOND
from rex.literals import literal, null
from rex.nodes import RexLiteral
from rex.types import RelDataType
from rex.values import Months


def write_literal(constant: RexLiteral, declarations: Declarations) -> Fields:
    value, type = constant.value, constant.type
    if value is None:
        return {"null": data_types.write_type(type, declarations)}
    kind, written = _written(value, type)
    return {kind: written, "nullable": type.nullable, **data_types.variation_of(type, declarations)}


def _written(value: Any, type: RelDataType) -> tuple[str, Any]:
    match kind := data_types.kind_of(type):
        case "bool":
            return "boolean", value
        case "fixed_char" if value.endswith(" "):
            return kind, value
        case "fixed_char" | "varchar":
            return "string", value
        case "decimal":
            numerator, denominator = value.as_integer_ratio()
            unscaled = numerator * 10**type.fraction_digits // denominator
            digits = unscaled.to_bytes(16, "little", signed=True)
            return kind, {"value": digits, "precision": type.precision, "scale": type.scale}
        case "date":
            return kind, (value - EPOCH.date()).days
        case "uuid":
            return kind, value.bytes
        case "interval_year":
            years = int(value / 12)
            return "interval_year_to_month", {"years": years, "months": int(value) - 12 * years}
        case "interval_day":
            size, sign = abs(value), -1 if value.days < 0 else 1
            parts = {"days": size.days, "seconds": size.seconds, "subseconds": size.microseconds}
            signed = {name: sign * part for name, part in parts.items()}
            return "interval_day_to_second", {**signed, "precision": MICROSECONDS}
        case _ if kind in CLOCKS:
            moment = datetime.datetime.combine(EPOCH, value) if type.name == "TIME" else value
            ticks = (moment.replace(tzinfo=None) - EPOCH) // MICROSECOND
            digits = MICROSECONDS if type.precision is None else min(type.precision, MICROSECONDS)
            return kind, {"precision": digits, "value": ticks // 10 ** (MICROSECONDS - digits)}
    return kind, value


def read_literal(message: Message, variations: Variations) -> RexLiteral:
    kind, value = one_of(message)
    if kind == "null":
        return null(data_types.read_type(value, variations))
    value, type = _read(kind, value)
    type = data_types.varied(type, message.type_variation_reference, variations)
    if type.name in types.INTEGERS and not -1 <= value >> types.INTEGER_BITS[type.name] - 1 <= 0:
        raise ProgrammingError(f"{value} is not a value of {type}")
    if type.name in types.INTEGERS and message.type_variation_reference and value < 0:
        raise ProgrammingError(f"an unsigned literal is too large for {type}")
    return literal(value) if kind == "string" else RexLiteral(value, type)


def _read(kind: str, value: Any) -> tuple[Any, RelDataType]:
    match kind:
        case "boolean":
            return value, types.BOOLEAN
        case "fixed_char" | "fixed_binary":
            return value, types.sized("CHAR" if kind == "fixed_char" else "BINARY", len(value))
        case "var_char":
            return value.value, types.sized("VARCHAR", max(value.length, len(value.value)))
        case "decimal":
            type = types.decimal(value.precision, value.scale)
            unscaled = int.from_bytes(value.value, "little", signed=True)
            if len(value.value) != 16 or abs(unscaled) >= 10**type.digits:
                raise ProgrammingError(f"a literal is not a value of {type}")
            return Decimal(f"{unscaled}E-{value.scale}"), type
        case "date":
            return EPOCH.date() + datetime.timedelta(value), types.DATE
        case "uuid":
            return uuid.UUID(bytes=value), types.UUID
        case "interval_year_to_month":
            return Months(12 * value.years + value.months), types.MONTHS
        case "interval_day_to_second":
            whole = datetime.timedelta(value.days, value.seconds)
            return whole + _duration(value.subseconds, value.precision), types.DURATION
        case "interval_compound":
            names = ("interval_year_to_month", "interval_day_to_second")
            months, rest = (_read(name, getattr(value, name)) for name in names)
            if months[0] and rest[0]:
                raise ProgrammingError("an interval cannot have both months and days")
            return months if months[0] else rest
        case _ if kind in CLOCKS:
            type = types.sized(CLOCKS[kind], min(value.precision, MICROSECONDS))
            moment = EPOCH + _duration(value.value, value.precision)
            if type.name != "TIME":
                zone = datetime.UTC if type.name == types.ZONED else None
                return moment.replace(tzinfo=zone), type
            if moment.date() != EPOCH.date():
                raise ProgrammingError("a TIME literal is not within a day")
            return moment.time(), type
    return value, PLAIN[kind]


def _duration(ticks: int, digits: int) -> datetime.timedelta:
    if not 0 <= digits <= 12 or ticks * 10**MICROSECONDS % 10**digits:
        raise ProgrammingError("a time cannot be finer than a microsecond")
    return datetime.timedelta(microseconds=ticks * 10**MICROSECONDS // 10**digits)
