"""Where a session's results go, when they are all that is printed."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from relbuilder import row_formats
from relbuilder.row_formats import Rows

if TYPE_CHECKING:
    from relbuilder.connection import Cursor

FORMATS = ("table", "vertical", "csv", "tsv", "json", "jsonl")
FORMULAS = ("escape", "keep")


class Output:
    """Standard output. The prompt has a subclass, which adds colour, progress and timing."""

    #: Whether a table ends with its number of rows.
    _counts_tables = True

    def __init__(self, format: str = "table", formulas: str | None = None) -> None:
        self.format, self.formulas = format, formulas
        self.is_timed = self.has_written = False

    def result(self, cursor: Cursor) -> None:
        if cursor.description is not None:
            self.rows([column.name for column in cursor.description], cursor, cursor.is_stream)

    def rows(self, names: Sequence[str], rows: Rows, is_stream: bool = False) -> None:
        """The next row of a stream may be long in coming, so none of its rows is held back."""
        if self.has_written and self.format in ("table", "csv", "tsv"):
            self._write([""])
        self._write(self._lines(names, rows, is_stream), is_stream)

    def text(self, text: str, language: str | None = None) -> None:
        self._write([text.rstrip("\n")])

    def heading(self, text: str) -> None:
        self.text(text)

    def note(self, text: str) -> None:
        """A remark for a person at the prompt."""

    def elapsed(self, seconds: float) -> None:
        """Called after each entry. Standard error gets it, since it is no result."""
        if self.is_timed:
            print(f"{seconds:.3f} s", file=sys.stderr)

    def working(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds each entry that is run."""
        return contextlib.nullcontext()

    def _lines(self, names: Sequence[str], rows: Rows, is_stream: bool) -> Iterator[str]:
        match self.format:
            case "csv" | "tsv":
                separator = "," if self.format == "csv" else "\t"
                return row_formats.as_csv(names, rows, self.formulas, separator)
            case "json":
                return row_formats.as_json(names, rows, at_once=is_stream)
            case "jsonl":
                return row_formats.as_json_lines(names, rows)
            case "vertical":
                return row_formats.as_vertical(names, rows)
        page_rows = 1 if is_stream else row_formats.PAGE_ROWS
        return row_formats.as_table(names, rows, page_rows=page_rows, counted=self._counts_tables)

    def _write(self, lines: Iterable[str], at_once: bool = False) -> None:
        self.has_written = True
        # A file or a program gets the data as it is.
        for line in map(row_formats.harmless, lines) if sys.stdout.isatty() else lines:
            sys.stdout.write(f"{line}\n")
            if at_once:
                sys.stdout.flush()
        sys.stdout.flush()
