"""How a query in which DuckDB scans a file names that file."""

from __future__ import annotations

import glob
from pathlib import Path

from rex.duckdb_sql.names import text_literal


def path_literal(path: Path) -> str | None:
    """The path, as a pattern that matches only itself. None if DuckDB has no such pattern.

    >>> print(path_literal(Path("/it's/[2024]*.csv")))
    '/it''s/[[]2024][*].csv'
    """
    text = path.as_posix()
    # DuckDB splits a pattern at each backslash, and takes only names that are valid UTF-8.
    return None if "\\" in text or not text.isprintable() else text_literal(glob.escape(text))
