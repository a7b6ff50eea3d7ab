"""What scalar operators, functions and literals stand for. The writer tries its text on these."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

from planner.names import member
from planner.nodes.checks import check_node
from relbuilder.builder.operators import function_name
from relbuilder.dialects import dialect_named
from relbuilder.type_names import parse_type, split_words
from rex import intervals, types
from rex.calls import call, condition, is_not_null, is_null
from rex.casts import cast, cast_exactly, written_cast
from rex.errors import ProgrammingError
from rex.functions import row_patterns
from rex.functions.table import FUNCTIONS, Function, Operator, resolve
from rex.literals import converted, literal
from rex.nodes import VOLATILE, RexAggregate, RexCall, RexLiteral, RexNode, RexOver, fresh_serial
from rex.type_system import DEFAULT, TypeSystem
from rex.types import RelDataType

_TRUNCATING = TypeSystem(rounds=False)
AS_WRITTEN = TypeSystem(casts="none")
#: The name in the function table, for the operators that are spelled otherwise.
OPERATORS = {"≠": "<>", "≤": "<=", "≥": ">=", "%": "MOD", "regexp": "RLIKE"}


def binary(sign: str, a: RexNode, b: RexNode) -> RexNode:
    if sign in ("=", "≠") and any(tested := [x is literal(None) for x in (a, b)]):
        return (is_null if sign == "=" else is_not_null)(b if tested[0] else a)
    if sign == "/" and a.type.name in types.INTEGERS and b.type.name in types.INTEGERS:
        a = cast(a, types.DOUBLE)
    if sign == "⊕":
        return call("<>", condition(a, "xor"), condition(b, "xor"))
    return call(OPERATORS.get(sign, sign.upper()), a, b)


def negative(value: RexNode) -> RexNode:
    if isinstance(value, RexLiteral) and value.value is not None:
        if isinstance(value.value, Decimal):
            return literal(value.value.copy_negate())
        if value.type.name in types.NUMBERS:
            return literal(-value.value)
    return call("-", value)


def number(text: str) -> RexLiteral:
    if math.isinf(float(text)):
        raise ProgrammingError(f"{text[:40]} is too large for a DOUBLE")
    return literal(float(text) if "e" in text.lower() else Decimal(text))


def typed_literal(kind: str, text: str) -> RexLiteral:
    """`date '2024-02-29'`, `time '…'`, `timestamp '…'`, `interval '3 day'` or `x'0A'`."""
    kind, found = kind.upper(), None
    if kind == "X":
        kind = "string of bytes"
        found = literal(bytes.fromhex(text)) if re.fullmatch("(?:[0-9A-Fa-f]{2})*", text) else None
    elif kind != "INTERVAL":
        fraction = re.search(r"\.(\d{0,6})", text)
        type = (
            types.DATE if kind == "DATE" else types.sized(kind, len(fraction[1]) if fraction else 0)
        )
        found = converted(literal(text), type)
    elif parts := re.fullmatch(r"([-+]?\d{1,8}(?:[-:. ]\d{1,8}){0,4}) ([A-Za-z].*)", text.strip()):
        type = type_named(f"INTERVAL {parts[2]}")
        value = intervals.parse(parts[1], type) if type.name in types.INTERVALS else None
        found = None if value is None else RexLiteral(value, type)
    if found is None:
        raise ProgrammingError(f"{text!r} is not a valid {kind.lower()}")
    return found


def type_named(text: str) -> RelDataType:
    return parse_type(text, dialect_named(None))


def cast_to(caster: str, value: RexNode, text: str, truncates: bool = False) -> RexNode:
    type = type_named(text)
    if caster == "typed":
        return _retyped(value, type)
    system = _TRUNCATING if truncates else DEFAULT
    result = written_cast(value, type, system, null_on_error=caster == "try_cast")
    is_exact = [word.upper() for word in split_words(text)[-2:]] == ["NOT", "NULL"]
    return cast_exactly(result, type) if is_exact else result


def _retyped(value: RexNode, type: RelDataType) -> RexNode:
    """A call with the result type that another dialect gives it."""
    own = value.type
    if own.family == type.family or own.name in types.UNTYPED:
        type = type.with_nullable(own.nullable)
        if isinstance(value, RexOver):
            check_node(over := value.call.replace(type=type))
            return value.replace(call=over)
        if isinstance(value, RexCall | RexAggregate) or (
            isinstance(value, RexLiteral) and own.unit
        ):
            check_node(value := value.replace(type=type))
            return value
    raise ProgrammingError(f"typed() cannot make this {own} a {type}", "use cast()")


def _date(value: RexNode) -> RexNode:
    if isinstance(value, RexLiteral) and isinstance(value.value, str):
        return typed_literal("date", value.value)
    return call("DATE", value)


def _member(record: RexNode, field: RexNode) -> RexNode:
    if not isinstance(field, RexLiteral) or not isinstance(field.value, str):
        raise ProgrammingError("member takes a row, and the name of its field in quotes")
    return member(record, field.value, True)


def _days(sign: str, day: RexNode, count: RexNode) -> RexNode:
    if day.type.name == "DATE" and count.type.name in types.INTEGERS:
        return call(sign, day, count)
    return call("DATE_ADD" if sign == "+" else "DATE_SUB", day, count)


#: RelaX's functions that the function table lacks or means otherwise, and a few of our own.
_OWN: dict[tuple[str, int], Callable[..., RexNode]] = {
    ("ADD", 2): functools.partial(binary, "+"),
    ("SUB", 2): functools.partial(binary, "-"),
    ("MUL", 2): functools.partial(binary, "*"),
    ("DIV", 2): functools.partial(binary, "/"),
    ("ADDDATE", 2): functools.partial(_days, "+"),
    ("SUBDATE", 2): functools.partial(_days, "-"),
    ("DATE", 1): _date,
    ("TRANSACTION_TIMESTAMP", 0): functools.partial(call, "CURRENT_TIMESTAMP"),
    ("CLOCK_TIMESTAMP", 0): functools.partial(call, "CURRENT_TIMESTAMP"),
    ("QUOTIENT", 2): functools.partial(call, "/"),
    ("MEMBER", 2): _member,
}
#: The operators of time windows, which SQL has syntax for and the function table lacks.
_UNLISTED = {x.name: x for x in (row_patterns.DESCRIPTOR, *row_patterns.GROUP_WINDOWS.values())}
_OWN_NAMES = {name for name, _ in _OWN} | {"ROWNUM", *_UNLISTED}


def is_function(name: str) -> bool:
    return name.upper() in FUNCTIONS or name.upper() in _OWN_NAMES


def function_named(name: str, added: Mapping[str, Function]) -> str | Function:
    key = function_name(name)
    return added.get(key) or _UNLISTED.get(key) or key


def unconverted(function: str | Function, operands: Sequence[RexNode]) -> RexNode:
    """The call inside `typed()`, with just the operands that are written."""
    found = resolve(function, tuple(x.type for x in operands), DEFAULT).function
    if not isinstance(found, Operator):
        return call(found, *operands, system=AS_WRITTEN)
    serial = fresh_serial() if found.flags & VOLATILE else 0
    return RexCall(found, tuple(operands), found.result_type(operands, DEFAULT), serial)


def apply(name: str, is_quoted: bool, added: Mapping[str, Function], *operands: RexNode) -> RexNode:
    """A quoted name calls the function that SQL has under that name, and none of RelaX's."""
    function = function_named(name, added)
    own = _OWN.get((function, len(operands))) if isinstance(function, str) else None
    return own(*operands) if own and not is_quoted else call(function, *operands)
