"""The names that algebra has assigned in earlier entries, which later ones may use."""

from __future__ import annotations

import re

#: It starts a line, since a definition may end with a comment.
SEPARATOR = "\n;"
_ASSIGNED = re.compile(r"(?<![^\r\n])[ \t]*(\w+)\s*(?::-|:?=|←|<-)")
_DIRECTIVE = re.compile(r"(use\s+\w+)\s*;?", re.IGNORECASE)
_WORD = re.compile(r"(?![σπργτδ])\w+")


def is_definition(text: str) -> bool:
    """Whether algebra that has no mistake ends with an assignment, and not with a query."""
    from relbuilder.algebra import is_complete

    return bool(_ASSIGNED.match(text)) and not is_complete(text)


class Definitions:
    """They are kept as text, so that like a view they follow their tables.

    >>> kept = Definitions()
    >>> for text in ("A = R", "B = σ x > 1 (A)", "C = S"):
    ...     kept.add(text)
    >>> print(kept.before("π x (B)"))
    A = R
    ;B = σ x > 1 (A)
    ;π x (B)
    """

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return list(self._texts)

    def add(self, text: str) -> None:
        self._texts |= dict.fromkeys(_ASSIGNED.findall(text), text)

    def before(self, query: str) -> str:
        """The query, after the definitions that it needs and does not give itself."""
        unused = {name.casefold(): text for name, text in self._texts.items()}
        needed = [query]
        for text in needed:
            for name in _ASSIGNED.findall(text):
                unused.pop(name.casefold(), None)
            found = (unused.pop(word.casefold(), None) for word in _WORD.findall(text))
            needed += [each for each in dict.fromkeys(found) if each and each not in needed]
        if needed[1:] and (directive := _DIRECTIVE.match(query)):
            needed = [query[directive.end() :], *needed[1:], directive[1]]
        return SEPARATOR.join(reversed(needed))
