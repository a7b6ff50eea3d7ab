"""A window call over a frame that gains rows at one end and loses them at the other."""

from __future__ import annotations

import collections
import copy
import functools
from collections.abc import Callable
from typing import Any

from planner.tables import Row
from relbuilder.engines.python import folds
from relbuilder.engines.python.compiled import Functions, OfRow
from rex.calls import and_, is_not_null
from rex.casts import explicit_operands
from rex.functions.aggregates import AVG, COUNT, SUM0
from rex.functions.table import Accumulator
from rex.nodes import TRUE, RexAggregate


class Moving:
    """It keeps the arguments of each row that counts, and `finish` makes the result of them."""

    def __init__(self, inputs: OfRow, finish: Callable[[Any, Row], Any]) -> None:
        self._inputs, self._finish = inputs, finish
        self._kept: collections.deque[Row] = collections.deque()

    def add(self, row: Row) -> bool:
        """Whether the row counts. Only one that does is dropped later."""
        if (values := self._inputs(row)) is not None:
            self._take(values)
        return values is not None

    def _take(self, values: Row) -> None:
        self._kept.append(values)

    def drop_oldest(self) -> None:
        self._kept.popleft()

    def result(self, current: Row) -> Any:
        return self._finish(self._kept, current)


class _Ends(Moving):
    """For a frame that only grows, of which just the first or the last row is read."""

    def _take(self, values: Row) -> None:
        if len(self._kept) > 1:
            self._kept.pop()
        self._kept.append(values)


class _Growing(Moving):
    def __init__(self, inputs: OfRow, fold: Accumulator) -> None:
        self._inputs, self._fold, self._state = inputs, fold, folds.empty_state(fold)

    def _take(self, values: Row) -> None:
        self._state = folds.advanced(self._fold, self._state, [values])

    def result(self, current: Row) -> Any:
        result = folds.finished(self._fold, self._state)
        return copy.copy(result) if isinstance(result, list | dict) else result


class _Subtotals(Moving):
    """For a fold that is associative: the older rows as subtotals, and the newer as one total."""

    def __init__(self, inputs: OfRow, fold: Accumulator, add: Any, is_mean: bool) -> None:
        self._inputs, self._fold, self._add, self._is_mean = inputs, fold, add, is_mean
        self._older: list[Any] = []
        self._newer: list[Any] = []
        self._total: Any = None

    def _take(self, values: Row) -> None:
        self._total = self._add(self._total, values[0]) if self._newer else values[0]
        self._newer.append(values[0])

    def drop_oldest(self) -> None:
        older = self._older
        if not older:
            while self._newer:
                value = self._newer.pop()
                older.append(self._add(value, older[-1]) if older else value)
        older.pop()

    def result(self, current: Row) -> Any:
        parts = self._older[-1:] + [self._total] * bool(self._newer)
        if not parts:
            return folds.result_of(self._fold, ())
        total, count = functools.reduce(self._add, parts), len(self._older) + len(self._newer)
        return folds.finished(self._fold, (total, count) if self._is_mean else total)


def moving_value(
    call: RexAggregate, only_grows: bool, functions: Functions
) -> Callable[[], Moving]:
    """What it gives starts the value of an empty frame."""
    if call.function.window:
        return _picked(call, only_grows, functions)
    condition, arguments, fold = folds.fold_of(call)
    inputs = functions.values(arguments, condition)
    if only_grows:
        return lambda: _Growing(inputs, fold)
    if not (call.distinct or call.distinct_keys):
        if call.function is COUNT:
            return lambda: Moving(inputs, lambda kept, _: len(kept))
        if fold.start is None or call.function in (SUM0, AVG):
            add = (SUM0.accumulator(call) if call.function is AVG else fold).add
            return lambda: _Subtotals(inputs, fold, add, call.function is AVG)
    return lambda: Moving(inputs, lambda kept, _: folds.result_of(fold, kept))


def _picked(call: RexAggregate, only_grows: bool, functions: Functions) -> Callable[[], Moving]:
    """FIRST_VALUE or LAST_VALUE; or LAG or LEAD, whose frame ends with the row to read."""
    value, *others = explicit_operands(call)
    condition = and_([call.filter or TRUE, *[is_not_null(value)] * call.ignore_nulls])
    inputs, end = functions.values([value], condition), -(call.function.name != "FIRST_VALUE")
    default = functions.value(others[1]) if len(others) > 1 else lambda _: None

    def finish(kept: Any, current: Row) -> Any:
        return kept[end][0] if kept else default(current)

    return lambda: (_Ends if only_grows else Moving)(inputs, finish)
