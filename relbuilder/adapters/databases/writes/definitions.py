"""The columns and constraints of CREATE TABLE, in a database's SQL."""

from __future__ import annotations

from typing import TYPE_CHECKING

from planner import construct
from planner.nodes import TableScan
from planner.tables import TableDescription
from relbuilder.adapters.modifiable import Columns, TableDefinition
from relbuilder.sql_writer import to_sql
from rex.nodes import RexNode

if TYPE_CHECKING:
    from relbuilder.adapters.databases.writes.writer import Writer


def creation(writer: Writer, definition: TableDefinition) -> str:
    row_type, names = (
        definition.row_type,
        list(map(writer.database.name, definition.row_type.names)),
    )
    keyed = {i for key in (definition.primary_key, *definition.unique) for i in key}

    def spelled(expr: RexNode) -> str:
        scan = TableScan(TableDescription(("t",), row_type, (), False))
        query = to_sql(construct.project(scan, [expr], ["value_"]), writer.dialect_name)
        return f"({query.removeprefix('SELECT').rpartition(' AS value_')[0].strip()})"

    def listed(key: Columns) -> str:
        return f"({', '.join(names[i] for i in key)})"

    items = [
        f"{names[i]} {writer.column_type(type, i in keyed)}"
        + " NOT NULL" * (not type.nullable)
        + (f" DEFAULT {spelled(definition.defaults[i])}" if i in definition.defaults else "")
        for i, type in enumerate(row_type.types)
    ]
    items += [f"PRIMARY KEY {listed(key)}" for key in [definition.primary_key] if key]
    items += [f"UNIQUE {listed(key)}" for key in definition.unique]
    items += [f"CHECK {spelled(test)}" for test in definition.checks]
    return f"({', '.join(items)})"
