"""Moving sorts and limits down, or copying them there."""

from __future__ import annotations

import math
from collections.abc import Callable

from planner.matching import rule
from planner.metadata.bounds import max_rows, row_count
from planner.metadata.order import sort_order
from planner.nodes import FieldOrder, Join, Project, RelNode, Sort, Union
from planner.rules.sorts import limit_merge
from rex import types
from rex.calls import call, is_call
from rex.conversions import is_lossless
from rex.functions.arithmetic import PLUS
from rex.functions.conversion import CAST
from rex.literals import literal
from rex.nodes import SUB_QUERY, VOLATILE, WINDOW, RexCall, RexInputRef, RexLiteral
from rex.types import RelDataType

Order = tuple[FieldOrder, ...]
#: What becomes of an input, given the Sort above and that Sort's keys as fields of the input.
Copy = Callable[[RelNode, Order, Sort], RelNode]


@rule(Sort, Project)
def sort_project_transpose(rel: Sort) -> RelNode | None:
    """Sort(Project(R, e), keys) = Project(Sort(R, keys[e]), e), where the keys are fields of R

    A key may also be a cast of a field, if the cast keeps the order and makes no ties.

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
        if is_call(expr, CAST) and is_lossless(expr.operands[0].type, expr.type):
            expr = expr.operands[0]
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
    onward = (limit_merge, limit_union_transpose, limit_join_transpose)
    return moved if moved and any(each(moved.inputs[0]) for each in onward) else None


def _rows_read(rel: Sort) -> float:
    """How many of the first rows it needs. Infinite, unless its limits are known."""
    return row_count(rel.offset, 0, math.inf) + row_count(rel.fetch, math.inf, math.inf)


def _limited(input: RelNode, order: Order, rel: Sort) -> RelNode:
    """`input`, cut to the rows that `rel` could need, unless it has no more than that."""
    count = _rows_read(rel)
    return input if max_rows(input) <= count else Sort(input, order, None, literal(count))


def _sorted(input: RelNode, order: Order) -> RelNode:
    return input if sort_order(input)[: len(order)] == order else Sort(input, order)


def _sorted_and_limited(input: RelNode, order: Order, rel: Sort) -> RelNode:
    """As `_limited`, but it also sorts an input that it need not cut, and waits for parameters."""
    if rel.fetch is None or _rows_read(rel) < math.inf:
        return _sorted(_limited(input, order, rel), order)
    fetch = rel.fetch
    if rel.offset:
        whole = (x if isinstance(x, RexLiteral) else call("CEIL", x) for x in rel.expressions)
        # Each of the two may be as large as its type allows.
        fetch = RexCall(PLUS, tuple(whole), types.decimal(types.MAX_PRECISION).with_nullable(True))
    is_done = isinstance(input, Sort) and (input.order, input.fetch) == (order, fetch)
    return input if is_done else Sort(input, order, None, fetch)


def _into_union(rel: Sort, copy: Copy) -> RelNode | None:
    union = rel.input
    assert isinstance(union, Union)
    # Without ALL, the first rows of an input may be duplicates. And each copy of the limit
    # must be the same number.
    if not union.all or any(x.flags & (VOLATILE | SUB_QUERY) for x in rel.expressions):
        return None
    operands = (
        copy(operand, rel.order, rel)
        # A cast to the union's type could make ties of values that were in order.
        if all(map(RelDataType.is_like, operand.row_type.types, union.row_type.types))
        else operand
        for operand in union.operands
    )
    return rel.with_inputs([union.with_inputs(operands)])


@rule(Sort, Union)
def limit_union_transpose(rel: Sort) -> RelNode | None:
    """Limit(R ⊎ S, n) = Limit(Limit(R, n) ⊎ Limit(S, n), n), for the inputs that may have more rows

    >>> show("SELECT * FROM emp UNION ALL SELECT * FROM emp ORDER BY id LIMIT 2")
    Sort(sort0=[$0], dir0=[ASC], fetch=[2])
      Union(all=[true])
        Sort(sort0=[$0], dir0=[ASC], fetch=[2])
          Scan(emp)
        Sort(sort0=[$0], dir0=[ASC], fetch=[2])
          Scan(emp)
    """
    return _into_union(rel, _limited)


@rule(Sort, Union)
def sort_union_transpose(rel: Sort) -> RelNode | None:
    """As LIMIT_UNION_TRANSPOSE, and it sorts every input, even if the limit is not yet known.

    >>> show("SELECT * FROM emp UNION ALL SELECT * FROM emp ORDER BY id LIMIT 2 OFFSET 2")
    Sort(sort0=[$0], dir0=[ASC], offset=[2], fetch=[2])
      Union(all=[true])
        Sort(sort0=[$0], dir0=[ASC], fetch=[4])
          Scan(emp)
        Sort(sort0=[$0], dir0=[ASC], fetch=[4])
          Scan(emp)
    """
    return _into_union(rel, _sorted_and_limited) if rel.fetch else None


@rule(Sort, Union)
def sort_union_transpose_match_null_fetch(rel: Sort) -> RelNode | None:
    """As SORT_UNION_TRANSPOSE, even with no limit: sorted inputs can be merged.

    >>> show("SELECT * FROM emp UNION ALL SELECT * FROM emp ORDER BY id")
    Sort(sort0=[$0], dir0=[ASC])
      Union(all=[true])
        Sort(sort0=[$0], dir0=[ASC])
          Scan(emp)
        Sort(sort0=[$0], dir0=[ASC])
          Scan(emp)
    """
    return _into_union(rel, _sorted_and_limited)


def _by_side(rel: Sort, join: Join) -> tuple[Order, Order]:
    """The keys that are fields of the left input, and of the right, each in its own numbering."""
    width = join.left.width
    rights = (key.replace(index=key.index - width) for key in rel.order if key.index >= width)
    return tuple(key for key in rel.order if key.index < width), tuple(rights)


def _into_join(rel: Sort, copy: Copy) -> RelNode | None:
    join = rel.input
    assert isinstance(join, Join)
    left_keys, right_keys = _by_side(rel, join)
    # Other joins may drop a row, and the limit would then need one that was cut.
    if join.kind in ("left", "left_mark") and not right_keys:
        return rel.with_inputs([join.replace(left=copy(join.left, left_keys, rel))])
    if join.kind == "right" and not left_keys:
        return rel.with_inputs([join.replace(right=copy(join.right, right_keys, rel))])
    return None


@rule(Sort, Join)
def limit_join_transpose(rel: Sort) -> RelNode | None:
    """Limit(R ⟕ S, n) = Limit(Limit(R, n) ⟕ S, n), where the keys are fields of R

    >>> show("SELECT * FROM dept LEFT JOIN sale ON id = qty ORDER BY id LIMIT 1")
    Sort(sort0=[$0], dir0=[ASC], fetch=[1])
      Join(condition=[=($0, $4)], joinType=[left])
        Sort(sort0=[$0], dir0=[ASC], fetch=[1])
          Scan(dept)
        Scan(sale)
    """
    return _into_join(rel, _limited)


@rule(Sort, Join)
def sort_join_transpose(rel: Sort) -> RelNode | None:
    """As LIMIT_JOIN_TRANSPOSE, and it sorts R even if there is no limit.

    >>> show("SELECT * FROM dept LEFT JOIN sale ON id = qty ORDER BY id")
    Sort(sort0=[$0], dir0=[ASC])
      Join(condition=[=($0, $4)], joinType=[left])
        Sort(sort0=[$0], dir0=[ASC])
          Scan(dept)
        Scan(sale)
    """
    is_known = all(isinstance(x, RexLiteral) for x in rel.expressions)
    return _into_join(rel, _sorted_and_limited) if is_known else None


@rule(Sort, Join)
def sort_join_copy(rel: Sort) -> RelNode | None:
    """Sort(R ⋈ S, keys) = Sort(Sort(R, its keys) ⋈ Sort(S, its keys), keys)

    >>> show("SELECT * FROM dept JOIN sale ON id = qty ORDER BY name, price")
    Sort(sort0=[$1], sort1=[$5], dir0=[ASC], dir1=[ASC])
      Join(condition=[=($0, $4)], joinType=[inner])
        Sort(sort0=[$1], dir0=[ASC])
          Scan(dept)
        Sort(sort0=[$2], dir0=[ASC])
          Scan(sale)
    """
    join = rel.input
    assert isinstance(join, Join)
    if join.kind == "left_mark":  # Its last field is of neither input.
        return None
    return rel.with_inputs([join.with_inputs(map(_sorted, join.inputs, _by_side(rel, join)))])
