"""How a document names a function, in a way that outlives changes to the function table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import rex.functions.library  # noqa: F401
from rex import types
from rex.errors import NotSupportedError, ProgrammingError, unknown_name
from rex.functions import row_patterns
from rex.functions.parameters import Parameter
from rex.functions.table import FUNCTIONS, Computed, Function
from rex.types import RelDataType

#: Operators that no name calls, so that they are not in the function table.
_SYNTAX: dict[str, Computed] = {
    op.name: op
    for declared in vars(row_patterns).values()
    for op in (declared.values() if isinstance(declared, dict) else [declared])
    if isinstance(op, Computed)
}


def write_function(function: Computed, operands: Sequence[RelDataType]) -> dict[str, Any]:
    if _SYNTAX.get(function.name) is function:
        return {"syntax": function.name}
    names = [x for x in (function.name, *function.called) if function in FUNCTIONS.get(x, ())]
    if not names:
        return {"user": function.name}
    given = [type.name for type in operands]
    # A bare NULL suits several overloads, so it is written as the type that it is taken for.
    parameters = function.parameters(len(operands)) or ()
    exact = [_plainly_taken(*pair) for pair in zip(parameters, operands, strict=True)]
    for name in names:
        for takes in (given, exact):
            if _overload(name, takes) is function:
                return {"name": name, "takes": takes}
    raise NotSupportedError(f"no operand types tell {function.usage} from others of its name")


def read_function(written: Any, own: Mapping[str, Function]) -> Function:
    """`own` has the user's functions, by name."""
    match written:
        case {"name": str(name), "takes": list(takes)} if all(isinstance(x, str) for x in takes):
            if name not in FUNCTIONS:
                raise unknown_name("function", name, FUNCTIONS)
            if found := _overload(name, takes):
                return found
            raise ProgrammingError(f"no function {name} takes ({', '.join(takes)})")
        case {"syntax": str(name)} if name in _SYNTAX:
            return _SYNTAX[name]
        case {"user": str(name)}:
            if name not in own:
                hint = "add it with register_function() or register_aggregate() first"
                raise ProgrammingError(f"the connection has no function {name}", hint)
            return own[name]
    raise ValueError(f"{written!r:.60} does not name a function")


def _plainly_taken(parameter: Parameter, type: RelDataType) -> str:
    if parameter.accepts is None:
        return type.name
    plain = parameter.accepts - parameter.widens
    return parameter.default.name if parameter.default.name in plain else min(plain)


def _overload(name: str, takes: Sequence[str]) -> Function | None:
    """The one function of that name that takes these types with the least converting.

    Of `date - date` and `datetime - datetime`, dates choose the narrower, in whatever order the
    two are declared.
    """
    given = [types.decimal(1) if x == "DECIMAL" else RelDataType(x) for x in takes]
    fits: dict[tuple[int, float], list[Function]] = {}
    for function in FUNCTIONS[name]:
        parameters = function.parameters(len(given))
        if parameters is not None and isinstance(function, Computed):
            costs = list(map(Parameter.cost, parameters, given))
            breadth = sum(len(x.accepts) if x.accepts else math.inf for x in parameters)
            if None not in costs:
                fits.setdefault((sum(filter(None, costs)), breadth), []).append(function)
    best = fits[min(fits)] if fits else []
    return best[0] if len(best) == 1 else None
