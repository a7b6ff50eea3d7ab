"""Removing groupings and joins that change nothing, and grouping before a join."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner import construct, partials
from planner.conditions import swapped
from planner.matching import rule
from planner.metadata.bounds import max_rows, min_rows
from planner.metadata.dependencies import determines_row
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Join, Project, RelNode, fields_of
from planner.regrouping import calls_over, fields_read, ignores_duplicates, layer
from planner.rules.join_sides import by_side, rejoined
from rex.fields import field_set, fields_used, first_fields, ordinals, positions
from rex.nodes import SUB_QUERY, VOLATILE, RexAggregate, RexInputRef
from rex.signed_zeros import tells_zeros_apart

#: How many times fewer rows an early grouping must give, to be worth its cost.
_LEAST_REDUCTION = 5
#: Whether to group an input of a join by some of its fields.
IsWorth = Callable[[RelNode, Sequence[int], Join], bool]


def regrouped(
    rel: Aggregate, input: RelNode, keys: Sequence[int], calls: Sequence[RexAggregate]
) -> RelNode:
    """`rel` over another input, which has its keys in the fields `keys`, in any order."""
    places = positions(sorted(set(keys)))
    moved = dict(zip(rel.keys, keys, strict=True))
    sets = [tuple(sorted(moved[key] for key in each)) for each in rel.sets or ()]
    sets.sort(key=lambda members: (*members, input.width))
    result = rel.replace(
        input=input, keys=tuple(places), calls=tuple(calls), sets=tuple(sets) or None
    )
    fields = [*(places[key] for key in keys), *range(len(places), result.width)]
    return result if fields == list(range(result.width)) else construct.select(result, fields)


@rule(Aggregate, Project)
def aggregate_project_merge(rel: Aggregate) -> RelNode | None:
    """Aggregate(Project(R, fields)) = Aggregate(R)

    >>> show("SELECT dept, MAX(sal) AS top FROM (SELECT dept, sal FROM emp) GROUP BY dept")
    Aggregate(group=[{1}], top=[MAX($3)])
      Scan(emp)
    """
    project = rel.input
    assert isinstance(project, Project)
    read = [project.exprs[i] for i in ordinals(fields_read(rel))]
    if not all(isinstance(expr, RexInputRef) for expr in read):
        return None
    keys = [project.exprs[key].refs.bit_length() - 1 for key in rel.keys]
    # Of two copies of a field, a grouping set may have one and make the other NULL.
    if rel.sets and len(set(keys)) < len(keys):
        return None
    return regrouped(rel, project.input, keys, calls_over(rel.calls, project.exprs))


@rule(Aggregate)
def aggregate_remove(rel: Aggregate) -> RelNode | None:
    """Aggregate(R, keys, calls) = Project(R, keys, each call of one row), where keys are unique

    >>> show("SELECT id, MAX(sal) AS top, COUNT(*) AS n FROM emp GROUP BY id")
    Project(id=[$0], sal=[$3], $f2=[1:BIGINT])
      Scan(emp)
    """
    input = rel.input
    if rel.keys:
        is_unique = not rel.sets and determines_row(input, field_set(rel.keys))
    else:  # It gives a row even for none.
        is_unique = min_rows(input) == 1 == max_rows(input)
    results = [x for x in map(partials.of_one_row, rel.calls if is_unique else ()) if x]
    if not is_unique or len(results) < len(rel.calls):
        return None
    exprs = [*(fields_of(input)[key] for key in rel.keys), *results]
    return layer(input, exprs)


@rule(Aggregate, Join)
def aggregate_join_remove(rel: Aggregate) -> RelNode | None:
    """Aggregate(R ⟕ S) = Aggregate(R), where it reads only R and duplicates make no difference

    >>> show("SELECT MAX(sal) AS top FROM emp LEFT JOIN sale ON id = emp")
    Aggregate(group=[{}], top=[MAX($3)])
      Scan(emp)
    """
    join = rel.input
    assert isinstance(join, Join)
    if not ignores_duplicates(rel):
        return None
    lefts, rights = by_side(join, fields_read(rel))
    if join.kind == "left" and not rights:
        result: RelNode = rel.with_inputs([join.left])
    elif join.kind == "right" and not lefts:
        refs = [*fields_of(join.left), *fields_of(join.right)]
        keys = [refs[key].index for key in rel.keys]
        result = regrouped(rel, join.right, keys, calls_over(rel.calls, refs))
    else:
        return None
    return result if rel.calls else aggregate_remove(result) or result


@rule(Aggregate, (Project, Join))
def aggregate_project_join_remove(rel: Aggregate) -> RelNode | None:
    """As AGGREGATE_JOIN_REMOVE, through a choice of columns.

    >>> show("SELECT DISTINCT sal FROM emp LEFT JOIN sale ON id = emp")
    Aggregate(group=[{3}])
      Scan(emp)
    """
    join = rel.input.inputs[0]
    assert isinstance(join, Join)
    return through_project(rel, aggregate_join_remove) if join.kind in ("left", "right") else None


def through_project(rel: Aggregate, rewrite: Callable[[RelNode], RelNode | None]) -> RelNode | None:
    merged = aggregate_project_merge(rel)
    if isinstance(merged, Project):
        result = rewrite(merged.input)
        return result and merged.with_inputs([result])
    return merged and rewrite(merged)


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
        saved = min(mq.row_count(left), mq.row_count(join) * 2)
        return mq.distinct_count(left, groups) * _LEAST_REDUCTION <= saved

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
    mirrored, places = swapped(join)
    refs = [fields_of(mirrored)[place] for place in places]
    as_written = _left_grouped(rel, join, fields_of(join), is_worth)
    return as_written or _left_grouped(rel, mirrored, refs, is_worth)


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
