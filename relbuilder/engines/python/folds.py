"""An aggregate call, with all its modifiers, as a fold over the rows that count."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from planner.tables import Row
from relbuilder.engines.python import sorting
from rex.calls import and_, is_not_null
from rex.casts import explicit_operands
from rex.errors import DataError
from rex.functions.aggregates import COUNT, NOT_UNIQUE, SUM0, count_one
from rex.functions.table import Accumulator, keep_row
from rex.nodes import TRUE, RexAggregate, RexNode
from rex.types import row_of
from rex.values import comparison_key


class Fold(NamedTuple):
    """`accumulator` is given the values of `arguments` for each row that passes `condition`."""

    condition: RexNode
    arguments: Sequence[RexNode]
    accumulator: Accumulator


def fold_of(call: RexAggregate) -> Fold:
    function = call.function
    arguments = [*explicit_operands(call)]
    if function.order == "argument":
        arguments += [key.expr for key in call.order]
    skips_nulls = function.ignores_nulls or call.ignore_nulls
    known = [is_not_null(x) for x in arguments if x.type.nullable and skips_nulls]
    condition = and_([call.filter or TRUE, *known])
    accumulator = function.accumulator(call)
    order = call.order if function.order else ()
    if not (call.distinct or call.distinct_keys or order):
        return Fold(condition, arguments, accumulator)
    is_plain = len(arguments) == 1 and not comparison_key(arguments[0].type)
    if is_plain and not order and not call.distinct_keys:
        of_values = functools.partial(_of_values, accumulator)
        distinct = Accumulator(dict, keep_distinct, len if function is COUNT else of_values)
        return Fold(condition, arguments, distinct)

    inputs, width = [*arguments, *call.distinct_keys, *(key.expr for key in order)], len(arguments)
    keys = slice(width, width + len(call.distinct_keys))
    columns = [
        sorting.Column(position, key.expr.type, key.descending, key.nulls_first)
        for position, key in enumerate(order, len(inputs) - len(order))
    ]

    def of_rows(rows: list[Row]) -> Any:
        rows = sorting.sort(rows, columns)
        if call.distinct_keys:
            rows = _without_repeats(rows, slice(keys.stop), inputs[: keys.stop])
            if len(_without_repeats(rows, keys, inputs[keys])) < len(rows):
                raise DataError(NOT_UNIQUE, "the keys of WITHIN DISTINCT must determine the value")
        if call.distinct:
            rows = _without_repeats(rows, slice(width), arguments)
        return result_of(accumulator, [row[:width] for row in rows])

    return Fold(condition, inputs, Accumulator(list, keep_row, of_rows))


def keep_distinct(values: dict[Any, None], value: Any) -> dict[Any, None]:
    values[value] = None
    return values


def _of_values(accumulator: Accumulator, values: Iterable[Any]) -> Any:
    return result_of(accumulator, zip(values))


def _without_repeats(rows: Iterable[Row], part: slice, exprs: Sequence[RexNode]) -> list[Row]:
    key = comparison_key(row_of([""] * len(exprs), [expr.type for expr in exprs]))
    assert key
    firsts: dict[Any, Row] = {}
    for row in rows:
        firsts.setdefault(key(row[part]), row)
    return list(firsts.values())


def empty_state(accumulator: Accumulator) -> Any:
    return accumulator.start() if accumulator.start else None


def advanced(accumulator: Accumulator, state: Any, rows: Iterable[Row]) -> Any:
    """The state after more rows of arguments."""
    start, add, _ = accumulator
    for row in rows:
        state = add(state, *row) if start or state is not None else row[0]
    return state


def finished(accumulator: Accumulator, state: Any) -> Any:
    start, _, finish = accumulator
    return finish(state) if finish and (start or state is not None) else state


def result_of(accumulator: Accumulator, rows: Iterable[Row]) -> Any:
    return finished(accumulator, advanced(accumulator, empty_state(accumulator), rows))


def mean_parts(call: RexAggregate, fold: Fold) -> tuple[Fold, Fold]:
    """The total and the count that make up the state of AVG. A SUM or a COUNT may share them."""
    total = Accumulator(None, SUM0.accumulator(call).add)
    return fold._replace(accumulator=total), Fold(fold.condition, (), Accumulator(int, count_one))
