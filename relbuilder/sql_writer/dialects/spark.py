"""Spark SQL 4, in the ANSI mode that is its default."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from relbuilder.sql_writer.dialects.standard import (
    MOMENTS,
    REAL_FUNCTIONS,
    STANDARD,
    Standard,
    as_named,
    by_flag,
    like_with_backslashes,
    moved,
    quotient,
    within_bounds,
)
from relbuilder.sql_writer.fragments import Sql
from rex import types
from rex.functions.spellings import by_count
from rex.functions.table import Spelling
from rex.nodes import RexCall
from rex.types import MAX_PRECISION, RelDataType

# `${name}` would be replaced by a setting, even between quotes.
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\0": "\\u0000", "${": "$\\u007B"}


def _arithmetic(symbol: str) -> Spelling:
    def spell(call: RexCall) -> str | None:
        """Past 38 digits, Spark gives up all but six places."""
        may_round = call.type.name == "DECIMAL" and call.type.digits == MAX_PRECISION
        return None if may_round and call.type.fraction_digits > 6 else f"{{0}} {symbol} {{1}}"

    return spell


def _moved(call: RexCall, count: int, unit: str) -> str:
    if (call.type.name, unit) == ("DATE", "DAY"):
        return f"DATE_ADD({{0}}, {count})"
    return f"{{0}} + INTERVAL '{count}' {unit}"


class Spark(Standard):
    name = "spark"
    quote = "`"
    random = "RAND()"
    sub_queries = Standard.sub_queries - {"SOME"}
    joins: ClassVar = {**Standard.joins, "semi": "LEFT SEMI JOIN", "anti": "LEFT ANTI JOIN"}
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
        **as_named(
            f"{REAL_FUNCTIONS} {MOMENTS} CORR COVAR_POP COVAR_SAMP BOOL_AND BOOL_OR PI ROUND"
        ),
        **as_named("UPPER LOWER CHAR_LENGTH CONCAT_WS REVERSE REPEAT GREATEST LEAST"),
        **{name: within_bounds(f"{name}({{*}})") for name in ("SUBSTRING", "LEFT", "RIGHT")},
        **{name: f"CAST({name}({{0}}) AS {{type}})" for name in ("FLOOR", "CEIL", "SIGN")},
        **{symbol: _arithmetic(symbol) for symbol in "+-*"},
        **moved(_moved),
        "/": quotient("{0} DIV {1}"),
        "MOD": "{0} % {1}",
        "AVG": "AVG(CAST({0} AS DOUBLE))",
        "RAND()": "RAND()",
        "CONCAT": "CONCAT_WS('', {*})",
        "LIKE": like_with_backslashes("{0}", "\\\\"),
        "POSITION": by_count({2: "POSITION({0} IN {1})"}),
        "TRIM": by_flag(
            {x: f"TRIM({x} {{1}} FROM {{2}})" for x in ("BOTH", "LEADING", "TRAILING")}
        ),
        "+(date, integer)": "DATE_ADD({0}, CAST({1} AS INTEGER))",
        "-(date, integer)": "DATE_SUB({0}, CAST({1} AS INTEGER))",
        "EXTRACT(flag, datetime)": by_flag(
            {
                unit: f"CAST(EXTRACT({unit} FROM {{1}}) AS {{type}})"
                for unit in [
                    "YEAR",
                    "QUARTER",
                    "MONTH",
                    "WEEK",
                    "DAY",
                    "DOY",
                    "HOUR",
                    "MINUTE",
                    "SECOND",
                ]
            }
        ),
    }

    def quoted(self, name: str) -> str:
        if "${" in name:
            raise self.lacks(f"the name {name!r}")
        return super().quoted(name)

    def text(self, value: str) -> Sql:
        for old, new in _ESCAPES.items():
            value = value.replace(old, new)
        return Sql(f"'{value}'")

    def special(self, value: Any, type: RelDataType) -> str:
        if type.name in types.APPROXIMATE:
            return self.cast("'NaN'" if math.isnan(value) else f"'{value}'", type)
        if type.name == "TIMESTAMP":
            return f"TIMESTAMP_NTZ '{value}'"
        return super().special(value, type)

    def truncated(self, source: RelDataType, target: RelDataType) -> str:
        if target.name in types.INTEGERS:
            return self.cast("{0}", target)
        down, up = (f"{name}({{0}}, {target.fraction_digits})" for name in ("FLOOR", "CEIL"))
        return self.cast(f"CASE WHEN {{0}} < 0 THEN {up} ELSE {down} END", target)

    def puts_nulls_first(self, descending: bool) -> bool:
        return not descending
