"""Removing a grouping, or the projection under it, where that changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner import construct
from planner.matching import rule
from planner.metadata.bounds import max_rows, min_rows
from planner.metadata.dependencies import determines_row
from planner.nodes import Aggregate, Project, RelNode, fields_of
from planner.rewriting import partials
from planner.rewriting.layers import layer
from planner.rewriting.regrouping import calls_over, fields_read
from rex.fields import field_set, ordinals, positions
from rex.nodes import RexAggregate, RexInputRef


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


def through_project(rel: Aggregate, rewrite: Callable[[RelNode], RelNode | None]) -> RelNode | None:
    merged = aggregate_project_merge(rel)
    if isinstance(merged, Project):
        result = rewrite(merged.input)
        return result and merged.with_inputs([result])
    return merged and rewrite(merged)
