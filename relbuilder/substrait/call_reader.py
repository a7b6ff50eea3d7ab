"""Finds the function that a Substrait call names, and applies it."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence

from planner.nodes.checks import check_node
from relbuilder.substrait.data_types import read_type
from relbuilder.substrait.functions import (
    BEHAVIOUR,
    DATAFUSION_NAMES,
    STANDARD,
    TWINS,
    Twin,
    own_function,
)
from relbuilder.substrait.messages import Message, one_of
from relbuilder.substrait.vocabulary import OWN_FUNCTIONS, OWN_TYPES, PRODUCER, USER_FUNCTIONS
from rex import types
from rex.calls import aggregate_call, and_, call, or_
from rex.casts import cast
from rex.errors import ProgrammingError
from rex.functions.table import AggregateFunction, Function, Operator, constant
from rex.literals import flag, literal
from rex.nodes import VOLATILE, RexAggregate, RexCall, RexNode, SortKey, fresh_serial
from rex.type_system import TypeSystem
from rex.types import RelDataType

#: A Substrait plan has written out the casts that it wants.
_AS_GIVEN = TypeSystem(casts="none")
_PLAIN_FIELDS = ("YEAR", "QUARTER", "MONTH", "DAY", "HOUR", "MINUTE")


class CallReader:
    """Knows what a plan has declared."""

    def __init__(self, plan: Message, user_functions: Mapping[str, Function]) -> None:
        self.user_functions = user_functions
        self.is_ours = plan.version.producer == PRODUCER
        self.is_datafusion = plan.version.producer == "datafusion"
        self.functions: dict[int, tuple[str, str]] = {}
        self.variations: dict[int, dict[str, object] | None] = {}
        urns = {each.extension_urn_anchor: each.urn for each in plan.extension_urns}
        for kind, own in map(one_of, plan.extensions):
            urn = urns.get(own.extension_urn_reference, "")
            if kind == "extension_function":
                self.functions[own.function_anchor] = urn, own.name
            else:
                changes = json.loads(own.name) if urn == OWN_TYPES else None
                self.variations[own.type_variation_anchor] = changes

    def scalar(self, message: Message, operands: list[RexNode]) -> RexNode:
        type = self._output_type(message)
        if function := self._own(message):
            if not isinstance(function, Operator) or type is None:
                raise ProgrammingError(f"{function.name} is not called as a scalar of some type")
            serial = fresh_serial() if function.flags & VOLATILE else 0
            result = RexCall(function, tuple(operands), type, serial)
            check_node(result)
            return result
        made = self._standard_scalar(message, operands, type)
        if isinstance(made, RexAggregate):
            raise ProgrammingError(f"{made} is an aggregate, but is called as a scalar")
        if type is None or made.type.is_like(type):
            return made
        # An exact quotient must not pass through a DOUBLE.
        if isinstance(made, RexCall) and made.op.name == "/" and _all_exact(type, made.operands):
            return made.replace(type=type.with_nullable(made.type.nullable))
        return cast(made, type)

    def aggregate(
        self,
        message: Message,
        operands: list[RexNode],
        distinct: bool,
        filter: RexNode | None = None,
        order: Sequence[SortKey] = (),
    ) -> tuple[RexAggregate, RelDataType]:
        """The call, and the type to which its result must be cast."""
        type, own = self._output_type(message), self._own(message)
        if own and not isinstance(own, AggregateFunction):
            raise ProgrammingError(f"{own.name} is not an aggregate function")
        function = own or self._twin(message, operands).ours
        made = aggregate_call(
            function, *operands, distinct=distinct, filter=filter, order=order, system=_AS_GIVEN
        )
        if type and (own or (function in ("SUM", "AVG") and _all_exact(type, operands))):
            made = made.replace(type=type.with_nullable(made.type.nullable))
        return made, type or made.type

    def _output_type(self, message: Message) -> RelDataType | None:
        if not message.HasField("output_type"):
            return None
        return read_type(message.output_type, self.variations)

    def _declared(self, message: Message) -> tuple[str, str]:
        if message.function_reference not in self.functions:
            raise ProgrammingError(f"function {message.function_reference} is not declared")
        return self.functions[message.function_reference]

    def _own(self, message: Message) -> Function | None:
        urn, name = self._declared(message)
        if urn not in (OWN_FUNCTIONS, USER_FUNCTIONS):
            return None
        if message.options:
            raise ProgrammingError(f"{name} takes no options")
        return own_function(urn, name, self.user_functions)

    def _name(self, message: Message) -> str:
        urn, name = self._declared(message)
        if not urn.startswith(STANDARD) and (urn or not self.is_datafusion):
            raise ProgrammingError(f"the function {name} is of an unknown extension, {urn!r}")
        return name.partition(":")[0]

    def _standard_scalar(
        self, message: Message, operands: list[RexNode], type: RelDataType | None
    ) -> RexNode:
        name = self._name(message)
        match name, operands, bool(message.options):
            case "and" | "or", _, False if all(x.type.name == "BOOLEAN" for x in operands):
                return (and_ if name == "and" else or_)(operands)
            case "between", [value, low, high], False:
                return and_([call(">=", value, low), call("<=", value, high)])
            case "date_part", [unit, value], False if str(constant(unit)).upper() in _PLAIN_FIELDS:
                return call("EXTRACT", flag(constant(unit).upper()), value)
            # DataFusion's own `concat` skips NULLs.
            case "concat", _, False if self.is_datafusion:
                return call("CONCAT", *operands)
            # DataFusion adds an escape character, which is NULL if there is none.
            case "like" | "ilike", [value, pattern, escape], False if self.is_datafusion:
                escape = escape if constant(escape) else literal("\\")
                return call(name.upper(), value, pattern, escape)
            case "add" | "subtract", [day, _], _ if type and type.name in types.TIMESTAMPS:
                operands[0] = cast(day, type) if day.type.name == "DATE" else day
        twin = self._twin(message, operands)
        if twin.ours == "EXTRACT" and not twin.suits(operands):
            raise ProgrammingError(f"extract is not supported with the arguments {operands}")
        if twin.ours == "||":
            return functools.reduce(lambda a, b: call("||", a, b, system=_AS_GIVEN), operands)
        if twin.order:
            operands = [x for _, x in sorted(zip(twin.order, operands, strict=True))]
        return call(twin.ours, *operands, system=_AS_GIVEN)

    def _twin(self, message: Message, operands: list[RexNode]) -> Twin:
        """Takes the enum argument that picks the twin, if there is one, out of `operands`."""
        name = self._name(message)
        if self.is_datafusion and name in DATAFUSION_NAMES and not message.options:
            return next(twin for twin in TWINS if twin.ours == DATAFUSION_NAMES[name])
        twins = [twin for twin in TWINS if twin.theirs == name]
        if not twins:
            raise ProgrammingError(f"the function {name} is not supported")
        if twins[0].variant:
            variant = constant(operands.pop(0))
            twins = [twin for twin in twins if twin.variant == variant]
        ranked = [(ranks, x) for x in twins if (ranks := _ranks(x, message.options)) is not None]
        if ranked:
            return min(ranked, key=lambda pair: pair[0])[1]
        options = ", ".join(f"{x.name}={'|'.join(x.preference)}" for x in message.options)
        raise ProgrammingError(f"{name} is not supported with {options or 'these arguments'}")


def _ranks(twin: Twin, options: Sequence[Message]) -> list[int] | None:
    """Where what the twin does stands among each option's preferences. None if it is not there."""
    behaviour = {**BEHAVIOUR, **twin.options}
    pairs = [(list(x.preference), behaviour.get(x.name.lower())) for x in options]
    if any(ours not in wanted for wanted, ours in pairs):
        return None
    return [wanted.index(ours) for wanted, ours in pairs]


def _all_exact(type: RelDataType, operands: Sequence[RexNode]) -> bool:
    return type.name in types.EXACT and all(x.type.name in types.EXACT for x in operands)
