"""`!tables` and `!columns`, under the headings that sqlline has from JDBC."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from relbuilder.catalog import Catalog
from relbuilder.metadata_schemas import contents
from rex.errors import unknown_name

if TYPE_CHECKING:
    from relbuilder.shell.session import Session

Path = tuple[str, ...]

_WILDCARDS = {"%": ".*", "_": "."}


def _system_paths(catalog: Catalog) -> list[Path]:
    schema = catalog.metadata_schema("metadata")
    return [(*schema.path, name) for name in sorted(schema.tables)] if schema else []


def _matching(paths: list[Path], pattern: str) -> list[Path]:
    """The pattern is LIKE's, in any case, for a name with as much of its schema as it likes."""
    text = re.sub("[%*]+", "%", re.sub("[\"'`]", "", pattern)) or "%"
    for wildcards in ({}, _WILDCARDS):
        parts = "".join(wildcards.get(c) or re.escape(c) for c in text)
        name = re.compile(rf"(.*\.)?{parts}", re.IGNORECASE | re.DOTALL)
        if found := [path for path in paths if name.fullmatch(".".join(path))]:
            return found
    if "%" in text:
        return []
    raise unknown_name("table", text, [path[-1] for path in paths])


def tables(session: Session, pattern: str) -> None:
    catalog = session.db.catalog
    system = _system_paths(catalog)

    def kind(path: Path) -> str:
        with catalog.using(()):
            entry = contents.attempt(lambda: catalog.find(path)[1])
        return "SYSTEM TABLE" if path in system else contents.table_type(entry)

    paths = _matching(contents.table_paths(catalog) + system, pattern)
    rows = [(".".join(path[:-1]), path[-1], kind(path)) for path in paths]
    session.output.rows(["TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE"], rows)


def columns(session: Session, pattern: str) -> None:
    catalog, rows = session.db.catalog, []
    paths = contents.table_paths(catalog) + (_system_paths(catalog) if pattern else [])
    for path in _matching(paths, pattern):
        row = contents.row_type_of(catalog, path)
        for name, type in zip(row.names, row.types, strict=True):
            is_nullable = "YES" if type.nullable else "NO"
            rows.append((".".join(path[:-1]), path[-1], name, str(type), is_nullable))
    names = ["TABLE_SCHEM", "TABLE_NAME", "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE"]
    session.output.rows(names, rows)
