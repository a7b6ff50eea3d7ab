"""Asking of a stored month or year what a query asks of a date."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rex import types
from rex.calls import call, is_call
from rex.casts import cast
from rex.functions.conversion import CAST
from rex.literals import literal
from rex.nodes import RexCall, RexLiteral, RexNode
from rex.sarg import Cut, Sarg, below
from rex.search import Search, condition_of, search_of

#: Each is made of whole ones of the next.
_MONTHS = {"YEAR": 12, "QUARTER": 3, "MONTH": 1, "DAY": 0}
_TO_DATE = "DATE", "TIMESTAMP"


class Period(NamedTuple):
    """EXTRACT(unit FROM moment), or FLOOR(moment TO unit), or a timestamp's date."""

    expr: RexNode
    moment: RexNode
    unit: str
    is_floor: bool


def period_of(expr: RexNode) -> Period | None:
    if is_call(expr, CAST) and (expr.type.name, expr.operands[0].type.name) == _TO_DATE:
        return Period(cast(expr, expr.operands[0].type), expr.operands[0], "DAY", True)
    if not isinstance(expr, RexCall) or len(expr.operands) != 2:
        return None
    is_floor = expr.op.name == "FLOOR"
    if not is_floor and expr.op.name != "EXTRACT":
        return None
    moment, unit = expr.operands if is_floor else reversed(expr.operands)
    if moment.type.name not in ("DATE", "TIMESTAMP") or not isinstance(unit, RexLiteral):
        return None
    return Period(expr, moment, unit.value, is_floor) if unit.value in _MONTHS else None


def periods_in(exprs: Iterable[RexNode]) -> list[Period]:
    """The longest first."""
    return sorted(filter(None, map(period_of, exprs)), key=lambda x: -_MONTHS[x.unit])


def over_periods(
    expr: RexNode, periods: list[Period], number: Callable[[RexNode], int]
) -> RexNode | None:
    """An equal expression that reads its date only through these periods, if there is one.

    That is so for a longer period, and for a range that begins and ends where periods do.
    """
    if not periods:
        return None
    if wanted := period_of(expr):
        for own in periods:
            fits = own.is_floor and _MONTHS[own.unit] <= _MONTHS[wanted.unit]
            if fits and number(own.moment) == number(wanted.moment):
                operands = (own.expr if x is wanted.moment else x for x in expr.operands)
                return expr.with_operands(tuple(operands))
    elif search := search_of(expr):
        return _searched(search, [x for x in periods if number(x.moment) == number(search.operand)])
    return None


def _searched(search: Search, periods: list[Period]) -> RexNode | None:
    if not periods:
        return None
    cuts = [cut for span in search.sarg.ranges for cut in span if len(cut) > 1]
    starts = {cut: _first_after(cut) for cut in cuts}
    fields = {x.unit: x.expr for x in periods if not x.is_floor}

    def moved(to: Callable[[datetime.date], object]) -> Sarg:
        placed = {cut: below(to(start)) for cut, start in starts.items() if start}
        spans = ((placed.get(a, a), placed.get(b, b)) for a, b in search.sarg.ranges)
        return Sarg.of_ranges(spans, search.sarg.null_as)

    for own in periods:
        months = _MONTHS[own.unit]
        if not all(start and _begins(start, months) for start in starts.values()):
            continue
        if own.is_floor:
            return condition_of(Search(own.expr, moved(lambda start: start), search.type))
        if own.unit == "YEAR":
            return condition_of(Search(own.expr, moved(lambda start: start.year), types.BIGINT))
        if months and "YEAR" in fields:
            # As 202403 stands for March 2024, or for its third quarter.
            both = call("+", call("*", fields["YEAR"], literal(100)), own.expr)
            sarg = moved(lambda x: x.year * 100 + (x.month - 1) // months + 1)  # noqa: B023
            return condition_of(Search(both, sarg, types.BIGINT))
    return None


def _first_after(cut: Cut) -> datetime.date | None:
    """The least value past a cut. None unless a day begins there."""
    _, value, is_above = cut
    if isinstance(value, datetime.datetime):
        return None if is_above or value.time() != datetime.time() else value
    if is_above and value == datetime.date.max:
        return None
    start: datetime.date = value + datetime.timedelta(days=is_above)
    return start


def _begins(day: datetime.date, months: int) -> bool:
    return not months or (day.day == 1 and (day.month - 1) % months == 0)
