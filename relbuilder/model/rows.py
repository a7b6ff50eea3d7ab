"""A table whose rows are written in the model."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from planner.names import matching
from planner.tables import Table
from relbuilder.adapters.memory import MemoryTable
from relbuilder.adapters.modifiable import stored
from relbuilder.adapters.objects import Place, typed_column
from relbuilder.catalog import TableFactory
from relbuilder.model.columns import Declared, declared_columns
from relbuilder.model.document import Part
from relbuilder.python_types import Misfit, fitted
from rex import types
from rex.conversions import converter
from rex.errors import DataError, Error, unknown_name
from rex.types import RelDataType


class RowsTableFactory(TableFactory):
    """Takes `rows`, as lists or as objects, and `columns`. A type left out is inferred."""

    def create(self, name: str, operand: Mapping[str, Any]) -> Table:
        part = Part.of(operand)
        part.allow(("columns", "rows", "baseDirectory"))
        rows = part["rows"].required().items()
        columns = declared_columns(part["columns"]) or _columns_of(rows)
        if not columns:
            raise part.error("the table has no columns", 'name them with "columns"')
        names = [column.name for column in columns]
        cells = [_cells(row, names) for row in rows]
        with part["rows"].reporting():
            typed = [_typed(x, [row[i] for row in cells]) for i, x in enumerate(columns)]
        found, values = zip(*typed, strict=True)
        return MemoryTable(types.row_of(names, found), zip(*values, strict=True))


def _columns_of(rows: list[Part]) -> list[Declared]:
    objects = [row for row in rows if isinstance(row.written, Mapping)]
    return list(map(Declared, dict.fromkeys(key for row in objects for key in row.names())))


def _cells(row: Part, names: list[str]) -> list[Part]:
    if not isinstance(row.written, Mapping):
        if len(cells := row.items()) != len(names):
            problem = f"this row has {len(cells)} value(s), not {len(names)}"
            raise row.located(DataError(problem, f"the columns are {', '.join(names)}"))
        return cells
    keys = dict(enumerate(names))
    for key in row.names():
        if not (found := matching(key, names, True)):
            raise row[key].located(unknown_name("column", key, names))
        keys[found[0]] = key
    return [row[key] for key in keys.values()]


def _typed(column: Declared, cells: list[Part]) -> tuple[RelDataType, list[Any]]:
    values = [cell.value() for cell in cells]
    if column.type is None:
        if any(isinstance(value, Decimal) for value in values):
            values = list(map(_exact, values))
        return typed_column(values, Place(column.name))
    for index, value in enumerate(values):
        try:
            values[index] = stored(_converted(value, column.type), column.type, column.name)
        except (Misfit, Error, ArithmeticError, ValueError):
            # The value as it is written, so that it is no part of a secret.
            problem = f'column "{column.name}" has {Misfit(cells[index].written, column.type)}'
            raise cells[index].located(DataError(problem)) from None
    return column.type, values


def _exact(value: Any) -> Any:
    return Decimal(repr(value)) if isinstance(value, float) else value


def _converted(value: Any, type: RelDataType) -> Any:
    """JSON has no dates, so text is read as a cast would read it. No digit is rounded away."""
    if isinstance(value, list) and type.name in types.LISTS:
        return [_converted(item, type.element) for item in value]
    if isinstance(value, dict) and type.name == "ROW" and value.keys() <= set(type.names):
        return fitted(tuple(map(_converted, map(value.get, type.names), type.types)), type)
    if type.name in types.EXACT and isinstance(value, str | float | Decimal):
        number = Decimal(_exact(value))
        if (result := fitted(number if type.name == "DECIMAL" else int(number), type)) != number:
            raise Misfit(value, type)
        return result
    if isinstance(value, str) and type.name not in types.STRINGS and not type.types:
        return (converter(types.VARCHAR, type) or str)(value)
    is_digits = value.__class__ is int and type.name in types.STRINGS
    return fitted(str(value) if is_digits else value, type)
