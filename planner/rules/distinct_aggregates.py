"""Computing calls with DISTINCT by grouping twice."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.matching import rule
from planner.nodes import Aggregate, Filter, Join, RelNode, fields_of
from planner.rewriting import partials
from planner.rewriting.layers import in_place_of, layer
from planner.rewriting.regrouping import (
    Keys,
    aggregated,
    call_over,
    grouping_value,
    ignores_duplicates,
    indexes,
    is_from_set,
    key_refs,
    rolled_up,
)
from rex.calls import aggregate_call, and_, call, is_true, or_, predicate
from rex.fields import input_refs
from rex.functions.aggregates import COUNT, GROUPING, MIN
from rex.functions.comparison import IS_NOT_DISTINCT_FROM
from rex.functions.logic import CASE
from rex.literals import literal, null
from rex.nodes import VOLATILE, RexAggregate, RexCall, RexInputRef, RexNode

#: GROUPING has a bit for each key, in a BIGINT.
MAX_KEYS = 62
#: The values that a call sees: its arguments, and its filter.
_Values = tuple[tuple[RexNode, ...], RexNode | None]


def _values(each: RexAggregate) -> _Values:
    return each.arguments, each.filter


def _is_expandable(rel: Aggregate) -> bool:
    """Once duplicates are gone, so are the other fields by which a call might order or pick."""
    distinct = [each for each in rel.calls if each.distinct]
    return bool(distinct) and all(
        not each.distinct_keys and all(key.expr in each.arguments for key in each.order)
        for each in distinct
    )


def _share_values(rel: Aggregate) -> bool:
    """Whether all calls see the same values, and none minds losing the duplicates."""
    return (
        not rel.sets
        and len(set(map(_values, rel.calls))) == 1
        and ignores_duplicates(rel)
        and all(each.distinct or not (each.order or each.distinct_keys) for each in rel.calls)
        and _filters_by_null(rel)
    )


def _filters_by_null(rel: Aggregate) -> bool:
    """Whether a NULL may stand for each value that a filter drops. ARRAY_AGG would keep it."""
    return all(x.function.ignores_nulls for x in rel.calls if x.distinct and x.filter)


def _over_distinct_values(rel: Aggregate, chosen: Sequence[int]) -> Aggregate:
    """The `chosen` calls, which all see the same values, over one row for each of those."""
    arguments, filter = _values(rel.calls[chosen[0]])
    refs, names = fields_of(rel.input), rel.input.row_type.names
    columns: dict[RexNode, str] = {refs[key]: names[key] for key in rel.keys}
    places = {}
    for index in indexes(arguments):
        value: RexNode = refs[index]
        if filter:
            value = call(CASE, filter, value, null(value.type))
        columns.setdefault(value, "i$" * bool(filter) + names[index])
        places[index] = list(columns).index(value)
    values = layer(rel.input, list(columns), list(columns.values()))
    distinct = Aggregate(values, tuple(range(values.width)))
    moved = {index: fields_of(distinct)[place] for index, place in places.items()}
    calls = (call_over(rel.calls[i].replace(distinct=False, filter=None), moved) for i in chosen)
    keys = tuple(range(len(rel.keys)))
    return Aggregate(distinct, keys, tuple(calls), tuple(rel.names[i] for i in chosen))


def _plain(rel: Aggregate) -> tuple[list[RexAggregate], list[str | None]]:
    """The calls without DISTINCT, and their names."""
    chosen = [i for i, each in enumerate(rel.calls) if not each.distinct]
    return [rel.calls[i] for i in chosen], [rel.names[i] for i in chosen]


@rule(Aggregate)
def aggregate_expand_distinct_aggregates(rel: Aggregate) -> RelNode | None:
    """Aggregate(R, keys, f(DISTINCT x)) = Aggregate(Distinct(R, keys and x), keys, f(x))

    >>> show("SELECT emp, SUM(DISTINCT qty) AS n FROM sale GROUP BY emp")
    Aggregate(group=[{0}], n=[SUM($1)])
      Aggregate(group=[{0, 1}])
        Project(emp=[$0], qty=[$1])
          Scan(sale)

    Calls that see different values get a grouping set each, and take just that set's rows.

    >>> show("SELECT COUNT(DISTINCT emp) AS n, MAX(qty) AS most FROM sale")
    Project(n=[$0], most=[$1])
      Aggregate(group=[{}], n_g0=[COUNT($0) FILTER $2], most_g0=[MIN($1) FILTER $3])
        Project(emp=[$0], most=[$1], $g_0=[=($2, 0)], $g_1=[=($2, 1)])
          Aggregate(group=[{0}], groups=[[{0}, {}]], most=[MAX($1)], $g=[GROUPING($0)])
            Scan(sale)
    """
    if not _is_expandable(rel):
        return None
    if _share_values(rel):
        return _over_distinct_values(rel, range(len(rel.calls)))
    return _by_grouping_sets(rel)


def _finer(keys: Keys, each: RexAggregate) -> Keys:
    """The grouping set that has a row for each value that a call sees in a group by `keys`."""
    return tuple(sorted({*keys, *indexes(each.operands)})) if each.distinct else keys


def _by_grouping_sets(rel: Aggregate) -> RelNode | None:
    #: For each grouping set of the lower Aggregate, the filters that its rows are read with.
    filters: dict[Keys, set[Keys]] = {keys: {()} for keys in rel.grouping_sets}
    wanted = [
        [
            (_finer(keys, x), indexes([x.filter] if x.distinct and x.filter else []))
            for keys in filters
        ]
        for x in rel.calls
    ]
    for members, filter in (pair for pairs in wanted for pair in pairs):
        filters.setdefault(members, set()).add(filter)
    keys = sorted(set[int]().union(*filters))
    if len(keys) > MAX_KEYS or len(filters) > construct.aggregates.MAX_GROUPING_SETS:
        return None
    plain, names = _plain(rel)
    grouping = aggregate_call(GROUPING, *(fields_of(rel.input)[key] for key in keys))
    below = aggregated(rel.input, keys, [*plain, grouping], [*names, "$g"], filters)
    flagged, flags = _flagged(below, keys, filters)
    moved, results = key_refs(flagged, keys), fields_of(flagged)[len(keys) :]
    calls, call_names = [], list[str | None]()
    for each, name, pairs in zip(rel.calls, rel.names, wanted, strict=True):
        if each.distinct:
            each = call_over(each.replace(distinct=False, filter=None), moved)
        else:  # Its group has one row that passes, and MIN picks that row's value.
            each = aggregate_call(MIN, results[plain.index(each)])
        calls += [each.replace(filter=flags[pair]) for pair in pairs]
        call_names += [name and f"{name}_g{i}" for i in range(len(pairs))]
    places = [keys.index(key) for key in rel.keys]
    if not rel.sets:
        above = aggregated(flagged, places, calls, call_names, prune=True)
        return in_place_of(rel, above, fields_of(above))
    calls += [aggregate_call(COUNT, filter=flags[members, ()]) for members in rel.sets]
    calls.append(aggregate_call(GROUPING, *(moved[key] for key in rel.keys)))
    call_names += [*(f"$g_present_{i}" for i in range(len(rel.sets))), "$g_final"]
    sets = [[keys.index(key) for key in members] for members in rel.sets]
    return _own_results(rel, aggregated(flagged, places, calls, call_names, sets, prune=True))


def _flagged(
    below: RelNode, keys: list[int], filters: dict[Keys, set[Keys]]
) -> tuple[RelNode, dict[tuple[Keys, Keys], RexNode]]:
    """In the place of GROUPING, the last field, a flag for each grouping set and filter."""
    *fields, grouping = fields_of(below)
    tests, names = {}, list(below.row_type.names[:-1])
    for members in sorted(filters, key=lambda members: grouping_value(keys, members)):
        for filter in sorted(filters[members]):
            places = [keys.index(field) for field in filter]
            passes = (is_true(fields[place]) for place in places)
            tests[members, filter] = and_([is_from_set(grouping, keys, members), *passes])
            names.append("_f_".join(map(str, [f"$g_{grouping_value(keys, members)}", *places])))
    flagged = layer(below, [*fields, *tests.values()], names)
    return flagged, dict(zip(tests, fields_of(flagged)[len(fields) :], strict=True))


def _own_results(rel: Aggregate, above: RelNode) -> RelNode:
    """Of each call's results for all grouping sets, the one for the set that a row is from."""
    sets, count = rel.grouping_sets, len(rel.keys)
    *fields, grouping = fields_of(above)
    *results, sizes = (fields[i : i + len(sets)] for i in range(count, len(fields), len(sets)))
    tests = [is_from_set(grouping, rel.keys, members) for members in sets]
    # The NULL keys of other sets' rows make groups that the input does not have.
    is_real = or_(
        and_([test, call(">", size, literal(0))]) if members else test
        for test, size, members in zip(tests, sizes, sets, strict=True)
    )
    exprs: list[RexNode] = list(fields[:count])
    for each, values in zip(rel.calls, results, strict=True):
        arms = (x for arm in zip(tests, values, strict=True) for x in arm)
        exprs.append(RexCall(CASE, (*arms, null(each.type)), each.type.with_nullable(True)))
    return in_place_of(rel, Filter(above, is_real), exprs)


@rule(Aggregate)
def aggregate_expand_distinct_aggregates_to_join(rel: Aggregate) -> RelNode | None:
    """As AGGREGATE_EXPAND_DISTINCT_AGGREGATES, for an engine that has no grouping sets

    Calls that see different values are computed apart, and joined on the keys.

    >>> show("SELECT COUNT(DISTINCT emp) AS m, COUNT(DISTINCT qty) AS n FROM sale")
    Join(condition=[true], joinType=[inner])
      Aggregate(group=[{}], m=[COUNT($0)])
        Aggregate(group=[{0}])
          Project(emp=[$0])
            Scan(sale)
      Aggregate(group=[{}], n=[COUNT($0)])
        Aggregate(group=[{0}])
          Project(qty=[$1])
            Scan(sale)

    A single such call needs no join, if the others can be computed in two steps.

    >>> show("SELECT COUNT(DISTINCT emp) AS m, COUNT(*) AS n FROM sale")
    Aggregate(group=[{}], m=[COUNT($0)], n=[$SUM0($1)])
      Aggregate(group=[{0}], n=[COUNT()])
        Scan(sale)
    """
    # The keys of different grouping sets may be equal, so they could not be joined on.
    if rel.sets or not _is_expandable(rel) or not _filters_by_null(rel):
        return None
    if _share_values(rel):
        return _over_distinct_values(rel, range(len(rel.calls)))
    plain, _ = _plain(rel)
    is_filtered = any(each.filter for each in rel.calls)
    if len(plain) == len(rel.calls) - 1 and all(map(partials.combiner, plain)) and not is_filtered:
        return _in_two_steps(rel)
    # Each input of the join must have the same groups.
    return None if rel.flags & VOLATILE else _by_joins(rel)


def _in_two_steps(rel: Aggregate) -> RelNode:
    (distinct,) = (each for each in rel.calls if each.distinct)
    keys, (plain, names) = _finer(rel.keys, distinct), _plain(rel)
    below = Aggregate(rel.input, keys, tuple(map(partials.partial, plain)), tuple(names))
    calls = [
        call_over(each.replace(distinct=False), key_refs(below, keys))
        if each.distinct
        else partials.combined(each, fields_of(below)[len(keys) + plain.index(each)])
        for each in rel.calls
    ]
    return rolled_up(rel, below, [keys.index(key) for key in rel.keys], calls)


def _by_joins(rel: Aggregate) -> RelNode:
    batches: dict[_Values | None, list[int]] = {None: []}
    for i, each in enumerate(rel.calls):
        batches.setdefault(_values(each) if each.distinct else None, []).append(i)
    count = len(rel.keys)
    results: dict[int, RexInputRef] = {}
    joined: RelNode | None = None
    for values, chosen in batches.items():
        if not chosen:
            continue
        part = (
            _over_distinct_values(rel, chosen)
            if values
            else aggregated(rel.input, rel.keys, *_plain(rel))
        )
        refs = input_refs(part.row_type, joined.width if joined else 0)
        results.update(zip(chosen, refs[count:], strict=True))
        if joined:
            pairs = zip(fields_of(joined)[:count], refs, strict=False)
            part = Join(joined, part, and_(predicate(IS_NOT_DISTINCT_FROM, *x) for x in pairs))
        joined = part
    assert joined
    exprs = [*fields_of(joined)[:count], *(results[i] for i in sorted(results))]
    return in_place_of(rel, joined, exprs)
