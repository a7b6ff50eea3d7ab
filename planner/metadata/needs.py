"""Which fields of its inputs an operator must be given."""

from __future__ import annotations

from collections.abc import Sequence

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
    TableSpool,
    Union,
)
from planner.nodes.joins import keeps_right
from rex.fields import field_set, fields_used, first_fields, ordinals


def needed_fields(operators: Sequence[RelNode]) -> dict[RelNode, int]:
    """The fields of each operator that something reads. Inputs come first, and the root last."""
    needed = dict.fromkeys(operators, 0)
    needed[operators[-1]] = first_fields(operators[-1].width)
    for rel in [rel for rel in reversed(operators) if rel.inputs]:
        for input, read in zip(rel.inputs, fields_needed_by(rel, needed[rel]), strict=True):
            needed[input] = needed.get(input, 0) | read
    return needed


def fields_needed_by(rel: RelNode, needed: int) -> list[int]:
    """The fields of each input that it takes to give the `needed` ones."""
    match rel:
        case Calc(_, exprs, _, condition):
            return [fields_used([exprs[field] for field in ordinals(needed)]) | condition.refs]
        case Project(_, exprs):
            return [fields_used([exprs[field] for field in ordinals(needed)])]
        case Filter(_, condition):
            return [needed | condition.refs]
        case Join() | AsofJoin() | Correlate():
            left = first_fields(rel.left.width)
            read = needed if keeps_right(rel.kind) else needed & left
            read |= fields_used(rel.expressions)
            if isinstance(rel, Correlate):
                read |= field_set(rel.required)
            return [read & left, read >> rel.left.width]
        case Aggregate(_, keys, calls):
            return [field_set(keys) | fields_used(calls[i] for i in ordinals(needed >> len(keys)))]
        case Sort(_, order):
            return [needed | field_set(key.index for key in order)]
        case Sample() | TableSpool() | Union(all=True):
            return [needed] * len(rel.inputs)
    return [first_fields(input.width) for input in rel.inputs]
