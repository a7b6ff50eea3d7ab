"""The keys and values of maps. A map keeps the order in which its keys first came."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs

from rex import types
from rex.calls import call
from rex.errors import DataError, ProgrammingError
from rex.functions.dialects import general
from rex.functions.logic import united
from rex.functions.parameters import ANY, LIST, MAP, element_of
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import macro, scalar
from rex.nodes import RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import row_maker

_ENTRY = ("key", "value")
_ALIKE_MAP = attrs.evolve(MAP, role="alike")


def _parts(operands: Sequence[RexNode]) -> tuple[RelDataType, ...]:
    return operands[0].type.types or MAP.default.types


@scalar("MAP_KEYS", (MAP,), lambda operands, _: types.array_of(_parts(operands)[0]), fails=False)
def MAP_KEYS(pairs: dict[Any, Any]) -> list[Any]:
    """An array of its keys.

    >>> evaluate("MAP_KEYS(MAP['a', 1, 'b', 2])")
    (['a', 'b'],)
    """
    return list(pairs)


@scalar("MAP_VALUES", (MAP,), lambda operands, _: types.array_of(_parts(operands)[1]), fails=False)
def MAP_VALUES(pairs: dict[Any, Any]) -> list[Any]:
    """An array of its values.

    >>> evaluate("MAP_VALUES(MAP['a', 1, 'b', 2])")
    ([1, 2],)
    """
    return list(pairs.values())


@scalar(
    "MAP_ENTRIES",
    (MAP,),
    lambda operands, _: types.array_of(types.row_of(_ENTRY, _parts(operands))),
    fails=False,
)
def MAP_ENTRIES(pairs: dict[Any, Any]) -> list[Any]:
    """An array with a row for each key and its value.

    >>> evaluate("MAP_ENTRIES(MAP['a', 1])")
    ([Row(key='a', value=1)],)
    """
    return [row_maker(_ENTRY)(*pair) for pair in pairs.items()]


@macro("MAP_CONTAINS_KEY", (MAP, ANY), ("MAP_CONTAINS_KEY", "MAP_CONTAINS"))
def MAP_CONTAINS_KEY(system: TypeSystem, pairs: RexNode, key: RexNode) -> RexNode:
    """Whether it has that key.

    >>> evaluate("MAP_CONTAINS_KEY(MAP['a', 1], 'b')")
    (False,)
    """
    return general(system, "ARRAY_CONTAINS", call(MAP_KEYS, pairs, system=system), key)


@scalar("MAP_CONCAT", (_ALIKE_MAP, ...), united, fails=False, sql=NOT_IN_DUCKDB)
def MAP_CONCAT(*maps: dict[Any, Any]) -> dict[Any, Any]:
    """The keys of all the maps. Of equal keys, the last gives the value.

    >>> evaluate("MAP_CONCAT(MAP['a', 1, 'b', 2], MAP['b', 3])")
    ({'a': 1, 'b': 3},)
    """
    return {key: value for pairs in maps for key, value in pairs.items()}


def _zipped_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    key, value = (element_of(operand.type) for operand in operands)
    if key.types:
        raise ProgrammingError(f"the keys of this map cannot be {key}")
    return types.map_of(types.VARCHAR.with_nullable(True) if key is types.NULL else key, value)


@scalar("MAP_FROM_ARRAYS", (LIST, LIST), _zipped_type, sql=NOT_IN_DUCKDB)
def MAP_FROM_ARRAYS(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    """A map from each element of the first array to the one at its position in the second.

    >>> evaluate("MAP_FROM_ARRAYS(ARRAY['a', 'b'], ARRAY[1, 2])")
    ({'a': 1, 'b': 2},)
    """
    if len(keys) != len(values):
        raise DataError(f"a map cannot be made of {len(keys)} keys and {len(values)} values")
    return dict(zip(keys, values, strict=True))
