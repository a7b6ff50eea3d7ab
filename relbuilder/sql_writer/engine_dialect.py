"""DuckDB's dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from planner.nodes import Calc, Filter, Join, Project, RelNode
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.fragments import ATOM, LOOSEST, SUM, Sql
from relbuilder.sql_writer.range_joins import UNCHECKED, unchecked_ranges
from rex import intervals, types
from rex.calls import and_, call, conjuncts
from rex.duckdb_sql import names
from rex.fields import first_fields, rewriter
from rex.functions.logic import CASE
from rex.functions.table import Computed, Typed
from rex.literals import literal, null
from rex.nodes import RexCall, RexLiteral, RexNode
from rex.signed_zeros import tells_zeros_apart
from rex.text import quoted
from rex.types import RelDataType

_AGGREGATES = """
    any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null
    arg_min arg_min_null argmax argmin array_agg avg bit_and bit_or bit_xor bool_and bool_or corr
    count count_if count_star covar_pop covar_samp cume_dist dense_rank entropy favg first
    first_value fsum group_concat histogram kahan_sum kurtosis kurtosis_pop lag last last_value
    lead list listagg mad max max_by mean median min min_by mode nth_value ntile percent_rank
    percentile_cont percentile_disc product quantile quantile_cont quantile_disc rank regr_avgx
    regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy row_number
    sem skewness stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance
"""


class DuckDB(Dialect):
    """The SQL expects the time zone to be UTC."""

    name = "duckdb"
    aggregates = frozenset(_AGGREGATES.upper().split())
    random = "random()"
    lacking = frozenset({"a SEMI JOIN that relates no rows", "a window's key that may fail"})
    overflows_ranges = True
    joins: ClassVar = {
        **Dialect.joins,
        "semi": "SEMI JOIN",
        "anti": "ANTI JOIN",
        "asof": "ASOF JOIN",
        "left_asof": "ASOF LEFT JOIN",
    }

    def quoted(self, name: str) -> str:
        return quoted(name)

    def type_name(self, type: RelDataType) -> str:
        return names.type_name(type)

    def compares_alike(self, type: RelDataType) -> bool:
        return names.compares_alike(type)

    def operator(self, rel: RelNode) -> RelNode:
        """DuckDB takes 0.0 and -0.0 for the same, so what tells them apart must stay in place."""
        if isinstance(rel, Project | Calc) and not self.for_people:
            return rel.map_expressions(_in_place)
        if not isinstance(rel, Filter | Join) or not _minds_sign(rel.condition):
            return rel
        # A term that reads both sides of a join cannot move, and may be its key.
        left, terms = first_fields(rel.inputs[0].width), conjuncts(rel.condition)
        return rel.replace(
            condition=and_(x if x.refs & left and x.refs & ~left else _in_place(x) for x in terms)
        )

    def implied(self, rel: Filter | Join) -> list[RexNode]:
        return [] if self.for_people else unchecked_ranges(rel)

    def spelling(self, function: Computed, call: RexNode) -> str:
        if function in UNCHECKED.values():
            return Typed(function.sql["duckdb"])
        template = super().spelling(function, call)
        if self.for_people or function.name not in ("+", "-", "*"):
            return template
        # DuckDB turns `n + 1 > 0` into `n > -1`, and so misses an overflow; but not past a sign.
        is_movable = sum(bool(x.refs) for x in call.operands) == 1
        is_integer = call.type.name in types.INTEGERS
        return type(template)(f"+({template})") if is_movable and is_integer else template

    def field(self, row: Sql, type: RelDataType, index: int) -> Sql:
        return Sql(f"struct_extract_at({row.text}, {index + 1})", ATOM, row.copies)

    def function(self, parameters: list[str], body: Sql) -> Sql:
        return Sql(f"lambda {', '.join(parameters)}: {body.text}", LOOSEST, body.copies)

    def unnested(
        self,
        collections: Sequence[Sql],
        given: Sequence[RelDataType],
        ordinality: bool,
        keeps_empty: bool,
    ) -> list[Sql]:
        lists = []
        for (text, *_), type in zip(collections, given, strict=True):
            lists += [f"map_keys({text})", f"map_values({text})"] if type.name == "MAP" else [text]
        if ordinality:
            longest = f"greatest({', '.join(f'len({each})' for each in lists)})"
            lists.append(f"CAST(generate_series(1, {longest}) AS INTEGER[])")
        if keeps_empty:
            lists[0] = f"CASE WHEN len({lists[0]}) > 0 THEN {lists[0]} ELSE [NULL] END"
        return [Sql(f"unnest({each})") for each in lists]

    def literal(self, value: Any, type: RelDataType) -> Sql:
        text = self._constant(value, type)
        return Sql(text, SUM if text[0] == "-" else ATOM)

    def _constant(self, value: Any, type: RelDataType) -> str:
        if value is None:
            return "NULL" if type.name in types.UNTYPED else names.cast_to("NULL", type)
        match type.name:
            case "INTEGER" if value > -(2**31):
                return str(value)
            case "CHAR" | "VARCHAR" | "SYMBOL":
                return names.text_literal(value)
            case "BOOLEAN":
                return "TRUE" if value else "FALSE"
            case "BINARY" | "VARBINARY":
                return f"unhex('{value.hex()}')"
            case "DATE" | "TIME" | "TIMESTAMP" | "UUID" | types.ZONED:
                return f"{names.type_name(type)} '{value}'"
            case types.YEAR_MONTH:
                return f"to_months({int(value)})"
            case types.DAY_TIME:
                return f"to_microseconds({intervals.ticks(value)})"
            case "DECIMAL":
                text = f"'{value:f}'"
            case "REAL" | "DOUBLE":
                text = f"'{value!r}'"
            case "ARRAY" | "MULTISET":
                text = self._list(value, type.element)
            case "MAP":
                keys = self._list(value, type.types[0])
                text = f"map({keys}, {self._list(value.values(), type.element)})"
            case "ROW":
                text = names.struct_of(type.names, list(map(self._constant, value, type.types)))
            case _:
                text = str(int(value))
        return names.cast_to(text, type)

    def _list(self, values: Any, element: RelDataType) -> str:
        return f"[{', '.join([self._constant(value, element) for value in values])}]"


def _is_negative_zero(expr: RexNode) -> bool:
    return isinstance(expr, RexLiteral) and repr(expr.value) == "-0.0"


def _minds_sign(expr: RexNode) -> bool:
    return tells_zeros_apart(expr) or any(map(_is_negative_zero, expr.walk()))


def _in_place(expr: RexNode) -> RexNode:
    if not expr.operands or not _minds_sign(expr):
        return expr
    return _drawn(rewriter(lambda x: _drawn(x) if _is_negative_zero(x) else None)(expr))


def _drawn(expr: RexNode) -> RexNode:
    """The same value. DuckDB neither moves nor merges what draws a random number."""
    always = call("<", call("RAND"), literal(2))
    return RexCall(CASE, (always, expr, null(expr.type)), expr.type)


DUCKDB = DuckDB()
