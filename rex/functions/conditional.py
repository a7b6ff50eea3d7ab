"""Choices between values. Most are ways to write a CASE."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rex import types
from rex.calls import call, is_not_null, is_null, or_
from rex.casts import cast
from rex.functions.dialects import general, in_dialects
from rex.functions.logic import CASE, united
from rex.functions.parameters import ANY, BOOL, COMPARED, INT, NUMBER, RESULT, optional
from rex.functions.table import ALWAYS, Operator, documented, macro, scalar
from rex.literals import literal, null
from rex.nodes import VOLATILE, RexCall, RexNode
from rex.type_system import TypeSystem
from rex.values import comparison_key


@macro("IF", (BOOL, ANY, optional(ANY)), ("IF", "IIF", "IFF"))
def IF(system: TypeSystem, test: RexNode, then: RexNode, other: RexNode | None = None) -> RexNode:
    """The second operand if the first is TRUE, or else the third.

    >>> evaluate("IF(1 < 2, 'yes', 'no'), IF(NULL, 1, 2)")
    ('yes', 2)
    """
    return call(CASE, test, then, other or literal(None), system=system)


@macro("NULLIF", (ANY, ANY))
def NULLIF(system: TypeSystem, value: RexNode, unwanted: RexNode) -> RexNode:
    """The first operand, or NULL if it equals the second.

    >>> evaluate("NULLIF(1, 1), NULLIF(1, 2), NULLIF(1, NULL)")
    (None, 1, 1)
    """
    if value.flags & VOLATILE:
        return cast(call(NULLIF_ONCE, value, unwanted, system=system), value.type)
    return call(CASE, general(system, "=", value, unwanted), null(value.type), value, system=system)


@scalar(
    "NULLIF",
    (RESULT, RESULT),
    united,
    nulls=ALWAYS,
    per_call=True,
    fails=False,
    called=("$NULLIF",),
)
def NULLIF_ONCE(call: RexCall) -> Callable[[Any, Any], Any]:
    """NULLIF of a value that a CASE would draw twice.

    >>> evaluate("NULLIF(RAND_INTEGER(1), 0)")
    (None,)
    """
    key = comparison_key(call.type) or (lambda value: value)
    return lambda a, b: None if a is None or (b is not None and key(a) == key(b)) else a


@macro("NVL2", (ANY, ANY, ANY))
def NVL2(system: TypeSystem, value: RexNode, present: RexNode, absent: RexNode) -> RexNode:
    """The second operand if the first is not NULL, or else the third.

    >>> evaluate("NVL2(1, 'a', 'b'), NVL2(NULL, 'a', 'b')")
    ('a', 'b')
    """
    return call(CASE, is_not_null(value), present, absent, system=system)


@macro("ISNULL", (ANY, optional(ANY)))
def ISNULL(system: TypeSystem, value: RexNode, other: RexNode | None = None) -> RexNode:
    """With one operand, IS NULL. With two, COALESCE.

    >>> evaluate("ISNULL(1), ISNULL(NULL, 2)")
    (False, 2)
    """
    return general(system, "COALESCE", value, other) if other else is_null(value)


@macro("DECODE", (ANY, ANY, ANY, ...))
def DECODE(system: TypeSystem, value: RexNode, *rest: RexNode) -> RexNode:
    """`DECODE(x, a, if_a, b, if_b, ..., otherwise)`: a simple CASE in which NULL matches NULL.

    >>> evaluate("DECODE(2, 1, 'one', 2, 'two', 'many'), DECODE(NULL, NULL, 'none')")
    ('two', 'none')
    """
    arms = []
    for candidate, result in zip(rest[::2], rest[1::2], strict=False):
        arms += [general(system, "IS NOT DISTINCT FROM", value, candidate), result]
    return call(CASE, *arms, rest[-1] if len(rest) % 2 else literal(None), system=system)


@macro("ELT", (INT, ANY, ...), ("ELT", "CHOOSE"))
def ELT(system: TypeSystem, position: RexNode, *values: RexNode) -> RexNode:
    """The value at that position among the rest, from 1. NULL if there is none.

    >>> evaluate("ELT(2, 'a', 'b'), ELT(3, 'a', 'b')")
    ('b', None)
    """
    return general(system, "ITEM", general(system, "ARRAY", *values), position)


@macro("FIELD", (ANY, ANY, ...))
def FIELD(system: TypeSystem, value: RexNode, *candidates: RexNode) -> RexNode:
    """The position of the first operand among the rest. 0 if it equals none of them.

    >>> evaluate("FIELD('b', 'a', 'b'), FIELD('c', 'a', 'b')")
    (2, 0)
    """
    arms = []
    for position, candidate in enumerate(candidates, 1):
        arms += [general(system, "=", value, candidate), literal(position)]
    return call(CASE, *arms, literal(0), system=system)


@macro("SAFE_DIVIDE", (NUMBER, NUMBER), ("SAFE_DIVIDE", "TRY_DIVIDE"))
def SAFE_DIVIDE(system: TypeSystem, dividend: RexNode, divisor: RexNode) -> RexNode:
    """The quotient as a DOUBLE, or NULL if the divisor is zero.

    >>> evaluate("SAFE_DIVIDE(7, 2), SAFE_DIVIDE(7, 0)")
    (3.5, None)
    """
    nonzero = call(NULLIF, divisor, literal(0), system=system)
    return general(system, "/", cast(dividend, types.DOUBLE), nonzero)


def _extreme(name: str, choose: Callable[..., Any]) -> Operator:
    def evaluation(call: RexCall) -> Callable[..., Any]:
        key = comparison_key(call.type)
        return lambda *values: choose((x for x in values if x is not None), key=key, default=None)

    def strictly(system: TypeSystem, *values: RexNode) -> RexNode:
        chosen = general(system, name, *values)
        if missing := [is_null(value) for value in values if value.type.nullable]:
            return call(CASE, or_(missing), null(chosen.type), chosen, system=system)
        return chosen

    doc = f"""The {name.lower()} of the operands that are not NULL.

    >>> evaluate("{name}(2, NULL, 3, 1)")
    ({choose(1, 3)},)
    """
    strict_doc = f"""The {name.lower()} of the operands, or NULL if one is.

    >>> evaluate("{name}(3, 1), {name}(3, NULL)", dialect="mysql")
    ({choose(1, 3)}, None)
    """
    declared = scalar(
        name,
        (RESULT, ...),
        united,
        nulls=lambda operands: all(operand.type.nullable for operand in operands),
        per_call=True,
        fails=False,
        sql={"duckdb": lambda call: None if call.type.types else f"{name}({{*}})"},
    )(documented(doc, evaluation))
    dialects = in_dialects("calcite mysql oracle bigquery snowflake", name)
    macro(name, (COMPARED, ...), dialects)(documented(strict_doc, strictly))
    return declared


GREATEST = _extreme("GREATEST", max)
LEAST = _extreme("LEAST", min)
