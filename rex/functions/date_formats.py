"""Dates and times as text in a given format, and back."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.calls import call
from rex.casts import cast
from rex.errors import DataError, NotSupportedError
from rex.functions import format_codes
from rex.functions.parameters import ANY, DATETIME, TEXT, optional
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import PARTIAL, constant, documented, macro, scalar
from rex.functions.time_units import as_timestamp, duckdb_timestamp, from_timestamp
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


def _is_plain(call: RexCall) -> bool:
    """Whether the format is a constant, with only codes that DuckDB writes as we do."""
    format = constant(call.operands[1])
    return bool(format and re.fullmatch("(?:[^%\0]|%[YymbBdjaAHIpMSfg%]|%-[mdHI])+", format))


@scalar(
    "STRFTIME",
    (DATETIME, TEXT),
    types.VARCHAR,
    fails=lambda call: not _is_plain(call),
    sql={
        "duckdb": lambda call: (
            f"strftime({duckdb_timestamp(call, 0)}, {{1}})" if _is_plain(call) else None
        )
    },
)
def STRFTIME(moment: Any, format: str) -> str:
    """Written with the `%` codes of C. `%-d` is not padded, `%f` microseconds, `%g` milliseconds.

    >>> evaluate("STRFTIME(TIMESTAMP '2024-02-09 13:45:00', '%a %-d %B %Y, %H:%M')")
    ('Fri 9 February 2024, 13:45',)
    """
    return format_codes.write(as_timestamp(moment), format, "c")


@macro(
    "FORMAT_TIMESTAMP",
    (TEXT, DATETIME),
    ("FORMAT_TIMESTAMP", "FORMAT_DATE", "FORMAT_TIME", "FORMAT_DATETIME", "sqlite:STRFTIME"),
)
def FORMAT_TIMESTAMP(system: TypeSystem, format: RexNode, moment: RexNode) -> RexNode:
    """STRFTIME, with the format first.

    >>> evaluate("FORMAT_DATE('%d/%m/%y', DATE '2024-02-09')")
    ('09/02/24',)
    """
    if system.dialect == "sqlite" and (text := constant(format)):
        # There `%f` is the seconds with their fraction.
        format = literal(re.sub("%.", lambda code: code[0].replace("%f", "%S.%g"), text))
    return call(STRFTIME, moment, format, system=system)


@scalar("TO_CHAR", (DATETIME, TEXT), types.VARCHAR, fails=False, sql=NOT_IN_DUCKDB)
def TO_CHAR(moment: Any, format: str) -> str:
    """Written with the codes of PostgreSQL, such as `YYYY`, `Mon` and `HH24`. `FM` stops padding.

    >>> evaluate("TO_CHAR(TIMESTAMP '2024-02-09 13:45:00', 'Dy FMDDth FMMonth YYYY, HH24:MI')")
    ('Fri 9th February 2024, 13:45',)
    """
    return format_codes.write(as_timestamp(moment), format, "postgres")


@scalar("DATE_FORMAT", (DATETIME, TEXT), types.VARCHAR, sql=NOT_IN_DUCKDB)
def DATE_FORMAT(moment: Any, format: str) -> str:
    """Written with the `%` codes of MySQL.

    >>> evaluate("DATE_FORMAT(TIMESTAMP '2024-02-09 13:45:00', '%W %D %M %Y, %H:%i')")
    ('Friday 9th February 2024, 13:45',)
    """
    return format_codes.write(as_timestamp(moment), format, "mysql")


def _naming(name: str, code: str, meaning: str, shown: str) -> None:
    doc = f"""The English name of its {meaning}.

    >>> evaluate("{name}(DATE '2024-02-09')")
    ({shown!r},)
    """
    macro(name, (DATETIME,))(
        documented(doc, lambda system, date: call(STRFTIME, date, literal(code), system=system))
    )


_naming("DAYNAME", "%A", "day of the week", "Friday")
_naming("MONTHNAME", "%B", "month", "February")


def _read(text: str, format: str, notation: str) -> datetime.datetime:
    moment = format_codes.read(text, format, notation)
    if moment is None:
        raise DataError(f"cannot read {text[:80]!r} in the format {format!r}")
    return moment


@scalar("STRPTIME", (TEXT, TEXT), types.TIMESTAMP, sql=NOT_IN_DUCKDB)
def STRPTIME(text: str, format: str) -> datetime.datetime:
    """The timestamp that STRFTIME would write so.

    >>> print(*evaluate("STRPTIME('9 Feb 2024 1:45 PM', '%d %b %Y %I:%M %p')"))
    2024-02-09 13:45:00
    """
    return _read(text, format, "c")


@scalar("TRY_STRPTIME", (TEXT, TEXT), types.TIMESTAMP, nulls=PARTIAL, sql=NOT_IN_DUCKDB)
def TRY_STRPTIME(text: str, format: str) -> datetime.datetime | None:
    """As STRPTIME, but NULL for text that does not fit the format.

    >>> evaluate("TRY_STRPTIME('30/02/2024', '%d/%m/%Y')")
    (None,)
    """
    return format_codes.read(text, format, "c")


def _parsing(name: str, type: RelDataType, shown: str) -> None:
    def expand(system: TypeSystem, format: RexNode, text: RexNode) -> RexNode:
        return cast(call(STRPTIME, text, format, system=system), type)

    doc = f"""STRPTIME as a {type.name}, with the format first.

    >>> print(*evaluate("{name}('%d/%m/%Y %H', '09/02/2024 13')"))
    {shown}
    """
    macro(name, (TEXT, TEXT))(documented(doc, expand))


_parsing("PARSE_DATE", types.DATE, "2024-02-09")
_parsing("PARSE_TIME", types.TIME, "13:00:00")
_parsing("PARSE_TIMESTAMP", types.TIMESTAMP, "2024-02-09 13:00:00")


@scalar("TO_TIMESTAMP", (TEXT, TEXT), types.TIMESTAMP, sql=NOT_IN_DUCKDB)
def TO_TIMESTAMP(text: str, format: str) -> datetime.datetime:
    """The timestamp that TO_CHAR would write so.

    >>> print(*evaluate("TO_TIMESTAMP('09 Feb 2024 13:45', 'DD Mon YYYY HH24:MI')"))
    2024-02-09 13:45:00
    """
    return _read(text, format, "postgres")


@macro("TO_DATE", (TEXT, TEXT))
def TO_DATE(system: TypeSystem, text: RexNode, format: RexNode) -> RexNode:
    """The date that TO_CHAR would write so.

    >>> print(*evaluate("TO_DATE('20240209', 'YYYYMMDD')"))
    2024-02-09
    """
    return cast(call(TO_TIMESTAMP, text, format, system=system), types.DATE)


def _read_type(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    format = constant(operands[1])
    has_no_time = isinstance(format, str) and not re.search("%[HIhklisSfprT]", format)
    return types.DATE if has_no_time else types.TIMESTAMP


@scalar("STR_TO_DATE", (TEXT, TEXT), _read_type, nulls=PARTIAL, per_call=True, sql=NOT_IN_DUCKDB)
def STR_TO_DATE(call: RexCall) -> Callable[[str, str], Any]:
    """The date or timestamp that DATE_FORMAT would write so. NULL if there is none.

    >>> print(*evaluate("STR_TO_DATE('February 9, 2024', '%M %e, %Y')"))
    2024-02-09
    """
    restore = from_timestamp(call.type)
    return lambda text, format: (at := format_codes.read(text, format, "mysql")) and restore(at)


_JAVA_CODES = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m"},
    **{"dd": "%d", "d": "%-d", "DDD": "%j", "EEEE": "%A", "EEE": "%a", "E": "%a", "a": "%p"},
    **{"HH": "%H", "H": "%-H", "hh": "%I", "h": "%-I", "mm": "%M", "ss": "%S"},
    **{"SSS": "%g", "SSSSSS": "%f", "%": "%%", "''": "'"},
}


def _from_java(format: RexNode) -> RexNode:
    """A format such as `yyyy-MM-dd`, in the codes of STRFTIME."""

    def respell(match: re.Match[str]) -> str:
        if match[0] not in _JAVA_CODES and match[1]:
            raise NotSupportedError(f"the code {match[0]} in a date's format is not supported")
        return _JAVA_CODES.get(match[0]) or match[0][1:-1].replace("%", "%%")

    if not isinstance(text := constant(format), str):
        raise NotSupportedError("the format of a date must be a constant in this dialect")
    return literal(re.sub(r"([A-Za-z])\1*|'[^']*'|%", respell, text))


@macro("DATE_FORMAT", (DATETIME, TEXT), ("spark:DATE_FORMAT",))
def JAVA_DATE_FORMAT(system: TypeSystem, moment: RexNode, format: RexNode) -> RexNode:
    """Written with the codes of Java.

    >>> evaluate("DATE_FORMAT(DATE '2024-02-09', 'd MMM yyyy HH:mm')", dialect="spark")
    ('9 Feb 2024 00:00',)
    """
    return call(STRFTIME, moment, _from_java(format), system=system)


def _parsing_java(name: str, type: RelDataType, shown: str) -> None:
    def expand(system: TypeSystem, text: RexNode, format: RexNode | None = None) -> RexNode:
        return cast(
            call(STRPTIME, text, _from_java(format), system=system) if format else text, type
        )

    doc = f"""Read with the codes of Java, or with no format as a cast.

    >>> print(*evaluate("{name}('09/02/2024 13:45', 'dd/MM/yyyy HH:mm')", dialect="spark"))
    {shown}
    """
    macro(name, (ANY, optional(TEXT)), (f"spark:{name}",))(documented(doc, expand))


_parsing_java("TO_DATE", types.DATE, "2024-02-09")
_parsing_java("TO_TIMESTAMP", types.TIMESTAMP, "2024-02-09 13:45:00")
