"""Writing and reading dates by a format, in the notations of C, PostgreSQL and MySQL.

Each notation is a table from its codes to the same fields. Names are English in any locale.
"""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from rex.errors import DataError
from rex.functions.time_units import EPOCH, since_epoch

_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class _Field(NamedTuple):
    """A part of a timestamp: a number of so many digits, or the position from 1 of a word."""

    part: str
    digits: int = 2
    style: str = "0"
    words: tuple[str, ...] = ()

    def write(self, moment: datetime.datetime) -> str:
        number = _PARTS[self.part](moment)
        if self.words:
            return self.words[number - 1].ljust(self.digits * bool(self.style))
        if self.part == "microsecond":
            return f"{number:06}"[: self.digits]
        return str(number).rjust(self.digits * bool(self.style), self.style or " ")

    @property
    def regex(self) -> str:
        if self.words:
            return f" *+({'|'.join(map(re.escape, self.words))})"
        return f" *+([0-9]{{1,{self.digits}}}+)"

    def read(self, text: str) -> int:
        if self.words:
            return [word.lower() for word in self.words].index(text.lower()) + 1
        return int(text.ljust(6, "0") if self.part == "microsecond" else text)


_PARTS: dict[str, Callable[[datetime.datetime], int]] = {
    "year": lambda t: t.year,
    "short year": lambda t: t.year % 100,
    "iso year": lambda t: t.isocalendar().year,
    "quarter": lambda t: (t.month + 2) // 3,
    "month": lambda t: t.month,
    "iso week": lambda t: t.isocalendar().week,
    "week": lambda t: (t.timetuple().tm_yday + 6) // 7,
    "week from sunday": lambda t: (t.timetuple().tm_yday + 6 - t.isoweekday() % 7) // 7,
    "week from monday": lambda t: (t.timetuple().tm_yday + 6 - t.weekday()) // 7,
    "day": lambda t: t.day,
    "day of year": lambda t: t.timetuple().tm_yday,
    "weekday": lambda t: t.isoweekday(),
    "weekday from 0": lambda t: t.isoweekday() % 7,
    "weekday from 1": lambda t: t.isoweekday() % 7 + 1,
    "hour": lambda t: t.hour,
    "clock hour": lambda t: (t.hour - 1) % 12 + 1,
    "half": lambda t: t.hour // 12 + 1,
    "minute": lambda t: t.minute,
    "second": lambda t: t.second,
    "microsecond": lambda t: t.microsecond,
    "epoch": lambda t: since_epoch(t) // 10**6,
}


def _named(part: str, words: tuple[str, ...], letters: int | None = None) -> _Field:
    return _Field(part, 0, words=tuple(word[:letters] for word in words))


def _bare(part: str, digits: int = 2) -> _Field:
    return _Field(part, digits, "")


_ORDINALS = tuple(
    f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    for day in range(1, 32)
)
_HALF = _named("half", ("AM", "PM"))
#: A code stands for a field, or for text that is itself a format.
_Codes = dict[str, _Field | str]
_SHARED: _Codes = {
    "%Y": _Field("year", 4),
    "%y": _Field("short year"),
    "%m": _Field("month"),
    "%b": _named("month", _MONTHS, 3),
    "%d": _Field("day"),
    "%j": _Field("day of year", 3),
    "%a": _named("weekday", _DAYS, 3),
    "%w": _Field("weekday from 0", 1),
    "%U": _Field("week from sunday"),
    "%H": _Field("hour"),
    "%I": _Field("clock hour"),
    "%p": _HALF,
    "%S": _Field("second"),
    "%f": _Field("microsecond", 6),
}
_C: _Codes = {
    **_SHARED,
    "%G": _Field("iso year", 4),
    "%B": _named("month", _MONTHS),
    "%h": "%b",
    "%V": _Field("iso week"),
    "%W": _Field("week from monday"),
    "%e": _Field("day", 2, " "),
    "%A": _named("weekday", _DAYS),
    "%u": _Field("weekday", 1),
    "%M": _Field("minute"),
    "%g": _Field("microsecond", 3),
    "%s": _bare("epoch", 12),
    "%F": "%Y-%m-%d",
    "%x": "%F",
    "%T": "%H:%M:%S",
    "%X": "%T",
    "%R": "%H:%M",
    "%c": "%F %T",
    "%D": "%m/%d/%y",
    "%z": "+00",
}
_C |= {f"%-{c[1]}": x._replace(style="") for c, x in _C.items() if isinstance(x, _Field)}
_MYSQL: _Codes = {
    **_SHARED,
    "%x": _Field("iso year", 4),
    "%c": _bare("month"),
    "%M": _named("month", _MONTHS),
    "%v": _Field("iso week"),
    "%e": _bare("day"),
    "%D": _named("day", _ORDINALS),
    "%W": _named("weekday", _DAYS),
    "%k": _bare("hour"),
    "%h": "%I",
    "%l": _bare("clock hour"),
    "%i": _Field("minute"),
    "%s": "%S",
    "%T": "%H:%i:%S",
    "%r": "%I:%i:%S %p",
}
_POSTGRES: _Codes = {
    "YYYY": _Field("year", 4),
    "IYYY": _Field("iso year", 4),
    "YY": _Field("short year"),
    "Q": _Field("quarter", 1),
    "MM": _Field("month"),
    "IW": _Field("iso week"),
    "WW": _Field("week"),
    "DDD": _Field("day of year", 3),
    "DD": _Field("day"),
    "ID": _Field("weekday", 1),
    "D": _Field("weekday from 1", 1),
    "HH24": _Field("hour"),
    "HH12": _Field("clock hour"),
    "HH": _Field("clock hour"),
    "MI": _Field("minute"),
    "SS": _Field("second"),
    "MS": _Field("microsecond", 3),
    "US": _Field("microsecond", 6),
    **{f"FF{digits}": _Field("microsecond", digits) for digits in range(1, 7)},
    "DDTH": _named("day", tuple(day.upper().zfill(4) for day in _ORDINALS)),
}
_POSTGRES |= {code.lower(): field for code, field in _POSTGRES.items()}
_POSTGRES |= {
    case(code): field._replace(words=tuple(map(case, field.words)))
    for case in (str.upper, str.lower, str.title)
    for code, field in {
        "month": _named("month", _MONTHS)._replace(digits=9),
        "mon": _named("month", _MONTHS, 3),
        "day": _named("weekday", _DAYS)._replace(digits=9),
        "dy": _named("weekday", _DAYS, 3),
        "am": _HALF,
        "pm": _HALF,
    }.items()
}
_POSTGRES["DDth"] = _POSTGRES["ddth"] = _named("day", tuple(day.zfill(4) for day in _ORDINALS))
_POSTGRES |= {
    prefix + code: field._replace(style="", words=tuple(word.lstrip("0") for word in field.words))
    for prefix in ("FM", "fm")
    for code, field in _POSTGRES.items()
    if isinstance(field, _Field)
}
_NOTATIONS = {"c": _C, "mysql": _MYSQL, "postgres": _POSTGRES}


@functools.lru_cache(maxsize=256)
def _pieces(format: str, notation: str) -> tuple[_Field | str, ...]:
    """The fields of a format, and the text between them."""
    codes = _NOTATIONS[notation]
    known = "|".join(sorted(codes, key=len, reverse=True))
    token = f'{known}|"[^"]*"|.' if notation == "postgres" else "%-?.?|[^%]+"
    pieces: list[_Field | str] = []
    for text in re.findall(token, format, re.S):
        if code := codes.get(text):
            pieces += _pieces(code, notation) if isinstance(code, str) else [code]
        elif notation == "postgres":
            pieces.append(text.strip('"'))
        elif text[0] != "%" or text == "%%":
            pieces.append(text.replace("%%", "%"))
        else:
            raise DataError(f"a date's format has no code {text}", "write %% for a percent sign")
    return tuple(pieces)


def write(moment: datetime.datetime, format: str, notation: str) -> str:
    pieces = _pieces(format, notation)
    return "".join([piece if isinstance(piece, str) else piece.write(moment) for piece in pieces])


@functools.lru_cache(maxsize=256)
def _reader(format: str, notation: str) -> tuple[re.Pattern[str], list[_Field]]:
    pieces = _pieces(format, notation)
    regex = "".join(
        x.regex if isinstance(x, _Field) else " *+".join(map(re.escape, x.split(" ")))
        for x in pieces
    )
    return re.compile(regex, re.I | re.A), [x for x in pieces if isinstance(x, _Field)]


def read(text: str, format: str, notation: str) -> datetime.datetime | None:
    """None if the text is not a timestamp in that format."""
    pattern, fields = _reader(format, notation)
    if unreadable := [
        x.part for x in fields if "week" in x.part.split() or x.part in ("quarter", "iso year")
    ]:
        raise DataError(f"a date cannot be read from its {unreadable[0]}")
    match = pattern.fullmatch(text.strip())
    if match is None:
        return None
    found = {x.part: x.read(part) for x, part in zip(fields, match.groups(), strict=True)}
    year = found.get("year", 1 if notation == "postgres" else 1900)
    if (short := found.get("short year")) is not None:
        year = short + (2000 if short < (69 if notation == "c" else 70) else 1900)
    hour = found.get("hour", 0)
    if "clock hour" in found:
        hour = found["clock hour"] % 12 + 12 * (found.get("half") == 2)
    clock = [found.get(part, 0) for part in ("minute", "second", "microsecond")]
    try:
        if "epoch" in found:
            return EPOCH + datetime.timedelta(seconds=found["epoch"])
        moment = datetime.datetime(year, found.get("month", 1), found.get("day", 1), hour, *clock)  # type: ignore[arg-type]
        if "day of year" in found:
            moment = moment.replace(month=1, day=1) + datetime.timedelta(found["day of year"] - 1)
    except (ValueError, OverflowError):
        return None
    return moment if moment.year == year and found.get("clock hour", 1) in range(1, 13) else None
