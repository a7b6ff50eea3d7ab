"""The other dialects of sqlglot, into which it translates a subset that means one thing."""

from __future__ import annotations

from typing import ClassVar

from relbuilder.sql_writer.dialects.standard import STANDARD, Standard, as_named
from rex import types
from rex.errors import ProgrammingError
from rex.functions.table import UNSUPPORTED
from rex.types import RelDataType

# By default these compare text without regard to case, or take '' for NULL.
_LOOSE_TEXT = frozenset({"tsql", "fabric", "teradata", "singlestore", "oracle", "exasol"})


class Transpiled(Standard):
    sub_queries = Standard.sub_queries - {"SOME"}
    values = "union"
    lacking = frozenset(
        {"FILTER", "IGNORE NULLS", "GROUPING SETS", "LATERAL", "INTERSECT ALL", "EXCEPT ALL"}
        | {"a frame of GROUPS", "EXCLUDE", "DISTINCT in a window", "WITH RECURSIVE", "a sample"}
    )
    type_names: ClassVar = {
        **{name: name for name in ("BOOLEAN", "INTEGER", "BIGINT", "DECIMAL", "DOUBLE", "DATE")},
        **dict.fromkeys(types.STRINGS, "TEXT"),
    }
    spellings: ClassVar = {
        **STANDARD,
        **as_named("UPPER LOWER"),
        **dict.fromkeys(["||", "REPLACE", "CHAR_LENGTH"], UNSUPPORTED),
        "/": lambda call: "{0} / {1}" if call.type.name == "DOUBLE" else None,
        "AVG": "AVG(CAST({0} AS DOUBLE))",
    }

    def __init__(self, name: str) -> None:
        from sqlglot import Dialect

        if not name.isidentifier() or Dialect.get(name) is None:
            hint = "use postgres, mysql, sqlite, duckdb, spark, or another of sqlglot's"
            raise ProgrammingError(f'no dialect "{name}"', hint)
        self.name = name

    def compares_alike(self, type: RelDataType) -> bool:
        return not type.types and not (type.family == "STRING" and self.name in _LOOSE_TEXT)

    def truncated(self, source: RelDataType, target: RelDataType) -> None:
        return None

    def as_text(self, source: RelDataType) -> str | None:
        return None if source.name == "DECIMAL" else super().as_text(source)

    def puts_nulls_first(self, descending: bool) -> bool:
        """As sqlglot reads its own dialect."""
        return not descending

    def finished(self, sql: str) -> str:
        import sqlglot

        try:
            tree = sqlglot.parse_one(sql)
            return tree.sql(self.name, unsupported_level=sqlglot.ErrorLevel.RAISE)
        except sqlglot.errors.SqlglotError as error:
            raise self.lacks(f"this query ({str(error).splitlines()[0]})") from None
