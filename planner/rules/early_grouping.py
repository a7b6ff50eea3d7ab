"""Grouping one input of a join early, where estimates say that it pays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.conditions import swapped
from planner.matching import rule
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Join, Project, RelNode, fields_of
from planner.rewriting import partials
from planner.rewriting.regrouping import calls_over
from planner.rules.aggregates import regrouped, through_project
from planner.rules.join_sides import rejoined
from rex.fields import field_set, fields_used, first_fields, ordinals
from rex.nodes import SUB_QUERY, VOLATILE, RexAggregate, RexInputRef
from rex.signed_zeros import tells_zeros_apart

#: How many times fewer rows an early grouping must give, to be worth its cost.
_LEAST_REDUCTION = 5
#: Whether to group an input of a join by some of its fields.
IsWorth = Callable[[RelNode, Sequence[int], Join], bool]


@rule(Aggregate, Join)
def aggregate_below_join(rel: Aggregate, mq: MetadataQuery) -> RelNode | None:
    """Aggregate(R ⋈ S) = Aggregate(Aggregate(R) ⋈ S), where the calls read only R

    R is grouped by all that the join and the keys read of it, and the outer calls combine the
    partial results. It fires only where that leaves the join far fewer rows.

    >>> show("SELECT dept, SUM(qty) AS n FROM sale JOIN emp ON emp = id GROUP BY dept")
    Aggregate(group=[{3}], n=[SUM($1)])
      Join(condition=[=($0, $2)], joinType=[inner])
        Aggregate(group=[{0}], n=[SUM($1)])
          Scan(sale)
        Scan(emp)
    """

    def is_worth(left: RelNode, groups: Sequence[int], join: Join) -> bool:
        if any(mq.column(left, field).is_guess for field in groups):
            return False
        rows, joined = mq.row_count(left), mq.row_count(join)
        # To drop a row at the join costs less than to group it.
        if joined * _LEAST_REDUCTION < rows:
            return False
        return mq.distinct_count(left, groups) * _LEAST_REDUCTION <= min(rows, joined * 2)

    # A sum in a wider type would cost more than it saves.
    return grouped_below_join(rel, is_worth) if all(map(_splits, rel.calls)) else None


@rule(Aggregate, (Project, Join))
def aggregate_below_project_join(rel: Aggregate, mq: MetadataQuery) -> RelNode | None:
    """As AGGREGATE_BELOW_JOIN, through a choice of columns.

    >>> show("SELECT DISTINCT dept FROM sale JOIN emp ON emp = id")
    Aggregate(group=[{2}])
      Join(condition=[=($0, $1)], joinType=[inner])
        Aggregate(group=[{0}])
          Scan(sale)
        Scan(emp)
    """
    if not all(map(_splits, rel.calls)):
        return None
    return through_project(rel, lambda merged: aggregate_below_join(merged, mq))


def _splits(each: RexAggregate) -> bool:
    # A partial sum must not overflow for a group that the join would have dropped.
    return bool(partials.combiner(each)) and not partials.may_overflow(each)


def grouped_below_join(rel: Aggregate, is_worth: IsWorth) -> RelNode | None:
    """An Aggregate over a Join, with a partial one over an input that `is_worth` grouping."""
    join = rel.input
    assert isinstance(join, Join)
    if rel.sets or join.kind not in ("inner", "left", "right"):
        return None
    if join.condition.flags & (VOLATILE | SUB_QUERY):
        return None
    if not all(_splits(partials.partial(each)) for each in rel.calls):
        return None
    if as_written := _left_grouped(rel, join, fields_of(join), is_worth):
        return as_written
    if fields_used(rel.calls) & first_fields(join.left.width):
        return None
    mirrored, places = swapped(join)
    return _left_grouped(rel, mirrored, [fields_of(mirrored)[x] for x in places], is_worth)


def _left_grouped(
    rel: Aggregate, join: Join, refs: Sequence[RexInputRef], is_worth: IsWorth
) -> RelNode | None:
    """`refs` has the field of `join` for each field of the Aggregate's input."""
    left, calls = join.left, calls_over(rel.calls, refs)
    keys, own = [refs[key].index for key in rel.keys], first_fields(left.width)
    groups = ordinals((field_set(keys) | join.condition.refs) & own)
    # A padded row has no partial result, but COUNT(*) must count it.
    if fields_used(calls) & ~own or (join.kind == "right" and not all(x.arguments for x in calls)):
        return None
    if not groups or tells_zeros_apart(join.condition, own) or not is_worth(left, groups, join):
        return None
    parts = map(partials.partial, calls_over(calls, fields_of(left)))
    early = Aggregate(left, tuple(groups), tuple(parts), rel.names)
    joined, places = rejoined(join, early, groups, join.right, range(join.right.width))
    combined = list(map(partials.combined, calls, fields_of(joined)[len(groups) :]))
    return regrouped(rel, joined, [places[key] for key in keys], combined)
