"""An aggregate over each row's frame, without starting afresh for each."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from planner.tables import Row
from relbuilder.engines.python import folds
from rex.functions.aggregates import ANY_VALUE, AVG, COUNT, SUM0
from rex.functions.table import Accumulator
from rex.nodes import UNBOUNDED_PRECEDING, RexOver

_FAN_OUT = 16

Frames = Iterable[Sequence[range]]
#: The arguments in each row of a partition; None for a row that does not count.
Inputs = Sequence[Row | None]


def framed_aggregate(over: RexOver) -> Callable[[Inputs, Frames], Iterable[Any]]:
    call = over.call
    accumulator = folds.fold_of(call).accumulator
    is_one_run = over.frame.exclude == "NO OTHERS"
    if is_one_run and over.frame.lower is UNBOUNDED_PRECEDING:
        return functools.partial(growing, accumulator)
    if not (call.distinct or call.distinct_keys):
        if call.function is COUNT:
            return lambda inputs, frames: (sum(map(len, x)) for x in _counted(inputs, frames))
        if accumulator.start is None or call.function in (SUM0, AVG):
            return functools.partial(_from_subtotals, over, accumulator)
    ignores_order = not (call.function.order or call.type.types or call.function is ANY_VALUE)
    return functools.partial(_by_halves if is_one_run and ignores_order else growing, accumulator)


def growing(accumulator: Accumulator, inputs: Inputs, frames: Frames) -> Iterator[Any]:
    """Goes on from the last row's state while the frame only gains rows at its end."""
    last: Sequence[range] = ()
    state = result = None
    for frame in frames:
        if frame != last:
            added = frame
            if len(frame) == len(last) == 1 and last[0] and frame[0].start == last[0].start:
                added = [range(last[0].stop, frame[0].stop)]
            else:
                state = folds.empty_state(accumulator)
            rows = [row for run in added for row in inputs[run.start : run.stop] if row is not None]
            state, last = folds.advanced(accumulator, state, rows), frame
            result = folds.finished(accumulator, state)
            result = copy.copy(result) if isinstance(result, list | dict) else result
        yield result


def _by_halves(accumulator: Accumulator, inputs: Inputs, frames: Frames) -> list[Any]:
    """Frames only move on, so a stretch of rows has a part of them in common: fold that once.

    Each half of the stretch has more in common, and goes on from a copy of the state.
    """
    runs, results = [run for (run,) in _counted(inputs, frames)], []
    rows = [row for row in inputs if row is not None]

    def fold(first: int, last: int, state: Any, held: range) -> None:
        common = range(runs[last].start, runs[first].stop)
        before, after = (held.start, held.stop) if held else (common.stop, common.stop)
        added = rows[common.start : before] + rows[after : common.stop]
        state = folds.advanced(accumulator, copy.copy(state), added)
        if runs[first] == runs[last] and (common or first == last):
            results.extend([folds.finished(accumulator, state)] * (last - first + 1))
        else:
            middle = (first + last) // 2
            fold(first, middle, state, common)
            fold(middle + 1, last, state, common)

    fold(0, len(runs) - 1, folds.empty_state(accumulator), range(0))
    return results


def _counted(inputs: Inputs, frames: Frames) -> Iterator[list[range]]:
    """Each frame, as positions among the rows that count."""
    before = [0, *itertools.accumulate([row is not None for row in inputs])]
    for frame in frames:
        yield [range(before[run.start], before[run.stop]) for run in frame]


def _from_subtotals(
    over: RexOver, accumulator: Accumulator, inputs: Inputs, frames: Frames
) -> Iterator[Any]:
    """For a fold that is associative: any run is a few values and a few subtotals."""
    is_mean = over.call.function is AVG
    add = (SUM0.accumulator(over.call) if is_mean else accumulator).add
    levels = [[row[0] for row in inputs if row is not None]]
    while len(values := levels[-1]) > _FAN_OUT:
        starts = range(0, len(values), _FAN_OUT)
        levels.append([functools.reduce(add, values[i : i + _FAN_OUT]) for i in starts])
    for runs in _counted(inputs, frames):
        parts = [part for run in runs for part in _covering(levels, 0, run.start, run.stop)]
        if parts:
            total = functools.reduce(add, parts)
            yield folds.finished(accumulator, (total, sum(map(len, runs))) if is_mean else total)
        else:
            yield folds.result_of(accumulator, ())


def _covering(levels: Sequence[list[Any]], level: int, start: int, stop: int) -> list[Any]:
    values = levels[level]
    if stop - start < 2 * _FAN_OUT:
        return values[start:stop]
    first, last = -(-start // _FAN_OUT), stop // _FAN_OUT
    middle = _covering(levels, level + 1, first, last)
    return values[start : first * _FAN_OUT] + middle + values[last * _FAN_OUT : stop]
