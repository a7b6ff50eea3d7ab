"""The path of a file: as users give it, in errors, and in DuckDB's SQL."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator
from pathlib import Path

from rex.duckdb_sql.names import text_literal
from rex.errors import OperationalError, ProgrammingError


def absolute(path: str | os.PathLike[str]) -> Path:
    """A path that survives a change of the working directory."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise ProgrammingError(f"{path!r:.60} is not the path of a file")
    return Path(os.path.expanduser(path)).absolute()


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the system's refusal to read a file or folder into an error of our own."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OperationalError(f"cannot read {error.filename or path}: {reason}") from None


def path_literal(path: Path) -> str | None:
    """The path, as a pattern that matches only itself. None if DuckDB has no such pattern.

    >>> print(path_literal(Path("/it's/[2024]*.csv")))
    '/it''s/[[]2024][*].csv'
    """
    text = path.as_posix()
    # DuckDB splits a pattern at each backslash, and takes only names that are valid UTF-8.
    return None if "\\" in text or not text.isprintable() else text_literal(glob.escape(text))
