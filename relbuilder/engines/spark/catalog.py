"""Spark's catalog as a schema."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from planner.tables import Table
from relbuilder.adapters.modifiable import Changes, ModifiableTable, TableDefinition
from relbuilder.catalog import ModifiableSchema, Schema
from relbuilder.engines.spark import writes
from relbuilder.engines.spark.errors import translated
from relbuilder.engines.spark.tables import SparkTable
from rex.errors import NotSupportedError
from rex.text import quoted

if TYPE_CHECKING:
    from relbuilder.engines.spark.engine import SparkEngine

T = TypeVar("T")


class _Lazy(Mapping[str, T]):
    def __init__(self, names: list[str], make: Callable[[str], T]) -> None:
        self._names, self._make = dict.fromkeys(names), make

    def __getitem__(self, name: str) -> T:
        if name not in self._names:
            raise KeyError(name)
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class CatalogTable(SparkTable, ModifiableTable):
    def __init__(self, engine: SparkEngine, name: str) -> None:
        super().__init__(engine, name, lambda session: session.spark.table(name))

    def modify(self, changes: Changes) -> int:
        if changes.plan.operation != "INSERT":
            problem = f"a table of Spark takes no {changes.plan.operation}"
            raise NotSupportedError(problem, "write its new rows with CREATE OR REPLACE TABLE")
        count = writes.insert(self.engine, self.name, changes)
        self.engine.estimates.pop(self.name, None)
        with translated():
            # The user's session may remember which files the table had.
            self.engine.session.spark.catalog.refreshTable(self.name)
        return count


class SparkSchema(ModifiableSchema):
    """A database. At the top it is the current one, with the temporary views and the databases."""

    #: The user changes it through the session, and nothing tells us.
    is_cached = False

    def __init__(self, engine: SparkEngine, path: tuple[str, ...] = ()) -> None:
        self._engine, self._path = engine, path
        self._below = functools.cache(lambda name: SparkSchema(engine, (*path, name)))

    def tables(self) -> Mapping[str, Table]:
        found = self._ask(f"SHOW TABLES IN {self._name()}" if self._path else "SHOW TABLES")
        names = [name for _, name, is_temporary in found if not (is_temporary and self._path)]
        return _Lazy(names, lambda name: CatalogTable(self._engine, self._name(name)))

    def schemas(self) -> Mapping[str, Schema]:
        if self._path:
            return {}
        return _Lazy([name.strip("`") for (name,) in self._ask("SHOW NAMESPACES")], self._below)

    def create_table(self, name: str, definition: TableDefinition, rows: Changes | None) -> None:
        if name not in self.tables():
            return writes.create(self._engine, self._name(name), definition, rows)
        # The old table stays until the new one is whole, which may be made of it.
        new = self._name(f"relbuilder_{uuid.uuid4().hex}")
        writes.create(self._engine, new, definition, rows)
        try:
            self.drop_table(name)
        except BaseException:
            self._ask(f"DROP TABLE {new}")
            raise
        self._ask(f"ALTER TABLE {new} RENAME TO {self._name(name)}")

    def drop_table(self, name: str) -> None:
        self._ask(f"DROP TABLE {self._name(name)}")
        self._engine.estimates.pop(self._name(name), None)

    def _name(self, *last: str) -> str:
        names = (*self._path, *last)
        if odd := [name for name in names if "${" in name]:
            raise NotSupportedError(f"Spark would read a setting into the name {odd[0]!r}")
        return ".".join(quoted(name, "`") for name in names)

    def _ask(self, statement: str) -> list[Any]:
        with translated():
            return list(self._engine.session.spark.sql(statement).collect())
