"""Where a database must not merge a sub-query into its reader. An OFFSET stops it.

Once it has merged them it tests conditions in any order, so a call that may fail would meet the
rows that a plan keeps from it.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner import nodes
from planner.nodes import RelNode
from planner.volcano import Converter
from rex.fields import field_set
from rex.literals import literal
from rex.nodes import FALLIBLE, RexInputRef, RexNode


def _may_fail(expr: RexNode) -> bool:
    return bool(expr.flags & FALLIBLE and expr.refs)


def is_delicate(rel: RelNode) -> bool:
    """Whether it has a condition that may fail."""
    return isinstance(rel, nodes.Filter | nodes.Join) and _may_fail(rel.condition)


def may_be_tied(rel: RelNode, fields: Sequence[int]) -> bool:
    """Whether a database could find that one of these fields equals another, or a constant.

    PostgreSQL before 18 goes on believing so above grouping sets, which make each NULL in turn.
    """
    pending = [(rel, fields)]
    while pending:
        rel, fields = pending.pop()
        if isinstance(rel, nodes.Filter | nodes.Join) and not rel.condition.refs & field_set(
            fields
        ):
            width = rel.inputs[0].width
            sides = [i for i in fields if i < width], [i - width for i in fields if i >= width]
            pending += zip(rel.inputs, sides, strict=False)
        elif isinstance(rel, nodes.Project):
            read = {x.index for i in fields if isinstance(x := rel.exprs[i], RexInputRef)}
            if len(read) < len(fields):
                return True
            pending.append((rel.input, list(read)))
        elif fields and not isinstance(rel, nodes.TableScan | Converter):
            return True
    return False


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
