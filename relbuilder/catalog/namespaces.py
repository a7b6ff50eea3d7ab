"""A schema as one connection has it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, MutableMapping
from typing import Any, NamedTuple

import attrs

from planner.nodes import RelNode
from planner.tables import Table
from relbuilder.adapters import table_of
from relbuilder.catalog.entries import Entries, Makers, makers
from relbuilder.catalog.schemas import Schema
from relbuilder.dialects import Dialect
from rex.errors import ProgrammingError
from rex.functions.table import Function

Path = tuple[str, ...]


@attrs.define(eq=False)
class View:
    """A named query. It is planned again after anything has been dropped or replaced."""

    define: Callable[[], RelNode]
    plan: RelNode | None = None
    generation: int = -1
    is_expanding: bool = False
    #: Its text, if that is known.
    sql: str | None = None


class Index(NamedTuple):
    """Only a UNIQUE index does anything: it adds a constraint to its table."""

    table: Table
    unique: tuple[int, ...] | None


class Namespace:
    """What has been created or registered under one path."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tables: MutableMapping[str, Table | View] = {}
        self.schemas: MutableMapping[str, Namespace] = {}
        self.indexes: MutableMapping[str, Index] = {}
        #: By names in upper case.
        self.functions: MutableMapping[str, Function] = {}


class Mounted(Namespace):
    """A namespace that also has what a `Schema` gives."""

    tables: Entries[Table | View]
    schemas: Entries[Namespace]
    functions: Entries[Function]

    def __init__(
        self, path: Path, source: Schema, dialect: Dialect, plan: Callable[[str, Path], RelNode]
    ) -> None:
        """`plan` gives the plan of a view's SQL, with a default schema."""
        if not isinstance(source, Schema):
            raise ProgrammingError(f'"{".".join(path)}" is a {type(source).__name__}, not a Schema')
        super().__init__(path)
        self.source, self._dialect, self._plan = source, dialect, plan
        self._version: Hashable = source.version
        #: Whether what the source gave outlives a statement.
        self.is_cached = source.is_cached
        name = ".".join(path)
        self.tables = Entries(name, self._tables)
        self.schemas = Entries(name, lambda: makers(source.schemas(), self._sub_schema))
        self.functions = Entries(name, self._functions)

    def opened(self) -> list[Mounted]:
        """Itself, and the source's sub-schemas that have been used."""
        below = (x for x in self.schemas.made.values() if isinstance(x, Mounted))
        return [self, *(each for schema in below for each in schema.opened())]

    def expire(self) -> None:
        for schema in self.opened():
            schema.source.changed()
            schema._version = object()

    def refresh(self) -> bool:
        """Forgets what the source gave, if it has changed. Says whether it had."""
        version = self.source.version
        if version == self._version:
            return False
        self._version, kept = version, self.schemas.made
        for entries in (self.tables, self.schemas, self.functions):
            entries.forget()
        # A sub-schema may hold tables that were created in it.
        now = self.source.schemas() if kept else {}
        for name, schema in kept.items():
            if name in now and isinstance(schema, Mounted):
                if (source := now[name]) is not schema.source:
                    schema.source, schema._version = source, object()
                self.schemas.made[name] = schema
        return True

    def _tables(self) -> Makers[Table | View]:
        def view(_: str, query: str | RelNode) -> Table | View:
            if isinstance(query, RelNode):
                return View(lambda: query)
            return View(lambda: self._plan(query, self.path), sql=query)

        tables: Makers[Table | View] = makers(self.source.tables(), lambda _, x: table_of(x))
        return tables | makers(self.source.views(), view)

    def _sub_schema(self, name: str, source: Schema) -> Namespace:
        return Mounted((*self.path, name), source, self._dialect, self._plan)

    def _functions(self) -> Makers[Function]:
        def scalar(name: str, function: Any) -> Function:
            from relbuilder.catalog.user_functions import scalar_or_table

            return scalar_or_table(function, name.upper(), False, self._dialect)

        def aggregate(name: str, function: Any) -> Function:
            from relbuilder.catalog import user_functions

            return user_functions.aggregate(function, name.upper(), self._dialect)

        found = makers(self.source.functions(), scalar) | makers(
            self.source.aggregates(), aggregate
        )
        return {name.upper(): make for name, make in found.items()}
