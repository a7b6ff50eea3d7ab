"""Identities of single calls whose operands are simple already."""

from __future__ import annotations

from collections.abc import Callable

from rex import types
from rex.calls import and_, is_call, is_not_null, is_null, not_, or_, predicate
from rex.casts import cast
from rex.conversions import is_lossless
from rex.functions.arithmetic import DIVIDE, MINUS, NEGATE, PLUS, TIMES, UNARY_PLUS
from rex.functions.comparison import (
    COMPARISONS,
    EQUALS,
    IS_DISTINCT_FROM,
    IS_NOT_DISTINCT_FROM,
    NOT_EQUALS,
    SEARCH,
)
from rex.functions.conversion import CAST
from rex.functions.logic import CASE
from rex.functions.table import Operator
from rex.literals import converted
from rex.nodes import (
    FALLIBLE,
    FALSE,
    TRUE,
    UNKNOWN,
    VOLATILE,
    RexCall,
    RexLiteral,
    RexNode,
)
from rex.search import search_of
from rex.simplify.connectives import plainest

#: What the caller does with UNKNOWN: a filter takes it as FALSE. None keeps it apart.
UnknownAs = bool | None


def with_case_values(case: RexCall, change: Callable[[RexNode], RexNode]) -> RexCall:
    """A BOOLEAN CASE with the same conditions, and a test made from each value."""
    operands = list(case.operands)
    for i in [*range(1, len(operands), 2), -1]:
        operands[i] = change(operands[i])
    return predicate(CASE, *operands)


def _comparison(call: RexCall, _: UnknownAs) -> RexNode | None:
    a, b = call.operands
    if a is b and not a.flags & (VOLATILE | FALLIBLE):
        if call.op.name in ("=", "<=", ">="):
            return or_([UNKNOWN, is_not_null(a)])
        return and_([UNKNOWN, is_null(a)])
    constant, other = (a, b) if a is TRUE or a is FALSE else (b, a)
    if (
        call.op in (EQUALS, NOT_EQUALS)
        and constant in (TRUE, FALSE)
        and other.type.name == "BOOLEAN"
    ):
        return other if (constant is TRUE) == (call.op is EQUALS) else not_(other)
    return None


def _distinctness(call: RexCall, _: UnknownAs) -> RexNode | None:
    a, b = call.operands
    wants_same = call.op is IS_NOT_DISTINCT_FROM
    if a is b and not a.flags & (VOLATILE | FALLIBLE):
        return TRUE if wants_same else FALSE
    for constant, other in ((a, b), (b, a)):
        if isinstance(constant, RexLiteral) and constant.value is None:
            return is_null(other) if wants_same else is_not_null(other)
    if not a.type.nullable and not b.type.nullable:
        return predicate(EQUALS if wants_same else NOT_EQUALS, a, b)
    return None


def _search(call: RexCall, unknown_as: UnknownAs) -> RexNode | None:
    search = search_of(call)
    return search and plainest(search, unknown_as)


def _cast(call: RexCall, _: UnknownAs) -> RexNode | None:
    (operand,) = call.operands
    if call.type.admits(operand.type):
        return operand
    if isinstance(operand, RexLiteral) and operand.value is not None:
        return converted(operand, call.type)
    if is_call(operand, CAST):
        (source,) = operand.operands
        is_detour = source.type.family == call.type.family and source.type.name != "REAL"
        keeps_all = source.type.name in types.EXACT and operand.type.name in types.EXACT
        if (
            is_detour
            and (keeps_all or source.type.name == operand.type.name)
            and source.type.nullable <= operand.type.nullable
            and is_lossless(source.type, operand.type)
        ):
            return RexCall(CAST, (source,), call.type)
    return None


def _identity_element(call: RexCall, _: UnknownAs) -> RexNode | None:
    """`x + 0` and `x * 1` are `x`."""
    neutral = 0 if call.op in (PLUS, MINUS) else 1
    a, b = call.operands
    for other, constant in ((a, b), (b, a)) if call.op in (PLUS, TIMES) else ((a, b),):
        is_neutral = isinstance(constant, RexLiteral) and constant.value == neutral
        if is_neutral and call.type.name in types.EXACT and other.type.name in types.EXACT:
            return cast(other, call.type)
    return None


def _sign(call: RexCall, _: UnknownAs) -> RexNode | None:
    (operand,) = call.operands
    if call.op is UNARY_PLUS:
        return cast(operand, call.type)
    return operand.operands[0] if is_call(operand, NEGATE) else None


def _like(call: RexCall, _: UnknownAs) -> RexNode | None:
    """Any text matches '%'."""
    match call.operands:
        case text, RexLiteral(str(pattern)) if set(pattern) == {"%"}:
            return or_([UNKNOWN, is_not_null(text)])
    return None


def _idempotent(call: RexCall, _: UnknownAs) -> RexNode | None:
    """`ABS(ABS(x))` is `ABS(x)`."""
    inner, *others = call.operands
    repeats = is_call(inner, call.op) and len(inner.operands) == 1 and not others
    return inner if repeats and inner.type is call.type else None


#: By operator or by name. Each gives None if it has nothing better.
REWRITES: dict[Operator | str, Callable[[RexCall, UnknownAs], RexNode | None]] = {
    **dict.fromkeys(COMPARISONS.values(), _comparison),
    **dict.fromkeys((IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM), _distinctness),
    **dict.fromkeys((PLUS, MINUS, TIMES, DIVIDE), _identity_element),
    **dict.fromkeys((NEGATE, UNARY_PLUS), _sign),
    SEARCH: _search,
    CAST: _cast,
    "LIKE": _like,
    **dict.fromkeys(("ABS", "CEIL", "FLOOR"), _idempotent),
}
