"""How DuckDB gets the rows of tables, of constants and of the Python engine."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from planner.nodes import RelNode, TableScan, Values
from planner.tables import Row, Table, version_of
from relbuilder.engines.cancellation import Cancellation, holding_ctrl_c
from relbuilder.engines.duckdb.errors import translated
from relbuilder.engines.execution import Prepared, Run
from relbuilder.engines.python.running import our_error
from relbuilder.engines.scans import Reader, open_table
from rex import types
from rex.compiler import data_errors
from rex.errors import Error
from rex.types import RelDataType

if TYPE_CHECKING:
    import duckdb
    import pyarrow

    from relbuilder.adapters.files.table import FileTable

_MAX_FOOTERS = 1000
_BAD_DATE = re.compile(r"(?i)(date|timestamp)( field value)? out of range|could not \w+ string")


class ArrowCopies:
    """The rows of tables as Arrow, each kept for as long as its table's `version` holds."""

    def __init__(self) -> None:
        self._copies: weakref.WeakKeyDictionary[Table, tuple[Hashable, pyarrow.Table]]
        self._copies = weakref.WeakKeyDictionary()

    def of(self, table: Table, version: Hashable, scan: Callable[[], Reader]) -> pyarrow.Table:
        from relbuilder.adapters.columnar import ColumnarTable
        from relbuilder.adapters.files.table import FileTable

        copy = self._copies.get(table) if isinstance(table, Hashable) else None
        if copy is None or copy[0] != version:
            if isinstance(table, ColumnarTable | FileTable):
                batches = table.arrow().to_batches()
            else:
                with _reading(), scan() as rows:
                    batches = list(_batches(rows, table.row_type))
            copy = version, _arrow_table(batches, table.row_type)
            if isinstance(table, Hashable):
                self._copies[table] = copy
        return copy[1]


class Footers:
    """Which Parquet files DuckDB may know by the footers that it has cached.

    It misses a change that keeps a file's size and time, so only unchanged files are trusted.
    """

    def __init__(self) -> None:
        self._first_versions: dict[object, Hashable] = {}

    def are_current(self, table: Table) -> bool:
        from relbuilder.adapters.parquet import ParquetTable

        if not isinstance(table, ParquetTable):
            return False
        if len(self._first_versions) < _MAX_FOOTERS:
            self._first_versions.setdefault(table.path, table.version)
        return self._first_versions.get(table.path) == table.version


class Inputs:
    """The relations that one run has made known to its DuckDB connection."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, footers: Footers, is_pipeline: bool
    ) -> None:
        self._connection, self._footers, self._is_pipeline = connection, footers, is_pipeline
        self._names = (f"input{number}" for number in itertools.count())
        self._streams: list[tuple[str, Iterator[pyarrow.RecordBatch], RelDataType]] = []
        self._open = contextlib.ExitStack()
        self._files: list[FileTable] = []
        #: What a stream raised. DuckDB passes on only its text.
        self.failure: BaseException | None = None

    def add(self, rel: RelNode, prepared: Prepared | None, run: Run, copies: ArrowCopies) -> str:
        """What to put after FROM for the rows of `rel`, as they are now."""
        from relbuilder.adapters.files.table import FileTable

        row_type = rel.row_type
        if isinstance(rel, Values):
            rows = ([cell.value for cell in row] for row in rel.rows)
            return self._table(_arrow_table(_batches(rows, row_type), row_type))
        if prepared:
            result = self._open.enter_context(contextlib.closing(prepared(run)))
            return self._stream(result.batches() or _batches(result.rows(), row_type), row_type)
        assert isinstance(rel, TableScan)
        table = run.find_table(rel.table)
        scan = functools.partial(open_table, table, rel.table, range(rel.width), run.cancellation)
        if isinstance(table, FileTable) and (source := table.duckdb_source()):
            if not self._footers.are_current(table):
                with translated():
                    self._connection.execute("SET SESSION parquet_metadata_cache = false")
            self._files.append(table)
            return source
        is_large = isinstance(table, FileTable) and table.is_large
        if not is_large and (version := version_of(table)) is not None:
            return self._table(copies.of(table, version, scan))
        with _reading():
            scanned = self._open.enter_context(scan())
        return self._stream(
            _batches(_until_cancelled(scanned, run.cancellation), row_type), row_type
        )

    def start_streams(self, execute: Callable[[str], None]) -> None:
        """A short stream becomes a table, whose size DuckDB can plan with."""
        import pyarrow as pa

        for name, batches, row_type in self._streams:
            first = list(itertools.islice(batches, 2))
            if len(first) < 2:
                self._register(name, _arrow_table(first, row_type))
                continue
            schema = _arrow_table([], row_type).schema
            watched = self._watched(itertools.chain(first, batches))
            stream = _Stream(pa.RecordBatchReader.from_batches(schema, watched))
            if self._is_pipeline:
                self._register(name, stream)
            else:
                # A stream can be read once, but a table as often as DuckDB likes.
                self._register("stream", stream)
                execute(f"CREATE TEMPORARY TABLE {name} AS FROM stream")

    def check_unchanged(self) -> None:
        """DuckDB would go on reading a file that has been replaced, and mix the two versions."""
        for table in self._files:
            table.check_unchanged()

    def check_dates(self, error: Error, cancellation: Cancellation) -> None:
        """If DuckDB has met an impossible date in a text file, our reader says where."""
        from relbuilder.adapters.parquet import ParquetTable

        for table in self._files if _BAD_DATE.search(error.message) else ():
            dates = [i for i, type in enumerate(table.row_type.types) if type.name in types.DATES]
            if dates and not isinstance(table, ParquetTable):
                deque(_until_cancelled(table.scan_fields(dates), cancellation), maxlen=0)

    def close(self) -> None:
        self._streams.clear()
        self._open.close()

    @holding_ctrl_c()
    def _register(self, name: str, data: object) -> None:
        """DuckDB would report a Ctrl-C in here as data that it cannot read."""
        self._connection.register(name, data)

    def _table(self, table: pyarrow.Table) -> str:
        name = next(self._names)
        with translated():
            self._register(name, table)
        return name

    def _stream(self, batches: Iterator[pyarrow.RecordBatch], row_type: RelDataType) -> str:
        self._streams.append((name := next(self._names), batches, row_type))
        return name

    def _watched(self, batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        try:
            yield from map(_numbered, batches)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.failure = error
            raise


class _Stream:
    """Hides a reader's class. DuckDB would scan it through Arrow's datasets, which read ahead."""

    def __init__(self, reader: pyarrow.RecordBatchReader) -> None:
        self._reader = reader

    def __arrow_c_schema__(self) -> Any:
        return self._reader.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self._reader.__arrow_c_stream__(requested_schema)


def _batches(rows: Iterable[Row], row_type: RelDataType) -> Iterator[pyarrow.RecordBatch]:
    from relbuilder.adapters.arrow import rows_to_batches

    with _reading():
        yield from rows_to_batches(rows, row_type)


def _until_cancelled(rows: Iterable[Row], cancellation: Cancellation) -> Iterator[Row]:
    stop = cancellation.flag
    yield from itertools.takewhile(lambda _: not stop, rows)
    cancellation.check()


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    """A table written in Python fails just as it does on the Python engine."""
    try:
        with data_errors():
            yield
    except Error:
        raise
    except Exception as error:
        raise our_error(error) from error


def _arrow_table(batches: Iterable[pyarrow.RecordBatch], row_type: RelDataType) -> pyarrow.Table:
    import pyarrow as pa

    from relbuilder.adapters.arrow import arrow_schema

    batches = list(batches) or [pa.RecordBatch.from_pylist([], arrow_schema(row_type))]
    return pa.Table.from_batches(map(_numbered, batches))


def _numbered(batch: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
    """The batch with names that DuckDB cannot confuse, and with at least one column."""
    import pyarrow as pa

    columns = batch.columns or [pa.nulls(batch.num_rows, pa.bool_())]
    return pa.RecordBatch.from_arrays(columns, [f"c{i}" for i in range(len(columns))])
