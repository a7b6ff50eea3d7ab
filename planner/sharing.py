"""Keeping a sub-plan that is used twice as one node, so that it is computed once."""

from __future__ import annotations

from collections import Counter
from typing import ClassVar

from planner.nodes import Filter, Join, Project, RelNode, TableScan, Values
from rex.interning import node
from rex.nodes import TRUE, VOLATILE, WINDOW

_MAX_CHEAP_DEPTH = 5
_MAX_COPIED = 200


@node
class Shared(RelNode):
    """The rows of `input`, for several readers. No rewrite for one of them looks inside."""

    convention: ClassVar[str] = ""

    input: RelNode


class Fetched(Shared):
    """Rows that have left their source, so that it is given nothing that lies above them."""


class KeyList(Fetched):
    """The distinct keys of a join's small side, on their way to the source of its large side."""


class Converter(RelNode):
    """Carries the rows of its input, unchanged, from one engine to another."""

    convention: ClassVar[str] = ""
    input: RelNode


def is_cheap(rel: RelNode) -> bool:
    """Whether it is a filtered scan or the like, which is better read again than stored."""
    if rel.depth > _MAX_CHEAP_DEPTH or rel.flags & (VOLATILE | WINDOW):
        return False
    while isinstance(rel, Filter | Project):
        rel = rel.input
    return isinstance(rel, TableScan | Values)


def _is_from_clause(rel: RelNode) -> bool:
    """Equal FROM clauses are one node by chance, and each needs its own WHERE pushed into it."""
    match rel:
        case Join():
            return not rel.flags & VOLATILE
        case Project(Join(condition=condition)):
            return condition is TRUE and not rel.flags & (VOLATILE | WINDOW)
    return False


def fenced(plan: RelNode) -> RelNode:
    """The plan with a `Shared` above each sub-plan that must stay one node."""
    operators = plan.walk()
    if sum([len(rel.inputs) for rel in operators]) < len(operators):  # It is a tree.
        return plan
    copied: dict[RelNode, int] = {}
    for rel in operators:
        if _is_from_clause(rel):
            size = 1 + sum(copied.get(input, 1) for input in rel.inputs)
            if size <= _MAX_COPIED:
                copied[rel] = size
    uses = Counter([plan])
    for rel in reversed(operators):
        for input in rel.inputs:
            uses[input] += uses[rel] if rel in copied else 1
    shared = {x for x in operators if uses[x] > 1 and x not in copied and not is_cheap(x)}
    if not shared:
        return plan
    done: dict[RelNode, RelNode] = {}
    for rel in operators:
        rebuilt = rel.with_inputs([done[input] for input in rel.inputs])
        done[rel] = Shared(rebuilt) if rel in shared else rebuilt
    return done[plan]


def unfenced(plan: RelNode) -> RelNode:
    if not plan.holds(Shared):
        return plan
    return plan.transform(lambda rel: rel.input if isinstance(rel, Shared) else rel)
