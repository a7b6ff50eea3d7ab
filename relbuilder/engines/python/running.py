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

from planner.tables import Row, TableDescription
from relbuilder.adapters.memory import MemoryTable
from relbuilder.adapters.modifiable import Columns
from relbuilder.engines.execution import Prepared, Result, Run
from relbuilder.engines.python.nodes import CustomScan
from relbuilder.engines.scans import Reader, cut, open_rows, open_table
from rex.compiler import data_errors
from rex.errors import Error, InternalError, OperationalError
from rex.fields import with_parameters

Stage = Callable[..., Any]
# Generated code has no module name.
_NOT_THE_USERS = {"", "rex", "planner", "relbuilder", *sys.stdlib_module_names}


class Running(Result):
    """What generated code knows as `run`."""

    def __init__(self, run: Run, main: Stage) -> None:
        self._run, self._main = run, main
        self.cancellation = run.cancellation
        self._results: dict[Stage, tuple[tuple[Any, ...], Any]] = {}
        self._readers: list[Reader] = []
        self._rows: Generator[tuple[Any, ...], None, None] | None = None

    def rows(self) -> Iterator[tuple[Any, ...]]:
        self._rows = self._rows or self._guarded()
        return self._rows

    def close(self) -> None:
        if self._rows:
            self._rows.close()
        self._release()

    def scan(self, table: TableDescription, fields: Sequence[int]) -> Reader:
        found = self._run.find_table(table)
        self._readers.append(open_table(found, table, fields, self.cancellation))
        return self._readers[-1]

    def look_up(
        self,
        table: TableDescription,
        fields: Sequence[int],
        key: Columns,
        sought: Iterable[tuple[Any, ...]],
        kept: Iterator[Row] | None = None,
    ) -> Reader:
        """As `scan`, but it may leave out the rows that have other values for that key.

        A table with no index is scanned, unless its rows are `kept` for several readers.
        """
        if isinstance(found := self._run.find_table(table), MemoryTable):
            return Reader(cut(found.look_up(key, sought), fields))
        return self.scan(table, fields) if kept is None else Reader(kept)

    def scan_custom(self, rel: CustomScan, fields: Sequence[int]) -> Reader:
        table, values = self._run.find_table(rel.table), self._run.context.parameters
        rows = rel.map_expressions(lambda expr: with_parameters(expr, values)).rows(table)
        wanted = fields if len(fields) < rel.width else None
        self._readers.append(
            open_rows(rows, table, rel.table, rel.row_type, wanted, self.cancellation)
        )
        return self._readers[-1]

    def read(self, prepared: Prepared, fields: Sequence[int]) -> Reader:
        """Some fields of the rows that another engine gives."""
        result = prepared(self._run)
        self._readers.append(Reader(cut(result.rows(), fields), result))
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
            # A source that was woken may have just stopped, short of its last row.
            self.cancellation.check()
        except Error:
            raise
        except Exception as error:
            self.cancellation.check()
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
