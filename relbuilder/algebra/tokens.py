"""Cutting text into words, signs and literals. What a word means is decided later."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from relbuilder.algebra.latex import is_latex, without_latex
from relbuilder.algebra.symbols import RADB, RADB_COMMANDS, SIGNS
from rex.errors import NotSupportedError, ProgrammingError, Span, unknown_name

MAX_NESTING = 500

# Slides set formulas in mathematical bold and italic, which are letters of their own.
_STYLED_LETTER = re.compile("[ℎ\U0001d400-\U0001d7ff]")
_STYLED = {
    letter: SIGNS[plain]
    for letter in map(chr, range(0x1D6A8, 0x1D7CA))
    if (plain := unicodedata.normalize("NFKC", letter)) in SIGNS
}
_SIGNS = SIGNS | _STYLED | {sign: sign for sign in ("||", ":-", "_{", *"()[]},;:+/%<>")}
_SIGN = "|".join(map(re.escape, sorted(_SIGNS, key=len, reverse=True)))
# `σa` is an operator and a name, but `ποσό` is one name.
_OPERATOR_LETTER = f"[{''.join(sign for sign in _SIGNS if sign.isalpha())}](?![Ͱ-ϿЀ-ӿ])"
# To `re` these are no letters: accents that are saved apart, and the vowel signs of many scripts.
_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0eff\u3099\u309a"
WORD = rf"(?!{_OPERATOR_LETTER}|_\{{)[^\W\d](?:(?!_\{{)[\w${_MARKS}])*+"
STRING = r"(?:U&)?'(?:[^']|'')*+'"
QUOTED = r'(?:U&)?"(?:[^"]|"")*+"'
_NAME = f"(?:{QUOTED}|{WORD})"
COMMENT = r"--(?!\S)[^\r\n]*|//[^\r\n]*|/\*.*?\*/"
TABLE = rf"""\{{(?:'[^']*'|"[^"]*"|{COMMENT}|/(?!\*)|[^{{}}'"/])*+\}}"""
TOKEN = re.compile(
    rf"""(?P<space>(?:[\s\ufeff\u200b\u2060-\u2064\ufe0e\ufe0f]+|{COMMENT})++)
    |(?P<string>{STRING}|[‘’][^‘’]*[‘’]|[“”„][^“”]*[“”])
    |(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<position>(?:{_NAME}\.)?\[[0-9]{{1,9}}\])
    |(?P<star>{_NAME}\.\*)
    |(?P<name>{_NAME}(?:\.{_NAME})*+)
    |(?P<parameter>\?[0-9]{{0,4}})
    |(?P<flag>\#(?:{WORD}|{STRING}))
    |(?P<table>{TABLE})
    |(?P<command>\\[a-z]+(?:(?=_\{{)|\b))
    |(?P<unclosed>/\*|['"‘“{{])
    |(?P<sign>{_SIGN})(?:(?<=[σπΠργτ⋈⨝])_(?!\{{)|(?<=[σπΠργτ])\{{)?
    |(?P<unknown>.)""",
    re.VERBOSE | re.DOTALL,
)
_LONE_RETURN = re.compile(rf"({COMMENT}|{STRING}|{QUOTED})|\r(?!\n)", re.DOTALL)
_NAMES = re.compile(_NAME)
_CODE_POINT = re.compile(r"\\(\\|[0-9A-Fa-f]{4}|\+(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4})")
OPENERS = {"(": ")", "[": "]", "_{": "}"}


class Unfinished(ProgrammingError):
    """The text is right as far as it goes, and stops too soon."""


class Lexeme(NamedTuple):
    """`kind` is a group of `TOKEN`, or "end". A sign's `text` is its usual spelling."""

    kind: str
    text: str
    start: int
    end: int
    starts_line: bool = False

    @property
    def sign(self) -> str:
        return self.text if self.kind == "sign" else ""

    @property
    def word(self) -> str:
        return _upright(self.text).lower() if self.kind == "name" else ""


class Source:
    """The lexemes of `text[start:end]`. Their places are in the whole text."""

    def __init__(self, text: str, start: int = 0, end: int | None = None) -> None:
        if not isinstance(text, str):
            raise ProgrammingError(f"expected the text of a query, not a {type(text).__name__}")
        self.text, self._offset = text, start
        self.plain, self._origins = text[start:end], list[int]()
        if "\r" in self.plain:  # By itself it ends a line, unless it is in quotes.
            self.plain = _LONE_RETURN.sub(lambda found: found[1] or "\n", self.plain)
        if is_latex(self.plain):
            self.plain, self._origins = without_latex(self.plain)
        self.lexemes: list[Lexeme] = []
        #: For the position of each opening bracket, that of its closing one.
        self.closers: dict[int, int] = {}
        self.is_radb = False

    def span(self, start: int, end: int) -> Span:
        if self._origins:
            start, end = self._origins[start], self._origins[end]
        return Span(self.text, self._offset + start, self._offset + end)

    def at(self, lexeme: Lexeme) -> Span:
        return self.span(lexeme.start, lexeme.end)

    def cut(self) -> None:
        opened: list[int] = []
        starts_line = False
        for found in TOKEN.finditer(self.plain):
            if (kind := str(found.lastgroup)) == "space":
                starts_line = "\n" in found[0]
                continue
            for lexeme in self._checked(Lexeme(kind, found[kind], *found.span())):
                if lexeme.sign in OPENERS:
                    opened.append(len(self.lexemes))
                    if len(opened) > MAX_NESTING:
                        raise too_deep(self.at(lexeme))
                elif opened and lexeme.sign == OPENERS[self.lexemes[opened[-1]].text]:
                    self.closers[opened.pop()] = len(self.lexemes)
                self.lexemes.append(lexeme._replace(starts_line=starts_line))
                starts_line = False
        last = self.lexemes[-1].end if self.lexemes else 0
        self.lexemes.append(Lexeme("end", "", last, last))

    def _checked(self, lexeme: Lexeme) -> list[Lexeme]:
        kind, text, start, end, _ = lexeme
        if kind == "sign" and self.plain[start:end] == text + "{":  # As in `π{a, b}`.
            return [Lexeme(kind, _SIGNS[text], start, end - 1), Lexeme(kind, "_{", end - 1, end)]
        if kind == "sign":
            self.is_radb |= text == ":-"
            return [lexeme._replace(text=_SIGNS[text])]
        if kind == "unclosed":
            raise Unfinished(f"this {text} is never closed", at=self.at(lexeme))
        if kind == "unknown":
            name = unicodedata.name(text, f"U+{ord(text):04X}").lower()
            raise ProgrammingError(f"{text!r} ({name}) is not a symbol here", at=self.at(lexeme))
        if kind != "command":
            return [lexeme]
        if text[1:] in RADB:
            self.is_radb = True
            return [lexeme._replace(kind="sign")]
        if text[1:] in RADB_COMMANDS:
            message = f"{text} is a command of radb's own program, and not a query"
            raise NotSupportedError(message, RADB_COMMANDS[text[1:]], self.at(lexeme))
        if self.is_radb or self.plain.startswith("_{", end):
            raise unknown_name("operator", text, ["\\" + x for x in RADB]).locate(self.at(lexeme))
        return [Lexeme("sign", "\\", start, start + 1), Lexeme("name", text[1:], start + 1, end)]


def too_deep(at: Span) -> ProgrammingError:
    message = f"algebra may be nested at most {MAX_NESTING} levels deep"
    return ProgrammingError(message, "name a part with an assignment", at)


def unquoted(text: str) -> str:
    """What a name or a string says, without its quotes and escapes."""

    def character(escape: re.Match[str]) -> str:
        return "\\" if escape[1] == "\\" else chr(int(escape[1], 16))

    if text.startswith("U&"):
        return _CODE_POINT.sub(character, unquoted(text[2:]))
    if text[0] in "'\"":
        return text[1:-1].replace(text[0] * 2, text[0])
    return text[1:-1] if text[0] in "‘’“”„" else _upright(text)


def _upright(text: str) -> str:
    return _STYLED_LETTER.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), text)


def quoted(text: str, quote: str) -> str:
    """In quotes. What cannot be seen, or LaTeX would swallow, is written as SQL's `U&'\\000A'`."""
    body = text.replace(quote, quote * 2)
    if text.isprintable():
        return quote + body + quote
    codes = (
        x.replace("\\", "\\\\")
        if x.isprintable()
        else f"\\{ord(x):04X}"
        if ord(x) < 1 << 16
        else f"\\+{ord(x):06X}"
        for x in body
    )
    return f"U&{quote}{''.join(codes)}{quote}"


def path_of(text: str) -> list[str]:
    """The names in `hr."pay roll".amount`."""
    return list(map(unquoted, _NAMES.findall(text)))
