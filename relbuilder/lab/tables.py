"""The tables and their columns, as the page lists them beside the editor."""

from __future__ import annotations

from collections.abc import Sequence

from relbuilder.algebra import name_text
from relbuilder.connection import Connection
from relbuilder.lab.messages import Json, error_json
from relbuilder.metadata_schemas import contents
from relbuilder.sql_writer.dialects import dialect_named
from rex.errors import Error
from rex.text import quoted

#: Finding the columns may take a request to a server, so further tables are only named.
_MAX_DESCRIBED = 200


def tables_json(db: Connection) -> list[Json]:
    described = []
    for number, path in enumerate(contents.table_paths(db.catalog, by_name=False)):
        is_default = path[:-1] == db.catalog.default
        table = _named(db, path[-1:] if is_default else path)
        try:
            table["columns"] = _columns(db, path) if number < _MAX_DESCRIBED else []
        except Error as error:
            table["error"] = error_json(error)
        described.append(table)
    return described


def _columns(db: Connection, path: tuple[str, ...]) -> list[Json]:
    row = contents.row_type_of(db.catalog, path)
    with db.catalog.using(()):
        key = next(iter(getattr(db.catalog.find(path)[1], "keys", ())), ())
    return [
        {**_named(db, [name]), "type": type.full_text, "is_key": position in key}
        for position, (name, type) in enumerate(zip(row.names, row.types, strict=True))
    ]


def _named(db: Connection, path: Sequence[str]) -> Json:
    """With the quotes, if any, that each language needs."""
    in_sql = quoted if db.dialect.is_calcite else dialect_named(db.dialect.name).quoted
    written = {"algebra": ".".join(map(name_text, path)), "sql": ".".join(map(in_sql, path))}
    return {"name": ".".join(path), "written": written}
