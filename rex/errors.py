"""Every error that leaves the library, arranged as PEP 249 asks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

_EXCERPT = 60


class Span(NamedTuple):
    """The characters `start` up to `end` of some query text."""

    text: str
    start: int
    end: int

    @property
    def _lines(self) -> str:
        """The text with a line feed at the end of each line, and all else in its place."""
        return self.text.replace("\r\n", " \n").replace("\r", "\n")

    @property
    def line(self) -> int:
        return self._lines.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self._lines.rfind("\n", 0, self.start)

    def underlined(self) -> str:
        """The span's line, cut to a readable length, with carets under the span."""
        before = self.text[self.start - self.column + 1 : self.start][-_EXCERPT:]
        after = self._lines[self.start : self.start + _EXCERPT].partition("\n")[0]
        carets = "^" * max(1, min(self.end - self.start, len(after)))
        return f"  {before}{after}".replace("\t", " ") + f"\n  {' ' * len(before)}{carets}"


class Warning(Exception):
    """Part of PEP 249. Never raised: a doubtful result is an error here."""


class Error(Exception):
    """What went wrong, where (`at`), and what to try (`hint`)."""

    def __init__(self, message: str, hint: str = "", at: Span | None = None) -> None:
        super().__init__(message)
        self.message, self.hint, self.at = message, hint, at

    def locate(self, at: Span | None) -> Self:
        """Record the place, unless code nearer to the fault already has."""
        self.at = self.at or at
        return self

    def __str__(self) -> str:
        if self.at is None:
            return f"{self.message}; {self.hint}" if self.hint else self.message
        place = f"(line {self.at.line}, column {self.at.column})"
        return f"{self.message} {place}\n{self.at.underlined()} {self.hint}".rstrip()


class InterfaceError(Error):
    """A connection or cursor was misused, for example after closing it."""


class DatabaseError(Error):
    """The family of errors about queries and data."""


class ProgrammingError(DatabaseError):
    """The query is wrong."""


class DataError(DatabaseError):
    """A value is wrong: an overflow, a division by zero, a bad cast, a malformed file."""


class IntegrityError(DatabaseError):
    """A write would break a key or a NOT NULL constraint."""


class OperationalError(DatabaseError):
    """The surroundings failed: a missing file, a full disk."""


class NotSupportedError(DatabaseError):
    """The query may be right, but it needs something that is not built."""


class InternalError(DatabaseError):
    """A bug in relbuilder, or in a rule given to it."""


def unknown_name(kind: str, name: str, known: Iterable[str], where: str = "") -> ProgrammingError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    import difflib

    spellings = {candidate.casefold(): candidate for candidate in known}
    if near := difflib.get_close_matches(name.casefold(), spellings, n=1):
        hint = f'did you mean "{spellings[near[0]]}"?'
    else:
        names = list(spellings.values())
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        hint = f"choose from {listed}" if names else ""
    return ProgrammingError(f'no {kind} "{name}"' + (f" in {where}" if where else ""), hint)


@contextlib.contextmanager
def naming(origin: str) -> Iterator[None]:
    """Puts a name, such as a file's, in front of the errors that come of it."""
    try:
        yield
    except Error as error:
        if not error.message.startswith(origin):
            error.message = f"{origin}: {error.message}"
        raise
