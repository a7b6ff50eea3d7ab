"""Searching text with regular expressions.

The options are letters: `i` for any case, `c` for the exact case, `s` for a dot that matches a
newline, `m` for `^` and `$` that match at each line, and `g` to replace every match.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator

from rex import types
from rex.calls import call
from rex.errors import DataError
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import INT, TEXT, optional
from rex.functions.regex_syntax import compiled, suits_re2
from rex.functions.spellings import NOT_IN_DUCKDB
from rex.functions.table import PARTIAL, constant, macro, scalar
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem

_WITH_OPTIONS = (TEXT, TEXT, optional(TEXT))


def _fixed(call: RexCall, options_at: int = 2) -> re.Pattern[str] | None:
    """The pattern of a call, if it and its options are valid constants."""
    parts = list(map(constant, (call.operands[1], *call.operands[options_at:])))
    try:
        return compiled(*parts) if all(isinstance(part, str) for part in parts) else None
    except DataError:
        return None


def _may_be_invalid(call: RexCall) -> bool:
    return not _fixed(call)


def _for_re2(
    call: RexCall, options_at: int = 2, repeatedly: bool = False
) -> re.Pattern[str] | None:
    """The pattern of a call, if DuckDB would find the same matches."""
    pattern, regex = _fixed(call, options_at), constant(call.operands[1])
    options = "".join(constant(x) or "" for x in call.operands[options_at:])
    if (
        not pattern
        or not suits_re2(regex)
        or set(options) - set("icsg" if options_at > 2 else "ics")
    ):
        return None
    may_match_nothing = pattern.search("") or "\\b" in regex
    return None if repeatedly and may_match_nothing else pattern


def _in_duckdb(template: str) -> Callable[[RexCall], str | None]:
    return lambda call: template if _for_re2(call) else None


def _matches(pattern: re.Pattern[str], text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Each match in turn. One that is empty does not count if another has just ended there."""
    end = -1
    for match in pattern.finditer(text, start):
        if match.end() > end:
            yield match
        end = match.end()


@scalar(
    "RLIKE",
    _WITH_OPTIONS,
    types.BOOLEAN,
    per_call=True,
    fails=_may_be_invalid,
    called=("RLIKE", "REGEXP_LIKE", "REGEXP_MATCHES", "REGEXP_CONTAINS"),
    sql={"": "REGEXP_LIKE({*})", "duckdb": _in_duckdb("regexp_matches({*})")},
)
def RLIKE(call: RexCall) -> Callable[..., bool]:
    """Whether some part of the text matches.

    >>> evaluate("REGEXP_LIKE('ab', 'b$'), REGEXP_LIKE('ab', 'B'), REGEXP_LIKE('ab', 'B', 'i')")
    (True, False, True)
    """
    if pattern := _fixed(call):
        return lambda text, *_: pattern.search(text) is not None
    return lambda text, *regex: compiled(*regex).search(text) is not None


@scalar(
    "REGEXP_FULL_MATCH",
    _WITH_OPTIONS,
    types.BOOLEAN,
    fails=_may_be_invalid,
    sql={"duckdb": _in_duckdb("regexp_full_match({*})")},
)
def REGEXP_FULL_MATCH(text: str, regex: str, options: str = "") -> bool:
    """Whether all the text matches.

    >>> evaluate("REGEXP_FULL_MATCH('abc', 'b.'), REGEXP_FULL_MATCH('abc', '[[:alpha:]]+')")
    (False, True)
    """
    return compiled(regex, options).fullmatch(text) is not None


def _group(match: re.Match[str], number: int) -> str | None:
    if not 0 <= number <= match.re.groups:
        raise DataError(f"the regular expression has no group {number}")
    return match[number]


def _replace(text: str, matches: Iterator[re.Match[str]], replacement: str, reference: str) -> str:
    """`reference` finds in `replacement` a group's number, or else a character that is escaped."""
    literals_and_codes = re.split(reference, replacement, flags=re.S)
    pieces, end = [], 0
    for match in matches:
        pieces += [text[end : match.start()], literals_and_codes[0]]
        for i in range(1, len(literals_and_codes), 3):
            number, escaped, following = literals_and_codes[i : i + 3]
            pieces += [escaped or _group(match, int(number.replace("&", "0"))) or "", following]
        end = match.end()
    return "".join(pieces) + text[end:]


def _duckdb_replace(call: RexCall) -> str | None:
    is_global = any("g" in (constant(options) or "") for options in call.operands[3:])
    pattern, replacement = _for_re2(call, 3, is_global), constant(call.operands[2])
    if not pattern or replacement is None:
        return None
    known = {"\\", *map(str, range(pattern.groups + 1))}
    escapes = set(re.findall(r"\\(.?)", replacement, re.S))
    return "regexp_replace({*})" if escapes <= known else None


@scalar(
    "REGEXP_REPLACE",
    (TEXT, TEXT, TEXT, optional(TEXT)),
    types.VARCHAR,
    fails=lambda call: not _fixed(call, 3) or not _duckdb_replace(call),
    sql={"duckdb": _duckdb_replace},
)
def REGEXP_REPLACE(text: str, regex: str, replacement: str, options: str = "") -> str:
    r"""The text with its first match replaced, or with option `g` each. `\1` is the first group.

    >>> evaluate(r"REGEXP_REPLACE('a1b2', '(\d)', '<\1>'), REGEXP_REPLACE('a1b2', '\d', '', 'g')")
    ('a<1>b2', 'ab')
    """
    matches = itertools.islice(
        _matches(compiled(regex, options), text), None if "g" in options else 1
    )
    return _replace(text, matches, replacement, r"\\([0-9&])|\\(\\)")


def _from(
    start: int, occurrence: int, pattern: re.Pattern[str], text: str
) -> Iterator[re.Match[str]]:
    """The match with that number, from that position on; all of them for 0."""
    if start < 1 or occurrence < 0:
        raise DataError("positions and occurrences are counted from 1")
    matches = _matches(pattern, text, start - 1)
    return itertools.islice(matches, occurrence - 1, occurrence) if occurrence else matches


@scalar(
    "REGEXP_REPLACE",
    (TEXT, TEXT, optional(TEXT), optional(INT), optional(INT), optional(TEXT)),
    types.VARCHAR,
    called=in_dialects("mysql calcite spark", "REGEXP_REPLACE"),
    sql=NOT_IN_DUCKDB,
)
def REGEXP_REPLACE_ALL(
    text: str, regex: str, new: str = "", start: int = 1, occurrence: int = 0, options: str = ""
) -> str:
    """Replaces each match from a position on, or just the one with that number. `$1` is a group.

    >>> evaluate("REGEXP_REPLACE('a1b2', '([0-9])', '<$1>')", dialect="mysql")
    ('a<1>b<2>',)
    """
    matches = _from(start, occurrence, compiled(regex, options), text)
    return _replace(text, matches, new, r"\$([0-9])|\\(.)")


def _duckdb_extract(call: RexCall) -> str | None:
    pattern = _for_re2(call, 3, repeatedly=call.op is REGEXP_EXTRACT_ALL)
    group = constant(call.operands[2]) if call.operands[2:] else 0
    if not pattern or group not in range(min(pattern.groups, 9) + 1):
        return None
    # Where a group may be repeated, the two differ on which of its matches they keep.
    return None if group and re.search(r"\)[*+{]", pattern.pattern) else f"{call.op.name}({{*}})"


def _group_may_be_missing(call: RexCall) -> bool:
    pattern = _fixed(call, 3)
    return not pattern or any(
        constant(x) not in range(pattern.groups + 1) for x in call.operands[2:]
    )


@scalar(
    "REGEXP_EXTRACT",
    (TEXT, TEXT, optional(INT)),
    types.VARCHAR,
    fails=_group_may_be_missing,
    sql={"duckdb": _duckdb_extract},
)
def REGEXP_EXTRACT(text: str, regex: str, group: int = 0) -> str:
    r"""The first match, or that group of it. Empty if there is none.

    >>> evaluate(r"REGEXP_EXTRACT('a12', '[a-z](\d+)', 1), REGEXP_EXTRACT('a', '\d')")
    ('12', '')
    """
    match = compiled(regex).search(text)
    return (match and _group(match, group)) or ""


@scalar(
    "REGEXP_EXTRACT_ALL",
    (TEXT, TEXT, optional(INT)),
    types.array_of(types.VARCHAR.with_nullable(True)),
    fails=_group_may_be_missing,
    sql={"duckdb": _duckdb_extract},
)
def REGEXP_EXTRACT_ALL(text: str, regex: str, group: int = 0) -> list[str | None]:
    """Every match, or that group of each.

    >>> evaluate("REGEXP_EXTRACT_ALL('a1b22', '[0-9]+')")
    (['1', '22'],)
    """
    return [_group(match, group) for match in _matches(compiled(regex), text)]


_PLACED = (TEXT, TEXT, optional(INT), optional(INT))


@scalar(
    "REGEXP_SUBSTR", (*_PLACED, optional(TEXT)), types.VARCHAR, nulls=PARTIAL, sql=NOT_IN_DUCKDB
)
def REGEXP_SUBSTR(
    text: str, regex: str, start: int = 1, occurrence: int = 1, options: str = ""
) -> str | None:
    """The first match from a position on, or the one with that number. NULL if there is none.

    >>> evaluate("REGEXP_SUBSTR('a1b22', '[0-9]+', 1, 2), REGEXP_SUBSTR('a', '[0-9]')")
    ('22', None)
    """
    return next((x[0] for x in _from(start, occurrence, compiled(regex, options), text)), None)


@scalar("REGEXP_INSTR", _PLACED, types.INTEGER, sql=NOT_IN_DUCKDB)
def REGEXP_INSTR(text: str, regex: str, start: int = 1, occurrence: int = 1) -> int:
    """The position of that match. 0 if there is none.

    >>> evaluate("REGEXP_INSTR('a1b22', '[0-9]+', 1, 2)")
    (4,)
    """
    return next((x.start() + 1 for x in _from(start, occurrence, compiled(regex), text)), 0)


@macro("REGEXP_COUNT", (TEXT, TEXT))
def REGEXP_COUNT(system: TypeSystem, text: RexNode, regex: RexNode) -> RexNode:
    """The number of matches.

    >>> evaluate("REGEXP_COUNT('a1b22', '[0-9]+')")
    (2,)
    """
    return general(system, "CARDINALITY", call(REGEXP_EXTRACT_ALL, text, regex, system=system))


@scalar(
    "REGEXP_MATCH",
    _WITH_OPTIONS,
    types.array_of(types.VARCHAR.with_nullable(True)),
    nulls=PARTIAL,
    fails=_may_be_invalid,
    sql=NOT_IN_DUCKDB,
)
def REGEXP_MATCH(text: str, regex: str, options: str = "") -> list[str | None] | None:
    """The groups of the first match, or the match itself if there are none. NULL for no match.

    >>> evaluate("REGEXP_MATCH('a=1', '(.)=(.)')")
    (['a', '1'],)
    """
    match = compiled(regex, options).search(text)
    return match and list(match.groups() or [match[0]])


@macro("REGEXP_EXTRACT", (TEXT, TEXT), in_dialects("calcite bigquery", "REGEXP_EXTRACT"))
def REGEXP_FIRST_GROUP(system: TypeSystem, text: RexNode, regex: RexNode) -> RexNode:
    """The first group of the first match, or the match itself if there is none. NULL for no match.

    >>> evaluate("REGEXP_EXTRACT('a=1', '=(.)'), REGEXP_EXTRACT('a', '=')", dialect="calcite")
    ('1', None)
    """
    return general(system, "ITEM", call(REGEXP_MATCH, text, regex, system=system), literal(1))


@scalar(
    "REGEXP_SPLIT_TO_ARRAY",
    _WITH_OPTIONS,
    types.array_of(types.VARCHAR),
    fails=_may_be_invalid,
    called=("REGEXP_SPLIT_TO_ARRAY", "STRING_SPLIT_REGEX", "spark:SPLIT"),
    sql=NOT_IN_DUCKDB,
)
def REGEXP_SPLIT_TO_ARRAY(text: str, regex: str, options: str = "") -> list[str]:
    """The parts between matches.

    >>> evaluate("REGEXP_SPLIT_TO_ARRAY('a, b,c', ', *')")
    (['a', 'b', 'c'],)
    """
    parts, end = [], 0
    for match in _matches(compiled(regex, options), text):
        if match[0] or 0 < match.start() < len(text):
            parts.append(text[end : match.start()])
            end = match.end()
    return [*parts, text[end:]]
