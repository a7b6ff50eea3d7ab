"""MySQL's catalog: its types as ours, its indexes and its statistics. All arrives as text."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING

from planner.tables import ColumnStatistics, Statistics
from relbuilder.adapters.databases.database import Path
from relbuilder.adapters.databases.layouts import Column, Layout, indexes_of
from relbuilder.adapters.databases.ranges import range_of
from rex import types
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.adapters.databases.mysql.database import MySQLDatabase

_OWN = "('information_schema', 'mysql', 'performance_schema', 'sys')"
_OF_TABLE = "WHERE table_schema = %s AND table_name = %s"
SCHEMAS = f"""
    SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN {_OWN} ORDER BY 1
"""
TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = %s"
VIEW = f"{TABLES} AND table_name = %s AND table_type = 'VIEW'"
#: The collation that most indexed columns have, and the default one of utf8mb4.
COLLATIONS = """
    SELECT (
      SELECT collation_name FROM information_schema.columns
      WHERE table_schema = DATABASE() AND character_set_name IN ('utf8mb4', 'utf8mb3', 'latin1')
      GROUP BY 1 ORDER BY SUM(column_key <> '') DESC, COUNT(*) DESC, 1 LIMIT 1
    ), COLLATION(CONVERT('' USING utf8mb4))
"""
COLUMNS = f"""
    SELECT column_name, column_type, is_nullable, collation_name, extra
    FROM information_schema.columns {_OF_TABLE} ORDER BY ordinal_position
"""
INDEXES = f"""
    SELECT index_name, column_name, non_unique, index_type, cardinality
    FROM information_schema.statistics {_OF_TABLE}
    ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index
"""
_TABLE = f"SELECT engine, table_rows FROM information_schema.tables {_OF_TABLE}"
#: Others, such as MERGE and FEDERATED, declare keys that they do not enforce.
_ENFORCING = frozenset({"InnoDB", "MyISAM", "Aria", "MEMORY", "ROCKSDB"})
_DECLARED = re.compile(r"(\w+)(?:\((\d+)(?:,(\d+))?\))?")
#: Signed, and unsigned.
_INTEGERS = {
    "tinyint": (types.TINYINT, types.SMALLINT),
    "smallint": (types.SMALLINT, types.INTEGER),
    "mediumint": (types.INTEGER, types.INTEGER),
    "int": (types.INTEGER, types.BIGINT),
    "bigint": (types.BIGINT, types.decimal(20)),
}
_PLAIN = {
    "double": types.DOUBLE,
    "date": types.DATE,
    "time": types.TIME,
    "datetime": types.TIMESTAMP,
    "timestamp": types.TIMESTAMP,
    **{f"{size}text": types.VARCHAR for size in ("tiny", "", "medium", "long")},
    **{f"{size}blob": types.VARBINARY for size in ("tiny", "", "medium", "long")},
}
_SHAPES = re.compile("geom|point|linestring|polygon|vector")


def layout(database: MySQLDatabase, path: Path) -> Layout:
    dialect, columns = database.dialect, []
    engine = next(iter(database.ask(_TABLE, *path)), [None])[0]
    is_enforced = engine in _ENFORCING
    for name, declared, nullable, collation, extra in database.ask(COLUMNS, *path):
        type, read = _mapped(declared)
        if declared == "tinyint(1)" and _holds_truths(database, path, name):
            type = types.BOOLEAN
        if read is None or (collation and collation != dialect.kept):
            read = dialect.widened("{0}")
        elif "INVISIBLE" in extra:
            read = f"({read})"  # So that it is named, as `*` leaves it out.
        type = type.with_nullable(nullable == "YES" or not is_enforced)
        columns.append(Column(name, type, declared, read))
    found: dict[tuple[str, bool], list[str | None]] = defaultdict(list)
    for index, name, repeats, kind, _ in database.ask(INDEXES, *path):
        if kind in ("BTREE", "HASH"):
            found[index, is_enforced and repeats == "0"].append(name)
    indexes = indexes_of(columns, [(names, is_unique) for (_, is_unique), names in found.items()])
    return Layout(columns, indexes, is_view=engine is None)


def _mapped(declared: str) -> tuple[RelDataType, str | None]:
    """Our type, and how to read one. What we lack is converted to text, for which this is None."""
    found = _DECLARED.match(declared)
    assert found
    name, size, scale = found[1], int(found[2] or 0), int(found[3] or 0)
    match name:
        case _ if name in _INTEGERS:
            # ZEROFILL would show in the text of a number.
            return _INTEGERS[name]["unsigned" in declared], "{0}" + " + 0" * ("zero" in declared)
        case "decimal":
            return types.decimal(min(size, types.MAX_PRECISION), scale), "{0}"
        case "float":
            # As it is, it would be sent with six digits.
            return types.REAL, "CAST({0} AS DOUBLE)"
        case "double" if size:
            # What is computed from it would be rounded to its places.
            return types.DOUBLE, "CAST({0} AS DOUBLE)"
        case "char" | "varchar" if size:
            return types.sized(name.upper(), size), "{0}"
        case "binary" | "varbinary" if size:
            return types.sized("VARBINARY", size), "{0}"
        case "bit":
            type = types.BOOLEAN if size == 1 else types.BIGINT if size < 64 else types.decimal(20)
            return type, "CAST({0} AS UNSIGNED)"
        case "year":
            return types.SMALLINT, "CAST({0} AS SIGNED)"
        case "enum" | "set":
            return types.sized("VARCHAR", len(declared)), None
        case _ if name in _PLAIN:
            return _PLAIN[name], "{0}"
        case _ if _SHAPES.search(name):
            return types.VARBINARY, "CAST({0} AS BINARY)"
    return types.VARCHAR, None


def _holds_truths(database: MySQLDatabase, path: Path, name: str) -> bool:
    """BOOLEAN is only another name for TINYINT(1), in which some keep small numbers."""
    sample = f"SELECT {database.name(name)} AS x FROM {database.name(*path)} LIMIT 10000"
    return not database.ask(f"SELECT 1 FROM ({sample}) AS sample WHERE x NOT IN (0, 1) LIMIT 1")


def statistics(database: MySQLDatabase, path: Path, layout: Layout) -> Statistics:
    if layout.is_view:
        return Statistics()
    # Its estimate lags behind a table that has just been filled.
    sample = f"SELECT 1 FROM {database.name(*path)} LIMIT 10000"
    rows = int(database.ask(f"SELECT COUNT(*) FROM ({sample}) AS sample")[0][0])
    if rows == 10000:
        rows = max(rows, *(int(count or 0) for _, count in database.ask(_TABLE, *path)))
    leading: dict[str, tuple[str, int]] = {}
    for index, name, _, _, count in database.ask(INDEXES, *path):
        leading.setdefault(index, (name, int(count or 0)))
    counts = dict(leading.values())
    columns = {}
    for field in layout.indexed:
        column = layout.columns[field]
        distinct = rows if (field,) in layout.keys else min(counts.get(column.name, 0), rows)
        columns[field] = ColumnStatistics(distinct or None, None, *range_of(database, path, column))
    return Statistics(rows, columns)
