"""Filling a connection's catalog from a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from planner import construct
from planner.correlation import finished
from planner.nodes import RelNode
from planner.tables import Table
from relbuilder.adapters import table_of
from relbuilder.catalog import Mounted, Namespace, Path, Schema, SchemaFactory, TableFactory, View
from relbuilder.model.columns import declared_columns
from relbuilder.model.document import Operand, Part
from relbuilder.model.factories import factory_at
from relbuilder.model.jdbc import JDBC_KEYS, database_at
from relbuilder.model.recognition import MODEL_KEYS
from rex.errors import NotSupportedError

if TYPE_CHECKING:
    from relbuilder.connection import Connection

_SCHEMA_KEYS = (
    *("name", "type", "path", "cache", "tables", "functions", "schemas"),
    *("materializations", "lattices", "autoLattice", "types"),
)
_SCHEMA_TYPES = {"map": (), "custom": ("factory", "operand"), "jdbc": JDBC_KEYS}
_TABLE_KEYS = ("name", "type", "columns", "stream")
_TABLE_TYPES = {"custom": ("factory", "operand"), "view": ("sql", "path", "modifiable")}


class Loader:
    def __init__(self, db: Connection) -> None:
        self._db, self._catalog = db, db.catalog
        self._loaded: list[tuple[Part, Namespace]] = []

    def load(self, model: Part) -> None:
        model.required().allow((*MODEL_KEYS, "$schema"))
        self._db.passwords = model.document.secrets.passwords
        if model["version"] and str(model["version"].written) not in ("1.0", "1"):
            raise model["version"].error("the only version is 1.0")
        _refuse(model["types"])
        for part in _named(model["schemas"], "schemas"):
            self._add_schema(part, ())
        for part, schema in self._loaded:
            self._follow_path(part["path"], schema)
        if folder := model["materializationFolder"]:
            with folder.reporting():
                self._db.materializations.store_in(folder.path())
        for part, schema in self._loaded:
            self._add_stored_rows(part, schema)
            _refuse(part["types"])
        self.use(model["defaultSchema"])

    def use(self, name: Part) -> None:
        """Makes that schema the default, if there is a name."""
        if name.written:
            with self._catalog.using(()):
                default = self._schema_at(name).path
            self._catalog.default = default

    def _schema_at(self, part: Part) -> Namespace:
        with part.reporting():
            names = part.texts()
            if len(names) == 1 and not self._catalog.key(names[0], self._catalog.root.schemas):
                names = names[0].split(".")
            return self._catalog.schema(names)

    def _add_schema(self, part: Part, parent: Path) -> None:
        kind, name = _kind(part, _SCHEMA_TYPES, _SCHEMA_KEYS, "map"), part["name"].text()
        with part.reporting():
            if other := self._catalog.key(name, self._catalog.schema(parent).schemas):
                raise part["name"].error(f'there is a schema "{other}" already')
            if kind == "custom":
                source = factory_at(part["factory"], SchemaFactory)(name, Operand(part["operand"]))
            else:
                source = database_at(part) if kind == "jdbc" else Schema()
            if not isinstance(source, Schema):
                raise part["factory"].error(f"it made a {type(source).__name__}, not a Schema")
            schema = self._catalog.mount((*parent, name), source)
        schema.is_cached = part["cache"].flag(True)
        self._loaded.append((part, schema))
        for table in _named(part["tables"], "tables"):
            schema.tables[table["name"].text()] = self._table(table, schema)
        self._add_functions(part["functions"], schema)
        for below in _named(part["schemas"], "schemas"):
            self._add_schema(below, schema.path)

    def _table(self, part: Part, schema: Mounted) -> Table | View:
        kind = _kind(part, _TABLE_TYPES, _TABLE_KEYS, "custom")
        is_stream = _is_stream(part["stream"])
        if kind == "view":
            return self._view(part, schema)
        create = factory_at(part["factory"], TableFactory)
        with part.reporting():
            operand = Operand(part["operand"], columns=part["columns"])
            operand.schema = schema.source
            table = create(part["name"].text(), operand)
            if table is None or isinstance(table, Schema):
                raise part["factory"].error(f"it made a {type(table).__name__}, not a Table")
            table = table_of(table)
            if is_stream and not getattr(table, "is_stream", False):
                raise part["stream"].error("this factory makes a table, not a stream")
        return table

    def _view(self, part: Part, schema: Namespace) -> View:
        """It is planned when it is first used, so it may read what the model declares after it."""
        sql = part["sql"].sql()
        columns = declared_columns(part["columns"])
        if part["modifiable"].flag(False):
            hint = "write to the table itself"
            raise part["modifiable"].located(NotSupportedError("views are read-only", hint))
        if any(column.type for column in columns):
            raise part["columns"].error("a view's columns take no types", "use CAST in its SQL")

        def define() -> RelNode:
            with self._catalog.using(()):
                home = self._schema_at(part["path"]) if part["path"] else schema
            with part["sql"].reporting():
                plan = self._catalog.plan_view(sql, home.path)
            if columns and len(columns) != plan.width:
                problem = f"the query has {plan.width} column(s), not {len(columns)}"
                raise part["columns"].error(problem)
            return finished(construct.rename(plan, [x.name for x in columns])) if columns else plan

        return View(define, sql="\n".join(str(line.written or "") for line in part["sql"].lines()))

    def _add_functions(self, parts: Part, schema: Mounted) -> None:
        declared = set()
        for part in parts.items():
            from relbuilder.model.functions import functions_at

            for function in functions_at(part, self._db.dialect):
                if function.name in declared:
                    raise part.error(f"there are two functions {function.name}", "rename one")
                declared.add(function.name)
                schema.functions[function.name] = function

    def _follow_path(self, path: Part, schema: Namespace) -> None:
        """The functions of the schemas on the path need no prefix here. The first one wins."""
        for step in path.items():
            for name, function in list(self._schema_at(step).functions.items()):
                schema.functions.setdefault(name, function)

    def _add_stored_rows(self, part: Part, schema: Namespace) -> None:
        """These read tables, so they come last. Few models have them, or need their imports."""
        with self._catalog.using(schema.path):
            if (views := part["materializations"]).written:
                from relbuilder.model.materializations import add_materializations

                with views.reporting():
                    add_materializations(self._db, schema, views)
            if (lattices := part["lattices"]).written:
                from relbuilder.model.lattices import add_lattices

                with lattices.reporting():
                    add_lattices(self._db, schema, lattices)
            with part["autoLattice"].reporting():
                if part["autoLattice"].written and part["autoLattice"].flag(False):
                    self._db.lattices.infer()


def _refuse(part: Part) -> None:
    if part.written:
        raise part.located(NotSupportedError(f'"{part.steps[-1]}" is not supported', "remove it"))


def _named(parts: Part, kind: str) -> list[Part]:
    found: dict[str, Part] = {}
    for part in parts.items():
        if not part["name"]:
            part.allow(_ALL_KEYS)  # It is more likely misspelt than left out.
        if found.setdefault(name := part["name"].text(), part) is not part:
            raise part["name"].error(f'there are two {kind} "{name}"')
    return list(found.values())


_ALL_KEYS = [
    *_SCHEMA_KEYS,
    *_TABLE_KEYS,
    *(key for keys in (*_SCHEMA_TYPES.values(), *_TABLE_TYPES.values()) for key in keys),
]


def _kind(
    part: Part, kinds: Mapping[str, tuple[str, ...]], common: tuple[str, ...], default: str
) -> str:
    """Its `type`, or else the one that its keys belong to. No other type's key may be there."""
    owners = {key: kind for kind, keys in kinds.items() for key in keys}
    part.allow([*common, *owners])
    given = [key for key in part.names() if key in owners]
    kind = part["type"].choice(kinds, owners[given[0]] if given else default)
    for key in given:
        if owners[key] != kind:
            raise part[key].error(f'"{key}" goes with the type "{owners[key]}", not "{kind}"')
    return kind


def _is_stream(part: Part) -> bool:
    if isinstance(part.written, Mapping):
        part.allow(("stream", "history"))
        part["history"].flag(False)
        return part["stream"].flag(True)
    return part.flag(False)
