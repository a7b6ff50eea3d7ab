"""Putting rows in order, and taking some of them."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from planner.nodes import FieldOrder
from planner.tables import Row
from relbuilder.engines.execution import row_count
from rex import types
from rex.types import RelDataType
from rex.values import Key, comparison_key

#: The first is sorted whole, so it is small. Its last row then rules out most of the next.
_CHUNKS = (128, 512, 4096)


class Column(NamedTuple):
    """A position in a tuple to sort by."""

    position: int
    type: RelDataType
    descending: bool = False
    nulls_first: bool = False

    def key(self) -> Key:
        position, key = self.position, comparison_key(self.type)
        return (lambda row: key(row[position])) if key else operator.itemgetter(position)


def columns_of(order: Iterable[FieldOrder], row_type: RelDataType) -> list[Column]:
    """For tuples that hold every field."""
    return [Column(x.index, row_type.types[x.index], x.descending, x.nulls_first) for x in order]


def sort(rows: Iterable[Row], columns: Sequence[Column]) -> list[Row]:
    """A stable pass for each column, the last first: Python sorts plain values fastest."""
    ordered = list(rows)
    for column in reversed(columns):
        position, nulls = column.position, []
        if column.type.nullable and (nulls := [row for row in ordered if row[position] is None]):
            ordered = [row for row in ordered if row[position] is not None]
        ordered.sort(key=column.key(), reverse=column.descending)
        if nulls:
            ordered = nulls + ordered if column.nulls_first else ordered + nulls
    return ordered


def limited(
    rows: Iterable[Row], columns: Sequence[Column], offset: Any, fetch: Any = math.inf
) -> Iterator[Row]:
    """The rows in order, less `offset`, and at most `fetch`. A fraction is rounded up."""
    start = row_count(offset, "OFFSET")
    stop = start + row_count(fetch, "FETCH")
    if columns and start < stop:
        rows = _first(iter(rows), columns, stop)
    return itertools.islice(rows, start, stop) if start < stop else iter(())


def _first(rows: Iterator[Row], columns: Sequence[Column], count: int) -> Iterator[Row]:
    best: list[Row] = []
    sizes = itertools.chain(_CHUNKS, itertools.repeat(_CHUNKS[-1]))
    while chunk := list(itertools.islice(rows, max(count, next(sizes)))):
        if len(best) == count:
            chunk = _not_after(chunk, best[-1], columns[0])
        best = sort(best + chunk, columns)[:count]
    yield from best


def _not_after(rows: list[Row], last: Row, column: Column) -> list[Row]:
    """Drops most of the rows that would sort after `last`. A NULL or a NaN stays."""
    at, bound = column.position, last[column.position]
    is_plain = column.type.name in types.APPROXIMATE or not comparison_key(column.type)
    if bound is None or not is_plain:
        return rows
    is_after = operator.lt if column.descending else operator.gt
    return [row for row in rows if row[at] is None or not is_after(row[at], bound)]
