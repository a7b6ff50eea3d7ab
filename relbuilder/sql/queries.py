"""Queries: WITH, set operations and VALUES, around the single SELECTs."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from planner import construct
from planner.construct.rows import inferred_values
from planner.construct.sets import roomy
from planner.names import unique_names
from planner.nodes import Intersect, Minus, RelNode, SetOp, Union
from relbuilder.sql import function_calls  # noqa: F401  (declares its handlers)
from relbuilder.sql.dialect_meanings import mixes_as_text
from relbuilder.sql.expressions import call_name, convert_all, unwrapped
from relbuilder.sql.scope import Query, Scope
from relbuilder.sql.select import ordered, select
from relbuilder.sql.tables import renamed
from rex import types
from rex.casts import cast
from rex.errors import Error, ProgrammingError
from rex.nodes import RECURSIVE, RexLiteral, RexNode
from rex.types import RelDataType

_SET_OPERATIONS: dict[type[exp.Expr], type[SetOp]] = {
    exp.Union: Union,
    exp.Intersect: Intersect,
    exp.Except: Minus,
}
_MODIFIERS = ("with_", "order", "limit", "offset")


def query(node: exp.Expr, outer: Scope, keeps_order: bool) -> Query:
    """`keeps_order` is true where the order of the rows can be seen."""
    try:
        scope = with_clause(node, outer)
        if rows := rows_of(node, scope):
            outer.source.only(node, "expressions", *_MODIFIERS)
            result = values(
                [convert_all(row, Scope(scope.env, scope, clause="VALUES")) for row in rows], scope
            )
        elif isinstance(node, exp.Select):
            return select(node, scope, keeps_order)
        elif isinstance(node, exp.Subquery | exp.Paren):
            outer.source.only(node, "this", *_MODIFIERS)
            result = query(
                node.this,
                scope,
                keeps_order or bool(node.args.get("limit") or node.args.get("offset")),
            )
        elif type(node) in _SET_OPERATIONS:
            result = _set_operation(node, scope)
        elif isinstance(node, exp.Query):
            raise outer.source.unsupported(node)
        else:
            raise ProgrammingError("expected a query")
        return ordered(result, node, scope, keeps_order)
    except Error as error:
        raise error.locate(error.at or outer.source.span(node)) from None


def with_clause(node: exp.Expr, outer: Scope) -> Scope:
    """The scope with the node's named queries. Each is planned once, and shared by its uses."""
    clause = node.args.get("with_")
    if not clause:
        return outer
    outer.source.only(clause, "expressions", "recursive")
    scope = Scope(outer.env, outer)
    for cte in clause.expressions:
        outer.source.only(cte, "this", "alias", "materialized")
        alias = cte.args["alias"]
        name = outer.source.name(alias.this)
        if name in scope.ctes:
            raise ProgrammingError(f'WITH names two queries "{name}"', at=outer.source.span(alias))
        body = (
            cte.this.unnest()
            if isinstance(cte.this, exp.Subquery) and not _has_modifiers(cte.this)
            else cte.this
        )
        may_recur = clause.args.get("recursive") or outer.dialect.name in ("sqlite", "tsql")
        if may_recur and isinstance(body, exp.Union) and not _has_modifiers(body):
            scope.ctes[name] = _recursive(name, alias.columns, body, scope)
        else:
            rel, names = query(body, scope, False)
            scope.ctes[name] = Query(rel, renamed(names, alias.columns, scope))
    return scope


def _has_modifiers(node: exp.Expr) -> bool:
    return any(node.args.get(modifier) for modifier in _MODIFIERS)


def _recursive(name: str, columns: Sequence[exp.Expr], union: exp.Union, outer: Scope) -> Query:
    seed = query(union.this, outer, False)
    names = unique_names(renamed(seed.names, columns, outer))
    fields, keeps_all = (
        [roomy(type) for type in seed.rel.row_type.types],
        not union.args.get("distinct"),
    )
    # The step may widen a column, which widens the table that it reads, and so on.
    for _ in range(4):
        scope = Scope(outer.env, outer)
        scope.ctes[name] = Query(construct.transient_scan(name, types.row_of(names, fields)), names)
        step = query(union.expression, scope, False).rel
        inputs = _alike([seed.rel, step], outer)
        if not step.flags & RECURSIVE:
            return Query(construct.set_operation(Union, inputs, keeps_all, outer.settings), names)
        united = Union(tuple(inputs), True).row_type.types
        if (wider := [roomy(type) for type in united]) == fields:
            return Query(construct.repeat_union(inputs[0], inputs[1], name, keeps_all), names)
        fields = wider
    raise ProgrammingError(f'the types of "{name}" change with each round', "cast its columns")


def _set_operation(node: exp.Expr, scope: Scope) -> Query:
    """A chain leans left, and may be very long."""
    chain = [node]
    while type(chain[-1].this) in _SET_OPERATIONS and not _has_modifiers(chain[-1].this):
        chain.append(chain[-1].this)
    first = query(chain[-1].this, scope, False)
    inputs = [first.rel]
    while chain:
        link = chain.pop()
        scope.source.only(link, "this", "expression", "distinct", *_MODIFIERS)
        inputs.append(query(link.expression, scope, False).rel)
        kind, keeps_all = _SET_OPERATIONS[type(link)], not link.args.get("distinct")
        goes_on = (
            chain
            and type(chain[-1]) is type(link)
            and keeps_all != bool(chain[-1].args.get("distinct"))
        )
        if not goes_on or scope.dialect.is_calcite:
            inputs = [
                construct.set_operation(kind, _alike(inputs, scope), keeps_all, scope.settings)
            ]
    return Query(inputs[0], first.names)


def _column_type(given: Sequence[RelDataType], scope: Scope) -> RelDataType | None:
    if mixes_as_text(given, scope):
        return types.VARCHAR
    common = scope.settings.system.common_type(given)
    if common and any(type.name == "VARCHAR" for type in given):
        scope.settings.system.check_text_as(common)
    return common


def _alike(inputs: Sequence[RelNode], scope: Scope) -> list[RelNode]:
    """The inputs of a set operation, with the casts that it cannot leave implied."""
    rows = list(dict.fromkeys(input.row_type.types for input in inputs))
    if len(rows) == 1 or len(set(map(len, rows))) > 1:
        return list(inputs)
    common = [_column_type(column, scope) for column in zip(*rows, strict=True)]

    def wanted(given: RelDataType, united: RelDataType | None) -> RelDataType:
        if united is None or (given.name == "VARCHAR" and united.name == "VARCHAR"):
            return given
        is_implied = given is types.NULL or given.family == united.family
        return given if is_implied and not scope.dialect.is_calcite else united

    return [
        construct.cast_columns(
            input, list(map(wanted, input.row_type.types, common)), scope.settings
        )
        for input in inputs
    ]


def rows_of(node: exp.Expr, scope: Scope) -> list[list[exp.Expr]]:
    """The cells of VALUES, which the rewriter has made a SELECT of one call. Else no rows."""
    is_values = isinstance(node, exp.Select) and len(node.expressions) == 1
    if not is_values or call_name(node.expressions[0]) != "VALUES":
        return []
    rows = node.expressions[0].expressions
    # To Calcite, `VALUES (ROW(1, 2))` has two columns, and to the others one.
    return [_cells(unwrapped(row) if scope.dialect.is_calcite else row) for row in rows]


def _cells(row: exp.Expr) -> list[exp.Expr]:
    return row.expressions if isinstance(row, exp.Tuple) or call_name(row) == "ROW" else [row]


def values(rows: Sequence[Sequence[RexNode]], scope: Scope) -> Query:
    """Rows of literals are Values. Any other row is a Project, in a Union with the rest."""
    if len(widths := set(map(len, rows))) > 1 or 0 in widths:
        raise ProgrammingError(
            f"the rows of VALUES have {' and '.join(map(str, sorted(widths)))} values"
        )
    names, settings = unique_names([None] * len(rows[0]), "EXPR$"), scope.settings
    common = [_column_type([x.type for x in column], scope) for column in zip(*rows, strict=True)]
    parts: list[RelNode] = []
    run: list[list[RexLiteral]] = []
    for row in rows:
        cells = [
            cast(x, type) if type and (x.type.family != type.family or type.types) else x
            for x, type in zip(row, common, strict=True)
        ]
        constants = [cell for cell in cells if isinstance(cell, RexLiteral)]
        if len(constants) == len(cells):
            run.append(constants)
            continue
        parts += [inferred_values(names, run, settings)] if run else []
        parts.append(construct.project(construct.ONE_ROW, cells, names, settings=settings))
        run = []
    parts += [inferred_values(names, run, settings)] if run else []
    return Query(construct.set_operation(Union, _alike(parts, scope), True, settings), names)
