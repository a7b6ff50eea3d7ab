"""Code for the operators that have at most one input, but for aggregation."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from planner.nodes import Calc
from planner.tables import Row
from relbuilder.engines.dependencies import (
    working_table,
)
from relbuilder.engines.python import nodes, sorting
from relbuilder.engines.python.lookups import Lookup, by_values
from relbuilder.engines.python.pipeline import Pipeline, tuple_of
from relbuilder.engines.python.program import Program, write
from relbuilder.engines.python.windows import add_windows
from rex.errors import ProgrammingError
from rex.nodes import WINDOW, RexNode

_LOOKED_THROUGH = (nodes.EnumerableCalc, nodes.EnumerableTableScan)


@write.register
def _scan(rel: nodes.EnumerableTableScan, program: Program) -> Pipeline:
    if rel.table.is_transient:
        return program.loop(working_table(rel.table), range(rel.width))
    layout, bind = program.layout(rel), program.compiler.bind
    return program.reading(f"run.scan({bind(rel.table)}, {bind(layout)})", layout)


@write.register
def _values(rel: nodes.EnumerableValues, program: Program) -> Pipeline:
    layout = program.layout(rel)
    rows = [tuple([row[field].value for field in layout]) for row in rel.rows]
    return program.loop(program.compiler.bind(rows), layout)


@write.register
def _function_scan(rel: nodes.EnumerableTableFunctionScan, program: Program) -> Pipeline:
    pipeline = Pipeline(program.compiler)
    pipeline.fields = pipeline.each(f"{pipeline.value(rel.invocation)} or ()", range(rel.width))
    return pipeline


@write.register
def _users_own(rel: nodes.PythonOperator, program: Program) -> Pipeline:
    if not hasattr(rel, "rows"):
        raise ProgrammingError(f"{rel.name} cannot run", "give it a method rows(self, *inputs)")
    if isinstance(rel, nodes.CustomScan):
        layout, bind = program.layout(rel), program.compiler.bind
        return program.reading(f"run.scan_custom({bind(rel)}, {bind(layout)})", layout)
    inputs = [f"iter({program.rows(program.input(input), input)})" for input in rel.inputs]
    return program.loop(program.compiler.apply(rel.rows, *inputs), range(rel.width))


@write.register
def _calc(rel: nodes.EnumerableCalc, program: Program) -> Pipeline:
    pipeline, compiler = program.input(rel.input), program.compiler
    if (lookup := by_values(rel.input, rel.condition)) and can_look_up(lookup, program):

        def code(value: Any) -> str:
            return compiler.value(value, ()) if isinstance(value, RexNode) else compiler.bind(value)

        lists = (tuple_of(map(code, values)) for values in lookup.given)
        pipeline = looking_up(lookup, compiler.apply(itertools.product, *lists), program)
    return _calculated(rel, pipeline, program)


def _calculated(rel: Calc, pipeline: Pipeline, program: Program) -> Pipeline:
    layout = program.layout(rel)
    pipeline.keep_if(rel.condition)
    exprs = [rel.exprs[field] for field in layout]
    if any(expr.flags & WINDOW for expr in exprs):
        exprs = add_windows(pipeline, exprs, rel.input.width)
    names: dict[RexNode, str] = {}
    for expr in exprs:
        names[expr] = pipeline.store(program.compiler.value(expr, pipeline.fields, names))
    pipeline.fields = {field: names[expr] for field, expr in zip(layout, exprs, strict=True)}
    return pipeline


def can_look_up(lookup: Lookup, program: Program) -> bool:
    """Not if the rows that it computes have other readers, or are being counted."""
    is_ours = all(isinstance(x, _LOOKED_THROUGH) for x in lookup.path)
    return is_ours and not program.meter and program.usage.kept.isdisjoint(lookup.path[:-1])


def looking_up(lookup: Lookup, keys: str, program: Program) -> Pipeline:
    """The pipeline for its path, anew. `keys` is code for the tuples that are sought."""
    *calcs, scan = lookup.path
    assert isinstance(scan, nodes.EnumerableTableScan)
    layout = program.layout(scan)
    fixed = ", ".join(map(program.compiler.bind, (scan.table, layout, lookup.key)))
    kept = f", {program.replayed(scan)}" if scan in program.usage.kept else ""
    pipeline = program.reading(f"run.look_up({fixed}, {keys}{kept})", layout)
    for calc in reversed(calcs):
        assert isinstance(calc, Calc)
        pipeline = _calculated(calc, pipeline, program)
    return pipeline


@write.register
def _sort(
    rel: nodes.EnumerableSort | nodes.EnumerableLimit | nodes.EnumerableLimitSort, program: Program
) -> Pipeline:
    compiler, layout = program.compiler, program.layout(rel.input)
    positions, types = {field: i for i, field in enumerate(layout)}, rel.row_type.types
    columns = [
        sorting.Column(positions[key.index], types[key.index], key.descending, key.nulls_first)
        for key in rel.order
    ]
    rows = program.rows(program.input(rel.input), rel.input)
    bounds = [compiler.value(rel.offset, ()) if rel.offset else "0"]
    bounds += [compiler.value(rel.fetch, ())] if rel.fetch else []
    pipeline = Pipeline(compiler)
    code = compiler.apply(sorting.limited, rows, compiler.bind(columns), *bounds)
    pipeline.fields = pipeline.each(code, layout)
    return pipeline


@write.register
def _sample(rel: nodes.EnumerableSample, program: Program) -> Pipeline:
    pipeline, bind = program.input(rel.input), program.compiler.bind
    draw = pipeline.prepare("draw", f"{bind(random.Random)}({bind(rel.seed)}).random")
    pipeline.add(f"if {draw}() >= {bind(float(rel.rate))}: continue")
    return pipeline


@write.register
def _uncollect(rel: nodes.EnumerableUncollect, program: Program) -> Pipeline:
    pipeline, compiler = program.input(rel.input), program.compiler
    collections = tuple_of(pipeline.fields[field] for field in range(rel.input.width))
    rows = compiler.apply(_elements, collections, compiler.bind(rel))
    if rel.keeps_empty:
        rows = f"[*{rows}] or {compiler.bind([(None,) * rel.width])}"
    pipeline.fields = pipeline.each(rows, range(rel.width))
    return pipeline


def _elements(collections: Sequence[Any], rel: nodes.EnumerableUncollect) -> Iterator[Row]:
    columns: list[Iterable[Any]] = []
    for items, type in zip(collections, rel.input.row_type.types, strict=True):
        if type.name == "MAP":
            columns += [items or (), items.values() if items else ()]
        elif type.element.name == "ROW" and rel.spreads_rows:
            fields = range(len(type.element.types))
            columns += [[row and row[field] for row in items or ()] for field in fields]
        else:
            columns.append(items or ())
    if rel.ordinality:
        columns.append(range(1, max(len(items or ()) for items in collections) + 1))
    return itertools.zip_longest(*columns)
