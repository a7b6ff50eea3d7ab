"""Rewrites a plan in the operators that Substrait has, and that its consumers agree on."""

from __future__ import annotations

from planner import construct
from planner.nodes import Aggregate, Calc, Join, Project, RelNode, SetOp, Union, fields_of
from planner.pipeline import prepare
from planner.rewriting.regrouping import for_one_set
from rex.calls import call, is_call, is_true
from rex.errors import NotSupportedError
from rex.fields import shift
from rex.functions.aggregates import GROUPING, LITERAL_AGG
from rex.functions.logic import IS_TRUE
from rex.nodes import FALSE, TRUE, UNKNOWN, RexNode


def lowered(plan: RelNode) -> RelNode:
    for rel in plan.walk():
        if rel.convention != "Logical":
            hint = "write the logical plan, from db.plan() or the builder"
            raise NotSupportedError(f"Substrait has no relation for {rel.name}", hint)
    plan = prepare(plan)
    split = plan.transform(_with_plain_groups)
    # Filters on keys that are now NULL are decided here. DataFusion would move them under an
    # aggregate with no keys, which gives a row regardless.
    return (plan if split is plan else prepare(split)).transform(_lowered)


def _lowered(rel: RelNode) -> RelNode:
    match rel:
        case Calc():
            return rel.as_project()
        case SetOp(operands):
            return rel.with_inputs(construct.cast_columns(x, rel.row_type.types) for x in operands)
        case Join(kind="left_mark") if rel.condition.type.nullable:
            return _with_two_marks(rel)
        case Join(left, right, condition, "left_mark"):
            return _marked(left, right, condition)
        case Project():
            return rel.map_expressions(
                lambda x: _or_false(x.operands[0]) if is_call(x, IS_TRUE) else x
            )
    return rel


def _with_plain_groups(rel: RelNode) -> RelNode:
    """Substrait numbers the sets in a column after the calls. DataFusion has it before them, with
    other values, so no one aggregate over several sets is right for both.
    """
    if isinstance(rel, Aggregate) and any(
        rel.sets or each.function in (GROUPING, LITERAL_AGG) for each in rel.calls
    ):
        parts = [for_one_set(rel, members) for members in rel.grouping_sets]
        return parts[0] if len(parts) == 1 else Union(tuple(parts), True)
    return rel


def _or_false(test: RexNode) -> RexNode:
    """IS TRUE, for a column. DataFusion fails to aggregate over one that says it plainly."""
    return call("COALESCE", test, FALSE)


def _marked(left: RelNode, right: RelNode, condition: RexNode) -> RelNode:
    """DataFusion calls every mark `mark`, and fails on two, unless each is computed anew."""
    join = Join(left, right, condition, "left_mark")
    *kept, mark = fields_of(join)
    return Project(join, (*kept, _or_false(mark)), join.row_type.names)


def _with_two_marks(join: Join) -> RelNode:
    """DataFusion's mark is never UNKNOWN, so a second one tells UNKNOWN from FALSE."""
    first = _marked(join.left, join.right, is_true(join.condition))
    maybe = call("IS NOT FALSE", shift(join.condition, 1, start=join.left.width))
    second = _marked(first, join.right, maybe)
    *kept, certain, possible = fields_of(second)
    mark = call("CASE", certain, TRUE, possible, UNKNOWN, FALSE)
    return Project(second, (*kept, mark), join.row_type.names)
