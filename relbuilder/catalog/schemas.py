"""What a source of tables implements, to be registered or named in a model."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from planner.nodes import RelNode
from planner.tables import Table
from relbuilder.adapters.modifiable import Changes, Store, TableDefinition


class Schema:
    """Tables, views, functions and sub-schemas, by name. Override the methods that you need.

    Each is called when one of its names is first needed, and again only after a change. It may
    give a lazy `Mapping`: a value is asked for only when a query uses it.
    """

    #: If False, it is read afresh for each statement, as a source that others change must be.
    is_cached = True
    #: If True, CREATE TABLE and DROP TABLE are refused. Otherwise they act in memory.
    is_read_only = False
    _changes = 0

    def tables(self) -> Mapping[str, Any]:
        """Each is a `Table`, or anything else that `db.register` takes."""
        return {}

    def views(self) -> Mapping[str, str | RelNode]:
        """Each is a plan, or SQL whose names are looked for in this schema first."""
        return {}

    def functions(self) -> Mapping[str, Callable[..., Any]]:
        """Scalar and table functions, as `db.register_function` takes them."""
        return {}

    def aggregates(self) -> Mapping[str, Callable[..., Any]]:
        """Aggregate functions, as `db.register_aggregate` takes them."""
        return {}

    def schemas(self) -> Mapping[str, Schema]:
        """Its sub-schemas, by name."""
        return {}

    @property
    def version(self) -> Hashable:
        """Read before each statement, so it must be quick. A new value means a change."""
        return self._changes

    def changed(self) -> None:
        """Has every connection read the schema afresh, and drop its cached plans."""
        self._changes += 1

    def look_again(self) -> None:
        """A name was not found, or all are to be listed. Call `changed` if there are new ones."""

    def close(self) -> None:
        """Frees what it holds. It is called when a connection that has the schema is closed."""


class ModifiableSchema(Schema, abc.ABC):
    """A schema whose source takes CREATE TABLE and DROP TABLE. It is read afresh after each."""

    #: What undoes them. With None, each statement is final once it has run.
    store: Store | None = None

    @abc.abstractmethod
    def create_table(self, name: str, definition: TableDefinition, rows: Changes | None) -> None:
        """Makes a table, with the `rows` of AS. They may read a table that it replaces."""

    @abc.abstractmethod
    def drop_table(self, name: str) -> None:
        """Removes a table and its rows."""


class SchemaFactory(abc.ABC):
    """Makes a schema of type `custom` in a model."""

    @abc.abstractmethod
    def create(self, name: str, operand: Mapping[str, Any]) -> Schema:
        """`operand` is as the model has it, with `baseDirectory` for the model's own folder."""


class TableFactory(abc.ABC):
    """Makes a table of type `custom` in a model."""

    @abc.abstractmethod
    def create(self, name: str, operand: Mapping[str, Any]) -> Table:
        """`operand` is as the model has it, with `baseDirectory` for the model's own folder."""
