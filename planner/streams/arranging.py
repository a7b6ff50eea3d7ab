"""A plan over streams in the few forms that can run, or the reason why it cannot.

In the result, Filters and Projects are Calcs, a stream is on the left of any table that it joins,
and a Sort by time lies under each operator that needs its rows in order.
"""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Mapping, Sequence

from planner import construct, nodes, pipeline
from planner.conditions import swapped
from planner.hep import HepPlanner, Phase
from planner.names import unique_names
from planner.nodes import Calc, FieldOrder, Join, RelNode, Sort, fields_of
from planner.nodes.joins import pads_left
from planner.nodes.sessions import Sessions
from planner.passes.filters import push_filters
from planner.passes.time_windows import as_window_calls, lower_time_windows
from planner.passes.trimming import trim_fields
from planner.patterns.automaton import endless_part
from planner.patterns.readings import check_match
from planner.rules import empty, sub_queries
from planner.streams.sliding_frames import keeps_every_row
from planner.streams.time_bounds import deadlines, with_bounds_lowered
from planner.streams.timing import Timing
from planner.tables import TableDescription
from rex.errors import NotSupportedError, ProgrammingError
from rex.fields import rewriter
from rex.nodes import CORRELATED, WINDOW, RexInputRef, RexNode, RexOver
from rex.windows import window_calls

# Other rewrites may move a window or a time bound away from the operator that needs it.
_SAFE = pipeline.Pipeline(
    [
        pipeline.Stage("push_filters", lambda plan, _: push_filters(plan)),
        pipeline.Stage("trim_fields", lambda plan, _: trim_fields(plan)),
        pipeline.Stage("simplify", Phase([empty.prune_empty_project, empty.prune_empty_union])),
    ]
)
_WINDOW = "a window of time, such as TUMBLE(t, INTERVAL '1' MINUTE) or FLOOR(t TO HOUR)"


def arrange(plan: RelNode, times: Mapping[TableDescription, int]) -> RelNode:
    """`times` has the field of each stream's event time. The result has no Delta."""
    timing = Timing(times)
    plan = plan.transform(lambda rel: rel.input if isinstance(rel, nodes.Delta) else rel)
    try:
        return _arranged(plan, timing)
    except ProgrammingError as refusal:
        if not plan.flags & CORRELATED:
            raise
        # Decorrelation may have asked for the distinct values of a stream, which never end.
        with contextlib.suppress(ProgrammingError, NotSupportedError):
            return _arranged(_row_by_row(plan), timing)
        raise refusal from None


def _arranged(plan: RelNode, timing: Timing) -> RelNode:
    plan = lower_time_windows(
        pipeline.without_sub_queries(plan).transform(with_bounds_lowered),
        lambda rel: rel if timing.is_stream(rel) else as_window_calls(rel),
    )
    arranger = _Arranger(timing)
    return _SAFE(plan).transform(lambda rel: arranger.form(rel) if timing.is_stream(rel) else rel)


def _row_by_row(plan: RelNode) -> RelNode:
    """Has each correlated sub-query run anew for each row. An Exchange keeps it in place."""

    def pinned(rel: RelNode) -> RelNode:
        if not isinstance(rel, nodes.Correlate):
            return rel
        return rel.with_inputs([rel.left, nodes.Exchange(rel.right, "singleton")])

    rules = [sub_queries.filter_sub_query_to_correlate, sub_queries.project_sub_query_to_correlate]
    return HepPlanner(rules).optimize(plan).transform(pinned)


class _Arranger:
    def __init__(self, timing: Timing) -> None:
        self.timing = timing

    def form(self, rel: RelNode) -> RelNode:
        match rel:
            case nodes.TableScan() | nodes.Sample() | nodes.Uncollect():
                return rel
            case nodes.Snapshot():
                return rel.present()
            case nodes.Exchange(input) if not getattr(rel, "order", ()):
                return input
            case nodes.Filter(input, condition):
                return Calc(input, fields_of(input), rel.row_type.names, condition)
            case nodes.Project(input, exprs, names):
                return self._project(input, exprs, names)
            case nodes.Aggregate():
                return self._aggregate(rel)
            case Sort(input, order, offset, fetch):
                input = self._in_order(input, order, "ORDER BY") if order else input
                return Sort(input, (), offset, fetch) if offset or fetch else input
            case nodes.Union():
                return self._union(rel)
            case Join():
                return self._join(rel)
            case nodes.Correlate() | nodes.AsofJoin() if not self.timing.is_stream(rel.right):
                return rel
            case Sessions(input, time):
                return rel.with_inputs([self._in_order(input, [FieldOrder(time)], "SESSION")])
            case nodes.Match():
                return self._match(rel)
        name = rel.name.removeprefix("Logical")
        hint = "write it as a join or an EXISTS whose condition bounds the two event times"
        raise NotSupportedError(f"{name} cannot read a stream here", hint * (len(rel.inputs) > 1))

    def _refusal(self, problem: str, hint: str, rel: RelNode) -> ProgrammingError:
        """It goes on to name the fields of `rel` that would do."""
        names = [rel.row_type.names[field] for field in sorted(self.timing.timed(rel))]
        known = f"; here the event time is in {', '.join(names)}" if names else ""
        return ProgrammingError(problem, hint + known)

    def _in_order(self, input: RelNode, order: Sequence[FieldOrder], what: str) -> RelNode:
        if not order or order[0].descending or order[0].index not in self.timing.timed(input):
            problem = f"{what} could never emit: a row that belongs earlier may always still come"
            raise self._refusal(problem, "order first by the event time, ascending", input)
        if isinstance(input, Sort) and input.order[: len(order)] == tuple(order):
            return input
        return Sort(input, tuple(order))

    def _aggregate(self, rel: nodes.Aggregate) -> RelNode:
        if self.timing.closing_keys(rel):
            return rel
        if rel.keys and not rel.calls and not rel.sets:
            problem = "DISTINCT would remember every row, so its state would grow without bound"
            raise self._refusal(problem, f"select the event time too, or {_WINDOW}", rel.input)
        problem = "this aggregate could never emit: a group of a stream may always get another row"
        hint = f"add to {'every grouping set' if rel.sets else 'GROUP BY'} {_WINDOW}"
        raise self._refusal(problem, hint, rel.input)

    def _union(self, rel: nodes.Union) -> RelNode:
        if not all(map(self.timing.is_stream, rel.inputs)):
            hint = "make a stream of the table's rows, with Stream(rows, time=...)"
            raise ProgrammingError("a UNION cannot mix a stream with a table", hint)
        converted = (construct.convert(input, rel.row_type) for input in rel.inputs)
        inputs = [self.form(x) if isinstance(x, nodes.Project) else x for x in converted]
        union = nodes.Union(tuple(inputs), True)
        return union if rel.all else self.form(nodes.Aggregate(union, tuple(range(rel.width))))

    def _join(self, rel: Join) -> RelNode:
        left, right = map(self.timing.is_stream, rel.inputs)
        if left and right:
            return self._join_of_streams(rel)
        if rel.kind not in ("inner", "right") if right else pads_left(rel.kind):
            problem = "this join could never emit a table's row that has no match: one may yet come"
            hint = "keep the stream's rows instead, as in `stream LEFT JOIN table`"
            raise ProgrammingError(problem, hint)
        if left:
            return rel
        mirror, places = swapped(rel)
        return Calc(mirror, tuple([fields_of(mirror)[i] for i in places]), rel.row_type.names)

    def _join_of_streams(self, rel: Join) -> RelNode:
        if rel.kind == "left_mark":
            hint = "make it a term of WHERE by itself, as [NOT] EXISTS"
            raise NotSupportedError("a sub-query of a stream cannot be used as a value", hint)
        found = deadlines(rel, *map(self.timing.timed, rel.inputs))
        if not all(found):
            side = (
                "both streams" if not any(found) else f"the {'right' if found[0] else 'left'} one"
            )
            problem = f"this join of streams would keep every row of {side}"
            hint = (
                "bound the event times both ways, as in b.t BETWEEN a.t AND a.t + INTERVAL '1'"
                " HOUR, or join on equal windows"
            )
            raise ProgrammingError(f"{problem}, so its state would grow without bound", hint)
        return rel

    def _match(self, rel: nodes.Match) -> RelNode:
        check_match(rel)
        if rel.strict_end:
            problem = "a pattern that ends in $ could never emit: a stream has no last row"
            raise ProgrammingError(problem, "end it with a variable")
        if not rel.interval and (part := endless_part(rel)):
            problem = f"{part} takes any row, any number of times"
            hint = "add WITHIN INTERVAL ..., or DEFINE it, or limit its repeats"
            raise ProgrammingError(f"{problem}, so a match would grow without bound", hint)
        return rel.with_inputs([self._in_order(rel.input, rel.order, "MATCH_RECOGNIZE")])

    def _project(self, input: RelNode, exprs: Sequence[RexNode], names: Sequence[str]) -> RelNode:
        """The calls over each window get a Calc of their own, which adds them to its input."""
        whole = Calc(input, tuple(exprs), tuple(names))
        windows: dict[object, list[RexOver]] = collections.defaultdict(list)
        for over in window_calls(whole.exprs):
            windows[over.partition, over.order].append(over)
        results: dict[RexNode, RexNode] = {}
        # A window that makes rows wait leaves fewer fields timed for those after it.
        for calls in sorted(windows.values(), key=functools.partial(self._times_lost, input)):
            input = self._window(input, calls)
            results.update(zip(calls, fields_of(input)[-len(calls) :], strict=True))
        replace = rewriter(lambda x: results.get(x) if x.flags & WINDOW else x)
        return Calc(input, tuple(map(replace, exprs)), tuple(names))

    def _times_lost(self, input: RelNode, calls: Sequence[RexOver]) -> int:
        return len(self.timing.timed(input) - self.timing.timed(self._window(input, calls)))

    def _window(self, input: RelNode, calls: Sequence[RexOver]) -> Calc:
        partition, order = calls[0].partition, calls[0].order
        keys = [*partition, *(key.expr for key in order)]
        if computed := [x for x in dict.fromkeys(keys) if not isinstance(x, RexInputRef)]:
            input = _with_fields(input, computed)
        place = dict(zip(computed, fields_of(input)[input.width - len(computed) :], strict=True))
        partition = tuple([place.get(key, key) for key in partition])
        order = tuple([key.replace(expr=place.get(key.expr, key.expr)) for key in order])
        window = _with_fields(input, [x.replace(partition=partition, order=order) for x in calls])
        is_closed = bool(self.timing.closing_keys(window))
        if self.timing.is_sliding(window) and (is_closed or not any(map(keeps_every_row, calls))):
            by = [
                FieldOrder(key.expr.refs.bit_length() - 1, key.descending, key.nulls_first)
                for key in order
            ]
            return window.with_inputs([self._in_order(input, by, "OVER")])
        if is_closed:
            return window
        names = ", ".join(dict.fromkeys(over.call.function.name for over in calls))
        problem = f"{names} OVER this window needs all of its partition, which grows without bound"
        hint = (
            f"order by the event time, in a frame that ends near the row; or partition by {_WINDOW}"
        )
        raise self._refusal(problem, hint, input)


def _with_fields(input: RelNode, added: Sequence[RexNode]) -> Calc:
    names = unique_names([*input.row_type.names, *[None] * len(added)])
    return Calc(input, (*fields_of(input), *added), names)
