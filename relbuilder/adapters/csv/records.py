"""Reads the cells under the header, and refuses a row that does not line up with it."""

from __future__ import annotations

import collections
import csv
import io
import itertools
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import IO, Any

from relbuilder.adapters.csv.batches import ArrowBatch, Batch
from relbuilder.adapters.csv.layout import Layout
from relbuilder.adapters.csv.options import Options
from relbuilder.adapters.text import Source
from relbuilder.batching import batched

_BATCH_ROWS = 2048
_BLOCK_SIZE = 1 << 17
_ARROW_BLOCK_SIZE = 1 << 21
#: Arrow takes over after so many characters. A smaller file is read before Arrow is imported.
_ARROW_START = 1 << 20
#: DuckDB refuses a row of 2 MB, and quotes may double the size of a cell.
_LONGEST_ROW = 1_000_000
_TOTALS = re.compile("(?i)((grand )?totals?|sum|summe|gesamt|totale|totaal) ?:?")


class Records:
    """One pass over a file."""

    def __init__(self, source: Source, layout: Layout, options: Options) -> None:
        self.source, self.layout, self.options = source, layout, options
        self._line_ends: set[str] = set()
        self._has_spaced_quote = False
        #: The line that will be read next.
        self._line = layout.top + 1
        #: The last rows so far, which may turn out to be the footer.
        self._held: collections.deque[list[Any]] = collections.deque()
        self._is_regular = not layout.dialect.is_spaced and not options.get("skip_footer")

    @property
    def is_regular(self) -> bool:
        """Whether all that was read is CSV so plain that every reader finds the same cells."""
        return self._is_regular and self._line_ends in ({"\n"}, {"\r\n"})

    def batches(self) -> Generator[Batch, None, None]:
        width, last, position = len(self.layout.header), None, 0
        with self.source.text() as text:
            self._skip(list(itertools.islice(text, self.layout.top)))
            may_use_arrow = False
            while block := self._block(text, _ARROW_BLOCK_SIZE if may_use_arrow else _BLOCK_SIZE):
                line, count = self._line, self._note(block)
                may_use_arrow = may_use_arrow and not self._repeats_header(block)
                if may_use_arrow and (
                    whole := ArrowBatch.of(block, self.layout.dialect, width, line)
                ):
                    self._line += count
                    batches: Iterable[Batch] = [whole]
                else:
                    batches = self._batches(block, text)
                for last in batches:
                    if len(block) > _LONGEST_ROW / 4 or self._line > line + count:
                        self._is_regular = self._is_regular and last.longest_row() < _LONGEST_ROW
                    yield last
                position += len(block)
                may_use_arrow = position >= _ARROW_START and not self.options.get("skip_footer")
        if last and width > 1 and "skip_footer" not in self.options:
            self._refuse_totals(last)

    def _block(self, text: IO[str], size: int) -> str:
        """Whole lines, and most likely whole rows: a quote that is open gets a few more lines."""
        lines, quote = [text.read(size) + text.readline()], self.layout.dialect.quote
        quotes = lines[0].count(quote) if quote and quote in lines[0] else 0
        while quotes % 2 and len(lines) < 100:
            lines.append(text.readline())
            quotes += lines[-1].count(quote)
        return "".join(lines)

    def _note(self, text: str) -> int:
        """Looks for what DuckDB would read otherwise, and counts the lines."""
        counts = {"\n": text.count("\n")}
        if "\r" in text:
            pairs = text.count("\r\n")
            counts = {"\r\n": pairs, "\n": counts["\n"] - pairs, "\r": text.count("\r") - pairs}
        self._line_ends.update(end for end, count in counts.items() if count)
        self._is_regular &= "\0" not in text
        return sum(counts.values()) + (not text.endswith(("\r", "\n")))

    def _repeats_header(self, text: str) -> bool:
        return bool(self.layout.repeated) and self.layout.repeated in text

    def _batches(self, block: str, rest: IO[str]) -> Iterator[Batch]:
        self._has_spaced_quote |= f" {self.layout.dialect.quote}" in block
        for chunk in batched(self._rows(block, rest), _BATCH_ROWS):
            *columns, lines = zip(*chunk, strict=True)
            self._check_quotes(columns)
            yield Batch(columns, lines)

    def _rows(self, block: str, rest: IO[str]) -> Iterator[list[Any]]:
        """The cells of each row, and after them the number of its line."""
        width, footer = len(self.layout.header), self.options.get("skip_footer", 0)
        for row in self._filled_rows(block, rest):
            if footer:
                self._held.append(row)
                if len(self._held) <= footer:
                    continue
                row = self._held.popleft()
            yield row if len(row) == width + 1 else self._aligned(row[:-1], row[-1])

    def _refuse_totals(self, batch: Batch) -> None:
        """Read as data, a row of totals would double every sum."""
        (last,) = batch.rows([batch.count - 1])
        if _TOTALS.fullmatch(next((cell.strip() for cell in last if cell.strip()), "")):
            hint = "give skip_footer=1 to leave it out, or skip_footer=0 if it is data"
            problem = "the last row looks like a row of totals"
            raise self.source.error(batch.lines()[-1], problem, hint)

    def _filled_rows(self, block: str, rest: IO[str]) -> Iterator[list[Any]]:
        """The rows that start in the block. The last may end in the rest of the file."""
        first, is_single, repeated = self._line, len(self.layout.header) == 1, self.layout.repeated
        lines = io.StringIO(block, newline="").readlines()
        reader = self.layout.dialect.reader(itertools.chain(lines, self._noted(rest)), strict=True)
        end, may_repeat = first + len(lines), self._repeats_header(block)
        try:
            for row in reader:
                line, self._line = self._line, first + reader.line_num
                if may_repeat and lines[line - first].lstrip("\ufeff").strip() == repeated:
                    self._is_regular = False
                # In a file of one column, `""` is how a NULL is told from an empty line.
                elif (
                    (row and row[0].strip()) or "".join(row).strip() or (is_single and row == [""])
                ):
                    row.append(line)
                    yield row
                elif row or is_single:
                    self._is_regular = False
                if self._line >= end:
                    return
        except csv.Error:
            problem = "a quoted cell does not end at a delimiter"
            hint = "double each quote inside it, or give quote='' if quotes are plain text here"
            raise self.source.error(self._line, problem, hint) from None

    def _noted(self, text: IO[str]) -> Iterator[str]:
        while line := text.readline():
            self._note(line)
            self._has_spaced_quote = True
            yield line

    def _skip(self, lines: list[str]) -> None:
        """DuckDB skips rows, not lines, and so must find one on each."""
        self._note("".join(lines))
        try:
            self._is_regular &= len(list(self.layout.dialect.reader(lines, True))) == len(lines)
        except csv.Error:
            self._is_regular = False

    def _check_quotes(self, columns: Sequence[Sequence[str]]) -> None:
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
