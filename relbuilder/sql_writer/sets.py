"""Set operations and recursion."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
from sqlglot import exp

from planner.nodes import Intersect, RelNode, RepeatUnion, SetOp, TableSpool, Union, fields_of
from relbuilder.sql_writer.clauses import projected
from relbuilder.sql_writer.scope import Scope
from relbuilder.sql_writer.select import NO_COLUMN, Select, Stage, safe_names, table_alias
from rex.casts import cast
from rex.types import RelDataType

# A parser makes a chain of set operations as deep as it is long, so long ones go in groups.
_MAX_CHAIN = 32


def converted(scope: Scope, select: Select, rel: RelNode, row_type: RelDataType) -> Select:
    """The rows of `rel`, with its columns cast to those of `row_type`."""
    if all(map(RelDataType.is_like, rel.row_type.types, row_type.types)):
        return select
    fields = zip(fields_of(rel), row_type.types, strict=True)
    return projected(scope, select, rel, [cast(field, type) for field, type in fields])


def combined(scope: Scope, inputs: Sequence[Select], rel: SetOp) -> Select:
    is_union = isinstance(rel, Union)
    if not (is_union and rel.all):
        scope.dialect.require_comparable(rel.row_type)
    names = safe_names(rel.row_type.names)
    selects = [
        converted(scope, *pair, rel.row_type) for pair in zip(inputs, rel.inputs, strict=True)
    ]
    queries = [_operand(select, names) for select in selects]
    kind = exp.Union if is_union else exp.Intersect if isinstance(rel, Intersect) else exp.Except
    while len(queries) > _MAX_CHAIN:
        # What is taken away one after another can be taken away together.
        rest_kind = exp.Union if kind is exp.Except else kind
        starts = range(1, len(queries), _MAX_CHAIN)
        groups = (_chain(rest_kind, queries[i : i + _MAX_CHAIN], rel.all) for i in starts)
        queries = [queries[0], *(exp.Subquery(this=group) for group in groups)]
    depth = max(select.depth for select in selects)
    select = scope.read_query(_chain(kind, queries, rel.all), names, depth)
    # A filter would be pushed into the inputs, to meet the rows that the operation drops.
    return select if is_union else attrs.evolve(select, stage=Stage.FILTERED)


def repeated(
    scope: Scope, seed: Select, rel: RepeatUnion, write: Callable[[Scope, RelNode], Select]
) -> Select:
    assert isinstance(rel.seed, TableSpool)
    table = rel.seed.table
    if rel.limit >= 0:
        raise scope.dialect.lacks("a limit on the rounds of a recursion")
    if not all(map(RelDataType.is_like, table.row_type.types, rel.row_type.types)):
        raise scope.dialect.lacks("a recursion whose rows change their type")
    if not rel.all:
        scope.dialect.require_comparable(table.row_type)
    name, names = scope.name("r"), safe_names(table.row_type.names)
    inner = scope.inner(rel, working_tables={table: name})
    step = converted(inner, write(inner, rel.step), rel.step, table.row_type)
    if step.stage >= Stage.ORDERED:
        step = inner.nested(step, rel.step)
    first = _operand(converted(scope, seed, rel.seed, table.row_type), names)
    rest = exp.Subquery(this=inner.completed(step.tree(names)))
    alias = table_alias(name, names or [NO_COLUMN])
    recursion = exp.CTE(this=_chain(exp.Union, [first, rest], rel.all), alias=alias)
    query = scope.read(name, names).tree(names)
    query.set("with_", exp.With(expressions=[recursion], recursive=True))
    return scope.read_query(query, names, max(seed.depth, step.depth) + 1)


def _operand(select: Select, names: Sequence[str]) -> exp.Query:
    query = select.tree(names)
    return exp.Subquery(this=query) if select.order or select.stage >= Stage.ORDERED else query


def _chain(kind: type[exp.SetOperation], queries: Sequence[exp.Query], all: bool) -> exp.Query:
    chain = queries[0]
    for query in queries[1:]:
        chain = kind(this=chain, expression=query, distinct=not all)
    return chain
