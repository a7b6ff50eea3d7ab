"""The functions that a model names by `className` and `methodName`."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from types import GenericAlias
from typing import Any

from relbuilder.catalog import user_functions
from relbuilder.dialects import Dialect
from relbuilder.model.document import Part
from relbuilder.model.imports import imported, member, not_found
from rex.functions.table import Function

_KEYS = ("name", "className", "methodName", "path", "aggregate", "volatile")


def functions_at(part: Part, dialect: Dialect) -> list[Function]:
    part.allow(_KEYS)
    is_aggregate, is_volatile = part["aggregate"].flag(False), part["volatile"].flag(False)
    owner, method = _owner(part["className"]), part["methodName"].optional_text()
    with part["methodName" if method else "className"].reporting():
        if method == "*":
            found = _public_functions(owner)
        elif method:
            found = {method: member(owner, method, part["className"].text())}
        elif all(hasattr(owner, name) for name in ("init", "add", "result")):
            found, is_aggregate = {type(owner).__name__: _accumulating(owner)}, True
        else:
            found = {
                getattr(owner, "__name__", type(owner).__name__): getattr(owner, "eval", owner)
            }
        if part["name"] and method != "*":
            found = dict.fromkeys([part["name"].text()], *found.values())
        if not found or not all(map(callable, found.values())):
            raise part.error("this names no function", 'name a method with "methodName"')
        return [
            user_functions.aggregate(function, name.upper(), dialect)
            if is_aggregate
            else user_functions.scalar_or_table(function, name.upper(), is_volatile, dialect)
            for name, function in found.items()
        ]


def _owner(part: Part) -> Any:
    """A function, a module, or an object of a class."""
    with part.reporting():
        found = part.written
        if not callable(found) and (found := imported(part.text(), part.document.folder)) is None:
            raise not_found("function or class", part.text())
        return found() if isinstance(found, type) else found


def _public_functions(owner: Any) -> dict[str, Callable[..., Any]]:
    """Of a module, only those that it defines itself."""
    return {
        name: function
        for name, function in inspect.getmembers(owner, inspect.isroutine)
        if name[0] != "_" and (not inspect.ismodule(owner) or inspect.getmodule(function) is owner)
    }


def _accumulating(steps: Any) -> Callable[..., Any]:
    """Calcite's aggregate of `init`, `add` and `result`, as a function of a group's lists."""

    def aggregate(*columns: list[Any]) -> Any:
        state = steps.init()
        for values in zip(*columns, strict=True):
            state = steps.add(state, *values)
        return steps.result(state)

    _, *parameters = inspect.signature(steps.add).parameters.values()
    added = typing.get_type_hints(steps.add, include_extras=True)
    hints = {x.name: GenericAlias(list, added[x.name]) for x in parameters if x.name in added}
    if result := typing.get_type_hints(steps.result, include_extras=True).get("return"):
        hints["return"] = result
    aggregate.__annotations__ = hints
    vars(aggregate)["__signature__"] = inspect.Signature(parameters)
    return aggregate
