"""Which BSON values MongoDB compares as we do, and how our constants are written for it."""

from __future__ import annotations

import datetime
import decimal
import math
import re
from typing import Any

import bson

from relbuilder.adapters.documents.conditions import Test
from relbuilder.adapters.documents.fields import Field, utc_moment
from rex import types
from rex.conversions import integer_range

NUMBERS = ("int", "long", "double", "decimal")
#: All but null.
EVERY_TYPE = (
    *NUMBERS,
    *("string", "object", "array", "binData", "undefined", "objectId", "bool", "date", "regex"),
    *("dbPointer", "javascript", "symbol", "javascriptWithScope", "timestamp", "minKey", "maxKey"),
)
_NATIVE = {
    **dict.fromkeys(types.INTEGERS, ("int", "long")),
    "DOUBLE": ("int", "long", "double"),
    "DECIMAL": ("int", "long", "decimal"),
    "VARCHAR": ("string",),
    "BOOLEAN": ("bool",),
    **dict.fromkeys(types.DATES, ("date",)),
}
#: Decimal128 has 34 digits, so it adds ten billion numbers of this many exactly.
_ADDED_DIGITS = 24


def is_plain_name(name: str) -> bool:
    """Others would be taken for an operator, a variable or a path."""
    return bool(re.fullmatch(r"[^$.\0][^.\0]*", name))


def is_comparable(field: Field) -> bool:
    is_named = bool(field.path) and all(map(is_plain_name, field.path))
    return is_named and not field.as_json and field.type.name in _NATIVE


def native_types(field: Field, holds_ids: bool) -> tuple[str, ...]:
    return ("objectId",) if holds_ids else _NATIVE[field.type.name]


def is_sure(field: Field, holds_ids: bool) -> Any:
    """An expression: the field is NULL, or has a value that fits and needs no conversion."""
    value, absent = f"${field.name}", ["missing", "null"]
    is_null = field.type.nullable and {"$in": [{"$type": value}, absent]}
    is_native = {"$in": [{"$type": value}, list(native_types(field, holds_ids))]}
    fits = _fits(value, field.type) if not holds_ids else (field.type.precision or 24) >= 24
    parents = ("$" + ".".join(field.path[:depth]) for depth in range(1, len(field.path)))
    in_objects = [{"$in": [{"$type": parent}, ["object", *absent]]} for parent in parents]
    return {"$and": [*in_objects, {"$cond": [is_native, fits, is_null]}]}


def _fits(value: str, type: types.RelDataType) -> Any:
    def between(low: Any, high: Any, *more: Any) -> Any:  # NaN is below every number.
        return {"$and": [{"$gte": [value, low]}, {"$lte": [value, high]}, *more]}

    if type.name in types.INTEGERS:
        return type.name == "BIGINT" or between(*integer_range(type))
    if type.name == "DOUBLE":
        is_long = {"$eq": [{"$type": value}, "long"]}
        return {"$cond": [is_long, between(-(2**53), 2**53), {"$ne": [value, math.nan]}]}
    if type.name == "DECIMAL":
        most = 10 ** min(type.digits, _ADDED_DIGITS) - 1
        low, high = (bson.Decimal128(f"{x}E-{type.scale}") for x in (-most, most))
        return between(low, high, {"$eq": [{"$trunc": [value, type.scale]}, value]})
    if type.name in types.DATES:
        step = 86_400_000 if type.name == "DATE" else 10 ** max(3 - type.digits, 0)
        is_whole = [{"$eq": [{"$mod": [{"$toLong": value}, step]}, 0]}] * (step > 1)
        return between(datetime.datetime.min, datetime.datetime.max, *is_whole)
    return type.precision is None or {"$lte": [{"$strLenCP": value}, type.precision]}


def written(test: Test, holds_ids: bool) -> Test | None:
    """The test with BSON's values. None if BSON has no such values."""
    name = test.field.type.name
    if holds_ids:
        if test.operator.endswith("IN"):
            test = test._replace(value=tuple(filter(_is_id, test.value)))
        is_written = test.operator != "LIKE" and all(map(_is_id, test.values))
        return test.mapped(bson.ObjectId) if is_written else None
    if name in types.DATES:
        moments = test.mapped(utc_moment)
        return moments.on_grid(lambda x: x.replace(microsecond=x.microsecond // 1000 * 1000))
    if name in types.EXACT:
        try:
            return test.mapped(_exact)
        except decimal.DecimalException:
            return None
    return None if any(value != value for value in test.values) else test


def _is_id(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{24}", text))


def _exact(number: int | decimal.Decimal) -> Any:
    is_long = isinstance(number, int) and -(2**63) <= number < 2**63
    return number if is_long else bson.Decimal128(decimal.Decimal(number))
