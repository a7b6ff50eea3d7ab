"""Comparisons. Strings compare by code point, and NaN equals itself and is the largest number."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from rex import types
from rex.conversions import converter, identity
from rex.duckdb_sql import comparison as duckdb
from rex.functions.logic import IS_FALSE, IS_NOT_FALSE, IS_NOT_NULL, IS_NOT_TRUE, IS_NULL, IS_TRUE
from rex.functions.parameters import ANY, COMPARED
from rex.functions.table import NEVER, Operator, Spelling, scalar
from rex.nodes import RexCall, RexLiteral, RexNode
from rex.sarg import Sarg
from rex.values import comparison_key

Compare = Callable[[Any, Any], bool]


def _comparing(compare: Compare, call: RexCall) -> Compare:
    key = comparison_key(call.operands[0].type)
    return compare if key is None else lambda a, b: compare(key(a), key(b))


def _spellings(name: str) -> dict[str, Spelling]:
    return {"": f"{{0}} {name} {{1}}", "duckdb": duckdb.comparison(name)}


def _comparison(name: str, compare: Compare, meaning: str) -> Operator:
    def evaluation(call: RexCall) -> Compare:
        return _comparing(compare, call)

    evaluation.__doc__ = f"""Whether the first {meaning} the second.

    >>> evaluate("1 {name} 2.5, 'a' {name} 'a', 1 {name} NULL")
    {compare(1, 2.5), compare("a", "a"), None}
    """
    signature = (COMPARED, COMPARED)
    return scalar(name, signature, types.BOOLEAN, per_call=True, fails=False, sql=_spellings(name))(
        evaluation
    )


EQUALS = _comparison("=", operator.eq, "equals")
NOT_EQUALS = _comparison("<>", operator.ne, "differs from")
LESS = _comparison("<", operator.lt, "is less than")
AT_MOST = _comparison("<=", operator.le, "is at most")
GREATER = _comparison(">", operator.gt, "is greater than")
AT_LEAST = _comparison(">=", operator.ge, "is at least")
COMPARISONS = {op.name: op for op in (EQUALS, NOT_EQUALS, LESS, AT_MOST, GREATER, AT_LEAST)}


def _null_safe(compare: Compare, call: RexCall) -> Compare:
    values = _comparing(compare, call)
    return (
        values if values is compare else lambda a, b: (compare if None in (a, b) else values)(a, b)
    )


@scalar(
    "IS DISTINCT FROM",
    (COMPARED, COMPARED),
    types.BOOLEAN,
    nulls=NEVER,
    per_call=True,
    fails=False,
    sql=_spellings("IS DISTINCT FROM"),
)
def IS_DISTINCT_FROM(call: RexCall) -> Compare:
    """As `<>`, with NULL as one more value.

    >>> evaluate("NULL IS DISTINCT FROM 1, NULL IS DISTINCT FROM NULL")
    (True, False)
    """
    return _null_safe(operator.ne, call)


@scalar(
    "IS NOT DISTINCT FROM",
    (COMPARED, COMPARED),
    types.BOOLEAN,
    nulls=NEVER,
    per_call=True,
    fails=False,
    sql=_spellings("IS NOT DISTINCT FROM"),
)
def IS_NOT_DISTINCT_FROM(call: RexCall) -> Compare:
    """As `=`, with NULL as one more value.

    >>> evaluate("NULL IS NOT DISTINCT FROM 1, NULL IS NOT DISTINCT FROM NULL")
    (False, True)
    """
    return _null_safe(operator.eq, call)


def sarg_of(literal: RexNode) -> Sarg:
    """The Sarg in the second operand of SEARCH."""
    assert isinstance(literal, RexLiteral)
    return literal.value  # type: ignore[no-any-return]


@scalar(
    "SEARCH",
    (ANY, ANY),
    types.BOOLEAN,
    nulls=lambda operands: operands[0].type.nullable and sarg_of(operands[1]).null_as is None,
    per_call=True,
    fails=False,
    called=("$SEARCH",),
)
def SEARCH(call: RexCall) -> Callable[[Any, Sarg], bool | None]:
    """Whether a value lies in a set of ranges: what IN lists and BETWEEN become.

    The Sarg's values are of the operand's family, and strings among them are not padded.

    >>> evaluate("3 IN (1, 3), 3 NOT BETWEEN 1 AND 5")
    (True, False)
    """
    type, sarg = call.operands[0].type, sarg_of(call.operands[1])
    contains = sarg.__contains__ if sarg.points is None else frozenset(sarg.points).__contains__
    null_as = sarg.null_as
    if type.name == "CHAR":
        trim = converter(type, types.VARCHAR) or identity
        return lambda value, _: null_as if value is None else contains(trim(value))
    return lambda value, _: null_as if value is None else contains(value)


def _both_ways(*pairs: tuple[Operator, Operator]) -> dict[Operator, Operator]:
    return dict(pairs) | {b: a for a, b in pairs}


#: `a op b` is `b REVERSED[op] a`.
REVERSED = _both_ways(
    (LESS, GREATER),
    (AT_MOST, AT_LEAST),
    *((op, op) for op in (EQUALS, NOT_EQUALS, IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM)),
)
#: NOT of a call of `op` is a call of `NEGATED[op]`.
NEGATED = _both_ways(
    (EQUALS, NOT_EQUALS),
    (LESS, AT_LEAST),
    (GREATER, AT_MOST),
    (IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM),
    (IS_NULL, IS_NOT_NULL),
    (IS_TRUE, IS_NOT_TRUE),
    (IS_FALSE, IS_NOT_FALSE),
)
