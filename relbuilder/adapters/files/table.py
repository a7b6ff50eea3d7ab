"""A file as a table."""

from __future__ import annotations

import abc
import contextlib
import copy
import os
from collections.abc import Callable, Generator, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from planner.tables import ProjectableTable, Row
from relbuilder.adapters import arrow
from relbuilder.adapters.files.paths import absolute, reading
from relbuilder.adapters.files.versions import Watch
from rex import types
from rex.errors import OperationalError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")
_MAX_KEPT_VALUES = 2_000_000


def with_text_for_unknown(type: RelDataType) -> RelDataType:
    """Where a file has nothing but NULLs, its table has VARCHAR."""
    if type is types.NULL:
        return types.VARCHAR.with_nullable(True)
    if not type.types:
        return type
    parts = tuple(map(with_text_for_unknown, type.types))
    return RelDataType(type.name, type.nullable, types=parts, names=type.names)


class FileTable(ProjectableTable):
    """A file, as it is at each moment: what is known of it is kept only while `version` holds."""

    is_trusted = True
    #: It stands for one version of its file, and refuses to read any other.
    _is_pinned = False
    _pinned: Self | None = None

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

    def duckdb_source(self) -> str | None:
        """The same rows, as an item of FROM."""
        query = self.duckdb_query()
        return query and f"({query})"

    def arrow(self) -> pyarrow.Table:
        import pyarrow as pa

        return pa.Table.from_batches(self.batches(), arrow.arrow_schema(self.row_type))

    def as_it_is_now(self) -> Self:
        """A plan reads columns by position, so it must not meet a later version of the file."""
        if self._is_pinned or self._known is None:
            return self
        pinned = self._pinned
        if pinned is None or pinned._known is not self._known:
            pinned = self._pinned = copy.copy(self)
            pinned._is_pinned = True
        return pinned

    def __getstate__(self) -> dict[str, Any]:
        """A copy is not pinned: on another machine, the same file may show other times."""
        return {**self.__dict__, "_is_pinned": False, "_pinned": None}

    def check_unchanged(self) -> None:
        """Raises if it is pinned to a version that the file no longer has."""
        if self._is_pinned and self._known:
            self._check(self._known[0])

    def remembered(self, find: Callable[[], T]) -> T:
        """What `find` learns of the file, which it is asked for once for each version."""
        version, known = self.version, self._known
        if known is None or known[0] != version:
            self.check_unchanged()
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
