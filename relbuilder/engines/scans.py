"""Reading a table in Python: opening it, checking its rows, and closing it on any exit."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from planner.tables import ProjectableTable, Row, ScannableTable, Table, TableDescription
from relbuilder.adapters.columnar import only_fields
from relbuilder.adapters.modifiable import stored
from relbuilder.engines.cancellation import Cancellation
from rex import types
from rex.errors import DataError, Error, NotSupportedError, OperationalError
from rex.types import RelDataType

_BITS = {"TINYINT": 7, "SMALLINT": 15, "INTEGER": 31, "BIGINT": 63}
_CLASSES = {"BOOLEAN": "bool", "DOUBLE": "float", "DATE": "date"}


class Reader:
    """Rows in a `with` statement. Their sources are closed at its end, or else at the run's."""

    def __init__(self, rows: Iterable[Row], *sources: object) -> None:
        self._rows, self._sources = rows, list(sources)

    def __enter__(self) -> Iterable[Row]:
        return self._rows

    def __exit__(self, *_: object) -> None:
        self._rows = ()
        while self._sources:
            if close := getattr(self._sources.pop(), "close", None):
                close()


def cut(rows: Iterable[Row], fields: Sequence[int]) -> Iterable[Row]:
    if len(fields) > 1:
        return map(operator.itemgetter(*fields), rows)
    return zip(map(operator.itemgetter(*fields), rows)) if fields else (() for _ in rows)


def open_table(
    table: Table, description: TableDescription, fields: Sequence[int], cancellation: Cancellation
) -> Reader:
    """Those fields of a table, which are in their order."""
    if not isinstance(table, ScannableTable):
        raise NotSupportedError(f"the table {description} cannot be read from Python")
    row_type = description.row_type
    with _asking(table, description, cancellation):
        scan = table.scan_fields(fields) if isinstance(table, ProjectableTable) else table.scan()
    if isinstance(table, ProjectableTable):
        row_type = row_type if table.is_trusted else only_fields(row_type, fields)
        return open_rows(scan, table, description, row_type, None, cancellation)
    wanted = fields if len(fields) < len(row_type.types) else None
    return open_rows(scan, table, description, row_type, wanted, cancellation)


def open_rows(
    scan: Iterable[Row],
    table: Table,
    description: TableDescription,
    row_type: RelDataType,
    fields: Sequence[int] | None,
    cancellation: Cancellation,
) -> Reader:
    """What a table gave as rows of `row_type`, cut to `fields` unless that is None."""
    with _asking(table, description, cancellation):
        rows = iter(scan)
    sources: list[object] = [scan] if rows is scan else [scan, rows]
    if cancel := getattr(scan, "cancel", None):
        cancellation.on_cancel(cancel)
    if not table.is_trusted:
        rows = _checked(rows, row_type, table, description, cancellation)
    return Reader(rows if fields is None else cut(rows, fields), *sources)


@contextlib.contextmanager
def _asking(
    table: Table, description: TableDescription, cancellation: Cancellation
) -> Iterator[None]:
    """Whatever a user's table raises becomes an error that names it."""
    try:
        yield
    except Exception as error:
        if table.is_trusted or isinstance(error, Error):
            raise
        cancellation.check()
        problem = f"the scan of table {'.'.join(description.name)} failed with {error!r}"
        raise OperationalError(problem) from error


def _checked(
    rows: Iterable[Any],
    row_type: RelDataType,
    table: Table,
    description: TableDescription,
    cancellation: Cancellation,
) -> Iterator[Row]:
    """The rows as the engines hold them. One that does not fit is an error that says where."""
    is_plain, name = plain_test(row_type), ".".join(description.name)
    with _asking(table, description, cancellation):
        for number, row in enumerate(rows, 1):
            yield row if is_plain(row) else fitted_row(row, row_type, f"{name}, row {number}")


@functools.lru_cache(maxsize=256)
def plain_test(row_type: RelDataType) -> Callable[[Any], bool]:
    """A quick test that passes the usual row, which needs no change."""

    def test(value: str, type: RelDataType) -> str:
        kind = f"{value}.__class__ is"
        if type.name in _BITS:
            limit = 2 ** _BITS[type.name]
            return f"{kind} int and {-limit} <= {value} < {limit}"
        if type.name == "VARCHAR":
            return f"{kind} str" + f" and len({value}) <= {type.precision}" * bool(type.precision)
        if type.name == "DECIMAL":
            digits = f"{value}.adjusted() < {(type.precision or 0) - (type.scale or 0)}"
            return f"{kind} Decimal and {value}.as_tuple()[2] == {-(type.scale or 0)} and {digits}"
        if type.name == "TIMESTAMP" and type.precision == types.TIMESTAMP.precision:
            return f"{kind} datetime and {value}.tzinfo is None"
        if type is types.TIMESTAMP_TZ.with_nullable(type.nullable):
            return f"{kind} datetime and {value}.tzinfo is UTC"
        return f"{kind} {_CLASSES[type.name]}" if type.name in _CLASSES else "False"

    tests = [
        f"({test(f'row[{i}]', type)}{f' or row[{i}] is None' * type.nullable})"
        for i, type in enumerate(row_type.types)
    ]
    shape = f"row.__class__ is tuple and len(row) == {len(tests)}"
    from datetime import UTC, date, datetime

    names = {"date": date, "datetime": datetime, "Decimal": Decimal, "UTC": UTC}
    function: Callable[[Any], bool] = eval(f"lambda row: {' and '.join([shape, *tests])}", names)
    return function


def fitted_row(row: Any, row_type: RelDataType, place: str) -> Row:
    from relbuilder.python_types import Misfit, fitted

    names, columns = row_type.names, row_type.types
    if isinstance(row, Mapping):
        if missing := [name for name in names if name not in row]:
            raise DataError(f'table {place} has no "{missing[0]}"', "give None for a NULL")
        row = [row[name] for name in names]
    if not isinstance(row, tuple | list):
        raise DataError(f"table {place} is a {type(row).__name__}", "give each row as a tuple")
    if len(row) != len(names):
        problem = f"table {place} has {len(row)} value(s), not {len(names)}"
        raise DataError(problem, f"its columns are {', '.join(names)}")
    values = []
    for given, name, column in zip(row, names, columns, strict=True):
        try:
            value = stored(fitted(given, column), column, name)
            if column.name == "DECIMAL" and value != given:
                raise Misfit(given, column)
        except (Misfit, Error, ArithmeticError, ValueError):
            problem = f'table {place}, column "{name}" has {Misfit(given, column)}'
            raise DataError(problem, "convert the value, or change the table's row_type") from None
        values.append(value)
    return tuple(values)
