"""OVER (...), named windows, and the sort keys that they share with aggregates."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relbuilder.sql.expressions import convert, convert_all
from relbuilder.sql.scope import Scope
from rex import windows
from rex.calls import aggregate_call
from rex.casts import cast
from rex.errors import ProgrammingError, unknown_name
from rex.functions.aggregates import AVG, COUNT, SUM
from rex.nodes import CURRENT_ROW, Bound, Frame, RexAggregate, RexNode, RexOver, SortKey


def sort_key(expr: RexNode, ordered: exp.Expr, scope: Scope) -> SortKey:
    """sqlglot has filled in the dialect's place for NULLs."""
    scope.source.only(ordered, "this", "desc", "nulls_first")
    return SortKey(expr, bool(ordered.args.get("desc")), bool(ordered.args.get("nulls_first")))


def sort_keys(order: exp.Expr | None, scope: Scope) -> list[SortKey]:
    return (
        [sort_key(convert(key.this, scope), key, scope) for key in order.expressions]
        if order
        else []
    )


def over(call: RexAggregate, window: exp.Window, scope: Scope) -> RexNode:
    parts = _with_inherited(window, scope)
    partition = convert_all(parts.get("partition_by", ()), scope)
    order = sort_keys(parts.get("order"), scope)
    result = windows.over(call, partition, order, _frame(parts.get("spec"), scope))
    return _as_calcite_has_it(result, scope) if scope.dialect.is_calcite else result


def _with_inherited(window: exp.Window, scope: Scope) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    seen: set[str] = set()
    while True:
        scope.source.only(window, "this", "partition_by", "order", "spec", "alias", "over")
        for key in ("partition_by", "order", "spec"):
            if (
                window.args.get(key)
                and parts.setdefault(key, window.args[key]) is not window.args[key]
            ):
                raise ProgrammingError("a window cannot override a clause of the one that it names")
        if not window.args.get("alias"):
            return parts
        name = scope.source.name(window.args["alias"])
        key = scope.env.catalog.key(name, scope.windows) or ""
        if key not in scope.windows or key in seen:
            raise unknown_name("window", name, scope.windows.keys() - seen)
        seen.add(key)
        window = scope.windows[key]


def _frame(spec: exp.Expr | None, scope: Scope) -> Frame:
    if spec is None:
        return windows.DEFAULT_FRAME

    def bound(end: str) -> Bound:
        value, side = spec.args.get(end), str(spec.args.get(f"{end}_side")).upper()
        if not isinstance(value, exp.Expr) and value != "UNBOUNDED":
            return CURRENT_ROW
        if side not in ("PRECEDING", "FOLLOWING"):
            raise ProgrammingError("the end of a frame needs PRECEDING or FOLLOWING")
        return Bound(side, convert(value, scope) if isinstance(value, exp.Expr) else None)  # type: ignore[arg-type]

    lower, upper = bound("start"), bound("end")
    if lower.side == "FOLLOWING" and lower.offset and not spec.args.get("end"):
        lower, upper = upper, lower
    unit: Any = spec.text("kind").upper()
    exclude: Any = spec.text("exclude").upper() or "NO OTHERS"
    return Frame(unit, lower, upper, exclude)


def _as_calcite_has_it(window: RexOver, scope: Scope) -> RexNode:
    """Its converter spells out AVG, and that SUM is NULL for no rows."""
    call, frame = window.call, window.frame
    if call.function not in (SUM, AVG):
        return window

    def sibling(function: Any) -> RexOver:
        made = aggregate_call(
            function,
            *call.arguments,
            distinct=call.distinct,
            filter=call.filter,
            system=scope.settings.system,
        )
        return windows.over(made, window.partition, window.order, frame)

    total = sibling(SUM)
    may_be_empty = total.type.nullable or bool(frame.lower.offset or frame.upper.offset)
    result = windows.guarded(total, True, may_be_empty)
    return (
        result if call.function is SUM else cast(scope.call("/", result, sibling(COUNT)), call.type)
    )
