"""Removing an outer join whose other side makes no difference."""

from __future__ import annotations

from planner.conditions import equal_fields, swapped
from planner.matching import rule
from planner.metadata.keys import is_unique
from planner.nodes import Aggregate, Join, Project, RelNode, fields_of
from planner.rewriting.layers import reprojected
from planner.rewriting.regrouping import (
    call_over,
    calls_over,
    fields_read,
    ignores_duplicates,
    rolled_up,
)
from planner.rules.aggregates import aggregate_remove, regrouped, through_project
from planner.rules.join_sides import by_side, has_right, without_middle
from rex.fields import (
    field_set,
    fields_used,
    remap,
)


def matches_once(join: Join) -> bool:
    """Whether a left row has at most one match."""
    return is_unique(join.right, field_set(b for _, b in equal_fields(join)))


@rule(Project, Join)
def project_join_remove(rel: Project) -> RelNode | None:
    """Project(R ⟕ S, e) = Project(R, e), where e reads only R and the join is on a key of S

    >>> show("SELECT sal FROM emp LEFT JOIN dept ON dept = dept.id")
    Project(sal=[$3])
      Scan(emp)
    """
    join, exprs = rel.input, rel.exprs
    assert isinstance(join, Join)
    if join.kind == "right":
        join, places = swapped(join)
        exprs = tuple(remap(expr, places) for expr in exprs)
    if join.kind != "left" or rel.variable is not None or has_right(join, fields_used(exprs)):
        return None
    return reprojected(rel, join.left, exprs) if matches_once(join) else None


@rule(Project, (Join, Join))
def project_join_join_remove(rel: Project) -> RelNode | None:
    """Project((R ⟕ S) ⟕ T, e) = Project(R ⟕ T, e), where nothing reads S, joined on a key

    >>> show("SELECT qty FROM emp e LEFT JOIN dept d ON dept = d.id LEFT JOIN sale ON e.id = emp")
    Project(qty=[$5])
      Join(condition=[=($0, $4)], joinType=[left])
        Scan(emp)
        Scan(sale)
    """
    top, lower = rel.input, rel.input.inputs[0]
    assert isinstance(top, Join) and isinstance(lower, Join)
    found = without_middle(top, fields_used(rel.exprs))
    if not found or rel.variable is not None or not matches_once(lower):
        return None
    joined, places = found
    return reprojected(rel, joined, [remap(expr, places) for expr in rel.exprs])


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


@rule(Aggregate, (Join, Join))
def aggregate_join_join_remove(rel: Aggregate) -> RelNode | None:
    """Aggregate((R ⟕ S) ⟕ T) = Aggregate(R ⟕ T), where nothing reads S or counts duplicates

    >>> show(
    ...     "SELECT DISTINCT name FROM emp e LEFT JOIN sale ON e.id = emp"
    ...     " LEFT JOIN dept d ON dept = d.id",
    ...     "AGGREGATE_PROJECT_MERGE",
    ... )
    Aggregate(group=[{5}])
      Join(condition=[=($1, $4)], joinType=[left])
        Scan(emp)
        Scan(dept)
    """
    assert isinstance(rel.input, Join)
    found = without_middle(rel.input, fields_read(rel))
    if not found or not ignores_duplicates(rel):
        return None
    joined, places = found
    refs = {old: fields_of(joined)[new] for old, new in places.items()}
    calls = [call_over(each, refs) for each in rel.calls]
    return rolled_up(rel, joined, [places[key] for key in rel.keys], calls)
