"""Putting one Aggregate in the place of another."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from planner import construct
from planner.construct.rows import Names
from planner.nodes import Aggregate, RelNode, fields_of
from planner.rewriting.layers import LAYERED, layer
from rex import types
from rex.calls import equals
from rex.fields import field_set, fields_used, positions, substitute
from rex.functions.aggregates import GROUPING, LITERAL_AGG
from rex.literals import null
from rex.nodes import RexAggregate, RexInputRef, RexLiteral, RexNode

Keys = tuple[int, ...]

_PRUNING = attrs.evolve(LAYERED, prune_input_of_aggregate=True)


def aggregated(
    input: RelNode,
    keys: Iterable[int],
    calls: Sequence[RexAggregate] = (),
    names: Names = (),
    sets: Iterable[Iterable[int]] | None = None,
    *,
    prune: bool = False,
) -> RelNode:
    """Groups by fields, or by `sets` of them. The output has `keys` in the order given.

    With `prune`, a Project that is or becomes the input keeps only the columns that are read.
    """
    keys, refs = list(keys), fields_of(input)
    places = positions(keys)
    result, fields = construct.group(
        input,
        [refs[key] for key in keys],
        calls,
        names,
        grouping_sets=[[places[key] for key in members] for members in sets] if sets else None,
        settings=_PRUNING if prune else LAYERED,
    )
    fields += range(result.width - len(calls), result.width)
    return construct.select(result, fields, LAYERED)


def rolled_up(
    rel: Aggregate, input: RelNode, keys: Sequence[int], calls: Sequence[RexAggregate]
) -> RelNode:
    """`rel`'s grouping sets and names, with other calls, over an input that has them in `keys`."""
    moved = dict(zip(rel.keys, keys, strict=True))
    sets = rel.sets and [[moved[key] for key in members] for members in rel.sets]
    return aggregated(input, keys, calls, rel.names, sets)


def for_one_set(rel: Aggregate, members: Keys) -> RelNode:
    """The rows of one of its grouping sets, with NULL for the other keys."""
    calls = zip(rel.calls, rel.names, strict=True)
    named = {x: name for x, name in calls if x.function not in (GROUPING, LITERAL_AGG)}
    part = aggregated(rel.input, members, list(named), list(named.values()))
    results = dict(zip(named, fields_of(part)[len(members) :], strict=True))

    def result(each: RexAggregate) -> RexNode:
        if each.function is GROUPING:
            return RexLiteral(grouping_value(indexes(each.arguments), members), each.type)
        return each.arguments[0] if each.function is LITERAL_AGG else results[each]

    refs = key_refs(part, members)
    keys = [refs.get(key) or null(rel.input.row_type.types[key]) for key in rel.keys]
    return layer(part, [*keys, *map(result, rel.calls)], rel.row_type.names)


def fields_read(rel: Aggregate) -> int:
    """The set of its input's fields that an Aggregate reads."""
    return field_set(rel.keys) | fields_used(rel.calls)


def ignores_duplicates(rel: Aggregate) -> bool:
    """Whether a row that is repeated in its input changes none of its results."""
    return all(each.distinct or each.function.ignores_duplicates for each in rel.calls)


def call_over(each: RexAggregate, exprs: Sequence[RexNode] | Mapping[int, RexNode]) -> RexAggregate:
    """The call, reading `exprs[i]` where it read field `i`."""
    return each.with_operands(tuple(substitute(x, exprs) for x in each.operands))


def calls_over(calls: Iterable[RexAggregate], exprs: Sequence[RexNode]) -> list[RexAggregate]:
    return [call_over(each, exprs) for each in calls]


def key_refs(grouped: RelNode, keys: Sequence[int]) -> dict[int, RexNode]:
    """For each of the fields by which a relation was grouped, the field that holds it now."""
    return dict(zip(keys, fields_of(grouped), strict=False))


def indexes(fields: Iterable[RexNode]) -> Keys:
    """The ordinals of the fields among an Aggregate's operands."""
    return tuple(x.index for x in fields if isinstance(x, RexInputRef))


def grouping_value(keys: Sequence[int], members: Iterable[int]) -> int:
    """What GROUPING of `keys` gives in the rows of one grouping set."""
    present = set(members)
    return sum(1 << bit for bit, key in enumerate(reversed(keys)) if key not in present)


def is_from_set(grouping: RexNode, keys: Sequence[int], members: Iterable[int]) -> RexNode:
    """Whether a row comes from one grouping set, given a field that holds GROUPING of `keys`."""
    return equals(grouping, RexLiteral(grouping_value(keys, members), types.BIGINT))
