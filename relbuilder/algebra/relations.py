"""Relations whose columns are known by name and qualifier, as the notation has them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from planner.names import matching
from planner.nodes import RelNode
from rex.errors import ProgrammingError, unknown_name


class Column(NamedTuple):
    """`qualifiers` are the relations whose column it is, the nearest first."""

    name: str
    qualifiers: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join([*self.qualifiers[:1], self.name])


Columns = tuple[Column, ...]


class Relation(NamedTuple):
    """Two columns may share a name. The plan's own names do not count until the end."""

    rel: RelNode
    columns: Columns

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def columns_of(names: Iterable[str], *qualifiers: str) -> Columns:
    return tuple(Column(name, qualifiers) for name in names)


def also_called(columns: Columns, name: str) -> Columns:
    """After an assignment, a column answers to the new name and to its table's."""
    return tuple(Column(x.name, (name, *x.qualifiers[-3:])) for x in columns)


def qualified(columns: Sequence[Column], qualifier: str) -> list[int]:
    """The positions of a relation's columns."""
    known = list({name: None for column in columns for name in column.qualifiers})
    meant = {known[i] for i in matching(qualifier, known, True)}
    return [i for i, column in enumerate(columns) if meant.intersection(column.qualifiers)]


def candidates(columns: Sequence[Column], name: str, qualifier: str | None = None) -> list[int]:
    among = range(len(columns)) if qualifier is None else qualified(columns, qualifier)
    return [among[i] for i in matching(name, [columns[i].name for i in among], True)]


def find(columns: Sequence[Column], name: str, qualifier: str | None = None) -> int | None:
    found = candidates(columns, name, qualifier)
    if len(found) > 1 and qualifier is not None:
        found = [i for i in found if columns[i].qualifiers[0] == qualifier] or found
    if len(found) > 1:
        options = list(dict.fromkeys(str(columns[i]) for i in found))
        hint = f"write {' or '.join(options)}" if len(options) > 1 else "rename one side with ρ"
        raise ProgrammingError(f'the column "{name}" is ambiguous', hint)
    return found[0] if found else None


def no_column(columns: Sequence[Column], name: str, qualifier: str | None) -> ProgrammingError:
    if qualifier is None:
        return unknown_name("column", name, [column.name for column in columns])
    if own := qualified(columns, qualifier):
        return unknown_name("column", name, [columns[i].name for i in own], qualifier)
    return unknown_name(
        "relation", qualifier, [x for each in columns for x in each.qualifiers], "this operand"
    )


def same_names(left: Columns, right: Columns) -> list[tuple[int, int]]:
    """The pairs that a natural join equates. As in RelaX, `a` and `A` are different columns."""
    places: dict[str, list[int]] = {}
    for i, column in enumerate(right):
        places.setdefault(column.name, []).append(i)
    return [(a, b) for a, column in enumerate(left) for b in places.get(column.name, ())]


def naturally_joined(left: Columns, right: Columns, kind: str) -> Columns:
    """Each shared column once, in its place on the left."""
    pairs, merged = same_names(left, right), list(left)
    for a, b in pairs:
        if kind == "inner":
            both = dict.fromkeys(left[a].qualifiers + right[b].qualifiers)
            merged[a] = Column(left[a].name, tuple(both))
        elif kind == "right":
            merged[a] = right[b]
    shared = {b for _, b in pairs}
    return (*merged, *(column for i, column in enumerate(right) if i not in shared))
