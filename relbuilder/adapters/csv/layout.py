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
from relbuilder.adapters.text import Source
from rex.errors import DataError

_SAMPLE_LINES = 200
_MAX_TITLES = 20
# Where two fit equally well, the comma loses: it also turns up in numbers and in prose.
_DELIMITERS = "\t;|,"
_DECIMAL_SIZES = re.compile(r"(?i)(: ?(?:decimal|numeric) ?\( ?\d\d?),(?= ?\d\d? ?\))")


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
    #: The header's line, if a copy of it further down is surely no data. Joined files have those.
    repeated: str = ""


class _Record(NamedTuple):
    """A row that is not empty, with its cells trimmed."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(source: Source, options: Options) -> Layout:
    skip = options.get("skip", 0)
    with source.text() as text:
        lines = written = list(itertools.islice(text, skip, skip + _SAMPLE_LINES))
    source.refuse_binary("".join(lines[:1]), skip + 1)
    if lines and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', lines[0])):
        options, lines, skip = {"delimiter": declared[1], **options}, lines[1:], skip + 1
    # The comma in a header's `PAY:decimal(10,2)` ends no cell, even with no quotes around it.
    lines = [_DECIMAL_SIZES.sub(r"\1/", line) for line in lines]
    dialect = _dialect(lines, source, options)
    records = list(_records(lines, dialect, skip))
    if not records:
        raise DataError(f"{source.path} is empty", "a CSV file needs at least a header")
    if "skip" not in options and options.get("header", True):
        records = records[_header_position(records, source, options) :]
        if "header" not in options:
            _refuse_second_header(_with_one_header(records), source, options)
    start = records[0].first_line
    cells = next(dialect.reader(lines[start - skip - 1 :], strict=False))
    if len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:]):
        dialect = attrs.evolve(dialect, is_spaced=True)
        records = list(_records(lines[start - skip - 1 :], dialect, start - 1)) or records
    first = records[0]
    if not options.get("header", True):
        return Layout(dialect, ("",) * len(first.cells), start - 1)
    if "header" not in options and _is_data(first, options) and not _heads(records, options):
        hint = "give header=False if it is, or header=True if it names the columns"
        raise source.error(start, "the first row looks like data", hint)
    is_distinct = len(records) == 1 or _heads(_with_one_header(records), options)
    repeated = written[start - 1 - options.get("skip", 0)].strip() if is_distinct else ""
    return Layout(dialect, tuple(first.cells), first.last_line, repeated)


def _dialect(lines: Sequence[str], source: Source, options: Options) -> Dialect:
    quote = options.get("quote", '"')
    if "delimiter" in options:
        return Dialect(options["delimiter"], quote)
    dialects = [Dialect(mark, quote) for mark in _DELIMITERS if mark != quote]
    fits = {dialect: _fit(list(_records(lines, dialect, 0))) for dialect in dialects}
    if any(fits.values()):
        return max(dialects, key=fits.__getitem__)
    return Dialect("\t" if ".tsv" in source.path.name.lower() else ",", quote)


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
    # `name,` over two columns may be a header with a gap. A lone cell over more may be a title.
    first = records[0]
    if unproven is None and first.filled == 1 and len(used) > min(len(first.cells), 2):
        hint = "give skip= the number of lines above the header, or delimiter= if that is misread"
        raise source.error(first.first_line, "cannot tell if this is a title or a header", hint)
    return unproven or 0


def _with_one_header(records: Sequence[_Record]) -> list[_Record]:
    header = records[0].cells
    copies = header, ["\ufeff" + header[0], *header[1:]]
    return [records[0], *[record for record in records if record.cells not in copies]]


def _refuse_second_header(records: Sequence[_Record], source: Source, options: Options) -> None:
    """A row of units or of sub-headings would turn every column under it into text."""
    if len(records) > 3 and not _is_data(records[1], options) and _heads(records[1:], options):
        line = records[1].first_line
        hint = f"delete it, or give skip={line - 1} if it is the header, or header=True if data"
        raise source.error(line, "this looks like a second header, or like units", hint)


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
