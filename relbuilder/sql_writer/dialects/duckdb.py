"""DuckDB, with the spellings of our engine on it, but for names, constants and everyday calls."""

from __future__ import annotations

from typing import Any

from relbuilder.sql_writer.dialects.readable import ReadableDialect
from relbuilder.sql_writer.engine_dialect import DUCKDB, DuckDB
from relbuilder.sql_writer.fragments import Sql
from rex import types
from rex.functions.table import Computed, Typed
from rex.nodes import CORRELATED, RexAggregate, RexNode, RexSubQuery
from rex.types import RelDataType


class ReadableDuckDB(ReadableDialect, DuckDB):
    numbered_parameter = "$"
    joins = DuckDB.joins

    def text(self, value: str) -> Sql:
        return super().text(value) if value.isprintable() else DUCKDB.literal(value, types.VARCHAR)

    def special(self, value: Any, type: RelDataType) -> str:
        return DUCKDB.literal(value, type).text

    def puts_nulls_first(self, descending: bool) -> bool:
        return False

    def compares_rows(self, query: RexSubQuery) -> bool:
        """It has no correlated IN of several columns."""
        return super().compares_rows(query) and not query.flags & CORRELATED

    def spelling(self, function: Computed, call: RexNode) -> str:
        if function.name == "CURRENT_DATE":
            return Typed(function.name)
        template = super().spelling(function, call)
        # The sum of DECIMALs has our type as it is.
        is_exact = isinstance(call, RexAggregate) and call.type.name == "DECIMAL"
        is_widest = is_exact and call.type.digits == types.MAX_PRECISION
        return Typed(template) if function.name == "SUM" and is_widest else template
