"""Foreign keys and checks: plans do not hold them, but a database may be asked to keep them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from planner.tables import TableDescription
from relbuilder.counterexamples.databases import Column, Database, Name, Row, keyed, with_value
from relbuilder.counterexamples.values import fitted, ordinary
from rex.errors import ProgrammingError, unknown_name

#: For a table, what gives the nearest row that its CHECK constraints allow.
Checks = Mapping[Name, Callable[[Row], Row]]


class References:
    """`given` maps a `"table.column"` to the one that must have its values, NULL aside.

    A table that is not among `tables` can be taken to have whatever it must.
    """

    def __init__(
        self,
        given: Mapping[str, str],
        tables: dict[Name, TableDescription],
        checks: Checks | None = None,
    ) -> None:
        self._tables = tables
        self._checks = {name: x for name, x in (checks or {}).items() if name in tables}
        pairs = ((self._column(child), self._column(parent)) for child, parent in given.items())
        self._pairs = [(child, parent) for child, parent in pairs if child and parent]

    def _column(self, text: str) -> Column | None:
        *path, column = text.casefold().split(".")
        if not path:
            raise ProgrammingError(f'a reference names a table.column, not "{text}"')
        for name, table in self._tables.items():
            if [part.casefold() for part in name[-len(path) :]] == path:
                columns = [each.casefold() for each in table.row_type.names]
                if column not in columns:
                    raise unknown_name("column", column, table.row_type.names, name[-1])
                return name, columns.index(column)
        return None

    def hold(self, database: Database) -> bool:
        return not any(self._missing(database)) and self._checked(database) == database

    def _checked(self, database: Database) -> Database:
        return database | {
            name: keyed(self._tables[name], list(map(allowed, database[name])))
            for name, allowed in self._checks.items()
        }

    def _missing(self, database: Database) -> Iterator[tuple[Column, Any]]:
        for (child, field), parent in self._pairs:
            present = {None, *(row[parent[1]] for row in database[parent[0]])}
            values = dict.fromkeys(row[field] for row in database[child])
            yield from ((parent, value) for value in values if value not in present)

    def completed(self, database: Database) -> Database:
        """With a plain row for each value that is referred to, where the keys allow one."""
        database = self._checked(database)
        for _ in self._pairs:  # A new row may itself refer to one.
            for (name, field), value in list(self._missing(database)):
                table = self._tables[name]
                types = table.row_type.types
                plain = tuple(ordinary(type)[0] for type in types)
                new = [with_value(plain, field, x) for x in fitted([value], types[field])]
                database = {**database, name: keyed(table, database[name] + new)}
        return self._checked(database)
