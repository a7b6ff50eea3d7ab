"""A query's rows by way of COPY: as text, or through Arrow's reader of CSV. No way is faster."""

from __future__ import annotations

import re
import selectors
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any

from relbuilder.adapters.arrow.rows import array_of_values
from relbuilder.adapters.arrow.schemas import arrow_schema, arrow_type
from relbuilder.adapters.databases.values import column_of
from rex import types
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

_BLOCK_BYTES = {"csv": 1 << 21, "text": 1 << 16}
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = dict(zip("bfnrtv\\", "\b\f\n\r\t\v\\", strict=True))
#: Arrow reads these as PostgreSQL prints them.
_PARSED = types.NUMBERS | types.DATETIMES | types.STRINGS | {"BOOLEAN"}


def blocks(connection: Any, sql: str, format: str) -> Generator[bytearray, None, None]:
    """Whole rows after an empty line, which keeps a first value from passing for a BOM."""
    from psycopg.errors import error_from_result

    libpq = connection.pgconn
    # psycopg's own loop takes longer for a row than the server does.
    with (
        connection.cursor() as cursor,
        selectors.DefaultSelector() as selector,
        cursor.copy(f"COPY ({sql}) TO STDOUT (FORMAT {format})"),
    ):
        selector.register(libpq.socket, selectors.EVENT_READ)
        block, next_row = bytearray(b"\n"), libpq.get_copy_data
        while True:
            size, row = next_row(1)
            if size > 0:
                block += row
                continue
            if size < 0:
                break
            if len(block) > _BLOCK_BYTES[format]:
                yield block
                block = bytearray(b"\n")
            selector.select()
            libpq.consume_input()
        for result in list(iter(libpq.get_result, None)):
            if result.error_message:
                raise error_from_result(result)
    if len(block) > 1:
        yield block


def rows_in(block: bytearray) -> list[tuple[str | None, ...]]:
    """For the format "text", in which a value has no tab or line break but as an escape."""
    text = block[1:-1].decode()
    width = text.partition("\n")[0].count("\t") + 1
    cells: list[Any] = text.replace("\n", "\t").split("\t")
    if "\\" in text:
        cells = [x if "\\" not in x else None if x == "\\N" else _unescaped(x) for x in cells]
    return list(zip(*[iter(cells)] * width, strict=True))


def _unescaped(cell: str) -> str:
    return _ESCAPE.sub(lambda escape: _ESCAPED[escape[1]], cell)


def batch_of(block: bytearray, row_type: RelDataType, labels: Sequence[str]) -> pyarrow.RecordBatch:
    import pyarrow as pa

    if not row_type.types:
        return _parsed(block, [pa.int8()]).select([])
    wanted = [arrow_type(x) if x.name in _PARSED else pa.string() for x in row_type.types]
    try:
        columns = _parsed(block, wanted).columns
    except pa.ArrowInvalid:
        # Python then says which value does not fit.
        columns = _parsed(block, [pa.string()] * len(wanted)).columns
    arrays = list(map(_typed, columns, row_type.types, labels))
    return pa.RecordBatch.from_arrays(arrays, schema=arrow_schema(row_type))


def _typed(array: pyarrow.Array, type: RelDataType, label: str) -> pyarrow.Array:
    if type.name == "CHAR":
        import pyarrow.compute as pc

        return pc.utf8_rpad(array, type.precision or 0)
    if array.type == arrow_type(type):
        return array
    return array_of_values(column_of(array.to_pylist(), type, label), type, label)


def _parsed(block: bytearray, wanted: Sequence[pyarrow.DataType]) -> pyarrow.RecordBatch:
    import pyarrow as pa
    from pyarrow import csv

    names = [f"c{i}" for i in range(len(wanted))]
    table = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(
            column_names=names, skip_rows=1, block_size=len(block) + 1, use_threads=False
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict(zip(names, wanted, strict=True)),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
    (batch,) = table.combine_chunks().to_batches()
    return batch
