"""Making a database as small and plain as it can be while it still shows a difference."""

from __future__ import annotations

from collections.abc import Callable

from planner.tables import TableDescription
from relbuilder.counterexamples.databases import Database, Name, keyed, size, with_value
from relbuilder.counterexamples.values import ordinary

Shows = Callable[[Database], bool]

# Nobody reads the values of more rows than this.
_MAX_TIDIED = 25


def shrunk(database: Database, tables: dict[Name, TableDescription], shows: Shows) -> Database:
    """A database that `shows` the difference, and would not with any one row less."""
    database = _fewest_rows(database, shows)
    if size(database) <= _MAX_TIDIED:
        database = _fewest_rows(_plainest_values(database, tables, shows), shows)
    return database


def _fewest_rows(database: Database, shows: Shows) -> Database:
    """Drops long runs of rows first. One row's going may free another, so it starts again."""
    before = None
    while database is not before:
        before = database
        for name in before:
            length = len(database[name])
            while length:
                for start in reversed(range(0, len(database[name]), length)):
                    rows = database[name]
                    smaller = {**database, name: rows[:start] + rows[start + length :]}
                    database = smaller if shows(smaller) else database
                length //= 2
    return database


def _plainest_values(
    database: Database, tables: dict[Name, TableDescription], shows: Shows
) -> Database:
    """What is left that looks odd, such as a NULL, is then part of the reason."""
    for name, table in tables.items():
        for at in range(len(database[name])):
            for field, type in enumerate(table.row_type.types):
                for value in ordinary(type)[:3]:
                    rows = list(database[name])
                    if rows[at][field] == value:
                        break
                    rows[at] = with_value(rows[at], field, value)
                    if len(keyed(table, rows)) == len(rows) and shows({**database, name: rows}):
                        database = {**database, name: rows}
                        break
    return database
