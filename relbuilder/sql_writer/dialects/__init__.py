"""The dialects that `to_sql` writes."""

from __future__ import annotations

import functools

from relbuilder.sql_writer.dialects.default import Default
from relbuilder.sql_writer.dialects.duckdb import ReadableDuckDB
from relbuilder.sql_writer.dialects.mysql import MySQL
from relbuilder.sql_writer.dialects.postgres import Postgres
from relbuilder.sql_writer.dialects.readable import ReadableDialect
from relbuilder.sql_writer.dialects.spark import Spark
from relbuilder.sql_writer.dialects.sqlite import SQLite
from relbuilder.sql_writer.dialects.transpiled import Transpiled
from rex.errors import NotSupportedError, ProgrammingError

__all__ = ["ReadableDialect", "dialect_named"]

_OWN: dict[str, type[ReadableDialect]] = {
    "": Default,
    "default": Default,
    "duckdb": ReadableDuckDB,
    "mariadb": MySQL,
    "mysql": MySQL,
    "postgres": Postgres,
    "postgresql": Postgres,
    "spark": Spark,
    "sqlite": SQLite,
}


def dialect_named(name: str | None) -> ReadableDialect:
    if not isinstance(name, str | None):
        raise ProgrammingError(f"a dialect is a name such as 'postgres', not {name!r}")
    return _dialect((name or "").lower())


@functools.cache
def _dialect(name: str) -> ReadableDialect:
    if name == "calcite":
        raise NotSupportedError("the calcite dialect is read, but not written", "use the default")
    return _OWN[name]() if name in _OWN else Transpiled(name)
