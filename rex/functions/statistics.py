"""Aggregates of spread and of linear relation. All follow from sums of squares and products.

An infinity or a NaN among the values gives NaN.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from rex import types
from rex.conversions import number_fitter
from rex.functions.aggregates import COUNT, count_one
from rex.functions.logic import united
from rex.functions.parameters import ANY, NUMBER
from rex.functions.table import (
    NEVER,
    PARTIAL,
    STRICT,
    Accumulator,
    AggregateFunction,
    Nulls,
    aggregate,
    documented,
)
from rex.nodes import RexAggregate, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC


class _Moments(NamedTuple):
    """The means of pairs `(y, x)`, and the sums of products of their distances from the means."""

    n: int
    y: Any
    x: Any
    yy: Any
    xx: Any
    xy: Any


def _no_moments() -> tuple[Any, ...]:
    return (0,) * len(_Moments._fields)


@functools.cache
def _moments(number: Callable[[Any], Any]) -> Callable[..., tuple[Any, ...]]:
    """Welford's update, which loses no digits when the values are large and close together."""

    def add(state: tuple[Any, ...], y: Any, x: Any = None) -> tuple[Any, ...]:
        n, mean_y, mean_x, yy, xx, xy = state
        n, y = n + 1, number(y)
        dy = y - mean_y
        mean_y += dy / n
        yy += dy * (y - mean_y)
        if x is None:
            return n, mean_y, mean_x, yy, xx, xy
        x = number(x)
        dx = x - mean_x
        mean_x += dx / n
        return n, mean_y, mean_x, yy, xx + dx * (x - mean_x), xy + dx * (y - mean_y)

    return add


def _in_integers(m: _Moments) -> _Moments:
    """What `SUM(x * y) - SUM(x) * SUM(y) / COUNT(*)` gives when its division is of integers.

    That is Calcite's definition, and the optimizer may put it in place of the call.
    """

    def cut_off(a: Fraction, b: Fraction) -> Fraction:
        return m.n * a * b - int(m.n * a * b)

    return m._replace(
        yy=m.yy + cut_off(m.y, m.y), xx=m.xx + cut_off(m.x, m.x), xy=m.xy + cut_off(m.x, m.y)
    )


def _decimal(number: Fraction) -> Decimal:
    return EXACT_ARITHMETIC.divide(number.numerator, number.denominator)


def _root(number: Any) -> Any:
    if isinstance(number, Fraction):
        return Fraction(EXACT_ARITHMETIC.sqrt(_decimal(number)))
    return math.sqrt(number) if number >= 0 else math.nan


def _statistic_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    common = united(operands, system)
    return types.DOUBLE if system.widens or common.family != "NUMBER" else common


#: These follow the dialect's rule for the type of a mean. The others are always DOUBLE.
_OF_THEIR_TYPE = {
    *(f"{name}_{kind}" for name in ("VAR", "STDDEV", "COVAR") for kind in ("POP", "SAMP")),
    *("REGR_SXX", "REGR_SYY"),
}


def _statistic(
    name: str,
    compute: Callable[[_Moments], Any],
    meaning: str,
    *aliases: str,
    pairs: bool = False,
    nulls: Nulls = PARTIAL,
    duckdb: str = "",
) -> AggregateFunction:
    def accumulator(call: RexAggregate) -> Accumulator:
        # An exact result is cut off, so 1.9999999 will not do for 2.
        is_exact, fit = call.type.name in types.EXACT, number_fitter(call.type)

        def finish(state: tuple[Any, ...]) -> Any:
            moments = _Moments(*state)
            if not math.isfinite(moments.x + moments.y):
                return math.nan
            if call.type.name in types.INTEGERS:
                moments = _in_integers(moments)
            result = compute(moments) if moments.n else None
            if result is None:
                return None
            return fit(_decimal(Fraction(result)) if is_exact else result)

        return Accumulator(_no_moments, _moments(Fraction if is_exact else float), finish)

    def in_duckdb(call: RexAggregate) -> str | None:
        doubles = [f"CAST({{{i}}} AS DOUBLE)" for i in range(1 + pairs)]
        value = (duckdb or f"{name}({{*}})").replace("{*}", ", ".join(doubles))
        is_spoiled = f"NOT isfinite(sum({' + '.join(doubles)}))"
        spelling = f"CASE WHEN {is_spoiled} THEN CAST('NaN' AS DOUBLE) ELSE {value} END"
        return spelling if call.type.name == "DOUBLE" else None

    y, x = (1, 2, 6), (1, 3, 5)
    example = _Moments(3, 3, 3, 14, 8, 10)
    columns = f"y={list(y)}" + f", x={list(x)}" * pairs
    doc = f"""{meaning}

    >>> evaluate("ROUND({name}(y{", x" * pairs}), 4)", {columns})
    ({round(float(compute(example)), 4)},)
    """
    declare = aggregate(
        name,
        (NUMBER,) * (1 + pairs),
        _statistic_type if name in _OF_THEIR_TYPE else types.DOUBLE,
        nulls=nulls,
        per_call=True,
        called=(name, *aliases),
        sql={"duckdb": in_duckdb},
    )
    return declare(documented(doc, accumulator))


def _sample(total: Any, moments: _Moments) -> Any:
    return total / (moments.n - 1) if moments.n > 1 else None


def _sample_deviation(moments: _Moments) -> Any:
    return _root(_sample(moments.yy, moments)) if moments.n > 1 else None


VAR_POP = _statistic(
    "VAR_POP", lambda m: m.yy / m.n, "The variance of a population.", "mysql:VARIANCE", nulls=STRICT
)
VAR_SAMP = _statistic(
    "VAR_SAMP",
    lambda m: _sample(m.yy, m),
    "The variance of a sample. NULL for one row.",
    "VARIANCE",
)
STDDEV_POP = _statistic(
    "STDDEV_POP",
    lambda m: _root(m.yy / m.n),
    "The standard deviation of a population.",
    "mysql:STDDEV",
    "mysql:STD",
    nulls=STRICT,
)
STDDEV_SAMP = _statistic(
    "STDDEV_SAMP",
    _sample_deviation,
    "The standard deviation of a sample. NULL for one row.",
    "STDDEV",
)
COVAR_POP = _statistic(
    "COVAR_POP", lambda m: m.xy / m.n, "The covariance of a population.", pairs=True, nulls=STRICT
)
COVAR_SAMP = _statistic(
    "COVAR_SAMP", lambda m: _sample(m.xy, m), "The covariance of a sample.", pairs=True
)
_statistic(
    "CORR",
    lambda m: m.xy / _root(m.xx) / _root(m.yy) if m.xx and m.yy else None,
    "Pearson's correlation. NULL if either argument does not vary.",
    pairs=True,
    duckdb="CASE WHEN regr_sxx({*}) <> 0 AND regr_syy({*}) <> 0 THEN corr({*}) END",
)
_statistic("REGR_AVGX", lambda m: m.x, "The mean of `x` in the pairs `(y, x)`.", pairs=True)
_statistic("REGR_AVGY", lambda m: m.y, "The mean of `y` in the pairs `(y, x)`.", pairs=True)
_statistic("REGR_SXX", lambda m: m.xx, "The sum of squares of `x` about its mean.", pairs=True)
_statistic("REGR_SYY", lambda m: m.yy, "The sum of squares of `y` about its mean.", pairs=True)
_statistic("REGR_SXY", lambda m: m.xy, "The sum of products about the means.", pairs=True)
_statistic(
    "REGR_SLOPE",
    lambda m: m.xy / m.xx if m.xx else None,
    "The slope of the least-squares line of `y` on `x`.",
    pairs=True,
    duckdb="CASE WHEN regr_sxx({*}) <> 0 THEN regr_slope({*}) END",
)
_statistic(
    "REGR_INTERCEPT",
    lambda m: m.y - m.x * m.xy / m.xx if m.xx else None,
    "The `y` of the least-squares line where `x` is 0.",
    pairs=True,
)
_statistic(
    "REGR_R2",
    lambda m: None if not m.xx else m.xy / m.xx * m.xy / m.yy if m.yy else 1,
    "The share of the variance of `y` that the least-squares line explains.",
    pairs=True,
)


@aggregate(
    "REGR_COUNT",
    (ANY, ANY),
    types.BIGINT,
    nulls=NEVER,
    per_call=True,
    sql={"duckdb": COUNT.sql[""]},
)
def REGR_COUNT(_: RexAggregate) -> Accumulator:
    """The number of pairs in which neither is NULL.

    >>> evaluate("REGR_COUNT(y, x)", y=[1, 2, None], x=[1, None, 3])
    (1,)
    """
    return Accumulator(int, count_one)
