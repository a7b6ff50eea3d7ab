"""Removing needless sorts, sort keys and limits."""

from __future__ import annotations

import math

from planner.matching import rule
from planner.metadata.bounds import max_rows, row_count
from planner.metadata.dependencies import determined
from planner.metadata.invariants import invariants
from planner.metadata.order import sort_order
from planner.nodes import Aggregate, FieldOrder, Join, Project, RelNode, Sort
from rex.literals import literal
from rex.nodes import WINDOW, RexLiteral


def _with_order(rel: Sort, order: list[FieldOrder]) -> RelNode:
    return rel.replace(order=tuple(order)) if order or rel.expressions else rel.input


@rule(Sort)
def sort_remove(rel: Sort) -> RelNode | None:
    """Sort(R, keys) = R, where R is in that order

    >>> show("SELECT * FROM (SELECT * FROM emp ORDER BY sal, id LIMIT 3) ORDER BY sal")
    Sort(sort0=[$3], sort1=[$0], dir0=[ASC], dir1=[ASC], fetch=[3])
      Scan(emp)
    """
    is_sorted = sort_order(rel.input)[: len(rel.order)] == rel.order
    return _with_order(rel, []) if is_sorted else None


@rule(Sort)
def sort_remove_redundant(rel: Sort) -> RelNode | None:
    """Sort(R) = R, where R has too few rows to be out of order or over the limit

    >>> show("SELECT MAX(sal) AS top FROM emp ORDER BY top LIMIT 5")
    Aggregate(group=[{}], top=[MAX($3)])
      Scan(emp)
    """
    most = min(row_count(rel.fetch, math.inf, -1), 1 if rel.order else math.inf)
    return rel.input if not rel.offset and max_rows(rel.input) <= most else None


@rule(Sort)
def sort_remove_constant_keys(rel: Sort) -> RelNode | None:
    """Sort(R, [a, c]) = Sort(R, [a]), where c is constant

    >>> show("SELECT * FROM emp WHERE dept = 1 ORDER BY dept, sal")
    Sort(sort0=[$3], dir0=[ASC])
      Filter(condition=[=($1, 1)])
        Scan(emp)
    """
    fixed = invariants(rel.input)
    return _with_order(rel, [key for key in rel.order if key.index not in fixed])


@rule(Sort)
def sort_remove_duplicate_keys(rel: Sort) -> RelNode | None:
    """Sort(R, [a, b]) = Sort(R, [a]), where a determines b

    >>> show("SELECT * FROM emp ORDER BY id, sal")
    Sort(sort0=[$0], dir0=[ASC])
      Scan(emp)
    """
    if len(rel.order) < 2:
        return None
    order, fields = [], 0
    for key in rel.order:
        if not determined(rel.input, fields) >> key.index & 1:
            order.append(key)
            fields |= 1 << key.index
    return _with_order(rel, order)


def _unsorted(rel: RelNode) -> RelNode:
    match rel:
        case Sort(source, _, None, None):
            return source
        case Project(Sort(source, _, None, None), exprs):
            # ROW_NUMBER() OVER () numbers the rows as they come.
            return rel if any(x.flags & WINDOW for x in exprs) else rel.with_inputs([source])
    return rel


@rule(Join | Aggregate | Sort)
def sort_remove_unseen(rel: RelNode) -> RelNode | None:
    """Op(Sort(R)) = Op(R), where Op neither keeps nor uses its input's order

    >>> show("SELECT MAX(sal) AS top FROM (SELECT * FROM emp ORDER BY id)")
    Aggregate(group=[{}], top=[MAX($3)])
      Scan(emp)
    """
    match rel:
        case Sort(order=()):
            return None
        case Aggregate(calls=calls) if any(each.function.order for each in calls):
            return None
    return rel.with_inputs(map(_unsorted, rel.inputs))


@rule(Sort, Sort)
def limit_merge(rel: Sort) -> RelNode | None:
    """Limit(Sort(R, fetch m), n) = Sort(R, fetch min(m, n))

    >>> show("SELECT * FROM (SELECT * FROM emp ORDER BY id LIMIT 4) LIMIT 9 OFFSET 1")
    Sort(sort0=[$0], dir0=[ASC], offset=[1], fetch=[3])
      Scan(emp)
    """
    below = rel.input
    assert isinstance(below, Sort)
    if rel.order:
        return None
    if not below.expressions:
        return rel.replace(input=below.input, order=below.order)
    if not all(isinstance(x, RexLiteral) for x in (*rel.expressions, *below.expressions)):
        return None
    skipped = row_count(rel.offset, 0, 0)
    left = max(row_count(below.fetch, math.inf, 0) - skipped, 0)
    fetch, offset = (
        min(row_count(rel.fetch, math.inf, 0), left),
        skipped + row_count(below.offset, 0, 0),
    )
    return below.replace(
        offset=literal(offset) if offset else None,
        fetch=literal(fetch) if fetch < math.inf else None,
    )
