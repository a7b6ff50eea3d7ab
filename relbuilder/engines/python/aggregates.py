"""Code for Aggregate: a state for each group, updated in the loop of the input."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from planner.nodes import Aggregate
from relbuilder.engines.python import nodes
from relbuilder.engines.python.folds import Fold, fold_of, keep_distinct, mean_parts
from relbuilder.engines.python.keys import hashable, original, single_or_tuple
from relbuilder.engines.python.pipeline import Pipeline, tuple_of
from relbuilder.engines.python.program import Program, write
from rex.fields import field_set
from rex.functions.aggregates import AVG, GROUP_ID, GROUPING, LITERAL_AGG
from rex.nodes import TRUE, RexAggregate, RexNode


class _State:
    """The slots that the calls keep for a group: items of a list, or with no keys, variables."""

    def __init__(self, pipeline: Pipeline, has_keys: bool) -> None:
        self.pipeline, self.compiler = pipeline, pipeline.compiler
        self.name = self.compiler.name("state") if has_keys else ""
        self.starts: list[str] = []
        #: The statements for a row, by the condition under which it counts.
        self._updates: dict[RexNode, list[Callable[[], None]]] = {}
        self._slots: dict[object, str] = {}

    def result(self, call: RexAggregate) -> str:
        """Makes room for a call, and gives code for its value once all rows are in."""
        fold = fold_of(call)
        start, _, finish = fold.accumulator
        if call.function is AVG and not (call.distinct or call.distinct_keys):
            total, count = mean_parts(call, fold)
            state = tuple_of([self._slot(total), self._slot(count)])
        else:
            state = self._slot(fold)
        if finish is None:
            return state
        result = self.compiler.apply(finish, state)
        return result if start else f"(None if {state} is None else {result})"

    def _slot(self, fold: Fold) -> str:
        start, add, _ = fold.accumulator
        key = fold.condition, tuple(fold.arguments), start, add
        if key not in self._slots:
            first = "0" if start is int else self.compiler.apply(start) if start else "None"
            if self.name:
                slot = f"{self.name}[{len(self.starts)}]"
            else:
                slot = self.pipeline.prepare("slot", first)
            self._slots[key] = slot
            self.starts.append(first)
            self._updates.setdefault(fold.condition, []).append(lambda: self._update(slot, fold))
        return self._slots[key]

    def _update(self, slot: str, fold: Fold) -> None:
        pipeline, (start, add, _) = self.pipeline, fold.accumulator
        values = [pipeline.store(pipeline.value(argument)) for argument in fold.arguments]
        if add is keep_distinct:
            pipeline.add(f"{slot}[{values[0]}] = None")
        elif start:
            pipeline.add(f"{slot} = {self.compiler.apply(add, slot, *values)}")
        else:
            old, new = pipeline.store(slot, "old"), values[0]
            if add is min or add is max:
                beats = f"{new} {'<' if add is min else '>'} {old}"
                pipeline.add(f"if {old} is None or {beats}: {slot} = {new}")
            else:
                added = self.compiler.apply(add, old, new)
                pipeline.add(f"{slot} = {new} if {old} is None else {added}")

    def update(self) -> None:
        pipeline = self.pipeline
        for condition, updates in self._updates.items():
            with contextlib.ExitStack() as blocks:
                if condition is not TRUE:
                    blocks.enter_context(pipeline.block(f"if {pipeline.test(condition)}:"))
                for update in updates:
                    update()
        if not self._updates:
            pipeline.add("pass")


@write.register
def _aggregate(rel: nodes.EnumerableAggregate, program: Program) -> Pipeline:
    pipeline, compiler = program.input(rel.input), program.compiler
    state, set_number = _State(pipeline, bool(rel.keys)), compiler.name("set")
    needed = dict.fromkeys(program.layout(rel))
    results = {
        field: _of_group(call, rel, set_number, pipeline) or state.result(call)
        for field, call in enumerate(rel.calls, len(rel.keys))
        if field in needed
    }
    if rel.keys:
        results |= _grouped(rel, state, set_number)
    else:
        state.update()
        pipeline.end_loops()
        pipeline.each("[()]", ())
    pipeline.fields = {field: pipeline.store(results[field]) for field in needed}
    return pipeline


def _grouped(rel: Aggregate, state: _State, set_number: str) -> dict[int, str]:
    """Updates each row's groups, then loops over the groups, and gives code for their keys.

    With several grouping sets, a group's key starts with the number of its set.
    """
    pipeline, compiler, types = state.pipeline, state.compiler, rel.input.row_type.types
    groups, new = pipeline.prepare("groups", "{}"), f"[{', '.join(state.starts)}]"
    values = {k: pipeline.store(hashable(compiler, pipeline.fields[k], types[k])) for k in rel.keys}
    names = list(pipeline.names(rel.keys).values())
    if len(rel.grouping_sets) > 1:
        keys = [
            tuple_of([str(number), *(values[k] if k in members else "None" for k in rel.keys)])
            for number, members in enumerate(rel.grouping_sets)
        ]
        key, target = compiler.name("key"), tuple_of([set_number, *names])
        pipeline.open(f"for {key} in {tuple_of(keys)}:")
    else:
        key = pipeline.store(single_or_tuple(list(values.values())), "key")
        keys, target = [], single_or_tuple(names)
    pipeline.add(
        f"{state.name} = {groups}.get({key})",
        f"if {state.name} is None: {state.name} = {groups}[{key}] = {new}",
    )
    state.update()
    pipeline.end_loops()
    if () in rel.grouping_sets:
        pipeline.add(f"{groups}.setdefault({keys[rel.grouping_sets.index(())]}, {new})")
        pipeline.end_loops()
    pipeline.open(f"for {target}, {state.name} in {groups}.items():")
    return dict(enumerate(map(original, names, [types[key] for key in rel.keys])))


def _of_group(call: RexAggregate, rel: Aggregate, set_number: str, pipeline: Pipeline) -> str:
    """Code for a call that depends on the group and not on its rows; or nothing."""
    if call.function is LITERAL_AGG:
        return pipeline.value(call.arguments[0])
    if call.function is GROUP_ID:
        return "0"
    if call.function is not GROUPING:
        return ""
    masks = [_left_out(call.arguments, field_set(members)) for members in rel.grouping_sets]
    return f"{pipeline.compiler.bind(masks)}[{set_number if len(masks) > 1 else 0}]"


def _left_out(keys: Sequence[RexNode], members: int) -> int:
    return field_set(bit for bit, key in enumerate(reversed(keys)) if not key.refs & members)
