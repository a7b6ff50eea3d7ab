"""Changing text: its case, its ends, and the characters in it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence

from rex import types
from rex.calls import call
from rex.errors import DataError
from rex.functions.dialects import general, in_dialects
from rex.functions.limits import MAX_CHARACTERS, check_length, too_long
from rex.functions.parameters import FLAG, INT, TEXT, keyword, optional
from rex.functions.spellings import NOT_IN_DUCKDB, by_count, clamped, refusing
from rex.functions.substrings import part_of
from rex.functions.table import Operator, constant, documented, macro, scalar
from rex.literals import flag, literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


def _same_length(operands: Sequence[RexNode], _: TypeSystem) -> RelDataType:
    return operands[0].type if operands[0].type.family == "STRING" else types.VARCHAR


def _upper_letter(letter: str) -> str:
    one_letter = (cased for cased in (letter.upper(), letter.title()) if len(cased) == 1)
    return "ẞ" if letter == "ß" else next(one_letter, letter)


def to_upper(text: str) -> str:
    cased = text.upper()
    return cased if len(cased) == len(text) else "".join(map(_upper_letter, text))


def to_lower(text: str) -> str:
    # These are the two letters that Python does not map one for one.
    return text.lower() if text.isascii() else text.replace("İ", "i").replace("Σ", "σ").lower()


@scalar("UPPER", (TEXT,), _same_length, per_call=True, fails=False, called=("UPPER", "UCASE"))
def UPPER(_: RexCall) -> Callable[[str], str]:
    """In upper case, letter for letter.

    >>> evaluate("UPPER('café')")
    ('CAFÉ',)
    """
    return to_upper


@scalar("LOWER", (TEXT,), _same_length, per_call=True, fails=False, called=("LOWER", "LCASE"))
def LOWER(_: RexCall) -> Callable[[str], str]:
    """In lower case, letter for letter.

    >>> evaluate("LOWER('CAFÉ')")
    ('café',)
    """
    return to_lower


@scalar("INITCAP", (TEXT,), _same_length, fails=False, sql=NOT_IN_DUCKDB)
def INITCAP(text: str) -> str:
    """Each run of letters and digits starts in upper case and goes on in lower.

    >>> evaluate("INITCAP('aNNE-marie 2nd')")
    ('Anne-Marie 2nd',)
    """
    return re.sub(r"[^\W_]+", lambda word: to_upper(word[0][0]) + to_lower(word[0][1:]), text)


@scalar(
    "INITCAP_SPARK",
    (TEXT,),
    _same_length,
    fails=False,
    called=("$INITCAP_SPARK", *in_dialects("spark", "INITCAP")),
    sql=NOT_IN_DUCKDB,
)
def INITCAP_AT_SPACES(text: str) -> str:
    """Each word starts in upper case and goes on in lower. Only a space ends a word.

    >>> evaluate("INITCAP('aNNE-marie 2nd')", dialect="spark")
    ('Anne-marie 2nd',)
    """
    return " ".join(to_upper(word[:1]) + to_lower(word[1:]) for word in text.split(" "))


_SIDES = {"BOTH": str.strip, "LEADING": str.lstrip, "TRAILING": str.rstrip}
_DUCKDB_TRIMS = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}


def _trimmed_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    keyword(operands[0], _SIDES, "side")
    return part_of(2)(operands, system)


@scalar(
    "TRIM",
    (FLAG, TEXT, TEXT),
    _trimmed_type,
    per_call=True,
    fails=False,
    sql={
        "": lambda call: f"TRIM({constant(call.operands[0])} {{1}} FROM {{2}})",
        "duckdb": lambda call: _DUCKDB_TRIMS[constant(call.operands[0])] + "({2}, {1})",
    },
)
def TRIM(call: RexCall) -> Callable[[str, str, str], str]:
    """The string without any of the characters at its LEADING or TRAILING end, or at BOTH.

    >>> evaluate("TRIM(LEADING 'xy' FROM 'yxaxy'), TRIM(BOTH 'xy' FROM 'yxaxy')")
    ('axy', 'a')
    """
    strip = _SIDES[constant(call.operands[0])]
    return lambda _, characters, text: strip(text, characters)


def _trimming(name: str, side: str, where: str, *aliases: str) -> None:
    def expand(system: TypeSystem, text: RexNode, characters: RexNode | None = None) -> RexNode:
        return call(TRIM, flag(side), characters or literal(" ", system), text, system=system)

    doc = f"""The string without blanks, or the given characters, at {where}.

    >>> evaluate("{name}(' a '), {name}('xyax', 'xy')")
    {_SIDES[side](" a "), _SIDES[side]("xyax", "xy")}
    """
    macro(name, (TEXT, optional(TEXT)), (name, *aliases))(documented(doc, expand))


_trimming("TRIM", "BOTH", "either end", "BTRIM")
_trimming("LTRIM", "LEADING", "its start")
_trimming("RTRIM", "TRAILING", "its end")


@scalar("REPLACE", (TEXT, TEXT, TEXT), types.VARCHAR, fails=False)
def REPLACE(text: str, old: str, new: str) -> str:
    """The string with `new` wherever it had `old`.

    >>> evaluate("REPLACE('banana', 'an', '_'), REPLACE('ab', '', '_')")
    ('b__a', 'ab')
    """
    if old and len(text) * len(new) > MAX_CHARACTERS:
        check_length("REPLACE", len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new) if old else text


@scalar(
    "TRANSLATE3",
    (TEXT, TEXT, TEXT),
    part_of(0),
    fails=False,
    called=("TRANSLATE", "TRANSLATE3"),
    sql={"": "TRANSLATE({*})"},
)
def TRANSLATE(text: str, old: str, new: str) -> str:
    """Each character of `old` becomes the one at its place in `new`, or goes if there is none.

    >>> evaluate("TRANSLATE('banana', 'anb', 'om')")
    ('omomo',)
    """
    return text.translate({ord(old[i]): new[i : i + 1] for i in reversed(range(len(old)))})


@scalar(
    "REVERSE",
    (TEXT,),
    part_of(0),
    fails=False,
    # DuckDB's own keeps an accent with its letter.
    sql={"duckdb": "array_to_string(list_reverse(string_split({0}, '')), '')"},
)
def REVERSE(text: str) -> str:
    """The characters, last first.

    >>> evaluate("REVERSE('abc')")
    ('cba',)
    """
    return text[::-1]


@scalar(
    "REPEAT",
    (TEXT, INT),
    types.VARCHAR,
    called=("REPEAT", "REPLICATE"),
    sql={
        "duckdb": refusing(
            f"length({{0}}) * CAST({{1}} AS HUGEINT) > {MAX_CHARACTERS}",
            too_long("REPEAT", MAX_CHARACTERS),
            "repeat({0}, {1})",
        )
    },
)
def REPEAT(text: str, count: int) -> str:
    """The string, written so many times.

    >>> evaluate("REPEAT('ab', 2), REPEAT('ab', -1)")
    ('abab', '')
    """
    check_length("REPEAT", len(text) * count)
    return text * count


@macro("SPACE", (INT,))
def SPACE(system: TypeSystem, count: RexNode) -> RexNode:
    """So many blanks.

    >>> evaluate("SPACE(2)")
    ('  ',)
    """
    return call(REPEAT, literal(" "), count, system=system)


def _padding(name: str, where: str, join: Callable[[str, str], str]) -> Operator:
    def pad(text: str, length: int, fill: str = " ") -> str:
        check_length(name, length)
        missing = length - len(text)
        if missing <= 0 or not fill:
            return text[: max(length, 0)]
        return join(text, (fill * (missing // len(fill) + 1))[:missing])

    doc = f"""The string cut to that length, or filled to it at its {where}; by default with blanks.

    >>> evaluate("{name}('abc', 6, 'xy'), {name}('abc', 2)")
    {pad("abc", 6, "xy"), pad("abc", 2)}
    """
    length = f"CAST({clamped('{1}', 0, MAX_CHARACTERS)} AS INTEGER)"
    cut, filled = f"left({{0}}, {length})", f"{name}({{0}}, {length}, {{2}})"
    values = {
        2: f"{name}({{0}}, {length}, ' ')",
        3: f"CASE WHEN {{2}} = '' THEN {cut} ELSE {filled} END",
    }
    limit = f"{{1}} > {MAX_CHARACTERS}", too_long(name, MAX_CHARACTERS)
    duckdb = by_count({count: refusing(*limit, value) for count, value in values.items()})
    declare = scalar(name, (TEXT, INT, optional(TEXT)), types.VARCHAR, sql={"duckdb": duckdb})
    return declare(documented(doc, pad))


LPAD = _padding("LPAD", "start", lambda text, fill: fill + text)
RPAD = _padding("RPAD", "end", lambda text, fill: text + fill)


@scalar("ASCII", (TEXT,), types.INTEGER, fails=False, called=("ASCII", "UNICODE", "ORD"))
def ASCII(text: str) -> int:
    """The code point of the first character. 0 for the empty string.

    >>> evaluate("ASCII('abc'), ASCII('é'), ASCII('')")
    (97, 233, 0)
    """
    return ord(text[0]) if text else 0


@scalar(
    "CHR",
    (INT,),
    types.sized("VARCHAR", 1),
    called=("CHR", "CHAR"),
    sql={
        "duckdb": refusing(
            "{0} NOT BETWEEN 0 AND 1114111 OR {0} BETWEEN 55296 AND 57343",
            "no character has that code point",
            "chr(CAST({0} AS INTEGER))",
        )
    },
)
def CHR(code: int) -> str:
    """The character with that code point.

    >>> evaluate("CHR(233)")
    ('é',)
    """
    if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise DataError(f"no character has the code point {code}")
    return chr(code)


@macro("CHAR", (INT,), in_dialects("calcite spark", "CHAR"))
def CHAR_OF_BYTE(system: TypeSystem, code: RexNode) -> RexNode:
    """The character whose code point is the number's lowest byte. NULL for a negative number.

    >>> evaluate("CHAR(256 + 66), CHAR(-1)", dialect="calcite")
    ('B', None)
    """
    character = call(CHR, general(system, "MOD", code, literal(256)), system=system)
    return general(system, "IF", general(system, ">=", code, literal(0)), character)


@scalar(
    "NORMALIZE",
    (TEXT,),
    types.VARCHAR,
    fails=False,
    called=("NORMALIZE", "NFC_NORMALIZE"),
    sql=NOT_IN_DUCKDB,
)
def NORMALIZE(text: str) -> str:
    """In Unicode's composed form, NFC.

    >>> evaluate("CHAR_LENGTH(NORMALIZE('e' || CHR(769)))")
    (1,)
    """
    return unicodedata.normalize("NFC", text)


@scalar("STRIP_ACCENTS", (TEXT,), types.VARCHAR, fails=False, sql=NOT_IN_DUCKDB)
def STRIP_ACCENTS(text: str) -> str:
    """The letters without their accents.

    >>> evaluate("STRIP_ACCENTS('Müller café')")
    ('Muller cafe',)
    """
    parts = unicodedata.normalize("NFD", text)
    return unicodedata.normalize("NFC", "".join(x for x in parts if not unicodedata.combining(x)))
