"""Conditions on the fields of documents, with no NOT and no UNKNOWN left in them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from planner.comparisons import Comparison
from relbuilder.adapters.documents.fields import Field
from rex import types
from rex.calls import is_call
from rex.casts import explicit_operands
from rex.compiler import evaluate
from rex.functions.comparison import SEARCH, sarg_of
from rex.functions.nested import field_position
from rex.functions.patterns import LIKE
from rex.nodes import RexCall, RexDynamicParam, RexFieldAccess, RexInputRef, RexNode
from rex.sarg import Sarg

RANGES = ("<", "<=", ">", ">=")
_MAX_DEPTH = 12
#: Search servers refuse more than 1,024 clauses, and a test may take several.
_MAX_TESTS = 100
_OPPOSITE = {"IN": "NOT IN", "<": ">=", ">": "<=", "IS NULL": "IS NOT NULL"}
_OPPOSITE |= {b: a for a, b in _OPPOSITE.items()}
#: What a condition must be, and whether NULL passes too.
_TRUTHS = {"IS TRUE": (True, False), "IS FALSE": (False, False)}
_TRUTHS |= {"IS NOT FALSE": (True, True), "IS NOT TRUE": (False, True)}


class Test(NamedTuple):
    """`operator` is one of `RANGES`; IN or NOT IN, with a tuple; LIKE; IS NULL or IS NOT NULL.

    NULL passes only IS NULL. Until a query runs, the value of a parameter is its expression.
    """

    field: Field
    operator: str
    value: Any = None

    @property
    def values(self) -> tuple[Any, ...]:
        if self.operator.startswith("IS"):
            return ()
        return tuple(self.value) if self.operator.endswith("IN") else (self.value,)

    def mapped(self, convert: Callable[[Any], Any]) -> Test:
        if self.operator.endswith("IN"):
            return self._replace(value=tuple(map(convert, self.value)))
        return self._replace(value=convert(self.value)) if self.values else self

    def on_grid(self, floor: Callable[[Any], Any]) -> Test:
        """The same test, of a field whose values `floor` never changes: `n < 2.5` is `n <= 2`."""
        if self.operator.endswith("IN"):
            return self._replace(value=tuple(floor(x) for x in self.value if floor(x) == x))
        if self.operator in RANGES and floor(self.value) != self.value:
            return Test(self.field, ">" if ">" in self.operator else "<=", floor(self.value))
        return self.mapped(floor)


class Junction(NamedTuple):
    """An AND or an OR. With no parts it is TRUE or FALSE."""

    is_and: bool
    parts: tuple[Condition, ...] = ()


Condition = Test | Junction


def tests_in(condition: Condition) -> Iterator[Test]:
    if isinstance(condition, Test):
        yield condition
    else:
        for part in condition.parts:
            yield from tests_in(part)


def joined(is_and: bool, parts: Sequence[Condition]) -> Junction:
    flat = (x.parts if isinstance(x, Junction) and x.is_and == is_and else [x] for x in parts)
    return Junction(is_and, tuple(part for each in flat for part in each))


def is_small(condition: Condition) -> bool:
    return sum(1 for _ in tests_in(condition)) <= _MAX_TESTS


def field_of(expr: RexNode, fields: Sequence[Field]) -> Field | None:
    """The place that an expression reads, if it does no more than that."""
    match expr:
        case RexInputRef(index):
            return fields[index]
        case _ if expr.depth > _MAX_DEPTH:
            return None
        case RexFieldAccess(record, index):
            return (row := field_of(record, fields)) and row.member(index)
        case RexCall(op, (record, _)) if op.name == "ITEM" and record.type.name == "ROW":
            return (row := field_of(record, fields)) and row.member(field_position(expr.operands))
        case RexCall(op, (value,)) if op.name == "CAST" and _keeps(value.type, expr.type):
            return field_of(value, fields)
    return None


def _keeps(source: types.RelDataType, target: types.RelDataType) -> bool:
    bits = types.INTEGER_BITS
    is_wider = bits.get(source.name, math.inf) <= bits.get(target.name, 0)
    return (is_wider or source.is_like(target)) and source.nullable <= target.nullable


def condition_of(expr: RexNode, fields: Sequence[Field], truth: bool = True) -> Condition | None:
    """What holds just where `expr` has that truth. None if tests cannot say it."""
    if field := field_of(expr, fields):
        return Test(field, "IN", (truth,))
    if not isinstance(expr, RexCall) or expr.depth > _MAX_DEPTH or not expr.operands:
        return None
    name, first = expr.op.name, expr.operands[0]
    if name == "NOT":
        return condition_of(first, fields, not truth)
    if name in ("AND", "OR"):
        parts = [condition_of(part, fields, truth) for part in expr.operands]
        known = [part for part in parts if part is not None]
        return joined((name == "AND") == truth, known) if known == parts else None
    if name in _TRUTHS:
        wanted, null_passes = _TRUTHS[name]
        wanted, null_passes = wanted == truth, null_passes == truth
        test = condition_of(first, fields, wanted)
        if not null_passes or test is None:
            return test
        field = field_of(first, fields)
        return field and Junction(False, (test, Test(field, "IS NULL")))
    if is_call(expr, SEARCH):
        sarg, field = sarg_of(expr.operands[1]), field_of(first, fields)
        return field and _within(field, sarg if truth else ~sarg)
    if is_call(expr, LIKE):
        return _like(expr, fields) if truth else None
    return _compared(expr, fields, truth)


def _within(field: Field, sarg: Sarg) -> Condition:
    parts: list[Condition] = [Test(field, "IS NULL")] if sarg.null_as else []
    if sarg.points is not None:
        parts.append(Test(field, "IN", sarg.points))
    elif (excluded := (~sarg).points) is not None:
        parts.append(Test(field, "NOT IN", excluded))
    else:
        for bounds in sarg.comparisons():
            parts.append(Junction(True, tuple(_test(field, *bound) for bound in bounds)))
    return parts[0] if len(parts) == 1 else Junction(False, tuple(parts))


def _test(field: Field, operator: str, value: Any) -> Test:
    if listed := {"=": "IN", "<>": "NOT IN"}.get(operator):
        return Test(field, listed, (value,))
    return Test(field, operator, value)


def _like(call: RexCall, fields: Sequence[Field]) -> Test | None:
    text, pattern, *escape = explicit_operands(call)
    if escape or not (field := field_of(text, fields)) or field.type.name != "VARCHAR":
        return None
    if isinstance(pattern, RexDynamicParam):
        return Test(field, "LIKE", pattern)
    is_constant = not pattern.refs and not pattern.flags
    return Test(field, "LIKE", evaluate(pattern)) if is_constant else None


def _compared(call: RexCall, fields: Sequence[Field], truth: bool) -> Test | None:
    found = [field_of(operand, fields) for operand in call.operands]
    if len(read := list(filter(None, found))) != 1:
        return None
    operands = (
        RexInputRef(0, x.type) if y else x for x, y in zip(call.operands, found, strict=True)
    )
    comparison = Comparison.of(call.replace(operands=tuple(operands)))
    if comparison is None:
        return None
    test = _test(read[0], comparison.operator, comparison.value)
    return test if truth else test._replace(operator=_OPPOSITE[test.operator])


def bound(condition: Condition, parameters: Sequence[Any]) -> Condition:
    """The condition with the values of its parameters, each as its field's type has it."""
    if isinstance(condition, Junction):
        return joined(condition.is_and, [bound(part, parameters) for part in condition.parts])
    is_double = condition.field.type.name == "DOUBLE"

    def value_of(given: Any) -> Any:
        value = parameters[given.index] if isinstance(given, RexDynamicParam) else given
        if is_double and value is not None:
            return float(value) if value == value else math.nan
        return value

    test = condition.mapped(value_of)
    # Only a test of one value can have a NULL, and then nothing passes it.
    return Junction(False) if None in test.values else test


def like_regex(pattern: str) -> str:
    """For Python and PCRE alike, where a dot matches a line break. It must reach the text's end."""
    first, *others = (
        "".join({"_": ".", "\0": r"\x00"}.get(x) or re.escape(x) for x in run)
        for run in pattern.split("%")
    )
    if not others:
        return f"^{first}(?!.)"
    # The earliest place for a run is always the best, so no other is ever tried.
    middle = "".join(f"(?>.*?{run})" for run in others[:-1])
    return f"^{first}{middle}" + (f".*{others[-1]}(?!.)" if others[-1] else "")


def checker(condition: Condition, places: Mapping[Field, int]) -> Callable[[Sequence[Any]], Any]:
    """The condition, as a function of a row that has each field at its place."""
    if isinstance(condition, Junction):
        parts = [checker(part, places) for part in condition.parts]
        combine = all if condition.is_and else any
        return parts[0] if len(parts) == 1 else lambda row: combine(x(row) for x in parts)
    (field, operator, value), at = condition, places[condition.field]
    if operator.endswith("IN"):
        listed, is_wanted = frozenset(value), operator == "IN"
        return lambda row: row[at] is not None and (row[at] in listed) == is_wanted
    if operator == "LIKE":
        matches = re.compile(like_regex(value), re.DOTALL).match
        return lambda row: row[at] is not None and matches(row[at])
    holds = Comparison(places[field], operator, value).holds
    return lambda row: holds(row[at])
