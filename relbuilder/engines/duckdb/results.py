"""One run of a script, from binding its inputs to its last row."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from typing import TYPE_CHECKING, Any, TypeVar

from planner.nodes import RelNode
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.duckdb.errors import translated
from relbuilder.engines.duckdb.inputs import ArrowCopies, Footers, Inputs
from relbuilder.engines.execution import Prepared, Result, Run
from relbuilder.engines.gaps import filled
from relbuilder.engines.interrupts import Interruptible
from rex import types
from rex.errors import Error, InterfaceError, InternalError

if TYPE_CHECKING:
    import duckdb
    import pyarrow

    from relbuilder.engines.duckdb.script import Script

T = TypeVar("T")
# DuckDB's Python values for these are not ours, so they come by way of Arrow.
_NEEDS_ARROW = types.NESTED | {types.ZONED, types.YEAR_MONTH}
_FETCHED_ROWS = 2048
_BATCH_ROWS = 65_536
_TRACK_PROGRESS = """
    SET enable_progress_bar = true; SET enable_progress_bar_print = false; SET progress_bar_time = 0
"""


class DuckDBResult(Result):
    """The query starts with the first read, which decides between tuples and Arrow."""

    def __init__(
        self,
        script: Script,
        connection: duckdb.DuckDBPyConnection,
        footers: Footers,
        on_fault: Callable[[], None],
        cancellation: Cancellation,
    ) -> None:
        self._script, self._connection = script, connection
        self._on_fault, self._cancellation = on_fault, cancellation
        self._calls = Interruptible(connection.interrupt, cancellation)
        self._worker = futures.ThreadPoolExecutor(1, "relbuilder-duckdb")
        self._inputs = Inputs(connection, footers, script.is_pipeline)
        self._fillings: list[str] = []
        self._has_started = self._is_closed = False
        self._closing = threading.RLock()

    def bind(self, run: Run, inputs: Mapping[Any, Prepared], copies: ArrowCopies) -> None:
        """Takes the parameters, and the tables as they are now."""
        try:
            self._fillings = [
                self._inputs.add(gap, inputs.get(gap), run, copies)
                if isinstance(gap, RelNode)
                else gap.sql(run.context)
                for gap in self._script.gaps
            ]
        except BaseException:
            self.close()
            raise

    def rows(self) -> Iterator[tuple[Any, ...]]:
        from relbuilder.adapters.arrow import batch_to_rows

        row_type = self._script.row_type
        if any(type.name in _NEEDS_ARROW for type in row_type.types):
            chunks = (batch_to_rows(batch, row_type) for batch in self._batches(_FETCHED_ROWS))
            return itertools.chain.from_iterable(chunks)
        rows = itertools.chain.from_iterable(self._chunks())
        return rows if row_type.types else (() for _ in rows)

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        return self._batches(_BATCH_ROWS)

    def track_progress(self) -> Callable[[], float | None]:
        # It takes longer than a small query, and would end one that is being read.
        if not (self._has_started or self._is_closed):
            with translated():
                self._connection.execute(_TRACK_PROGRESS)

        def share() -> float | None:
            with self._closing:
                percent = -1 if self._is_closed else self._connection.query_progress()
            return percent / 100 if percent > 0 else None

        return share

    def close(self) -> None:
        if not self._is_closed:
            with self._closing:
                self._is_closed = True
            with translated():
                self._connection.interrupt()
                self._connection.close()
            self._calls.close()
            self._worker.shutdown(wait=False)
            self._inputs.close()

    def _call(self, function: Callable[[], T]) -> T:
        """DuckDB looks for signals only between its tasks, and one task may run for hours."""
        main = threading.main_thread()
        # Once Python has begun to exit, its main thread is not alive and no other may start.
        gets_signals = threading.current_thread() is main and main.is_alive()
        found = self._calls.call(function, self._worker if gets_signals else None)
        self._inputs.check_unchanged()
        return found

    def _execute(self, sql: str) -> None:
        self._call(lambda: self._connection.execute(sql))

    def _chunks(self) -> Iterator[list[tuple[Any, ...]]]:
        with self._running() as sql:
            connection = self._connection
            chunk = self._call(lambda: connection.execute(sql).fetchmany(_FETCHED_ROWS))
            yield chunk
            while len(chunk) == _FETCHED_ROWS:
                yield (chunk := self._call(lambda: connection.fetchmany(_FETCHED_ROWS)))

    def _batches(self, size: int) -> Iterator[pyarrow.RecordBatch]:
        from relbuilder.adapters.arrow import conform

        with self._running() as sql:
            reader = self._call(lambda: self._connection.sql(sql).to_arrow_reader(size))
            while (batch := self._call(lambda: next(reader, None))) is not None:
                yield conform(batch, self._script.row_type)

    @contextlib.contextmanager
    def _running(self) -> Iterator[str]:
        """Runs all but the last query, gives that, and cleans up however it ends."""
        self._has_started = True
        sql = filled(self._script.query, self._fillings.__getitem__)
        try:
            with translated(sql):
                self._inputs.start_streams(self._execute)
            for step in self._script.steps:
                text = filled(step, self._fillings.__getitem__)
                with translated(text):
                    self._execute(text)
            with translated(sql):
                yield sql
        except Error as error:
            self._cancellation.check()
            if self._inputs.failure:
                raise self._inputs.failure from None
            if self._is_closed:
                raise InterfaceError("the result was closed before it was read") from None
            self._inputs.check_unchanged()
            self._inputs.check_dates(error, self._cancellation)
            if isinstance(error, InternalError):
                self._on_fault()
            raise
        finally:
            self.close()
