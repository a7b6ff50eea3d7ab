"""Computing calls with WITHIN DISTINCT by grouping twice."""

from __future__ import annotations

from planner import construct
from planner.matching import rule
from planner.nodes import Aggregate, RelNode, fields_of
from planner.rewriting.layers import LAYERED
from planner.rewriting.regrouping import aggregated, indexes, is_from_set
from planner.rules.distinct_aggregates import MAX_KEYS
from rex.calls import aggregate_call, and_, call, distinctness, not_, or_
from rex.functions.aggregates import COUNT, GROUPING, MAX, MIN, NOT_UNIQUE, THROW_UNLESS
from rex.literals import literal
from rex.nodes import TRUE, RexAggregate, RexNode
from rex.type_system import DEFAULT


def _needs(each: RexAggregate) -> list[RexAggregate]:
    """What the lower Aggregate computes for a call: the range of its values, and if it has any."""
    if not each.distinct_keys:
        return [each]
    ends = [aggregate_call(f, x, filter=each.filter) for x in each.arguments for f in (MIN, MAX)]
    return ends + [aggregate_call(COUNT, filter=each.filter)] * bool(each.filter)


def _is_expandable(each: RexAggregate) -> bool:
    # MIN loses the NULLs that ARRAY_AGG keeps, and could pair the values of two rows with NULLs.
    is_null_free = not any(x.type.nullable for x in each.arguments)
    return not each.order and (
        is_null_free or (each.function.ignores_nulls and len(each.arguments) == 1)
    )


@rule(Aggregate)
def aggregate_expand_within_distinct(rel: Aggregate) -> RelNode | None:
    """f(x) WITHIN DISTINCT (k) = f of the MIN(x) for each k

    It is still an error for rows that agree on `k` to differ in `x`.

    >>> show(
    ...     "SELECT SUM(qty) WITHIN DISTINCT (emp) AS n FROM sale"
    ...     " -- same as SELECT SUM(qty) FROM (SELECT DISTINCT emp, qty FROM sale)"
    ... )
    Aggregate(group=[{}], agg#0=[SUM($0) FILTER $1])
      Project($f1=[$1], $f3=[$THROW_UNLESS(=($1, $2), 'more than one distinct value in agg UNIQUE_VALUE')])
        Aggregate(group=[{0}], agg#0=[MIN($1)], agg#1=[MAX($1)])
          Scan(sale)
    """  # noqa: E501
    within = [each for each in rel.calls if each.distinct_keys]
    if rel.sets or not within or not all(map(_is_expandable, within)):
        return None
    sets = {x: tuple(sorted({*rel.keys, *indexes(x.distinct_keys)})) for x in rel.calls}
    keys = sorted(set[int]().union(*sets.values()))
    if len(keys) > MAX_KEYS:
        return None
    needed = list(dict.fromkeys(x for each in rel.calls for x in _needs(each)))
    grouping = aggregate_call(GROUPING, *(fields_of(rel.input)[key] for key in keys))
    has_sets = len(set(sets.values())) > 1
    needed += [grouping] * has_sets
    below = aggregated(rel.input, keys, needed, sets=set(sets.values()))
    fields = dict(zip(needed, fields_of(below)[len(keys) :], strict=True))
    calls = [
        _above(
            each,
            [fields[x] for x in _needs(each)],
            is_from_set(fields[grouping], keys, sets[each]) if has_sets else TRUE,
        )
        for each in rel.calls
    ]
    above = aggregated(below, [keys.index(key) for key in rel.keys], calls, prune=True)
    return construct.convert(above, rel.row_type, rename=False, settings=LAYERED)


def _above(each: RexAggregate, fields: list[RexNode], is_own_row: RexNode) -> RexAggregate:
    """The call over the `fields` that hold what it needs."""
    tests = [is_own_row]
    if each.distinct_keys:
        if each.filter:
            tests.append(call(">", fields.pop(), literal(0)))
        for least, greatest in zip(fields[::2], fields[1::2], strict=True):
            agree = or_([not_(is_own_row), distinctness(least, greatest, False, DEFAULT)])
            tests.append(call(THROW_UNLESS, agree, literal(NOT_UNIQUE)))
        each = each.replace(arguments=tuple(fields[::2]), distinct_keys=())
    else:
        each = aggregate_call(MIN, *fields)
    return each.replace(filter=None if and_(tests) is TRUE else and_(tests))
