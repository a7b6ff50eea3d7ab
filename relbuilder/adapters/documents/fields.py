"""Reading the value at a path in a document, as a value of a SQL type."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from relbuilder.python_types import Misfit, fitted
from rex import types
from rex.conversions import converter, integer_range, number_fitter
from rex.errors import Error
from rex.types import RelDataType
from rex.values import row_maker

Fit = Callable[[Any], Any]
#: A store's own reading of one of its values, in a place of some type.
Plain = Callable[[Any, RelDataType], Any]

_READY = {"BOOLEAN": bool, "VARCHAR": str, "VARBINARY": bytes}
_FAILURES = (Misfit, Error, ArithmeticError, ValueError, RecursionError)


class Field(NamedTuple):
    """A place in each document. With `as_json`, whatever is there is read as its JSON text."""

    path: tuple[str, ...]
    type: RelDataType
    as_json: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.path)

    def member(self, index: int) -> Field:
        type = self.type.types[index]
        nullable = type.nullable or self.type.nullable
        return Field((*self.path, self.type.names[index]), type.with_nullable(nullable))


class Document(NamedTuple):
    id: object
    body: Mapping[str, Any]


class BadValue(Exception):
    """A value that does not fit. Its path grows as the error leaves each enclosing object."""

    def __init__(self, value: Any, wanted: str) -> None:
        self.value, self.wanted, self.path = value, wanted, list[str]()

    def __str__(self) -> str:
        found = "nothing" if self.value is None else shown(self.value)
        return f'has {found} in "{".".join(self.path)}", which is not {self.wanted}'


def shown(value: Any) -> str:
    return f"{value.decode(errors='replace') if isinstance(value, bytes) else value!r:.60}"


def reader(field: Field, plain: Plain) -> Fit:
    """A function from a document's body to the field's value. What is missing is NULL."""
    fit = _json_text(plain) if field.as_json else fitter(field.type, plain)
    for depth, key in reversed(list(enumerate(field.path))):
        fit = _under(key, fit)
        fit = _in_object(fit, plain) if depth else fit
    return fit


def _under(key: str, fit: Fit) -> Fit:
    def read(body: Mapping[str, Any]) -> Any:
        try:
            return fit(body.get(key))
        except BadValue as error:
            error.path.insert(0, key)
            raise

    return read


def _in_object(read: Fit, plain: Plain) -> Fit:
    any_row = types.row_of((), ())

    def enter(value: Any) -> Any:
        try:
            body = value if value is None or value.__class__ is dict else plain(value, any_row)
        except _FAILURES:
            body = value
        if body is not None and not isinstance(body, dict):
            raise BadValue(value, "an object")
        return read(body or {})

    return enter


def _json_text(plain: Plain) -> Fit:
    def spelled(value: Any) -> Any:
        try:
            own = plain(value, types.VARCHAR)
        except UnicodeError:
            own = value
        if isinstance(own, datetime.datetime):
            return own.isoformat()
        return own.hex() if isinstance(own, bytes) else own if isinstance(own, dict) else str(own)

    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=spelled).encode
    return lambda value: None if value is None else encode(value)


def fitter(type: RelDataType, plain: Plain) -> Fit:
    """Converts a value only if nothing is lost."""
    convert = _nested(type, plain) if type.types else _scalar(type)

    def fit(value: Any) -> Any:
        try:
            own = None if value is None else plain(value, type)
            if own is not None:
                return convert(own)
            if type.nullable:
                return None
        except _FAILURES:
            pass
        raise BadValue(value, type.full_text)

    if type.name in types.INTEGERS:
        low, high = integer_range(type)
        return lambda x: x if x.__class__ is int and low <= x <= high else fit(x)
    if type.name == "DOUBLE":
        return lambda x: x if x.__class__ is float and x == x else fit(x)
    ready = None if type.precision else _READY.get(type.name)
    return lambda x: x if x.__class__ is ready else fit(x)


def is_list(type: RelDataType) -> bool:
    """Whether a document has a list for it. A MAP from integers is a list, by its positions."""
    return type.name in types.LISTS or (type.name == "MAP" and type.types[0].name == "INTEGER")


def _nested(type: RelDataType, plain: Plain) -> Fit:
    if type.name == "ROW":
        make = row_maker(type.names)
        fits = (fitter(member, plain) for member in type.types)
        members = list(map(_under, type.names, fits))
        return _only(dict, lambda body: make(*[read(body) for read in members]))
    item = fitter(type.element, plain)
    if is_list(type) and type.name == "MAP":
        return _only(list, lambda items: dict(enumerate(map(item, items))))
    if type.name == "MAP":
        key = fitter(type.types[0], plain)
        return _only(dict, lambda body: {key(k): item(v) for k, v in body.items()})
    return _only(list, lambda items: list(map(item, items)))


def _only(kind: type, convert: Fit) -> Fit:
    def checked(value: Any) -> Any:
        if not isinstance(value, kind):
            raise ValueError
        return convert(value)

    return checked


def _scalar(type: RelDataType) -> Fit:
    if type.name in types.NUMBERS:
        return lambda value: _number(value, type)
    if type.name in types.DATES:
        return _moment(type)
    if type.family in ("STRING", "BINARY"):
        return _only(str if type.family == "STRING" else bytes, lambda x: _sized(x, type))
    # JSON has no times of day, intervals or UUIDs, so they are written as text.
    parse = None if type.name == "BOOLEAN" else converter(types.VARCHAR, type)
    return lambda value: parse(value) if parse and isinstance(value, str) else fitted(value, type)


def _number(value: Any, type: RelDataType) -> Any:
    if value.__class__ not in (int, float, Decimal):
        raise ValueError
    if value != value and type.name in types.APPROXIMATE:
        return math.nan  # Being one object, it finds itself in a set or a dict.
    number = number_fitter(type)(value)
    if number != value and type.name != "REAL":
        # A float stands for the digits with which it prints: 0.1 is the DECIMAL 0.10.
        is_whole = type.name in types.INTEGERS or value.__class__ is int
        if is_whole or Decimal(str(number)) != Decimal(str(value)):
            raise ValueError
    return number


def _sized(value: Any, type: RelDataType) -> Any:
    if type.precision is None:
        return value
    if len(value) > type.precision:
        raise ValueError
    padding = {"CHAR": " ", "BINARY": b"\0"}.get(type.name)
    return value.ljust(type.precision, padding) if padding else value


def _moment(type: RelDataType) -> Fit:
    """A moment with no zone is in UTC."""
    parse = converter(types.VARCHAR, types.TIMESTAMP)
    step = 10 ** (6 - min(type.precision or 0, 6))

    def convert(value: Any) -> Any:
        moment = parse(value) if parse and isinstance(value, str) else value
        if not isinstance(moment, datetime.datetime) or moment.microsecond % step:
            raise ValueError
        moment = utc_moment(moment)
        if type.name != "DATE":
            return moment.replace(tzinfo=datetime.UTC) if type.name == types.ZONED else moment
        if moment.time() != datetime.time():
            raise ValueError
        return moment.date()

    return convert


def utc_moment(value: datetime.date) -> datetime.datetime:
    """A date or a timestamp, as a time in UTC with no zone."""
    if not isinstance(value, datetime.datetime):
        return datetime.datetime.combine(value, datetime.time())
    return value.astimezone(datetime.UTC).replace(tzinfo=None) if value.tzinfo else value
