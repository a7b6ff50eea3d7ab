"""The decimals of PostgreSQL and MySQL, which have more digits than ours, fitted into ours."""

from __future__ import annotations

from decimal import Decimal

from relbuilder.sql.scope import Scope
from rex import casts, types
from rex.literals import converted, literal
from rex.nodes import RexLiteral, RexNode
from rex.types import RelDataType

#: The fewest places that a quotient keeps. Each one more is a digit fewer before the point.
PLACES = 18
_MOST_PRODUCT_PLACES = 24


def are_exact(scope: Scope, *operands: RexNode) -> bool:
    """Whether the dialect computes with these in decimals, where ours may take a DOUBLE."""
    is_unlimited = scope.dialect.name in ("postgres", "mysql")
    return is_unlimited and all(operand.type.name in types.EXACT for operand in operands)


def is_unsized(type: RelDataType, dialect: str | None) -> bool:
    """Whether it is our type for a column in which each value has its own number of places."""
    return dialect == "postgres" and (type.name, type.precision, type.scale) == ("DECIMAL", 38, 9)


def quotient(a: RexNode, b: RexNode, scope: Scope) -> RexNode:
    system = scope.settings.system
    whole = a.type.whole_digits + b.type.fraction_digits
    # The least quotient is the least dividend over the greatest divisor, and must not become 0.
    least = min(a.type.fraction_digits + b.type.whole_digits, types.MAX_PRECISION - 1 - whole)
    places = max(PLACES, a.type.fraction_digits, least if a.type.fraction_digits else 0)
    divided = scope.call("/", casts.cast(a, own_type(a)), b)
    # Division cuts, so it makes one more place to round by.
    finer = system.decimal(whole, places + 1).with_nullable(divided.type.nullable)
    return scope.call("ROUND", divided.replace(type=finer), literal(places))


def product(a: RexNode, b: RexNode, scope: Scope) -> RexNode:
    """Exact, unless its places would leave too little room before the point."""
    exact = scope.call("*", a, b)
    fits = a.type.digits + b.type.digits <= types.MAX_PRECISION
    if fits or exact.type.fraction_digits <= _MOST_PRODUCT_PLACES:
        return exact
    near = scope.call("*", casts.cast(a, types.DOUBLE), b)
    return casts.written_cast(near, own_type(near), scope.settings.system)


def own_type(expr: RexNode) -> RelDataType:
    """The type that a cast to NUMERIC gives, where no size means the digits that the value has."""
    given = expr.type
    if given.name in types.EXACT:
        return types.decimal(given.digits, given.fraction_digits)
    if isinstance(expr, RexLiteral) and expr.value is not None and converted(expr, types.DOUBLE):
        number = Decimal(str(expr.value).strip())
        if number.is_finite():
            places = max(0, -int(number.as_tuple().exponent))
            if (digits := max(1, number.adjusted() + 1) + places) <= types.MAX_PRECISION:
                return types.decimal(digits, places)
    # Two digits are spare, for the rounding of text.
    return types.decimal(types.MAX_PRECISION - 2, PLACES - 2)
