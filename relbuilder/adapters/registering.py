"""Which table or schema stands for what a user gives to `db.register`."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from planner.tables import Table
from relbuilder.adapters import objects
from relbuilder.adapters.columnar import ColumnarTable
from relbuilder.adapters.memory import MemoryTable
from rex.errors import DataError, ProgrammingError

_DATABASE = re.compile(
    r"(?i)jdbc:|(?!(https?|s?ftp|file|s3a?|gs|az|abfss?|hdfs):)[a-z][\w+]+://|.*\.(sqlite3?|db)$"
)
_STORE_SCHEMAS = {
    **dict.fromkeys(["elasticsearch", "opensearch"], ("search", "SearchSchema")),
    **dict.fromkeys(["redis", "rediss"], ("redis", "RedisSchema")),
    "mongodb": ("mongodb", "MongoSchema"),
}
_STORE = re.compile(rf"({'|'.join(_STORE_SCHEMAS)})(\+\w+)?://")
_ARROW_METHODS = ("__arrow_c_stream__", "__arrow_c_array__")


def schema_of(data: Any) -> Any:
    """The schema for a database, or for a folder of several tables. Anything else, as it is."""
    if isinstance(data, str) and (store := _STORE.match(data)):
        package, name = _STORE_SCHEMAS[store[1]]
        return getattr(importlib.import_module(f"{__package__}.{package}"), name)(data)
    if isinstance(data, str | os.PathLike) and _is_database(os.fspath(data)):
        from relbuilder.adapters.databases import DatabaseSchema

        return DatabaseSchema(data)
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(os.path.expanduser(data)):
        return data
    from relbuilder.adapters.files.folders import FolderSchema, is_one_table

    schema = FolderSchema(data)
    return data if is_one_table(schema.path) else schema


def _is_database(place: str) -> bool:
    if not os.path.isfile(file := os.path.expanduser(place)):
        return bool(_DATABASE.match(place))
    with contextlib.suppress(OSError), open(file, "rb") as opened:
        head = opened.read(16)
        return head == b"SQLite format 3\0" or (not head and bool(_DATABASE.match(place)))
    return False


def table_of(data: Any) -> Table:
    """The table for anything that `db.register` takes.

    Data in memory is taken as it is now. A file is read again whenever it has changed.

    >>> print(table_of([{"id": 1, "name": "Ada"}, {"id": 2}]).row_type)
    RecordType(BIGINT id, VARCHAR name)
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        from relbuilder.adapters.files.formats import file_table

        return file_table(data)
    if isinstance(data, list | tuple) and data and all(map(_is_path, data)):
        from relbuilder.adapters.files.sets import FileSet

        table = FileSet(data)
        _ = table.version  # A mistyped path is reported here, not at the first query.
        return table
    if isinstance(data, Mapping):
        return _table_of_columns(data)
    if _speaks_arrow(data) or type(data).__module__.startswith("polars."):
        from relbuilder.adapters.frames import arrow_of_frame

        return ColumnarTable(arrow_of_frame(data))
    if isinstance(data, Iterable) and not isinstance(data, bytes):
        return MemoryTable(*objects.rows_of_records(data), has_declared_types=False)
    raise ProgrammingError(
        f"cannot make a table of a {type(data).__name__}",
        "pass a file's path, a list of dicts, an Arrow, pandas or Polars table, or a Table",
    )


def _speaks_arrow(data: Any) -> bool:
    return any(hasattr(data, method) for method in _ARROW_METHODS)


def _is_path(item: Any) -> bool:
    """A list of words is more likely a mistake for a list of rows."""
    return isinstance(item, os.PathLike) or (isinstance(item, str) and "." in item)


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
        return MemoryTable(*objects.rows_of_columns(lists), has_declared_types=False)
    from relbuilder.adapters.frames import arrow_of_columns

    return ColumnarTable(arrow_of_columns(columns.items()))
