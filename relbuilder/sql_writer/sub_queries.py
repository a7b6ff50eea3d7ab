"""Sub-queries as values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from planner.nodes import fields_of, plan_of
from relbuilder.sql_writer.clauses import projected
from relbuilder.sql_writer.fragments import ATOM, COMPARISON, Sql, listed
from relbuilder.sql_writer.layout import bracketed
from relbuilder.sql_writer.scope import Scope
from relbuilder.sql_writer.select import Select, Stage
from rex.calls import call
from rex.nodes import RexCall, RexSubQuery

if TYPE_CHECKING:
    from relbuilder.sql_writer.expressions import Expressions


def exists(scope: Scope, select: Select) -> Sql:
    if select.stage <= Stage.FILTERED and not select.is_bare:
        select = select._replace(columns=(Sql("1"),), computed=1)
    return Sql(f"EXISTS {_text(scope, select)}")


def sub_query(query: RexSubQuery, writer: Expressions, negated: bool = False) -> Sql:
    """`negated` is for IN alone."""
    dialect, plan, scope = writer.dialect, plan_of(query), writer.scope.inner()
    if query.kind not in dialect.sub_queries:
        raise dialect.lacks(f"a sub-query of the kind {query.kind}")
    dialect.type_name(query.type)
    select = scope.write(plan)
    if query.kind == "EXISTS":
        return exists(scope, select)
    if not query.operands:
        return Sql(query.kind.replace("SCALAR", "") + _text(scope, select))

    is_in = query.kind == "IN"
    if len(query.operands) > 1 and not dialect.compares_rows(query):
        raise dialect.lacks("this comparison of a row with a sub-query")
    symbol = "=" if is_in else query.comparison
    needles, found = list(query.operands), list(fields_of(plan))
    if not dialect.is_ours:
        for i, pair in enumerate(zip(needles, found, strict=True)):
            comparison = call(symbol, *pair)
            assert isinstance(comparison, RexCall)
            dialect.require_comparable(pair[0].type)
            needles[i], found[i] = writer.operands(comparison)  # type: ignore[call-overload]
        if found != list(fields_of(plan)):
            select = projected(scope, select, plan, found)
    if select.stage == Stage.LIMITED and not dialect.limits_sub_queries:
        select = scope.nested(select, plan)
    keys = [dialect.key(writer.value(x), x.type, symbol not in ("=", "<>")) for x in needles]
    needle = Sql(f"({listed(keys)})", ATOM) if keys[1:] else keys[0]
    word = "NOT " * negated + "IN" if is_in else f"{symbol} SOME"
    return Sql(f"{needle.within(COMPARISON + 1)} {word} {_text(scope, select)}", COMPARISON)


def _text(scope: Scope, select: Select) -> str:
    return bracketed(scope.completed(scope.text(select, [None] * len(select.columns))))
