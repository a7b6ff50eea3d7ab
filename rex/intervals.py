"""Intervals as text, and as counts of their qualifier's unit."""

from __future__ import annotations

import datetime
import re
from decimal import Decimal

from rex import types
from rex.errors import DataError
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC, Months

Interval = Months | datetime.timedelta

MICROSECOND = datetime.timedelta(microseconds=1)
#: The size of each field: in months for the first two, else in microseconds.
SIZES = {
    "YEAR": 12,
    "MONTH": 1,
    "DAY": 86_400_000_000,
    "HOUR": 3_600_000_000,
    "MINUTE": 60_000_000,
    "SECOND": 1_000_000,
}
_SEPARATORS = {"MONTH": "-", "HOUR": " ", "MINUTE": ":", "SECOND": ":"}


def fields(type: RelDataType) -> list[str]:
    """The fields that a qualifier spans: DAY, HOUR and MINUTE for `DAY(3) TO MINUTE`."""
    order = list(SIZES)
    ends = [order.index(word) for word in re.findall("[A-Z]+", type.unit) if word != "TO"]
    return order[ends[0] : ends[-1] + 1]


def of_ticks(ticks: int, type: RelDataType) -> Interval:
    limit = 2**31 if type.name == types.YEAR_MONTH else 2**63
    if not -limit <= ticks < limit:
        raise DataError("an interval is out of range")
    return Months(ticks) if type.name == types.YEAR_MONTH else ticks * MICROSECOND


def ticks(value: Interval) -> int:
    """The number of months, or of microseconds."""
    return value // MICROSECOND if isinstance(value, datetime.timedelta) else int(value)


def of_units(count: int | float | Decimal, type: RelDataType) -> Interval:
    size = SIZES[fields(type)[-1]]
    return of_ticks(int(EXACT_ARITHMETIC.multiply(Decimal(str(count)), size)), type)


def in_units(value: Interval, type: RelDataType) -> Decimal:
    return EXACT_ARITHMETIC.divide(ticks(value), SIZES[fields(type)[-1]])


def parse(text: str, type: RelDataType) -> Interval | None:
    """The interval that `text` spells in the fields of `type`, or None.

    >>> parse("-1 02:30", types.interval("DAY TO MINUTE")).total_seconds()
    -95400.0
    """
    names = fields(type)
    pattern = "([-+]?)([0-9]+)" + "".join(f"{_SEPARATORS[name]}([0-9]+)" for name in names[1:])
    match = re.fullmatch(pattern + (r"(\.[0-9]*)?" if type.name == types.DAY_TIME else "()"), text)
    if match is None:
        return None
    sign, *counts, fraction = match.groups("")
    amounts = [int(Decimal(count)) * SIZES[name] for count, name in zip(counts, names, strict=True)]
    if any(amount >= SIZES[larger] for amount, larger in zip(amounts[1:], names, strict=False)):
        return None
    total = sum(amounts) + int(Decimal(f"0{fraction}") * SIZES[names[-1]])
    return of_ticks(-total if sign == "-" else total, type)


def text(value: Interval, type: RelDataType) -> str:
    """The interval in the fields of `type`, as `parse` reads it."""
    names, rest = fields(type), abs(ticks(value))
    spelled = "-" if ticks(value) < 0 else "+"
    for name in names:
        count, rest = divmod(rest, SIZES[name])
        spelled += str(count) if name == names[0] else f"{_SEPARATORS[name]}{count:02}"
    return spelled + (f".{rest:06}".rstrip("0") if rest and names[-1] == "SECOND" else "")
