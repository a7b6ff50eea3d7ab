"""The operators on one relation, which keep its order as RelaX's do, and a set a set."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.construct.grouping import aggregates_in, lifter
from planner.metadata.keys import is_unique
from planner.nodes import Intersect, RelNode, Sort, Union, fields_of
from planner.rewriting.ordering import with_order_fields
from relbuilder.algebra.relations import Column, Relation
from relbuilder.algebra.scalars import ROWNUM
from relbuilder.dialects import builder_settings, dialect_named
from rex import types
from rex.calls import aggregate_call, conjuncts, in_groups
from rex.errors import ProgrammingError
from rex.fields import first_fields, rewriter
from rex.literals import literal
from rex.nodes import AGGREGATE, LOCAL, WINDOW, RexAggregate, RexInputRef, RexNode, SortKey
from rex.search import search_of
from rex.windows import over

SETTINGS = builder_settings(dialect_named(None))

#: An expression, and the name that it is given.
Item = tuple[RexNode, str | None]


def is_set(rel: RelNode) -> bool:
    return is_unique(rel, first_fields(rel.width))


def distinct(rel: RelNode) -> RelNode:
    if isinstance(rel, Union | Intersect):
        return rel.replace(all=False)
    if is_set(rel):
        return rel
    keyed, order = with_order_fields(rel)
    if not order:
        return construct.distinct(rel, SETTINGS)
    sources = getattr(keyed, "exprs", fields_of(keyed))
    places = [sources.index(sources[key.index]) for key in order]
    if max(places) < rel.width:
        unique = construct.distinct(rel, SETTINGS)
        own = [key.replace(index=place) for key, place in zip(order, places, strict=True)]
        return sort(unique, construct.sort_keys(unique, own))
    # The order is by columns that are gone, so each row takes the place of its first copy.
    numbered = _numbered(rel, [*fields_of(rel), ROWNUM])
    *fields, number = fields_of(numbered)
    firsts = construct.group(numbered, fields, [aggregate_call("MIN", number)], settings=SETTINGS)
    return _first(rel.width, sort(firsts.rel, [SortKey(fields_of(firsts.rel)[-1])]))


def sort(rel: RelNode, keys: Sequence[SortKey]) -> RelNode:
    check_scalar([key.expr for key in keys], "τ", WINDOW)
    return construct.sort(rel, keys, settings=SETTINGS)


def select(rel: RelNode, condition: RexNode) -> RelNode:
    if _counts_rows(condition) and (bounds := _row_range(condition)):
        offset, fetch = (None if x is None else literal(x) for x in bounds)
        return construct.sort(rel, (), offset, fetch, settings=SETTINGS)
    if condition.flags & WINDOW or _counts_rows(condition):
        flagged = _numbered(rel, [*fields_of(rel), condition])
        return _first(rel.width, select(flagged, fields_of(flagged)[-1]))
    check_scalar([condition], "σ")
    if isinstance(rel, Sort) and not rel.expressions:
        return rel.replace(input=construct.filter(rel.input, [condition], settings=SETTINGS))
    keyed, order = with_order_fields(rel)
    kept = construct.filter(keyed, [condition], settings=SETTINGS)
    return _first(rel.width, sort(kept, construct.sort_keys(kept, order))) if order else kept


def project(input: Relation, items: Sequence[Item]) -> Relation:
    columns = tuple(column_for(item, i, input) for i, item in enumerate(items))
    exprs = [expr for expr, _ in items]
    return Relation(_numbered(input.rel, exprs, [x.name for x in columns]), columns)


def column_for(item: Item, position: int, input: Relation) -> Column:
    expr, name = item
    if name is None and isinstance(expr, RexInputRef):
        return input.columns[expr.index]
    return Column(f"EXPR${position}" if name is None else name)


def group(
    input: Relation, keys: Sequence[Item], results: Sequence[Item], sets: list[list[int]] | None
) -> Relation:
    """The keys, in the order given, and then the results, which are made of aggregates."""
    may_be_empty = not keys or [] in (sets or ())
    fitted = rewriter(lambda x: in_groups(x, may_be_empty) if isinstance(x, RexAggregate) else None)
    key_exprs, exprs = [x for x, _ in keys], [fitted(x) for x, _ in results]
    if any(map(_counts_rows, key_exprs + exprs)):
        raise ProgrammingError("γ cannot use rownum()", "name it in a π first")
    calls, names = aggregates_in(exprs), dict(zip(exprs, (x for _, x in results), strict=True))
    grouped = construct.group(
        input.rel,
        key_exprs,
        calls,
        [names.get(each) for each in calls],
        key_names=[name for _, name in keys],
        grouping_sets=sets,
        settings=SETTINGS,
    )

    def ungrouped(field: RexInputRef) -> RexNode:
        message = f'the column "{input.columns[field.index]}" is neither a key nor aggregated'
        raise ProgrammingError(message, "list it before the ; or apply an aggregate to it")

    outputs = [fields_of(grouped.rel)[field] for field in grouped.key_fields]
    lifted = map(lifter(grouped, key_exprs, calls, ungrouped), exprs)
    columns = tuple(column_for(item, i, input) for i, item in enumerate([*keys, *results]))
    wanted = [x.name for x in columns]
    rel = construct.project(
        grouped.rel, [*outputs, *lifted], wanted, None, SETTINGS, keep_names=False
    )
    return Relation(rel, columns)


def check_scalar(exprs: Sequence[RexNode], operator: str, allowed: int = 0) -> None:
    for expr in exprs:
        if expr.flags & AGGREGATE:
            raise ProgrammingError(f"{operator} cannot use an aggregate", "compute it with γ first")
        if expr.flags & WINDOW & ~allowed or _counts_rows(expr):
            raise ProgrammingError(f"{operator} cannot number or rank rows", "do that in a π first")


def _first(count: int, rel: RelNode) -> RelNode:
    return construct.select(rel, range(count), SETTINGS)


def _counts_rows(expr: RexNode) -> bool:
    return ROWNUM in expr.walk(LOCAL)


def _numbered(rel: RelNode, exprs: Sequence[RexNode], names: Sequence[str] = ()) -> RelNode:
    """A Project, in which `rownum()` counts the rows in their order."""
    if any(map(_counts_rows, exprs)):
        rel, order = with_order_fields(rel)
        number = over(aggregate_call("ROW_NUMBER"), order=construct.sort_keys(rel, order))
        exprs = list(map(rewriter(lambda x: number if x is ROWNUM else None), exprs))
    check_scalar(exprs, "π", WINDOW)
    return construct.project(rel, exprs, names, settings=SETTINGS)


def _row_range(condition: RexNode) -> tuple[int, int | None] | None:
    """The offset and the fetch, if the condition only puts bounds on `rownum()`."""
    skipped, last = 0, None
    for term in conjuncts(condition):
        search = search_of(term)
        if not search or search.operand is not ROWNUM or search.type.name not in types.INTEGERS:
            return None
        ranges = search.sarg.comparisons()
        if len(ranges) != 1:
            return None
        for sign, value in ranges[0]:
            if sign in ("=", ">", ">="):
                skipped = max(skipped, value - (sign != ">"))
            if sign in ("=", "<", "<="):
                last = min(x for x in (last, value - (sign == "<")) if x is not None)
    return skipped, None if last is None else max(last - skipped, 0)
