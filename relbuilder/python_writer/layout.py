"""Python source as nested pieces, which are broken into lines only where they are too long."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

WIDTH = 96


class Group(NamedTuple):
    """Items on one line, or else each on a line of its own."""

    open: str
    items: Sequence[Code]
    close: str
    #: A comma follows each item. Anything else goes before all but the first.
    separator: str = ", "


Code = str | Group | list["Code"]


def invoke(function: Code, *arguments: Code) -> Code:
    return [function, Group("(", arguments, ")")]


def listed(items: Sequence[Code]) -> Code:
    return Group("[", items, "]")


def flat(code: Code) -> str:
    if isinstance(code, Group):
        return code.open + code.separator.join(map(flat, code.items)) + code.close
    return code if isinstance(code, str) else "".join(map(flat, code))


def lines(code: Code, indent: str = "", start: str = "") -> str:
    """The text of `code`, which follows `start` on its first line."""
    if isinstance(code, list):
        for piece in code:
            start = lines(piece, indent, start)
        return start
    text = flat(code)
    if isinstance(code, str) or not code.items or len(start.rpartition("\n")[2] + text) <= WIDTH:
        return start + text
    inner, has_commas = indent + "    ", code.separator == ", "
    prefixes = ["", *["" if has_commas else code.separator.lstrip()] * (len(code.items) - 1)]
    body = (
        lines(item, inner, inner + prefix) + "," * has_commas
        for prefix, item in zip(prefixes, code.items, strict=True)
    )
    return "\n".join([start + (code.open or "("), *body, indent + (code.close or ")")])


def constant(value: Any) -> str:
    """Source for a value. It needs only the names in `IMPORTS`."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else ascii(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return f'datetime.fromisoformat("{value.isoformat()}")'
    return (
        repr(value).removeprefix("datetime.").replace("'", '"')
        if not isinstance(value, bytes)
        else repr(value)
    )


IMPORTS = {
    "datetime": ["date", "datetime", "time", "timedelta"],
    "decimal": ["Decimal"],
    "uuid": ["UUID"],
    "relbuilder": ["col", "lit"],
    "rex.values": ["Months"],
}
