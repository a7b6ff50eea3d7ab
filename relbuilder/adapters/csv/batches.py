"""Some rows of a CSV file, cut into cells: by Python, or by Arrow where the text is plain."""

from __future__ import annotations

import functools
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from relbuilder.adapters.arrow.blocks import has_match, taken
from relbuilder.adapters.csv.layout import Dialect

if TYPE_CHECKING:
    import pyarrow

# What `str.strip` removes, in the syntax of RE2, which is Arrow's engine for patterns.
_BLANK = r"^[\s\v\pZ\x1c-\x1f\x85]*$"


class Batch:
    """Rows that Python's reader has cut."""

    def __init__(self, columns: Sequence[Sequence[str]], lines: Sequence[int]) -> None:
        self._columns, self._lines, self.count = columns, lines, len(lines)

    def cells(self, column: int) -> Sequence[str]:
        return self._columns[column]

    def lines(self) -> Sequence[int]:
        """The line on which each row starts."""
        return self._lines

    def rows(self, positions: Sequence[int]) -> list[tuple[str, ...]]:
        return list(zip(*[[cells[i] for i in positions] for cells in self._columns], strict=True))

    def surely_matches(self, column: int, patterns: Sequence[str]) -> bool:
        """True only if each cell matches every pattern, and that can be seen at little cost."""
        return not patterns

    def longest_row(self) -> int:
        """At least the bytes in the cells of any row."""
        return 4 * sum(max(map(len, cells)) for cells in self._columns)


class ArrowBatch(Batch):
    """Rows that Arrow has cut. A cell becomes a Python string only when it is asked for."""

    def __init__(self, table: pyarrow.Table, text: str, dialect: Dialect, line: int) -> None:
        self._table, self._text, self._dialect, self._line = table, text, dialect, line
        self.count = table.num_rows

    @staticmethod
    def of(text: str, dialect: Dialect, width: int, line: int) -> ArrowBatch | None:
        """None unless the text is whole rows, none empty or ragged, that Python would cut alike."""
        import pyarrow as pa
        import pyarrow.csv

        marks = dialect.delimiter + dialect.quote
        if dialect.is_spaced or not marks.isascii() or "\0" in text or text[0] == "\ufeff":
            return None
        data = text.encode()
        is_quoted = bool(dialect.quote) and dialect.quote in text
        if is_quoted and not has_match(data, f"^{_quoting(dialect)}$"):
            return None
        names = [str(i) for i in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=dialect.quote or False,
                    newlines_in_values=is_quoted,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        return None if _has_empty_row(table) else ArrowBatch(table, text, dialect, line)

    def cells(self, column: int) -> Sequence[str]:
        cells: list[str] = self._table[column].to_pylist()
        return cells

    def lines(self) -> Sequence[int]:
        return self._starts

    @functools.cached_property
    def _starts(self) -> list[int]:
        reader = self._dialect.reader(io.StringIO(self._text, newline=""), strict=True)
        return [self._line, *(self._line + reader.line_num for _ in reader)][:-1]

    def rows(self, positions: Sequence[int]) -> list[tuple[str, ...]]:
        columns = taken(self._table, positions).columns
        return list(zip(*[column.to_pylist() for column in columns], strict=True))

    def surely_matches(self, column: int, patterns: Sequence[str]) -> bool:
        return all(_all_match(self._table[column], pattern) for pattern in patterns)

    def longest_row(self) -> int:
        import pyarrow.compute as pc

        return sum(pc.max(pc.binary_length(column)).as_py() for column in self._table.columns)


def _quoting(dialect: Dialect) -> str:
    """Text with quotes only around whole cells. Arrow would forgive others, and say nothing."""
    delimiter, quote = (rf"\x{ord(mark):02x}" for mark in (dialect.delimiter, dialect.quote))
    cell = rf"(?:(?:{quote}[^{quote}]*{quote})+|[^{quote}{delimiter}\r\n]*)"
    return rf"{cell}(?:[{delimiter}\r\n]{cell})*"


def _all_match(texts: pyarrow.Array, pattern: str) -> bool:
    import pyarrow.compute as pc

    return bool(pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py())


def _has_empty_row(table: pyarrow.Table) -> bool:
    import pyarrow.compute as pc

    for column in range(table.num_columns):
        is_blank = pc.match_substring_regex(table[column], _BLANK)
        if not pc.any(is_blank).as_py():
            return False
        table = table.filter(is_blank)
    return True
