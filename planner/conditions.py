"""Reading join conditions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Literal, NamedTuple

from planner.nodes import AsofJoin, Join, JoinKind
from rex import types
from rex.calls import conjuncts, is_call
from rex.fields import remap, shift
from rex.functions.comparison import EQUALS, IS_NOT_DISTINCT_FROM
from rex.nodes import SUB_QUERY, VOLATILE, RexInputRef, RexNode


def side_of(expr: RexNode, left_width: int) -> Literal["neither", "left", "right", "both"]:
    """Which inputs of a join an expression reads."""
    reads_right = expr.refs >> left_width
    if expr.refs == reads_right << left_width:
        return "right" if reads_right else "neither"
    return "both" if reads_right else "left"


class JoinKey(NamedTuple):
    """An equality between the sides of a join. Each expression reads its own input's fields."""

    left: RexNode
    right: RexNode
    nulls_match: bool


def join_key(condition: RexNode, left_width: int) -> JoinKey | None:
    if is_call(condition, EQUALS, IS_NOT_DISTINCT_FROM):
        left, right = condition.operands
        if left.refs > right.refs:
            left, right = right, left
        is_split = side_of(left, left_width) == "left" and side_of(right, left_width) == "right"
        if is_split and not condition.flags & (VOLATILE | SUB_QUERY):
            return JoinKey(left, shift(right, -left_width), condition.op is not EQUALS)
    return None


def equal_fields(join: Join | AsofJoin) -> list[tuple[int, int]]:
    """The pairs of a left and a right field that the condition equates, each in its own input."""
    return equated_fields(conjuncts(join.condition), join.left.width)


def equated_fields(terms: Iterable[RexNode], left_width: int) -> list[tuple[int, int]]:
    keys = map(join_key, terms, itertools.repeat(left_width))
    return [
        (a.index, b.index)
        for a, b, _ in filter(None, keys)
        if isinstance(a, RexInputRef) and isinstance(b, RexInputRef)
        if compares_as_is(a, b)
    ]


def compares_as_is(a: RexNode, b: RexNode) -> bool:
    """Whether comparing the two converts neither. Different values may convert to one."""
    return a.type.name == b.type.name or (a.type.name in types.EXACT and b.type.name in types.EXACT)


_MIRRORED: dict[JoinKind, JoinKind] = {"left": "right", "right": "left"}


def swapped(join: Join) -> tuple[Join, list[int]]:
    """An inner or outer join with its inputs exchanged, and where each of its fields went."""
    lefts, rights = join.left.width, join.right.width
    places = [*range(rights, rights + lefts), *range(rights)]
    kind = _MIRRORED.get(join.kind, join.kind)
    return Join(join.right, join.left, remap(join.condition, places), kind), places
