"""MySQL 8 and MariaDB. Their collations ignore case, so text is compared by its UTF-8 bytes."""

from __future__ import annotations

from typing import Any, ClassVar

from relbuilder.sql_writer.dialects.standard import (
    MOMENTS,
    REAL_FUNCTIONS,
    STANDARD,
    SUBSTRINGS,
    Standard,
    as_named,
    by_flag,
    by_type,
    like_with_backslashes,
    moved,
    quotient,
    skipping_nulls,
)
from relbuilder.sql_writer.fragments import ATOM, Sql
from rex import types
from rex.functions.spellings import by_count
from rex.functions.table import Spelling, constant
from rex.nodes import RexAggregate, RexCall, RexOver
from rex.types import RelDataType

_BY_CODE_POINT = "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin"


def _count(call: RexAggregate) -> str | None:
    if call.distinct:
        slots = (
            f"CAST({{{i}}} AS BINARY)" if argument.type.family == "STRING" else f"{{{i}}}"
            for i, argument in enumerate(call.arguments)
        )
        return f"COUNT({', '.join(slots)})"
    return {0: "COUNT(*)", 1: "COUNT({0})"}.get(len(call.arguments))


def _extreme(name: str) -> Spelling:
    return by_type(
        text=f"CONVERT({name}(CAST({{0}} AS BINARY)) USING utf8mb4)", other=f"{name}({{0}})"
    )


def _round(call: RexCall) -> str:
    """It rounds the halves of a DOUBLE to even."""
    if call.type.name in types.EXACT:
        return "ROUND({*})"
    places = ", {1}" * len(call.operands[1:])
    exact = f"CAST(ROUND(CAST({{0}} AS DECIMAL(65, 30)){places}) AS DOUBLE)"
    return f"CASE WHEN ABS({{0}}) < 1E30 THEN {exact} ELSE {{0}} END"


def _trim(call: RexCall) -> str | None:
    """It removes a whole string, and not each of its characters."""
    is_one = len(constant(call.operands[1]) or "") == 1
    return f"TRIM({constant(call.operands[0])} {{1}} FROM {{2}})" if is_one else None


def _offset(name: str) -> Spelling:
    """MariaDB takes no default."""
    return by_count(dict.fromkeys((1, 2), f"{name}({{*}})"))


class MySQL(Standard):
    name = "mysql"
    quote = "`"
    random = "RAND()"
    raises_errors = limits_sub_queries = False
    pads = True
    values = "union"
    from_nothing = ("FROM DUAL",)
    truncation = "TRUNCATE({0}, {places})"
    joins: ClassVar = {kind: word for kind, word in Standard.joins.items() if kind != "full"}
    lacking = frozenset(
        {"NULLS FIRST", "FILTER", "IGNORE NULLS", "GROUPING SETS", "GROUP BY an expression"}
        | {"a frame of GROUPS", "EXCLUDE", "LATERAL", "DISTINCT in a window"}
        | {"a correlated sub-query in FROM", "a sub-query in ORDER BY", "a rank with no order"}
        # MariaDB loses one that has the name of a column of another table.
        | {"a key in HAVING"}
        # Each assignment sees the values that the earlier ones have set.
        | {"an UPDATE of several columns"}
        | {"a recursion whose step is more than joins and filters"}
    )
    type_names: ClassVar = {
        **dict.fromkeys([*types.INTEGERS, "BOOLEAN"], "SIGNED"),
        **dict.fromkeys(types.STRINGS, "CHAR"),
        **dict.fromkeys(types.BINARIES, "BINARY"),
        **{name: name for name in ("DECIMAL", "DOUBLE", "DATE")},
        "TIME": "TIME(6)",
        "TIMESTAMP": "DATETIME(6)",
    }
    spellings: ClassVar = {
        **STANDARD,
        **as_named(f"{REAL_FUNCTIONS} UPPER LOWER CHAR_LENGTH CONCAT_WS REVERSE REPEAT"),
        **as_named("FLOOR CEIL SIGN"),
        **{name: f"{name}(CAST({{0}} AS DOUBLE))" for name in ("AVG", *MOMENTS.split())},
        **SUBSTRINGS,
        **{name: by_type(text=None, other=skipping_nulls(name)) for name in ("GREATEST", "LEAST")},
        **{name: _extreme(name) for name in ("MIN", "MAX")},
        **{name: _offset(name) for name in ("LAG", "LEAD")},
        **moved(lambda _, count, unit: f"DATE_ADD({{0}}, INTERVAL {count} {unit})"),
        "IS DISTINCT FROM": "NOT ({0} <=> {1})",
        "IS NOT DISTINCT FROM": "{0} <=> {1}",
        "/": quotient("{0} DIV {1}"),
        "MOD": "MOD({0}, {1})",
        "ROUND": _round,
        "TRUNCATE": by_count({1: "TRUNCATE({0}, 0)", 2: "TRUNCATE({0}, {1})"}),
        "PI": "ACOS(-1)",
        "RAND()": "RAND()",
        "NULLIF": by_type(text=None, other="NULLIF({*})"),
        "||": "CONCAT({0}, {1})",
        "CONCAT": "CONCAT_WS('', {*})",
        "LIKE": like_with_backslashes(_BY_CODE_POINT, "\\\\"),
        "POSITION": by_count({2: f"LOCATE({_BY_CODE_POINT}, {_BY_CODE_POINT.replace('0', '1')})"}),
        "TRIM": _trim,
        "COUNT": _count,
        "BOOL_AND": "MIN({0})",
        "BOOL_OR": "MAX({0})",
        "+(date, integer)": "DATE_ADD({0}, INTERVAL {1} DAY)",
        "-(date, integer)": "DATE_SUB({0}, INTERVAL {1} DAY)",
        "EXTRACT(flag, datetime)": by_flag(
            {
                x: f"EXTRACT({x} FROM {{1}})"
                for x in ["YEAR", "QUARTER", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"]
            }
            | {"DOY": "DAYOFYEAR({1})", "DOW": "DAYOFWEEK({1}) - 1", "WEEK": "WEEKOFYEAR({1})"}
        ),
    }

    def quoted(self, name: str) -> str:
        if name != name.strip() or max(name, default="") > "\uffff" or len(name) > 64:
            raise self.lacks(f"the name {name!r}")
        return super().quoted(name)

    def text(self, value: str) -> Sql:
        return super().text(value.replace("\\", "\\\\").replace("\0", "\\0"))

    def keeps_type(self, value: Any, type: RelDataType) -> bool:
        return type.name != "REAL"

    def key(self, value: Sql, type: RelDataType, is_ordered: bool = False) -> Sql:
        is_text = type.family == "STRING"
        return Sql(f"CAST({value.text} AS BINARY)", ATOM, value.copies) if is_text else value

    def from_key(self, key: Sql, type: RelDataType) -> Sql:
        return Sql(f"CONVERT({key.text} USING utf8mb4)") if type.family == "STRING" else key

    def recurring(self, value: Sql, type: RelDataType) -> Sql:
        if type.family in ("STRING", "BINARY"):
            raise self.lacks("a recursion with strings, which would be cut to the seed's length,")
        return Sql(self.cast(value.text, type)) if type.name == "DECIMAL" else value

    def check_window(self, window: RexOver) -> None:
        super().check_window(window)
        frame = window.frame
        has_offset = frame.unit == "RANGE" and (frame.lower.offset or frame.upper.offset)
        if has_offset and any(
            k.expr.type.nullable and k.nulls_first == k.descending for k in window.order
        ):
            raise self.lacks("a RANGE with an offset, over NULLs that sort high,")

    def puts_nulls_first(self, descending: bool) -> bool:
        return not descending

    def limit(self, fetch: Sql | None, offset: Sql | None) -> list[str]:
        return super().limit(fetch or (offset and Sql(str(2**63 - 1))), offset)
