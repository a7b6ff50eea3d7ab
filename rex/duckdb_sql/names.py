"""How DuckDB writes types, names and text."""

from __future__ import annotations

import functools
import re

from rex import types
from rex.errors import NotSupportedError
from rex.text import quoted
from rex.types import RelDataType

_NAMES = {
    **{name: name for name in types.INTEGERS | types.APPROXIMATE},
    **{name: name for name in ("BOOLEAN", "DATE", "TIME", "TIMESTAMP", "UUID")},
    **dict.fromkeys([*types.STRINGS, "SYMBOL"], "VARCHAR"),
    **dict.fromkeys(types.BINARIES, "BLOB"),
    **dict.fromkeys(types.INTERVALS, "INTERVAL"),
    **dict.fromkeys(types.UNTYPED, "INTEGER"),
    types.ZONED: "TIMESTAMPTZ",
}
# Quotes do not protect NUL, and the parser may replace a space that is not ASCII.
_UNQUOTABLE = re.compile("[\0-\x1f\x7f-\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")


@functools.lru_cache(maxsize=1024)
def type_name(type: RelDataType) -> str:
    """The type in which DuckDB holds values of `type`. It keeps no lengths and no padding.

    >>> type_name(types.map_of(types.sized("CHAR", 2), types.array_of(types.decimal(4, 1))))
    'MAP(VARCHAR, DECIMAL(4, 1)[])'
    """
    if type.name in _NAMES:
        return _NAMES[type.name]
    if type.name == "DECIMAL":
        return str(type)
    # Its results come as Arrow, which nests 64 levels, and needs two for a MAP.
    if type.depth > 30:
        raise NotSupportedError("DuckDB cannot return a value that is nested so deeply")
    parts = list(map(type_name, type.types))
    if type.name in types.LISTS:
        return f"{parts[0]}[]"
    if type.name == "MAP":
        return f"MAP({', '.join(parts)})"
    folded = {name.casefold() for name in type.names if name and name.isprintable()}
    if not parts or len(folded) < len(parts):
        raise NotSupportedError(f"DuckDB has no type like {type}")
    return f"STRUCT({', '.join(map('{} {}'.format, map(quoted, type.names), parts))})"


def text_literal(text: str) -> str:
    r"""An expression for just this text.

    >>> print(text_literal("it's"), text_literal("a\nb"))
    'it''s' decode(unhex('610a62'))
    """
    if _UNQUOTABLE.search(text):
        return f"decode(unhex('{text.encode().hex()}'))"
    return quoted(text, "'")


def cast_to(text: str, type: RelDataType) -> str:
    """DuckDB's own cast, which is not always ours."""
    return f"CAST({text} AS {type_name(type)})"


def struct_of(names: tuple[str, ...], values: list[str]) -> str:
    return f"struct_pack({', '.join(map('{} := {}'.format, map(quoted, names), values))})"


def compares_alike(type: RelDataType) -> bool:
    """Whether DuckDB equates and orders values as we do. To it, a MAP's order counts."""
    return type.name not in ("MAP", "MULTISET") and all(map(compares_alike, type.types))
