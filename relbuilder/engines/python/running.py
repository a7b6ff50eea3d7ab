"""One run of a generated program: the tables that it has open, and the rows that it keeps."""

from __future__ import annotations

import collections
import copy
import itertools
import operator
import sys
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

from planner.tables import ProjectableTable, Row, ScannableTable, Table, TableDescription
from relbuilder.engines.execution import Prepared, Result, Run
from rex.compiler import data_errors
from rex.errors import Error, InternalError, NotSupportedError, OperationalError

Stage = Callable[..., Any]
# Generated code has no module name.
_NOT_THE_USERS = {"", "rex", "planner", "relbuilder", *sys.stdlib_module_names}


class _Reader:
    """Rows in a `with` statement. Their sources are closed at its end, or else at the run's."""

    def __init__(self, rows: Iterable[Row], *sources: object) -> None:
        self._rows, self._sources = rows, list(sources)

    def __enter__(self) -> Iterable[Row]:
        return self._rows

    def __exit__(self, *_: object) -> None:
        self._rows = ()
        while self._sources:
            if close := getattr(self._sources.pop(), "close", None):
                close()


def _cut(rows: Iterable[Row], fields: Sequence[int]) -> Iterable[Row]:
    if len(fields) > 1:
        return map(operator.itemgetter(*fields), rows)
    return zip(map(operator.itemgetter(*fields), rows)) if fields else (() for _ in rows)


def _open(table: Table, description: TableDescription, fields: Sequence[int]) -> _Reader:
    if not isinstance(table, ScannableTable):
        raise NotSupportedError(f"the table {description} cannot be read from Python")
    scan = table.scan_fields(fields) if isinstance(table, ProjectableTable) else table.scan()
    rows = iter(scan)
    fits = isinstance(table, ProjectableTable) or len(fields) == len(description.row_type.types)
    return _Reader(rows if fits else _cut(rows, fields), scan, *[rows] * (rows is not scan))


class Running(Result):
    """What generated code knows as `run`."""

    def __init__(self, run: Run, main: Stage) -> None:
        self._run, self._main = run, main
        self._results: dict[Stage, tuple[tuple[Any, ...], Any]] = {}
        self._readers: list[_Reader] = []
        self._rows: Generator[tuple[Any, ...], None, None] | None = None

    def rows(self) -> Iterator[tuple[Any, ...]]:
        self._rows = self._rows or self._guarded()
        return self._rows

    def close(self) -> None:
        if self._rows:
            self._rows.close()
        self._release()

    def scan(self, table: TableDescription, fields: Sequence[int]) -> _Reader:
        self._readers.append(_open(self._run.find_table(table), table, fields))
        return self._readers[-1]

    def read(self, prepared: Prepared, fields: Sequence[int]) -> _Reader:
        """Some fields of the rows that another engine gives."""
        result = prepared(self._run)
        self._readers.append(_Reader(_cut(result.rows(), fields), result))
        return self._readers[-1]

    def once(self, stage: Stage, *variables: Any, keep: Stage = lambda result: result) -> Any:
        """The result of a stage, computed again only when one of its variables is set anew."""
        known = self._results.get(stage)
        if known is None or any(map(operator.is_not, known[0], variables)):
            result = keep(stage(self, self._run.context, *variables))
            known = self._results[stage] = variables, result
        return known[1]

    def replay(self, stage: Stage, *variables: Any) -> Iterator[Row]:
        """The rows of a stage from the first. Each is computed when its first reader wants it."""
        rows: Iterator[Row] = self.once(stage, *variables, keep=_buffered)
        return copy.copy(rows)

    def run_ahead(self, stage: Stage, *variables: Any) -> None:
        collections.deque(self.replay(stage, *variables), maxlen=0)

    def _guarded(self) -> Generator[tuple[Any, ...], None, None]:
        try:
            with data_errors():
                yield from self._main(self, self._run.context)
        except Error:
            raise
        except Exception as error:
            raise our_error(error) from error
        finally:
            self._release()

    def _release(self) -> None:
        self._results.clear()
        while self._readers:
            self._readers.pop().__exit__()


def _buffered(rows: Iterable[Row]) -> Iterator[Row]:
    return itertools.tee(rows, 1)[0]


def our_error(error: Exception) -> Error:
    """Our own error for one of Python's, by whether a user's code was running."""
    frames = traceback.walk_tb(error.__traceback__)
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    if isinstance(error, OSError | MemoryError) or set(packages) - _NOT_THE_USERS:
        return OperationalError(f"a table or function failed with {error!r}")
    hint = "check that tables and functions written in Python give the types that they declare"
    return InternalError(f"the query failed with {error!r}", hint)
