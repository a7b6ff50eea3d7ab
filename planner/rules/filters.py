"""Merging filters and moving them down. `planner.rewriting.filtering` has the guards."""

from __future__ import annotations

from planner import construct
from planner.conditions import compares_as_is, side_of
from planner.construct.joins import null_safe_equality
from planner.matching import rule
from planner.nodes import (
    Aggregate,
    Correlate,
    Filter,
    Join,
    JoinKind,
    Project,
    RelNode,
    Sample,
    SetOp,
    Sort,
    fields_of,
)
from planner.rewriting.filtering import into_join, split, strengthened, through
from rex.calls import and_, conjuncts, equals, is_call
from rex.fields import substitute
from rex.functions.comparison import EQUALS
from rex.nodes import FALLIBLE, RexInputRef, RexNode, can_fail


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


@rule(Filter, Sample)
def filter_sample_transpose(rel: Filter) -> RelNode | None:
    """Filter(Sample(R), p) = Sample(Filter(R, p)): each row has the same chance either way

    >>> show(
    ...     "SELECT * FROM emp TABLESAMPLE BERNOULLI (99.9999999) WHERE sal > 20"
    ...     " -- same as SELECT * FROM emp WHERE sal > 20"
    ... )
    Sample(mode=[bernoulli], rate=[0.999999999], repeatableSeed=[-])
      Filter(condition=[>($3, 20)])
        Scan(emp)
    """
    sample = rel.input
    assert isinstance(sample, Sample)
    moved, kept = split(conjuncts(rel.condition), lambda term: not term.flags & FALLIBLE)
    # A seed promises the same rows, and would pick others from another input.
    if not moved or sample.seed is not None:
        return None
    sampled = sample.with_inputs([_filtered(sample.input, moved)])
    return construct.filter(sampled, kept, rel.variable)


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


def _filtered(side: RelNode, terms: list[RexNode]) -> RelNode:
    """A field that a join padded may be NOT NULL below it."""
    return construct.filter(side, [substitute(term, fields_of(side)) for term in terms])


def _placed(join: Join, above: Filter | None, kind: JoinKind) -> RelNode | None:
    on = conjuncts(join.condition)
    terms = list(map(null_safe_equality, conjuncts(above.condition))) if above else []
    placed = into_join(join, on, terms, kind)
    if kind != "left_mark":  # Its mark tells UNKNOWN from FALSE.
        regrouped = into_join(join, _regrouped(placed.on, join.left.width), [], kind)
        if regrouped.left or regrouped.right:
            lefts, rights = placed.left + regrouped.left, placed.right + regrouped.right
            placed = placed._replace(left=lefts, right=rights, on=regrouped.on)
    if (placed.on, placed.above, kind) == (on, terms, join.kind):
        return None
    left, right = _filtered(join.left, placed.left), _filtered(join.right, placed.right)
    fields = [ref for side in construct.join_fields(left, right) for ref in side]
    condition = substitute(and_(placed.on), fields)
    joined = join.replace(left=left, right=right, condition=condition, kind=kind)
    same_types = construct.convert(joined, join.row_type, rename=False)
    return construct.filter(same_types, placed.above, above.variable if above else None)


def _regrouped(terms: list[RexNode], left_width: int) -> list[RexNode]:
    """`r1 = s AND r2 = s` as `r1 = r2 AND r1 = s`, of which the first is a filter on one side."""
    if can_fail(terms):
        return terms
    classes: list[list[RexNode]] = []
    others = []
    for term in terms:
        refs = term.operands
        is_plain = is_call(term, EQUALS) and all(isinstance(x, RexInputRef) for x in refs)
        if is_plain and compares_as_is(*refs) and refs[0] is not refs[1]:
            touched = [each for each in classes if any(ref in each for ref in refs)]
            united = dict.fromkeys([*(ref for each in touched for ref in each), *refs])
            classes = [*(each for each in classes if each not in touched), list(united)]
        else:
            others.append(term)
    for members in classes:
        sides = [[x for x in members if side_of(x, left_width) == s] for s in ("left", "right")]
        others += [equals(side[0], ref) for side in sides for ref in side[1:]]
        others += [equals(sides[0][0], sides[1][0])] if all(sides) else []
    return others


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
