"""The terms of a join's condition that say when a row can no longer be matched."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from planner.nodes import Join
from planner.streams.monotonicity import is_monotonic
from rex import types
from rex.calls import call, conjuncts
from rex.casts import explicit_operands
from rex.fields import shift
from rex.nodes import RexCall, RexNode


class Deadline(NamedTuple):
    """A row matches only while `other` has not passed `own`; or, if `is_strict`, reached it.

    Each expression reads the fields of its own input.
    """

    own: RexNode
    other: RexNode
    is_strict: bool


def deadlines(
    join: Join, left: Container[int], right: Container[int]
) -> tuple[list[Deadline], list[Deadline]]:
    """Those of the left's rows and those of the right's, given the timed fields of each."""
    width, found = join.left.width, (list[Deadline](), list[Deadline]())

    def side_of(expr: RexNode) -> tuple[int, RexNode] | None:
        if not expr.refs >> width:
            return (0, expr) if is_monotonic(expr, left) else None
        own = None if expr.refs % (1 << width) else shift(expr, -width)
        return (1, own) if own and is_monotonic(own, right) else None

    for term in conjuncts(join.condition):
        for greater, less, is_strict in _inequalities(term):
            own, other = side_of(greater), side_of(less)
            if own and other and own[0] != other[0]:
                found[own[0]].append(Deadline(own[1], other[1], is_strict))
    return found


def _inequalities(term: RexNode) -> Iterator[tuple[RexNode, RexNode, bool]]:
    """The greater side, the lesser, and whether they must differ."""
    if not isinstance(term, RexCall) or len(term.operands) != 2:
        return
    name, (a, b) = term.op.name, explicit_operands(term)
    if _is_difference(a):
        a, b = a.operands[0], call("+", a.operands[1], b)
    elif _is_difference(b):
        a, b = call("+", b.operands[1], a), b.operands[0]
    if name in ("=", "IS NOT DISTINCT FROM", ">", ">="):
        yield a, b, name == ">"
    if name in ("=", "IS NOT DISTINCT FROM", "<", "<="):
        yield b, a, name == "<"


def _is_difference(expr: RexNode) -> bool:
    is_minus = isinstance(expr, RexCall) and expr.op.name == "-"
    is_span = is_minus and expr.type.name == types.DAY_TIME
    return is_span and all(x.type.name in types.TIMESTAMPS for x in expr.operands)
