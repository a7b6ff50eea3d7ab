"""Aggregates that count, test and multiply."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from rex import types
from rex.conversions import identity
from rex.functions.parameters import ANY, BOOL, FLOAT
from rex.functions.spellings import if_comparable
from rex.functions.table import NEVER, Accumulator, AggregateFunction, aggregate, documented
from rex.nodes import RexAggregate
from rex.values import comparison_key


def _logical(
    name: str, combine: Callable[[bool, bool], bool], which: str, *aliases: str
) -> AggregateFunction:
    doc = f"""Whether {which} value that is not NULL is TRUE.

    >>> evaluate("{name}(x > 1)", x=[1, 2, None])
    ({combine(False, True)},)
    """
    declare = aggregate(
        name,
        (BOOL,),
        types.BOOLEAN,
        per_call=True,
        ignores_duplicates=True,
        called=(name, *aliases),
    )
    return declare(documented(doc, lambda _: Accumulator(None, combine)))


BOOL_AND = _logical("BOOL_AND", operator.and_, "every", "EVERY", "LOGICAL_AND")
BOOL_OR = _logical("BOOL_OR", operator.or_, "any", "SOME", "ANY", "LOGICAL_OR")


@aggregate(
    "COUNTIF",
    (BOOL,),
    types.BIGINT,
    nulls=NEVER,
    per_call=True,
    called=("COUNTIF", "COUNT_IF"),
    sql={"": "COUNT(CASE WHEN {0} THEN 1 END)"},
)
def COUNTIF(_: RexAggregate) -> Accumulator:
    """The number of rows for which the condition is TRUE.

    >>> evaluate("COUNTIF(x > 1)", x=[1, 2, None])
    (1,)
    """
    return Accumulator(int, operator.add)


@aggregate(
    "APPROX_COUNT_DISTINCT",
    (ANY,),
    types.BIGINT,
    nulls=NEVER,
    per_call=True,
    ignores_duplicates=True,
    sql={"": if_comparable("COUNT(DISTINCT {0})")},
)
def APPROX_COUNT_DISTINCT(call: RexAggregate) -> Accumulator:
    """The number of different values. It is exact, so that every engine gives the same.

    >>> evaluate("APPROX_COUNT_DISTINCT(x)", x=[1, 1, 2, None])
    (2,)
    """
    key = comparison_key(call.arguments[0].type) or identity

    def add(seen: set[Any], value: Any) -> set[Any]:
        seen.add(key(value))
        return seen

    return Accumulator(set, add, len)


@aggregate("PRODUCT", (FLOAT,), types.DOUBLE, per_call=True)
def PRODUCT(_: RexAggregate) -> Accumulator:
    """The values multiplied together.

    >>> evaluate("PRODUCT(x)", x=[2, 3, None])
    (6.0,)
    """
    return Accumulator(None, operator.mul)


@aggregate(
    "TOTAL", (FLOAT,), types.DOUBLE, nulls=NEVER, per_call=True, sql={"": "COALESCE(SUM({0}), 0)"}
)
def TOTAL(_: RexAggregate) -> Accumulator:
    """The sum as a DOUBLE, and 0 for no rows.

    >>> evaluate("TOTAL(x), TOTAL(x) FILTER (WHERE x > 5)", x=[2, 3])
    (5.0, 0.0)
    """
    return Accumulator(float, operator.add)
