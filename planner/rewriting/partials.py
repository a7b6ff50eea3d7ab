"""Computing an aggregate call in steps: over parts of a group, and then over their results."""

from __future__ import annotations

from rex import types
from rex.calls import and_, is_not_null
from rex.casts import cast, cast_exactly
from rex.functions.aggregates import COUNT, GROUPING, LITERAL_AGG, SINGLE_VALUE, SUM, SUM0
from rex.functions.logic import CASE
from rex.functions.table import AggregateFunction
from rex.literals import converted, literal, null
from rex.nodes import TRUE, RexAggregate, RexCall, RexNode
from rex.types import RelDataType

#: For these, f(R ∪ S) = f(f(R), f(S)), and f of one value is that value.
_ASSOCIATIVE = frozenset(
    {"SUM", "$SUM0", "MIN", "MAX", "ANY_VALUE", "BOOL_AND", "BOOL_OR"}
    | {"BIT_AND", "BIT_OR", "BIT_XOR"}
)
#: A total needs this many more digits than its values to be safe for a billion of them.
_SPARE_DIGITS = 9


def combiner(each: RexAggregate) -> AggregateFunction | None:
    """The function that gives the call's result from its results for parts, if there is one."""
    if each.distinct or each.distinct_keys or each.order:
        return None
    if each.function is COUNT:
        return SUM0
    return each.function if each.function.name in _ASSOCIATIVE else None


def combined(each: RexAggregate, partials: RexNode) -> RexAggregate:
    """The call that gives `each`'s result from a column of its results for parts."""
    function = combiner(each)
    assert function
    return RexAggregate(function, (partials,), each.type)


def total_type(value: RelDataType) -> RelDataType:
    """A type that holds totals of such numbers, as far as there is one."""
    if value.name not in types.EXACT:
        return types.DOUBLE.with_nullable(value.nullable)
    if value.name in types.INTEGERS and value.digits + _SPARE_DIGITS <= types.BIGINT.digits:
        return types.BIGINT.with_nullable(value.nullable)
    return types.decimal(types.MAX_PRECISION, value.fraction_digits).with_nullable(value.nullable)


def may_overflow(each: RexAggregate) -> bool:
    """Whether it is a sum whose type has little more room than that of its values."""
    if each.function not in (SUM, SUM0) or each.type.name == "DOUBLE":
        return False
    return each.type.name == "REAL" or (
        each.type.digits < each.arguments[0].type.digits + _SPARE_DIGITS
    )


def partial(each: RexAggregate) -> RexAggregate:
    """The call for a part of a group. A part's sum may not fit a type that the whole sum fits."""
    if not may_overflow(each):
        return each
    return each.replace(type=total_type(each.arguments[0].type).with_nullable(each.type.nullable))


def zero(type: RelDataType) -> RexNode:
    return converted(literal(0), type) or null(type)


def of_no_rows(each: RexAggregate) -> RexNode | None:
    """The call's result for an empty group, if that is known."""
    if each.function in (COUNT, SUM0, GROUPING):
        return zero(each.type)
    if each.function is LITERAL_AGG:
        return each.arguments[0]
    return null(each.type) if each.function.skips_nulls or each.function is SINGLE_VALUE else None


def of_one_row(each: RexAggregate) -> RexNode | None:
    """The call's result for a group of one row, as an expression over that row."""
    function = each.function
    if function in (GROUPING, LITERAL_AGG):
        return of_no_rows(each)
    if function.name not in _ASSOCIATIVE and function not in (COUNT, SINGLE_VALUE):
        return None
    tests = [each.filter or TRUE]
    if function in (COUNT, SUM0):
        tests += (is_not_null(x) for x in each.arguments if x.type.nullable)
    result = cast(literal(1) if function is COUNT else each.arguments[0], each.type)
    if and_(tests) is not TRUE:
        result = RexCall(CASE, (and_(tests), result, of_no_rows(each) or result), each.type)
    return cast_exactly(result, each.type)
