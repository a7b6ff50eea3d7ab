"""The names of one kind in a schema: those that its source gives, and those added to them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any, TypeVar

from rex.errors import Error, NotSupportedError, OperationalError

T = TypeVar("T")
#: For each name, a function that makes its entry.
Makers = dict[str, Callable[[], T]]


def makers(given: Mapping[str, Any], make: Callable[[str, Any], T]) -> Makers[T]:
    """No value is taken from `given` until its entry is made."""

    def made(name: str) -> T:
        return make(name, given[name])

    return {name: functools.partial(made, name) for name in given}


class Entries(MutableMapping[str, T]):
    """The source's entries are made on first use, and cannot be removed."""

    def __init__(self, schema: str, listing: Callable[[], Makers[T]]) -> None:
        self._schema, self._listing = schema, listing
        self._added: dict[str, T] = {}
        self._makers: Makers[T] | None = None
        #: The source's entries that have been used.
        self.made: dict[str, T] = {}

    def forget(self) -> None:
        self._makers, self.made = None, {}

    def _given(self) -> Makers[T]:
        if self._makers is None:
            self._makers = self._asking(self._listing)
        return self._makers

    def _asking(self, question: Callable[[], Any]) -> Any:
        try:
            return question()
        except Error:
            raise
        except Exception as error:
            raise OperationalError(f'the schema "{self._schema}" failed with {error!r}') from error

    def is_added(self, name: str) -> bool:
        return name in self._added

    def __contains__(self, name: object) -> bool:
        return name in self._added or name in self._given()

    def __getitem__(self, name: str) -> T:
        if name in self._added:
            return self._added[name]
        if name not in self.made:
            self.made[name] = self._asking(self._given()[name])
        return self.made[name]

    def __setitem__(self, name: str, entry: T) -> None:
        self._added[name] = entry

    def __delitem__(self, name: str) -> None:
        if name not in self._added and name in self._given():
            problem = f'"{name}" comes from the source of the schema "{self._schema}"'
            raise NotSupportedError(problem, "change it there, or use another name")
        del self._added[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._given(), **self._added})

    def __len__(self) -> int:
        return len(self._given().keys() | self._added.keys())
