"""SQLite keeps any value in any column. Ours have one type, and one spelling for each value.

A value that is not stored in that plain way is put right by a call of Python, or is an error.
"""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Set
from decimal import Decimal
from typing import Any

from relbuilder.adapters.databases.values import reader
from rex import types
from rex.types import RelDataType

_SIZE = re.compile(r"\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)")
#: SQLite's own rules come first, in its order.
_DECLARED = (
    ("(?<!PO)INT(?!ERVAL)", types.BIGINT),
    ("CHAR|CLOB|TEXT", types.VARCHAR),
    ("BLOB", types.VARBINARY),
    ("REAL|FLOA|DOUB", types.DOUBLE),
    ("BOOL", types.BOOLEAN),
    ("DATETIME|TIMESTAMP", types.TIMESTAMP),
    ("DATE", types.DATE),
    ("TIME", types.TIME),
)
_CLASSES = {"BIGINT": "integer", "DOUBLE": "real", "VARCHAR": "text", "VARBINARY": "blob"}
_FRACTION = "'.[0-9][0-9][0-9][0-9][0-9][0-9]'"


def declared_type(declared: str) -> RelDataType | None:
    """None if only its values can tell. A length is not enforced, so it is left out."""
    size = _SIZE.search(declared)
    if size and re.match("DEC|NUM", declared, re.IGNORECASE):
        digits, scale = int(size[1]), int(size[2] or 0)
        return types.decimal(digits, scale) if max(scale, 1) <= digits <= 38 else None
    return next((x for words, x in _DECLARED if re.search(words, declared, re.IGNORECASE)), None)


def sampled_type(classes: Set[str], declared: str) -> RelDataType:
    """For a column whose first values are of those storage classes."""
    if classes == {"integer"} and not declared:
        return types.BIGINT
    if classes <= {"integer", "real"} and (classes or re.match("(?i)DEC|NUM", declared)):
        return types.DOUBLE
    return types.VARBINARY if "blob" in classes else types.VARCHAR


def is_plain(value: str, type: RelDataType) -> str:
    """SQL that tests a value that is not NULL."""
    match type.name:
        case "BOOLEAN":
            return f"typeof({value}) = 'integer' AND {value} IN (0, 1)"
        case "DECIMAL":
            fits = f"abs({value} + 0.0) < 1e{type.whole_digits}"
            is_round = f"typeof({value}) = 'integer' OR {value} = round({value}, {type.scale})"
            return f"({is_round}) AND {fits}"
        case "DATE":
            # Only a modifier makes it check the length of the month.
            return f"{value} = date({value}, '+0 days') AND {value} >= '0001'"
        case "TIME" | "TIMESTAMP":
            function, length = ("time", 8) if type.name == "TIME" else ("datetime", 19)
            whole, rest = f"substr({value}, 1, {length})", f"substr({value}, {length + 1})"
            fraction = f"{rest} = '' OR {rest} GLOB {_FRACTION} AND {rest} <> '.000000'"
            return f"{whole} = {function}({whole}, '+0 days') AND ({fraction})"
    return f"typeof({value}) = '{_CLASSES[type.name]}'"


def made_plain(value: Any, type: RelDataType) -> Any:
    """Raises one of `values.MISFIT` if that would change what it means."""
    match type.name, value:
        case "VARCHAR", int() | float():
            return str(value)
        case "VARBINARY", _:
            return str(value).encode()
        case "BOOLEAN", str():
            return int(reader(type)({"true": 1, "false": 0}.get(value.lower(), value.lower())))
        case "BIGINT", float() if value != int(value):
            raise ValueError
        case "DOUBLE", int() if float(value) != value:
            raise ValueError
        case "DECIMAL", int() | float():
            # A sum of floats may be off in its last digits.
            rounded = round(value, type.fraction_digits)
            if not math.isclose(rounded, value, rel_tol=1e-14):
                raise ValueError
            reader(type)(rounded)
            return rounded
        case "DATE", str():
            moment = datetime.datetime.fromisoformat(value)
            if moment.time() != datetime.time():
                raise ValueError
            return str(moment.date())
        case "TIME" | "TIMESTAMP", _:
            return str(reader(type)(value))
        case _, bytes() if type.name != "VARCHAR":
            raise ValueError
        case "DECIMAL", str():
            return str(reader(type)(value))
    return reader(type)(value)


def decimal_text(high: int | None, low: int, scale: int) -> str | None:
    """A sum, from the two parts in which the dialect adds it up."""
    return None if high is None else str(Decimal(f"{high * 10**8 + low}E-{scale}"))


def float_of(text: str) -> float | str:
    return "NaN" if text == "nan" else float(text)
