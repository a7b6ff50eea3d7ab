"""Looking through arrays: for a value, by a comparison, or with a lambda."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rex import types
from rex.calls import call, not_
from rex.errors import ProgrammingError
from rex.functions.arrays import first_is_nullable, list_or_array
from rex.functions.dialects import general, in_dialects
from rex.functions.multisets import element_key
from rex.functions.parameters import (
    ALIKE,
    ALIKE_LIST,
    ANY,
    FUNCTION,
    LIST,
    LIST_OF_ALIKE,
    element_of,
)
from rex.functions.spellings import NOT_IN_DUCKDB, if_comparable
from rex.functions.table import ALWAYS, PARTIAL, documented, macro, scalar
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

Elements = list[Any]


@scalar(
    "ARRAY_CONTAINS",
    (LIST_OF_ALIKE, ALIKE),
    types.BOOLEAN,
    per_call=True,
    fails=False,
    called=(*list_or_array("CONTAINS", "HAS"), "CONTAINS"),
    sql={"duckdb": if_comparable("CASE WHEN {1} IS NOT NULL THEN list_contains({0}, {1}) END")},
)
def ARRAY_CONTAINS(call: RexCall) -> Callable[[Elements, Any], bool]:
    """Whether an element equals the value.

    >>> evaluate("ARRAY_CONTAINS(ARRAY[1, NULL], 1), ARRAY_CONTAINS(ARRAY[1, NULL], 2)")
    (True, False)
    """
    key = element_key(call.operands[0].type)
    return lambda elements, value: key(value) in map(key, elements)


@scalar(
    "ARRAY_POSITION",
    (LIST_OF_ALIKE, ALIKE),
    types.INTEGER,
    nulls=ALWAYS,
    per_call=True,
    fails=False,
    called=list_or_array("POSITION", "INDEXOF"),
    sql={"duckdb": if_comparable("list_position({0}, {1})")},
)
def ARRAY_POSITION(call: RexCall) -> Callable[[Elements | None, Any], int | None]:
    """The position of the first element that is not distinct from the value, or NULL.

    >>> evaluate("ARRAY_POSITION(ARRAY[5, 6], 6), ARRAY_POSITION(ARRAY[5, 6], 7)")
    (2, None)
    """
    key = element_key(call.operands[0].type)
    return lambda elements, value: next(
        (i for i, element in enumerate(elements or (), 1) if key(element) == key(value)), None
    )


@macro("ARRAY_POSITION", (LIST, ANY), in_dialects("calcite spark", "ARRAY_POSITION"))
def POSITION_OR_ZERO(system: TypeSystem, elements: RexNode, value: RexNode) -> RexNode:
    """0 if no element equals the value.

    >>> evaluate("ARRAY_POSITION(ARRAY[5, 6], 7)", dialect="calcite")
    (0,)
    """
    found = call(ARRAY_CONTAINS, elements, value, system=system)
    position = call(ARRAY_POSITION, elements, value, system=system)
    return general(system, "CASE", found, position, not_(found), literal(0), literal(None))


@scalar(
    "ARRAY_REMOVE",
    (LIST_OF_ALIKE, ALIKE),
    lambda operands, system: types.array_of(
        system.common_type([element_of(operands[0].type), operands[1].type]) or types.NULL
    ),
    nulls=first_is_nullable,
    per_call=True,
    fails=False,
    sql=NOT_IN_DUCKDB,
)
def ARRAY_REMOVE(call: RexCall) -> Callable[[Elements | None, Any], Elements | None]:
    """The elements that are distinct from the value.

    >>> evaluate("ARRAY_REMOVE(ARRAY[1, 2, NULL, 1], 1)")
    ([2, None],)
    """
    key = element_key(call.operands[0].type)
    return lambda elements, value: elements and [x for x in elements if key(x) != key(value)]


def _comparing_sets(
    name: str, test: Callable[[set[Any], set[Any]], bool], meaning: str, *called: str
) -> None:
    def evaluation(call: RexCall) -> Callable[[Elements, Elements], bool]:
        key = element_key(call.operands[0].type)
        return lambda a, b: test(set(map(key, a)) - {None}, set(map(key, b)) - {None})

    doc = f"""Whether the first has {meaning} of the second. NULLs do not count.

    >>> evaluate("{name}(ARRAY[1, 2], ARRAY[2, 3])")
    ({test({1, 2}, {2, 3})},)
    """
    scalar(
        name,
        (ALIKE_LIST, ALIKE_LIST),
        types.BOOLEAN,
        per_call=True,
        fails=False,
        called=called,
        sql=NOT_IN_DUCKDB,
    )(documented(doc, evaluation))


_comparing_sets("ARRAY_HAS_ALL", operator.ge, "every element", *list_or_array("HAS_ALL"), "@>")
_comparing_sets(
    "ARRAY_HAS_ANY",
    lambda a, b: not a.isdisjoint(b),
    "some element",
    *list_or_array("HAS_ANY"),
    "ARRAYS_OVERLAP",
    "&&",
)


def _any_of(truths: Iterable[bool | None]) -> bool | None:
    found = set(truths)
    return True if True in found else None if None in found else False


def _duckdb_any_of(truths: str) -> str:
    ranks = f"list_transform({truths}, lambda t: CASE WHEN t THEN 3 WHEN NOT t THEN 1 ELSE 2 END)"
    return f"list_extract([FALSE, NULL, TRUE], list_max({ranks} || [1]))"


def _may_be_unknown(operands: Sequence[RexNode]) -> bool:
    return any(x.type.nullable for x in operands) or element_of(operands[1].type).nullable


def _quantified(symbol: str, compare: Callable[[Any, Any], bool]) -> None:
    def evaluation(call: RexCall) -> Callable[[Any, Elements | None], bool | None]:
        key = element_key(call.operands[1].type)

        last: tuple[Elements | None, set[Any]] = None, set()

        def is_among(value: Any, elements: Elements | None) -> bool | None:
            """The list of a parameter is the same for every row, and so is hashed once."""
            nonlocal last
            if not elements or value is None:
                return holds(value, elements and elements[:1])
            if (known := last)[0] is not elements:
                known = last = elements, {x if x is None else key(x) for x in elements}
            return key(value) in known[1] or (None if None in known[1] else False)

        def holds(value: Any, elements: Elements | None) -> bool | None:
            if elements is None:
                return None
            return _any_of(
                None if value is None or x is None else compare(key(value), key(x))
                for x in elements
            )

        return is_among if symbol == "=" and not call.operands[1].refs else holds

    doc = f"""`x {symbol} a OR x {symbol} b OR ...`, for the elements of the array.

    >>> evaluate("2 {symbol} SOME (ARRAY[1, 2])")
    ({compare(2, 1) or compare(2, 2)},)
    """
    # A plain name could hide a column that the first operand reads.
    truths = f'list_transform({{1}}, lambda "$e": {{0}} {symbol} "$e")'
    scalar(
        f"{symbol} SOME",
        (ALIKE, LIST_OF_ALIKE),
        types.BOOLEAN,
        nulls=_may_be_unknown,
        per_call=True,
        fails=False,
        called=(f"{symbol} SOME", *["MEMBER OF"] * (symbol == "=")),
        sql={
            "": f"{{0}} {symbol} SOME({{1}})",
            "duckdb": lambda call: (
                None
                if call.operands[0].flags or call.operands[0].type.types
                else _duckdb_any_of(truths)
            ),
        },
    )(documented(doc, evaluation))


_quantified("=", operator.eq)
_quantified("<>", operator.ne)
_quantified("<", operator.lt)
_quantified("<=", operator.le)
_quantified(">", operator.gt)
_quantified(">=", operator.ge)


def _lambda_result(operands: Sequence[RexNode], is_test: bool = False) -> RelDataType:
    *parameters, result = operands[1].type.types or (types.NULL,)
    if len(parameters) != 1:
        raise ProgrammingError("this lambda takes one parameter, the element", "write x -> ...")
    if is_test and result.name not in ("BOOLEAN", "NULL"):
        raise ProgrammingError(f"this lambda must give BOOLEAN, not {result}")
    return result


@scalar(
    "TRANSFORM",
    (LIST, FUNCTION),
    lambda operands, _: types.array_of(_lambda_result(operands)),
    fails=False,
    called=("TRANSFORM", *list_or_array("TRANSFORM", "APPLY")),
    sql={"duckdb": "list_transform({0}, {1})"},
)
def TRANSFORM(elements: Elements, function: Callable[[Any], Any]) -> Elements:
    """What the lambda gives for each element.

    >>> evaluate("TRANSFORM(ARRAY[1, 2], x -> x * 10)")
    ([10, 20],)
    """
    return list(map(function, elements))


@scalar(
    "FILTER",
    (LIST, FUNCTION),
    lambda operands, _: _lambda_result(operands, is_test=True) and operands[0].type,
    fails=False,
    called=("FILTER", *list_or_array("FILTER")),
    sql={"duckdb": "list_filter({0}, {1})"},
)
def FILTER(elements: Elements, test: Callable[[Any], bool | None]) -> Elements:
    """The elements for which the lambda is TRUE.

    >>> evaluate("LIST_FILTER(ARRAY[1, 2, 3], x -> x > 1)")
    ([2, 3],)
    """
    return list(filter(test, elements))


@scalar(
    "EXISTS",
    (LIST, FUNCTION),
    lambda operands, _: _lambda_result(operands, is_test=True) and types.BOOLEAN,
    nulls=PARTIAL,
    fails=False,
    called=("EXISTS", "ANY_MATCH"),
    sql={"duckdb": _duckdb_any_of("list_transform({0}, {1})")},
)
def EXISTS(elements: Elements, test: Callable[[Any], bool | None]) -> bool | None:
    """The OR of what the lambda gives for each element.

    >>> evaluate("ANY_MATCH(ARRAY[1, 2], x -> x > 1), ANY_MATCH(ARRAY[1, NULL], x -> x > 1)")
    (True, None)
    """
    return _any_of(map(test, elements))
