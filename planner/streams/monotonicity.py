"""Expressions that never fall as time goes on."""

from __future__ import annotations

from collections.abc import Container, Mapping

from rex import types
from rex.fields import map_fields
from rex.functions.calendars import TIME_BUCKET
from rex.functions.conversion import CAST
from rex.functions.date_arithmetic import TIMESTAMPADD
from rex.functions.date_rounding import CEIL_TO_UNIT, FLOOR_TO_UNIT
from rex.functions.table import FUNCTIONS
from rex.functions.time_units import MONTHS_IN, SPANS, unit_of
from rex.functions.time_windows import TUMBLE
from rex.nodes import VOLATILE, RexCall, RexInputRef, RexLiteral, RexNode


def is_monotonic(expr: RexNode, timed: Container[int]) -> bool:
    """Whether it rises with some of the `timed` fields, and depends on nothing else.

    Its value at their lower bounds is then a lower bound of its own.
    """
    rising: set[RexNode] = set()
    for part in expr.walk():
        if isinstance(part, RexInputRef):
            rises = part.index in timed
        else:
            rises = isinstance(part, RexCall) and _keeps_rising(part, rising)
        if rises:
            rising.add(part)
    return expr in rising


def with_least(expr: RexNode, least: Mapping[int, RexLiteral]) -> RexNode:
    """`time + field` as `time + least`, given the least values of some fields."""

    def lowered(part: RexNode) -> RexNode:
        return least.get(part.index, part) if isinstance(part, RexInputRef) else part

    times = (x for x in expr.walk() if isinstance(x, RexCall) and x.type.name in types.DATES)
    added = [x for x in times if x.op.name == "+" and all(operand.refs for operand in x.operands)]
    others = (x for x in expr.walk() if x not in added)
    if any(lowered(operand) is not operand for x in others for operand in x.operands):
        return expr
    return map_fields(expr, lowered)


def _keeps_rising(call: RexCall, rising: Container[RexNode]) -> bool:
    if call.type.name not in types.DATES or not call.operands:
        return False
    first, *rest = call.operands
    if call.op in (CAST, TUMBLE, FLOOR_TO_UNIT, CEIL_TO_UNIT):
        return first in rising and all(map(_is_constant, rest))
    if call.op is TIME_BUCKET:
        return rest[0] in rising and all(map(_is_constant, [first, *rest[1:]]))
    if call.op is TIMESTAMPADD:
        is_exact = unit_of(first, SPANS) not in MONTHS_IN
        return is_exact and _is_constant(rest[0]) and rest[1] in rising
    if call.op in FUNCTIONS["GREATEST"] or call.op in FUNCTIONS["LEAST"]:
        return all(operand in rising for operand in call.operands)
    if call.op.name not in ("+", "-") or len(rest) != 1:
        return False
    time, step = (rest[0], first) if call.op.name == "+" and rest[0] in rising else (first, rest[0])
    # A month on, 30 January at noon is later than 31 January at dawn.
    return time in rising and _is_constant(step) and step.type.name == types.DAY_TIME


def _is_constant(expr: RexNode) -> bool:
    is_null = isinstance(expr, RexLiteral) and expr.value is None
    return not (expr.refs or expr.flags & VOLATILE or is_null)
