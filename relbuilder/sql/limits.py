"""OFFSET, FETCH and LIMIT."""

from __future__ import annotations

from typing import NamedTuple

from sqlglot import exp

from relbuilder.sql.expressions import convert
from relbuilder.sql.scope import Scope
from rex.errors import ProgrammingError
from rex.literals import literal
from rex.nodes import CORRELATED, SUB_QUERY, RexLiteral, RexNode


class Limits(NamedTuple):
    offset: RexNode | None
    fetch: RexNode | None
    with_ties: bool


def limits(query: exp.Expr, scope: Scope) -> Limits:
    offset, limit = query.args.get("offset"), query.args.get("limit")
    if not offset and not limit:
        return Limits(None, None, False)
    source, with_ties = scope.source, False
    inside = Scope(scope.env, scope, clause="OFFSET or LIMIT")

    def bound(node: exp.Expr | None) -> RexNode | None:
        if node is None or (isinstance(node, exp.Column | exp.Var) and node.name.upper() == "ALL"):
            return None
        expr = convert(node, inside)
        if expr.flags & (CORRELATED | SUB_QUERY):
            raise source.unsupported(node, "a column or a sub-query in OFFSET or LIMIT")
        if isinstance(expr, RexLiteral) and expr.type.family in ("NUMBER", "NULL"):
            is_absent = expr.value is None or (expr.value < 0 and scope.dialect.name == "sqlite")
            return None if is_absent or (expr.value == 0 and node.parent is offset) else expr
        return expr

    fetch = None
    if offset:
        source.only(offset, "expression")
    if limit:
        source.only(limit, "expression", "count", "direction", "limit_options")
        if options := limit.args.get("limit_options"):
            source.only(options, "rows", "with_ties")
            with_ties = bool(options.args.get("with_ties"))
        count = limit.args.get("count") or limit.expression
        fetch = bound(count) if count else literal(1)
    if with_ties and not query.args.get("order"):
        raise ProgrammingError("WITH TIES needs ORDER BY", at=source.span(limit or query))
    return Limits(bound(offset and offset.expression), fetch, with_ties)
