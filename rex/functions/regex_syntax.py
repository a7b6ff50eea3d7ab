"""Regular expressions as SQL writes them, run by Python's `re` with the meaning that RE2 gives.

So `$` is the very end, `\\d`, `\\w`, `\\s` and `\\b` know ASCII only, and `[[:alpha:]]` is a class.
"""

from __future__ import annotations

import functools
import re

from rex.errors import DataError

_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
_NOT_WORD = r"\x00-/:-@\[-^`{-\U0010ffff"
# Without the four letters that match an ASCII one in any case, such as the sign for kelvin.
_NOT_WORD_IN_ANY_CASE = r"\x00-/:-@\[-^`{-\u012f\u0132-\u017e\u0180-\u2129\u212b-\U0010ffff"
_SHORTHANDS = {
    r"\d": "0-9",
    r"\w": "0-9A-Za-z_",
    r"\s": r" \t\n\f\r",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\W": _NOT_WORD,
    r"\S": r"\x00-\x08\x0b\x0e-\x1f!-\U0010ffff",
}
_WORD_EDGE = r"(?a:\b)"
_RESPELLED = {
    **{name: f"[{'^' * name.isupper()}{_SHORTHANDS[name.lower()]}]" for name in _SHORTHANDS},
    r"\b": _WORD_EDGE,
    r"\y": _WORD_EDGE,
    r"\B": f"(?!{_WORD_EDGE})",
    r"\z": r"\Z",
    "(?<": "(?P<",
}
_TOKEN = r"(?s)\\.|\[\^?+\]?+(?:\[:\w+:\]|\\.|[^]\\])*+\]|\(\?<(?![=!])|."
_IN_CLASS = r"(?s)\[:(\w+):\]|\\.|[\[&|~]"
# Escapes, groups and repeats that RE2 lacks or reads otherwise. Some patterns that it would
# take are caught too, and they just run in Python.
_BEYOND_RE2 = (
    r"\\[^dDwWsSbAztnrf!-/:-@\[-`{-~ ]|\(\?(?!:|P<|[is]+\))|.\(\?[is]|[*+?}]\+"
    r"|\{,|\{[0-9,]*[0-9]{3}|\}.*\)\{|\[:[A-Z^]|\[[^]]*\\b|[*?|(]\)[*+{]|[(|]\|"
)


def _member(match: re.Match[str]) -> str:
    if match[1] is None:
        return _SHORTHANDS.get(match[0], match[0] if len(match[0]) > 1 else "\\" + match[0])
    if match[1].lower() not in _NAMED_CLASSES:
        raise re.error(f"no class named {match[0]}")
    return _NAMED_CLASSES[match[1].lower()]


@functools.lru_cache(maxsize=1024)
def compiled(regex: str, options: str = "") -> re.Pattern[str]:
    """Options: `i` any case, `c` exact case, `s` a dot matches a newline, `m` many lines."""
    if unknown := set(options) - set("icsmg"):
        raise DataError(f"a regular expression has no option {min(unknown)!r}", "use i, c, s, m, g")
    flags = re.I if options.rfind("i") > options.rfind("c") else re.NOFLAG
    flags |= (re.S if "s" in options else 0) | (re.M if "m" in options else 0)
    folds = flags & re.I or re.search(r"\(\?[a-z]*i", regex)
    has_lines = "m" in options or re.match(r"\(\?[a-z]*m", regex)

    def respell(match: re.Match[str]) -> str:
        token = match[0]
        if token == "[":
            raise re.error("a [ is not closed")
        if token[0] == "[":
            members = re.sub(_IN_CLASS, _member, token[1:])
            return "[" + (members.replace(_NOT_WORD, _NOT_WORD_IN_ANY_CASE) if folds else members)
        return r"\Z" if token == "$" and not has_lines else _RESPELLED.get(token, token)

    try:
        return re.compile(re.sub(_TOKEN, respell, regex), flags)
    except (re.error, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too large")
        raise DataError(f"{regex[:80]!r} is not a regular expression: {reason}") from None


def suits_re2(regex: str) -> bool:
    """Whether RE2, which DuckDB uses, is sure to read a valid `regex` as we do."""
    return len(regex) < 1000 and not re.search(_BEYOND_RE2, regex, re.S)
