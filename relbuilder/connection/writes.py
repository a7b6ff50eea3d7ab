"""Carrying out a TableModify."""

from __future__ import annotations

from collections.abc import Iterable

from planner.nodes import TableModify
from relbuilder.adapters.memory import MemoryTable, Row


def apply(modify: TableModify, table: MemoryTable, input: Iterable[Row]) -> int:
    """Writes all of the rows or none, and returns their number."""
    width = len(table.row_type.types)
    added: list[Row] = []
    changed: list[tuple[Row, Row | None]] = []
    start = width if modify.inserts else 0
    for row in input:
        action = row[-1] if modify.operation == "MERGE" else modify.operation
        old = row[start : start + width]
        if action == "INSERT":
            added.append(row[:width])
        elif action == "DELETE":
            changed.append((old, None))
        else:
            new = list(old)
            for column, value in zip(modify.columns, row[start + width :], strict=False):
                new[column] = value
            changed.append((old, tuple(new)))
    table.write(added, changed)
    return len(added) + len(changed)
