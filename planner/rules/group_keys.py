"""Grouping by fewer keys, over fewer columns, or once in the place of twice."""

from __future__ import annotations

from planner import construct
from planner.matching import rule
from planner.metadata.dependencies import determined
from planner.metadata.invariants import invariants
from planner.nodes import Aggregate, Project, RelNode, fields_of
from planner.rewriting import partials
from planner.rewriting.layers import in_place_of, layer
from planner.rewriting.regrouping import aggregated, call_over, fields_read, key_refs, rolled_up
from rex.calls import aggregate_call
from rex.fields import field_set, ordinals
from rex.functions.aggregates import ANY_VALUE, COUNT, GROUPING, SUM


def _needs_all_keys(rel: Aggregate) -> bool:
    return bool(rel.sets) or any(each.function is GROUPING for each in rel.calls)


@rule(Aggregate)
def aggregate_any_pull_up_constants(rel: Aggregate) -> RelNode | None:
    """Aggregate(R, [a, c]) = Project(Aggregate(R, [a]), a and c), where c is constant

    >>> show("SELECT emp, qty, COUNT(*) AS n FROM sale WHERE qty = 2 GROUP BY emp, qty")
    Project(emp=[$0], qty=[2], n=[$1])
      Aggregate(group=[{0}], n=[COUNT()])
        Filter(condition=[=($1, 2)])
          Scan(sale)
    """
    if len(rel.keys) < 2 or _needs_all_keys(rel):
        return None
    fixed = invariants(rel.input)
    # One key stays: grouping by nothing would make a row of an empty input.
    keys = [key for key in rel.keys if key not in fixed] or [rel.keys[0]]
    if len(keys) == len(rel.keys):
        return None
    below = aggregated(rel.input, keys, rel.calls, rel.names, prune=True)
    values = fixed | key_refs(below, keys)
    return in_place_of(rel, below, [*(values[k] for k in rel.keys), *fields_of(below)[len(keys) :]])


@rule(Aggregate, Project)
def aggregate_project_pull_up_constants(rel: Aggregate) -> RelNode | None:
    """As AGGREGATE_ANY_PULL_UP_CONSTANTS, just above a Project.

    >>> show("SELECT emp, n FROM (SELECT emp, 1 + 1 AS n FROM sale) GROUP BY emp, n")
    Project(emp=[$0], n=[+(1, 1)])
      Aggregate(group=[{0}])
        Project(emp=[$0])
          Scan(sale)
    """
    return aggregate_any_pull_up_constants(rel)


@rule(Aggregate)
def aggregate_remove_duplicate_keys(rel: Aggregate) -> RelNode | None:
    """Aggregate(R, [a, b]) = Aggregate(R, [a], ANY_VALUE(b)), where a determines b

    >>> show("SELECT DISTINCT qty, -qty AS debit FROM sale")
    Aggregate(group=[{0}], debit=[ANY_VALUE($1)])
      Project(qty=[$1], debit=[-($1)])
        Scan(sale)
    """
    if _needs_all_keys(rel):
        return None
    keys = list(rel.keys[:1])
    for key in rel.keys[1:]:
        if not determined(rel.input, field_set(keys)) >> key & 1:
            keys.append(key)
    dropped = [key for key in rel.keys if key not in keys]
    if not dropped:
        return None
    calls = [*(aggregate_call(ANY_VALUE, fields_of(rel.input)[key]) for key in dropped), *rel.calls]
    names = [*(rel.input.row_type.names[key] for key in dropped), *rel.names]
    below = aggregated(rel.input, keys, calls, names)
    values, results = key_refs(below, keys + dropped), fields_of(below)[len(rel.keys) :]
    return in_place_of(rel, below, [*(values[key] for key in rel.keys), *results])


@rule(Aggregate)
def aggregate_extract_project(rel: Aggregate) -> RelNode | None:
    """Aggregate(R) = Aggregate(Project(R, the fields that it reads))

    >>> show("SELECT MAX(sal) AS top FROM emp")
    Aggregate(group=[{}], top=[MAX($0)])
      Project(sal=[$3])
        Scan(emp)
    """
    read = ordinals(fields_read(rel))
    if isinstance(rel.input, Project) or not 0 < len(read) < rel.input.width:
        return None
    input = layer(rel.input, [fields_of(rel.input)[field] for field in read])
    calls = [call_over(each, key_refs(input, read)) for each in rel.calls]
    return rolled_up(rel, input, [read.index(key) for key in rel.keys], calls)


@rule(Aggregate, Aggregate)
def aggregate_merge(rel: Aggregate) -> RelNode | None:
    """Aggregate(Aggregate(R, [a, b], f(x)), [a], f) = Aggregate(R, [a], f(x))

    That holds for SUM, MIN, MAX and their like, and for the SUM of a COUNT.

    >>> show(
    ...     "SELECT emp, SUM(n) AS n FROM (SELECT emp, qty, COUNT(*) AS n FROM sale GROUP BY 1, 2)"
    ...     " GROUP BY emp"
    ... )
    Aggregate(group=[{0}], n=[COUNT()])
      Scan(sale)
    """
    below = rel.input
    assert isinstance(below, Aggregate)
    count = len(below.keys)
    if below.sets or field_set(rel.keys) >> count:
        return None
    calls = []
    for each in rel.calls:
        fields = ordinals(each.refs >> count)
        if len(fields) != 1 or each.filter or not partials.combiner(each):
            return None
        inner = below.calls[fields[0]]
        # The SUM of no counts is NULL, where COUNT would give 0.
        sums_counts = each.function is SUM and inner.function is COUNT
        sums_counts &= () not in rel.grouping_sets
        combiner = partials.combiner(inner)
        if not combiner or not (combiner is each.function or sums_counts):
            return None
        calls.append(inner if inner.function is COUNT else inner.replace(type=each.type))
    merged = rolled_up(rel, below.input, [below.keys[key] for key in rel.keys], calls)
    return construct.cast_columns(merged, rel.row_type.types)
