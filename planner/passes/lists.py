"""Making a join of a test against a list that a parameter gives, as in `WHERE id = ANY(?)`."""

from __future__ import annotations

from planner import construct
from planner.construct.sub_queries import quantified
from planner.correlation import DeepRewriter
from planner.nodes import Filter, RelNode, Uncollect
from rex.calls import and_, conjuncts
from rex.nodes import DYNAMIC, RexCall, RexDynamicParam, RexNode


def lists_as_sub_queries(plan: RelNode) -> RelNode:
    """A join can hash the list, and look its values up in an index."""
    return DeepRewriter(DYNAMIC, lambda _: None, _operator).plan(plan)


def _operator(rel: RelNode) -> RelNode:
    if not isinstance(rel, Filter) or not any(map(_is_in_list, conjuncts(rel.condition))):
        return rel
    terms = (_as_in(x) if _is_in_list(x) else x for x in conjuncts(rel.condition))
    return rel.replace(condition=and_(terms))


def _is_in_list(term: RexNode) -> bool:
    if not isinstance(term, RexCall) or term.op.name != "= SOME":
        return False
    value, values = term.operands
    is_given = isinstance(values, RexDynamicParam) and bool(values.type.types)
    return is_given and value.type.family == values.type.element.family and not value.type.types


def _as_in(term: RexNode) -> RexNode:
    """If the list is NULL this is FALSE and not UNKNOWN, which is the same to a filter."""
    value, values = term.operands
    return quantified([value], "=", Uncollect(construct.project(construct.ONE_ROW, [values])))
