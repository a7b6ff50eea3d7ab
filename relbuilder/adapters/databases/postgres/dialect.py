"""What PostgreSQL computes just as we do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from planner import nodes
from relbuilder.sql_writer.dialects.postgres import Postgres
from relbuilder.sql_writer.dialects.standard import RANKS, SUBSTRINGS, by_type, within_bounds
from relbuilder.sql_writer.exact import Exact
from relbuilder.sql_writer.fragments import COMPARISON, LINE_BREAK, Sql
from rex import types
from rex.functions.table import Computed, Typed
from rex.nodes import RexCall, RexNode
from rex.types import RelDataType

#: The integers that these give there have our type, and so overflow when ours do.
_KEEP_TYPES = frozenset({*"+-*/", "ABS", "EXTRACT", "COUNT", "MIN", "MAX", "SUM", "$SUM0"})


class ExactPostgres(Exact, Postgres):
    """An array is carried as JSON. `collation` is the only one, but the default, that text has."""

    fences = True
    operators = (*Exact.operators, nodes.Intersect, nodes.Minus)
    functions = Exact.functions | {*RANKS.split(), "NTH_VALUE", "STARTS_WITH", "RIGHT", "ROUND"}
    has_windows = True
    type_names: ClassVar = {**Postgres.type_names, "CHAR": "BPCHAR"}
    spellings: ClassVar = {
        **Postgres.spellings,
        **SUBSTRINGS,
        "ROUND": by_type(decimal=within_bounds("ROUND({*})")),
        # Its own AVG of floats squares them, which may overflow.
        "AVG": by_type(
            real="SUM(CAST({0} AS DOUBLE PRECISION)) / COUNT(CAST({0} AS DOUBLE PRECISION))",
            other="CAST(AVG({0}) AS DOUBLE PRECISION)",
        ),
    }

    def __init__(self, is_unicode: bool, collation: int | None) -> None:
        self.is_unicode, self.collation = is_unicode, collation

    def type_name(self, type: RelDataType) -> str:
        return "TEXT" if type.name == "ARRAY" else super().type_name(type)

    def keeps_type(self, value: Any, type: RelDataType) -> bool:
        is_padded = type.name == "CHAR" and value.endswith(" ")
        return not is_padded and super().keeps_type(value, type)

    def spelling(self, function: Computed, call: RexNode) -> str:
        template, type = super().spelling(function, call), call.type
        if self.collation and function.name in ("MIN", "MAX") and type.family == "STRING":
            # Only a detour by another type takes the collation from a value.
            return Typed(f"CAST(TO_JSON({template}) #>> ARRAY[]::TEXT[] AS {self.type_name(type)})")
        may_overflow = isinstance(call, RexCall) and call.op.can_fail(call)
        if may_overflow and type.name == "TINYINT":
            raise self.lacks("the overflow of a TINYINT")
        is_other = type.name in types.INTEGERS and function.name not in _KEEP_TYPES
        if (is_other or (may_overflow and type.name == "DECIMAL")) and function.name != "CAST":
            return Typed(self.cast(template, type))
        return template

    def among_keys(self, value: Sql, type: RelDataType, keys: Sql) -> Sql:
        return Sql(f"{value.within(COMPARISON + 1)} = ANY ({keys.text})", COMPARISON)

    def array(self, values: Sequence[Any], type: RelDataType) -> str:
        """One constant, which is read many times faster than as many constants as it has values."""
        if type.name in types.BINARIES:
            values = [None if x is None else f"\\x{x.hex()}" for x in values]
        item = _quoted if type.family in ("STRING", "BINARY", "DATE") else str
        items = ",".join(["NULL" if x is None else item(x) for x in values])
        text = self.text(f"{{{items}}}").text.replace(LINE_BREAK, "\n")
        return f"CAST({text} AS {self.type_name(type)}[])"


def _quoted(value: Any) -> str:
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
