"""Spark SQL 4, in the ANSI mode that is its default."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from planner.nodes import RelNode
from relbuilder.sql_writer.dialects.spark_plans import IN_PLACE, adapted
from relbuilder.sql_writer.dialects.standard import (
    KEYWORD_SYNTAX,
    MOMENTS,
    STANDARD,
    SUBSTRINGS,
    Standard,
    as_named,
    by_flag,
    by_type,
    like_with_backslashes,
    moved,
    quotient,
)
from relbuilder.sql_writer.fragments import ATOM, Sql
from rex import types
from rex.functions.spellings import spelled
from rex.functions.table import Computed, Spelling, Typed, constant
from rex.nodes import Bound, RexAggregate, RexCall, RexNode, RexOver, RexSubQuery
from rex.types import MAX_PRECISION, RelDataType
from rex.windows import DEFAULT_FRAME

# `${name}` would be replaced by a setting, even between quotes.
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\0": "\\u0000", "${": "$\\u007B"}
_MAX_ROWS = 2**31 - 1
_UNITS = "YEAR QUARTER MONTH WEEK DAY DOY HOUR MINUTE SECOND"
_INFINITY = "DOUBLE('Infinity')"
_TOO_MANY = "a sub-query used as a value gave more than one row"
#: Where Spark would give NaN, NULL or an infinity, and we an error.
_UNDEFINED = {
    "SQRT": "{0} < 0",
    **dict.fromkeys(("LN", "LOG10", "LOG2"), "{0} <= 0"),
    **dict.fromkeys(("SIN", "COS", "TAN"), f"ABS({{0}}) = {_INFINITY}"),
    **dict.fromkeys(("ASIN", "ACOS"), "ABS({0}) > 1 AND NOT ISNAN({0})"),
    "EXP": f"{{0}} < {_INFINITY} AND EXP({{0}}) = {_INFINITY}",
}
_NO_POWER = (
    f"GREATEST(ABS({{0}}), ABS({{1}})) < {_INFINITY} AND ABS(POWER({{0}}, {{1}})) >= {_INFINITY}"
)
# To Java, 1 to an infinite power is NaN.
_POWER = (
    f"CASE WHEN ({{0}} = 1 AND ISNAN({{1}})) OR (ABS({{0}}) = 1 AND ABS({{1}}) = {_INFINITY})"
    " THEN 1 ELSE POWER({0}, {1}) END"
)
# Spark makes "SS" of "ß", and we change case letter for letter.
_UPPER = (
    "CASE WHEN LENGTH(UPPER({0})) = LENGTH({0}) THEN UPPER({0}) ELSE ARRAY_JOIN(TRANSFORM("
    "REGEXP_EXTRACT_ALL(TRANSLATE({0}, 'ß', 'ẞ'), '(?s).', 0), letter -> CASE"
    " WHEN LENGTH(UPPER(letter)) = 1 THEN UPPER(letter)"
    " WHEN LENGTH(INITCAP(letter)) = 1 THEN INITCAP(letter) ELSE letter END), '') END"
)


def _refusing(condition: str, message: str, template: str) -> str:
    return f"CASE WHEN {condition} THEN RAISE_ERROR('{message}') ELSE {template} END"


def _arithmetic(symbol: str) -> Spelling:
    def spell(call: RexCall) -> str | None:
        """Past 38 digits, Spark gives up all but six places."""
        may_round = call.type.name == "DECIMAL" and call.type.digits == MAX_PRECISION
        return None if may_round and call.type.fraction_digits > 6 else f"{{0}} {symbol} {{1}}"

    return spell


def _moved(call: RexCall, count: int, unit: str) -> str | None:
    if abs(count) > _MAX_ROWS:
        return None
    if (call.type.name, unit) == ("DATE", "DAY"):
        return f"DATE_ADD({{0}}, {count})"
    return f"{{0}} + INTERVAL '{count}' {unit}"


def _to_whole(name: str) -> Spelling:
    """Spark's goes by way of BIGINT."""
    plain = f"CAST({name}({{0}}) AS {{type}})"
    return by_type(real=f"CASE WHEN ABS({{0}}) < 1E18 THEN {plain} ELSE {{0}} END", other=plain)


def _rounded(call: RexCall) -> str | None:
    places = constant(call.operands[1]) if call.operands[1:] else 0
    if places is None or abs(places) >= MAX_PRECISION:
        return None
    rounded = f"ROUND({{0}}, {places})"
    if call.type.name not in types.APPROXIMATE:
        return rounded
    # It rounds by way of a decimal, which has no -0.
    return f"CASE WHEN ABS({{0}}) < 5E{-places - 1} THEN {{0}} * 0 ELSE {rounded} END"


def _mean(call: RexAggregate) -> str:
    """Spark's own mean of decimals has only four more places."""
    type = call.arguments[0].type
    is_exact = type.name == "DECIMAL" and type.digits <= MAX_PRECISION - 10
    return "CAST(SUM({0}) AS DOUBLE) / COUNT({0})" if is_exact else "AVG(CAST({0} AS DOUBLE))"


def _like(call: RexCall) -> str | None:
    """Spark takes only a constant escape character, and only before a wildcard or itself."""
    if call.operands[2:]:
        pattern, escape = map(constant, call.operands[1:])
        if pattern is None or escape is None or len(escape) != 1 or escape in "%_":
            return None
        if escape in re.sub("{0}[%_{0}]".format(re.escape(escape)), "", pattern):
            return None
    return spelled(like_with_backslashes("{0}", "\\\\"), call)


def _shifted(call: RexAggregate) -> str | None:
    """For the window functions whose number of rows Spark takes only as a constant INTEGER."""
    name, slots = call.function.name, [f"{{{i}}}" for i in range(len(call.arguments))]
    position = int(name != "NTILE")
    if slots[position:]:
        count = constant(call.arguments[position])
        if count is None or not (name not in ("LAG", "LEAD")) <= count <= _MAX_ROWS:
            return None
        slots[position] = str(count)
    return f"{name}({', '.join(slots)})"


def _place(bound: Bound) -> float:
    """Where the end of a frame lies from the current row. NaN if it is not a constant number."""
    if bound.side == "CURRENT ROW":
        return 0
    is_known = bound.offset and bound.offset.type.family == "NUMBER"
    offset = constant(bound.offset) if bound.offset and is_known else None
    distance = math.inf if not bound.offset else math.nan if offset is None else float(offset)
    return -distance if bound.side == "PRECEDING" else distance


class Spark(Standard):
    name = "spark"
    quote = "`"
    random = "RAND()"
    #: Whether no UNNEST that it is given spreads a ROW into columns, as EXPLODE cannot.
    keeps_rows_whole = False
    aggregates = Standard.aggregates | {"ANY_VALUE", "FIRST", "BIT_AND", "BIT_OR", "BIT_XOR"}
    sub_queries = Standard.sub_queries - {"SOME"}
    joins: ClassVar = {**Standard.joins, "semi": "LEFT SEMI JOIN", "anti": "LEFT ANTI JOIN"}
    overflows_ranges = True
    lacking = frozenset(
        {"IGNORE NULLS", "a frame of GROUPS", "EXCLUDE", "DISTINCT in a window", "WITH RECURSIVE"}
        | {"FILTER in a window", "a sub-query in ORDER BY", "a rank with no order"}
    )
    type_names: ClassVar = {
        **{name: name for name in (*types.EXACT, "BOOLEAN", "DOUBLE", "DATE")},
        **dict.fromkeys(types.STRINGS, "STRING"),
        **dict.fromkeys(types.BINARIES, "BINARY"),
        "REAL": "FLOAT",
        "TIMESTAMP": "TIMESTAMP_NTZ",
    }
    spellings: ClassVar = {
        **STANDARD,
        **as_named(f"{MOMENTS} COVAR_POP COVAR_SAMP BOOL_AND BOOL_OR BIT_AND BIT_OR BIT_XOR PI"),
        **as_named("ATAN ATAN2 DEGREES RADIANS CHAR_LENGTH CONCAT_WS REVERSE GREATEST LEAST"),
        **SUBSTRINGS,
        **{name: _to_whole(name) for name in ("FLOOR", "CEIL")},
        **{symbol: _arithmetic(symbol) for symbol in "+-*"},
        **dict.fromkeys(("LAG", "LEAD", "NTILE", "NTH_VALUE"), _shifted),
        **{
            name: _refusing(where, f"{name} is not defined for this value", f"{name}({{*}})")
            for name, where in _UNDEFINED.items()
        },
        **moved(_moved),
        **KEYWORD_SYNTAX,
        "/": quotient("CAST({0} DIV {1} AS {type})"),
        "POWER": _refusing(_NO_POWER, "POWER is not defined for these values", _POWER),
        "MOD": "{0} % {1}",
        "SIGN": "CAST(SIGN({0}) AS {type})",
        "ROUND": _rounded,
        "IS_NAN": "{0} = DOUBLE('NaN')",
        "AVG": _mean,
        "ANY_VALUE": "ANY_VALUE({0}, TRUE)",
        "APPROX_COUNT_DISTINCT": by_type(integer="COUNT(DISTINCT {0})", text="COUNT(DISTINCT {0})"),
        "SINGLE_VALUE": _refusing("COUNT(*) > 1", _TOO_MANY, "FIRST({0})"),
        "$SINGLE": _refusing("{1} > 1", _TOO_MANY, "{0}"),
        "$THROW_UNLESS": "CASE WHEN {0} THEN TRUE ELSE RAISE_ERROR({1}) END",
        "RAND()": "RAND()",
        "UPPER": _UPPER,
        "LOWER": "LOWER(TRANSLATE({0}, 'İΣ', 'iσ'))",
        "REPEAT": "REPEAT({0}, CAST({1} AS INTEGER))",
        "CONCAT": "CONCAT_WS('', {*})",
        "LIKE": _like,
        "STARTS_WITH": "STARTSWITH({0}, {1})",
        "ENDS_WITH": "ENDSWITH({0}, {1})",
        "ARRAY": "CAST(ARRAY({*}) AS {type})",
        "CARDINALITY(collection)": "CARDINALITY({0})",
        "+(date, integer)": "DATE_ADD({0}, CAST({1} AS INTEGER))",
        "-(date, integer)": "DATE_SUB({0}, CAST({1} AS INTEGER))",
        "EXTRACT(flag, datetime)": by_flag(
            {unit: f"CAST(EXTRACT({unit} FROM {{1}}) AS {{type}})" for unit in _UNITS.split()}
        ),
    }

    def adapted(self, plan: RelNode) -> RelNode:
        return adapted(plan, self.may_fail)

    def quoted(self, name: str) -> str:
        if "${" in name:
            raise self.lacks(f"the name {name!r}")
        return super().quoted(name)

    def type_name(self, type: RelDataType) -> str:
        parts = list(map(self.type_name, type.types))
        if type.name != "ROW":
            kind = "MAP" if type.name == "MAP" else "ARRAY"
            return f"{kind}<{', '.join(parts)}>" if parts else super().type_name(type)
        if not parts or len({name.lower() for name in type.names}) < len(parts):
            raise self.lacks(f"a value of type {type}")
        return f"STRUCT<{', '.join(map('{}: {}'.format, map(self.quoted, type.names), parts))}>"

    def field(self, row: Sql, type: RelDataType, index: int) -> Sql:
        return Sql(f"({row.text}).{self.quoted(type.names[index])}", ATOM, row.copies)

    def unnested(
        self,
        collections: Sequence[Sql],
        given: Sequence[RelDataType],
        ordinality: bool,
        keeps_empty: bool,
    ) -> list[Sql]:
        is_of_rows = given[0].element.name == "ROW" and not self.keeps_rows_whole
        if ordinality or given[1:] or given[0].name == "MAP" or is_of_rows:
            raise self.lacks("this UNNEST")
        return [Sql(f"EXPLODE{'_OUTER' * keeps_empty}({collections[0].text})")]

    def spelling(self, function: Computed, call: RexNode) -> str:
        if function is IN_PLACE:
            return Typed("SPARK_PARTITION_ID() >= 0")
        return super().spelling(function, call)

    def text(self, value: str) -> Sql:
        for old, new in _ESCAPES.items():
            value = value.replace(old, new)
        return Sql(f"'{value}'")

    def special(self, value: Any, type: RelDataType) -> str:
        if type.name in types.APPROXIMATE:
            return self.cast("'NaN'" if math.isnan(value) else f"'{value}'", type)
        if type.name == "TIMESTAMP":
            return f"TIMESTAMP_NTZ '{value}'"
        if type.name in types.LISTS:
            elements = (self.literal(each, type.element).text for each in value)
            return self.cast(f"ARRAY({', '.join(elements)})", type)
        return super().special(value, type)

    def truncated(self, source: RelDataType, target: RelDataType) -> str:
        if target.name in types.INTEGERS:
            return self.cast("{0}", target)
        down, up = (f"{name}({{0}}, {target.fraction_digits})" for name in ("FLOOR", "CEIL"))
        return self.cast(f"CASE WHEN {{0}} < 0 THEN {up} ELSE {down} END", target)

    def compares_rows(self, query: RexSubQuery) -> bool:
        return False

    def check_window(self, window: RexOver) -> None:
        super().check_window(window)
        frame, function = window.frame, window.call.function
        if not _place(frame.lower) <= _place(frame.upper):
            raise self.lacks("a frame that is empty, or whose size is not a constant number")
        if function.window == "partition" and frame is not DEFAULT_FRAME:
            raise self.lacks(f"{function.name} with a frame")
        if not window.order and (function.name == "NTH_VALUE" or frame.unit == "RANGE"):
            is_whole = (_place(frame.lower), _place(frame.upper)) == (-math.inf, math.inf)
            if function.name == "NTH_VALUE" or not (is_whole or frame is DEFAULT_FRAME):
                raise self.lacks(f"this window of {function.name} with no order")

    def limit(self, fetch: Sql | None, offset: Sql | None) -> list[str]:
        """The two together must fit an INTEGER."""
        skipped = min(int(offset.text), _MAX_ROWS) if offset and offset.text.isdigit() else 0
        if fetch and fetch.text.isdigit() and int(fetch.text) + skipped > _MAX_ROWS:
            fetch = None
        return super().limit(fetch, Sql(str(skipped)) if skipped else offset)

    def puts_nulls_first(self, descending: bool) -> bool:
        return not descending
