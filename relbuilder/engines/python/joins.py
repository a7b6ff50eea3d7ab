"""Code for joins. The right input is filed first, and the left streams past it."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator, Sequence

from planner.conditions import side_of
from planner.nodes import AsofJoin, Correlate, Join
from planner.nodes.joins import keeps_right, pads_left, pads_right
from relbuilder.engines.dependencies import (
    bound_by,
    free_variables,
    variables_in,
)
from relbuilder.engines.python import nodes
from relbuilder.engines.python.keys import (
    Bound,
    Equality,
    bounds_of,
    hash_key,
    single_or_tuple,
    split_condition,
)
from relbuilder.engines.python.lookups import by_join
from relbuilder.engines.python.pipeline import Pipeline, tuple_of
from relbuilder.engines.python.program import Program, write
from relbuilder.engines.python.rows import can_look_up, looking_up
from relbuilder.engines.python.searching import Ranges, SortedRows, Timeline
from rex.casts import explicit_operands
from rex.compiler import REFUSALS
from rex.errors import DataError
from rex.fields import shift
from rex.functions.comparison import REVERSED
from rex.nodes import FALLIBLE, TRUE, RexCall, RexNode


class _Keys:
    """Some equalities of a join, and the values of one side of them at a pipeline's row."""

    def __init__(self, pipeline: Pipeline, keys: Sequence[Equality], side: str) -> None:
        exprs: list[RexNode] = [getattr(key, side) for key in keys]
        self.values = [pipeline.store(pipeline.value(expr)) for expr in exprs]
        self.key = hash_key(pipeline.compiler, self.values, [expr.type for expr in exprs])
        nulls = zip(keys, exprs, self.values, strict=True)
        #: Code that is true if a NULL among them rules out any match; or nothing.
        self.has_null = " or ".join(
            f"{value} is None" for key, x, value in nulls if x.type.nullable > key.nulls_match
        )


class _Build:
    """The right input's pipeline, which fills what the left one then looks things up in."""

    def __init__(self, rel: Join | AsofJoin, program: Program, keys: Sequence[Equality]) -> None:
        self.rel, self.program, self.keys = rel, program, keys
        self.pipeline = program.input(rel.right)
        self.row = self.pipeline.row(program.layout(rel.right))
        #: What is computed from each row. It may read correlation variables too.
        self.reads = [key.right for key in keys]
        #: With no keys, the rows may be filed by the ranges that these ask for.
        self.bounds: tuple[Bound, Bound] | None = None
        #: A name by which the left's pipeline reads the first result before it has any row.
        self.filed = ""

    def index(self, of: str = "list") -> str:
        empty = self.program.compiler.apply(collections.defaultdict, of)
        return self.pipeline.prepare("index", empty)

    def key(self) -> str:
        """Code for the row's key. A row that can match nothing goes no further."""
        keys = _Keys(self.pipeline, self.keys, "right")
        if keys.has_null:
            self.pipeline.add(f"if {keys.has_null}: continue")
        return keys.key

    def finish(self, left: Pipeline, *results: str) -> list[str]:
        """Gives the left's pipeline a variable for each result.

        They are built again only when a variable that they depend on changes.
        """
        self.pipeline.end_loops()
        self.pipeline.add(f"return {single_or_tuple(results)}")
        variables = free_variables(self.rel.right) | variables_in(self.reads)
        function = self.program.function(self.pipeline, variables)
        is_reused = variables != free_variables(self.rel)
        built = left.prepare("built", function.through("once") if is_reused else function.call())
        if self.filed:
            left.set(self.filed, built if len(results) == 1 else f"{built}[0]")
        if len(results) == 1:
            return [built]
        return [left.prepare("index", f"{built}[{i}]") for i in range(len(results))]


class _Probe:
    """The left input's pipeline, and what each kind of join makes of a row's candidates."""

    def __init__(self, rel: Join | AsofJoin | Correlate, program: Program) -> None:
        self.rel, self.program = rel, program
        self.pipeline = program.input(rel.left)
        #: The fields of a candidate, numbered as the condition sees them.
        self.layout = [rel.left.width + field for field in program.layout(rel.right)]

    def key(self, keys: Sequence[Equality]) -> str:
        return _Keys(self.pipeline, keys, "left").key

    @contextlib.contextmanager
    def trying(self, candidates: str) -> Iterator[None]:
        """A loop over the candidates that ends with the `with` statement."""
        pipeline = self.pipeline
        fields, depth = pipeline.fields, pipeline.depth
        self.pair(candidates)
        yield
        pipeline.fields, pipeline.depth = fields, depth

    def pair(self, candidates: str) -> None:
        self.pipeline.fields = self.pipeline.fields | self.pipeline.each(candidates, self.layout)

    def join(self, candidates: str, condition: RexNode, is_list: bool = True) -> Pipeline:
        pipeline, kind = self.pipeline, self.rel.kind
        if not keeps_right(kind):
            return self.mark(self.any_match(candidates, condition))
        if pads_right(kind):
            if condition is not TRUE:
                candidates, condition = self.matches(candidates, condition), TRUE
            padding = pipeline.compiler.bind([(None,) * len(self.layout)])
            candidates = f"{candidates if is_list else f'[*{candidates}]'} or {padding}"
        self.pair(candidates)
        pipeline.keep_if(condition)
        return pipeline

    def matches(self, candidates: str, condition: RexNode) -> str:
        found = self.pipeline.store("[]", "found")
        with self.trying(candidates):
            self.pipeline.keep_if(condition)
            self.pipeline.add(f"{found}.append({self.pipeline.row(self.layout)})")
        return found

    def any_match(self, candidates: str, condition: RexNode) -> str:
        """A variable for the OR of the condition over the candidates."""
        pipeline = self.pipeline
        mark = pipeline.compiler.name("mark")
        pipeline.add(f"{mark} = False")
        with self.trying(candidates):
            if self.rel.kind == "left_mark" and condition.type.nullable:
                holds = pipeline.store(pipeline.value(condition))
                pipeline.add(f"if {holds} is None: {mark} = None", f"if not {holds}: continue")
            else:
                pipeline.keep_if(condition)
            pipeline.add(f"{mark} = True", "break")
        return mark

    def mark(self, mark: str) -> Pipeline:
        pipeline = self.pipeline
        if self.rel.kind == "left_mark":
            pipeline.fields = pipeline.fields | {self.rel.left.width: pipeline.store(mark, "mark")}
        else:
            pipeline.add(f"if {'not ' * (self.rel.kind == 'semi')}{mark}: continue")
        return pipeline


@write.register
def _join(
    rel: nodes.EnumerableHashJoin | nodes.EnumerableNestedLoopJoin, program: Program
) -> Pipeline:
    keys, rest = split_condition(rel.condition, rel.left.width)
    probe, build = _Probe(rel, program), _Build(rel, program, keys)
    if rel.kind == "left_mark" and any(key.may_be_unknown for key in keys):
        return _mark_with_nulls(rel, probe, build, rest)
    _look_left_up(rel, probe, build)
    if not keys and rel.kind != "left_mark":
        build.bounds = bounds_of(rest, rel.left.width)
    if keys and rest is TRUE and not keeps_right(rel.kind):
        index = build.pipeline.prepare("index", "set()")
        build.pipeline.add(f"{index}.add({build.key()})")
        (index,) = build.finish(probe.pipeline, index)
        return probe.mark(f"({probe.key(keys)} in {index})")
    if pads_left(rel.kind):
        return _keeping_right(rel, probe, build, rest)
    (index,) = build.finish(probe.pipeline, _filed(build, build.row))
    return probe.join(_found(probe, build, index), rest)


def _look_left_up(rel: Join, probe: _Probe, build: _Build) -> None:
    """Has a table on the left give only the rows whose keys the right turns out to have."""
    program = probe.program
    if (lookup := by_join(rel)) and can_look_up(lookup, program):
        build.filed = filed = program.compiler.name("filed")
        parts = ["key" if len(build.keys) == 1 else f"key[{place}]" for place in lookup.given]
        probe.pipeline = looking_up(lookup, f"({tuple_of(parts)} for key in {filed})", program)


def _filed(build: _Build, row: str) -> str:
    right, compiler = build.pipeline, build.program.compiler
    if build.bounds:
        ends = [bound.right for bound in build.bounds]
        types = [compiler.bind(end.type) for end in ends]
        index = right.prepare("ranges", compiler.apply(Ranges, *types))
        right.add(f"{index}.add({', '.join(_attempted(right, x) for x in ends)}, {row})")
        build.reads += ends
        return index
    index = build.index() if build.keys else right.prepare("index", "[]")
    right.add(f"{index}{f'[{build.key()}]' if build.keys else ''}.append({row})")
    return index


def _found(probe: _Probe, build: _Build, index: str) -> str:
    if build.bounds:
        ends = [_attempted(probe.pipeline, bound.left) for bound in build.bounds]
        return f"{index}.within({', '.join(ends)})"
    return f"{index}.get({probe.key(build.keys)}, ())" if build.keys else index


def _attempted(pipeline: Pipeline, expr: RexNode) -> str:
    """Its value, or `...` if it fails. The error waits for a pair that no other term rules out."""
    if not expr.flags & FALLIBLE:
        return pipeline.value(expr)
    name, errors = pipeline.compiler.name("v"), pipeline.compiler.bind((DataError, *REFUSALS))
    pipeline.add(f"try: {name} = {pipeline.value(expr)}", f"except {errors}: {name} = ...")
    return name


def _keeping_right(rel: Join, probe: _Probe, build: _Build, rest: RexNode) -> Pipeline:
    """A right or full join. Each right row carries its number, so that matches can be noted."""
    program, right, left = probe.program, build.pipeline, probe.pipeline
    everything = right.prepare("rows", "[]")
    row = right.store(f"(*{build.row}, len({everything}))", "row")
    right.add(f"{everything}.append({row})")
    index, everything = build.finish(left, _filed(build, row), everything)
    number = rel.width
    probe.layout.append(number)
    matched = left.prepare("matched", "set()")
    probe.join(_found(probe, build, index), rest)
    layout = program.layout(rel)
    left.add(f"{matched}.add({left.fields[number]})", f"yield {left.row(layout)}")
    left.end_loops()
    left.fields = dict.fromkeys(layout, "None")
    probe.pair(everything)
    left.add(f"if {left.fields[number]} in {matched}: continue")
    return program.loop(program.rows(left, rel), layout)


def _mark_with_nulls(rel: Join, probe: _Probe, build: _Build, rest: RexNode) -> Pipeline:
    """IN over NULLs. Failing an exact match, only a pair with a NULL key can give UNKNOWN."""
    left, right, keys = probe.pipeline, build.pipeline, build.keys
    certain = [key for key in keys if not key.may_be_unknown]
    doubtful = [key for key in keys if key.may_be_unknown]
    exact, everything, with_null = build.index(), build.index(), build.index()
    row, group = right.store(build.row, "row"), _Keys(right, certain, "right")
    if group.has_null:
        right.add(f"if {group.has_null}: continue")
    right.add(f"{everything}[{group.key}].append({row})")
    if has_null := _Keys(right, doubtful, "right").has_null:
        right.add(f"if {has_null}: {with_null}[{group.key}].append({row})")
    right.add(f"{exact}[{build.key()}].append({row})")
    exact, everything, with_null = build.finish(left, exact, everything, with_null)

    mark = probe.any_match(_found(probe, build, exact), rest)
    with left.block(f"if {mark} is False:"):
        has_null = _Keys(left, doubtful, "left").has_null
        index = f"({everything} if {has_null} else {with_null})" if has_null else with_null
        with probe.trying(f"{index}.get({probe.key(certain)}, ())"):
            left.add(f"if {left.value(rel.condition)} is None: {mark} = None; break")
    return probe.mark(mark)


@write.register
def _merge_join(rel: nodes.EnumerableMergeJoin, program: Program) -> Pipeline:
    keys, rest = split_condition(rel.condition, rel.left.width)
    probe, build = _Probe(rel, program), _Build(rel, program, keys)
    compiler, right = program.compiler, build.pipeline
    right_keys = _Keys(right, keys, "right")
    rows = program.rows(right, rel.right, tuple_of([tuple_of(right_keys.values), build.row]))
    types = compiler.bind([key.right.type for key in keys])
    cursor = probe.pipeline.prepare("cursor", compiler.apply(SortedRows, rows, types))
    values = _Keys(probe.pipeline, keys, "left").values
    return probe.join(f"{cursor}.seek({tuple_of(values)})", rest)


@write.register
def _asof_join(rel: nodes.EnumerableAsofJoin, program: Program) -> Pipeline:
    assert isinstance(rel.match, RexCall)
    keys, rest = split_condition(rel.condition, rel.left.width)
    probe, build = _Probe(rel, program), _Build(rel, program, keys)
    compiler, op, (wanted, offered) = program.compiler, rel.match.op, explicit_operands(rel.match)
    if side_of(wanted, rel.left.width) == "right":
        op, wanted, offered = REVERSED[op], offered, wanted

    right, left = build.pipeline, probe.pipeline
    index = build.index(f"lambda: {compiler.apply(Timeline, compiler.bind(offered.type))}")
    key, moment = build.key(), right.value(shift(offered, -rel.left.width))
    right.add(f"{index}[{key}].add({moment}, {build.row})")
    build.reads.append(offered)
    (index,) = build.finish(left, index)

    timeline = left.store(f"{index}.get({probe.key(keys)})", "timeline")
    nearest = f"{timeline}.nearest({left.value(wanted)}, {compiler.bind(op.name)})"
    found = left.store("[]", "found")
    with probe.trying(f"({nearest} if {timeline} else ())"):
        left.keep_if(rest)
        left.add(f"{found}.append({left.row(probe.layout)})", "break")
    return probe.join(found, TRUE)


@write.register
def _correlate(rel: nodes.EnumerableCorrelate, program: Program) -> Pipeline:
    probe = _Probe(rel, program)
    bound, left = bound_by(rel), probe.pipeline
    right = program.entry(program.input(rel.right), rel.right, bound)
    row = tuple_of(left.fields[i] if i in rel.required else "None" for i in range(rel.left.width))
    return probe.join(right.call(**dict.fromkeys(bound, row)), TRUE, is_list=False)
