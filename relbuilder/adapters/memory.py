"""The table that CREATE TABLE makes: rows in pages, with their constraints enforced."""

from __future__ import annotations

import copy
import functools
import itertools
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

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
from relbuilder.batching import batched
from rex.errors import IntegrityError
from rex.nodes import RexNode
from rex.types import RelDataType
from rex.values import comparison_key

_next_version = itertools.count().__next__
_PAGE_ROWS = 256
_Pages = list[Sequence[Row]]
#: Rows, each after the number of its page.
_Placed = Iterable[tuple[int, Row]]
#: The page that has each value of a unique key.
_Index = dict[Hashable, int]
#: Gives positions in a page.
_Finder = Callable[[Sequence[Row]], Iterable[int]]


class Check(NamedTuple):
    text: str
    condition: RexNode
    #: Gives False for a row that breaks it.
    holds: Callable[[Row], Any]


class MemoryTable(ScannableTable, ModifiableTable, Store):
    """A table that can be written to.

    A write replaces the list of pages, and those pages that it changes. So a snapshot is just
    that list, and a write of one row copies little.
    """

    is_trusted = True

    def __init__(
        self,
        row_type: RelDataType,
        rows: Iterable[Row] = (),
        *,
        unique: Sequence[Columns] = (),
        defaults: Mapping[int, RexNode] | None = None,
        checks: Sequence[Check] = (),
        jsonb: Columns = (),
        foreign_keys: Sequence[ForeignKey] = (),
        primary_key: Columns = (),
        has_declared_types: bool = True,
    ) -> None:
        self.has_declared_types = has_declared_types
        self._row_type, self._pages = row_type, _paged(rows)
        self._count = sum(map(len, self._pages))
        #: Columns on which no two rows agree, unless one of them is NULL.
        self.unique = tuple(map(tuple, unique))
        self.defaults = dict(defaults or {})
        self.checks = tuple(checks)
        #: The columns of text that were declared as JSONB.
        self.jsonb = jsonb
        self.foreign_keys, self.primary_key = tuple(foreign_keys), primary_key
        self.version = _next_version()
        #: One for each of `unique`, once a write has needed them. Snapshots share this list.
        self._indexes: list[_Index] = []
        self._snapshot: Self | None = None

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    @property
    def keys(self) -> tuple[Columns, ...]:
        return self.unique and _never_null(self._row_type, self.unique)

    def statistics(self) -> Statistics:
        return Statistics(self._count)

    def scan(self) -> Iterator[Row]:
        return itertools.chain.from_iterable(self._pages)

    def look_up(self, columns: Columns, sought: Iterable[Row]) -> Iterable[Row]:
        """Rows among which are all that have one of those values in the columns of a key."""
        if (indexes := list(self._indexes)) and columns in self.unique:
            keys = set(sought)
            numbers = set(map(indexes[self.unique.index(columns)].get, keys))
            if self._indexes:  # Else another thread has begun a write meanwhile.
                pages = [self._pages[n] for n in sorted(n for n in numbers if n is not None)]
                find = _finder(columns, keys)
                return (page[position] for page in pages for position in find(page))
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
            self._set_pages(snapshot._pages, snapshot._count, [])

    def set_unique(self, unique: Sequence[Columns]) -> None:
        """Changes the unique constraints, if the rows meet them."""
        indexes = self._whole_indexes(unique)
        self.unique = tuple(unique)
        self._set_pages(self._pages, self._count, indexes)

    def write(self, added: Sequence[Row], changed: Sequence[tuple[Row, Row | None]] = ()) -> None:
        """Appends rows, and replaces old rows by new ones or by nothing: all of it, or none."""
        checked = self._checker()
        added = list(map(checked, added))
        changed = [(old, new and checked(new)) for old, new in changed]
        pages, indexes = list(self._pages), list(self._indexes) or self._whole_indexes(self.unique)
        gone, came = self._change(pages, changed, indexes) if changed else ([], [])
        start = max(len(pages) - 1, 0)
        kept = pages[start] if pages else ()
        pages[start:] = _paged([*kept, *added]) or pages[start:]
        if indexes:
            came += [(start + i // _PAGE_ROWS, row) for i, row in enumerate(added, len(kept))]
        freed = [self._index(key, gone) for key in self.unique]
        taken = list(map(self._index, self.unique, itertools.repeat(came), indexes, freed))
        self._indexes.clear()  # They are about to change, so snapshots must do without.
        for index, old, new in zip(indexes, freed, taken, strict=True):
            for key in old:
                del index[key]
            index |= new
        deleted = sum([new is None for _, new in changed])
        self._set_pages(pages, self._count + len(added) - deleted, indexes)

    def _set_pages(self, pages: _Pages, count: int, indexes: list[_Index]) -> None:
        if len(pages) > 16 + 4 * count // _PAGE_ROWS:  # Deletes have left them nearly empty.
            pages, indexes = _paged(itertools.chain.from_iterable(pages)), []
        # The version goes first: after Ctrl-C between the two, a rollback must see a change.
        self.version, self._snapshot = _next_version(), None
        self._pages, self._count, self._indexes = pages, count, indexes

    def _change(
        self, pages: _Pages, changed: Sequence[tuple[Row, Row | None]], indexes: list[_Index]
    ) -> tuple[list[tuple[int, Row]], list[tuple[int, Row]]]:
        """Replaces some of `pages`. Gives the rows that left, and those that took their places."""
        # Rows are found by value: equal rows cannot be told apart, by a query or by anyone.
        identify = row_key(self._row_type, range(len(self._row_type.types)))
        pending: dict[Hashable, list[Row | None]] = {}
        for old, new in changed:
            pending.setdefault(identify(old), []).append(new)
        olds = [old for old, _ in changed]
        gone, came, positions_in = [], [], self._finder_of(olds)
        for number in self._pages_with(olds, indexes):
            edits = {}
            for position in positions_in(page := pages[number]):
                if replacements := pending.get(identify(page[position])):
                    edits[position] = new = replacements.pop()
                    gone.append((number, page[position]))
                    came += [] if new is None else [(number, new)]
            if edits:
                rows = map(edits.get, range(len(page)), page)
                pages[number] = [row for row in rows if row is not None]
            if len(gone) == len(changed):
                return gone, came
        raise changed_twice()

    def _pages_with(self, rows: Sequence[Row], indexes: list[_Index]) -> Iterable[int]:
        if not self.keys:
            return range(len(self._pages))
        index = indexes[self.unique.index(self.keys[0])]
        keys = map(row_key(self._row_type, self.keys[0]), rows)
        return {index[key] for key in keys if key in index}

    def _finder_of(self, rows: Sequence[Row]) -> _Finder:
        """Finds the rows that could equal these."""
        fields = self._row_type.types
        columns = self.keys[0] if self.keys else range(len(fields))
        if not (plain := [i for i in columns if comparison_key(fields[i]) is None]):
            return lambda page: range(len(page))
        return _finder(plain, map(row_key(self._row_type, plain), rows))

    def _whole_indexes(self, unique: Sequence[Columns]) -> list[_Index]:
        return [
            self._index(key, ((n, row) for n, page in enumerate(self._pages) for row in page))
            for key in unique
        ]

    def _index(
        self,
        columns: Columns,
        rows: _Placed,
        taken: Collection[Hashable] = (),
        freed: Collection[Hashable] = (),
    ) -> _Index:
        key_of, index = row_key(self._row_type, columns), _Index()
        for number, row in rows:
            if (key := key_of(row)) in index or (key in taken and key not in freed):
                cells = ", ".join(f"{self._row_type.names[i]} = {row[i]!r}" for i in columns)
                raise IntegrityError(f"two rows would have the unique key {cells}")
            if None not in key:
                index[key] = number
        return index

    def _checker(self) -> Callable[[Row], Row]:
        stored = row_checker(self._row_type, range(len(self._row_type.types)))

        def checked(row: Row) -> Row:
            values = stored(row)
            for text, _, holds in self.checks:
                if holds(values) is False:
                    raise IntegrityError(f"the row {values} breaks the constraint CHECK {text}")
            return values

        return checked if self.checks else stored


@functools.lru_cache(maxsize=256)
def _never_null(row_type: RelDataType, unique: tuple[Columns, ...]) -> tuple[Columns, ...]:
    return tuple(key for key in unique if not any(row_type.types[i].nullable for i in key))


def _finder(columns: Sequence[int], keys: Iterable[Row]) -> _Finder:
    """Finds the rows with one of these keys in those columns. It calls no Python for the others."""
    cells = operator.itemgetter(*columns)
    is_wanted = set(keys if len(columns) > 1 else (key for (key,) in keys)).__contains__
    return lambda page: itertools.compress(itertools.count(), map(is_wanted, map(cells, page)))


def _paged(rows: Iterable[Row]) -> _Pages:
    return list(batched(rows, _PAGE_ROWS))


class _Snapshot(Transaction):
    def __init__(self, table: MemoryTable) -> None:
        self._table, self._before = table, table.snapshot()

    def savepoint(self) -> Transaction:
        return _Snapshot(self._table)

    def commit(self) -> None:
        pass

    def rollback(self) -> None:
        self._table.restore(self._before)
