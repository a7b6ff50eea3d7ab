"""Whether two plans differ on a database, beyond doubt."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from relbuilder.counterexamples.contenders import MAX_ROWS, Contender, Runnable, TooManyRows
from relbuilder.counterexamples.databases import Database, Row
from relbuilder.counterexamples.doubts import Doubt, watched
from relbuilder.counterexamples.rounding import is_close, with_rounding
from rex.errors import DataError
from rex.types import RelDataType
from rex.values import Context, comparison_key

#: A plan's rows, or the error that it raised.
Answer = list[Row] | DataError

_TRUTHS = object(), object()


class Judge:
    """With `errors`, it is a difference that the second plan fails where the first does not.

    With `choices`, the second plan is held to whatever it chooses where SQL leaves that open.
    """

    def __init__(
        self,
        a: Runnable,
        b: Runnable,
        context: Context,
        errors: bool,
        choices: bool,
        max_rows: float = MAX_ROWS,
    ) -> None:
        self._choices, self._max_rows = choices, max_rows
        self._sides, self._context, self._errors = (a, b), context, errors
        self._plain = [Contender(side.plan, context, max_rows) for side in self._sides]
        self._doubts: list[Doubt] = []
        self._are_ordered = bool(a.order and b.order)
        left, right = a.row_type.types, b.row_type.types
        self._are_alike = len(left) == len(right) and all(map(RelDataType.is_like, left, right))
        operators = (rel for side in self._sides for rel in side.plan.walk())
        has_reals = any(x.name == "REAL" for rel in operators for x in rel.row_type.types)
        self._tolerance = 1e-4 if has_reals else 1e-9

    @functools.cached_property
    def _careful(self) -> list[Contender]:
        """Slower forms of the plans, for a second opinion."""
        a, b = (with_rounding(side.plan) for side in self._sides)
        context, note = self._context, self._doubts.append
        plans = watched(a, context, note), b if self._choices else watched(b, context, note)
        return [Contender(plan, context, self._max_rows) for plan in plans]

    def counts(self) -> list[int]:
        """The rows of each operator of both plans, on the database that was judged last."""
        return [count for contender in self._plain for count in contender.counts()]

    def answers(self, database: Database) -> list[Answer]:
        found = (_answer(contender, database) for contender in self._plain)
        return [
            x if isinstance(x, DataError) else [row[: len(side.row_type.types)] for row in x]
            for x, side in zip(found, self._sides, strict=True)
        ]

    def differ(self, database: Database) -> bool:
        self._doubts.clear()
        try:
            a, b = (_answer(contender, database) for contender in self._plain)
            if isinstance(a, DataError):
                return False
            if isinstance(b, DataError):
                if not self._errors:
                    return False
                a, b = (_answer(contender, database) for contender in self._careful)
                return isinstance(a, list) and isinstance(b, DataError) and not self._doubts
            if self._agree(a, b):
                return False
            a, b = (contender.rows(database) for contender in self._careful)
        except (TooManyRows, DataError):
            return False
        doubt = max(self._doubts, default=Doubt.NONE)
        return doubt < Doubt.ALL and len(a) != len(b) if doubt else not self._agree(a, b)

    def _agree(self, a: list[Row], b: list[Row]) -> bool:
        """Whether some order of the rows is right for both."""
        if len(a) != len(b) or not a or (self._are_alike and a == b):
            return len(a) == len(b)
        runs, others = self._ties(a, self._sides[0]), self._ties(b, self._sides[1])
        while runs:
            fewer, more = sorted([runs[-1], others[-1]], key=len)
            while fewer:
                if not self._remove(fewer.pop(), more):
                    return False
            runs, others = (x if x[-1] else x[:-1] for x in (runs, others))
        return True

    def _ties(self, rows: list[Row], side: Runnable) -> list[list[Row]]:
        """The rows without their sort keys, in runs within which any order will do."""
        types = side.row_type.types
        order = side.order if self._are_ordered else ()
        runs = itertools.groupby(rows, lambda row: _Near(tuple([row[i] for i in order])))
        return [[_comparable(row, types) for row in run] for _, run in runs]

    def _remove(self, row: Row, rows: list[Row]) -> bool:
        if row == rows[-1]:  # Long answers often come in the same order.
            rows.pop()
            return True
        if row in rows:
            rows.remove(row)
            return True
        for i, other in enumerate(rows):
            if is_close(row, other, self._tolerance):
                del rows[i]
                return True
        return False


class _Near:
    """Sort keys, which tie if they are equal but for rounding."""

    def __init__(self, keys: Row) -> None:
        self.keys = keys

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Near) and is_close(self.keys, other.keys, 1e-9)


def _answer(contender: Contender, database: Database) -> Answer:
    try:
        return contender.rows(database)
    except DataError as error:
        return error


def _comparable(row: Sequence[Any], types: Sequence[RelDataType]) -> Row:
    return tuple(map(_comparable_value, row, types))


def _comparable_value(value: Any, type: RelDataType) -> Any:
    """A value without what SQL ignores: the padding of a CHAR, and the order of a MULTISET."""
    if value is None:
        return None
    if isinstance(value, bool):  # Python takes True for 1.
        return _TRUTHS[value]
    if type.name == "ROW":
        return _comparable(value, type.types)
    if type.name == "MULTISET":
        key = comparison_key(type)
        assert key
        value = sorted(value, key=lambda item: key([item]))
    if isinstance(value, list):
        return [_comparable_value(item, type.element) for item in value]
    return value.rstrip(" ") if type.name == "CHAR" else value
