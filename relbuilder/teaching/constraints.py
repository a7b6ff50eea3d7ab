"""The foreign keys and checks of CREATE TABLE, on which an answer may rely."""

from __future__ import annotations

import contextlib
import functools

from planner.nodes import RelNode, TableScan
from relbuilder.adapters.memory import MemoryTable
from relbuilder.connection import Connection
from relbuilder.counterexamples.databases import Row, tables_of, with_value
from relbuilder.counterexamples.references import Checks
from rex.errors import DataError


def declared(db: Connection, plans: list[RelNode]) -> tuple[dict[str, str], Checks]:
    """Those of the tables that the plans read, as `counterexample` takes them."""
    described = tables_of(plans)
    with db._lock, db.catalog.using(()):  # These are full names.
        found = {name: db.catalog.find(name)[1] for name in described}
    tables = {name: table for name, table in found.items() if isinstance(table, MemoryTable)}
    references, checks = {}, {}
    for name, table in tables.items():
        for key in table.foreign_keys:
            for parent, other in tables.items():
                target = key.target or _primary_key(other)
                is_meant = parent[-1].casefold() == key.table.casefold()
                if is_meant and _has(table, key.column) and _has(other, target):
                    references[".".join([*name, key.column])] = ".".join([*parent, target])
        # A table with no rows does not show how to keep its checks.
        if table.checks and (example := db.execute(TableScan(described[name])).fetchone()):
            checks[name] = functools.partial(_nearest, table, example)
    return references, checks


def _primary_key(table: MemoryTable) -> str:
    is_single = table.keys and len(table.keys[0]) == 1
    return table.row_type.names[table.keys[0][0]] if is_single else ""


def _has(table: MemoryTable, column: str) -> bool:
    return column.casefold() in map(str.casefold, table.row_type.names)


def _nearest(table: MemoryTable, allowed: Row, row: Row) -> Row:
    """Takes as much of `row` into an allowed one as the checks let it."""
    if _allows(table, row):
        return row
    for field, value in enumerate(row):
        if _allows(table, changed := with_value(allowed, field, value)):
            allowed = changed
    return allowed


def _allows(table: MemoryTable, row: Row) -> bool:
    with contextlib.suppress(DataError):
        return all(test(row) is not False for _, test in table.checks)
    return False
