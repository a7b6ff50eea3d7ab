"""Removing the Correlate of an UNNEST whose outer rows nobody reads."""

from __future__ import annotations

from planner import construct
from planner.correlation import rebinder
from planner.matching import rule
from planner.metadata.bounds import max_rows, min_rows
from planner.nodes import Correlate, Project, RelNode, Uncollect, Values, fields_of
from planner.rewriting.layers import reprojected
from planner.rules.join_sides import by_side
from rex.fields import fields_used, shift
from rex.nodes import CORRELATED, SUB_QUERY, WINDOW


def _unnested(rel: Project, right: RelNode) -> RelNode | None:
    """`right`, which unnests the arrays of one left row, made to unnest those of them all."""
    join, arrays = rel.input, right.inputs[0]
    assert isinstance(join, Correlate) and isinstance(arrays, Project)
    reads_left = rel.variable is not None or by_side(join, fields_used(rel.exprs))[0]
    is_one_row = min_rows(arrays) == max_rows(arrays) == 1
    if join.kind != "inner" or reads_left or not is_one_row:
        return None
    if any(expr.refs or expr.flags & (SUB_QUERY | WINDOW) for expr in arrays.exprs):
        return None
    of_left = rebinder(join.variable, lambda x: fields_of(join.left)[x.index]).expression
    exprs = list(map(of_left, arrays.exprs))
    return right.with_inputs([construct.project(join.left, exprs, arrays.names, force=True)])


@rule(Project, (Correlate, RelNode, (Uncollect, (Project, Values))))
def unnest_decorrelate(rel: Project) -> RelNode | None:
    """Project(Correlate(R, Uncollect(a)), e) = Project(Uncollect(Project(R, a)), e)

    It holds where e reads only the elements.

    >>> show("SELECT x FROM emp, UNNEST(ARRAY[id, sal]) AS t (x)")
    Uncollect
      Project(EXPR$0=[ARRAY($0, $3)])
        Scan(emp)
    """
    left, right = rel.input.inputs
    rows = _unnested(rel, right)
    return rows and reprojected(rel, rows, [shift(expr, -left.width) for expr in rel.exprs])


@rule(Project, (Correlate, RelNode, (Project, (Uncollect, (Project, Values)))))
def unnest_project_decorrelate(rel: Project) -> RelNode | None:
    """As UNNEST_DECORRELATE, where a Project computes on the elements first.

    >>> show("SELECT y FROM emp, LATERAL (SELECT -x AS y FROM UNNEST(ARRAY[id, sal]) AS t (x))")
    Project(y=[-($0)])
      Uncollect
        Project(EXPR$0=[ARRAY($0, $3)])
          Scan(emp)
    """
    left, right = rel.input.inputs
    assert isinstance(right, Project)
    if any(expr.flags & (CORRELATED | WINDOW) for expr in right.exprs):
        return None
    rows = _unnested(rel, right.input)
    exprs = [shift(expr, -left.width) for expr in rel.exprs]
    return rows and construct.project(right.with_inputs([rows]), exprs, rel.names, keep_names=False)
