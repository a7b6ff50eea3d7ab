"""Code for the operators that have at most one input, but for aggregation."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from planner.comparisons import Comparison
from planner.tables import Row
from relbuilder.engines.dependencies import (
    working_table,
)
from relbuilder.engines.python import nodes, sorting
from relbuilder.engines.python.pipeline import Pipeline, tuple_of
from relbuilder.engines.python.program import Program, write
from relbuilder.engines.python.windows import add_windows
from rex.calls import conjuncts, is_call
from rex.errors import ProgrammingError
from rex.functions.comparison import EQUALS
from rex.nodes import WINDOW, RexNode
from rex.values import comparison_key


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
    pipeline, layout = program.input(rel.input), program.layout(rel)
    pipeline = _by_key(rel, program) or pipeline
    pipeline.keep_if(rel.condition)
    exprs = [rel.exprs[field] for field in layout]
    if any(expr.flags & WINDOW for expr in exprs):
        exprs = add_windows(pipeline, exprs, rel.input.width)
    names: dict[RexNode, str] = {}
    for expr in exprs:
        names[expr] = pipeline.store(program.compiler.value(expr, pipeline.fields, names))
    pipeline.fields = {field: names[expr] for field, expr in zip(layout, exprs, strict=True)}
    return pipeline


def _by_key(rel: nodes.EnumerableCalc, program: Program) -> Pipeline | None:
    """A pipeline that looks its one row up, if the condition gives the value of a table's key."""
    scan, compiler = rel.input, program.compiler
    if not isinstance(scan, nodes.EnumerableTableScan) or not scan.table.keys:
        return None
    if scan.table.is_transient or scan in program.usage.kept or program.meter:
        return None
    given: dict[int, str] = {}
    for term in conjuncts(rel.condition):
        if is_call(term, EQUALS) and (found := Comparison.of(term)):
            field, _, value = found
            if not isinstance(value, RexNode):
                given[field] = compiler.bind(value)
            elif value.type.name != "CHAR":
                given[field] = compiler.value(value, ())
    types, layout = scan.row_type.types, program.layout(scan)
    for key in scan.table.keys:
        if all(field in given and comparison_key(types[field]) is None for field in key):
            fixed = ", ".join(map(compiler.bind, (scan.table, layout, key)))
            values = tuple_of(given[field] for field in key)
            return program.reading(f"run.look_up({fixed}, {values})", layout)
    return None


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
