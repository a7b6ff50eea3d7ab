"""Making ROW, ARRAY, MULTISET and MAP values, and reaching into them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.conversions import converter, identity
from rex.duckdb_sql import nested as duckdb
from rex.errors import DataError, ProgrammingError, unknown_name
from rex.functions.logic import united
from rex.functions.parameters import (
    ALIKE,
    ALSO_ALIKE,
    ANY,
    INT,
    LIST,
    MAP,
    ROW,
    Parameter,
    optional,
)
from rex.functions.table import NEVER, PARTIAL, UNSUPPORTED, scalar
from rex.nodes import RexCall, RexLiteral, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import row_maker


def _row_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    return types.row_of((f"EXPR${i}" for i in range(len(operands))), (x.type for x in operands))


@scalar(
    "ROW",
    (ANY, ...),
    _row_type,
    nulls=NEVER,
    per_call=True,
    fails=False,
    sql={"duckdb": duckdb.make_row},
)
def MAKE_ROW(call: RexCall) -> Callable[..., tuple[Any, ...]]:
    """A row of the values.

    >>> tuple(evaluate("ROW(1, 'a')")[0])
    (1, 'a')
    """
    return row_maker(call.type.names)


@scalar(
    "ARRAY",
    (optional(ALIKE), ...),
    lambda operands, system: types.array_of(united(operands, system)),
    nulls=NEVER,
    fails=False,
    called=("ARRAY", "LIST_VALUE"),
    sql={"": "ARRAY[{*}]", "duckdb": "[{*}]"},
)
def MAKE_ARRAY(*elements: Any) -> list[Any]:
    """An array of the values.

    >>> evaluate("ARRAY[1, NULL, 3]")
    ([1, None, 3],)
    """
    return list(elements)


@scalar(
    "MULTISET",
    (ALIKE, ...),
    lambda operands, system: types.multiset_of(united(operands, system)),
    nulls=NEVER,
    fails=False,
    sql={"": UNSUPPORTED, "duckdb": "[{*}]"},
)
def MAKE_MULTISET(*elements: Any) -> list[Any]:
    """A collection of the values, whose order does not count.

    >>> evaluate("MULTISET[1, 2] = MULTISET[2, 1]")
    (True,)
    """
    return list(elements)


def _map_signature(count: int) -> list[Parameter] | None:
    return None if count % 2 else [ALIKE, ALSO_ALIKE] * (count // 2)


def _map_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    return types.map_of(united(operands[::2], system), united(operands[1::2], system))


@scalar(
    "MAP", _map_signature, _map_type, nulls=NEVER, sql={"": UNSUPPORTED, "duckdb": duckdb.make_map}
)
def MAKE_MAP(*keys_and_values: Any) -> dict[Any, Any]:
    """A map from each key to the value after it. Of equal keys, the last counts.

    >>> evaluate("MAP['a', 1, 'b', 2]")
    ({'a': 1, 'b': 2},)
    """
    try:
        return dict(zip(keys_and_values[::2], keys_and_values[1::2], strict=True))
    except TypeError:
        raise DataError("the key of a MAP cannot hold an ARRAY or a MAP") from None


def _element_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    return operands[0].type.element if operands[0].type.types else types.NULL


@scalar(
    "ITEM",
    (LIST, INT),
    _element_type,
    nulls=PARTIAL,
    fails=False,
    sql={"": UNSUPPORTED, "duckdb": duckdb.array_item},
)
def ARRAY_ITEM(elements: list[Any], position: int) -> Any:
    """`array[n]`: the element at that position, from 1. NULL outside the array.

    >>> evaluate("ARRAY[10, 20][2], ARRAY[10, 20][3]")
    (20, None)
    """
    return elements[position - 1] if 0 < position <= len(elements) else None


def _map_value_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    type, key = operands[0].type, operands[1].type
    if type.types and system.least_restrictive([type.types[0], key]) is None:
        raise ProgrammingError(f"the keys of this map are {type.types[0]}, not {key}")
    return _element_type(operands, system)


@scalar(
    "ITEM",
    (MAP, ANY),
    _map_value_type,
    nulls=PARTIAL,
    per_call=True,
    fails=False,
    sql={"": UNSUPPORTED, "duckdb": duckdb.map_item},
)
def MAP_ITEM(call: RexCall) -> Callable[[dict[Any, Any], Any], Any]:
    """`map[key]`: the value of that key, or NULL.

    >>> evaluate("MAP['a', 1, 'bc', 2]['a'], MAP['a', 1]['z']")
    (1, None)
    """
    stored, given = call.operands[0].type.types[0], call.operands[1].type
    if stored.family != "STRING":
        return dict.get
    trim = converter(given, types.VARCHAR) or identity
    width = stored.digits if stored.name == "CHAR" else 0
    return lambda pairs, key: pairs.get(trim(key).ljust(width))


def field_position(operands: Sequence[RexNode]) -> int:
    """Which field `row[n]` or `row['name']` means."""
    row, key = operands
    if not isinstance(key, RexLiteral) or not isinstance(key.value, int | str):
        raise ProgrammingError("a ROW's field is chosen by a constant name or position")
    folded = [name.casefold() for name in row.type.names]
    if isinstance(key.value, str):
        if key.value.casefold() not in folded:
            raise unknown_name("field", key.value, row.type.names)
        exact = key.value in row.type.names
        return row.type.names.index(key.value) if exact else folded.index(key.value.casefold())
    if not 0 < key.value <= len(folded):
        raise ProgrammingError(f"this ROW has fields 1 to {len(folded)}, not {key.value}")
    return key.value - 1


@scalar(
    "ITEM",
    (ROW, ANY),
    lambda operands, _: operands[0].type.types[field_position(operands)],
    nulls=PARTIAL,
    per_call=True,
    fails=False,
    sql={
        "": UNSUPPORTED,
        "duckdb": lambda call: f"struct_extract_at({{0}}, {field_position(call.operands) + 1})",
    },
)
def ROW_ITEM(call: RexCall) -> Callable[[tuple[Any, ...], Any], Any]:
    """`row[n]` or `row['name']`: a field, by its position from 1 or by its name.

    >>> evaluate("ROW(10, 20)[2]")
    (20,)
    """
    position = field_position(call.operands)
    return lambda row, _: row[position]
