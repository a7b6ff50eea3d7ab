"""Arithmetic on numbers. Exact numbers stay exact, and overflow is an error."""

from __future__ import annotations

import decimal
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.conversions import identity
from rex.duckdb_sql import arithmetic as duckdb
from rex.errors import DataError
from rex.functions.logic import united
from rex.functions.parameters import ARITHMETIC, INT, NUMBER, optional
from rex.functions.table import Typed, same_as, scalar
from rex.nodes import RexCall, RexLiteral, RexNode
from rex.type_system import DEFAULT, TypeSystem
from rex.types import RelDataType
from rex.values import EXACT_ARITHMETIC

Evaluation = Callable[..., Any]
_PAIR = (ARITHMETIC, ARITHMETIC)


def _on_decimals(
    digits: Callable[[RelDataType, RelDataType, TypeSystem], RelDataType],
) -> Callable[[Sequence[RexNode], TypeSystem], RelDataType]:
    def result(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
        common = united(operands, system)
        if common.name != "DECIMAL":
            return common
        a, b = (x.type if x.type.name in types.EXACT else common for x in operands)
        return digits(a, b, system)

    return result


def _sum_digits(a: RelDataType, b: RelDataType) -> tuple[int, int]:
    return max(a.whole_digits, b.whole_digits) + 1, max(a.fraction_digits, b.fraction_digits)


def _product_digits(a: RelDataType, b: RelDataType) -> tuple[int, int]:
    return a.whole_digits + b.whole_digits, a.fraction_digits + b.fraction_digits


def _quotient_type(a: RelDataType, b: RelDataType, system: TypeSystem) -> RelDataType:
    if system.widens:
        return types.DOUBLE
    whole = a.whole_digits + b.fraction_digits
    wanted = max(6, a.fraction_digits + b.digits + 1)
    return system.decimal(whole, min(wanted, max(6, system.max_precision - whole)))


def _remainder_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    a, b = (operand.type for operand in operands)
    if a.name in types.INTEGERS and b.name in types.INTEGERS:
        return b
    if a.name in types.EXACT and b.name in types.EXACT:
        scale = max(a.fraction_digits, b.fraction_digits)
        return DEFAULT.decimal(min(a.whole_digits, b.whole_digits), scale)
    return united(operands, system)


def _may_overflow(
    digits: Callable[[RelDataType, RelDataType], tuple[int, int]],
) -> Callable[[RexCall], bool]:
    def check(call: RexCall) -> bool:
        if call.type.name != "DECIMAL":
            return call.type.name != "DOUBLE"
        needed = digits(call.operands[0].type, call.operands[1].type)
        return needed != (call.type.whole_digits, call.type.scale)

    return check


def _divisor_may_be_zero(call: RexCall) -> bool:
    divisor = call.operands[1]
    if not isinstance(divisor, RexLiteral) or divisor.value in (0, -1):
        return True
    return call.type.name in ("DECIMAL", "REAL")


def _by_type(call: RexCall, plain: Evaluation, exact: Evaluation) -> Evaluation:
    return exact if call.type.name == "DECIMAL" else plain


def division_by_zero() -> DataError:
    return DataError("division by zero", "guard it with NULLIF(divisor, 0) or a CASE")


def nonzero(divisor: Any) -> Any:
    if not divisor:
        raise division_by_zero()
    return divisor


_SUM_TYPE = _on_decimals(lambda a, b, system: system.decimal(*_sum_digits(a, b)))


@scalar(
    "+",
    _PAIR,
    _SUM_TYPE,
    per_call=True,
    checked=True,
    fails=_may_overflow(_sum_digits),
    sql={"": "{0} + {1}", "duckdb": duckdb.plus},
)
def PLUS(call: RexCall) -> Evaluation:
    """The sum.

    >>> evaluate("1 + 2, 0.1 + 0.25")
    (3, Decimal('0.35'))
    """
    return _by_type(call, operator.add, EXACT_ARITHMETIC.add)


@scalar(
    "-",
    _PAIR,
    _SUM_TYPE,
    per_call=True,
    checked=True,
    fails=_may_overflow(_sum_digits),
    sql={"": "{0} - {1}", "duckdb": duckdb.minus},
)
def MINUS(call: RexCall) -> Evaluation:
    """The difference.

    >>> evaluate("1 - 2, 1 - 0.25")
    (-1, Decimal('0.75'))
    """
    return _by_type(call, operator.sub, EXACT_ARITHMETIC.subtract)


@scalar(
    "*",
    _PAIR,
    _on_decimals(lambda a, b, system: system.decimal(*_product_digits(a, b))),
    per_call=True,
    checked=True,
    fails=_may_overflow(_product_digits),
    sql={"": "{0} * {1}", "duckdb": duckdb.times},
)
def TIMES(call: RexCall) -> Evaluation:
    """The product.

    >>> evaluate("6 * 7, 1.5 * 0.25")
    (42, Decimal('0.375'))
    """
    # Adding zero turns the -0.00 of `-1 * 0.00` into 0.00.
    return _by_type(call, operator.mul, lambda a, b: EXACT_ARITHMETIC.fma(a, b, 0))


def _truncating_division(a: int, b: int) -> int:
    return a // b if (a < 0) == (nonzero(b) < 0) else -(-a // b)


@scalar(
    "/",
    _PAIR,
    _on_decimals(_quotient_type),
    per_call=True,
    checked=True,
    fails=_divisor_may_be_zero,
    sql={"": "{0} / {1}", "duckdb": duckdb.divide},
)
def DIVIDE(call: RexCall) -> Evaluation:
    """The quotient. That of two integers is an integer, cut towards zero.

    >>> evaluate("7 / 2, -7 / 2, 7 / 2.0")
    (3, -3, 3.5)
    """
    if call.type.name in types.INTEGERS:
        return _truncating_division
    divide = _by_type(call, operator.truediv, EXACT_ARITHMETIC.divide)
    return lambda a, b: divide(a, nonzero(b))


@scalar(
    "MOD",
    _PAIR,
    _remainder_type,
    per_call=True,
    checked=True,
    fails=_divisor_may_be_zero,
    called=("MOD", "%"),
    sql={"": "{0} % {1}", "duckdb": duckdb.remainder},
)
def MOD(call: RexCall) -> Evaluation:
    """The remainder, with the sign of the dividend.

    >>> evaluate("MOD(7, 2), -7 % 2, MOD(7.5, 2)")
    (1, -1, Decimal('1.5'))
    """
    if call.type.name in types.INTEGERS:
        return lambda a, b: a - b * _truncating_division(a, b)
    if call.type.name == "DECIMAL":
        return lambda a, b: EXACT_ARITHMETIC.remainder(a, nonzero(b))
    return lambda a, b: math.fmod(a, b) if nonzero(b) and math.isfinite(a) else math.nan


@scalar(
    "-",
    (ARITHMETIC,),
    same_as(0),
    per_call=True,
    checked=True,
    fails=lambda call: call.type.name in types.INTEGERS,
    sql={"": Typed("-{0}")},
)
def NEGATE(call: RexCall) -> Evaluation:
    """The number with the other sign.

    >>> evaluate("-(1 + 2)")
    (-3,)
    """
    return _by_type(call, operator.neg, EXACT_ARITHMETIC.minus)


@scalar("+", (ARITHMETIC,), same_as(0), per_call=True, fails=False, sql={"": Typed("{0}")})
def UNARY_PLUS(_: RexCall) -> Evaluation:
    """The number itself.

    >>> evaluate("+(1 + 2)")
    (3,)
    """
    return identity


def _rounded_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    type = operands[0].type
    places = operands[1].value if operands[1:] and isinstance(operands[1], RexLiteral) else None
    if type.name != "DECIMAL" or not system.widens:
        return type
    scale = 0 if len(operands) == 1 else type.scale if places is None else places
    return system.decimal(type.whole_digits + 1, max(0, min(scale or 0, type.fraction_digits)))


def to_places(number: Any, places: int, rounding: str) -> Any:
    """A number with at most that many places. A float is taken as the decimal that it prints as."""
    if not math.isfinite(number):
        return number
    exact = decimal.Decimal(str(number))
    if -int(exact.as_tuple().exponent) <= places:
        return number
    step = decimal.Decimal(f"1E{min(-places, 400)}")
    return type(number)(exact.quantize(step, rounding, EXACT_ARITHMETIC))


@scalar(
    "ROUND", (NUMBER, optional(INT)), _rounded_type, checked=True, sql={"duckdb": duckdb.rounded}
)
def ROUND(number: Any, places: int = 0) -> Any:
    """Rounded to that many decimal places, with a half going away from zero.

    >>> evaluate("ROUND(2.5), ROUND(-1.255, 2), ROUND(1250, -2)")
    (Decimal('3'), Decimal('-1.26'), 1300)
    """
    return to_places(number, places, decimal.ROUND_HALF_UP)
