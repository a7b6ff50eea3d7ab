"""Functions written in Python, typed from their annotations."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from relbuilder.dialects import Dialect
from relbuilder.engines.scans import plain_test
from relbuilder.python_types import ALSO_TAKES, Misfit, annotated_type, fitted
from rex import types
from rex.errors import DataError, Error, ProgrammingError
from rex.functions.parameters import Parameter
from rex.functions.table import ALWAYS, PARTIAL, UNSUPPORTED, AggregateFunction, Operator
from rex.nodes import DYNAMIC, VOLATILE
from rex.types import RelDataType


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
        return annotated_type(hint, self.name, self._dialect)

    def signature(self, given: Sequence[RelDataType]) -> tuple[Parameter, ...]:
        def parameter(written: inspect.Parameter, type: RelDataType) -> Parameter:
            others = ALSO_TAKES.get(type.name, frozenset()) - {type.name}
            is_optional = written.default is not written.empty
            accepts = others | {type.name}
            return Parameter(
                str(type).lower(), accepts, type, widens=others, is_optional=is_optional
            )

        return tuple(map(parameter, self.parameters, given))

    def guarded(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except Exception as error:
            self.report(error)

    def report(self, error: Exception) -> NoReturn:
        if isinstance(error, Error):
            raise error
        raise DataError(f"{self.name} raised {error!r}") from error

    def checked(self, value: Any, type: RelDataType) -> Any:
        try:
            return fitted(value, type)
        except Misfit as misfit:
            raise DataError(f"{self.name} gave {misfit}") from None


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

    nullable = result.with_nullable(True)
    is_plain = plain_test(types.row_of([name], [nullable]))

    def rows(*arguments: Any) -> Iterator[Any]:
        source, end = iter(typed.guarded(function, *arguments)), object()
        while (each := typed.guarded(next, source, end)) is not end:
            yield typed.checked(each if is_row else (each,), row)

    def evaluate(_context: object, *arguments: Any) -> Any:
        if None in arguments and any(map(_lacks_value, arguments, given)):
            return () if is_table else None
        if is_table:
            return rows(*arguments)
        try:
            value = function(*arguments)
        except Exception as error:
            typed.report(error)
        return value if is_plain((value,)) else typed.checked(value, nullable)

    return Operator(
        name,
        typed.signature(given),
        functools.partial(evaluate, None) if volatile else evaluate,
        returns=types.multiset_of(row) if is_table else result,
        nulls=ALWAYS,
        # Never folded while planning: a cached plan would keep the first answer for ever.
        flags=VOLATILE if volatile else DYNAMIC,
        sql={"": UNSUPPORTED},
    )


def _lacks_value(argument: Any, type: RelDataType) -> bool:
    return argument is None and not type.nullable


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
        lambda *columns: typed.checked(typed.guarded(function, *columns), result),
        returns=result,
        nulls=PARTIAL,
        ignores_nulls=not any(type.element.nullable for type in lists),
        order="matters",
        sql={"": UNSUPPORTED},
    )
