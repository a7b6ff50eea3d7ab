"""FROM: its items, and the joins between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlglot import exp

from planner import construct
from planner.correlation import fields_read, free_accesses, rebinder
from planner.nodes import RelNode, fields_of
from planner.nodes.joins import joined_type, keeps_right
from relbuilder.sql import predicates
from relbuilder.sql.expressions import call_name, condition
from relbuilder.sql.scope import Column, Columns, Relation, Scope
from relbuilder.sql.tables import table_item
from rex.calls import and_, conjuncts, is_call, or_
from rex.errors import Error, ProgrammingError
from rex.fields import map_fields
from rex.functions.comparison import AT_LEAST, AT_MOST, GREATER, LESS
from rex.nodes import CORRELATED, RexCorrelVariable, RexFieldAccess, RexNode, fresh_serial


def from_clause(first: exp.Expr, joins: Sequence[exp.Join], outer: Scope) -> Relation:
    """sqlglot lists commas and JOINs alike, but a comma binds more loosely."""
    groups: list[tuple[exp.Expr, list[exp.Join]]] = [(first, [])]
    for join in joins:
        if [*filter(join.args.get, join.args)] != ["this"] or _is_apply(join):
            groups[-1][1].append(join)
        else:
            groups.append((join.this, []))
    result = None
    for item, own_joins in groups:
        beside = outer if result is None else outer.over(result, "FROM")
        relation = _item(item, beside if _is_lateral(item, outer) else outer, outer)
        for join in own_joins:
            try:
                relation = _join(relation, join, beside, outer)
            except Error as error:
                raise error.locate(error.at or outer.source.span(join)) from None
        if result is not None:
            rel = _joined(result.rel, relation.rel, "inner", [], beside, None)
            relation = Relation(rel, result.columns.beside(relation.columns, result.rel.width))
        result = relation
    assert result is not None
    return result


def _is_apply(join: exp.Join) -> bool:
    return join.this.args.get("cross_apply") is not None


def _is_lateral(item: exp.Expr, scope: Scope) -> bool:
    if scope.dialect.name == "duckdb":
        return True
    if isinstance(item, exp.Table):
        return not isinstance(item.this, exp.Identifier)
    return isinstance(item, exp.Lateral | exp.Unnest)


def _item(node: exp.Expr, scope: Scope, outer: Scope) -> Relation:
    """One item, which sqlglot may have given joins of its own."""
    if joins := node.args.get("joins"):
        node.args["joins"] = None
        try:
            return from_clause(node, joins, scope)
        finally:
            node.args["joins"] = joins
    return table_item(node, scope, lambda inner: _item(inner, scope, outer))


def _join(left: Relation, join: exp.Join, beside: Scope, outer: Scope) -> Relation:
    outer.source.only(join, "this", "on", "using", "side", "kind", "method")
    if join.method not in ("", "NATURAL", "ASOF") or join.kind not in (
        "",
        "INNER",
        "OUTER",
        "CROSS",
        "SEMI",
        "ANTI",
    ):
        raise outer.source.unsupported(join, f"{join.method or join.kind} JOIN")
    kind = join.kind.lower() if join.kind in ("SEMI", "ANTI") else join.side.lower() or "inner"
    if join.this.args.get("cross_apply") is False:
        kind = "left"
    if not keeps_right(kind) and join.side not in ("", "LEFT"):
        raise outer.source.unsupported(join, f"{join.side} {join.kind} JOIN")
    lateral = beside.over(left, "FROM")
    right = _item(join.this, lateral if _is_lateral(join.this, outer) else outer, outer)
    columns = left.columns.beside(right.columns, left.rel.width)
    scope = Scope(
        outer.env, outer, columns, joined_type(left.rel.row_type, right.rel.row_type), "ON"
    )
    names = [outer.source.name(name) for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        names = _common_names(left, right, scope)
    on = join.args.get("on")
    terms, match = list[RexNode](), None
    if names:
        terms, columns = _using(names, left, right, kind, scope)
    elif on and join.method == "ASOF":
        first, *rest = predicates.terms_of(on, exp.Or)
        if call_name(first) == "MATCH_CONDITION":
            terms, match = (
                [or_(condition(x, scope) for x in rest)],
                condition(first.expressions[0], scope),
            )
        else:
            terms = [condition(on, scope)]
    elif on:
        terms = [condition(on, scope)]
    elif kind != "inner" and join.method != "NATURAL" and not _is_apply(join):
        raise ProgrammingError(f"a {kind.upper()} JOIN needs ON or USING")
    if join.method == "ASOF":
        return Relation(_asof(left.rel, right.rel, kind, and_(terms), match, scope), columns)
    rel = _joined(left.rel, right.rel, kind, terms, lateral, scope.variable_in(terms))
    return Relation(rel, columns if keeps_right(kind) else left.columns)


def _joined(
    left: RelNode,
    right: RelNode,
    kind: Any,
    terms: list[RexNode],
    lateral: Scope,
    variable: int | None,
) -> RelNode:
    settings = lateral.settings
    if not right.flags & CORRELATED or not fields_read(lateral.variable, free_accesses(right)):
        return construct.join(left, right, kind, terms, variable, settings)
    if variable is None:
        return construct.join(left, right, kind, terms, lateral.variable, settings)
    if kind != "inner":
        # The condition goes into the right input, and sees each side through a variable of its own.
        rows = (
            RexCorrelVariable(lateral.variable, left.row_type),
            RexCorrelVariable(fresh_serial(), right.row_type),
        )

        def in_side(index: int, own: Callable[[int], RexNode]) -> RexNode:
            return RexFieldAccess(rows[0], index) if index < left.width else own(index - left.width)

        moved = rebinder(variable, lambda x: in_side(x.index, partial(RexFieldAccess, rows[1])))
        terms = [
            map_fields(
                moved.expression(term), lambda x: in_side(x.index, fields_of(right).__getitem__)
            )
            for term in terms
        ]
        right = construct.filter(right, terms, rows[1].id, settings)
        return construct.correlate(left, right, kind, lateral.variable)
    return construct.filter(
        construct.correlate(left, right, kind, lateral.variable), terms, variable, settings
    )


def _asof(
    left: RelNode, right: RelNode, kind: str, on: RexNode, match: RexNode | None, scope: Scope
) -> RelNode:
    if kind not in ("inner", "left"):
        raise ProgrammingError(f"there is no {kind.upper()} ASOF JOIN")
    if match is None:
        terms = conjuncts(on)
        found = [x for x in terms if is_call(x, LESS, AT_MOST, GREATER, AT_LEAST)]
        if len(found) != 1:
            raise ProgrammingError("an ASOF JOIN needs MATCH_CONDITION, or one inequality in ON")
        match, on = found[0], and_(term for term in terms if term is not found[0])
    spelled = "left_asof" if kind == "left" else "asof"
    return construct.asof_join(left, right, spelled, on, match, scope.settings)


def _common_names(left: Relation, right: Relation, scope: Scope) -> list[str]:
    ignores_case = scope.dialect.ignores_case
    names = dict.fromkeys(column.name for column in left.columns.visible)
    return [name for name in names if right.columns.find((), name, ignores_case)]


def _using(
    names: Sequence[str], left: Relation, right: Relation, kind: str, scope: Scope
) -> tuple[list[RexNode], Columns]:
    """The equalities, and the columns with each named pair merged into one."""
    terms, merged, used = [], dict[Column, Column](), set[Column]()
    for name in names:
        a, b = (side.columns.find((), name, scope.dialect.ignores_case) for side in (left, right))
        if a is None or b is None:
            side = right if a else left
            raise scope.but(parent=None, columns=side.columns).unknown([name])
        b = b.shifted(left.rel.width)
        terms.append(scope.call("=", scope.value(a), scope.value(b)))
        fields = {"full": a.fields + b.fields, "right": b.fields}.get(kind, a.fields)
        merged[a] = Column(a.name, (), fields)
        used |= {a, b}
    if scope.dialect.name in ("sqlite", "duckdb"):  # The left one keeps its place.
        kept = (c for c in scope.columns.visible if c in merged or c not in used)
        return terms, Columns(scope.columns.all, [merged.get(c, c) for c in kept])
    rest = (column for column in scope.columns.visible if column not in used)
    return terms, Columns(scope.columns.all, [*merged.values(), *rest])
