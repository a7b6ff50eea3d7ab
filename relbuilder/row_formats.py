"""Rows as lines of text: a table for people, and CSV or JSON for programs."""

from __future__ import annotations

import datetime
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from rex import intervals, types
from rex.errors import DataError

Rows = Iterable[Sequence[Any]]

# A sign before nothing but digits and punctuation, as in a phone number, can call no function.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![-+\d\s.,()/]*\Z))")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\Z|\A | \Z')
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def as_table(names: Sequence[str], rows: Rows) -> Iterator[str]:
    """Aligned columns, with numbers to the right.

    >>> print(*as_table(["name", "n"], [("Ada", 12), (None, 3)]), sep="\\n")
    name   n
    ----  --
    Ada   12
    NULL   3
    (2 rows)
    """
    rows = list(rows)
    header, *body = [list(map(_shown, row)) for row in (names, *rows)]
    columns = range(len(names))
    widths = [max(_width(line) for row in (header, *body) for line in row[i]) for i in columns]
    is_number = [any(_is_number(row[i]) for row in rows) for i in columns]
    for row in (header, [["-" * width] for width in widths], *body):
        for cells in itertools.zip_longest(*row, fillvalue=""):
            yield "  ".join(map(_padded, cells, widths, is_number)).rstrip()
    yield f"({len(rows)} row{'s' * (len(rows) != 1)})"


def _shown(value: Any) -> list[str]:
    """The lines of a cell. A terminal would obey the control characters in it."""
    text = "NULL" if value is None else _text(value)
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text.removesuffix("\n")).split("\n")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = itertools.filterfalse(unicodedata.combining, text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


def _padded(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_right else text + padding


def as_csv(names: Sequence[str], rows: Rows, formulas: str | None = None) -> Iterator[str]:
    """RFC 4180, where NULL is an empty cell and the empty string is `""`.

    A spreadsheet runs text such as `=1+1`, quoted or not, and the usual guard, an apostrophe in
    front, corrupts it for any other reader. So it is an error until `formulas` says which is meant.
    """

    def cell(value: Any) -> str:
        if value is None:
            # An empty line would be no row at all.
            return '""' if len(names) == 1 else ""
        text = _text(value)
        if formulas != "keep" and isinstance(value, str) and _FORMULA.match(text):
            if formulas is None:
                raise DataError(
                    f"a spreadsheet would run the text {text[:60]!r} as a formula",
                    "add --formulas escape to put ' before it, or --formulas keep to leave it",
                )
            text = f"'{text}"
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    return (",".join(map(cell, row)) for row in itertools.chain([names], rows))


def as_json(names: Sequence[str], rows: Rows) -> Iterator[str]:
    """An array of objects, one to a line. A DECIMAL keeps all its digits."""
    from planner.names import unique_names

    keys, line = unique_names(names), "["
    for row in rows:
        yield line if line == "[" else f"{line},"
        line = "  " + _json(dict(zip(keys, row, strict=True)))
    yield from ["[]"] if line == "[" else [line, "]"]


def _json(value: Any) -> str:
    if isinstance(value, tuple):
        value = value._asdict()  # type: ignore[attr-defined]
    if isinstance(value, dict):
        pairs = (f"{_json(_text(key))}: {_json(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_json, value))}]"
    if value is None:
        return "null"
    is_bare = isinstance(value, bool) or (_is_number(value) and math.isfinite(value))
    return _text(value) if is_bare else json.dumps(_text(value), ensure_ascii=False)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal)


def _text(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case bytes():
            return value.hex()
        case datetime.timedelta():
            return intervals.text(value, types.DURATION)
        case list() | dict() | tuple():
            return _json(value)
    return str(value)
