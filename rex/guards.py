"""Which parts of an expression are evaluated for every row, and which only behind a guard."""

from __future__ import annotations

from collections.abc import Iterable

from rex.calls import is_call
from rex.functions.logic import AND, CASE, COALESCE, OR
from rex.nodes import RexLambda, RexNode, RexOver
from rex.traversal import postorder


def unguarded(exprs: Iterable[RexNode]) -> set[RexNode]:
    """The parts that are evaluated whenever `exprs` are. Computing one early adds no error."""
    return set(postorder(list(exprs), _always_evaluated))


def _always_evaluated(expr: RexNode) -> tuple[RexNode, ...]:
    if is_call(expr, AND, OR, CASE, COALESCE):
        return expr.operands[:1]
    if isinstance(expr, RexLambda) or (isinstance(expr, RexOver) and expr.call.filter):
        return ()
    return expr.operands
