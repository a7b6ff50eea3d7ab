"""Joins that only ask whether a row has a match."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.conditions import equal_fields, join_key, swapped
from planner.matching import rule
from planner.nodes import Aggregate, Filter, Join, Project, RelNode, fields_of
from planner.rewriting.filtering import split
from planner.rewriting.layers import padded, reprojected
from planner.rewriting.regrouping import fields_read
from planner.rules.join_removal import matches_once
from planner.rules.join_sides import by_side, has_right
from rex.calls import conjuncts, is_call
from rex.fields import field_set, fields_used, ordinals, remap, substitute
from rex.functions.logic import IS_NULL
from rex.nodes import FALLIBLE, SUB_QUERY, VOLATILE, WINDOW, RexInputRef, RexNode
from rex.simplify.padding import is_untrue_without

_UNSAFE = FALLIBLE | VOLATILE | SUB_QUERY


def _ungrouped(join: Join) -> RelNode | None:
    """The left fields of a join with an Aggregate, if it is on just the keys of that."""
    grouped, width = join.right, join.left.width
    assert isinstance(grouped, Aggregate)
    pairs, keys = equal_fields(join), grouped.keys
    # Grouping by nothing gives a row even for an empty input.
    if not keys or grouped.sets or join.kind not in ("inner", "semi", "left"):
        return None
    if {b for _, b in pairs} != {*range(len(keys))} or len(pairs) < len(conjuncts(join.condition)):
        return None
    if join.kind == "left":
        return join.left
    condition = remap(join.condition, [*range(width), *(width + key for key in keys)])
    return construct.join(join.left, grouped.input, "semi", [condition])


@rule(Project, (Join, RelNode, Aggregate))
def project_to_semi_join(rel: Project) -> RelNode | None:
    """Project(R ⋈(a = k) Aggregate(S, k), e) = Project(R ⋉(a = k) S, e), where e reads only R

    A left join gives each row of R once, and so is just R.

    >>> show("SELECT name FROM dept JOIN (SELECT DISTINCT dept FROM emp) ON id = dept")
    Project(name=[$1])
      Join(condition=[=($0, $3)], joinType=[semi])
        Scan(dept)
        Project(dept=[$1])
          Scan(emp)
    """
    join = rel.input
    assert isinstance(join, Join)
    if rel.variable is not None or has_right(join, fields_used(rel.exprs)):
        return None
    semi = _ungrouped(join)
    return semi and reprojected(rel, semi, rel.exprs)


@rule(Aggregate, (Join, RelNode, Aggregate))
def aggregate_to_semi_join(rel: Aggregate) -> RelNode | None:
    """As PROJECT_TO_SEMI_JOIN, under an Aggregate that reads only the left input.

    >>> show(
    ...     "SELECT MAX(budget) AS top FROM dept JOIN (SELECT DISTINCT dept FROM emp) ON id = dept",
    ...     "AGGREGATE_PROJECT_MERGE",
    ... )
    Aggregate(group=[{}], top=[MAX($2)])
      Join(condition=[=($0, $4)], joinType=[semi])
        Scan(dept)
        Scan(emp)
    """
    join = rel.input
    assert isinstance(join, Join)
    if has_right(join, fields_read(rel)):
        return None
    semi = _ungrouped(join)
    return semi and rel.with_inputs([semi])


@rule(Join, RelNode, Aggregate)
def join_to_semi_join(rel: Join) -> RelNode | None:
    """R ⋉(a = k) Aggregate(S, k) = R ⋉(a = k) S

    >>> show(
    ...     "SELECT name FROM dept JOIN (SELECT DISTINCT dept FROM emp) ON id = dept",
    ...     "JOIN_ON_UNIQUE_TO_SEMI_JOIN",
    ... )
    Project(name=[$1])
      Join(condition=[=($0, $3)], joinType=[semi])
        Scan(dept)
        Project(dept=[$1])
          Scan(emp)
    """
    return _ungrouped(rel) if rel.kind == "semi" else None


@rule(Project, Join)
def join_on_unique_to_semi_join(rel: Project) -> RelNode | None:
    """Project(R ⋈ S, e) = Project(R ⋉ S, e), where e reads only R and the join is on a key of S

    >>> show("SELECT sal FROM emp JOIN dept ON dept = dept.id")
    Project(sal=[$3])
      Join(condition=[=($1, $4)], joinType=[semi])
        Scan(emp)
        Scan(dept)
    """
    join = rel.input
    assert isinstance(join, Join)
    if rel.variable is not None or has_right(join, fields_used(rel.exprs)):
        return None
    if join.kind not in ("inner", "left") or not matches_once(join):
        return None
    semi = join.replace(kind="semi", semi_join_done=False)
    return reprojected(rel, semi if join.kind == "inner" else join.left, rel.exprs)


@rule(Filter, Join)
def outer_join_to_anti_join(rel: Filter) -> RelNode | None:
    """Filter(R ⟕ S, s IS NULL) = R ▷ S padded with NULLs, where s is never NULL in a match

    >>> show("SELECT * FROM dept d LEFT JOIN emp ON d.id = dept WHERE dept IS NULL")
    Project(id=[$0], name=[$1], budget=[$2], id0=[null:INTEGER], dept=[null:INTEGER], boss=[null:INTEGER], sal=[null:INTEGER])
      Join(condition=[=($0, $4)], joinType=[anti])
        Scan(dept)
        Scan(emp)
    """  # noqa: E501
    join = rel.input
    assert isinstance(join, Join)
    # An anti join stops at the first match, and so would draw fewer random numbers.
    is_pinned = (rel.condition.flags | join.condition.flags) & (VOLATILE | SUB_QUERY)
    if join.kind not in ("left", "right") or is_pinned:
        return None
    outer, places = swapped(join) if join.kind == "right" else (join, list(range(join.width)))

    def is_padding(term: RexNode) -> bool:
        if not is_call(term, IS_NULL) or not isinstance(ref := term.operands[0], RexInputRef):
            return False
        field = places[ref.index] - outer.left.width
        return field >= 0 and (
            not outer.right.row_type.types[field].nullable
            or is_untrue_without(outer.condition, field_set([places[ref.index]]))
        )

    tests, others = split(conjuncts(rel.condition), is_padding)
    if not tests:
        return None
    lonely = Join(outer.left, outer.right, outer.condition, "anti")
    return construct.filter(padded(lonely, join, join.kind == "left", join.row_type.names), others)


@rule(Join)
def join_add_redundant_semi_join(rel: Join) -> RelNode | None:
    """R ⋈p S = (R ⋉p S) ⋈p S

    Other rules can then move the semi join down, to drop rows of R early.

    >>> show("SELECT * FROM emp JOIN dept ON dept = dept.id")
    Join(condition=[=($1, $4)], joinType=[inner], semiJoinDone=[true])
      Join(condition=[=($1, $4)], joinType=[semi])
        Scan(emp)
        Scan(dept)
      Scan(dept)
    """
    has_key = any(join_key(term, rel.left.width) for term in conjuncts(rel.condition))
    if rel.kind != "inner" or rel.semi_join_done or not has_key or rel.flags & VOLATILE:
        return None
    return rel.replace(left=rel.replace(kind="semi"), semi_join_done=True)


@rule(Join)
def semi_join_remove(rel: Join) -> RelNode | None:
    """(R ⋉p S) ⋈p S = R ⋈p S, wherever in the left input the semi join has moved to

    >>> show("SELECT * FROM emp JOIN dept ON dept = dept.id", "JOIN_ADD_REDUNDANT_SEMI_JOIN")
    Join(condition=[=($1, $4)], joinType=[inner], semiJoinDone=[true])
      Scan(emp)
      Scan(dept)
    """
    if rel.kind != "inner" or rel.flags & (FALLIBLE | VOLATILE):
        return None
    # Follow the path that the rules below would have moved it along.
    path: list[tuple[RelNode, int]] = []
    semi = Join(rel.left, rel.right, rel.condition, "semi")
    while not _repeats(semi, semi.left):
        if not (step := _step_down(semi)):
            return None
        path.append((semi.left, step[0]))
        semi = step[1]
    result = semi.left.inputs[0]
    for parent, i in reversed(path):
        result = parent.with_inputs([*parent.inputs[:i], result, *parent.inputs[i + 1 :]])
    return rel.replace(left=result)


def _repeats(semi: Join, below: RelNode) -> bool:
    is_semi = isinstance(below, Join) and below.kind == "semi"
    return is_semi and (below.inputs[1], *below.expressions) == (semi.right, semi.condition)


def _step_down(semi: Join) -> tuple[int, Join] | None:
    """Which input of its left operator a semi join can filter instead, and the join for that."""
    below = semi.left
    # Below, the condition would see the rows that the operator in between drops.
    if semi.kind != "semi" or semi.condition.flags & _UNSAFE:
        return None
    read, _ = by_side(semi, semi.condition.refs)
    fields: Sequence[RexNode]
    match below:
        case Filter(source):
            side, fields = 0, fields_of(source)
        # A window would see fewer rows, and RAND() would be drawn twice.
        case Project(_, exprs) if not any(x.flags & WINDOW for x in exprs):
            side, fields = 0, exprs
            if any(exprs[i].flags & (VOLATILE | SUB_QUERY) for i in ordinals(read)):
                return None
        case Join(left, kind="inner" | "left") if not has_right(below, read):
            side, fields = 0, fields_of(left)
        case Join(left, right, kind="inner" | "right") if not by_side(below, read)[0]:
            side, fields = 1, [*fields_of(left), *fields_of(right)]
        case _:
            return None
    input = below.inputs[side]
    rights = dict(enumerate(construct.join_fields(input, semi.right)[1], below.width))
    condition = substitute(semi.condition, dict(enumerate(fields)) | rights)
    return side, semi.replace(left=input, condition=condition)


def _moved_down(rel: Join) -> RelNode | None:
    if not (step := _step_down(rel)):
        return None
    (side, semi), below = step, rel.left
    return below.with_inputs(semi if i == side else x for i, x in enumerate(below.inputs))


@rule(Join, Filter)
def semi_join_filter_transpose(rel: Join) -> RelNode | None:
    """Filter(R, q) ⋉ S = Filter(R ⋉ S, q)

    >>> show(
    ...     "SELECT sal FROM (SELECT * FROM emp WHERE sal > 10) JOIN dept ON dept = dept.id",
    ...     "JOIN_ON_UNIQUE_TO_SEMI_JOIN",
    ... )
    Project(sal=[$3])
      Filter(condition=[>($3, 10)])
        Join(condition=[=($1, $4)], joinType=[semi])
          Scan(emp)
          Scan(dept)
    """
    return _moved_down(rel)


@rule(Join, Project)
def semi_join_project_transpose(rel: Join) -> RelNode | None:
    """Project(R, e) ⋉p S = Project(R ⋉p[e] S, e)

    >>> show(
    ...     "SELECT pay FROM (SELECT dept, sal * 2 AS pay FROM emp) JOIN dept ON dept = id",
    ...     "JOIN_ON_UNIQUE_TO_SEMI_JOIN",
    ... )
    Project(pay=[$1])
      Project(dept=[$1], pay=[*($3, 2)])
        Join(condition=[=($1, $4)], joinType=[semi])
          Scan(emp)
          Scan(dept)
    """
    return _moved_down(rel)


@rule(Join, Join)
def semi_join_join_transpose(rel: Join) -> RelNode | None:
    """(R ⋈ S) ⋉p T = (R ⋉p T) ⋈ S, where p does not read S; and the other way round

    >>> show(
    ...     "SELECT qty FROM sale JOIN emp e ON emp = e.id JOIN dept d ON dept = d.id",
    ...     "JOIN_ON_UNIQUE_TO_SEMI_JOIN",
    ... )
    Project(qty=[$1])
      Join(condition=[=($0, $3)], joinType=[inner])
        Scan(sale)
        Join(condition=[=($1, $4)], joinType=[semi])
          Scan(emp)
          Scan(dept)
    """
    return _moved_down(rel)
