"""The order of the elements of an array."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from rex.functions.arrays import Elements, list_or_array
from rex.functions.multisets import element_key
from rex.functions.parameters import (
    BOOL,
    LIST,
    element_of,
    optional,
)
from rex.functions.spellings import NOT_IN_DUCKDB, if_comparable
from rex.functions.table import PARTIAL, documented, same_as, scalar
from rex.nodes import RexCall


@scalar(
    "ARRAY_REVERSE",
    (LIST,),
    same_as(0),
    fails=False,
    called=(*list_or_array("REVERSE"), "REVERSE"),
    sql={"duckdb": "CASE WHEN {0} IS NOT NULL THEN list_reverse({0}) END"},
)
def ARRAY_REVERSE(elements: Elements) -> Elements:
    """The elements, last first.

    >>> evaluate("ARRAY_REVERSE(ARRAY[1, 2])")
    ([2, 1],)
    """
    return elements[::-1]


def _in_order(call: RexCall) -> Callable[[Elements], tuple[Elements, Elements]]:
    """Gives the elements that are not NULL, least first, and those that are."""
    key = element_key(call.operands[0].type)
    return lambda elements: (
        sorted((x for x in elements if x is not None), key=key),
        [None] * elements.count(None),
    )


@scalar(
    "ARRAY_SORT",
    (LIST,),
    same_as(0),
    per_call=True,
    fails=False,
    called=list_or_array("SORT"),
    sql={"duckdb": if_comparable("list_sort({0}, 'ASC', 'NULLS LAST')")},
)
def ARRAY_SORT(call: RexCall) -> Callable[[Elements], Elements]:
    """The elements from least to greatest, and then the NULLs.

    >>> evaluate("ARRAY_SORT(ARRAY[2, NULL, 1])")
    ([1, 2, None],)
    """
    in_order = _in_order(call)
    return lambda elements: list(itertools.chain(*in_order(elements)))


@scalar(
    "SORT_ARRAY", (LIST, optional(BOOL)), same_as(0), per_call=True, fails=False, sql=NOT_IN_DUCKDB
)
def SORT_ARRAY(call: RexCall) -> Callable[..., Elements]:
    """The NULLs, and then the elements from least to greatest. With FALSE, the reverse.

    >>> evaluate("SORT_ARRAY(ARRAY[2, NULL, 1]), SORT_ARRAY(ARRAY[2, NULL, 1], FALSE)")
    ([None, 1, 2], [2, 1, None])
    """
    in_order = _in_order(call)

    def arrange(elements: Elements, ascending: bool = True) -> Elements:
        values, nulls = in_order(elements)
        return (nulls + values)[:: 1 if ascending else -1]

    return arrange


def _extreme(word: str, choose: Callable[..., Any], meaning: str) -> None:
    def evaluation(call: RexCall) -> Callable[[Elements], Any]:
        key = element_key(call.operands[0].type)
        return lambda elements: choose(
            (x for x in elements if x is not None), key=key, default=None
        )

    doc = f"""The {meaning} element that is not NULL.

    >>> evaluate("ARRAY_{word}(ARRAY[2, NULL, 1])")
    ({choose(1, 2)},)
    """
    scalar(
        f"ARRAY_{word}",
        (LIST,),
        lambda operands, _: element_of(operands[0].type),
        nulls=PARTIAL,
        per_call=True,
        fails=False,
        called=list_or_array(word),
        sql={"duckdb": if_comparable(f"list_{word.lower()}({{0}})")},
    )(documented(doc, evaluation))


_extreme("MIN", min, "least")
_extreme("MAX", max, "greatest")
