"""Grouping the inputs of a join before they are joined."""

from __future__ import annotations

from typing import NamedTuple

from planner import construct
from planner.conditions import join_key
from planner.matching import rule
from planner.metadata.dependencies import determined, determines_row
from planner.nodes import Aggregate, Join, RelNode, fields_of
from planner.nodes.joins import keeps_right
from planner.rewriting import partials
from planner.rewriting.layers import layer
from planner.rewriting.regrouping import aggregated, call_over
from planner.rules.join_sides import by_side, rejoined
from rex.calls import aggregate_call, call, conjuncts
from rex.casts import cast_exactly
from rex.fields import field_set, input_refs, ordinals
from rex.functions.aggregates import COUNT, SUM, SUM0
from rex.nodes import RexAggregate, RexInputRef, RexNode


class _Side(NamedTuple):
    """An input of the join, with one row for each value of the fields that must stay."""

    rel: RelNode
    #: For the calls that need something of this side: the field that has it.
    factors: dict[RexAggregate, int]
    was_unique: bool


def _is_additive(each: RexAggregate) -> bool:
    return each.function in (COUNT, SUM, SUM0)


def _value_of_row(each: RexAggregate) -> RexNode:
    """What one row adds to a call."""
    is_count = each.function is COUNT
    return (partials.of_one_row(each) if is_count else None) or each.arguments[0]


def _side(rel: Aggregate, input: RelNode, start: int, keys: list[int]) -> _Side:
    """Reduces the input whose fields begin at `start`. `keys` are its own ordinals."""
    refs = dict(enumerate(fields_of(input), start))
    own = {
        each: partials.partial(call_over(each, refs))
        for each in rel.calls
        if not each.refs & ~field_set(refs)
    }
    if determines_row(input, field_set(keys)):
        values = {each: _value_of_row(own[each]) for each in own if each.arguments}
        exprs = list(dict.fromkeys([*(fields_of(input)[key] for key in keys), *values.values()]))
        return _Side(layer(input, exprs), {x: exprs.index(values[x]) for x in values}, True)
    names: dict[RexAggregate, str | None] = {}
    factors = {}
    for each, name in zip(rel.calls, rel.names, strict=True):
        if each in own or _is_additive(each):
            below = own.get(each) or aggregate_call(COUNT)
            names.setdefault(below, name if each in own else None)
            factors[each] = len(keys) + list(names).index(below)
    return _Side(aggregated(input, keys, list(names), list(names.values())), factors, False)


def _transposed(rel: Aggregate) -> RelNode | None:
    join = rel.input
    assert isinstance(join, Join)
    # A padded row has no partial result, though COUNT(*) must count it.
    if rel.sets or not keeps_right(join.kind) or (rel.calls and join.kind != "inner"):
        return None
    width = join.left.width
    for each in rel.calls:
        is_split = all(by_side(join, each.refs))
        repeats = _is_additive(each) or each.function.ignores_duplicates
        if is_split or each.filter or not (repeats and partials.combiner(each)):
            return None
        # A partial sum must not overflow for a group that the join would have dropped.
        if partials.may_overflow(partials.partial(each)):
            return None
    if not all(join_key(term, width) for term in conjuncts(join.condition)):
        return None
    kept = field_set(rel.keys) | join.condition.refs
    left_keys, right_keys = map(ordinals, by_side(join, kept))
    # Grouping by nothing would make a row of an empty input.
    if not left_keys or not right_keys:
        return None
    left, right = _side(rel, join.left, 0, left_keys), _side(rel, join.right, width, right_keys)
    if left.was_unique and right.was_unique:  # Nothing is gained, and this may be its own result.
        return None
    joined, places = rejoined(join, left.rel, left_keys, right.rel, right_keys)
    keys = [places[key] for key in rel.keys]
    is_final = join.kind != "full" and not kept & ~determined(join, field_set(rel.keys))
    products, calls = _multiplied(rel, joined, left, right, is_final)
    if not (is_final and keys):
        return aggregated(products, keys, calls, rel.names, prune=products is not joined)
    results = filter(None, map(partials.of_one_row, calls))
    return construct.project(products, [*(fields_of(products)[key] for key in keys), *results])


def _multiplied(
    rel: Aggregate, joined: Join, left: _Side, right: _Side, is_final: bool
) -> tuple[RelNode, list[RexAggregate]]:
    """The joined rows with each one's share of each call, and the calls that add those up."""
    sides = (left, fields_of(left.rel)), (right, input_refs(right.rel.row_type, left.rel.width))
    columns: list[RexNode] = list(fields_of(joined))
    calls = []
    for each in rel.calls:
        share: RexNode
        share, *other = (refs[side.factors[each]] for side, refs in sides if each in side.factors)
        if other:
            product = call("*", share, *other)
            # A share may be out of the range of the sum, unless it is the only one.
            type = each.type if is_final else partials.partial(each).type
            share = cast_exactly(
                product, type.with_nullable(type.nullable or product.type.nullable)
            )
        if share not in columns:
            columns.append(share)
        calls.append(partials.combined(each, RexInputRef(columns.index(share), share.type)))
    return layer(joined, columns), calls


@rule(Aggregate, Join)
def aggregate_join_transpose(rel: Aggregate) -> RelNode | None:
    """Distinct(R ⋈ S, keys) = Distinct(Distinct(R) ⋈ Distinct(S), keys), for an equi-join

    Each side keeps the fields that the keys and the condition read. Where the keys determine
    all of those, the joined rows are distinct already.

    >>> show("SELECT DISTINCT sal FROM emp JOIN sale ON sal = price", "AGGREGATE_PROJECT_MERGE")
    Project(sal=[$0])
      Join(condition=[=($0, $1)], joinType=[inner])
        Aggregate(group=[{3}])
          Scan(emp)
        Aggregate(group=[{2}])
          Scan(sale)
    """
    return None if rel.calls else _transposed(rel)


@rule(Aggregate, Join)
def aggregate_join_transpose_extended(rel: Aggregate) -> RelNode | None:
    """As AGGREGATE_JOIN_TRANSPOSE, for an Aggregate that has calls.

    A sum or count from one side is multiplied by the count of the other.

    >>> show("SELECT SUM(qty) AS n FROM emp JOIN sale ON sal = price")
    Aggregate(group=[{}], n=[SUM($0)])
      Project($f4=[CAST(*($1, $3)):BIGINT])
        Join(condition=[=($0, $2)], joinType=[inner])
          Aggregate(group=[{3}], agg#0=[COUNT()])
            Scan(emp)
          Aggregate(group=[{2}], n=[SUM($1)])
            Scan(sale)
    """
    return _transposed(rel)
