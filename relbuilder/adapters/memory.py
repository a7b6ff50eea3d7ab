"""The table that CREATE TABLE makes: rows in a list, with their constraints enforced."""

from __future__ import annotations

import copy
import itertools
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from planner.tables import ScannableTable, Statistics
from relbuilder.adapters.modifiable import (
    Changes,
    Columns,
    ForeignKey,
    ModifiableTable,
    Row,
    Store,
    Transaction,
    changed_twice,
    row_checker,
    row_key,
)
from rex.errors import IntegrityError
from rex.nodes import RexNode
from rex.types import RelDataType
from rex.values import comparison_key

_next_version = itertools.count().__next__
#: The row that has each value of a unique key.
_Index = dict[Hashable, Row]


class MemoryTable(ScannableTable, ModifiableTable, Store):
    """A table that can be written to.

    A write only appends to the list of rows, or replaces the list. So a snapshot is just the
    list and its length, and costs nothing.
    """

    is_trusted = True

    def __init__(
        self,
        row_type: RelDataType,
        rows: Iterable[Row] = (),
        *,
        unique: Sequence[Columns] = (),
        defaults: Mapping[int, RexNode] | None = None,
        checks: Sequence[tuple[str, Callable[[Row], Any]]] = (),
        jsonb: Columns = (),
        foreign_keys: Sequence[ForeignKey] = (),
    ) -> None:
        self._row_type, self._rows = row_type, list(rows)
        self._count = len(self._rows)
        #: Columns on which no two rows agree, unless one of them is NULL.
        self.unique = tuple(unique)
        self.defaults = dict(defaults or {})
        #: For each CHECK: its text, and a function that is False for a row that breaks it.
        self.checks = tuple(checks)
        #: The columns of text that were declared as JSONB.
        self.jsonb = jsonb
        self.foreign_keys = tuple(foreign_keys)
        self.version = _next_version()
        #: One for each of `unique`, once a write has needed them. Snapshots share this list.
        self._indexes: list[_Index] = []
        self._snapshot: Self | None = None

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    @property
    def keys(self) -> tuple[Columns, ...]:
        fields = self._row_type.types
        return tuple(key for key in self.unique if not any(fields[i].nullable for i in key))

    def statistics(self) -> Statistics:
        return Statistics(self._count)

    def scan(self) -> Iterator[Row]:
        return itertools.islice(self._rows, self._count)

    def look_up(self, columns: Columns, values: Row) -> Iterable[Row]:
        """Rows among which is any that has those values in those columns. Best given a key."""
        if (indexes := list(self._indexes)) and columns in self.unique:
            row = indexes[self.unique.index(columns)].get(values)
            if self._indexes:  # Else another thread has begun a write meanwhile.
                return [row] if row else []
        return self.scan()

    def snapshot(self) -> Self:
        """The table as it is now, which later writes leave alone."""
        snapshot = self._snapshot
        if snapshot is None:
            snapshot = self._snapshot = copy.copy(self)
        return snapshot

    as_it_is_now = snapshot

    @property
    def store(self) -> Store:  # type: ignore[override]
        return self

    def begin(self) -> Transaction:
        return _Snapshot(self)

    def modify(self, changes: Changes) -> int:
        pairs = list(changes.unchecked())
        added = [new for old, new in pairs if old is None and new is not None]
        self.write(added, [(old, new) for old, new in pairs if old is not None])
        return len(pairs)

    def restore(self, snapshot: MemoryTable) -> None:
        if snapshot.version != self.version:
            self.unique = snapshot.unique
            self._set_rows(list(snapshot.scan()), [])

    def set_unique(self, unique: Sequence[Columns]) -> None:
        """Changes the unique constraints, if the rows meet them."""
        indexes = [self._index(key, self._rows) for key in unique]
        self.unique = tuple(unique)
        self._set_rows(self._rows, indexes)

    def write(self, added: Sequence[Row], changed: Sequence[tuple[Row, Row | None]] = ()) -> None:
        """Appends rows, and replaces old rows by new ones or by nothing: all of it, or none."""
        checked = self._checker()
        added = list(map(checked, added))
        changed = [(old, new and checked(new)) for old, new in changed]
        rows, gone, came = self._with_changes(changed) if changed else (self._rows, [], [])
        indexes = list(self._indexes) or [self._index(key, self._rows) for key in self.unique]
        freed = [self._index(key, gone) for key in self.unique]
        taken = list(map(self._index, self.unique, itertools.repeat(came + added), indexes, freed))
        self._indexes.clear()  # They are about to change, so snapshots must do without.
        for index, old, new in zip(indexes, freed, taken, strict=True):
            for key in old:
                del index[key]
            index |= new
        rows += added
        self._set_rows(rows, indexes)

    def _set_rows(self, rows: list[Row], indexes: list[_Index]) -> None:
        self._rows, self._count, self._indexes = rows, len(rows), indexes
        self.version, self._snapshot = _next_version(), None

    def _with_changes(
        self, changed: Sequence[tuple[Row, Row | None]]
    ) -> tuple[list[Row], list[Row], list[Row]]:
        """A new list of the rows, those that left it, and those that took their places."""
        # Rows are found by value: equal rows cannot be told apart, by a query or by anyone.
        identify = row_key(self._row_type, range(len(self._row_type.types)))
        pending: dict[Hashable, list[Row | None]] = {}
        for old, new in changed:
            pending.setdefault(identify(old), []).append(new)
        rows, gone, came, start = list[Row](), list[Row](), list[Row](), 0
        for position in self._positions_like([old for old, _ in changed]):
            if replacements := pending.get(identify(row := self._rows[position])):
                rows += self._rows[start:position]
                start = position + 1
                gone.append(row)
                if (new := replacements.pop()) is not None:
                    rows.append(new)
                    came.append(new)
                if len(gone) == len(changed):
                    return rows + self._rows[start:], gone, came
        raise changed_twice()

    def _positions_like(self, rows: Sequence[Row]) -> Iterable[int]:
        """Of the rows that could equal one of these. It calls no Python function for the rest."""
        fields = self._row_type.types
        columns = self.keys[0] if self.keys else range(len(fields))
        if not (plain := [i for i in columns if comparison_key(fields[i]) is None]):
            return range(self._count)
        cells = operator.itemgetter(*plain)
        is_wanted = set(map(cells, rows)).__contains__
        return itertools.compress(itertools.count(), map(is_wanted, map(cells, self._rows)))

    def _index(
        self,
        columns: Columns,
        rows: Sequence[Row],
        taken: Collection[Hashable] = (),
        freed: Collection[Hashable] = (),
    ) -> _Index:
        key_of, index = row_key(self._row_type, columns), _Index()
        for row in rows:
            if (key := key_of(row)) in index or (key in taken and key not in freed):
                cells = ", ".join(f"{self._row_type.names[i]} = {row[i]!r}" for i in columns)
                raise IntegrityError(f"two rows would have the unique key {cells}")
            if None not in key:
                index[key] = row
        return index

    def _checker(self) -> Callable[[Row], Row]:
        stored = row_checker(self._row_type, range(len(self._row_type.types)))

        def checked(row: Row) -> Row:
            values = stored(row)
            for text, holds in self.checks:
                if holds(values) is False:
                    raise IntegrityError(f"the row {values} breaks the constraint CHECK {text}")
            return values

        return checked if self.checks else stored


class _Snapshot(Transaction):
    def __init__(self, table: MemoryTable) -> None:
        self._table, self._before = table, table.snapshot()

    def savepoint(self) -> Transaction:
        return _Snapshot(self._table)

    def commit(self) -> None:
        pass

    def rollback(self) -> None:
        self._table.restore(self._before)
