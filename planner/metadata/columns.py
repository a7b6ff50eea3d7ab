"""Estimates for one column, traced back to the table that it comes from."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from planner.tables import ColumnStatistics, Statistics, TableDescription
from rex import types

#: What is assumed of a table with no statistics.
DEFAULT_ROWS = 100.0
_DEFAULT_NULL_FRACTION = 0.05
_PADDED_FRACTION = 0.3


class Column(NamedTuple):
    #: How many values it has here.
    distinct: float
    #: How many values it draws them from. Only a filter on the column itself makes this less.
    domain: float
    #: The rows of the relation that first had it.
    source_rows: float
    #: Nothing is known, and the counts are only upper bounds.
    is_guess: bool = True
    null_fraction: float = _DEFAULT_NULL_FRACTION
    #: Its least and greatest values, as `position` gives them.
    span: tuple[float, float] | None = None
    #: The part of its first domain that filters have left.
    share: float = 1
    #: Its values were counted, and not just bounded by their range.
    is_counted: bool = False

    @staticmethod
    def unknown(rows: float) -> Column:
        return Column(rows, rows, rows)

    def padded(self) -> Column:
        """As an outer join leaves it, beside the rows that have no match."""
        return self._replace(null_fraction=max(self.null_fraction, _PADDED_FRACTION))

    @property
    def extent(self) -> float | None:
        return self.span[1] - self.span[0] + 1 if self.span else None


def position(value: Any) -> float | None:
    """A number or a date as a point on a line. Dates are a day apart."""
    match value:
        case int() | float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case datetime.datetime():
            return value.toordinal() + (value.hour + (value.minute + value.second / 60) / 60) / 24
        case datetime.date():
            return value.toordinal()
    return None


def table_rows(statistics: Statistics) -> float:
    return DEFAULT_ROWS if statistics.rows is None else max(statistics.rows, 1.0)


def table_column(table: TableDescription, index: int, statistics: Statistics) -> Column:
    """Files seldom count distinct values, but a range of whole numbers or dates bounds them."""
    rows, type = table_rows(statistics), table.row_type.types[index]
    known = statistics.columns.get(index) or ColumnStatistics()
    low, high = position(known.low), position(known.high)
    span = None if low is None or high is None else (low, high)
    distinct = rows if (index,) in table.keys else known.distinct
    is_counted = distinct is not None
    is_whole = type.name == "DATE" or (type.name in types.EXACT and not type.fraction_digits)
    if distinct is None and span and is_whole:
        distinct = span[1] - span[0] + 1
    elif distinct is None and type.name == "BOOLEAN":
        distinct = 2
    elif distinct is None and _is_letter(known.low) and _is_letter(known.high):
        # If the least and the greatest are single letters, it is most likely a one-letter code.
        distinct = ord(known.high) - ord(known.low) + 1
    elif distinct is None and statistics.count_distinct:
        distinct = statistics.count_distinct(index)
    nulls = known.null_fraction
    nulls = _DEFAULT_NULL_FRACTION * type.nullable if nulls is None else nulls
    count = rows if distinct is None else max(min(distinct, rows), 1)
    return Column(count, count, rows, distinct is None, nulls, span, 1, is_counted)


def _is_letter(value: Any) -> bool:
    return isinstance(value, str) and len(value) == 1


def divisors(equated: Sequence[Column]) -> list[float]:
    """For columns that joins equate: two of them match in one pair out of the larger divisor.

    All are taken to draw from the smallest domain, as foreign keys do from their primary key. Not
    so one with a much wider range, such as a calendar's dates beside the dates of sales;
    or one that is known to have more values.
    """
    # The result of a global aggregate is one value, which says nothing of the others.
    tables = [column for column in equated if column.source_rows > 1] or equated
    narrowest = min(tables, key=lambda column: column.domain / column.share)
    shared, limit = narrowest.domain / narrowest.share, 2 * (narrowest.extent or math.inf)
    return [
        _wide_divisor(column, shared)
        if (column.extent or 0) > limit
        else max(shared * column.share, column.domain * column.is_counted, 1)
        for column in equated
    ]


def _wide_divisor(column: Column, shared: float) -> float:
    """A filter that leaves few values has likely chosen shared ones, such as a year with sales.

    One that leaves more, such as every May, has dropped some of the shared ones too.
    """
    if column.distinct <= shared:
        return min(shared, column.domain)
    return math.sqrt(column.distinct * column.domain)


def key_divisor(pairs: Sequence[tuple[Column, Column]]) -> float:
    """One pair of rows in this many agrees on all these columns.

    The parts of a compound key are not independent: a table has no more keys than rows.
    """
    each = [max(divisors(pair)) for pair in pairs]
    lefts, rights = ({pair[side].source_rows for pair in pairs} for side in (0, 1))
    if len(lefts) == len(rights) == 1:
        return min(math.prod(each), max(*each, min(*lefts, *rights)))
    return math.prod(each)
