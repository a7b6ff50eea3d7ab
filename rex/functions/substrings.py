"""Joining, measuring, searching and cutting strings. Positions count code points, from 1."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from rex import types
from rex.calls import call
from rex.errors import DataError
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import BYTES, INT, TEXT, optional
from rex.functions.spellings import NOT_IN_DUCKDB, by_count, clamped, refusing
from rex.functions.table import NEVER, constant, macro, scalar
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_NEGATIVE_LENGTH = "the length of a substring cannot be negative"
#: DuckDB refuses positions past 32 bits.
_FAR = 2**31 - 1


def part_of(position: int) -> Callable[[Sequence[RexNode], TypeSystem], RelDataType]:
    """For `returns`: a string no longer than that operand."""

    def result(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
        type = operands[position].type
        name = "VARBINARY" if type.family == "BINARY" else "VARCHAR"
        return types.sized(name, type.precision if type.family in ("STRING", "BINARY") else None)

    return result


def _joined_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    a, b = (part_of(i)(operands, system) for i in (0, 1))
    length = None if None in (a.precision, b.precision) else a.digits + b.digits
    if system.pads and all(operand.type.name == "CHAR" for operand in operands):
        return types.sized("CHAR", length)
    return types.sized(min(a.name, b.name), length)


@scalar("||", (TEXT, TEXT), _joined_type, per_call=True, fails=False, sql={"": "{0} || {1}"})
def JOIN_TEXT(_: RexCall) -> Callable[[str, str], str]:
    """One string after the other.

    >>> evaluate("'ab' || 'c', 'a' || 1, 'a' || NULL")
    ('abc', 'a1', None)
    """
    return operator.add


@scalar("||", (BYTES, BYTES), _joined_type, fails=False, sql={"": "{0} || {1}"})
def JOIN_BYTES(first: bytes, second: bytes) -> bytes:
    """One string of bytes after the other.

    >>> evaluate("x'61' || x'62'")
    (b'ab',)
    """
    return first + second


@scalar("CONCAT", (TEXT, ...), types.VARCHAR, nulls=NEVER, fails=False)
def CONCAT(*parts: str | None) -> str:
    """The strings that are not NULL, joined.

    >>> evaluate("CONCAT('a', NULL, 1)")
    ('a1',)
    """
    return "".join(filter(None, parts))


@macro("CONCAT", (TEXT, ...), in_dialects("calcite mysql spark bigquery snowflake", "CONCAT"))
def STRICT_CONCAT(system: TypeSystem, *parts: RexNode) -> RexNode:
    """The strings joined, or NULL if one is.

    >>> evaluate("CONCAT('a', 'b'), CONCAT('a', NULL)", dialect="mysql")
    ('ab', None)
    """
    return functools.reduce(lambda a, b: call(JOIN_TEXT, a, b, system=system), parts)


@scalar(
    "CONCAT_WS",
    (TEXT, TEXT, ...),
    types.VARCHAR,
    nulls=lambda operands: operands[0].type.nullable,
    fails=False,
)
def CONCAT_WS(separator: str | None, *parts: str | None) -> str | None:
    """The strings that are not NULL, with the first operand between them.

    >>> evaluate("CONCAT_WS('-', 'a', NULL, '', 'b')")
    ('a--b',)
    """
    return None if separator is None else separator.join(x for x in parts if x is not None)


@scalar(
    "CHAR_LENGTH",
    (TEXT,),
    types.INTEGER,
    per_call=True,
    fails=False,
    called=("CHAR_LENGTH", "CHARACTER_LENGTH", "LENGTH", "LEN"),
    sql={"duckdb": "length({0})", "sqlite": "LENGTH({0})"},
)
def CHAR_LENGTH(_: RexCall) -> Callable[[str], int]:
    """The number of characters.

    >>> evaluate("CHAR_LENGTH('café')")
    (4,)
    """
    return len


@scalar(
    "OCTET_LENGTH",
    (TEXT,),
    types.INTEGER,
    fails=False,
    called=("OCTET_LENGTH", "STRLEN", "mysql:LENGTH"),
    sql={"duckdb": "strlen({0})"},
)
def TEXT_OCTET_LENGTH(text: str) -> int:
    """The number of bytes in UTF-8.

    >>> evaluate("OCTET_LENGTH('café')")
    (5,)
    """
    return len(text.encode())


@scalar(
    "OCTET_LENGTH",
    (BYTES,),
    types.INTEGER,
    fails=False,
    called=("OCTET_LENGTH", "LENGTH", "mysql:LENGTH"),
)
def OCTET_LENGTH(data: bytes) -> int:
    """The number of bytes.

    >>> evaluate("OCTET_LENGTH(x'00ff')")
    (2,)
    """
    return len(data)


def _length_may_be_negative(call: RexCall) -> bool:
    return any(constant(length) is None or constant(length) < 0 for length in call.operands[2:])


def _duckdb_substring(call: RexCall) -> str:
    # DuckDB counts a negative start from the end, and reads a negative length backwards.
    numbers = list(map(constant, call.operands[1:]))
    if all(number is not None and 0 < number < _FAR for number in numbers):
        return "substring({*})"
    start = clamped("{1}", 1, _FAR)
    if len(numbers) == 1:
        return f"substring({{0}}, {start})"
    length = clamped(f"CAST({{1}} AS HUGEINT) + {{2}} - {start}", 0, _FAR)
    value = f"substring({{0}}, {start}, CAST({length} AS BIGINT))"
    return refusing("{2} < 0", _NEGATIVE_LENGTH, value)(call)


_STANDARD_SUBSTRING = by_count({2: "SUBSTRING({0} FROM {1})", 3: "SUBSTRING({0} FROM {1} FOR {2})"})


def _substring(string: Any, start: int, length: int | None = None) -> Any:
    if length is None:
        return string[max(start - 1, 0) :]
    if length < 0:
        raise DataError(_NEGATIVE_LENGTH, "guard it with GREATEST(length, 0)")
    return string[max(start - 1, 0) : max(start - 1 + length, 0)]


@scalar(
    "SUBSTRING",
    (TEXT, INT, optional(INT)),
    part_of(0),
    per_call=True,
    fails=_length_may_be_negative,
    called=("SUBSTRING", "SUBSTR", "MID"),
    sql={"": _STANDARD_SUBSTRING, "duckdb": _duckdb_substring},
)
def SUBSTRING(call: RexCall) -> Callable[..., str]:
    """The characters from a position on, or so many of them. Positions before 1 hold nothing.

    >>> evaluate("SUBSTRING('abcde' FROM 2 FOR 3), SUBSTRING('abcde', 4), SUBSTRING('abcde', 0, 3)")
    ('bcd', 'de', 'ab')
    """
    start, length = [*map(constant, call.operands[1:]), None][:2]
    if start and length and start > 0 and length > 0:
        part = slice(start - 1, start - 1 + length)
        return lambda text, _start, _length: text[part]
    return _substring


@scalar(
    "SUBSTRING",
    (BYTES, INT, optional(INT)),
    part_of(0),
    fails=_length_may_be_negative,
    called=("SUBSTRING", "SUBSTR"),
    sql={"": _STANDARD_SUBSTRING, **NOT_IN_DUCKDB},
)
def SUBSTRING_OF_BYTES(data: bytes, start: int, length: int | None = None) -> Any:
    """The bytes from a position on, or so many of them.

    >>> evaluate("SUBSTRING(x'616263' FROM 2)")
    (b'bc',)
    """
    return _substring(data, start, length)


def _find(needle: Any, string: Any, start: int = 1) -> Any:
    return string.find(needle, start - 1) + 1 if start > 0 else 0


_STANDARD_POSITION = by_count({2: "POSITION({0} IN {1})", 3: "POSITION({0} IN {1} FROM {2})"})


@scalar(
    "POSITION",
    (TEXT, TEXT, optional(INT)),
    types.INTEGER,
    fails=False,
    called=("POSITION", "LOCATE", "CHARINDEX"),
    sql={"": _STANDARD_POSITION, "duckdb": by_count({2: "strpos({1}, {0})"})},
)
def POSITION(needle: str, text: str, start: int = 1) -> Any:
    """Where the first string first stands in the second, at `start` or later. 0 if nowhere.

    >>> evaluate("POSITION('b' IN 'abcb'), LOCATE('b', 'abcb', 3), POSITION('z' IN 'abc')")
    (2, 4, 0)
    """
    return _find(needle, text, start)


@scalar(
    "POSITION",
    (BYTES, BYTES, optional(INT)),
    types.INTEGER,
    fails=False,
    sql={"": _STANDARD_POSITION, **NOT_IN_DUCKDB},
)
def POSITION_IN_BYTES(needle: bytes, data: bytes, start: int = 1) -> Any:
    """Where the first bytes first stand in the second. 0 if nowhere.

    >>> evaluate("POSITION(x'02' IN x'0102')")
    (2,)
    """
    return _find(needle, data, start)


@macro("STRPOS", (TEXT, TEXT, optional(INT)), ("STRPOS", "INSTR"))
def STRPOS(system: TypeSystem, text: RexNode, needle: RexNode, *start: RexNode) -> RexNode:
    """POSITION, with the string to search first.

    >>> evaluate("STRPOS('abc', 'c')")
    (3,)
    """
    return general(system, "POSITION", needle, text, *start)


def _overlay(string: Any, new: Any, start: int, length: int | None = None) -> Any:
    end = start + (len(new) if length is None else length)
    return _substring(string, 1, start - 1) + new + _substring(string, end)


_OVERLAY = {
    "": by_count(
        {3: "OVERLAY({0} PLACING {1} FROM {2})", 4: "OVERLAY({0} PLACING {1} FROM {2} FOR {3})"}
    ),
    **NOT_IN_DUCKDB,
}


@scalar("OVERLAY", (TEXT, TEXT, INT, optional(INT)), types.VARCHAR, sql=_OVERLAY)
def OVERLAY(text: str, new: str, start: int, length: int | None = None) -> Any:
    """The string with `new` in place of so many characters; by default, as many as `new` has.

    >>> evaluate("OVERLAY('abcde' PLACING 'X' FROM 2), OVERLAY('abcde' PLACING 'X' FROM 2 FOR 3)")
    ('aXcde', 'aXe')
    """
    return _overlay(text, new, start, length)


@scalar("OVERLAY", (BYTES, BYTES, INT, optional(INT)), types.VARBINARY, sql=_OVERLAY)
def OVERLAY_BYTES(data: bytes, new: bytes, start: int, length: int | None = None) -> Any:
    """The bytes with `new` in place of some.

    >>> evaluate("OVERLAY(x'616263' PLACING x'58' FROM 2)")
    (b'aXc',)
    """
    return _overlay(data, new, start, length)
