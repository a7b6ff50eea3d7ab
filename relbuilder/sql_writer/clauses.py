"""The operators with one input or none, each of which is a clause of a SELECT.

A database may push a filter, and any expression that it reads, below a join or ahead of another
filter. It does not move one that can fail into a sub-query. So an operator that is *delicate*,
because it may fail or is volatile, gets a SELECT of its own above whatever has dropped rows.
In SQL for people only a filter does: no database computes a SELECT's list ahead of its WHERE.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from planner.nodes import Aggregate, Filter, Project, RelNode, Sort, fields_of
from planner.rewriting.layers import computing
from relbuilder.sql_writer.aggregates import aggregate_call
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.fragments import MARK, Ordering, Sql, listed
from relbuilder.sql_writer.layout import width
from relbuilder.sql_writer.scope import Scope, correlated_fields
from relbuilder.sql_writer.select import Select, Stage
from rex.calls import and_, conjuncts
from rex.fields import field_set, fields_used, first_fields, ordinals, rewriter
from rex.functions.aggregates import GROUP_ID, GROUPING, LITERAL_AGG
from rex.nodes import FALLIBLE, SUB_QUERY, VOLATILE, WINDOW, RexInputRef, RexNode
from rex.windows import window_calls

# The text of a column is copied to where it is used, unless it is longer than this.
_MAX_COPIED = 200
_MAX_COPIED_FOR_PEOPLE = 80


def _readable_by(scope: Scope, select: Select, input: RelNode, rel: RelNode) -> Select:
    """The input of an operator, with plain columns wherever its sub-queries read its row."""
    read = correlated_fields(rel)
    if read and (read & select.computed or select.stage > Stage.FILTERED):
        return scope.nested_in_order(select, input)
    return select


def _filter_nests(scope: Scope, select: Select, condition: RexNode) -> bool:
    dialect = scope.dialect
    waits = condition.flags & VOLATILE if dialect.is_ours else dialect.is_delicate(condition)
    latest = Stage.SCANNED if waits else Stage.GROUPED
    if select.joins and condition.refs & ~select.computed and "a key in HAVING" in dialect.lacking:
        latest = min(latest, Stage.FILTERED)
    return select.stage > latest or bool(condition.refs & select.opaque)


def in_turn(scope: Scope, select: Select, condition: RexNode) -> list[RexNode]:
    """The filters to write for a condition."""
    dialect = scope.dialect
    if not dialect.for_people or dialect.is_ours or select.stage == Stage.SCANNED:
        return [condition]
    return harmless_first(condition, dialect)


def harmless_first(condition: RexNode, dialect: Dialect) -> list[RexNode]:
    """A condition as one or two. Its harmless terms go first, where they can join."""
    terms = conjuncts(condition)
    harmless = [term for term in terms if not dialect.is_delicate(term)]
    if len(harmless) in (0, len(terms)):
        return [condition]
    return [and_(harmless), and_([term for term in terms if term not in harmless])]


def filtered(scope: Scope, select: Select, rel: Filter) -> Select:
    select = _readable_by(scope, select, rel.input, rel)
    if _filter_nests(scope, select, rel.condition):
        select = scope.nested_in_order(select, rel.input)
    writer = scope.binding(rel, select.columns).expressions(select.columns)
    tests = writer.tests(conjuncts(rel.condition))
    return restricted(select, tests, scope.dialect.is_delicate(rel.condition))


def restricted(select: Select, tests: Sequence[Sql], is_delicate: bool) -> Select:
    if select.stage == Stage.GROUPED:
        return select._replace(having=(*select.having, *tests))
    return select._replace(
        where=(*select.where, *tests),
        stage=Stage.FILTERED,
        is_delicate=select.is_delicate or is_delicate,
    )


def _projection_nests(scope: Scope, select: Select, exprs: Sequence[RexNode]) -> bool:
    dialect, used = scope.dialect, fields_used(exprs)
    has_window = any(expr.flags & WINDOW for expr in exprs)
    latest = Stage.GROUPED if has_window else Stage.LIMITED
    if dialect.for_people and any(window.call.filter for window in window_calls(exprs)):
        latest = Stage.FILTERED  # PostgreSQL allows no aggregate in a FILTER.
    if any(map(dialect.is_delicate, exprs)):
        latest = min(latest, Stage.ORDERED if dialect.for_people else Stage.SCANNED)
    is_rearranged = all(isinstance(x, RexInputRef) for x in exprs) and len(set(exprs)) == len(exprs)
    copies_opaque = used & select.opaque and not is_rearranged
    if copies_opaque and dialect.for_people and not used & select.pinned:
        # To be read once is to be moved, and not copied.
        reads = [x for expr in exprs for x in _reads(expr, select.opaque)]
        copies_opaque = len(set(reads)) < len(reads) or select.stage != Stage.GROUPED
    # With no GROUP BY, it is only its aggregate calls that make a query one group.
    ungroups = dialect.for_people and select.group == () and not used & ~select.constant
    return bool(select.stage > latest or copies_opaque or ungroups or (has_window and select.order))


def _reads(expr: RexNode, fields: int) -> list[RexNode]:
    """A reference for each place in `expr` that reads one of those fields."""
    places = [expr, *(operand for part in expr.walk() for operand in part.operands)]
    return [x for x in places if isinstance(x, RexInputRef) and x.refs & fields]


def projected(
    scope: Scope,
    select: Select,
    input: RelNode,
    exprs: Sequence[RexNode],
    binder: Project | None = None,
) -> Select:
    """`binder` is the operator, if the sub-queries among `exprs` may read its row."""
    select = _readable_by(scope, select, input, binder) if binder else select
    dialect, has_window = scope.dialect, any(expr.flags & WINDOW for expr in exprs)
    is_limited = has_window and "a window's key that may fail" in dialect.lacking
    if is_limited and (keys := _delicate_window_keys(exprs)):
        below = computing(input, [*fields_of(input), *keys])
        as_column = rewriter(dict(zip(keys, fields_of(below)[input.width :], strict=True)).get)
        select = projected(scope, select, input, below.expressions, binder)
        if dialect.for_people:
            select = scope.nested_in_order(select, below)
        return projected(scope, select, below, list(map(as_column, exprs)), binder)
    if _projection_nests(scope, select, exprs):
        select = scope.nested_in_order(select, input, has_window)
    scope = scope.binding(binder, select.columns) if binder else scope
    columns = tuple(map(scope.expressions(select.columns).value, exprs))
    computed = constant = opaque = pinned = 0
    for i, (expr, column) in enumerate(zip(exprs, columns, strict=True)):
        if isinstance(expr, RexInputRef) and not select.computed >> expr.index & 1:
            continue
        computed |= 1 << i
        constant |= (not expr.refs & ~select.constant and not expr.flags & WINDOW) << i
        is_pinned = expr.flags & (VOLATILE | WINDOW | SUB_QUERY) or expr.refs & select.pinned
        is_opaque = dialect.may_fail(expr) or expr.refs & select.opaque or _is_long(scope, column)
        pinned |= bool(is_pinned or (is_opaque and not dialect.for_people)) << i
        opaque |= bool(is_pinned or is_opaque) << i
    return select._replace(
        columns=tuple([Sql(x.text, x.precedence) if x.copies > 1 else x for x in columns]),
        stage=Stage.WINDOWED if has_window else select.stage,
        computed=computed,
        constant=constant,
        opaque=opaque,
        pinned=pinned,
    )


def _is_long(scope: Scope, column: Sql) -> bool:
    return width(column.text) > (
        _MAX_COPIED_FOR_PEOPLE if scope.dialect.for_people else _MAX_COPIED
    )


def _delicate_window_keys(exprs: Sequence[RexNode]) -> list[RexNode]:
    """These must be columns first: DuckDB allows no call of `error` in a window's keys."""
    windows = window_calls(exprs)
    keys = (key for x in windows for key in (*x.partition, *(each.expr for each in x.order)))
    return [key for key in dict.fromkeys(keys) if key.flags & (FALLIBLE | VOLATILE)]


def aggregated(scope: Scope, select: Select, rel: Aggregate) -> Select:
    dialect, fields = scope.dialect, rel.input.row_type.types
    for key in rel.keys:
        dialect.require_comparable(fields[key])
    if _grouping_nests(scope, select, rel):
        select = scope.nested(select, rel.input)
    writer = scope.expressions(select.columns)
    keys = [select.columns[key] for key in rel.keys]
    # With one grouping set, GROUPING is always 0, and some databases lack it.
    zero = {x for x in rel.calls if x.function is GROUPING and not rel.sets and dialect.for_people}
    calls = [
        dialect.literal(0, x.type) if x in zero else aggregate_call(x, writer) for x in rel.calls
    ]
    columns = (*keys, *(Sql(call.text, call.precedence) for call in calls))
    numbered = list(enumerate(zip(rel.calls, calls, strict=True), len(keys)))
    constant = field_set(
        i for i, (x, _) in numbered if x.function in (LITERAL_AGG, GROUP_ID) or x in zero
    )
    if dialect.for_people and constant == first_fields(len(columns)):
        return Select(None, columns, computed=constant, constant=constant)
    exact = (dialect.key(select.columns[key], fields[key]) for key in rel.keys)
    group = tuple(dict.fromkeys(key.text for key in (*keys, *exact)))
    if rel.sets:
        dialect.require("GROUPING SETS")
        group = (_grouping_sets([[select.columns[key] for key in each] for each in rel.sets]),)
    long = field_set(i for i, (_, sql) in numbered if len(sql.text) > _MAX_COPIED)
    computed_keys = field_set(i for i, key in enumerate(rel.keys) if select.computed >> key & 1)
    return select._replace(
        columns=columns,
        stage=Stage.GROUPED,
        group=group,
        computed=first_fields(len(calls)) << len(keys) | computed_keys,
        constant=constant,
        opaque=long,
        pinned=0 if dialect.for_people else long,
    )


def _grouping_nests(scope: Scope, select: Select, rel: Aggregate) -> bool:
    dialect, arguments = scope.dialect, fields_used(rel.calls)
    unfit_keys, unfit_arguments = select.computed, select.pinned | select.constant
    if dialect.for_people:
        # An aggregate of nothing but an outer query's columns belongs to that query.
        outer = (i for i in ordinals(select.constant) if MARK in select.columns[i].text)
        unfit_arguments = select.pinned | field_set(outer)
        if not rel.sets and "GROUP BY an expression" not in dialect.lacking:
            fields = enumerate(zip(select.columns, rel.input.row_type.types, strict=True))
            # A database must find the key's text again in the other clauses, as one operand.
            loose = (i for i, (x, t) in fields if t.name == "BOOLEAN" or f"{MARK}?" in x.text)
            unfit_keys &= select.opaque | select.constant | field_set(loose)
    return bool(
        select.stage > Stage.FILTERED
        or select.order
        or field_set(rel.keys) & unfit_keys
        or arguments & unfit_arguments
        or len({select.columns[key] for key in rel.keys}) < len(rel.keys)
    )


def _grouping_sets(sets: Sequence[Sequence[Sql]]) -> str:
    chain = sorted(sets, key=len)
    steps = [set(larger) - set(smaller) for smaller, larger in itertools.pairwise(chain)]
    if list(map(len, chain)) == list(range(len(chain))) and {*map(len, steps)} == {1}:
        return f"ROLLUP ({listed(key for step in steps for key in step)})"
    return f"GROUPING SETS ({', '.join(f'({listed(each)})' for each in sets)})"


def sorted_and_limited(scope: Scope, select: Select, rel: Sort) -> Select:
    fields = rel.row_type.types
    for key in rel.order:
        scope.dialect.require_comparable(fields[key.index])
    if rel.order:
        keys, unfit = field_set(key.index for key in rel.order), select.opaque | select.constant
        if scope.dialect.for_people and not rel.flags & VOLATILE:
            queries = (i for i in ordinals(select.pinned) if "SELECT" in select.columns[i].text)
            is_lacking = "a sub-query in ORDER BY" in scope.dialect.lacking
            unfit = select.constant | (field_set(queries) if is_lacking else 0)
            # SQLite's ORDER BY cannot see the columns of an outer query.
            unfit |= select.computed if scope.variables else 0
        if select.stage > Stage.ORDERED or keys & unfit:
            select = scope.nested(select, rel.input)
        order = (
            Ordering(select.columns[k.index], fields[k.index], k.descending, k.nulls_first)
            for k in rel.order
        )
        select = select._replace(order=tuple(order), stage=Stage.ORDERED)
    if not rel.expressions:
        return select
    if select.stage > Stage.ORDERED:
        select = scope.nested_in_order(select, rel.input)
    offset, fetch = (scope.outside.row_count(x) if x else None for x in (rel.offset, rel.fetch))
    return select._replace(offset=offset, fetch=fetch, stage=Stage.LIMITED)
