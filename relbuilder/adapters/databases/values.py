"""From what a database sends, which is mostly text, to our values. Nothing is lost unseen."""

from __future__ import annotations

import builtins
import datetime
import functools
import json
import re
import uuid
from collections.abc import Callable, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

from rex import types
from rex.conversions import integer_range, number_fitter
from rex.errors import DataError
from rex.types import RelDataType
from rex.values import Months

Reader = Callable[[Any], Any]

_TRUTHS = {"t": True, "f": False, "1": True, "0": False, 1: True, 0: False}
_INTERVAL = re.compile(
    r"(?:(\S+) years? ?)?(?:(\S+) mons? ?)?(?:(\S+) days? ?)?(?:([-+]?)(\d+):(\d+):([\d.]+))?"
)
MISFIT = (ValueError, TypeError, LookupError, ArithmeticError, DataError)


def misfit(value: Any, type: RelDataType, label: str) -> DataError:
    hint = "correct the value, or read it through a view that casts the column"
    return DataError(f"{label} has {value!r:.60}, which does not fit {type}", hint)


def column_of(values: Sequence[Any], type: RelDataType, label: str) -> list[Any]:
    """`label` says which column it is, for an error."""
    read = reader(type)
    try:
        if (quick := _at_once(values, type)) is not None:
            return quick
        if type.name in ("DECIMAL", "DATE"):
            # These are slow to read, and often repeat.
            known = {x: None if x is None else read(x) for x in set(values)}
            return list(map(known.__getitem__, values))
        return [None if x is None else read(x) for x in values]
    except MISFIT:
        for value in values:
            try:
                _ = value is None or read(value)
            except MISFIT:
                raise misfit(value, type, label) from None
        raise


def _at_once(values: Sequence[Any], type: RelDataType) -> list[Any] | None:
    """A column of a common kind, checked as a whole. That takes no call of Python for a value."""
    classes = set(map(builtins.type, values))
    if type.name == "VARCHAR" and classes <= {str, NoneType}:
        return list(values)
    if NoneType in classes:
        return None
    if type.name in types.INTEGERS:
        numbers, (low, high) = list(map(int, values)), integer_range(type)
        return numbers if low <= min(numbers) and max(numbers) <= high else None
    if type.name == "DECIMAL" and type.whole_digits and classes == {str}:
        places = rf"\.\d{{{type.scale}}}" if type.scale else ""
        if re.fullmatch(rf"(?:-?\d{{1,{type.whole_digits}}}{places},)*+", ",".join(values) + ","):
            return list(map(Decimal, values))
    return None


def rows_of(
    rows: Sequence[Sequence[Any]], row_type: RelDataType, labels: Sequence[str]
) -> list[tuple[Any, ...]]:
    if not row_type.types:
        return [()] * len(rows)
    columns = map(column_of, zip(*rows, strict=True), row_type.types, labels)
    return list(zip(*columns, strict=True))


@functools.lru_cache(maxsize=1024)
def reader(type: RelDataType) -> Reader:
    """For a value that is not NULL. It raises one of `MISFIT` if that is not of the type."""
    match type.name:
        case name if name in types.INTEGERS:
            fit = number_fitter(type)
            return lambda text: fit(int(text))
        case "DECIMAL":
            return functools.partial(_decimal, number_fitter(type))
        case "REAL":
            fit = number_fitter(type)
            return lambda text: fit(float(text))
        case "CHAR":
            return lambda text: _text(text).ljust(type.precision or 0)
        case "ARRAY":
            return functools.partial(_array, reader(type.element))
    return _READERS.get(type.name, _text)


def _text(value: Any) -> str:
    return value if value.__class__ is str else str(value, "utf-8")


def _decimal(fit: Reader, text: Any) -> Any:
    exact = Decimal(str(text))
    if (fitted := fit(exact)) != exact:
        raise ValueError
    return fitted


def _timestamp(text: str) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(text)
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _time(text: str) -> datetime.time:
    time = datetime.time.fromisoformat(text)
    # Newer Pythons take 24:00 for the start of the day.
    if time.tzinfo or text.startswith("24") or ":" not in text:
        raise ValueError
    return time


def _interval(text: str) -> tuple[int, datetime.timedelta]:
    """As PostgreSQL prints it: its months, and the rest."""
    found = _INTERVAL.fullmatch(text)
    if not found:
        raise ValueError
    years, months, days, sign, hours, minutes, seconds = found.groups("0")
    clock = datetime.timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    rest = datetime.timedelta(int(days)) + (-clock if sign == "-" else clock)
    return 12 * int(years) + int(months), rest


def _months(text: str) -> Months:
    months, rest = _interval(text)
    if rest:
        raise ValueError
    return Months(months)


def _duration(text: str) -> datetime.timedelta:
    months, rest = _interval(text)
    if months:
        raise ValueError
    return rest


def _array(read: Reader, text: str) -> list[Any]:
    items = json.loads(text, parse_float=str, parse_int=str)
    return [None if item is None else read(item) for item in items]


_READERS: dict[str, Reader] = {
    "BOOLEAN": _TRUTHS.__getitem__,
    "DOUBLE": float,
    "DATE": datetime.date.fromisoformat,
    "TIME": _time,
    "TIMESTAMP": _timestamp,
    types.ZONED: lambda text: _timestamp(text).replace(tzinfo=datetime.UTC),
    types.YEAR_MONTH: _months,
    types.DAY_TIME: _duration,
    "UUID": uuid.UUID,
    **dict.fromkeys(types.BINARIES, lambda x: x if isinstance(x, bytes) else bytes.fromhex(x[2:])),
}
