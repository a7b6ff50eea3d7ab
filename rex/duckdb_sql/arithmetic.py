"""Arithmetic in DuckDB's SQL. It has our errors, but chooses other types for the results."""

from __future__ import annotations

from collections.abc import Callable

from rex import types
from rex.duckdb_sql.casts import printed, to_number
from rex.duckdb_sql.names import cast_to
from rex.functions.table import Typed
from rex.nodes import RexAggregate, RexCall, RexLiteral
from rex.types import MAX_PRECISION, RelDataType

# Up to this many digits DuckDB multiplies in 64 bits, whatever the product needs.
_NARROW = 18


def _widest(scale: int) -> RelDataType:
    return types.decimal(MAX_PRECISION, scale)


def _fitted(value: str, scale: int, type: RelDataType) -> str:
    """An exact number of that scale and of unknown precision, as `type`."""
    if scale > type.fraction_digits:
        value = f"trunc({value}, {type.fraction_digits})"
    return cast_to(value, type)


def _operation(
    symbol: str, on_decimals: Callable[[RelDataType, RelDataType, RelDataType], str | None]
) -> Callable[[RexCall], str | None]:
    def spelling(call: RexCall) -> str | None:
        if call.type.name == "DECIMAL":
            return on_decimals(call.operands[0].type, call.operands[1].type, call.type)
        # A REAL that overflows is an error, which only the cast from DOUBLE raises.
        used = [call.type, *(operand.type for operand in call.operands)]
        is_float = call.type.name in types.APPROXIMATE
        working = types.DOUBLE if is_float else max(used, key=lambda type: type.digits)
        # An integer literal would take the type of the other operand.
        typed = [x.type for x in call.operands if not isinstance(x, RexLiteral)]
        first = "{0}" if any(map(working.is_like, typed)) else cast_to("{0}", working)
        result = f"{first} {symbol} {{1}}"
        if is_float and symbol == "%":
            result = f"CASE WHEN {{1}} = 0 THEN {{0}} // {{1}} ELSE {result} END"
        return Typed(result) if working.is_like(call.type) else result

    return spelling


def _aligned(symbol: str) -> Callable[[RelDataType, RelDataType, RelDataType], str | None]:
    def spelling(a: RelDataType, b: RelDataType, result: RelDataType) -> str | None:
        scale = max(a.fraction_digits, b.fraction_digits)
        value = f"{{0}} {symbol} {{1}}"
        for other, wide, slot in ((a, b, "{0}"), (b, a, "{1}")):
            # DuckDB first brings both to one scale, which may overflow though the result is NULL.
            if other.nullable and wide.whole_digits + scale > MAX_PRECISION:
                value = f"CASE WHEN {slot} IS NOT NULL THEN {value} END"
        return _fitted(value, scale, result)

    return spelling


def _remainder(a: RelDataType, b: RelDataType, result: RelDataType) -> str | None:
    """If no DECIMAL holds both operands, DuckDB goes over to DOUBLE."""
    scale = max(a.fraction_digits, b.fraction_digits)
    if scale + max(a.whole_digits, b.whole_digits) > MAX_PRECISION:
        return None
    return _fitted(f"{cast_to('{0}', a)} % {cast_to('{1}', b)}", scale, result)


def _product(a: RelDataType, b: RelDataType, result: RelDataType) -> str | None:
    scale = a.fraction_digits + b.fraction_digits
    if scale > MAX_PRECISION:
        return None
    first = "{0}"
    if max(a.digits, b.digits) <= _NARROW < a.digits + b.digits:
        first = cast_to(first, types.decimal(_NARROW + 1, a.fraction_digits))
    if result.digits == min(a.digits + b.digits, MAX_PRECISION) > _NARROW and scale == result.scale:
        # DuckDB's type may claim more digits than the product can have. A cast would check each.
        return Typed(f"{first} * {{1}}")
    return _fitted(f"{first} * {{1}}", scale, result)


def _unscaled(value: str, scale: int) -> str:
    """The digits of an exact number, as an integer."""
    if scale:
        value = f"replace({cast_to(value, types.VARCHAR)}, '.', '')"
    return f"CAST({value} AS HUGEINT)"


def _scaled_quotient(dividend: str, divisor: str, shift: int, result: RelDataType) -> str:
    """The number whose digits are `dividend * 10 ** shift / divisor`, cut towards zero."""
    if shift > 0:
        dividend = f"{dividend} * {10**shift}"
    elif shift < 0:
        divisor = f"({divisor} * {10**-shift})"
    quotient = cast_to(f"{dividend} // {divisor}", _widest(0))
    if scale := result.fraction_digits:
        quotient += " * " + cast_to(f"'0.{1:0{scale}}'", types.decimal(scale, scale))
    return cast_to(quotient, result)


def _quotient(a: RelDataType, b: RelDataType, result: RelDataType) -> str | None:
    shift = result.fraction_digits - a.fraction_digits + b.fraction_digits
    if max(a.digits + shift, b.digits - shift) > MAX_PRECISION:
        return None
    dividend, divisor = _unscaled("{0}", a.fraction_digits), _unscaled("{1}", b.fraction_digits)
    return _scaled_quotient(dividend, divisor, shift, result)


plus = _operation("+", _aligned("+"))
minus = _operation("-", _aligned("-"))
times = _operation("*", _product)
# `//` cuts only a quotient of integers, and unlike `/` it refuses to divide a float by zero.
divide = _operation("//", _quotient)
remainder = _operation("%", _remainder)


def rounded(call: RexCall) -> str | None:
    type, places = call.operands[0].type, 0
    if len(call.operands) > 1:
        if not isinstance(given := call.operands[1], RexLiteral) or given.value is None:
            return None
        places = given.value
    if type.name in types.APPROXIMATE:
        return _rounded_float("{0}" if type.name == "DOUBLE" else "CAST({0} AS DOUBLE)", places)
    if places >= type.fraction_digits:
        return to_number("{0}", type, call.type)
    if places < -type.whole_digits or (places < 0 and type.digits == MAX_PRECISION):
        return None
    # DuckDB keeps the precision, and does not notice when rounding up needs one more digit.
    roomy = types.decimal(min(type.digits + 1, MAX_PRECISION), type.fraction_digits)
    return f"round({cast_to('{0}', roomy)}, {places})"


def _rounded_float(number: str, places: int) -> str | None:
    if not 0 < places < 20:
        return None if places else f"round({number})"

    def through(whole_digits: int) -> str:
        exact = f"round({printed(number, whole_digits)}, {places})"
        return cast_to(cast_to(exact, types.VARCHAR), types.DOUBLE)

    # A DECIMAL has no -0.
    small = f"WHEN abs({number}) < 5e-{places + 1} THEN {number} * 0 "
    small += f"WHEN abs({number}) < 1 THEN {through(1)} " if places > 5 else ""
    return f"CASE {small}WHEN abs({number}) < 1e16 THEN {through(16)} ELSE {number} END"


def mean(call: RexAggregate) -> str | None:
    type = call.arguments[0].type
    if call.type.name in types.APPROXIMATE:
        return Typed("avg({0})") if call.type.name == "DOUBLE" else "avg({0})"
    if call.type.name in types.INTEGERS and type.name in types.INTEGERS:
        return "sum({0}) // count({0})"
    if type.name not in types.EXACT or call.type.fraction_digits > type.fraction_digits:
        return None
    shift = call.type.fraction_digits - type.fraction_digits
    total = _unscaled("sum({0})", type.fraction_digits)
    return _scaled_quotient(total, "count({0})", shift, call.type)


def total_interval(call: RexAggregate) -> str:
    if call.type.name == types.YEAR_MONTH:
        return "to_months(CAST(sum(year({0}) * 12 + month({0})) AS INTEGER))"
    return "to_microseconds(CAST(sum(epoch_us({0})) AS BIGINT))"
