"""Keeping a call that may fail from the rows that a plan keeps from it.

A database merges sub-queries and then tests conditions in any order, but stops at an OFFSET.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner import nodes
from planner.nodes import RelNode
from planner.volcano import Converter
from rex.literals import literal
from rex.nodes import FALLIBLE, RexInputRef, RexNode


def _may_fail(expr: RexNode) -> bool:
    return bool(expr.flags & FALLIBLE and expr.refs)


def is_delicate(rel: RelNode) -> bool:
    """Whether it has a condition that may fail."""
    return isinstance(rel, nodes.Filter | nodes.Join) and _may_fail(rel.condition)


def with_fences(operators: Sequence[RelNode]) -> RelNode:
    """The plan whose operators these are, inputs first, with OFFSET 0 where one is needed."""
    done: dict[RelNode, RelNode] = {}
    #: The fields of each operator whose text, once merged, may fail.
    hazards: dict[RelNode, set[int]] = {}
    for rel in operators:
        if isinstance(rel, Converter):
            done[rel], hazards[rel] = rel, set()
            continue
        inputs, passed = list[RelNode](), set[int]()
        for input in rel.inputs:
            if (is_delicate(rel) and not _is_bare(input)) or _would_move(rel, hazards[input]):
                inputs.append(nodes.Sort(done[input], (), literal(0)))
            else:
                inputs.append(done[input])
                passed = hazards[input]
        done[rel], hazards[rel] = rel.with_inputs(inputs), _hazards(rel, passed)
    return done[operators[-1]]


def _is_bare(rel: RelNode) -> bool:
    while isinstance(rel, nodes.Project) and all(isinstance(x, RexInputRef) for x in rel.exprs):
        rel = rel.input
    return isinstance(rel, nodes.TableScan | Converter)


def _would_move(reader: RelNode, hazards: set[int]) -> bool:
    """Whether a condition on those fields could come to be tested below the reader."""
    if isinstance(reader, nodes.Aggregate):
        return not hazards.isdisjoint(reader.keys)
    return bool(hazards) and not isinstance(reader, nodes.Project | nodes.Sort)


def _hazards(rel: RelNode, below: set[int]) -> set[int]:
    if not isinstance(rel, nodes.Project):
        return below if isinstance(rel, nodes.Sort) else set()
    return {
        i
        for i, expr in enumerate(rel.exprs)
        if _may_fail(expr) or any(expr.refs >> field & 1 for field in below)
    }
