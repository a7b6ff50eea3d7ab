"""Letting DuckDB join on a range, as in `b.at BETWEEN a.at AND a.at + INTERVAL '1' HOUR`.

A sum may overflow, so its comparison waits for the terms before it, and the join would make all
the pairs that those allow. DuckDB has room for larger values than ours. So the same comparison,
unchecked, can go first: it keeps every pair for which the checked one holds.
"""

from __future__ import annotations

import datetime
import operator

from planner.conditions import join_key
from planner.nodes import Filter, Join
from rex import types
from rex.calls import conjuncts, is_call
from rex.functions.comparison import AT_LEAST, AT_MOST, GREATER, LESS
from rex.functions.parameters import ANY
from rex.functions.table import Operator, constant
from rex.nodes import FALLIBLE, SUB_QUERY, VOLATILE, RexCall, RexNode

#: They stand in no plan, and have only a spelling.
UNCHECKED = {
    (sign, kind): Operator(
        f"{sign} unchecked",
        (ANY, ANY),
        compute,
        returns=types.UNKNOWN,
        fails=False,
        sql={"duckdb": template.replace("±", sign)},
    )
    for sign, compute in (("+", operator.add), ("-", operator.sub))
    for kind, template in (
        ("integer", "CAST({0} AS HUGEINT) ± {1}"),
        ("days", "{0} ± CAST({1} AS INTEGER)"),
        ("interval", "{0} ± {1}"),
    )
}
_MAX_DEPTH = 8


def unchecked_ranges(rel: Filter | Join) -> list[RexNode]:
    """Those of a join that has no key, or of the filter above one."""
    join = rel.input if isinstance(rel, Filter) else rel
    if not rel.condition.flags & FALLIBLE or not isinstance(join, Join) or join.kind == "left_mark":
        return []
    if any(join_key(term, join.left.width) for term in conjuncts(join.condition)):
        return []
    return list(filter(None, map(_comparison, conjuncts(rel.condition))))


def _comparison(term: RexNode) -> RexNode | None:
    if not is_call(term, LESS, AT_MOST, GREATER, AT_LEAST) or not term.flags & FALLIBLE:
        return None
    names = {operand.type.name for operand in term.operands}
    if term.flags & (VOLATILE | SUB_QUERY) or term.depth > _MAX_DEPTH:
        return None
    if not (names <= types.INTEGERS or names <= types.DATES):
        return None
    unchecked = term.with_operands(tuple(map(_unchecked, term.operands)))
    return None if unchecked.flags & FALLIBLE else unchecked


def _unchecked(expr: RexNode) -> RexNode:
    if not isinstance(expr, RexCall) or not (op := UNCHECKED.get((expr.op.name, _kind(expr)))):
        return expr
    return RexCall(op, tuple(map(_unchecked, expr.operands)), expr.type)


def _kind(call: RexCall) -> str:
    names = [operand.type.name for operand in call.operands]
    if len(names) != 2:
        return ""
    if types.INTEGERS.issuperset(names):
        return "integer"
    if names[0] == "DATE" and names[1] in types.INTEGERS:
        return "days"
    if names[0] not in types.DATES or names[1] not in types.INTERVALS:
        return ""
    # Our DATE moves only by the whole days of an interval.
    if call.type.name == "DATE" and names[1] == types.DAY_TIME:
        span = constant(call.operands[1])
        return "" if span is None or span % datetime.timedelta(days=1) else "interval"
    return "interval"
