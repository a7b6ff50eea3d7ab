"""Removing what has no rows to work on."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.matching import Kind, Rule, rule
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
    fields_of,
)
from planner.nodes.joins import pads_left, pads_right
from rex.casts import cast_exactly
from rex.literals import null
from rex.nodes import FALSE, RexLiteral, RexNode


def is_empty(rel: RelNode) -> bool:
    return isinstance(rel, Values) and not rel.rows


def _passes_on_emptiness(name: str, kind: Kind) -> Rule:
    @rule(kind, Values, name=name)
    def prune(rel: RelNode) -> RelNode | None:
        """An operator over no rows gives no rows."""
        return construct.empty(rel) if is_empty(rel.inputs[0]) else None

    return prune


prune_empty_project = _passes_on_emptiness("PRUNE_EMPTY_PROJECT", Project)
prune_empty_filter = _passes_on_emptiness("PRUNE_EMPTY_FILTER", Filter)
prune_empty_calc = _passes_on_emptiness("PRUNE_EMPTY_CALC", Calc)
prune_empty_sort = _passes_on_emptiness("PRUNE_EMPTY_SORT", Sort)
prune_empty_correlate_left = _passes_on_emptiness("PRUNE_EMPTY_CORRELATE_LEFT", Correlate)


@rule(Sort)
def prune_empty_sort_fetch_zero(rel: Sort) -> RelNode | None:
    """Sort(R, fetch 0) = ∅"""
    is_zero = isinstance(rel.fetch, RexLiteral) and rel.fetch.value == 0
    return construct.empty(rel) if is_zero else None


@rule(Aggregate, Values)
def prune_empty_aggregate(rel: Aggregate) -> RelNode | None:
    """Aggregate(∅, keys) = ∅"""
    # Grouping by nothing gives one row all the same.
    return construct.empty(rel) if is_empty(rel.input) and () not in rel.grouping_sets else None


def _rows_as(rel: RelNode, input: RelNode, exprs: Sequence[RexNode]) -> RelNode:
    exprs = list(map(cast_exactly, exprs, rel.row_type.types))
    return construct.project(input, exprs, rel.row_type.names)


@rule(Join, Values)
def prune_empty_join_left(rel: Join) -> RelNode | None:
    """∅ ⋈ S = ∅, or S beside NULLs if the join keeps its rows"""
    if not is_empty(rel.left):
        return None
    if not pads_left(rel.kind):
        return construct.empty(rel)
    return _rows_as(rel, rel.right, [*map(null, rel.left.row_type.types), *fields_of(rel.right)])


@rule(Join, RelNode, Values)
def prune_empty_join_right(rel: Join) -> RelNode | None:
    """R ⋈ ∅ = ∅, or the rows of R with no match if the join keeps those"""
    if not is_empty(rel.right):
        return None
    if pads_right(rel.kind):
        return _rows_as(rel, rel.left, [*fields_of(rel.left), *map(null, rel.right.row_type.types)])
    if rel.kind == "left_mark":
        return _rows_as(rel, rel.left, [*fields_of(rel.left), FALSE])
    return rel.left if rel.kind == "anti" else construct.empty(rel)


def _of_fewer(rel: SetOp, operands: list[RelNode]) -> RelNode | None:
    if len(operands) == len(rel.operands):
        return None
    if not operands:
        return construct.empty(rel)
    # Casts come first: values that differ may not differ as the operation's type.
    operands = [construct.cast_columns(operand, rel.row_type.types) for operand in operands]
    rest = construct.set_operation(type(rel), operands, rel.all)
    rest = construct.distinct(rest) if len(operands) == 1 and not rel.all else rest
    return construct.convert(rest, rel.row_type)


@rule(Union)
def prune_empty_union(rel: Union) -> RelNode | None:
    """R ∪ ∅ = R"""
    return _of_fewer(rel, [operand for operand in rel.operands if not is_empty(operand)])


@rule(Minus)
def prune_empty_minus(rel: Minus) -> RelNode | None:
    """R − ∅ = R, and ∅ − R = ∅"""
    if is_empty(rel.operands[0]):
        return construct.empty(rel)
    return _of_fewer(rel, [operand for operand in rel.operands if not is_empty(operand)])


@rule(Intersect)
def prune_empty_intersect(rel: Intersect) -> RelNode | None:
    """R ∩ ∅ = ∅"""
    return construct.empty(rel) if any(map(is_empty, rel.operands)) else None
