"""Making calls. Every front door and every rule comes through here, so all type them alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeGuard

from rex import types
from rex.casts import coerce
from rex.errors import ProgrammingError
from rex.functions.comparison import COMPARISONS, EQUALS
from rex.functions.logic import AND, IS_NOT_NULL, IS_NOT_TRUE, IS_NULL, IS_TRUE, NOT, OR
from rex.functions.nested import MAKE_ROW
from rex.functions.table import AggregateFunction, Function, Macro, Operator, resolve
from rex.nodes import (
    FALSE,
    SUB_QUERY,
    TRUE,
    VOLATILE,
    RexAggregate,
    RexCall,
    RexFieldAccess,
    RexNode,
    SortKey,
    expr_of,
    fresh_serial,
    type_of,
)
from rex.type_system import DEFAULT, TypeSystem

_GIVE_AN_OPERAND = frozenset(("CASE", "COALESCE", "NVL", "IF", "ARRAY", "GREATEST", "LEAST"))


def call(function: str | Function, *operands: RexNode, system: TypeSystem = DEFAULT) -> RexNode:
    """Apply a function, by its upper-case name or itself, converting operands as it needs.

    >>> from rex import literal
    >>> total = call("+", literal(1), literal(2.5))
    >>> total, total.type
    (+(1, 2.5E0:DOUBLE), <DOUBLE NOT NULL>)
    """
    if (
        len(operands) == 2
        and operands[0].type.name == operands[1].type.name == "ROW"
        and function in COMPARISONS
    ):
        return _compare_rows(str(function), *operands, system=system)
    found, parameters, wanted = resolve(function, tuple(map(type_of, operands)), system)
    if found.name in _GIVE_AN_OPERAND:
        for operand, type in zip(operands, wanted, strict=True):
            if operand.refs and operand.type.family == "STRING":
                system.check_text_as(type)
    operands = coerce(operands, parameters, wanted, system)
    if isinstance(found, Operator):
        serial = fresh_serial() if found.flags & VOLATILE else 0
        return RexCall(found, operands, found.result_type(operands, system), serial)
    if isinstance(found, Macro):
        return found.definition(system, *operands)  # type: ignore[no-any-return]
    assert isinstance(found, AggregateFunction)
    return aggregate_call(found, *operands, system=system)


def is_comparison(call: RexCall) -> bool:
    return call.op.name in COMPARISONS or call.op.name.endswith("DISTINCT FROM")


def row_fields(row: RexNode) -> Sequence[RexNode]:
    if is_call(row, MAKE_ROW):
        return row.operands
    return [RexFieldAccess(row, i) for i in range(len(row.type.types))]


def _compare_rows(name: str, a: RexNode, b: RexNode, system: TypeSystem) -> RexNode:
    """Rows compare field by field, so a NULL among the fields may give UNKNOWN."""
    if len(a.type.types) != len(b.type.types):
        raise ProgrammingError(
            f"cannot compare rows of {len(a.type.types)} and {len(b.type.types)} values"
        )
    *pairs, last = zip(row_fields(a), row_fields(b), strict=True)
    if name in ("=", "<>"):
        return (and_ if name == "=" else or_)(call(name, *p, system=system) for p in (*pairs, last))
    result = call(name, *last, system=system)
    for pair in reversed(pairs):
        tie = and_([call("=", *pair, system=system), result])
        result = or_([call(name[0], *pair, system=system), tie])
    return result


def aggregate_call(
    function: str | Function,
    *arguments: RexNode,
    distinct: bool = False,
    filter: RexNode | None = None,
    order: Sequence[SortKey] = (),
    distinct_keys: Sequence[RexNode] = (),
    approximate: bool = False,
    ignore_nulls: bool = False,
    system: TypeSystem = DEFAULT,
) -> RexAggregate:
    """Apply an aggregate or window function. Until it has a group, it may see no rows."""
    found, parameters, wanted = resolve(function, tuple(map(type_of, arguments)), system)
    if not isinstance(found, AggregateFunction):
        raise ProgrammingError(f"{found.name} is not an aggregate function")
    arguments = coerce(arguments, parameters, wanted, system)
    if found.name in ("GROUPING", "GROUP_ID") and (distinct or filter):
        raise ProgrammingError(f"{found.name} takes neither DISTINCT nor FILTER")
    if filter:
        filter = condition(filter, "FILTER")
        filter = is_true(filter) if filter.type.nullable else filter
    typed = [*arguments, *map(expr_of, order)] if found.order == "argument" else arguments
    type = found.result_type(typed, system, may_be_empty=True)
    distinct = distinct and not found.ignores_duplicates
    return RexAggregate(
        found,
        arguments,
        type,
        distinct,
        filter,
        tuple(order),
        tuple(distinct_keys),
        approximate,
        ignore_nulls,
    )


def in_groups(call: RexAggregate, may_be_empty: bool) -> RexAggregate:
    """The call, now that it is known whether it may see no rows."""
    nullable = call.function.is_nullable(call.operands, may_be_empty or call.filter is not None)
    type = call.type.with_nullable(nullable or call.type is types.NULL)
    return call if type is call.type else call.replace(type=type)


def condition(expr: RexNode, where: str, hint: str = "compare it with something") -> RexNode:
    """`expr`, which must be BOOLEAN."""
    if expr.type.name == "BOOLEAN":
        return expr
    if expr.type.name in types.UNTYPED:
        return coerce([expr], NOT.parameters(1) or (), [types.BOOLEAN], DEFAULT)[0]
    raise ProgrammingError(f"the condition of {where} must be BOOLEAN, not {expr.type}", hint)


def is_call(expr: RexNode, *ops: Operator) -> TypeGuard[RexCall]:
    return isinstance(expr, RexCall) and expr.op in ops


def predicate(op: Operator, *operands: RexNode) -> RexCall:
    """A call of a BOOLEAN operator whose operands are known to suit it."""
    return RexCall(op, operands, op.result_type(operands, DEFAULT), 0)


def equals(a: RexNode, b: RexNode) -> RexCall:
    return predicate(EQUALS, a, b)


def not_(expr: RexNode) -> RexCall:
    return predicate(NOT, expr)


def is_null(expr: RexNode) -> RexCall:
    return predicate(IS_NULL, expr)


def is_not_null(expr: RexNode) -> RexCall:
    return predicate(IS_NOT_NULL, expr)


def is_true(expr: RexNode) -> RexCall:
    return predicate(IS_TRUE, expr)


def distinctness(a: RexNode, b: RexNode, differ: bool, system: TypeSystem) -> RexNode:
    """IS DISTINCT FROM or its opposite, spelled out with IS NULL as Calcite's plans have it."""
    # Spelling it out would evaluate these twice, and would miss the NULLs inside a row.
    if (a.flags | b.flags) & (VOLATILE | SUB_QUERY) or a.type.name == "ROW":
        return call("IS DISTINCT FROM" if differ else "IS NOT DISTINCT FROM", a, b, system=system)
    same = call("=", a, b, system=system)
    a, b = same.operands
    if differ:
        return and_([or_([is_not_null(a), is_not_null(b)]), predicate(IS_NOT_TRUE, same)])
    return or_([and_([is_null(a), is_null(b)]), is_true(same)])


def and_(conditions: Iterable[RexNode]) -> RexNode:
    """The flat conjunction, without repeats or TRUE. Of nothing, it is TRUE."""
    return _connect(AND, TRUE, FALSE, conditions)


def or_(conditions: Iterable[RexNode]) -> RexNode:
    """The flat disjunction, without repeats or FALSE. Of nothing, it is FALSE."""
    return _connect(OR, FALSE, TRUE, conditions)


def _connect(
    op: Operator, neutral: RexNode, decisive: RexNode, conditions: Iterable[RexNode]
) -> RexNode:
    given = [*conditions]
    if len(given) == 1 and getattr(given[0], "op", None) is not op:
        return given[0]
    terms = dict.fromkeys(flatten(op, given))
    terms.pop(neutral, None)
    if decisive in terms:
        return decisive
    return predicate(op, *terms) if len(terms) > 1 else next(iter(terms), neutral)


def flatten(op: Operator, exprs: Iterable[RexNode]) -> list[RexNode]:
    """`exprs` in order, with each call of `op` replaced by its operands, at any depth."""
    pending = list(exprs)
    for expr in pending:
        if isinstance(expr, RexCall) and expr.op is op:
            break
    else:
        return pending
    terms = []
    pending.reverse()
    while pending:
        expr = pending.pop()
        if isinstance(expr, RexCall) and expr.op is op:
            pending += expr.operands[::-1]
        else:
            terms.append(expr)
    return terms


def conjuncts(condition: RexNode) -> list[RexNode]:
    """The conditions that must all hold, in the order of their evaluation. None for TRUE."""
    if isinstance(condition, RexCall) and condition.op is AND:
        return flatten(AND, condition.operands)
    return [] if condition is TRUE else [condition]


def disjuncts(condition: RexNode) -> list[RexNode]:
    """The conditions of which one must hold. None for FALSE."""
    if isinstance(condition, RexCall) and condition.op is OR:
        return flatten(OR, condition.operands)
    return [] if condition is FALSE else [condition]
