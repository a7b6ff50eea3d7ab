"""Finding the factory that a model names: ours, an installed package's, or by its import path."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from planner.tables import Table
from relbuilder.catalog import Schema, SchemaFactory, TableFactory
from relbuilder.model.document import Part
from relbuilder.model.imports import imported, not_found
from rex.errors import Error, NotSupportedError, ProgrammingError

ENTRY_POINTS = "relbuilder.factories"

_CALCITE = "org.apache.calcite"
_STORES = "relbuilder.model.stores"
#: Each is imported when a model first names it.
BUILT_IN = {
    "rows": "relbuilder.model.rows:RowsTableFactory",
    "file": "relbuilder.model.files:FileTableFactory",
    "stream": "relbuilder.streams.factory:FileStreamFactory",
    "folder": "relbuilder.model.files:FolderSchemaFactory",
    "jdbc": "relbuilder.model.jdbc:JdbcSchemaFactory",
    "elasticsearch": f"{_STORES}:search",
    "opensearch": f"{_STORES}:search",
    "mongodb": f"{_STORES}:mongodb",
    "redis": f"{_STORES}:redis",
    f"{_CALCITE}.adapter.elasticsearch.ElasticsearchSchemaFactory": f"{_STORES}:calcite_search",
    f"{_CALCITE}.adapter.mongodb.MongoSchemaFactory": f"{_STORES}:calcite_mongodb",
    f"{_CALCITE}.adapter.redis.RedisSchemaFactory": f"{_STORES}:redis",
    f"{_CALCITE}.adapter.redis.RedisTableFactory": f"{_STORES}:calcite_redis_table",
    f"{_CALCITE}.adapter.csv.CsvSchemaFactory": "relbuilder.model.files:CsvSchemaFactory",
    f"{_CALCITE}.adapter.csv.CsvStreamTableFactory": "relbuilder.streams.factory:CsvStreamFactory",
    f"{_CALCITE}.adapter.csv.CsvTableFactory": "relbuilder.model.files:CsvTableFactory",
    f"{_CALCITE}.adapter.file.CsvTableFactory": "relbuilder.model.files:CsvTableFactory",
    f"{_CALCITE}.adapter.file.FileSchemaFactory": "relbuilder.model.files:CsvSchemaFactory",
    f"{_CALCITE}.adapter.jdbc.JdbcSchema$Factory": "relbuilder.model.jdbc:JdbcSchemaFactory",
    f"{_CALCITE}.schema.impl.AbstractSchema$Factory": "relbuilder.model.factories:empty_schema",
}

Create = Callable[[str, Mapping[str, Any]], Any]


def empty_schema(name: str, operand: Mapping[str, Any]) -> Schema:
    return Schema()


def factory_at(part: Part, kind: type[SchemaFactory | TableFactory]) -> Create:
    """The `create` of the factory there. A model that is a dict may hold the factory itself."""
    with part.reporting():
        found = part.required().written
        if not callable(found) and not hasattr(found, "create"):
            found = _named(part.text(), part.document.folder)
        other = TableFactory if kind is SchemaFactory else SchemaFactory
        its_class = found if isinstance(found, type) else type(found)
        is_other = issubclass(its_class, other | Schema | Table) and not issubclass(its_class, kind)
        if isinstance(found, type) and not is_other:
            found = found()
        create: Create = getattr(found, "create", found)
        if is_other or not callable(create):
            hint = "name a subclass of it, or a function of a name and an operand"
            raise ProgrammingError(f"{its_class.__name__} is not a {kind.__name__}", hint)
        return create


def _named(name: str, folder: Path) -> Any:
    if path := BUILT_IN.get(name.removesuffix("#INSTANCE")):
        return imported(path, folder)
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINTS)
    if name in installed.names:
        return installed[name].load()
    is_path = ("." in name or ":" in name) and not name.startswith(_CALCITE)
    if is_path and (found := imported(name, folder)) is not None:
        return found
    raise _unknown(name, [*BUILT_IN, *installed.names])


def _unknown(name: str, known: list[str]) -> Error:
    # Calcite's names all begin alike, so only their ends tell a slip from another adapter.
    ends = {each.rpartition(".")[2].lower(): each for each in reversed(known)}
    if near := difflib.get_close_matches(name.rpartition(".")[2].lower(), ends, 1, 0.87):
        return ProgrammingError(f'no factory "{name}"', f'did you mean "{ends[near[0]]}"?')
    if name.startswith(_CALCITE):
        hint = "write the adapter in Python, and name it by its import path"
        return NotSupportedError(f"Calcite's factory {name} has no counterpart here", hint)
    return not_found("factory", name)
