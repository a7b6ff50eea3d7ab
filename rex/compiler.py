"""Expressions as Python code: the one evaluator, for constant folding and the Python engine.

Values and functions reach the code as bound objects, never as source text.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import itertools
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from types import CodeType
from typing import Any

from rex import types
from rex.casts import explicit_operands
from rex.conversions import identity, integer_range, not_null, number_fitter, out_of_range
from rex.errors import DataError, InternalError, ProgrammingError
from rex.functions.aggregates import count_one
from rex.functions.comparison import COMPARISONS, SEARCH, sarg_of
from rex.functions.logic import AND, CASE, COALESCE, OR, TESTS
from rex.nodes import (
    DYNAMIC,
    LOCAL,
    RexCall,
    RexCorrelVariable,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexLambda,
    RexLambdaRef,
    RexLiteral,
    RexNode,
    RexPatternFieldRef,
)
from rex.values import Context, comparison_key

#: The code for each input field: a name, or something as cheap, such as `row[3]`.
Fields = Sequence[str] | Mapping[int, str]
#: Expressions that have been evaluated, and the variables that hold their values.
Known = Mapping[RexNode, str]

_INLINE: dict[Any, str] = {
    operator.add: "({} + {})",
    operator.sub: "({} - {})",
    operator.mul: "({} * {})",
    operator.eq: "({} == {})",
    operator.ne: "({} != {})",
    operator.lt: "({} < {})",
    operator.le: "({} <= {})",
    operator.gt: "({} > {})",
    operator.ge: "({} >= {})",
    operator.neg: "(-{})",
    operator.not_: "(not {})",
    identity: "{}",
    count_one: "({} + 1)",
}
# NaN equals itself and is the largest number. Python finds every comparison with it false.
_ON_FLOATS = {
    "=": "({0} == {1} or {2} != {2} and {3} != {3})",
    "<>": "({0} != {1} and ({2} == {2} or {3} == {3}))",
    "<": "({0} < {1} or {3} != {3} and {2} == {2})",
    "<=": "({0} <= {1} or {3} != {3})",
    ">": "({0} > {1} or {2} != {2} and {3} == {3})",
    ">=": "({0} >= {1} or {2} != {2})",
}
_MAX_INLINE_RANGES = 3
_MANY_PARTS = 10_000
# CPython's parser and compiler give up on deep nesting, so code is cut into pieces before that.
_MAX_NESTING = 12
_MAX_CHAIN = 20
_MAX_REMEMBERED = 20_000
#: The errors with which Python refuses a value.
REFUSALS = (ArithmeticError, ValueError, re.error)


@functools.lru_cache(maxsize=256)
def compiled(source: str) -> CodeType:
    """Values are bound, and not written. So queries that differ only in them share their code."""
    return compile(source, "<generated>", "exec")


class Compiler:
    """Writes expressions for one piece of generated code, and holds the objects that they use.

    The code expects `context`, a `Context`, and `cor0`, `cor1`, ..., the rows of correlation
    variables. It uses `:=`, so it cannot be the iterable of a comprehension.
    """

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {}
        self._bound: dict[int, str] = {}
        self._serials = itertools.count()

    def name(self, prefix: str = "t") -> str:
        """A name that nothing else has."""
        return f"{prefix}{next(self._serials)}"

    def bind(self, value: Any) -> str:
        """Code that gives this very object."""
        if value is None or value is True or value is False:
            return repr(value)
        name = self._bound.get(id(value))
        if name is None:
            name = self._bound[id(value)] = self.name("k")
            self.namespace[name] = value
        return name

    def apply(self, function: Callable[..., Any], *arguments: str) -> str:
        """Code that calls `function`, or does the same without a call."""
        if inline := _INLINE.get(function):
            return inline.format(*arguments)
        return f"{self.bind(function)}({', '.join(arguments)})"

    def value(self, expr: RexNode, fields: Fields, known: Known | None = None) -> str:
        """Code for the value of `expr`, with None for NULL."""
        if isinstance(expr, RexInputRef):
            return fields[expr.index]
        return _Writer(self, fields, known or {}).whole(expr, as_test=False)

    def test(self, condition: RexNode, fields: Fields) -> str:
        """Code that is true in Python just when `condition` is TRUE."""
        return _Writer(self, fields, {}).whole(condition, as_test=True)

    def run(self, source: str) -> dict[str, Any]:
        """Execute statements, and return the namespace with what they defined."""
        is_short = len(source) < _MAX_REMEMBERED
        exec((compiled if is_short else compiled.__wrapped__)(source), self.namespace)
        return self.namespace


def _parts_to_name(expr: RexNode) -> Sequence[RexNode]:
    """The deep ones; or all, if it repeats them so often that its code would fill the memory."""
    if expr.size > _MANY_PARTS and expr.size > 10 * len(parts := expr.walk()):
        return [part for part in parts if part.operands]
    return expr.deep_parts()


class _Writer:
    def __init__(self, compiler: Compiler, fields: Fields, known: Known) -> None:
        self.compiler, self.fields, self.known = compiler, fields, known
        self.written: dict[RexNode, str] = {}
        self.parameters: dict[str, str] = {}

    def whole(self, expr: RexNode, as_test: bool) -> str:
        pieces = []
        nesting: dict[RexNode, int] = {}
        for part in _parts_to_name(expr)[:-1]:
            if part.flags & LOCAL:
                continue
            code = self.value(part)
            nesting[part] = 1 + max(nesting.get(operand, 0) for operand in part.operands)
            if nesting[part] >= _MAX_NESTING or len(code) > 2000:
                name = self.compiler.name("part")
                pieces.append(f"({name} := lambda: {code})")
                code, nesting[part] = f"{name}()", 0
            self.written[part] = code
        code = self.test(expr) if as_test else self.value(expr)
        return f"({', '.join(pieces)}, {code})[-1]" if pieces else code

    def value(self, expr: RexNode) -> str:
        match expr:
            case RexInputRef(index):
                return self.fields[index]
            case RexLiteral(value):
                return self.compiler.bind(value)
            case _ if expr in self.written:
                return self.written[expr]
            case RexCall():
                return self.known.get(expr) or self._call(expr)
            case RexDynamicParam(index):
                return f"context.parameters[{index}]"
            case RexCorrelVariable(id):
                return f"cor{id}"
            case RexFieldAccess(RexLiteral(None)):
                return "None"
            case RexFieldAccess(record, index):
                if not record.type.nullable:
                    return f"{self.value(record)}[{index}]"
                first, again = self._twice(record)
                return f"(None if {first} is None else {again}[{index}])"
            case RexLambda(parameters, body):
                outer = self.parameters
                names = {parameter.name: self.compiler.name("p") for parameter in parameters}
                self.parameters = outer | names
                code = f"(lambda {', '.join(names.values())}: {self.value(body)})"
                self.parameters = outer
                return code
            case RexLambdaRef(name):
                return self.parameters[name]
            case RexPatternFieldRef():
                hint = "use it in the definitions or measures of a match"
                raise ProgrammingError(f"{expr} reads a pattern's variable outside a match", hint)
        raise InternalError(f"{expr} cannot be evaluated for one row")

    def test(self, expr: RexNode) -> str:
        if not isinstance(expr, RexCall) or expr in self.written:
            return self.value(expr)
        if expr.op in (AND, OR):
            return "(" + f" {expr.op.name.lower()} ".join(map(self.test, expr.operands)) + ")"
        return self.known.get(expr) or self._call(expr, as_test=True)

    def _twice(self, expr: RexNode) -> tuple[str, str]:
        """Code that evaluates `expr`, and code that gives the same value again."""
        return self._reusable(self.value(expr))

    def _reusable(self, code: str) -> tuple[str, str]:
        if code.isidentifier():
            return code, code
        name = self.compiler.name()
        return f"({name} := {code})", name

    def _call(self, call: RexCall, as_test: bool = False) -> str:
        op = call.op
        if op is AND or op is OR:
            return self._connective(call)
        if op in TESTS:
            value, negated = TESTS[op]
            (operand,) = call.operands
            if isinstance(operand, RexLiteral):
                return repr(op.definition(operand.value))
            return f"({self.value(operand)} is {'not ' * negated}{value})"
        if op is SEARCH and (search := self._search(call)):
            return search
        operands = explicit_operands(call)
        if op is CASE:
            return self._case(operands)
        if op is COALESCE:
            return self._coalesce(operands)
        guards, arguments = [], ["context"] if op.flags & DYNAMIC else []
        for operand in operands:
            if not (operand.type.nullable and op.skips_nulls):
                arguments.append(self.value(operand))
            elif call.type.nullable:
                first, again = self._twice(operand)
                guards.append(f"{first} is not None")
                arguments.append(again)
            else:
                arguments.append(self.compiler.apply(not_null, self.value(operand)))
        if operands != call.operands:
            call = RexCall(op, operands, call.type, call.serial)
        if COMPARISONS.get(op.name) is op and operands[0].type.name in types.APPROXIMATE:
            firsts, agains = zip(*map(self._reusable, arguments), strict=True)
            code = _ON_FLOATS[op.name].format(*firsts, *agains)
        else:
            code = self.compiler.apply(op.evaluation(call), *arguments)
        if op.checked and call.type.name in types.NUMBERS:
            code = self._fitted(code, call)
        if not guards:
            return code
        known = " and ".join(guards)
        return f"({known} and {code})" if as_test else f"({code} if {known} else None)"

    def _search(self, call: RexCall) -> str:
        """SEARCH with no call, where Python's own comparisons are right for it; or nothing."""
        operand, sarg, bind = call.operands[0], sarg_of(call.operands[1]), self.compiler.bind
        is_long = sarg.points is None and len(sarg.ranges) > _MAX_INLINE_RANGES
        if is_long or sarg.is_all or operand.type.name == "CHAR" or comparison_key(operand.type):
            return ""
        first, value = self._twice(operand)
        if sarg.points is None:
            ranges = (
                " and ".join(f"{value} {'==' if op == '=' else op} {bind(end)}" for op, end in ends)
                for ends in sarg.comparisons()
            )
            found = " or ".join(ranges)
        else:
            found = f"{value} in {bind(frozenset(sarg.points))}"
        return f"({sarg.null_as} if {first} is None else {found})"

    def _fitted(self, code: str, call: RexCall) -> str:
        type, bind = call.type, self.compiler.bind
        if type.name == "DOUBLE" or not (call.op.can_fail(call) or type.name == "DECIMAL"):
            return code
        name = self.compiler.name()
        if call.op.nulls != "strict":
            return f"(None if ({name} := {code}) is None else {bind(number_fitter(type))}({name}))"
        error = f"{bind(out_of_range)}({name}, {bind(type)})"
        if type.name in types.INTEGERS:
            low, high = integer_range(type)
            return f"({name} if {low} <= ({name} := {code}) <= {high} else {error})"
        if not _has_its_scale(call):
            return f"{bind(number_fitter(type))}({code})"
        if not call.op.can_fail(call):
            return code
        limit = 10**type.whole_digits
        inside = f"{bind(Decimal(-limit))} < ({name} := {code}) < {bind(Decimal(limit))}"
        return f"({name} if {inside} else {error})"

    def _connective(self, call: RexCall) -> str:
        if not any(operand.type.nullable for operand in call.operands):
            return self.test(call)
        decisive = call.op is OR
        terms = list(map(self._twice, call.operands))
        decides = " or ".join(f"{first} is {decisive}" for first, _ in terms)
        unknown = " or ".join(f"{again} is None" for _, again in terms)
        return f"({decisive} if {decides} else None if {unknown} else {not decisive})"

    def _case(self, operands: Sequence[RexNode]) -> str:
        arms = zip(map(self.test, operands[:-1:2]), map(self.value, operands[1::2]), strict=True)
        return _first_of(list(arms), self.value(operands[-1]))

    def _coalesce(self, operands: Sequence[RexNode]) -> str:
        arms = [(f"{first} is not None", again) for first, again in map(self._twice, operands[:-1])]
        return _first_of(arms, self.value(operands[-1]))


def _has_its_scale(call: RexCall) -> bool:
    """Whether exact arithmetic gives a DECIMAL just the places of the call's type."""
    if call.type.name != "DECIMAL" or call.op.name not in ("+", "-", "*"):
        return False
    scales = [operand.type.fraction_digits for operand in call.operands]
    return call.type.scale == (sum(scales) if call.op.name == "*" else max(scales))


def _first_of(arms: Sequence[tuple[str, str]], otherwise: str) -> str:
    if len(arms) <= _MAX_CHAIN:
        return f"({''.join(f'{value} if {test} else ' for test, value in arms)}{otherwise})"
    return f"({''.join(f'{test} and ({value},) or ' for test, value in arms)}({otherwise},))[0]"


@contextlib.contextmanager
def data_errors() -> Iterator[None]:
    """Turns the errors with which Python refuses a value into DataError."""
    try:
        yield
    except REFUSALS as error:
        raise _data_error(error) from error


def _data_error(error: Exception) -> DataError:
    return DataError(f"a value is out of range or malformed: {error}")


def new_context(parameters: Sequence[Any] = ()) -> Context:
    return Context(tuple(parameters), datetime.datetime.now(datetime.UTC))


def evaluate(expr: RexNode, row: Sequence[Any] = (), context: Context | None = None) -> Any:
    """The value of an expression for one row.

    >>> from rex import call, literal
    >>> evaluate(call("/", literal(7), literal(2)))
    3
    """
    if isinstance(expr, RexLiteral):
        return expr.value
    compiler = Compiler()
    compiler.namespace.update(context=context or new_context(), row=row)
    with data_errors():
        code = compiler.value(expr, [f"row[{i}]" for i in range(len(row))])
        return compiler.run(f"result = {code}")["result"]


def row_function(expr: RexNode) -> Callable[[Sequence[Any]], Any]:
    """`expr`, compiled once, as a function of a row."""
    compiler = Compiler()
    code = compiler.value(expr, [f"row[{i}]" for i in range(expr.refs.bit_length())])
    function = compiler.run(f"def function(row, context): return {code}")["function"]

    def of_row(row: Sequence[Any]) -> Any:
        try:
            return function(row, new_context() if expr.flags & DYNAMIC else None)
        except REFUSALS as error:
            raise _data_error(error) from error

    return of_row
