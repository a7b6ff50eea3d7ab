"""Collections taken as bags and as sets. Here NULL is an element like any other."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from typing import Any

from rex import types
from rex.calls import call
from rex.conversions import identity
from rex.errors import DataError
from rex.functions.dialects import general
from rex.functions.logic import united
from rex.functions.parameters import ALIKE_LIST, LIST, element_of
from rex.functions.spellings import NOT_IN_DUCKDB, refusing
from rex.functions.table import PARTIAL, documented, macro, same_as, scalar
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType
from rex.values import Key, comparison_key

Elements = list[Any]


def element_key(collection: RelDataType) -> Key:
    """Maps an element, or NULL, to a value that Python hashes and equates as SQL does."""
    key = comparison_key(element_of(collection))
    return identity if key is None else lambda value: None if value is None else key(value)


def _distinct(key: Key, elements: Elements) -> Elements:
    firsts: dict[Any, Any] = {}
    for element in elements:
        firsts.setdefault(key(element), element)
    return list(firsts.values())


def _paired(key: Key, elements: Elements, others: Elements, wanted: bool) -> Elements:
    """The elements that do, or do not, find a partner of their own among the others."""
    partners, kept = collections.Counter(map(key, others)), []
    for element in elements:
        partners[key(element)] -= 1
        if (partners[key(element)] >= 0) is wanted:
            kept.append(element)
    return kept


def intersection(key: Key, elements: Elements, others: Elements) -> Elements:
    return _paired(key, elements, others, True)


def _difference(key: Key, elements: Elements, others: Elements) -> Elements:
    return _paired(key, elements, others, False)


def _set_operation(
    word: str, combine: Callable[[Key, Elements, Elements], Elements], meaning: str
) -> None:
    def as_sets(key: Key, a: Elements, b: Elements) -> Elements:
        return _distinct(key, combine(key, _distinct(key, a), b))

    def declare(operation: Callable[..., Elements], manner: str, name: str, *aliases: str) -> None:
        def evaluation(call: RexCall) -> Callable[..., Elements]:
            return functools.partial(operation, element_key(call.type))

        doc = f"""The elements that {meaning}, {manner}.

    >>> evaluate("MULTISET[1, 1, 2, 2] {name} MULTISET[1, 1, 2, 3]")
    ({operation(identity, [1, 1, 2, 2], [1, 1, 2, 3])},)
    """
        scalar(
            name,
            (ALIKE_LIST, ALIKE_LIST),
            united,
            per_call=True,
            fails=False,
            called=(name, *aliases),
            sql={"": f"{{0}} {name} {{1}}", **NOT_IN_DUCKDB},
        )(documented(doc, evaluation))

    declare(combine, "counting repeats", f"MULTISET {word} ALL", f"MULTISET {word}")
    declare(as_sets, "each once", f"MULTISET {word} DISTINCT", f"ARRAY_{word}", f"LIST_{word}")


_set_operation("UNION", lambda _, a, b: a + b, "either has")
_set_operation("INTERSECT", intersection, "both have")
_set_operation("EXCEPT", _difference, "the first has and the second lacks")


@scalar(
    "ARRAY_DISTINCT",
    (LIST,),
    same_as(0),
    per_call=True,
    fails=False,
    called=("ARRAY_DISTINCT", "LIST_DISTINCT", "SET"),
    sql=NOT_IN_DUCKDB,
)
def ARRAY_DISTINCT(call: RexCall) -> Callable[[Elements], Elements]:
    """The first of each kind of element.

    >>> evaluate("ARRAY_DISTINCT(ARRAY[2, NULL, 1, 2, NULL])")
    ([2, None, 1],)
    """
    return functools.partial(_distinct, element_key(call.type))


@scalar(
    "SUBMULTISET OF",
    (ALIKE_LIST, ALIKE_LIST),
    types.BOOLEAN,
    per_call=True,
    fails=False,
    sql={"": "{0} SUBMULTISET OF {1}", **NOT_IN_DUCKDB},
)
def SUBMULTISET_OF(call: RexCall) -> Callable[[Elements, Elements], bool]:
    """Whether the second has each element at least as often as the first.

    >>> evaluate("MULTISET[1, 1] SUBMULTISET OF MULTISET[1, 2]")
    (False,)
    """
    key = element_key(call.operands[0].type)
    return lambda part, whole: not _difference(key, part, whole)


@macro("IS A SET", (LIST,), ("IS_A_SET", "IS A SET"))
def IS_A_SET(system: TypeSystem, elements: RexNode) -> RexNode:
    """Whether no element is repeated.

    >>> evaluate("IS_A_SET(MULTISET[1, 1])")
    (False,)
    """
    sizes = (elements, call(ARRAY_DISTINCT, elements, system=system))
    return general(system, "=", *(general(system, "CARDINALITY", x) for x in sizes))


@macro("IS EMPTY", (LIST,))
def IS_EMPTY(system: TypeSystem, elements: RexNode) -> RexNode:
    """Whether it has no element.

    >>> evaluate("MULTISET[1] IS EMPTY")
    (False,)
    """
    return general(system, "=", general(system, "CARDINALITY", elements), literal(0))


_NOT_SINGLE = "ELEMENT takes a collection of at most one element"


@scalar(
    "ELEMENT",
    (LIST,),
    lambda operands, _: element_of(operands[0].type),
    nulls=PARTIAL,
    sql={"duckdb": refusing("len({0}) > 1", _NOT_SINGLE, "list_extract({0}, 1)")},
)
def ELEMENT(elements: Elements) -> Any:
    """The only element. NULL if there is none, and an error if there are two.

    >>> evaluate("ELEMENT(MULTISET[7])")
    (7,)
    """
    if len(elements) > 1:
        raise DataError(_NOT_SINGLE)
    return elements[0] if elements else None
