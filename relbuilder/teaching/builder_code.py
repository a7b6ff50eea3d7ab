"""Builder code, read as a small language of its own. Python parses it, and never runs it.

A value is a constant, a list of values, a function from `vocabulary`, or something that the
builder made. No attribute is ever a value: a method is looked up in a list, and called at once.
"""

from __future__ import annotations

import ast
import operator
import re
import textwrap
import warnings
from collections import ChainMap
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from typing import Any

from planner.nodes import RelNode
from planner.recursion import Recursive, run
from relbuilder.builder import Expr, RelBuilder
from relbuilder.connection import Connection
from relbuilder.teaching import vocabulary
from rex.errors import Error, ProgrammingError, Span, unknown_name

Names = ChainMap[str, Any]

# Functions can call each other, so a short text could ask for any amount of work.
_MAX_STEPS = 1_000_000
_MAX_NESTED_CALLS = 40
_MAX_ITEMS = 100_000
_MAX_NUMBER = 10**40
# Names can put one tuple into another many times over. To hash that would never end, or would
# overflow the stack of C.
_MAX_UNFOLDED_ITEMS = 1_000_000
_MAX_NESTED_COLLECTIONS = 200
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Invert: operator.invert,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Subscript: operator.getitem,
}
_ON_NUMBERS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.USub)
_LOGIC_HINT = "write (a > 1) & (b < 2), with | for or, ~ for not, and .isin() or .is_null()"


def parse_code(text: str) -> ast.Module:
    """The syntax tree. Code that is indented as a whole is taken as it stands."""
    margin = _margin(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(textwrap.dedent(text))
    except SyntaxError as error:
        start = _line_start(text, error.lineno or 1) + margin + (error.offset or 1) - 1
        start = min(start, len(text.rstrip()))
        raise ProgrammingError(error.msg, at=Span(text, start, start + 1)) from None
    except (RecursionError, MemoryError, ValueError):
        hint = "split it into several statements"
        raise ProgrammingError("this code is nested too deeply to be read", hint) from None


def read_code(db: Connection, text: str) -> RelNode:
    """The plan that the code leaves in `plan`, or else gives last. Its builder is `b`."""
    tree, builder = parse_code(text), RelBuilder(db)
    names: Names = ChainMap({}, {**vocabulary.names(db), "b": builder})
    last = run(_Interpreter(text).block(tree.body, names))
    for result in (names.get("plan"), last, names["b"]):
        if isinstance(result, RelNode):
            return result
        if isinstance(result, RelBuilder) and result.size():
            if result.size() > 1:
                hint = "combine them, with a join or a union for example"
                raise ProgrammingError(f"{result.size()} relations are left on the stack", hint)
            return result.build()
    raise ProgrammingError("this code makes no plan", 'start with b.scan("table")')


class _Interpreter:
    def __init__(self, text: str) -> None:
        self._text, self._steps, self._depth = text, 0, 0
        #: Size and depth, by id. The collection is kept too, or its id could be used again.
        self._collections: dict[int, tuple[int, int, object]] = {}

    def block(self, statements: Sequence[ast.stmt], names: Names) -> Recursive[Any]:
        """The value of the last statement that has one."""
        last = None
        for statement in statements:
            match statement:
                case ast.Expr(value):
                    last = yield self._value(value, names)
                case ast.Return(value) if value:
                    return (yield self._value(value, names))
                case ast.Assign([ast.Name(name)], value):
                    last = names[name] = yield self._value(value, names)
                case ast.FunctionDef(name, parameters, body, []):
                    names[name] = self._function(statement, parameters, body, names)
                case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                    for alias in aliases:
                        try:
                            names.update(vocabulary.imported(statement, alias, names.maps[-1]))
                        except Error as error:
                            raise error.locate(self._span(statement)) from None
                case _:
                    raise self._refusal(statement)
        return last

    def _value(self, node: ast.expr, names: Names) -> Recursive[Any]:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise ProgrammingError("this code takes too many steps", at=self._span(node))
        match node:
            case ast.Constant(value) if not isinstance(value, complex | type(...)):
                return value
            case ast.Name(name):
                if name not in names:
                    raise unknown_name("name", name, names).locate(self._span(node))
                return names[name]
            case ast.List(items):
                return self._collection(node, (yield self._values(items, names)))
            case ast.Tuple(items):
                return self._collection(node, tuple((yield self._values(items, names))))
            case ast.Dict(keys, items) if None not in keys:
                left = yield self._values([key for key in keys if key], names)
                right = yield self._values(items, names)
                made = self._applied(node, dict, zip(left, right, strict=True))
                return self._collection(node, made)
            case ast.Lambda(parameters, body):
                return self._function(node, parameters, [ast.Return(body)], names)
            case ast.Call():
                return (yield self._call(node, names))
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]):
                return self._operation(node, op, (yield self._values([a, b], names)))
            case ast.UnaryOp(op, a):
                return self._operation(node, op, (yield self._values([a], names)))
            case ast.Subscript(a, b):
                return self._operation(node, node, (yield self._values([a, b], names)))
        raise self._refusal(node)

    def _values(self, nodes: Sequence[ast.expr], names: Names) -> Recursive[list[Any]]:
        values: list[Any] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                values.append((yield self._value(node, names)))
                continue
            items = yield self._value(node.value, names)
            if not isinstance(items, list | tuple) or len(values) + len(items) > _MAX_ITEMS:
                problem = f"* takes a list of up to {_MAX_ITEMS:,} items"
                raise ProgrammingError(problem, at=self._span(node))
            values += items
            self._steps += len(items)
        return values

    def _collection(self, node: ast.expr, made: Collection[Any]) -> Collection[Any]:
        items = [*made, *made.values()] if isinstance(made, dict) else made
        inner = [self._collections[id(x)] for x in items if id(x) in self._collections]
        size = len(items) + sum(size for size, _, _ in inner)
        depth = 1 + max((depth for _, depth, _ in inner), default=0)
        if size > _MAX_UNFOLDED_ITEMS or depth > _MAX_NESTED_COLLECTIONS:
            limits = f"{_MAX_UNFOLDED_ITEMS:,} items, {_MAX_NESTED_COLLECTIONS} levels deep"
            raise ProgrammingError(f"a value may have up to {limits}", at=self._span(node))
        self._collections[id(made)] = size, depth, made
        return made

    def _call(self, node: ast.Call, names: Names) -> Recursive[Any]:
        if isinstance(node.func, ast.Attribute):
            owner = yield self._value(node.func.value, names)
            function = self._applied(node.func, vocabulary.method, owner, node.func.attr)
        else:
            function = yield self._value(node.func, names)
        arguments, keywords = (yield self._values(node.args, names)), {}
        for keyword in node.keywords:
            if keyword.arg in (None, "data"):
                problem = f"{keyword.arg or '**'} cannot be given here"
                raise ProgrammingError(
                    problem, "use the tables that there are", self._span(keyword)
                )
            keywords[str(keyword.arg)] = yield self._value(keyword.value, names)
        return self._applied(node.func, function, *arguments, **keywords)

    def _operation(self, node: ast.expr, op: ast.AST, operands: list[Any]) -> Any:
        if type(op) not in _OPERATORS:
            raise self._refusal(node)
        is_arithmetic = isinstance(op, _ON_NUMBERS) and all(map(_is_small_number, operands))
        is_index = op is node and isinstance(operands[0], list | tuple)
        has_column = any(isinstance(x, Expr) for x in operands[: 1 if op is node else 2])
        if not (is_arithmetic or is_index or has_column):
            hint = 'write col("name") for a column, and lit(value) for a constant'
            raise ProgrammingError("this operator needs a column", hint, self._span(node))
        return self._applied(node, _OPERATORS[type(op)], *operands)

    def _function(
        self, node: ast.stmt | ast.expr, given: ast.arguments, body: list[ast.stmt], names: Names
    ) -> Callable[..., Any]:
        if given.defaults or given.vararg or given.kwarg or given.kwonlyargs or given.posonlyargs:
            raise ProgrammingError("a function takes only plain parameters", at=self._span(node))
        parameters = [parameter.arg for parameter in given.args]

        def function(*arguments: Any) -> Any:
            if len(arguments) != len(parameters):
                problem = f"this function takes {len(parameters)} argument(s), not {len(arguments)}"
                raise ProgrammingError(problem, at=self._span(node))
            if self._depth == _MAX_NESTED_CALLS:
                raise ProgrammingError("functions are nested too deeply", at=self._span(node))
            self._depth += 1
            try:
                own = dict(zip(parameters, arguments, strict=True))
                return run(self.block(body, names.new_child(own)))
            finally:
                self._depth -= 1

        return function

    def _applied(self, node: ast.expr, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except Error as error:
            raise error.locate(self._span(node)) from None
        except (
            TypeError,
            ValueError,
            LookupError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ) as error:
            raise ProgrammingError(f"this cannot be done: {error}", at=self._span(node)) from None

    def _refusal(self, node: ast.stmt | ast.expr) -> ProgrammingError:
        hint = "it can call the builder's methods, and give names to values and functions"
        if isinstance(node, ast.BoolOp | ast.Compare | ast.UnaryOp):
            hint = _LOGIC_HINT
        elif isinstance(node, ast.Attribute):
            hint = f"if it is a method, call it: .{node.attr}()"
        return ProgrammingError("builder code cannot do this here", hint, self._span(node))

    def _span(self, node: ast.stmt | ast.expr | ast.keyword) -> Span:
        text, margin = self._text, _margin(self._text)

        def offset(line: int, bytes_in: int) -> int:
            start = _line_start(text, line) + margin
            return start + len(text[start:][:bytes_in].encode()[:bytes_in].decode(errors="ignore"))

        end = offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        # A method starts where its whole chain does.
        if isinstance(node, ast.Attribute):
            return Span(text, end - len(node.attr), end)
        return Span(text, offset(node.lineno, node.col_offset), end)


def _is_small_number(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) < _MAX_NUMBER
    return isinstance(value, float | Decimal)


def _margin(text: str) -> int:
    lines = zip(text.split("\n"), textwrap.dedent(text).split("\n"), strict=True)
    return next((len(old) - len(new) for old, new in lines if new.strip()), 0)


def _line_start(text: str, line: int) -> int:
    starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
    return starts[min(line, len(starts)) - 1]
