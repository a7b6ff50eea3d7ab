"""The simple tests that conditions are made of, and the values at which each one turns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from relbuilder.counterexamples.values import around, fitted, is_stepped, matching, moved, ordinary
from rex.calls import call
from rex.compiler import Compiler
from rex.errors import Error
from rex.fields import ordinals
from rex.functions.comparison import COMPARISONS
from rex.literals import literal
from rex.nodes import RexCall, RexInputRef, RexLiteral, RexNode
from rex.sarg import Sarg
from rex.types import RelDataType
from rex.values import Context

_MAX_CONSTANTS = 40
_LONGEST_TEXT = 1_000
_FURTHEST = 1 << 44

Test = Callable[[Sequence[Any]], Any]


def constants(expr: RexNode) -> list[Any]:
    """The values that an expression names, with texts that match its patterns."""
    found: list[Any] = []
    for part in expr.walk():
        match part:
            case RexLiteral(Sarg(ranges)):
                found += [cut[1] for ends in ranges for cut in ends if len(cut) > 1]
            case RexLiteral(value, type) if type.name != "SYMBOL" and value is not None:
                found.append(value)
            case RexCall(op, (_, RexLiteral(str(pattern)), *rest)) if "LIKE" in op.name:
                escape = rest[0].value if rest and isinstance(rest[0], RexLiteral) else ""
                found += matching(pattern, escape or "")
    return list({repr(value): value for value in found}.values())


def bare_field(expr: RexNode) -> int | None:
    """The field that an expression is, but for casts."""
    while isinstance(expr, RexCall) and expr.op.name == "CAST":
        expr = expr.operands[0]
    return expr.index if isinstance(expr, RexInputRef) else None


class Atom:
    """A condition with no AND, OR or NOT on top."""

    def __init__(self, expr: RexNode, context: Context) -> None:
        self._context = context
        self.fields = ordinals(expr.refs)
        self.types = {x.index: x.type for x in expr.walk() if isinstance(x, RexInputRef)}
        self.holds = self._compiled(expr)
        name = expr.op.name if isinstance(expr, RexCall) else ""
        is_equality = name in ("=", "IS NOT DISTINCT FROM")
        sides = [field for x in expr.operands if (field := bare_field(x)) is not None]
        #: Two fields that it compares with each other, as they are.
        self.pair = sides if len(sides) == 2 and (is_equality or name in COMPARISONS) else None
        self.equates = bool(self.pair) and is_equality
        self._slopes = [] if self.pair else list(map(self._compiled, _slopes(expr)))
        named = constants(expr)[:_MAX_CONSTANTS]
        #: For each field, values that are likely to lie on both sides of the test.
        self.hints = {i: self._hints(i, named) for i in self.fields}

    def _compiled(self, expr: RexNode) -> Test:
        compiler = Compiler()
        compiler.namespace["context"] = self._context
        code = compiler.value(expr, [f"row[{i}]" for i in range(expr.refs.bit_length())])
        function = compiler.run(f"def function(row): return {code}")["function"]

        def test(row: Sequence[Any]) -> Any:
            try:
                return function(row)
            # An outline may put a NULL, or a value of a wider type, where the plan never has one.
            except (Error, ArithmeticError, ValueError, TypeError, AttributeError):
                return None

        return test

    def _hints(self, field: int, named: list[Any]) -> list[Any]:
        type = self.types[field]
        row = [None] * (self.fields[-1] + 1)
        for each in self.fields:
            row[each] = ordinary(self.types[each])[0]
        if type.family == "DATE":
            named = [value for value in named if not isinstance(value, int)]
        if type.family == "STRING":  # A number may be a length.
            named = named + ["x" * n for n in named if isinstance(n, int) and 0 < n < _LONGEST_TEXT]
        return around([*named, *self.turns(row, field)], type)

    def turns(self, row: Sequence[Any], field: int) -> list[Any]:
        """Values of one field at which the test turns, if the others stay as they are in `row`."""
        type = self.types[field]
        if self.pair or not is_stepped(type):
            others = [row[i] for i in self.fields if i != field]
            return around(others, type)
        start = fitted([row[field]], type) or ordinary(type)
        return [x for test in self._slopes for x in _turn(test, list(row), field, start[0], type)]


def _slopes(expr: RexNode) -> Iterator[RexNode]:
    """Tests that turn just once, where `expr` does. An `=` is true too briefly to be found."""
    match expr:
        case RexCall(op, (left, right)) if op.name in COMPARISONS and is_stepped(left.type):
            if not (isinstance(left, RexInputRef) and isinstance(right, RexLiteral)):
                yield call("<", left, right)
                yield call(">", left, right)
        case RexCall(_, (RexCall() as left, RexLiteral(Sarg()) as ends)) if is_stepped(left.type):
            for end in constants(ends)[:4]:
                yield call("<", left, literal(end))
                yield call(">", left, literal(end))


def _turn(test: Test, row: list[Any], field: int, start: Any, type: RelDataType) -> list[Any]:
    """The two values between which a test turns: found by ever longer strides, then bisection."""

    def at(steps: int) -> Any:
        row[field] = moved(start, steps, type)
        return None if row[field] is None else test(row)

    here, stride = at(0), 1
    while here is not None and stride < _FURTHEST:
        for far in (stride, -stride):
            if at(far) not in (None, here):
                near = 0
                while abs(far - near) > 1:
                    middle = (near + far) // 2
                    near, far = (middle, far) if at(middle) == here else (near, middle)
                return [moved(start, near, type), moved(start, far, type)]
        stride *= 8
    return []
