"""Row expressions as text: the plainest spelling that reads back as the same computation."""

from __future__ import annotations

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from relbuilder.algebra import meanings
from relbuilder.algebra.literal_text import (
    ATOM,
    CONJUNCTION,
    DISJUNCTION,
    FACTOR,
    LOOSEST,
    SUM,
    TERM,
    TEST,
    Written,
    cast_text,
    literal_text,
    name_text,
)
from relbuilder.algebra.tokens import WORD, quoted
from relbuilder.type_names import type_text
from rex import types
from rex.calls import aggregate_call, is_call
from rex.errors import Error
from rex.fields import rewriter
from rex.functions.arithmetic import ROUND
from rex.functions.comparison import SEARCH
from rex.functions.conversion import CAST, TRY_CAST
from rex.functions.logic import AND, CASE, IS_TRUE, NOT, OR
from rex.functions.table import Function
from rex.literals import literal
from rex.nodes import (
    CURRENT_ROW,
    Bound,
    RexAggregate,
    RexCall,
    RexCorrelVariable,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexLambda,
    RexLambdaRef,
    RexLiteral,
    RexNode,
    RexOver,
    RexSubQuery,
    SortKey,
)
from rex.search import expand, search_of
from rex.windows import DEFAULT_FRAME

_INFIX = {
    **{name: (name.lower(), TEST) for name in ("=", "<", ">", "LIKE", "ILIKE")},
    **{name: (name.lower(), TEST) for name in ("IS DISTINCT FROM", "IS NOT DISTINCT FROM")},
    **{"<>": ("≠", TEST), "<=": ("≤", TEST), ">=": ("≥", TEST), "||": ("||", LOOSEST)},
    **{"+": ("+", SUM), "-": ("-", SUM), "*": ("*", TERM), "/": ("/", TERM)},
    "MOD": ("%", TERM),
}
_TESTS = {f"IS {no}{word}" for no in ("", "NOT ") for word in ("NULL", "TRUE", "FALSE")}
_WORD = re.compile(WORD)


class ScalarWriter:
    """`column` gives the text of a field, of the input or of an outer row."""

    def __init__(self, column: Callable[[RexNode], str]) -> None:
        self._column = column
        self._done: dict[RexNode, Written] = {}

    def text(self, expr: RexNode) -> str:
        return self._write(expr).text

    def keys(self, keys: Sequence[SortKey]) -> str:
        nulls = {(False, True): " nulls first", (True, False): " nulls last"}
        return ", ".join(
            self.text(x.expr)
            + " desc" * x.descending
            + nulls.get((x.descending, x.nulls_first), "")
            for x in keys
        )

    def _write(self, expr: RexNode) -> Written:
        if expr not in self._done:
            for part in expr.deep_parts():
                self._done[part] = self._done.get(part) or self._written(part)
            self._done[expr] = self._done.get(expr) or self._written(expr)
        return self._done[expr]

    def _list(self, exprs: Sequence[RexNode]) -> str:
        return ", ".join(map(self.text, exprs))

    def _written(self, expr: RexNode) -> Written:
        match expr:
            case RexInputRef() | RexFieldAccess(RexCorrelVariable()):
                return Written(self._column(expr), expr)
            case RexLiteral():
                return literal_text(expr)
            case RexDynamicParam(index, type):
                text = f"?{index + 1}"
                return Written(text if type is types.UNKNOWN else cast_text(text, type), expr)
            case RexFieldAccess(record):
                return Written(f"member({self.text(record)}, {quoted(expr.name, chr(39))})", expr)
            case RexLambdaRef(name):
                return Written(name_text(name), expr)
            case RexLambda(parameters, body):
                return self._lambda(expr, parameters, body)
            case RexCall():
                return self._call(expr)._replace(node=expr)
            case RexAggregate():
                return Written(self._aggregate(expr), expr)
            case RexOver(call):
                return Written(self._aggregate(call, f" over ({self._window(expr)})"), expr)
            case RexSubQuery(kind, _, operands, comparison):  # Only in a label.
                word = {"SCALAR": "", "SOME": f"{comparison} some "}.get(kind, f"{kind.lower()} ")
                text = f"({self._list(operands)}) " if operands[1:] else f"{self._list(operands)} "
                return Written(f"{text}{word}(…)".lstrip(), expr, TEST if operands else ATOM)
        return Written(str(expr), expr)

    def _lambda(self, expr: RexNode, parameters: Sequence[RexLambdaRef], body: RexNode) -> Written:
        """A parameter must not hide a column that the body reads."""
        taken = {
            self.text(x).casefold() for x in body.walk() if not x.operands and x not in parameters
        }
        renamed: dict[RexNode, RexNode] = {}
        for parameter in parameters:
            name = parameter.name
            while name_text(name).casefold() in taken:
                name += "_"
            renamed[parameter] = parameter.replace(name=name)
        body = rewriter(renamed.get)(body)
        return Written(f"lambda {self._list(list(renamed.values()))}: {self.text(body)}", expr)

    def _plain(self, expr: RexNode) -> Written:
        """An operand as one would type it, for the call to convert."""
        if isinstance(expr, RexDynamicParam):
            return self._write(expr.replace(type=types.UNKNOWN))
        if is_call(expr, CAST) and expr.operands[0].type.name == "CHAR":
            return self._write(expr.operands[0])
        if not isinstance(expr, RexLiteral) or expr.type.name in {"SYMBOL", *types.INTERVALS}:
            return self._write(expr)
        value = expr.value.rstrip(" ") if expr.type.name == "CHAR" and expr.value else expr.value
        if isinstance(value, float) and math.isfinite(value) and 1e-6 < abs(value) < 1e15:
            value = Decimal(repr(value))
        if isinstance(value, Decimal) and "." in f"{value:f}":
            value = Decimal(f"{value:f}".rstrip("0"))
        return self._write(literal(0 if value == 0.0 and repr(value) == "0.0" else value))

    def _call(self, call: RexCall) -> Written:
        name, operands = call.op.name, list(map(self._write, call.operands))
        if call.op in (AND, OR):
            sign, level = (" ∧ ", CONJUNCTION) if call.op is AND else (" ∨ ", DISJUNCTION)
            terms = (x.within(TEST if x.level != level else level) for x in operands)
            return Written(sign.join(terms), call, level)
        if call.op is NOT:
            return Written(f"¬{operands[0].within(ATOM)}", call, FACTOR)
        if name in _TESTS:
            return Written(f"{operands[0].within(SUM)} {name.lower()}", call, TEST)
        if call.op in (CAST, TRY_CAST):
            return self._cast(call)
        if call.op is SEARCH:
            return self._search(call)
        for given in (list(map(self._plain, call.operands)), operands):
            for text, level, make, read in self._forms(call, given):
                with contextlib.suppress(Error):
                    if _is_same(make(*(x.node for x in read)), call):
                        return Written(text, call, level)
        text = f"{_function_text(_keys(call.op)[-1], True)}({self._list(call.operands)})"
        return Written(cast_text(text, call.type, "typed"), call)

    def _forms(
        self, call: RexCall, operands: list[Written]
    ) -> Iterator[tuple[str, int, Callable[..., RexNode], list[Written]]]:
        """Each way to write it: the text, its level, what reads it, and from which operands."""
        name = call.op.name
        if name == "/" and is_call(first := call.operands[0], CAST):
            bare = [self._write(first.operands[0]), operands[1]]
            text = f"{bare[0].within(TERM)} / {bare[1].within(FACTOR)}"
            yield text, TERM, functools.partial(meanings.binary, "/"), bare
        if name in _INFIX and len(operands) == 2:
            (sign, level), (a, b) = _INFIX[name], operands
            chains = level >= SUM or (sign == "||" and a.level == LOOSEST)
            text = f"{a.within(level if chains else SUM)} {sign} {b.within(max(level + 1, SUM))}"
            yield text, level, functools.partial(meanings.binary, sign), operands
        if name == "-" and len(operands) == 1:
            yield f"-{operands[0].within(ATOM)}", FACTOR, meanings.negative, operands
        if call.op is CASE:
            *branches, last = (x.text for x in operands)
            whens = map("when {} then {} ".format, branches[::2], branches[1::2])
            text = f"case {''.join(whens)}{f'else {last} ' * (last != 'null')}end"
            yield text, ATOM, functools.partial(meanings.apply, "CASE", True, {}), operands
        added = {} if call.op.is_built_in else {name: call.op}
        spellings = [(key, is_quoted, operands) for key in _keys(call.op) for is_quoted in (0, 1)]
        if name == "EXTRACT" and isinstance(unit := call.operands[0], RexLiteral):
            spellings.insert(0, (unit.value, False, operands[1:]))
        for key, is_quoted, read in [("QUOTIENT", False, operands)] * (name == "/") + spellings:
            spelled = _function_text(key, bool(is_quoted))
            make = functools.partial(meanings.apply, key, spelled[-1] == '"', added)
            yield f"{spelled}({', '.join(x.text for x in read)})", ATOM, make, read

    def _cast(self, call: RexCall) -> Written:
        (operand,), caster = call.operands, call.op.name.lower()
        if operand.type.is_like(call.type):
            return self._write(operand)
        type = type_text(call.type.with_nullable(False))
        inner = [operand.operands[0]] if is_call(operand, ROUND) else []
        inner += [x.operands[0] for x in inner if is_call(x, call.op)]
        for source in (*inner[::-1], operand):
            with contextlib.suppress(Error):
                made = meanings.cast_to(caster, source, type)
                if made.operands == call.operands or (source is operand and not made.operands):
                    return Written(f"{caster}({self.text(source)} as {type})", call)
        return Written(f"{caster}({self.text(operand)} as {type} truncate)", call)

    def _search(self, call: RexCall) -> Written:
        search = search_of(call)
        assert search is not None
        sarg, operand = search.sarg, self._write(search.operand).within(SUM)

        def values(ends: Sequence[object]) -> list[str]:
            given = (RexLiteral(end, search.type) for end in ends)
            is_float = search.type.name in types.APPROXIMATE
            return [(self._write if is_float else self._plain)(x).text for x in given]

        is_long = bool(search.operand.operands)
        for word, points in (("in", sarg.points), ("not in", (~sarg).points)):
            if points and len(points) > 2 - is_long:
                text = f"{operand} {word} ({', '.join(values(points))})"
                if sarg.null_as is None or not search.operand.type.nullable:
                    return Written(text, call, TEST)
                if sarg.null_as:
                    return Written(f"{operand} is null ∨ {text}", call, DISJUNCTION)
                return Written(f"{operand} is not null ∧ {text}", call, CONJUNCTION)
        ranges = sarg.comparisons()
        if is_long and sarg.null_as is None and [[*dict(x)] for x in ranges] == [[">=", "<="]]:
            low, high = values([end for _, end in ranges[0]])
            return Written(f"{operand} between {low} and {high}", call, TEST)
        return self._write(expand(search))

    def _aggregate(self, call: RexAggregate, window: str = "") -> str:
        function = call.function
        arguments = self._list(call.arguments) or "*" * (function.name == "COUNT")
        prefixes = "approximate " * call.approximate + "distinct " * call.distinct
        rest = f"({prefixes}{arguments})" + " ignore nulls" * call.ignore_nulls
        if call.distinct_keys:
            rest += f" within distinct ({self._list(call.distinct_keys)})"
        if call.order:
            rest += f" within group (order by {self.keys(call.order)})"
        if test := call.filter:
            rest += (
                f" filter (where {self.text(test.operands[0] if is_call(test, IS_TRUE) else test)})"
            )
        for key in _keys(function):
            text = _function_text(key, False) + rest + window
            with contextlib.suppress(Error):
                called = key if function.is_built_in else function
                made = aggregate_call(called, *call.arguments, order=call.order)
                is_same = all(map(_is_same_operand, made.arguments, call.arguments))
                if is_same and made.function is function and made.type.is_like(call.type):
                    return text
        return cast_text(text, call.type, "typed")

    def _window(self, over: RexOver) -> str:
        def bound(end: Bound) -> str:
            offset = self._write(end.offset).within(SUM) if end.offset else "unbounded"
            return "current row" if end is CURRENT_ROW else f"{offset} {end.side.lower()}"

        frame = over.frame
        parts = [f"partition by {self._list(over.partition)}"] * bool(over.partition)
        parts += [f"order by {self.keys(over.order)}"] * bool(over.order)
        if frame is not DEFAULT_FRAME:
            parts.append(
                f"{frame.unit.lower()} between {bound(frame.lower)} and {bound(frame.upper)}"
            )
        return " ".join(
            parts + [f"exclude {frame.exclude.lower()}"] * (frame.exclude != "NO OTHERS")
        )


def _keys(function: Function) -> list[str]:
    """The names that may call it, the plainest first. The last one surely does."""
    names = [function.name, *function.called[:1]]
    plain = function.name.removeprefix("$")
    return list(dict.fromkeys([plain] * (plain in function.called) + names))


def _function_text(key: str, is_quoted: bool) -> str:
    is_word = _WORD.fullmatch(key) and key.lower() not in ("case", "not", "lambda", "distinct")
    return key.lower() if is_word and not is_quoted else quoted(key, '"')


def _is_same(made: RexNode, call: RexCall) -> bool:
    """Whether both compute the same. A literal may have a narrower type, if the result has not."""
    if not isinstance(made, RexCall) or made.op is not call.op or not made.type.is_like(call.type):
        return False
    return len(made.operands) == len(call.operands) and all(
        map(_is_same_operand, made.operands, call.operands)
    )


def _is_same_operand(a: RexNode, b: RexNode) -> bool:
    if isinstance(a, RexLiteral) and isinstance(b, RexLiteral):
        if "CHAR" in (a.type.name, b.type.name) and a.value and a.value == b.value:
            return a.type.name == b.type.name or not a.value.endswith(" ")
        is_exact = [x.type.name in types.EXACT for x in (a, b)]
        return a is b or (a.value == b.value and (is_exact[0] == is_exact[1] or a.value is None))
    if is_call(a, CAST) and is_call(b, CAST):
        return a.operands == b.operands and a.type.is_like(b.type)
    # A cast that is written does what an implied one would, but for dropping a CHAR's padding.
    return a is b or (is_call(a, CAST) and a.operands[0] is b and b.type.name != "CHAR")
