"""Values of a type: ordinary ones, and those near a constant."""

from __future__ import annotations

import datetime
import functools
import math
import re
import uuid
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from rex import types
from rex.conversions import converter
from rex.errors import Error
from rex.literals import typed_value
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC, Months, row_maker

_DAYS = (0, 1, 2, 31, 59, 365, 366, -1, -400)
_MIDNIGHT = datetime.datetime(2020, 1, 1)
_NUMBERS = (1, 2, 3, 0, 4, 5, -1, 10, 100, -7, 1000, Decimal("0.5"), Decimal("2.75"))
_ORDINARY: dict[str, tuple[Any, ...]] = {
    "NUMBER": _NUMBERS,
    "STRING": ("a", "b", "c", "ab", "A", "", "1", "2", " a b ", "Abc def ghi jkl mno pqr stu vwx"),
    "BOOLEAN": (True, False),
    "BINARY": (b"a", b"b", b"", b"ab", b"\0"),
    "DATE": tuple(_MIDNIGHT + datetime.timedelta(days, hours=days % 24) for days in _DAYS),
    "TIME": tuple(datetime.time(*parts) for parts in ((12,), (13,), (0,), (9, 30), (23, 59, 59))),
    "UUID": tuple(uuid.UUID(int=number) for number in range(1, 5)),
    types.YEAR_MONTH: tuple(map(Months, (12, 24, 0, 1, -12))),
    types.DAY_TIME: tuple(datetime.timedelta(days) for days in (1, 2, 0, -1, 30)),
}


def fitted(values: Iterable[Any], type: RelDataType) -> list[Any]:
    """The values that a cast makes values of `type`, each once. NULL is not among them."""
    fits = (_fit(value, type) for value in values if value is not None)
    return list({repr(value): value for value in fits if value is not None}.values())


def _fit(value: Any, type: RelDataType) -> Any:
    if type.types:
        return None
    try:
        value, source = typed_value(value)
        convert = converter(source, type)
        result = convert(value) if convert else None
    except (Error, ValueError, ArithmeticError):
        return None
    return None if isinstance(result, float) and not math.isfinite(result) else result


@functools.lru_cache(maxsize=256)
def ordinary(type: RelDataType) -> list[Any]:
    """A few values of a type, the plainest first."""
    if not type.types:
        return fitted(_ORDINARY.get(type.family, ()), type) or [None]
    parts = [ordinary(part)[:3] + [None] * part.nullable for part in type.types]
    if type.name == "ROW":
        make = row_maker(type.names)
        return [make(*(part[i % len(part)] for part in parts)) for i in range(4)]
    if type.name == "MAP":
        keys, items = ordinary(type.types[0])[:2], parts[1]
        return [{keys[0]: items[0]}, {}, dict(zip(keys, items[::-1], strict=False))]
    items = parts[0]
    return [items[:1], [], items[:2], items[:1] * 2, items[::-1]]


def holding(values: list[Any], type: RelDataType) -> list[Any]:
    """Values of any type, each of which is near one of these, or has such a value inside it."""
    if not type.types:
        return around(values, type)
    parts, plain = [holding(values, part) for part in type.types], ordinary(type)[0]
    if type.name == "ROW":
        make = row_maker(type.names)
        return [make(*plain[:i], x, *plain[i + 1 :]) for i, part in enumerate(parts) for x in part]
    if type.name == "MAP":
        [(key, item)] = plain.items()
        return [{x: item} for x in parts[0]] + [{key: x} for x in parts[1]]
    return [[item] for item in parts[0]]


def is_stepped(type: RelDataType) -> bool:
    """Whether its values lie on a line, along which `moved` can go any distance."""
    return type.family in ("NUMBER", "DATE")


def moved(value: Any, steps: int, type: RelDataType) -> Any:
    """A value `steps` small steps above this one, or None if the type has none."""
    try:
        match value:
            case bool():
                return not value
            case Months():
                return Months(value + steps)
            case int():
                return _fit(value + steps, type)
            case Decimal():
                step = Decimal(steps).scaleb(-type.fraction_digits)
                return _fit(EXACT_ARITHMETIC.add(value, step), type)
            case float():
                return _fit(round(value + steps / 100, 10), type)
            case datetime.datetime() | datetime.timedelta():
                return _fit(value + datetime.timedelta(seconds=steps), type)
            case datetime.date():
                return value + datetime.timedelta(days=steps)
            case datetime.time():
                moment = datetime.datetime.combine(_MIDNIGHT, value)
                return (moment + datetime.timedelta(seconds=steps)).time()
            case uuid.UUID():
                return uuid.UUID(int=(value.int + steps) % 2**128)
            case str():
                stem = value.rstrip(" ")[: (type.precision or len(value) + 1) - 1]
                return _fit(stem + _letters(steps) if steps > 0 else stem[:steps], type)
            case bytes():
                return _fit(value + _letters(steps).encode() if steps > 0 else value[:steps], type)
    except OverflowError:
        pass
    return None


def _letters(number: int) -> str:
    """a, b, ... z, and then two letters and more."""
    number, last = divmod(number - 1, 26)
    return chr(ord("a") + last) + (_letters(number) if number else "")


def around(values: Iterable[Any], type: RelDataType) -> list[Any]:
    """The values, and the neighbours of each."""
    return fitted((x for value in fitted(values, type) for x in _neighbours(value, type)), type)


def _neighbours(value: Any, type: RelDataType) -> list[Any]:
    near = [value, moved(value, 1, type), moved(value, -1, type)]
    if isinstance(value, str):
        # A text that fills its type has no longer one above it.
        near += [value.rstrip(" ")[:-1] + "z", value.swapcase(), "x" + value, "xx" + value]
    return near


def matching(pattern: str, escape: str = "") -> list[str]:
    """Texts that a LIKE pattern matches: with nothing for each `%`, and with a letter for some.

    >>> matching("a%b_%")
    ['abx', 'axbxx', 'axbx', 'abxx']
    """
    tokens = re.findall(f"{re.escape(escape)}.|." if escape else ".", pattern, re.S)
    gaps = [i for i, token in enumerate(tokens) if token == "%"]

    def text(filled: list[int]) -> str:
        return "".join(
            "x" * (token == "_" or i in filled) if token in ("%", "_") else token[-1]
            for i, token in enumerate(tokens)
        )

    return list(dict.fromkeys(map(text, [[], gaps, *([gap] for gap in gaps[:4])])))
