"""A query's outputs and groups, from the rows of a view that fits it."""

from __future__ import annotations

import contextlib

from planner import construct
from planner.materialization.blocks import identity
from planner.materialization.rewriting import Mismatch, Rewriting
from planner.materialization.totals import COUNT_ALL, derived_sum
from planner.nodes import Aggregate, Project, RelNode, fields_of
from planner.rewriting import partials
from planner.rewriting.layers import LAYERED, in_place_of, layer
from planner.rules.aggregate_functions import means_as_sums
from rex.calls import and_, is_not_null
from rex.fields import positions, substitute
from rex.functions.aggregates import COUNT, GROUPING, LITERAL_AGG, SUM, SUM0
from rex.nodes import SUB_QUERY, TRUE, WINDOW, RexAggregate, RexInputRef, RexNode

#: What a Project computes from all its rows, or from other queries.
_LATE = WINDOW | SUB_QUERY


def with_parts(plan: RelNode) -> RelNode:
    """What to store for a view: after its own columns, the parts that a roll-up may need.

    These are all its keys and calls, a count of rows, and a sum and a count for each mean.
    """
    top = plan if isinstance(plan, Project) else identity(plan)
    grouping = top.input
    if (
        not isinstance(grouping, Aggregate)
        or grouping.sets
        or any(x.flags & _LATE for x in top.exprs)
    ):
        return plan
    exprs, grouping = parted(grouping)
    if COUNT_ALL not in grouping.calls:
        calls, names = (*grouping.calls, COUNT_ALL), (*grouping.names, None)
        grouping = grouping.replace(calls=calls, names=names)
    own = [substitute(expr, exprs) for expr in top.exprs]
    parts = [ref for ref in fields_of(grouping) if ref not in own]
    return layer(grouping, own + parts, [*top.names, *(f"$part{i}" for i in range(len(parts)))])


def parted(rel: Aggregate) -> tuple[list[RexNode], Aggregate]:
    """An Aggregate with sums and counts for its means, and the fields of `rel` over that."""
    reduced = means_as_sums(rel) or rel
    exprs: list[RexNode] = list(fields_of(reduced))
    while isinstance(reduced, Project):
        exprs, reduced = [substitute(expr, reduced.exprs) for expr in exprs], reduced.input
    assert isinstance(reduced, Aggregate)
    return exprs, reduced


def answer(rewriting: Rewriting, replaced: RelNode) -> RelNode:
    """A plan for `replaced`, which is the operator of the rewriting's query."""
    query, rel = rewriting.query, rewriting.rel
    exprs = list(map(rewriting.over_view, query.exprs))
    if query.grouping is None:
        return in_place_of(replaced, rel, exprs)
    if rewriting.view.block.grouping is None:
        calls = [_over_view(each, rewriting) for each in query.calls]
    else:
        number = rewriting.known.number
        stored = {
            number(x): ref for x, ref in rewriting.stored.items() if isinstance(x, RexAggregate)
        }
        if _has_same_groups(rewriting) and all(number(each) in stored for each in query.calls):
            return in_place_of(replaced, rel, exprs + [stored[number(x)] for x in query.calls])
        calls = [_rolled_up(each, stored, rewriting) for each in query.calls]
    # Keys that have become one expression must stay apart, for the sake of grouping sets.
    if query.grouping.sets and len(set(exprs)) < len(exprs):
        raise Mismatch("it has one column for two keys of the grouping sets")
    places = positions(query.grouping.keys)
    sets = query.grouping.sets and [[places[key] for key in x] for x in query.grouping.sets]
    grouped, keys = construct.group(rel, exprs, calls, grouping_sets=sets, settings=LAYERED)
    refs = fields_of(grouped)
    results = refs[grouped.width - len(calls) :]
    return in_place_of(replaced, grouped, [*(refs[key] for key in keys), *results])


def _over_view(each: RexAggregate, rewriting: Rewriting) -> RexAggregate:
    return each.with_operands(tuple(map(rewriting.over_view, each.operands)))


def _has_same_groups(rewriting: Rewriting) -> bool:
    query, number = rewriting.query, rewriting.known.number
    own = {number(rewriting.moved(key)) for key in rewriting.view.block.exprs}
    if not own and (query.exprs or rewriting.extra):
        # Its one row is there even when its tables are empty.
        raise Mismatch("it is not grouped by anything")
    is_plain = query.grouping and not query.grouping.sets and not rewriting.extra
    return bool(is_plain and own == {*map(number, query.exprs)} and (own or not rewriting.terms))


def _rolled_up(
    each: RexAggregate, stored: dict[int, RexNode], rewriting: Rewriting
) -> RexAggregate:
    number = rewriting.known.number
    if partials.combiner(each):
        if part := stored.get(number(each)):
            return partials.combined(each, part)
        # A FILTER, or a COUNT's test for NULL, can apply to whole groups if it reads only keys.
        tests, whole = [each.filter or TRUE], each.replace(filter=None)
        if each.function is COUNT and number(whole) not in stored:
            tests, whole = [*tests, *map(is_not_null, each.arguments)], COUNT_ALL
        if part := stored.get(number(whole)):
            test = rewriting.over_view(and_(tests))
            return partials.combined(each, part).replace(filter=None if test is TRUE else test)
        if each.function in (SUM, SUM0) and rewriting.view.block.exprs:
            with contextlib.suppress(Mismatch):
                return derived_sum(each, lambda x: stored.get(number(x)), rewriting)
    ignores_repeats = each.distinct or each.function.ignores_duplicates
    if (ignores_repeats or each.function in (GROUPING, LITERAL_AGG)) and rewriting.view.block.exprs:
        with contextlib.suppress(Mismatch):
            return _over_view(each, rewriting)
    is_plain = all(isinstance(x, RexInputRef) for x in each.operands)
    what = each.function.name + " DISTINCT" * each.distinct
    what += f" of {'' if is_plain else 'that expression over '}{rewriting.named([each])}"
    if number(each) in stored:
        raise Mismatch(f"its {what} cannot be combined into larger groups")
    raise Mismatch(f"it lacks {what}")
