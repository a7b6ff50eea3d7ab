"""Dates and times, in ISO 8601 and in the formats of `strptime`."""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Collection

from relbuilder.adapters.csv.spellings.spelling import Spelling
from rex import types
from rex.duckdb_sql.names import text_literal
from rex.errors import ProgrammingError

_FRACTION = r"\.\d{1,6}0{0,3}"
_HOUR, _SIXTY = r"(?:[01]\d|2[0-3])", r"[0-5]\d"
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_DAY = rf"{_YEAR}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_SECONDS = rf"{_HOUR}:{_SIXTY}:{_SIXTY}(?:{_FRACTION})?"
_CLOCK = rf"(?:{_SECONDS}|{_HOUR}:{_SIXTY})"
ISO = (
    Spelling(types.DATE, _DAY, datetime.date.fromisoformat),
    Spelling(types.TIMESTAMP, f"{_DAY}(?:[ T]{_CLOCK})?", datetime.datetime.fromisoformat),
    Spelling(
        types.TIMESTAMP_TZ,
        rf"{_DAY}[ T]{_SECONDS}(?:Z|[-+]{_HOUR}(?::?{_SIXTY})?)",
        lambda cell: datetime.datetime.fromisoformat(cell).astimezone(datetime.UTC),
    ),
    Spelling(
        types.TIME,
        rf"{_CLOCK}|\d:{_SIXTY}:{_SIXTY}",
        lambda cell: datetime.time.fromisoformat("0" * (cell[1] == ":") + cell),
    ),
)

_MONTHS = "January February March April May June July August September October November December"
_DIRECTIVES = {
    "%Y": _YEAR,
    "%y": r"\d\d",
    "%m": "(?:0?[1-9]|1[0-2])",
    "%d": r"(?:0?[1-9]|[12]\d|3[01])",
    "%B": f"(?i:{_MONTHS.replace(' ', '|')})",
    "%b": f"(?i:{'|'.join(month[:3] for month in _MONTHS.split())})",
    "%H": r"(?:0?[0-9]|1\d|2[0-3])",
    "%I": "(?:0?[1-9]|1[0-2])",
    "%M": _SIXTY,
    "%S": _SIXTY,
    "%f": r"\d{1,6}",
    "%p": "(?i:am|pm)",
}
MAY_BE_DATE = re.compile(r"\w{1,9}[-/. ]\w{1,9}(?:[-/. ]|, )\d")
FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"),
)
SHORT_FORMATS = ("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d-%b-%y", "%d.%m.%y")
_CLOCK_FORMATS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")


@functools.lru_cache(maxsize=256)
def format_pattern(format: str) -> re.Pattern[str]:
    pieces = re.findall("%.?|[^%]+", format)
    fields = [piece for piece in pieces if piece[0] == "%"]
    if not fields or len(set(fields) & _DIRECTIVES.keys()) < len(fields):
        hint = f"use {' '.join(_DIRECTIVES)}, each at most once"
        raise ProgrammingError(f"date_format={format!r} is not valid", hint)
    # With nothing between its fields, only leading zeros tell 20240111 from 20241101.
    zero = "" if re.search("%.%", format) else "?"
    parts = (
        _DIRECTIVES[p].replace("?[", f"{zero}[") if p in fields else re.escape(p) for p in pieces
    )
    return re.compile("".join(parts), re.ASCII)


def in_format(format: str, cells: Collection[str]) -> Spelling | None:
    """Dates in this format, with whichever times of day the cells add to it."""
    days = dict.fromkeys([format, format.replace("%b", "%B")])
    if not all(any(format_pattern(day).match(cell) for day in days) for cell in cells):
        return None
    # 1.2.10 is a version.
    if format == "%d.%m.%y" and any(len(cell) < 8 for cell in cells):
        return None
    clocks = ("",) if "%M" in format or "%H" in format else _CLOCK_FORMATS
    patterns = {day + clock: format_pattern(day + clock) for day in days for clock in clocks}
    used = {f: p for f, p in patterns.items() if any(map(p.fullmatch, cells))}
    has_clock = any("%H" in f or "%I" in f for f in used)

    def parse(cell: str) -> datetime.date:
        own = next((f for f, pattern in used.items() if pattern.fullmatch(cell)), format)
        moment = datetime.datetime.strptime(cell, own)
        return moment if has_clock else moment.date()

    return Spelling(
        types.TIMESTAMP if has_clock else types.DATE,
        "|".join(pattern.pattern for pattern in used.values()) or r"[^\s\S]",
        parse,
        lambda cell: f"strptime({cell}, [{', '.join(map(text_literal, used or [format]))}])",
        f"date_format={format!r}",
    )
