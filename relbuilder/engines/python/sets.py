"""Code for set operations, recursion and Combine."""

from __future__ import annotations

import itertools
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import reduce

from planner.nodes import RelNode, SetOp, TableSpool
from planner.tables import Row
from relbuilder.engines.dependencies import (
    bound_by,
    working_table,
)
from relbuilder.engines.python import nodes
from relbuilder.engines.python.keys import hash_key
from relbuilder.engines.python.pipeline import Pipeline, tuple_of
from relbuilder.engines.python.program import Program, write
from rex.casts import cast_exactly
from rex.fields import input_refs
from rex.types import RelDataType
from rex.values import row_maker


def _convert(pipeline: Pipeline, source: RelDataType, target: RelDataType) -> None:
    refs, fields = input_refs(source), dict(pipeline.fields)
    for field in fields:
        if not target.types[field].admits(source.types[field]):
            cast = cast_exactly(refs[field], target.types[field])
            fields[field] = pipeline.store(pipeline.value(cast))
    pipeline.fields = fields


def _operand(rel: SetOp, input: RelNode, program: Program) -> Pipeline:
    pipeline = program.input(input)
    pipeline.fields = {field: pipeline.fields[field] for field in _compared(rel, program)}
    _convert(pipeline, input.row_type, rel.row_type)
    return pipeline


def _compared(rel: SetOp, program: Program) -> list[int]:
    is_plain = isinstance(rel, nodes.EnumerableUnion) and rel.all
    return program.layout(rel) if is_plain else list(range(rel.width))


def _key(pipeline: Pipeline, type: RelDataType) -> str:
    values = [pipeline.fields[field] for field in range(len(type.types))]
    return hash_key(pipeline.compiler, values, type.types)


def _drop_repeats(pipeline: Pipeline, key: str) -> None:
    key, seen = pipeline.store(key, "key"), pipeline.prepare("seen", "set()")
    pipeline.add(f"if {key} in {seen}: continue", f"{seen}.add({key})")


@write.register
def _union(rel: nodes.EnumerableUnion, program: Program) -> Pipeline:
    layout, parts = _compared(rel, program), []
    for input in rel.inputs:
        operand = _operand(rel, input, program)
        parts.append(program.rows(operand, input, operand.row(layout)))
    chain = program.compiler.bind(itertools.chain.from_iterable)
    pipeline = program.loop(f"{chain}({tuple_of(parts)})", layout)
    if not rel.all:
        _drop_repeats(pipeline, _key(pipeline, rel.row_type))
    return pipeline


def _counts_in_all(*inputs: Iterable[Hashable]) -> Counter[Hashable]:
    return reduce(operator.and_, map(Counter, inputs))


def _counts_in_any(*inputs: Iterable[Hashable]) -> Counter[Hashable]:
    return Counter(itertools.chain(*inputs))


@write.register
def _intersect_or_minus(
    rel: nodes.EnumerableIntersect | nodes.EnumerableMinus, program: Program
) -> Pipeline:
    others = []
    for input in rel.inputs[1:]:
        operand = _operand(rel, input, program)
        others.append(program.rows(operand, input, _key(operand, rel.row_type)))
    is_minus = isinstance(rel, nodes.EnumerableMinus)
    pipeline = _operand(rel, rel.inputs[0], program)
    count = _counts_in_any if is_minus else _counts_in_all
    counts = pipeline.prepare("counts", program.compiler.apply(count, *others))
    key = pipeline.store(_key(pipeline, rel.row_type), "key")
    if not is_minus:
        pipeline.add(f"if not {counts}.get({key}): continue")
        pipeline.add(f"{counts}[{key}] -= 1" if rel.all else f"{counts}[{key}] = 0")
    elif rel.all:
        pipeline.add(f"if {counts}.get({key}): {counts}[{key}] -= 1; continue")
    else:
        pipeline.add(f"if {key} in {counts}: continue", f"{counts}[{key}] = 1")
    return pipeline


@write.register
def _spool(rel: nodes.EnumerableTableSpool, program: Program) -> Pipeline:
    return program.input(rel.input)


@write.register
def _repeat_union(rel: nodes.EnumerableRepeatUnion, program: Program) -> Pipeline:
    assert isinstance(rel.seed, TableSpool)
    compiler, table = program.compiler, rel.seed.table
    work = working_table(table)
    seed = program.input(rel.seed)
    _convert(seed, rel.seed.row_type, table.row_type)
    first = program.rows(seed, rel.seed)
    step = program.input(rel.step)
    _convert(step, rel.step.row_type, table.row_type)
    again = program.entry(step, rel.step, bound_by(rel)).call()

    pipeline = Pipeline(compiler)
    found = pipeline.prepare("found", "[]")
    rows = compiler.apply(_rounds, first, f"lambda {work}: {again}", found, str(rel.limit))
    pipeline.fields = pipeline.each(rows, range(rel.width))
    if not rel.all:
        _drop_repeats(pipeline, _key(pipeline, table.row_type))
    pipeline.add(f"{found}.append({pipeline.row(range(rel.width))})")
    _convert(pipeline, table.row_type, rel.row_type)
    return pipeline


def _rounds(
    seed: Iterable[Row], step: Callable[[list[Row]], Iterable[Row]], found: list[Row], limit: int
) -> Iterator[Row]:
    """The rows of every round. The reader puts in `found` those that the next is to see."""
    yield from seed
    for _ in range(limit) if limit >= 0 else itertools.count():
        if not found:
            return
        working_table = found.copy()
        found.clear()
        yield from step(working_table)


@write.register
def _combine(rel: nodes.EnumerableCombine, program: Program) -> Pipeline:
    compiler, arrays = program.compiler, []
    for query in rel.queries:
        make = compiler.bind(row_maker(query.row_type.names))
        rows = program.rows(program.input(query), query)
        arrays.append(f"[*{compiler.apply(itertools.starmap, make, rows)}]")
    return program.loop(f"[{tuple_of(arrays)}]", range(rel.width))
