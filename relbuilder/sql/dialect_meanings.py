"""Where a dialect's operator means something else than ours, spelled out in the plan."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from relbuilder.sql import unlimited_decimals
from relbuilder.sql.dialect_casts import truth_as_text
from relbuilder.sql.scope import Scope
from rex import casts, types
from rex.calls import is_not_null
from rex.errors import NotSupportedError
from rex.literals import literal, retyped
from rex.nodes import RexLiteral, RexNode
from rex.types import RelDataType

_NUMBERS_AS_TRUTHS = ("sqlite", "mysql", "duckdb")
_SUBSCRIPTS_FROM_ZERO = ("spark", "spark2", "databricks", "hive", "bigquery", "snowflake")


def truth(expr: RexNode, scope: Scope) -> RexNode:
    if expr.type.name in types.NUMBERS and scope.dialect.name in _NUMBERS_AS_TRUTHS:
        return scope.call("<>", expr, literal(0))
    return expr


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
    values = [truth_as_text(value, scope) for value in values]
    return [x if x.type.family == "STRING" else casts.cast(x, types.VARCHAR) for x in values]


def mixes_as_text(given: Sequence[RelDataType], scope: Scope) -> bool:
    families = {type.family for type in given}
    yielding = {"NUMBER", "BOOLEAN", *(() if scope.dialect.is_calcite else ("DATE", "TIME"))}
    is_mixed = "STRING" in families and not families.isdisjoint(yielding)
    return is_mixed and scope.dialect.name in ("calcite", "mysql", "sqlite")


def countable(expr: RexNode, scope: Scope) -> RexNode:
    """In some dialects, a truth beside a number is 0 or 1."""
    if expr.type.name == "BOOLEAN" and scope.dialect.name in ("sqlite", "mysql"):
        return casts.cast(expr, types.INTEGER)
    return expr


def summable(expr: RexNode, scope: Scope) -> RexNode:
    """The operand of SUM or AVG. In some dialects, a total of BIGINTs is a decimal."""
    if expr.type.name == "BIGINT" and unlimited_decimals.are_exact(scope):
        return casts.cast(expr, unlimited_decimals.own_type(expr))
    return countable(expr, scope)


def binary(name: str, a: RexNode, b: RexNode, scope: Scope) -> RexNode:
    dialect = scope.dialect
    adapt = truth_as_text if name == "||" and not (a.type.types or b.type.types) else countable
    a, b = adapt(a, scope), adapt(b, scope)
    names = {a.type.name, b.type.name}
    if name == "POWER" and dialect.is_calcite:
        name = "^"
    if types.YEAR_MONTH in names and dialect.name in ("postgres", "duckdb"):
        _check_whole_months(name, a, b)
    if name in ("+", "-", "*") and dialect.name == "mysql" and names <= types.INTEGERS:
        a = a if "BIGINT" in names else casts.cast(a, types.BIGINT)
    if name == "MOD" and dialect.name == "sqlite" and names & {"DECIMAL", *types.APPROXIMATE}:
        whole = binary(name, casts.cast(a, types.BIGINT), casts.cast(b, types.BIGINT), scope)
        return casts.cast(whole, types.DOUBLE)
    is_exact = unlimited_decimals.are_exact(scope, a, b)
    if name == "*" and is_exact:
        return unlimited_decimals.product(a, b, scope)
    may_be_zero = b.type.name in types.NUMBERS and not (isinstance(b, RexLiteral) and b.value)
    if may_be_zero and name in ("/", "MOD", "DIV") and dialect.null_division:
        b = scope.call("NULLIF", b, literal(0))
    if name == "/" and is_exact and (dialect.true_division or "DECIMAL" in names):
        return unlimited_decimals.quotient(a, b, scope)
    if name == "/" and dialect.true_division and names <= types.INTEGERS:
        a = casts.cast(a, types.DOUBLE)
    result = scope.call(name, a, b)
    if may_be_zero and name == "/" and dialect.name == "duckdb" and result.type.name == "DOUBLE":
        infinite = scope.call("*", a, literal(math.inf))
        return scope.call("CASE", scope.call("=", b, literal(0)), infinite, result)
    return result


def _check_whole_months(name: str, a: RexNode, b: RexNode) -> None:
    """The dialect turns part of a month into days, which our intervals of months cannot hold."""
    months, factor = (a, b) if a.type.unit else (b, a)
    if name not in ("*", "/") or factor.type.family not in ("NUMBER", "STRING"):
        return
    if name == "*" and factor.type.name in types.EXACT and not factor.type.fraction_digits:
        return
    is_exact = factor.type.name in types.EXACT
    if isinstance(months, RexLiteral) and isinstance(factor, RexLiteral) and is_exact:
        ratio = Fraction(factor.value or 1) ** (1 if name == "*" else -1)
        if (int(months.value or 0) * ratio).denominator == 1:
            return
    raise NotSupportedError(
        "a fraction of an interval of months is not supported", "write the interval in days"
    )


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


def coalesce(operands: list[RexNode], scope: Scope) -> RexNode:
    """Calcite's converter writes COALESCE as a CASE."""
    operands = as_text_if_mixed(operands, scope)
    whole = scope.call("COALESCE", *operands)
    if not scope.dialect.is_calcite or len(operands) == 1 or any(x.size > 50 for x in operands):
        return whole
    arms = []
    for operand in operands[:-1]:
        if operand.type.name not in types.UNTYPED:
            fitted = isinstance(operand, RexLiteral) and retyped(operand, whole.type)
            known = casts.cast_exactly(fitted or operand, whole.type.with_nullable(False))
            arms += [is_not_null(operand), known]
    return scope.call("CASE", *arms, operands[-1]) if arms else whole
