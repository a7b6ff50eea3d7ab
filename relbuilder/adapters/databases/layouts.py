"""What a database's catalog says of a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rex import types
from rex.types import RelDataType


class Column(NamedTuple):
    name: str
    type: RelDataType
    #: Its type as the database declares it.
    declared: str
    #: SQL for its value in our type, with `{0}` for the column.
    read: str = "{0}"


class Index(NamedTuple):
    fields: tuple[int, ...]
    #: The database keeps them unique in all rows, at all times.
    is_unique: bool


class Layout(NamedTuple):
    columns: Sequence[Column]
    indexes: Sequence[Index] = ()
    is_view: bool = False

    @property
    def row_type(self) -> RelDataType:
        return types.row_of([x.name for x in self.columns], [x.type for x in self.columns])

    @property
    def unique(self) -> list[tuple[int, ...]]:
        return [index.fields for index in self.indexes if index.is_unique]

    @property
    def keys(self) -> tuple[tuple[int, ...], ...]:
        """A unique index lets NULL repeat, and a key does not."""
        solid = (x for x in self.unique if not any(self.columns[i].type.nullable for i in x))
        return tuple(dict.fromkeys(tuple(sorted(set(fields))) for fields in solid))

    @property
    def indexed(self) -> frozenset[int]:
        """The fields by which rows can be found without reading them all."""
        return frozenset(index.fields[0] for index in self.indexes)


def indexes_of(
    columns: Sequence[Column], found: Iterable[tuple[Sequence[str | None], bool]]
) -> list[Index]:
    """From each index's column names, with None for an expression, and whether it is unique."""
    fields = {column.name: i for i, column in enumerate(columns)}
    indexes = []
    for names, is_unique in found:
        known = [name in fields for name in names]
        count = [*known, False].index(False)
        if count:
            leading = tuple(fields[name or ""] for name in names[:count])
            indexes.append(Index(leading, bool(is_unique) and all(known)))
    return indexes
