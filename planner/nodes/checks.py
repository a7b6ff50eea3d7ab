"""What constructors take on trust, since no front door gets it wrong, but a document may."""

from __future__ import annotations

import re

from planner.tables import TableDescription
from rex import intervals, types
from rex.errors import ProgrammingError
from rex.functions.comparison import SEARCH
from rex.functions.conversion import CAST, TRY_CAST
from rex.functions.table import Computed, constant
from rex.interning import Node
from rex.nodes import RexAggregate, RexCall, RexLiteral, RexNode, RexSubQuery
from rex.sarg import Sarg
from rex.type_system import CALCITE, DEFAULT
from rex.types import RelDataType

_PART_COUNTS = {"ARRAY": 1, "MULTISET": 1, "MAP": 2}
_SAME_CLASS = (types.INTEGERS, types.APPROXIMATE, types.STRINGS, types.BINARIES, types.TIMESTAMPS)
_FIELD = rf"({'|'.join(intervals.SIZES)})(\([0-9, ]+\))?"


def check_node(node: Node) -> None:
    match node:
        case RelDataType():
            _check_type(node)
        case TableDescription(name, row_type, keys):
            columns = range(len(row_type.types))
            if not name or row_type.name != "ROW" or any(x not in columns for k in keys for x in k):
                raise ValueError("a table needs a name, a ROW type, and keys among its columns")
        case RexLiteral(Sarg() as sarg, type):
            for tests in sarg.comparisons():
                for _, value in tests:
                    RexLiteral(value, type)
        case RexCall(op, operands):
            _check_call(op, operands, node.type)
            sargs = [isinstance(constant(operand), Sarg) for operand in operands]
            if sargs != [False, True] if op is SEARCH else any(sargs):
                raise ValueError("a Sarg is the second operand of SEARCH, and nothing else")
            if op not in (CAST, TRY_CAST):
                _check_result(node)
        case RexAggregate(function, arguments):
            _check_call(function, arguments, node.type)
            typed = [*arguments, *(key.expr for key in node.order if function.order == "argument")]
            own = function.result_type(typed, DEFAULT, True)
            if not _holds(own, node.type, converts=function.per_call):
                raise ProgrammingError(f"{function.name} cannot give {node.type}")
        case RexSubQuery(comparison=comparison):
            if comparison not in ("=", "<>", "<", "<=", ">", ">="):
                raise ValueError(f"{comparison!r:.20} is not a comparison")


def _check_result(call: RexCall) -> None:
    op, type = call.op, call.type
    roles = {parameter.role for parameter in op.parameters(len(call.operands)) or ()}
    converts = op.name in ("+", "-") or not roles.isdisjoint({"result", "arithmetic"})
    own = [op.result_type(call.operands, system) for system in (DEFAULT, CALCITE)]
    hides_null = op.skips_nulls and not type.nullable and own[0].nullable
    if hides_null or not any(_holds(each, type, converts) for each in own):
        raise ProgrammingError(f"{op.name} gives {own[0].full_text} here, not {type.full_text}")


def _holds(own: RelDataType, type: RelDataType, converts: bool) -> bool:
    """Dialects differ in the size of a result; and in its class, if the call converts to that."""
    if own.name in types.UNTYPED:
        return True
    if own.family != type.family or len(own.types) != len(type.types):
        return False
    names = {own.name, type.name}
    is_same_class = len(names) == 1 or any(names <= alike for alike in _SAME_CLASS)
    parts = zip(own.types, type.types, strict=True)
    return (converts or is_same_class) and all(_holds(*pair, converts) for pair in parts)


def _check_type(type: RelDataType) -> None:
    count = len(type.types)
    if count != _PART_COUNTS.get(type.name, count if type.name in ("ROW", "FUNCTION") else 0):
        raise ValueError(f"{type.name} cannot be made of {count} type(s)")
    if min(type.precision or 0, type.scale or 0) < 0:
        raise ValueError("a precision or scale cannot be negative")
    unit = f"{_FIELD}( TO {_FIELD})?" if type.name in types.INTERVALS else ""
    if not re.fullmatch(unit, type.unit):
        raise ValueError(f"{type.unit!r:.30} is not a unit of {type.name}")


def _check_call(function: Computed, operands: tuple[RexNode, ...], type: RelDataType) -> None:
    """A user's function is found by its name alone, and may have changed since."""
    pairs = zip(function.parameters(len(operands)) or (), operands, strict=True)
    if any(parameter.cost(operand.type) is None for parameter, operand in pairs):
        given = ", ".join(str(operand.type) for operand in operands)
        raise ProgrammingError(f"cannot apply {function.usage} to ({given})", "make the plan again")
    returns = type if function.is_built_in or callable(function.returns) else function.returns
    if returns is not types.NULL and not returns.is_like(type):
        message = f"{function.name} gave {type} when the plan was made, and now gives {returns}"
        raise ProgrammingError(message, "make the plan again")
