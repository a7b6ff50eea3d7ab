"""Rows that break a CHECK, changed to keep it without losing what the search chose them for."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from relbuilder.counterexamples.atoms import constants
from relbuilder.counterexamples.databases import Row, with_value
from relbuilder.counterexamples.values import around, fitted, is_stepped, moved
from rex.fields import ordinals
from rex.nodes import RexNode
from rex.types import RelDataType

_MAX_CONSTANTS = 8
_MAX_PLACES = 12
_STEPS = (*range(1, 8), 14, 31, 92, 183)
_TRIES = 24


class Mender:
    """Gives a row near any other that `allows` accepts, as it does `example`."""

    def __init__(
        self,
        check: RexNode,
        allows: Callable[[Row], bool],
        example: Row,
        types: Sequence[RelDataType],
    ) -> None:
        self._allows, self._example, self._types = allows, example, types
        self._fields = list(ordinals(check.refs))
        parts = [x for x in check.walk() if x.refs.bit_count() == 1]
        self._named = {
            i: fitted((c for x in parts if x.refs == 1 << i for c in constants(x)), types[i])
            for i in self._fields
        }
        self._near = functools.lru_cache(maxsize=4096)(self._candidates)
        # Only some of the ways to mend a value may tell two plans apart, so they take turns.
        self._random = Random(0)

    def __call__(self, row: Row) -> Row:
        if self._allows(row):
            return row
        mended = tuple(self._example[i] if i in self._fields else x for i, x in enumerate(row))
        fields = self._random.sample(self._fields, len(self._fields))
        for field in fields:
            options = self._options(mended, field, row[field])
            mended = next(filter(self._allows, options), mended)
        return mended

    def _options(self, row: Row, field: int, value: Any) -> Iterator[Row]:
        wanted = with_value(row, field, value)
        yield wanted
        if value is None or not (isinstance(value, str) or is_stepped(self._types[field])):
            return
        # Under `low < high`, one column can move far only if the other goes with it.
        others = [
            i for i in self._fields if i != field and self._types[i].is_like(self._types[field])
        ]
        for each in (field, *others):
            near = self._near(each, value)
            for x in self._random.sample(near, min(len(near), _TRIES)):
                yield with_value(wanted, each, x)

    def _candidates(self, field: int, value: Any) -> list[Any]:
        type, named = self._types[field], self._named[field][:_MAX_CONSTANTS]
        near = around([value], type)
        if isinstance(value, str):
            frames = filter(None, (self._example[field], *named))
            near += [x for frame in frames for x in _spliced(value.rstrip(" "), frame)]
            near += [case(x) for x in near for case in (str.upper, str.lower)]
        elif is_stepped(type):
            near += [moved(value, sign * steps, type) for steps in _STEPS for sign in (1, -1)]
            if type.family == "NUMBER":  # A constant may be a modulus.
                with contextlib.suppress(ArithmeticError):
                    near += [(value // x + i) * x for x in named if x for i in (-1, 0, 1)]
        near = fitted(near, type)
        return [x for x in near if self._allows(with_value(self._example, field, x))] or near


def _spliced(text: str, frame: str) -> Iterator[str]:
    """The text put into the frame, and written over a part of it, at places near its two ends.

    >>> sorted(set(_spliced("a", "XY")))
    ['XYa', 'Xa', 'XaY', 'aXY', 'aY']
    """
    for i in range(len(frame) + 1):
        if min(i, len(frame) - i - len(text)) < _MAX_PLACES:
            yield frame[:i] + text + frame[i:]
            yield frame[:i] + text + frame[i + len(text) :]
