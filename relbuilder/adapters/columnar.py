"""Tables that an engine can take whole, with no trip through Python's rows."""

from __future__ import annotations

import abc
import contextlib
import os
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from planner.tables import ColumnStatistics, ProjectableTable, Row, Statistics
from relbuilder.adapters import arrow
from relbuilder.adapters.arrow.rows import BATCH_ROWS
from relbuilder.adapters.versions import Watch
from rex import types
from rex.errors import OperationalError, ProgrammingError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")
_MAX_KEPT_VALUES = 2_000_000


def only_fields(row_type: RelDataType, fields: Sequence[int]) -> RelDataType:
    return types.row_of([row_type.names[i] for i in fields], [row_type.types[i] for i in fields])


def with_text_for_unknown(type: RelDataType) -> RelDataType:
    """Where a file has nothing but NULLs, its table has VARCHAR."""
    if type is types.NULL:
        return types.VARCHAR.with_nullable(True)
    if not type.types:
        return type
    parts = tuple(map(with_text_for_unknown, type.types))
    return RelDataType(type.name, type.nullable, types=parts, names=type.names)


def absolute(path: str | os.PathLike[str]) -> Path:
    """A path that survives a change of the working directory."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise ProgrammingError(f"{path!r:.60} is not the path of a file")
    return Path(os.path.expanduser(path)).absolute()


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the system's refusal to read a file or folder into an error of our own."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OperationalError(f"cannot read {error.filename or path}: {reason}") from None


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

    @classmethod
    def of_batches(cls, batches: Sequence[pyarrow.RecordBatch], row_type: RelDataType) -> Self:
        """With types that Arrow cannot tell, from batches in `arrow_schema(row_type)`."""
        import pyarrow as pa

        table = cls.__new__(cls)
        table._row_type, table._data = row_type, pa.Table.from_batches(batches)
        return table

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
        self.path = absolute(path)
        self._watch = Watch(self.path)
        self._known: tuple[Hashable, Any] | None = None

    @property
    def version(self) -> Hashable:
        """Changes when the file is written or replaced."""
        with reading(self.path):
            return self._watch.version()

    @property
    def found_type(self) -> RelDataType:
        """The row type, with the type NULL where the file has no value to show a type."""
        return self.row_type

    @property
    def is_large(self) -> bool:
        """Whether an engine should stream its rows, and not keep a copy of them."""
        return (self.statistics().rows or 0) * len(self.row_type.types) > _MAX_KEPT_VALUES

    @abc.abstractmethod
    def scan_fields(self, fields: Sequence[int]) -> Generator[Row, None, None]:
        """Opens the file for the first row, and closes it when the scan ends or is closed."""

    @abc.abstractmethod
    def duckdb_query(self) -> str | None:
        """A DuckDB SELECT that gives the columns in order, in their types, under any names.

        None if DuckDB might read the file otherwise than `scan` does, or would gain nothing.
        """

    def batches(self) -> Generator[pyarrow.RecordBatch, None, None]:
        """Its rows, in `arrow_schema(self.row_type)`, a few at a time."""
        row_type = self.row_type
        with contextlib.closing(self.scan_fields(range(len(row_type.types)))) as rows:
            yield from arrow.rows_to_batches(rows, row_type)

    def parts(self) -> Sequence[FileTable]:
        """Tables with its columns that can be read apart, and that together have its rows."""
        return [self]

    def arrow(self) -> pyarrow.Table:
        import pyarrow as pa

        return pa.Table.from_batches(self.batches(), arrow.arrow_schema(self.row_type))

    def remembered(self, find: Callable[[], T]) -> T:
        """What `find` learns of the file, which it is asked for once for each version."""
        version, known = self.version, self._known
        if known is None or known[0] != version:
            with reading(self.path):
                known = self._known = version, find()
        return cast("T", known[1])

    def unchanged(self, parts: Generator[T, None, None]) -> Generator[T, None, None]:
        """The parts of the file as it is remembered. Those of another version may not fit it."""
        version = self._known and self._known[0]
        with reading(self.path), contextlib.closing(parts):
            for part in parts:
                self._check(version)
                yield part
        self._check(version)

    def _check(self, version: Hashable) -> None:
        if self.version != version:
            raise OperationalError(f"{self.path} changed while it was read", "try again")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"
