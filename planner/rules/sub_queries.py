"""Turning sub-queries into joins, and into Correlates where they read the outer row.

These rules take one step, and leave a plan that other rules can work on. The default pipeline
decorrelates at the same time: see `planner.passes.sub_queries`. ARRAY, MULTISET and MAP queries
stay as they are.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.correlation import fields_read, outer_accesses
from planner.matching import rule
from planner.nodes import Filter, Join, Project, RelNode, Sort, fields_of
from planner.passes.sub_queries import moved_condition
from planner.rewriting.filtering import NARROWS_LEFT, NARROWS_RIGHT
from planner.rewriting.layers import projected
from planner.rewriting.ordering import with_order_fields
from planner.rules.answers import Answers
from planner.rules.join_sides import by_side
from rex.calls import conjuncts, is_call
from rex.fields import rewriter, shift
from rex.functions.conversion import CAST
from rex.functions.logic import AND, NOT, OR, TESTS
from rex.guards import unguarded
from rex.nodes import FALLIBLE, LOCAL, SUB_QUERY, TRUE, VOLATILE, WINDOW, RexNode, RexSubQuery
from rex.simplify.identities import UnknownAs
from rex.traversal import postorder


def _next_query(exprs: Sequence[RexNode]) -> RexSubQuery | None:
    """The first sub-query that a join can answer."""
    for query in (part for expr in exprs for part in expr.walk(SUB_QUERY)):
        if (
            isinstance(query, RexSubQuery)
            and query.kind not in ("ARRAY", "MULTISET", "MAP")
            # A join would evaluate its operands for each pair of rows.
            and not any(x.flags & (VOLATILE | WINDOW | LOCAL | SUB_QUERY) for x in query.operands)
            # A join is made for every row, also for those that a CASE would have spared.
            and (not query.flags & FALLIBLE or query in unguarded(exprs))
        ):
            return query
    return None


def _unknown_as(query: RexNode, exprs: Sequence[RexNode], outermost: UnknownAs) -> UnknownAs:
    """What all the uses of `query` in `exprs` take UNKNOWN for, if they agree."""

    def operands(use: tuple[RexNode, UnknownAs]) -> list[tuple[RexNode, UnknownAs]]:
        expr, view = use
        if is_call(expr, NOT):
            view = None if view is None else not view
        elif is_call(expr, *TESTS) and (sought := TESTS[expr.op][0]) is not None:
            view = not sought
        elif not is_call(expr, AND, OR):
            view = None
        return [(x, view) for x in expr.operands if x.flags & SUB_QUERY]

    uses = postorder([(expr, outermost) for expr in exprs], operands)
    views = {view for expr, view in uses if expr is query}
    return views.pop() if len(views) == 1 else None


def _replaced(expr: RexNode, query: RexNode, answer: RexNode) -> RexNode:
    return rewriter(lambda x: answer if x is query else None if x.flags & SUB_QUERY else x)(expr)


def _still_read(variable: int | None, exprs: Sequence[RexNode]) -> int | None:
    return variable if fields_read(variable, outer_accesses(exprs)) else None


def _project(rel: Project, marks: bool) -> RelNode | None:
    if not (query := _next_query(rel.exprs)):
        return None
    # A Project keeps the order of its input, and a join does not.
    input, order = with_order_fields(rel.input)
    rows = Answers(input, rel.variable, marks)
    answer = rows.answer(query, _unknown_as(query, rel.exprs, None))
    exprs = [_replaced(expr, query, answer) for expr in rel.exprs]
    source = Sort(rows.rel, order) if order else rows.rel
    return projected(source, exprs, rel.names, _still_read(rel.variable, exprs))


def _filter(rel: Filter, marks: bool) -> RelNode | None:
    rows, condition = Answers(rel.input, rel.variable, marks), rel.condition
    while query := _next_query([condition]):
        unknown_as = _unknown_as(query, [condition], False)
        answer = rows.answer(query, unknown_as, query in conjuncts(condition))
        condition = _replaced(condition, query, answer)
    if condition is rel.condition:
        return None
    kept = construct.filter(rows.rel, [condition], _still_read(rel.variable, [condition]))
    if isinstance(kept, Filter) and is_call(kept.condition, CAST):
        (test,) = kept.condition.operands
        kept = kept.replace(condition=test) if test.type.name == "BOOLEAN" else kept
    return projected(kept, fields_of(kept)[: rel.width])


@rule(Project)
def project_sub_query_to_correlate(rel: Project) -> RelNode | None:
    """Project(R, e(query)) = Project(R ⟕ the query's answer, e(answer))

    >>> show("SELECT id, (SELECT MAX(qty) FROM sale WHERE emp = id) AS top FROM emp")
    Project(id=[$0], top=[$4])
      Correlate(correlation=[$cor0], joinType=[left], requiredColumns=[{0}])
        Scan(emp)
        Aggregate(group=[{}], agg#0=[MAX($1)])
          Filter(condition=[=($0, $cor0.id)])
            Scan(sale)
    """
    return _project(rel, marks=False)


@rule(Filter)
def filter_sub_query_to_correlate(rel: Filter) -> RelNode | None:
    """Filter(R, p(query)) = Filter(R ⟕ the query's answer, p(answer))

    An IN or EXISTS that must hold is an inner join with distinct rows.

    >>> show("SELECT * FROM dept WHERE id IN (SELECT dept FROM emp)")
    Project(id=[$0], name=[$1], budget=[$2])
      Join(condition=[=($0, $3)], joinType=[inner])
        Scan(dept)
        Aggregate(group=[{0}])
          Project(dept=[$1])
            Scan(emp)
    """
    return _filter(rel, marks=False)


@rule(Project)
def project_sub_query_to_mark_correlate(rel: Project) -> RelNode | None:
    """As PROJECT_SUB_QUERY_TO_CORRELATE, but a mark join answers IN, SOME and EXISTS.

    >>> show("SELECT id IN (SELECT dept FROM emp) AS staffed FROM dept")
    Project(staffed=[$3])
      Join(condition=[=($0, $3)], joinType=[left_mark])
        Scan(dept)
        Project(dept=[$1])
          Scan(emp)
    """
    return _project(rel, marks=True)


@rule(Filter)
def filter_sub_query_to_mark_correlate(rel: Filter) -> RelNode | None:
    """As FILTER_SUB_QUERY_TO_CORRELATE, but a mark join answers IN, SOME and EXISTS.

    >>> show("SELECT * FROM dept d WHERE budget > SOME (SELECT sal FROM emp WHERE dept = d.id)")
    Project(id=[$0], name=[$1], budget=[$2])
      Filter(condition=[$3])
        ConditionalCorrelate(correlation=[$cor0], joinType=[left_mark], requiredColumns=[{0}], condition=[>($2, $3)])
          Scan(dept)
          Project(sal=[$3])
            Filter(condition=[=($1, $cor0.id)])
              Scan(emp)
    """  # noqa: E501
    return _filter(rel, marks=True)


@rule(Join)
def join_sub_query_to_correlate(rel: Join) -> RelNode | None:
    """R ⋈p(query) S = R ⋈p(answer) (S ⟕ the query's answer), on the side that the query reads

    If it reads both, an inner join becomes a filter of all pairs.

    >>> show("SELECT name FROM dept LEFT JOIN sale ON emp = id AND qty IN (SELECT id FROM emp)")
    Project(name=[$1])
      Project(id=[$0], name=[$1], budget=[$2], emp=[$3], qty=[$4], price=[$5])
        Join(condition=[=($3, $0)], joinType=[left])
          Scan(dept)
          Join(condition=[=($1, $3)], joinType=[inner])
            Scan(sale)
            Project(id=[$0])
              Scan(emp)
    """
    if not (query := _next_query([rel.condition])):
        return None
    read = query.refs | fields_read(rel.variable, outer_accesses([query]))
    lefts, rights = by_side(rel, read)
    if lefts and rights:
        pairs = Join(rel.left, rel.right, TRUE)
        is_inner = rel.kind == "inner"
        return _filter(Filter(pairs, rel.condition, rel.variable), False) if is_inner else None
    # It would be asked of each row of one side, though the other may have no row to pair it with.
    if read and query.flags & FALLIBLE:
        return None
    return _answered_in_input(rel, query, on_left=bool(lefts))


def _answered_in_input(rel: Join, query: RexSubQuery, on_left: bool) -> RelNode:
    width, total = rel.left.width, rel.left.width + rel.right.width
    side, start = (rel.left, 0) if on_left else (rel.right, width)
    own = moved_condition(query, rel.variable, range(-start, total), side)
    assert isinstance(own, RexSubQuery)
    narrows = rel.kind in (NARROWS_LEFT if on_left else NARROWS_RIGHT)
    unknown_as = _unknown_as(query, [rel.condition], None if rel.kind == "left_mark" else False)
    rows = Answers(side, rel.variable)
    answer = rows.answer(own, unknown_as, narrows and query in conjuncts(rel.condition))

    left, right = (rows.rel, rel.right) if on_left else (rel.left, rows.rel)
    places = [*range(width), *range(left.width, left.width + rel.right.width)]
    pairs = Join(left, right, TRUE)
    condition, query_there = (
        moved_condition(x, rel.variable, places, pairs) for x in (rel.condition, query)
    )
    terms = conjuncts(_replaced(condition, query_there, shift(answer, start)))
    joined = construct.join(left, right, rel.kind, terms, _still_read(rel.variable, terms))
    return projected(joined, [fields_of(joined)[i] for i in places[: rel.width]])
