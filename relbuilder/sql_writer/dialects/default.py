"""relbuilder's own dialect, which `db.plan` reads back."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, ClassVar

from relbuilder.sql_writer.dialects.readable import ReadableDialect, is_rounded
from relbuilder.sql_writer.fragments import ATOM, LOOSEST, MARK, OTHER, Sql
from rex import intervals, types
from rex.functions.row_patterns import NAVIGATION
from rex.functions.spellings import spelled
from rex.functions.table import AggregateFunction, Computed, Function, Operator, Typed, constant
from rex.literals import typed_value
from rex.nodes import LOCAL, RexAggregate, RexCall, RexNode, RexSubQuery
from rex.types import MAX_PRECISION, RelDataType

_WORD = re.compile(r"[A-Za-z_]\w*")


class Default(ReadableDialect):
    name = "relbuilder"
    is_ours = takes_default_types = pads = True
    joins: ClassVar = {
        **ReadableDialect.joins,
        "asof": "ASOF JOIN",
        "left_asof": "LEFT ASOF JOIN",
    }
    sub_queries = ReadableDialect.sub_queries | {"UNIQUE", "ARRAY", "MULTISET", "MAP"}
    unnests_in_from = True
    aggregates = frozenset({"COUNT", "SUM"})

    def compares_alike(self, type: RelDataType) -> bool:
        return True

    def compares_rows(self, query: RexSubQuery) -> bool:
        return True

    def type_name(self, type: RelDataType) -> str:
        parts = list(map(self.type_name, type.types))
        match type.name:
            case "ROW":
                fields = map("{} {}".format, map(self.quoted, type.names), parts)
                return f"ROW({', '.join(fields)})"
            case "MAP":
                return f"MAP<{', '.join(parts)}>"
            case "ARRAY" | "MULTISET":
                return f"{parts[0]} {type.name}"
            case types.ZONED:
                return f"TIMESTAMP({type.digits}) WITH LOCAL TIME ZONE"
            case "NULL" | "UNKNOWN":
                return "INTEGER"
        return str(type)

    def keeps_type(self, value: Any, type: RelDataType) -> bool:
        if type.name == "DECIMAL":
            return bool(type.scale) and typed_value(value)[1].scale == type.scale
        if type.name == "CHAR":
            return not value.endswith(" ") and MARK not in value
        return super().keeps_type(value, type)

    def constant(self, value: Any, type: RelDataType) -> Sql:
        """Padding that is written out would be read back as part of the text."""
        is_padded = type.name == "CHAR" and value is not None
        return super().constant(value.rstrip(" ") if is_padded else value, type)

    def literal(self, value: Any, type: RelDataType) -> Sql:
        if type.name == "CHAR" and value is not None and len(value) != type.digits:
            value = value.ljust(type.digits)
        return super().literal(value, type)

    def text(self, value: str) -> Sql:
        if MARK not in value:
            return super().text(value)
        pieces = [super(Default, self).text(piece).text for piece in value.split(MARK)]
        return Sql(" || CHR(0) || ".join(pieces), OTHER)

    def special(self, value: Any, type: RelDataType) -> str:
        if type.name in types.APPROXIMATE:
            return f"CAST('{value}' AS DOUBLE)"
        if type.name in types.BINARIES:
            return f"X'{value.hex().upper()}'"
        if type.name in types.INTERVALS:
            return f"INTERVAL '{intervals.text(value, type).removeprefix('+')}' {type.unit}"
        return f"{'TIMESTAMPTZ' if type.name == types.ZONED else type.name} '{value}'"

    def field(self, row: Sql, type: RelDataType, index: int) -> Sql:
        return Sql(f"({row.text}).{self.quoted(type.names[index])}", ATOM, row.copies)

    def function(self, parameters: list[str], body: Sql) -> Sql:
        head = f"({', '.join(parameters)})" if parameters[1:] else parameters[0]
        return Sql(f"{head} -> {body.text}", LOOSEST, body.copies)

    def function_name(self, function: Function) -> str:
        if not function.is_built_in:
            name = function.name.removeprefix("$")
            is_syntax = isinstance(function, Operator) and function.flags & LOCAL
            return name if is_syntax else self.quoted(name)
        callers = [name for name in function.called or [function.name] if _WORD.fullmatch(name)]
        if not callers:
            raise self.lacks(f"this call of {function.name}")
        return function.name if function.name in callers else callers[0]

    def spelling(self, function: Computed, call: RexNode) -> str:
        if function in (NAVIGATION["FINAL"], NAVIGATION["RUNNING"]):
            return Typed(f"{function.name} {{0}}")
        template = None
        if function.is_built_in:
            if own := _SYNTAX.get(function.name):
                template = own(self, call)
            if template is None and "" in function.sql:
                template = spelled(function.sql[""], call)
        if template is not None:
            return Typed(template)
        name = self.function_name(function)
        if isinstance(function, AggregateFunction) and function.order == "argument":
            assert isinstance(call, RexAggregate)
            key = f"{{{len(call.arguments)}}}{' DESC' * call.order[0].descending}"
            return Typed(f"{name}({{*}}) WITHIN GROUP (ORDER BY {key})")
        return Typed(f"{name}({{*}})")


def _cast(dialect: Default, call: RexCall) -> str:
    """A plan's cast cuts off the places that a written one rounds."""
    source, target, word = call.operands[0].type, call.type, call.op.name
    value = "{0}"
    if target.name == "DECIMAL" and source.family == "STRING" and target.digits < MAX_PRECISION:
        finer = types.decimal(MAX_PRECISION, MAX_PRECISION - target.whole_digits - 1)
        value, source = f"{word}({value} AS {finer})", finer
    is_finer = source.name in types.APPROXIMATE or source.fraction_digits > target.fraction_digits
    if target.name == "DECIMAL" and is_finer and not is_rounded(call):
        value = f"TRUNCATE({value}, {target.fraction_digits})"
    return f"{word}({value} AS {dialect.type_name(target)})"


def _row(dialect: Default, call: RexCall) -> str:
    if all(name == f"EXPR${i}" for i, name in enumerate(call.type.names)):
        return "ROW({*})"
    return f"CAST(ROW({{*}}) AS {dialect.type_name(call.type)})"


def _count(_: Default, call: RexAggregate) -> str:
    return "COUNT({*})" if call.arguments else "COUNT(*)"


def _flags(call: RexCall, start: int) -> list[str]:
    return [str(constant(flag)).replace("_", " ") for flag in call.operands[start:]]


def _json_search(_: Default, call: RexCall) -> str:
    flags, clauses = _flags(call, 2), ["WRAPPER", "ON EMPTY", "ON ERROR"]
    if call.op.name == "JSON_VALUE" and len(flags) == 1:
        flags.append("NULL")
    said = map(" {} {}".format, flags, clauses[len(clauses) - len(flags) :])
    return f"{call.op.name}({{0}}, {{1}}{''.join(said)})"


def _json_constructor(_: Default, call: RexCall) -> str:
    slots = [f"{{{i}}}" for i in range(1, len(call.operands))]
    if call.op.name == "JSON_OBJECT":
        slots = list(map("{} VALUE {}".format, slots[::2], slots[1::2]))
    return f"{call.op.name}({', '.join(slots)}{f' {_flags(call, 0)[0]}' * bool(slots)})"


def _fixed(template: str) -> Callable[[Default, Any], str]:
    return lambda _, __: template


#: The calls whose syntax here is neither NAME(operands) nor that of other dialects.
_SYNTAX: dict[str, Callable[[Default, Any], str | None]] = {
    "CAST": _cast,
    "TRY_CAST": _cast,
    "ROW": _row,
    "COUNT": _count,
    "JSON_EXISTS": _json_search,
    "JSON_VALUE": _json_search,
    "JSON_QUERY": _json_search,
    "JSON_ARRAY": _json_constructor,
    "JSON_OBJECT": _json_constructor,
    "MIN": _fixed("MIN({0})"),
    "MAX": _fixed("MAX({0})"),
    "SUM": _fixed("SUM({0})"),
    "$SUM0": _fixed("COALESCE(SUM({0}), 0)"),
    "ANY_VALUE": _fixed("ANY_VALUE({0})"),
    # A bad cast stands in for the error of a sub-query with too many rows.
    "$SINGLE": _fixed(
        "CASE WHEN CAST(CASE WHEN {1} > 1 THEN 'more than one row' ELSE 'true' END AS BOOLEAN)"
        " THEN {0} END"
    ),
    "NULLIF": _fixed("NULLIF({0}, {1})"),
    "ITEM": _fixed("{0}[{1}]"),
    "MAP": _fixed("MAP[{*}]"),
    "MULTISET": _fixed("MULTISET[{*}]"),
    "^": _fixed("BITXOR({0}, {1})"),
}
