"""Where results go at the prompt: with colour, a progress bar, and the time that they took."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from relbuilder.row_formats import Rows, change_count, harmless, row_count
from relbuilder.shell.highlighting import lexer_for
from relbuilder.shell.output import Output
from relbuilder.shell.progress import Progress

if TYPE_CHECKING:
    from relbuilder.connection import Cursor


class Terminal(Output):
    """Rich is given only `Text`, so nothing in the data is read as its markup."""

    _counts_tables = False

    def __init__(self, format: str, formulas: str | None) -> None:
        super().__init__(format, formulas)
        self.is_timed = True
        self._console, self._errors = Console(), Console(stderr=True)
        self._progress = Progress(self._console)
        self._summary = ""

    def result(self, cursor: Cursor) -> None:
        self._progress.share = cursor.track_progress()
        self._summary = change_count(cursor.rowcount)
        super().result(cursor)

    def rows(self, names: Sequence[str], rows: Rows, is_stream: bool = False) -> None:
        def counted() -> Iterator[Sequence[Any]]:
            for self._progress.rows, row in enumerate(rows, 1):
                yield row

        lines = self._lines(names, counted(), is_stream)
        if self.format == "table":
            self.heading(next(lines, ""))
        self._write(lines)
        self._summary = row_count(self._progress.rows)

    def text(self, text: str, language: str | None = None) -> None:
        text = harmless(text.rstrip("\n"))
        if language is None:
            self._print(Text(text))
        else:
            syntax = Syntax(text, lexer_for(language), theme="ansi_dark")
            coloured = syntax.highlight(text)
            coloured.rstrip()
            self._print(coloured)

    def heading(self, text: str) -> None:
        self._print(Text(harmless(text), "bold"))

    def note(self, text: str) -> None:
        self._print(Text(harmless(text), "dim"))

    def error(self, text: str) -> None:
        self._errors.print(Text(harmless(text), "red"), soft_wrap=True)

    def elapsed(self, seconds: float) -> None:
        if self._summary:
            self.note(f"({self._summary}" + f", {seconds:.3f} s" * self.is_timed + ")")
        self._summary = ""

    def working(self) -> contextlib.AbstractContextManager[None]:
        self._summary = ""
        return self._progress.watching()

    def _print(self, text: Text) -> None:
        with self._progress.hidden():
            self._console.print(text, soft_wrap=True)

    def _write(self, lines: Iterable[str], at_once: bool = True) -> None:
        for line in lines:
            with self._progress.hidden():
                print(harmless(line), file=sys.stdout, flush=True)
