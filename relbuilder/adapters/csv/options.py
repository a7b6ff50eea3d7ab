"""What a user may say of a CSV file, where the file itself leaves a doubt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from rex.errors import ProgrammingError, unknown_name
from rex.types import RelDataType


class Options(TypedDict, total=False):
    """Each is found from the file unless it is given."""

    #: A name that Python's codecs know, such as `cp1251`.
    encoding: str
    #: The character between cells.
    delimiter: str
    #: The character around a cell that holds a delimiter, or `""` for none.
    quote: str
    #: How many lines lie above the header.
    skip: int
    #: How many rows at the end, such as totals, are not data.
    skip_footer: int
    #: Whether the first row names the columns.
    header: bool
    #: Whether a short row is filled with NULLs, not refused.
    pad: bool
    #: The decimal mark, `.` or `,`.
    decimal: str
    #: How dates are written, as for `strptime`.
    date_format: str
    #: The cells that stand for NULL.
    nulls: Sequence[str]
    #: The types of some columns, by name.
    types: Mapping[str, str | RelDataType]


class SharedTypes(dict[str, str | RelDataType]):
    """Types for the files of a folder, each of which may lack some of those columns."""


def check(options: Mapping[str, object], format: str = "CSV", known: type = Options) -> None:
    for name, value in options.items():
        if name not in known.__annotations__:
            raise unknown_name(f"{format} option", name, known.__annotations__)
        if wanted := _complaint(name, value):
            raise ProgrammingError(f"{name}={value!r} is not valid", f"give {wanted}")
    if options.get("delimiter") == options.get("quote", '"'):
        raise ProgrammingError("the delimiter and the quote are the same character")


def _complaint(name: str, value: object) -> str | None:
    match name, value:
        case "encoding", str(encoding):
            try:
                "a".encode(encoding)
            except LookupError:
                return "an encoding that Python knows, such as 'cp1252'"
        case "delimiter" | "quote", str(mark):
            is_valid = (len(mark) == 1 and mark not in "\r\n") or (name, mark) == ("quote", "")
            return None if is_valid else "one character"
        case "skip" | "skip_footer", _:
            return None if isinstance(value, int) and value >= 0 else "a count"
        case "header" | "pad" | "map_column", _:
            return None if isinstance(value, bool) else "True or False"
        case "decimal", _:
            return None if value in (".", ",") else "'.' or ','"
        case "nulls", _:
            is_list = isinstance(value, list | tuple) and all(isinstance(v, str) for v in value)
            return None if is_list else "a list of strings"
        case "types", _:
            return None if isinstance(value, Mapping) else "a dict of column names and types"
        case _ if not isinstance(value, str):
            return "a string"
    return None
