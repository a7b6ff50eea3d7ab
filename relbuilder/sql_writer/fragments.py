"""Pieces of scalar SQL, each of which knows when it needs parentheses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from rex.types import RelDataType

# How tightly operators bind. Dialects disagree on the rest, which are therefore LOOSEST.
LOOSEST, OR, AND, NOT, COMPARISON, OTHER, SUM, PRODUCT, SIGN, ATOM = range(10)

#: Surrounds what is filled in last. No name or constant is written with this character.
MARK = "\0"
#: A line break in a name or a constant, which must not be indented as those of the layout are.
LINE_BREAK = f"{MARK}n{MARK}"
_LONG_CHOICE = 160


class Sql(NamedTuple):
    """A scalar expression. It is final text, so that no generator can reinterpret it."""

    text: str
    precedence: int = ATOM
    #: The most times that the text of any one part has been repeated in it.
    copies: int = 1

    def within(self, precedence: int) -> str:
        """Its text, for a place that needs it to bind at least so tightly."""
        return self.text if self.precedence >= precedence else f"({self.text})"


class Ordering(NamedTuple):
    key: Sql
    type: RelDataType
    descending: bool
    nulls_first: bool


def connected(word: str, terms: Iterable[Sql]) -> Sql:
    """The AND or the OR of one or more terms."""
    terms = list(terms)
    if len(terms) == 1:
        return terms[0]
    precedence = AND if word == "AND" else OR
    # An AND within an OR needs no brackets, but a reader does.
    parts = [term.within(AND if word == "AND" else NOT) for term in terms]
    is_long = word == "OR" and sum(map(len, parts)) > _LONG_CHOICE
    text = ("\n  OR " if is_long else f" {word} ").join(parts)
    return Sql(text, precedence, max([term.copies for term in terms]))


def case(arms: Iterable[tuple[Sql, Sql]], otherwise: Sql) -> Sql:
    arms = list(arms)
    if not arms:
        return otherwise
    whens = " ".join([f"WHEN {test.text} THEN {value.text}" for test, value in arms])
    copies = max(otherwise.copies, *(part.copies for arm in arms for part in arm))
    rest = "" if otherwise.text == "NULL" else f" ELSE {otherwise.text}"
    return Sql(f"CASE {whens}{rest} END", ATOM, copies)


def listed(parts: Iterable[Sql]) -> str:
    return ", ".join([part.text for part in parts])


TRUE, FALSE, NULL = Sql("TRUE"), Sql("FALSE"), Sql("NULL")
