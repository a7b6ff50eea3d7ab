"""Arithmetic on intervals. Those of months and those of days do not mix."""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from rex import intervals, types
from rex.calls import call
from rex.errors import DataError, ProgrammingError
from rex.functions.arithmetic import nonzero
from rex.functions.parameters import INT, INTERVAL, NUMBER
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import Operator, Spelling, documented, macro, same_as, scalar
from rex.functions.time_units import MONTHS_IN, SPANS, duckdb_ticks
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import Months

Evaluation = Callable[..., Any]


def _on_ticks(call: RexCall, compute: Callable[..., int]) -> Evaluation:
    """Evaluates `compute` with each interval as its months or microseconds."""

    def evaluate(*operands: Any) -> Any:
        ticks = compute(
            *(intervals.ticks(x) if isinstance(x, datetime.timedelta) else x for x in operands)
        )
        return intervals.of_ticks(ticks, call.type)

    return evaluate


def _duckdb_interval(call: RexCall, ticks: str) -> str:
    if call.type.name == types.YEAR_MONTH:
        return f"to_months(CAST({ticks} AS INTEGER))"
    return f"to_microseconds(CAST({ticks} AS BIGINT))"


def _common_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    common = system.least_restrictive([operand.type for operand in operands])
    if common is None:
        raise ProgrammingError(
            "an interval of months and one of days do not mix", "add them to the date in turn"
        )
    spanned = {field for x in operands if x.type.unit for field in intervals.fields(x.type)}
    first, *rest = [field for field in intervals.SIZES if field in spanned] or ["DAY"]
    return types.interval(f"{first} TO {rest[-1]}" if rest else first)


def _combining(name: str, compute: Callable[[int, int], int], meaning: str) -> Operator:
    doc = f"""The {meaning} of two intervals.

    >>> print(*evaluate("INTERVAL '2' HOUR {name} INTERVAL '30' MINUTE"))
    {datetime.timedelta(minutes=compute(120, 30))}
    """

    def duckdb(call: RexCall) -> str:
        return _duckdb_interval(call, f"{duckdb_ticks(call, 0)} {name} {duckdb_ticks(call, 1)}")

    declare = scalar(
        name,
        (INTERVAL, INTERVAL),
        _common_type,
        per_call=True,
        sql={"": f"{{0}} {name} {{1}}", "duckdb": duckdb},
    )
    return declare(documented(doc, lambda call: _on_ticks(call, compute)))


_combining("+", operator.add, "sum")
_combining("-", operator.sub, "difference")


@scalar("-", (INTERVAL,), same_as(0), per_call=True, sql={"": "-{0}"})
def NEGATE_INTERVAL(call: RexCall) -> Evaluation:
    """The interval with the other sign.

    >>> print(*evaluate("-(INTERVAL '14' MONTH)"))
    -1-02
    """
    return _on_ticks(call, operator.neg)


@macro("+", (INTERVAL,))
def SAME_INTERVAL(_: TypeSystem, interval: RexNode) -> RexNode:
    """The interval itself.

    >>> print(*evaluate("+(INTERVAL '14' MONTH)"))
    +1-02
    """
    return interval


@scalar(
    "ABS",
    (INTERVAL,),
    same_as(0),
    per_call=True,
    sql={"duckdb": lambda call: _duckdb_interval(call, f"abs({duckdb_ticks(call, 0)})")},
)
def ABS_INTERVAL(call: RexCall) -> Evaluation:
    """The interval without its sign.

    >>> print(*evaluate("ABS(INTERVAL '-2' HOUR)"))
    2:00:00
    """
    return _on_ticks(call, abs)


def _rounding(name: str, sign: int, direction: str, *aliases: str) -> None:
    def evaluation(call: RexCall) -> Evaluation:
        step = sign * intervals.SIZES[intervals.fields(call.type)[0]]
        return _on_ticks(call, lambda ticks: ticks - ticks % step)

    doc = f"""Rounded {direction} to a whole number of its first field.

    >>> print(*evaluate("{name}(INTERVAL '3:20' HOUR TO MINUTE)"))
    {datetime.timedelta(minutes=200 - 200 % (sign * 60))}
    """
    scalar(
        name, (INTERVAL,), same_as(0), per_call=True, called=(name, *aliases), sql=NOT_IN_DUCKDB
    )(documented(doc, evaluation))


_rounding("FLOOR", 1, "down")
_rounding("CEIL", -1, "up", "CEILING")


def _finest(type: RelDataType) -> RelDataType:
    return types.MONTHS if type.name == types.YEAR_MONTH else types.DURATION


def _product_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    interval, factor = sorted((x.type for x in operands), key=lambda type: not type.unit)
    return interval if interval.unit and factor.name in types.INTEGERS else _finest(interval)


def _exactly(number: Any) -> Fraction:
    if not math.isfinite(number):
        raise DataError(f"an interval cannot be scaled by {number}")
    return Fraction(repr(number) if isinstance(number, float) else number)


def _product(a: Any, b: Any) -> int:
    is_whole = isinstance(a, int) and isinstance(b, int)
    return int(a * b if is_whole else _exactly(a) * _exactly(b))


def _duckdb_scaled(call: RexCall) -> str | None:
    position = 0 if call.operands[0].type.unit else 1
    factor = call.operands[1 - position].type
    ticks = f"CAST({duckdb_ticks(call, position)} AS HUGEINT)"
    if factor.name not in types.INTEGERS:
        return None
    if call.op.name == "*":
        return _duckdb_interval(call, f"{ticks} * {{{1 - position}}}")
    nonzero = "CASE WHEN {1} = 0 AND {0} IS NOT NULL THEN error('division by zero') ELSE {1} END"
    return _duckdb_interval(call, f"{ticks} // {nonzero}")


_TIMES: dict[str, Spelling] = {"": "{0} * {1}", "duckdb": _duckdb_scaled}


@scalar("*", (INTERVAL, NUMBER), _product_type, per_call=True, sql=_TIMES)
def INTERVAL_TIMES(call: RexCall) -> Evaluation:
    """The interval, so many times over. A part of a month or of a microsecond is dropped.

    >>> print(*evaluate("INTERVAL '1' HOUR * 1.5"))
    1:30:00
    """
    return _on_ticks(call, _product)


@scalar("*", (NUMBER, INTERVAL), _product_type, per_call=True, sql=_TIMES)
def TIMES_INTERVAL(call: RexCall) -> Evaluation:
    """The same as with the number last.

    >>> print(*evaluate("14 * INTERVAL '1' MONTH"))
    +1-02
    """
    return _on_ticks(call, _product)


@scalar(
    "/",
    (INTERVAL, NUMBER),
    lambda operands, _: _finest(operands[0].type),
    per_call=True,
    sql={"": "{0} / {1}", "duckdb": _duckdb_scaled},
)
def DIVIDE_INTERVAL(call: RexCall) -> Evaluation:
    """That share of the interval.

    >>> print(*evaluate("INTERVAL '1' DAY / 16"))
    1:30:00
    """
    return _on_ticks(call, lambda ticks, divisor: int(ticks / _exactly(nonzero(divisor))))


def one(unit: str) -> RexNode:
    """The interval of one such unit."""
    size = SPANS[unit]
    if unit in MONTHS_IN:
        return literal(Months(size)).replace(type=types.interval("MONTH"))
    qualifier = unit if unit in intervals.SIZES else "DAY" if unit == "WEEK" else "SECOND"
    return literal(size * intervals.MICROSECOND).replace(type=types.interval(qualifier))


def _counting(unit: str) -> None:
    def expand(system: TypeSystem, count: RexNode) -> RexNode:
        return call(TIMES_INTERVAL, count, one(unit), system=system)

    value = (
        Months(2 * SPANS[unit]) if unit in MONTHS_IN else 2 * SPANS[unit] * intervals.MICROSECOND
    )
    doc = f"""An interval of so many {unit.lower()}s.

    >>> print(*evaluate("TO_{unit}S(2)"))
    {value}
    """
    macro(f"TO_{unit}S", (NUMBER if unit == "SECOND" else INT,))(documented(doc, expand))


for _unit in ("YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND"):
    _counting(_unit)
