"""sqlglot's tokens, grouped by their brackets and split into statements."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import TokenError
from sqlglot.dialects.dialect import Dialect as Grammar
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from relbuilder.dialects import Dialect
from rex.errors import ProgrammingError, Span

T = TokenType
#: sqlglot's compiled parser has no recursion limit of its own, and would crash the process.
MAX_NESTING = 128

_CLOSERS = {T.L_PAREN: T.R_PAREN, T.L_BRACKET: T.R_BRACKET, T.L_BRACE: T.R_BRACE}
_QUOTED = {T.STRING, T.IDENTIFIER, T.NATIONAL_STRING, T.RAW_STRING, T.BYTE_STRING, T.HEREDOC_STRING}
_PREFIXES = {T.DASH, T.PLUS, T.TILDE, T.NOT, T.INTERVAL, T.ANY, T.PARAMETER, T.COLON}
_CHAINED = {T.NOT, T.ARROW, T.FARROW, T.COLON_EQ, T.WITH, T.SELECT, T.FROM}
_EXPONENT_AND_SIGN = re.compile(r"[eE]\d+[-+]")
_MAX_PHRASE = 2000
_PHRASE_ENDS = {
    *(T.AND, T.OR, T.COMMA, T.WHEN, T.UNION, T.INTERSECT, T.EXCEPT, T.JOIN, T.SEMICOLON),
    *(T.PLUS, T.DASH, T.STAR, T.SLASH, T.MOD, T.DPIPE, T.AMP, T.PIPE, T.CARET, T.XOR),
}
_CHAIN_ENDS = {T.AND, T.OR, T.COMMA, T.WHEN, T.UNION, T.INTERSECT, T.EXCEPT}
#: The tokens that bear on how deep the parser recurses.
_STRUCTURAL = {*_CLOSERS, *_CLOSERS.values(), *_PREFIXES, *_CHAINED, *_CHAIN_ENDS}
_STRUCTURAL |= {T.HINT, T.CASE, T.END, T.JOIN, T.ON, T.USING, T.SEMICOLON}


class Group(NamedTuple):
    """What stands between a pair of brackets."""

    open: Token
    items: list[Item]
    close: Token

    @property
    def token_type(self) -> TokenType:
        return self.open.token_type

    @property
    def start(self) -> int:
        return self.open.start

    @property
    def end(self) -> int:
        return self.close.end


Item = Token | Group


class Reader(NamedTuple):
    """The parts of sqlglot that read one dialect."""

    grammar: Grammar
    tokenizer: type[Tokenizer]
    parser: type[Parser]


@functools.cache
def reader(dialect: Dialect) -> Reader:
    grammar = Grammar.get_or_raise(dialect.sqlglot_name)
    # EXPLAIN would otherwise swallow its statement as one string.
    changes: dict[str, object] = {"COMMANDS": set()}
    parser: type[Parser] = grammar.parser_class
    if not dialect.sqlglot_name:
        # The base parser reads `a = b IS NULL` as `a = (b IS NULL)`. This one does not.
        from sqlglot.parsers.postgres import PostgresParser

        parser = PostgresParser
        grammar.NULL_ORDERING = "nulls_are_large"
        grammar.NUMBERS_CAN_BE_UNDERSCORE_SEPARATED = True
        changes |= {"HEX_STRINGS": [("x'", "'"), ("X'", "'")], "IDENTIFIERS": ['"', "`"]}
    if dialect.brackets_quote:
        changes["IDENTIFIERS"] = ['"', ("[", "]")]
    return Reader(grammar, type("Tokenizer", (grammar.tokenizer_class,), changes), parser)


def statements(text: str, dialect: Dialect) -> Iterator[list[Item]]:
    """The items of each statement that has any."""
    grammar, tokenizer, _ = reader(dialect)
    scanner = tokenizer(grammar)
    try:
        tokens = _scanned(scanner, text)
    except TokenError as error:
        done = scanner.tokens[-1].end + 1 if scanner.tokens else 0
        start = len(text) - len(text[done:].lstrip())
        hint = "is a quote or a comment left open?"
        raise ProgrammingError("cannot read this", hint, Span(text, start, start + 1)) from error
    if len(tokens) > _MAX_PHRASE:
        _refuse_long_phrases(tokens, text)
    items = _grouped(tokens, text)
    return filter(None, split(items, T.SEMICOLON) if ";" in text else [items])


def _scanned(scanner: Tokenizer, text: str) -> list[Token]:
    """sqlglot reads `1e3+1` as one number, so such a sign is read as a `*`, and then put back."""
    tokens, signs = scanner.tokenize(text), set[int]()
    while _EXPONENT_AND_SIGN.search(text) and (
        found := {
            match.end() - 1
            for x in tokens
            if x.token_type is T.NUMBER
            and (match := _EXPONENT_AND_SIGN.search(text, x.start, x.end + 1))
        }
    ):
        signs |= found
        tokens = scanner.tokenize("".join("*" if i in signs else c for i, c in enumerate(text)))
    for x in tokens if signs else ():
        if x.start in signs:
            x.text = text[x.start]
            x.token_type = T.PLUS if x.text == "+" else T.DASH
    return tokens


def _refuse_long_phrases(tokens: list[Token], text: str) -> None:
    """The parser also recurses on some words in a row, as ARRAY ARRAY or OVER () OVER ().

    So those since the last separator are counted, from the count at the bracket around them.
    """
    count, around = 0, [0]
    for token in tokens:
        kind = token.token_type
        count = around[-1] if kind in _PHRASE_ENDS else count + 1
        if kind in _CLOSERS:
            around.append(count)
        elif kind in _CLOSERS.values() and len(around) > 1:
            count = around.pop()
        if count > _MAX_PHRASE:
            raise too_deep(span(text, token))


def _grouped(tokens: list[Token], text: str) -> list[Item]:
    items: list[Item] = []
    outer: list[tuple[Token, list[Item], int]] = []
    # Besides brackets, the parser recurses on CASE, on prefixes, and on a JOIN that awaits its ON.
    depth = chain = prefixes = joins = 0
    previous = None
    for token in tokens:
        kind = token.token_type
        if token.comments:
            token.comments = []  # sqlglot obeys some comments.
        if kind not in _STRUCTURAL:
            items.append(token)
            prefixes, previous = 0, kind
            continue
        prefixes = prefixes + 1 if kind in _PREFIXES else 0
        chain = 0 if kind in _CHAIN_ENDS else chain + (kind in _CHAINED)
        if kind in _CLOSERS:
            outer.append((token, items, depth))
            items, depth, chain = [], depth + 1 + max(chain - 3, 0), 0
        elif outer and kind is _CLOSERS[outer[-1][0].token_type]:
            opener, around, depth = outer.pop()
            around.append(Group(opener, items, token))
            items, chain = around, 0
        elif kind in _CHAIN_ENDS:
            items.append(token)
        elif kind in _CLOSERS.values():
            raise ProgrammingError(f"this {token.text} closes nothing", at=span(text, token))
        elif kind is not T.HINT:
            items.append(token)
            if kind is T.CASE or kind is T.END:
                depth += 1 if kind is T.CASE else -(depth > len(outer))
            elif kind is T.JOIN and previous not in (T.CROSS, T.NATURAL):
                joins += 1
            elif kind in (T.ON, T.USING, T.SEMICOLON):
                joins, chain = (0, 0) if kind is T.SEMICOLON else (max(joins - 1, 0), 0)
        if max(depth, prefixes, chain, joins) > MAX_NESTING:
            raise too_deep(span(text, token))
        previous = kind
    if outer:
        opener = outer[-1][0]
        raise ProgrammingError(f"this {opener.text} is never closed", at=span(text, opener))
    return items


def too_deep(at: Span | None = None) -> ProgrammingError:
    hint = "name the inner parts in a WITH clause"
    return ProgrammingError(f"SQL may be nested at most {MAX_NESTING} levels deep", hint, at)


def span(text: str, item: Item) -> Span:
    return Span(text, item.start, item.end + 1)


def word(item: Item | None) -> str:
    """A keyword, an operator or an unquoted name, in upper case; else the empty string."""
    if not isinstance(item, Token) or item.token_type in _QUOTED:
        return ""
    return item.text.upper()


def at(items: Sequence[Item], position: int) -> Item | None:
    return items[position] if 0 <= position < len(items) else None


def kind_at(items: Sequence[Item], position: int) -> TokenType | None:
    return items[position].token_type if 0 <= position < len(items) else None


def parenthesized(items: Sequence[Item], position: int) -> Group | None:
    item = at(items, position)
    return item if isinstance(item, Group) and item.token_type is T.L_PAREN else None


def phrase_at(items: Sequence[Item], position: int, phrase: str) -> bool:
    wanted = phrase.split()
    return position >= 0 and [*map(word, items[position : position + len(wanted)])] == wanted


def split(items: Iterable[Item], separator: TokenType = T.COMMA) -> list[list[Item]]:
    parts: list[list[Item]] = [[]]
    for item in items:
        if item.token_type is separator:
            parts.append([])
        else:
            parts[-1].append(item)
    return parts


def clauses(items: Iterable[Item], keywords: Iterable[str]) -> dict[str, list[Item]]:
    """What follows each of the keywords that occur. What comes before them all has the key ""."""
    keywords, found = set(keywords), dict[str, list[Item]]()
    current = found[""] = []
    previous = ""
    for item in items:
        keyword = word(item)
        if keyword in keywords and keyword not in found and previous not in (".", "DISTINCT"):
            current = found[keyword] = []
        else:
            current.append(item)
        previous = keyword
    return found


def token(kind: TokenType, text: str, place: Item) -> Token:
    """A token that was not written, and is reported at `place`."""
    return Token(kind, text, 1, 1, place.start, place.end)


def group(parts: Iterable[Sequence[Item]], place: Item, brackets: str = "()") -> Group:
    """The parts in brackets, with commas between them."""
    items = [item for part in parts for item in (token(T.COMMA, ",", place), *part)][1:]
    opener = T.L_PAREN if brackets == "()" else T.L_BRACKET
    return Group(
        token(opener, brackets[0], place), items, token(_CLOSERS[opener], brackets[1], place)
    )


def words_of(items: Iterable[Item]) -> Iterator[str]:
    """The items as `relbuilder.type_names` reads them."""
    for item in items:
        if isinstance(item, Group):
            yield from (item.open.text, *words_of(item.items), item.close.text)
        elif item.token_type in _QUOTED:
            yield '"' + item.text.replace('"', '""') + '"'
        else:
            yield from re.findall(r"[\w$]+|\S", item.text)
