"""PostgreSQL."""

from __future__ import annotations

from typing import Any, ClassVar

from planner.nodes import RelNode, plan_of
from relbuilder.sql_writer.dialects.postgres_plans import FOR_EACH_ROW, adapted
from relbuilder.sql_writer.dialects.standard import (
    KEYWORD_SYNTAX,
    REAL_FUNCTIONS,
    STANDARD,
    Standard,
    as_named,
    by_flag,
    by_type,
    moved,
)
from relbuilder.sql_writer.fences import may_fail_within
from relbuilder.sql_writer.fragments import ATOM, SIGN, Sql
from rex import intervals, types
from rex.functions.spellings import by_count
from rex.functions.table import Computed, Spelling, constant
from rex.nodes import CORRELATED, SUB_QUERY, RexAggregate, RexCall, RexNode, RexSubQuery
from rex.types import RelDataType

_FIELDS = "YEAR QUARTER MONTH WEEK DAY DOW DOY ISODOW ISOYEAR HOUR MINUTE"
_STEPS = "YEAR QUARTER MONTH DAY HOUR MINUTE SECOND"
_STATISTICS = "AVG VAR_POP VAR_SAMP STDDEV_POP STDDEV_SAMP CORR COVAR_POP COVAR_SAMP"


def _typed(template: str) -> str:
    return f"CAST({template} AS {{type}})"


def _like(call: RexCall) -> str:
    pattern, word = constant(call.operands[1]), call.op.name
    if call.operands[2:]:
        return f"{{0}} {word} {{1}} ESCAPE {{2}}"
    return f"{{0}} {word} {{1}}" + " ESCAPE ''" * (pattern is None or "\\" in pattern)


def _sum(call: RexAggregate) -> str:
    """That of BIGINTs is a NUMERIC, which would not divide as an integer."""
    total = "SUM({0})" if call.function.name == "SUM" else "COALESCE(SUM({0}), 0)"
    if call.arguments[0].type.name == "REAL":
        return _typed(total.replace("{0}", "CAST({0} AS DOUBLE PRECISION)"))
    return _typed(total) if call.arguments[0].type.name == "BIGINT" else total


def _to_places(name: str) -> Spelling:
    """Only a NUMERIC takes places, and rounds halves away from zero."""
    through = (
        _typed(f"{name}(CAST({{0}} AS NUMERIC), {{1}})"),
        _typed(f"{name}(CAST({{0}} AS NUMERIC))"),
    )
    return by_type(decimal=f"{name}({{*}})", other=by_count({2: through[0], 1: through[1]}))


def _truncated_date(call: RexCall) -> str | None:
    unit = constant(call.operands[1])
    is_known = unit in _STEPS.split() and call.type.name in ("DATE", "TIMESTAMP")
    return _typed(f"DATE_TRUNC('{unit.lower()}', CAST({{0}} AS TIMESTAMP))") if is_known else None


def _moved(call: RexCall, count: int, unit: str) -> str:
    if (call.type.name, unit) == ("DATE", "DAY"):
        return f"{{0}} {'-' if count < 0 else '+'} {abs(count)}"
    moment = f"{{0}} {call.op.name} {{1}}"
    return _typed(moment) if call.type.name == "DATE" else moment


def _remainder(call: RexCall) -> str | None:
    """Ours has the type of the divisor, and PostgreSQL's the wider one, which SUBSTR refuses."""
    if call.type.name in types.APPROXIMATE:
        return None
    is_narrower = (
        call.type.name in types.INTEGERS and call.operands[0].type.digits > call.type.digits
    )
    return _typed("{0} % {1}") if is_narrower else "{0} % {1}"


class Postgres(Standard):
    name = "postgres"
    numbered_parameter = "$"
    pads = unnests_in_from = True
    lacking = frozenset({"IGNORE NULLS", "DISTINCT in a window", "a FULL JOIN with no equality"})
    sub_queries = Standard.sub_queries | {"ARRAY"}
    type_names: ClassVar = {
        **{name: name for name in ("BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL", "REAL")},
        **{name: name for name in ("DATE", "TIME", "TIMESTAMP", "UUID")},
        **dict.fromkeys(types.STRINGS, "TEXT"),
        **dict.fromkeys(types.BINARIES, "BYTEA"),
        **dict.fromkeys(types.INTERVALS, "INTERVAL"),
        "TINYINT": "SMALLINT",
        "DOUBLE": "DOUBLE PRECISION",
        types.ZONED: "TIMESTAMPTZ",
    }
    spellings: ClassVar = {
        **STANDARD,
        **as_named(f"{REAL_FUNCTIONS} PI UPPER LOWER CHAR_LENGTH CONCAT CONCAT_WS REVERSE MD5"),
        **as_named("LEFT RIGHT REPEAT LPAD RPAD STARTS_WITH BOOL_AND BOOL_OR CARDINALITY"),
        **{name: _typed(f"{name}({{*}})") for name in _STATISTICS.split()},
        **{
            name: by_type(
                text=f'{name}({{0}} COLLATE "C")',
                boolean=f"{logical}({{0}})",
                other=f"{name}({{0}})",
                uuid=None,
                binary=None,
                varbinary=None,
            )
            for name, logical in (("MIN", "BOOL_AND"), ("MAX", "BOOL_OR"))
        },
        **{name: by_type(text=None, other=f"{name}({{*}})") for name in ("GREATEST", "LEAST")},
        **{name: by_type(integer="{0}", other=f"{name}({{0}})") for name in ("FLOOR", "CEIL")},
        **moved(_moved),
        **KEYWORD_SYNTAX,
        "/": "{0} / {1}",
        "MOD": _remainder,
        "SUM": _sum,
        "$SUM0": _sum,
        "SIGN": _typed("SIGN({0})"),
        "ROUND": _to_places("ROUND"),
        "TRUNCATE": _to_places("TRUNC"),
        "RAND()": "RANDOM()",
        "RAND": None,
        "LIKE": _like,
        "ILIKE": _like,
        "SUBSTRING": "SUBSTR({*})",
        "LISTAGG": by_count({1: "STRING_AGG({0}, ',')", 2: "STRING_AGG({0}, {1})"}),
        "ARRAY": lambda call: "ARRAY[{*}]" if call.operands else _typed("'{ }'"),
        "ITEM(array, integer)": "({0})[{1}]",
        "+(date, integer)": "{0} + CAST({1} AS INTEGER)",
        "-(date, integer)": "{0} - CAST({1} AS INTEGER)",
        "FLOOR(datetime, flag)": _truncated_date,
        "EXTRACT(flag, datetime)": by_flag(
            {unit: _typed(f"EXTRACT({unit} FROM {{1}})") for unit in _FIELDS.split()}
            | {"SECOND": _typed("FLOOR(EXTRACT(SECOND FROM {1}))")}
        ),
    }

    def adapted(self, plan: RelNode) -> RelNode:
        return adapted(plan, self)

    def may_fail(self, expr: RexNode) -> bool:
        """It makes a join of a correlated sub-query, and then may run that first."""
        queries = (x for x in expr.walk(SUB_QUERY) if isinstance(x, RexSubQuery))
        return super().may_fail(expr) or any(
            x.flags & CORRELATED and may_fail_within(plan_of(x), self) for x in queries
        )

    def spelling(self, function: Computed, call: RexNode) -> str:
        return "RANDOM() < 2" if function is FOR_EACH_ROW else super().spelling(function, call)

    def is_plain(self, name: str) -> bool:
        return name == name.lower() and super().is_plain(name)

    def quoted(self, name: str) -> str:
        if len(name.encode()) > 63:
            raise self.lacks(f"the name {name!r}, of more than 63 bytes,")
        return super().quoted(name)

    def type_name(self, type: RelDataType) -> str:
        if type.name == "ARRAY" and not type.element.types:
            return f"{self.type_name(type.element)}[]"
        return super().type_name(type)

    def key(self, value: Sql, type: RelDataType, is_ordered: bool = False) -> Sql:
        if is_ordered and type.family == "STRING":
            return Sql(f'{value.within(ATOM)} COLLATE "C"', SIGN, value.copies)
        return value

    def recurring(self, value: Sql, type: RelDataType) -> Sql:
        is_sized = type.family == "STRING" or type.name == "DECIMAL"
        return Sql(self.cast(value.text, type)) if is_sized else value

    def sized(self, text: str, target: RelDataType) -> str:
        return f"CAST({text} AS {target})"

    def truncated(self, source: RelDataType, target: RelDataType) -> str:
        if not target.fraction_digits:
            return self.cast("TRUNC({0})", target)
        return self.cast(f"TRUNC(CAST({{0}} AS NUMERIC), {target.fraction_digits})", target)

    def constant(self, value: Any, type: RelDataType) -> Sql:
        if type.name in types.APPROXIMATE and value is not None:
            # To PostgreSQL, 1E0 is exact.
            return Sql(self.cast(f"'{value!r}'", type))
        return super().constant(value, type)

    def keeps_type(self, value: Any, type: RelDataType) -> bool:
        return type.name == "REAL" or super().keeps_type(value, type)

    def special(self, value: Any, type: RelDataType) -> str:
        if type.name in types.BINARIES:
            return f"DECODE('{value.hex()}', 'hex')"
        if type.name == types.YEAR_MONTH:
            return f"INTERVAL '{int(value)} months'"
        if type.name == types.DAY_TIME:
            return f"INTERVAL '{intervals.ticks(value)} microseconds'"
        return f"{self.type_name(type)} '{value}'"
