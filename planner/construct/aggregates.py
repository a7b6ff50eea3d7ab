"""The constructor of Aggregate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from planner.construct import rows, sets
from planner.construct.columns import Columns
from planner.construct.settings import STANDARD, Settings
from planner.metadata.keys import is_unique
from planner.names import unique_names
from planner.nodes import Aggregate, Project, RelNode, Union, fields_of
from rex import types
from rex.calls import aggregate_call, call, in_groups
from rex.errors import ProgrammingError
from rex.fields import field_set, fields_used, ordinals, positions, remap
from rex.functions.aggregates import COUNT, GROUP_ID, GROUPING, LITERAL_AGG
from rex.literals import null
from rex.nodes import (
    AGGREGATE,
    TRUE,
    WINDOW,
    RexAggregate,
    RexInputRef,
    RexLiteral,
    RexNode,
    flags_of,
)

MAX_GROUPING_SETS = 4096
Keys = tuple[int, ...]


class Grouped(NamedTuple):
    """An aggregation, and the field of its output that holds each key that was asked for."""

    rel: RelNode
    key_fields: list[int]


def group(
    input: RelNode,
    keys: Sequence[RexNode],
    calls: Sequence[RexAggregate] = (),
    names: rows.Names = (),
    *,
    key_names: rows.Names = (),
    grouping_sets: Sequence[Iterable[int]] | None = None,
    variable: int | None = None,
    settings: Settings = STANDARD,
) -> Grouped:
    """Groups by expressions. The output has the keys, in the input's order, then the calls.

    Each of `grouping_sets` lists positions in `keys`.
    """
    if flags_of([*keys, *[x for each in calls for x in each.operands]]) & (AGGREGATE | WINDOW):
        hint = "compute the inner one as a column in an earlier step"
        raise ProgrammingError("cannot group or aggregate an aggregate or window call", hint)
    columns = Columns(input)
    key_fields = [ref.index for ref in map(columns.ref, keys, key_names or [None] * len(keys))]
    calls = [_over_fields(each, columns, settings) for each in calls]
    input = columns.relation(variable, settings)
    is_plain = not calls and grouping_sets is None
    if (
        is_plain
        and keys
        and not settings.aggregate_unique
        and is_unique(input, field_set(key_fields))
    ):
        places = positions(sorted(set(key_fields)))
        return Grouped(
            rows.select(input, places, settings), [places[field] for field in key_fields]
        )
    if is_plain and not keys and settings.prevent_empty_field_list:
        return Grouped(rows.values(types.row_of(["dummy"], [types.BOOLEAN]), [[TRUE]]), [])
    if (
        settings.prune_input_of_aggregate
        and isinstance(input, Project)
        and not rows.is_volatile(input)
    ):
        kept = positions(ordinals(field_set(key_fields) | fields_used(calls)))
        input = _pruned(input, list(kept))
        key_fields = [kept[field] for field in key_fields]
        calls = [each.with_operands(tuple(remap(x, kept) for x in each.operands)) for each in calls]
    all_keys = tuple(sorted(set(key_fields)))
    wanted = [all_keys]
    if grouping_sets is not None:
        wanted = [tuple(sorted({key_fields[i] for i in members})) for members in grouping_sets]
    rel = _aggregate(input, all_keys, wanted, calls, names or [None] * len(calls), settings)
    places = positions(all_keys)
    return Grouped(rel, [places[field] for field in key_fields])


def aggregate(
    input: RelNode,
    keys: Iterable[int],
    calls: Sequence[RexAggregate] = (),
    names: rows.Names = (),
    settings: Settings = STANDARD,
) -> RelNode:
    """Groups by fields."""
    refs = fields_of(input)
    return group(input, [refs[key] for key in keys], calls, names, settings=settings).rel


def distinct(input: RelNode, settings: Settings = STANDARD) -> RelNode:
    return aggregate(input, range(input.width), settings=settings)


def _over_fields(each: RexAggregate, columns: Columns, settings: Settings) -> RexAggregate:
    if each.function is LITERAL_AGG:
        return each
    if each.function is COUNT and each.arguments and not each.distinct and settings.count_rows:
        each = each.replace(arguments=tuple(x for x in each.arguments if x.type.nullable))
    fields = tuple(map(columns.ref, each.operands))
    return each if fields == each.operands else each.with_operands(fields)


def _pruned(input: Project, kept: Sequence[int]) -> RelNode:
    if not kept:
        return input.input
    exprs, names = (tuple(items[i] for i in kept) for items in (input.exprs, input.names))
    return input.replace(exprs=exprs, names=names)


def _aggregate(
    input: RelNode,
    keys: Keys,
    wanted: Sequence[Keys],
    calls: Sequence[RexAggregate],
    names: rows.Names,
    settings: Settings,
) -> RelNode:
    """A grouping set that is wanted twice gives its rows twice, from a second Aggregate."""
    if not 0 < len(wanted) <= MAX_GROUPING_SETS:
        raise ProgrammingError(f"there must be 1 to {MAX_GROUPING_SETS} grouping sets")
    for each in calls:
        if each.function is GROUPING and each.refs & ~field_set(keys):
            raise ProgrammingError("the arguments of GROUPING must be group keys")
    calls = [_fitted(each, input, wanted, settings) for each in calls]
    if wanted == [keys] and len(set(calls)) == len(calls) and not any(map(_is_of_group, calls)):
        return Aggregate(input, keys, tuple(calls), tuple(names), None, settings.unnamed)
    if len(wanted) == 1:
        return _round(input, keys, wanted, calls, names, 0, settings)
    repeats = Counter(sorted(wanted, key=lambda members: (*members, input.width)))
    rounds = [
        _round(input, keys, [s for s in repeats if repeats[s] > n], calls, names, n, settings)
        for n in range(max(repeats.values()))
    ]
    return sets.set_operation(Union, rounds, True, settings)


def _is_of_group(each: RexAggregate) -> bool:
    return each.function is GROUP_ID or each.function is GROUPING


def _fitted(
    each: RexAggregate, input: RelNode, wanted: Sequence[Keys], settings: Settings
) -> RexAggregate:
    """The call, now that its groups are known: one with keys is never empty."""
    if each.distinct and settings.remove_redundant_distinct:
        arguments = fields_used(each.arguments)
        each = each.replace(
            distinct=not all(is_unique(input, field_set(s) | arguments) for s in wanted)
        )
    return in_groups(each, () in wanted)


def _round(
    input: RelNode,
    keys: Keys,
    wanted: Sequence[Keys],
    calls: Sequence[RexAggregate],
    names: rows.Names,
    group_id: int,
    settings: Settings,
) -> RelNode:
    """One Aggregate over distinct sets, and a Project for what it need not or cannot compute."""
    own_keys = positions(sorted(set[int]().union(*wanted)))
    computed: list[tuple[RexAggregate, str | None]] = []
    known: dict[RexAggregate, RexNode] = {}

    def output(each: RexAggregate, name: str | None = None) -> RexNode:
        if each.function is GROUP_ID:
            return RexLiteral(group_id, types.BIGINT)
        if each.function is GROUPING and each.refs & ~field_set(own_keys):
            total: RexNode = RexLiteral(0, types.BIGINT)
            for key in each.arguments:
                is_own = key.refs & field_set(own_keys)
                bit = (
                    output(aggregate_call(GROUPING, key)) if is_own else RexLiteral(1, types.BIGINT)
                )
                total = call("+", call("+", total, total), bit)
            return total
        if each not in known or not settings.dedup_aggregate_calls:
            known[each] = RexInputRef(len(own_keys) + len(computed), each.type)
            computed.append((each, name))
        return known[each]

    results = list(map(output, calls, names))
    rel = Aggregate(
        input,
        tuple(own_keys),
        tuple(each for each, _ in computed),
        tuple(name for _, name in computed),
        tuple(wanted) if len(wanted) > 1 else None,
        settings.unnamed,
    )
    refs, row = fields_of(rel), input.row_type
    exprs = [refs[own_keys[k]] if k in own_keys else null(row.types[k]) for k in keys] + results
    if tuple(exprs) == refs:
        return rel
    all_names = unique_names([*(row.names[key] for key in keys), *names], settings.unnamed, "_")
    return rows.project(rel, exprs, all_names, settings=settings)
