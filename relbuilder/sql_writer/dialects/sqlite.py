"""SQLite 3.39 and later.

Dates and times are ISO text there. A DECIMAL is the nearest float, which tells apart numbers of
up to 15 digits: so arithmetic is rounded to its scale, and refused if it may need more.
"""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any, ClassVar

from relbuilder.sql_writer.dialects.readable import enclosed
from relbuilder.sql_writer.dialects.standard import (
    REAL_FUNCTIONS,
    STANDARD,
    Standard,
    as_named,
    by_flag,
    moved,
    quotient,
    skipping_nulls,
    within_bounds,
)
from relbuilder.sql_writer.fragments import Sql
from rex import types
from rex.functions.spellings import by_count
from rex.functions.table import Spelling, constant
from rex.nodes import RexAggregate, RexCall
from rex.types import RelDataType

_FLOAT_DIGITS = 15
# In this order, so that no replacement is itself replaced.
_TO_GLOB = {"[": "[[]", "*": "[*]", "?": "[?]", "%": "*", "_": "?"}
_FIELDS = {"YEAR": "Y", "MONTH": "m", "DAY": "d", "HOUR": "H", "MINUTE": "M", "SECOND": "S"}


def _arithmetic(symbol: str) -> Spelling:
    def spell(call: RexCall) -> str | None:
        result, type = f"{{0}} {symbol} {{1}}", call.type
        if type.name != "DECIMAL":
            return result
        return f"ROUND({result}, {type.scale})" if type.digits <= _FLOAT_DIGITS else None

    return spell


def _sum(call: RexAggregate) -> str | None:
    type, total = call.arguments[0].type, "SUM({0})"
    if type.name == "DECIMAL":
        if type.digits > _FLOAT_DIGITS:
            return None
        unit = 10**type.fraction_digits
        total = f"SUM(CAST(ROUND({{0}} * {unit}) AS INTEGER)) / {unit}.0"
    return total if call.function.name == "SUM" else f"COALESCE({total}, 0)"


def _round(call: RexCall) -> str | None:
    places = constant(call.operands[1]) if call.operands[1:] else 0
    if places is None or places < 0:
        return None
    return "{0}" if call.type.name in types.INTEGERS else "ROUND({*})"


def _like(call: RexCall) -> str | None:
    """Its own LIKE ignores case."""
    pattern, escape = (
        constant(call.operands[1]),
        constant(call.operands[-1]) if call.operands[2:] else "",
    )
    if pattern is not None and escape is not None and "{type}" not in pattern:
        characters, glob = iter(pattern), ""
        for each in characters:
            is_escaped = each == escape
            each = next(characters, "") if is_escaped else each
            glob += each if is_escaped and each in "%_" else _TO_GLOB.get(each, each)
        return "{0} GLOB " + enclosed(glob, "'")
    text = "{1}"
    for old, new in _TO_GLOB.items():
        text = f"REPLACE({text}, '{old}', '{new}')"
    return None if call.operands[2:] else f"{{0}} GLOB {text}"


def _moved(call: RexCall, count: int, unit: str) -> str | None:
    if call.type.name != "DATE":
        return None
    if unit == "DAY":
        return f"DATE({{0}}, '{count:+} days')"
    # A month after 31 January would be in March.
    last = f"DATE({{0}}, 'start of month', '{count + 1:+} months', '-1 day')"
    return f"MIN(DATE({{0}}, '{count:+} months'), {last})"


def _concatenation(call: RexCall) -> str:
    return " || ".join(f"COALESCE({{{i}}}, '')" for i in range(len(call.operands)))


class SQLite(Standard):
    name = "sqlite"
    numbered_parameter = "?"
    raises_errors = False
    random = "(RANDOM() / 18446744073709551616.0 + 0.5)"
    values = "numbered"
    sub_queries = Standard.sub_queries - {"SOME"}
    # CROSS JOIN would fix the order of the tables.
    joins: ClassVar = {**Standard.joins, "cross": "JOIN"}
    lacking = frozenset(
        {"IGNORE NULLS", "GROUPING SETS", "LATERAL", "INTERSECT ALL", "EXCEPT ALL"}
        # With one, MIN and MAX over a moving frame can be wrong.
        | {"FILTER in a window"}
        | {"DISTINCT in a window", "a recursion whose step is more than joins and filters"}
    )
    type_names: ClassVar = {
        **dict.fromkeys([*types.INTEGERS, "BOOLEAN"], "INTEGER"),
        **dict.fromkeys(["DECIMAL", "DOUBLE"], "REAL"),
        **dict.fromkeys([*types.STRINGS, "DATE", "TIME", "TIMESTAMP"], "TEXT"),
        **dict.fromkeys(types.BINARIES, "BLOB"),
    }
    spellings: ClassVar = {
        **STANDARD,
        **as_named(f"{REAL_FUNCTIONS} PI AVG SIGN FLOOR CEIL"),
        **{symbol: _arithmetic(symbol) for symbol in "+-*"},
        **moved(_moved),
        "/": quotient("{0} / {1}"),
        "MOD": lambda call: "{0} % {1}" if call.type.name in types.INTEGERS else None,
        "ROUND": _round,
        "RAND()": random,
        "GREATEST": skipping_nulls("MAX"),
        "LEAST": skipping_nulls("MIN"),
        "SUM": _sum,
        "$SUM0": _sum,
        "BOOL_AND": "MIN({0})",
        "BOOL_OR": "MAX({0})",
        "LIKE": _like,
        "CONCAT": _concatenation,
        "SUBSTRING": within_bounds("SUBSTR({*})"),
        "LEFT": within_bounds("SUBSTR({0}, 1, {1})"),
        "POSITION": by_count({2: "INSTR({1}, {0})"}),
        "TRIM": by_flag(
            {"BOTH": "TRIM({2}, {1})", "LEADING": "LTRIM({2}, {1})", "TRAILING": "RTRIM({2}, {1})"}
        ),
        "+(date, integer)": "DATE({0}, {1} || ' days')",
        "-(date, integer)": "DATE({0}, -{1} || ' days')",
        "EXTRACT(flag, datetime)": by_flag(
            {
                unit: f"CAST(STRFTIME('%{code}', {{1}}) AS INTEGER)"
                for unit, code in {**_FIELDS, "DOW": "w", "DOY": "j"}.items()
            }
        ),
    }

    def literal(self, value: Any, type: RelDataType) -> Sql:
        self.type_name(type)
        return self.constant(value, type)

    def constant(self, value: Any, type: RelDataType) -> Sql:
        if type.name == "DECIMAL" and value is not None and Decimal(repr(float(value))) != value:
            raise self.lacks(f"the DECIMAL {value}")
        return super().constant(value, type)

    def special(self, value: Any, type: RelDataType) -> str:
        if type.name in ("DATE", "TIME", "TIMESTAMP"):
            return f"'{value}'"
        if type.name == "DOUBLE" and math.isinf(value):
            return "9E999" if value > 0 else "(-9E999)"
        return super().special(value, type)

    def conversion(self, call: RexCall, source: RelDataType, target: RelDataType) -> str | None:
        if target.name == "DATE" and source.name in ("TIMESTAMP", *types.STRINGS):
            return "DATE({0})"
        if target.name == "TIMESTAMP" and source.name == "DATE":
            return "DATETIME({0})"
        if source.name in types.INTEGERS and target.name in types.INTEGERS:
            return "{0}"
        if source.name in types.INTEGERS and target.name == "DECIMAL" and not target.scale:
            return "{0}"
        return super().conversion(call, source, target)

    def as_text(self, source: RelDataType) -> str | None:
        return None if source.name == "DECIMAL" else super().as_text(source)

    def sized(self, text: str, target: RelDataType) -> str:
        if target.name == "CHAR":
            text = f"({text}) || PRINTF('%{target.precision}s', '')"
        return f"SUBSTR({text}, 1, {target.precision})"

    def truncated(self, source: RelDataType, target: RelDataType) -> str | None:
        return None if target.fraction_digits else "CAST({0} AS INTEGER)"

    def puts_nulls_first(self, descending: bool) -> bool:
        return not descending

    def limit(self, fetch: Sql | None, offset: Sql | None) -> list[str]:
        return super().limit(fetch or (offset and Sql("-1")), offset)
