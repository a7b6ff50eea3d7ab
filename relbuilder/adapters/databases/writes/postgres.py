"""Writing to PostgreSQL."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from relbuilder.adapters.databases.database import Path
from relbuilder.adapters.databases.layouts import Column, Layout
from relbuilder.adapters.databases.results import DatabaseResult
from relbuilder.adapters.databases.writes.exactness import whole_ticks
from relbuilder.adapters.databases.writes.locating import Locator, by_key
from relbuilder.adapters.databases.writes.writer import Adapter, Writer
from relbuilder.adapters.modifiable import Changes
from rex import types
from rex.types import RelDataType

_ROWS_WORTH_A_COPY = 20
_OWN_NAMES = {types.YEAR_MONTH: "INTERVAL YEAR TO MONTH", types.DAY_TIME: "INTERVAL"}


class PostgresWriter(Writer):
    dialect_name = "postgres"
    beginning = ("BEGIN ISOLATION LEVEL READ COMMITTED",)
    _transactions = 0

    def is_in_transaction(self, connection: Any) -> bool:
        return bool(connection.info.transaction_status.name == "INTRANS")

    def end(self, is_committed: bool) -> None:
        self._transactions += 1

    def execute_each(self, cursor: Any, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        """psycopg prepares each text once, and its parameters keep the types that they had then.

        Between two transactions, someone may have given a column another.
        """
        cursor.executemany(f"{statement} /* {self._transactions} */", rows)

    def adapter(self, column: Column) -> Adapter | None:
        if column.type.name == types.YEAR_MONTH:
            return lambda months: f"{int(months)} months"
        return (
            whole_ticks(column, 6)
            if column.declared.startswith(("time(", "timestamp("))
            and column.type.family != "STRING"
            else None
        )

    def column_type(self, type: RelDataType, is_in_key: bool) -> str:
        if type.name == "ARRAY" and not type.element.types:
            return f"{self.column_type(type.element, is_in_key)}[]"
        if type.name in types.STRINGS and type.precision:
            return f"{type.name}({type.precision})"
        if type.types:
            raise self.database.dialect.lacks(f"a column of type {type}")
        return _OWN_NAMES.get(type.name) or self.database.dialect.type_name(type)

    def locator(self, path: Path, layout: Layout) -> Locator:
        # Each partition numbers its rows afresh.
        by_address = Locator("tableoid = %s AND ctid = %s", ("tableoid", "ctid"))
        return by_key(self, layout) or by_address

    def among(self, value: str, keys: Sequence[Any], type: RelDataType) -> str:
        return f"{value} = ANY ({self.database.key_list(keys, type)})"

    def copy_within(
        self, path: Path, layout: Layout, fields: Sequence[int], rows: Changes
    ) -> int | None:
        """It fails on the values that we would, if the columns are of types that we have too."""
        columns = [layout.columns[i] for i in fields]
        if not columns or any(x.read != "{0}" or self.adapter(x) for x in columns):
            return None
        with contextlib.closing(rows.start()) as result:
            query = result.whole_query() if isinstance(result, DatabaseResult) else None
        if query is None:
            return None
        name, aliases = self.database.name, [f"c{i}" for i in range(len(layout.columns))]
        with self.cursor(rows.run.cancellation) as cursor:
            cursor.execute(
                f"INSERT INTO {name(*path)} ({', '.join(name(x.name) for x in columns)}) "
                f"SELECT {', '.join(aliases[i] for i in fields)} "
                f"FROM ({query}) AS t ({', '.join(aliases)})"
            )
            return int(cursor.rowcount)

    def insert(
        self, cursor: Any, path: Path, layout: Layout, fields: Sequence[int], rows: list[list[Any]]
    ) -> None:
        if len(rows) < _ROWS_WORTH_A_COPY or layout.is_view or not fields:
            return super().insert(cursor, path, layout, fields, rows)
        names = ", ".join(self.database.name(layout.columns[i].name) for i in fields)
        with cursor.copy(f"COPY {self.database.name(*path)} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def drop_table(self, path: Path) -> None:
        """One of our own cursors may still be reading it, and would be waited for without end."""
        self.execute("SET LOCAL lock_timeout = '10s'")
        super().drop_table(path)
        self.execute("SET LOCAL lock_timeout = DEFAULT")
