"""Finding things by name, and changing what names mean."""

from __future__ import annotations

import contextlib
import functools
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from planner.names import matching
from planner.nodes import RelNode, TableModify, TableScan
from planner.tables import Statistics, Table, TableDescription
from relbuilder.catalog.journal import Journal
from relbuilder.catalog.namespaces import Mounted, Namespace, Path, View
from relbuilder.catalog.schemas import Schema
from relbuilder.catalog.statistics import GivenStatistics
from relbuilder.catalog.transactions import Transactions
from relbuilder.dialects import Dialect
from relbuilder.engines.cancellation import holding_ctrl_c
from rex.errors import ProgrammingError, unknown_name
from rex.functions.table import Function
from rex.traversal import postorder

if TYPE_CHECKING:
    from relbuilder.materialized import MaterializedView

T = TypeVar("T")

#: A scan that stays alive keeps the facts that have been proved of it.
_scan_of = functools.lru_cache(maxsize=512)(TableScan)


class Catalog:
    """A tree of schemas. A name is looked for in the default schema, then in those around it."""

    def __init__(self, dialect: Dialect) -> None:
        self.root = Namespace(())
        self.default: Path = ()
        #: Changes whenever a name may have come to mean something else.
        self.version = 0
        #: Changes when something that existed is dropped, replaced or altered.
        self.generation = 0
        self.dialect, self._mounted = dialect, list[Mounted]()
        #: The materialized views, by their full names with dots.
        self.materialized: dict[str, MaterializedView] = {}
        #: How often each table has been written to. Some sources do not show that themselves.
        self.writes = Counter[Path]()
        #: What else must be brought up to date when a statement begins.
        self.on_statement: list[Callable[[], None]] = []
        self._metadata_schemas: dict[str, Namespace] = {}
        self._statistics = GivenStatistics()
        self.journal, self.transactions = Journal(), Transactions()

    def key(self, name: str, entries: Mapping[str, object]) -> str | None:
        """The spelling under which `entries` has that name."""
        if name in entries:
            return name
        names = list(entries)
        found = [names[i] for i in matching(name, names, self.dialect.ignores_case)]
        if len(found) > 1:
            raise ProgrammingError(f'"{name}" could be {" or ".join(found)}', "spell it exactly")
        return found[0] if found else None

    def _descend(self, path: Sequence[str]) -> Namespace | None:
        schema = self.root
        for name in path:
            if (key := self.key(name, schema.schemas)) is None:
                return self.metadata_schema(name) if len(path) == 1 else None
            schema = schema.schemas[key]
        return schema

    def metadata_schema(self, name: str) -> Namespace | None:
        """One of those that list the catalog. They are outside its tree, and made on first use."""
        if (name := name.lower()) not in ("metadata", "information_schema"):
            return None
        if name not in self._metadata_schemas:
            from relbuilder.metadata_schemas import metadata_schema

            self._metadata_schemas[name] = metadata_schema(name, self, self.dialect)
        return self._metadata_schemas[name]

    def _candidates(self, path: Sequence[str]) -> Iterable[Namespace]:
        if not path and not self.default:
            return [self.root]
        starts = (self.default[:length] for length in range(len(self.default), -1, -1))
        return filter(None, (self._descend((*start, *path)) for start in starts))

    @property
    def functions(self) -> Mapping[str, Function]:
        """The users' functions that need no schema before their name."""
        if not self.default:
            return self.root.functions
        return ChainMap(*(schema.functions for schema in self._candidates(())))

    def mount(self, path: Sequence[str], source: Schema) -> Mounted:
        """Adds or replaces a schema."""
        parent = self.schema(path[:-1]) if path[:-1] else self.root
        name = self.key(path[-1], parent.schemas) or path[-1]
        schema = Mounted((*parent.path, name), source, self.dialect, self.plan_view)
        self.put(parent.schemas, name, schema, undoable=False)
        self._mounted.append(schema)
        return schema

    def sources(self) -> list[Schema]:
        """The schemas that have been mounted, and those of their sub-schemas that are in use."""
        return [schema.source for mounted in self._mounted for schema in mounted.opened()]

    def expire(self) -> None:
        """A statement begins, so the schemas that are not to be cached must be read afresh."""
        for mounted in self._mounted:
            if not mounted.is_cached:
                mounted.expire()
        for update in self.on_statement:
            update()

    def refresh(self) -> None:
        """Notices the schemas that have changed."""
        for mounted in self._mounted:
            for schema in mounted.opened():
                if schema.refresh():
                    self.changed()

    def look_again(self) -> None:
        """Has the sources look for names that others have added or removed."""
        for source in self.sources():
            source.look_again()
        self.refresh()

    @contextlib.contextmanager
    def using(self, default: Path) -> Iterator[None]:
        """The names in a view mean what they do where it was made."""
        current, self.default = self.default, default
        try:
            yield
        finally:
            self.default = current

    def plan_view(self, sql: str, schema: Path, dialect: Dialect | None = None) -> RelNode:
        from relbuilder.sql import parse_one

        statement = parse_one(sql, dialect or self.dialect)
        with self.using(schema):
            plan = statement.plan(self)
        if statement.parameter_count or statement.explain or isinstance(plan, TableModify):
            raise ProgrammingError("a view is a query with no parameters", at=statement.start)
        return plan

    def schema(self, path: Sequence[str]) -> Namespace:
        for schema in self._candidates(path):
            return schema
        known = [name for schema in self._candidates(path[:-1]) for name in schema.schemas]
        raise unknown_name("schema", ".".join(path), known)

    def lookup(
        self, path: Sequence[str], entries: Callable[[Namespace], Mapping[str, T]]
    ) -> tuple[Namespace, str] | None:
        """The schema that has the name among its `entries`, and its spelling there."""
        for schema in self._candidates(path[:-1]):
            if (key := self.key(path[-1], entries(schema))) is not None:
                return schema, key
        return None

    def find(self, path: Sequence[str]) -> tuple[Path, Table | View]:
        """A table or view, and its full name."""
        self.refresh()
        if not (found := self.lookup(path, lambda schema: schema.tables)):
            self.look_again()
            found = self.lookup(path, lambda schema: schema.tables)
        if found:
            schema, key = found
            return (*schema.path, key), schema.tables[key]
        schema = self.schema(path[:-1])
        error = unknown_name("table", path[-1], schema.tables, ".".join(path[:-1]))
        if not error.hint and schema.path and (below := sorted(schema.schemas)):
            error.hint = f"put its schema in front: {', '.join(below[:8])}"
        error.hint = error.hint or "add one with register() or CREATE TABLE"
        raise error

    def scan(self, path: Sequence[str]) -> tuple[Path, RelNode]:
        """The full name of a table or view, and the finished plan that reads it."""
        name, found = self.find(path)
        if isinstance(found, Table):
            return name, _scan_of(TableDescription(name, found.row_type, found.keys, False))
        return name, self.plan_of(found, name)

    def plan_of(self, view: View, name: Path) -> RelNode:
        if view.plan is None or view.generation != self.generation:
            if view.is_expanding:
                raise ProgrammingError(f'the view "{name[-1]}" is defined in terms of itself')
            view.is_expanding = True
            try:
                view.plan, view.generation = view.define(), self.generation
            finally:
                view.is_expanding = False
        return view.plan

    def table(self, description: TableDescription) -> Table:
        """The table that a plan describes, which must still have those columns and keys."""
        *path, name = description.name
        if type(description) is not TableDescription:
            # The stored rows of a materialized view.
            if view := self.materialized.get(".".join(description.name)):
                return view.stored_table(description)
            raise ProgrammingError(f'no materialized view "{name}"', "make the plan again")
        schema = self._descend(path)
        table = schema.tables.get(name) if schema else None
        if not isinstance(table, Table):
            hint = "run the plan on a connection that has it"
            raise ProgrammingError(f'no table "{".".join(description.name)}"', hint)
        row_type, described = table.row_type, description.row_type
        if described is row_type and description.keys == table.keys:
            return table
        if not described.admits(row_type) or not set(description.keys) <= set(table.keys):
            self.changed()
            raise ProgrammingError(
                f'the table "{name}" has changed since this plan was made: it was {described} '
                f"with keys {list(description.keys)}, and is {row_type} with {list(table.keys)}",
                "make the plan again",
            )
        return table

    def statistics(self, description: TableDescription) -> Statistics:
        if description.is_transient:
            return Statistics()
        return self._statistics.of(description.name, self.table(description))

    def set_statistics(self, path: Sequence[str], statistics: Statistics) -> None:
        name, table = self.find(path)
        if not isinstance(table, Table):
            raise ProgrammingError(f'"{name[-1]}" is a view, and has no statistics of its own')
        self._statistics.give(name, table, statistics)
        self.version += 1

    def table_names(self) -> list[Path]:
        schemas = postorder([self.root], lambda schema: schema.schemas.values())
        entries = (
            (*s.path, name) for s in schemas for name, x in s.tables.items() if isinstance(x, Table)
        )
        return list(entries)

    def changed(self) -> None:
        self.version += 1
        self.generation += 1

    def put(
        self, entries: MutableMapping[str, T], name: str, entry: T | None, undoable: bool = True
    ) -> None:
        """Adds, replaces or, with None, removes an entry of a schema."""
        old = entries.pop(name, None)
        if entry is not None:
            entries[name] = entry
        if undoable:
            self.journal.record(entries, name, old)
        else:
            self.journal.make_final(entries, name)
        self.version += 1
        self.generation += old is not None

    def all_or_nothing(self, work: Callable[[], T]) -> T:
        """Undoes the changes of `work`, and only those, if it ends with an error."""

        def undoably() -> T:
            try:
                return self.transactions.level(work)
            except BaseException:
                self._undo()
                raise

        return self.journal.level(undoably)

    @holding_ctrl_c()
    def commit(self) -> None:
        try:
            self.transactions.commit()
        except BaseException:
            self.rollback()
            raise
        self.journal.commit()

    @holding_ctrl_c()
    def rollback(self) -> None:
        self._undo()
        self.transactions.rollback()

    def _undo(self) -> None:
        self.writes.update(self.writes.keys())
        self.journal.undo()
        self.changed()
