"""Small databases, and the rules that their tables set."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from planner.nodes import RelNode, TableScan
from planner.tables import TableDescription
from rex.errors import ProgrammingError
from rex.values import comparison_key

Row = tuple[Any, ...]
Name = tuple[str, ...]
#: Never changed once made, so that a variant shares most of its parent's lists.
Database = dict[Name, list[Row]]
Column = tuple[Name, int]


def tables_of(plans: Iterable[RelNode]) -> dict[Name, TableDescription]:
    """The tables that the plans read, each with all the keys that any of them relies on."""
    tables: dict[Name, TableDescription] = {}
    for rel in (rel for plan in plans for rel in plan.walk(sub_queries=True)):
        if isinstance(rel, TableScan) and not rel.table.is_transient:
            table, known = rel.table, tables.get(rel.table.name, rel.table)
            if known.row_type.types != table.row_type.types:
                both = f"{known.row_type.text(True)} and {table.row_type.text(True)}"
                raise ProgrammingError(
                    f"the plans disagree on the columns of {table}: {both}",
                    "make both plans over the same tables",
                )
            tables[table.name] = known.replace(keys=tuple(dict.fromkeys(known.keys + table.keys)))
    return tables


def size(database: Database) -> int:
    return sum(map(len, database.values()))


def with_value(row: Row, field: int, value: Any) -> Row:
    return (*row[:field], value, *row[field + 1 :])


def keyed(table: TableDescription, rows: Sequence[Row]) -> list[Row]:
    """The rows, less each that repeats a key of an earlier one."""
    for key in table.keys:
        hashers = [(field, comparison_key(table.row_type.types[field])) for field in key]
        firsts: dict[Row, Row] = {}
        for row in rows:
            values = [h(row[i]) if h and row[i] is not None else row[i] for i, h in hashers]
            firsts.setdefault(tuple(values), row)
        rows = list(firsts.values())
    return list(rows)
