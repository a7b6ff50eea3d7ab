"""The physical plan of a query that reads a stream, or says STREAM."""

from __future__ import annotations

from collections.abc import Callable

from planner import nodes as logical
from planner.nodes import RelNode
from planner.nodes.sessions import Sessions
from planner.streams.arranging import arrange
from planner.streams.timing import Timing
from planner.tables import TableDescription
from relbuilder.engines.execution import FindTable
from relbuilder.engines.python import nodes as python
from relbuilder.engines.python.keys import split_condition
from relbuilder.streams import nodes
from relbuilder.streams.tables import StreamTable
from rex.errors import ProgrammingError
from rex.windows import window_calls

# Operators call each other, and so use Python's stack.
_MAX_DEPTH = 150
_ONLY_WAY: dict[type[RelNode], type[RelNode]] = {
    logical.TableScan: nodes.EnumerableStreamScan,
    logical.Union: nodes.EnumerableStreamUnion,
    logical.Aggregate: nodes.EnumerableStreamAggregate,
    logical.Match: nodes.EnumerableStreamMatch,
    Sessions: nodes.EnumerableStreamSessions,
    logical.AsofJoin: python.EnumerableAsofJoin,
    logical.Correlate: python.EnumerableCorrelate,
    logical.Sample: python.EnumerableSample,
    logical.Uncollect: python.EnumerableUncollect,
}


def event_times(plan: RelNode, find_table: FindTable) -> dict[TableDescription, int]:
    """The field that holds the event time, for each stream that a plan reads."""
    scans = (rel for rel in plan.walk(sub_queries=True) if isinstance(rel, logical.TableScan))
    tables = {x.table: find_table(x.table) for x in scans if not x.table.is_transient}
    return {name: table.time for name, table in tables.items() if isinstance(table, StreamTable)}


def stream_plan(
    plan: RelNode, find_table: FindTable, plan_tables: Callable[[RelNode], RelNode]
) -> RelNode:
    """`plan_tables` plans a part that reads no stream."""
    times = event_times(plan, find_table)
    if not times and any(isinstance(rel, logical.TableScan) for rel in plan.walk(True)):
        hint = "leave out STREAM, or register the rows as Stream(rows, time=...)"
        raise ProgrammingError(
            "STREAM needs a stream to read, but this query has only tables", hint
        )
    if not any(isinstance(rel, logical.Delta) for rel in plan.walk()):
        problem = f'"{next(iter(times)).name[-1]}" is a stream, which has no end'
        hint = "write SELECT STREAM, or add .stream(), and fetch its rows; a write cannot read it"
        raise ProgrammingError(f"{problem}, so it cannot be read as a table", hint)
    arranged, timing = arrange(plan, times), Timing(times)
    if not timing.is_stream(arranged):
        return plan_tables(arranged)
    done: dict[RelNode, RelNode] = {}
    depths: dict[RelNode, int] = {}
    for rel in filter(timing.is_stream, arranged.walk()):
        for input in rel.inputs:
            if isinstance(input, logical.Values):
                done[input] = python.EnumerableValues(*input.field_values())
            elif input not in done:
                done[input] = plan_tables(input)
        depths[rel] = 1 + max((depths.get(input, 0) for input in rel.inputs), default=0)
        if depths[rel] > _MAX_DEPTH:
            raise ProgrammingError(f"a stream may pass through at most {_MAX_DEPTH} operators")
        rebuilt = rel.with_inputs([done[input] for input in rel.inputs])
        done[rel] = _algorithm(rel, timing)(*rebuilt.field_values())
    return nodes.EnumerableDelta(done[arranged])


def _algorithm(rel: RelNode, timing: Timing) -> type[RelNode]:
    match rel:
        case logical.Calc() if not window_calls(rel.exprs):
            return python.EnumerableCalc
        case logical.Calc() if timing.is_sliding(rel):
            return nodes.EnumerableStreamSliding
        case logical.Calc():
            return nodes.EnumerableStreamPartitions
        case logical.Sort(_, order):
            return nodes.EnumerableStreamSort if order else nodes.EnumerableStreamLimit
        case logical.Join(_, right) if timing.is_stream(right):
            return nodes.EnumerableStreamJoin
        case logical.Join(left, _, condition):
            has_keys = split_condition(condition, left.width)[0]
            return python.EnumerableHashJoin if has_keys else python.EnumerableNestedLoopJoin
    return _ONLY_WAY[type(rel)]
