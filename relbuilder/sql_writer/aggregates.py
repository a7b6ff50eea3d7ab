"""Aggregate and window calls as SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from relbuilder.sql_writer.fragments import ATOM, Ordering, Sql, listed
from relbuilder.sql_writer.templates import Modifiers, with_modifiers
from rex import types
from rex.calls import call as called
from rex.casts import cast
from rex.functions.aggregates import COUNT, GROUP_ID, GROUPING, LITERAL_AGG
from rex.literals import literal, null
from rex.nodes import VOLATILE, Bound, Frame, RexAggregate, RexNode, RexOver, SortKey
from rex.windows import DEFAULT_FRAME

if TYPE_CHECKING:
    from relbuilder.sql_writer.expressions import Expressions


def aggregate_call(call: RexAggregate, writer: Expressions, over: Sql | None = None) -> Sql:
    function, dialect = call.function, writer.dialect
    if function is LITERAL_AGG:
        return writer.value(call.arguments[0])
    if function is GROUP_ID:
        # A plan never repeats a grouping set: it is the branches of a union that do.
        return dialect.literal(0, call.type)
    if function is GROUPING:
        return writer.filled("GROUPING({*})", call.arguments)
    if call.distinct_keys and not dialect.is_ours:
        raise dialect.lacks("WITHIN DISTINCT")
    if natural := writer.natural_type(call):
        return writer.converted(
            aggregate_call(call.replace(type=natural), writer, over), natural, call.type
        )
    arguments = writer.operands(call)
    is_guarded = call.filter and any(map(dialect.may_fail, arguments)) and not dialect.is_ours
    lacks_filter = "FILTER" in dialect.lacking or (over and "FILTER in a window" in dialect.lacking)
    if call.filter and (is_guarded or lacks_filter):
        if (
            not dialect.for_people
            or not function.ignores_nulls
            or not (arguments or function is COUNT)
        ):
            raise dialect.lacks(f"this FILTER of {function.name}")
        kept = (called("CASE", call.filter, x, null(x.type)) for x in arguments or [literal(1)])
        arguments = tuple(kept)
        call = call.replace(arguments=arguments, filter=None)
    for argument in arguments if call.distinct else ():
        dialect.require_comparable(argument.type)
    if call.ignore_nulls and function.window:
        dialect.require("IGNORE NULLS")
    template = dialect.spelling(function, call.replace(arguments=arguments))
    slots = ", ".join(f"{{{i}}}" for i in range(len(arguments)))
    if function.order == "argument":
        arguments += tuple(key.expr for key in call.order)
    more: list[Sql] = []

    def slot(sql: Sql | None) -> str:
        if sql is None:
            return ""
        more.append(sql)
        return f"{{{len(arguments) + len(more) - 1}}}"

    is_ordered = call.order and function.order == "matters"
    if is_ordered and call.distinct and not {key.expr for key in call.order} <= set(arguments):
        raise dialect.lacks("DISTINCT with an order of other values")
    modifiers = Modifiers(
        distinct="DISTINCT" * call.distinct,
        order=slot(Sql(_order(call.order, writer)) if is_ordered else None),
        nulls="IGNORE NULLS" * (call.ignore_nulls and bool(function.window)),
        filter=slot(writer.test(call.filter) if call.filter else None),
        over=slot(over),
        within=slot(
            Sql(listed(map(writer.value, call.distinct_keys))) if call.distinct_keys else None
        ),
    )
    # `{*}` stands for the arguments alone, and not for what fills the modifiers.
    text = template.replace("{*}", slots)
    known = dialect.aggregates
    if dialect.is_ours:
        known |= {template.partition("(")[0].upper()} - {"COALESCE"}
    text = with_modifiers(text, modifiers, known)
    return writer.typed(writer.filled(text, arguments, more), template, call.type)


def window_call(window: RexOver, writer: Expressions) -> Sql:
    dialect = writer.dialect
    dialect.check_window(window)
    if window.flags & VOLATILE and not dialect.is_ours:
        raise dialect.lacks("a window over values that differ each time")
    clauses = []
    if window.partition:
        clauses.append(f"PARTITION BY {listed(_key(key, writer) for key in window.partition)}")
    if window.order:
        order = _roomy_order(window) if dialect.overflows_ranges else window.order
        clauses.append(f"ORDER BY {_order(order, writer)}")
    elif window.frame.unit == "GROUPS" or (
        window.call.function.window == "partition" and "a rank with no order" in dialect.lacking
    ):
        clauses.append("ORDER BY NULL")
    if window.frame is not DEFAULT_FRAME:
        clauses.append(_frame(window.frame, writer))
    return aggregate_call(window.call, writer, Sql(f"({' '.join(clauses)})"))


def _roomy_order(window: RexOver) -> Sequence[SortKey]:
    """With a key that is wide enough to have the offset of a RANGE added to it."""
    frame, key = window.frame, window.order[0]
    has_offset = frame.unit == "RANGE" and (frame.lower.offset or frame.upper.offset)
    if not has_offset or key.expr.type.name not in types.INTEGERS:
        return window.order
    wider = types.decimal(20) if key.expr.type.name == "BIGINT" else types.BIGINT
    return [key.replace(expr=cast(key.expr, wider))]


def _key(expr: RexNode, writer: Expressions) -> Sql:
    writer.dialect.require_comparable(expr.type)
    return writer.dialect.key(writer.value(expr), expr.type)


def _order(keys: Sequence[SortKey], writer: Expressions) -> str:
    for key in keys:
        writer.dialect.require_comparable(key.expr.type)
    orders = (
        Ordering(writer.value(k.expr), k.expr.type, k.descending, k.nulls_first) for k in keys
    )
    return ", ".join(map(writer.dialect.ordering, orders))


def _frame(frame: Frame, writer: Expressions) -> str:
    def end(bound: Bound) -> str:
        if bound.side == "CURRENT ROW":
            return bound.side
        offset = writer.loose(bound.offset).within(ATOM) if bound.offset else "UNBOUNDED"
        return f"{offset} {bound.side}"

    exclusion = "" if frame.exclude == "NO OTHERS" else f" EXCLUDE {frame.exclude}"
    return f"{frame.unit} BETWEEN {end(frame.lower)} AND {end(frame.upper)}{exclusion}"
