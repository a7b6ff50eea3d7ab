"""What a function accepts in each position, and the type at which it evaluates it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Literal

import attrs

from rex import types
from rex.errors import ProgrammingError, unknown_name
from rex.nodes import RexLiteral, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


@attrs.frozen(eq=False)
class Parameter:
    """One position of a signature."""

    name: str
    #: Names of the types that are taken as they are. None takes any.
    accepts: frozenset[str] | None = None
    #: The type given to a NULL, to a `?`, and to an operand whose type is in `converts`.
    default: RelDataType = types.NULL
    #: Names of the types that are cast to `default`, if no overload accepts them.
    converts: frozenset[str] = frozenset()
    #: Names of the accepted types that are evaluated as `default`.
    widens: frozenset[str] = frozenset()
    #: Operands that share a parameter with a role are brought to one type.
    role: Literal["", "alike", "result", "compared", "arithmetic"] = ""
    is_optional: bool = False
    #: For an array: its elements are brought to one type with the operands of this parameter.
    holds: Parameter | None = None
    #: Rewrites the operand when the call is made.
    prepare: Callable[[RexNode], RexNode] | None = None

    def cost(self, type: RelDataType) -> int | None:
        """How much converting an operand of this type needs. None if it will not do."""
        if self.accepts is None or type.name in self.accepts:
            return int(type.name in self.widens)
        if type.name in types.UNTYPED:
            # Of overloads that a NULL suits equally, that for numbers or for text is meant.
            return 2 if self.default.family in ("NUMBER", "STRING") else 3
        return 100 if type.name in self.converts else None

    def adapt(self, type: RelDataType) -> RelDataType:
        is_kept = type.name not in types.UNTYPED and self.cost(type) == 0
        return type if is_kept else self.default.with_nullable(type.nullable)


def optional(parameter: Parameter) -> Parameter:
    return attrs.evolve(parameter, is_optional=True)


def _only(type: RelDataType, converts: frozenset[str] = types.STRINGS) -> Parameter:
    return Parameter(type.name.lower(), frozenset({type.name}), type, converts)


_PRINTABLE = types.NUMBERS | types.DATETIMES | {"BOOLEAN", "UUID"}

ANY = Parameter("any")
BOOL = _only(types.BOOLEAN, frozenset())
TEXT = Parameter("text", types.STRINGS, types.VARCHAR, _PRINTABLE)
BYTES = Parameter("bytes", types.BINARIES, types.VARBINARY)
INT = Parameter("integer", types.INTEGERS, types.INTEGER, types.STRINGS)
NUMBER = Parameter("number", types.NUMBERS, types.DOUBLE, types.STRINGS)
FLOAT = attrs.evolve(NUMBER, widens=types.NUMBERS - {"DOUBLE"})
#: Unlike INT, it takes no text, and an operand that has no type yet becomes a BIGINT.
INTEGRAL = Parameter("integer", types.INTEGERS, types.BIGINT)
DATE = _only(types.DATE)
TIMESTAMP = Parameter("timestamp", types.DATES, types.TIMESTAMP, types.STRINGS, frozenset({"DATE"}))
DATETIME = Parameter("datetime", types.DATETIMES, types.TIMESTAMP, types.STRINGS)
DURATION = _only(types.DURATION, frozenset())
INTERVAL = Parameter("interval", types.INTERVALS, types.DURATION)
LIST = Parameter("array", types.LISTS, types.array_of(types.NULL))
MAP = Parameter("map", frozenset({"MAP"}), types.map_of(types.NULL, types.NULL))
ROW = Parameter("row", frozenset({"ROW"}))
#: A keyword, such as a time unit. Its value is the keyword in upper case.
FLAG = Parameter("flag", frozenset({"SYMBOL"}), types.SYMBOL)
FUNCTION = Parameter("lambda", frozenset({"FUNCTION"}))

ALIKE = Parameter("T", role="alike")
ALSO_ALIKE = Parameter("U", role="alike")
#: Arrays whose elements are brought to one type.
ALIKE_LIST = attrs.evolve(LIST, role="alike")
LIST_OF_ALIKE = attrs.evolve(ALIKE_LIST, name="array of T", holds=ALIKE)
RESULT = Parameter("T", role="result")
COMPARED = Parameter("T", role="compared")
ARITHMETIC = Parameter("number", types.NUMBERS, types.INTEGER, types.STRINGS, role="arithmetic")


def keyword(operand: RexNode, known: Collection[str], kind: str) -> str:
    """The word in a FLAG operand, which must be one of `known`."""
    if not isinstance(operand, RexLiteral) or not isinstance(operand.value, str):
        raise ProgrammingError(f"the {kind} must be a keyword, such as {next(iter(known))}")
    if operand.value not in known:
        raise unknown_name(kind, operand.value, known)
    return operand.value


def operand_types(
    parameters: Sequence[Parameter], given: Sequence[RelDataType], system: TypeSystem
) -> list[RelDataType] | None:
    """The type that each operand is brought to. None if those that share a role have none."""
    groups: dict[Parameter, list[RelDataType]] = {}
    for parameter, type in zip(parameters, given, strict=True):
        if parameter.role:
            member = element_of(type) if parameter.holds else type
            groups.setdefault(parameter.holds or parameter, []).append(member)
    common: dict[Parameter, RelDataType] = {}
    for shared, group in groups.items():
        united = system.common_type(group)
        if united is None:
            return None
        if shared.role == "arithmetic" and united.name not in types.NUMBERS:
            united = types.DOUBLE if united.name in types.STRINGS else shared.default
        elif shared is ALIKE_LIST and united.name in types.UNTYPED:
            united = shared.default
        common[shared] = united
    wanted = []
    for parameter, type in zip(parameters, given, strict=True):
        if not parameter.role:
            type = parameter.adapt(type)
        elif parameter.holds:
            old, new = element_of(type), common[parameter.holds]
            type = parameter.adapt(type).replace(types=(new.with_nullable(old.nullable),))
        elif parameter.role != "arithmetic" or type.name not in types.NUMBERS:
            type = common[parameter].with_nullable(type.nullable)
        wanted.append(type)
    return wanted


def element_of(type: RelDataType) -> RelDataType:
    """The type of what a collection holds, even if it is a bare NULL."""
    return type.element if type.types else types.NULL
