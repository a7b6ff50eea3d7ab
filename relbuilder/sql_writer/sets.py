"""Set operations and recursion."""

from __future__ import annotations

from collections.abc import Sequence

from planner.nodes import Intersect, RelNode, RepeatUnion, SetOp, TableSpool, Union, fields_of
from relbuilder.sql_writer.clauses import projected
from relbuilder.sql_writer.fragments import Sql
from relbuilder.sql_writer.layout import NO_COLUMN, bracketed
from relbuilder.sql_writer.scope import Scope
from relbuilder.sql_writer.select import Select, Stage
from rex.casts import cast
from rex.fields import field_set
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
    dialect, fields = scope.dialect, rel.row_type.types
    word = (
        "UNION"
        if isinstance(rel, Union)
        else "INTERSECT"
        if isinstance(rel, Intersect)
        else "EXCEPT"
    )
    all = " ALL" * rel.all
    dialect.require(word + all)
    compares = word + all != "UNION ALL"
    if compares:
        for type in fields:
            dialect.require_comparable(type)
    names = scope.names.inner(rel.row_type.names)
    queries: list[str] = []
    depth = 0
    for select, input in zip(inputs, rel.inputs, strict=True):
        select = _operand(
            scope,
            select if dialect.is_ours else converted(scope, select, input, rel.row_type),
            input,
        )
        if compares:
            select = _changed(select, list(map(dialect.key, select.columns, fields)))
        is_named = not queries or len(inputs) > _MAX_CHAIN
        queries.append(scope.text(select, names if is_named else [None] * rel.width, bare=False))
        depth = max(depth, select.depth)
    while len(queries) > _MAX_CHAIN:
        # What is taken away one after another can be taken away together.
        link = f"\n{'UNION' if word == 'EXCEPT' else word}{all}\n"
        groups = (
            link.join(queries[i : i + _MAX_CHAIN]) for i in range(1, len(queries), _MAX_CHAIN)
        )
        queries = [queries[0], *(_grouped(scope, group) for group in groups)]
    query = f"\n{word}{all}\n".join(queries)
    select = scope.read_query(query, names, depth, is_whole=True)
    if compares:
        select = _changed(select, list(map(dialect.from_key, select.columns, fields)))
    # A filter would be pushed into the inputs, to meet the rows that the operation drops.
    return select if word == "UNION" else select._replace(stage=Stage.FILTERED)


def repeated(scope: Scope, seed: Select, rel: RepeatUnion) -> Select:
    assert isinstance(rel.seed, TableSpool)
    dialect, table = scope.dialect, rel.seed.table
    dialect.require("WITH RECURSIVE")
    if rel.limit >= 0:
        raise dialect.lacks("a limit on the rounds of a recursion")
    if not all(map(RelDataType.is_like, table.row_type.types, rel.row_type.types)):
        raise dialect.lacks("a recursion whose rows change their type")
    if not rel.all:
        dialect.require_comparable(table.row_type)
    name, names = scope.names.fresh("r"), scope.names.inner(table.row_type.names)
    inner = scope.inner(working_tables={table: name})
    step = _operand(
        inner, converted(inner, inner.write(rel.step), rel.step, table.row_type), rel.step
    )
    seed = _operand(scope, converted(scope, seed, rel.seed, table.row_type), rel.seed)
    if step.depth or inner.ctes or step.stage > Stage.FILTERED:
        dialect.require("a recursion whose step is more than joins and filters")
    fields, unnamed = table.row_type.types, [None] * len(names)
    seed, step = (
        _changed(x, list(map(dialect.recurring, x.columns, fields))) for x in (seed, step)
    )
    rest = inner.completed(inner.text(step, unnamed, bare=False))
    first = scope.text(seed, unnamed, bare=False)
    query = f"{first}\nUNION{' ALL' * rel.all}\n{bracketed(rest) if inner.ctes else rest}"
    home = scope if dialect.for_people else scope.inner()
    columns = ", ".join(map(dialect.quoted, names)) or NO_COLUMN
    home.ctes.append(f"{name} ({columns}) AS {bracketed(query)}")
    home.recursive.add(name)
    select = scope.read(name, names, name)
    if home is scope:
        return select
    query = home.completed(scope.text(select, names))
    return scope.read_query(query, names, max(seed.depth, step.depth) + 1)


def _operand(scope: Scope, select: Select, rel: RelNode) -> Select:
    """An ORDER BY or a LIMIT would be taken for that of the whole, and SQLite has no brackets."""
    return scope.nested(select, rel) if select.order or select.stage >= Stage.ORDERED else select


def _changed(select: Select, columns: Sequence[Sql]) -> Select:
    changed = field_set(i for i, old in enumerate(select.columns) if old != columns[i])
    return select._replace(columns=tuple(columns), computed=select.computed | changed)


def _grouped(scope: Scope, query: str) -> str:
    if scope.dialect.for_people:
        return f"SELECT * FROM {scope.read(bracketed(query), ()).source}"
    return bracketed(query)
