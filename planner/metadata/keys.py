"""Proven keys: sets of fields on which no two rows agree, with NULL counting as a value."""

from __future__ import annotations

from collections.abc import Iterable

from planner.conditions import equal_fields
from planner.metadata.bounds import max_rows
from planner.metadata.facts import fact
from planner.nodes import (
    Aggregate,
    Calc,
    Correlate,
    Exchange,
    Filter,
    Intersect,
    Join,
    Minus,
    Project,
    RelNode,
    Sample,
    SetOp,
    Sort,
    TableScan,
    Values,
)
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.sharing import Shared
from rex.fields import field_set, first_fields, moved_fields, ordinals, positions
from rex.nodes import RexInputRef
from rex.values import comparison_key

_MAX_KEYS = 8


def is_unique(rel: RelNode, fields: int) -> bool:
    """Whether no two rows agree on this set of fields."""
    if isinstance(rel, Values):
        return _values_differ(rel, fields)
    return any(key & ~fields == 0 for key in unique_keys(rel))


@fact
def unique_keys(rel: RelNode) -> tuple[int, ...]:
    """Some smallest keys, each a set of fields. The empty set means at most one row."""
    if max_rows(rel) <= 1:
        return (0,)
    if len(keys := set(_keys(rel))) < 2:
        return tuple(keys)
    smallest: list[int] = []
    for key in sorted(sorted(keys), key=int.bit_count):
        if not any(other & ~key == 0 for other in smallest):
            smallest.append(key)
    return tuple(smallest[:_MAX_KEYS])


def _keys(rel: RelNode) -> Iterable[int]:
    match rel:
        case TableScan(table):
            return map(field_set, table.keys)
        case Values():
            candidates = [
                *(1 << i for i in range(min(rel.width, _MAX_KEYS))),
                first_fields(rel.width),
            ]
            return [fields for fields in candidates if _values_differ(rel, fields)]
        case Filter(source) | Sort(source) | Sample(source) | Exchange(source) | Shared(source):
            return unique_keys(source)
        case Project(source, exprs) | Calc(source, exprs) if unique_keys(source):
            refs = reversed(list(enumerate(exprs)))
            return _moved(source, {x.index: i for i, x in refs if isinstance(x, RexInputRef)})
        case Aggregate(source, keys, sets=None):
            return [first_fields(len(keys)), *_moved(source, positions(keys))]
        case SetOp(all=False):
            return [first_fields(rel.width)]
        case Intersect(operands) | Minus(operands) if operands[0].row_type.is_like(rel.row_type):
            return unique_keys(operands[0])
        case Join(left, kind=kind) | Correlate(left, kind=kind) if not keeps_right(kind):
            return unique_keys(left)
        case Join():
            return _join_keys(rel)
        case Correlate(left, right) if max_rows(right) <= 1:
            return unique_keys(left)
    return ()


def _moved(source: RelNode, places: dict[int, int]) -> list[int]:
    kept = field_set(places)
    return [moved_fields(key, places) for key in unique_keys(source) if key & ~kept == 0]


def _join_keys(join: Join) -> list[int]:
    if join.kind == "full":  # A left row of NULLs and a right one could each lack a match.
        return []
    lefts = unique_keys(join.left)
    rights = [key << join.left.width for key in unique_keys(join.right)]
    keys = [a | b for a in lefts for b in rights]
    if lefts or rights:
        pairs = equal_fields(join)
        if not pads_left(join.kind) and is_unique(join.right, field_set(b for _, b in pairs)):
            keys += lefts
        if not pads_right(join.kind) and is_unique(join.left, field_set(a for a, _ in pairs)):
            keys += rights
    return keys


def _values_differ(values: Values, fields: int) -> bool:
    kept = ordinals(fields)
    keys = [comparison_key(values.type.types[i]) for i in kept]
    rows = {
        tuple(
            key(value) if key and (value := row[i].value) is not None else row[i].value
            for i, key in zip(kept, keys, strict=True)
        )
        for row in values.rows
    }
    return len(rows) == len(values.rows)
