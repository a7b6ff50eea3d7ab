"""Removing what has no rows to work on."""

from __future__ import annotations

from planner import construct
from planner.matching import Rule, rule
from planner.nodes import (
    Aggregate,
    Calc,
    Correlate,
    Filter,
    Intersect,
    Join,
    Minus,
    Project,
    RelNode,
    SetOp,
    Sort,
    Union,
    Values,
    Window,
    fields_of,
)
from planner.nodes.joins import pads_left, pads_right
from planner.rewriting.layers import LAYERED, in_place_of
from planner.rewriting.regrouping import aggregated
from rex.literals import null
from rex.nodes import FALSE, TRUE, RexLiteral


def is_empty(rel: RelNode) -> bool:
    return isinstance(rel, Values) and not rel.rows


def _passes_on_emptiness(name: str, kind: type[RelNode], *example: str) -> Rule:
    """The rule for a kind of operator that gives no rows if its first input has none."""

    def prune(rel: RelNode) -> RelNode | None:
        return construct.empty(rel) if is_empty(rel.inputs[0]) else None

    shown = f">>> show({', '.join(map(repr, example))})\nValues(tuples=[[]])"
    prune.__doc__ = f"{kind.__name__}(∅) = ∅\n\n{shown}"
    return rule(kind, Values, name=name)(prune)


prune_empty_project = _passes_on_emptiness(
    "PRUNE_EMPTY_PROJECT", Project, "SELECT sal FROM emp WHERE FALSE"
)
prune_empty_filter = _passes_on_emptiness(
    "PRUNE_EMPTY_FILTER", Filter, "SELECT * FROM (SELECT * FROM emp LIMIT 0) WHERE sal > 20"
)
prune_empty_sort = _passes_on_emptiness(
    "PRUNE_EMPTY_SORT", Sort, "SELECT * FROM emp WHERE FALSE ORDER BY sal"
)
prune_empty_calc = _passes_on_emptiness(
    "PRUNE_EMPTY_CALC", Calc, "SELECT sal FROM emp WHERE FALSE", "PROJECT_TO_CALC"
)
prune_empty_window = _passes_on_emptiness(
    "PRUNE_EMPTY_WINDOW",
    Window,
    "SELECT *, MAX(sal) OVER () FROM emp WHERE FALSE",
    "PROJECT_TO_LOGICAL_PROJECT_AND_WINDOW",
)
prune_empty_correlate_left = _passes_on_emptiness(
    "PRUNE_EMPTY_CORRELATE_LEFT",
    Correlate,
    "SELECT * FROM (SELECT * FROM emp LIMIT 0), UNNEST(ARRAY[sal])",
)


@rule(Sort)
def prune_empty_sort_fetch_zero(rel: Sort) -> RelNode | None:
    """Sort(R, fetch 0) = ∅

    >>> show("SELECT * FROM emp LIMIT 0 OFFSET 1")
    Values(tuples=[[]])
    """
    is_zero = isinstance(rel.fetch, RexLiteral) and rel.fetch.value == 0
    return construct.empty(rel) if is_zero else None


@rule(Aggregate, Values)
def prune_empty_aggregate(rel: Aggregate) -> RelNode | None:
    """Aggregate(∅, keys) = ∅

    >>> show("SELECT dept, COUNT(*) FROM emp WHERE FALSE GROUP BY dept")
    Values(tuples=[[]])
    """
    # Grouping by nothing gives one row all the same.
    return construct.empty(rel) if is_empty(rel.input) and () not in rel.grouping_sets else None


@rule(Join, Values)
def prune_empty_join_left(rel: Join) -> RelNode | None:
    """∅ ⋈ S = ∅, or S beside NULLs if the join keeps its rows

    >>> show("SELECT * FROM (SELECT * FROM dept LIMIT 0) d JOIN emp ON d.id = dept")
    Values(tuples=[[]])
    """
    if not is_empty(rel.left):
        return None
    if not pads_left(rel.kind):
        return construct.empty(rel)
    return in_place_of(rel, rel.right, [*map(null, rel.left.row_type.types), *fields_of(rel.right)])


@rule(Join, RelNode, Values)
def prune_empty_join_right(rel: Join) -> RelNode | None:
    """R ⋈ ∅ = ∅, or the rows of R with no match if the join keeps those

    >>> show("SELECT * FROM sale LEFT JOIN (SELECT id FROM emp LIMIT 0) ON emp = id")
    Project(emp=[$0], qty=[$1], price=[$2], id=[null:INTEGER])
      Scan(sale)
    """
    if not is_empty(rel.right):
        return None
    if pads_right(rel.kind):
        return in_place_of(
            rel, rel.left, [*fields_of(rel.left), *map(null, rel.right.row_type.types)]
        )
    if rel.kind == "left_mark":
        return in_place_of(rel, rel.left, [*fields_of(rel.left), FALSE])
    return rel.left if rel.kind == "anti" else construct.empty(rel)


@rule(Correlate, RelNode, Values)
def prune_empty_correlate_right(rel: Correlate) -> RelNode | None:
    """As PRUNE_EMPTY_JOIN_RIGHT, for a join that evaluates its right input for each row.

    >>> show(
    ...     "SELECT * FROM emp,"
    ...     " LATERAL (SELECT * FROM (SELECT * FROM sale LIMIT 0) WHERE emp = id)",
    ...     "PRUNE_EMPTY_FILTER",
    ... )
    Values(tuples=[[]])
    """
    return prune_empty_join_right(Join(rel.left, rel.right, TRUE, rel.kind))


def _of_fewer(rel: SetOp, operands: list[RelNode]) -> RelNode | None:
    if len(operands) == len(rel.operands):
        return None
    if not operands:
        return construct.empty(rel)
    # Casts come first: values that differ may not differ as the operation's type.
    operands = [construct.cast_columns(x, rel.row_type.types, LAYERED) for x in operands]
    rest = construct.set_operation(type(rel), operands, rel.all, LAYERED)
    rest = aggregated(rest, range(rest.width)) if len(operands) == 1 and not rel.all else rest
    return construct.convert(rest, rel.row_type, settings=LAYERED)


@rule(Union)
def prune_empty_union(rel: Union) -> RelNode | None:
    """R ∪ ∅ = R

    >>> show("SELECT * FROM emp UNION ALL (SELECT * FROM emp LIMIT 0)")
    Scan(emp)
    """
    return _of_fewer(rel, [operand for operand in rel.operands if not is_empty(operand)])


@rule(Minus)
def prune_empty_minus(rel: Minus) -> RelNode | None:
    """R − ∅ = R, and ∅ − R = ∅

    >>> show("SELECT * FROM sale EXCEPT (SELECT * FROM sale LIMIT 0)")
    Aggregate(group=[{0, 1, 2}])
      Scan(sale)
    """
    if is_empty(rel.operands[0]):
        return construct.empty(rel)
    return _of_fewer(rel, [operand for operand in rel.operands if not is_empty(operand)])


@rule(Intersect)
def prune_empty_intersect(rel: Intersect) -> RelNode | None:
    """R ∩ ∅ = ∅

    >>> show("SELECT * FROM sale INTERSECT (SELECT * FROM sale LIMIT 0)")
    Values(tuples=[[]])
    """
    return construct.empty(rel) if any(map(is_empty, rel.operands)) else None
