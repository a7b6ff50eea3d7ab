"""Noticing when a plan's answer is only one of several right ones.

A watched plan gives the same rows, and also reports when a run made a choice that SQL leaves
open, such as which of two tied rows a LIMIT keeps.
"""

from __future__ import annotations

import enum
import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from planner.nodes import (
    Aggregate,
    AsofJoin,
    FieldOrder,
    Match,
    Project,
    RelNode,
    Sample,
    Sort,
    fields_of,
)
from planner.rewriting.ordering import with_order_fields
from relbuilder.counterexamples.databases import Row
from relbuilder.engines.python import PythonOperator
from rex.compiler import evaluate
from rex.fields import fields_used, ordinals, shift
from rex.interning import node
from rex.nodes import (
    UNBOUNDED_FOLLOWING,
    UNBOUNDED_PRECEDING,
    VOLATILE,
    RexAggregate,
    RexInputRef,
    RexNode,
    RexOver,
)
from rex.values import Context, comparison_key
from rex.windows import window_calls

_SAME_FOR_PEERS = {"RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST"}
_PICKING = {"ANY_VALUE", "ARG_MAX", "ARG_MIN", "MODE"}

#: Whether an operator has a choice to make, given the rows of its input.
Check = Callable[[list[Row]], bool]


class Doubt(enum.IntEnum):
    """How much of an answer might have been otherwise."""

    NONE = 0
    #: The number of rows is certain, and no more.
    VALUES = 1
    ALL = 2


@node
class Watch(PythonOperator):
    """The rows of `input`, which `look` sees first."""

    input: RelNode
    look: Callable[[list[Row]], None]

    def rows(self, input: Iterable[Row]) -> Iterator[Row]:
        rows = list(input)
        self.look(rows)
        yield from rows


def watched(plan: RelNode, context: Context, report: Callable[[Doubt], None]) -> RelNode:
    """The plan, which must have no sub-queries, with a `Watch` under each choice."""
    # A choice with only these above it cannot change the number of rows.
    top = {rel := plan}
    while isinstance(rel, Project | Sort):
        top.add(rel := rel.input)

    def watch(input: RelNode, check: Check, doubt: Doubt) -> RelNode:
        return Watch(input, lambda rows: report(doubt) if check(rows) else None)

    done: dict[RelNode, RelNode] = {}
    for old in plan.walk():
        rel = old.with_inputs([done[input] for input in old.inputs])
        keeps_count = old in top and isinstance(rel, Project | Sort | Aggregate)
        doubt = Doubt.VALUES if keeps_count else Doubt.ALL
        if isinstance(rel, Sample) or any(x.flags & VOLATILE for x in rel.expressions):
            doubt = doubt if isinstance(rel, Project) else Doubt.ALL
            rel = rel.with_inputs([watch(input, bool, doubt) for input in rel.inputs])
            rel = rel if rel.inputs else watch(rel, lambda _: True, Doubt.ALL)
        elif isinstance(rel, Sort) and rel.expressions:
            input, order = (rel.input, rel.order) if rel.order else with_order_fields(rel.input)
            input = watch(input, _cuts_a_tie(rel, input, order, context), doubt)
            if input.width > rel.width:
                input = Project(input, fields_of(input)[: rel.width], rel.row_type.names)
            rel = rel.with_inputs([input])
        elif check := _check_of(rel, context):
            rel = rel.with_inputs([*rel.inputs[:-1], watch(rel.inputs[-1], check, doubt)])
        done[old] = rel
    return done[plan]


def _check_of(rel: RelNode, context: Context) -> Check | None:
    """The check on an operator's last input, if it may have a choice."""
    checks: list[Check] = []
    match rel:
        case Project(input, exprs):
            overs = list(filter(_sees_order, window_calls(exprs)))
            read = [fields_of(input)[i] for i in ordinals(fields_used(exprs))]
            # Two windows may each take even identical rows in an order of its own.
            seen = read if len({(x.partition, x.order) for x in overs}) == 1 else None
            checks = [_has_tie(_window_keys(over), seen, context) for over in overs]
        case Aggregate(input, _, calls):
            for call, keys in itertools.product(filter(_picks, calls), rel.grouping_sets):
                checks.append(_pick_is_open(call, [fields_of(input)[i] for i in keys], context))
        case AsofJoin(left, right):
            [time] = [x for x in rel.match.operands if x.refs >> left.width]
            checks = [_has_tie([shift(time, -left.width)], fields_of(right), context)]
        case Match(input, partition=partition, order=order):
            places = (*partition, *(key.index for key in order))
            checks = [_has_tie([fields_of(input)[i] for i in places], fields_of(input), context)]
    return (lambda rows: any(check(rows) for check in checks)) if checks else None


def _picks(call: RexAggregate) -> bool:
    is_ordered = call.function.order == "matters" and call.type.name != "MULTISET"
    return is_ordered or call.function.name in _PICKING


def _window_keys(over: RexOver) -> tuple[RexNode, ...]:
    # The window's order does not settle the choice of such a call.
    picks = over.call.function.name in _PICKING or over.call.order
    return (*over.partition, *(key.expr for key in over.order if not picks))


def _sees_order(over: RexOver) -> bool:
    function, frame = over.call.function, over.frame
    if function.window:
        return function.name not in _SAME_FOR_PEERS
    is_whole = (frame.lower, frame.upper) == (UNBOUNDED_PRECEDING, UNBOUNDED_FOLLOWING)
    return _picks(over.call) or (frame.unit == "ROWS" and not is_whole)


def _reader(exprs: Sequence[RexNode], context: Context) -> Callable[[Row], Row]:
    """Gives the values of `exprs` for a row, in a form that hashes and sorts, NULL highest."""
    keys = [comparison_key(expr.type) for expr in exprs]
    getters = [_getter(expr, context) for expr in exprs]

    def read(row: Row) -> Row:
        values = (get(row) for get in getters)
        return tuple(
            (1,) if value is None else (0, key(value) if key else value)
            for key, value in zip(keys, values, strict=True)
        )

    return read


def _getter(expr: RexNode, context: Context) -> Callable[[Row], Any]:
    if isinstance(expr, RexInputRef):
        return operator.itemgetter(expr.index)
    return lambda row: evaluate(expr, row, context)


def _has_tie(keys: Sequence[RexNode], seen: Sequence[RexNode] | None, context: Context) -> Check:
    """Whether two rows agree on `keys` and differ in `seen`. With None, they need not differ."""
    key, view = _reader(keys, context), _reader(seen or (), context)

    def check(rows: list[Row]) -> bool:
        kinds = len(rows) if seen is None else len({(key(row), view(row)) for row in rows})
        return len(set(map(key, rows))) < kinds

    return check


def _pick_is_open(call: RexAggregate, group: list[RexNode], context: Context) -> Check:
    if call.function.name == "MODE":
        read = _reader([*group, *call.arguments, *filter(None, [call.filter])], context)

        def counts_tie(rows: list[Row]) -> bool:
            counts = Counter(map(read, rows))
            return len({(x[: len(group)], count) for x, count in counts.items()}) < len(counts)

        return counts_tie
    if call.function.name in _PICKING:
        return _has_tie([*group, *call.arguments[1:2]], call.arguments, context)
    return _has_tie([*group, *(key.expr for key in call.order)], call.arguments, context)


def _cuts_a_tie(sort: Sort, input: RelNode, order: Sequence[FieldOrder], context: Context) -> Check:
    """Whether OFFSET or FETCH parts rows that tie, and that are not all alike."""
    fields = fields_of(input)
    key, whole = _reader([fields[x.index] for x in order], context), _reader(fields, context)
    readers = [(_reader([fields[x.index]], context), x) for x in order]

    def check(rows: list[Row]) -> bool:
        bounds = (math.ceil(evaluate(x, (), context)) for x in sort.expressions)
        for read, by in reversed(readers):
            present = [row for row in rows if row[by.index] is not None]
            nulls = [row for row in rows if row[by.index] is None]
            present.sort(key=read, reverse=by.descending)
            rows = nulls + present if by.nulls_first else present + nulls
        keys = list(map(key, rows))
        cuts = (cut for cut in itertools.accumulate(bounds) if 0 < cut < len(rows))
        ties = {keys[cut] for cut in cuts if keys[cut - 1] == keys[cut]}
        return any(len({whole(row) for row in rows if key(row) == tie}) > 1 for tie in ties)

    return check
