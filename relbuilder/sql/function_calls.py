"""The handler for calls: of scalar functions, of aggregates, and over windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
from sqlglot import exp

from planner.correlation import outer_accesses, owner
from planner.names import unique_names
from relbuilder.sql import dialect_calls, dialect_meanings, predicates, unlimited_decimals
from relbuilder.sql.expressions import (
    call_name,
    condition,
    convert,
    convert_all,
    handles,
    is_query,
    name_parts,
    reader_of,
    sub_plan,
    unwrapped,
    written_cast,
)
from relbuilder.sql.scope import Scope
from relbuilder.sql.stars import expand_star, is_star
from relbuilder.sql.window_clause import over, sort_keys
from rex import types
from rex.calls import aggregate_call, call, in_groups
from rex.errors import NotSupportedError, ProgrammingError, unknown_name
from rex.functions.parameters import FLAG
from rex.functions.table import AggregateFunction, Function, overloads
from rex.functions.time_windows import GROUP_WINDOW_NAMES, group_window
from rex.literals import flag
from rex.nodes import (
    CORRELATED,
    RexAggregate,
    RexCorrelVariable,
    RexFieldAccess,
    RexLambda,
    RexLambdaRef,
    RexNode,
    RexSubQuery,
    fresh_serial,
)


@attrs.define
class _Call:
    """A call, freed of the nodes in which sqlglot wraps it and its arguments."""

    name: str = ""
    arguments: list[exp.Expr] = attrs.field(factory=list)
    distinct: bool = False
    ignore_nulls: bool = False
    filter: exp.Expr | None = None
    order: exp.Order | None = None
    distinct_keys: Sequence[exp.Expr] = ()
    window: exp.Window | None = None

    def read(self, node: exp.Expr) -> exp.Expr:
        """Notes the clauses that follow a call, and gives the call."""
        while not isinstance(node, exp.Anonymous):
            match node:
                case exp.Window():
                    self.window = node
                case exp.Filter():
                    self.filter = node.expression.this
                case exp.WithinGroup():
                    self.order = node.expression
                case exp.IgnoreNulls() | exp.RespectNulls():
                    self.ignore_nulls = isinstance(node, exp.IgnoreNulls)
                case _:
                    break
            node = node.this
        return node

    def read_argument(self, node: exp.Expr) -> None:
        match node:
            case exp.Distinct() if not node.args.get("on"):
                self.distinct, inner = True, node.expressions
            case exp.Order():
                self.order, inner = node, [node.this] if node.this else []
            case exp.IgnoreNulls() | exp.RespectNulls():
                self.ignore_nulls, inner = isinstance(node, exp.IgnoreNulls), [node.this]
            case _ if call_name(node) == "WITHIN DISTINCT":
                self.distinct_keys, inner = node.expressions, []
            case _:
                self.arguments.append(node)
                inner = []
        for each in inner:
            self.read_argument(each)

    @property
    def has_modifiers(self) -> bool:
        return any(
            (
                self.distinct,
                self.ignore_nulls,
                self.filter,
                self.order,
                self.distinct_keys,
                self.window,
            )
        )


@handles(
    exp.Anonymous,
    exp.Window,
    exp.Filter,
    exp.WithinGroup,
    exp.IgnoreNulls,
    exp.RespectNulls,
    parts="*",
)
def _call(node: exp.Expr, scope: Scope) -> RexNode:
    written = _Call()
    inner = written.read(node)
    if not isinstance(inner, exp.Anonymous):
        raise ProgrammingError("OVER, FILTER and WITHIN GROUP follow only a function call")
    name = written.name = call_name(inner)
    for argument in inner.expressions:
        written.read_argument(argument)
    if not written.has_modifiers and (special := _special_form(name, written.arguments, scope)):
        return special
    own = own_function(node, name, scope)
    if scope.dialect.name == "sqlite" and name in ("MIN", "MAX") and len(written.arguments) > 1:
        name = "mysql:LEAST" if name == "MIN" else "mysql:GREATEST"
    candidates = [own] if own else overloads(name, scope.dialect.name)
    if any(isinstance(candidate, AggregateFunction) for candidate in candidates):
        return _aggregate(written, own or name, scope) if own else _built_in(written, name, scope)
    if written.has_modifiers and candidates:
        raise ProgrammingError(f"{name} is not an aggregate or window function")
    operands = convert_arguments(written.arguments, candidates, scope)
    if own:
        return call(own, *operands, system=scope.settings.system)
    return dialect_calls.call_of(name, operands, reader_of(node, scope), scope)


def own_function(node: exp.Expr, name: str, scope: Scope) -> Function | None:
    """The user's function that a call names, maybe after its schema."""
    catalog, dot = scope.env.catalog, node.parent
    if not (isinstance(dot, exp.Dot) and dot.expression is node):
        return catalog.functions.get(name)
    functions = catalog.schema(name_parts(dot.this, scope) or [dot.this.sql()]).functions
    if name not in functions:
        raise unknown_name("function", name, functions, dot.this.sql())
    return functions[name]


def _built_in(written: _Call, name: str, scope: Scope) -> RexNode:
    """A built-in aggregate. Where the mean of exact numbers is a decimal, it is SUM / COUNT."""
    if name == "AVG" and len(written.arguments) == 1 and unlimited_decimals.are_exact(scope):
        total = _aggregate(written, "SUM", scope)
        if unlimited_decimals.are_exact(scope, total):
            return unlimited_decimals.quotient(total, _aggregate(written, "COUNT", scope), scope)
    return _aggregate(written, name, scope)


def _special_form(name: str, arguments: Sequence[exp.Expr], scope: Scope) -> RexNode | None:
    if scope.special_calls and (found := scope.special_calls(name, arguments, scope)):
        return found
    match name, arguments:
        case "CAST" | "TRY_CAST", [value, noted]:
            return written_cast(value, noted, scope, name == "TRY_CAST")
        case "EXISTS", [query] if is_query(unwrapped(query)):
            return predicates.exists(sub_plan(query, scope))
        case "UNIQUE" | "ARRAY" | "MULTISET" | "MAP", [query] if (
            _is_bare_query(query) or name == "UNIQUE"
        ):
            kind: Any = name
            return RexSubQuery(kind, sub_plan(query, scope, keeps_order=name == "ARRAY"))
        case "ROW" | "STRUCT", _ if any(is_star(x) or isinstance(x, exp.Alias) for x in arguments):
            fields = [field for argument in arguments for field in _named_fields(argument, scope)]
            row = scope.call("ROW", *(expr for expr, _ in fields))
            names = unique_names((name for _, name in fields), "EXPR$")
            return row.replace(type=row.type.replace(names=names))
        case _ if name in GROUP_WINDOW_NAMES:
            return group_window(name, convert_all(arguments, scope), scope.settings.system)
        case "UNNEST" | "EXPLODE", _:
            hint = "write FROM t, UNNEST(t.items) AS u(item)"
            raise NotSupportedError(f"{name} is supported only in FROM", hint)
        case "COALESCE" | "NVL", [_, *_]:
            return dialect_meanings.coalesce(convert_all(arguments, scope), scope)
    return None


def _named_fields(node: exp.Expr, scope: Scope) -> Sequence[tuple[RexNode, str | None]]:
    if is_star(node):
        return expand_star(node, scope)
    name = scope.source.name(node.args["alias"]) if isinstance(node, exp.Alias) else None
    return [(convert(node.unalias(), scope), name)]


def _is_bare_query(node: exp.Expr) -> bool:
    return is_query(node) and not isinstance(node, exp.Subquery)


def convert_arguments(
    arguments: Sequence[exp.Expr], candidates: Sequence[Function], scope: Scope
) -> list[RexNode]:
    """The operands. A word or a string is a keyword where the function takes one."""
    signatures = [p for p in (f.parameters(len(arguments)) for f in candidates) if p is not None]
    operands: list[RexNode] = []
    for position, node in enumerate(arguments):
        wanted = [signature[position].accepts == FLAG.accepts for signature in signatures]
        if any(wanted) and _is_keyword(node, all(wanted), scope):
            operands.append(flag(node.name.upper()))
        elif isinstance(node, exp.Lambda):
            operands.append(_lambda(node, operands, scope))
        else:
            operands.append(convert(node, scope))
    return operands


def _is_keyword(node: exp.Expr, must_be: bool, scope: Scope) -> bool:
    if isinstance(node, exp.Column) and not node.table and not is_star(node):
        return must_be or not scope.find([scope.source.name(node)])
    return node.is_string and (must_be or node.name.isidentifier())


def _lambda(node: exp.Lambda, earlier: Sequence[RexNode], scope: Scope) -> RexNode:
    """Its parameters are typed as the elements of the collection that is the first operand."""
    given = earlier[0].type.types if earlier else ()
    names = [scope.source.name(parameter) for parameter in node.expressions]
    if len(names) != max(len(given), 1):
        raise ProgrammingError("a lambda takes one parameter, or for a MAP two, after a collection")
    parameters = {n: RexLambdaRef(n, t) for n, t in zip(names, given or [types.NULL], strict=True)}

    def parameter(parts: Sequence[str]) -> RexNode | None:
        key = scope.env.catalog.key(parts[0], parameters)
        if key is None:
            return scope.special(parts) if scope.special else None
        return scope.members(parameters[key], parts[1:])

    body = convert(node.this, scope.but(special=parameter))
    return RexLambda(tuple(parameters.values()), body)


def _aggregate(written: _Call, function: str | Function, scope: Scope) -> RexNode:
    if written.window:
        return over(_aggregate_call(written, function, scope), written.window, scope)
    result = _aggregate_call(written, function, scope.but(aliases_before="last"))
    if result.function.window:
        raise ProgrammingError(f"{written.name} needs OVER (...)")
    # By the standard, one that reads only columns of an outer query belongs to that query.
    home = scope
    if result.flags & CORRELATED and not result.refs:
        owners = set(map(owner, outer_accesses([result])))
        home = next((outer for outer in scope.chain() if outer.variable in owners), scope)
    if home.outer_aggregates is None:
        raise ProgrammingError(f"an aggregate function is not allowed in {home.clause}")
    if home.variable == scope.variable:
        return in_groups(result, home.groups_may_be_empty)
    stand_in = fresh_serial()
    result = home.outer_aggregates[stand_in] = _aggregate_call(written, function, home)
    return RexFieldAccess(RexCorrelVariable(stand_in, types.row_of(["value"], [result.type])), 0)


def _aggregate_call(written: _Call, function: str | Function, scope: Scope) -> RexAggregate:
    arguments = written.arguments
    if written.name == "COUNT" and len(arguments) == 1 and isinstance(arguments[0], exp.Star):
        arguments = []
    elif written.name == "COUNT" and len(arguments) == 1 and isinstance(arguments[0], exp.Tuple):
        arguments = arguments if scope.dialect.sqlglot_name else arguments[0].expressions
    operands = convert_all(arguments, scope)
    if written.name in ("SUM", "AVG"):
        operands = [dialect_meanings.summable(operand, scope) for operand in operands]
    return aggregate_call(
        function,
        *operands,
        distinct=written.distinct,
        filter=condition(written.filter, scope) if written.filter else None,
        order=sort_keys(written.order, scope),
        distinct_keys=convert_all(written.distinct_keys, scope),
        ignore_nulls=written.ignore_nulls,
        system=scope.settings.system,
    )
