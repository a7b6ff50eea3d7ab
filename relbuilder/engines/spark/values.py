"""Our values as Spark holds them. Arrow carries them both ways."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbuilder.adapters.arrow.schemas import arrow_type
from rex import types
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow
    from pyspark.sql.types import DataType

#: For a type that Spark lacks, one whose values are in the same order. `conform` turns them back.
CARRIERS = {"TIME": types.BIGINT, types.DAY_TIME: types.BIGINT, "UUID": types.VARBINARY}


def numbered(given: tuple[RelDataType, ...] | list[RelDataType]) -> RelDataType:
    """A row type with names that Spark cannot confuse."""
    return types.row_of([f"c{i}" for i in range(len(given))], given)


def _held_as(type: RelDataType) -> pyarrow.DataType:
    import pyarrow as pa

    if type.name in types.UNTYPED:
        return pa.int32()
    if type.name == "ROW":
        return pa.struct(zip(type.names, map(_held_as, type.types), strict=True))
    if type.types:
        return (pa.map_ if type.name == "MAP" else pa.list_)(*map(_held_as, type.types))
    return arrow_type(CARRIERS.get(type.name, type))


def carried(array: pyarrow.Array, type: RelDataType) -> pyarrow.Array:
    held = _held_as(type)
    return array if array.type == held else getattr(array, "storage", array).cast(held)


def carried_batch(batch: pyarrow.RecordBatch, row_type: RelDataType) -> pyarrow.RecordBatch:
    """With numbered columns, of which Spark needs at least one."""
    import pyarrow as pa

    columns = list(map(carried, batch.columns, row_type.types))
    columns = columns or [pa.nulls(batch.num_rows, pa.bool_())]
    return pa.RecordBatch.from_arrays(columns, schema=carried_schema(row_type))


def carried_schema(row_type: RelDataType) -> pyarrow.Schema:
    import pyarrow as pa

    return pa.schema(_held_as(with_a_column(row_type)))


def with_a_column(row_type: RelDataType) -> RelDataType:
    return numbered(row_type.types or (types.BOOLEAN.with_nullable(True),))


def spark_type(type: RelDataType) -> DataType:
    from pyspark.sql.pandas.types import from_arrow_type

    return from_arrow_type(_held_as(type), prefer_timestamp_ntz=True)
