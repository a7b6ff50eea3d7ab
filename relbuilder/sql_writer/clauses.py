"""The operators with one input or none, each of which is a clause of a SELECT.

A database may push a filter, and any expression that it reads, below a join or ahead of another
filter. It does not move one that can fail into a sub-query. So an operator that is *delicate*,
because it may fail or is volatile, gets a SELECT of its own above whatever has dropped rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import attrs
from sqlglot import exp

from planner.nodes import Aggregate, RelNode, Sample, Sort, Uncollect, Values, fields_of
from planner.ordering import computing
from relbuilder.sql_writer import fragments
from relbuilder.sql_writer.aggregates import aggregate_call
from relbuilder.sql_writer.fragments import COMPARISON, Sql, listed
from relbuilder.sql_writer.scope import Scope
from relbuilder.sql_writer.select import (
    NO_COLUMN,
    Ordering,
    Select,
    Stage,
    safe_names,
    table_alias,
    verbatim,
)
from rex import types
from rex.calls import conjuncts
from rex.fields import field_set, fields_used, first_fields, rewriter
from rex.functions.aggregates import GROUP_ID, LITERAL_AGG
from rex.nodes import FALLIBLE, VOLATILE, WINDOW, RexInputRef, RexNode, RexOver

DELICATE = FALLIBLE | VOLATILE
# The text of a column is copied to where it is used, unless it is longer than this.
_MAX_COPIED = 200


def values(scope: Scope, rel: Values) -> Select:
    fields, literal = rel.type.types, scope.dialect.literal
    rows = [[literal(x.value, t) for x, t in zip(row, fields, strict=True)] for row in rel.rows]
    everything = first_fields(rel.width)
    if len(rows) > 1:
        alias, names = scope.name("t"), safe_names(rel.type.names)
        cells = [
            exp.Tuple(expressions=list(map(verbatim, row or [fragments.TRUE]))) for row in rows
        ]
        source = exp.Values(expressions=cells, alias=table_alias(alias, names or [NO_COLUMN]))
        return Select(source, scope.columns(alias, names))
    if rows:
        return Select(None, tuple(rows[0]), computed=everything, constant=everything)
    nulls = tuple(literal(None, type) for type in fields)
    where = (fragments.FALSE,)
    return Select(
        None, nulls, Stage.FILTERED, where=where, computed=everything, constant=everything
    )


def filtered(scope: Scope, select: Select, input: RelNode, condition: RexNode) -> Select:
    is_delicate = bool(condition.flags & DELICATE)
    latest = Stage.SCANNED if is_delicate else Stage.GROUPED
    if select.stage > latest or condition.refs & select.opaque:
        select = scope.nested_in_order(select, input)
    tests = scope.expressions(select.columns).tests(conjuncts(condition))
    return restricted(select, tests, is_delicate)


def restricted(select: Select, tests: Sequence[Sql], is_delicate: bool) -> Select:
    if select.stage == Stage.GROUPED:
        return attrs.evolve(select, having=(*select.having, *tests))
    return attrs.evolve(
        select,
        where=(*select.where, *tests),
        stage=Stage.FILTERED,
        is_delicate=select.is_delicate or is_delicate,
    )


def sampled(scope: Scope, select: Select, rel: Sample) -> Select:
    if rel.seed is not None:
        raise scope.dialect.lacks("a repeatable sample")
    if select.stage > Stage.SCANNED:
        select = scope.nested(select, rel.input)
    return restricted(select, [Sql(f"{scope.dialect.random} < {rel.rate:f}", COMPARISON)], True)


def projected(scope: Scope, select: Select, input: RelNode, exprs: Sequence[RexNode]) -> Select:
    flags = 0
    for expr in exprs:
        flags |= expr.flags
    has_window = bool(flags & WINDOW)
    if has_window and (keys := _delicate_window_keys(exprs)):
        below = computing(input, [*fields_of(input), *keys])
        as_column = rewriter(dict(zip(keys, fields_of(below)[input.width :], strict=True)).get)
        select = projected(scope, select, input, below.expressions)
        return projected(scope, select, below, list(map(as_column, exprs)))
    latest = Stage.SCANNED if flags & DELICATE else Stage.GROUPED if has_window else Stage.LIMITED
    used = fields_used(exprs)
    is_rearranged = all(isinstance(x, RexInputRef) for x in exprs) and len(set(exprs)) == len(exprs)
    copies_opaque = used & select.opaque and not is_rearranged
    if select.stage > latest or copies_opaque or (has_window and select.order):
        select = scope.nested_in_order(select, input, has_window)
    columns = tuple(map(scope.expressions(select.columns).value, exprs))
    computed = constant = opaque = 0
    for i, (expr, column) in enumerate(zip(exprs, columns, strict=True)):
        if isinstance(expr, RexInputRef) and not select.computed >> expr.index & 1:
            continue
        computed |= 1 << i
        constant |= (not expr.refs & ~select.constant) << i
        is_special = expr.flags & (DELICATE | WINDOW) or expr.refs & select.opaque
        opaque |= bool(is_special or len(column.text) > _MAX_COPIED) << i
    return attrs.evolve(
        select,
        columns=tuple([Sql(x.text, x.precedence) if x.copies > 1 else x for x in columns]),
        stage=Stage.WINDOWED if has_window else select.stage,
        computed=computed,
        constant=constant,
        opaque=opaque,
    )


def _delicate_window_keys(exprs: Sequence[RexNode]) -> list[RexNode]:
    """These must be columns first: DuckDB allows no call of `error` in a window's keys."""
    windows = (x for expr in exprs for x in expr.walk(WINDOW) if isinstance(x, RexOver))
    keys = (key for x in windows for key in (*x.partition, *(each.expr for each in x.order)))
    return [key for key in dict.fromkeys(keys) if key.flags & DELICATE]


def aggregated(scope: Scope, select: Select, rel: Aggregate) -> Select:
    for key in rel.keys:
        scope.dialect.require_comparable(rel.input.row_type.types[key])
    if (
        select.stage > Stage.FILTERED
        or select.order
        or field_set(rel.keys) & select.computed
        or fields_used(rel.calls) & (select.opaque | select.constant)
        or len({select.columns[key] for key in rel.keys}) < len(rel.keys)
    ):
        select = scope.nested(select, rel.input)
    writer = scope.expressions(select.columns)
    keys = [select.columns[key] for key in rel.keys]
    calls = [aggregate_call(call, writer) for call in rel.calls]
    group = tuple(key.text for key in keys) or ("()",)
    if rel.sets:
        sets = (f"({listed(select.columns[key] for key in each)})" for each in rel.sets)
        group = (f"GROUPING SETS ({', '.join(sets)})",)
    numbered = list(enumerate(zip(rel.calls, calls, strict=True), len(keys)))
    return attrs.evolve(
        select,
        columns=(*keys, *(Sql(call.text, call.precedence) for call in calls)),
        stage=Stage.GROUPED,
        group=group,
        computed=first_fields(len(calls)) << len(keys),
        constant=field_set(i for i, (x, _) in numbered if x.function in (LITERAL_AGG, GROUP_ID)),
        opaque=field_set(i for i, (_, sql) in numbered if len(sql.text) > _MAX_COPIED),
    )


def sorted_and_limited(scope: Scope, select: Select, rel: Sort) -> Select:
    for key in rel.order:
        scope.dialect.require_comparable(rel.row_type.types[key.index])
    if rel.order:
        keys = field_set(key.index for key in rel.order)
        if select.stage > Stage.ORDERED or keys & (select.opaque | select.constant):
            select = scope.nested(select, rel.input)
        order = (Ordering(select.columns[k.index], k.descending, k.nulls_first) for k in rel.order)
        select = attrs.evolve(select, order=tuple(order), stage=Stage.ORDERED)
    if not rel.expressions:
        return select
    if select.stage > Stage.ORDERED:
        select = scope.nested_in_order(select, rel.input)
    offset, fetch = (scope.outside.row_count(x) if x else None for x in (rel.offset, rel.fetch))
    return attrs.evolve(select, offset=offset, fetch=fetch, stage=Stage.LIMITED)


def unnested(scope: Scope, select: Select, rel: Uncollect) -> Select:
    if select.stage > Stage.FILTERED or select.opaque:
        select = scope.nested(select, rel.input)
    dialect, given = scope.dialect, rel.input.row_type.types
    elements = dialect.unnested(select.columns, given, rel.ordinality, rel.keeps_empty)
    parts = [part for type in given for part in type.types]
    spreads = [rel.spreads_rows and type.name in types.LISTS for type in given for _ in type.types]
    columns: list[Sql] = []
    for element, type, is_spread in zip(elements, parts, spreads, strict=False):
        if is_spread and type.name == "ROW":
            columns += [dialect.field(element, type, i) for i in range(len(type.types))]
        else:
            columns.append(element)
    columns += elements[len(parts) :]
    everything = first_fields(len(columns))
    return attrs.evolve(
        select, columns=tuple(columns), stage=Stage.CLOSED, computed=everything, opaque=everything
    )
