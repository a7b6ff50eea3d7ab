"""Between Arrow's columns and rows of Python values."""

from __future__ import annotations

import datetime
import itertools
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from planner.tables import Row
from relbuilder.adapters.arrow.conforming import conform
from relbuilder.adapters.arrow.schemas import arrow_schema, arrow_type
from relbuilder.batching import batched
from rex import types
from rex.errors import DataError
from rex.types import RelDataType
from rex.values import Months, row_maker

if TYPE_CHECKING:
    import pyarrow

#: Enough rows to spread the cost of a batch, and few enough that a LIMIT wastes little.
BATCH_ROWS = 16_384
#: Python makes these from their text several times faster than Arrow makes them.
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "DECIMAL": Decimal,
    "DATE": datetime.date.fromisoformat,
    "TIME": datetime.time.fromisoformat,
    "TIMESTAMP": datetime.datetime.fromisoformat,
}
_FEW_VALUES = 256


def rows_to_batches(rows: Iterable[Row], row_type: RelDataType) -> Iterator[pyarrow.RecordBatch]:
    """The rows in `arrow_schema(row_type)`, read a batch at a time. No rows give no batch."""
    import pyarrow as pa

    for chunk in batched(rows, BATCH_ROWS):
        if not row_type.types:
            yield pa.record_batch({"": pa.nulls(len(chunk))}).select([])
            continue
        arrays = [
            array_of_values(list(map(operator.itemgetter(i), chunk)), type, row_type.names[i])
            for i, type in enumerate(row_type.types)
        ]
        yield pa.RecordBatch.from_arrays(arrays, schema=arrow_schema(row_type))


def array_of_values(values: Sequence[Any], type: RelDataType, column: str) -> pyarrow.Array:
    import pyarrow as pa

    try:
        return _array(values, type)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise DataError(f'column "{column}" does not fit {type}: {error}') from None


def _array(values: Sequence[Any], type: RelDataType) -> pyarrow.Array:
    import pyarrow as pa

    target = arrow_type(type)
    if type.name == "UUID":
        return pa.array([value and value.bytes for value in values], target)
    if type.name == types.YEAR_MONTH:
        return pa.array([None if n is None else (int(n), 0, 0) for n in values], target)
    if not type.types:
        return pa.array(values, target)
    nulls = pa.array([value is None for value in values], pa.bool_())
    if type.name == "ROW":
        fields = [_array([row and row[i] for row in values], t) for i, t in enumerate(type.types)]
        return pa.StructArray.from_arrays(fields, fields=list(target), mask=nulls)
    offsets = pa.array([0, *itertools.accumulate(len(value or ()) for value in values)], pa.int32())
    items = _array([item for value in values if value for item in value], type.types[0])
    if type.name == "MAP":
        mapped = _array([v for pairs in values if pairs for v in pairs.values()], type.element)
        return pa.MapArray.from_arrays(offsets, items, mapped, target, mask=nulls)
    return pa.ListArray.from_arrays(offsets, items, target, mask=nulls)


def batch_to_rows(batch: pyarrow.RecordBatch, row_type: RelDataType) -> Iterable[tuple[Any, ...]]:
    """The rows of a batch, with the Python values that stand for the types of `row_type`."""
    if not row_type.types:
        return itertools.repeat((), batch.num_rows)
    columns = []
    arrays = conform(batch, row_type).columns
    for array, name, type in zip(arrays, row_type.names, row_type.types, strict=True):
        try:
            columns.append(_values(array, type))
        except (ValueError, OverflowError) as error:
            raise DataError(f'column "{name}" has a value that Python lacks: {error}') from None
    return zip(*columns, strict=True)


def _values(array: pyarrow.Array, type: RelDataType) -> list[Any]:
    import pyarrow as pa

    if type.types:
        return _nested_values(array, type)
    if type.name == types.ZONED:
        moments = _values(array.view(pa.timestamp("us")), types.TIMESTAMP)
        return [moment and moment.replace(tzinfo=datetime.UTC) for moment in moments]
    if type.name == "UUID":
        return [data and uuid.UUID(bytes=data) for data in array.storage.to_pylist()]
    if type.name == types.YEAR_MONTH:
        return [interval and Months(interval.months) for interval in array.to_pylist()]
    if len(array) > _FEW_VALUES and (parse := _FROM_TEXT.get(type.name)):
        coded = array.dictionary_encode(null_encoding="encode")
        made = [text and parse(text) for text in coded.dictionary.cast(pa.string()).to_pylist()]
        return list(map(made.__getitem__, coded.indices.to_pylist()))
    values: list[Any] = array.to_pylist()
    return values


def _nested_values(array: pyarrow.Array, type: RelDataType) -> list[Any]:
    values: Iterable[Any]
    if type.name == "ROW":
        values = map(row_maker(type.names), *map(_values, array.flatten(), type.types))
    else:
        offsets = array.offsets.to_pylist()
        start = offsets[0]
        parts = array.values[start : offsets[-1]]
        spans = [slice(a - start, b - start) for a, b in itertools.pairwise(offsets)]
        if type.name == "MAP":
            pairs = list(zip(*map(_values, parts.flatten(), type.types), strict=True))
            values = [dict(pairs[span]) for span in spans]
        else:
            values = map(_values(parts, type.element).__getitem__, spans)
    is_valid = array.is_valid().to_pylist()
    return [value if valid else None for value, valid in zip(values, is_valid, strict=True)]
