"""Tables over the data that users have: Python objects, data frames and files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbuilder import lazy_names
from relbuilder.adapters.registering import schema_of, table_of

if TYPE_CHECKING:
    from relbuilder.adapters.csv import CsvTable
    from relbuilder.adapters.files.folders import FolderSchema
    from relbuilder.adapters.files.formats import file_table
    from relbuilder.adapters.files.sets import FileSet
    from relbuilder.adapters.json import JsonTable
    from relbuilder.adapters.parquet import ParquetTable

__all__ = [
    "CsvTable",
    "FileSet",
    "FolderSchema",
    "JsonTable",
    "ParquetTable",
    "file_table",
    "schema_of",
    "table_of",
]

# Every connection imports this package, and few need the readers of files.
_MODULES = {
    "CsvTable": ".csv",
    "FileSet": ".files.sets",
    "FolderSchema": ".files.folders",
    "JsonTable": ".json",
    "ParquetTable": ".parquet",
    "file_table": ".files.formats",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names.loader(__name__, _MODULES)
