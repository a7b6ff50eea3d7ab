"""The values of `?` parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from types import NoneType
from typing import Any

from planner.nodes import RelNode
from relbuilder.adapters.objects import Place, typed_column
from rex import types
from rex.casts import literal_like
from rex.errors import DataError, ProgrammingError
from rex.literals import literal, typed_value
from rex.nodes import DYNAMIC, RexDynamicParam
from rex.types import RelDataType

# Values that differ only in length share a type, and so share a plan.
_GENERAL = {
    "CHAR": types.VARCHAR,
    "VARCHAR": types.VARCHAR,
    "BINARY": types.VARBINARY,
    "TIME": types.TIME,
    "TIMESTAMP": types.TIMESTAMP,
    types.ZONED: types.TIMESTAMP_TZ,
}
_BY_CLASS = {str: types.VARCHAR, float: types.DOUBLE, date: types.DATE, NoneType: types.NULL}
_NOT_ROWS = (str, bytes, Mapping)


def typed(parameters: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[RelDataType, ...]]:
    """The values, and the types for which SQL is planned. So `n > ?` with 2.5 is not cut to 2."""
    is_usual = parameters.__class__ is tuple or parameters.__class__ is list
    if not is_usual and (isinstance(parameters, _NOT_ROWS) or not hasattr(parameters, "__len__")):
        hint = "give a list or tuple, with a value for each ?"
        raise ProgrammingError(f"the parameters cannot be a {type(parameters).__name__}", hint)
    values, given = list(parameters), []
    for i, value in enumerate(values):
        if not (own := _BY_CLASS.get(value.__class__)):
            values[i], own = _typed_value(value)
        elif own is types.VARCHAR and not value.isascii():
            _check_text(value)
        given.append(own)
    return tuple(values), tuple(given)


def _check_text(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        problem = f"the text {text!r:.60} holds {text[error.start]!r}, which is half of a character"
        raise DataError(problem, 'mend it with text.encode(errors="replace").decode()') from None


def _typed_value(value: Any) -> tuple[Any, RelDataType]:
    if not isinstance(value, (list, tuple, set, frozenset, range)):
        value, type = typed_value(value)
        return value, _GENERAL.get(type.name, type)
    type, (array,) = typed_column([list(value)], Place("?"))
    is_untyped = all(element is None for element in value)
    return array, types.array_of(types.NULL) if is_untyped else type


def declared_in(plan: RelNode) -> list[RexDynamicParam]:
    if not plan.flags & DYNAMIC:
        return []
    exprs = (expr for rel in plan.walk(sub_queries=True) for expr in rel.expressions)
    parts = (part for expr in exprs for part in expr.walk(DYNAMIC))
    return list(dict.fromkeys(part for part in parts if isinstance(part, RexDynamicParam)))


def check_count(expected: int, values: Sequence[Any]) -> None:
    if len(values) != expected:
        raise ProgrammingError(f"the query has {expected} parameter(s), and got {len(values)}")


def fitted(values: Sequence[Any], declared: Sequence[RexDynamicParam]) -> list[Any]:
    """The values as the types that a ready-made plan gave its parameters."""
    check_count(max((parameter.index + 1 for parameter in declared), default=0), values)
    result, uses = list(values), Counter(parameter.index for parameter in declared)
    for parameter in declared:
        value, type = values[parameter.index], parameter.type
        if type is types.UNKNOWN or uses[parameter.index] > 1:
            hint = "cast it, or give it a type"
            raise ProgrammingError(f"the plan does not settle the type of {parameter}", hint)
        result[parameter.index] = _fitted(value, type, parameter)
    return result


def _fitted(value: Any, type: RelDataType, parameter: RexDynamicParam) -> Any:
    if not isinstance(value, list):
        constant = literal_like(literal(value), type)
        if constant is not None and constant.type.is_like(type):
            return constant.value
    elif type.name == "ARRAY":
        return [_fitted(element, type.types[0], parameter) for element in value]
    raise DataError(f"{value!r} does not fit the parameter {parameter}, which is {parameter.type}")
