"""The cursor: a statement's rows, as tuples or as a data frame."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from planner.nodes import RelNode
from relbuilder.connection.statements import Outcome
from relbuilder.engines.cancellation import Cancellation
from relbuilder.extras import optional_module
from rex import types
from rex.errors import Error, InterfaceError, NotSupportedError, OperationalError, ProgrammingError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from relbuilder.connection.connection import Connection

Row = tuple[Any, ...]


class Column(NamedTuple):
    """One item of a cursor's description."""

    name: str
    type_code: str
    display_size: None
    internal_size: int | None
    precision: int | None
    scale: int | None
    null_ok: bool


class Cursor:
    """Runs statements. Rows are computed as they are fetched, so a bad value raises then."""

    arraysize = 1
    lastrowid = None

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._outcome = Outcome()
        self._cancellation: Cancellation | None = None
        self._rows: Iterator[Row] | None = None
        self._is_closed = False

    @property
    def description(self) -> list[Column] | None:
        """The columns of the result. None after a statement that gives no rows."""
        row = self._outcome.row_type
        return list(map(_describe, row.names, row.types)) if row else None

    @property
    def rowcount(self) -> int:
        """The number of rows that were written; -1 after any other statement."""
        return self._outcome.written

    @property
    def is_stream(self) -> bool:
        """Whether its rows are those of a `SELECT STREAM`, and so may never end."""
        return self._outcome.is_stream

    def execute(
        self, query: str | RelNode, parameters: Sequence[Any] = (), *, optimize: bool = True
    ) -> Self:
        """Runs a plan or one SQL statement, with a value for each `?`."""
        self._outcome = self.connection._run(query, parameters, optimize, self._start())
        return self

    def executemany(self, query: str | RelNode, parameter_rows: Iterable[Sequence[Any]]) -> Self:
        """Runs a statement that writes, once for each row of parameters: all of them, or none."""
        self._outcome = self.connection._run_many(query, parameter_rows, self._start())
        return self

    def cancel(self) -> None:
        """Stops its statement, which raises OperationalError. Any thread may call it."""
        if self._cancellation:
            self._cancellation.cancel()

    def track_progress(self) -> Callable[[], float | None]:
        """Gives a function that tells any thread how far the query is: from 0 to 1, or None.

        Call it before the first fetch.
        """
        result = self._outcome.result
        return result.track_progress() if result else lambda: None

    def _start(self) -> Cancellation:
        self._check_open()
        if self._outcome.result:
            self._outcome.result.close()
        self._outcome, self._rows = Outcome(), None
        self._cancellation = self.connection.turns.new_cancellation()
        return self._cancellation

    def _check_open(self) -> None:
        if self._is_closed:
            raise InterfaceError("the cursor is closed")
        self.connection.turns.check_open()

    def _before_fetching(self) -> None:
        self._check_open()
        if self._cancellation:
            self._cancellation.follow_current()

    def _pending(self) -> Iterator[Row]:
        self._before_fetching()
        if self._rows is None:
            if self._outcome.result is None:
                raise ProgrammingError("there are no rows to fetch", "execute a query first")
            self._rows = self._outcome.result.rows()
        return self._rows

    def _fail(self, rows: Iterator[Row], error: Error | KeyboardInterrupt) -> None:
        """Every later fetch fails too, or a result that broke off would look complete."""
        lasting = error if isinstance(error, Error) else OperationalError("the query was cancelled")
        self.connection.passwords.hide_in(lasting)
        if self._rows is rows:
            self._rows = _Failing(lasting)

    def _take(self, size: int | None) -> list[Row]:
        rows = self._pending()
        try:
            return list(itertools.islice(rows, size))
        except (Error, KeyboardInterrupt) as error:
            self._fail(rows, error)
            raise

    def _watched(self, rows: Iterator[Row]) -> Iterator[Row]:
        try:
            for row in rows:  # noqa: UP028 (`yield from` would close them when a loop breaks)
                yield row
        except (Error, KeyboardInterrupt) as error:
            self._fail(rows, error)
            raise

    def __iter__(self) -> Iterator[Row]:
        return self._watched(self._pending())

    def __next__(self) -> Row:
        return next(iter(self._take(1)))

    def fetchone(self) -> Row | None:
        """The next row, or None if there are no more."""
        return next(iter(self._take(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """The next `size` rows, by default `arraysize`. There are fewer only at the end."""
        if not isinstance(size, int | None):
            raise ProgrammingError(f"fetchmany takes a number of rows, not {size!r}")
        return self._take(max(self.arraysize if size is None else size, 0))

    def fetchall(self) -> list[Row]:
        """All the rows that are left."""
        return self._take(None)

    def peek(self, size: int) -> list[Row]:
        """The next rows, which stay to be fetched. So does an error that comes among them."""
        rows, ahead = iter(self), list[Row]()
        try:
            ahead.extend(itertools.islice(rows, size))
        finally:
            self._rows = itertools.chain(ahead, self._rows or ())
        return list(ahead)

    def _repr_html_(self) -> str | None:
        from relbuilder.notebook.tables import cursor_html

        return None if self._is_closed else cursor_html(self)

    def to_arrow(self) -> pyarrow.Table:
        """The rows that have not been fetched, as an Arrow table."""
        import pyarrow

        from relbuilder.adapters.arrow import arrow_schema, rows_to_batches

        self._before_fetching()
        row_type, result, *_ = self._outcome
        batches = result.batches() if result and self._rows is None else None
        if batches is None:
            rows = self._pending()
        self._rows = rest = iter(())
        assert row_type is not None
        found = rows_to_batches(rows, row_type) if batches is None else batches
        try:
            return pyarrow.Table.from_batches(found, arrow_schema(row_type))
        except (Error, KeyboardInterrupt) as error:
            self._fail(rest, error)
            raise

    def to_pandas(self) -> pandas.DataFrame:
        """The rows that have not been fetched, as a pandas frame."""
        pandas = optional_module("pandas", "pandas")
        table = self.to_arrow()
        # NumPy would turn integers with a NULL among them into floats, and round the large ones.
        exact = {
            column.type: pandas.api.types.pandas_dtype(str(column.type).capitalize())
            for column in table.columns
            if column.null_count and str(column.type).startswith("int")
        }
        return table.to_pandas(types_mapper=exact.get)

    def to_polars(self) -> polars.DataFrame:
        """The rows that have not been fetched, as a Polars frame."""
        polars, table = optional_module("polars", "polars"), self.to_arrow()
        try:
            return polars.from_arrow(table)  # type: ignore[no-any-return]
        except polars.exceptions.PolarsError as error:
            hint = "cast the column to another type, or use to_arrow()"
            raise NotSupportedError(f"Polars cannot hold this result: {error}", hint) from error

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as PEP 249 allows."""

    def setoutputsize(self, size: object, column: object = None) -> None:
        """Does nothing, as PEP 249 allows."""

    def close(self) -> None:
        """Stops its query, and frees what that holds."""
        if self._outcome.result:
            self._outcome.result.close()
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Failing(Iterator[Row]):
    def __init__(self, error: Error) -> None:
        self._error = error

    def __next__(self) -> Row:
        raise self._error


def _describe(name: str, type: types.RelDataType) -> Column:
    if type.family in ("STRING", "BINARY"):
        return Column(name, type.name, None, type.precision, None, None, type.nullable)
    return Column(name, type.name, None, None, type.precision, type.scale, type.nullable)
