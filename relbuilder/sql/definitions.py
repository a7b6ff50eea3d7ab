"""CREATE, DROP, USE and the transaction statements, which change the catalog."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any

from sqlglot import exp

from planner import construct
from planner.correlation import finished
from planner.names import unique_names
from planner.nodes import RelNode, TableModify
from planner.tables import Table, TableDescription
from relbuilder.adapters.memory import MemoryTable
from relbuilder.catalog import Catalog, Index, ModifiableSchema, Mounted, Namespace, Path, View
from relbuilder.sql import queries
from relbuilder.sql.analysis import analyze
from relbuilder.sql.scope import Scope
from relbuilder.sql.table_definition import ChangesOf, RowsOf, memory_table, new_table, positions_of
from relbuilder.sql.tables import renamed
from rex.errors import NotSupportedError, ProgrammingError, unknown_name

Entries = Callable[[Namespace], MutableMapping[str, Any]]

_ENTRIES: dict[str, Entries] = {
    "TABLE": lambda schema: schema.tables,
    "VIEW": lambda schema: schema.tables,
    "SCHEMA": lambda schema: schema.schemas,
    "INDEX": lambda schema: schema.indexes,
}


def perform(node: exp.Expr, scope: Scope, rows_of: RowsOf, changes_of: ChangesOf) -> None:
    catalog, source = scope.env.catalog, scope.source
    catalog.look_again() if isinstance(node, exp.Create | exp.Drop) else catalog.refresh()
    match node:
        case exp.Create() if node.kind in _ENTRIES:
            catalog.all_or_nothing(lambda: _create(node, scope, changes_of))
        case exp.Drop() if node.kind in _ENTRIES:
            source.only(node, "this", "tables", "kind", "exists", "cascade", "restrict")
            paths = list(map(source.path, node.args.get("tables") or [node.this]))
            catalog.all_or_nothing(lambda: _drop_all(node, paths, catalog))
        case exp.Analyze():
            analyze(node, scope, rows_of)
        case exp.Use():
            source.only(node, "this", "kind")
            catalog.default = catalog.schema(source.path(node.this)).path
            catalog.version += 1
        case exp.Transaction() | exp.Commit() | exp.Rollback():
            source.only(node)
            catalog.rollback() if isinstance(node, exp.Rollback) else catalog.commit()
        case exp.Create() | exp.Drop():
            raise source.unsupported(node, f"{node.key.upper()} {node.kind}")
        case exp.Command():
            raise source.unsupported(node, f"this form of {node.name.upper()}")
        case exp.Condition() | exp.Alias() | exp.Tuple():
            hint = "a query begins with SELECT, WITH or VALUES"
            raise ProgrammingError("syntax error: this is not a statement", hint, source.span(node))
        case _:
            raise source.unsupported(node)


def _create(node: exp.Create, scope: Scope, changes_of: ChangesOf) -> None:
    catalog, source, kind = scope.env.catalog, scope.source, node.kind or ""
    source.only(node, "this", "kind", "expression", "exists", "replace", "unique", "properties")
    for property in node.args["properties"].expressions if node.args.get("properties") else ():
        if not isinstance(property, exp.TemporaryProperty):
            raise source.unsupported(property)
    written = node.this.this if isinstance(node.this, exp.Schema) else node.this
    listed = node.this.expressions if isinstance(node.this, exp.Schema) else []
    if isinstance(written, exp.Index):
        table_path, table = catalog.find(source.path(written.args["table"]))
        schema = catalog.schema(table_path[:-1])
        name = (
            source.name(written.this) if written.this else f"{table_path[-1]}_{len(schema.indexes)}"
        )
    else:
        *path, name = source.path(written)
        schema = catalog.root if kind == "SCHEMA" and not path else catalog.schema(path)
    entries = _ENTRIES[kind](schema)
    if (
        key := catalog.key(name, entries)
        if not _is_quoted(written)
        else name
        if name in entries
        else None
    ) is not None:
        if node.args.get("exists"):
            return
        if not node.args.get("replace") or _kind_of(entries[key], kind, catalog) != kind:
            raise ProgrammingError(f'"{key}" exists already', "DROP it first, or write OR REPLACE")
    entry: object
    is_temporary = bool(node.args.get("properties"))
    keeper = None if is_temporary else _keeper(schema, key)
    if kind == "TABLE" and not is_temporary:
        _check_writable(schema, key, "write CREATE TEMPORARY TABLE for a table in memory")
    if keeper and kind in ("INDEX", "SCHEMA"):
        raise source.unsupported(node, f"CREATE {kind} in a database")
    if kind == "TABLE":
        definition, query = new_table(listed, node.expression, scope)
        path_ = (*schema.path, key or name)
        target = TableDescription(path_, definition.row_type, (), False)
        rows = changes_of(TableModify(query, target, "INSERT")) if query else None
        if keeper:
            if reference := node.this.find(exp.Reference):
                raise source.unsupported(reference, "a foreign key for a table in a database")
            with _changing(keeper, path_, catalog):
                return keeper.create_table(key or name, definition, rows)
        entry = new = memory_table(definition)
        if rows:
            new.modify(rows)
    elif kind == "VIEW":
        entry = _view(listed, node.expression, scope)
    elif kind == "INDEX":
        entry = _index(written, table, bool(node.args.get("unique")), scope)
    else:
        entry = Namespace((*schema.path, name))
    catalog.put(entries, key or name, entry)


def _keeper(schema: Namespace, name: str | None) -> ModifiableSchema | None:
    """The source that keeps the schema's tables, unless the one of that name is only here."""
    if isinstance(schema, Mounted) and isinstance(schema.source, ModifiableSchema):
        return None if name and schema.tables.is_added(name) else schema.source
    return None


def _check_writable(schema: Namespace, name: str | None, hint: str) -> None:
    """A table in memory would pass for one of the source's, and be lost with the connection."""
    if isinstance(schema, Mounted) and schema.source.is_read_only:
        if name and schema.tables.is_added(name):
            return
        raise NotSupportedError(f'the schema "{".".join(schema.path)}" is read-only', hint)


@contextlib.contextmanager
def _changing(keeper: ModifiableSchema, table: Path, catalog: Catalog) -> Iterator[None]:
    catalog.transactions.join(keeper.store)
    catalog.writes[table] += 1
    catalog.journal.altered.add(keeper)
    try:
        yield
    finally:
        keeper.changed()


def _is_quoted(name: exp.Expr) -> bool:
    """A quoted name may differ from another by its case alone."""
    last = name.parts[-1] if isinstance(name, exp.Table) else name.this
    return bool(last and last.args.get("quoted"))


def _kind_of(entry: object, kind: str, catalog: Catalog) -> str:
    if any(entry is view for view in catalog.materialized.values()):
        return "MATERIALIZED VIEW"
    return "VIEW" if isinstance(entry, View) else "TABLE" if isinstance(entry, Table) else kind


def _view(names: Sequence[exp.Expr], body: exp.Expr | None, scope: Scope) -> View:
    catalog, default = scope.env.catalog, scope.env.catalog.default
    if body is None or scope.source.parameters:
        raise ProgrammingError("a view needs AS and a query with no parameters")

    def define() -> RelNode:
        with catalog.using(default):
            rel, own = queries.query(body, scope, True)
        return finished(construct.rename(rel, unique_names(renamed(own, names, scope))))

    return View(define, define(), catalog.generation)


def _index(node: exp.Expr, table: Table | View, is_unique: bool, scope: Scope) -> Index:
    parameters = node.args["params"]
    scope.source.only(parameters, "columns", "using")
    if isinstance(table, View):
        raise ProgrammingError("a view cannot have an index")
    keys = [
        key.this if isinstance(key, exp.Ordered) else key
        for key in parameters.args.get("columns") or ()
    ]
    columns = positions_of(keys, table.row_type.names, scope)
    if is_unique:
        if not isinstance(table, MemoryTable):
            raise scope.source.unsupported(node, "a UNIQUE index on a read-only table")
        _set_unique(table, [*table.unique, columns], scope.env.catalog)
    return Index(table, columns if is_unique else None)


def _set_unique(table: MemoryTable, unique: Sequence[tuple[int, ...]], catalog: Catalog) -> None:
    catalog.transactions.join(table)
    table.set_unique(unique)
    catalog.changed()


def _drop_all(node: exp.Drop, paths: Sequence[Sequence[str]], catalog: Catalog) -> None:
    for path in paths:
        _drop(node, path, catalog)


def _drop(node: exp.Drop, path: Sequence[str], catalog: Catalog) -> None:
    kind = node.kind or ""
    found = catalog.lookup(path, _ENTRIES[kind])
    if found is None:
        if node.args.get("exists"):
            return
        raise unknown_name(kind.lower(), path[-1], _ENTRIES[kind](catalog.schema(path[:-1])))
    schema, key = found
    entries = _ENTRIES[kind](schema)
    entry = entries[key]
    if (actual := _kind_of(entry, kind, catalog)) != kind:
        raise ProgrammingError(f'"{key}" is a {actual.lower()}', f"write DROP {actual}")
    if (
        isinstance(entry, Namespace)
        and (entry.tables or entry.schemas)
        and not node.args.get("cascade")
    ):
        raise ProgrammingError(f'the schema "{key}" is not empty', "add CASCADE to drop all in it")
    if kind == "TABLE":
        _check_writable(schema, key, "drop the table with the source's own client")
    if isinstance(entry, Index) and entry.unique and isinstance(entry.table, MemoryTable):
        unique = list(entry.table.unique)
        unique.remove(entry.unique)
        _set_unique(entry.table, unique, catalog)
    for name in [name for name, index in schema.indexes.items() if index.table is entry]:
        catalog.put(schema.indexes, name, None)
    if kind == "TABLE" and (keeper := _keeper(schema, key)):
        with _changing(keeper, (*schema.path, key), catalog):
            keeper.drop_table(key)
    else:
        catalog.put(entries, key, None)
