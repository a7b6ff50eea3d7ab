"""Estimating the fraction of rows that pass a condition, or that find a match in a join."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from planner.metadata.columns import Column, key_divisor, position
from rex.calls import is_call
from rex.fields import ordinals
from rex.functions.comparison import EQUALS, IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM, NOT_EQUALS
from rex.functions.logic import AND, IS_NOT_TRUE, IS_TRUE, NOT, OR
from rex.nodes import RexCall, RexInputRef, RexLiteral, RexNode
from rex.sarg import HIGHEST, LOWEST, Range, Sarg
from rex.search import search_of

#: The estimate for each field that a condition may read.
Columns = Callable[[int], Column]

_DEFAULT = 1 / 3
_BETWEEN = 0.15
_PATTERN = 0.1
# A column that is compared with a constant is more often a category than a key.
_CATEGORIES = 20
_MAX_DEPTH = 30
_LEAST_UNMATCHED = 0.1


def selectivity(condition: RexNode, columns: Columns) -> float:
    """From 0 to 1. Terms are taken to be independent."""
    if isinstance(condition, RexLiteral):
        return float(condition.value is True)
    if not isinstance(condition, RexCall) or condition.depth > _MAX_DEPTH:
        return 0.5
    op, operands = condition.op, condition.operands
    if op is AND:
        return math.prod([selectivity(term, columns) for term in operands])
    if op is OR:
        return 1 - math.prod([1 - selectivity(term, columns) for term in operands])
    if op in (IS_TRUE, NOT, IS_NOT_TRUE):
        inner = selectivity(operands[0], columns)
        return inner if op is IS_TRUE else 1 - inner
    if search := search_of(condition):
        return _searched(search.sarg, column_of(search.operand, columns))
    if op in (EQUALS, IS_NOT_DISTINCT_FROM, NOT_EQUALS, IS_DISTINCT_FROM):
        equal = 1 / max(_values(column_of(operand, columns)) for operand in operands)
        return equal if op in (EQUALS, IS_NOT_DISTINCT_FROM) else max(1 - equal, _DEFAULT)
    return _PATTERN if "LIKE" in op.name else _DEFAULT


def column_of(expr: RexNode, columns: Columns) -> Column:
    """The estimate for an expression: it is taken to vary as much as the fields that it reads."""
    if isinstance(expr, RexInputRef):
        return columns(expr.index)
    if not expr.refs:
        return Column(1, 1, 1, False, 0)
    widest = max(map(columns, ordinals(expr.refs)), key=lambda column: column.domain)
    return widest._replace(span=None, is_guess=True)


def _values(column: Column) -> float:
    return min(column.domain, _CATEGORIES) if column.is_guess else column.domain


def _searched(sarg: Sarg, column: Column) -> float:
    if sarg.points is not None:
        share = len(sarg.points) / _values(column)
    elif (excluded := (~sarg).points) is not None:
        share = max(1 - len(excluded) / _values(column), _PATTERN)
    else:
        share = sum(_covered(each, column) for each in sarg.ranges)
    return min(share, 1) * (1 - column.null_fraction) + column.null_fraction * bool(sarg.null_as)


def _covered(range: Range, column: Column) -> float:
    one_value = 1 / _values(column)
    if range[0][:2] == range[1][:2]:
        return one_value
    if column.span:
        low, high = column.span
        start = low if range[0] == LOWEST else position(range[0][1])
        end = high if range[1] == HIGHEST else position(range[1][1])
        if start is not None and end is not None and low < high:
            return max(min(end, high) - max(start, low), 0) / (high - low) + one_value / 2
    return _DEFAULT if LOWEST in range or HIGHEST in range else _BETWEEN


def key_sides(term: RexNode, right: int) -> tuple[RexNode, RexNode] | None:
    """The left and right operands of an equality that a join can hash. `right` is its fields."""
    term = term.operands[0] if is_call(term, IS_TRUE) else term
    if is_call(term, EQUALS, IS_NOT_DISTINCT_FROM):
        for a, b in (term.operands, term.operands[::-1]):
            if a.refs and b.refs and not a.refs & right and not b.refs & ~right:
                return a, b
    return None


def fan_out(
    kind: str, terms: Iterable[RexNode], columns: Columns, right: int, right_rows: float
) -> float:
    """How many rows a join gives for each left row. `right` is the set of the right's fields."""
    if kind == "left_mark":
        return 1
    pairs, passing = [], 1.0
    for term in terms:
        if sides := key_sides(term, right):
            pairs.append((column_of(sides[0], columns), column_of(sides[1], columns)))
        else:
            passing *= selectivity(term, columns)
    divisor = key_divisor(pairs)
    matches = right_rows * passing / divisor
    if kind not in ("semi", "anti"):
        return max(matches, 1) if kind in ("left", "full") else matches
    matched = min(matches, math.prod(column.distinct for _, column in pairs) / divisor, 1)
    return matched if kind == "semi" else max(1 - matched, _LEAST_UNMATCHED)
