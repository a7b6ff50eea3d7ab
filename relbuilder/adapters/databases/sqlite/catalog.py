"""SQLite's catalog: the types of its columns, its indexes and its statistics."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from planner.tables import ColumnStatistics, Statistics
from relbuilder.adapters.databases.database import Path
from relbuilder.adapters.databases.layouts import Column, Index, Layout, indexes_of
from relbuilder.adapters.databases.ranges import range_of
from relbuilder.adapters.databases.sqlite import storage
from rex import types

if TYPE_CHECKING:
    from relbuilder.adapters.databases.sqlite.database import SQLiteDatabase

_STORED = "FROM sqlite_master WHERE type IN ('table', 'view')"
TABLES = f"SELECT name {_STORED} AND name NOT GLOB 'sqlite_*' ORDER BY name"
VIEW = f"SELECT name {_STORED} AND name = ? AND type = 'view'"
SIGNATURE = f"SELECT sql, (SELECT schema_version FROM pragma_schema_version) {_STORED} AND name = ?"
_COLUMNS = 'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1'
_INDEXES = 'SELECT name, "unique", origin FROM pragma_index_list(?) WHERE NOT partial'
_ROWID = "INTEGER PRIMARY KEY"
#: Only for these do stored values that differ always stand for values that differ.
_KEY_TYPES = re.compile("INT|CHAR|CLOB|TEXT", re.IGNORECASE)
_SAMPLE_ROWS, _COUNTED_ROWS = 1000, 100_000


def layout(database: SQLiteDatabase, path: Path) -> Layout:
    table = path[1]
    definition = database.ask(f"SELECT sql {_STORED} AND name = ?", table)[0][0]
    is_stored = not re.match(r"CREATE\s+(VIEW|VIRTUAL)", definition, re.IGNORECASE)
    described, listed = database.ask(_COLUMNS, table), database.ask(_INDEXES, table)
    # A primary key with no index of its own is the rowid. Any other may hold NULLs.
    has_rowid = is_stored and all(origin != "pk" for _, _, origin in listed)
    columns, indexes = list[Column](), list[Index]()
    for name, declared, is_solid, is_primary in described:
        type, read = storage.declared_type(declared), "{0}"
        if type is None:
            sample = f"SELECT typeof({database.name(name)}) AS class FROM {database.name(*path)}"
            found = f"SELECT DISTINCT * FROM ({sample} WHERE class <> 'null' LIMIT {_SAMPLE_ROWS})"
            type = storage.sampled_type({each for (each,) in database.ask(found)}, declared)
            # Beside a column of numeric affinity, text that looks like a number becomes one.
            read = "+{0}" if declared and type.name == "VARCHAR" else read
        if type.name == "VARCHAR" and (not is_stored or "COLLATE" in definition.upper()):
            read += " COLLATE BINARY"
        if is_primary and has_rowid:
            indexes.append(Index((len(columns),), True))
            type, declared, is_solid = types.BIGINT, _ROWID, True
        columns.append(
            Column(name, type.with_nullable(not (is_solid and is_stored)), declared, read)
        )
    exact = {x.name for x in columns if _KEY_TYPES.search(x.declared)}
    for index, is_unique, _ in listed:
        names = [name for (name,) in database.ask("SELECT name FROM pragma_index_info(?)", index)]
        indexes += indexes_of(columns, [(names, is_unique and exact.issuperset(names))])
    return Layout(columns, indexes, is_view=not is_stored)


def is_rowid(layout: Layout, field: int) -> bool:
    return layout.columns[field].declared == _ROWID


def statistics(database: SQLiteDatabase, path: Path, layout: Layout) -> Statistics:
    """Without ANALYZE there are none, so distinct values are counted in the first rows."""
    if layout.is_view:
        return Statistics()
    table, analyzed = database.name(*path), {}
    if database.ask(f"SELECT 1 {_STORED} AND name = 'sqlite_stat1'"):
        first = "(SELECT name FROM pragma_index_info(idx) WHERE seqno = 0)"
        found = database.ask(f"SELECT {first}, stat FROM sqlite_stat1 WHERE tbl = ?", path[1])
        analyzed = {name: list(map(int, re.findall(r"\d+", stat))) for name, stat in found}
    ((rows,),) = database.ask(f"SELECT COUNT(*) FROM {table}")
    columns = {}
    for field in layout.indexed:
        column = layout.columns[field]
        if (field,) in layout.keys:
            distinct = rows
        elif len(counts := analyzed.get(column.name, [])) > 1:
            distinct = counts[0] / max(counts[1], 1)
        else:
            name = database.name(column.name)
            sample = f"SELECT {name} AS x FROM {table} ORDER BY 1 LIMIT {_COUNTED_ROWS}"
            ((seen,),) = database.ask(f"SELECT COUNT(DISTINCT x) FROM ({sample})")
            distinct = seen * max(rows / _COUNTED_ROWS, 1)
        columns[field] = ColumnStatistics(distinct or None, None, *range_of(database, path, column))
    return Statistics(rows, columns)
