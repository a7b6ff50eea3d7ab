"""Where a dialect's operator means something else than ours, spelled out in the plan."""

from __future__ import annotations

import math
from collections.abc import Sequence

from relbuilder.sql.scope import Scope
from rex import casts, types
from rex.calls import is_not_null
from rex.literals import literal, retyped
from rex.nodes import RexLiteral, RexNode
from rex.types import RelDataType

_NUMBERS_AS_TRUTHS = ("sqlite", "mysql", "duckdb")
_SUBSCRIPTS_FROM_ZERO = ("spark", "spark2", "databricks", "hive", "bigquery", "snowflake")


def truth(expr: RexNode, scope: Scope) -> RexNode:
    if expr.type.name in types.NUMBERS and scope.dialect.name in _NUMBERS_AS_TRUTHS:
        return scope.call("<>", expr, literal(0))
    return expr


def call_of(name: str, operands: list[RexNode], scope: Scope) -> tuple[str, list[RexNode]]:
    """The function and the operands that a written call stands for."""
    if name in ("IF", "IIF") and operands:
        return name, [truth(operands[0], scope), *operands[1:]]
    rounds_to_even = scope.dialect.name in ("postgres", "mysql")
    if (
        name == "ROUND"
        and rounds_to_even
        and operands
        and operands[0].type.name in types.APPROXIMATE
    ):
        return "ROUND_EVEN", [*operands, literal(0)][:2]
    return name, operands


def number(constant: RexLiteral, scope: Scope) -> RexLiteral:
    """SQLite has only 64-bit integers and floats."""
    if scope.dialect.name != "sqlite":
        return constant
    if constant.type.name in types.INTEGERS:
        return retyped(constant, types.BIGINT) or constant
    return literal(float(constant.value))


def as_text_if_mixed(values: Sequence[RexNode], scope: Scope) -> list[RexNode]:
    """The values of a CASE or COALESCE. In some dialects, a number among text becomes text."""
    if not mixes_as_text([value.type for value in values], scope):
        return list(values)
    return [x if x.type.family == "STRING" else casts.cast(x, types.VARCHAR) for x in values]


def mixes_as_text(given: Sequence[RelDataType], scope: Scope) -> bool:
    families = {type.family for type in given}
    is_mixed = "STRING" in families and not families.isdisjoint({"NUMBER", "BOOLEAN"})
    return is_mixed and scope.dialect.name in ("calcite", "mysql", "sqlite")


def countable(expr: RexNode, scope: Scope) -> RexNode:
    """In some dialects, a truth beside a number is 0 or 1."""
    if expr.type.name == "BOOLEAN" and scope.dialect.name in ("sqlite", "mysql"):
        return casts.cast(expr, types.INTEGER)
    return expr


def binary(name: str, a: RexNode, b: RexNode, scope: Scope) -> RexNode:
    dialect = scope.dialect
    a, b = countable(a, scope), countable(b, scope)
    if name == "POWER" and dialect.is_calcite:
        name = "^"
    if name == "/" and dialect.true_division and {a.type.name, b.type.name} <= types.INTEGERS:
        a = casts.cast(a, types.DOUBLE)
    may_be_zero = b.type.name in types.NUMBERS and not (isinstance(b, RexLiteral) and b.value)
    if may_be_zero and name in ("/", "MOD", "DIV") and dialect.null_division:
        b = scope.call("NULLIF", b, literal(0))
    result = scope.call(name, a, b)
    if may_be_zero and name == "/" and dialect.name == "duckdb" and result.type.name == "DOUBLE":
        infinite = scope.call("*", a, literal(math.inf))
        return scope.call("CASE", scope.call("=", b, literal(0)), infinite, result)
    return result


def item(container: RexNode, *keys: RexNode, scope: Scope) -> RexNode:
    if container.type.name in types.LISTS and len(keys) == 1:
        (key,) = keys
        if scope.dialect.name in _SUBSCRIPTS_FROM_ZERO:
            keys = (scope.call("+", key, literal(1)),)
        elif scope.dialect.name == "duckdb":
            end = scope.call("+", scope.call("CARDINALITY", container), literal(1))
            keys = (
                scope.call(
                    "CASE", scope.call("<", key, literal(0)), scope.call("+", end, key), key
                ),
            )
    return scope.call("ITEM", container, *keys)


def cast(expr: RexNode, type: RelDataType, scope: Scope, null_on_error: bool = False) -> RexNode:
    """A written cast. `type` is nullable unless the cast says NOT NULL."""
    given, dialect = expr.type, scope.dialect
    has_fraction = given.name in types.APPROXIMATE or given.fraction_digits
    if type.name in types.INTEGERS and has_fraction and dialect.rounds_to_integer:
        expr = scope.call(
            "ROUND_EVEN" if given.name in types.APPROXIMATE else "ROUND", expr, literal(0)
        )
    if given.name == "BOOLEAN" and type.family == "STRING" and dialect.sqlglot_name:
        expr = countable(expr, scope)
        expr = scope.call("LOWER", casts.cast(expr, types.VARCHAR))
    result = casts.written_cast(expr, type, dialect.system, null_on_error=null_on_error)
    return result if type.nullable else casts.cast_exactly(result, type)


def coalesce(operands: list[RexNode], scope: Scope) -> RexNode:
    """Calcite's converter writes COALESCE as a CASE."""
    operands = as_text_if_mixed(operands, scope)
    whole = scope.call("COALESCE", *operands)
    if not scope.dialect.is_calcite or len(operands) == 1 or any(x.size > 50 for x in operands):
        return whole
    arms = []
    for operand in operands[:-1]:
        if operand.type.name not in types.UNTYPED:
            known = casts.cast_exactly(operand, whole.type.with_nullable(False))
            arms += [is_not_null(operand), known]
    return scope.call("CASE", *arms, operands[-1]) if arms else whole
