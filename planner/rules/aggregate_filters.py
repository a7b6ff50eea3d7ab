"""Moving conditions between an Aggregate's calls, its input and its output."""

from __future__ import annotations

from planner import construct
from planner.matching import rule
from planner.metadata.dependencies import determines_row
from planner.nodes import Aggregate, FieldOrder, Filter, Project, RelNode, Sort, fields_of
from planner.rewriting import partials
from planner.rewriting.layers import LAYERED, layer
from planner.rewriting.regrouping import aggregated, call_over, key_refs, rolled_up
from rex.calls import and_, is_call, is_not_null, is_true, predicate
from rex.casts import cast
from rex.fields import field_set, ordinals, substitute
from rex.functions.aggregates import COUNT, GROUPING, LITERAL_AGG, MAX, MIN, SINGLE_VALUE, SUM0
from rex.functions.logic import CASE, IS_NOT_TRUE
from rex.literals import literal
from rex.nodes import (
    FALLIBLE,
    SUB_QUERY,
    TRUE,
    VOLATILE,
    RexAggregate,
    RexInputRef,
    RexLiteral,
    RexNode,
    RexSubQuery,
)


@rule(Aggregate, Filter)
def aggregate_filter_to_filtered_aggregate(rel: Aggregate) -> RelNode | None:
    """Aggregate(Filter(R, p), f(x)) = Aggregate(R, f(x) FILTER (WHERE p)), where there are no keys

    >>> show("SELECT COUNT(*) AS n FROM sale WHERE price > 9")
    Aggregate(group=[{}], n=[COUNT() FILTER $0])
      Project($f3=[IS TRUE(>($2, 9))])
        Scan(sale)
    """
    below = rel.input
    assert isinstance(below, Filter)
    # With keys, a group that has no row that passes would appear.
    if rel.keys or not rel.calls or below.condition.flags & (VOLATILE | SUB_QUERY):
        return None
    if any(each.function in (SINGLE_VALUE, LITERAL_AGG) for each in rel.calls):
        return None
    tests = (and_([below.condition, each.filter or TRUE]) for each in rel.calls)
    calls = [
        each.replace(filter=is_true(test) if test.type.nullable else test)
        for each, test in zip(rel.calls, tests, strict=True)
    ]
    return aggregated(below.input, (), calls, rel.names, prune=True)


@rule(Aggregate, Project)
def aggregate_case_to_filter(rel: Aggregate) -> RelNode | None:
    """f(CASE WHEN p THEN x END) = f(x) FILTER (WHERE p), where f ignores NULLs

    >>> show("SELECT SUM(CASE WHEN price > 9 THEN qty END) AS n FROM sale")
    Aggregate(group=[{}], n=[SUM($0) FILTER $1])
      Project(qty=[$1], $f2=[IS TRUE(>($2, 9))])
        Scan(sale)
    """
    project = rel.input
    assert isinstance(project, Project)
    # The CASE may stay for another reader, and its parts would be evaluated twice.
    if any(expr.flags & (VOLATILE | SUB_QUERY) for expr in project.exprs):
        return None
    exprs, calls = list(project.exprs), []

    def added(expr: RexNode) -> RexNode:
        exprs.append(expr)
        return RexInputRef(len(exprs) - 1, expr.type)

    for each in rel.calls:
        if found := _conditional_value(call_over(each, project.exprs)):
            value, test = found
            counts_rows = each.function is COUNT and not (each.distinct or value.type.nullable)
            each = each.replace(
                arguments=() if counts_rows else (added(value),), filter=added(test)
            )
        calls.append(each)
    if len(exprs) == project.width:
        return None
    input = layer(project.input, exprs, project.names)
    return aggregated(input, rel.keys, calls, rel.names, rel.sets, prune=True)


def _conditional_value(each: RexAggregate) -> tuple[RexNode, RexNode] | None:
    """The argument and the filter that can stand for a call's CASE."""
    function = each.function
    if len(each.arguments) != 1 or not function.ignores_nulls or function is GROUPING:
        return None
    (case,) = each.arguments
    if not is_call(case, CASE) or len(case.operands) != 3 or each.distinct_keys or function.order:
        return None
    when, then, otherwise = case.operands
    for value, other, test in (
        (then, otherwise, is_true(when)),
        (otherwise, then, predicate(IS_NOT_TRUE, when)),
    ):
        is_ignored = isinstance(other, RexLiteral) and (
            other.value is None or (other.value == 0 and function is SUM0)
        )
        # Out of the CASE, the value is computed for every row.
        if is_ignored and not value.flags & FALLIBLE:
            return cast(value, case.type), and_([each.filter or TRUE, test])
    return None


@rule(Aggregate, Filter)
def aggregate_filter_transpose(rel: Aggregate) -> RelNode | None:
    """Aggregate(Filter(R, p), keys) = Aggregate(Filter(Aggregate(R, keys and p's fields), p), keys)

    Where p reads only keys, the upper Aggregate is not needed.

    >>> show("SELECT emp, qty, MAX(price) AS top FROM sale WHERE qty > 1 GROUP BY emp, qty")
    Filter(condition=[>($1, 1)])
      Aggregate(group=[{0, 1}], top=[MAX($2)])
        Scan(sale)
    """
    below = rel.input
    assert isinstance(below, Filter)
    source, condition = below.input, below.condition
    keys = ordinals(field_set(rel.keys) | condition.refs)
    # On unique input nothing is gained, and that may be its own result.
    if (
        not keys
        or condition.flags & (VOLATILE | SUB_QUERY)
        or determines_row(source, field_set(keys))
    ):
        return None
    # The calls must not fail for the rows that the filter drops.
    calls = list(map(partials.partial, rel.calls))
    if not all(map(partials.combiner, calls)) or any(map(partials.may_overflow, calls)):
        return None
    early = aggregated(source, keys, calls, rel.names)
    passed = Filter(early, substitute(condition, key_refs(early, keys)))
    if not rel.sets and len(keys) == len(rel.keys):
        return construct.convert(passed, rel.row_type, settings=LAYERED)
    calls = list(map(partials.combined, rel.calls, fields_of(passed)[len(keys) :]))
    return rolled_up(rel, passed, [keys.index(key) for key in rel.keys], calls)


@rule(Aggregate)
def aggregate_min_max_to_limit(rel: Aggregate) -> RelNode | None:
    """MIN(x) = (SELECT x WHERE x IS NOT NULL ORDER BY x LIMIT 1), where there are no keys

    An index on `x` finds that row without reading the others.

    >>> show("SELECT MIN(price) FROM sale")
    Project($f0=[$SCALAR_QUERY({
    Sort(sort0=[$0], dir0=[ASC], fetch=[1])
      Project(price=[$2])
        Filter(condition=[IS NOT NULL($2)])
          Scan(sale)
    })])
      Values(tuples=[[{ 1 }]])
    """
    is_extreme = all(each.function in (MIN, MAX) and not each.distinct_keys for each in rel.calls)
    # Each sub-query must see the same rows.
    if rel.keys or not rel.calls or not is_extreme or rel.flags & VOLATILE:
        return None

    def first(each: RexAggregate) -> RexNode:
        tests = [each.filter or TRUE, is_not_null(each.arguments[0])]
        values = layer(construct.filter(rel.input, tests), each.arguments)
        order = FieldOrder(0, each.function is MAX, each.function is MAX)
        return RexSubQuery("SCALAR", Sort(values, (order,), None, literal(1)))

    return layer(
        construct.rows.inferred_values([None], [[literal(1)]]), list(map(first, rel.calls))
    )
