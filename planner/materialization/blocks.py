"""A query in the form SELECT outputs FROM leaves WHERE terms GROUP BY keys.

Expressions read one wide row, in which the leaves stand side by side. So the order of the joins,
and the places of the filters and projects, make no difference.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from planner.nodes import Aggregate, Filter, Join, JoinKind, Project, RelNode, fields_of
from planner.recursion import Recursive, run
from planner.rewriting.regrouping import calls_over
from rex.calls import conjuncts
from rex.fields import first_fields, input_refs, substitute
from rex.nodes import CORRELATED, FALLIBLE, VOLATILE, WINDOW, RexAggregate, RexInputRef, RexNode

_OPAQUE = VOLATILE | WINDOW | CORRELATED
#: Substituting one Project into the next can double an expression each time.
_MAX_SIZE = 500


class Leaf(NamedTuple):
    """A scan, or any other operator that a block cannot see into."""

    rel: RelNode
    #: Its first field in the wide row.
    start: int
    #: The conditions by which it is left-joined to the leaves before it. None for an inner join.
    on: tuple[RexNode, ...] | None = None
    #: A query's leaf may instead be semi- or anti-joined by them, and then gives no fields.
    kind: JoinKind = "left"

    @property
    def fields(self) -> int:
        return first_fields(self.rel.width) << self.start


class Block(NamedTuple):
    leaves: tuple[Leaf, ...]
    #: In the order in which they are tested, so that each guard stays ahead of what it guards.
    terms: tuple[RexNode, ...]
    #: The outputs; or, if it groups, the keys.
    exprs: tuple[RexNode, ...]
    calls: tuple[RexAggregate, ...] = ()
    grouping: Aggregate | None = None

    @property
    def width(self) -> int:
        return self.leaves[-1].start + self.leaves[-1].rel.width


def block_of(rel: RelNode, opens_tests: bool = False) -> Block:
    """Unless it `opens_tests`, a semi-join or an anti-join is one leaf."""
    flat = _Flattening(opens_tests)
    outputs = run(flat.add(rel.input if isinstance(rel, Aggregate) else rel))
    block = Block(tuple(flat.leaves), tuple(flat.terms), tuple(outputs))
    if not isinstance(rel, Aggregate):
        return block
    keys = tuple([outputs[key] for key in rel.keys])
    return block._replace(exprs=keys, calls=tuple(calls_over(rel.calls, outputs)), grouping=rel)


def paired_fields(paired: Mapping[Leaf, Leaf]) -> dict[int, int]:
    """For each field of these leaves, the same field of the leaf that it is paired with."""
    return {a.start + i: b.start + i for a, b in paired.items() for i in range(a.rel.width)}


def identity(rel: RelNode) -> Project:
    return Project(rel, fields_of(rel), rel.row_type.names)


def is_transparent(rel: RelNode) -> bool:
    """Whether a block can take this operator apart."""
    if any(expr.flags & _OPAQUE for expr in rel.expressions):
        return False
    if isinstance(rel, Join):
        return rel.kind == "inner" or (rel.kind in ("left", "right") and not rel.can_fail)
    return isinstance(rel, Filter | Project)


def is_test(rel: RelNode) -> bool:
    """Whether it is a join for IN or EXISTS that a block can take apart."""
    is_plain = not any(expr.flags & (_OPAQUE | FALLIBLE) for expr in rel.expressions)
    return isinstance(rel, Join) and rel.kind in ("semi", "anti") and is_plain


class _Flattening:
    def __init__(self, opens_tests: bool) -> None:
        self._opens_tests = opens_tests
        self.leaves: list[Leaf] = []
        self.terms: list[RexNode] = []
        self._width = 0

    def add(self, rel: RelNode) -> Recursive[list[RexNode]]:
        """Adds the leaves and terms of an operator, and gives its fields."""
        # A plan that reads each sub-plan twice would otherwise have ever twice as many leaves.
        opens = is_transparent(rel) or (self._opens_tests and is_test(rel))
        if not opens or len(self.leaves) > _MAX_SIZE:
            return self._leaf(rel)
        leaves, terms, width = len(self.leaves), len(self.terms), self._width
        is_mirrored = isinstance(rel, Join) and rel.kind == "right"
        fields: list[RexNode] = yield self.add(rel.inputs[is_mirrored])
        if isinstance(rel, Join) and rel.kind != "inner":
            return self._outer_joined(fields, rel)
        if isinstance(rel, Join):
            fields = fields + (yield self.add(rel.right))
        exprs = [substitute(expr, fields) for expr in rel.expressions]
        if isinstance(rel, Project):
            if all(expr.size <= _MAX_SIZE for expr in exprs):
                return exprs
            del self.leaves[leaves:], self.terms[terms:]
            self._width = width
            return self._leaf(rel)
        self.terms += conjuncts(exprs[0])
        return fields

    def _leaf(self, rel: RelNode) -> list[RexNode]:
        if isinstance(rel, Aggregate):  # So that a view with HAVING fits whatever its names.
            rel = Aggregate(rel.input, rel.keys, rel.calls, (None,) * len(rel.calls), rel.sets)
        self.leaves.append(Leaf(rel, self._width))
        self._width += rel.width
        return list(input_refs(rel.row_type, self._width - rel.width))

    def _outer_joined(self, kept: list[RexNode], join: Join) -> list[RexNode]:
        """Adds the input that may be missing. Its filters become conditions of the join."""

        def beside(own: list[RexNode]) -> list[RexNode]:
            return own + kept if join.kind == "right" else kept + own

        steps, base = [], join.left if join.kind == "right" else join.right
        while _only_picks(base):
            steps.append(base)
            base = base.inputs[0]
        fields, on = self._leaf(base), list[RexNode]()
        for step in reversed(steps):
            exprs = [substitute(expr, fields) for expr in step.expressions]
            if isinstance(step, Filter):
                on += conjuncts(exprs[0])
            else:
                fields = exprs
        on += conjuncts(substitute(join.condition, beside(fields)))
        self.leaves[-1] = self.leaves[-1]._replace(on=tuple(on))
        if is_test(join):
            self.leaves[-1] = self.leaves[-1]._replace(kind=join.kind)
            return kept
        return beside([field.replace(type=field.type.with_nullable(True)) for field in fields])


def _only_picks(rel: RelNode) -> bool:
    if isinstance(rel, Filter):
        return not rel.condition.flags & (_OPAQUE | FALLIBLE)
    return isinstance(rel, Project) and all(isinstance(x, RexInputRef) for x in rel.exprs)
