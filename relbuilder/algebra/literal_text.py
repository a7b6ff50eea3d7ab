"""Names and constants as text."""

from __future__ import annotations

import contextlib
import datetime
import math
import re
from typing import NamedTuple

from relbuilder.algebra import meanings
from relbuilder.algebra.parsing import is_keyword
from relbuilder.algebra.tokens import WORD, quoted, unquoted
from relbuilder.type_names import type_text
from rex import intervals, types
from rex.errors import Error
from rex.literals import literal
from rex.nodes import (
    RexLiteral,
    RexNode,
)
from rex.sarg import Sarg
from rex.text import value_text
from rex.types import RelDataType

#: How tightly a piece of text holds together.
LOOSEST, DISJUNCTION, CONJUNCTION, TEST, SUM, TERM, FACTOR, ATOM = range(8)
_WORD = re.compile(WORD)


def name_text(name: str) -> str:
    """A name as algebra must spell it: in double quotes, unless it is a plain word."""
    is_plain = (
        _WORD.fullmatch(name)
        and name.isprintable()
        and unquoted(name) == name
        and not is_keyword(name)
    )
    return name if is_plain else quoted(name, '"')


class Written(NamedTuple):
    text: str
    #: What the text reads as.
    node: RexNode
    level: int = ATOM

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def cast_text(text: str, type: RelDataType, caster: str = "cast") -> str:
    return f"{caster}({text} as {type_text(type.with_nullable(False))})"


def literal_text(constant: RexLiteral) -> Written:
    value, type = constant.value, constant.type
    if type.name == "SYMBOL" and value is not None:
        is_word = value.isupper() and _WORD.fullmatch(value)
        return Written("#" + (value.lower() if is_word else quoted(value, "'")), constant)
    if type.name in types.INTERVALS and value is not None:
        text = f"{intervals.text(value, type).removeprefix('+')} {type.unit.lower()}"
        with contextlib.suppress(Error):
            if meanings.typed_literal("interval", text).value == value:
                return Written(f"interval '{text}'", constant)
        type = literal(value).type
        text = f"interval '{intervals.text(value, type)} {type.unit.lower()}'"
        return Written(cast_text(text, constant.type, "typed"), constant)
    if isinstance(value, Sarg):
        return Written(str(constant), constant)
    text, is_exact = _value_text(value, type), literal(value).type.is_like(type)
    if text.startswith("'") and not isinstance(value, str):
        is_exact = False
    level = FACTOR if is_exact and text.startswith("-") else ATOM
    return Written(text if is_exact else cast_text(text, type), constant, level)


def _value_text(value: object, type: RelDataType) -> str:
    """In quotes, if only a cast can make it."""
    text = value_text(value, type)
    match value:
        case str():
            return quoted(value, "'")
        case float():
            return text.lower() if math.isfinite(value) else f"'{text}'"
        case datetime.datetime(tzinfo=None):
            return f"timestamp '{text}'"
        case datetime.datetime():
            return f"'{text}+00:00'"
        case datetime.date():
            return f"date('{text}')"
        case datetime.time():
            return f"time '{text}'"
    return f"'{text}'" if type.name == "UUID" and value is not None else text
