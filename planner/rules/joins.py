"""Reshaping joins: their order, and their place among projections and unions."""

from __future__ import annotations

from planner import construct
from planner.conditions import swapped
from planner.construct.joins import looped_join
from planner.matching import rule
from planner.nodes import Join, Project, RelNode, Union, fields_of
from planner.nodes.joins import pads_left, pads_right
from planner.rewriting.filtering import split
from planner.rewriting.layers import UNMERGED, projected
from rex.calls import and_, conjuncts
from rex.casts import cast_exactly
from rex.fields import first_fields, shift, substitute
from rex.nodes import (
    FALLIBLE,
    SUB_QUERY,
    VOLATILE,
    WINDOW,
    RexNode,
    fresh_serial,
)
from rex.simplify.padding import is_null_without


def _commuted(rel: Join, *kinds: str) -> RelNode | None:
    if rel.kind not in kinds or rel.variable is not None:
        return None
    mirrored, places = swapped(rel)
    return projected(mirrored, [fields_of(mirrored)[i] for i in places], rel.row_type.names)


@rule(Join)
def join_commute(rel: Join) -> RelNode | None:
    """R ⋈ S = S ⋈ R, with the fields put back in order

    It fits its own result, so a heuristic planner needs a limit on its phase.

    >>> show("SELECT * FROM dept JOIN sale ON id = emp", limit=1)
    Project(id=[$3], name=[$4], budget=[$5], emp=[$0], qty=[$1], price=[$2])
      Join(condition=[=($3, $0)], joinType=[inner])
        Scan(sale)
        Scan(dept)
    """
    return _commuted(rel, "inner")


@rule(Join)
def join_commute_outer(rel: Join) -> RelNode | None:
    """As JOIN_COMMUTE, for outer joins too.

    >>> show("SELECT * FROM dept LEFT JOIN sale ON id = emp", limit=1)
    Project(id=[$3], name=[$4], budget=[$5], emp=[$0], qty=[$1], price=[$2])
      Join(condition=[=($3, $0)], joinType=[right])
        Scan(sale)
        Scan(dept)
    """
    return _commuted(rel, "inner", "left", "right", "full")


@rule(Join)
def join_commute_right_to_left(rel: Join) -> RelNode | None:
    """R ⟖ S = S ⟕ R, with the fields put back in order

    >>> show("SELECT * FROM dept RIGHT JOIN sale ON id = emp")
    Project(id=[$3], name=[$4], budget=[$5], emp=[$0], qty=[$1], price=[$2])
      Join(condition=[=($3, $0)], joinType=[left])
        Scan(sale)
        Scan(dept)
    """
    return _commuted(rel, "right")


@rule(Join, Join)
def join_associate(rel: Join) -> RelNode | None:
    """(R ⋈ S) ⋈ T = R ⋈ (S ⋈ T), where the lower join takes the terms that do not read R

    >>> show("SELECT * FROM dept d JOIN emp e ON d.id = dept JOIN sale ON e.id = emp")
    Join(condition=[=($0, $4)], joinType=[inner])
      Scan(dept)
      Join(condition=[=($0, $4)], joinType=[inner])
        Scan(emp)
        Scan(sale)
    """
    below = rel.left
    assert isinstance(below, Join)
    terms = [*conjuncts(rel.condition), *conjuncts(below.condition)]
    # Each term will see other pairs of rows than it did.
    is_safe = not any(term.flags & (FALLIBLE | VOLATILE | SUB_QUERY) for term in terms)
    if {rel.kind, below.kind} != {"inner"} or not is_safe:
        return None
    width = below.left.width
    lower, upper = split(terms, lambda term: not term.refs & first_fields(width))
    right = Join(below.right, rel.right, shift(and_(lower), -width))
    return Join(below.left, right, and_(upper))


def _pulled_up(side: RelNode, is_padded: bool, outer: bool) -> tuple[RelNode, tuple[RexNode, ...]]:
    """What a join reads once the Project `side` is above it, and the expressions of that."""
    if (
        isinstance(side, Project)
        # A window would see other rows, and RAND() would be drawn for each pair.
        and not any(x.flags & (WINDOW | VOLATILE | SUB_QUERY) for x in side.exprs)
        # Padding made each column NULL, so each expression must give that.
        and (not is_padded or (outer and all(is_null_without(x, x.refs) for x in side.exprs)))
    ):
        return side.input, side.exprs
    return side, fields_of(side)


def _projects_above(rel: Join, sides: str, outer: bool) -> RelNode | None:
    left, lefts = rel.left, tuple[RexNode, ...](fields_of(rel.left))
    right, rights = rel.right, tuple[RexNode, ...](fields_of(rel.right))
    if sides != "right":
        left, lefts = _pulled_up(left, pads_left(rel.kind), outer)
    if sides != "left":
        right, rights = _pulled_up(right, pads_right(rel.kind), outer)
    if (left, right) == rel.inputs or rel.variable is not None or rel.kind == "left_mark":
        return None
    exprs = [*lefts, *(shift(expr, left.width) for expr in rights)]
    joined = rel.replace(left=left, right=right, condition=substitute(rel.condition, exprs))
    above = (substitute(expr, fields_of(joined)) for expr in exprs[: rel.width])
    return projected(joined, list(map(cast_exactly, above, rel.row_type.types)), rel.row_type.names)


@rule(Join, Project, Project)
def join_project_both_transpose(rel: Join) -> RelNode | None:
    """Project(R, e) ⋈p Project(S, f) = Project(R ⋈p[e, f] S, e and f)

    A Project on a side that an outer join pads stays there.

    >>> show("SELECT * FROM (SELECT id FROM dept) JOIN (SELECT -qty AS n FROM sale) ON id > n")
    Project(id=[$0], n=[-($4)])
      Join(condition=[>($0, -($4))], joinType=[inner])
        Scan(dept)
        Scan(sale)
    """
    return _projects_above(rel, "both", outer=False)


@rule(Join, Project)
def join_project_left_transpose(rel: Join) -> RelNode | None:
    """As JOIN_PROJECT_BOTH_TRANSPOSE, for the left input.

    >>> show("SELECT * FROM (SELECT id FROM dept) JOIN sale ON id = emp")
    Project(id=[$0], emp=[$3], qty=[$4], price=[$5])
      Join(condition=[=($0, $3)], joinType=[inner])
        Scan(dept)
        Scan(sale)
    """
    return _projects_above(rel, "left", outer=False)


@rule(Join, RelNode, Project)
def join_project_right_transpose(rel: Join) -> RelNode | None:
    """As JOIN_PROJECT_BOTH_TRANSPOSE, for the right input.

    >>> show("SELECT * FROM sale JOIN (SELECT id FROM dept) ON id = emp")
    Project(emp=[$0], qty=[$1], price=[$2], id=[$3])
      Join(condition=[=($3, $0)], joinType=[inner])
        Scan(sale)
        Scan(dept)
    """
    return _projects_above(rel, "right", outer=False)


@rule(Join, Project, Project)
def join_project_both_transpose_include_outer(rel: Join) -> RelNode | None:
    """As JOIN_PROJECT_BOTH_TRANSPOSE. A padded Project moves too, if it makes NULLs of NULLs.

    >>> show("SELECT * FROM (SELECT id FROM dept) FULL JOIN (SELECT emp FROM sale) ON id = emp")
    Project(id=[$0], emp=[$3])
      Join(condition=[=($0, $3)], joinType=[full])
        Scan(dept)
        Scan(sale)
    """
    return _projects_above(rel, "both", outer=True)


@rule(Join, Project)
def join_project_left_transpose_include_outer(rel: Join) -> RelNode | None:
    """As JOIN_PROJECT_BOTH_TRANSPOSE_INCLUDE_OUTER, for the left input.

    >>> show("SELECT * FROM (SELECT id + 1 AS n FROM dept) RIGHT JOIN sale ON n = emp")
    Project(n=[+($0, 1)], emp=[$3], qty=[$4], price=[$5])
      Join(condition=[=(+($0, 1), $3)], joinType=[right])
        Scan(dept)
        Scan(sale)
    """
    return _projects_above(rel, "left", outer=True)


@rule(Join, RelNode, Project)
def join_project_right_transpose_include_outer(rel: Join) -> RelNode | None:
    """As JOIN_PROJECT_BOTH_TRANSPOSE_INCLUDE_OUTER, for the right input.

    >>> show("SELECT * FROM sale LEFT JOIN (SELECT id + 1 AS n FROM dept) ON n = emp")
    Project(emp=[$0], qty=[$1], price=[$2], n=[+($3, 1)])
      Join(condition=[=(+($3, 1), $0)], joinType=[left])
        Scan(sale)
        Scan(dept)
    """
    return _projects_above(rel, "right", outer=True)


def _joined_in_turn(rel: Join, union: RelNode, on_left: bool) -> RelNode | None:
    assert isinstance(union, Union)
    # The other side must not ask whether it has a match anywhere in the union.
    asks = pads_left(rel.kind) if on_left else rel.kind not in ("inner", "right")
    if not union.all or asks or rel.flags & VOLATILE:
        return None
    operands = (construct.cast_columns(x, union.row_type.types, UNMERGED) for x in union.inputs)
    joins = (rel.replace(left=x) if on_left else rel.replace(right=x) for x in operands)
    return union.with_inputs(joins)


@rule(Join, Union)
def join_left_union_transpose(rel: Join) -> RelNode | None:
    """(R ⊎ S) ⋈ T = (R ⋈ T) ⊎ (S ⋈ T)

    >>> show("SELECT * FROM (SELECT id FROM emp UNION ALL SELECT id FROM dept), sale")
    Union(all=[true])
      Join(condition=[true], joinType=[inner])
        Project(id=[$0])
          Scan(emp)
        Scan(sale)
      Join(condition=[true], joinType=[inner])
        Project(id=[$0])
          Scan(dept)
        Scan(sale)
    """
    return _joined_in_turn(rel, rel.left, on_left=True)


@rule(Join, RelNode, Union)
def join_right_union_transpose(rel: Join) -> RelNode | None:
    """T ⋈ (R ⊎ S) = (T ⋈ R) ⊎ (T ⋈ S)

    >>> show("SELECT * FROM sale, (SELECT id FROM emp UNION ALL SELECT id FROM dept)")
    Union(all=[true])
      Join(condition=[true], joinType=[inner])
        Scan(sale)
        Project(id=[$0])
          Scan(emp)
      Join(condition=[true], joinType=[inner])
        Scan(sale)
        Project(id=[$0])
          Scan(dept)
    """
    return _joined_in_turn(rel, rel.right, on_left=False)


@rule(Join)
def join_to_correlate(rel: Join) -> RelNode | None:
    """R ⋈p S = Correlate(R, Filter(S, p)), a nested loop

    >>> show("SELECT * FROM dept LEFT JOIN sale ON id = emp")
    Correlate(correlation=[$cor0], joinType=[left], requiredColumns=[{0}])
      Scan(dept)
      Filter(condition=[=($cor0.id, $0)])
        Scan(sale)
    """
    # A Correlate computes S anew for each row.
    if pads_left(rel.kind) or rel.kind == "left_mark" or rel.flags & (VOLATILE | SUB_QUERY):
        return None
    return looped_join(rel.left, rel.right, rel.kind, rel.condition, fresh_serial())
