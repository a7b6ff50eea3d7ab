"""Merging and removing projections."""

from __future__ import annotations

from planner import construct
from planner.construct.rows import merged_exprs
from planner.matching import rule
from planner.nodes import Project, RelNode, fields_of

_NO_VALUES = construct.Settings(simplify_values=False)


@rule(Project, Project)
def project_merge(rel: Project) -> RelNode | None:
    """Project(Project(R, e), f) = Project(R, f[e])

    >>> show(
    ...     "SELECT -x AS y FROM (SELECT -sal AS x FROM emp) WHERE x < 0",
    ...     "FILTER_PROJECT_TRANSPOSE"
    ... )
    Project(y=[$3])
      Filter(condition=[<(-($3), 0)])
        Scan(emp)
    """
    below = rel.input
    assert isinstance(below, Project)
    if _is_left_to_remove(rel, below):
        return None
    # Sub-queries see the row of the lower Project through `variable`, so it must stay.
    if rel.variable is not None or merged_exprs(rel.exprs, below, construct.STANDARD.bloat) is None:
        return None
    return construct.project(below, rel.exprs, rel.names, settings=_NO_VALUES, keep_names=False)


def _is_left_to_remove(top: Project, below: Project) -> bool:
    """An identity over any Project, or under a permutation, is for PROJECT_REMOVE."""
    fields = fields_of(below)
    permutes = top.width == below.width and set(top.exprs) == set(fields)
    return top.exprs == fields or (permutes and below.exprs == fields_of(below.input))


@rule(Project)
def project_remove(rel: Project) -> RelNode | None:
    """Project(R, the fields of R) = R

    >>> show("SELECT emp AS seller, qty, price FROM sale")
    Scan(sale)
    """
    if rel.exprs != fields_of(rel.input):
        return None
    return rel.input.replace(names=rel.names) if isinstance(rel.input, Project) else rel.input
