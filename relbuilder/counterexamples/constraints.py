"""Constraints that plans do not hold, but that a database may be asked to keep."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from planner.nodes import RelNode
from planner.tables import TableDescription
from relbuilder.adapters.modifiable import Columns, row_key
from relbuilder.counterexamples.databases import Column, Database, Name, Row, with_value
from relbuilder.counterexamples.values import fitted, moved, ordinary
from rex.errors import ProgrammingError, unknown_name

#: For a table, what gives the nearest row that its CHECK constraints allow.
Checks = Mapping[Name, Callable[[Row], Row]]
Tables = dict[Name, TableDescription]


class Reference(NamedTuple):
    """A row of `child` with no NULL in `fields` has their values in the `targets` of a parent."""

    child: Name
    fields: Columns
    parent: Name
    targets: Columns


def references_in(given: Mapping[str, str], tables: Tables) -> list[Reference]:
    """From pairs of `"table.column"`, less those that name some other table."""
    pairs = ((_column(child, tables), _column(parent, tables)) for child, parent in given.items())
    return [Reference(a[0], (a[1],), b[0], (b[1],)) for a, b in pairs if a and b]


def _column(text: str, tables: Tables) -> Column | None:
    *path, column = text.casefold().split(".")
    if not path:
        raise ProgrammingError(f'a reference names a table.column, not "{text}"')
    for name, table in tables.items():
        if [part.casefold() for part in name[-len(path) :]] == path:
            columns = [each.casefold() for each in table.row_type.names]
            if column not in columns:
                raise unknown_name("column", column, table.row_type.names, name[-1])
            return name, columns.index(column)
    return None


@attrs.frozen
class Constraints:
    """Those of `tables`. Any other table can be taken to have whatever it must."""

    tables: Tables
    references: Sequence[Reference] = ()
    checks: Checks = attrs.field(factory=dict)
    #: Columns on which no two rows agree, unless one of them is NULL.
    unique: Mapping[Name, Sequence[Columns]] = attrs.field(factory=dict)
    #: Plans that name the columns and constants of the others, so that the search tries them.
    hints: Sequence[RelNode] = ()

    def hold(self, database: Database) -> bool:
        is_whole = not any(self._missing(database, each) for each in self.references)
        return is_whole and self._mended(database) == database

    def completed(self, database: Database) -> Database:
        """With rows that the tables allow, and a plain row for each that is referred to."""
        database = self._mended(database)
        for _ in self.references:  # A new row may itself refer to one.
            before = database
            for reference in self.references:
                if missing := self._missing(database, reference):
                    name, targets = reference.parent, reference.targets
                    new = [x for key in missing for x in _plain(self.tables[name], targets, key)]
                    database = {**database, name: self._allowed(name, database[name] + new)}
            if database is before:
                break
        return database

    def _mended(self, database: Database) -> Database:
        names = (name for name in self.tables if name in self.checks or name in self.unique)
        return database | {name: self._allowed(name, database[name]) for name in names}

    def _missing(self, database: Database, reference: Reference) -> list[Row]:
        child, fields, parent, targets = reference
        own, other = (self.tables[name].row_type.types for name in (child, parent))
        types = [*(own[i] for i in fields), *(other[i] for i in targets)]
        pads = any(type.name == "CHAR" for type in types)

        def key(row: Row, columns: Columns) -> Row:
            values = [row[i] for i in columns]
            return tuple([x.rstrip(" ") if pads and isinstance(x, str) else x for x in values])

        present = {key(row, targets) for row in database[parent]}
        wanted = dict.fromkeys(key(row, fields) for row in database[child])
        return [each for each in wanted if None not in each and each not in present]

    def _allowed(self, name: Name, rows: Iterable[Row]) -> list[Row]:
        """A row that repeats a key gets another if it can, or few tables would have two rows."""
        table, nearest = self.tables[name], self.checks.get(name, lambda row: row)
        rows = list(map(nearest, rows))
        keys = [*table.keys, *self.unique.get(name, ())]
        taken = {key: (row_key(table.row_type, key), set[Row]()) for key in keys}
        allowed = []
        for serial, row in enumerate(rows):
            for key, (key_of, seen) in taken.items():
                if key_of(row) in seen:
                    others = map(nearest, _variants(table, row, key, serial))
                    row = next((x for x in others if key_of(x) not in seen), row)
            if not any(key_of(row) in seen for key_of, seen in taken.values()):
                allowed.append(row)
                for key_of, seen in taken.values():
                    if None not in key_of(row):
                        seen.add(key_of(row))
        return allowed


def _variants(table: TableDescription, row: Row, fields: Columns, serial: int) -> Iterator[Row]:
    for field in fields:
        type = table.row_type.types[field]
        for value in (moved(row[field], serial, type), *ordinary(type), None):
            if value is not None or type.nullable:
                yield with_value(row, field, value)


def _plain(table: TableDescription, fields: Columns, values: Row) -> Iterator[Row]:
    """The plainest row with those values in those fields, if they fit."""
    types = table.row_type.types
    row = [ordinary(type)[0] for type in types]
    for field, value in zip(fields, values, strict=True):
        if not (fits := fitted([value], types[field])):
            return
        row[field] = fits[0]
    yield tuple(row)
