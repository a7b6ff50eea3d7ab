"""Finding and locking the very rows that an UPDATE, DELETE or MERGE has chosen.

They are matched here, by their values, so the database's idea of equality plays no part. A row
that someone changed after it was read is not found, and the statement then reads afresh.
"""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from relbuilder.adapters.databases.database import Usage
from relbuilder.adapters.databases.layouts import Column, Layout
from relbuilder.adapters.databases.values import rows_of
from relbuilder.adapters.databases.writes.ordering import vacating_first
from relbuilder.adapters.modifiable import Changes, Row, changed_twice, row_key
from relbuilder.batching import batched
from relbuilder.engines.cancellation import Cancellation
from rex import types
from rex.errors import OperationalError

if TYPE_CHECKING:
    from relbuilder.adapters.databases.table import DatabaseTable
    from relbuilder.adapters.databases.writes.writer import Writer

#: The parameters of a locator's condition, for one row.
Place = tuple[Any, ...]
_TRIES, _VALUES_AT_ONCE = 20, 5000
_SEARCHABLE = types.INTEGERS | types.STRINGS | {"DATE", "UUID", "DECIMAL"}


class Locator(NamedTuple):
    """How a statement names one row."""

    #: What follows WHERE. Its parameters are the `addresses`, and then the values of `fields`.
    condition: str
    addresses: Sequence[str] = ()
    fields: Sequence[int] = ()


def _is_plain(column: Column) -> bool:
    # PostgreSQL reads `money` as a number, but does not compare it with one.
    return column.type.name in _SEARCHABLE and column.declared != "money"


def plain_key(layout: Layout) -> tuple[int, ...]:
    """A key whose values, sent back as they were read, find their row. It is empty for none."""
    usable = (x for x in layout.keys if all(_is_plain(layout.columns[i]) for i in x))
    return next(usable, ())


def by_key(writer: Writer, layout: Layout) -> Locator | None:
    key = plain_key(layout)
    terms = [f"{writer.name(layout.columns[i].name)} = {writer.marker}" for i in key]
    return Locator(" AND ".join(terms), fields=key) if key else None


def located(
    writer: Writer, table: DatabaseTable, locator: Locator, changes: Changes
) -> tuple[list[Row], list[tuple[Place, Row | None]]]:
    """The rows to insert; and the place of each row to change, with what it becomes."""
    layout, cancellation = table.layout, changes.run.cancellation
    identify = row_key(layout.row_type, range(len(layout.columns)))
    values = writer.values(layout, locator.fields)
    missed: Counter[Row] = Counter()
    for _ in range(_TRIES):
        pairs = list(changes)
        changed = [(old, new) for old, new in pairs if old is not None]
        # With no key, a row that keeps changing could slip every narrower lock.
        wanted = None if missed and not plain_key(layout) else [old for old, _ in changed]
        places: dict[Hashable, list[Place]] = defaultdict(list)
        for address, row in _locked(writer, table, locator, wanted, cancellation):
            places[identify(row)].append((*address, *values(row)))
        needed = Counter(identify(old) for old, _ in changed)
        if all(len(places[row]) >= count for row, count in needed.items()):
            added = [new for old, new in pairs if old is None and new is not None]
            unique = [x for x in layout.unique if set(x) & set(changes.plan.columns)]
            ordered = vacating_first(changed, unique, layout.row_type)
            return added, [(places[identify(old)].pop(), new) for old, new in ordered]
        if needed == missed and all(places[row] for row in needed):
            raise changed_twice()
        missed = needed
    raise OperationalError(f'others keep changing the rows of "{table.path[1]}"', "try again")


def _locked(
    writer: Writer,
    table: DatabaseTable,
    locator: Locator,
    wanted: Sequence[Row] | None,
    cancellation: Cancellation,
) -> Iterator[tuple[Sequence[Any], Row]]:
    """The addresses and values of the wanted rows, and maybe of others. Each comes once."""
    database, layout, width = writer.database, table.layout, len(locator.addresses)
    labels = [f'column "{x.name}" of table "{table.path[1]}"' for x in layout.columns]
    fields = _narrowing(layout, wanted) if wanted else []
    usage = Usage((1 << len(labels)) - 1, sum(1 << i for i in fields), 0, False)
    with writer.cursor(cancellation) as cursor:
        connection = cursor.connection
        readings = database.readings(connection, table.path, layout, usage)
        listed = ", ".join([*locator.addresses, *readings])
        for where in _conditions(writer, layout, readings, fields, wanted):
            sql = f"SELECT {listed} FROM {database.name(*table.path)}{where}{writer.locking}"
            with contextlib.closing(database.chunks(connection, sql)) as chunks:
                for chunk in chunks:
                    rows = rows_of([row[width:] for row in chunk], layout.row_type, labels)
                    yield from zip((row[:width] for row in chunk), rows, strict=True)


def _narrowing(layout: Layout, wanted: Sequence[Row]) -> list[int]:
    """The fields to search by, with an indexed one first."""
    usable = [
        i
        for i in plain_key(layout) or range(len(layout.columns))
        if layout.columns[i].type.name in _SEARCHABLE - {"DECIMAL", "CHAR"}
        and all(row[i] is not None and "\0" not in str(row[i]) for row in wanted)
        and (i in layout.indexed or len({row[i] for row in wanted}) <= _VALUES_AT_ONCE)
    ]
    return sorted(usable, key=lambda i: i not in layout.indexed)


def _conditions(
    writer: Writer,
    layout: Layout,
    readings: Sequence[str],
    fields: Sequence[int],
    wanted: Sequence[Row] | None,
) -> Iterator[str]:
    if wanted is None or (wanted and not fields):
        yield ""
    if not wanted or not fields:
        return
    distinct = {i: sorted({row[i] for row in wanted}) for i in fields}
    first = layout.columns[fields[0]].type
    # Under a loose collation, two lists of text could find the same row twice.
    is_split = first.family != "STRING" or bool(plain_key(layout))
    step = _VALUES_AT_ONCE if is_split else len(wanted)
    short = {i: values for i, values in distinct.items() if len(values) <= step}
    for batch in batched(distinct[fields[0]], step):
        lists = short | {fields[0]: batch}
        terms = (writer.among(readings[i], x, layout.columns[i].type) for i, x in lists.items())
        yield f" WHERE {' AND '.join(terms)}"
