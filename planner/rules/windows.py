"""Making Window operators of window calls, and giving them fewer rows, fields and keys."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.matching import rule
from planner.metadata.predicates import constants
from planner.nodes import Calc, Filter, Project, RelNode, Window, fields_of
from planner.nodes.windows import Spec, spec_of
from planner.rewriting.filtering import through
from planner.rewriting.layers import LAYERED, layer
from planner.rewriting.regrouping import key_refs
from rex import types
from rex.calls import conjuncts, is_call
from rex.fields import field_set, fields_used, first_fields, ordinals, rewriter, substitute
from rex.functions.aggregates import COUNT, SUM, SUM0
from rex.functions.comparison import GREATER
from rex.functions.logic import CASE
from rex.nodes import (
    FALLIBLE,
    VOLATILE,
    WINDOW,
    RexInputRef,
    RexLiteral,
    RexNode,
    RexOver,
)
from rex.traversal import postorder
from rex.windows import over, window_calls


def _by_window(exprs: Sequence[RexNode]) -> list[RexOver]:
    """Each window call once, with those that share a window next to each other."""
    groups: dict[Spec, list[RexOver]] = {}
    for each in window_calls(exprs):
        groups.setdefault(spec_of(each), []).append(each)
    return [each for group in groups.values() for each in group]


def _with_operands_as_fields(rel: Project, overs: list[RexOver]) -> tuple[RelNode, list[RexNode]]:
    """An input that has the calls' operands as fields, and `rel`'s expressions over that."""
    operands = dict.fromkeys(x for each in overs for x in each.operands)
    others = [x for x in operands if not isinstance(x, RexInputRef)]
    computed = [x for x in others if x.refs or x.flags & VOLATILE]
    read = ordinals(fields_used(x for expr in rel.exprs for x in _outside(expr, computed)))
    if not others or not (read or computed):
        return rel.input, list(rel.exprs)
    columns = [*(fields_of(rel.input)[field] for field in read), *computed]
    names = [None] * len(read) + [f"${i}" for i in range(len(read), len(columns))]
    input = layer(rel.input, columns, names)
    fields: dict[RexNode, RexNode] = dict(zip(columns, fields_of(input), strict=True))
    moved = key_refs(input, read)
    lift = rewriter(lambda x: moved[x.index] if isinstance(x, RexInputRef) else fields.get(x))
    return input, list(map(lift, rel.exprs))


def _outside(expr: RexNode, skipped: Sequence[RexNode]) -> list[RexNode]:
    """The references in `expr`, but for those inside the `skipped` parts."""
    parts = postorder([expr], lambda part: () if part in skipped else part.operands)
    return [part for part in parts if isinstance(part, RexInputRef)]


def _above(window: Window, exprs: Sequence[RexNode], names: Sequence[str]) -> RelNode:
    return construct.project(window, exprs, names, settings=LAYERED, keep_names=False)


@rule(Project)
def project_to_logical_project_and_window(rel: Project) -> RelNode | None:
    """Project(R, e(window calls)) = Project(Window(R, calls), e)

    If an operand is not a field, a Project below computes it and drops the unread fields.

    >>> show("SELECT id, SUM(sal) OVER (PARTITION BY dept) AS total FROM emp")
    Project(id=[$0], total=[$4])
      Window(window#0=[window(partition {1} aggs [SUM($3)])])
        Scan(emp)
    """
    overs = _by_window(rel.exprs)
    # Sub-queries see the input row through `variable`, so its fields must not move.
    if not overs or rel.variable is not None:
        return None
    # Below, an argument would be computed for the rows that FILTER drops.
    if any(each.call.filter and each.call.flags & FALLIBLE for each in overs):
        return None
    input, exprs = _with_operands_as_fields(rel, overs)
    calls = _by_window(exprs)
    given = dict(zip(exprs, rel.names, strict=True))
    window = Window(input, tuple(calls), tuple(given.get(x, f"$w{i}") for i, x in enumerate(calls)))
    results: dict[RexNode, RexNode] = dict(
        zip(calls, fields_of(window)[input.width :], strict=True)
    )
    return _above(window, list(map(rewriter(results.get), exprs)), rel.names)


@rule(Calc)
def calc_to_window(rel: Calc) -> RelNode | None:
    """As PROJECT_TO_LOGICAL_PROJECT_AND_WINDOW, for the calls in a Calc.

    >>> show("SELECT COUNT(*) OVER () AS n FROM dept", "PROJECT_TO_CALC")
    Project(n=[$3])
      Window(window#0=[window(aggs [COUNT()])])
        Scan(dept)
    """
    return project_to_logical_project_and_window(rel.as_project())


@rule(Project, Window)
def project_window_transpose(rel: Project) -> RelNode | None:
    """Project(Window(R)) = Project(Window(Project(R, the fields that either reads)))

    >>> show(
    ...     "SELECT SUM(sal) OVER (PARTITION BY dept) AS total FROM emp",
    ...     "PROJECT_TO_LOGICAL_PROJECT_AND_WINDOW",
    ... )
    Project(total=[$2])
      Window(window#0=[window(partition {0} aggs [SUM($1)])])
        Project(dept=[$1], sal=[$3])
          Scan(emp)
    """
    window = rel.input
    assert isinstance(window, Window)
    source = window.input
    read = ordinals(fields_used([*rel.exprs, *window.calls]) & first_fields(source.width))
    if not 0 < len(read) < source.width or rel.variable is not None:
        return None
    input = construct.select(source, read, LAYERED)
    calls = tuple(substitute(each, key_refs(input, read)) for each in window.calls)
    narrow = Window(input, calls, window.names)
    moved = key_refs(narrow, [*read, *range(source.width, window.width)])
    return _above(narrow, [substitute(expr, moved) for expr in rel.exprs], rel.names)


@rule(Filter, Window)
def filter_window_transpose(rel: Filter) -> RelNode | None:
    """Filter(Window(R), p) = Window(Filter(R, p)), where p keeps or drops whole partitions

    >>> show(
    ...     "SELECT * FROM (SELECT *, MAX(qty) OVER (PARTITION BY emp) FROM sale) WHERE emp > 1",
    ...     "PROJECT_TO_LOGICAL_PROJECT_AND_WINDOW",
    ... )
    Window(window#0=[window(partition {0} aggs [MAX($1)])])
      Filter(condition=[>($0, 1)])
        Scan(sale)
    """
    window = rel.input
    assert isinstance(window, Window)
    (moved,), kept = through(window.as_project(), conjuncts(rel.condition))
    if not moved:
        return None
    filtered = window.with_inputs([construct.filter(window.input, moved)])
    return construct.filter(filtered, kept, rel.variable)


@rule(Window)
def window_reduce_expressions(rel: Window) -> RelNode | None:
    """f OVER (PARTITION BY a, c ORDER BY b, c) = f OVER (PARTITION BY a ORDER BY b), for constant c

    >>> show(
    ...     "SELECT *, COUNT(*) OVER (PARTITION BY emp, qty) FROM sale WHERE qty = 2",
    ...     "PROJECT_TO_LOGICAL_PROJECT_AND_WINDOW",
    ... )
    Window(window#0=[window(partition {0} aggs [COUNT()])])
      Filter(condition=[=($1, 2)])
        Scan(sale)
    """
    fixed = field_set(constants(rel.input))

    def reduced(each: RexOver) -> RexOver:
        partition = [key for key in each.partition if key.refs & ~fixed]
        # The offsets of a RANGE are measured on its key.
        is_measured = each.frame.unit == "RANGE" and (
            each.frame.lower.offset or each.frame.upper.offset
        )
        order = [key for key in each.order if key.expr.refs & ~fixed or is_measured]
        if len(partition) + len(order) == len(each.partition) + len(each.order):
            return each
        return over(each.call, partition, order, each.frame)

    return rel.replace(calls=tuple(map(reduced, rel.overs)))


@rule(Project)
def project_over_sum_to_sum0_rule(rel: Project) -> RelNode | None:
    """SUM(x) OVER w = $SUM0(x) OVER w, where the frame is known to have a value

    That is known if the sum cannot be NULL, or if a CASE has tested the frame's COUNT.

    >>> show("SELECT SUM(qty) OVER () AS total FROM sale")
    Project(total=[$SUM0($1) OVER ()])
      Scan(sale)
    """

    def as_sum0(total: RexOver) -> RexNode:
        return total.replace(
            call=total.call.replace(function=SUM0, type=total.type.with_nullable(False))
        )

    def replaced(expr: RexNode) -> RexNode | None:
        match expr.operands:
            case [test, RexOver(each) as total, otherwise] if is_call(expr, CASE):
                if each.function is SUM and _has_value(test, total):
                    return expr.with_operands((test, as_sum0(total), otherwise))
        if isinstance(expr, RexOver) and expr.call.function is SUM and not expr.type.nullable:
            return as_sum0(expr)
        return None

    return rel.map_expressions(rewriter(replaced)) if rel.flags & WINDOW else None


def _has_value(test: RexNode, total: RexOver) -> bool:
    """Whether `test` is `COUNT(x) OVER w > 0`, for the `x` and `w` of `total`."""
    count = total.replace(call=total.call.replace(function=COUNT, type=types.BIGINT))
    match test.operands:
        case [counted, RexLiteral(0)]:
            return is_call(test, GREATER) and counted is count
    return False
