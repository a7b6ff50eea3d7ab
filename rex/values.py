"""The Python values behind SQL's types, and how they compare."""

from __future__ import annotations

import collections
import datetime
import decimal
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from rex.types import APPROXIMATE, LISTS, RelDataType

Key = Callable[[Any], Any]

# Wide enough that the product of two 38-digit numbers is exact. The thread's own context
# belongs to the user, and rounds at 28 digits.
EXACT_ARITHMETIC = decimal.Context(prec=120, rounding=decimal.ROUND_DOWN)


class Months(int):
    """A year-month interval, as a number of months.

    >>> print(Months(150))
    +12-06
    """

    def __str__(self) -> str:
        years, months = divmod(abs(self), 12)
        return f"{'-' if self < 0 else '+'}{years}-{months:02}"

    def __repr__(self) -> str:
        return f"Months({int(self)})"


class Context(NamedTuple):
    """What stays the same throughout one run of a statement."""

    parameters: tuple[Any, ...]
    now: datetime.datetime


@functools.lru_cache(maxsize=1024)
def row_maker(names: tuple[str, ...]) -> Callable[..., tuple[Any, ...]]:
    """The named tuple for a ROW. A name that Python cannot spell becomes `_0`, `_1`, ..."""
    make: Any = collections.namedtuple
    pickling = {"__slots__": (), "__reduce__": lambda row: (_row, (names, tuple(row)))}
    return type("Row", (make("Row", names, rename=True),), pickling)


def _row(names: tuple[str, ...], values: tuple[Any, ...]) -> tuple[Any, ...]:
    return row_maker(names)(*values)


@functools.lru_cache(maxsize=1024)
def comparison_key(type: RelDataType) -> Key | None:
    """Maps a value that is not NULL to one that Python hashes, equates and orders as SQL does.

    None if the value itself will do. NaN equals itself and is the largest number. Inside a
    nested value, so does and is NULL.
    """
    if type.name in APPROXIMATE:
        return lambda number: (0, number) if number == number else (1, 0.0)
    keys = [_nulls_high(comparison_key(part)) for part in type.types]
    if type.name == "ROW":
        return lambda row: tuple([key(value) for key, value in zip(keys, row, strict=True)])
    if type.name == "MAP":
        return lambda pairs: tuple(sorted((keys[0](k), keys[1](v)) for k, v in pairs.items()))
    if type.name in LISTS:
        arrange: Key = sorted if type.name == "MULTISET" else iter
        return lambda items: tuple(arrange(map(keys[0], items)))
    return None


def _nulls_high(key: Key | None) -> Key:
    return lambda value: (1,) if value is None else (0, key(value) if key else value)
