"""Computing while planning what is the same for every row."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.matching import rule
from planner.metadata.predicates import predicates
from planner.nodes import Calc, Filter, Join, Project, RelNode
from planner.rewriting.layers import reprojected
from rex.fields import shift
from rex.nodes import FALSE, RexNode
from rex.simplify.reduction import Reducer


def _condition(known: Sequence[RexNode], condition: RexNode) -> RexNode:
    return Reducer(known).reduce(condition, unknown_as=False)


@rule(Filter)
def filter_reduce_expressions(rel: Filter) -> RelNode | None:
    """Filter(R, p) = Filter(R, p reduced by what holds in R); R for TRUE, and no rows for FALSE

    >>> show("SELECT * FROM (SELECT * FROM emp WHERE dept = 1) WHERE sal > dept * 10 AND dept < 5")
    Filter(condition=[>($3, 10)])
      Filter(condition=[=($1, 1)])
        Scan(emp)
    """
    condition = _condition(predicates(rel.input), rel.condition)
    return construct.filter(rel.input, [condition], rel.variable)


@rule(Project)
def project_reduce_expressions(rel: Project) -> RelNode | None:
    """Project(R, e) = Project(R, e reduced by what holds in R)

    >>> show("SELECT id + 1 AS next, UPPER('a') AS tag FROM emp WHERE id = 2")
    Project(next=[3], tag=['A'])
      Filter(condition=[=($0, 2)])
        Scan(emp)
    """
    exprs = tuple(map(Reducer(predicates(rel.input)).reduce_keeping_type, rel.exprs))
    return None if exprs == rel.exprs else reprojected(rel, rel.input, exprs)


@rule(Join)
def join_reduce_expressions(rel: Join) -> RelNode | None:
    """R ⋈p S = R ⋈(p reduced by what holds in R and in S) S

    >>> show("SELECT * FROM (SELECT * FROM dept WHERE id = 1) d LEFT JOIN emp ON dept = d.id + 1")
    Join(condition=[=($4, 2)], joinType=[left])
      Filter(condition=[=($0, 1)])
        Scan(dept)
      Scan(emp)
    """
    known = [*predicates(rel.left), *(shift(x, rel.left.width) for x in predicates(rel.right))]
    if rel.kind == "left_mark":  # Its mark tells UNKNOWN from FALSE.
        return rel.map_expressions(Reducer(known).reduce_keeping_type)
    return rel.replace(condition=_condition(known, rel.condition))


@rule(Calc)
def calc_reduce_expressions(rel: Calc) -> RelNode | None:
    """Calc(R, e, p) = Calc(R, e and p reduced by what holds in R); no rows if p is FALSE

    >>> show("SELECT id + (1 + 2) AS later FROM dept", "PROJECT_TO_CALC")
    Calc(expr#0..2=[{inputs}], expr#3=[3], expr#4=[+($t0, $t3)], later=[$t4])
      Scan(dept)
    """
    known = predicates(rel.input)
    condition = _condition(known, rel.condition)
    if condition is FALSE:
        return construct.empty(rel)
    exprs = tuple(map(Reducer(known).reduce_keeping_type, rel.exprs))
    return rel.replace(exprs=exprs, condition=condition)
