"""Writing through SQLAlchemy, to a database of whose equality and locks we know nothing."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from relbuilder.adapters.databases.database import Path
from relbuilder.adapters.databases.spooling import spooled
from relbuilder.adapters.databases.writes.ordering import vacating_first
from relbuilder.adapters.databases.writes.writer import in_chunks, shared_schema
from relbuilder.adapters.modifiable import Changes, Row, Store, TableDefinition, Transaction
from rex import types
from rex.errors import Error, NotSupportedError, OperationalError
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.adapters.databases.alchemy import AlchemySource, AlchemyTable

_TYPES = {
    **dict.fromkeys(("TINYINT", "SMALLINT"), "SmallInteger"),
    **dict.fromkeys(types.BINARIES, "LargeBinary"),
    **{"INTEGER": "Integer", "BIGINT": "BigInteger", "REAL": "Double", "DOUBLE": "Double"},
    **{"BOOLEAN": "Boolean", "DATE": "Date", "TIME": "Time", "TIMESTAMP": "DateTime"},
    **{"VARCHAR": "UnicodeText", "UUID": "Uuid"},
}


class _Transaction(Transaction):
    def __init__(self, source: AlchemySource, own: Any) -> None:
        self._source, self._own, self.unsaved = source, own, str(source.address)
        self._is_whole = not source.pinned.in_nested_transaction()

    def savepoint(self) -> Transaction:
        with self._source.translated():
            return _Transaction(self._source, self._source.pinned.begin_nested())

    def commit(self) -> None:
        with self._source.translated():
            self._own.commit()
        self._end()

    def rollback(self) -> None:
        try:
            with self._source.translated():
                self._own.rollback()
        except Error:
            # Nothing can then be committed until the whole has been rolled back.
            self._source.pinned.invalidate()
        self._end()

    def _end(self) -> None:
        if self._is_whole:
            connection, self._source.pinned = self._source.pinned, None
            with contextlib.suppress(Error), self._source.translated():
                connection.close()


class AlchemyWriter(Store):
    def __init__(self, source: AlchemySource) -> None:
        self._source, self._sql = source, source.sqlalchemy

    def begin(self) -> Transaction:
        source = self._source
        if source.pinned is not None:
            raise shared_schema(source.address)
        with source.translated():
            source.pinned = source.pool.connect()
            return _Transaction(source, source.pinned.begin())

    def paths(self, schema: str, names: Sequence[str]) -> dict[str, Path]:
        return {name: (schema, name) for name in names}

    def _run(self, statement: Any, *rows: Any) -> Any:
        with self._source.connection() as connection:
            return connection.execute(statement, *rows)

    def _table(self, path: Path, *parts: Any) -> Any:
        return self._sql.Table(path[1], self._sql.MetaData(), *parts, schema=path[0] or None)

    def modify(self, table: AlchemyTable, changes: Changes) -> int:
        columns = [self._sql.column(x["name"], x["type"]) for x in table.columns]
        target = self._sql.table(table.path[1], *columns, schema=table.path[0] or None)
        given = [i for i in range(len(columns)) if i not in changes.plan.omitted]
        if changes.plan.operation == "INSERT":
            return self._add(target, given, _new_rows(changes))
        pairs = list(changes)
        # Rows are found by their values, so none may take on those of a row that is yet to change.
        telling = [tuple(range(len(columns)))] + [(i,) for i in changes.plan.columns]
        chosen = [(old, new) for old, new in pairs if old is not None]
        changed = Counter(vacating_first(chosen, telling, table.row_type))
        for (old, new), count in changed.items():
            changes.run.cancellation.check()
            settings = {columns[i]: new[i] for i in changes.plan.columns} if new else None
            statement = target.update().values(settings) if settings else target.delete()
            # With all of its old values, so that a row that another has changed is not found.
            same = [column == value for column, value in zip(columns, old, strict=True)]
            if (touched := self._run(statement.where(*same)).rowcount) != count:
                raise OperationalError(
                    f'"{table.path[1]}" has {touched} rows like {old}, where {count} were chosen',
                    "try again, or give the table a key",
                )
        added = (new for old, new in pairs if old is None and new is not None)
        return changed.total() + self._add(target, given, in_chunks(added))

    def _add(self, target: Any, fields: Iterable[int], chunks: Iterable[list[Row]]) -> int:
        names, count = {i: target.columns[i].name for i in fields}, 0
        for chunk in chunks:
            self._run(target.insert(), [{x: row[i] for i, x in names.items()} for row in chunk])
            count += len(chunk)
        return count

    def create_table(
        self, path: Path, definition: TableDefinition, rows: Changes | None, replaces: bool
    ) -> None:
        sql, names = self._sql, definition.row_type.names
        if definition.defaults or definition.checks:
            raise NotSupportedError(f"DEFAULT and CHECK cannot be sent to {self._source.address}")
        columns = [
            sql.Column(name, self._type(type), nullable=type.nullable, autoincrement=False)
            for name, type in zip(names, definition.row_type.types, strict=True)
        ]
        keys = [sql.UniqueConstraint(*(names[i] for i in key)) for key in definition.unique]
        keys.append(sql.PrimaryKeyConstraint(*(names[i] for i in definition.primary_key)))
        table, chunks = self._table(path, *columns, *keys), _new_rows(rows) if rows else ()
        if replaces:
            self.drop_table(path)
        self._run(sql.schema.CreateTable(table))
        self._add(table, range(len(names)), chunks)

    def drop_table(self, path: Path) -> None:
        self._run(self._sql.schema.DropTable(self._table(path)))

    def _type(self, type: RelDataType) -> Any:
        if type.name == "DECIMAL":
            return self._sql.Numeric(type.digits, type.fraction_digits)
        if type.family == "STRING" and type.precision:
            return self._sql.Unicode(type.precision)
        if type.name not in _TYPES:
            raise NotSupportedError(f"a column of type {type} cannot be made through SQLAlchemy")
        return getattr(self._sql, _TYPES[type.name])


def _new_rows(changes: Changes) -> Iterable[list[Row]]:
    """All are computed first, since the query may read the table, or need its connection."""
    return spooled(in_chunks(new for _, new in changes if new is not None))
