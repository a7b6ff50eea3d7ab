"""Aggregates that gather their values into one string or collection."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from rex import types
from rex.functions.parameters import ANY, TEXT, optional
from rex.functions.spellings import by_count
from rex.functions.table import NEVER, aggregate
from rex.nodes import RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


@aggregate(
    "LISTAGG",
    (TEXT, optional(TEXT)),
    types.VARCHAR,
    order="matters",
    called=("LISTAGG", "STRING_AGG", "GROUP_CONCAT"),
    sql={"duckdb": by_count({1: "string_agg({0})"})},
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
    sql={"duckdb": None},
)
def COLLECT(values: list[Any]) -> list[Any]:
    """A multiset of the values that are not NULL.

    >>> evaluate("COLLECT(x) WITHIN GROUP (ORDER BY x)", x=[2, None, 1])
    ([1, 2],)
    """
    return values
