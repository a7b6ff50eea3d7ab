"""A physical plan as Python functions, with as many operators in each loop as can share it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from planner.nodes import RelNode, TableScan, Values
from relbuilder.engines.dependencies import (
    Variables,
    free_variables,
)
from relbuilder.engines.execution import Prepared, Result, Run
from relbuilder.engines.measuring import Meter
from relbuilder.engines.python.pipeline import Pipeline
from relbuilder.engines.python.running import Running
from relbuilder.engines.python.usage import Usage, own_inputs
from rex.compiler import Compiler
from rex.errors import ProgrammingError
from rex.fields import ordinals
from rex.traversal import postorder

# CPython allows 20 nested blocks, and one operator may open a few.
_MAX_BLOCKS = 14


class Function(NamedTuple):
    """A generated function. It takes the run, its context, and then `variables`."""

    name: str
    variables: tuple[str, ...]

    def call(self, **values: str) -> str:
        """Code that calls it, with `values` for some variables and the caller's for the rest."""
        arguments = "".join([f", {values.get(name, name)}" for name in self.variables])
        return f"{self.name}(run, context{arguments})"

    def through(self, method: str) -> str:
        """Code that has a method of `Running` call it."""
        return f"run.{method}({', '.join([self.name, *self.variables])})"


@functools.singledispatch
def write(rel: RelNode, program: Program) -> Pipeline:
    """Adds an operator to the pipeline of one of its inputs, or starts a new one.

    Engines' converters come here: their rows are read like those of a table.
    """
    fields = program.layout(rel)
    prepared = program.compiler.bind(program.prepare_foreign(rel))
    return program.reading(f"run.read({prepared}, {program.compiler.bind(fields)})", fields)


class Program:
    """The code for a plan. Calling it starts a run, so it is a `Prepared`."""

    def __init__(
        self,
        plan: RelNode,
        prepare_foreign: Callable[[RelNode], Prepared],
        meter: Meter | None = None,
    ) -> None:
        self.prepare_foreign, self.meter = prepare_foreign, meter
        self.compiler, self.usage = Compiler(), Usage(plan)
        self._lines: list[str] = []
        self._unread: dict[RelNode, Pipeline] = {}
        self._kept: dict[RelNode, Function] = {}
        if free_variables(plan):
            raise ProgrammingError(
                "the plan reads a correlation variable or a working table that nothing in it sets",
                "put it under the correlate or repeat_union that does",
            )
        for rel in self.usage.operators:
            if not _is_in_memory(rel):
                self._add(rel)
        main = self.entry(self.input(plan), plan, frozenset())
        self.source = "\n".join(self._lines)
        self._main = self.compiler.run(self.source)[main.name]

    def __call__(self, run: Run) -> Result:
        return Running(run, self._main)

    def _write(self, rel: RelNode) -> Pipeline:
        pipeline = write(rel, self)
        if self.meter:
            pipeline.add(f"{self.compiler.bind(self.meter.counter(rel))}[0] += 1")
        return pipeline

    def _add(self, rel: RelNode) -> None:
        pipeline = self._write(rel)
        if rel in self.usage.kept:
            self._kept[rel] = self.generator(pipeline, rel)
        elif pipeline.depth > _MAX_BLOCKS:
            self._unread[rel] = self.loop(self.rows(pipeline, rel), self.layout(rel))
        else:
            self._unread[rel] = pipeline

    def layout(self, rel: RelNode) -> list[int]:
        """The fields of `rel` that are computed, as its tuples hold them."""
        return ordinals(self.usage.needed[rel])

    def input(self, rel: RelNode) -> Pipeline:
        """A pipeline that is at a row of `rel`, for the caller to add to."""
        if rel in self._kept:
            return self.loop(self.replayed(rel), self.layout(rel))
        return self._write(rel) if _is_in_memory(rel) else self._unread.pop(rel)

    def replayed(self, rel: RelNode) -> str:
        """Code for the rows of a sub-plan that is kept."""
        return self._kept[rel].through("replay")

    def loop(self, rows: str, layout: Sequence[int]) -> Pipeline:
        """A new pipeline, over tuples that hold the fields in `layout`."""
        pipeline = Pipeline(self.compiler)
        pipeline.fields = pipeline.each(rows, layout)
        return pipeline

    def reading(self, opening: str, layout: Sequence[int]) -> Pipeline:
        """As `loop`, over what a context manager gives."""
        pipeline, rows = Pipeline(self.compiler), self.compiler.name("rows")
        pipeline.open(f"with {opening} as {rows}:")
        pipeline.fields = pipeline.each(rows, layout)
        return pipeline

    def function(self, pipeline: Pipeline, variables: Variables) -> Function:
        """Makes a finished pipeline the body of a function."""
        function = Function(self.compiler.name("stage"), tuple(sorted(variables)))
        self._lines += [f"def {function.call()}:", *pipeline.lines()]
        return function

    def generator(self, pipeline: Pipeline, rel: RelNode, row: str = "") -> Function:
        """Finishes a pipeline that is at a row of `rel`, by yielding `row` or else that row."""
        row = row or pipeline.row(self.layout(rel))
        if rows := pipeline.source_of(row):
            pipeline = Pipeline(self.compiler)
        pipeline.add(f"return {rows}" if rows else f"yield {row}")
        return self.function(pipeline, free_variables(rel))

    def rows(self, pipeline: Pipeline, rel: RelNode, row: str = "") -> str:
        """As `generator`, but gives code for an iterable."""
        row = row or pipeline.row(self.layout(rel))
        return pipeline.source_of(row) or self.generator(pipeline, rel, row).call()

    def entry(self, pipeline: Pipeline, rel: RelNode, bound: Variables) -> Function:
        """As `generator`, for the root or for a sub-plan that runs anew for each `bound` value.

        It first runs the parts that lie too deep, from the bottom up.
        """
        below = postorder([rel], own_inputs) if self.usage.deep else []
        pipeline.start_with(
            self._kept[part].through("run_ahead")
            for part in below
            if part in self.usage.deep and bound <= free_variables(part) <= free_variables(rel)
        )
        return self.generator(pipeline, rel)


def _is_in_memory(rel: RelNode) -> bool:
    return isinstance(rel, Values) or (isinstance(rel, TableScan) and rel.table.is_transient)
