"""Finds the SQL types of Python's own data: a list of dicts, or a dict of lists."""

from __future__ import annotations

import bisect
import dataclasses
import datetime
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import accumulate, chain, pairwise, repeat, starmap
from typing import Any, NamedTuple

from planner.names import unique_names
from rex import types
from rex.conversions import number_fitter
from rex.errors import DataError, Error, ProgrammingError
from rex.literals import is_missing, typed_value
from rex.types import RelDataType
from rex.values import Months, row_maker

Column = tuple[RelDataType, list[Any]]
Rows = tuple[RelDataType, list[tuple[Any, ...]]]

_TYPES: dict[type, RelDataType] = {
    bool: types.BOOLEAN,
    float: types.DOUBLE,
    str: types.VARCHAR,
    bytes: types.VARBINARY,
    datetime.date: types.DATE,
    datetime.time: types.TIME,
    datetime.timedelta: types.DURATION,
    uuid.UUID: types.UUID,
    Months: types.MONTHS,
}
_CLASSES = {*_TYPES, int, Decimal, datetime.datetime, list, dict, type(None)}
MAX_DEPTH = 32
#: With more keys than this, nested dicts are taken for look-up tables, not for records.
MAX_FIELDS = 1000


class Place(NamedTuple):
    """Where some values come from: their column, and the row that holds each."""

    column: str
    row_of: Callable[[int], int] = int
    depth: int = 0

    def error(self, index: int, problem: str, hint: str = "") -> DataError:
        return DataError(f'row {self.row_of(index) + 1}, column "{self.column}": {problem}', hint)


def rows_of_records(records: Iterable[Any]) -> Rows:
    """The row type and the rows of some dicts. A key that a dict lacks is NULL.

    >>> rows_of_records([{"a": 1}, {"a": 2.5, "b": "x"}])
    (<RecordType(DOUBLE a, VARCHAR b) NOT NULL>, [(1.0, None), (2.5, 'x')])
    """
    dicts = [r if r.__class__ is dict else _record(r, i) for i, r in enumerate(records)]
    keys = dict.fromkeys(chain.from_iterable(dicts))
    return rows_of_columns({key: [*map(dict.get, dicts, repeat(key))] for key in keys})


def rows_of_columns(columns: Mapping[Any, list[Any]]) -> Rows:
    """The row type and the rows of some named columns of one length."""
    if not columns:
        raise ProgrammingError(
            "the data is empty, so its columns are unknown",
            "declare them with CREATE TABLE, or pass an empty Arrow table that has a schema",
        )
    names = unique_names(map(str, columns))
    found, values = zip(*map(typed_column, columns.values(), map(Place, names)), strict=True)
    return types.row_of(names, found), list(zip(*values, strict=True))


def _record(record: Any, index: int) -> dict[Any, Any]:
    if (fields := fields_of(record)) is None:
        problem = f"row {index + 1} is a {type(record).__name__}, which has no column names"
        raise DataError(problem, 'give each row as a dict, such as {"id": 1}')
    return fields


def fields_of(value: Any) -> dict[Any, Any] | None:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    return dict(value) if isinstance(value, Mapping) else None


def typed_column(values: list[Any], place: Place) -> Column:
    """The one type that holds all the values, and the values as that type holds them."""
    if not (classes := set(map(type, values))) <= _CLASSES:
        values = [_plain(value, i, place) for i, value in enumerate(values)]
        classes = set(map(type, values))
    classes.discard(type(None))
    if not classes:
        found = types.VARCHAR
    elif classes <= {int, Decimal}:
        found, values = _exact_numbers(values, classes, place)
    elif classes == {int, float}:
        found, values = types.DOUBLE, [_float(n, i, place) for i, n in enumerate(values)]
    elif len(classes) > 1:
        raise _mixture(values, place)
    elif classes == {datetime.datetime}:
        found, values = _timestamps(values, place)
    elif classes <= {list, dict}:
        found, values = _nested(values, dict in classes, place)
    else:
        found = _TYPES[classes.pop()]
        if found is types.TIME:
            _refuse(values, lambda time: time.tzinfo, place, "has a time zone, which TIME lacks")
    return found.with_nullable(True), values


def _plain(value: Any, index: int, place: Place) -> Any:
    """The built-in value for one of a subclass, of NumPy or of pandas."""
    if value.__class__ in _CLASSES:
        return value
    if is_missing(value):
        return None
    if (fields := fields_of(value)) is not None:
        return fields
    if isinstance(value, list | tuple) or getattr(value, "ndim", None):
        return list(value)
    has_nanoseconds = getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)
    if hasattr(value, "dtype"):
        # NumPy's own `item` would make an int of a time in nanoseconds.
        kind = value.dtype.kind
        coarse = value.astype(f"{kind}8[us]") if kind in "mM" else value
        has_nanoseconds = value == value and coarse != value
        value = coarse.item()
    if has_nanoseconds:
        raise place.error(index, "the value has nanoseconds", "round it to microseconds first")
    try:
        return typed_value(value)[0]
    except Error as error:
        raise place.error(index, error.message, error.hint) from None


def _refuse(values: list[Any], is_bad: Callable[[Any], Any], place: Place, problem: str) -> None:
    for index, value in enumerate(values):
        if value is not None and is_bad(value):
            raise place.error(index, f"{value} {problem}")


def _mixture(values: Sequence[Any], place: Place) -> DataError:
    """The error for the first value whose class does not go with one before it."""
    seen: list[type] = []
    for index, value in enumerate(values):
        if value is not None and (kind := type(value)) not in seen:
            for other in seen:
                if {kind, other} not in ({int, float}, {int, Decimal}):
                    problem = f"{value!r:.60} is {kind.__name__}, but earlier rows hold"
                    hint = "convert the column to one type"
                    return place.error(index, f"{problem} {other.__name__}", hint)
            seen.append(kind)
    raise AssertionError("the values are of one type")


def _float(number: int | float | None, index: int, place: Place) -> float | None:
    if isinstance(number, int) and (number.bit_length() > 1023 or float(number) != number):
        problem = "the column has floats, and no float equals this int"
        raise place.error(index, problem, "use Decimal for the fractions")
    return None if number is None else float(number)


def _exact_numbers(values: list[Any], classes: set[type], place: Place) -> Column:
    if classes == {int}:
        low, high = min(filter(None, values), default=0), max(filter(None, values), default=0)
        if low >= -(2**63) and high < 2**63:
            return types.BIGINT, values
    whole = scale = 0
    for index, number in enumerate(values):
        if number is not None:
            _, digits, exponent = Decimal(number).as_tuple()
            if not isinstance(exponent, int):
                raise place.error(index, f"a DECIMAL cannot be {number}", "use floats, or None")
            whole, scale = max(whole, len(digits) + exponent), max(scale, -exponent)
            if whole + scale > types.MAX_PRECISION:
                problem = f"the column needs more than {types.MAX_PRECISION} digits"
                raise place.error(index, problem, "round its values, or use floats")
    type = roomy_decimal(whole, scale)
    fit = number_fitter(type)
    return type, [None if number is None else fit(number) for number in values]


def roomy_decimal(whole_digits: int, scale: int) -> RelDataType:
    """A DECIMAL with digits to spare, so that a larger value seldom changes a table's type."""
    return types.decimal(18 if whole_digits + scale <= 18 else types.MAX_PRECISION, scale)


def _timestamps(values: list[Any], place: Place) -> Column:
    is_naive = next(filter(None, values)).utcoffset() is None
    problem = f"has {'a' if is_naive else 'no'} time zone, unlike earlier rows"
    _refuse(values, lambda moment: (moment.utcoffset() is None) != is_naive, place, problem)
    if is_naive:
        return types.TIMESTAMP, values
    return types.TIMESTAMP_TZ, [moment and moment.astimezone(datetime.UTC) for moment in values]


def _nested(values: list[Any], are_dicts: bool, place: Place) -> Column:
    """Lists make an ARRAY. Dicts make a ROW if their keys are names, and else a MAP."""
    if place.depth == MAX_DEPTH:
        raise place.error(0, f"values are nested more than {MAX_DEPTH} deep")
    place = place._replace(depth=place.depth + 1)
    items = [item for value in values if value for item in value]
    built: Iterable[Any]
    keys = list(dict.fromkeys(items)) if are_dicts else []
    if 0 < len(keys) <= MAX_FIELDS and all(key.__class__ is str for key in keys):
        fields = [
            typed_column(
                [value.get(key) if value else None for value in values],
                place._replace(column=f"{place.column}.{key}"),
            )
            for key in keys
        ]
        type = types.row_of(keys, [field[0] for field in fields])
        built = map(row_maker(type.names), *[field[1] for field in fields])
    else:
        offsets = [0, *accumulate(len(value or ()) for value in values)]
        spans = list(starmap(slice, pairwise(offsets)))
        inner = place._replace(row_of=lambda i: place.row_of(bisect.bisect(offsets, i) - 1))
        item_type, items = typed_column(items, inner)
        if not are_dicts:
            type, built = types.array_of(item_type), [items[span] for span in spans]
        elif None in items or item_type.types:
            index = items.index(None) if None in items else 0
            raise inner.error(index, "the key of a MAP cannot be None, or a nested value")
        else:
            mapped = [item for value in values if value for item in value.values()]
            mapped_type, mapped = typed_column(mapped, inner)
            type = types.map_of(item_type.with_nullable(False), mapped_type)
            built = [dict(zip(items[span], mapped[span], strict=True)) for span in spans]
    return type, [None if old is None else new for old, new in zip(values, built, strict=True)]
