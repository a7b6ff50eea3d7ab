"""The aggregate functions that the builder and the optimizer themselves use."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.conversions import number_fitter
from rex.duckdb_sql import arithmetic as duckdb
from rex.duckdb_sql.names import compares_alike
from rex.errors import DataError
from rex.functions.parameters import ANY, BOOL, INTERVAL, NUMBER, TEXT, optional
from rex.functions.table import (
    ALWAYS,
    NEVER,
    UNSUPPORTED,
    Accumulator,
    Spelling,
    Typed,
    aggregate,
    same_as,
    scalar,
)
from rex.nodes import RexAggregate, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC, Months, comparison_key


def count_one(count: int, *_: Any) -> int:
    return count + 1


def _count_spelling(call: RexAggregate) -> str:
    slots = [f"{{{i}}}" for i in range(len(call.arguments))]
    if len(slots) < 2:
        return Typed("count({0})" if slots else "count(*)")
    are_known = " AND ".join(f"{slot} IS NOT NULL" for slot in slots)
    return Typed(f"count(CASE WHEN {are_known} THEN ROW({{*}}) END)")


@aggregate(
    "COUNT",
    (optional(ANY), ...),
    types.BIGINT,
    nulls=NEVER,
    per_call=True,
    sql={"": _count_spelling},
)
def COUNT(_: RexAggregate) -> Accumulator:
    """The number of rows in which no argument is NULL.

    >>> evaluate("COUNT(*), COUNT(x), COUNT(DISTINCT x)", x=[1, 1, None])
    (3, 2, 1)
    """
    return Accumulator(int, count_one)


def _sum_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    type = operands[0].type
    if type.name == "DECIMAL":
        return types.decimal(max(system.max_precision, type.digits), type.fraction_digits)
    if not system.widens:
        return type
    return types.BIGINT if type.name in types.INTEGERS else types.DOUBLE


def _adder(call: RexAggregate) -> Callable[[Any, Any], Any]:
    return EXACT_ARITHMETIC.add if call.arguments[0].type.name == "DECIMAL" else operator.add


@aggregate("SUM", (NUMBER,), _sum_type, per_call=True, sql={"": "sum({0})"})
def SUM(call: RexAggregate) -> Accumulator:
    """The total. NULL for no rows.

    >>> evaluate("SUM(x), SUM(x) FILTER (WHERE x > 5)", x=[1, 2, None])
    (3, None)
    """
    return Accumulator(None, _adder(call), number_fitter(call.type))


@aggregate("SUM", (INTERVAL,), same_as(0), per_call=True, sql={"duckdb": duckdb.total_interval})
def SUM_INTERVALS(call: RexAggregate) -> Accumulator:
    """The total of intervals.

    >>> evaluate("SUM(x * INTERVAL '1' HOUR)", x=[1, 2])
    (datetime.timedelta(seconds=10800),)
    """
    return Accumulator(None, operator.add, Months if call.type.name == types.YEAR_MONTH else None)


@aggregate(
    "$SUM0",
    (NUMBER,),
    _sum_type,
    nulls=NEVER,
    per_call=True,
    called=("$SUM0", "SUM0"),
    sql={"": "COALESCE(sum({0}), 0)"},
)
def SUM0(call: RexAggregate) -> Accumulator:
    """The total, but 0 for no rows.

    >>> evaluate("SUM0(x) FILTER (WHERE x > 5)", x=[1, 2])
    (0,)
    """
    return Accumulator(int, _adder(call), number_fitter(call.type))


def _mean_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    """For `returns`: the type of an average, or of a statistic like it."""
    return types.DOUBLE if system.widens else operands[0].type


@aggregate(
    "AVG", (NUMBER,), _mean_type, per_call=True, called=("AVG", "MEAN"), sql={"duckdb": duckdb.mean}
)
def AVG(call: RexAggregate) -> Accumulator:
    """The mean.

    >>> evaluate("AVG(x)", x=[1, 2, None])
    (1.5,)
    """
    add, fit = _adder(call), number_fitter(call.type)
    is_exact = call.arguments[0].type.name in types.EXACT
    divide: Callable[[Any, int], Any] = EXACT_ARITHMETIC.divide if is_exact else operator.truediv
    return Accumulator(
        lambda: (0, 0),
        lambda state, value: (add(state[0], value), state[1] + 1),
        lambda state: fit(divide(*state)) if state[1] else None,
    )


def _extreme(choose: Callable[..., Any], call: RexAggregate) -> Accumulator:
    key = comparison_key(call.type)
    return Accumulator(None, choose if key is None else lambda a, b: choose(a, b, key=key))


def _extreme_spelling(name: str) -> dict[str, Spelling]:
    return {"": lambda call: Typed(f"{name}({{0}})") if compares_alike(call.type) else None}


@aggregate(
    "MIN", (ANY,), same_as(0), per_call=True, ignores_duplicates=True, sql=_extreme_spelling("min")
)
def MIN(call: RexAggregate) -> Accumulator:
    """The least value.

    >>> evaluate("MIN(x)", x=["b", "B", None])
    ('B',)
    """
    return _extreme(min, call)


@aggregate(
    "MAX", (ANY,), same_as(0), per_call=True, ignores_duplicates=True, sql=_extreme_spelling("max")
)
def MAX(call: RexAggregate) -> Accumulator:
    """The greatest value.

    >>> evaluate("MAX(x)", x=["b", "B", None])
    ('b',)
    """
    return _extreme(max, call)


def _keep_first(first: Any, _: Any) -> Any:
    return first


@aggregate(
    "ANY_VALUE",
    (ANY,),
    same_as(0),
    per_call=True,
    ignores_duplicates=True,
    sql={"": Typed("any_value({0})")},
)
def ANY_VALUE(_: RexAggregate) -> Accumulator:
    """One of the values that are not NULL.

    >>> evaluate("ANY_VALUE(x)", x=[None, 7, 7])
    (7,)
    """
    return Accumulator(None, _keep_first)


_TOO_MANY = DataError(
    "a sub-query used as a value gave more than one row",
    "aggregate it, add LIMIT 1, or compare with IN",
)


def _at_most_one(count: int) -> None:
    if count > 1:
        raise DataError(_TOO_MANY.message, _TOO_MANY.hint)


def _single_spelling(value: str, count: str) -> dict[str, Spelling]:
    checked = f"CASE WHEN {count} > 1 THEN error('{_TOO_MANY}') ELSE {value} END"
    return {"": UNSUPPORTED, "duckdb": Typed(checked)}


@aggregate(
    "SINGLE_VALUE",
    (ANY,),
    same_as(0),
    nulls=ALWAYS,
    ignores_nulls=False,
    sql=_single_spelling("first({0})", "count(*)"),
)
def SINGLE_VALUE(values: list[Any]) -> Any:
    """The value of the only row. NULL for no rows, and an error for two.

    >>> evaluate("SINGLE_VALUE(x)", x=[7])
    (7,)
    """
    _at_most_one(len(values))
    return values[0] if values else None


@scalar("$SINGLE", (ANY, NUMBER), same_as(0), nulls=ALWAYS, sql=_single_spelling("{0}", "{1}"))
def SINGLE(value: Any, count: int | None) -> Any:
    """`value`, unless `count` is above 1: the check on a scalar sub-query that became a join.

    Unlike SINGLE_VALUE it is made where the value is used, so only for the rows that use it.
    """
    _at_most_one(count or 0)
    return value


#: The error when rows that agree on the keys of WITHIN DISTINCT differ in their values.
NOT_UNIQUE = "more than one distinct value in agg UNIQUE_VALUE"


@scalar(
    "$THROW_UNLESS",
    (BOOL, TEXT),
    types.BOOLEAN,
    nulls=NEVER,
    sql={"": UNSUPPORTED, "duckdb": Typed("CASE WHEN {0} THEN TRUE ELSE error({1}) END")},
)
def THROW_UNLESS(condition: bool | None, message: str) -> bool:
    """TRUE if `condition` is, and else an error: a check that a rewritten plan must still make."""
    if not condition:
        raise DataError(message)
    return True


# The Aggregate operator computes these three itself: they depend on the group, not on its rows.


@aggregate("GROUPING", (ANY, ...), types.BIGINT, nulls=NEVER, called=("GROUPING", "GROUPING_ID"))
def GROUPING() -> None:
    """A bit for each argument, the first highest: 1 if this row's grouping set leaves it out.

    >>> evaluate("x, GROUPING(x) FROM t GROUP BY ROLLUP (x) ORDER BY x DESC", x=[7])
    (None, 1)
    """


@aggregate("GROUP_ID", (), types.BIGINT, nulls=NEVER)
def GROUP_ID() -> None:
    """0, or `n` in the rows of the `n`th repeat of a grouping set.

    >>> evaluate("GROUP_ID() AS n FROM t GROUP BY GROUPING SETS (x, x) ORDER BY n DESC", x=[7])
    (1,)
    """


@aggregate("LITERAL_AGG", (ANY,), same_as(0), nulls=lambda operands: operands[0].type.nullable)
def LITERAL_AGG() -> None:
    """Its constant argument, for every group.

    >>> evaluate("LITERAL_AGG('yes')", x=[1, 2])
    ('yes',)
    """
