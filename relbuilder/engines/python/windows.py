"""Window calls. The pipeline gathers its rows, and each call then makes a column for them."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from planner.tables import Row
from relbuilder.engines.python import folds, sorting
from relbuilder.engines.python.frames import frames
from relbuilder.engines.python.keys import hash_key
from relbuilder.engines.python.pipeline import Pipeline, tuple_of
from relbuilder.engines.python.sliding import Frames, framed_aggregate
from rex.calls import and_, is_not_null
from rex.casts import explicit_operands
from rex.fields import fields_used, ordinals, rewriter
from rex.functions.ranking import Partition
from rex.nodes import TRUE, WINDOW, RexAggregate, RexInputRef, RexNode, RexOver
from rex.values import comparison_key
from rex.windows import window_calls


def add_windows(pipeline: Pipeline, exprs: Sequence[RexNode], width: int) -> list[RexNode]:
    """Gives the pipeline a field for each window call, and gives `exprs` over those fields."""
    refs = {over: RexInputRef(i, over.type) for i, over in enumerate(window_calls(exprs), width)}
    replace = rewriter(lambda x: refs.get(x) if x.flags & WINDOW else x)  # type: ignore[call-overload]
    exprs = list(map(replace, exprs))
    layout = [field for field in ordinals(fields_used(exprs)) if field < width]

    windows: dict[object, list[RexOver]] = collections.defaultdict(list)
    for over in refs:
        windows[over.partition, over.order].append(over)
    rows, columns = pipeline.prepare("rows", "[]"), []
    for alike in windows.values():
        columns.append(_gather(pipeline, alike, rows))
    pipeline.add(f"{rows}.append({pipeline.row(layout)})")
    pipeline.end_loops()

    fields = pipeline.names(layout)
    results = pipeline.names(refs[over].index for alike in windows.values() for over in alike)
    targets = tuple_of([tuple_of(fields.values()), *results.values()])
    pipeline.open(f"for {targets} in zip({rows}, {', '.join(columns)}):")
    pipeline.fields = fields | results
    return exprs


def _gather(pipeline: Pipeline, calls: Sequence[RexOver], rows: str) -> str:
    """Files by partition what calls over one window read, and gives code for their columns."""
    compiler, keys = pipeline.compiler, calls[0].partition
    partitions = pipeline.prepare("partitions", compiler.apply(collections.defaultdict, "list"))
    values = [pipeline.store(pipeline.value(key)) for key in keys]
    key = hash_key(compiler, values, [key.type for key in keys])
    entry = [f"len({rows})", *(pipeline.value(key.expr) for key in calls[0].order)]
    entry += [_inputs(pipeline, over.call) for over in calls]
    pipeline.add(f"{partitions}[{key}].append({tuple_of(entry)})")
    offsets = tuple_of(
        tuple_of(pipeline.value(x) if x else "None" for x in (f.lower.offset, f.upper.offset))
        for f in (over.frame for over in calls)
    )
    return "*" + compiler.apply(_Window(calls).columns, partitions, f"len({rows})", offsets)


def _inputs(pipeline: Pipeline, call: RexAggregate) -> str:
    """Code for what a call takes from a row.

    For an aggregate that is its arguments, or None if the row does not count. For a function
    that needs OVER, it is whether the row is readable, and then its arguments.
    """
    if call.function.window:
        arguments = explicit_operands(call)
        known = [is_not_null(argument) for argument in arguments[:1] if call.ignore_nulls]
        readable = pipeline.test(and_([call.filter or TRUE, *known]))
        return tuple_of([readable, *map(pipeline.value, arguments)])
    condition, inputs, _ = folds.fold_of(call)
    return f"({tuple_of(map(pipeline.value, inputs))} if {pipeline.test(condition)} else None)"


class _Window:
    """Calls that partition and order alike.

    An entry has a row's number, its order keys, and the inputs of each call.
    """

    def __init__(self, calls: Sequence[RexOver]) -> None:
        self._calls = calls
        self._order = [
            sorting.Column(position, key.expr.type, key.descending, key.nulls_first)
            for position, key in enumerate(calls[0].order, 1)
        ]
        self._evaluations = [_evaluation(over) for over in calls]

    def columns(self, partitions: dict[Any, list[Row]], size: int, offsets: Row) -> list[list[Any]]:
        columns: list[list[Any]] = [[None] * size for _ in self._calls]
        for entries in partitions.values():
            numbers, *parts = zip(*sorting.sort(entries, self._order), strict=True)
            keys, inputs = parts[: len(self._order)], parts[len(self._order) :]
            peers = self._peers(keys, len(numbers))
            for i, over in enumerate(self._calls):
                seen = frames(over, peers, keys[0] if keys else (), offsets[i])
                column = columns[i]
                for number, value in zip(
                    numbers, self._evaluations[i](inputs[i], peers, seen), strict=True
                ):
                    column[number] = value
        return columns

    def _peers(self, keys: Sequence[Sequence[Any]], size: int) -> list[range]:
        if not keys:
            return [range(size)]
        rows = list(zip(*map(_comparable, self._order, keys), strict=True))
        changes = itertools.compress(range(1, size), map(operator.ne, rows, rows[1:]))
        return list(itertools.starmap(range, itertools.pairwise([0, *changes, size])))


def _comparable(column: sorting.Column, values: Sequence[Any]) -> Sequence[Any]:
    key = comparison_key(column.type)
    return [value if value is None else key(value) for value in values] if key else values


def _evaluation(over: RexOver) -> Callable[[Sequence[Any], Sequence[range], Frames], Iterable[Any]]:
    """A function from a partition's inputs, peers and frames to the call's values."""
    call = over.call
    if not call.function.window:
        aggregate = framed_aggregate(over)
        return lambda inputs, _, seen: aggregate(inputs, seen)

    def evaluate(inputs: Sequence[Row], peers: Sequence[range], seen: Frames) -> Iterable[Any]:
        is_readable, *arguments = zip(*inputs, strict=True)
        readable = list(itertools.compress(itertools.count(), is_readable))
        partition = Partition(len(inputs), arguments, peers, seen, readable)
        return call.function.definition(partition)  # type: ignore[no-any-return]

    return evaluate
