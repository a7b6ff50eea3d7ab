"""Writing to SQLite, in the plain spellings that `sqlite.storage` reads."""

from __future__ import annotations

import math
import re
from decimal import Decimal
from typing import Any

from relbuilder.adapters.databases.database import Path
from relbuilder.adapters.databases.layouts import Column, Layout
from relbuilder.adapters.databases.sqlite import catalog, storage
from relbuilder.adapters.databases.writes.exactness import requiring
from relbuilder.adapters.databases.writes.locating import Locator
from relbuilder.adapters.databases.writes.writer import Adapter, Writer
from rex import types
from rex.types import RelDataType


class SQLiteWriter(Writer):
    dialect_name, marker, locking = "sqlite", "?", ""
    # The lock is taken before a statement reads, so nobody can change what it has read.
    beginning = ("PRAGMA foreign_keys = ON", "BEGIN IMMEDIATE")

    def is_in_transaction(self, connection: Any) -> bool:
        return bool(connection.in_transaction)

    def interrupt(self, connection: Any) -> None:
        """That would undo the whole transaction. A write is cancelled between two chunks."""

    def adapter(self, column: Column) -> Adapter | None:
        match column.type.name:
            case "DECIMAL":
                checked = requiring(lambda x: Decimal(repr(_number(x))) == x, column)
                return lambda value: _number(checked(value))
            case "DOUBLE":
                return requiring(lambda x: not math.isnan(x), column)
            case "DATE" | "TIME" | "TIMESTAMP":
                return str
            case "VARCHAR" if column.declared and not storage.declared_type(column.declared):
                # Such a column turns '007' into 7.
                number = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
                kept = re.compile(r"0|-?[1-9]\d{0,17}")
                return requiring(
                    lambda x: bool(kept.fullmatch(x) or not number.fullmatch(x)), column
                )
        return None

    def column_type(self, type: RelDataType, is_in_key: bool) -> str:
        if type.name in types.BINARIES:
            return "BLOB"
        is_kept = type.family in ("NUMBER", "STRING", "BOOLEAN") or type.name in types.DATETIMES
        if not is_kept or type.name == types.ZONED:
            raise self.database.dialect.lacks(f"a column of type {type}")
        if type.name == "DECIMAL":
            return f"DECIMAL({type.digits}, {type.fraction_digits})"
        return (
            f"{type.name}({type.precision})"
            if type.family == "STRING" and type.precision
            else type.name
        )

    def locator(self, path: Path, layout: Layout) -> Locator:
        definition = self.database.ask(catalog.SIGNATURE, path[1])[0][0]
        taken = {column.name.lower() for column in layout.columns}
        addresses = [name for name in ("rowid", "_rowid_", "oid") if name not in taken][:1]
        if re.search(r"WITHOUT\s+ROWID[^)]*$", definition, re.IGNORECASE):
            key = self.database.ask("SELECT name FROM pragma_table_info(?) WHERE pk", path[1])
            addresses = [self.name(name) for (name,) in key]
        if not addresses:
            raise self.database.dialect.lacks("a change to a table whose columns hide its rowid")
        return Locator(" AND ".join(f"{name} = ?" for name in addresses), addresses)


def _number(value: Decimal) -> int | float:
    return int(value) if value == int(value) and abs(value) < 2**63 else float(value)
