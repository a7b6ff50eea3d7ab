"""PostgreSQL's catalog: its types as ours, its indexes and its statistics."""

from __future__ import annotations

import contextlib
import re
from typing import TYPE_CHECKING, Any

from planner.tables import ColumnStatistics, Statistics
from relbuilder.adapters.databases.database import Path
from relbuilder.adapters.databases.layouts import Column, Layout, indexes_of
from relbuilder.adapters.databases.values import MISFIT, reader
from rex import types
from rex.errors import DatabaseError
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.adapters.databases.postgres.database import PostgresDatabase

SCHEMAS = """
    SELECT nspname FROM pg_namespace
    WHERE nspname !~ '^pg_(toast|temp)' AND nspname NOT IN ('pg_catalog', 'information_schema')
    ORDER BY 1
"""
TABLES = """
    SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %s AND relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY 1
"""
RELKIND = "SELECT relkind::text FROM pg_class WHERE oid = to_regclass(%s)"
#: The encoding, and the collation other than the default that most indexes have.
TEXT = """
    SELECT current_setting('server_encoding'), (
      SELECT c.oid FROM pg_index, unnest(indcollation::oid[]) AS used, pg_collation c
      WHERE c.oid = used AND collisdeterministic AND collname <> 'default' AND indrelid >= 16384
      GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1)
"""
# A row of the catalog has a new `xmin` after each change, but within one transaction.
SIGNATURE = """
    SELECT oid, xmin::text, relhassubclass, reltuples,
      ARRAY(SELECT (attname, atttypid, atttypmod, attnotnull, xmin) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0)::text,
      ARRAY(SELECT (indexrelid, indisvalid) FROM pg_index WHERE indrelid = c.oid)::text
    FROM pg_class c WHERE oid = to_regclass(%s)
"""
# Constraints bind neither the tables that inherit from one, nor a foreign table.
_KIND = """
    SELECT relkind IN ('v', 'f') OR relrowsecurity,
      relkind IN ('p', 'm') OR relkind = 'r' AND NOT relhassubclass
    FROM pg_class WHERE oid = to_regclass(%s)
"""
_COLUMNS = """
    WITH RECURSIVE typed AS (
      SELECT attnum AS number, atttypid AS type, atttypmod AS size FROM pg_attribute
      WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT number, typbasetype, typtypmod FROM typed JOIN pg_type ON oid = type AND typtype = 'd')
    SELECT attname, format_type(type, size), attcollation, attnotnull AND NOT EXISTS (
      SELECT FROM pg_constraint
      WHERE conrelid = attrelid AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey))
    FROM typed
    JOIN pg_type t ON t.oid = type AND typtype <> 'd'
    JOIN pg_attribute ON attrelid = to_regclass(%s) AND attnum = number
    ORDER BY attnum
"""
_INDEXES = """
    SELECT ARRAY(
        SELECT attname::text FROM unnest(indkey::int2[]) WITH ORDINALITY AS k (number, place)
        LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
        WHERE place <= indnkeyatts ORDER BY place),
      indisunique AND indimmediate
    FROM pg_index WHERE indrelid = to_regclass(%s) AND indisvalid AND indpred IS NULL
    ORDER BY indisprimary DESC, indexrelid
"""
_STATISTICS = """
    SELECT attname, n_distinct, null_frac,
      histogram_bounds::text::text[] || most_common_vals::text::text[]
    FROM pg_stats WHERE schemaname = %s AND tablename = %s AND attname = ANY (%s) ORDER BY inherited
"""
_TYPES = {
    "boolean": types.BOOLEAN,
    "smallint": types.SMALLINT,
    "integer": types.INTEGER,
    "bigint": types.BIGINT,
    "real": types.REAL,
    "double precision": types.DOUBLE,
    "text": types.VARCHAR,
    "character varying": types.VARCHAR,
    "bytea": types.VARBINARY,
    "date": types.DATE,
    "time without time zone": types.TIME,
    "timestamp without time zone": types.TIMESTAMP,
    "timestamp with time zone": types.TIMESTAMP_TZ,
    "uuid": types.UUID,
}
_CAST = {
    "money": (types.decimal(19, 2), "CAST({0} AS NUMERIC)"),
    "inet": (types.VARCHAR, "ABBREV({0})"),
    "oid": (types.BIGINT, "CAST({0} AS BIGINT)"),
}
_SIZE = re.compile(r"\((\d+)(?:,(-?\d+))?\)")
_DEFAULT_COLLATION = 100
#: The fewest places for a NUMERIC of no declared size, and those that a quotient has there.
_FEW_PLACES, _MANY_PLACES = 10, 20


def layout(database: PostgresDatabase, path: Path) -> Layout:
    table, columns = database.name(*path), []
    is_view, is_enforced = next(iter(database.ask(_KIND, table)), (False, False))
    for name, declared, collation, is_solid in database.ask(_COLUMNS, table, table):
        type, read = _mapped(declared) or (_measured(database, table, name), "{0}")
        # Two other collations cannot meet in one expression, and some equate different text.
        if collation not in (0, _DEFAULT_COLLATION, database.dialect.collation):
            read += ' COLLATE "default"'
        columns.append(
            Column(name, type.with_nullable(not (is_solid and is_enforced)), declared, read)
        )
    found = [
        (names, is_unique and is_enforced) for names, is_unique in database.ask(_INDEXES, table)
    ]
    return Layout(columns, indexes_of(columns, found), is_view)


def _mapped(declared: str) -> tuple[RelDataType, str] | None:
    """Our type, and how to read one. What we lack is text. None is a NUMERIC of no known size."""
    if declared.endswith("[]"):
        element, read = _mapped(declared[:-2]) or (types.decimal(38, _MANY_PLACES), "{0}")
        array = "{0}" if read == "{0}" else "CAST({0} AS TEXT[])"
        element = element if read == "{0}" else types.VARCHAR
        return types.array_of(element.with_nullable(True)), f"CAST(TO_JSON({array}) AS TEXT)"
    name, size = _SIZE.sub("", declared), _SIZE.search(declared)
    if name == "numeric":
        if not size:
            return None
        scale = int(size[2] or 0)
        digits = max(int(size[1]) - min(scale, 0), scale)
        if digits > types.MAX_PRECISION:
            return types.decimal(types.MAX_PRECISION, min(max(scale, 0), _MANY_PLACES)), "{0}"
        return types.decimal(digits, max(scale, 0)), "{0}"
    if size and name in ("character", "character varying"):
        return types.sized("CHAR" if name == "character" else "VARCHAR", int(size[1])), "{0}"
    if name.split()[0] == "interval":
        return types.MONTHS if name.endswith(("year", "month")) else types.DURATION, "{0}"
    if name in _TYPES:
        return _TYPES[name], "{0}"
    return _CAST.get(name, (types.VARCHAR, "CAST({0} AS TEXT)"))


def _measured(database: PostgresDatabase, table: str, name: str) -> RelDataType:
    """The places that its first values need. A view may take too long to give any."""
    sample = f"SELECT {database.name(name)} AS x FROM {table} LIMIT 10000"
    sql = f"SELECT max(min_scale(x)), max(length(trunc(abs(x))::text)) FROM ({sample}) AS sample"
    places, whole = _MANY_PLACES, 1
    with (
        contextlib.suppress(DatabaseError),
        database.connection() as connection,
        connection.transaction(force_rollback=True),
    ):
        connection.execute("SET LOCAL statement_timeout = '2s'")
        places, whole = (x or 0 for x in connection.execute(sql).fetchone())
    wanted = _FEW_PLACES if places <= _FEW_PLACES else max(places, _MANY_PLACES)
    return types.decimal(38, max(min(wanted, 38 - whole), 0))


def statistics(database: PostgresDatabase, path: Path, layout: Layout) -> Statistics:
    """The planner's own estimate of the rows serves for views too, and before any ANALYZE."""
    (((plan,),),) = database.ask(f"EXPLAIN (FORMAT JSON) SELECT FROM {database.name(*path)}")
    rows = float(plan["Plan"]["Plan Rows"])
    fields = {x.name: i for i, x in enumerate(layout.columns) if not x.type.types}
    columns = {}
    for name, distinct, nulls, values in database.ask(_STATISTICS, *path, list(fields)):
        count = distinct if distinct >= 0 else -distinct * rows
        ends = _range(values, layout.columns[fields[name]].type)
        columns[fields[name]] = ColumnStatistics(count or None, nulls, *ends)
    return Statistics(rows, columns)


def _range(texts: list[str] | None, type: RelDataType) -> tuple[Any, Any]:
    if texts and type.family in ("NUMBER", "DATE"):
        with contextlib.suppress(*MISFIT):
            values = [x for x in map(reader(type), texts) if x == x]
            return min(values), max(values)
    return None, None
