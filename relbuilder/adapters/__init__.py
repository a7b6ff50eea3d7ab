"""Tables over the data that users have: Python objects, data frames and files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planner.tables import Table
from relbuilder.adapters import objects
from relbuilder.adapters.columnar import ColumnarTable, FileTable
from relbuilder.adapters.memory import MemoryTable
from relbuilder.adapters.parquet import ParquetTable
from rex.errors import DataError, NotSupportedError, ProgrammingError

if TYPE_CHECKING:
    from relbuilder.adapters.csv import CsvTable

__all__ = ["CsvTable", "ParquetTable", "table_of"]

_CSV_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_ARROW_METHODS = ("__arrow_c_stream__", "__arrow_c_array__")


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Every connection imports this package, and few need the CSV reader."""
        if name != "CsvTable":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from relbuilder.adapters.csv import CsvTable

        return CsvTable


def table_of(data: Any) -> Table:
    """The table for anything that `db.register` takes.

    Data in memory is taken as it is now. A file is read again whenever it has changed.

    >>> print(table_of([{"id": 1, "name": "Ada"}, {"id": 2}]).row_type)
    RecordType(BIGINT id, VARCHAR name)
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return _file_table(Path(data))
    if isinstance(data, Mapping):
        return _table_of_columns(data)
    if _speaks_arrow(data) or type(data).__module__.startswith("polars."):
        from relbuilder.adapters.frames import arrow_of_frame

        return ColumnarTable(arrow_of_frame(data))
    if isinstance(data, Iterable) and not isinstance(data, bytes):
        return MemoryTable(*objects.rows_of_records(data))
    raise ProgrammingError(
        f"cannot make a table of a {type(data).__name__}",
        "pass a file's path, a list of dicts, an Arrow, pandas or Polars table, or a Table",
    )


def _speaks_arrow(data: Any) -> bool:
    return any(hasattr(data, method) for method in _ARROW_METHODS)


def _file_table(path: Path) -> FileTable:
    from relbuilder.adapters.csv import CsvTable

    name = path.name.lower()
    table = ParquetTable(path) if name.endswith(_PARQUET_SUFFIXES) else CsvTable(path)
    _ = table.version  # A mistyped path is reported here, not at the first query.
    if isinstance(table, CsvTable) and not name.removesuffix(".gz").endswith(_CSV_SUFFIXES):
        hint = "wrap the path in CsvTable or ParquetTable if it is one of those"
        raise NotSupportedError(f"{path} is not named as a CSV or Parquet file", hint)
    return table


def _table_of_columns(data: Mapping[Any, Any]) -> Table:
    columns = {}
    for name, values in data.items():
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            hint = "a dict holds a list for each column; put a single row in a list"
            raise ProgrammingError(f'column "{name}" is a {type(values).__name__}', hint)
        is_array = _speaks_arrow(values) or hasattr(values, "dtype")
        columns[name] = values if is_array else list(values)
    lengths = {len(values): name for name, values in columns.items()}  # type: ignore[arg-type]
    if len(lengths) > 1:
        counts = ", ".join(f'"{name}" has {length}' for length, name in lengths.items())
        raise DataError(f"the columns differ in length: {counts}")
    lists = {name: values for name, values in columns.items() if isinstance(values, list)}
    if len(lists) == len(columns):
        return MemoryTable(*objects.rows_of_columns(lists))
    from relbuilder.adapters.frames import arrow_of_columns

    return ColumnarTable(arrow_of_columns(columns.items()))
