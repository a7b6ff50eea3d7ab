"""Sums that a view does not store, but that follow from its keys, its counts and its other sums."""

from __future__ import annotations

from collections.abc import Callable

from planner.materialization.rewriting import Mismatch, Rewriting
from planner.rewriting import partials
from rex import types
from rex.calls import call, is_call
from rex.casts import cast, cast_exactly
from rex.functions.aggregates import COUNT
from rex.functions.conversion import CAST
from rex.functions.logic import CASE
from rex.nodes import RexAggregate, RexCall, RexLiteral, RexNode

COUNT_ALL = RexAggregate(COUNT, (), types.BIGINT)


def derived_sum(
    each: RexAggregate, stored: Callable[[RexAggregate], RexNode | None], rewriting: Rewriting
) -> RexAggregate:
    """A sum over the view's groups, each of which has a row. Raises Mismatch if there is none.

    SUM(key) is SUM(key * count), and a CASE on keys picks one branch for a whole group.
    """
    (value,) = each.arguments
    if value.type.name not in types.NUMBERS:
        raise Mismatch("it sums no number")
    wide = partials.total_type(value.type).with_nullable(True)

    def total(part: RexNode) -> RexNode:
        for summed in (part, _uncast(part)):
            if found := stored(each.replace(arguments=(summed,), filter=None)):
                return cast_exactly(found, wide)
        if not (count := stored(COUNT_ALL)):
            raise Mismatch("it has no count of rows")
        same = cast(rewriting.over_view(part), wide)
        is_zero = isinstance(part, RexLiteral) and not part.value
        return cast_exactly(same if is_zero else call("*", same, count), wide)

    if is_call(value, CASE):
        *branches, other = value.operands
        parts = [total(x) if i % 2 else rewriting.over_view(x) for i, x in enumerate(branches)]
        of_group: RexNode = RexCall(CASE, (*parts, total(other)), wide)
    else:
        of_group = total(value)
    test = each.filter and rewriting.over_view(each.filter)
    return partials.combined(each, of_group).replace(filter=test)


def _uncast(expr: RexNode) -> RexNode:
    """Less a cast that changes no value."""
    if not is_call(expr, CAST):
        return expr
    before, after = expr.operands[0].type, expr.type
    if not {before.name, after.name} <= types.EXACT:
        return expr
    places = after.fraction_digits - before.fraction_digits
    # INTEGER has ten digits, but does not hold every DECIMAL(10, 0).
    is_narrowed = after.name in types.INTEGERS and before.name not in types.INTEGERS
    has_room = 0 <= places <= after.digits - before.digits and not is_narrowed
    return expr.operands[0] if has_room else expr
