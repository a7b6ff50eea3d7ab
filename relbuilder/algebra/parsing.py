"""Text as a tree of `grammar.lark`.

RelaX puts nothing between an operator's arguments and its operand, so `π year (R)` is a column
and a relation, and `π year(d) → y R` a call. No word is reserved, either. So each lexeme is given
its role here, from what the parser has room for and from what follows, before lark sees it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from relbuilder.algebra.symbols import INFIX, PHRASES, PREFIX
from relbuilder.algebra.tokens import (
    MAX_NESTING,
    OPENERS,
    Lexeme,
    Source,
    Unfinished,
    path_of,
    too_deep,
)
from rex.errors import ProgrammingError

Syntax = Tree[Token]

EXTENSIONS = ("limit", "unnest", "lateral", "sample", "apply", "snapshot", "stream", "match")
PREFIXES = {*(x.symbol for x in PREFIX), "μ", *EXTENSIONS}
PREFIXES |= {r"\select", r"\project", r"\rename", r"\aggr"}
INFIXES = {*(x.symbol for x in INFIX), "mark join", "asof join", "left asof join", "\\"}
INFIXES |= {r"\join", r"\cross", r"\union", r"\diff", r"\intersect"}
ASSIGNS = ("=", ":=", "←", ":-")
_CONTINUES = {*"→←,:=≠<≤>≥+*%∧∨⊕", "||", "like", "ilike", "regexp", "not like", "in", "not in"}
_CONTINUES |= {"between", "is null", "is not null", "as", "asc", "desc", "then", "else", "end"}
_CONTINUES |= {"when", "over", "filter", "within group", "within distinct", "ignore nulls"}
_ALSO = {"-": "−", "\\": "−", "/": "÷", "×": "*", "*": "STAR"}
_ALSO |= {r"\select": "σ", r"\project": "π", r"\join": "⋈", r"\union": "∪"}
_TYPED = ("date", "time", "timestamp", "interval", "x")
_LONGEST_PHRASE = 4


@functools.cache
def _parser() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, start="script", parser="lalr", lexer="basic", propagate_positions=True)


@functools.cache
def _terminals() -> dict[str, str]:
    return {each.pattern.value: each.name for each in _parser().terminals}


def is_keyword(word: str) -> bool:
    return word.lower() in PHRASES or word.lower() in _terminals()


@functools.cache
def phrase_words() -> set[str]:
    """The words of the keywords that have several."""
    return {word for phrase in _terminals() if " " in phrase for word in phrase.split()}


def phrase_at(lexemes: Sequence[Lexeme], at: int) -> tuple[str, int]:
    """The sign or the longest keyword that starts there, and its number of lexemes."""
    if lexemes[at].kind != "name":
        return lexemes[at].sign, 1
    words = [x.word or "?" for x in lexemes[at : at + _LONGEST_PHRASE]]
    for count in range(len(words), 0, -1):
        if is_keyword(phrase := " ".join(words[:count])):
            return PHRASES.get(phrase, phrase), count
    return "×" * (lexemes[at].text in ("x", "X")), 1


def parse(
    source: Source, is_relation: Callable[[list[str]], bool], is_function: Callable[[str], bool]
) -> Syntax:
    source.cut()
    return _Feeder(source, is_relation, is_function).tree()


class _Feeder:
    def __init__(
        self,
        source: Source,
        is_relation: Callable[[list[str]], bool],
        is_function: Callable[[str], bool],
    ) -> None:
        self._source, self._lexemes = source, source.lexemes
        self._is_table, self._is_function = (
            functools.cache(lambda x: is_relation(path_of(x))),
            is_function,
        )
        self._parser: Any = _parser().parse_interactive("")
        self._assigned: set[str] = set()
        #: For each open bracket, whether it holds scalars.
        self._holds_scalars = [False]
        #: Where the last list in parentheses ends.
        self._list_end = -1
        #: The role of the last token, and of the last prefix operator or `;`.
        self._last = self._operator = ""

    def tree(self) -> Syntax:
        at = 0
        while True:
            lexeme = self._lexemes[at]
            role, count = self._role(at)
            last = self._lexemes[at + count - 1]
            text = role if role in _terminals() else self._source.plain[lexeme.start : last.end]
            if lexeme.sign == "←" and role == "<":  # As in `a<-1`.
                self._feed("<", "<", lexeme, last)
                role = text = "-"
            tree = self._feed(role, text, lexeme, last)
            if lexeme.kind == "end":
                return tree
            if lexeme.sign in OPENERS:
                self._holds_scalars.append(role != "_BEGIN")
            elif lexeme.sign in OPENERS.values():
                self._holds_scalars.pop()
            elif role == "ASSIGNED" or self._last == "μ":
                self._assigned.add(text.casefold())
            at, self._last = at + count, role
            self._operator = role if role in PREFIXES or role == ";" else self._operator

    def _feed(self, role: str, text: str, first: Lexeme, last: Lexeme) -> Syntax:
        if len(self._parser.parser_state.state_stack) > 8 * MAX_NESTING:
            raise too_deep(self._source.at(first))
        token = Token(_terminals().get(role, role), text, first.start, end_pos=last.end)
        try:
            return self._parser.feed_token(token)  # type: ignore[no-any-return]
        except UnexpectedToken:
            raise self._unexpected(first) from None

    def _fits(self, role: str) -> bool:
        return _terminals().get(role, role) in self._parser.choices()

    def _next(self, at: int) -> Lexeme:
        return self._lexemes[min(at + 1, len(self._lexemes) - 1)]

    def _role(self, at: int) -> tuple[str, int]:
        """The terminal that starts there, and its number of lexemes."""
        lexeme = self._lexemes[at]
        if lexeme.kind == "name":
            return ("TYPE", self._type_length(at)) if self._fits("TYPE") else self._word_role(at)
        if lexeme.kind != "sign":
            return "$END" if lexeme.kind == "end" else lexeme.kind.upper(), 1
        sign = lexeme.sign
        if sign == "(" and self._last in ("π", "τ", "γ") and self._is_list(at):
            self._list_end = self._source.closers[at]
            return "[", 1
        if at == self._list_end:
            return "]", 1
        if sign == "(" and self._fits("_BEGIN") and self._last != "FUNCTION":
            return "(" if self._fits("(") and not self._is_operand(at) else "_BEGIN", 1
        if sign == "||" and self._source.is_radb:
            return "CONCAT", 1
        if sign == "←" and not self._fits(sign) and lexeme.end - lexeme.start == 2:
            return "<", 1
        return sign if self._fits(sign) else _ALSO.get(sign, sign), 1

    def _is_list(self, at: int) -> bool:
        """Whether the parenthesis there holds an operator's arguments, as in `π(a, b)(R)`."""
        closers, inside = self._source.closers, at + 1
        while inside < closers.get(at, at):
            if self._lexemes[inside].sign in (",", ";", "→"):
                return True
            inside = closers.get(inside, inside) + 1
        return False

    def _word_role(self, at: int) -> tuple[str, int]:
        lexeme, following = self._lexemes[at], self._next(at)
        if following.sign in ASSIGNS and self._fits("ASSIGNED"):
            return "ASSIGNED", 1
        if following.sign == "←" and self._fits("TARGET"):
            return "TARGET", 1
        phrase, count = phrase_at(self._lexemes, at)
        if lexeme.text == "U" and self._fits("∪") and not self._is_relation(lexeme):
            return "∪", 1
        if phrase and self._fits(phrase) and self._is_meant(phrase, at + count - 1):
            return phrase, count
        if following.kind == "string" and lexeme.word in _TYPED and self._fits("TYPED"):
            return "TYPED", 1
        if following.sign == "(" and self._fits("FUNCTION") and self._is_call(at):
            return "FUNCTION", 1
        if self._fits("RELATION") and not (self._fits("NAME") and self._is_column(at)):
            return "RELATION", 1
        return "NAME", 1

    def _is_meant(self, keyword: str, at: int) -> bool:
        """Whether a word is that keyword, and not a name that is spelled like it."""
        following = self._next(at)
        if keyword in ("cast", "try_cast", "typed", "filter", "over", "in"):
            return following.sign == "("
        if keyword in PREFIXES:
            is_known = self._is_relation(self._lexemes[at])
            if is_known and following.starts_line:
                return False
            if (is_known or following.kind in ("sign", "end")) and self._ends_relation(at + 1):
                return False
            if following.sign == "(":
                return self._next(at + 1).sign != ")"
            return following.sign == "*" or following.sign not in _CONTINUES
        is_statement = self._lexemes[at].starts_line and self._is_relation(self._lexemes[at])
        return keyword not in INFIXES or not (following.kind == "end" or is_statement)

    def _is_relation(self, lexeme: Lexeme) -> bool:
        return lexeme.kind == "name" and (
            lexeme.text.casefold() in self._assigned or self._is_table(lexeme.text)
        )

    def _ends_relation(self, at: int) -> bool:
        lexeme, following = self._lexemes[at], self._next(at)
        if lexeme.kind == "end" or lexeme.sign == ")":
            return True
        if lexeme.sign == ";":
            return following.kind == "end"
        if lexeme.kind == "name" and following.sign in ASSIGNS:
            return lexeme.starts_line or following.sign != "=" or self._lexemes[at - 1].sign == ")"
        phrase, count = phrase_at(self._lexemes, at)
        if phrase not in INFIXES or lexeme.kind == "sign":
            return phrase in INFIXES
        following = self._next(at + count - 1)
        return following.kind != "end" and following.sign in ("", "(", "_{", *PREFIXES)

    def _continues(self, at: int) -> bool:
        """Whether only a scalar can stand before this place."""
        return phrase_at(self._lexemes, at)[0] in _CONTINUES

    def _is_column(self, at: int) -> bool:
        """After a join's symbol, whether a name starts a condition and is not the operand."""
        following = self._next(at)
        if self._continues(at + 1):
            return True
        if self._is_relation(self._lexemes[at]) or self._ends_relation(at + 1):
            return False
        if following.sign in ("-", "/"):
            return not self._is_relation(self._next(at + 1))
        return following.sign != ";" and (not following.starts_line or following.sign == "(")

    def _is_call(self, at: int) -> bool:
        name, bracket = self._lexemes[at], self._next(at)
        if self._holds_scalars[-1]:
            return True
        touches = name.end == bracket.start
        closer = self._source.closers.get(at + 1)
        if closer and self._continues(closer + 1):
            return True
        if closer and touches and self._operator == "γ" and self._next(closer).sign == ";":
            return self._is_function(name.text)
        if not touches and (not self._is_function(name.text) or self._starts_relation(at + 1)):
            return False
        if not self._is_function(name.text) and self._last != "ρ" and self._starts_relation(at + 1):
            return False
        return not self._is_operand(at + 1)

    def _starts_relation(self, at: int) -> bool:
        while self._lexemes[at].sign == "(":
            at += 1
        first, (phrase, _) = self._lexemes[at], phrase_at(self._lexemes, at)
        if phrase in PREFIXES and (first.sign or self._is_meant(phrase, at)):
            return True
        return first.kind == "table" or (self._is_relation(first) and not self._continues(at + 1))

    def _is_operand(self, at: int) -> bool:
        """Whether the parenthesis there holds a relation, where a scalar could stand too."""
        closer = self._source.closers.get(at)
        if closer is None:
            return self._starts_relation(at)
        if self._ends_relation(closer + 1):
            return True
        following = self._next(closer)
        if self._continues(closer + 1) or not self._starts_relation(at):
            return False
        if self._lexemes[at - 1].kind == "name" and self._is_function(self._lexemes[at - 1].text):
            return following.starts_line or not self._is_relation(self._next(at))
        return closer > at + 2 or following.starts_line or following.sign in ("-", "/", ";")

    def _type_length(self, at: int) -> int:
        end = at
        while self._lexemes[end].kind != "end" and self._lexemes[end].sign != ")":
            if end > at and self._lexemes[end].word == "truncate":
                break
            end = self._source.closers.get(end, end) + 1
        return end - at

    def _unexpected(self, lexeme: Lexeme) -> ProgrammingError:
        accepted = self._parser.accepts()
        roles = {
            "NAME": "a column",
            "RELATION": "a relation",
            "NUMBER": "a value",
            "TYPE": "a type",
        }
        wanted = [text for role, text in roles.items() if role in accepted]
        if "$END" in accepted and (not wanted or _terminals()["∪"] in accepted):
            wanted = ["an operator such as ⋈ or ∪", "the end"]
        signs = [x for x in (")", "}", "]", "then", "end", "→") if _terminals()[x] in accepted]
        hint = " or ".join(
            wanted + signs or [x for x, name in _terminals().items() if name in accepted][:6]
        )
        at, hint = self._source.at(lexeme), hint and f"expected {hint}"
        if lexeme.kind == "end":
            return Unfinished("the expression is not complete", hint, at)
        if lexeme.sign == "γ" and self._last == "RELATION":
            hint = "the keys come after it, as in γ a; count(*) → n (R)"
        if self._lexemes[0].word == "select":
            hint = "for SQL use plan() or execute(); in algebra, write σ or sigma"
        return ProgrammingError(
            f"unexpected {self._source.plain[lexeme.start : lexeme.end][:40]}", hint, at
        )
