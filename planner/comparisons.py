"""Conditions in the plain form that a source of rows can act on."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from planner.conditions import compares_as_is
from rex import types
from rex.calls import conjuncts, is_call
from rex.compiler import evaluate
from rex.functions.comparison import REVERSED, SEARCH
from rex.nodes import DYNAMIC, FALLIBLE, VOLATILE, RexCall, RexDynamicParam, RexInputRef, RexNode
from rex.search import expand, search_of

_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "IN": lambda value, values: value in values,
}


class Comparison(NamedTuple):
    """A field against a constant. Python's own operator on the two values gives its meaning.

    `operator` is =, <>, <, <=, > or >=; IN, with a tuple for `value`; IS NULL or IS NOT NULL.
    While a query is planned, the `value` of a parameter is its expression.
    """

    field: int
    operator: str
    value: Any = None

    @staticmethod
    def of(condition: RexNode) -> Comparison | None:
        """None if the condition is anything else."""
        if not isinstance(condition, RexCall) or not 0 < len(condition.operands) < 3:
            return None
        op, (field, *rest) = condition.op, condition.operands
        if rest and op in REVERSED and not isinstance(field, RexInputRef):
            op, field, rest = REVERSED[op], rest[0], [field]
        if not isinstance(field, RexInputRef):
            return None
        if op.name in ("IS NULL", "IS NOT NULL"):
            return Comparison(field.index, op.name)
        if field.type.name in types.NESTED or field.type.name == "CHAR":
            return None
        if points := _points(condition):
            return Comparison(field.index, "IN", points)
        if op.name not in _TESTS or (value := rest[0]).refs or value.flags & (VOLATILE | FALLIBLE):
            return None
        if not (compares_as_is(field, value) or _converts_only_value(field, value)):
            return None
        if value.flags & DYNAMIC:
            is_parameter = isinstance(value, RexDynamicParam)
            return Comparison(field.index, op.name, value) if is_parameter else None
        return Comparison(field.index, op.name, _value_for(field, value))

    @property
    def is_never_true(self) -> bool:
        """Whether it compares with NULL, so that no row passes."""
        return self.value is None and self.operator in _TESTS

    def holds(self, value: Any) -> bool:
        """Whether a row that has this value in the field passes."""
        if self.operator not in _TESTS:
            return (value is None) == (self.operator == "IS NULL")
        if value is None or self.value is None:
            return False
        if value != value or self.value != self.value:  # NaN is the largest number.
            return self.operator != "IN" and _TESTS[self.operator](
                value != value, self.value != self.value
            )
        return _TESTS[self.operator](value, self.value)


def _converts_only_value(field: RexNode, value: RexNode) -> bool:
    wider = {"VARCHAR": types.STRINGS, "DOUBLE": types.NUMBERS, "VARBINARY": types.BINARIES}
    return value.type.name == "NULL" or value.type.name in wider.get(field.type.name, ())


def _value_for(field: RexNode, constant: RexNode) -> Any:
    value = evaluate(constant)
    if value is not None and field.type.name == "DOUBLE":
        return float(value)
    return value.rstrip(" ") if value and constant.type.name == "CHAR" else value


def _points(condition: RexNode) -> tuple[Any, ...] | None:
    search = search_of(condition) if is_call(condition, SEARCH) else None
    if search is None or search.sarg.null_as or search.operand.type.name in types.APPROXIMATE:
        return None
    return search.sarg.points


def plain_terms(condition: RexNode) -> Iterator[RexNode]:
    """The conditions that must all hold. A range, as of BETWEEN, becomes its two comparisons."""
    for term in conjuncts(condition):
        search = search_of(term) if is_call(term, SEARCH) else None
        if search and len(search.sarg.ranges) == 1:
            yield from conjuncts(expand(search))
        else:
            yield term
