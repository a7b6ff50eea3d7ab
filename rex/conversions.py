"""What CAST does to a value, for each pair of types."""

from __future__ import annotations

import datetime
import functools
import math
import re
import struct
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from rex import intervals, types
from rex.errors import DataError
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC, row_maker

Convert = Callable[[Any], Any]

_INTEGER = re.compile(r"[-+]?[0-9]{1,60}")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")
_NOT_FINITE = re.compile(r"[-+]?(inf|infinity|nan)", re.IGNORECASE)
_CLOCK = r"([0-9]{1,2}):([0-9]{1,2})(?::([0-9]{1,2})(?:\.([0-9]*))?)?"
_TIME = re.compile(_CLOCK)
_TIMESTAMP = re.compile(
    rf"([0-9]{{4}})-([0-9]{{1,2}})-([0-9]{{1,2}})(?:[ T]{_CLOCK})?"
    r" ?(?:Z|UTC|GMT)?(?:([-+][0-9]{2}):?([0-9]{2})?)?"
)
BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


def identity(value: Any) -> Any:
    return value


def out_of_range(value: object, type: RelDataType) -> Any:
    raise DataError(f"{value!s:.45} is out of range for {type}", "cast to a wider type first")


def integer_range(type: RelDataType) -> tuple[int, int]:
    limit = 1 << (types.INTEGER_BITS[type.name] - 1)
    return -limit, limit - 1


@functools.lru_cache(maxsize=1024)
def number_fitter(type: RelDataType) -> Convert:
    """Makes any number a value of `type`: extra places are cut off, and overflow is an error."""
    if type.name == "DOUBLE":
        return float
    if type.name == "REAL":
        return lambda number: _to_real(number, type)
    if type.name in types.INTEGERS:
        low, high = integer_range(type)
        return lambda n: int(n) if low - 1 < n < high + 1 else out_of_range(n, type)
    step, limit = Decimal(f"1E-{type.scale}"), Decimal(10**type.whole_digits)

    def to_decimal(number: Any) -> Any:
        exact = Decimal(repr(number) if number.__class__ is float else number)
        if not exact.is_finite() or exact.copy_abs() >= limit:
            return out_of_range(number, type)
        return EXACT_ARITHMETIC.plus(EXACT_ARITHMETIC.quantize(exact, step))

    return to_decimal


def _to_real(number: Any, type: RelDataType) -> Any:
    try:
        return struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        return out_of_range(number, type)


def _real_text(number: float) -> str:
    """The fewest digits that read back as the same REAL."""
    spellings = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    shortest = (short for short in spellings if _to_real(short, types.REAL) == number)
    return repr(next(shortest, number) if math.isfinite(number) and abs(number) < 3e38 else number)


@functools.lru_cache(maxsize=4096)
def converter(source: RelDataType, target: RelDataType) -> Convert | None:
    """Converts a value that is not NULL. None if SQL has no such cast."""
    if source.name in types.UNTYPED or target.admits(source.with_nullable(target.nullable)):
        return identity
    if source.types or target.types:
        return _nested(source, target)
    if target.family == "STRING":
        return _then(_to_text(source), _sized(target, " "))
    if source.family == "STRING":
        return _from_text(target)
    match source.family, target.family:
        case "NUMBER", "NUMBER":
            if target.name in types.INTEGERS and not can_fail(source, target) and not source.scale:
                return identity if source.name in types.INTEGERS else int
            if source.name == "REAL" and target.name == "DECIMAL":
                return _then(lambda real: float(_real_text(real)), number_fitter(target))
            return number_fitter(target)
        case "BOOLEAN", "NUMBER":
            return _then(int, number_fitter(target))
        case "NUMBER", "BOOLEAN":
            return bool
        case "BINARY", "BINARY":
            return _sized(target, b"\0")
        case ("DATE", "DATE" | "TIME") | ("TIME", "TIME"):
            return None if (source.name, target.name) == ("DATE", "TIME") else _to_moment(target)
        case "UUID", "BINARY":
            return _then(lambda value: value.bytes, _sized(target, b"\0"))
        case "BINARY", "UUID":
            return lambda value: uuid.UUID(bytes=value)
        case "NUMBER", _ if target.unit:
            return lambda count: intervals.of_units(count, target)
        case _, "NUMBER" if source.unit:
            return _then(lambda value: intervals.in_units(value, source), number_fitter(target))
    return identity if source.family == target.family else None


def can_fail(source: RelDataType, target: RelDataType) -> bool:
    """Whether some value of `source` has no value in `target`."""
    if source.nullable > target.nullable:
        return True
    if source.name in types.UNTYPED or target.family == "STRING":
        return source.family == "BINARY"
    if source.types:
        return any(map(can_fail, source.types, target.types))
    if source.name in types.INTEGERS and target.name in types.INTEGERS:
        return source.digits > target.digits
    if source.name in types.EXACT and target.name in types.EXACT:
        return source.whole_digits > target.whole_digits - (target.name in types.INTEGERS)
    if target.name in types.APPROXIMATE:
        return source.family != "NUMBER" or (source.name, target.name) == ("DOUBLE", "REAL")
    return source.family != target.family or target.name in types.EXACT


def is_lossless(source: RelDataType, target: RelDataType) -> bool:
    """Whether every value converts, and compares after as it did before."""
    source = source.with_nullable(target.nullable)
    if source.family != target.family or can_fail(source, target) or source.types:
        return source.is_like(target)
    if source.family == "NUMBER":
        if target.name in types.EXACT:
            return source.fraction_digits <= target.fraction_digits
        mantissa = 15 if target.name == "DOUBLE" else 6
        return source.name in types.APPROXIMATE or source.digits <= mantissa
    if target.name in ("CHAR", "BINARY", "DATE") and source.name != target.name:
        return False
    if target.precision is None:
        return True
    return source.name == "DATE" or (source.precision or math.inf) <= target.precision


def _then(first: Convert, second: Convert) -> Convert:
    if identity in (first, second):
        return second if first is identity else first
    return lambda value: second(first(value))


def _sized(type: RelDataType, padding: str | bytes) -> Convert:
    length = type.precision
    if length is None:
        return identity
    if type.name in ("CHAR", "BINARY"):
        return lambda value: value[:length].ljust(length, padding)
    return lambda value: value[:length]


def _nested(source: RelDataType, target: RelDataType) -> Convert | None:
    same_kind = source.name == target.name or {source.name, target.name} == types.LISTS
    if not same_kind or len(source.types) != len(target.types):
        return None
    found = list(map(_nullable_converter, source.types, target.types))
    parts = [part for part in found if part]
    if len(parts) < len(found):
        return None
    if target.name == "ROW":
        make = row_maker(target.names)
        return lambda row: make(*[part(value) for part, value in zip(parts, row, strict=True)])
    if target.name == "MAP":
        return lambda pairs: {parts[0](key): parts[1](value) for key, value in pairs.items()}
    return lambda items: list(map(parts[0], items))


def _nullable_converter(source: RelDataType, target: RelDataType) -> Convert | None:
    convert = converter(source, target)
    on_null = identity if target.nullable else not_null
    return convert and (lambda value: on_null(value) if value is None else convert(value))


def not_null(value: Any) -> Any:
    if value is None:
        raise DataError("cannot cast NULL to a NOT NULL type", "use COALESCE, or filter it out")
    return value


def _to_text(source: RelDataType) -> Convert:
    match source.name:
        case "VARCHAR":
            return identity
        case "CHAR":
            return lambda text: text.rstrip(" ")
        case "BOOLEAN":
            return lambda truth: "TRUE" if truth else "FALSE"
        case "DECIMAL":
            return lambda number: f"{EXACT_ARITHMETIC.plus(number):f}"
        case "REAL":
            return _real_text
        case "BINARY" | "VARBINARY":
            return bytes.decode
        case "TIME" | "TIMESTAMP":
            return _moment_text
        case types.ZONED:
            return lambda moment: _moment_text(moment.replace(tzinfo=None)) + "+00"
        case types.YEAR_MONTH | types.DAY_TIME:
            return lambda value: intervals.text(value, source)
    return str


def _moment_text(moment: datetime.datetime | datetime.time) -> str:
    return str(moment).rstrip("0") if moment.microsecond else str(moment)


def _from_text(target: RelDataType) -> Convert | None:
    if target.family == "BINARY":
        return _then(str.encode, _sized(target, b"\0"))
    read = _reader(target)

    def parse(text: str) -> Any:
        try:
            value = read and read(text.strip())
        except (ValueError, OverflowError):
            value = None
        if value is None:
            raise DataError(f"cannot read {text[:80]!r} as {target}")
        return value

    return read and parse


def _reader(target: RelDataType) -> Convert | None:
    """Reads text as `target`, giving None or a ValueError if it is not one."""
    if target.family == "NUMBER":
        fit = number_fitter(target)
        if target.name in types.APPROXIMATE:
            return lambda s: fit(float(s)) if _NUMBER.fullmatch(s) or _NOT_FINITE.match(s) else None
        pattern = _NUMBER if target.name == "DECIMAL" else _INTEGER
        return lambda text: fit(Decimal(text)) if pattern.fullmatch(text) else None
    if target.name in types.DATETIMES:
        read = _read_time if target.name == "TIME" else _read_timestamp
        return _then(read, _to_moment(target))
    if target.unit:
        return lambda text: intervals.parse(text, target)
    readers: dict[str, Convert] = {"BOOLEAN": lambda s: BOOLEANS.get(s.lower()), "UUID": uuid.UUID}
    return readers.get(target.name)


def _clock(hour: str, minute: str, second: str, fraction: str) -> datetime.time:
    return datetime.time(int(hour), int(minute), int(second), int(fraction[:6].ljust(6, "0")))


def _read_time(text: str) -> datetime.time:
    match = _TIME.fullmatch(text)
    return _clock(*match.groups("0")) if match else _read_timestamp(text).time()


def _read_timestamp(text: str) -> datetime.datetime:
    """The time in UTC, if the text has an offset."""
    match = _TIMESTAMP.fullmatch(text)
    if match is None:
        raise ValueError(text)
    year, month, day, *clock, hours, minutes = match.groups("0")
    date = datetime.date(int(year), int(month), int(day))
    offset = datetime.timedelta(hours=abs(int(hours)), minutes=int(minutes))
    return datetime.datetime.combine(date, _clock(*clock)) + (-offset, offset)[hours[0] == "-"]


def _to_moment(target: RelDataType) -> Convert:
    """Between dates, times and timestamps. The local time zone is UTC."""
    step = 10 ** (6 - min(target.precision or 0, 6))
    zone = datetime.UTC if target.name == types.ZONED else None

    def convert(value: Any) -> Any:
        if value.__class__ is datetime.date:
            value = datetime.datetime.combine(value, datetime.time())
        if target.name == "DATE":
            return value.date()
        value = value.replace(microsecond=value.microsecond // step * step, tzinfo=zone)
        is_timestamp = isinstance(value, datetime.datetime)
        return value.time() if is_timestamp and target.name == "TIME" else value

    return convert
