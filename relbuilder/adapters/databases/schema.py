"""A schema of a SQL database."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

from planner.tables import Table
from relbuilder.adapters.databases.addresses import Address
from relbuilder.adapters.databases.engine import JdbcEngine
from relbuilder.adapters.databases.table import DatabaseTable
from relbuilder.adapters.modifiable import Changes, TableDefinition
from relbuilder.catalog import ModifiableSchema, Schema
from rex.errors import OperationalError, ProgrammingError, unknown_name

if TYPE_CHECKING:
    from relbuilder.adapters.databases.alchemy import AlchemySource


class DatabaseSchema(ModifiableSchema):
    """The tables and views of PostgreSQL, MySQL, MariaDB, SQLite, or whatever SQLAlchemy reads.

    `url` is SQLAlchemy's or JDBC's, or the path of a SQLite file. With no `schema` it has the
    tables of the default one, and every schema as a sub-schema. It connects on first use.
    """

    def __init__(
        self,
        url: str | os.PathLike[str],
        schema: str | None = None,
        *,
        user: str | None = None,
        password: str | None = None,
    ) -> None:
        self._address = Address.of(url, user, password)
        self.source, self._schema = _source_at(self._address), schema or None
        self.store = self.source.writer
        self._tables: dict[str, Table] = {}
        self._below: dict[str, DatabaseSchema] = {}
        self._listed: list[str] | None = None

    def __repr__(self) -> str:
        return f"DatabaseSchema({str(self._address)!r}, {self._schema!r})"

    @property
    def name(self) -> str | None:
        """That of the schema in the database. A URL of MySQL's may name none."""
        if self._schema is None:
            return self.source.default_schema()
        known = self.source.schema_names()
        alike = [name for name in known if name.casefold() == self._schema.casefold()]
        if self._schema in known or len(alike) == 1:
            return self._schema if self._schema in known else alike[0]
        raise unknown_name("schema", self._schema, known, str(self._address))

    def tables(self) -> Mapping[str, Table]:
        schema = self.name
        names = [] if schema is None else self.source.table_names(schema)
        paths = self.source.writer.paths(schema or "", names)
        self._tables = {name: self.source.table(path) for name, path in paths.items()}
        self._listed = names
        return self._tables

    def schemas(self) -> Mapping[str, Schema]:
        names = self.source.schema_names() if self._schema is None else []
        self._below = {name: self._below.get(name) or self._sub_schema(name) for name in names}
        return self._below

    def _sub_schema(self, name: str) -> DatabaseSchema:
        below = copy.copy(self)
        below._schema, below._tables, below._below, below._listed = name, {}, {}, None
        return below

    @property
    def version(self) -> Hashable:
        """Only the tables that a statement goes on to use are checked, so that this is quick."""
        self.source.doubt_tables()
        return self._changes

    def look_again(self) -> None:
        # The name may have nothing to do with a server that is down.
        with contextlib.suppress(OperationalError):
            schema = None if self._listed is None else self.name
            if schema is not None and self.source.table_names(schema) != self._listed:
                self.changed()
            if self._below and self.source.schema_names() != list(self._below):
                self.changed()

    def changed(self) -> None:
        super().changed()
        for table in self._tables.values():
            if isinstance(table, DatabaseTable):
                table.forget_statistics()

    def create_table(self, name: str, definition: TableDefinition, rows: Changes | None) -> None:
        if (schema := self.name) is None:
            raise ProgrammingError(f"{self._address} has no default schema", "name one of them")
        self.source.writer.create_table((schema, name), definition, rows, name in self._tables)

    def drop_table(self, name: str) -> None:
        self.source.writer.drop_table((self.name or "", name))

    def close(self) -> None:
        self.source.close()


def _source_at(address: Address) -> JdbcEngine | AlchemySource:
    match address.kind:
        case "postgresql":
            from relbuilder.adapters.databases.postgres.database import PostgresDatabase
            from relbuilder.adapters.databases.writes.postgres import PostgresWriter

            return JdbcEngine(PostgresDatabase(address), PostgresWriter)
        case "mysql":
            from relbuilder.adapters.databases.mysql.database import MySQLDatabase
            from relbuilder.adapters.databases.writes.mysql import MySQLWriter

            return JdbcEngine(MySQLDatabase(address), MySQLWriter)
        case "sqlite":
            from relbuilder.adapters.databases.sqlite.database import SQLiteDatabase
            from relbuilder.adapters.databases.writes.sqlite import SQLiteWriter

            return JdbcEngine(SQLiteDatabase(address), SQLiteWriter)
    from relbuilder.adapters.databases.alchemy import AlchemySource

    return AlchemySource(address)
