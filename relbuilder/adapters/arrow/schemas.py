"""Arrow has many types for each of ours. We read them all, and write one."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rex import types
from rex.errors import NotSupportedError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

# By Arrow's name for the type, less its unit. An unsigned integer needs the next wider type.
_SQL_TYPES = {
    "bool": types.BOOLEAN,
    "int8": types.TINYINT,
    **dict.fromkeys(("int16", "uint8"), types.SMALLINT),
    **dict.fromkeys(("int32", "uint16"), types.INTEGER),
    **dict.fromkeys(("int64", "uint32"), types.BIGINT),
    "uint64": types.decimal(20),
    **dict.fromkeys(("halffloat", "float"), types.REAL),
    "double": types.DOUBLE,
    **dict.fromkeys(("string", "large_string", "string_view", "null"), types.VARCHAR),
    **dict.fromkeys(
        ("binary", "large_binary", "binary_view", "fixed_size_binary"), types.VARBINARY
    ),
    **dict.fromkeys(("date32", "date64"), types.DATE),
    **dict.fromkeys(("time32", "time64"), types.TIME),
    **dict.fromkeys(("duration", "month_day_nano_interval"), types.DURATION),
    "extension<arrow.uuid>": types.UUID,
    "extension<arrow.bool8>": types.BOOLEAN,
    "extension<arrow.json>": types.VARCHAR,
}


@functools.lru_cache(maxsize=1024)
def arrow_schema(row_type: RelDataType) -> pyarrow.Schema:
    """The schema in which rows of this type travel.

    >>> arrow_schema(types.row_of(["id", "tags"], [types.INTEGER, types.array_of(types.VARCHAR)]))
    id: int32
    tags: list<item: string>
      child 0, item: string
    """
    import pyarrow as pa

    return pa.schema(zip(row_type.names, map(arrow_type, row_type.types), strict=True))


@functools.lru_cache(maxsize=1024)
def arrow_type(type: RelDataType) -> pyarrow.DataType:
    import pyarrow as pa

    match type.name:
        case "DECIMAL":
            return pa.decimal128(type.precision, type.scale)
        case "ARRAY" | "MULTISET":
            return pa.list_(arrow_type(type.element))
        case "MAP":
            return pa.map_(*map(arrow_type, type.types))
        case "ROW":
            return pa.struct(list(arrow_schema(type)))
        case name if name in types.INTEGERS:
            return pa.type_for_alias(f"int{types.INTEGER_BITS[name]}")
    return {
        "BOOLEAN": pa.bool_(),
        "REAL": pa.float32(),
        "DOUBLE": pa.float64(),
        **dict.fromkeys((*types.STRINGS, "SYMBOL"), pa.string()),
        **dict.fromkeys(types.BINARIES, pa.binary()),
        "DATE": pa.date32(),
        "TIME": pa.time64("us"),
        "TIMESTAMP": pa.timestamp("us"),
        types.ZONED: pa.timestamp("us", "UTC"),
        types.YEAR_MONTH: pa.month_day_nano_interval(),
        types.DAY_TIME: pa.duration("us"),
        "UUID": pa.uuid(),
    }.get(type.name, pa.null())


def row_type_of(schema: Iterable[pyarrow.Field]) -> RelDataType:
    """The type of a schema's rows. All may be NULL, since Arrow does not enforce NOT NULL."""
    fields = list(schema)
    return types.row_of([f.name for f in fields], [_sql_type(f.type, f.name) for f in fields])


def _sql_type(type: pyarrow.DataType, column: str) -> RelDataType:
    import pyarrow as pa

    if found := _SQL_TYPES.get(str(type).partition("[")[0]):
        return found.with_nullable(True)
    if pa.types.is_dictionary(type) or pa.types.is_run_end_encoded(type):
        return _sql_type(type.value_type, column)
    if pa.types.is_timestamp(type):
        found = types.TIMESTAMP_TZ if type.tz else types.TIMESTAMP
    elif pa.types.is_decimal(type):
        scale = max(type.scale, 0)
        precision = max(type.precision + scale - type.scale, scale)
        found = types.decimal(precision, scale) if precision <= types.MAX_PRECISION else None
    elif pa.types.is_struct(type):
        found = types.row_of([f.name for f in type], [_sql_type(f.type, column) for f in type])
    elif pa.types.is_map(type):
        key = _sql_type(type.key_type, column).with_nullable(False)
        found = types.map_of(key, _sql_type(type.item_type, column))
    elif pa.types.is_nested(type) and not pa.types.is_union(type):
        found = types.array_of(_sql_type(type.value_type, column))
    if found is None:
        hint = "convert the column to another type, or leave it out"
        raise NotSupportedError(f'column "{column}" is an Arrow {type}, which SQL lacks', hint)
    return found.with_nullable(True)
