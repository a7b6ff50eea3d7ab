"""The table that CREATE TABLE makes: rows in a list, with their constraints enforced."""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from planner.tables import ScannableTable, Statistics
from relbuilder.adapters.modifiable import (
    Changes,
    Columns,
    ModifiableTable,
    Row,
    Store,
    Transaction,
    changed_twice,
    row_key,
    stored,
)
from rex.errors import IntegrityError
from rex.nodes import RexNode
from rex.types import RelDataType

_next_version = itertools.count().__next__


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
        self.version = _next_version()
        self._indexes: list[set[Hashable]] | None = None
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

    def snapshot(self) -> Self:
        """The table as it is now, which later writes leave alone."""
        snapshot = self._snapshot
        if snapshot is None:
            snapshot = copy.copy(self)
            snapshot._indexes, self._snapshot = None, snapshot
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
            self._set_rows(list(snapshot.scan()), None)

    def set_unique(self, unique: Sequence[Columns]) -> None:
        """Changes the unique constraints, if the rows meet them."""
        indexes = [self._new_keys(key, self._rows, set()) for key in unique]
        self.unique = tuple(unique)
        self._set_rows(self._rows, indexes)

    def write(self, added: Sequence[Row], changed: Sequence[tuple[Row, Row | None]] = ()) -> None:
        """Appends rows, and replaces old rows by new ones or by nothing: all of it, or none."""
        added = list(map(self._checked, added))
        if changed:
            rows = self._with_changes(changed) + added
            self._set_rows(rows, [self._new_keys(key, rows, set()) for key in self.unique])
            return
        indexes = self._indexes or [self._new_keys(key, self._rows, set()) for key in self.unique]
        new = list(map(self._new_keys, self.unique, itertools.repeat(added), indexes))
        for index, keys in zip(indexes, new, strict=True):
            index |= keys
        self._rows += added
        self._set_rows(self._rows, indexes)

    def _set_rows(self, rows: list[Row], indexes: list[set[Hashable]] | None) -> None:
        self._rows, self._count, self._indexes = rows, len(rows), indexes
        self.version, self._snapshot = _next_version(), None

    def _with_changes(self, changed: Sequence[tuple[Row, Row | None]]) -> list[Row]:
        # Rows are found by value: equal rows cannot be told apart, by a query or by anyone.
        identify = row_key(self._row_type, range(len(self._row_type.types)))
        pending: dict[Hashable, list[Row | None]] = {}
        for old, new in changed:
            pending.setdefault(identify(old), []).append(new and self._checked(new))
        rows = []
        for row in self._rows:
            replacements = pending.get(identify(row))
            if (kept := replacements.pop() if replacements else row) is not None:
                rows.append(kept)
        if any(pending.values()):
            raise changed_twice()
        return rows

    def _new_keys(self, columns: Columns, rows: Sequence[Row], old: set[Hashable]) -> set[Hashable]:
        key_of = row_key(self._row_type, columns)
        counts = Counter(key for key in map(key_of, rows) if None not in key)
        for key, count in counts.items():
            if count > 1 or key in old:
                row = next(row for row in rows if key_of(row) == key)
                cells = ", ".join(f"{self._row_type.names[i]} = {row[i]!r}" for i in columns)
                raise IntegrityError(f"two rows would have the unique key {cells}")
        return set(counts)

    def _checked(self, row: Row) -> Row:
        values = tuple(map(stored, row, self._row_type.types, self._row_type.names))
        for text, holds in self.checks:
            if holds(values) is False:
                raise IntegrityError(f"the row {values} breaks the constraint CHECK {text}")
        return values


class _Snapshot(Transaction):
    def __init__(self, table: MemoryTable) -> None:
        self._table, self._before = table, table.snapshot()

    def savepoint(self) -> Transaction:
        return _Snapshot(self._table)

    def commit(self) -> None:
        pass

    def rollback(self) -> None:
        self._table.restore(self._before)
