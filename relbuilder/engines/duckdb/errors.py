"""DuckDB's exceptions, as ours."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from rex.errors import DataError, Error, InternalError, OperationalError
from rex.functions.arithmetic import division_by_zero

_KIND = re.compile(r"\b([A-Z][A-Za-z]*(?: [A-Za-z]+){0,2}?) Error: ")
# What DuckDB adds to a message about the SQL and the settings, neither of which users have seen.
_ASIDE = re.compile(r"\s*(\n\s*LINE \d+:|Use TRY\(|when casting from source column).*", re.DOTALL)
_BAD_VALUES = {"Conversion", "Out of Range", "Invalid Input", "Divide by Zero", "Decimal"}
_SURROUNDINGS = {"IO", "Out of Memory", "Permission", "INTERRUPT", "Connection", "HTTP"}
_MAX_SQL = 4000


@contextlib.contextmanager
def translated(sql: str = "") -> Iterator[None]:
    """Lets only our own errors, and KeyboardInterrupt, out of a call of DuckDB."""
    import duckdb

    try:
        yield
    except (duckdb.Error, OSError, MemoryError, RuntimeError) as error:
        raise _ours(error, sql) from error
    except UnicodeDecodeError as error:
        # DuckDB cuts a value that it quotes at any byte, and then cannot read its own message.
        raise _ours(RuntimeError(error.object.decode(errors="replace")), sql) from error


def _ours(error: Exception, sql: str) -> Error:
    # An error in the middle of a stream comes wrapped in others, so the last kind is the true one.
    *kinds, message = _split(str(error))
    kind = kinds[-1] if kinds else ""
    message = _ASIDE.sub("", message)
    if message.startswith("Division by zero"):
        return division_by_zero()
    if kind in _BAD_VALUES:
        return DataError(message)
    if kind in _SURROUNDINGS or (not kind and isinstance(error, OSError | MemoryError)):
        return OperationalError(message or "out of memory")
    return InternalError(f"DuckDB could not run our SQL: {error}\n{sql[:_MAX_SQL]}")


def _split(text: str) -> list[str]:
    """The kinds of error that a message begins with, and then the rest."""
    kinds = []
    while match := _KIND.match(text):
        kinds.append(match[1])
        text = text[match.end() :].rpartition("pending query result\nError: ")[2]
    return [*kinds, text]
