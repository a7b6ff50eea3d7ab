"""`information_schema`, as the SQL standard names its tables and columns."""

from __future__ import annotations

from collections.abc import Iterator

from planner.tables import Table
from relbuilder.adapters.memory import MemoryTable
from relbuilder.catalog import View
from relbuilder.metadata_schemas.contents import Listed, attempt, table_type
from relbuilder.metadata_schemas.listings import Facts, Listing
from rex import types
from rex.duckdb_sql.names import text_literal
from rex.nodes import RexLiteral
from rex.types import RelDataType

_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19, "REAL": 7, "DOUBLE": 15}
_TABLE = "table_catalog table_schema table_name"
_CONSTRAINT = f"constraint_catalog constraint_schema constraint_name {_TABLE}"


def number_size(type: RelDataType) -> tuple[int | None, int | None, int | None]:
    """The precision, radix and scale of a numeric type."""
    if type.name not in types.NUMBERS:
        return None, None, None
    scale = (type.scale or 0) if type.name in types.EXACT else None
    return _DIGITS.get(type.name, type.precision), 10, scale


def _tables(table: Listed) -> Facts:
    kind = table_type(table.entry)
    yield {"table_type": "BASE TABLE" if kind == "TABLE" else kind}


def _columns(table: Listed) -> Facts:
    for position, name, type in table.columns():
        digits, radix, scale = number_size(type)
        is_sized = type.name in types.STRINGS | types.BINARIES
        yield {
            "column_name": name,
            "ordinal_position": position,
            "column_default": _default(table, position - 1),
            "is_nullable": "YES" if type.nullable else "NO",
            "data_type": type.name,
            "character_maximum_length": type.precision if is_sized else None,
            "numeric_precision": digits,
            "numeric_precision_radix": radix,
            "numeric_scale": scale,
            "datetime_precision": type.precision if type.name in types.DATETIMES else None,
            "full_data_type": str(type),
        }


def _default(table: Listed, field: int) -> str | None:
    defaults = table.entry.defaults if isinstance(table.entry, MemoryTable) else {}
    if not isinstance(default := defaults.get(field), RexLiteral):
        return None if default is None else str(default)
    if default.value is None or default.type.name in types.NUMBERS | {"BOOLEAN"}:
        return None if default.value is None else str(default.value).upper()
    return text_literal(str(default.value))


def _views(table: Listed) -> Facts:
    from relbuilder.sql_writer import to_sql

    if isinstance(view := table.entry, View):
        sql = view.sql or attempt(lambda: table.plan and to_sql(table.plan))
        yield {"view_definition": sql, "is_updatable": "NO"}


def _keys(table: Listed) -> Iterator[tuple[str, str, list[str]]]:
    """The name, the kind and the columns of each. The first that takes no NULL is the primary."""
    if not isinstance(entry := table.entry, Table):
        return
    keys = entry.unique if isinstance(entry, MemoryTable) else attempt(lambda: entry.keys)
    columns, has_primary = table.columns() if keys else [], False
    for key in dict.fromkeys(keys or ()) if columns else ():
        names = [columns[field][1] for field in key]
        if has_primary or any(columns[field][2].nullable for field in key):
            yield "_".join([table.name, *names, "key"]), "UNIQUE", names
        else:
            has_primary = True
            yield f"{table.name}_pkey", "PRIMARY KEY", names


def _constraints(table: Listed) -> Facts:
    for name, kind, _ in _keys(table):
        yield {"constraint_name": name, "constraint_type": kind}


def _key_columns(table: Listed) -> Facts:
    for name, _, columns in _keys(table):
        for position, column in enumerate(columns, 1):
            yield {"constraint_name": name, "column_name": column, "ordinal_position": position}


LISTINGS = (
    Listing("schemata", "catalog_name schema_name", lambda _: [{}], "schemas"),
    Listing("tables", f"{_TABLE} table_type", _tables),
    Listing(
        "columns",
        f"""{_TABLE} column_name ordinal_position# column_default is_nullable data_type
        character_maximum_length# numeric_precision# numeric_precision_radix# numeric_scale#
        datetime_precision# full_data_type""",
        _columns,
        "plans",
    ),
    Listing("views", f"{_TABLE} view_definition is_updatable", _views, "plans"),
    Listing("table_constraints", f"{_CONSTRAINT} constraint_type", _constraints),
    Listing("key_column_usage", f"{_CONSTRAINT} column_name ordinal_position#", _key_columns),
)
