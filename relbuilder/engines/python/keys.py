"""Keys: the equalities and ranges that a join can look up, and values that Python can hash."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from planner.conditions import join_key, side_of
from relbuilder.engines.python.pipeline import tuple_of
from rex import types
from rex.calls import and_, conjuncts, is_call
from rex.casts import explicit_operands, with_explicit_casts
from rex.compiler import Compiler
from rex.fields import shift
from rex.functions.comparison import AT_LEAST, AT_MOST, GREATER, LESS
from rex.functions.logic import IS_TRUE
from rex.nodes import FALLIBLE, VOLATILE, RexCall, RexNode
from rex.types import RelDataType
from rex.values import Key, comparison_key


class Equality(NamedTuple):
    """A conjunct of a join's condition. Each side reads the fields of its own input."""

    left: RexNode
    right: RexNode
    nulls_match: bool
    may_be_unknown: bool


def split_condition(condition: RexNode, left_width: int) -> tuple[list[Equality], RexNode]:
    """The equalities that can be looked up, and the rest of the condition."""
    keys, rest = [], []
    for position, term in enumerate(conjuncts(condition)):
        test = term.operands[0] if is_call(term, IS_TRUE) else term
        key = None
        # A key is computed for every row, so an earlier conjunct could not guard it.
        if isinstance(test, RexCall) and not (position and test.flags & FALLIBLE):
            key = join_key(with_explicit_casts(test), left_width)
        if key:
            keys.append(Equality(key.left, key.right, key.nulls_match, term.type.nullable))
        else:
            rest.append(term)
    return keys, and_(rest)


class Bound(NamedTuple):
    """A conjunct by which a value of the right is at most, or at least, one of the left."""

    left: RexNode
    right: RexNode


def bounds_of(condition: RexNode, left_width: int) -> tuple[Bound, Bound] | None:
    """An upper bound and a lower, as a join on a range has."""
    found: dict[bool, Bound] = {}
    for term in conjuncts(condition):
        if is_call(term, LESS, AT_MOST, GREATER, AT_LEAST) and not term.flags & VOLATILE:
            a, b = explicit_operands(term)
            sides, is_less = (side_of(a, left_width), side_of(b, left_width)), "<" in term.op.name
            if sides == ("right", "left"):
                found.setdefault(is_less, Bound(b, shift(a, -left_width)))
            elif sides == ("left", "right"):
                found.setdefault(not is_less, Bound(a, shift(b, -left_width)))
    return (found[True], found[False]) if len(found) == 2 else None


class Boxed(tuple[Any, ...]):
    """The comparison key of a nested value, which remembers the value."""

    value: Any


def _boxed(value: Any, key: Key) -> Boxed | None:
    if value is None:
        return None
    box = Boxed(key(value))
    box.value = value
    return box


def hashable(compiler: Compiler, value: str, type: RelDataType) -> str:
    """Code for a stand-in for `value` that Python hashes and equates as SQL groups it."""
    if type.name in types.APPROXIMATE:
        # Containers try identity before equality, so one NaN can stand for all.
        return f"({value} if {value} == {value} else {compiler.bind(math.nan)})"
    key = comparison_key(type)
    return compiler.apply(_boxed, value, compiler.bind(key)) if key else value


def original(stand_in: str, type: RelDataType) -> str:
    """Code that undoes `hashable`."""
    if type.name in types.NESTED:
        return f"(None if {stand_in} is None else {stand_in}.value)"
    return stand_in


def hash_key(compiler: Compiler, values: Iterable[str], of: Iterable[RelDataType]) -> str:
    """Code for one dictionary key made of all the `values`."""
    return single_or_tuple([hashable(compiler, *pair) for pair in zip(values, of, strict=True)])


def single_or_tuple(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else tuple_of(parts)
