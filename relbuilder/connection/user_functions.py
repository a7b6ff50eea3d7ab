"""Functions written in Python, typed from their annotations."""

from __future__ import annotations

import datetime
import inspect
import typing
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any

from relbuilder.dialects import Dialect
from relbuilder.type_names import parse_type
from rex import types
from rex.conversions import converter
from rex.errors import DataError, Error, ProgrammingError
from rex.functions.parameters import Parameter
from rex.functions.table import ALWAYS, PARTIAL, UNSUPPORTED, AggregateFunction, Operator
from rex.literals import typed_value
from rex.nodes import DYNAMIC, VOLATILE
from rex.types import RelDataType
from rex.values import row_maker

_SIMPLE: dict[object, RelDataType] = {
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
# The types that a parameter of each type takes besides its own, all without loss of meaning.
_ALSO_TAKES = {
    "DOUBLE": types.NUMBERS,
    "DECIMAL": types.EXACT,
    "VARCHAR": types.STRINGS,
    "VARBINARY": types.BINARIES,
    "TIMESTAMP": frozenset({"DATE"}),
    **dict.fromkeys(types.INTEGERS, types.INTEGERS),
}


class _Typed:
    """A Python function, with the SQL types of its parameters and of its result."""

    def __init__(self, function: Callable[..., Any], name: str, dialect: Dialect) -> None:
        self.function, self.name, self._dialect = function, name, dialect
        try:
            self.hints = typing.get_type_hints(function, include_extras=True)
            self.parameters = list(inspect.signature(function).parameters.values())
        except (NameError, TypeError, ValueError) as error:
            raise ProgrammingError(f"cannot read the annotations of {name}: {error}") from None
        for parameter in self.parameters:
            if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                raise ProgrammingError(f"{name} may have only plain parameters, not {parameter}")

    def hint(self, name: str) -> Any:
        if name not in self.hints:
            part = "its result" if name == "return" else f'its parameter "{name}"'
            raise ProgrammingError(f"{self.name} needs an annotation on {part}", "such as `int`")
        return self.hints[name]

    def type_of(self, hint: Any) -> RelDataType:
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if origin is Annotated and isinstance(parts[1], str):
            return parse_type(parts[1], self._dialect)
        if origin in (typing.Union, UnionType) and len(parts) == 2 and NoneType in parts:
            return self.type_of(parts[parts[0] is NoneType]).with_nullable(True)
        if origin in (list, Sequence):
            return types.array_of(self.type_of(parts[0]))
        if origin is dict:
            return types.map_of(*map(self.type_of, parts))
        if origin is tuple and ... not in parts:
            return types.row_of((f"EXPR${i}" for i in range(len(parts))), map(self.type_of, parts))
        if isinstance(hint, type) and hasattr(hint, "_fields"):
            fields = typing.get_type_hints(hint, include_extras=True)
            return types.row_of(map(self._dialect.fold, fields), map(self.type_of, fields.values()))
        if hint not in _SIMPLE:
            advice = 'use a plain class such as int, or Annotated[int, "SMALLINT"]'
            raise ProgrammingError(f"{hint!r} in {self.name} is not a SQL type", advice)
        return _SIMPLE[hint]

    def signature(self, given: Sequence[RelDataType]) -> tuple[Parameter, ...]:
        def parameter(written: inspect.Parameter, type: RelDataType) -> Parameter:
            others = _ALSO_TAKES.get(type.name, frozenset()) - {type.name}
            is_optional = written.default is not written.empty
            accepts = others | {type.name}
            return Parameter(
                str(type).lower(), accepts, type, widens=others, is_optional=is_optional
            )

        return tuple(map(parameter, self.parameters, given))

    def guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Error:
            raise
        except Exception as error:
            raise DataError(f"{self.name} raised {error!r}") from error

    def checked(self, value: Any, type: RelDataType) -> Any:
        """A result as the engines hold it. The plan relies on its type, so a misfit is an error."""
        if value is None:
            if type.nullable:
                return None
        elif type.name == "ROW" and isinstance(value, tuple) and len(value) == len(type.types):
            return row_maker(type.names)(*map(self.checked, value, type.types))
        elif type.name == "MAP" and isinstance(value, dict):
            return {
                self.checked(k, type.types[0]): self.checked(v, type.element)
                for k, v in value.items()
            }
        elif type.name == "ARRAY" and isinstance(value, list | tuple):
            return [self.checked(element, type.element) for element in value]
        elif not type.types and not isinstance(value, list | tuple | dict):
            plain, given = typed_value(value)
            is_text = given.family == type.family == "STRING"
            if given.name in _ALSO_TAKES.get(type.name, ()) or given.name == type.name:
                return plain if is_text else (converter(given, type) or str)(plain)
        raise DataError(f"{self.name} gave {value!r:.60}, which is not {type.full_text}")


def scalar_or_table(
    function: Callable[..., Any], name: str, volatile: bool, dialect: Dialect
) -> Operator:
    typed = _Typed(function, name, dialect)
    given = [typed.type_of(typed.hint(parameter.name)) for parameter in typed.parameters]
    returned = typed.hint("return")
    is_table = typing.get_origin(returned) in (Iterator, Iterable, Generator)
    result = typed.type_of(typing.get_args(returned)[0] if is_table else returned)
    is_row = result.name == "ROW"
    row = result if is_row else types.row_of([dialect.fold(name.lower())], [result])

    def rows(*arguments: Any) -> Iterator[Any]:
        source, end = iter(typed.guarded(lambda: function(*arguments))), object()
        while (each := typed.guarded(lambda: next(source, end))) is not end:
            yield typed.checked(each if is_row else (each,), row)

    def evaluate(*arguments: Any) -> Any:
        if any(x is None and not type.nullable for x, type in zip(arguments, given, strict=False)):
            return () if is_table else None
        if is_table:
            return rows(*arguments)
        return typed.checked(
            typed.guarded(lambda: function(*arguments)), result.with_nullable(True)
        )

    return Operator(
        name,
        typed.signature(given),
        evaluate if volatile else lambda _context, *arguments: evaluate(*arguments),
        returns=types.multiset_of(row) if is_table else result,
        nulls=ALWAYS,
        # Never folded while planning: a cached plan would keep the first answer for ever.
        flags=VOLATILE if volatile else DYNAMIC,
        sql={"": UNSUPPORTED},
    )


def aggregate(function: Callable[..., Any], name: str, dialect: Dialect) -> AggregateFunction:
    typed = _Typed(function, name, dialect)
    lists = [typed.type_of(typed.hint(parameter.name)) for parameter in typed.parameters]
    if not lists or any(type.name != "ARRAY" for type in lists):
        hint = "annotate each as a list, such as `values: list[int]`"
        raise ProgrammingError(f"the parameters of {name} each take the values of a group", hint)
    result = typed.type_of(typed.hint("return")).with_nullable(True)
    return AggregateFunction(
        name,
        typed.signature([type.element for type in lists]),
        lambda *columns: typed.checked(typed.guarded(lambda: function(*columns)), result),
        returns=result,
        nulls=PARTIAL,
        ignores_nulls=not any(type.element.nullable for type in lists),
        order="matters",
        sql={"": UNSUPPORTED},
    )
