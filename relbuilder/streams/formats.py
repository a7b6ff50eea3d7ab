"""Reading CSV and JSON Lines a few records at a time, as the types that their first lines had."""

from __future__ import annotations

import abc
import ast
import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import attrs

from planner.tables import Row
from relbuilder.adapters.csv import table as csv_table
from relbuilder.adapters.csv.columns import Column, Lines, columns_of
from relbuilder.adapters.csv.layout import Dialect, Layout, find_layout
from relbuilder.adapters.csv.records import Records
from relbuilder.adapters.json import records as json
from relbuilder.adapters.json import table as json_table
from relbuilder.adapters.json.shapes import Place, Shape, typed
from relbuilder.streams.tails import Excerpt, count_lines, whole_lines
from rex.errors import DataError
from rex.types import RelDataType


class Reader(abc.ABC):
    """Reads one file from its start, in parts that each end with a whole record."""

    def whole_records(self, text: str) -> int:
        """How much of the text, which starts at a record, can be read now."""
        return whole_lines(text)

    def rows(self, text: str, lines_before: int) -> Iterator[Row]:
        """A part with a bad record is halved, so that the rows before that one are given."""
        parts = [(text, lines_before)]
        while parts:
            text, lines_before = parts.pop()
            try:
                yield from list(self._read(text, lines_before))
            except DataError:
                cut = self.whole_records(text[: len(text) // 2]) or self.whole_records(text[:-1])
                if not cut:
                    raise
                first, rest = text[:cut], text[cut:]
                parts += [(rest, lines_before + count_lines(first)), (first, lines_before)]

    @abc.abstractmethod
    def _read(self, text: str, lines_before: int) -> Iterator[Row]: ...


class Format(abc.ABC):
    """What the text that a file starts with shows of it."""

    row_type: RelDataType

    @abc.abstractmethod
    def reader(self) -> Reader: ...


def _values(
    name: str, type: RelDataType, cells: Sequence[str], lines: Lines, source: Excerpt, options: Any
) -> Sequence[Any]:
    column = Column(name, type, source, options)
    column.observe(cells, lines)
    column.settle(["decimal='.'"])
    return column.values(cells, lines)


class CsvFormat(Format):
    def __init__(self, path: Path, start: str, options: Mapping[str, Any]) -> None:
        self.path = path
        self.options = cast("Any", {**options, "skip_footer": 0})
        dialect = find_layout(Excerpt(path, start), self.options).dialect
        survey = csv_table.Survey(
            Excerpt(path, start[: _whole_rows(start, dialect)] or start), self.options
        )
        self.layout, self.row_type = survey.layout, survey.row_type
        self.names = [column.name for column in survey.columns]
        #: A few later cells might be read in another way than the first ones have settled.
        self.settled = {
            column.name: {name: ast.literal_eval(value) for name, _, value in written if name}
            for column in survey.columns
            for written in [[spelling.option.partition("=") for spelling in column.spellings]]
        }

    def reader(self) -> Reader:
        return _CsvReader(self)


def _whole_rows(text: str, dialect: Dialect) -> int:
    """A line may end inside a quoted cell."""
    end = whole_lines(text)
    if not dialect.quote or dialect.quote not in text:
        return end
    lines = io.StringIO(text[:end], newline="").readlines()
    reader, count = dialect.reader(lines, strict=True), 0
    try:
        for _ in reader:
            count = reader.line_num
    except csv.Error as error:
        if "end of data" not in str(error):
            return end
    return sum(map(len, lines[:count]))


class _CsvReader(Reader):
    def __init__(self, format: CsvFormat) -> None:
        self._format = format
        self._layout: Layout | None = None
        self._names = format.names

    def whole_records(self, text: str) -> int:
        return _whole_rows(text, (self._layout or self._format.layout).dialect)

    def rows(self, text: str, lines_before: int) -> Iterator[Row]:
        if self._layout is None and text.strip():
            layout = self._first_layout(Excerpt(self._format.path, text, lines_before))
            self._layout, lines_before = attrs.evolve(layout, top=0), lines_before + layout.top
            text = "".join(io.StringIO(text, newline="").readlines()[layout.top :])
        return super().rows(text, lines_before)

    def _read(self, text: str, lines_before: int) -> Iterator[Row]:
        format, source = self._format, Excerpt(self._format.path, text, lines_before)
        for batch in (
            Records(source, self._layout, format.options).batches() if self._layout else ()
        ):
            columns = [
                _values(
                    name,
                    type,
                    batch.cells(self._names.index(name)),
                    batch.lines,
                    source,
                    format.options | format.settled[name],
                )
                for name, type in zip(format.row_type.names, format.row_type.types, strict=True)
            ]
            yield from zip(*columns, strict=True)

    def _first_layout(self, source: Excerpt) -> Layout:
        """A file that starts anew may order its columns anew, or go on with no header at all."""
        format, known = self._format, self._format.layout
        options = {"delimiter": known.dialect.delimiter, **format.options, "types": {}}
        try:
            layout = find_layout(source, options)  # type: ignore[arg-type]
        except DataError:
            return attrs.evolve(known, top=0)
        names = [column.name for column in columns_of(layout, source, {})]
        if set(names).isdisjoint(format.names):
            return attrs.evolve(known, top=0)
        if missing := [name for name in format.row_type.names if name not in names]:
            raise source.error(layout.top, f'the file has started anew without "{missing[0]}"')
        self._names = names
        return layout


class JsonFormat(Format, Reader):
    def __init__(self, path: Path, start: str, options: Mapping[str, Any]) -> None:
        self._path = path
        given: Any = options
        self._as_cells = {"decimal": "."} | {k: v for k, v in options.items() if k == "date_format"}
        if start.lstrip().startswith("["):
            hint = "write one object on each line, with no brackets around them"
            raise DataError(f"{path} is a JSON array, which cannot grow", hint)
        lines = start[: whole_lines(start)] or start * start.rstrip().endswith("}")
        self.row_type = json_table.Survey(Excerpt(path, lines), given).row_type

    def reader(self) -> Reader:
        return self

    def _read(self, text: str, lines_before: int) -> Iterator[Row]:
        source, row = Excerpt(self._path, text, lines_before), self.row_type
        for batch in json.Records(source, json.EXACT).batches():
            pairs = zip(row.names, row.types, strict=True)
            yield from zip(*[self._column(batch, source, *pair) for pair in pairs], strict=True)

    def _column(
        self, batch: json.Batch, source: Excerpt, name: str, type: RelDataType
    ) -> Sequence[Any]:
        values = [record.get(name) for record in batch.records]
        if type.types:
            Shape().observe(values, Place(batch, (name,)))
            try:
                return typed(values, type)
            except (AttributeError, TypeError, ValueError):
                raise batch.error(0, f'from here on, "{name}" is not always {type}') from None
        texts = list(map(json.text_of, values))
        if type.family == "STRING":
            return texts
        cells = [text or "" for text in texts]
        return _values(name, type, cells, lambda: batch.lines, source, self._as_cells)
