"""JSON text, the Python values that it is read into, and SQL values written as it."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any

from rex import types
from rex.conversions import converter
from rex.errors import DataError
from rex.types import RelDataType

#: Text that is JSON already, and so is not quoted again. Being a type, the mark outlasts rewrites.
FORMATTED = types.row_of(["$json"], [types.VARCHAR])
MAX_DEPTH = 200


class Number(str):
    """A JSON number as it was written, so that no digit is lost."""


def _refuse(word: str) -> None:
    raise ValueError(word)


_DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=_refuse)


def parse(text: str) -> Any:
    try:
        document = _DECODER.decode(text)
        if "\\u" in text or len(text) > MAX_DEPTH * 2:
            # Refuses half of a surrogate pair, and nesting that later steps could not follow.
            _check(document, 0)
    except (ValueError, RecursionError):
        raise DataError(f"{text[:80]!r} is not valid JSON", "test it with IS JSON") from None
    return document


def _check(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(depth)
    if isinstance(value, str):
        value.encode()
    elif isinstance(value, list | dict):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(part, depth + 1)


def dump(value: Any, indent: str | None = None) -> str:
    """With no blanks; or, given the `indent` of its first line, over many lines."""
    if isinstance(value, Number):
        return str(value)
    if not value or not isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    inner = None if indent is None else indent + "  "
    if isinstance(value, list):
        brackets, parts = "[]", [dump(part, inner) for part in value]
    else:
        colon = ":" if inner is None else ": "
        brackets, parts = "{}", [dump(key) + colon + dump(x, inner) for key, x in value.items()]
    if inner is None:
        return brackets[0] + ",".join(parts) + brackets[1]
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{brackets[1]}"


def unquoted(value: Any) -> str | None:
    """A string without its quotes, NULL for null, and anything else as JSON."""
    return None if value is None else str(value) if isinstance(value, str) else dump(value)


def from_sql(type: RelDataType) -> Callable[[Any], Any]:
    """Makes a value of `type`, or NULL, what `parse` would give for its JSON."""
    convert = _from_sql(type)
    return lambda value: None if value is None else convert(value)


def _from_sql(type: RelDataType) -> Callable[[Any], Any]:
    parts = list(map(from_sql, type.types))
    if type.is_like(FORMATTED):
        return lambda marked: parse(marked[0])
    if type.name == "ROW":
        return lambda row: {n: part(x) for n, part, x in zip(type.names, parts, row, strict=True)}
    if type.name == "MAP":
        return lambda pairs: {unquoted(parts[0](k)) or "": parts[1](v) for k, v in pairs.items()}
    if type.name in types.LISTS:
        return lambda elements: list(map(parts[0], elements))
    to_text = converter(type, types.VARCHAR) or str
    if type.family == "NUMBER":
        return lambda number: Number(to_text(number)) if math.isfinite(number) else to_text(number)
    return {"BOOLEAN": bool, "BINARY": bytes.hex}.get(type.family, to_text)  # type: ignore[return-value]
