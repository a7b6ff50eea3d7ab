"""The operators that pair rows. Joins stay in one FROM, so that the database can reorder them."""

from __future__ import annotations

from collections.abc import Sequence

from planner.conditions import join_key, side_of
from planner.nodes import AsofJoin, Correlate, Join, RelNode
from planner.nodes.joins import keeps_right, pads_left, pads_right
from relbuilder.sql_writer import fragments
from relbuilder.sql_writer.clauses import restricted
from relbuilder.sql_writer.expressions import Expressions
from relbuilder.sql_writer.fragments import COMPARISON, Sql
from relbuilder.sql_writer.layout import bracketed, conditions
from relbuilder.sql_writer.scope import Scope, correlated_fields
from relbuilder.sql_writer.select import Select, Stage
from relbuilder.sql_writer.sub_queries import exists
from rex import types
from rex.calls import and_, conjuncts, is_call
from rex.casts import explicit_operands
from rex.fields import first_fields, ordinals
from rex.functions.comparison import EQUALS
from rex.nodes import TRUE, RexCall, RexNode

# Parsers recurse for each join in a FROM, and for each parenthesis around some.
_MAX_JOINS = 100
_MAX_DEPTH = 24


def joined(scope: Scope, left: Select, right: Select, rel: Join) -> Select:
    dialect, kind = scope.dialect, rel.kind
    is_delicate = dialect.is_delicate(rel.condition)
    if listed := scope.outside.key_list(rel):
        left, (field, test) = joinable(scope, left, rel.left, is_fenced=False), listed
        return restricted(left._replace(order=()), [test(left.columns[field])], False)
    if read := correlated_fields(rel):
        left = scope.nested(left, rel.left) if read & left.computed else left
        right = scope.nested(right, rel.right) if read >> rel.left.width & right.computed else right
    if kind == "left_mark":
        return _marked(scope, left, right, rel)
    terms = conjuncts(rel.condition)
    # Once a later term needs guards, one that may fail is written only inside their CASE.
    is_guarded = any(map(dialect.may_fail, terms[1:]))
    bare = (x for x in terms if not (is_guarded and dialect.is_delicate(x)))
    if kind == "full" and rel.condition.refs and not any(_equates(x, rel) for x in bare):
        dialect.require("a FULL JOIN with no equality")
    # A WHERE can wait until after the join, or on the right become part of its condition.
    left = joinable(scope, left, rel.left, is_delicate, pads_left(kind), not pads_left(kind))
    is_padded = pads_right(kind)
    right = joinable(scope, right, rel.right, is_delicate, is_padded, not pads_left(kind))
    tests = _writer(scope, left, right, rel).tests(terms)
    if kind == "inner":
        left = left._replace(where=left.where + right.where)
    elif not keeps_right(kind) and (
        kind not in dialect.joins or _is_misread(scope, left, right, rel)
    ):
        return _if_exists(
            scope.inner(), left, restricted(right, tests, is_delicate), kind, is_delicate
        )
    else:
        tests += right.where
    return paired(scope, left, right, kind, tests, is_delicate)


def _equates(term: RexNode, rel: Join) -> bool:
    return is_call(term, EQUALS) and bool(join_key(term, rel.left.width))


def _is_misread(scope: Scope, left: Select, right: Select, rel: Join) -> bool:
    """If no term of a SEMI JOIN reads both sides, DuckDB may test only the right's first row."""
    if "a SEMI JOIN that relates no rows" not in scope.dialect.lacking:
        return False
    # It may fold any computed column to a constant.
    of_left = first_fields(rel.left.width) & ~left.computed
    of_right = ~right.computed << rel.left.width
    return not any(x.refs & of_left and x.refs & of_right for x in conjuncts(rel.condition))


def _writer(scope: Scope, left: Select, right: Select, rel: Join) -> Expressions:
    """For the condition, in which the left's columns may come to stand in a sub-query."""
    read = ordinals(rel.condition.refs & first_fields(len(left.columns)))
    scope.names.qualify(*(left.columns[field].text for field in read))
    columns = left.columns + right.columns
    return scope.binding(rel, columns).expressions(columns)


def _if_exists(
    scope: Scope,
    left: Select,
    right: Select,
    kind: str,
    is_delicate: bool,
) -> Select:
    test = exists(scope, right)
    test = Sql(f"NOT {test.text}", fragments.NOT) if kind == "anti" else test
    return restricted(left._replace(order=()), [test], is_delicate)


def asof_joined(scope: Scope, left: Select, right: Select, rel: AsofJoin) -> Select:
    keys = conjuncts(rel.condition)
    if not scope.dialect.is_ours and not all(join_key(key, rel.left.width) for key in keys):
        raise scope.dialect.lacks("an ASOF join on more than equalities")
    for comparison in (*keys, rel.match):
        if not _is_plain(scope, comparison):
            raise scope.dialect.lacks(f"an ASOF join on {comparison}")
    left = joinable(scope, left, rel.left, is_fenced=True)
    right = joinable(scope, right, rel.right, is_fenced=True, is_padded=True)
    tests = list(map(scope.expressions(left.columns + right.columns).value, (*keys, rel.match)))
    if scope.dialect.is_ours:
        match = f" MATCH_CONDITION ({tests.pop().text})"
        right = right._replace(source=f"{right.source}{match}")
    return paired(scope, left, right, rel.kind, tests, is_delicate=True)


def correlated(scope: Scope, left: Select, rel: Correlate) -> Select:
    latest = Stage.FILTERED if scope.dialect.is_ours and not left.where else Stage.SCANNED
    if left.stage > latest or left.computed or not left.source:
        left = scope.nested(left, rel.left)
    inner = scope.binding(rel, left.columns).inner()
    right = inner.write(rel.right)
    if not keeps_right(rel.kind):
        return _if_exists(inner, left, right, rel.kind, is_delicate=True)
    scope.dialect.require("LATERAL")
    is_function = (right.source or "").startswith(("UNNEST(", "TABLE("))
    if not (is_function and right.is_bare and right.stage == Stage.SCANNED and not inner.ctes):
        names = scope.names.inner(rel.right.row_type.names)
        lateral = scope.read(
            f"LATERAL {bracketed(inner.completed(inner.text(right, names)))}", names
        )
        right = lateral._replace(depth=right.depth + 1)
    return paired(scope, left, right, rel.kind, [], is_delicate=True)


def joinable(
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


def paired(
    scope: Scope, left: Select, right: Select, kind: str, tests: Sequence[Sql], is_delicate: bool
) -> Select:
    word = scope.dialect.joins.get("cross" if kind == "inner" and not tests else kind)
    if word is None:
        raise scope.dialect.lacks(f"a {kind.upper().replace('_', ' ')} JOIN")
    scope.names.qualify(left.qualifier, right.qualifier)
    source = (
        bracketed("\n".join([f"{right.source}", *right.joins])) if right.joins else right.source
    )
    join = f"{word} {source}"
    if tests or kind != "inner":
        join += conditions(" ON", tests or [fragments.TRUE])
    select = left._replace(
        stage=Stage.FILTERED,
        joins=(*left.joins, join),
        star=left.star + right.star if left.star and right.star else (),
        order=(),
        is_delicate=is_delicate,
        depth=max(left.depth, right.depth + bool(right.joins)),
    )
    if not keeps_right(kind):
        return select
    return select._replace(
        columns=left.columns + right.columns,
        computed=left.computed | right.computed << len(left.columns),
        constant=left.constant | right.constant << len(left.columns),
    )


def _marked(scope: Scope, left: Select, right: Select, rel: Join) -> Select:
    """The mark is an EXISTS if the condition cannot be UNKNOWN, and otherwise an IN."""
    is_delicate = scope.dialect.is_delicate(rel.condition)
    left = joinable(scope, left, rel.left, is_delicate, is_padded=True)
    right = joinable(scope, right, rel.right, is_delicate)
    writer = _writer(scope, left, right, rel)
    terms = conjuncts(rel.condition)
    doubtful = [term for term in terms if term.type.nullable]
    certain = [term for term in terms if not term.type.nullable]
    if doubtful and is_delicate and len(terms) > 1:
        doubtful, certain = [rel.condition], []
    elif not doubtful and len(terms) == 1 and _compared(scope, terms, rel.left.width):
        doubtful, certain = terms, []
    right = restricted(right, writer.tests(certain), is_delicate)

    if not doubtful:
        mark = exists(scope.inner(), right)
    else:
        # DuckDB has no correlated IN of several columns.
        sides = None if certain and doubtful[1:] else _compared(scope, doubtful, rel.left.width)
        needles, found = sides or ([TRUE], [and_(doubtful)])
        values = list(map(writer.value, needles))
        needle = f"({fragments.listed(values)})" if values[1:] else values[0].within(COMPARISON + 1)
        columns = tuple(map(writer.value, found))
        rows = scope.text(right._replace(columns=columns, order=()), [None] * len(columns))
        mark = Sql(f"{needle} IN {bracketed(rows)}", COMPARISON)
    bit = 1 << len(left.columns)
    return left._replace(
        columns=(*left.columns, mark),
        computed=left.computed | bit,
        opaque=left.opaque | bit,
        pinned=left.pinned | bit,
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
        is_text = term.operands[0].type.family == "STRING" and scope.dialect.for_people
        if term.operands[0].type.name in types.NESTED or is_text:
            return None
        for operand in explicit_operands(term):
            sides[side_of(operand, left_width)].append(operand)
    if scope.dialect.for_people and terms[1:]:
        return None
    return sides["left"], sides["right"]


def _is_plain(scope: Scope, comparison: RexNode) -> bool:
    """Whether the dialect's own operator gives the comparison its meaning."""
    assert isinstance(comparison, RexCall)
    explicit = comparison.replace(operands=explicit_operands(comparison))
    return scope.dialect.spelling(comparison.op, explicit) == f"{{0}} {comparison.op.name} {{1}}"
