"""Making casts: those that users write, and those that operands need."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from rex import types
from rex.conversions import is_lossless
from rex.functions.arithmetic import ROUND
from rex.functions.conversion import CAST, TRY_CAST
from rex.functions.parameters import TEXT, Parameter, element_of, operand_types
from rex.functions.table import Computed
from rex.literals import converted, literal, retyped
from rex.nodes import RexAggregate, RexCall, RexDynamicParam, RexLiteral, RexNode, type_of
from rex.type_system import DEFAULT, TypeSystem
from rex.types import RelDataType


def cast(expr: RexNode, type: RelDataType) -> RexNode:
    """`expr` as `type`, and as nullable as it was. A literal that fits just changes its type."""
    if isinstance(expr, RexDynamicParam) and expr.type is types.UNKNOWN:
        return RexDynamicParam(expr.index, type.with_nullable(True))
    type = type.with_nullable(expr.type.nullable)
    if type is expr.type:
        return expr
    if isinstance(expr, RexLiteral):
        same = retyped(expr, type)
        if same and (expr.type.name, type.name) == ("CHAR", "VARCHAR"):
            return converted(expr, type) or same
        if same and (type.name != "CHAR" or same.value == expr.value):
            return same
    return RexCall(CAST, (expr,), type)


def cast_exactly(expr: RexNode, type: RelDataType) -> RexNode:
    """`expr` with just that type, nullability too. A NULL cast to NOT NULL is an error."""
    if expr.type is type:
        return expr
    if isinstance(expr, RexLiteral | RexDynamicParam):
        expr = cast(expr, type)
        if isinstance(expr, RexCall):
            expr = expr.operands[0]
    return expr if expr.type is type else RexCall(CAST, (expr,), type)


def _cast_as_written(expr: RexNode, type: RelDataType, system: TypeSystem) -> RexNode:
    """Where every string literal is a CHAR, the blanks at its end are no padding."""
    if system.pads and isinstance(expr, RexLiteral) and type.name == "VARCHAR":
        return retyped(expr, type) or cast(expr, type)
    return cast(expr, type)


def would_lose_blanks(expr: RexNode, type: RelDataType) -> bool:
    """Whether it is a CHAR literal whose last blanks an implied cast to `type` would drop."""
    text = expr.value if isinstance(expr, RexLiteral) and expr.type.name == "CHAR" else None
    return type.name == "VARCHAR" and text is not None and text.endswith(" ")


def written_cast(
    expr: RexNode, type: RelDataType, system: TypeSystem, *, null_on_error: bool = False
) -> RexNode:
    """A CAST or TRY_CAST as the dialect means it: most round to a smaller DECIMAL scale."""

    def convert(expr: RexNode, type: RelDataType) -> RexNode:
        plain = _cast_as_written(expr, type, system)
        if null_on_error and isinstance(plain, RexCall) and plain.operands == (expr,):
            return RexCall(TRY_CAST, (expr,), type.with_nullable(True))
        return plain

    if system.rounds and type.name == "DECIMAL":
        scale = type.fraction_digits
        if expr.type.family == "STRING" and type.digits < types.MAX_PRECISION - 1:
            expr = convert(expr, types.decimal(type.digits + 1, scale + 1))
        is_finer = expr.type.name in types.APPROXIMATE or expr.type.fraction_digits > scale
        if is_finer and not (isinstance(expr, RexLiteral) and retyped(expr, type)):
            operands = (expr, literal(scale))
            expr = RexCall(ROUND, operands, ROUND.result_type(operands, system))
    return convert(expr, type)


def coerce(
    operands: Sequence[RexNode],
    parameters: Sequence[Parameter],
    wanted: Sequence[RelDataType],
    system: TypeSystem,
) -> tuple[RexNode, ...]:
    """The operands, with the casts to the `wanted` types that the dialect writes out."""
    is_comparison = parameters and parameters[0].role == "compared"
    if is_comparison and system.casts == "between families" and (fit := _adapt_literal(operands)):
        return fit
    if is_comparison and system.casts == "all" and _is_char_beside_parameter(operands):
        return tuple(operands)
    coerced = []
    for operand, parameter, type in zip(operands, parameters, wanted, strict=True):
        if operand.type is not type or type.name == "CHAR":
            operand = _coerce(operand, parameter, type, system)
        coerced.append(parameter.prepare(operand) if parameter.prepare else operand)
    return tuple(coerced)


def _is_char_beside_parameter(operands: Sequence[RexNode]) -> bool:
    """Then no cast may hide the CHAR, since the value that is given may have its padding."""
    kinds = {(x.type.name, isinstance(x, RexDynamicParam)) for x in operands}
    return kinds == {("CHAR", False), ("VARCHAR", True)}


def _adapt_literal(operands: Sequence[RexNode]) -> tuple[RexNode, ...] | None:
    """A comparison whose literal has taken the type of the other side, if it fits."""
    if len(operands) == 2:
        a, b = operands
        if isinstance(b, RexLiteral) and not isinstance(a, RexLiteral):
            return (a, fitted) if (fitted := literal_like(b, a.type)) else None
        if isinstance(a, RexLiteral) and not isinstance(b, RexLiteral):
            return (fitted, b) if (fitted := literal_like(a, b.type)) else None
    return None


def literal_like(constant: RexLiteral, type: RelDataType) -> RexLiteral | None:
    """The literal as a value of the type that it is compared with, if it is one."""
    if type.name in types.UNTYPED:
        return None
    if type.name == "CHAR" and constant.type.name == "VARCHAR" and constant.value is not None:
        # A blank past its length is no padding: a column of 'x' and 'y' does not hold 'x '.
        return retyped(constant, type) if len(constant.value) <= type.digits else None
    if constant.type.family != "STRING" or type.family == "STRING":
        return retyped(constant, type)
    # Read at full precision first, so that '10:30:15.5' does not equal a whole second.
    widest = {"DATE": types.TIMESTAMP, "TIME": types.TIME}.get(type.family, type)
    if type.name in types.EXACT:
        widest = types.decimal(types.MAX_PRECISION, 18)
    read = converted(constant, widest)
    if read is None or type.name in types.APPROXIMATE:
        return read
    return retyped(read, type) or read


def _coerce(
    operand: RexNode, parameter: Parameter, type: RelDataType, system: TypeSystem
) -> RexNode:
    given = operand.type
    if given is types.UNKNOWN and type.name not in types.UNTYPED:
        return cast(operand, types.VARCHAR if type.family == "STRING" else type)
    if system.casts == "none" and parameter.role and would_lose_blanks(operand, type):
        return _cast_as_written(operand, type, system)
    if system.casts == "none" or type.name in types.UNTYPED:
        return operand
    is_literal = isinstance(operand, RexLiteral)
    if parameter.holds and element_of(given).family not in (element_of(type).family, "NULL"):
        return cast(operand, type)
    if given.family != type.family:
        is_text = parameter.role == "arithmetic" and given.family == "STRING"
        return cast(operand, types.DOUBLE if is_text and system.widens else type)
    if given.name == "CHAR" and parameter.accepts is TEXT.accepts and not system.pads:
        return operand if is_literal else cast(operand, types.VARCHAR)
    if given.is_like(type) or parameter.role in ("", "arithmetic"):
        return operand
    if system.casts == "all" and given.name in types.EXACT and type.name in types.APPROXIMATE:
        return RexCall(CAST, (operand,), type)
    if system.casts == "all":
        keeps_value = type.name != "DECIMAL" or is_lossless(given, type)
        is_cast = keeps_value or parameter.role != "compared"
        return _cast_as_written(operand, type, system) if is_cast else operand
    if isinstance(operand, RexLiteral) and parameter.role != "compared":
        return retyped(operand, type) or operand
    return operand


def explicit_operands(call: RexCall | RexAggregate) -> tuple[RexNode, ...]:
    """The operands of a call, with every cast that it implies. Engines evaluate these.

    Exact numbers keep their types in comparisons and arithmetic, where they mix exactly.
    """
    function: Computed = call.op if isinstance(call, RexCall) else call.function
    operands = call.operands if isinstance(call, RexCall) else call.arguments
    implied = _implied_types(function, tuple(map(type_of, operands)), call.type)
    return tuple(map(_implied_cast, operands, implied)) if any(implied) else operands


def with_explicit_casts(call: RexCall) -> RexCall:
    operands = explicit_operands(call)
    return call if operands is call.operands else call.replace(operands=operands)


@functools.lru_cache(maxsize=1024)
def _implied_types(
    function: Computed, given: tuple[RelDataType, ...], result: RelDataType
) -> Sequence[RelDataType | None]:
    """The type to which each operand is cast. None for one that is evaluated as it is."""
    parameters = function.parameters(len(given)) or ()
    wanted = operand_types(parameters, given, DEFAULT) or given
    all_exact = all(type.name in types.EXACT or type.name in types.UNTYPED for type in given)
    implied = []
    for own, parameter, type in zip(given, parameters, wanted, strict=True):
        if parameter.role == "result":
            type = result
        elif parameter.role == "alike" and result.name in types.NESTED:
            type = next((part for part in result.types if _pads(part, type)), type)
        elif parameter.role == "arithmetic" and result.name in types.APPROXIMATE:
            type = result
        elif parameter.role == "compared" and all_exact and own.name in types.EXACT:
            type = own
        suits = own.is_like(type) or own.name == type.name == "VARCHAR"
        implied.append(None if suits or type.name in types.UNTYPED else type)
    return implied


def _pads(part: RelDataType, type: RelDataType) -> bool:
    return part.name == "CHAR" and type.family == "STRING" and part.precision == type.precision


def _implied_cast(operand: RexNode, type: RelDataType | None) -> RexNode:
    if type is None:
        return operand
    if isinstance(operand, RexLiteral) and (constant := converted(operand, type)):
        return constant
    return RexCall(CAST, (operand,), type.with_nullable(operand.type.nullable))
