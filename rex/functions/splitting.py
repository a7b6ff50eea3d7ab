"""The ends of a string, and its parts between delimiters."""

from __future__ import annotations

from collections.abc import Callable

from rex import types
from rex.calls import call
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import ANY, INT, TEXT, optional
from rex.functions.spellings import NOT_IN_DUCKDB, clamped
from rex.functions.substrings import part_of
from rex.functions.table import documented, macro, scalar
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem


def _duckdb_end(call: RexCall) -> str:
    is_wide = call.operands[1].type.name == "BIGINT"
    return f"{call.op.name}({{0}}, {clamped('{1}', -(2**31), 2**31) if is_wide else '{1}'})"


@scalar("LEFT", (TEXT, INT), part_of(0), fails=False, sql={"duckdb": _duckdb_end})
def LEFT(text: str, count: int) -> str:
    """The first so many characters. With a negative count, all but the last so many.

    >>> evaluate("LEFT('abcde', 2), LEFT('abcde', -2)")
    ('ab', 'abc')
    """
    return text[:count]


@scalar("RIGHT", (TEXT, INT), part_of(0), fails=False, sql={"duckdb": _duckdb_end})
def RIGHT(text: str, count: int) -> str:
    """The last so many characters. With a negative count, all but the first so many.

    >>> evaluate("RIGHT('abcde', 2), RIGHT('abcde', -2)")
    ('de', 'cde')
    """
    return text[-count:] if count else ""


def _never_negative(name: str) -> None:
    def expand(system: TypeSystem, text: RexNode, count: RexNode) -> RexNode:
        is_negative = general(system, "<", count, literal(0))
        return general(system, name, text, general(system, "IF", is_negative, literal(0), count))

    doc = f"""A negative count gives the empty string.

    >>> evaluate("{name}('abcde', -2)", dialect="mysql")
    ('',)
    """
    macro(name, (TEXT, INT), in_dialects("mysql calcite spark", name))(documented(doc, expand))


_never_negative("LEFT")
_never_negative("RIGHT")


def _slice_of(dialect: str, start: int, length: int | None, size: int) -> tuple[int, int]:
    if start == 0 and dialect == "MYSQL":
        return 0, 0
    begin = size + start if start < 0 else start - 1 + (start == 0 and dialect == "SPARK")
    if dialect == "MYSQL" and begin < 0:
        return 0, 0
    if length is None:
        return begin, size
    return (
        (begin + length, begin) if length < 0 and dialect == "SQLITE" else (begin, begin + length)
    )


def _counting_from_the_end(family: str, dialects: str, meaning: str) -> None:
    def cut(text: str, start: int, length: int | None = None) -> str:
        begin, end = _slice_of(family, start, length, len(text))
        return text[max(begin, 0) : max(end, 0)]

    def expand(system: TypeSystem, string: RexNode, *place: RexNode) -> RexNode:
        is_standard = all((getattr(x, "value", None) or 0) > 0 for x in place)
        if is_standard or string.type.family == "BINARY":
            return general(system, "SUBSTRING", string, *place)
        return call(operator, string, *place, system=system)

    doc = f"""SUBSTRING, where a negative start counts from the end. {meaning}

    >>> evaluate("SUBSTR('abcde', -2), SUBSTR('abcde', 0, 3)", dialect="{dialects.split()[0]}")
    {cut("abcde", -2), cut("abcde", 0, 3)}
    """
    name, place = f"SUBSTR_{family}", (INT, optional(INT))
    declare = scalar(
        name, (TEXT, *place), part_of(0), fails=False, called=(f"${name}",), sql=NOT_IN_DUCKDB
    )
    operator = declare(documented(doc, cut))
    called = in_dialects(dialects, "SUBSTRING", "SUBSTR", "MID")
    macro("SUBSTRING", (ANY, *place), called)(documented(doc, expand))


_counting_from_the_end("MYSQL", "mysql", "A start of 0 gives nothing.")
_counting_from_the_end("SQLITE", "sqlite duckdb", "A negative length reaches backwards.")
_counting_from_the_end("SPARK", "spark bigquery oracle snowflake", "A start of 0 means 1.")


@scalar(
    "STARTS_WITH",
    (TEXT, TEXT),
    types.BOOLEAN,
    per_call=True,
    fails=False,
    called=("STARTS_WITH", "STARTSWITH", "PREFIX"),
)
def STARTS_WITH(_: RexCall) -> Callable[[str, str], bool]:
    """Whether the first string starts with the second.

    >>> evaluate("STARTS_WITH('abc', 'ab')")
    (True,)
    """
    return str.startswith


@scalar(
    "ENDS_WITH",
    (TEXT, TEXT),
    types.BOOLEAN,
    per_call=True,
    fails=False,
    called=("ENDS_WITH", "ENDSWITH", "SUFFIX"),
)
def ENDS_WITH(_: RexCall) -> Callable[[str, str], bool]:
    """Whether the first string ends with the second.

    >>> evaluate("ENDS_WITH('abc', 'ab')")
    (False,)
    """
    return str.endswith


@macro("CONTAINS", (TEXT, TEXT))
def CONTAINS(system: TypeSystem, text: RexNode, part: RexNode) -> RexNode:
    """Whether the second string stands in the first.

    >>> evaluate("CONTAINS('abc', 'b')")
    (True,)
    """
    return general(system, ">", general(system, "POSITION", part, text), literal(0))


@scalar(
    "SPLIT",
    (TEXT, TEXT),
    types.array_of(types.VARCHAR),
    fails=False,
    called=("SPLIT", "STRING_SPLIT", "STR_SPLIT", "STRING_TO_ARRAY"),
    sql={"duckdb": "CASE WHEN {1} IS NOT NULL THEN string_split({0}, {1}) END"},
)
def SPLIT(text: str, delimiter: str) -> list[str]:
    """The parts between delimiters. An empty delimiter parts the characters.

    >>> evaluate("SPLIT('a,,b', ','), SPLIT('ab', '')")
    (['a', '', 'b'], ['a', 'b'])
    """
    return text.split(delimiter) if delimiter else list(text)


@scalar(
    "SPLIT",
    (TEXT, TEXT),
    types.array_of(types.VARCHAR),
    fails=False,
    called=(*in_dialects("calcite", "SPLIT", "STRING_TO_ARRAY"), "postgres:STRING_TO_ARRAY"),
    sql={
        "duckdb": "CASE WHEN {0} IS NULL OR {1} IS NULL THEN NULL WHEN {0} = '' THEN []"
        " WHEN {1} = '' THEN [{0}] ELSE string_split({0}, {1}) END"
    },
)
def SPLIT_AT_TEXT(text: str, delimiter: str) -> list[str]:
    """The empty string has no parts, and an empty delimiter parts nothing.

    >>> evaluate("STRING_TO_ARRAY('', ','), STRING_TO_ARRAY('ab', '')", dialect="postgres")
    ([], ['ab'])
    """
    return [] if not text else text.split(delimiter) if delimiter else [text]


@scalar(
    "SPLIT_PART",
    (TEXT, TEXT, INT),
    part_of(0),
    fails=False,
    sql={
        "duckdb": "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL AND {2} IS NOT NULL"
        " THEN split_part({0}, {1}, {2}) END"
    },
)
def SPLIT_PART(text: str, delimiter: str, position: int) -> str:
    """The part at that position; from the end if it is negative. Empty if there is none.

    >>> evaluate("SPLIT_PART('a,b', ',', 1), SPLIT_PART('a,b', ',', -1), SPLIT_PART('a', ',', 2)")
    ('a', 'b', '')
    """
    parts: list[str] = SPLIT.definition(text, delimiter)
    return parts[position - (position > 0)] if 0 < abs(position) <= len(parts) else ""


@scalar("SUBSTRING_INDEX", (TEXT, TEXT, INT), part_of(0), fails=False, sql=NOT_IN_DUCKDB)
def SUBSTRING_INDEX(text: str, delimiter: str, count: int) -> str:
    """The first so many parts with their delimiters; the last so many if the count is negative.

    >>> evaluate("SUBSTRING_INDEX('a.b.c', '.', 2), SUBSTRING_INDEX('a.b.c', '.', -1)")
    ('a.b', 'c')
    """
    if not delimiter:
        return ""
    return delimiter.join(
        text.split(delimiter)[:count] if count >= 0 else text.rsplit(delimiter)[count:]
    )


@scalar("FIND_IN_SET", (TEXT, TEXT), types.INTEGER, fails=False, sql=NOT_IN_DUCKDB)
def FIND_IN_SET(word: str, listed: str) -> int:
    """The position of a string in a list with commas. 0 if it is not there.

    >>> evaluate("FIND_IN_SET('b', 'a,b,c')")
    (2,)
    """
    words = listed.split(",") if listed else []
    return words.index(word) + 1 if word in words else 0
