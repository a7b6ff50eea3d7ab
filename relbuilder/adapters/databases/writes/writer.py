"""The statements that write, and what each kind of database must say for them."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from planner.nodes import TableScan
from relbuilder.adapters.databases.database import Database, Path
from relbuilder.adapters.databases.layouts import Column, Layout
from relbuilder.adapters.databases.spooling import spooled
from relbuilder.adapters.databases.writes.definitions import creation
from relbuilder.adapters.databases.writes.locating import Locator, located, plain_key
from relbuilder.adapters.databases.writes.transactions import DatabaseTransaction
from relbuilder.adapters.modifiable import Changes, Row, Store, TableDefinition, Transaction
from relbuilder.batching import batched
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.interrupts import interruptible
from relbuilder.sql_writer.fragments import LINE_BREAK
from rex.errors import NotSupportedError, OperationalError, ProgrammingError
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.adapters.databases.table import DatabaseTable

#: Gives what the driver takes for a value that is not NULL, or raises if it would be altered.
Adapter = Callable[[Any], Any]
_ROWS_AT_ONCE = 5000


def in_chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    return batched(rows, _ROWS_AT_ONCE)


def shared_schema(address: object) -> ProgrammingError:
    return ProgrammingError(
        f"another connection has uncommitted writes through this schema of {address}",
        "give each connection a DatabaseSchema of its own",
    )


class Writer(Store):
    #: The dialect of `to_sql` for defaults and checks.
    dialect_name: ClassVar[str]
    marker: ClassVar[str] = "%s"
    #: Each statement must see what others have committed, or a second try would fail as well.
    beginning: ClassVar[Sequence[str]]
    locking: ClassVar[str] = " FOR UPDATE"
    no_values: ClassVar[str] = "DEFAULT VALUES"

    def __init__(self, database: Database) -> None:
        self.database = database
        #: Where DDL cannot be rolled back: what stands for a table until the commit, or None.
        self.stand_ins: dict[Path, Path | None] = {}

    @abc.abstractmethod
    def is_in_transaction(self, connection: Any) -> bool: ...

    @abc.abstractmethod
    def adapter(self, column: Column) -> Adapter | None: ...

    @abc.abstractmethod
    def column_type(self, type: RelDataType, is_in_key: bool) -> str: ...

    @abc.abstractmethod
    def locator(self, path: Path, layout: Layout) -> Locator: ...

    def begin(self) -> Transaction:
        if self.database.pool.pinned is not None:
            raise shared_schema(self.database.address)
        return DatabaseTransaction(self)

    def end(self, is_committed: bool) -> None:
        """Called after the COMMIT or ROLLBACK."""

    def paths(self, schema: str, names: Sequence[str]) -> dict[str, Path]:
        """The tables that the transaction sees, given those that the database lists."""
        return {name: (schema, name) for name in names}

    def name(self, *path: str) -> str:
        """For a statement that has parameters."""
        return self.escaped(self.database.name(*path))

    def escaped(self, sql: str) -> str:
        return sql.replace("%", "%%") if self.marker == "%s" else sql

    def among(self, value: str, keys: Sequence[Any], type: RelDataType) -> str:
        constants = ", ".join(self.database.dialect.constant(key, type).text for key in keys)
        return f"{value} IN ({constants})".replace(LINE_BREAK, "\n")

    def values(self, layout: Layout, fields: Sequence[int]) -> Callable[[Row], list[Any]]:
        adapters = [(i, self.adapter(layout.columns[i])) for i in fields]
        return lambda row: [
            row[i] if adapt is None or row[i] is None else adapt(row[i]) for i, adapt in adapters
        ]

    @contextlib.contextmanager
    def cursor(self, cancellation: Cancellation) -> Iterator[Any]:
        """No rows of a query may be pulled inside: another thread may need the connection."""
        database = self.database
        with (
            database.pool.lease(cancellation) as connection,
            interruptible(lambda: self.interrupt(connection), cancellation),
            database.translated(),
            contextlib.closing(connection.cursor()) as cursor,
        ):
            yield cursor

    def interrupt(self, connection: Any) -> None:
        self.database.interrupt(connection)

    def modify(self, table: DatabaseTable, changes: Changes) -> int:
        path, layout, cancellation = table.path, table.layout, changes.run.cancellation
        given = [i for i in range(len(layout.columns)) if i not in changes.plan.omitted]
        if changes.plan.operation == "INSERT":
            return self._insert_all(path, layout, given, changes)
        has_key = bool(plain_key(layout))
        if layout.is_view and not has_key:
            raise NotSupportedError(
                f'the rows of "{path[1]}" cannot be told apart', "write to a table"
            )
        locator = self.locator(path, layout)
        added, found = located(self, table, locator, changes)
        values = self.values(layout, changes.plan.columns)
        names = [self.name(layout.columns[i].name) for i in changes.plan.columns]
        settings = ", ".join(f"{name} = {self.marker}" for name in names)
        deleted = [place for place, new in found if new is None]
        updated = [(*values(new), *place) for place, new in found if new is not None]

        name, where = self.name(*path), f"WHERE {locator.condition}"

        def touched(statement: str, rows: Sequence[Row]) -> int:
            count = 0
            for chunk in in_chunks(rows):
                with self.cursor(cancellation) as cursor:
                    self.execute_each(cursor, f"{statement} {where}", chunk)
                    count += cursor.rowcount
            return count

        def remaining(places: Sequence[Row]) -> int:
            count = 0
            for place in places:
                with self.cursor(cancellation) as cursor:
                    cursor.execute(f"SELECT 1 FROM {name} {where}", place)
                    count += len(cursor.fetchall())
            return count

        # A row that was not touched is still there if a trigger skipped it. If it has a key, it
        # may have gone by a cascade from an earlier one, and then it counts.
        gone = touched(f"DELETE FROM {name}", deleted)
        skipped = remaining(deleted) if gone < len(deleted) else 0
        changed = touched(f"UPDATE {name} SET {settings}", updated)
        if has_key:
            gone = len(deleted) - skipped
        elif gone + skipped + changed < len(found):
            skipped += remaining([place for place, new in found if new is not None])
            if gone + skipped + changed < len(found):
                problem = f'some rows of "{path[1]}" were not found again'
                raise OperationalError(problem, "give the table a primary key")
        return gone + changed + self._add(path, layout, given, in_chunks(added), cancellation)

    def _insert_all(self, path: Path, layout: Layout, fields: Sequence[int], rows: Changes) -> int:
        reads_here = self._reads_here(rows)
        if reads_here and all(reads_here):
            count = self.copy_within(path, layout, fields, rows)
            if count is not None:
                return count
        return self._add(path, layout, fields, self._new_rows(rows), rows.run.cancellation)

    def copy_within(
        self, path: Path, layout: Layout, fields: Sequence[int], rows: Changes
    ) -> int | None:
        """Has the database run all of an INSERT from its own tables, or gives None."""
        return None

    def _reads_here(self, changes: Changes) -> list[bool]:
        """For each table that is read, whether it is in this database."""
        scans = [x for x in changes.plan.walk(sub_queries=True) if isinstance(x, TableScan)]
        tables = (changes.run.find_table(x.table) for x in scans if not x.table.is_transient)
        return [getattr(table, "store", None) is self for table in tables]

    def _new_rows(self, changes: Changes) -> Iterator[list[Row]]:
        """A query that reads this database must end first, or it would meet its own rows."""
        chunks = in_chunks(new for _, new in changes if new is not None)
        return spooled(chunks) if any(self._reads_here(changes)) else chunks

    def _add(
        self,
        path: Path,
        layout: Layout,
        fields: Sequence[int],
        chunks: Iterable[list[Row]],
        cancellation: Cancellation,
    ) -> int:
        values, count = self.values(layout, fields), 0
        for chunk in chunks:
            with self.cursor(cancellation) as cursor:
                self.insert(cursor, path, layout, fields, list(map(values, chunk)))
                # A trigger may skip rows. Those that one writes in place of a view's go uncounted.
                count += len(chunk) if layout.is_view else cursor.rowcount
        return count

    def insert(
        self, cursor: Any, path: Path, layout: Layout, fields: Sequence[int], rows: list[list[Any]]
    ) -> None:
        names = ", ".join(self.name(layout.columns[i].name) for i in fields)
        rest = f"({names}) VALUES ({', '.join([self.marker] * len(fields))})"
        statement = f"INSERT INTO {self.name(*path)} {rest if fields else self.no_values}"
        self.execute_each(cursor, statement, rows)

    def execute_each(self, cursor: Any, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        cursor.executemany(statement, rows)

    def create_table(
        self, path: Path, definition: TableDefinition, rows: Changes | None, replaces: bool
    ) -> None:
        """A table that someone else has just made is not one that it `replaces`."""
        early = self._new_rows(rows) if rows and replaces else None
        if replaces:
            self.drop_table(path)
        made = self.create(path, creation(self, definition))
        if rows:
            layout = self.database.layout(made)
            fields = range(len(layout.columns))
            if early:
                self._add(made, layout, fields, early, rows.run.cancellation)
            else:
                self._insert_all(made, layout, fields, rows)

    def create(self, path: Path, columns: str) -> Path:
        """Makes a table, and says where it is for now."""
        self.execute(f"CREATE TABLE {self.database.name(*path)} {columns}")
        return path

    def drop_table(self, path: Path) -> None:
        self.execute(f"DROP TABLE {self.database.name(*path)}")

    def execute(self, sql: str) -> None:
        with self.cursor(Cancellation.current()) as cursor:
            cursor.execute(sql)
