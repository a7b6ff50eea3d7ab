"""PIVOT and UNPIVOT."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from planner import construct
from planner.construct import pivots
from planner.names import unique_names
from planner.nodes import fields_of
from relbuilder.sql.expressions import convert, convert_all, unwrapped
from relbuilder.sql.scope import Columns, Query, Relation, Scope
from rex.errors import ProgrammingError
from rex.fields import fields_used
from rex.literals import literal
from rex.nodes import RexAggregate, RexLiteral, RexNode
from rex.text import value_text

# sqlglot's own record of how it would name the columns.
_NAMING = (
    "columns",
    "identify_pivot_strings",
    "prefixed_pivot_columns",
    "pivot_column_naming",
    "value_columns_first",
)


def pivot(relation: Relation, node: exp.Pivot, outer: Scope) -> Query:
    outer.source.only(node, "expressions", "fields", "unpivot", "include_nulls", "alias", *_NAMING)
    fields = node.args.get("fields") or []
    if len(fields) != 1 or not isinstance(fields[0], exp.In):
        raise outer.source.unsupported(node, "a PIVOT without exactly one FOR ... IN (...)")
    outer.source.only(fields[0], "this", "expressions")
    # Its own columns, under the names that they have here.
    visible = relation.columns.visible
    scope = outer.over(relation, "PIVOT")
    names = unique_names(column.name for column in visible)
    rel = construct.project(
        relation.rel, list(map(scope.value, visible)), names, settings=outer.settings
    )
    columns = [column._replace(fields=(i,)) for i, column in enumerate(visible)]
    scope = outer.over(Relation(rel, Columns(columns, columns)), "PIVOT")
    return (_unpivot if node.args.get("unpivot") else _pivot)(
        node, fields[0], Query(rel, names), scope
    )


def _members(node: exp.Expr) -> list[exp.Expr]:
    node = unwrapped(node)
    return node.expressions if isinstance(node, exp.Tuple) else [node]


def _label(values: Sequence[RexNode], scope: Scope) -> str:
    def text(value: RexNode) -> str:
        if not isinstance(value, RexLiteral):
            return str(value)
        is_bare = isinstance(value.value, str) and not scope.dialect.is_calcite
        return str(value.value) if is_bare else value_text(value.value, value.type)

    return "_".join(map(text, values))


def _pivot(node: exp.Pivot, axis: exp.In, input: Query, scope: Scope) -> Query:
    axes = convert_all(_members(axis.this), scope)
    entries = [convert_all(_members(entry.unalias()), scope) for entry in axis.expressions]
    scope.outer_aggregates = {}
    measures = convert_all([each.unalias() for each in node.expressions], scope)
    calls = [measure for measure in measures if isinstance(measure, RexAggregate)]
    if len(calls) < len(measures):
        raise ProgrammingError("each measure of a PIVOT must be one aggregate call")

    def alias(of: exp.Expr) -> str | None:
        return scope.source.name(of.args["alias"]) if isinstance(of, exp.Alias) else None

    names = [
        "_".join(filter(None, [alias(entry) or _label(values, scope), alias(measure)]))
        for entry, values in zip(axis.expressions, entries, strict=True)
        for measure in node.expressions
    ]
    used = fields_used([*axes, *calls])
    keys = [ref for ref in fields_of(input.rel) if not ref.refs & used]
    copies = pivots.pivoted_calls(calls, axes, entries, scope.settings)
    rel = construct.group(input.rel, keys, copies, names, settings=scope.settings).rel
    return Query(rel, rel.row_type.names)


def _unpivot(node: exp.Pivot, axis: exp.In, input: Query, scope: Scope) -> Query:
    measures, axes = (
        list(map(scope.source.name, _members(x))) for x in (node.expressions[0], axis.this)
    )
    entries = []
    for entry in axis.expressions:
        columns = _members(entry.unalias())
        if isinstance(entry, exp.Alias):
            given = _members(entry.args["alias"])
            labels = [
                literal(x.name) if isinstance(x, exp.Identifier) else convert(x, scope)
                for x in given
            ]
        else:
            labels = [literal("_".join(map(scope.source.name, columns)))] * len(axes)
        entries.append((labels, convert_all(columns, scope)))
    include_nulls = bool(node.args.get("include_nulls"))
    rel = pivots.unpivot(input.rel, include_nulls, measures, axes, entries, scope.settings)
    return Query(rel, rel.row_type.names)
