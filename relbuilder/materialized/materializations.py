"""The materialized views of one connection."""

from __future__ import annotations

import contextlib
import datetime
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from planner.materialization import answers
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, RelNode
from planner.tracing import Step
from relbuilder.catalog import Catalog, Path
from relbuilder.materialized.computing import Computer
from relbuilder.materialized.folder import ViewFolder
from relbuilder.materialized.naming import add_view, query_of, remove_view
from relbuilder.materialized.storage import Storage
from relbuilder.materialized.using import UsableViews, expanded, resolved, unused
from relbuilder.materialized.view import Definition, MaterializedView
from rex.errors import ProgrammingError, unknown_name

if TYPE_CHECKING:
    import pyarrow

Name = str | Sequence[str]


class Materializations(Mapping[str, MaterializedView]):
    """`db.materializations`: each view by its name, with dots between the parts."""

    def __init__(
        self,
        catalog: Catalog,
        rows_of: Callable[[RelNode], pyarrow.Table],
        lock: AbstractContextManager[Any],
    ) -> None:
        self._catalog, self._lock = catalog, lock
        self.computer = Computer(catalog, rows_of)
        self._storage: Storage | None = None
        self._usable: UsableViews | None = None
        self._indexed_at = -1
        self._refreshing: MaterializedView | None = None

    def create(
        self,
        name: Name,
        query: str | RelNode,
        *,
        columns: Sequence[str] = (),
        max_staleness: datetime.timedelta | None = None,
        replace: bool = False,
        with_data: bool = True,
    ) -> MaterializedView:
        """As CREATE MATERIALIZED VIEW, for SQL or for a plan."""
        with self._current() as catalog:
            view, _ = self._defined(name, query, columns, max_staleness, replace)
            if with_data:
                self._refresh(view)
            elif self._storage:
                self._storage.save(view, None, None)
            add_view(view, catalog, undoable=self._storage is None)
            return view

    def ensure(
        self,
        name: Name,
        query: str | RelNode,
        *,
        max_staleness: datetime.timedelta | None = None,
        max_rows: int | None = None,
    ) -> MaterializedView:
        """Makes or replaces a view, unless the same one is here and fresh. No rollback undoes it.

        One that could never be used is not computed. More than `max_rows` is an OperationalError.
        """
        with self._current() as catalog:
            view, old = self._defined(name, query, (), max_staleness, True)
            core, sources = self.computer.start(view)
            if old and old.copy and old.copy.core is core and old.plan is view.plan:
                is_same = old.definition.max_staleness == max_staleness
                if is_same and not old.obstacle:
                    return old
            if max_staleness is None and (lack := sources.why_stale(None)):
                view.lack = lack
            else:
                self._refresh(view, max_rows)
            add_view(view, catalog, undoable=False)
            return view

    def adopt(
        self, name: Name, query: str, table: Path, max_staleness: datetime.timedelta | None
    ) -> MaterializedView:
        """A view whose rows someone else keeps in a table. It needs `max_staleness` to be used."""
        with self._current() as catalog:
            view, _ = self._defined(name, query, (), max_staleness, True)
            view.lack = f"someone else fills {table[-1]}, and the view has no max_staleness"
            if max_staleness is not None:
                view.copy = self.computer.taken_from(table, view)
            add_view(view, catalog, undoable=False)
            return view

    def refresh(self, name: Name) -> None:
        """Computes a view again. If that fails, its old rows stay."""
        with self._current():
            self._refresh(self._find(name))

    def drop(self, name: Name) -> None:
        with self._current():
            self.discard(self._find(name), undoable=self._storage is None)

    def discard(self, view: MaterializedView, undoable: bool = False) -> None:
        if self._storage:
            self._storage.forget(view)
        remove_view(view, self._catalog, undoable)

    def fits(self, view: MaterializedView, rel: Aggregate) -> bool:
        """Whether the rows that it has would answer an Aggregate, if they were fresh."""
        return view.copy is not None and answers(view.for_planner(self._obstacle), rel)

    def store_in(self, folder: str | os.PathLike[str]) -> None:
        """Opens the views that are in a folder, and keeps those made from now on there."""
        with self._lock:
            if self._storage or self._catalog.materialized:
                hint = "name the folder once, before any view is made"
                raise ProgrammingError("this connection has its views elsewhere already", hint)
            self._storage = Storage(ViewFolder(folder), self._catalog)
            self._catalog.on_statement.append(self._storage.synchronize)
            self._storage.synchronize()

    def __getitem__(self, name: str) -> MaterializedView:
        with self._current() as catalog:
            return catalog.materialized[catalog.key(name, catalog.materialized) or name]

    def has(self, name: Name) -> bool:
        """Whether a view is found under this name, as SQL would look for it."""
        with self._current(), contextlib.suppress(ProgrammingError):
            return self._find(name) is not None
        return False

    def __iter__(self) -> Iterator[str]:
        with self._current() as catalog:
            return iter(list(catalog.materialized))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(list(self.values()))

    def offered(self, plan: RelNode, mq: MetadataQuery, may_match: bool) -> RelNode:
        """The plan with the views that it names resolved. `mq` gets those that it may match."""
        catalog = self._catalog
        if may_match and self._indexed_at != catalog.version:
            self._usable = UsableViews(catalog.materialized.values(), self._obstacle, self._usable)
            self._indexed_at = catalog.version
        usable = self._usable if may_match else None
        mq.views = usable.index if usable else None
        return resolved(plan, catalog, self._obstacle, usable)

    def unused(self, plan: RelNode, notes: Mapping[str, str]) -> list[Step]:
        return unused(self._catalog.materialized.values(), notes, plan)

    def _obstacle(self, view: MaterializedView) -> str:
        is_old = view is self._refreshing or view.definition.max_staleness is not None
        return "a view is being refreshed" if self._refreshing and is_old else view.obstacle

    @contextlib.contextmanager
    def _current(self) -> Iterator[Catalog]:
        with self._lock:
            self._catalog.expire()
            yield self._catalog

    def _find(self, name: Name) -> MaterializedView:
        path = path_of(name)
        found = self._catalog.lookup(path, lambda schema: schema.tables)
        view = found[0].tables[found[1]] if found else None
        if not isinstance(view, MaterializedView):  # A registered table may have taken its name.
            whole = (*found[0].path, found[1]) if found else path
            view = self._catalog.materialized.get(".".join(whole))
        if not isinstance(view, MaterializedView):
            raise unknown_name("materialized view", ".".join(path), self._catalog.materialized)
        return view

    def _defined(
        self,
        name: Name,
        query: str | RelNode,
        columns: Sequence[str],
        max_staleness: datetime.timedelta | None,
        replace: bool,
    ) -> tuple[MaterializedView, MaterializedView | None]:
        """A view that is not in the catalog yet, and the one that it would replace."""
        if not isinstance(query, str | RelNode):
            raise ProgrammingError(f"a view is SQL or a plan, not a {type(query).__name__}")
        check_staleness(max_staleness)
        catalog, (*path, last) = self._catalog, path_of(name)
        schema = catalog.schema(path)
        key = catalog.key(last, schema.tables)
        old = schema.tables[key] if key else None
        if not (old is None or (replace and isinstance(old, MaterializedView))):
            raise ProgrammingError(f'"{key}" exists already', "DROP it first, or write OR REPLACE")
        sql, plan = (query, None) if isinstance(query, str) else (None, query)
        definition = Definition(
            (*schema.path, key or last),
            sql,
            catalog.dialect.name,
            catalog.default,
            tuple(columns),
            max_staleness,
        )
        view = MaterializedView(definition, query_of(definition, plan, catalog), catalog)
        expanded(view.plan, catalog, (old,) if old else ())
        return view, old

    def _refresh(self, view: MaterializedView, max_rows: int | None = None) -> None:
        catalog, self._refreshing = self._catalog, view
        catalog.version += 1  # A cached plan might read the old rows.
        try:
            copy, rows = self.computer.computed(view, max_rows)
        finally:
            self._refreshing = None
        if self._storage:
            self._storage.save(view, copy, rows)
        view.copy = copy
        catalog.version += 1


def check_staleness(max_staleness: object) -> None:
    if not (max_staleness is None or isinstance(max_staleness, datetime.timedelta)):
        raise ProgrammingError("max_staleness is a length of time", "give timedelta(hours=1)")


def path_of(name: Name) -> Path:
    path = (
        (name,) if isinstance(name, str) else tuple(name) if isinstance(name, list | tuple) else ()
    )
    if not path or not all(isinstance(part, str) and part for part in path):
        raise ProgrammingError(f"{name!r} is not the name of a view")
    return path
