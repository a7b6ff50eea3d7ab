"""Removing a join with one constant row."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.matching import rule
from planner.nodes import Join, Project, RelNode, Values, fields_of
from planner.nodes.joins import pads_left
from rex.calls import call, predicate
from rex.casts import cast_exactly
from rex.fields import substitute
from rex.functions.logic import CASE, IS_NOT_TRUE
from rex.literals import null
from rex.nodes import SUB_QUERY, VOLATILE, WINDOW, RexNode

#: These would be evaluated for each row and column, where they were evaluated once.
_ONCE = VOLATILE | WINDOW | SUB_QUERY


def _only_row(rel: RelNode) -> Sequence[RexNode] | None:
    match rel:
        case Values(rows=[row]):
            return list(map(cast_exactly, row, rel.row_type.types))
        case Project(Values(rows=[row]), exprs) if not rel.flags & _ONCE:
            return [substitute(expr, row) for expr in exprs]
    return None


def _without_join(rel: Join, on_left: bool) -> RelNode | None:
    single, other = (rel.left, rel.right) if on_left else (rel.right, rel.left)
    row, refs = _only_row(single), fields_of(other)
    # A join that keeps the single row gives it when no other row matches.
    is_kept = rel.kind not in ("inner", "right") if on_left else pads_left(rel.kind)
    if row is None or is_kept or rel.condition.flags & _ONCE:
        return None
    matches = substitute(rel.condition, [*row, *refs] if on_left else [*refs, *row])
    if rel.kind in ("semi", "anti"):
        test = matches if rel.kind == "semi" else predicate(IS_NOT_TRUE, matches)
        return construct.filter(other, [test])
    if rel.kind == "left_mark":
        row = [matches]
    elif rel.kind == "inner":
        other = construct.filter(other, [matches])
    else:
        row = [call(CASE, matches, value, null(value.type)) for value in row]
    return construct.project(other, [*row, *refs] if on_left else [*refs, *row])


@rule(Join, Values)
def single_values_join_left(rel: Join) -> RelNode | None:
    """Values(one row v) ⋈ S = Project(Filter(S, the condition for v), v and the fields of S)

    An outer join keeps all of S, and gives NULL in the place of v where the condition fails.

    >>> show("SELECT * FROM (VALUES (2)) AS t (x) JOIN sale ON x = qty")
    Project($f0=[2], emp=[$0], qty=[$1], price=[$2])
      Filter(condition=[=(2, $1)])
        Scan(sale)
    """
    return _without_join(rel, on_left=True)


@rule(Join, RelNode, Values)
def single_values_join_right(rel: Join) -> RelNode | None:
    """As SINGLE_VALUES_JOIN_LEFT, with the row on the right.

    >>> show("SELECT * FROM sale LEFT JOIN (VALUES (2)) AS t (x) ON x = qty")
    Project(emp=[$0], qty=[$1], price=[$2], $f3=[CASE(=(2, $1), 2, null:INTEGER)])
      Scan(sale)
    """
    return _without_join(rel, on_left=False)


@rule(Join, (Project, Values))
def single_values_join_left_project(rel: Join) -> RelNode | None:
    """As SINGLE_VALUES_JOIN_LEFT, for a row that is computed.

    >>> show("SELECT * FROM (SELECT 1 + 1 AS x) JOIN sale ON x = qty")
    Project($f0=[+(1, 1)], emp=[$0], qty=[$1], price=[$2])
      Filter(condition=[=(+(1, 1), $1)])
        Scan(sale)
    """
    return _without_join(rel, on_left=True)


@rule(Join, RelNode, (Project, Values))
def single_values_join_right_project(rel: Join) -> RelNode | None:
    """As SINGLE_VALUES_JOIN_RIGHT, for a row that is computed.

    >>> show("SELECT * FROM sale, (SELECT 1 + 1 AS x)")
    Project(emp=[$0], qty=[$1], price=[$2], $f3=[+(1, 1)])
      Scan(sale)
    """
    return _without_join(rel, on_left=False)
