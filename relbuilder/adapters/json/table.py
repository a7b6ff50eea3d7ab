"""A JSON or JSON Lines file as a table."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from planner.tables import Row, Statistics
from relbuilder.adapters.arrow.blocks import taken
from relbuilder.adapters.csv.columns import Column, declared_types
from relbuilder.adapters.csv.options import Options as CsvOptions
from relbuilder.adapters.csv.options import check
from relbuilder.adapters.files.samples import Sample, column_statistics
from relbuilder.adapters.files.surveys import SurveyedTable
from relbuilder.adapters.files.table import with_text_for_unknown
from relbuilder.adapters.json.records import EXACT, QUICK, Batch, Records, text_of
from relbuilder.adapters.json.shapes import Place, Shape, refuse_half_characters, typed
from relbuilder.adapters.json.skimming import skimmed
from relbuilder.adapters.text import Source
from rex import types
from rex.duckdb_sql.names import text_literal, type_name
from rex.errors import DataError
from rex.stopping import checkpoint
from rex.traversal import postorder
from rex.types import RelDataType
from rex.values import row_maker

_MAX_COLUMNS = 10_000


class Options(TypedDict, total=False):
    #: A name that Python's codecs know, such as `cp1251`.
    encoding: str
    #: The types of some columns, by name. As `varchar`, any value is kept as its JSON.
    types: Mapping[str, str | RelDataType]
    #: How the dates of the columns in `types` are written, as for `strptime`.
    date_format: str
    #: Whether the table has the one column `_MAP`, which holds the whole record.
    map_column: bool


class JsonTable(SurveyedTable["Survey"]):
    """An array of objects, or objects one after another as in JSON Lines. It may be compressed.

    Each key is a column, whose type is found from the whole file. With `map_column=True`, as a
    Calcite factory may ask, there is one column instead, a ROW, for queries like `_MAP['title']`.
    """

    def __init__(self, path: str | os.PathLike[str], **options: Unpack[Options]) -> None:
        super().__init__(path)
        check(options, "JSON", Options)
        self.options, self.surveyor = options, Survey

    def scan_fields(self, fields: Sequence[int]) -> Generator[Row, None, None]:
        survey = self.survey()
        for batch in self.unchanged(survey.batches()):
            values = [survey.values(batch.records, field, batch) for field in fields]
            yield from zip(*values, strict=True) if values else [()] * len(batch.records)

    def duckdb_query(self) -> str | None:
        return self.survey().duckdb_query


class Survey:
    """What a reading of the whole of one version of a file finds."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, path = source, source.path
        self._is_wrapped = options.get("map_column", False)
        self._shapes: dict[str, Shape] = {}
        #: A value of a declared type is read from its text, just as a cell of a CSV file is.
        self._declared: dict[str, Column] = {}
        as_cells: CsvOptions = {"decimal": "."}
        if "date_format" in options:
            as_cells["date_format"] = options["date_format"]
        given = options.get("types", {})
        for name, type in declared_types(given, list(given), path).items():
            self._declared[name] = Column(name, type, self._source, as_cells)
        self._has_skimmed = False
        while self._read():
            pass
        names = list(self._shapes) or list(self._declared)
        if not names:
            hint = "give types= to declare its columns"
            raise DataError(f"{path} has no record with a key, so its columns are unknown", hint)
        declared_types(given, names, path)
        for column in self._declared.values():
            column.settle(())
        found = types.row_of(
            names, [(self._declared.get(n) or self._shapes[n]).type for n in names]
        )
        self._record_type = with_text_for_unknown(found)
        self.found_type = types.row_of(["_MAP"], [found]) if self._is_wrapped else found
        self.row_type = with_text_for_unknown(self.found_type)
        self._parts = list(postorder([self._record_type], lambda type: type.types))
        self._needs_text = bool(self._declared) or any(t.name == "DECIMAL" for t in self._parts)
        self.statistics = self._statistics()
        self._sample = Sample()

    def _read(self) -> bool:
        """Shows each column its values. True if a late one calls for another reading."""
        reader, self._rows, self._sample = Records(self._source, EXACT), 0, Sample()
        again, skims = False, not (self._declared or self._has_skimmed)
        for batch in reader.batches(self._skim if skims else None):
            checkpoint()
            records = batch.records
            self._rows += len(records)
            for key in dict.fromkeys(itertools.chain.from_iterable(records)):
                again |= self._observe(key, [record.get(key) for record in records], batch)
            picked = map(records.__getitem__, self._sample.positions(len(records)))
            self._sample.add([_flat(record)] for record in picked)
        self._is_regular, self._is_array = reader.is_regular, reader.is_array
        # The digits of a DECIMAL are counted in every value.
        parts = postorder([self._type_so_far()], lambda type: type.types)
        return again or (skims and self._has_skimmed and any(x.name == "DECIMAL" for x in parts))

    def _type_so_far(self) -> RelDataType:
        return types.row_of(self._shapes, [shape.type for shape in self._shapes.values()])

    def _skim(self, lines: str) -> int:
        checkpoint()
        if not (records := skimmed(lines, self._type_so_far())):
            return 0
        self._rows, self._has_skimmed = self._rows + len(records), True
        flat = records.select([i for i, x in enumerate(records.schema) if not x.type.num_fields])
        self._sample.add(zip(taken(flat, self._sample.positions(len(records))).to_pylist()))
        return len(records)

    def _observe(self, key: str, values: list[Any], batch: Batch) -> bool:
        place = Place(batch, (key,))
        if key not in self._shapes and len(self._shapes) == _MAX_COLUMNS:
            problem = f"the records have more than {_MAX_COLUMNS:,} different keys"
            raise batch.error(0, problem, "write a record for each row, in an array")
        shape = self._shapes.setdefault(key, Shape())
        if key not in self._declared:
            return shape.observe(values, place)
        try:
            texts = list(map(text_of, values))
        except RecursionError:
            raise batch.error(0, f'from here on, "{key}" is nested too deeply') from None
        refuse_half_characters(texts, place)
        return self._declared[key].observe([text or "" for text in texts], lambda: batch.lines)

    def batches(self) -> Generator[Batch, None, None]:
        yield from Records(self._source, EXACT if self._needs_text else QUICK).batches()

    def values(self, records: list[dict[str, Any]], field: int, batch: Batch) -> Sequence[Any]:
        if not self._is_wrapped:
            return self._values(records, field, batch)
        names = self._record_type.names
        fields = [self._values(records, i, batch) for i in range(len(names))]
        return list(map(row_maker(names), *fields))

    def _values(self, records: list[dict[str, Any]], field: int, batch: Batch) -> Sequence[Any]:
        key, type = self._record_type.names[field], self._record_type.types[field]
        values = [record.get(key) for record in records]
        if key not in self._declared:
            return typed(values, type)
        texts = list(map(text_of, values))
        if type.family == "STRING":
            return texts
        return self._declared[key].values([text or "" for text in texts], lambda: batch.lines)

    def _statistics(self) -> Statistics:
        columns = {}
        for field, (key, type) in enumerate(
            zip(self.row_type.names, self.row_type.types, strict=True)
        ):
            if not type.types and key not in self._declared:
                values = typed([record.get(key) for (record,) in self._sample.rows], type)
                columns[field] = column_statistics(values, self._rows)
        return Statistics(self._rows, columns)

    @functools.cached_property
    def duckdb_query(self) -> str | None:
        """None if a value must be exact, since DuckDB reads a fraction as a float first."""
        file, row_type = self._source.duckdb_arguments(), self._record_type
        is_plain = self._is_regular and not (self._needs_text or self._is_wrapped)
        if not (file and is_plain and all(map(_has_plain_names, self._parts))):
            return None
        names, spelled = map(text_literal, row_type.names), map(type_name, row_type.types)
        columns = ", ".join(map("{}: {}".format, names, map(text_literal, spelled)))
        format = "array" if self._is_array else "unstructured"
        return (
            f"FROM read_json({file}, format = '{format}', records = true, columns = {{{columns}}})"
        )


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if not isinstance(value, list | dict)}


def _has_plain_names(type: RelDataType) -> bool:
    """DuckDB takes names in any case to be the same."""
    names = {name.casefold() for name in type.names if name and name.isprintable()}
    return len(names) == len(type.names)
