"""A counterexample as people read it, and as SQL that loads it."""

from __future__ import annotations

import datetime
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from planner.tables import TableDescription
from relbuilder.counterexamples.databases import Row
from relbuilder.counterexamples.judging import Answer
from relbuilder.notebook import Displayed
from relbuilder.row_formats import as_table
from rex import intervals, types
from rex.errors import DataError
from rex.text import quoted, value_text
from rex.types import RelDataType


@attrs.frozen(repr=False)
class Counterexample(Displayed):
    """A database on which two plans differ, and from which no row can go."""

    _rows: dict[TableDescription, list[Row]]
    #: The rows that each plan gives on it. With `errors=True`, the second may be a DataError.
    answers: tuple[Answer, Answer]
    #: The names of each plan's columns.
    columns: tuple[Sequence[str], Sequence[str]]

    @property
    def tables(self) -> dict[str, list[Row]]:
        """The rows of every table that either plan reads, by its name."""
        return {".".join(table.name): rows for table, rows in self._rows.items()}

    @property
    def table_columns(self) -> dict[str, Sequence[str]]:
        """The names of the columns of each of `tables`."""
        return {".".join(table.name): table.row_type.names for table in self._rows}

    def inserts(self) -> str:
        """INSERT statements that put the rows into empty tables."""
        return "\n".join(_insert(table, rows) for table, rows in self._rows.items() if rows)

    def text(self, first: str = "The first plan", second: str = "The second plan") -> str:
        """The tables, both answers and the INSERT statements, with the plans under these names."""
        parts = [
            _titled(
                ".".join(table.name),
                as_table(table.row_type.names, rows) if rows else ["(no rows)"],
            )
            for table, rows in self._rows.items()
        ]
        for title, answer, names in zip((first, second), self.answers, self.columns, strict=True):
            if isinstance(answer, DataError):
                parts.append(_titled(f"{title} fails", [str(answer)]))
            else:
                parts.append(_titled(f"{title} gives", as_table(names, answer)))
        return "\n\n".join(filter(None, [*parts, self.inserts()]))

    def __repr__(self) -> str:
        return self.text()


def _titled(title: str, lines: Iterable[str]) -> str:
    return f"{title}:\n" + textwrap.indent("\n".join(lines), "  ")


def _insert(table: TableDescription, rows: list[Row]) -> str:
    name = ".".join(map(quoted, table.name))
    values = [f"({', '.join(map(_literal, row, table.row_type.types))})" for row in rows]
    gap = "\n  " if len(rows) > 1 else " "
    return f"INSERT INTO {name} VALUES{gap}{f',{gap}'.join(values)};"


def _literal(value: Any, type: RelDataType) -> str:
    match value:
        case None | bool():
            return value_text(value, type).upper()
        case str():
            text = value.rstrip(" ") if type.name == "CHAR" else value
            return quoted(text, "'")
        case tuple():
            return f"ROW({', '.join(map(_literal, value, type.types))})"
        case list():
            return f"{type.name}[{', '.join(_literal(item, type.element) for item in value)}]"
        case dict():
            parts = (x for pair in value.items() for x in map(_literal, pair, type.types))
            return f"MAP[{', '.join(parts)}]"
        case datetime.datetime() if type.name == types.ZONED:
            return f"CAST('{value}' AS TIMESTAMP WITH TIME ZONE)"
    if type.unit:
        return f"INTERVAL '{intervals.text(value, type)}' {type.unit}"
    if type.name == "UUID":
        return f"CAST('{value}' AS UUID)"
    prefix = f"{type.name} '" if type.name in types.DATETIMES else ""
    return prefix + value_text(value, type) + "'" * bool(prefix)
