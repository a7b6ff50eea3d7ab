"""Aggregates that pick a value by its place in some order."""

from __future__ import annotations

import bisect
import collections
import math
import operator
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from rex import types
from rex.conversions import identity, number_fitter
from rex.duckdb_sql.names import compares_alike, text_literal
from rex.errors import DataError, ProgrammingError
from rex.functions.parameters import ANY, NUMBER
from rex.functions.spellings import if_comparable
from rex.functions.table import (
    PARTIAL,
    Accumulator,
    aggregate,
    constant,
    documented,
    keep_row,
    same_as,
)
from rex.nodes import RexAggregate, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC, comparison_key

_BAD_FRACTION = "the fraction of a percentile is from 0 to 1"
#: Inserting one value takes about as long as sorting again so many that are in order.
_SORTED_PER_INSERT = 50


def _measured(call: RexAggregate) -> RexNode:
    """What is ordered: the key of WITHIN GROUP, or else the first argument."""
    return call.order[0].expr if call.function.order == "argument" else call.arguments[0]


def _is_descending(call: RexAggregate) -> bool:
    return call.function.order == "argument" and call.order[0].descending


class _Sample(list[tuple[Any, ...]]):
    """Rows, and the values of those that have been sorted, so that a running window sorts once."""

    ordered: list[Any] | None = None
    fraction: Any = None

    def __copy__(self) -> _Sample:
        return _Sample(self)


def _over_sorted(call: RexAggregate, pick: Callable[[list[Any], Any], Any]) -> Accumulator:
    """Gives `pick` the values in order, and the call's fraction: the least, should it vary."""
    key, position = comparison_key(_measured(call).type), -(call.function.order == "argument")
    is_descending = _is_descending(call)

    def finish(rows: _Sample) -> Any:
        if not rows:
            return None
        ordered = rows.ordered = rows.ordered or []
        new = rows[len(ordered) :]
        fractions = [row[position + 1] for row in new] if len(rows[0]) > 1 else [0.5]
        rows.fraction = min([*fractions, rows.fraction] if ordered else fractions)
        if not 0 <= rows.fraction <= 1:
            raise DataError(f"{_BAD_FRACTION}, not {rows.fraction}")
        if len(new) * _SORTED_PER_INSERT > len(ordered) or is_descending:
            ordered += [row[position] for row in new]
            ordered.sort(key=key, reverse=is_descending)
        else:
            for row in new:
                bisect.insort(ordered, row[position], key=key)
        return pick(ordered, rows.fraction)

    return Accumulator(_Sample, keep_row, finish)


def _discrete(call: RexAggregate) -> Accumulator:
    return _over_sorted(call, lambda values, p: values[max(math.ceil(p * len(values)), 1) - 1])


def _continuous(call: RexAggregate) -> Accumulator:
    fit, exact = number_fitter(call.type), EXACT_ARITHMETIC

    def interpolate(values: list[Any], fraction: Any) -> Any:
        place = fraction * (len(values) - 1)
        below, above = values[math.floor(place)], values[math.ceil(place)]
        if below == above:
            return fit(below)
        if call.type.name in types.EXACT:
            return fit(exact.fma(exact.subtract(above, below), Decimal(place % 1), below))
        low, high, share = float(below), float(above), float(place % 1)
        is_near = math.isfinite(high - low)
        return fit(low + (high - low) * share if is_near else low * (1 - share) + high * share)

    return _over_sorted(call, interpolate)


def _duckdb_percentile(is_continuous: bool) -> Callable[[RexAggregate], str | None]:
    def spell(call: RexAggregate) -> str | None:
        if not compares_alike(_measured(call).type) or (
            is_continuous and call.type.name != "DOUBLE"
        ):
            return None
        value, given = ("{1}", "{0}") if call.function.order == "argument" else ("{0}", "{1}")
        if call.function.name == "MEDIAN":
            given = "0.5"
        elif call.distinct:
            return None
        fixed = Decimal(given) if given == "0.5" else constant(call.arguments[given == "{1}"])
        if isinstance(fixed, Decimal) and 0 <= fixed <= 1 and not _is_descending(call):
            return _duckdb_quantile(value, fixed, is_continuous)
        # DuckDB's own functions take only a constant fraction, and round a float otherwise.
        known = f"FILTER (WHERE {value} IS NOT NULL AND {given} IS NOT NULL)"
        fraction = given if given == "0.5" else f"min({given}) {known}"
        count, direction = f"count({value}) {known}", "DESC" if _is_descending(call) else "ASC"

        def at(place: str) -> str:
            values = f"list_sort(list({value}) {known}, '{direction}')"
            return f"list_extract({values}, CAST({place} AS BIGINT))"

        if is_continuous:
            place = f"({fraction} * ({count} - 1))"
            below, above = (f"CAST({at(f'{f}{place} + 1')} AS DOUBLE)" for f in ("floor", "ceil"))
            between = f"{below} * (1 - {place} % 1) + {above} * ({place} % 1)"
            result = f"CASE WHEN {below} = {above} THEN {below} ELSE {between} END"
        else:
            result = at(f"greatest(ceil({fraction} * {count}), 1)")
        refusal = f"error({text_literal(_BAD_FRACTION)})"
        return f"CASE WHEN {fraction} NOT BETWEEN 0 AND 1 THEN {refusal} ELSE {result} END"

    return spell


def _duckdb_quantile(value: str, fraction: Decimal, is_continuous: bool) -> str:
    if not is_continuous:
        return f"quantile_disc({value}, {fraction:f})"
    return f"quantile_cont(CAST({value} AS DOUBLE), {fraction:f})"


def _key_type(count: int) -> Callable[[Sequence[RexNode], TypeSystem], RelDataType]:
    """For `returns`: the type of the one key of WITHIN GROUP, which follows `count` arguments."""

    def result(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
        if len(operands) != count + 1:
            raise ProgrammingError("this aggregate needs WITHIN GROUP (ORDER BY x), with one key")
        if count and not 0 <= (constant(operands[0]) or 0) <= 1:
            raise ProgrammingError(_BAD_FRACTION)
        return operands[-1].type

    return result


def _interpolated_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    type = _key_type(1)(operands, system)
    if type.family not in ("NUMBER", "NULL"):
        raise ProgrammingError(f"PERCENTILE_CONT orders numbers, not {type}", "use PERCENTILE_DISC")
    return types.DOUBLE if system.widens or type.family == "NULL" else type


_CONTINUOUS = {"duckdb": _duckdb_percentile(is_continuous=True)}
_DISCRETE = {"duckdb": _duckdb_percentile(is_continuous=False)}


@aggregate(
    "PERCENTILE_CONT",
    (NUMBER,),
    _interpolated_type,
    nulls=PARTIAL,
    per_call=True,
    order="argument",
    sql=_CONTINUOUS,
)
def PERCENTILE_CONT(call: RexAggregate) -> Accumulator:
    """The number at that fraction of the way through the order, between two values if need be.

    >>> evaluate("PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY x)", x=[10, 20, 30, 40])
    (17.5,)
    """
    return _continuous(call)


@aggregate(
    "PERCENTILE_DISC",
    (NUMBER,),
    _key_type(1),
    nulls=PARTIAL,
    per_call=True,
    order="argument",
    sql=_DISCRETE,
)
def PERCENTILE_DISC(call: RexAggregate) -> Accumulator:
    """The first value that has at least that fraction of the values at or before it.

    >>> evaluate("PERCENTILE_DISC(0.25) WITHIN GROUP (ORDER BY x)", x=[10, 20, 30, 40])
    (10,)
    """
    return _discrete(call)


@aggregate("QUANTILE_CONT", (NUMBER, NUMBER), types.DOUBLE, per_call=True, sql=_CONTINUOUS)
def QUANTILE_CONT(call: RexAggregate) -> Accumulator:
    """PERCENTILE_CONT, with the value first and then the fraction.

    >>> evaluate("QUANTILE_CONT(x, 0.25)", x=[10, 20, 30, 40])
    (17.5,)
    """
    return _continuous(call)


@aggregate(
    "QUANTILE_DISC",
    (ANY, NUMBER),
    same_as(0),
    per_call=True,
    called=("QUANTILE_DISC", "QUANTILE", "APPROX_QUANTILE", "APPROX_PERCENTILE"),
    sql=_DISCRETE,
)
def QUANTILE_DISC(call: RexAggregate) -> Accumulator:
    """PERCENTILE_DISC, with the value first and then the fraction.

    >>> evaluate("QUANTILE_DISC(x, 0.5)", x=[10, 20, 30, 40])
    (20,)
    """
    return _discrete(call)


@aggregate(
    "MEDIAN",
    (ANY,),
    lambda operands, _: types.DOUBLE if operands[0].type.family == "NUMBER" else operands[0].type,
    per_call=True,
    sql={"duckdb": lambda call: _duckdb_percentile(call.type.name == "DOUBLE")(call)},
)
def MEDIAN(call: RexAggregate) -> Accumulator:
    """The middle value. Of two in the middle, the mean of numbers and otherwise the lesser.

    >>> evaluate("MEDIAN(x), MEDIAN(y)", x=[1, 2, 3, 9], y=["a", "b", "c", "d"])
    (2.5, 'b')
    """
    return _continuous(call) if call.type.name == "DOUBLE" else _discrete(call)


def _most_frequent(call: RexAggregate) -> Accumulator:
    key = comparison_key(call.type) or identity

    def pick(values: list[Any], _: Any) -> Any:
        counts = collections.Counter(map(key, values))
        return max(values, key=lambda value: counts[key(value)])

    return _over_sorted(call, pick)


def _duckdb_mode(call: RexAggregate) -> str | None:
    if call.type.types or call.type.name in types.APPROXIMATE:
        return None
    # Of values that tie, DuckDB takes the first that it meets.
    return f"list_mode(list_sort(list({{0}}), '{'DESC' if _is_descending(call) else 'ASC'}'))"


@aggregate("MODE", (ANY,), same_as(0), per_call=True, sql={"duckdb": _duckdb_mode})
def MODE(call: RexAggregate) -> Accumulator:
    """The most frequent value. Of several, the least.

    >>> evaluate("MODE(x)", x=[3, 3, 2, 2, 1])
    (2,)
    """
    return _most_frequent(call)


@aggregate(
    "MODE",
    (),
    _key_type(0),
    nulls=PARTIAL,
    per_call=True,
    order="argument",
    sql={"duckdb": _duckdb_mode},
)
def ORDERED_MODE(call: RexAggregate) -> Accumulator:
    """The most frequent value of the key. Of several, the first in the order.

    >>> evaluate("MODE() WITHIN GROUP (ORDER BY x DESC)", x=[3, 3, 2, 2, 1])
    (3,)
    """
    return _most_frequent(call)


def _best(name: str, beats: Callable[[Any, Any], bool], which: str, *aliases: str) -> None:
    def accumulator(call: RexAggregate) -> Accumulator:
        key = comparison_key(call.arguments[1].type) or identity

        def add(best: tuple[Any, ...], value: Any, rank: Any) -> tuple[Any, ...]:
            return (value, key(rank)) if not best or beats(key(rank), best[1]) else best

        return Accumulator(tuple, add, lambda best: best[0] if best else None)

    doc = f"""The first argument, in a row where the second is {which}.

    >>> evaluate("{name}(name, age)", name=["Ann", "Bob"], age=[30, 40])
    ({"Bob" if beats(40, 30) else "Ann"!r},)
    """
    aggregate(
        name,
        (ANY, ANY),
        same_as(0),
        per_call=True,
        order="matters",
        called=(name, *aliases),
        sql={"duckdb": if_comparable(f"{name}({{*}})")},
    )(documented(doc, accumulator))


_best("ARG_MIN", operator.lt, "least", "MIN_BY", "ARGMIN")
_best("ARG_MAX", operator.gt, "greatest", "MAX_BY", "ARGMAX")
