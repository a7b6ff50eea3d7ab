"""The operators that make rows or draw them: VALUES, UNNEST, table functions and samples."""

from __future__ import annotations

from planner.nodes import Sample, Uncollect, Values
from relbuilder.sql_writer import fragments
from relbuilder.sql_writer.clauses import restricted
from relbuilder.sql_writer.fragments import COMPARISON, Sql, listed
from relbuilder.sql_writer.joins import joinable, paired
from relbuilder.sql_writer.layout import bracketed, listing
from relbuilder.sql_writer.scope import Scope
from relbuilder.sql_writer.select import Select, Stage
from rex import types
from rex.fields import first_fields


def values(scope: Scope, rel: Values) -> Select:
    dialect, fields, everything = scope.dialect, rel.type.types, first_fields(rel.width)
    rows = [
        # The first row gives the columns their types.
        tuple(map(dialect.constant if i else dialect.literal, [x.value for x in row], fields))
        for i, row in enumerate(rel.rows)
    ]
    if len(rows) < 2:
        row = rows[0] if rows else tuple(dialect.literal(None, type) for type in fields)
        select = Select(None, row, computed=everything, constant=everything)
        return select if rows else restricted(select, [fragments.FALSE], is_delicate=False)
    names, cells = scope.names.inner(rel.type.names), [listed(row) or "1" for row in rows]
    if dialect.values == "union":
        first = scope.text(Select(None, rows[0], computed=everything), names)
        return scope.read_query("\nUNION ALL SELECT ".join([first, *cells[1:]]), names, 0)
    source = bracketed(listing("VALUES", [f"({row})" for row in cells]))
    if dialect.values == "numbered":
        return scope.read(source, [f"column{i + 1}" for i in range(rel.width)])
    return scope.read(source, names, renames=True)


def sampled(scope: Scope, select: Select, rel: Sample) -> Select:
    dialect = scope.dialect
    dialect.require("a sample")
    if rel.seed is not None and not dialect.is_ours:
        raise dialect.lacks("a repeatable sample")
    if select.stage > Stage.SCANNED or (dialect.is_ours and not select.is_bare):
        select = scope.nested(select, rel.input)
    if not dialect.is_ours:
        return restricted(select, [Sql(f"{dialect.random} < {rel.rate:f}", COMPARISON)], True)
    method = f"{'BERNOULLI' if rel.bernoulli else 'SYSTEM'} ({(rel.rate * 100).normalize():f})"
    seed = "" if rel.seed is None else f" REPEATABLE ({rel.seed})"
    source = f"{select.source} TABLESAMPLE {method}{seed}"
    return select._replace(source=source, stage=Stage.FILTERED, whole=None)


def unnested(scope: Scope, select: Select, rel: Uncollect) -> Select:
    if scope.dialect.unnests_in_from:
        return _unnested_in_from(scope, select, rel)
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
    all = first_fields(len(columns))
    return select._replace(
        columns=tuple(columns), stage=Stage.CLOSED, computed=all, opaque=all, pinned=all
    )


def _unnested_in_from(scope: Scope, select: Select, rel: Uncollect) -> Select:
    for type in rel.input.row_type.types:
        scope.dialect.type_name(type)
        if type.element.name == "ROW" and type.name != "MAP" and not rel.spreads_rows:
            raise scope.dialect.lacks("an UNNEST that keeps its rows whole")
    is_alone = select.source is None and select.stage == Stage.SCANNED and not rel.keeps_empty
    if not is_alone:
        select = joinable(scope, select, rel.input, is_fenced=False)
    source = f"UNNEST({listed(select.columns)}){' WITH ORDINALITY' * rel.ordinality}"
    elements = scope.read(source, scope.names.inner(rel.row_type.names), renames=True)
    if is_alone:
        return elements
    left = select._replace(columns=(), computed=0, constant=0)
    return paired(scope, left, elements, "left" if rel.keeps_empty else "inner", [], False)
