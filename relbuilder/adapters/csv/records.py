"""Reads the cells under the header, and refuses a row that does not line up with it."""

from __future__ import annotations

import collections
import csv
import itertools
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from relbuilder.adapters.csv.layout import Layout
from relbuilder.adapters.csv.options import Options
from relbuilder.adapters.text import Source

_BATCH_ROWS = 2048
_BLOCK_SIZE = 1 << 18
_TOTALS = re.compile("(?i)((grand )?totals?|sum|summe|gesamt|totale|totaal) ?:?")


class Batch(NamedTuple):
    columns: list[tuple[str, ...]]
    #: The line on which each row starts.
    lines: tuple[int, ...]


class Records:
    """One pass over a file."""

    def __init__(self, source: Source, layout: Layout, options: Options) -> None:
        self.source, self.layout, self.options = source, layout, options
        self._line_ends: set[str] = set()
        self._has_spaced_quote = False
        self._is_regular = not layout.dialect.is_spaced and not options.get("skip_footer")

    @property
    def is_regular(self) -> bool:
        """Whether all that was read is CSV so plain that every reader finds the same cells."""
        return self._is_regular and self._line_ends in ({"\n"}, {"\r\n"})

    def batches(self) -> Iterator[Batch]:
        with self.source.text() as text:
            rows = self._rows(text)
            while chunk := list(itertools.islice(rows, _BATCH_ROWS)):
                *columns, lines = zip(*chunk, strict=True)
                self._check_quotes(columns)
                yield Batch(columns, lines)

    def _rows(self, text: IO[str]) -> Iterator[list[Any]]:
        """The cells of each row, and after them the number of its line."""
        width, rows = len(self.layout.header), self._filled_rows(text)
        held = collections.deque(itertools.islice(rows, self.options.get("skip_footer", 0)))
        row: list[Any] = []
        for row in rows:
            if held:
                held.append(row)
                row = held.popleft()
            yield row if len(row) == width + 1 else self._aligned(row[:-1], row[-1])
        if width > 1 and "skip_footer" not in self.options:
            self._refuse_totals(row)

    def _refuse_totals(self, last: list[Any]) -> None:
        """Read as data, a row of totals would double every sum."""
        label = next((cell.strip() for cell in last[:-1] if cell.strip()), "")
        if _TOTALS.fullmatch(label):
            hint = "give skip_footer=1 to leave it out, or skip_footer=0 if it is data"
            raise self.source.error(last[-1], "the last row looks like a row of totals", hint)

    def _filled_rows(self, text: IO[str]) -> Iterator[list[Any]]:
        top, is_single = self.layout.top, len(self.layout.header) == 1
        lines = itertools.chain.from_iterable(self._blocks(text))
        self._skip(list(itertools.islice(lines, top)))
        reader, line = self.layout.dialect.reader(lines, strict=True), top + 1
        try:
            for row in reader:
                # In a file of one column, `""` is how a NULL is told from an empty line.
                if (row and row[0].strip()) or "".join(row).strip() or (is_single and row == [""]):
                    row.append(line)
                    yield row
                elif row or is_single:
                    self._is_regular = False
                line = top + reader.line_num + 1
        except csv.Error:
            problem = "a quoted cell does not end at a delimiter"
            hint = "double each quote inside it, or give quote='' if quotes are plain text here"
            raise self.source.error(line, problem, hint) from None

    def _skip(self, lines: list[str]) -> None:
        """DuckDB skips rows, not lines, and so must find one on each."""
        try:
            self._is_regular &= len(list(self.layout.dialect.reader(lines, True))) == len(lines)
        except csv.Error:
            self._is_regular = False

    def _blocks(self, text: IO[str]) -> Iterator[list[str]]:
        while lines := text.readlines(_BLOCK_SIZE):
            block = "".join(lines)
            pairs = block.count("\r\n") if "\r" in block else 0
            counts = {"\r\n": pairs, **{end: block.count(end) - pairs for end in "\r\n"}}
            self._line_ends.update(end for end, count in counts.items() if count)
            self._has_spaced_quote |= f" {self.layout.dialect.quote}" in block
            if "\0" in block or len(block) > 2 * _BLOCK_SIZE:
                self._is_regular = False
            yield lines

    def _check_quotes(self, columns: list[tuple[str, ...]]) -> None:
        """To DuckDB, but not to us, a quote after spaces opens a quoted cell."""
        if self._is_regular and self._has_spaced_quote and (quote := self.layout.dialect.quote):
            cells = "".join("\0" + "\0".join(column) for column in columns)
            self._is_regular = not re.search(f"\0 +{re.escape(quote)}", cells)

    def _aligned(self, cells: list[str], line: int) -> list[Any]:
        header = self.layout.header
        width, self._is_regular = len(header), False
        problem = f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, not {width}"
        if "".join(cells[width:]).strip():
            delimiter = self.layout.dialect.delimiter
            hint = f"put quotes around a cell that holds {delimiter!r}, or give delimiter= or skip="
            raise self.source.error(line, problem, hint)
        lacks_data = any(header[len(cells) :]) or (len(cells) < width and not any(header))
        if lacks_data and not self.options.get("pad"):
            hint = "give pad=True to fill it with NULLs, or skip_footer= if it follows the table"
            raise self.source.error(line, problem, hint)
        return [*cells[:width], *[""] * (width - len(cells)), line]
