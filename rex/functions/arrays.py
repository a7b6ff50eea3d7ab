"""Measuring, joining and cutting arrays. Positions count from 1."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from rex import types
from rex.calls import call
from rex.casts import cast
from rex.errors import ProgrammingError
from rex.functions.dialects import general, in_dialects
from rex.functions.limits import MAX_ELEMENTS, check_length
from rex.functions.logic import united
from rex.functions.parameters import (
    ALIKE,
    ALIKE_LIST,
    ANY,
    INT,
    LIST,
    LIST_OF_ALIKE,
    TEXT,
    Parameter,
    element_of,
    optional,
)
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import constant, macro, same_as, scalar
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

Elements = list[Any]
_COLLECTION = Parameter("collection", types.LISTS | {"MAP"}, LIST.default)


def list_or_array(*words: str) -> tuple[str, ...]:
    """For `called`: each word after both prefixes that dialects use."""
    return tuple(f"{prefix}_{word}" for word in words for prefix in ("ARRAY", "LIST"))


def first_is_nullable(operands: Sequence[RexNode]) -> bool:
    return operands[0].type.nullable


@scalar(
    "CARDINALITY",
    (_COLLECTION,),
    types.INTEGER,
    per_call=True,
    fails=False,
    called=("CARDINALITY", "ARRAY_LENGTH", "ARRAY_SIZE", "SIZE", "LENGTH", "LEN"),
    sql={
        "duckdb": lambda call: (
            "cardinality({0})" if len(call.operands[0].type.types) > 1 else "len({0})"
        )
    },
)
def CARDINALITY(_: RexCall) -> Callable[[Any], int]:
    """The number of elements, or of keys.

    >>> evaluate("CARDINALITY(ARRAY[1, NULL]), CARDINALITY(MAP['a', 1])")
    (2, 1)
    """
    return len


@macro("ARRAY_LENGTH", (LIST, INT), ("ARRAY_LENGTH", "ARRAY_UPPER"))
def LENGTH_OF_DIMENSION(system: TypeSystem, elements: RexNode, dimension: RexNode) -> RexNode:
    """The length of the first dimension. As in PostgreSQL, NULL for an empty array.

    >>> evaluate("ARRAY_LENGTH(ARRAY[1, 2], 1)")
    (2,)
    """
    if constant(dimension) != 1:
        raise ProgrammingError("the dimension must be 1", "take CARDINALITY of an element")
    length = call(CARDINALITY, elements, system=system)
    return length if system.dialect == "duckdb" else general(system, "NULLIF", length, literal(0))


@scalar("||", (ALIKE_LIST, ALIKE_LIST), united, fails=False, sql={"": "{0} || {1}"})
def JOIN_ARRAYS(first: Elements, second: Elements) -> Elements:
    """The elements of one array, and then those of the other.

    >>> evaluate("ARRAY[1] || ARRAY[2, 3]")
    ([1, 2, 3],)
    """
    return first + second


@scalar(
    "ARRAY_CONCAT",
    (ALIKE_LIST, ...),
    united,
    nulls=lambda operands: all(operand.type.nullable for operand in operands),
    fails=False,
    called=list_or_array("CONCAT", "CAT"),
    sql={"duckdb": "CASE WHEN COALESCE({*}) IS NOT NULL THEN list_concat({*}) END"},
)
def ARRAY_CONCAT(*arrays: Elements | None) -> Elements | None:
    """The elements of each array that is not NULL, in turn.

    >>> evaluate("ARRAY_CONCAT(ARRAY[1], NULL, ARRAY[2.5])")
    ([Decimal('1.0'), Decimal('2.5')],)
    """
    present = [elements for elements in arrays if elements is not None]
    return list(itertools.chain(*present)) if present else None


@macro("ARRAY_CONCAT", (ALIKE_LIST, ...), in_dialects("calcite bigquery", "ARRAY_CONCAT"))
def STRICT_ARRAY_CONCAT(system: TypeSystem, *arrays: RexNode) -> RexNode:
    """NULL if one of the arrays is.

    >>> evaluate("ARRAY_CONCAT(ARRAY[1], NULL)", dialect="calcite")
    (None,)
    """
    if not any(elements.type.nullable for elements in arrays):
        return call(ARRAY_CONCAT, *arrays, system=system)
    return functools.reduce(lambda a, b: call(JOIN_ARRAYS, a, b, system=system), arrays)


@macro("||", (ANY, ANY), in_dialects("postgres", "||"))
def JOIN_LENIENTLY(system: TypeSystem, *operands: RexNode) -> RexNode:
    """Beside an array, NULL is an empty array and any other value an array of one.

    >>> evaluate("ARRAY[1] || 2 || NULL", dialect="postgres")
    ([1, 2],)
    """
    if not any(operand.type.name == "ARRAY" for operand in operands):
        return general(system, "||", *operands)
    arrays = (
        x if x.type.name in types.UNTYPED | {"ARRAY"} else general(system, "ARRAY", x)
        for x in operands
    )
    return call(ARRAY_CONCAT, *arrays, system=system)


def _extended_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    members = [element_of(operands[0].type), operands[1].type]
    return types.array_of(system.common_type(members) or types.NULL)


@scalar(
    "ARRAY_APPEND",
    (LIST_OF_ALIKE, ALIKE),
    _extended_type,
    nulls=first_is_nullable,
    fails=False,
    called=in_dialects("calcite spark", "ARRAY_APPEND"),
    sql={"duckdb": "{0} || [{1}]"},
)
def STRICT_ARRAY_APPEND(elements: Elements | None, last: Any) -> Elements | None:
    """The array with one more element at its end. NULL if the array is.

    >>> evaluate("ARRAY_APPEND(ARRAY[1], NULL)", dialect="calcite")
    ([1, None],)
    """
    return None if elements is None else [*elements, last]


@macro("ARRAY_APPEND", (LIST_OF_ALIKE, ALIKE), list_or_array("APPEND"))
def ARRAY_APPEND(system: TypeSystem, elements: RexNode, last: RexNode) -> RexNode:
    """The array with one more element at its end. NULL is taken as an empty array.

    >>> evaluate("ARRAY_APPEND(ARRAY[1], NULL), ARRAY_APPEND(NULL, 2)")
    ([1, None], [2])
    """
    return call(ARRAY_CONCAT, elements, general(system, "ARRAY", last), system=system)


@macro("ARRAY_PREPEND", (ANY, ANY), list_or_array("PREPEND"))
def ARRAY_PREPEND(system: TypeSystem, first: RexNode, elements: RexNode) -> RexNode:
    """As ARRAY_APPEND, but at the start. The operands may come in either order.

    >>> evaluate("ARRAY_PREPEND(0, ARRAY[1])")
    ([0, 1],)
    """
    if elements.type.name not in types.LISTS and first.type.name in types.LISTS:
        first, elements = elements, first
    join = JOIN_ARRAYS if system.dialect in ("calcite", "spark") else ARRAY_CONCAT
    return call(join, general(system, "ARRAY", first), elements, system=system)


@scalar(
    "ARRAY_REPEAT",
    (ANY, INT),
    lambda operands, _: types.array_of(operands[0].type),
    nulls=lambda operands: operands[1].type.nullable,
    sql=NOT_IN_DUCKDB,
)
def ARRAY_REPEAT(element: Any, count: int | None) -> Elements | None:
    """An array that holds the value so many times.

    >>> evaluate("ARRAY_REPEAT('a', 2)")
    (['a', 'a'],)
    """
    check_length("ARRAY_REPEAT", count or 0, MAX_ELEMENTS)
    return None if count is None else [element] * count


@scalar(
    "ARRAY_SLICE",
    (LIST, INT, INT),
    same_as(0),
    fails=False,
    called=list_or_array("SLICE"),
    sql=NOT_IN_DUCKDB,
)
def ARRAY_SLICE(elements: Elements, first: int, last: int) -> Elements:
    """The elements from one position to another. A negative one counts from the end.

    >>> evaluate("ARRAY_SLICE(ARRAY[1, 2, 3, 4], 2, 3), ARRAY_SLICE(ARRAY[1, 2, 3, 4], -2, -1)")
    ([2, 3], [3, 4])
    """
    return elements[first - (first > 0) : last if last >= 0 else last + 1 or None]


@scalar(
    "ARRAY_COMPACT",
    (LIST,),
    same_as(0),
    fails=False,
    sql={"duckdb": "list_filter({0}, lambda e: e IS NOT NULL)"},
)
def ARRAY_COMPACT(elements: Elements) -> Elements:
    """The elements that are not NULL.

    >>> evaluate("ARRAY_COMPACT(ARRAY[2, NULL, 1])")
    ([2, 1],)
    """
    return [element for element in elements if element is not None]


def _flat_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    inner = element_of(operands[0].type)
    if inner.name not in types.LISTS | types.UNTYPED:
        raise ProgrammingError(f"FLATTEN takes an array of arrays, not {operands[0].type}")
    return types.array_of(element_of(inner))


@scalar("FLATTEN", (LIST,), _flat_type, fails=False)
def FLATTEN(arrays: list[Elements | None]) -> Elements:
    """The elements of each inner array in turn.

    >>> evaluate("FLATTEN(ARRAY[ARRAY[1], NULL, ARRAY[2, 3]])")
    ([1, 2, 3],)
    """
    return list(itertools.chain(*filter(None, arrays)))


def _as_texts(elements: RexNode) -> RexNode:
    element = element_of(elements.type)
    if element.family == "STRING":
        return elements
    return cast(elements, types.array_of(types.VARCHAR.with_nullable(element.nullable)))


@scalar(
    "ARRAY_TO_STRING",
    (attrs.evolve(LIST, prepare=_as_texts), TEXT, optional(TEXT)),
    types.VARCHAR,
    fails=False,
    called=("ARRAY_TO_STRING", "ARRAY_JOIN"),
    sql=NOT_IN_DUCKDB,
)
def ARRAY_TO_STRING(texts: list[str | None], separator: str, null: str | None = None) -> str:
    """The elements as text, with a separator. NULLs are left out, or shown as the third operand.

    >>> evaluate("ARRAY_TO_STRING(ARRAY[1, NULL, 3], '-'), ARRAY_JOIN(ARRAY[1, NULL], '-', '?')")
    ('1-3', '1-?')
    """
    shown = (null if text is None else text for text in texts)
    return separator.join(text for text in shown if text is not None)


@macro("ELEMENT_AT", (ANY, ANY), ("ELEMENT_AT", "LIST_ELEMENT", *list_or_array("EXTRACT")))
def ELEMENT_AT(system: TypeSystem, collection: RexNode, key: RexNode) -> RexNode:
    """`collection[key]`, where a negative position counts from the end of an array.

    >>> evaluate("ELEMENT_AT(ARRAY[1, 2, 3], -1), ELEMENT_AT(MAP['a', 1], 'a')")
    (3, 1)
    """
    if collection.type.name in types.LISTS:
        after = general(system, "+", call(CARDINALITY, collection, system=system), literal(1))
        is_negative = general(system, "<", key, literal(0))
        key = general(system, "IF", is_negative, general(system, "+", after, key), key)
    return general(system, "ITEM", collection, key)
