"""Where a dialect's function means something else than ours, spelled out in the plan."""

from __future__ import annotations

from relbuilder.sql import dialect_meanings
from relbuilder.sql.dialect_casts import truth_as_text
from relbuilder.sql.scope import Scope
from rex import casts, types
from rex.calls import is_null
from rex.errors import NotSupportedError
from rex.functions.table import constant
from rex.literals import flag, literal, null
from rex.nodes import RexNode

_TAKE_JSON = ("JSON_ARRAY", "JSON_OBJECT", "JSON_QUOTE", "JSON_SET", "JSON_INSERT", "JSON_REPLACE")
_GATHER_JSON = ("JSON_GROUP_ARRAY", "JSON_GROUP_OBJECT")
#: Where it shows whether a value is a number or its digits. With no name, it is a column or a key.
_SHOW_TYPE = ("", "MIN", "MAX", "COALESCE", "IFNULL", "IIF", "NULLIF", "TYPEOF", "QUOTE")


def call_of(name: str, operands: list[RexNode], caller: str, scope: Scope) -> RexNode:
    """What a written call stands for. `caller` names what it is an operand of."""
    match scope.dialect.name, name, operands:
        case _, "IF" | "IIF", [test, *values]:
            operands = [dialect_meanings.truth(test, scope), *values]
        # PostgreSQL rounds to places only what is a decimal there.
        case ("postgres", "ROUND", [x]) | ("mysql", "ROUND", [x] | [x, _]) if (
            x.type.name in types.APPROXIMATE
        ):
            name, operands = "ROUND_EVEN", [*operands, literal(0)][:2]
        case dialect, "CONCAT" | "CONCAT_WS", _:
            write = _truth_as_letter if dialect == "postgres" else truth_as_text
            operands = [write(operand, scope) for operand in operands]
        case "postgres", "SUBSTRING", [_, regex] if regex.type.family == "STRING":
            return scope.call("ITEM", scope.call("REGEXP_MATCH", *operands), literal(1))
        case "postgres", "SUBSTRING", [_, a, b] if a.type.family == b.type.family == "STRING":
            hint = "write SUBSTRING(text FROM regex)"
            raise NotSupportedError("SUBSTRING with a SIMILAR TO pattern is not supported", hint)
        case "mysql" | "sqlite", "IFNULL", [_, _]:
            return dialect_meanings.coalesce(operands, scope)
        case "mysql", "WEEK", [date]:
            return _week_from_sunday(date, scope)
        case "mysql", "EXTRACT", [field, date] if constant(field) == "WEEK":
            return _week_from_sunday(date, scope)
        case "spark", "REGEXP_EXTRACT" | "REGEXP_EXTRACT_ALL", [_, _]:
            operands = [*operands, literal(1)]
        case "spark", "LTRIM" | "RTRIM", [characters, text]:
            operands = [text, characters]
        case "spark", "REPLACE", [_, _]:
            operands = [*operands, literal("")]
        case "spark", "CHR" | "CHAR", [code]:
            letter = scope.call("CHR", scope.call("MOD", code, literal(256)))
            return scope.call("CASE", scope.call("<", code, literal(0)), literal(""), letter)
        case "spark", "ARRAY_CONTAINS", [array, _]:
            return _found_or_unknown(scope.call(name, *operands), array, scope)
        case "sqlite", "TYPEOF", [value]:
            return _storage_class(value, scope)
        case "sqlite", "JSON_EXTRACT" | "->>", [_, _] if (
            name == "->>" or caller not in _TAKE_JSON + _GATHER_JSON
        ):
            shows_type = caller in _SHOW_TYPE + _TAKE_JSON + _GATHER_JSON
            return (_json_as_text if shows_type else _json_as_value)(operands, scope)
    return scope.call(name, *operands)


def _truth_as_letter(expr: RexNode, scope: Scope) -> RexNode:
    text = truth_as_text(expr, scope)
    return text if text is expr else scope.call("SUBSTRING", text, literal(1), literal(1))


def _found_or_unknown(is_found: RexNode, array: RexNode, scope: Scope) -> RexNode:
    """As IN: what is not found may be one of the NULLs."""
    sizes = (scope.call("CARDINALITY", x) for x in (scope.call("ARRAY_COMPACT", array), array))
    doubt = scope.call("AND", scope.call("<", *sizes), null(types.BOOLEAN))
    return scope.call("OR", is_found, doubt)


def _week_from_sunday(date: RexNode, scope: Scope) -> RexNode:
    """The days before the year's first Sunday are week 0."""
    day, weekday = (scope.call("EXTRACT", flag(field), date) for field in ("DOY", "DOW"))
    return scope.call("/", scope.call("-", scope.call("+", day, literal(6)), weekday), literal(7))


def _storage_class(value: RexNode, scope: Scope) -> RexNode:
    type, arms = value.type, [is_null(value), literal("null")]
    if type.name == "DECIMAL":
        arms += [scope.call("=", value, scope.call("FLOOR", value)), literal("integer")]
    is_whole = type.name in types.INTEGERS or type.name == "BOOLEAN"
    name = "integer" if is_whole else {"NUMBER": "real", "BINARY": "blob"}.get(type.family, "text")
    return casts.cast(scope.call("CASE", *arms, literal(name)), types.VARCHAR)


def _json_as_text(operands: list[RexNode], scope: Scope) -> RexNode:
    """The type of SQLite's value may change from row to row, and that of ours is text."""
    is_number = scope.call("REGEXP_LIKE", scope.call("->", *operands), literal("^[-0-9tf]"))
    problem = literal("this member of JSON is a number: CAST it to INTEGER, REAL or TEXT")
    check = scope.call("$THROW_UNLESS", scope.call("IS NOT TRUE", is_number), problem)
    return scope.call("CASE", check, scope.call("->>", *operands), literal(None))


def _json_as_value(operands: list[RexNode], scope: Scope) -> RexNode:
    """A string loses its quotes, and a truth is 1 or 0."""
    json = scope.call("->", *operands)
    arms = (
        (scope.call("=", json, literal(word)), literal(digit))
        for word, digit in (("true", "1"), ("false", "0"))
    )
    return scope.call("CASE", *(x for arm in arms for x in arm), scope.call("->>", *operands))
