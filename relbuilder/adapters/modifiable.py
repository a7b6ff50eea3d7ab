"""What a table implements to be written to, and what it is given."""

from __future__ import annotations

import abc
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from planner.nodes import TableModify
from planner.tables import Table
from rex import types
from rex.errors import DataError, IntegrityError
from rex.nodes import RexNode
from rex.types import RelDataType
from rex.values import comparison_key

if TYPE_CHECKING:
    from relbuilder.engines.execution import Result, Run

Row = tuple[Any, ...]
Columns = tuple[int, ...]
#: An old row and a new one. An insert has no old row, and a delete no new one.
Change = tuple[Row | None, Row | None]


class Transaction(abc.ABC):
    """One connection's writes to one store, or the part of them that follows a savepoint."""

    #: The name of the store, if closing the connection without a commit loses these writes.
    unsaved: str | None = None

    @abc.abstractmethod
    def savepoint(self) -> Transaction:
        """A transaction inside this one. Each statement after the first has its own."""

    @abc.abstractmethod
    def commit(self) -> None:
        """Makes its writes permanent."""

    @abc.abstractmethod
    def rollback(self) -> None:
        """Undoes all its writes."""


class Store(abc.ABC):
    """What commits as one: a database, say, with all of its tables."""

    @abc.abstractmethod
    def begin(self) -> Transaction:
        """Called before a connection's first write since its last commit or rollback."""


class ModifiableTable(Table):
    """A table that takes INSERT, UPDATE, DELETE and MERGE."""

    #: What undoes its writes. With None, each statement is final once it has run.
    store: Store | None = None
    #: The values of the columns that an INSERT leaves out.
    defaults: Mapping[int, RexNode] = {}
    #: The columns that the source fills itself when they are left out, such as generated keys.
    fills: Collection[int] = ()
    #: False if they were found from its values. Then nobody has asked for values to be rounded.
    has_declared_types = True

    @abc.abstractmethod
    def modify(self, changes: Changes) -> int:
        """Carries out one statement, and gives the number of rows that it wrote."""


@attrs.frozen
class Changes:
    """One statement's `(old, new)` rows. Each iteration computes them afresh, as it goes.

    New rows have been checked for NULLs and lengths. The columns in `plan.omitted` hold None.
    """

    plan: TableModify
    #: Starts the plan's input. An engine that is given its own kind of `Result` can write that
    #: where it is, and fetch no row.
    start: Callable[[], Result]
    run: Run

    def __iter__(self) -> Iterator[Change]:
        row_type, omitted = self.plan.table.row_type, self.plan.omitted
        insert = row_checker(row_type, [i for i in range(len(row_type.types)) if i not in omitted])
        update = row_checker(row_type, self.plan.columns)
        for old, new in self.unchecked():
            yield old, None if new is None else insert(new) if old is None else update(new)

    def unchecked(self) -> Iterator[Change]:
        plan, result = self.plan, self.start()
        width = len(plan.table.row_type.types)
        start = width if plan.inserts else 0
        try:
            for row in result.rows():
                action = row[-1] if plan.operation == "MERGE" else plan.operation
                if action == "INSERT":
                    yield None, row[:width]
                elif action == "DELETE":
                    yield row[start : start + width], None
                else:
                    new = list(old := row[start : start + width])
                    for column, value in zip(plan.columns, row[start + width :], strict=False):
                        new[column] = value
                    yield old, tuple(new)
        finally:
            result.close()


class ForeignKey(NamedTuple):
    """It is not enforced, but a graded answer may rely on it."""

    columns: tuple[str, ...]
    table: tuple[str, ...]
    #: The other table's columns, or none for its primary key.
    targets: tuple[str, ...]


class TableDefinition(NamedTuple):
    """What CREATE TABLE says of a table."""

    row_type: RelDataType
    #: In the order in which it was declared, which a foreign key may imply.
    primary_key: Columns = ()
    unique: tuple[Columns, ...] = ()
    defaults: Mapping[int, RexNode] = {}
    #: Conditions on a row.
    checks: tuple[RexNode, ...] = ()
    #: The columns of text that were declared as JSONB.
    jsonb: Columns = ()
    foreign_keys: tuple[ForeignKey, ...] = ()


def row_checker(row_type: RelDataType, columns: Collection[int]) -> Callable[[Row], Row]:
    fields = [(i, row_type.types[i], row_type.names[i]) for i in columns]
    required = [field for field in fields if not field[1].nullable]
    limited = [
        x for x in fields if x[1].family in ("STRING", "BINARY") and x[1].precision is not None
    ]

    def checked(row: Row) -> Row:
        if not limited and None not in row:
            return tuple(row)
        values = list(row)
        for i, type, name in (*required, *limited) if None in row else limited:
            values[i] = stored(row[i], type, name)
        return tuple(values)

    return checked


def row_key(row_type: RelDataType, columns: Iterable[int]) -> Callable[[Row], Row]:
    """Gives equal keys for the rows that agree on those columns."""
    keys = [(i, comparison_key(row_type.types[i])) for i in columns]
    if keys and not any(key for _, key in keys):
        first, *others = [i for i, _ in keys]
        return operator.itemgetter(first, *others) if others else lambda row: (row[first],)
    return lambda row: tuple(
        [row[i] if key is None or row[i] is None else key(row[i]) for i, key in keys]
    )


def changed_twice() -> DataError:
    return DataError(
        "the statement would change one row twice",
        "make sure that each row matches at most one row of the source",
    )


def stored(value: Any, type: RelDataType, column: str) -> Any:
    """A cast would silently cut a string that is too long, so lengths are dealt with here."""
    if value is None:
        if not type.nullable:
            raise IntegrityError(f'column "{column}" is NOT NULL, and cannot be set to NULL')
    elif type.precision is not None and isinstance(value, str | bytes):
        padding: Any = " " if type.name in types.STRINGS else b"\0"
        if len(value.rstrip(padding)) > type.precision:
            raise DataError(f'{value[:60]!r} is too long for column "{column}", which is {type}')
        value = value[: type.precision]
        return value.ljust(type.precision, padding) if type.name in ("CHAR", "BINARY") else value
    return value
