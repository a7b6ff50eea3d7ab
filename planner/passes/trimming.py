"""Dropping the columns that nobody reads.

One walk down finds what each operator must give to all its readers together, and one walk up
rebuilds it. So a shared operator stays one.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from planner import construct
from planner.conditions import equal_fields, swapped
from planner.construct import Settings
from planner.correlation import rebinder
from planner.metadata.bounds import min_rows
from planner.metadata.dependencies import determines_row
from planner.metadata.needs import fields_needed_by
from planner.nodes import (
    Aggregate,
    AsofJoin,
    Calc,
    Correlate,
    Filter,
    Join,
    Project,
    RelNode,
    Sample,
    Sort,
    TableScan,
    TableSpool,
    Union,
    Values,
    fields_of,
)
from planner.nodes.joins import keeps_right
from planner.sharing import Shared
from rex import types
from rex.fields import field_set, first_fields, map_fields, ordinals, positions
from rex.literals import literal
from rex.nodes import TRUE, RexCorrelVariable, RexFieldAccess, RexNode

#: Merges Projects, whose expressions are simple already.
MERGING = Settings(simplify=False, simplify_values=False)


class _Fence(Shared):
    """Keeps the Project above it from merging with the one below."""


def _without_fence(rel: RelNode) -> RelNode:
    return rel.input if isinstance(rel, _Fence) else rel


class _Trimmed(NamedTuple):
    rel: RelNode
    #: Where each field that is still there went. Fields keep their order.
    places: dict[int, int]

    def moved(self, exprs: Iterable[RexNode]) -> list[RexNode]:
        refs, places = fields_of(self.rel), self.places
        return [map_fields(expr, lambda ref: refs[places[ref.index]]) for expr in exprs]

    def fenced(self) -> _Trimmed:
        return self._replace(rel=_Fence(self.rel))

    def only(self, fields: int) -> _Trimmed:
        if fields.bit_count() == self.rel.width:
            return self
        kept, refs = ordinals(fields), fields_of(self.rel)
        exprs = [refs[self.places[field]] for field in kept]
        return _Trimmed(_project(self.rel, exprs, ()), positions(kept))


def trim_fields(
    plan: RelNode,
    is_edge: Callable[[RelNode], bool] | None = None,
    uncounted: Container[RelNode] = (),
) -> RelNode:
    """Drops unread columns and the joins that only add such columns, and merges Projects.

    The plan must have no sub-queries. An operator that `is_edge` gets its rows from afar, so each
    of its inputs ends in a Project of just what it reads. Nothing counts the rows of the inner
    equi-joins in `uncounted`, so each that is read for only one side becomes a semi-join.
    """
    operators = plan.walk()
    needs = {plan: _all(plan)}
    reads: dict[RelNode, Sequence[int]] = {}
    for rel in reversed(operators):
        if rel in needs:
            reads[rel] = _reads(rel, needs[rel]) if rel.inputs else ()
            for input, fields in zip(rel.inputs, reads[rel], strict=False):
                needs[input] = needs.get(input, 0) | fields
    done: dict[RelNode, _Trimmed] = {}
    edges = set(filter(is_edge, operators)) if is_edge else ()
    for rel in operators:
        if rel in needs:
            inputs = [done[input] for input in rel.inputs[: len(reads[rel])]]
            if rel in edges:
                inputs = [
                    x.only(fields).fenced() for x, fields in zip(inputs, reads[rel], strict=True)
                ]
            done[rel] = _rebuilt(rel, needs[rel], inputs, reads[rel])
            if rel in uncounted:
                done[rel] = _semi_join(done[rel], needs[rel])
    trimmed = done[plan].only(needs[plan]).rel
    return trimmed.transform(_without_fence) if edges else trimmed


def adds_only_columns(join: Join) -> bool:
    """Whether a join gives each left row exactly once."""
    if join.kind == "left_mark":
        return True
    if join.kind == "inner" and join.condition is TRUE:
        return min_rows(join.right) == 1 == join.right.max_rows
    return join.kind == "left" and determines_row(
        join.right, field_set(right for _, right in equal_fields(join))
    )


def _all(rel: RelNode) -> int:
    return first_fields(rel.width)


def _reads(rel: RelNode, needed: int) -> Sequence[int]:
    """The fields that `rel` reads of each input, to give those `needed`. Idle inputs have none."""
    match rel:
        case Shared():
            return [needed]
        case Union(operands, True):
            return [needed or _all(rel) & 1] * len(operands)
        case Join(left) if not needed >> left.width and adds_only_columns(rel):
            return [needed]
        case Calc() | TableSpool():  # They are kept as they are.
            return [_all(rel.input)]
    return fields_needed_by(rel, needed)


def _rebuilt(rel: RelNode, needed: int, inputs: list[_Trimmed], reads: Sequence[int]) -> _Trimmed:
    match rel:
        case TableScan():
            return _Trimmed(rel, positions(range(rel.width)))
        case Project(_, exprs, names):
            kept = ordinals(needed)
            moved = inputs[0].moved([exprs[i] for i in kept])
            return _Trimmed(
                _project(inputs[0].rel, moved, [names[i] for i in kept]), positions(kept)
            )
        case Filter(_, condition):
            return _Trimmed(
                Filter(inputs[0].rel, inputs[0].moved([condition])[0]), inputs[0].places
            )
        case Sort(_, order):
            input, places = inputs[0].only(reads[0])
            order = tuple(key.replace(index=places[key.index]) for key in order)
            return _Trimmed(rel.replace(input=input, order=order), places)
        case Sample() | Shared():
            input, places = inputs[0].only(needed)
            return _Trimmed(rel.with_inputs([input]), places)
        case Aggregate():
            return _aggregate(rel, needed, inputs[0].only(reads[0]) if reads[0] else inputs[0])
        case Union(all=True):
            operands = [input.only(reads[0]).rel for input in inputs]
            return _Trimmed(rel.with_inputs(operands), positions(ordinals(reads[0])))
        case Join() if len(inputs) == 1:
            return inputs[0]
        case Join() | AsofJoin() | Correlate():
            # Between joins a Project would only be in the way of their reordering.
            left, right = (
                input if isinstance(input.rel, Join) else input.only(fields)
                for input, fields in zip(inputs, reads, strict=True)
            )
            return _join(rel, left, right)
        case Values(type, rows) if 0 < needed != _all(rel):
            kept = ordinals(needed)
            type = types.row_of((type.names[i] for i in kept), (type.types[i] for i in kept))
            rows = tuple(tuple(row[i] for i in kept) for row in rows)
            return _Trimmed(Values(type, rows), positions(kept))
    # Other operators may name their fields after their inputs'.
    whole = (x.only(fields).rel for x, fields in zip(inputs, reads, strict=True))
    named = map(construct.rename, whole, (input.row_type.names for input in rel.inputs))
    return _Trimmed(rel.with_inputs(named), positions(range(rel.width)))


def _project(input: RelNode, exprs: Sequence[RexNode], names: Sequence[str]) -> RelNode:
    if not exprs:  # SQL has no rows without columns.
        exprs, names = [literal(0)], ["DUMMY"]
    return construct.project(input, exprs, names, settings=MERGING)


def _aggregate(rel: Aggregate, needed: int, input: _Trimmed) -> _Trimmed:
    count = len(rel.keys)
    kept = ordinals(needed >> count)
    if not count and not kept:
        return _Trimmed(construct.ONE_ROW, {})
    keys, *sets = (tuple(input.places[x] for x in each) for each in (rel.keys, *(rel.sets or ())))
    trimmed = rel.replace(
        input=input.rel,
        keys=keys,
        calls=tuple(input.moved(rel.calls[i] for i in kept)),
        names=tuple(rel.names[i] for i in kept),
        sets=tuple(sets) or None,
    )
    return _Trimmed(trimmed, positions([*range(count), *(count + i for i in kept)]))


def _join(rel: Join | AsofJoin | Correlate, left: _Trimmed, right: _Trimmed) -> _Trimmed:
    old_width, width = rel.left.width, left.rel.width
    both = left.places | {old_width + old: width + new for old, new in right.places.items()}
    joined: RelNode
    if isinstance(rel, Correlate):
        row = RexCorrelVariable(rel.variable, left.rel.row_type)
        moved = rebinder(row.id, lambda x: RexFieldAccess(row, both[x.index])).plan(right.rel)
        joined = construct.correlate(left.rel, moved, rel.kind, row.id)
    else:
        lefts, rights = construct.join_fields(left.rel, right.rel)
        refs = lefts + rights
        exprs = (map_fields(x, lambda ref: refs[both[ref.index]]) for x in rel.expressions)
        joined = type(rel)(left.rel, right.rel, *exprs, rel.kind)  # type: ignore[arg-type, call-arg]
    if keeps_right(rel.kind):
        return _Trimmed(joined, both)
    return _Trimmed(joined, left.places | ({old_width: width} if rel.kind == "left_mark" else {}))


def _semi_join(inner: _Trimmed, needed: int) -> _Trimmed:
    """The semi-join that gives the `needed` fields, if they are all of one side."""
    join, places = inner
    assert isinstance(join, Join)  # An inner join that has a condition is never dropped.
    is_right = [places[field] >= join.left.width for field in ordinals(needed)]
    if any(is_right):
        if not all(is_right):
            return inner
        join, moved = swapped(join)
        places = {old: moved[new] for old, new in places.items()}
    kept = {old: new for old, new in places.items() if new < join.left.width}
    return _Trimmed(join.replace(kind="semi"), kept)
