"""Matching text against patterns with wildcards: LIKE, SIMILAR TO and GLOB."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rex import types
from rex.calls import call
from rex.duckdb_sql.names import text_literal
from rex.errors import DataError
from rex.functions import regex_syntax
from rex.functions.dialects import general, in_dialects
from rex.functions.parameters import TEXT, optional
from rex.functions.spellings import NOT_IN_DUCKDB, by_count
from rex.functions.table import constant, documented, macro, scalar
from rex.functions.text import to_lower
from rex.literals import literal
from rex.nodes import RexCall, RexNode
from rex.type_system import TypeSystem

#: Given the text, and the pattern's own operands again, tells whether the text matches.
Matcher = Callable[..., bool]
_SIGNATURE = (TEXT, TEXT, optional(TEXT))


def _characters(pattern: str, escape: str) -> Iterator[tuple[str, bool]]:
    """Each character of a pattern, and whether it was escaped."""
    if len(escape) > 1:
        raise DataError(f"the escape of a pattern is one character, not {escape!r}")
    rest = iter(pattern)
    for character in rest:
        if character != escape:
            yield character, False
        elif following := next(rest, ""):
            yield following, True
        else:
            raise DataError(f"the pattern {pattern!r} ends with its escape", "write it twice")


def _in_turn(runs: Iterable[str]) -> Matcher:
    """Matches regular expressions of fixed width, with any text between one and the next."""
    first, *others = runs
    # The earliest place for a run is always the best, so no other is ever tried.
    middle = "".join(f"(?>.*?{run})" for run in others[:-1])
    matches = re.compile(first + middle + (f".*{others[-1]}" if others else ""), re.S).fullmatch
    return lambda text, *_: matches(text) is not None


@functools.lru_cache(maxsize=1024)
def _like(pattern: str, escape: str = "") -> Matcher:
    runs: list[list[str]] = [[]]
    for character, is_escaped in _characters(pattern, escape):
        if character == "%" and not is_escaped:
            runs.append([])
        else:
            runs[-1].append("" if character == "_" and not is_escaped else character)
    if all(map(all, runs)):
        match list(map("".join, runs)):
            case [whole]:
                return lambda text, *_: text == whole
            case [prefix, ""]:
                return lambda text, *_: text.startswith(prefix)
            case ["", suffix]:
                return lambda text, *_: text.endswith(suffix)
            case ["", part, ""]:
                return lambda text, *_: part in text
    return _in_turn("".join(re.escape(character) or "." for character in run) for run in runs)


@functools.lru_cache(maxsize=1024)
def _ilike(pattern: str, escape: str = "") -> Matcher:
    plain = ("\\" * (x == "\\" or is_escaped) + x for x, is_escaped in _characters(pattern, escape))
    matches = _like(to_lower("".join(plain)), "\\")
    return lambda text, *_: matches(to_lower(text))


def _similar_regex(pattern: str, escape: str = "") -> str:
    parts, depth = [], 0
    for character, is_escaped in _characters(pattern, escape):
        if is_escaped or character == "\\" or (not depth and character in ".^$"):
            parts.append(re.escape(character))
        else:
            depth = max(0, depth + (character == "[") - (character == "]"))
            parts.append(character if depth else {"%": ".*", "_": "."}.get(character, character))
    return "(?s)" + "".join(parts)


@functools.lru_cache(maxsize=1024)
def _similar(pattern: str, escape: str = "") -> Matcher:
    matches = regex_syntax.compiled(_similar_regex(pattern, escape)).fullmatch
    return lambda text, *_: matches(text) is not None


@functools.lru_cache(maxsize=1024)
def _glob(pattern: str) -> Matcher:
    runs = [""]
    for part in re.findall(r"\[[!^]?+\]?+[^]]*\]|.", pattern, re.S):
        if part == "*":
            runs.append("")
        elif len(part) == 1:
            runs[-1] += {"?": ".", "[": "(?!)"}.get(part) or re.escape(part)
        else:
            is_negated = part[1] in "!^"
            ranges = re.findall("(.)(?:-(.))?", part[1 + is_negated : -1], re.S)
            members = (f"{re.escape(a)}-{re.escape(max(a, b))}" for a, b in ranges)
            runs[-1] += f"[{'^' * is_negated}{''.join(members)}]"
    return _in_turn(runs)


def _fixed(make: Callable[..., Matcher], call: RexCall) -> Matcher | None:
    """The matcher of a call whose pattern is a constant, and a valid one."""
    pattern = list(map(constant, call.operands[1:]))
    try:
        return make(*pattern) if all(isinstance(part, str) for part in pattern) else None
    except DataError:
        return None


def _matching(make: Callable[..., Matcher], call: RexCall) -> Matcher:
    return _fixed(make, call) or (lambda text, *pattern: make(*pattern)(text))


def _escape_may_be_wrong(call: RexCall) -> bool:
    return len(call.operands) > 2 and not _fixed(_like, call)


def _infix(name: str) -> Callable[[Any], str | None]:
    return by_count({2: f"{{0}} {name} {{1}}", 3: f"{{0}} {name} {{1}} ESCAPE {{2}}"})


def _duckdb_like(call: RexCall) -> str | None:
    # DuckDB notices a wrong escape only if some text matches up to it.
    if _escape_may_be_wrong(call):
        return None
    escape = constant(call.operands[2]) if call.operands[2:] else ""
    if escape and (not escape.isascii() or escape.isalnum() or escape in "%_\0"):
        return None
    text, pattern = ("{0}", "{1}") if call.op is LIKE else ("lower({0})", "lower({1})")
    return f"{text} LIKE {pattern}" + " ESCAPE {2}" * bool(escape)


@scalar(
    "LIKE",
    _SIGNATURE,
    types.BOOLEAN,
    per_call=True,
    fails=_escape_may_be_wrong,
    sql={"": _infix("LIKE"), "duckdb": _duckdb_like},
)
def LIKE(call: RexCall) -> Matcher:
    """Whether all the text matches. `%` is any text and `_` any character, unless escaped.

    >>> evaluate("'abc' LIKE 'a%', 'abc' LIKE '_B_', '5%' LIKE '_!%' ESCAPE '!'")
    (True, False, True)
    """
    return _matching(_like, call)


@scalar(
    "ILIKE",
    _SIGNATURE,
    types.BOOLEAN,
    per_call=True,
    fails=_escape_may_be_wrong,
    sql={"": _infix("ILIKE"), "duckdb": _duckdb_like},
)
def ILIKE(call: RexCall) -> Matcher:
    """LIKE, in any case.

    >>> evaluate("'CAFÉ' ILIKE '%fé'")
    (True,)
    """
    return _matching(_ilike, call)


def _duckdb_similar(call: RexCall) -> str | None:
    if not _fixed(_similar, call):
        return None
    regex = _similar_regex(*map(constant, call.operands[1:]))
    return (
        f"regexp_full_match({{0}}, {text_literal(regex)})"
        if regex_syntax.suits_re2(regex)
        else None
    )


@scalar(
    "SIMILAR TO",
    _SIGNATURE,
    types.BOOLEAN,
    per_call=True,
    fails=lambda call: not _fixed(_similar, call),
    sql={"": _infix("SIMILAR TO"), "duckdb": _duckdb_similar},
)
def SIMILAR_TO(call: RexCall) -> Matcher:
    """LIKE, with the `| * + ? {m,n} ( ) [ ]` of regular expressions.

    >>> evaluate("'abc' SIMILAR TO '[a-c]%(c|d)', 'abc' SIMILAR TO 'a.c'")
    (True, False)
    """
    return _matching(_similar, call)


@scalar(
    "GLOB",
    (TEXT, TEXT),
    types.BOOLEAN,
    per_call=True,
    fails=False,
    sql={"": "{0} GLOB {1}", **NOT_IN_DUCKDB},
)
def GLOB(call: RexCall) -> Matcher:
    """Whether all the text matches. `*` is any text, `?` any character, `[a-c]` one of those.

    >>> evaluate("'a1.csv' GLOB '?[0-9].*', 'A' GLOB 'a'")
    (True, False)
    """
    return _matching(_glob, call)


def _escaping_with_backslash(name: str, dialects: str) -> None:
    def expand(system: TypeSystem, text: RexNode, pattern: RexNode, *escape: RexNode) -> RexNode:
        if not escape and "\\" in (constant(pattern) or "\\"):
            escape = (literal("\\"),)
        return general(system, name, text, pattern, *escape)

    doc = f"""The escape is a backslash, unless another is given.

    >>> evaluate("'5%' {name} '5' || CHR(92) || '%'", dialect="postgres")
    (True,)
    """
    macro(name, _SIGNATURE, in_dialects(dialects, name))(documented(doc, expand))


_escaping_with_backslash("LIKE", "postgres redshift mysql spark bigquery")
_escaping_with_backslash("ILIKE", "postgres redshift spark")
_escaping_with_backslash("SIMILAR TO", "postgres redshift")


@macro("LIKE", _SIGNATURE, ("sqlite:LIKE",))
def ASCII_ILIKE(system: TypeSystem, *operands: RexNode) -> RexNode:
    """The letters A to Z match in either case.

    >>> evaluate("'ABC' LIKE 'a%', 'É' LIKE 'é'", dialect="sqlite")
    (True, False)
    """
    letters = "abcdefghijklmnopqrstuvwxyz"
    cases = literal(letters.upper()), literal(letters)
    return call(LIKE, *(general(system, "TRANSLATE", x, *cases) for x in operands), system=system)


@macro("SIMILAR TO", (TEXT, TEXT), ("duckdb:SIMILAR TO",))
def SIMILAR_TO_REGEX(system: TypeSystem, text: RexNode, regex: RexNode) -> RexNode:
    """The pattern is a plain regular expression.

    >>> evaluate("'abc' SIMILAR TO 'a.c'", dialect="duckdb")
    (True,)
    """
    return general(system, "REGEXP_FULL_MATCH", text, regex)
