"""The SQL type of a Python annotation, and whether a value from users' code has a type."""

from __future__ import annotations

import dataclasses
import datetime
import typing
import uuid
from collections.abc import Mapping, Sequence
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any

from relbuilder.dialects import Dialect, dialect_named
from relbuilder.type_names import parse_type
from rex import types
from rex.conversions import converter
from rex.errors import ProgrammingError
from rex.literals import typed_value
from rex.types import RelDataType
from rex.values import row_maker

TYPES_OF_CLASSES: dict[object, RelDataType] = {
    bool: types.BOOLEAN,
    int: types.BIGINT,
    float: types.DOUBLE,
    Decimal: types.decimal(38, 9),
    str: types.VARCHAR,
    bytes: types.VARBINARY,
    datetime.date: types.DATE,
    datetime.time: types.TIME,
    datetime.datetime: types.TIMESTAMP,
    datetime.timedelta: types.DURATION,
    uuid.UUID: types.UUID,
}
#: The types that a place of each type takes besides its own, all without loss of meaning.
ALSO_TAKES = {
    "DOUBLE": types.NUMBERS,
    "REAL": types.NUMBERS,
    "DECIMAL": types.EXACT,
    **dict.fromkeys(types.STRINGS, types.STRINGS),
    **dict.fromkeys(types.BINARIES, types.BINARIES),
    "TIMESTAMP": frozenset({"DATE"}),
    **dict.fromkeys(types.INTEGERS, types.INTEGERS),
}


class Misfit(Exception):
    """A value, and the type that it does not have."""

    def __str__(self) -> str:
        value, type = self.args
        return f"{value!r:.60}, which is not {type.full_text}"


def row_type(columns: Mapping[str, Any] | None = None, /, **more: Any) -> RelDataType:
    """A table's columns, each a Python class or SQL's name for a type. As in SQL, they take NULL.

    >>> print(row_type(id="INTEGER NOT NULL", name=str, marks=list[float | None]))
    RecordType(INTEGER id, VARCHAR name, DOUBLE ARRAY marks)
    """
    dialect, given = dialect_named(None), {**(columns or {}), **more}

    def type_of(name: str, written: Any) -> RelDataType:
        if isinstance(written, RelDataType):
            return written
        if isinstance(written, str):
            may_be_null = written.upper().split()[-2:] != ["NOT", "NULL"]
            return parse_type(written, dialect).with_nullable(may_be_null)
        return annotated_type(written, f'the column "{name}"', dialect).with_nullable(True)

    if not given:
        raise ProgrammingError("a table needs a column", "write row_type(id=int, name=str)")
    return types.row_of(list(given), list(map(type_of, given, given.values())))


def annotated_type(hint: Any, owner: str, dialect: Dialect) -> RelDataType:
    def type_of(part: Any) -> RelDataType:
        return annotated_type(part, owner, dialect)

    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated and isinstance(parts[1], str):
        return parse_type(parts[1], dialect)
    if origin in (typing.Union, UnionType) and len(parts) == 2 and NoneType in parts:
        return type_of(parts[parts[0] is NoneType]).with_nullable(True)
    if origin in (list, Sequence):
        return types.array_of(type_of(parts[0]))
    if origin is dict:
        return types.map_of(*map(type_of, parts))
    if origin is tuple and ... not in parts:
        return types.row_of((f"EXPR${i}" for i in range(len(parts))), map(type_of, parts))
    if isinstance(hint, type) and hasattr(hint, "_fields"):
        fields = typing.get_type_hints(hint, include_extras=True)
        return types.row_of(map(dialect.fold, fields), map(type_of, fields.values()))
    if hint not in TYPES_OF_CLASSES:
        advice = 'use a plain class such as int, or Annotated[int, "SMALLINT"]'
        raise ProgrammingError(f"{hint!r} in {owner} is not a SQL type", advice)
    return TYPES_OF_CLASSES[hint]


def _named_values(value: Any) -> dict[Any, Any] | None:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if isinstance(value, dict) else None


def fitted(value: Any, type: RelDataType) -> Any:
    """A value as the engines hold it. A plan relies on its types, so anything else is a Misfit."""
    if value is None:
        if type.nullable:
            return None
    elif type.name == "ROW" and isinstance(value, tuple) and len(value) == len(type.types):
        return row_maker(type.names)(*map(fitted, value, type.types))
    elif type.name == "ROW" and (fields := _named_values(value)) is not None:
        if fields.keys() <= set(type.names):
            return fitted(tuple(map(fields.get, type.names)), type)
    elif type.name == "MAP" and isinstance(value, dict):
        return {fitted(k, type.types[0]): fitted(v, type.element) for k, v in value.items()}
    elif type.name in types.LISTS and isinstance(value, list | tuple):
        return [fitted(element, type.element) for element in value]
    elif not type.types and not isinstance(value, list | tuple | dict):
        plain, given = typed_value(value)
        is_text = given.family == type.family in ("STRING", "BINARY")
        if given.name in ALSO_TAKES.get(type.name, ()) or given.name == type.name:
            convert = None if is_text else converter(given, type)
            return convert(plain) if convert else plain
    raise Misfit(value, type)
