"""A tree of joins taken apart: the relations that it joins, and the conditions between them.

Every field of every relation has a number of its own here, and conditions read those numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import attrs

from planner.conditions import compares_as_is, join_key, swapped
from planner.nodes import Filter, Join, JoinKind, Project, RelNode
from planner.recursion import Recursive
from rex.calls import conjuncts, is_call
from rex.fields import are_fields, field_set, fields_used, first_fields, ordinals, remap
from rex.functions.comparison import EQUALS
from rex.nodes import FALLIBLE, VOLATILE, RexNode

_MAX_STEPS_BETWEEN_JOINS = 3


@attrs.define
class Leaf:
    """One of the relations that are joined.

    The right input of a left, semi, anti or mark join is *attached*: it can be joined, by its own
    `kind` and `on`, to any relation that has the fields that it `needs`.
    """

    rel: RelNode
    fields: list[int]
    #: One more number, which stands for the leaf itself, and for the mark of a mark join.
    own: int
    kind: JoinKind = "inner"
    on: list[RexNode] = attrs.field(factory=list)
    needs: int = 0
    #: The set of all its numbers.
    members: int = 0

    @property
    def output(self) -> list[int]:
        """The fields that joining it adds."""
        added = {"semi": [], "anti": [], "left_mark": [self.own]}
        return added.get(self.kind, self.fields)


class Condition(NamedTuple):
    term: RexNode
    #: The fields that must be there first. For a term that can fail, all that were before.
    needs: int
    #: It can fail, and so must not be evaluated as a key, ahead of the join's other terms.
    is_late: bool


class Part(NamedTuple):
    """A sub-tree: the numbers of its output fields, and the set of all the numbers in it."""

    fields: list[int]
    members: int


def is_join_tree(rel: RelNode) -> bool:
    """Whether it is a join that may move, perhaps under a few filters and choices of columns."""
    for _ in range(_MAX_STEPS_BETWEEN_JOINS + 1 if rel.holds(Join) else 0):
        match rel:
            case Join(condition=condition, kind=kind):
                return kind != "full" and not condition.flags & VOLATILE
            case Filter(source, condition) if not condition.flags & VOLATILE:
                rel = source
            case Project(source, exprs) if are_fields(exprs):
                rel = source
            case _:
                break
    return False


class JoinGraph:
    """`prepare` gives what a leaf with joins of its own is to become."""

    def __init__(self, prepare: Callable[[RelNode], Recursive[RelNode]]) -> None:
        self._prepare = prepare
        self._count = 0
        self.leaves: list[Leaf] = []
        self.conditions: list[Condition] = []
        #: Sets of fields that inner joins make equal. Any two of a set can serve as a key.
        self.classes: list[int] = []
        self._attached = 0

    def add(self, rel: RelNode) -> Recursive[Part]:
        if not is_join_tree(rel):
            leaf = yield self._add_leaf(rel)
            return Part(leaf.fields, leaf.members)
        if isinstance(rel, Join) and rel.kind == "right":
            mirrored, places = swapped(rel)
            part = yield self.add(mirrored)
            return Part([part.fields[place] for place in places], part.members)
        part = yield self.add(rel.inputs[0])
        match rel:
            case Project(_, exprs):
                return Part([part.fields[x.refs.bit_length() - 1] for x in exprs], part.members)
            case Join(left, right, condition, "inner"):
                other = yield self.add(right)
                part = Part(part.fields + other.fields, part.members | other.members)
                for term in conjuncts(condition):
                    self._add_condition(term, part, left.width)
            case Join(_, right, condition, kind):
                leaf = yield self._add_leaf(right)
                leaf.kind, self._attached = kind, self._attached | leaf.members
                leaf.on = conjuncts(remap(condition, part.fields + leaf.fields))
                is_guarded = condition.flags & FALLIBLE
                leaf.needs = part.members if is_guarded else fields_used(leaf.on) & ~leaf.members
                return Part(part.fields + leaf.output, part.members | leaf.members)
            case Filter(_, condition):
                for term in conjuncts(condition):
                    self._add_condition(term, part, 0)
        return part  # type: ignore[no-any-return]

    def _add_leaf(self, rel: RelNode) -> Recursive[Leaf]:
        if rel.holds(Join):
            rel = yield self._prepare(rel)
        *fields, own = range(self._count, self._count + rel.width + 1)
        members, self._count = first_fields(rel.width + 1) << self._count, own + 1
        self.leaves.append(Leaf(rel, fields, own, members=members))
        return self.leaves[-1]

    def _add_condition(self, term: RexNode, part: Part, left_width: int) -> None:
        """`left_width` is that of the join whose condition has the term, or else 0."""
        read = field_set(map(part.fields.__getitem__, ordinals(term.refs)))
        if _equates_fields(term) and read.bit_count() == 2 and not read & self._attached:
            touched = [each for each in self.classes if each & read]
            self.classes = [each for each in self.classes if not each & read]
            self.classes.append(sum(touched) | read)
        else:
            is_late = bool(term.flags & FALLIBLE) and not join_key(term, left_width)
            needs = part.members if is_late or not read else read
            self.conditions.append(Condition(remap(term, part.fields), needs, is_late))


def _equates_fields(term: RexNode) -> bool:
    return is_call(term, EQUALS) and term.size == 3 and compares_as_is(*term.operands)
