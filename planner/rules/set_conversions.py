"""Computing set operations with groupings, joins, sub-queries and filters."""

from __future__ import annotations

from collections.abc import Iterable

from planner import construct
from planner.matching import rule
from planner.metadata.invariants import invariants
from planner.nodes import Filter, Intersect, Join, Minus, RelNode, SetOp, Union, fields_of
from planner.rewriting.layers import LAYERED, in_place_of, layer
from planner.rewriting.regrouping import aggregated, key_refs
from rex import types
from rex.calls import aggregate_call, and_, call, equals, or_, predicate
from rex.fields import input_refs
from rex.functions.aggregates import COUNT
from rex.functions.comparison import IS_NOT_DISTINCT_FROM
from rex.functions.logic import IS_NOT_TRUE
from rex.literals import literal
from rex.nodes import (
    SUB_QUERY,
    TRUE,
    VOLATILE,
    RexCorrelVariable,
    RexFieldAccess,
    RexLiteral,
    RexNode,
    RexSubQuery,
    fresh_serial,
)


def _operands(rel: SetOp) -> list[RelNode]:
    """The inputs, cast as the operation casts them. Values that differ may then be equal."""
    return [construct.cast_columns(x, rel.row_type.types, LAYERED) for x in rel.operands]


def _distinct(rel: RelNode) -> RelNode:
    return aggregated(rel, range(rel.width))


def _count(number: int) -> RexNode:
    return RexLiteral(number, types.BIGINT)


@rule(Union)
def union_to_distinct(rel: Union) -> RelNode | None:
    """R ∪ S = Distinct(R ⊎ S)

    >>> show("SELECT * FROM sale UNION SELECT * FROM sale")
    Aggregate(group=[{0, 1, 2}])
      Union(all=[true])
        Scan(sale)
        Scan(sale)
    """
    return None if rel.all else _distinct(rel.replace(all=True))


@rule(Union)
def union_pull_up_constants(rel: Union) -> RelNode | None:
    """Project(R, a and c) ∪ Project(S, b and c) = Project(R ∪ S, its field and c), for a constant c

    >>> show("SELECT 7 AS x, id FROM emp UNION SELECT 7, id FROM dept")
    Project(x=[7], id=[$0])
      Union(all=[false])
        Project(id=[$1])
          Project(x=[7], id=[$0])
            Scan(emp)
        Project(id=[$1])
          Project(EXPR$0=[7], id=[$0])
            Scan(dept)
    """
    operands = _operands(rel)
    first, *others = map(invariants, operands)
    fixed = {i: value for i, value in first.items() if all(x.get(i) is value for x in others)}
    # A row needs a field.
    kept = [i for i in range(rel.width) if i not in fixed] or [0]
    if len(kept) == rel.width:
        return None
    union = rel.with_inputs(construct.select(operand, kept, LAYERED) for operand in operands)
    values = fixed | key_refs(union, kept)
    return in_place_of(rel, union, [values[i] for i in range(rel.width)])


@rule(Intersect)
def intersect_to_distinct(rel: Intersect) -> RelNode | None:
    """R ∩ S = the rows that are twice in Distinct(R) ⊎ Distinct(S)

    >>> show("SELECT id FROM emp INTERSECT SELECT id FROM dept")
    Project(id=[$0])
      Filter(condition=[=($1, 2)])
        Aggregate(group=[{0}], agg#0=[COUNT()])
          Union(all=[true])
            Aggregate(group=[{0}], agg#0=[COUNT()])
              Project(id=[$0])
                Scan(emp)
            Aggregate(group=[{0}], agg#0=[COUNT()])
              Project(id=[$0])
                Scan(dept)
    """
    if rel.all:
        return None
    fields, count = range(rel.width), [aggregate_call(COUNT)]
    union = Union(tuple(aggregated(x, fields, count) for x in _operands(rel)), True)
    counted = aggregated(union, fields, count)
    is_in_all = equals(fields_of(counted)[-1], _count(len(rel.operands)))
    return construct.select(Filter(counted, is_in_all), fields)


def _by_counting(rel: SetOp, in_others: str) -> RelNode | None:
    """The rows that the first input has, and whose count in each other is `in_others` than 0."""
    if rel.all:
        return None
    tagged = (layer(x, [*fields_of(x), literal(i)]) for i, x in enumerate(_operands(rel)))
    union = Union(tuple(tagged), True)
    *fields, tag = fields_of(union)
    flagged = layer(union, [*fields, *(equals(tag, literal(i)) for i in range(len(rel.operands)))])
    calls = [aggregate_call(COUNT, filter=flag) for flag in fields_of(flagged)[rel.width :]]
    counted = aggregated(flagged, range(rel.width), calls)
    first, *others = fields_of(counted)[rel.width :]
    tests = [call(">", first, _count(0)), *(call(in_others, x, _count(0)) for x in others)]
    return construct.select(Filter(counted, and_(tests)), range(rel.width))


@rule(Intersect)
def intersect_to_distinct_no_aggregate_pushdown(rel: Intersect) -> RelNode | None:
    """R ∩ S = the groups of R ⊎ S that have a row of each

    >>> show("SELECT id FROM emp INTERSECT SELECT id FROM dept")
    Project(id=[$0])
      Filter(condition=[AND(>($1, 0), >($2, 0))])
        Aggregate(group=[{0}], agg#0=[COUNT() FILTER $1], agg#1=[COUNT() FILTER $2])
          Project(id=[$0], $f1=[=($1, 0)], $f2=[=($1, 1)])
            Union(all=[true])
              Project(id=[$0], $f1=[0])
                Project(id=[$0])
                  Scan(emp)
              Project(id=[$0], $f1=[1])
                Project(id=[$0])
                  Scan(dept)
    """
    return _by_counting(rel, ">")


@rule(Minus)
def minus_to_distinct(rel: Minus) -> RelNode | None:
    """R − S = the groups of R ⊎ S that have a row of R and none of S

    >>> show("SELECT id FROM emp EXCEPT SELECT id FROM dept")
    Project(id=[$0])
      Filter(condition=[AND(>($1, 0), =($2, 0))])
        Aggregate(group=[{0}], agg#0=[COUNT() FILTER $1], agg#1=[COUNT() FILTER $2])
          Project(id=[$0], $f1=[=($1, 0)], $f2=[=($1, 1)])
            Union(all=[true])
              Project(id=[$0], $f1=[0])
                Project(id=[$0])
                  Scan(emp)
              Project(id=[$0], $f1=[1])
                Project(id=[$0])
                  Scan(dept)
    """
    return _by_counting(rel, "=")


def _same(a: Iterable[RexNode], b: Iterable[RexNode]) -> RexNode:
    """Whether two rows are one to a set operation, for which NULL equals NULL."""
    return and_(
        predicate(IS_NOT_DISTINCT_FROM, x, y)
        if x.type.nullable or y.type.nullable or x.type.types
        else equals(x, y)
        for x, y in zip(a, b, strict=True)
    )


@rule(Intersect)
def intersect_to_semi_join(rel: Intersect) -> RelNode | None:
    """R ∩ S = Distinct(R ⋉ S), where NULL matches NULL

    >>> show("SELECT boss FROM emp INTERSECT SELECT emp FROM sale")
    Aggregate(group=[{0}])
      Join(condition=[IS NOT DISTINCT FROM($0, $1)], joinType=[semi])
        Project(boss=[$2])
          Scan(emp)
        Project(emp=[$0])
          Scan(sale)
    """
    if rel.all:
        return None
    result, *others = _operands(rel)
    for other in others:
        pairs = zip(fields_of(result), input_refs(other.row_type, rel.width), strict=True)
        on = and_(predicate(IS_NOT_DISTINCT_FROM, *pair) for pair in pairs)
        result = Join(result, other, on, "semi")
    return _distinct(result)


@rule(Minus)
def minus_to_anti_join(rel: Minus) -> RelNode | None:
    """R − S = Distinct(R ▷ S), where NULL matches NULL

    >>> show("SELECT boss FROM emp EXCEPT SELECT emp FROM sale")
    Aggregate(group=[{0}])
      Join(condition=[IS NOT DISTINCT FROM($0, $1)], joinType=[anti])
        Project(boss=[$2])
          Scan(emp)
        Project(emp=[$0])
          Scan(sale)
    """
    if rel.all:
        return None
    result, *others = _operands(rel)
    for other in others:
        on = _same(fields_of(result), input_refs(other.row_type, rel.width))
        result = Join(result, other, on, "anti")
    return _distinct(result)


@rule(Intersect)
def intersect_to_exists(rel: Intersect) -> RelNode | None:
    """R ∩ S = Distinct(Filter(R, EXISTS the same row in S))

    >>> show("SELECT qty FROM sale INTERSECT SELECT id FROM dept")
    Aggregate(group=[{0}])
      Filter(condition=[EXISTS({
    Filter(condition=[=($cor0.qty, $0)])
      Project(id=[$0])
        Scan(dept)
    })], variablesSet=[[$cor0]])
        Project(qty=[$1])
          Scan(sale)
    """
    # A sub-query may be evaluated for each row.
    if rel.all or rel.flags & VOLATILE:
        return None
    result, *others = _operands(rel)
    for other in others:
        variable = fresh_serial()
        row = RexCorrelVariable(variable, result.row_type)
        same = _same((RexFieldAccess(row, i) for i in range(rel.width)), fields_of(other))
        result = Filter(result, RexSubQuery("EXISTS", Filter(other, same)), variable)
    return _distinct(result)


def _conditions_by_source(rel: SetOp) -> dict[RelNode, list[RexNode]] | None:
    """For each relation that inputs filter, their conditions. None if no two share one."""
    found: dict[RelNode, list[RexNode]] = {}
    for operand in _operands(rel):
        source: RelNode = operand
        condition: RexNode = TRUE
        if isinstance(operand, Filter) and not operand.condition.flags & (VOLATILE | SUB_QUERY):
            source, condition = operand.input, operand.condition
        found.setdefault(source, []).append(condition)
    return None if rel.all or len(found) == len(rel.operands) else found


def _of_filters(rel: SetOp, conditions: dict[RelNode, RexNode]) -> RelNode:
    operands = [construct.filter(source, [condition]) for source, condition in conditions.items()]
    return rel.replace(operands=tuple(operands)) if len(operands) > 1 else _distinct(*operands)


@rule(Union)
def union_filter_to_filter(rel: Union) -> RelNode | None:
    """Filter(R, p) ∪ Filter(R, q) = Distinct(Filter(R, p OR q))

    >>> show("SELECT * FROM sale WHERE qty = 1 UNION SELECT * FROM sale WHERE price > 9")
    Aggregate(group=[{0, 1, 2}])
      Filter(condition=[OR(=($1, 1), >($2, 9))])
        Scan(sale)
    """
    found = _conditions_by_source(rel)
    return _of_filters(rel, {x: or_(found[x]) for x in found}) if found else None


@rule(Intersect)
def intersect_filter_to_filter(rel: Intersect) -> RelNode | None:
    """Filter(R, p) ∩ Filter(R, q) = Distinct(Filter(R, p AND q))

    >>> show("SELECT * FROM sale WHERE qty = 2 INTERSECT SELECT * FROM sale WHERE price > 9")
    Aggregate(group=[{0, 1, 2}])
      Filter(condition=[AND(=($1, 2), >($2, 9))])
        Scan(sale)
    """
    found = _conditions_by_source(rel)
    return _of_filters(rel, {x: and_(found[x]) for x in found}) if found else None


@rule(Minus)
def minus_filter_to_filter(rel: Minus) -> RelNode | None:
    """Filter(R, p) − Filter(R, q) = Distinct(Filter(R, p AND q IS NOT TRUE))

    >>> show("SELECT * FROM sale WHERE qty < 3 EXCEPT SELECT * FROM sale WHERE price > 9")
    Aggregate(group=[{0, 1, 2}])
      Filter(condition=[AND(<($1, 3), IS NOT TRUE(>($2, 9)))])
        Scan(sale)
    """
    if not (found := _conditions_by_source(rel)):
        return None
    first, (kept, *dropped) = next(iter(found.items()))
    remaining = and_([kept, *(predicate(IS_NOT_TRUE, condition) for condition in dropped)])
    return _of_filters(rel, {x: remaining if x is first else or_(found[x]) for x in found})
