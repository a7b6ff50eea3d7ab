"""An operator of the Python engine as a coroutine, so that rows can be pushed through its code."""

from __future__ import annotations

import heapq
import operator
from collections.abc import Callable, Generator, Sequence
from typing import Any

from planner.nodes import RelNode
from planner.tables import Row
from relbuilder.engines.dependencies import Variables
from relbuilder.engines.execution import Prepared, Run
from relbuilder.engines.python import nodes
from relbuilder.engines.python.pipeline import Pipeline, tuple_of
from relbuilder.engines.python.program import Function, Program, write
from relbuilder.engines.python.running import Running
from relbuilder.streams.ports import Frontier, Port
from rex.interning import node
from rex.types import RelDataType

#: Takes a row; or None, after which it gives whatever it has held.
Send = Callable[[Row | None], object]


@node
class Inflow(nodes.Enumerable):
    """In place of an operator's input, the rows that are sent to its coroutine."""

    type: RelDataType

    def derive_row_type(self) -> RelDataType:
        return self.type


@write.register
def _inflow(rel: Inflow, program: Program) -> Pipeline:
    pipeline = Pipeline(program.compiler)
    pipeline.fields = pipeline.names(range(rel.width))
    pipeline.open("while (sent := (yield)) is not None:")
    pipeline.add(f"{tuple_of(pipeline.fields.values())} = sent")
    return pipeline


class Stage(Program):
    """The code for one operator. Rows are sent to its first input, and any other is read."""

    def __init__(
        self, rel: RelNode, algorithm: type[RelNode], prepare: Callable[[RelNode], Prepared]
    ) -> None:
        stream, *tables = rel.inputs
        fed = rel.with_inputs([Inflow(stream.row_type), *tables])
        self._root = algorithm(*fed.field_values())
        super().__init__(self._root, prepare)

    def entry(self, pipeline: Pipeline, rel: RelNode, bound: Variables) -> Function:
        if rel is not self._root:
            return super().entry(pipeline, rel, bound)
        pipeline.add(f"emit({pipeline.row(range(rel.width))})")
        pipeline.end_loops()
        pipeline.add("yield")
        return self.function(pipeline, frozenset(["emit"]))

    def starter(
        self, run: Run, running: Running, emit: Callable[[Row], object]
    ) -> Callable[[], Send]:
        """What it gives starts a coroutine, which first reads the operator's tables."""

        def start() -> Send:
            coroutine: Generator[None, Row | None, None] = self._main(running, run.context, emit)
            next(coroutine)
            return coroutine.send

        return start


def per_window(
    start: Callable[[], Send], keys: Sequence[int], placed: Sequence[int], out: Port
) -> Port:
    """Runs an operator anew for each value of its timed `keys`, and ends it when one is passed.

    `placed` has the fields of the output that those keys become.
    """
    running: dict[Any, Send] = {}
    heaps: list[tuple[int, list[tuple[Any, Any]]]] = [(field, []) for field in keys]
    key_of = operator.itemgetter(*keys)

    def push(row: Row) -> None:
        key = key_of(row)
        if (send := running.get(key)) is None:
            send = running[key] = start()
            for field, heap in heaps:
                heapq.heappush(heap, (row[field], key))
        send(row)

    def advance(frontier: Frontier) -> None:
        for field, heap in heaps:
            while heap and heap[0][0] < frontier[field]:
                if send := running.pop(heapq.heappop(heap)[1], None):
                    send(None)
        out.advance({place: frontier[field] for field, place in zip(keys, placed, strict=True)})

    def finish() -> None:
        for key in sorted(running):
            running.pop(key)(None)
        out.finish()

    return Port(push, advance, finish)
