"""The columns of a table of documents: as they are declared, or as a sample has them."""

from __future__ import annotations

import datetime
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from relbuilder.adapters.documents.fields import Field, Plain
from relbuilder.python_types import row_type
from rex import types
from rex.errors import ProgrammingError
from rex.types import RelDataType

Columns = dict[str, Field]

_MAX_DEPTH = 32
#: An object with more keys than this is taken for a look-up table, not for a record.
_MAX_MEMBERS = 1000
_NUMBERS = (int, float, Decimal)
_TYPES: dict[type, RelDataType] = {
    bool: types.BOOLEAN,
    bytes: types.VARBINARY,
    datetime.datetime: types.TIMESTAMP,
    uuid.UUID: types.UUID,
}


def declared(columns: Mapping[str, Any] | RelDataType) -> Columns:
    """Each is a type as `row_type` takes it, or "JSON", or a dict of a `type` and a `path`."""
    if isinstance(columns, RelDataType):
        return {x: Field((x,), y) for x, y in zip(columns.names, columns.types, strict=True)}
    if not isinstance(columns, Mapping) or not columns:
        raise ProgrammingError("columns must give a type for each name", 'write {"age": int}')
    return {name: _declared(name, written) for name, written in columns.items()}


def _declared(name: str, written: Any) -> Field:
    given = written if isinstance(written, Mapping) else {"type": written}
    if "type" not in given or given.keys() - {"type", "path"}:
        raise ProgrammingError(f'the column "{name}" takes a "type", and may have a "path"')
    path, type = given.get("path", name), given["type"]
    as_json = isinstance(type, str) and type.upper() == "JSON"
    steps = path.split(".") if isinstance(path, str) else map(str, path)
    return Field(tuple(steps), row_type({name: str if as_json else type}).types[0], as_json)


def inferred(bodies: Sequence[Mapping[str, Any]], plain: Plain) -> Columns:
    """A column for each key. Where values differ in kind, the commonest kind gives the type."""
    members = _members(bodies)
    return {key: Field((key,), type_of(values, plain)) for key, values in members.items() if key}


def _members(bodies: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    members: dict[str, list[Any]] = {}
    for body in bodies:
        for key, value in body.items():
            members.setdefault(key, []).append(value)
    return members


def type_of(values: Iterable[Any], plain: Plain, depth: int = 0) -> RelDataType:
    present = [plain(value, types.UNKNOWN) for value in values if value is not None]
    kinds = [int if value.__class__ in _NUMBERS else value.__class__ for value in present]
    kind = Counter(kinds).most_common(1)[0][0] if kinds and depth < _MAX_DEPTH else str
    alike = [value for value, its in zip(present, kinds, strict=True) if its is kind]
    if kind is int:
        found = _number_type(alike)
    elif kind is list:
        found = types.array_of(type_of((x for items in alike for x in items), plain, depth + 1))
    elif kind is not dict:
        found = _TYPES.get(kind, types.VARCHAR)
    elif 0 < len(members := _members(alike)) <= _MAX_MEMBERS:
        found = types.row_of(members, [type_of(x, plain, depth + 1) for x in members.values()])
    else:
        items = (item for each in members.values() for item in each)
        found = types.map_of(types.VARCHAR, type_of(items, plain, depth + 1))
    return found.with_nullable(True)


def _number_type(numbers: Sequence[Any]) -> RelDataType:
    decimals = [x for x in numbers if isinstance(x, Decimal) and x.is_finite()]
    if decimals:
        scale = max(0, *(-int(Decimal(str(x)).as_tuple().exponent) for x in decimals))
        return types.decimal(types.MAX_PRECISION, min(scale, types.MAX_PRECISION))
    if any(number.__class__ is not int for number in numbers):
        return types.DOUBLE
    is_long = min(numbers) >= -(2**63) and max(numbers) < 2**63
    return types.BIGINT if is_long else types.decimal(types.MAX_PRECISION)


def counted_from_zero(type: RelDataType) -> RelDataType:
    """Each ARRAY as a MAP from positions: in Calcite's `_MAP['loc'][0]` is the first element."""
    parts = list(map(counted_from_zero, type.types))
    if type.name == "ARRAY":
        return types.map_of(types.INTEGER, parts[0]).with_nullable(type.nullable)
    return type.replace(types=tuple(parts))
