"""Tables over the data that users have: Python objects, data frames and files."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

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

_MODULES = {
    "CsvTable": "csv",
    "FileSet": "files.sets",
    "FolderSchema": "files.folders",
    "JsonTable": "json",
    "ParquetTable": "parquet",
    "file_table": "files.formats",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Every connection imports this package, and few need the readers of files."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
