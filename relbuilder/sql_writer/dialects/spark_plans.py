"""Other plans for those to which Spark would give another meaning, however they were spelled."""

from __future__ import annotations

import functools
from collections.abc import Callable

from planner import pipeline
from planner.conditions import join_key
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Filter, Join, Project, RelNode, TableScan, Union, fields_of
from planner.rewriting.layers import in_place_of
from planner.rewriting.regrouping import aggregated
from rex import and_, call, cast, conjuncts, literal, or_, types
from rex.calls import is_call
from rex.fields import shift
from rex.functions.aggregates import GROUPING
from rex.functions.logic import CASE, NOT
from rex.functions.table import NEVER, Operator
from rex.literals import null
from rex.nodes import (
    CORRELATED,
    FALSE,
    SUB_QUERY,
    TRUE,
    VOLATILE,
    WINDOW,
    RexCall,
    RexInputRef,
    RexLiteral,
    RexNode,
    RexSubQuery,
)

#: Always TRUE, but Spark cannot know that, and neither moves nor copies what depends on it.
IN_PLACE = Operator(
    "IN_PLACE", (), lambda: True, returns=types.BOOLEAN, nulls=NEVER, fails=False, flags=VOLATILE
)
_IN_PLACE = RexCall(IN_PLACE, (), types.BOOLEAN)


def adapted(plan: RelNode, may_fail: Callable[[RexNode], bool]) -> RelNode:
    if any(map(_has_hard_sub_query, plan.walk(sub_queries=True))):
        plan = pipeline.REQUIRED(plan, MetadataQuery())
    pinned = functools.partial(_pinned, may_fail)
    for change in (_not_in, _with_unknown_marks, _with_grand_total, _with_simple_grouping, pinned):
        plan = plan.transform(change)
    return plan


def _has_hard_sub_query(rel: RelNode) -> bool:
    """Spark has few kinds of correlation. Its IN is never UNKNOWN but as a term of a WHERE."""
    terms = conjuncts(rel.condition) if isinstance(rel, Filter) else []
    tests = {x.operands[0] if is_call(x, NOT) else x for x in terms}
    parts = (part for expr in rel.expressions for part in expr.walk(SUB_QUERY))
    return any(
        (x.kind == "IN" and x not in tests) or x.kind == "SOME"
        for x in parts
        if isinstance(x, RexSubQuery)
    ) or any(map(_is_hard_inside, rel.sub_plans()))


def _is_hard_inside(plan: RelNode) -> bool:
    """It reads the outer row elsewhere than in a WHERE, or needs one of the changes below."""
    return any(
        (isinstance(rel, Aggregate) and rel.sets)
        or (rel.flags & CORRELATED and (len(rel.inputs) > 1 or rel.sub_plans()))
        or (not isinstance(rel, Filter) and any(x.flags & CORRELATED for x in rel.expressions))
        or (rel.flags & CORRELATED and not isinstance(rel, Filter | Project) and not _is_total(rel))
        or any(x.flags & WINDOW for x in rel.expressions)
        for rel in plan.walk()
    )


def _is_total(rel: RelNode) -> bool:
    return isinstance(rel, Aggregate) and not rel.keys


def _not_false(condition: RexNode) -> RexNode:
    """In the form for which Spark has a hash join."""
    terms = conjuncts(condition)
    return and_([or_([x, call("IS NULL", x)]) if x.type.nullable else x for x in terms])


def _not_in(rel: RelNode) -> RelNode:
    match rel:
        case Filter(Join(kind="left_mark") as join, condition) if not join.can_fail:
            terms, unmarked = conjuncts(condition), call("NOT", fields_of(join)[-1])
            if unmarked in terms:
                anti = join.replace(kind="anti", condition=_not_false(join.condition))
                marked = in_place_of(join, anti, [*fields_of(anti), FALSE])
                rest = [term for term in terms if term is not unmarked]
                return Filter(marked, and_(rest)) if rest else marked
    return rel


def _with_unknown_marks(rel: RelNode) -> RelNode:
    """One mark for the rows that match, and another for those that may."""
    if not isinstance(rel, Join) or rel.kind != "left_mark" or not rel.condition.type.nullable:
        return rel
    sure = rel.replace(condition=call("IS TRUE", rel.condition))
    key = join_key(rel.condition, rel.left.width)
    if key and not rel.can_fail:
        # At most two rows, so that a loop over them is quick.
        kinds = aggregated(Project(rel.right, (call("IS NULL", key.right),), ("unknown",)), [0])
        doubt = or_([call("IS NULL", key.left), RexInputRef(sure.width, types.BOOLEAN)])
        both = Join(sure, kinds, doubt, "left_mark")
    else:
        doubt = shift(_not_false(rel.condition), 1, rel.left.width)
        both = Join(sure, rel.right, call("IS TRUE", doubt), "left_mark")
    *fields, matches, may_match = fields_of(both)
    mark = call("CASE", matches, TRUE, may_match, null(types.BOOLEAN), FALSE)
    return in_place_of(rel, both, [*fields, mark])


def _with_grand_total(rel: RelNode) -> RelNode:
    """Of no rows, Spark's ROLLUP gives no total."""
    if not isinstance(rel, Aggregate) or not rel.sets or () not in rel.sets:
        return rel
    others = tuple(members for members in rel.sets if members)
    groups = rel.replace(sets=others if others[1:] else None)
    calls = [x for x in rel.calls if x.function is not GROUPING]
    total = Aggregate(rel.input, (), tuple(calls), (None,) * len(calls))
    results = dict(zip(calls, fields_of(total), strict=True))
    exprs: list[RexNode] = [null(type) for type in rel.row_type.types[: len(rel.keys)]]
    exprs += (results.get(x) or RexLiteral(2 ** len(x.arguments) - 1, x.type) for x in rel.calls)
    return Union(
        (in_place_of(rel, groups, fields_of(groups)), in_place_of(rel, total, exprs)), True
    )


def _with_simple_grouping(rel: RelNode) -> RelNode:
    """Spark's GROUPING takes one key, and gives a TINYINT. It fails in a later clause."""
    if not isinstance(rel, Aggregate) or not any(x.function is GROUPING for x in rel.calls):
        return rel
    bits = {
        x: [x.replace(arguments=(key,)) for key in x.arguments] if x.function is GROUPING else [x]
        for x in rel.calls
    }
    calls = tuple(dict.fromkeys(bit for each in bits.values() for bit in each))
    simple = rel.replace(calls=calls, names=(None,) * len(calls))
    fields = fields_of(simple)
    results = dict(zip(calls, fields[len(rel.keys) :], strict=True))
    exprs = list[RexNode](fields[: len(rel.keys)])
    for each in rel.calls:
        value: RexNode = results[bits[each][0]]
        for bit in bits[each][1:]:
            value = call("+", call("*", cast(value, each.type), literal(2)), results[bit])
        exprs.append(value)
    return in_place_of(rel, Filter(simple, _IN_PLACE) if rel.sets else simple, exprs)


def _pinned(may_fail: Callable[[RexNode], bool], rel: RelNode) -> RelNode:
    """Spark moves a test that may fail below joins and groups, and copies it to equal keys."""

    def pin(expr: RexNode) -> RexNode:
        if not may_fail(expr) or expr.flags & (VOLATILE | WINDOW | SUB_QUERY):
            return expr
        return RexCall(CASE, (_IN_PLACE, expr, null(expr.type)), expr.type)

    def fence(input: RelNode) -> RelNode:
        return input if isinstance(input, TableScan) else Filter(input, _IN_PLACE)

    if rel.flags & CORRELATED or not any(map(may_fail, rel.expressions)):
        return rel
    match rel:
        case Filter(_, condition):
            return rel.replace(condition=and_(list(map(pin, conjuncts(condition)))))
        case Project(input) if input.inputs:
            return rel.map_expressions(pin)
        case Join():
            return rel.with_inputs(map(fence, rel.inputs))
    return rel
