"""What the builder's operators stand for. Each takes a step's scope and resolved operands."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from planner.names import member
from relbuilder.builder.frames import Scope
from relbuilder.type_names import parse_type, split_words
from rex import search, types
from rex.calls import and_, call, condition, distinctness, not_, or_
from rex.casts import cast, cast_exactly, written_cast
from rex.errors import ProgrammingError
from rex.functions.conversion import CAST, TRY_CAST
from rex.functions.table import Operator, resolve
from rex.functions.time_windows import GROUP_WINDOW_NAMES, group_window
from rex.literals import literal
from rex.nodes import VOLATILE, RexCall, RexLiteral, RexNode, fresh_serial
from rex.types import RelDataType

Make = Callable[..., RexNode]


def resolved(_: Scope, expr: RexNode) -> RexNode:
    return expr


def constant(scope: Scope, value: Any, depth: int = 0) -> RexNode:
    if not isinstance(value, (RexNode, list, tuple, dict)):
        return literal(value, scope.system)
    if isinstance(value, RexNode):
        return value
    if depth == types.MAX_NESTING:
        raise ProgrammingError(f"a value may be nested {types.MAX_NESTING} levels deep")
    name = "ARRAY" if isinstance(value, list) else "ROW" if isinstance(value, tuple) else "MAP"
    parts = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
    return call(name, *(constant(scope, part, depth + 1) for part in parts), system=scope.system)


@functools.lru_cache(maxsize=512)
def function_name(written: str) -> str:
    """The name in the function table, where `mysql:CONCAT` is that dialect's CONCAT."""
    dialect, colon, name = written.rpartition(":")
    name = " ".join(name.upper().split())
    return dialect.lower() + colon + {"!=": "<>", "==": "="}.get(name, name)


def typed(name: str, type: RelDataType) -> Make:
    def make(scope: Scope, *operands: RexNode) -> RexNode:
        key = function_name(name)
        op = resolve(
            scope.functions.get(key, key), tuple(x.type for x in operands), scope.system
        ).function
        if not isinstance(op, Operator):
            raise ProgrammingError(f"{name} cannot be given a type")
        own = op.result_type(operands, scope.system)
        is_cast = op in (CAST, TRY_CAST)
        if (
            not is_cast
            and own.name not in types.UNTYPED
            and (own.family != type.family or own.nullable > type.nullable)
        ):
            raise ProgrammingError(
                f"{name} gives {own.full_text} here, which is not {type.full_text}"
            )
        return RexCall(op, operands, type, fresh_serial() if op.flags & VOLATILE else 0)

    return make


@functools.lru_cache(maxsize=512)
def named(name: str) -> Make:
    """The operator or function of that SQL name."""
    name = function_name(name)
    if name.startswith("NOT "):
        positive = named(name.removeprefix("NOT "))
        return lambda scope, *operands: not_(positive(scope, *operands))
    if name in GROUP_WINDOW_NAMES:
        return lambda scope, *operands: group_window(name, operands, scope.system)
    special: dict[str, Make] = {"AND": both, "OR": either, "BETWEEN": between, "IN": among}
    return special.get(name) or (
        lambda scope, *operands: call(
            scope.functions.get(name, name), *operands, system=scope.system
        )
    )


def both(_: Scope, *conditions: RexNode) -> RexNode:
    return and_([condition(each, "AND", _PARENTHESES) for each in conditions])


def either(_: Scope, *conditions: RexNode) -> RexNode:
    return or_([condition(each, "OR", _PARENTHESES) for each in conditions])


_PARENTHESES = "& and | bind tighter than comparisons, so write (a > 1) & (b < 2)"


def between(scope: Scope, value: RexNode, low: RexNode, high: RexNode) -> RexNode:
    return search.between(value, low, high, scope.system)


def among(scope: Scope, value: RexNode, *candidates: RexNode) -> RexNode:
    return search.in_list(value, candidates, scope.system)


def cast_to(scope: Scope, value: RexNode, text: str) -> RexNode:
    """The result is as nullable as the operand, unless the type ends in NULL or NOT NULL."""
    type = parse_type(text, scope.dialect)
    result = written_cast(value, type, scope.system)
    return cast_exactly(result, type) if split_words(text)[-1].upper() == "NULL" else result


def add(scope: Scope, a: RexNode, b: RexNode) -> RexNode:
    joins = a.type.family == b.type.family and a.type.family in ("STRING", "BINARY", "ARRAY")
    return call("||" if joins else "+", a, b, system=scope.system)


def true_divide(scope: Scope, a: RexNode, b: RexNode) -> RexNode:
    if a.type.name in types.INTEGERS and b.type.name in types.INTEGERS:
        a = cast(a, types.DOUBLE)
    return call("/", a, b, system=scope.system)


def modulo(scope: Scope, a: RexNode, b: RexNode) -> RexNode:
    """SQL's remainder has the dividend's sign, and Python's the divisor's."""
    rest = call("MOD", a, b, system=scope.system)
    return call("CASE", _signs_differ(rest, b), call("+", rest, b), rest, system=scope.system)


def floor_divide(scope: Scope, a: RexNode, b: RexNode) -> RexNode:
    if a.type.name not in types.INTEGERS or b.type.name not in types.INTEGERS:
        multiple = call("-", a, modulo(scope, a, b), system=scope.system)
        return call("ROUND", call("/", multiple, b, system=scope.system))
    quotient = call("/", a, b)
    return call(
        "CASE", _signs_differ(call("MOD", a, b), b), call("-", quotient, literal(1)), quotient
    )


def _signs_differ(rest: RexNode, divisor: RexNode) -> RexNode:
    zero = literal(0)
    if isinstance(divisor, RexLiteral) and divisor.type.name in types.NUMBERS and divisor.value:
        return call("<" if divisor.value > 0 else ">", rest, zero)
    pairs = (("<", ">"), (">", "<"))
    return or_(and_([call(x, rest, zero), call(y, divisor, zero)]) for x, y in pairs)


def item(scope: Scope, container: RexNode, key: RexNode) -> RexNode:
    if container.type.name == "ROW" and isinstance(key, RexLiteral):
        return member(container, key.value, scope.dialect.ignores_case)
    if container.type.name in types.LISTS:
        from_end = call("+", call("CARDINALITY", container), literal(1))
        key = call("+", key, call("CASE", call("<", key, literal(0)), from_end, literal(1)))
    return call("ITEM", container, key, system=scope.system)


def distinct_from(scope: Scope, a: RexNode, b: RexNode) -> RexNode:
    return distinctness(a, b, True, scope.system)


def not_distinct_from(scope: Scope, a: RexNode, b: RexNode) -> RexNode:
    return distinctness(a, b, False, scope.system)
