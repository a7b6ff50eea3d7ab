"""Aggregate and window calls as SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from relbuilder.sql_writer.fragments import ATOM, Sql, listed
from relbuilder.sql_writer.templates import Modifiers, with_modifiers
from rex import types
from rex.casts import cast, explicit_operands
from rex.functions.aggregates import GROUP_ID, GROUPING, LITERAL_AGG
from rex.nodes import FALLIBLE, VOLATILE, Bound, Frame, RexAggregate, RexNode, RexOver, SortKey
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
    if call.distinct_keys:
        raise dialect.lacks("WITHIN DISTINCT")
    arguments = explicit_operands(call)
    if call.filter and any(argument.flags & FALLIBLE for argument in arguments):
        raise dialect.lacks("an argument that may fail for a row that FILTER leaves out")
    for argument in arguments if call.distinct else ():
        dialect.require_comparable(argument.type)
    template = dialect.spelling(function, call.replace(arguments=arguments))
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
    )
    # `{*}` stands for the arguments alone, and not for what fills the modifiers.
    text = template.replace("{*}", ", ".join(f"{{{i}}}" for i in range(len(arguments))))
    text = with_modifiers(text, modifiers, dialect.aggregates)
    return writer.typed(writer.filled(text, arguments, more), template, call.type)


def window_call(window: RexOver, writer: Expressions) -> Sql:
    if window.flags & VOLATILE:
        raise writer.dialect.lacks("a window over values that differ each time")
    clauses = []
    if window.partition:
        clauses.append(f"PARTITION BY {listed(_key(key, writer) for key in window.partition)}")
    if window.order:
        clauses.append(f"ORDER BY {_order(_roomy_order(window), writer)}")
    if window.frame is not DEFAULT_FRAME:
        clauses.append(_frame(window.frame, writer))
    return aggregate_call(window.call, writer, Sql(f"({' '.join(clauses)})"))


def _roomy_order(window: RexOver) -> Sequence[SortKey]:
    """A database adds the offset of a RANGE to the key, where a narrow integer would overflow."""
    frame, key = window.frame, window.order[0]
    has_offset = frame.unit == "RANGE" and (frame.lower.offset or frame.upper.offset)
    if not has_offset or key.expr.type.name not in types.INTEGERS:
        return window.order
    wider = types.decimal(20) if key.expr.type.name == "BIGINT" else types.BIGINT
    return [key.replace(expr=cast(key.expr, wider))]


def _key(expr: RexNode, writer: Expressions) -> Sql:
    writer.dialect.require_comparable(expr.type)
    return writer.value(expr)


def _order(keys: Sequence[SortKey], writer: Expressions) -> str:
    return ", ".join(
        _key(key.expr, writer).text
        + " DESC" * key.descending
        + (" NULLS FIRST" if key.nulls_first else " NULLS LAST") * key.expr.type.nullable
        for key in keys
    )


def _frame(frame: Frame, writer: Expressions) -> str:
    def end(bound: Bound) -> str:
        if bound.side == "CURRENT ROW":
            return bound.side
        offset = writer.value(bound.offset).within(ATOM) if bound.offset else "UNBOUNDED"
        return f"{offset} {bound.side}"

    exclusion = "" if frame.exclude == "NO OTHERS" else f" EXCLUDE {frame.exclude}"
    return f"{frame.unit} BETWEEN {end(frame.lower)} AND {end(frame.upper)}{exclusion}"
