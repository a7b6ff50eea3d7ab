"""The pieces of a query in which DuckDB scans a file."""

from __future__ import annotations

import glob
from pathlib import Path

from rex import types
from rex.types import RelDataType

_TYPE_NAMES = {"VARBINARY": "BLOB", types.ZONED: "TIMESTAMPTZ"}


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str | None:
    """The path, as a pattern that matches only itself. None if DuckDB has no such pattern.

    >>> print(path_literal(Path("/it's/[2024]*.csv")))
    '/it''s/[[]2024][*].csv'
    """
    text = path.as_posix()
    # DuckDB splits a pattern at each backslash, and takes only names that are valid UTF-8.
    return None if "\\" in text or not text.isprintable() else text_literal(glob.escape(text))


def type_name(type: RelDataType) -> str:
    """DuckDB's name for a type that is neither nested nor an interval."""
    return str(type) if type.name == "DECIMAL" else _TYPE_NAMES.get(type.name, type.name)
