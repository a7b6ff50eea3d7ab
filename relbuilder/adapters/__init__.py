"""Tables over the data that users have: Python objects, data frames and files."""

from __future__ import annotations

import os
from typing import Any

from planner.tables import Table
from relbuilder.adapters.columnar import ColumnarTable
from relbuilder.adapters.parquet import ParquetTable

__all__ = ["ParquetTable", "table_of"]


def table_of(data: Any) -> Table:
    """The table for anything that `db.register` takes."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return ParquetTable(data)
    import pyarrow

    return ColumnarTable(
        pyarrow.Table.from_pylist(data) if isinstance(data, list) else pyarrow.table(data)
    )
