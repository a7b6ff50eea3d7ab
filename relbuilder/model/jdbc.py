"""The factory for a SQL database."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relbuilder.catalog import Schema, SchemaFactory
from relbuilder.model.document import Part

#: The URL alone decides the driver and the dialect, so the last two change nothing.
JDBC_KEYS = (
    *("jdbcUrl", "jdbcUser", "jdbcPassword", "jdbcSchema", "jdbcCatalog"),
    *("jdbcDriver", "sqlDialectFactory"),
)
_FILE_URL = re.compile(
    r"(?P<start>(jdbc:(sqlite|duckdb):|(sqlite|duckdb)(\+\w+)?:///)(file:)?+)(?P<path>[^:?][^?]*)"
)


class JdbcSchemaFactory(SchemaFactory):
    """Takes the keys that a schema of type `jdbc` has."""

    def create(self, name: str, operand: Mapping[str, Any]) -> Schema:
        part = Part.of(operand)
        part.allow((*JDBC_KEYS, "baseDirectory"))
        return database_at(part)


def database_at(part: Part) -> Schema:
    url = _with_whole_path(part["jdbcUrl"].text(), part.document.folder)
    schema = part["jdbcSchema"].optional_text()
    # What JDBC calls a catalog is a schema to MySQL. Elsewhere it is the database of the URL.
    if (catalog := part["jdbcCatalog"].optional_text()) and not schema:
        schema = catalog if re.match(r"(jdbc:)?(mysql|mariadb)", url) else None
    user, password = part["jdbcUser"].optional_text(), part["jdbcPassword"].optional_text()
    with part["jdbcUrl"].reporting():
        from relbuilder.adapters.databases import DatabaseSchema

        return DatabaseSchema(url, schema, user=user, password=password)


def _with_whole_path(url: str, folder: Path) -> str:
    """The file of an embedded database is relative to the model, as every path is."""
    if match := _FILE_URL.match(url):
        return f"{match['start']}{folder / os.path.expanduser(match['path'])}{url[match.end() :]}"
    return url
