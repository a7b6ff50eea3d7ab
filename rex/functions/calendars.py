"""Other ways to move and compare dates: by function, by bucket and by period."""

from __future__ import annotations

import calendar
import datetime
from collections.abc import Callable, Sequence
from typing import Any

from rex import intervals, types
from rex.calls import and_, or_
from rex.casts import cast
from rex.errors import DataError
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import (
    ANY,
    DATETIME,
    FLAG,
    INT,
    INTERVAL,
    TIMESTAMP,
    Parameter,
    optional,
)
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import documented, macro, scalar
from rex.functions.time_units import (
    MONTHS_IN,
    SPANS,
    add_microseconds,
    add_months,
    as_timestamp,
    from_timestamp,
    unit_of,
)
from rex.literals import flag, literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_DAY = Parameter("date", types.DATES, types.DATE, types.STRINGS)


@scalar("LAST_DAY", (_DAY,), types.DATE, fails=False, sql={"duckdb": "last_day(CAST({0} AS DATE))"})
def LAST_DAY(date: datetime.date) -> datetime.date:
    """The last day of its month.

    >>> print(*evaluate("LAST_DAY(DATE '2024-02-10')"))
    2024-02-29
    """
    return datetime.date(date.year, date.month, calendar.monthrange(date.year, date.month)[1])


@macro("ADD_MONTHS", (_DAY, INT))
def ADD_MONTHS(system: TypeSystem, date: RexNode, months: RexNode) -> RexNode:
    """So many months later.

    >>> print(*evaluate("ADD_MONTHS(DATE '2024-01-31', 1)"))
    2024-02-29
    """
    return general(system, "TIMESTAMPADD", flag("MONTH"), months, date)


@scalar("MONTHS_BETWEEN", (_DAY, _DAY), types.DOUBLE, fails=False, sql=NOT_IN_DUCKDB)
def MONTHS_BETWEEN(end: datetime.date, start: datetime.date) -> float:
    """The months from the second date to the first, with odd days as parts of a month of 31.

    Between the last days of two months there are no odd days. The time of day does not count.

    >>> evaluate("MONTHS_BETWEEN(DATE '2024-02-29', DATE '2023-12-31')")
    (2.0,)
    """
    months = (end.year - start.year) * 12 + end.month - start.month
    are_last = all(date.day == LAST_DAY.definition(date).day for date in (end, start))
    return months + (0 if are_last else end.day - start.day) / 31


def _moving(symbol: str, direction: str, shown: str, *called: str) -> None:
    def expand(system: TypeSystem, moment: RexNode, amount: RexNode) -> RexNode:
        if amount.type.name in types.INTEGERS and moment.type.name != "DATE":
            amount = general(system, "TO_DAYS", amount)
        return general(system, symbol, moment, amount)

    doc = f"""{direction} by an interval, or by so many days.

    >>> print(*evaluate("{called[0]}(DATE '2024-03-01', INTERVAL '1' DAY)"))
    {shown}
    """
    macro(called[0], (DATETIME, ANY), called)(documented(doc, expand))


_moving("+", "Later", "2024-03-02", "DATE_ADD", "ADDDATE", "TIMESTAMP_ADD", "TIME_ADD")
_moving("-", "Earlier", "2024-02-29", "DATE_SUB", "SUBDATE", "TIMESTAMP_SUB", "TIME_SUB")


@macro("DATE_SUB", (FLAG, DATETIME, DATETIME), ("DATE_SUB", "DATESUB"))
def WHOLE_UNITS(system: TypeSystem, unit: RexNode, start: RexNode, end: RexNode) -> RexNode:
    """With a unit first, TIMESTAMPDIFF.

    >>> evaluate("DATE_SUB('year', DATE '2023-12-31', DATE '2024-01-01')")
    (0,)
    """
    return general(system, "TIMESTAMPDIFF", unit, start, end)


@macro("DATE_DIFF", (FLAG, DATETIME, DATETIME), ("DATE_DIFF", "DATEDIFF"))
def DATE_DIFF(system: TypeSystem, unit: RexNode, start: RexNode, end: RexNode) -> RexNode:
    """The number of starts of a unit that are passed from the first to the second.

    >>> evaluate("DATE_DIFF('year', DATE '2023-12-31', DATE '2024-01-01')")
    (1,)
    """
    if unit_of(unit, SPANS) == "WEEK" and system.dialect == "duckdb":
        days = general(system, "DATE_DIFF", flag("DAY"), start, end)
        return general(system, "/", days, literal(7))
    starts = (general(system, "FLOOR", moment, unit) for moment in (start, end))
    return general(system, "TIMESTAMPDIFF", unit, *starts)


@macro("DATEDIFF", (_DAY, _DAY))
def DAYS_FROM_SECOND(system: TypeSystem, end: RexNode, start: RexNode) -> RexNode:
    """With no unit, the number of days from the second to the first.

    >>> evaluate("DATEDIFF('2024-03-01', '2024-02-01')")
    (29,)
    """
    return general(system, "-", cast(end, types.DATE), cast(start, types.DATE))


@macro("DATE_DIFF", (DATETIME, DATETIME, FLAG), in_dialects("calcite bigquery", "DATE_DIFF"))
def DATE_DIFF_UNIT_LAST(system: TypeSystem, end: RexNode, start: RexNode, unit: RexNode) -> RexNode:
    """The unit comes last, and the count is from the second to the first.

    >>> evaluate("DATE_DIFF(DATE '2024-03-01', DATE '2024-02-01', DAY)", dialect="calcite")
    (29,)
    """
    return general(system, "DATE_DIFF", unit, start, end)


def _bucket_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    type = operands[1].type
    return types.sized(type.name, 6) if type.name in types.TIMESTAMPS else types.TIMESTAMP


@scalar(
    "TIME_BUCKET",
    (INTERVAL, TIMESTAMP, optional(TIMESTAMP)),
    _bucket_type,
    per_call=True,
    called=("TIME_BUCKET", "DATE_BIN"),
    sql=NOT_IN_DUCKDB,
)
def TIME_BUCKET(call: RexCall) -> Callable[..., Any]:
    """The start of its bucket, where buckets of that width are laid out from an origin.

    The default origin is the first day of 2000 for months, and otherwise its first Monday.

    >>> print(*evaluate("TIME_BUCKET(INTERVAL '15' MINUTE, TIMESTAMP '2024-02-29 13:50:00')"))
    2024-02-29 13:45:00
    """
    restore, in_months = from_timestamp(call.type), call.operands[0].type.name == types.YEAR_MONTH
    usual = datetime.datetime(2000, 1, 1 if in_months else 3)

    def bucket(width: Any, moment: Any, origin: Any = usual) -> Any:
        size, moment, origin = intervals.ticks(width), as_timestamp(moment), as_timestamp(origin)
        if size <= 0:
            raise DataError("the width of a bucket must be positive")
        if not in_months:
            return restore(add_microseconds(moment, -(intervals.ticks(moment - origin) % size)))
        months = (moment.year - origin.year) * MONTHS_IN["YEAR"] + moment.month - origin.month
        months -= add_months(origin, months) > moment
        return restore(add_months(origin, months - months % size))

    return bucket


def _period(system: TypeSystem, start: RexNode, end: RexNode) -> tuple[RexNode, RexNode]:
    """The earlier and the later end. An interval is a length, and a NULL is taken as the later."""
    if end.type.name in types.INTERVALS:
        end = general(system, "+", start, end)
    is_reversed = or_([general(system, "IS NULL", start), general(system, ">", start, end)])
    return general(system, "IF", is_reversed, end, start), general(
        system, "IF", is_reversed, start, end
    )


@macro("OVERLAPS", (DATETIME, ANY, DATETIME, ANY))
def OVERLAPS(system: TypeSystem, *ends: RexNode) -> RexNode:
    """Whether two periods share an instant. A period holds its start, but not its end.

    In the `calcite` dialect it holds both.

    >>> evaluate("(TIME '1:00:00', INTERVAL '2' HOUR) OVERLAPS (TIME '2:00:00', TIME '9:00:00')")
    (True,)
    """
    (start, end), (other_start, other_end) = _period(system, *ends[:2]), _period(system, *ends[2:])

    def holds(comparison: str, a: RexNode, b: RexNode) -> RexNode:
        return general(system, comparison, a, b)

    if system.dialect == "calcite":
        return and_([holds(">=", end, other_start), holds(">=", other_end, start)])
    starts_inside = and_([holds(">", start, other_start), holds("<", start, other_end)])
    other_starts_inside = and_([holds(">", other_start, start), holds("<", other_start, end)])
    start_together = and_(
        [holds("=", start, other_start), holds("=", end, end), holds("=", other_end, other_end)]
    )
    return or_([starts_inside, other_starts_inside, start_together])


def _relation(name: str, meaning: str, result: bool, *tests: tuple[int, str, int]) -> None:
    def expand(system: TypeSystem, *given: RexNode) -> RexNode:
        second = given[2:] if len(given) == 4 else given[2:] * 2
        ends = *_period(system, *given[:2]), *_period(system, *second)
        return and_(general(system, comparison, ends[a], ends[b]) for a, comparison, b in tests)

    called = f"PERIOD_{name.replace(' ', '_')}"
    doc = f"""`(a, b) {name} (c, d)`: whether the first period {meaning}.

    >>> evaluate("{called}(TIME '01:00:00', TIME '02:00:00', TIME '02:00:00', TIME '03:00:00')")
    ({result},)
    """
    macro(called, (DATETIME, ANY, DATETIME, optional(ANY)), (called, name))(documented(doc, expand))


_relation("CONTAINS", "holds all of the second, or an instant", False, (0, "<=", 2), (1, ">=", 3))
_relation("EQUALS", "has the ends of the second", False, (0, "=", 2), (1, "=", 3))
_relation("PRECEDES", "ends no later than the second starts", True, (1, "<=", 2))
_relation("SUCCEEDS", "starts no earlier than the second ends", False, (0, ">=", 3))
_relation("IMMEDIATELY PRECEDES", "ends as the second starts", True, (1, "=", 2))
_relation("IMMEDIATELY SUCCEEDS", "starts as the second ends", False, (0, "=", 3))
