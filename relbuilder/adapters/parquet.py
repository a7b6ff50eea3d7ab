"""A Parquet file as a table, with statistics from its footer."""

from __future__ import annotations

import contextlib
import copy
import functools
import io
from collections.abc import Generator, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

import attrs

from planner.tables import ColumnStatistics, Row, Statistics
from relbuilder.adapters import arrow
from relbuilder.adapters.arrow.rows import BATCH_ROWS
from relbuilder.adapters.arrow.schemas import arrow_type
from relbuilder.adapters.columnar import only_fields
from relbuilder.adapters.files.compression import compression_of, decompressed
from relbuilder.adapters.files.paths import path_literal, reading
from relbuilder.adapters.files.samples import column_statistics
from relbuilder.adapters.files.table import FileTable
from relbuilder.adapters.files.uniting import distinct_of_parts
from rex import types
from rex.duckdb_sql.names import text_literal, type_name
from rex.errors import DataError, Error
from rex.literals import literal, retyped
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow
    import pyarrow.parquet


_SAMPLED_ROWS = 2048


class ParquetTable(FileTable):
    """A Parquet file. Only the columns that a query needs are read."""

    #: The only row groups to read, if it stands for a part of its file.
    _groups: list[int] | None = None

    @property
    def row_type(self) -> RelDataType:
        return self._footer().row_type

    @property
    def found_type(self) -> RelDataType:
        footer = self._footer()
        pairs = zip(footer.schema.types, footer.row_type.types, strict=True)
        found = [types.NULL if str(stored) == "null" else type for stored, type in pairs]
        return types.row_of(footer.row_type.names, found)

    def statistics(self) -> Statistics:
        return attrs.evolve(self._footer().statistics, count_distinct=self._count_distinct)

    def _count_distinct(self, field: int) -> float | None:
        """Few writers count distinct values, and the range of a text says nothing of them."""
        footer = self._footer()
        if field not in footer.counted and footer.row_type.types[field].family == "STRING":
            with contextlib.closing(self._batches([field], _SAMPLED_ROWS)) as batches:
                values: list[Any] = next((x.column(0).to_pylist() for x in batches), [])
            footer.counted[field] = column_statistics(values, footer.metadata.num_rows).distinct
        return footer.counted.get(field)

    def scan_fields(self, fields: Sequence[int]) -> Generator[Row, None, None]:
        row_type = only_fields(self.row_type, fields)
        for batch in self.unchanged(self._batches(fields)):
            yield from arrow.batch_to_rows(batch, row_type)

    def batches(self) -> Generator[pyarrow.RecordBatch, None, None]:
        row_type = self.row_type
        for batch in self.unchanged(self._batches(range(len(row_type.types)))):
            yield arrow.conform(batch, row_type)

    def parts(self) -> Sequence[FileTable]:
        """One for each row group, unless each would have to unpack the whole file."""
        count = self._footer().metadata.num_row_groups
        if count < 2 or compression_of(self.path) != "none":
            return [self]
        parts = [copy.copy(self) for _ in range(count)]
        for group, part in enumerate(parts):
            part._groups = [group]
        return parts

    @property
    def is_plain(self) -> bool:
        """Whether it has its values in their SQL types, where any reader of Parquet finds them."""
        footer = self._footer()
        leaves = map(footer.metadata.schema.column, range(footer.metadata.num_columns))
        return (
            compression_of(self.path) == "none"
            and all(leaf.physical_type != "INT96" for leaf in leaves)
            and all(map(_is_plain, footer.schema.types, footer.row_type.types))
        )

    def duckdb_query(self) -> str | None:
        columns, file = self._footer().duckdb_columns, self._read_parquet()
        if not columns or not file:
            return None
        aliases = ", ".join(f"c{i}" for i in range(len(columns)))
        return f"SELECT {', '.join(columns)} FROM {file} AS file({aliases})"

    def duckdb_source(self) -> str | None:
        """With no query around it, which DuckDB would take half a millisecond to see through."""
        columns = self._footer().duckdb_columns
        is_as_stored = columns and all(map(str.isidentifier, columns))
        return self._read_parquet() if is_as_stored else super().duckdb_source()

    def _read_parquet(self) -> str | None:
        path = path_literal(self.path)
        if not path or self._groups or compression_of(self.path) != "none":
            return None
        # Left on, a folder named `year=2024` would add or replace a column.
        # A row group's bounds leave NaN out, so DuckDB must not skip one by them alone.
        return f"read_parquet({path}, hive_partitioning = false, can_have_nan = true)"

    def _batches(
        self, fields: Sequence[int], size: int = BATCH_ROWS
    ) -> Generator[pyarrow.RecordBatch, None, None]:
        with self._open() as file:
            names = file.schema_arrow.names
            # Arrow selects by name, and reads a dot as a step into a nested column.
            is_by_name = len(set(names)) == len(names) and not any("." in n for n in names)
            wanted = [names[i] for i in fields]
            columns = list(dict.fromkeys(wanted)) if is_by_name else None
            for batch in file.iter_batches(size, self._groups, columns, use_threads=False):
                yield batch.select(wanted if is_by_name else list(fields))

    def _footer(self) -> _Footer:
        return self.remembered(self._read_footer)

    def _read_footer(self) -> _Footer:
        with self._open() as file:
            return _Footer(file.metadata, file.schema_arrow)

    @contextlib.contextmanager
    def _open(self) -> Iterator[pyarrow.parquet.ParquetFile]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with reading(self.path):
            handle: IO[bytes] = self.path.open("rb")
            if compression_of(self.path) != "none":
                # Parquet is read from its end, which a compressed stream cannot jump to.
                with handle, decompressed(self.path) as content:
                    handle = io.BytesIO(content.read())
        try:
            # Left to read ahead, Arrow would come to hold the whole file.
            settings = {"pre_buffer": False, "buffer_size": 1 << 18}
            # As nanoseconds, Spark's INT96 timestamps would wrap around outside 1677 to 2262.
            with (
                handle,
                pq.ParquetFile(handle, coerce_int96_timestamp_unit="us", **settings) as file,
            ):
                yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            reason = " ".join(str(error).split())
            raise DataError(f"{self.path} is damaged, or is not Parquet: {reason}") from None


class _Footer:
    """What one version of a file says of itself."""

    def __init__(self, metadata: pyarrow.parquet.FileMetaData, schema: pyarrow.Schema) -> None:
        self.metadata, self.schema = metadata, schema
        self.row_type = arrow.row_type_of(schema)
        self.counted: dict[int, float | None] = {}

    @functools.cached_property
    def statistics(self) -> Statistics:
        metadata = self.metadata
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        leaves = {metadata.schema.column(i).path: i for i in range(metadata.num_columns)}
        columns = {}
        for field, name in enumerate(self.row_type.names):
            if name in leaves and metadata.num_rows:
                chunks = [group.column(leaves[name]).statistics for group in groups]
                if all(chunk is not None for chunk in chunks):
                    columns[field] = self._column_statistics(chunks, field)
        return Statistics(metadata.num_rows, columns)

    def _column_statistics(self, chunks: list[Any], field: int) -> ColumnStatistics:
        nulls = distinct = low = high = None
        if all(chunk.has_null_count for chunk in chunks):
            nulls = sum(chunk.null_count for chunk in chunks) / self.metadata.num_rows
        if all(chunk.has_distinct_count for chunk in chunks):
            counts = [chunk.distinct_count for chunk in chunks]
            distinct = distinct_of_parts(counts, self.metadata.num_rows)
        filled = [chunk for chunk in chunks if chunk.num_values]
        type = self.row_type.types[field]
        if filled and all(chunk.has_min_max for chunk in filled):
            # A writer may cut a long string in the middle of a character.
            with contextlib.suppress(Error, ValueError, OverflowError):
                low = _as_value(min(chunk.min for chunk in filled), type)
                high = _as_value(max(chunk.max for chunk in filled), type)
        return ColumnStatistics(distinct or None, nulls, low, high)

    @functools.cached_property
    def duckdb_columns(self) -> list[str] | None:
        """The expression for each column, if DuckDB reads them all as Arrow does."""
        found = [
            _duckdb_column(f"c{i}", field, type)
            for i, (field, type) in enumerate(zip(self.schema, self.row_type.types, strict=True))
        ]
        return [column for column in found if column] if all(found) else None


def _as_value(bound: Any, type: RelDataType) -> Any:
    """A bound as a value of the column's type. None if the footer holds it in another form."""
    constant = retyped(literal(bound), type)
    return constant and constant.value


def _duckdb_column(alias: str, field: pyarrow.Field, type: RelDataType) -> str | None:
    if _is_plain(field.type, type):
        return alias
    # Parquet has no durations: Arrow stores integers, and keeps their unit in a note of its own.
    if type.types or type.unit or "time64[ns]" in str(field.type):
        return None
    value = alias
    if str(field.type).startswith("timestamp[ns"):
        message = f'column "{field.name}" does not fit {type}; round it to microseconds first'
        is_too_fine = f"epoch_ns({alias}) % 1000 <> 0"
        value = f"CASE WHEN {is_too_fine} THEN error({text_literal(message)}) ELSE {alias} END"
    return f"CAST({value} AS {type_name(type)}) AS {alias}"


def _is_plain(stored: pyarrow.DataType, type: RelDataType) -> bool:
    """Whether values are stored as the very type that they have in SQL."""
    if type.name == "MAP":
        return all(map(_is_plain, (stored.key_type, stored.item_type), type.types))
    if type.types:
        return all(_is_plain(stored.field(i).type, part) for i, part in enumerate(type.types))
    is_text = str(stored) in ("large_string", "string_view")
    return type.name != types.DAY_TIME and (is_text or stored == arrow_type(type))
