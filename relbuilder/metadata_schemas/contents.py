"""What a catalog holds at one moment. Whatever cannot be read is passed over."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from planner.nodes import RelNode
from planner.tables import Table
from relbuilder.catalog import Catalog, Namespace, View
from rex.types import RelDataType

T = TypeVar("T")


def attempt(action: Callable[[], T]) -> T | None:
    """None if it fails. A query of that very table reports why, and a user's may raise anything."""
    with contextlib.suppress(Exception):
        return action()
    return None


def table_type(entry: Table | View | None) -> str:
    """JDBC's word for it. A table that stands for something else has a `table_type` to say so."""
    if isinstance(entry, View):
        return "VIEW"
    return attempt(lambda: getattr(entry, "table_type", None)) or "TABLE"


class Listed(NamedTuple):
    """A table or a view. Reading it asks nothing more of the catalog."""

    schema: str
    name: str
    #: None if its source could not make it.
    entry: Table | View | None
    #: Of a view that could be planned.
    plan: RelNode | None = None

    def columns(self) -> list[tuple[int, str, RelDataType]]:
        """The position, from 1, name and type of each."""
        source = self.entry if isinstance(self.entry, Table) else self.plan
        row_type = attempt(lambda: source.row_type) if source is not None else None
        fields = zip(row_type.names, row_type.types, strict=True) if row_type else ()
        return [(position, *field) for position, field in enumerate(fields, 1)]


def schemas(catalog: Catalog) -> Iterator[Namespace]:
    """The root first, and each schema before those in it."""
    pending = [catalog.root]
    while pending:
        yield (schema := pending.pop())
        pending += reversed([below for below in _entries(schema.schemas).values() if below])


def table_paths(catalog: Catalog, *, by_name: bool = True) -> list[tuple[str, ...]]:
    """Every table and view. None is opened, and a source that is down is passed over."""
    catalog.refresh()
    return [(*x.path, name) for x in schemas(catalog) for name in _names(x.tables, by_name)]


def row_type_of(catalog: Catalog, path: tuple[str, ...]) -> RelDataType:
    """That of the table or view with this whole path. Unlike the rest, it reports a failure."""
    with catalog.using(()):
        return catalog.scan(path)[1].row_type


def tables(catalog: Catalog, schema: Namespace, plans_views: bool) -> Iterator[Listed]:
    def plan(name: str) -> RelNode | None:
        with catalog.using(()):
            return attempt(lambda: catalog.scan((*schema.path, name))[1])

    for name, entry in _entries(schema.tables).items():
        is_planned = plans_views and isinstance(entry, View)
        yield Listed(".".join(schema.path), name, entry, plan(name) if is_planned else None)


def _entries(entries: Mapping[str, T]) -> dict[str, T | None]:
    def entry(name: str) -> T | None:
        return attempt(lambda: entries[name])

    return {name: entry(name) for name in _names(entries)}


def _names(entries: Mapping[str, object], by_name: bool = True) -> list[str]:
    return attempt(lambda: sorted(entries) if by_name else list(entries)) or []
