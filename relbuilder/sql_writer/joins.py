"""The operators that pair rows. Joins stay in one FROM, so that the database can reorder them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
from sqlglot import exp

from planner.conditions import join_key, side_of
from planner.nodes import AsofJoin, Correlate, Join, RelNode
from planner.nodes.joins import keeps_right, pads_left, pads_right
from relbuilder.sql_writer import fragments
from relbuilder.sql_writer.clauses import DELICATE, restricted
from relbuilder.sql_writer.fragments import COMPARISON, Sql
from relbuilder.sql_writer.scope import Scope
from relbuilder.sql_writer.select import Select, Stage, conjunction, safe_names, table_alias
from rex import types
from rex.calls import and_, conjuncts, is_call
from rex.casts import explicit_operands
from rex.functions.comparison import EQUALS
from rex.nodes import TRUE, RexCall, RexNode

# Parsers recurse for each join in a FROM, and for each parenthesis around some.
_MAX_JOINS = 100
_MAX_DEPTH = 24

_KEYWORDS = {
    "inner": {},
    "left": {"side": "LEFT"},
    "right": {"side": "RIGHT"},
    "full": {"side": "FULL"},
    "semi": {"kind": "SEMI"},
    "anti": {"kind": "ANTI"},
    "asof": {"method": "ASOF"},
    "left_asof": {"method": "ASOF", "side": "LEFT"},
}


def joined(scope: Scope, left: Select, right: Select, rel: Join) -> Select:
    kind, is_delicate = rel.kind, bool(rel.condition.flags & DELICATE)
    if kind == "left_mark":
        return _marked(scope, left, right, rel)
    # A WHERE can wait until after the join, or on the right become part of its condition.
    left = _joinable(scope, left, rel.left, is_delicate, pads_left(kind), not pads_left(kind))
    is_padded = pads_right(kind)
    right = _joinable(scope, right, rel.right, is_delicate, is_padded, not pads_left(kind))
    tests = scope.expressions(left.columns + right.columns).tests(conjuncts(rel.condition))
    if kind == "inner":
        left = attrs.evolve(left, where=left.where + right.where)
    else:
        tests += right.where
    return _paired(left, right, kind, tests, is_delicate)


def asof_joined(scope: Scope, left: Select, right: Select, rel: AsofJoin) -> Select:
    keys = conjuncts(rel.condition)
    if not all(join_key(key, rel.left.width) for key in keys):
        raise scope.dialect.lacks("an ASOF join on more than equalities")
    for comparison in (*keys, rel.match):
        if not _is_plain(scope, comparison):
            raise scope.dialect.lacks(f"an ASOF join on {comparison}")
    left = _joinable(scope, left, rel.left, is_fenced=True)
    right = _joinable(scope, right, rel.right, is_fenced=True, is_padded=True)
    tests = list(map(scope.expressions(left.columns + right.columns).value, (*keys, rel.match)))
    return _paired(left, right, rel.kind, tests, is_delicate=True)


def correlated(
    scope: Scope, left: Select, rel: Correlate, write: Callable[[Scope, RelNode], Select]
) -> Select:
    if left.stage > Stage.SCANNED or left.computed or not left.source:
        left = scope.nested(left, rel.left)
    inner = scope.inner(rel, variables={rel.variable: left.columns})
    names, right = safe_names(rel.right.row_type.names), write(inner, rel.right)
    query = inner.completed(right.tree(names))
    if not keeps_right(rel.kind):
        text = f"{'NOT ' * (rel.kind == 'anti')}EXISTS ({scope.text(query)})"
        return restricted(left, [Sql(text, fragments.NOT)], is_delicate=True)
    alias = scope.name("t")
    source = exp.Lateral(this=exp.Subquery(this=query), alias=table_alias(alias))
    lateral = Select(source, scope.columns(alias, names), depth=right.depth + 1)
    return _paired(left, lateral, rel.kind, [], is_delicate=True)


def _joinable(
    scope: Scope,
    select: Select,
    rel: RelNode,
    is_fenced: bool,
    is_padded: bool = False,
    may_filter: bool = True,
) -> Select:
    """`select`, or a SELECT over it, whose FROM can become part of a larger one."""
    if (
        select.stage > (Stage.SCANNED if is_fenced else Stage.FILTERED)
        or not select.source
        or select.opaque
        or select.is_delicate
        or (select.computed and is_padded)
        or (select.where and not may_filter)
        or len(select.joins) >= _MAX_JOINS
        or select.depth >= _MAX_DEPTH
    ):
        return scope.nested(select, rel)
    return select


def _paired(
    left: Select, right: Select, kind: str, tests: Sequence[Sql], is_delicate: bool
) -> Select:
    source = right.source
    assert source
    if right.joins:
        source = exp.Subquery(this=exp.Table(this=source, joins=list(right.joins)))
    join = exp.Join(this=source, on=conjunction(tests or [fragments.TRUE]), **_KEYWORDS[kind])
    select = attrs.evolve(
        left,
        stage=Stage.FILTERED,
        joins=(*left.joins, join),
        order=(),
        is_delicate=is_delicate,
        depth=max(left.depth, right.depth + bool(right.joins)),
    )
    if not keeps_right(kind):
        return select
    return attrs.evolve(
        select,
        columns=left.columns + right.columns,
        computed=left.computed | right.computed << len(left.columns),
        constant=left.constant | right.constant << len(left.columns),
    )


def _marked(scope: Scope, left: Select, right: Select, rel: Join) -> Select:
    """The mark is an EXISTS if the condition cannot be UNKNOWN, and otherwise an IN."""
    is_delicate = bool(rel.condition.flags & DELICATE)
    left = _joinable(scope, left, rel.left, is_delicate, is_padded=True)
    right = _joinable(scope, right, rel.right, is_delicate)
    writer = scope.expressions(left.columns + right.columns)
    terms = conjuncts(rel.condition)
    doubtful = [term for term in terms if term.type.nullable]
    certain = [term for term in terms if not term.type.nullable]
    if doubtful and is_delicate and len(terms) > 1:
        doubtful, certain = [rel.condition], []
    elif not doubtful and len(terms) == 1 and _compared(scope, terms, rel.left.width):
        doubtful, certain = terms, []
    right = restricted(right, writer.tests(certain), is_delicate)

    def rows(columns: Sequence[RexNode]) -> str:
        select = attrs.evolve(right, columns=tuple(map(writer.value, columns)), order=())
        return scope.text(select.tree([f"c{i}" for i in range(len(columns))]))

    mark = Sql(f"EXISTS ({rows([])})") if not doubtful else None
    if mark is None:
        # DuckDB has no correlated IN of several columns.
        sides = None if certain and doubtful[1:] else _compared(scope, doubtful, rel.left.width)
        needles, found = sides or ([TRUE], [and_(doubtful)])
        values = list(map(writer.value, needles))
        needle = f"({fragments.listed(values)})" if values[1:] else values[0].within(COMPARISON + 1)
        mark = Sql(f"{needle} IN ({rows(found)})", COMPARISON)
    bit = 1 << len(left.columns)
    return attrs.evolve(
        left,
        columns=(*left.columns, mark),
        computed=left.computed | bit,
        opaque=left.opaque | bit,
        order=(),
    )


def _compared(
    scope: Scope, terms: Sequence[RexNode], left_width: int
) -> tuple[list[RexNode], list[RexNode]] | None:
    """The left's and the right's operands, if all the terms are equalities between the sides."""
    sides: dict[str, list[RexNode]] = {"left": [], "right": []}
    for term in terms:
        if not (is_call(term, EQUALS) and join_key(term, left_width) and _is_plain(scope, term)):
            return None
        if term.operands[0].type.name in types.NESTED:
            return None
        for operand in explicit_operands(term):
            sides[side_of(operand, left_width)].append(operand)
    return sides["left"], sides["right"]


def _is_plain(scope: Scope, comparison: RexNode) -> bool:
    """Whether the dialect's own operator gives the comparison its meaning."""
    assert isinstance(comparison, RexCall)
    explicit = comparison.replace(operands=explicit_operands(comparison))
    return scope.dialect.spelling(comparison.op, explicit) == f"{{0}} {comparison.op.name} {{1}}"
