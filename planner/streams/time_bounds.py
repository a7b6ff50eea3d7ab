"""The terms of a join's condition that say when a row can no longer be matched."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from planner.nodes import Filter, Join, RelNode
from planner.streams.monotonicity import is_monotonic
from rex import types
from rex.calls import and_, call, conjuncts, is_call
from rex.casts import explicit_operands
from rex.fields import shift
from rex.functions.comparison import SEARCH
from rex.nodes import CORRELATED, VOLATILE, RexCall, RexNode
from rex.search import expand, search_of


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

    for term in _terms(join.condition):
        for greater, less, is_strict in _inequalities(term):
            own, other = side_of(greater), side_of(less)
            if own and other and own[0] != other[0]:
                found[own[0]].append(Deadline(own[1], other[1], is_strict))
    return found


def with_bounds_lowered(rel: RelNode) -> RelNode:
    """Copies each comparison of times to the lowest inner join that has all its fields.

    Filters are not pushed there otherwise, since adding an interval might overflow.
    """
    if not isinstance(rel, Filter | Join) or (isinstance(rel, Join) and rel.kind != "inner"):
        return rel
    for term in _terms(rel.condition):
        is_of_times = any(x.type.name in types.DATES for x in term.walk() if x.refs)
        if term.flags & (VOLATILE | CORRELATED) or not (is_of_times and any(_inequalities(term))):
            continue
        path: list[tuple[RelNode, int]] = []
        lowest: RelNode = rel
        while (side := _side_with(lowest, term)) is not None:
            path.append((lowest, side))
            term = shift(term, -lowest.inputs[0].width * side)
            lowest = lowest.inputs[side]
        if path and isinstance(lowest, Join):
            rel = lowest.replace(condition=and_([lowest.condition, term]))
            for above, side in reversed(path):
                rel = above.with_inputs(rel if i == side else x for i, x in enumerate(above.inputs))
    return rel


def _side_with(rel: RelNode, term: RexNode) -> int | None:
    """Which input is an inner join that has all the fields of the term."""
    width = rel.inputs[0].width
    side = 0 if not term.refs >> width else None if term.refs % (1 << width) else 1
    below = None if side is None else rel.inputs[side]
    return side if isinstance(below, Join) and below.kind == "inner" else None


def _terms(condition: RexNode) -> Iterator[RexNode]:
    """BETWEEN two constants is two terms."""
    for term in conjuncts(condition):
        search = search_of(term) if is_call(term, SEARCH) else None
        yield from conjuncts(expand(search)) if search else [term]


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
