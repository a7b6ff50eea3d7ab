"""A physical plan over streams, compiled; and for each run, its operators joined by their ports."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from planner.nodes import Calc, RelNode
from planner.streams.timing import Timing
from planner.tables import Row
from relbuilder.engines.execution import FindTable, Prepared, Result, Run
from relbuilder.engines.measuring import Meter
from relbuilder.engines.python import nodes as python
from relbuilder.engines.python.compiled import Functions
from relbuilder.engines.python.patterns.recognizer import Recognizer
from relbuilder.engines.python.running import Running
from relbuilder.streams import nodes, ordering
from relbuilder.streams.flow import Flow
from relbuilder.streams.joins import StreamJoin
from relbuilder.streams.matches import StreamMatch
from relbuilder.streams.planning import event_times
from relbuilder.streams.ports import Frontier, Port, fanned_out, ignore
from relbuilder.streams.pumps import Pump
from relbuilder.streams.sliding import SlidingWindow
from relbuilder.streams.stages import Stage, per_window
from relbuilder.streams.tables import StreamTable

#: The operators whose code the Python engine writes, for a window at a time.
_PER_WINDOW: dict[type[RelNode], type[RelNode]] = {
    nodes.EnumerableStreamAggregate: python.EnumerableAggregate,
    nodes.EnumerableStreamPartitions: python.EnumerableCalc,
}


class StreamProgram:
    """A `Prepared`."""

    def __init__(
        self,
        plan: RelNode,
        find_table: FindTable,
        prepare: Callable[[RelNode], Prepared],
        meter: Meter | None,
    ) -> None:
        self.plan, self.meter = plan, meter
        self.timing = Timing(event_times(plan, find_table))
        self.operators = list(filter(self.timing.is_stream, plan.walk()))
        self.stages = {
            rel: Stage(rel, _PER_WINDOW.get(type(rel), type(rel)), prepare)
            for rel in self.operators
            if type(rel) in _PER_WINDOW or type(rel).__module__ == python.__name__
        }

    def __call__(self, run: Run) -> Result:
        return _Rows(self, run)


class _Rows(Result):
    """The threads do not hold it, so they stop when a cursor is dropped."""

    def __init__(self, program: StreamProgram, run: Run) -> None:
        self._flow = flow = Flow(run.cancellation)

        def main(*_: object) -> Iterator[tuple[Any, ...]]:
            forget = run.cancellation.on_cancel(flow.stop)
            try:
                # The stages get a `Running` of their own, which does not hold this generator.
                for pump in _Wiring(program, run, Running(run, main)).pumps(flow):
                    pump.start()
                yield from flow.rows()
            finally:
                forget()
                flow.stop()

        self._running = Running(run, main)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return self._running.rows()

    def close(self) -> None:
        self._flow.stop()


class _Wiring:
    def __init__(self, program: StreamProgram, run: Run, running: Running) -> None:
        self._program, self._run, self._running = program, run, running
        self._timing, self._functions = program.timing, Functions(run.context)

    def pumps(self, flow: Flow) -> list[Pump]:
        """Makes the operators from the root down, each once its readers are known."""
        program = self._program
        readers: dict[RelNode, list[Port]] = collections.defaultdict(list)
        readers[program.plan].append(Port(flow.push, ignore, flow.finish))
        pumps: dict[RelNode, Pump] = {}
        for rel in reversed(program.operators):
            out = self._counted(rel, fanned_out(readers[rel]))
            if isinstance(rel, nodes.EnumerableStreamScan):
                table = self._run.find_table(rel.table)
                assert isinstance(table, StreamTable)
                pumps[rel] = Pump(table, rel.table.name[-1], flow, out)
            else:
                for input, port in zip(rel.inputs, self._ports(rel, out), strict=False):
                    readers[input].append(port)
        for rel in program.operators:
            streams = list(filter(self._timing.is_stream, rel.inputs))
            if len(streams) > 1 and any(x.advance is not ignore for x in readers[streams[0]]):
                peers = {pumps[scan] for scan in rel.walk() if scan in pumps}
                for pump in peers:
                    pump.peers |= peers - {pump}
        return list(pumps.values())

    def _counted(self, rel: RelNode, out: Port) -> Port:
        if self._program.meter is None:
            return out
        counter = self._program.meter.counter(rel)

        def push(row: Row) -> None:
            counter[0] += 1
            out.push(row)

        return out._replace(push=push)

    def _ports(self, rel: RelNode, out: Port) -> Sequence[Port]:
        """One for each input that is a stream."""
        timing, functions, run = self._timing, self._functions, self._run
        timed = timing.timed(rel.inputs[0])
        match rel:
            case nodes.EnumerableDelta():
                return [out]
            case nodes.EnumerableStreamUnion():
                return ordering.union(len(rel.inputs), timing.timed(rel), out)
            case nodes.EnumerableStreamSort():
                return [ordering.sort(rel, timed, out)]
            case nodes.EnumerableStreamLimit():
                return [ordering.Limit(rel, functions, out).port]
            case nodes.EnumerableStreamSessions():
                return [ordering.sessions(rel, timed, functions, out)]
            case nodes.EnumerableStreamSliding():
                return [SlidingWindow(rel, timed, timing.closing_keys(rel), functions, out).port]
            case nodes.EnumerableStreamJoin():
                fields = [timing.timed(each) for each in (*rel.inputs, rel)]
                return StreamJoin(rel, fields, functions, out).ports
            case nodes.EnumerableStreamMatch():
                recognizer = Recognizer(rel, run.context, run.cancellation)
                return [StreamMatch(rel, timing.match_times(rel), recognizer, out).port]
        start = self._program.stages[rel].starter(run, self._running, out.push)
        if isinstance(rel, nodes.EnumerableStreamAggregate | nodes.EnumerableStreamPartitions):
            keys = timing.closing_keys(rel)
            placed = keys if isinstance(rel, Calc) else list(map(rel.keys.index, keys))
            return [per_window(start, keys, placed, out)]
        advance = self._translated(rel, out.advance) if isinstance(rel, Calc) else out.advance
        return [Port(start(), advance, out.finish)]

    def _translated(
        self, rel: Calc, advance: Callable[[Frontier], object]
    ) -> Callable[[Frontier], object]:
        """Passes on a frontier in terms of the output, and only when it has moved."""
        if advance is ignore:
            return ignore
        items = (f"{i}: {self._functions.code(x)}" for i, x in self._timing.bounds(rel).items())
        translate, last = self._functions.define("row", f"{{{', '.join(items)}}}"), None

        def translated(frontier: Frontier) -> None:
            nonlocal last
            if (own := translate(frontier)) != last:
                advance(last := own)

        return translated
