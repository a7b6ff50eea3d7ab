"""Proven invariants: fields that have one value throughout a run, known while planning or not."""

from __future__ import annotations

from planner.metadata.predicates import constants, predicates
from planner.nodes import Project, RelNode
from rex import types
from rex.calls import is_call
from rex.functions.comparison import EQUALS
from rex.nodes import DYNAMIC, FALLIBLE, RexInputRef, RexNode


def invariants(rel: RelNode) -> dict[int, RexNode]:
    """As `constants`, and it also knows expressions such as `1 + 1` and CURRENT_DATE."""
    found: dict[int, RexNode] = {}
    for term in predicates(rel):
        for field, value in (term.operands, term.operands[::-1]) if is_call(term, EQUALS) else ():
            is_exact = field.type.name not in types.APPROXIMATE and field.type.is_like(value.type)
            if isinstance(field, RexInputRef) and is_exact and _is_invariant(value):
                found[field.index] = value
    if isinstance(rel, Project):
        found |= {i: expr for i, expr in enumerate(rel.exprs) if _is_invariant(expr)}
    return found | constants(rel)


def _is_invariant(expr: RexNode) -> bool:
    return not expr.refs and not expr.flags & ~(DYNAMIC | FALLIBLE)
