"""The values of literals. One that JSON has no exact form for is `{"its tag": "its text"}`."""

from __future__ import annotations

import datetime
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from rex import types
from rex.intervals import MICROSECOND
from rex.sarg import HIGHEST, LOWEST, Range, Sarg, above, below
from rex.values import Months

# Many JSON readers hold every number as a double.
_MAX_EXACT = 2**53


class _Tagged(NamedTuple):
    cls: type
    write: Callable[[Any], str]
    read: Callable[[str], Any]


def _decimal(text: str) -> Decimal:
    value = Decimal(text)
    if not value.is_finite() or abs(value.adjusted()) > 2 * types.MAX_PRECISION:
        raise ValueError(text)
    return value


# A subclass comes before its base.
_TAGS = {
    "months": _Tagged(Months, int.__repr__, Months),
    "integer": _Tagged(int, int.__repr__, int),
    "float": _Tagged(float, float.__repr__, float),
    "decimal": _Tagged(Decimal, str, _decimal),
    "bytes": _Tagged(bytes, bytes.hex, bytes.fromhex),
    "timestamp": _Tagged(
        datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat
    ),
    "date": _Tagged(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": _Tagged(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": _Tagged(
        datetime.timedelta, lambda x: str(x // MICROSECOND), lambda x: int(x) * MICROSECOND
    ),
    "uuid": _Tagged(uuid.UUID, str, uuid.UUID),
}


def write_value(value: Any) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if type(value) is int and abs(value) < _MAX_EXACT:
        return value
    return next({tag: x.write(value)} for tag, x in _TAGS.items() if isinstance(value, x.cls))


def read_value(written: Any) -> Any:
    if written is None or isinstance(written, int | str):
        return written
    if isinstance(written, dict) and len(written) == 1:
        [(tag, text)] = written.items()
        if tag in _TAGS and isinstance(text, str):
            try:
                return _TAGS[tag].read(text)
            except (ValueError, ArithmeticError):
                pass
    raise ValueError(f"{written!r:.60} is not a value")


def write_ranges(sarg: Sarg) -> list[dict[str, Any]]:
    """Each range as its comparisons, such as `{">": 5, "<=": 9}`."""
    return [{op: write_value(value) for op, value in tests} for tests in sarg.comparisons()]


def read_ranges(written: Any) -> tuple[Range, ...]:
    if not isinstance(written, list):
        raise ValueError(f"{written!r:.60} is not a list of ranges")
    ranges = tuple(map(_read_range, written))
    if Sarg.of_ranges(ranges).ranges != ranges:
        raise ValueError("the ranges must be in order, and must not overlap")
    return ranges


def _read_range(tests: Any) -> Range:
    if not isinstance(tests, dict) or None in tests.values():
        raise ValueError(f"{tests!r:.60} is not a range")
    low, high = LOWEST, HIGHEST
    for op, written in tests.items():
        value = read_value(written)
        if op == "=" and len(tests) == 1:
            low, high = below(value), above(value)
        elif op in (">", ">=") and low is LOWEST:
            low = above(value) if op == ">" else below(value)
        elif op in ("<", "<=") and high is HIGHEST:
            high = below(value) if op == "<" else above(value)
        else:
            raise ValueError(f"{tests!r:.60} is not a range")
    return low, high
