"""Merging filters and moving them down. The guards are in `planner.filtering`."""

from __future__ import annotations

from planner import construct
from planner.conditions import equal_fields
from planner.filtering import (
    NARROWS_LEFT,
    NARROWS_RIGHT,
    into_join,
    strengthened,
    through,
    transferred,
)
from planner.matching import rule
from planner.metadata.predicates import predicates
from planner.nodes import (
    Aggregate,
    Correlate,
    Filter,
    Join,
    JoinKind,
    Project,
    RelNode,
    SetOp,
    Sort,
)
from rex.calls import and_, conjuncts
from rex.nodes import TRUE, RexNode
from rex.simplify import Simplifier


@rule(Filter, Filter)
def filter_merge(rel: Filter) -> RelNode | None:
    """Filter(Filter(R, p), q) = Filter(R, p AND q)

    >>> show("SELECT * FROM (SELECT * FROM emp WHERE sal > 10) WHERE boss = 1")
    Filter(condition=[AND(>($3, 10), =($2, 1))])
      Scan(emp)
    """
    below = rel.input
    assert isinstance(below, Filter)
    # One operator binds one variable.
    if rel.variable is not None and below.variable not in (None, rel.variable):
        return None
    variable = below.variable if rel.variable is None else rel.variable
    return construct.filter(below.input, [below.condition, rel.condition], variable)


def _transposed(rel: Filter) -> RelNode | None:
    below, kept = through(rel.input, conjuncts(rel.condition))
    if not any(below):
        return None
    moved = rel.input.with_inputs(map(construct.filter, rel.input.inputs, below))
    return construct.filter(moved, kept, rel.variable)


@rule(Filter, Project)
def filter_project_transpose(rel: Filter) -> RelNode | None:
    """Filter(Project(R, e), p) = Project(Filter(R, p[e]), e)

    >>> show("SELECT * FROM (SELECT sal * 2 AS pay FROM emp) WHERE pay > 50")
    Project(pay=[*($3, 2)])
      Filter(condition=[>(*($3, 2), 50)])
        Scan(emp)
    """
    return _transposed(rel)


@rule(Filter, Aggregate)
def filter_aggregate_transpose(rel: Filter) -> RelNode | None:
    """Filter(Aggregate(R), p) = Aggregate(Filter(R, p)), where p reads only group keys

    >>> show("SELECT dept, MAX(sal) AS top FROM emp GROUP BY dept HAVING dept > 1")
    Aggregate(group=[{1}], top=[MAX($3)])
      Filter(condition=[>($1, 1)])
        Scan(emp)
    """
    return _transposed(rel)


@rule(Filter, SetOp)
def filter_set_op_transpose(rel: Filter) -> RelNode | None:
    """Filter(R ∪ S, p) = Filter(R, p) ∪ Filter(S, p), and so for ∩ and −

    >>> show("SELECT * FROM (SELECT * FROM sale UNION SELECT * FROM sale) WHERE qty > 2")
    Union(all=[false])
      Filter(condition=[>($1, 2)])
        Scan(sale)
      Filter(condition=[>($1, 2)])
        Scan(sale)
    """
    return _transposed(rel)


@rule(Filter, Sort)
def filter_sort_transpose(rel: Filter) -> RelNode | None:
    """Filter(Sort(R), p) = Sort(Filter(R, p)), where the Sort has no limit

    >>> show("SELECT * FROM (SELECT * FROM emp ORDER BY id) WHERE sal > 20")
    Sort(sort0=[$0], dir0=[ASC])
      Filter(condition=[>($3, 20)])
        Scan(emp)
    """
    return _transposed(rel)


@rule(Filter, Correlate)
def filter_correlate(rel: Filter) -> RelNode | None:
    """Filter(Correlate(R, S), p) = Correlate(Filter(R, p), S), where p reads only R

    >>> show("SELECT * FROM emp, UNNEST(ARRAY[sal]) AS t (x) WHERE id = 2")
    Project(id=[$0], dept=[$1], boss=[$2], sal=[$3], x=[$4])
      Correlate(correlation=[$cor0], joinType=[inner], requiredColumns=[{3}])
        Filter(condition=[=($0, 2)])
          Scan(emp)
        Uncollect
          Project(EXPR$0=[ARRAY($cor0.sal)])
            Values(tuples=[[{ 0 }]])
    """
    return _transposed(rel)


def _placed(join: Join, above: Filter | None, kind: JoinKind) -> RelNode | None:
    on, terms = conjuncts(join.condition), conjuncts(above.condition) if above else []
    placed = into_join(join, on, terms, kind)
    if (placed.on, placed.above, kind) == (on, terms, join.kind):
        return None
    left, right = map(construct.filter, join.inputs, (placed.left, placed.right))
    joined = Join(left, right, and_(placed.on), kind, join.variable)
    same_types = construct.convert(joined, join.row_type, rename=False)
    return construct.filter(same_types, placed.above, above.variable if above else None)


@rule(Filter, Join)
def filter_into_join(rel: Filter) -> RelNode | None:
    """Filter(R ⋈ S, r AND s AND p) = Filter(R, r) ⋈p Filter(S, s)

    An outer join whose padded rows the filter would drop stops making them.

    >>> show("SELECT * FROM emp, dept WHERE dept = dept.id AND sal > 20")
    Join(condition=[=($1, $4)], joinType=[inner])
      Filter(condition=[>($3, 20)])
        Scan(emp)
      Scan(dept)
    """
    assert isinstance(rel.input, Join)
    return _placed(rel.input, rel, strengthened(rel.input, conjuncts(rel.condition)))


@rule(Filter, Join)
def filter_into_join_dumb(rel: Filter) -> RelNode | None:
    """As FILTER_INTO_JOIN, but an outer join stays one.

    >>> show("SELECT * FROM emp LEFT JOIN dept ON dept = dept.id WHERE sal > 20")
    Join(condition=[=($1, $4)], joinType=[left])
      Filter(condition=[>($3, 20)])
        Scan(emp)
      Scan(dept)
    """
    assert isinstance(rel.input, Join)
    return _placed(rel.input, rel, rel.input.kind)


@rule(Join)
def join_condition_push(rel: Join) -> RelNode | None:
    """R ⋈(r AND s AND p) S = Filter(R, r) ⋈p Filter(S, s), for a side whose rows need a match

    >>> show("SELECT * FROM emp LEFT JOIN dept ON dept = dept.id AND budget > 0")
    Join(condition=[=($1, $4)], joinType=[left])
      Scan(emp)
      Filter(condition=[>($2, 0)])
        Scan(dept)
    """
    return _placed(rel, None, rel.kind)


@rule(Join)
def join_push_transitive_predicates(rel: Join) -> RelNode | None:
    """R ⋈(a = b) S = R ⋈(a = b) Filter(S, p(b)), where p(a) holds in R; and the other way round

    >>> show("SELECT * FROM (SELECT * FROM dept WHERE id > 1) d JOIN emp ON d.id = dept")
    Join(condition=[=($0, $4)], joinType=[inner])
      Filter(condition=[>($0, 1)])
        Scan(dept)
      Filter(condition=[>($1, 1)])
        Scan(emp)
    """
    pairs = equal_fields(rel)
    lefts = transferred([(b, a) for a, b in pairs], rel.right, [], rel.left)
    rights = transferred(pairs, rel.left, [], rel.right)
    left = _narrowed(rel.left, lefts if rel.kind in NARROWS_LEFT else [])
    right = _narrowed(rel.right, rights if rel.kind in NARROWS_RIGHT else [])
    return rel.with_inputs([left, right])


def _narrowed(rel: RelNode, terms: list[RexNode]) -> RelNode:
    """A filter of those terms that are not known to hold, which the rule would add for ever."""
    if not terms or Simplifier(predicates(rel)).simplify(and_(terms), unknown_as=False) is TRUE:
        return rel
    return construct.filter(rel, terms)
