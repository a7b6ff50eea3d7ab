"""What the engine must be told by a kind of database."""

from __future__ import annotations

import abc
import contextlib
import functools
from collections.abc import Generator, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import attrs

from planner.tables import Statistics
from relbuilder.adapters.databases.addresses import Address
from relbuilder.adapters.databases.admission import Admission, Ticket
from relbuilder.adapters.databases.layouts import Column, Layout
from relbuilder.adapters.databases.pool import Pool
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.engine import Costs
from relbuilder.engines.interrupts import interruptible
from relbuilder.sql_writer.exact import Exact
from relbuilder.sql_writer.fragments import LINE_BREAK
from rex.errors import DataError, Error, OperationalError, ProgrammingError
from rex.stopping import checkpoint
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

#: The names of a table's schema and of itself.
Path = tuple[str, str]
Rows = Sequence[Sequence[Any]]
#: The rows that are fetched at once.
CHUNK_ROWS = 2048
_MAX_QUERIES = 8


class Usage(NamedTuple):
    """What a query does with a table. All but the last are sets of its fields."""

    needed: int
    #: Rows are found or sorted by these.
    searched: int
    joined: int
    #: Some condition may fail, and must not meet the rows that a view leaves out.
    is_delicate: bool


class Database(abc.ABC):
    """One database of that kind. It is safe across threads, and connects on first use."""

    costs: ClassVar[Costs]
    #: Whether it can join without an index, in less than quadratic time.
    hashes_joins: ClassVar[bool] = True
    #: Whether it can be sent whole rows, and not just keys.
    takes_rows: ClassVar[bool] = False
    #: What its driver raises.
    failures: tuple[type[Exception], ...]

    def __init__(self, address: Address) -> None:
        options = dict(address.options)
        most = options.pop("max_queries", str(_MAX_QUERIES))
        if not most.isdecimal() or not int(most):
            raise ProgrammingError(f'"max_queries" of {address} must be a number, 1 or more')
        self.address = attrs.evolve(address, options=options)
        self._admission = Admission(int(most))
        # A query in several parts takes one for its snapshot too.
        self.pool = Pool(self.connect, self.is_broken, most_idle=2 * int(most))

    @abc.abstractmethod
    def connect(self) -> Any:
        """A new connection in autocommit mode, with the settings that the dialect expects."""

    @abc.abstractmethod
    def interrupt(self, connection: Any) -> None:
        """From another thread, stops the query that is running on it, if there is one."""

    @abc.abstractmethod
    def error(self, failure: Any) -> tuple[type[Error], str]:
        """Our class for one of the `failures`, and its message."""

    @functools.cached_property
    @abc.abstractmethod
    def dialect(self) -> Exact: ...

    @abc.abstractmethod
    def default_schema(self) -> str | None: ...

    @abc.abstractmethod
    def schema_names(self) -> list[str]: ...

    @abc.abstractmethod
    def table_names(self, schema: str) -> list[str]: ...

    @abc.abstractmethod
    def table_type(self, path: Path) -> str:
        """TABLE, VIEW or MATERIALIZED VIEW."""

    @abc.abstractmethod
    def signature(self, path: Path) -> Hashable:
        """It is quick to get, changes whenever the layout does, and is None for no such table."""

    @abc.abstractmethod
    def layout(self, path: Path) -> Layout: ...

    @abc.abstractmethod
    def statistics(self, path: Path, layout: Layout) -> Statistics: ...

    @abc.abstractmethod
    def chunks(self, connection: Any, sql: str) -> Generator[Rows, None, None]:
        """A query's rows, as `values` reads them. It must raise, and not end, if it is cut off."""

    def batches(
        self, connection: Any, sql: str, row_type: RelDataType, labels: Sequence[str]
    ) -> Generator[pyarrow.RecordBatch, None, None]:
        from relbuilder.adapters.arrow import rows_to_batches
        from relbuilder.adapters.databases.values import rows_of

        with contextlib.closing(self.chunks(connection, sql)) as chunks:
            rows = (row for chunk in chunks for row in rows_of(chunk, row_type, labels))
            yield from rows_to_batches(rows, row_type)

    @functools.cached_property
    def longest_query(self) -> int:
        """In bytes."""
        return 500_000_000

    def is_broken(self, connection: Any) -> bool:
        """Whether a failure has left it unable to take another statement."""
        return False

    def protecting(self, connection: Any) -> contextlib.AbstractContextManager[object]:
        """Keeps a query that fails from spoiling the transaction of a pinned connection."""
        return contextlib.nullcontext()

    def snapshot(self, cancellation: Cancellation) -> contextlib.AbstractContextManager[str | None]:
        """Names its present state for `as_of`, if its connections can share one."""
        return contextlib.nullcontext()

    def as_of(
        self, connection: Any, snapshot: str | None
    ) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def name(self, *path: str) -> str:
        """As SQL spells it."""
        return self.dialect.path(path).replace(LINE_BREAK, "\n")

    def reading(self, column: Column) -> str:
        return column.read.replace("{0}", self.name(column.name))

    def readings(self, connection: Any, path: Path, layout: Layout, usage: Usage) -> list[str]:
        """SQL for the value of each column."""
        return list(map(self.reading, layout.columns))

    def source(self, connection: Any, path: Path, layout: Layout, usage: Usage) -> str:
        """What to put after FROM for a table's columns in our types. It may be only for show."""
        readings = self.readings(connection, path, layout, usage)
        names = [self.name(column.name) for column in layout.columns]
        fence = " OFFSET 0" * (layout.is_view and usage.is_delicate)
        if readings == names and not fence:
            return self.name(*path)
        items = (x if x == name else f"{x} AS {name}" for x, name in zip(readings, names))  # noqa: B905
        return f"(SELECT {', '.join(items)} FROM {self.name(*path)}{fence})"

    def key_list(self, keys: Sequence[Any], type: RelDataType) -> str:
        """What the dialect's `among` takes, for values that it can write."""
        constants = [self.dialect.constant(key, type).text for key in keys]
        return ", ".join(constants).replace(LINE_BREAK, "\n") or "NULL"

    def relation(self, rows: Rows, row_type: RelDataType) -> str:
        """What to put after FROM for those rows, if it `takes_rows`."""
        raise self.dialect.lacks("a relation that is sent")

    @contextlib.contextmanager
    def translated(self) -> Iterator[None]:
        """Turns the driver's errors into ours."""
        try:
            yield
        except self.failures as failure:
            kind, message = self.error(failure)
            hint = "call rollback(), and write again what was not committed" * self.pool.is_lost
            raise kind(self.address.explaining(message), hint) from None
        except UnicodeEncodeError as error:
            lacking = error.object[error.start : error.end]
            raise DataError(f"{self.address} cannot be sent text that holds {lacking!r}") from None

    def admitted(self, cancellation: Cancellation) -> contextlib.AbstractContextManager[Ticket]:
        """Waits until a query may take a connection. In a transaction it takes no new one."""
        if self.pool.pinned is not None:
            return contextlib.nullcontext(Ticket(cancellation))
        return self._admission.admitted(cancellation)

    @contextlib.contextmanager
    def connection(self, cancellation: Cancellation | None = None) -> Iterator[Any]:
        """One from the pool, on which only our own errors are raised."""
        with self.translated(), self.pool.lease(cancellation) as connection:
            is_pinned = connection is self.pool.pinned
            with self.protecting(connection) if is_pinned else contextlib.nullcontext():
                yield connection

    def ask(self, sql: str, *parameters: Any) -> list[Any]:
        """The rows of a small query that changes nothing."""
        if self.pool.has_idle:
            try:
                return self._asked(sql, parameters)
            except OperationalError:
                checkpoint()
                # The server may have restarted, or hung up on those that were idle.
                self.pool.close_idle()
        return self._asked(sql, parameters)

    def _asked(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        """Even a small query may have to wait, for a table that someone has locked."""
        cancellation = Cancellation.current()
        try:
            with (
                self.connection(cancellation) as connection,
                interruptible(lambda: self.interrupt(connection), cancellation),
                contextlib.closing(connection.cursor()) as cursor,
            ):
                cursor.execute(sql, *[parameters] * bool(parameters))
                return list(cursor.fetchall())
        except OperationalError:
            cancellation.check()
            raise
