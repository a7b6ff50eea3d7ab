"""One run of a query, which can be stopped at any moment and from any thread."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from planner.nodes import RelNode
from relbuilder.adapters.arrow import rows_to_batches
from relbuilder.adapters.databases.database import CHUNK_ROWS, Rows
from relbuilder.adapters.databases.query import Given, Query
from relbuilder.adapters.databases.spooling import spooled
from relbuilder.adapters.databases.values import rows_of
from relbuilder.batching import batched
from relbuilder.engines.execution import Prepared, Result, Run
from relbuilder.engines.interrupts import Interruptible
from rex.errors import DataError, Error, InterfaceError, NotSupportedError

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")
#: Runs SQL on a connection, and gives the result in pieces.
Fetch = Callable[[Any, str], Generator[T, None, None]]
#: Gives another engine's result in the same kind of pieces.
Split = Callable[[Result], Iterator[T]]
Chunk = list[tuple[Any, ...]]


class DatabaseResult(Result):
    """The query starts with the first read, and holds a connection until its last row."""

    def __init__(
        self, query: Query, inputs: Mapping[Any, Prepared], run: Run, snapshot: str | None
    ) -> None:
        self._snapshot = snapshot
        self._query, self._database, self._run = query, query.database, run
        self._pieces: Generator[Any, None, None] | None = None
        #: The connection, for as long as the server may be at work on the query.
        self._connection: Any = None
        self._lending = threading.RLock()
        self._calls = Interruptible(self._interrupt, run.cancellation)
        self._is_closed = False
        self._inputs: dict[RelNode, Result] = {}
        with contextlib.ExitStack() as on_error:
            on_error.callback(self.close)
            for rel, start in inputs.items():
                self._inputs[rel] = start(run)
            on_error.pop_all()

    def rows(self) -> Iterator[tuple[Any, ...]]:
        chunks = self._read(self._chunks, lambda result: batched(result.rows(), CHUNK_ROWS))
        return itertools.chain.from_iterable(chunks)

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        query, batches = self._query, self._database.batches
        return self._read(
            lambda connection, sql: batches(connection, sql, query.row_type, query.labels),
            lambda result: rows_to_batches(result.rows(), query.row_type),
        )

    def whole_query(self) -> str | None:
        """Its SQL, for a statement that uses the rows where they are. None if it needs our help."""
        with contextlib.suppress(NotSupportedError):
            return None if self._inputs else self._query.text(Given(self._run, None, {}))
        return None

    def _chunks(self, connection: Any, sql: str) -> Generator[Chunk, None, None]:
        with contextlib.closing(self._database.chunks(connection, sql)) as chunks:
            for chunk in chunks:
                yield rows_of(chunk, self._query.row_type, self._query.labels)

    def close(self) -> None:
        self._is_closed = True
        self._calls.end_call()
        self._calls.close()
        with self._lending:
            pieces, self._pieces = self._pieces, None
        if pieces:
            pieces.close()
        for input in self._inputs.values():
            input.close()

    def _read(self, fetch: Fetch[T], split: Split[T]) -> Iterator[T]:
        self._pieces = pieces = self._produced(fetch, split)
        try:
            while True:
                with self._calls.calling():
                    self._check()
                    piece = next(pieces, None)
                if piece is None:
                    return
                yield piece
        except Error:
            self._check()
            raise
        finally:
            self.close()

    def _check(self) -> None:
        self._run.cancellation.check()
        if self._is_closed:
            raise InterfaceError("the result was closed before it was read")

    def _produced(self, fetch: Fetch[T], split: Split[T]) -> Generator[T, None, None]:
        rows = {rel: list(input.rows()) for rel, input in self._inputs.items()}
        has_begun = False
        try:
            with contextlib.closing(self._fetched(fetch, rows)) as pieces:
                for piece in pieces:
                    has_begun = True
                    yield piece
        except (NotSupportedError, DataError) as error:
            from relbuilder.adapters.databases.fallback import is_remedy, run_with_constants

            if has_begun or not is_remedy(self._query, error):
                raise
            with contextlib.closing(run_with_constants(self._query.plan, rows, self._run)) as other:
                yield from split(other)

    def _fetched(self, fetch: Fetch[T], rows: Mapping[RelNode, Rows]) -> Generator[T, None, None]:
        held: Iterable[T] = []
        with (
            self._database.admitted(self._run.cancellation) as ticket,
            self._database.connection(self._run.cancellation) as connection,
            self._database.as_of(connection, self._snapshot),
            self._holding(connection),
        ):
            sql = self._query.text(Given(self._run, connection, rows))
            with contextlib.closing(fetch(connection, sql)) as pieces:
                try:
                    # The next statement of a transaction needs the same connection.
                    if connection is self._database.pool.pinned:
                        held = spooled(pieces)
                    for piece in pieces:
                        # The connection is free again before the only piece of a result is read.
                        with ticket.idle():
                            yield from held
                        held = [piece]
                except (GeneratorExit, KeyboardInterrupt):
                    self._interrupt()
                    raise
        yield from held

    @contextlib.contextmanager
    def _holding(self, connection: Any) -> Iterator[None]:
        try:
            self._connection = connection
            self._check()
            yield
        finally:
            with self._lending:
                self._connection = None

    def _interrupt(self) -> None:
        with self._lending, contextlib.suppress(*self._database.failures):
            if self._connection is not None:
                self._database.interrupt(self._connection)
