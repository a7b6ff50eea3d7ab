"""What a transaction has done to names, so that it can be undone."""

from __future__ import annotations

from collections.abc import Callable, MutableMapping
from typing import Any, TypeVar

from relbuilder.catalog.schemas import Schema

T = TypeVar("T")
Names = MutableMapping[str, Any]


class Journal:
    def __init__(self) -> None:
        #: Each name that has changed, where it is, and what it meant before.
        self._changes: list[tuple[Names, str, Any]] = []
        #: The sources in which tables have been made or dropped since the last commit.
        self.altered = set[Schema]()

    def record(self, entries: Names, name: str, old: Any) -> None:
        self._changes.append((entries, name, old))

    def make_final(self, entries: Names, name: str) -> None:
        self._changes = [x for x in self._changes if x[0] is not entries or x[1] != name]

    def level(self, work: Callable[[], T]) -> T:
        """Within `work`, `undo` reaches only the changes that it has made."""
        earlier, self._changes = self._changes, []
        try:
            return work()
        finally:
            self._changes = earlier + self._changes

    def commit(self) -> None:
        while self.altered:
            self.altered.pop().changed()
        self._changes = []

    def undo(self) -> None:
        for entries, name, old in reversed(self._changes):
            entries.pop(name, None)
            entries.update({} if old is None else {name: old})
        self._changes = []
        for schema in self.altered:
            schema.changed()
