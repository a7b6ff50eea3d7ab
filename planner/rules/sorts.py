"""Removing needless sorts and sort keys, and moving limits down."""

from __future__ import annotations

import math

from planner.matching import rule
from planner.metadata.bounds import max_rows, row_count
from planner.metadata.dependencies import determined
from planner.metadata.order import sort_order
from planner.metadata.predicates import constants
from planner.nodes import Aggregate, FieldOrder, Join, Project, RelNode, Sort, Union
from rex.literals import literal
from rex.nodes import VOLATILE, WINDOW, RexInputRef, RexLiteral
from rex.types import RelDataType


def _with_order(rel: Sort, order: list[FieldOrder]) -> RelNode:
    return rel.replace(order=tuple(order)) if order or rel.expressions else rel.input


def _rows_read(rel: Sort) -> float:
    """How many of the first rows it needs. Infinite, unless its limits are known."""
    return row_count(rel.offset, 0, math.inf) + row_count(rel.fetch, math.inf, math.inf)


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
    fixed = constants(rel.input)
    return _with_order(rel, [key for key in rel.order if key.index not in fixed])


@rule(Sort)
def sort_remove_duplicate_keys(rel: Sort) -> RelNode | None:
    """Sort(R, [a, b]) = Sort(R, [a]), where a determines b

    >>> show("SELECT * FROM emp ORDER BY id, sal")
    Sort(sort0=[$0], dir0=[ASC])
      Scan(emp)
    """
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


@rule(Sort, Project)
def sort_project_transpose(rel: Sort) -> RelNode | None:
    """Sort(Project(R, e), keys) = Project(Sort(R, keys[e]), e), where the keys are fields of R

    >>> show("SELECT id, -sal AS debit FROM emp ORDER BY id LIMIT 2")
    Project(id=[$0], debit=[-($3)])
      Sort(sort0=[$0], dir0=[ASC], fetch=[2])
        Scan(emp)
    """
    project = rel.input
    assert isinstance(project, Project)
    keys = [project.exprs[key.index] for key in rel.order]
    # A window would see only the rows that the limit leaves.
    if any(expr.flags & (WINDOW | VOLATILE) for expr in project.exprs):
        return None
    order: dict[int, FieldOrder] = {}
    for key, expr in zip(rel.order, keys, strict=True):
        if not isinstance(expr, RexInputRef):
            return None
        order.setdefault(expr.index, key.replace(index=expr.index))
    return project.with_inputs([Sort(project.input, tuple(order.values()), rel.offset, rel.fetch)])


@rule(Sort, (Project, Sort | Union | Join))
def limit_project_transpose(rel: Sort) -> RelNode | None:
    """As SORT_PROJECT_TRANSPOSE, just where that lets a limit go further down.

    >>> show("SELECT id FROM dept LEFT JOIN sale ON id = qty ORDER BY id LIMIT 1")
    Project(id=[$0])
      Sort(sort0=[$0], dir0=[ASC], fetch=[1])
        Join(condition=[=($0, $4)], joinType=[left])
          Scan(dept)
          Scan(sale)
    """
    moved = sort_project_transpose(rel) if rel.fetch else None
    onward = (limit_merge, sort_union_transpose, sort_join_transpose)
    return moved if moved and any(each(moved.inputs[0]) for each in onward) else None


def _first_rows(input: RelNode, order: tuple[FieldOrder, ...], rel: Sort) -> RelNode:
    """`input`, cut to the rows that `rel` could need, unless it has no more than that."""
    count = _rows_read(rel)
    return input if max_rows(input) <= count else Sort(input, order, None, literal(count))


@rule(Sort, Union)
def sort_union_transpose(rel: Sort) -> RelNode | None:
    """Limit(R ∪ S, n) = Limit(Limit(R, n) ∪ Limit(S, n), n), where the union keeps duplicates

    >>> show("SELECT * FROM emp UNION ALL SELECT * FROM emp ORDER BY id LIMIT 2")
    Sort(sort0=[$0], dir0=[ASC], fetch=[2])
      Union(all=[true])
        Sort(sort0=[$0], dir0=[ASC], fetch=[2])
          Scan(emp)
        Sort(sort0=[$0], dir0=[ASC], fetch=[2])
          Scan(emp)
    """
    union = rel.input
    assert isinstance(union, Union)
    if not union.all:
        return None
    limited = (
        _first_rows(operand, rel.order, rel)
        # A cast to the union's type could make ties of values that were in order.
        if all(map(RelDataType.is_like, operand.row_type.types, union.row_type.types))
        else operand
        for operand in union.operands
    )
    return rel.with_inputs([union.with_inputs(limited)])


@rule(Sort, Join)
def sort_join_transpose(rel: Sort) -> RelNode | None:
    """Limit(R ⟕ S, n) = Limit(Limit(R, n) ⟕ S, n), where the keys are fields of R

    >>> show("SELECT * FROM dept LEFT JOIN sale ON id = qty ORDER BY id LIMIT 1")
    Sort(sort0=[$0], dir0=[ASC], fetch=[1])
      Join(condition=[=($0, $4)], joinType=[left])
        Sort(sort0=[$0], dir0=[ASC], fetch=[1])
          Scan(dept)
        Scan(sale)
    """
    join = rel.input
    assert isinstance(join, Join)
    width, left, right = join.left.width, join.left, join.right
    # Other joins may drop a row, and the limit would then need one that was cut.
    if join.kind in ("left", "left_mark") and all(key.index < width for key in rel.order):
        left = _first_rows(left, rel.order, rel)
    elif join.kind == "right" and all(key.index >= width for key in rel.order):
        order = tuple(key.replace(index=key.index - width) for key in rel.order)
        right = _first_rows(right, order, rel)
    return rel.with_inputs([join.with_inputs([left, right])])
