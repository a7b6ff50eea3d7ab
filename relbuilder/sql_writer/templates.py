"""The `sql=` templates of the function table, and how operands are put into them.

A template is never turned into a sqlglot expression: the generator would rewrite `log`, `//` and
many more as it sees fit. It is only read far enough to find its slots and its precedence.
"""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from relbuilder.sql_writer import fragments
from relbuilder.sql_writer.fragments import ATOM, COMPARISON, LOOSEST, SIGN, Sql
from rex.errors import NotSupportedError

#: Templates that repeat an operand multiply the text when nested. Past this they are declined.
MAX_COPIES = 256

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|\{(?:\d+|\*)\}|[\w$]+|::|:=|[-+*/%<>=!~^&|@#]+|\S"""
)
_SLOT = re.compile(r"\{(\d+|\*)\}")
_OPENERS, _CLOSERS = {"(", "[", "{", "CASE"}, {")", "]", "}", "END"}
# Tokens that end an operand, whatever is in it.
_DELIMITERS = {"", ",", ":=", "WHEN", "THEN", "ELSE", "AS", "BY", "WHERE", "DISTINCT"}
_PRECEDENCE = {
    "OR": fragments.OR,
    "AND": fragments.AND,
    "NOT": fragments.NOT,
    **dict.fromkeys(("=", "<>", "!=", "<", "<=", ">", ">=", "IS", "IN", "LIKE"), COMPARISON),
    "||": fragments.OTHER,
    **dict.fromkeys(("+", "-"), fragments.SUM),
    **dict.fromkeys(("*", "/", "//", "%"), fragments.PRODUCT),
}


class Slot(NamedTuple):
    """A place for the operand at `position`, or with None for all of them."""

    position: int | None
    precedence: int


class Template(NamedTuple):
    pieces: tuple[str | Slot, ...]
    precedence: int
    #: How many slots each position has.
    uses: collections.Counter[int | None]
    #: It uses TRY, which would also hide the errors of its operands.
    hides_errors: bool

    def repeats(self, position: int) -> int:
        return self.uses[position] + self.uses[None]

    def fill(self, operands: Sequence[Sql]) -> Sql:
        copies = max([x.copies * self.repeats(i) for i, x in enumerate(operands)], default=1)
        if copies > MAX_COPIES:
            raise NotSupportedError("this expression would be too long as SQL")
        texts = [
            piece
            if isinstance(piece, str)
            else fragments.listed(operands)
            if piece.position is None
            else operands[piece.position].within(piece.precedence)
            for piece in self.pieces
        ]
        if len(texts) == 3 and not texts[0] and not texts[2] and self.uses[0]:
            return Sql(texts[1], operands[0].precedence, copies)
        return Sql("".join(texts), self.precedence, copies)


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Template:
    """The template with that text.

    >>> parse("{0} * -{1}").fill([Sql("a + b", fragments.SUM), Sql("c")]).text
    '(a + b) * -c'
    """
    if "\0" in text.replace(fragments.LINE_BREAK, ""):
        raise NotSupportedError("SQL cannot hold the character NUL")
    matches = list(_TOKEN.finditer(text))
    tokens = ["", *(match[0].upper() for match in matches), ""]
    pieces: list[str | Slot] = []
    end = 0
    for i, match in enumerate(matches, 1):
        if slot := _SLOT.fullmatch(match[0]):
            position = None if slot[1] == "*" else int(slot[1])
            before = text[end : match.start()]
            # Two minus signs in a row would begin a comment.
            pieces += [before, Slot(position, ATOM if before[-1:] == "-" else _needed(tokens, i))]
            end = match.end()
    uses = collections.Counter(piece.position for piece in pieces if isinstance(piece, Slot))
    return Template((*pieces, text[end:]), _precedence(tokens), uses, "TRY" in tokens)


def _is_sign(tokens: Sequence[str], i: int) -> bool:
    before = tokens[i - 1]
    follows_no_operand = before in _PRECEDENCE or before in _DELIMITERS or before in _OPENERS
    return tokens[i] in ("+", "-") and follows_no_operand


def _needed(tokens: Sequence[str], i: int) -> int:
    """How tightly an operand must bind to stand at token `i`."""
    before, after = tokens[i - 1], tokens[i + 1]
    left = right = LOOSEST
    if before not in _DELIMITERS and before not in _OPENERS:
        is_bound = before == "AND" and "BETWEEN" in tokens
        known = before in _PRECEDENCE and not is_bound and not _is_sign(tokens, i - 1)
        left = _PRECEDENCE[before] + 1 if known else ATOM
    if after not in _DELIMITERS and after not in _CLOSERS:
        # Arithmetic groups to the left. Comparisons do not group, and NOT begins NOT IN here.
        right = _PRECEDENCE.get(after, ATOM)
        right = COMPARISON + 1 if right in (COMPARISON, fragments.NOT) else right
    return max(left, right)


def _precedence(tokens: Sequence[str]) -> int:
    """That of the loosest operator outside all brackets."""
    found, depth, operands = [ATOM], 0, 0
    for i, token in enumerate(tokens[1:-1], 1):
        if depth == 0 and token in _PRECEDENCE:
            found.append(SIGN if _is_sign(tokens, i) else _PRECEDENCE[token])
            operands = 0
        elif depth == 0 and token not in ("(", "["):
            # Two words in a row are an operator that is not listed, as is any other symbol.
            operands += 1
            is_test = COMPARISON in found and token in ("DISTINCT", "FROM")
            if is_test:
                operands = 0
            elif operands > 1 or not (token[0].isalnum() or token[0] in "_'\"{"):
                return LOOSEST
        depth += (token in _OPENERS) - (token in _CLOSERS)
    return min(found)


class Modifiers(NamedTuple):
    """What a plan adds to an aggregate call. Each is SQL text, or empty."""

    distinct: str = ""
    order: str = ""
    nulls: str = ""
    filter: str = ""
    over: str = ""
    within: str = ""


@functools.lru_cache(maxsize=1024)
def with_modifiers(text: str, modifiers: Modifiers, aggregates: frozenset[str]) -> str:
    """The template, with the modifiers on each call in it of one of the `aggregates`.

    >>> with_modifiers("sum({0}) / count(*)", Modifiers(over="()"), frozenset({"SUM", "COUNT"}))
    'sum({0}) OVER () / count(*) OVER ()'
    """
    matches = list(_TOKEN.finditer(text))
    tokens = [*(match[0].upper() for match in matches), "", ""]
    starts = [i for i, token in enumerate(tokens) if token in aggregates and tokens[i + 1] == "("]
    if not starts:
        raise NotSupportedError(f"{text} is not a call of an aggregate function")
    insertions: list[tuple[int, str]] = []
    for start in starts:
        last = _closer(tokens, start + 1)
        arguments = tokens[start + 2 : last]
        if modifiers.distinct and "DISTINCT" not in arguments:
            if not any(map(_SLOT.fullmatch, arguments)):
                raise NotSupportedError(f"{text} cannot take DISTINCT")
            insertions.append((matches[start + 1].end(), f"{modifiers.distinct} "))
        if modifiers.order and "ORDER" not in arguments and tokens[last + 1] != "WITHIN":
            insertions.append((matches[last].start(), f" ORDER BY {modifiers.order}"))
        if modifiers.nulls:
            insertions.append((matches[last].start(), f" {modifiers.nulls}"))
        if tokens[last + 1] == "WITHIN":
            last = _closer(tokens, last + 3)
        if modifiers.within:
            insertions.append((matches[last].end(), f" WITHIN DISTINCT ({modifiers.within})"))
        if tokens[last + 1] == "FILTER":
            where, last = last + 3, _closer(tokens, last + 2)
            if modifiers.filter:
                insertions.append((matches[where].end(), f" {modifiers.filter} AND ("))
                insertions.append((matches[last].start(), ")"))
        elif modifiers.filter:
            insertions.append((matches[last].end(), f" FILTER (WHERE {modifiers.filter})"))
        if modifiers.over:
            insertions.append((matches[last].end(), f" OVER {modifiers.over}"))
    insertions.sort(key=lambda insertion: insertion[0])
    for position, added in reversed(insertions):
        text = text[:position] + added + text[position:]
    return text


def _closer(tokens: Sequence[str], opener: int) -> int:
    depth = 0
    for i in range(opener, len(tokens)):
        depth += (tokens[i] in _OPENERS) - (tokens[i] in _CLOSERS)
        if depth == 0:
            return i
    raise ValueError(f"a bracket is not closed in {' '.join(tokens)}")
