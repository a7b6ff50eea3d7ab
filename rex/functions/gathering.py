"""Aggregates that gather their values into one string or collection."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from rex import types
from rex.functions.multisets import element_key, intersection
from rex.functions.parameters import ANY, LIST, TEXT, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import NEVER, Accumulator, aggregate, same_as
from rex.nodes import RexAggregate, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


def _duckdb_listagg(call: RexAggregate) -> str | None:
    if len(call.arguments) == 1:
        return "string_agg({0})"
    if call.distinct:
        return None
    # DuckDB takes only a constant separator. So each value brings its own, and the first goes.
    first = "any_value(CASE WHEN {0} IS NOT NULL THEN length({1}) END)"
    return f"substring(string_agg({{1}} || {{0}}, ''), {first} + 1)"


@aggregate(
    "LISTAGG",
    (TEXT, optional(TEXT)),
    types.VARCHAR,
    order="matters",
    called=("LISTAGG", "STRING_AGG", "GROUP_CONCAT"),
    sql={"duckdb": _duckdb_listagg},
)
def LISTAGG(texts: list[str], separators: list[str] | None = None) -> str:
    """The strings, joined by a comma or by the given separator.

    >>> evaluate("LISTAGG(x, '; ') WITHIN GROUP (ORDER BY x)", x=["b", None, "a"])
    ('a; b',)
    """
    if separators is None:
        return ",".join(texts)
    return texts[0] + "".join(itertools.chain(*zip(separators[1:], texts[1:], strict=True)))


def _array_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    return types.array_of(operands[0].type)


@aggregate(
    "ARRAY_AGG",
    (ANY,),
    _array_type,
    ignores_nulls=False,
    order="matters",
    called=("ARRAY_AGG", "LIST"),
)
def ARRAY_AGG(values: list[Any]) -> list[Any]:
    """An array of the values, NULLs too. NULL for no rows.

    >>> evaluate("ARRAY_AGG(x ORDER BY x)", x=[2, None, 1])
    ([1, 2, None],)
    """
    return values


@aggregate(
    "COLLECT",
    (ANY,),
    lambda operands, _: types.multiset_of(operands[0].type),
    nulls=NEVER,
    order="matters",
    sql={"duckdb": "COALESCE(list({0}) FILTER (WHERE {0} IS NOT NULL), [])"},
)
def COLLECT(values: list[Any]) -> list[Any]:
    """A multiset of the values that are not NULL.

    >>> evaluate("COLLECT(x) WITHIN GROUP (ORDER BY x)", x=[2, None, 1])
    ([1, 2],)
    """
    return values


_JOINED = "flatten(list({0}) FILTER (WHERE {0} IS NOT NULL))"


@aggregate("ARRAY_CONCAT_AGG", (LIST,), same_as(0), order="matters", sql={"duckdb": _JOINED})
def ARRAY_CONCAT_AGG(arrays: list[list[Any]]) -> list[Any]:
    """The arrays, joined into one.

    >>> evaluate("ARRAY_CONCAT_AGG(ARRAY[x, 0] ORDER BY x)", x=[2, 1])
    ([1, 0, 2, 0],)
    """
    return list(itertools.chain(*arrays))


@aggregate("FUSION", (LIST,), same_as(0), nulls=NEVER, sql={"duckdb": f"COALESCE({_JOINED}, [])"})
def FUSION(multisets: list[list[Any]]) -> list[Any]:
    """All the elements of all the multisets.

    >>> evaluate("FUSION(MULTISET[x, 0]) = MULTISET[0, 0, 1, 2]", x=[2, 1])
    (True,)
    """
    return list(itertools.chain(*multisets))


@aggregate("INTERSECTION", (LIST,), same_as(0), nulls=NEVER, per_call=True, sql=NOT_IN_DUCKDB)
def INTERSECTION(call: RexAggregate) -> Accumulator:
    """The elements that all the multisets have.

    >>> evaluate("INTERSECTION(MULTISET[x, 0])", x=[2, 1])
    ([0],)
    """
    common = functools.partial(intersection, element_key(call.type))
    return Accumulator(
        lambda: None,
        lambda kept, elements: elements if kept is None else common(kept, elements),
        lambda kept: kept or [],
    )
