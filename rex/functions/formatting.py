"""Values written into text by a template."""

from __future__ import annotations

import decimal
import re
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.conversions import converter
from rex.errors import DataError, ProgrammingError
from rex.functions.arithmetic import to_places
from rex.functions.dialects import general
from rex.functions.parameters import ANY, INT, NUMBER, TEXT, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import macro, scalar
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.text import quoted
from rex.type_system import TypeSystem
from rex.types import RelDataType

_PERCENT = re.compile(r"%(?:([0-9]{1,3})\$)?([-+ 0#]*[0-9]{0,4}(?:\.[0-9]{1,3})?)(.?)", re.S)
_BRACES = re.compile(r"\{\{|\}\}|\{([0-9]{0,3})(?::((?:[^{}0-9]|[0-9]{1,4}+(?![0-9]))*))?\}|[{}]")


def _printable_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    for operand in operands:
        if not converter(operand.type, types.VARCHAR):
            raise ProgrammingError(f"a value of type {operand.type} has no text", "use TO_JSON")
    return types.VARCHAR


def _by_percent(style: str, kind: str, value: Any, text: str) -> str:
    if kind == "L":
        text = "NULL" if value is None else quoted(text, "'")
    elif kind == "I":
        text = quoted(text, '"')
    elif kind != "s" and value is not None:
        return f"%{style}{kind}" % (value,)
    return f"%{style}s" % text


def _formatting(call: RexCall, syntax: re.Pattern[str]) -> Callable[..., str | None]:
    to_text = [converter(operand.type, types.VARCHAR) or str for operand in call.operands[1:]]

    def fill(template: str | None, *values: Any) -> str | None:
        position = -1

        def field(match: re.Match[str]) -> str:
            nonlocal position
            if match[0] in ("%%", "{{", "}}"):
                return match[0][0]
            position = int(match[1]) - (syntax is _PERCENT) if match[1] else position + 1
            try:
                if position < 0 or len(match[0]) < 2:
                    raise IndexError
                value = values[position]
                text = "" if value is None else to_text[position](value)
                if syntax is _PERCENT:
                    return _by_percent(match[2], match[3], value, text)
                return format(value, match[2]) if match[2] and value is not None else text
            except (IndexError, TypeError, ValueError, OverflowError):
                raise DataError(f"no value suits {match[0]} in {template!r}") from None

        return None if template is None else syntax.sub(field, template)

    return fill


@scalar(
    "PRINTF",
    (TEXT, optional(ANY), ...),
    _printable_type,
    nulls=lambda operands: operands[0].type.nullable,
    per_call=True,
    called=("PRINTF", "FORMAT", "FORMAT_STRING"),
    sql=NOT_IN_DUCKDB,
)
def PRINTF(call: RexCall) -> Callable[..., str | None]:
    """The template with a value for each `%s`, `%d`, `%.2f` and so on. A NULL shows as nothing.

    `%2$s` takes the second value, `%L` quotes a value as a literal, and `%I` as a name.

    >>> evaluate("PRINTF('%s has %03d, or %.1f%%', 'Ann', 7, 12.34)")
    ('Ann has 007, or 12.3%',)
    """
    return _formatting(call, _PERCENT)


@scalar(
    "FORMAT",
    (TEXT, optional(ANY), ...),
    _printable_type,
    per_call=True,
    called=("duckdb:FORMAT",),
    sql=NOT_IN_DUCKDB,
)
def FORMAT_BRACES(call: RexCall) -> Callable[..., str | None]:
    """The template with a value for each `{}`, `{0}` or `{:.2f}`.

    >>> evaluate("FORMAT('{} has {:,}', 'Ann', 7000)", dialect="duckdb")
    ('Ann has 7,000',)
    """
    return _formatting(call, _BRACES)


@scalar(
    "FORMAT_NUMBER",
    (NUMBER, INT),
    types.VARCHAR,
    fails=False,
    called=("FORMAT_NUMBER", "mysql:FORMAT"),
    sql=NOT_IN_DUCKDB,
)
def FORMAT_NUMBER(number: Any, places: int) -> str:
    """Rounded to that many places, at most 30, with commas between thousands.

    >>> evaluate("FORMAT_NUMBER(1234567.125, 2)")
    ('1,234,567.13',)
    """
    places = max(0, min(places, 30))
    return f"{decimal.Decimal(str(to_places(number, places, decimal.ROUND_HALF_UP))):z,.{places}f}"


@macro("QUOTE_LITERAL", (TEXT,))
def QUOTE_LITERAL(system: TypeSystem, text: RexNode) -> RexNode:
    """The string as SQL writes it.

    >>> print(*evaluate("QUOTE_LITERAL('it''s')"))
    'it''s'
    """
    quote = literal("'")
    doubled = general(system, "REPLACE", text, quote, literal("''"))
    return general(system, "||", general(system, "||", quote, doubled), quote)


@macro("TYPEOF", (ANY,), ("TYPEOF", "PG_TYPEOF"))
def TYPEOF(system: TypeSystem, value: RexNode) -> RexNode:
    """The type of the expression.

    >>> evaluate("TYPEOF(1 + 0.5)")
    ('DECIMAL(12, 1)',)
    """
    return literal(str(value.type), system)
