"""The least and the greatest value of an indexed column, for a database that keeps neither."""

from __future__ import annotations

import contextlib
from typing import Any

from relbuilder.adapters.databases.database import Database, Path
from relbuilder.adapters.databases.layouts import Column
from relbuilder.adapters.databases.values import MISFIT, reader


def range_of(database: Database, path: Path, column: Column) -> tuple[Any, Any]:
    if column.type.family in ("NUMBER", "DATE"):
        name, table = database.name(column.name), database.name(*path)
        ends = (f"(SELECT {end}({name}) FROM {table})" for end in ("MIN", "MAX"))
        with contextlib.suppress(*MISFIT):
            low, high = map(reader(column.type), database.ask(f"SELECT {', '.join(ends)}")[0])
            return low, high
    return None, None
