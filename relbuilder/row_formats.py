"""Rows as lines of text: a table for people, and CSV or JSON for programs."""

from __future__ import annotations

import datetime
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from rex import intervals, types
from rex.errors import DataError
from rex.text import quoted

Rows = Iterable[Sequence[Any]]

# A sign before nothing but digits and punctuation, as in a phone number, can call no function.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![-+\d\s.,()/]*\Z))")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\Z|\A | \Z')
# A terminal would obey these. The last ones turn the text after them round.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_AS_PYTHON_PRINTS = frozenset({str, int, float, datetime.date, datetime.datetime})
PAGE_ROWS = 10_000
_json_string = json.JSONEncoder(ensure_ascii=False).encode


def as_table(
    names: Sequence[str], rows: Rows, *, page_rows: int = PAGE_ROWS, counted: bool = True
) -> Iterator[str]:
    """Aligned columns, with numbers to the right.

    It holds `page_rows` at a time. A page that needs wider columns gets the header again.

    >>> print(*as_table(["name", "n"], [("Ada", 12), (None, 3)]), sep="\\n")
    name   n
    ----  --
    Ada   12
    NULL   3
    (2 rows)
    """
    remaining, count = iter(rows), 0
    header = list(map(shown, names))
    widths, to_right = list(map(text_width, header)), [False] * len(names)
    while (page := list(itertools.islice(remaining, page_rows))) or not count:
        body = [list(map(shown, row)) for row in page]
        before = list(widths)
        for i in range(len(names)):
            widths[i] = max(widths[i], max((text_width(row[i]) for row in body), default=0))
            to_right[i] = to_right[i] or any(is_number(row[i]) for row in page)
        if not count or widths != before:
            yield from [""] if count else []
            body[:0] = header, ["-" * width for width in widths]
        sides = zip(to_right, widths, strict=True)
        template = "  ".join(f"{{:{'>' if right else '<'}{width or ''}}}" for right, width in sides)
        for row in body:
            if (joined := "".join(row)).isascii() and "\n" not in joined:
                yield template.format(*row).rstrip()
                continue
            for cells in itertools.zip_longest(*(cell.split("\n") for cell in row), fillvalue=""):
                yield "  ".join(map(_padded, cells, widths, to_right)).rstrip()
        count += len(page)
        if len(page) < page_rows:
            break
    if counted:
        yield f"({row_count(count)})"


def as_vertical(names: Sequence[str], rows: Rows) -> Iterator[str]:
    """A line for each value, for rows that are too wide for a table."""
    labels = [shown(name).replace("\n", " ") for name in names]
    width = max(map(text_width, labels), default=0)
    for row in rows:
        for label, value in zip(labels, row, strict=True):
            for i, line in enumerate(shown(value).split("\n")):
                yield f"{_padded('' if i else label, width, False)}  {line}".rstrip()
        yield ""


def row_count(count: int) -> str:
    return f"{count} row{'s' * (count != 1)}"


def change_count(rowcount: int) -> str:
    """What to say of a statement that gives no rows."""
    return "Done" if rowcount < 0 else f"{row_count(rowcount)} changed"


def shown(value: Any) -> str:
    """A value as people read it, on one line or several."""
    text = "NULL" if value is None else _text(value)
    return text if text.isprintable() else harmless(text.removesuffix("\n")).replace("\t", "\\t")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def harmless(text: str) -> str:
    """The text with its control characters as escapes, but for line feeds and tabs."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def text_width(text: str) -> int:
    """The columns that its longest line takes in a font of fixed width."""
    if "\n" in text:
        return max(map(text_width, text.split("\n")))
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - text_width(text))
    return padding + text if to_right else text + padding


def as_csv(
    names: Sequence[str], rows: Rows, formulas: str | None = None, separator: str = ","
) -> Iterator[str]:
    """RFC 4180, where NULL is an empty cell and the empty string is `""`.

    A spreadsheet runs text such as `=1+1`, quoted or not, and the usual guard, an apostrophe in
    front, corrupts it for any other reader. So it is an error until `formulas` says which is meant.
    """

    def cell(value: Any) -> str:
        if value is None:
            # An empty line would be no row at all.
            return '""' if len(names) == 1 else ""
        text = _text(value)
        if is_number(value):
            return text
        if formulas != "keep" and isinstance(value, str) and _FORMULA.match(text):
            if formulas is None:
                raise DataError(
                    f"a spreadsheet would run the text {text[:60]!r} as a formula",
                    "add --formulas escape to put ' before it, or --formulas keep to leave it",
                )
            text = f"'{text}"
        return quoted(text) if _NEEDS_QUOTES.search(text) else text

    return (separator.join(map(cell, row)) for row in itertools.chain([names], rows))


def as_json(names: Sequence[str], rows: Rows, *, at_once: bool = False) -> Iterator[str]:
    """An array of objects, one to a line. A DECIMAL keeps all its digits.

    A line that ends with a comma has to wait for the next row. So `at_once`, commas come first.
    """
    objects = as_json_lines(names, rows)
    if at_once:
        yield "["
        yield from (f"{',' if i else ' '} {text}" for i, text in enumerate(objects))
        yield "]"
        return
    line = "["
    for text in objects:
        yield line if line == "[" else f"{line},"
        line = f"  {text}"
    yield from ["[]"] if line == "[" else [line, "]"]


def as_json_lines(names: Sequence[str], rows: Rows) -> Iterator[str]:
    from planner.names import unique_names

    keys = [f"{_json(name)}: " for name in unique_names(names)]
    return ("{" + ", ".join(map(str.__add__, keys, map(_json, row))) + "}" for row in rows)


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
    is_bare = isinstance(value, bool) or (is_number(value) and math.isfinite(value))
    return _text(value) if is_bare else _json_string(_text(value))


def is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal)


def _text(value: Any) -> str:
    if type(value) in _AS_PYTHON_PRINTS:
        return str(value)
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
