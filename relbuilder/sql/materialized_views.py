"""CREATE, REFRESH and DROP MATERIALIZED VIEW. A view keeps its text, so they are read as tokens."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from relbuilder.sql import tokens
from relbuilder.sql.source import Source
from relbuilder.sql.tokens import Group, Item, T, phrase_at, word
from rex.errors import NotSupportedError, ProgrammingError

if TYPE_CHECKING:
    from relbuilder.materialized import Materializations

#: It is given the views, and a function that gives the value of a constant expression.
Action = Callable[["Materializations", Callable[[str], Any]], object]

_VERBS = ("CREATE OR REPLACE", "CREATE", "REFRESH", "DROP")


def action_of(source: Source, items: list[Item]) -> Action | None:
    """None for any other statement."""
    if "MATERIALIZED" not in map(word, items[1:4]):
        return None
    header = _Header(source, items)
    verb = next((verb for verb in _VERBS if header.takes(f"{verb} MATERIALIZED VIEW")), None)
    if verb is None:
        return None
    is_optional = header.takes("IF EXISTS" if verb == "DROP" else "IF NOT EXISTS")
    header.takes("CONCURRENTLY")  # Readers are never blocked by a refresh in another process.
    path = header.path()
    if verb.startswith("CREATE"):
        return _creation(header, path, is_optional, replace=verb != "CREATE")
    header.takes("WITH DATA" if verb == "REFRESH" else "RESTRICT")
    if header.rest:
        raise header.error("expected the end of the statement")
    if verb == "REFRESH":
        return lambda views, _: views.refresh(path)
    return lambda views, _: views.drop(path) if views.has(path) or not is_optional else None


def _creation(header: _Header, path: list[str], is_optional: bool, replace: bool) -> Action:
    listed = header.group()
    columns = [header.name(*part) for part in tokens.split(listed, T.COMMA)] if listed else []
    staleness = _staleness(header) if header.takes("WITH") else None
    if not header.takes("AS") or not header.rest:
        raise header.error("expected AS and a query")
    query, with_data = header.rest, True
    for ending, has_data in (("WITH DATA", True), ("WITH NO DATA", False)):
        length = len(ending.split())
        if len(query) > length and phrase_at(query, len(query) - length, ending):
            query, with_data = query[:-length], has_data

    def create(views: Materializations, value_of: Callable[[str], Any]) -> None:
        if is_optional and views.has(path):
            return
        limit = value_of(staleness) if staleness else None
        if staleness and not isinstance(limit, datetime.timedelta):
            raise ProgrammingError(
                "max_staleness is a length of time", "write INTERVAL '10' MINUTE"
            )
        views.create(
            path,
            header.text(query),
            columns=columns,
            max_staleness=limit,
            replace=replace,
            with_data=with_data,
        )

    return create


def _staleness(header: _Header) -> str:
    option = header.group() or []
    if len(option) < 3 or word(option[0]) != "MAX_STALENESS" or option[1].token_type is not T.EQ:
        hint = "write WITH (max_staleness = INTERVAL '10' MINUTE)"
        raise NotSupportedError("a materialized view has only the option max_staleness", hint)
    value = header.text(option[2:])
    return f"INTERVAL {value}" if option[2].token_type is T.STRING else value


class _Header:
    def __init__(self, source: Source, items: list[Item]) -> None:
        self._source, self.rest, self._last = source, items, items[-1]

    def takes(self, phrase: str) -> bool:
        is_there = phrase_at(self.rest, 0, phrase)
        self.rest = self.rest[len(phrase.split()) * is_there :]
        return is_there

    def group(self) -> list[Item] | None:
        if not self.rest or not isinstance(first := self.rest[0], Group):
            return None
        self.rest = self.rest[1:]
        return first.items

    def name(self, *items: Item) -> str:
        if len(items) == 1 and not isinstance(item := items[0], Group):
            if item.token_type is T.IDENTIFIER:
                return item.text
            if (text := self.text([item])).isidentifier():
                return self._source.dialect.fold(text)
        raise self.error("expected a name", *items)

    def path(self) -> list[str]:
        parts, self.rest = [self.name(*self.rest[:1])], self.rest[1:]
        while self.rest and self.rest[0].token_type is T.DOT:
            parts.append(self.name(*self.rest[1:2]))
            self.rest = self.rest[2:]
        return parts

    def text(self, items: list[Item]) -> str:
        return self._source.text[items[0].start : items[-1].end + 1]

    def error(self, message: str, *near: Item) -> ProgrammingError:
        at = tokens.span(self._source.text, (*near, *self.rest, self._last)[0])
        return ProgrammingError(f"syntax error: {message}", at=at)
