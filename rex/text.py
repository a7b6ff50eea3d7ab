"""Expressions as Calcite prints them in a plan."""

from __future__ import annotations

import datetime
import decimal
import math
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.interning import remembered
from rex.nodes import (
    CURRENT_ROW,
    UNBOUNDED_PRECEDING,
    Bound,
    Plan,
    RexAggregate,
    RexCall,
    RexCorrelVariable,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexLambda,
    RexLambdaRef,
    RexLiteral,
    RexNode,
    RexOver,
    RexPatternFieldRef,
    RexSubQuery,
    SortKey,
)
from rex.sarg import Sarg
from rex.types import RelDataType

Text = Callable[[RexNode], str]

# In these, a literal of the same type as the other operand prints without its type.
_PLAIN_BINARY = frozenset({"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/"})


def expression_text(expr: RexNode) -> str:
    if not expr.operands:
        return node_text(expr, str)
    texts: dict[RexNode, str] = {}
    for part in expr.walk():
        texts[part] = node_text(part, texts.__getitem__)
    return texts[expr]


@remembered
def plan_text(plan: Plan) -> str:
    """Asked for the innermost sub-query first, it never recurses far."""
    return str(plan)


def node_text(expr: RexNode, text: Text) -> str:
    """The text of one node, given a way to get that of its operands."""
    match expr:
        case RexInputRef(index):
            return f"${index}"
        case RexLiteral(value, type):
            return _literal_text(value, type)
        case RexCall():
            return _call_text(expr, text)
        case RexDynamicParam(index):
            return f"?{index}"
        case RexCorrelVariable(id):
            return f"$cor{id}"
        case RexFieldAccess(record):
            return f"{text(record)}.{expr.name}"
        case RexSubQuery(kind, plan, operands, comparison):
            name = {"SCALAR": "$SCALAR_QUERY", "SOME": f"{comparison} SOME"}.get(kind, kind)
            return f"{name}({''.join(text(x) + ', ' for x in operands)}{{\n{plan_text(plan)}\n}})"
        case RexAggregate():
            return _aggregate_text(expr, text)
        case RexOver(call):
            return f"{_aggregate_text(call, text)} OVER ({_window_text(expr, text)})"
        case RexLambda(parameters, body):
            return f"({', '.join(parameter.name for parameter in parameters)}) -> {text(body)}"
        case RexLambdaRef(name):
            return name
        case RexPatternFieldRef(variable, index):
            return f"{variable}.${index}"
    return object.__repr__(expr)


def _call_text(call: RexCall, text: Text) -> str:
    name, operands = call.op.name, call.operands
    if not operands and call.op.niladic:
        return name
    parts = list(map(text, operands))
    for i, operand in enumerate(operands):
        if (
            isinstance(operand, RexLiteral)
            and parts[i] == _literal_text(operand.value, operand.type)
            and _type_is_plain(name, operand, operands[i - 1], len(operands))
        ):
            parts[i] = value_text(operand.value, operand.type)
    if name == "CAST":
        return f"CAST({parts[0]}):{call.type.text(True)}{'' if call.type.nullable else ' NOT NULL'}"
    return f"{name}({', '.join(parts)})"


def _type_is_plain(name: str, literal: RexLiteral, other: RexNode, count: int) -> bool:
    if name in ("AND", "OR"):
        return literal.type.name == "BOOLEAN"
    if name not in _PLAIN_BINARY or count != 2 or not literal.type.is_like(other.type):
        return False
    return not (isinstance(other, RexLiteral) and _shows_type(other.value, other.type))


def _literal_text(value: Any, type: RelDataType) -> str:
    text = value_text(value, type)
    return f"{text}:{type.text(True)}" if _shows_type(value, type) else text


def _shows_type(value: Any, type: RelDataType) -> bool:
    """Whether the value's text would be read as some other type."""
    if value is None:
        return True
    if isinstance(value, str) and type.name != "SYMBOL":
        return len(value) != type.precision or not (type.name == "CHAR" or value.endswith(" "))
    if type.name in ("DATE", "TIME", "TIMESTAMP"):
        return bool(type.precision)
    return type.name not in ("BOOLEAN", "INTEGER", "SYMBOL")


def value_text(value: Any, type: RelDataType) -> str:
    """A literal's value, without its type."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int():
            return str(int(value))
        case str():
            return f"FLAG({value})" if type.name == "SYMBOL" else quoted(value, "'")
        case decimal.Decimal():
            return f"{value:f}"
        case float():
            return _float_text(value)
        case bytes():
            return f"X'{value.hex()}'"
        case datetime.datetime() | datetime.time():
            text = str(value.replace(tzinfo=None))
            return text.rstrip("0") if value.microsecond else text
        case datetime.timedelta():
            microseconds = value // datetime.timedelta(microseconds=1)
            return f"{decimal.Decimal(f'{microseconds}E-3'):f}".rstrip("0").rstrip(".")
        case Sarg():
            return value.text(lambda end: _sarg_end_text(end, type))
    return str(value)


def _sarg_end_text(value: Any, type: RelDataType) -> str:
    return f"{value}L:BIGINT" if type.is_like(types.BIGINT) else _literal_text(value, type)


def _float_text(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return f"{value!r}E0"
    digits, exponent = f"{decimal.Decimal(repr(value)):E}".split("E")
    whole, _, fraction = digits.partition(".")
    return f"{whole}.{fraction.rstrip('0') or '0'}E{int(exponent)}"


def _aggregate_text(call: RexAggregate, text: Text) -> str:
    arguments = "DISTINCT " * call.distinct + ", ".join(map(text, call.arguments))
    parts = [f"{call.function.name}({arguments})"]
    if call.ignore_nulls:
        parts.append("IGNORE NULLS")
    if call.order:
        parts.append(f"WITHIN GROUP (ORDER BY {_keys_text(call.order, text)})")
    if call.filter:
        parts.append(f"FILTER {text(call.filter)}")
    return " ".join(parts)


def _keys_text(keys: Sequence[SortKey], text: Text) -> str:
    nulls = {(False, True): " NULLS FIRST", (True, False): " NULLS LAST"}
    return ", ".join(
        text(key.expr) + " DESC" * key.descending + nulls.get((key.descending, key.nulls_first), "")
        for key in keys
    )


def _window_text(over: RexOver, text: Text) -> str:
    def bound(end: Bound) -> str:
        if end is CURRENT_ROW:
            return end.side
        return f"{text(end.offset) if end.offset else 'UNBOUNDED'} {end.side}"

    parts, frame = [], over.frame
    if over.partition:
        parts.append(f"PARTITION BY {', '.join(map(text, over.partition))}")
    if over.order:
        parts.append(f"ORDER BY {_keys_text(over.order, text)}")
    is_default = frame.lower is UNBOUNDED_PRECEDING and frame.upper is CURRENT_ROW
    if frame.unit != "RANGE" or (over.order and not is_default):
        if frame.upper is CURRENT_ROW:
            parts.append(f"{frame.unit} {bound(frame.lower)}")
        else:
            parts.append(f"{frame.unit} BETWEEN {bound(frame.lower)} AND {bound(frame.upper)}")
    if frame.exclude != "NO OTHERS":
        parts.append(f"EXCLUDE {frame.exclude}")
    return " ".join(parts)


def quoted(text: str, quote: str = '"') -> str:
    """Between quotes, as standard SQL has it: a quote inside is doubled."""
    return quote + text.replace(quote, quote * 2) + quote
