"""Types, in both directions.

What a Substrait type has no place for travels as a type variation of our own, whose name is JSON:
an interval's qualifier, the names of a ROW's fields, and that a list is a MULTISET.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from planner.nodes.checks import check_node
from relbuilder.substrait.messages import Fields, Message, chosen, inverse, one_of
from relbuilder.substrait.vocabulary import OWN_TYPES, Declarations
from rex import types
from rex.errors import NotSupportedError, ProgrammingError
from rex.types import RelDataType

MICROSECONDS = 6

PLAIN = {
    "bool": types.BOOLEAN,
    "i8": types.TINYINT,
    "i16": types.SMALLINT,
    "i32": types.INTEGER,
    "i64": types.BIGINT,
    "fp32": types.REAL,
    "fp64": types.DOUBLE,
    "string": types.VARCHAR,
    "binary": types.VARBINARY,
    "date": types.DATE,
    "uuid": types.UUID,
    "interval_year": types.MONTHS,
    "interval_day": types.DURATION,
}
_SIZED = {"fixed_char": "CHAR", "varchar": "VARCHAR", "fixed_binary": "BINARY"}
CLOCKS = {
    "precision_time": "TIME",
    "precision_timestamp": "TIMESTAMP",
    "precision_timestamp_tz": types.ZONED,
}
_KINDS = {
    **inverse(_SIZED | CLOCKS),
    **{type.name: kind for kind, type in PLAIN.items()},
    **{"DECIMAL": "decimal", "ROW": "struct", "ARRAY": "list", "MULTISET": "list", "MAP": "map"},
    "NULL": "i32",
}
_NULLABLE = {"NULLABILITY_NULLABLE": True, "NULLABILITY_REQUIRED": False}

#: What each declared variation changes in a type. None for one that is not ours.
Variations = Mapping[int, Fields | None]


def kind_of(type: RelDataType) -> str:
    if type.name not in _KINDS:
        raise NotSupportedError(f"Substrait has no type for {type}", "cast it to another")
    return "varchar" if type.name == "VARCHAR" and type.precision else _KINDS[type.name]


def variation_of(type: RelDataType, declarations: Declarations) -> Fields:
    changes: Fields = {}
    if type.name in types.INTERVALS and type.unit != PLAIN[kind_of(type)].unit:
        changes = {"unit": type.unit}
    elif type.name == "ROW":
        changes = {"names": type.names}
    elif type.name == "MULTISET":
        changes = {"name": type.name}
    elif type.name == "VARBINARY" and type.precision is not None:
        changes = {"precision": type.precision}
    else:
        return {}
    anchor = declarations.anchor("type_variation", OWN_TYPES, json.dumps(changes))
    return {"type_variation_reference": anchor}


def write_type(type: RelDataType, declarations: Declarations) -> Fields:
    kind = kind_of(type)
    parts = [write_type(part, declarations) for part in type.types]
    fields = {"nullability": inverse(_NULLABLE)[type.nullable], **variation_of(type, declarations)}
    if kind in _SIZED:
        fields["length"] = type.precision
    elif kind in CLOCKS or kind == "interval_day":
        fields["precision"] = MICROSECONDS if type.precision is None else type.precision
    elif kind == "decimal":
        fields |= {"precision": type.precision, "scale": type.scale}
    elif kind == "struct":
        fields["types"] = parts
    elif parts:
        fields |= zip(["type"] if kind == "list" else ["key", "value"], parts, strict=True)
    return {kind: fields}


def write_schema(row: RelDataType, declarations: Declarations) -> Fields:
    fields = [write_type(field, declarations) for field in row.types]
    struct = {"types": fields, "nullability": "NULLABILITY_REQUIRED"}
    return {"names": list(all_names(row)), "struct": struct}


def all_names(type: RelDataType) -> Iterator[str]:
    """The names of the fields at every depth, each before those inside it."""
    for i, part in enumerate(type.types):
        yield from type.names[i : i + 1]
        yield from all_names(part)


def with_names(row: RelDataType, names: list[str]) -> RelDataType:
    """The type whose `all_names` are these."""
    if len(names) != (count := len(list(all_names(row)))):
        raise ProgrammingError(f"{len(names)} names are given for {count} fields")
    rest = iter(names)

    def named(type: RelDataType) -> RelDataType:
        if type.name != "ROW":
            return type.replace(types=tuple(map(named, type.types)))
        pairs = [(next(rest), named(part)) for part in type.types]
        return type.replace(names=tuple(x for x, _ in pairs), types=tuple(x for _, x in pairs))

    return named(row)


def read_type(message: Message, variations: Variations) -> RelDataType:
    kind, own = one_of(message)
    if kind in PLAIN:
        type = PLAIN[kind]
    elif kind in _SIZED:
        type = types.sized(_SIZED[kind], own.length)
    elif kind in CLOCKS:
        type = types.sized(CLOCKS[kind], min(own.precision, MICROSECONDS))
    elif kind == "decimal":
        type = types.decimal(own.precision, own.scale)
    elif kind == "list":
        type = types.array_of(read_type(own.type, variations))
    elif kind == "map":
        type = types.map_of(read_type(own.key, variations), read_type(own.value, variations))
    else:
        type = _read_struct(own, variations)
    type = varied(type, own.type_variation_reference, variations)
    return type.with_nullable(chosen(own, "nullability", _NULLABLE))


def read_schema(message: Message, variations: Variations) -> RelDataType:
    return with_names(_read_struct(message.struct, variations), list(message.names))


def _read_struct(struct: Message, variations: Variations) -> RelDataType:
    fields = [read_type(field, variations) for field in struct.types]
    return types.row_of((f"EXPR${i}" for i in range(len(fields))), fields)


def varied(type: RelDataType, anchor: int, variations: Variations) -> RelDataType:
    match variations.get(anchor), type.name:
        case None, _ if anchor == 0:
            pass
        # DataFusion marks Arrow's large and view layouts, which hold the same values.
        case None, "VARCHAR" | "VARBINARY" | "ARRAY" if anchor <= 2 and anchor not in variations:
            pass
        # Its ranks are unsigned. One beyond BIGINT would be an overflow here.
        case None, "BIGINT" if anchor == 1 and anchor not in variations:
            pass
        case {"unit": str(unit)}, _ if types.interval(unit).name == type.name:
            type = type.replace(unit=unit)
        case {"names": list(names)}, "ROW":
            type = type.replace(names=tuple(map(str, names)))
        case {"name": "MULTISET"}, "ARRAY":
            type = type.replace(name="MULTISET")
        case {"precision": int(precision)}, "VARBINARY":
            type = type.replace(precision=precision)
        case _:
            raise ProgrammingError(f"variation {anchor} of the type {type} is not supported")
    check_node(type)
    return type
