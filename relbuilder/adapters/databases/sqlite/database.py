"""Connections to a SQLite file, its catalog, and the queries that run on it."""

from __future__ import annotations

import contextlib
import functools
import pathlib
import sqlite3
import uuid
from collections.abc import Generator, Hashable, Iterator
from typing import Any

from planner.tables import Statistics
from relbuilder.adapters.databases.addresses import Address
from relbuilder.adapters.databases.database import CHUNK_ROWS, Database, Path, Rows, Usage
from relbuilder.adapters.databases.layouts import Column, Layout
from relbuilder.adapters.databases.sqlite import catalog, storage
from relbuilder.adapters.databases.sqlite.dialect import ExactSQLite
from relbuilder.adapters.databases.values import MISFIT, misfit
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.engine import Costs
from rex.errors import DataError, Error, IntegrityError, OperationalError
from rex.types import RelDataType

#: Python sees Ctrl-C only when it runs, which it does after so many of SQLite's instructions.
_STEPS_BETWEEN_SIGNALS = 100_000


class _Connection(sqlite3.Connection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        #: Whether all the values of a column are plain, and the state of the file when they were.
        self.plain: dict[tuple[Path, Column], tuple[Hashable, bool]] = {}
        #: SQLite says no more than that a function has failed.
        self.failures: list[BaseException] = []
        self.is_interrupted = False


class SQLiteDatabase(Database):
    costs = Costs(start=150, per_step=0.04, per_value=0.35, per_sent_value=2.0)
    failures = (sqlite3.Error,)

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        #: The type and the label of each column that `relbuilder_plain` is called on.
        self._checked: dict[tuple[RelDataType, str], int] = {}
        if address.path in ("", ":memory:"):
            self._uri = f"file:/{uuid.uuid4().hex}?vfs=memdb"
            self._keeper = self.connect()
            return
        file = pathlib.Path(address.path).expanduser().absolute()
        if not file.is_file():
            raise OperationalError(f"no SQLite file {file}", "check the path")
        self._uri = f"{file.as_uri()}?mode={'ro' if address.options.get('mode') == 'ro' else 'rw'}"

    def connect(self) -> Any:
        connection = sqlite3.connect(
            self._uri, uri=True, isolation_level=None, check_same_thread=False, factory=_Connection
        )
        checked, failures = self._checked, connection.failures
        known: list[tuple[RelDataType, str]] = []

        def plain(value: Any, number: int) -> Any:
            if number >= len(known):
                known[:] = list(checked)
            try:
                return storage.made_plain(value, known[number][0])
            except MISFIT:
                failures.append(misfit(value, *known[number]))
                raise
            except KeyboardInterrupt as interrupt:
                failures.append(interrupt)
                raise

        connection.create_function("relbuilder_plain", 2, plain, deterministic=True)
        connection.create_function("relbuilder_float", 1, storage.float_of, deterministic=True)
        connection.create_function(
            "relbuilder_decimal", 3, storage.decimal_text, deterministic=True
        )
        connection.set_progress_handler(lambda: None, _STEPS_BETWEEN_SIGNALS)
        return connection

    @contextlib.contextmanager
    def connection(self, cancellation: Cancellation | None = None) -> Iterator[Any]:
        with super().connection(cancellation) as connection, _explaining(connection):
            connection.is_interrupted = False
            yield connection

    def interrupt(self, connection: Any) -> None:
        connection.is_interrupted = True
        connection.interrupt()

    def error(self, failure: Any) -> tuple[type[Error], str]:
        message = str(failure)
        if isinstance(failure, sqlite3.IntegrityError):
            return IntegrityError, message
        is_data = message.startswith(("integer overflow", "Could not decode"))
        return DataError if is_data else OperationalError, message

    @functools.cached_property
    def dialect(self) -> ExactSQLite:
        return ExactSQLite(self.ask("PRAGMA encoding")[0][0] == "UTF-8")

    def default_schema(self) -> str:
        return "main"

    def schema_names(self) -> list[str]:
        return ["main"]

    def table_names(self, schema: str) -> list[str]:
        return [name for (name,) in self.ask(catalog.TABLES)]

    def table_type(self, path: Path) -> str:
        return "VIEW" if self.ask(catalog.VIEW, path[1]) else "TABLE"

    def signature(self, path: Path) -> Hashable:
        return next(iter(self.ask(catalog.SIGNATURE, path[1])), None)

    def layout(self, path: Path) -> Layout:
        return catalog.layout(self, path)

    def statistics(self, path: Path, layout: Layout) -> Statistics:
        return catalog.statistics(self, path, layout)

    def readings(self, connection: Any, path: Path, layout: Layout, usage: Usage) -> list[str]:
        """An index serves only a bare column, and SQLite makes one for a join that has none."""
        readings = []
        for i, column in enumerate(layout.columns):
            name, type = self.name(column.name), column.type
            is_key = usage.joined >> i & 1 or (usage.searched >> i & 1 and i in layout.indexed)
            if not usage.needed >> i & 1 or connection is None or catalog.is_rowid(layout, i):
                readings.append(name)
            elif is_key and self._is_plain(connection, path, column):
                readings.append(self.reading(column))
            else:
                label = f'column "{column.name}" of table "{path[1]}"'
                number = self._checked.setdefault((type, label), len(self._checked))
                fixed = f"relbuilder_plain({name}, {number})"
                if type.name == "DECIMAL" and self.dialect.compares_alike(type):
                    # Its own nearest float may differ from Python's.
                    fixed = f"round({fixed}, {type.scale})"
                test = f"{storage.is_plain(name, type)} OR {name} IS NULL"
                readings.append(f"CASE WHEN {test} THEN {name} ELSE {fixed} END")
        return readings

    def _is_plain(self, connection: _Connection, path: Path, column: Column) -> bool:
        (version,) = connection.execute("PRAGMA data_version").fetchone()
        state = version, connection.total_changes, connection.in_transaction
        known = connection.plain.get((path, column))
        if not known or known[0] != state:
            name = self.name(column.name)
            odd = f"{name} IS NOT NULL AND ({storage.is_plain(name, column.type)}) IS NOT TRUE"
            with _explaining(connection):
                sql = f"SELECT EXISTS (SELECT 1 FROM {self.name(*path)} WHERE {odd})"
                known = state, not connection.execute(sql).fetchone()[0]
            connection.plain[path, column] = known
        return known[1]

    def chunks(self, connection: Any, sql: str) -> Generator[Rows, None, None]:
        with _explaining(connection), contextlib.closing(connection.execute(sql)) as cursor:
            while chunk := cursor.fetchmany(CHUNK_ROWS):
                yield chunk


@contextlib.contextmanager
def _explaining(connection: _Connection) -> Iterator[None]:
    """Raises what a call of Python from SQLite raised, which the driver swallows."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if connection.failures:
            raise connection.failures.pop() from None
        if str(error) == "interrupted" and not connection.is_interrupted:
            raise KeyboardInterrupt from None
        raise
