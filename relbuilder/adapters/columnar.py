"""Tables that an engine can take whole, with no trip through Python's rows."""

from __future__ import annotations

import abc
import contextlib
import os
import stat
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from planner.tables import ColumnStatistics, ProjectableTable, Row, Statistics
from relbuilder.adapters import arrow
from relbuilder.adapters.arrow.rows import BATCH_ROWS
from rex import types
from rex.errors import OperationalError, ProgrammingError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow


def only_fields(row_type: RelDataType, fields: Sequence[int]) -> RelDataType:
    return types.row_of([row_type.names[i] for i in fields], [row_type.types[i] for i in fields])


class ColumnarTable(ProjectableTable):
    """Arrow data in memory. It never changes."""

    version = 0
    is_trusted = True

    def __init__(self, data: pyarrow.Table) -> None:
        import pyarrow as pa

        if not data.num_columns:
            raise ProgrammingError("the data has no columns")
        self._row_type = arrow.row_type_of(data.schema)
        batches = [arrow.conform(batch, self._row_type) for batch in data.to_batches()]
        self._data = pa.Table.from_batches(batches, arrow.arrow_schema(self._row_type))

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    def arrow(self) -> pyarrow.Table:
        """Its rows, in `arrow_schema(self.row_type)`."""
        return self._data

    def statistics(self) -> Statistics:
        rows = self._data.num_rows
        nulls = (column.null_count / max(rows, 1) for column in self._data.columns)
        return Statistics(rows, {i: ColumnStatistics(null_fraction=n) for i, n in enumerate(nulls)})

    def scan_fields(self, fields: Sequence[int]) -> Iterator[Row]:
        row_type = only_fields(self._row_type, fields)
        for batch in self._data.to_batches(BATCH_ROWS):
            yield from arrow.batch_to_rows(batch.select(list(fields)), row_type)


class FileTable(ProjectableTable):
    """A file, as it is at each moment: what is known of it is kept only while `version` holds."""

    is_trusted = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or "\0" in str(path):
            raise ProgrammingError(f"{path!r:.60} is not the path of a file")
        #: Absolute, so that the table survives a change of the working directory.
        self.path = Path(os.path.expanduser(path)).absolute()

    @property
    def version(self) -> Hashable:
        """Changes when the file is written or replaced."""
        with self.opening():
            status = self.path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise OperationalError(f"{self.path} is not a regular file", "name one data file")
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    @abc.abstractmethod
    def duckdb_query(self) -> str | None:
        """A DuckDB SELECT that gives the columns in order, in their types, under any names.

        None if DuckDB might read the file otherwise than `scan` does, or would gain nothing.
        """

    def arrow(self) -> pyarrow.Table:
        """Its rows, in `arrow_schema(self.row_type)`."""
        import pyarrow as pa

        row_type = self.row_type
        batches = arrow.rows_to_batches(self.scan(), row_type)
        return pa.Table.from_batches(batches, arrow.arrow_schema(row_type))

    @contextlib.contextmanager
    def opening(self) -> Iterator[None]:
        """Turns the system's refusal to read the file into an error of our own."""
        try:
            yield
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise OperationalError(f"cannot read {self.path}: {reason}") from None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"
