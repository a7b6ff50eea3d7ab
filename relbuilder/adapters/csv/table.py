"""A CSV file as a table."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Sequence
from typing import Unpack

from planner.tables import Row, Statistics
from relbuilder.adapters.csv.columns import columns_of
from relbuilder.adapters.csv.layout import find_layout
from relbuilder.adapters.csv.options import Options, check
from relbuilder.adapters.csv.records import Records
from relbuilder.adapters.files.samples import Sample, column_statistics
from relbuilder.adapters.files.surveys import SurveyedTable
from relbuilder.adapters.text import Source
from rex import types
from rex.duckdb_sql.names import text_literal
from rex.errors import DataError
from rex.stopping import checkpoint


class CsvTable(SurveyedTable["Survey"]):
    """A file of delimited text, which may be compressed.

    The layout and the types are found from the whole file. Where it can be read in two ways, the
    error names the one of `Options` that settles it: `CsvTable(path, date_format="%d/%m/%Y")`.
    With `nulls=[]`, an empty cell of text is the empty string, as it is in Calcite.
    """

    def __init__(self, path: str | os.PathLike[str], **options: Unpack[Options]) -> None:
        super().__init__(path)
        check(options)
        self.options, self.surveyor = options, Survey

    def scan_fields(self, fields: Sequence[int]) -> Generator[Row, None, None]:
        survey = self.survey()
        wanted = [survey.kept[field] for field in fields]
        for batch in self.unchanged(survey.records().batches()):
            values = [survey.columns[i].values(batch.cells(i), batch.lines) for i in wanted]
            yield from zip(*values, strict=True) if values else [()] * batch.count

    def duckdb_query(self) -> str | None:
        """DuckDB is told all that the survey found, since its own guesses can be silently wrong."""
        survey = self.survey()
        file, layout = survey.source.duckdb_arguments(), survey.layout
        is_ascii = (layout.dialect.delimiter + layout.dialect.quote).isascii()
        if not (file and survey.rows and survey.is_regular and is_ascii):
            return None
        cells = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(survey.columns)))
        values = ", ".join(f"{survey.columns[i].sql(f'c{i}')} AS c{i}" for i in survey.kept)
        quote = text_literal(layout.dialect.quote)
        return (
            f"SELECT {values} FROM read_csv({file}, columns = {{{cells}}}, auto_detect = false,"
            f" header = false, skip = {layout.top}, quote = {quote}, escape = {quote},"
            f" delim = {text_literal(layout.dialect.delimiter)})"
        )


class Survey:
    """What a reading of the whole of one version of a file finds."""

    def __init__(self, source: Source, options: Options) -> None:
        self.options = options
        self.source = source
        self.layout = find_layout(self.source, options)
        self.columns = columns_of(self.layout, self.source, options)
        while self._read():
            pass
        self._settle()
        header = self.layout.header
        #: The columns, less those that only a spare delimiter makes.
        self.kept = [
            i for i, c in enumerate(self.columns) if header[i] or not c.is_empty or not any(header)
        ]
        kept = [self.columns[i] for i in self.kept]
        self.row_type = types.row_of([c.name for c in kept], [c.type for c in kept])
        self.found_type = types.row_of(self.row_type.names, [c.found_type for c in kept])
        self.statistics = self._statistics()
        # A table may be made of thousands of files, so none keeps its cells.
        self._sample = Sample()
        for column in self.columns:
            column.forget_cells()

    def records(self) -> Records:
        return Records(self.source, self.layout, self.options)

    def _statistics(self) -> Statistics:
        columns = {}
        for field, i in enumerate(self.kept):
            cells = [row[i] for row in self._sample.rows]
            # A cell that cannot be read fails only the queries that read it.
            with contextlib.suppress(DataError):
                values = self.columns[i].values(cells, lambda: range(self.rows))
                columns[field] = column_statistics(values, self.rows)
        return Statistics(self.rows, columns)

    def _read(self) -> bool:
        """Shows each column its cells. True if a late one calls for another reading."""
        records, again, self.rows = self.records(), False, 0
        self._sample = Sample()
        for batch in records.batches():
            checkpoint()
            self.rows += batch.count
            self._sample.add(batch.rows(self._sample.positions(batch.count)))
            for i, column in enumerate(self.columns):
                if not batch.surely_matches(i, column.expected):
                    again |= column.observe(batch.cells(i), batch.lines)
        self.is_regular = records.is_regular
        return again

    def _settle(self) -> None:
        """A file has one decimal mark and one order of day and month, if any column shows it."""
        sure = [c for c in self.columns if len(c.spellings) == 1]
        shown = {c.spellings[0].option for c in sure if not c.is_forced}
        usual = "decimal=','" if self.layout.dialect.delimiter == ";" else "decimal='.'"
        marks = shown & {"decimal=','", "decimal='.'"} or {usual}
        for column in sure:
            if column.is_forced and column.spellings[0].option not in marks:
                raise column.too_many_places()
        for column in self.columns:
            # Only where the comma is the decimal mark, and so no delimiter, is 1.234 a thousand.
            is_plain = self.layout.dialect.delimiter != ";" and "decimal=','" not in shown
            has_point = any(s.option == "decimal='.'" and s.type.scale for s in column.spellings)
            column.settle(shown | {"decimal='.'"} if is_plain and has_point else shown)
        if self.layout.dialect.delimiter == "," and "decimal" not in self.options:
            # Where the comma is the delimiter, it is seldom the decimal mark too.
            commas = [
                c for c in self.columns if any(s.option == "decimal=','" for s in c.spellings)
            ]
            if commas and not any(column.is_surely_number for column in commas):
                raise commas[0].doubt()
