"""Finds the table in a file: its delimiter, its header, and the titles above that."""

from __future__ import annotations

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from relbuilder.adapters.csv import spellings
from relbuilder.adapters.csv.options import Options
from relbuilder.adapters.csv.source import Source
from rex.errors import DataError

_SAMPLE_LINES = 200
_MAX_TITLES = 20
# Where two fit equally well, the comma loses: it also turns up in numbers and in prose.
_DELIMITERS = "\t;|,"


@attrs.frozen
class Dialect:
    delimiter: str
    quote: str
    #: Whether the delimiter is followed by spaces that are no part of a cell.
    is_spaced: bool = False

    def reader(self, lines: Iterable[str], strict: bool) -> Any:
        # The limit is the process's own, and by default refuses a cell of 128 kB.
        csv.field_size_limit(2**31 - 1)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.is_spaced,
            strict=strict,
        )


@attrs.frozen
class Layout:
    dialect: Dialect
    #: A name for each column, empty where the file gives none.
    header: tuple[str, ...]
    #: How many lines lie above the first row of data.
    top: int


class _Record(NamedTuple):
    """A row that is not empty, with its cells trimmed."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(source: Source, options: Options) -> Layout:
    skip, quote = options.get("skip", 0), options.get("quote", '"')
    with source.text() as text:
        lines = list(itertools.islice(text, skip, skip + _SAMPLE_LINES))
    if any("\0" in line for line in lines[:2]):
        hint = "if it is UTF-16 with no byte-order mark, give encoding='utf-16-le'"
        raise source.error(skip + 1, "this is not text", hint)
    delimiters = "\t" if {".tsv", ".tab"} & set(source.path.suffixes) else _DELIMITERS
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        delimiters, lines, skip = declared[1], lines[1:], skip + 1
    dialects = [Dialect(mark, quote) for mark in options.get("delimiter", delimiters)]
    dialect = max(dialects, key=lambda dialect: _fit(list(_records(lines, dialect, skip))))
    records = list(_records(lines, dialect, skip))
    if not records:
        raise DataError(f"{source.path} is empty", "a CSV file needs at least a header")
    if len(dialects) > 1 and not _fit(records):
        dialect = Dialect(",", quote)
        records = list(_records(lines, dialect, skip))

    is_first = "skip" in options or options.get("header") is False
    start = 0 if is_first else _header_position(records, source, options)
    first = records[start]
    raw = next(dialect.reader(lines[first.first_line - skip - 1 :], strict=False))
    if len(raw) > 1 and all(cell.startswith(" ") for cell in raw[1:]):
        dialect = attrs.evolve(dialect, is_spaced=True)
        first = next(r for r in _records(lines, dialect, skip) if r.first_line >= first.first_line)
    if options.get("header") is False:
        return Layout(dialect, ("",) * len(first.cells), first.first_line - 1)
    if (
        "header" not in options
        and _is_data(first, options)
        and not _heads(records[start:], options)
    ):
        hint = "give header=False if it is, or header=True if it names the columns"
        raise source.error(first.first_line, "the first row looks like data", hint)
    return Layout(dialect, tuple(first.cells), first.last_line)


def _records(lines: Sequence[str], dialect: Dialect, skipped: int) -> Iterator[_Record]:
    reader, last = dialect.reader(lines, strict=False), skipped
    for cells in reader:
        first, last = last + 1, skipped + reader.line_num
        if any(trimmed := [cell.strip() for cell in cells]):
            yield _Record(first, last, trimmed)


def _usual_width(records: Sequence[_Record]) -> int:
    widths = collections.Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fit(records: Sequence[_Record]) -> float:
    """How well a delimiter explains the lines: the share that it cuts into equally many cells."""
    cut = [record for record in records if len(record.cells) > 1]
    # A few values of a single column may happen to hold it.
    if not cut or (2 * len(cut) < len(records) and len(records[-1].cells) == 1):
        return float(bool(cut) and cut[0] is records[0]) / (len(records) + 1)
    width = _usual_width(cut)
    return sum(len(record.cells) == width for record in cut) / len(records)


def _header_position(records: Sequence[_Record], source: Source, options: Options) -> int:
    """Which record is the header. One above it is dropped only on evidence that it is a title."""
    columns = itertools.zip_longest(*[record.cells for record in records], fillvalue="")
    used = [i for i, cells in enumerate(columns) if any(cells)]
    width = _usual_width([record for record in records if len(record.cells) > 1]) or 1
    used = [i for i in used if i < width]
    unproven = None
    for position, record in enumerate(records[:_MAX_TITLES]):
        # A data frame leaves the name of its index empty.
        is_full = all(i < len(record.cells) and record.cells[i] for i in used[len(used) > 1 :])
        if not is_full or (position and _is_data(record, options)):
            continue
        above = records[:position]
        is_apart = bool(above) and above[-1].last_line + 1 < record.first_line
        are_titles = all(r.filled <= max(1, len(used) // 2) < len(used) for r in above)
        if above and all(r.cells[0].startswith("#") and r.filled < len(used) for r in above):
            return position
        if (is_apart or are_titles) and _heads(records[position:], options):
            return position
        if unproven is None and are_titles and (is_apart or not above):
            unproven = position
    if unproven is None and records[0].filled == 1 and len(used) > 2 - (len(records[0].cells) < 2):
        hint = "give skip= the number of lines above the header, or delimiter= if that is misread"
        raise source.error(
            records[0].first_line, "cannot tell if this is a title or a header", hint
        )
    return unproven or 0


def _is_data(record: _Record, options: Options) -> bool:
    return any(cell and spellings.fitting([cell], options) for cell in record.cells)


def _heads(records: Sequence[_Record], options: Options) -> bool:
    """Whether the first record has, in some column, a word above numbers or dates."""
    for name, *cells in itertools.zip_longest(*[r.cells for r in records[:20]], fillvalue=""):
        values = set(cells) - spellings.MISSING
        is_word = name not in spellings.MISSING and not spellings.fitting([name], options)
        if is_word and values and spellings.fitting(values, options):
            return True
    return False
