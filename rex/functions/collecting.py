"""The aggregates that ARRAY, MULTISET and MAP sub-queries become."""

from __future__ import annotations

from typing import Any

from rex import types
from rex.functions.nested import MAKE_MAP
from rex.functions.parameters import ANY
from rex.functions.table import ALWAYS, UNSUPPORTED, aggregate


@aggregate(
    "$ELEMENTS",
    (ANY,),
    lambda operands, _: types.array_of(operands[0].type),
    nulls=ALWAYS,
    ignores_nulls=False,
    order="matters",
    sql={"": UNSUPPORTED, "duckdb": "LIST({0})"},
)
def ELEMENTS(values: list[Any]) -> list[Any] | None:
    """All the values, NULLs too. NULL for no rows."""
    return values or None


@aggregate(
    "$ENTRIES",
    (ANY, ANY),
    lambda operands, _: types.map_of(operands[0].type, operands[1].type),
    nulls=ALWAYS,
    ignores_nulls=False,
    order="matters",
    sql={"": UNSUPPORTED},
)
def ENTRIES(keys: list[Any], values: list[Any]) -> Any:
    """The map from each key to its value. NULL for no rows."""
    return (
        MAKE_MAP.definition(*(x for pair in zip(keys, values, strict=True) for x in pair)) or None
    )
