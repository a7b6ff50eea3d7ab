"""What NULL does to an expression."""

from __future__ import annotations

from rex.calls import conjuncts, disjuncts
from rex.functions.comparison import SEARCH, sarg_of
from rex.functions.logic import IS_FALSE, IS_NOT_NULL, IS_TRUE
from rex.nodes import RexCall, RexFieldAccess, RexInputRef, RexNode
from rex.traversal import postorder


def strict_operands(expr: RexNode) -> tuple[RexNode, ...]:
    """The operands that, if one is NULL, make `expr` NULL."""
    if isinstance(expr, RexCall):
        if expr.op is SEARCH:
            return expr.operands[:1] if sarg_of(expr.operands[1]).null_as is None else ()
        # A strict call that says NOT NULL is a cast that raises on a NULL.
        return expr.operands if expr.op.skips_nulls and expr.type.nullable else ()
    return expr.operands if isinstance(expr, RexFieldAccess) else ()


def null_rejected(condition: RexNode) -> list[RexNode]:
    """Parts of a condition that cannot be NULL where it is TRUE."""
    roots = []
    for term in conjuncts(condition):
        roots.append(term)
        if isinstance(term, RexCall) and (
            term.op in (IS_NOT_NULL, IS_TRUE, IS_FALSE)
            or (term.op is SEARCH and sarg_of(term.operands[1]).null_as is False)
        ):
            roots.append(term.operands[0])
    return postorder(roots, strict_operands)


def rejects_nulls(condition: RexNode, fields: int) -> bool:
    """Whether a condition cannot be TRUE when all `fields` are NULL, as after an outer join."""
    return any(
        all(
            any(isinstance(x, RexInputRef) and x.refs & fields for x in null_rejected(option))
            for option in disjuncts(term)
        )
        for term in conjuncts(condition)
        if term.refs & fields
    )
