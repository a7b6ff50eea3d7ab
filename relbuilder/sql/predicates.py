"""The handlers for conditions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from planner import construct
from planner.construct.rows import inferred_values
from planner.nodes import Project, RelNode, Sort
from relbuilder.sql import dialect_meanings
from relbuilder.sql.dialect_casts import beside
from relbuilder.sql.expressions import (
    Handler,
    call_name,
    condition,
    convert,
    convert_all,
    handles,
    is_query,
    sub_plan,
    unwrapped,
)
from relbuilder.sql.scope import Scope
from rex import search, types
from rex.calls import and_, distinctness, flatten, is_call, not_, or_, predicate, row_fields
from rex.casts import cast
from rex.errors import ProgrammingError
from rex.functions.comparison import COMPARISONS, NEGATED
from rex.functions.logic import AND, OR
from rex.functions.nested import MAKE_ROW
from rex.functions.table import Operator
from rex.literals import literal
from rex.nodes import RexLiteral, RexNode, RexSubQuery

_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_MATCHES: dict[type[exp.Expr], str] = {
    exp.Like: "LIKE",
    exp.ILike: "ILIKE",
    exp.SimilarTo: "SIMILAR TO",
    exp.Glob: "GLOB",
    exp.RegexpLike: "RLIKE",
}
# From this length on, Calcite's converter makes an IN list a sub-query.
_LONG_LIST = 20


def terms_of(node: exp.Expr, kind: type[exp.Expr]) -> list[exp.Expr]:
    """The terms of a chain of AND, or of OR, which may be very long."""
    terms, pending = [], [node]
    while pending:
        term = unwrapped(pending.pop())
        if type(term) is kind:
            pending += [term.expression, term.this]
        else:
            terms.append(term)
    return terms


def _connect(op: Operator, terms: Sequence[RexNode], scope: Scope) -> RexNode:
    if scope.dialect.is_calcite:
        flat = flatten(op, terms)
        flat = list(dict.fromkeys(flat)) if op is AND else flat
        if len(flat) > 1:
            return predicate(op, *flat)
    return (and_ if op is AND else or_)(terms)


@handles(exp.And, exp.Or, parts="this expression")
def _connective(node: exp.Expr, scope: Scope) -> RexNode:
    terms = [condition(term, scope) for term in terms_of(node, type(node))]
    return _connect(AND if isinstance(node, exp.And) else OR, terms, scope)


@handles(exp.Xor, parts="this expression")
def _exclusive_or(node: exp.Xor, scope: Scope) -> RexNode:
    return scope.call("<>", condition(node.this, scope), condition(node.expression, scope))


@handles(exp.Not)
def _not(node: exp.Not, scope: Scope) -> RexNode:
    inner = unwrapped(node.this)
    if isinstance(node.this, exp.Is):  # This is how sqlglot gives IS NOT.
        return _is(node.this, scope, negated=True)
    if scope.dialect.is_calcite and scope.clause in ("WHERE", "HAVING") and inner.find(exp.In):
        return _pushed_not(inner, scope)
    return not_(condition(inner, scope))


def _pushed_not(node: exp.Expr, scope: Scope) -> RexNode:
    """Calcite's converter moves a NOT down to the IN that it stands over."""
    node = unwrapped(node)
    if isinstance(node, exp.And | exp.Or):
        terms = [_pushed_not(term, scope) for term in terms_of(node, type(node))]
        return _connect(OR if isinstance(node, exp.And) else AND, terms, scope)
    if isinstance(node, exp.Not):
        return condition(node.this, scope)
    return (
        _case(node, scope, _pushed_not)
        if isinstance(node, exp.Case)
        else not_(condition(node, scope))
    )


@handles(exp.Is, parts="this expression negate")
def _is(node: exp.Is, scope: Scope, negated: bool = False) -> RexNode:
    test, operand = node.expression, convert(node.this, scope)
    verb = "IS NOT" if negated != bool(node.args.get("negate")) else "IS"
    if isinstance(test, exp.Null):
        return scope.call(f"{verb} NULL", operand)
    if isinstance(test, exp.Boolean):
        truth = dialect_meanings.truth(operand, scope)
        return scope.call(f"{verb} {'TRUE' if test.this else 'FALSE'}", truth)
    if isinstance(test, exp.JSON):
        scope.source.only(test, "this")
        return scope.call(f"{verb} JSON {test.this or 'VALUE'}", operand)
    if isinstance(test, exp.Column) and test.name.upper() == "EMPTY":
        return scope.call(
            "<>" if "NOT" in verb else "=", scope.call("CARDINALITY", operand), literal(0)
        )
    raise ProgrammingError("IS takes NULL, TRUE, FALSE, UNKNOWN, JSON, EMPTY or DISTINCT FROM")


@handles(exp.NullSafeEQ, exp.NullSafeNEQ, parts="this expression")
def _distinctness(node: exp.Expr, scope: Scope) -> RexNode:
    a, b = convert_all([node.this, node.expression], scope)
    return distinctness(a, b, isinstance(node, exp.NullSafeNEQ), scope.settings.system)


def _fields(expr: RexNode) -> Sequence[RexNode]:
    return row_fields(expr) if expr.type.name == "ROW" else [expr]


def compare(name: str, a: RexNode, b: RexNode, scope: Scope) -> RexNode:
    is_lenient = scope.dialect.name in ("calcite", "sqlite", "mysql", "duckdb")
    if is_lenient and {a.type.family, b.type.family} == {"BOOLEAN", "NUMBER"}:
        a, b = (cast(x, types.INTEGER) if x.type.name == "BOOLEAN" else x for x in (a, b))
    return scope.call(name, beside(b, a, scope), beside(a, b, scope))


def _quantifier(node: exp.Expr) -> tuple[bool, list[exp.Expr]] | None:
    """For `ALL (...)`, `ANY (...)` or `SOME (...)`: whether it is ALL, and what it ranges over."""
    if isinstance(node, (exp.Any, exp.All)):
        inner = unwrapped(node.this)
        members = inner.expressions if isinstance(inner, exp.Tuple) else [inner]
        return isinstance(node, exp.All), members
    if call_name(node) in ("ALL", "ANY", "SOME"):
        return call_name(node) == "ALL", node.expressions
    return None


@handles(*_COMPARISONS, parts="this expression")
def _comparison(node: exp.Expr, scope: Scope) -> RexNode:
    name, left = _COMPARISONS[type(node)], convert(node.this, scope)
    quantifier = _quantifier(node.expression)
    if quantifier is None:
        right = unwrapped(node.expression)
        if is_call(left, MAKE_ROW) and is_query(right):
            return compare(name, left, _row_query(right, len(left.operands), scope), scope)
        return compare(name, left, convert(right, scope), scope)
    for_all, members = quantifier
    if len(members) == 1 and is_query(members[0]):
        return _quantified(left, name, sub_plan(members[0], scope), for_all, scope)
    values = convert_all(members, scope)
    if (
        len(values) == 1
        and values[0].type.name in types.LISTS
        and left.type.name not in types.LISTS
    ):
        some = scope.call(
            f"{NEGATED[COMPARISONS[name]].name if for_all else name} SOME", left, *values
        )
        return not_(some) if for_all else some
    return _connect(AND if for_all else OR, [compare(name, left, x, scope) for x in values], scope)


def _row_query(node: exp.Expr, width: int, scope: Scope) -> RexNode:
    plan = sub_plan(node, scope)
    if plan.width != width:
        return RexSubQuery("SCALAR", plan)
    columns = (RexSubQuery("SCALAR", construct.select(plan, [i])) for i in range(width))
    return scope.call("ROW", *columns)


def _quantified(left: RexNode, name: str, plan: RelNode, for_all: bool, scope: Scope) -> RexNode:
    operands = [left] if plan.width == 1 else _fields(left)
    return construct.quantified(operands, name, plan, for_all, scope.settings)


@handles(exp.In, parts="this expressions query")
def _in(node: exp.In, scope: Scope) -> RexNode:
    left = convert(node.this, scope)
    if query := node.args.get("query"):
        return _quantified(left, "=", sub_plan(query, scope), False, scope)
    values = [beside(left, value, scope) for value in convert_all(node.expressions, scope)]
    if not scope.dialect.is_calcite and not is_call(left, MAKE_ROW):
        return search.in_list(left, values, scope.settings.system)
    rows = [[x for x in _fields(value) if isinstance(x, RexLiteral)] for value in values]
    if len(rows) >= _LONG_LIST and all(len(row) == len(_fields(left)) for row in rows):
        plan = inferred_values([None] * len(rows[0]), rows, scope.settings)
        return _quantified(left, "=", plan, False, scope)
    return _connect(OR, [compare("=", left, value, scope) for value in values], scope)


@handles(exp.Between, parts="this low high symmetric")
def _between(node: exp.Between, scope: Scope) -> RexNode:
    value, *ends = convert_all([node.this, node.args["low"], node.args["high"]], scope)

    def between(low: RexNode, high: RexNode) -> RexNode:
        if scope.dialect.is_calcite or is_call(value, MAKE_ROW):
            return and_([compare(">=", value, low, scope), compare("<=", value, high, scope)])
        low, high = beside(value, low, scope), beside(value, high, scope)
        return search.between(value, low, high, scope.settings.system)

    return (
        or_([between(*ends), between(*ends[::-1])])
        if node.args.get("symmetric")
        else between(*ends)
    )


@handles(*_MATCHES, parts="this expression negate full_match")
def _match(node: exp.Expr, scope: Scope, escape: Sequence[RexNode] = ()) -> RexNode:
    text = convert(node.this, scope)
    name = "REGEXP_FULL_MATCH" if node.args.get("full_match") else _MATCHES[type(node)]
    negate: Callable[[RexNode], RexNode] = not_ if node.args.get("negate") else lambda same: same
    for_all, patterns = _quantifier(node.expression) or (False, [node.expression])
    tests = [negate(scope.call(name, text, convert(each, scope), *escape)) for each in patterns]
    return _connect(AND if for_all else OR, tests, scope)


@handles(exp.RegexpILike, exp.RegexpFullMatch, parts="this expression")
def _regular_expression(node: exp.Expr, scope: Scope) -> RexNode:
    text, pattern = convert_all([node.this, node.expression], scope)
    if isinstance(node, exp.RegexpFullMatch):
        return scope.call("REGEXP_FULL_MATCH", text, pattern)
    return scope.call("RLIKE", text, scope.call("||", literal("(?i)"), pattern))


@handles(exp.Escape, parts="this expression")
def _escape(node: exp.Escape, scope: Scope) -> RexNode:
    if type(node.this) not in _MATCHES:
        raise ProgrammingError("ESCAPE follows only LIKE, ILIKE and SIMILAR TO")
    return _match(node.this, scope, [convert(node.expression, scope)])


@handles(exp.Overlaps, parts="this expression")
def _overlaps(node: exp.Overlaps, scope: Scope) -> RexNode:
    periods = convert_all([node.this, node.expression], scope)
    return scope.call("OVERLAPS", *(end for period in periods for end in _fields(period)))


def exists(plan: RelNode) -> RexNode:
    """Which columns the query has, and their order, make no difference."""
    while isinstance(plan, Project) or (isinstance(plan, Sort) and not plan.expressions):
        plan = plan.input
    return RexSubQuery("EXISTS", plan)


@handles(exp.Case, parts="this ifs default")
def _case(node: exp.Case, scope: Scope, value: Handler = convert) -> RexNode:
    subject, arms, otherwise = (
        node.this and convert(node.this, scope),
        node.args["ifs"],
        node.args.get("default"),
    )
    whens, results = [], []
    for arm in arms:
        whens.append(
            compare("=", subject, convert(arm.this, scope), scope)
            if subject
            else condition(arm.this, scope)
        )
        results.append(value(arm.args["true"], scope))
    results.append(value(otherwise, scope) if otherwise else literal(None))
    *thens, last = dialect_meanings.as_text_if_mixed(results, scope)
    return scope.call("CASE", *(x for arm in zip(whens, thens, strict=True) for x in arm), last)
