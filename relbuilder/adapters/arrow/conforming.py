"""Casts Arrow data to the one Arrow type that stands for its SQL type, losing nothing."""

from __future__ import annotations

import datetime
import uuid
from typing import TYPE_CHECKING

from relbuilder.adapters.arrow.schemas import arrow_schema, arrow_type
from rex import types
from rex.errors import DataError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow


def conform(batch: pyarrow.RecordBatch, row_type: RelDataType) -> pyarrow.RecordBatch:
    """The batch in `arrow_schema(row_type)`. Columns are matched by position.

    With no fields in `row_type`, only the number of rows is kept.
    """
    import pyarrow as pa

    if not row_type.types:
        return batch.select([])
    schema = arrow_schema(row_type)
    if batch.schema == schema:
        return batch
    columns = []
    for array, name, type in zip(batch.columns, row_type.names, row_type.types, strict=True):
        try:
            columns.append(_conformed(array, type))
        except (pa.ArrowException, ValueError, OverflowError) as error:
            is_too_fine = "[ns" in str(array.type)
            hint = "round it to microseconds first" if is_too_fine else ""
            raise DataError(f'column "{name}" does not fit {type}: {error}', hint) from None
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _conformed(array: pyarrow.Array, type: RelDataType) -> pyarrow.Array:
    import pyarrow as pa

    source, target = array.type, arrow_type(type)
    if source == target:
        return array
    if array.null_count == len(array) or pa.types.is_null(target):
        return pa.nulls(len(array), target)
    if pa.types.is_dictionary(source):
        return _conformed(array.dictionary, type).take(array.indices)
    if pa.types.is_run_end_encoded(source):
        import pyarrow.compute

        return _conformed(pyarrow.compute.run_end_decode(array), type)
    if isinstance(source, pa.BaseExtensionType):
        return _conformed(array.storage, type)
    if type.types:
        return _nested(array, type)
    if type.name == "UUID" and "string" in str(source):
        texts = array.to_pylist()
        return pa.array([text and uuid.UUID(text).bytes for text in texts], target)
    if pa.types.is_interval(source):
        return pa.array([value and _duration(*value) for value in array.to_pylist()], target)
    if type.name == "DECIMAL" and pa.types.is_integer(source):
        # Arrow casts an integer only to a decimal with room for every integer of its type.
        array = array.cast(pa.decimal128(20, 0))
    # A whole number may round to a float, as in any CAST.
    return array.cast(target, safe=type.name not in types.APPROXIMATE)


def _nested(array: pyarrow.Array, type: RelDataType) -> pyarrow.Array:
    """Rebuilds a nested array around its conformed parts. Arrow's cast matches fields by name."""
    import pyarrow as pa
    import pyarrow.compute as pc

    target, nulls = arrow_type(type), array.is_null()
    if type.name == "ROW":
        fields = list(map(_conformed, array.flatten(), type.types))
        return pa.StructArray.from_arrays(fields, fields=list(target), mask=nulls)
    if type.name == "MAP":
        array = array.cast(pa.list_(array.type.field(0)))
    lengths = pc.list_value_length(array).fill_null(0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum_checked(lengths)])
    if type.name == "MAP":
        keys, values = map(_conformed, array.flatten().flatten(), type.types)
        return pa.MapArray.from_arrays(offsets, keys, values, target, mask=nulls)
    items = _conformed(array.flatten(), type.element)
    return pa.ListArray.from_arrays(offsets, items, target, mask=nulls)


def _duration(months: int, days: int, nanoseconds: int) -> datetime.timedelta:
    microseconds, rest = divmod(nanoseconds, 1000)
    if months or rest:
        raise ValueError("it has months" if months else "it has nanoseconds")
    return datetime.timedelta(days, 0, microseconds)
