"""Grouping before a union, after one, and as one."""

from __future__ import annotations

from collections.abc import Container

from planner import construct
from planner.matching import rule
from planner.metadata.dependencies import determines_row
from planner.nodes import Aggregate, RelNode, Union, fields_of
from planner.rewriting import partials
from planner.rewriting.layers import LAYERED
from planner.rewriting.regrouping import (
    aggregated,
    call_over,
    for_one_set,
    rolled_up,
)
from rex.fields import field_set
from rex.nodes import VOLATILE


@rule(Aggregate, Union)
def aggregate_union_transpose(rel: Aggregate) -> RelNode | None:
    """Aggregate(R ⊎ S) = Aggregate(Aggregate(R) ⊎ Aggregate(S)), combining partial results

    >>> show("SELECT COUNT(*) AS n FROM (SELECT * FROM sale UNION ALL SELECT * FROM sale)")
    Aggregate(group=[{}], n=[$SUM0($0)])
      Union(all=[true])
        Aggregate(group=[{}], n=[COUNT()])
          Scan(sale)
        Aggregate(group=[{}], n=[COUNT()])
          Scan(sale)
    """
    union = rel.input
    assert isinstance(union, Union)
    if not union.all or not all(map(partials.combiner, rel.calls)):
        return None
    # Nothing would be gained, and this may be its own result.
    if all(determines_row(operand, field_set(rel.keys)) for operand in union.operands):
        return None
    parts = []
    for operand in union.operands:
        operand = construct.cast_columns(operand, union.row_type.types, LAYERED)
        calls = [partials.partial(call_over(each, fields_of(operand))) for each in rel.calls]
        parts.append(aggregated(operand, rel.keys, calls, rel.names))
    united, count = Union(tuple(parts), True), len(rel.keys)
    calls = list(map(partials.combined, rel.calls, fields_of(united)[count:]))
    return rolled_up(rel, united, range(count), calls)


def _without_inner_distinct(rel: Aggregate, places: Container[int]) -> RelNode | None:
    union = rel.input
    assert isinstance(union, Union)
    if rel.calls or not union.all:
        return None

    def with_duplicates(operand: RelNode) -> RelNode:
        match operand:
            # Grouping by nothing does more than drop duplicates: it makes a row of none.
            case Aggregate(source, keys, calls=(), sets=None) if keys:
                return construct.select(source, keys, LAYERED)
        return operand

    operands = (with_duplicates(x) if i in places else x for i, x in enumerate(union.operands))
    return rel.with_inputs([union.with_inputs(operands)])


@rule(Aggregate, Union)
def aggregate_union_aggregate(rel: Aggregate) -> RelNode | None:
    """Distinct(Distinct(R) ⊎ Distinct(S)) = Distinct(R ⊎ S)

    >>> show(
    ...     "SELECT DISTINCT * FROM"
    ...     " (SELECT DISTINCT sal FROM emp UNION ALL SELECT DISTINCT price FROM sale)"
    ... )
    Aggregate(group=[{0}])
      Union(all=[true])
        Project(sal=[$3])
          Scan(emp)
        Project(price=[$2])
          Scan(sale)
    """
    return _without_inner_distinct(rel, range(len(rel.input.inputs)))


@rule(Aggregate, (Union, Aggregate))
def aggregate_union_aggregate_first(rel: Aggregate) -> RelNode | None:
    """Distinct(Distinct(R) ⊎ S) = Distinct(R ⊎ S)

    >>> show("SELECT DISTINCT * FROM (SELECT DISTINCT * FROM sale UNION ALL SELECT * FROM sale)")
    Aggregate(group=[{0, 1, 2}])
      Union(all=[true])
        Scan(sale)
        Scan(sale)
    """
    return _without_inner_distinct(rel, [0])


@rule(Aggregate, (Union, RelNode, Aggregate))
def aggregate_union_aggregate_second(rel: Aggregate) -> RelNode | None:
    """Distinct(R ⊎ Distinct(S)) = Distinct(R ⊎ S)

    >>> show("SELECT DISTINCT * FROM (SELECT * FROM sale UNION ALL SELECT DISTINCT * FROM sale)")
    Aggregate(group=[{0, 1, 2}])
      Union(all=[true])
        Scan(sale)
        Scan(sale)
    """
    return _without_inner_distinct(rel, [1])


@rule(Aggregate)
def aggregate_grouping_sets_to_union(rel: Aggregate) -> RelNode | None:
    """Aggregate(R, sets s and t) = Aggregate(R, s) ⊎ Aggregate(R, t), with NULL for absent keys

    >>> show("SELECT emp, MAX(qty) AS most FROM sale GROUP BY ROLLUP (emp)")
    Union(all=[true])
      Aggregate(group=[{0}], most=[MAX($1)])
        Scan(sale)
      Project(emp=[null:INTEGER], most=[$0])
        Aggregate(group=[{}], most=[MAX($1)])
          Scan(sale)
    """
    # Each set must see the same rows.
    if not rel.sets or rel.flags & VOLATILE:
        return None
    return Union(tuple(for_one_set(rel, members) for members in rel.sets), True)
