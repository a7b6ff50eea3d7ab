"""Writing to MySQL and MariaDB, where CREATE and DROP would commit the transaction.

So a table is made on another connection, and removed again by a rollback. One that is dropped or
replaced is only hidden until the commit.
"""

from __future__ import annotations

import contextlib
import math
import re
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from relbuilder.adapters.databases.database import Database, Path
from relbuilder.adapters.databases.layouts import Column, Layout
from relbuilder.adapters.databases.writes.exactness import requiring, whole_ticks
from relbuilder.adapters.databases.writes.locating import Locator, by_key
from relbuilder.adapters.databases.writes.writer import Adapter, Writer
from relbuilder.adapters.modifiable import Changes
from rex import types
from rex.errors import Error, NotSupportedError, OperationalError
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.adapters.databases.table import DatabaseTable

_CANNOT_UNDO = """
    SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE table_schema = %s AND table_name = %s AND transactions <> 'YES'
"""
_EXACT_COLLATION = """
    SELECT collation_name FROM information_schema.collations
    WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin')
"""
_TYPE_NAMES = {
    **{name: name for name in (*types.INTEGERS, "BOOLEAN", "DOUBLE", "DATE")},
    **{"REAL": "FLOAT", "TIME": "TIME(6)", "TIMESTAMP": "DATETIME(6)"},
}
#: A row has 65,535 bytes for all its columns but the long ones.
_LONGEST_VARCHAR, _LONGEST_KEY = 1000, 255


class MySQLWriter(Writer):
    dialect_name, no_values = "mysql", "() VALUES ()"
    beginning = (
        "SET sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')",
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
        "BEGIN",
    )

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._made: list[Path] = []
        self._can_undo: set[Path] = set()

    def is_in_transaction(self, connection: Any) -> bool:
        return bool(connection.open)

    def adapter(self, column: Column) -> Adapter | None:
        match column.type.name:
            case "TIME" | "TIMESTAMP":
                return whole_ticks(column, 0)
            case "CHAR":
                return lambda text: text.rstrip(" ")
            case "REAL" | "DOUBLE" if size := re.search(r",(\d+)\)", column.declared):
                slack = 1e-7 if column.type.name == "REAL" else 0
                return requiring(
                    lambda x: math.isclose(round(x, int(size[1])), x, rel_tol=slack), column
                )
            case "REAL" | "DOUBLE":
                return requiring(math.isfinite, column)
        return None

    def column_type(self, type: RelDataType, is_in_key: bool) -> str:
        if type.name == "DECIMAL":
            return self.database.dialect.type_name(type)
        if type.name in _TYPE_NAMES:
            return _TYPE_NAMES[type.name]
        if type.family not in ("STRING", "BINARY"):
            raise self.database.dialect.lacks(f"a column of type {type}")
        size = type.precision or (_LONGEST_KEY if is_in_key else math.inf)
        name = type.name if size <= _LONGEST_KEY else f"VAR{type.name.removeprefix('VAR')}"
        if type.family == "BINARY":
            return f"{name}({size})" if size <= _LONGEST_VARCHAR else "LONGBLOB"
        # By default a key would take 'a' and 'A' for the same.
        collation = self.database.ask(_EXACT_COLLATION)[0][0]
        return (
            f"{f'{name}({size})' if size <= _LONGEST_VARCHAR else 'LONGTEXT'} COLLATE {collation}"
        )

    def locator(self, path: Path, layout: Layout) -> Locator:
        """It has no row ids. Of rows that are alike in every byte, any will do."""

        def same(column: Column) -> str:
            value = self.escaped(self.database.reading(column))
            if column.type.family == "STRING":
                return f"CAST(CONVERT({value} USING utf8mb4) AS BINARY) <=> CAST(%s AS BINARY)"
            return f"{value} <=> %s"

        condition = f"{' AND '.join(map(same, layout.columns))} LIMIT 1"
        return by_key(self, layout) or Locator(condition, fields=range(len(layout.columns)))

    def modify(self, table: DatabaseTable, changes: Changes) -> int:
        if table.path not in self._can_undo:
            for (engine,) in self.database.ask(_CANNOT_UNDO, *table.path):
                raise NotSupportedError(
                    f'"{table.path[1]}" is stored by {engine}, which cannot roll back a write',
                    "convert it with ALTER TABLE ... ENGINE = InnoDB",
                )
            self._can_undo.add(table.path)
        return super().modify(table, changes)

    def paths(self, schema: str, names: Sequence[str]) -> dict[str, Path]:
        listed = [(schema, name) for name in names if (schema, name) not in self._made]
        now = {path: path for path in listed} | self.stand_ins
        return {name: path for (home, name), path in now.items() if path and home == schema}

    def create(self, path: Path, columns: str) -> Path:
        is_taken = path in self.stand_ins or path in self._made
        made = (path[0], f"relbuilder_new_{uuid.uuid4().hex}") if is_taken else path
        self._aside(f"CREATE TABLE {self.database.name(*made)} {columns} ENGINE = InnoDB")
        self._made.append(made)
        self.stand_ins[path] = made
        return made

    def drop_table(self, path: Path) -> None:
        self.stand_ins[path] = None

    def end(self, is_committed: bool) -> None:
        name, kept, made = self.database.name, self.stand_ins if is_committed else {}, self._made
        self.stand_ins, self._made, self._can_undo = {}, [], set()
        steps = [f"DROP TABLE IF EXISTS {name(*x)}" for x in made if x not in kept.values()]
        for path, stand_in in kept.items():
            steps += [f"DROP TABLE {name(*path)}"] * (stand_in != path and path not in made)
            if stand_in and stand_in != path:
                steps.append(f"RENAME TABLE {name(*stand_in)} TO {name(*path)}")
        for done, step in enumerate(steps):
            try:
                self._aside(step)
            except Error as error:
                raise OperationalError(
                    f"the rows were {'committed' if is_committed else 'rolled back'}, but {error}",
                    f"what remains to do is: {'; '.join(steps[done:])}",
                ) from None

    def _aside(self, sql: str) -> None:
        with self.database.translated(), contextlib.closing(self.database.connect()) as other:
            other.query("SET lock_wait_timeout = 10")
            other.query(sql)
