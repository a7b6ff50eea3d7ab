"""One column from the columns of many files: its type, its values and its statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from planner.tables import ColumnStatistics
from relbuilder.adapters.objects import roomy_decimal
from rex import types
from rex.conversions import converter
from rex.types import RelDataType
from rex.values import row_maker

_NO_ENTRIES = types.map_of(types.VARCHAR, types.NULL).with_nullable(True)


def widest(a: RelDataType, b: RelDataType) -> RelDataType | None:
    """The type that holds the values of both, if one does. The type NULL has no values.

    >>> print(widest(types.INTEGER, types.decimal(5, 2)), widest(types.INTEGER, types.VARCHAR))
    DECIMAL(18, 2) None
    """
    if a is b or _is_empty(b, a):
        return a
    if _is_empty(a, b):
        return b
    found, names = None, {a.name, b.name}
    if names == {"ROW"}:
        fields: dict[str, Any] = dict(zip(a.names, a.types, strict=True))
        for name, type in zip(b.names, b.types, strict=True):
            fields[name] = widest(fields.get(name, type), type)
        found = types.row_of(fields, fields.values()) if all(fields.values()) else None
    elif names in ({"ARRAY"}, {"MAP"}):
        item = widest(a.element, b.element) if a.types[:-1] == b.types[:-1] else None
        found = item and (
            types.map_of(a.types[0], item) if a.name == "MAP" else types.array_of(item)
        )
    elif names <= types.INTEGERS:
        found = max(a, b, key=lambda type: type.whole_digits)
    elif names <= types.EXACT:
        whole, scale = max(a.whole_digits, b.whole_digits), max(a.scale or 0, b.scale or 0)
        found = roomy_decimal(whole, scale)
    elif names <= types.NUMBERS:
        found = types.DOUBLE
    elif names == {"DATE", "TIMESTAMP"}:
        found = types.TIMESTAMP
    return found and found.with_nullable(True)


def _is_empty(type: RelDataType, other: RelDataType) -> bool:
    """Whether it is what a file gives when it has only NULLs, or only `{}`, for the other type."""
    return type is types.NULL or (type is _NO_ENTRIES and other.name == "ROW")


def widener(source: RelDataType, target: RelDataType) -> Callable[[Any], Any] | None:
    """Makes a value that is not NULL one of a wider type. None if it is one already."""
    if source is target or source is types.NULL:
        return None
    if target.name == "ROW":
        if source.names == target.names and not any(map(widener, source.types, target.types)):
            return None
        make = row_maker(target.names)
        readers = [_field(source, *field) for field in zip(target.names, target.types, strict=True)]
        return lambda row: make(*[read(row) for read in readers])
    if not target.types:
        return converter(source, target)
    if not (change := widener(source.element, target.element)):
        return None
    if target.name == "MAP":
        return lambda pairs: {k: None if v is None else change(v) for k, v in pairs.items()}
    return lambda items: [None if item is None else change(item) for item in items]


def _field(source: RelDataType, name: str, target: RelDataType) -> Callable[[Any], Any]:
    if name not in source.names:
        return lambda row: None
    i = source.names.index(name)
    change = widener(source.types[i], target)
    return lambda row: change(row[i]) if change and row[i] is not None else row[i]


def statistics(
    parts: Sequence[tuple[ColumnStatistics, float]], type: RelDataType
) -> ColumnStatistics:
    """From those of each file's column, with the number of its rows."""
    parts = [(column, rows) for column, rows in parts if rows]
    total = sum(rows for _, rows in parts)
    nulls = distinct = low = high = None
    if parts and all(column.null_fraction is not None for column, _ in parts):
        nulls = sum((column.null_fraction or 0) * rows for column, rows in parts) / total
    filled = [column for column, _ in parts if column.null_fraction != 1]
    ranges = {(column.low, column.high) for column in filled}
    # A date cannot be compared with a timestamp.
    classes = {bound.__class__ for bounds in ranges for bound in bounds}
    if ranges and None.__class__ not in classes and (len(classes) == 1 or type.family == "NUMBER"):
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if counts := [column.distinct for column in filled if column.distinct]:
        distinct = distinct_of_parts(counts, total)
        if len(ranges) > distinct:
            distinct = len(ranges)
    return ColumnStatistics(distinct, nulls, low, high)


def distinct_of_parts(counts: Sequence[float], rows: float) -> float:
    """Parts share few values if each is nearly unique, and else most of them."""
    return sum(counts) if 2 * sum(counts) > rows else max(counts)
