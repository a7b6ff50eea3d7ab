"""Expressions as builder code: the shortest spelling that gives the very same node."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from planner.nodes import RelNode, plan_of
from relbuilder.builder import operators
from relbuilder.builder.frames import Frame, Scope
from relbuilder.python_writer.layout import Code, Group, constant, invoke, listed
from relbuilder.type_names import type_text
from rex import types
from rex.calls import is_call
from rex.errors import Error, NotSupportedError
from rex.functions.arithmetic import ROUND
from rex.functions.conversion import CAST
from rex.functions.logic import NOT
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
    RexLiteral,
    RexNode,
    RexOver,
    RexSubQuery,
    SortKey,
)
from rex.search import expand, search_of
from rex.windows import DEFAULT_FRAME

# Python's own parser gives up at 200 levels.
_MAX_DEPTH = 60
_ATOM, _PREFIX, _PRODUCT, _SUM, _LOGIC, _COMPARISON = range(6)
_INFIX: dict[str, tuple[str, int, operators.Make]] = {
    **{name: (name, _COMPARISON, operators.named(name)) for name in ("<", "<=", ">", ">=")},
    "=": ("==", _COMPARISON, operators.named("=")),
    "<>": ("!=", _COMPARISON, operators.named("<>")),
    "+": ("+", _SUM, operators.add),
    "||": ("+", _SUM, operators.add),
    "-": ("-", _SUM, operators.named("-")),
    "*": ("*", _PRODUCT, operators.named("*")),
    "/": ("/", _PRODUCT, operators.true_divide),
    "AND": ("&", _LOGIC, operators.both),
    "OR": ("|", _LOGIC, operators.either),
}
_METHODS = {"IS NULL": "is_null", "IS NOT NULL": "is_not_null", "LIKE": "like"}
_QUERIES = {"EXISTS": "exists", "UNIQUE": "unique"}


class Written(NamedTuple):
    code: Code
    #: The node that the code makes.
    node: RexNode
    #: An `Expr` has operators and methods; a `RexNode` and a plain value do not.
    kind: str = "Expr"
    level: int = _ATOM

    def within(self, level: int) -> Code:
        if self.level <= level:
            return self.code
        return (
            self.code._replace(open="(", close=")")
            if isinstance(self.code, Group)
            else ["(", self.code, ")"]
        )

    def as_expr(self) -> Written:
        return self if self.kind == "Expr" else Written(invoke("lit", self.code), self.node)

    def method(self, name: str, *arguments: Code) -> Code:
        return invoke([self.as_expr().within(_ATOM), f".{name}"], *arguments)


class ExpressionWriter:
    def __init__(self, scope: Scope, query: Callable[[RelNode], Code]) -> None:
        self._scope, self._query = scope, query

    def write(self, expr: RexNode) -> Written:
        if expr.depth > _MAX_DEPTH:
            raise NotSupportedError(f"Python code cannot hold an expression over {_MAX_DEPTH} deep")
        match expr:
            case RexInputRef() | RexFieldAccess(RexCorrelVariable()):
                return self._column(expr)
            case RexLiteral(value, type):
                if type.name == "SYMBOL" or literal(value, self._scope.system) is not expr:
                    return Written(
                        invoke("b.literal", constant(value), constant(type_text(type))),
                        expr,
                        "RexNode",
                    )
                return Written(constant(value), expr, "value")
            case RexDynamicParam(index, type):
                typed = (
                    []
                    if type is types.UNKNOWN
                    else [constant(type_text(type.with_nullable(False)))]
                )
                return Written(invoke("b.parameter", str(index), *typed), expr, "RexNode")
            case RexFieldAccess(record):
                return Written(
                    [self.write(record).as_expr().within(_ATOM), f"[{constant(expr.name)}]"], expr
                )
            case RexCall():
                return self._search(expr) if expr.op.name == "SEARCH" else self._call(expr)
            case RexSubQuery():
                return self._sub_query(expr)
            case RexAggregate():
                return Written(self._aggregate(expr), expr)
            case RexOver():
                return Written(self._over(expr), expr)
        raise NotSupportedError(f"the builder has no way to write {expr}")

    def value(self, expr: RexNode) -> Code:
        """Code for a place where a plain value would be taken for something else."""
        written = self.write(expr)
        return written.as_expr().code if written.kind == "value" else written.code

    def key(self, expr: RexNode) -> Code:
        """Code for a place where a string names a column."""
        name = self.name_of(expr)
        return self.value(expr) if name is None else constant(name)

    def sort_key(self, key: SortKey) -> Code:
        methods = ["desc"] * key.descending
        if key.nulls_first != key.descending:
            methods.append("nulls_first" if key.nulls_first else "nulls_last")
        if not methods:
            return self.key(key.expr)
        return [self.write(key.expr).as_expr().within(_ATOM), *(f".{name}()" for name in methods)]

    def name_of(self, expr: RexNode) -> str | None:
        """The shortest name by which `col` finds this field."""
        scope, index = self._scope, getattr(expr, "index", 0)
        if isinstance(expr, RexInputRef):
            frames = scope.inputs
        elif isinstance(expr, RexFieldAccess) and isinstance(expr.record, RexCorrelVariable):
            frames = [frame for frame in scope.outer if frame.serial == expr.record.id]
        else:
            return None
        fields = [(frame, at) for frame in frames for at in range(len(frame.names))]
        for frame, at in fields[index : index + 1]:
            name = frame.names[at]
            for spelled in (name, *(f"{alias}.{name}" for alias in frame.aliases[at])):
                with contextlib.suppress(Error):
                    found = scope.column(spelled)
                    if found is expr or (
                        isinstance(expr, RexFieldAccess) and self._is_field(found, frame, at)
                    ):
                        return spelled
        return None

    @staticmethod
    def _is_field(found: RexNode, frame: Frame, at: int) -> bool:
        return found is RexFieldAccess(frame.variable(), at)

    def _column(self, expr: RexNode) -> Written:
        if (name := self.name_of(expr)) is not None:
            return Written(f"col({constant(name)})", expr)
        if not isinstance(expr, RexInputRef):
            raise NotSupportedError(f"no name reaches {expr}")
        inputs = self._scope.inputs
        side = int(len(inputs) > 1 and expr.index >= len(inputs[0].names))
        place = (
            f"2, {side}, {expr.index - side * len(inputs[0].names)}"
            if len(inputs) > 1
            else expr.index
        )
        return Written(f"b.field({place})", expr, "RexNode")

    def _plainest(self, expr: RexNode) -> Written:
        """A literal as one would type it, and a column with no cast. The call may convert them."""
        if isinstance(expr, RexLiteral) and expr.type.name != "SYMBOL":
            value = (
                expr.value.rstrip(" ") if expr.type.name == "CHAR" and expr.value else expr.value
            )
            if isinstance(value, Decimal):
                value = int(value) if value == int(value) else Decimal(f"{value:f}".rstrip("0"))
            return self.write(literal(value, self._scope.system))
        return self.write(expr.operands[0] if is_call(expr, CAST) else expr)

    def _operand_choices(self, operands: Sequence[RexNode]) -> Iterator[list[Written]]:
        exact = list(map(self.write, operands))
        is_literal = [isinstance(x, RexLiteral) for x in operands]
        yield [
            self._plainest(x.node) if plain else x
            for x, plain in zip(exact, is_literal, strict=True)
        ]
        yield exact

    def _makes(self, make: operators.Make, call: RexCall, *operands: object) -> bool:
        try:
            made = make(self._scope, *operands)
        except Error:
            return False
        return isinstance(made, RexCall) and made.replace(serial=call.serial) is call

    def _call(self, call: RexCall) -> Written:
        if call.op is CAST and (cast := self._cast(call)):
            return cast
        name = call.op.name
        for operands in self._operand_choices(call.operands):
            nodes = [x.node for x in operands]
            has_null = any(isinstance(x, RexLiteral) and x.value is None for x in nodes)
            is_infix = name in _INFIX and len(operands) > 1 and not has_null
            if is_infix and self._makes(_INFIX[name][2], call, *nodes):
                return _infix(call, operands)
            for called in _names(call.op):
                if self._makes(operators.named(called), call, *nodes):
                    return _function(call, called, operands)
        typed = f"type={constant(type_text(call.type))}"
        return _function(call, _names(call.op)[-1], operands, typed)

    def _cast(self, call: RexCall) -> Written | None:
        (operand,) = call.operands
        plain = type_text(call.type.with_nullable(False))
        sources = [operand.operands[0], operand] if is_call(operand, ROUND) else [operand]
        for source, text in itertools.product(
            sources, (plain, f"{plain} NULL", f"{plain} NOT NULL")
        ):
            if self._makes(operators.cast_to, call, source, text):
                return Written(self.write(source).method("cast", constant(text)), call)
        return None

    def _search(self, call: RexCall) -> Written:
        """A step's simplifier turns comparisons back into the SEARCH."""
        search = search_of(call)
        assert search is not None
        sarg, type = search.sarg, search.type

        def values(ends: Sequence[object]) -> list[Code]:
            return [self._plainest(RexLiteral(end, type)).code for end in ends]

        operand, ranges = self.write(search.operand), sarg.comparisons()
        if sarg.null_as is None and sarg.points:
            return Written(operand.method("isin", *values(sarg.points)), call)
        if sarg.null_as is None and (excluded := (~sarg).points):
            return Written(["~", operand.method("isin", *values(excluded))], call, level=_PREFIX)
        if sarg.null_as is None and [[op for op, _ in each] for each in ranges] == [[">=", "<="]]:
            return Written(operand.method("between", *values([end for _, end in ranges[0]])), call)
        return self.write(expand(search))._replace(node=call)

    def _sub_query(self, expr: RexSubQuery) -> Written:
        query, operands = self._query(plan_of(expr)), list(map(self.value, expr.operands))
        if expr.kind == "IN":
            return Written(
                invoke("b.in_", operands[0] if len(operands) == 1 else listed(operands), query),
                expr,
                "RexNode",
            )
        if expr.kind == "SOME":
            return Written(
                invoke("b.some", *operands, constant(expr.comparison), query), expr, "RexNode"
            )
        return Written(
            invoke(f"b.{_QUERIES.get(expr.kind, f'{expr.kind.lower()}_query')}", query),
            expr,
            "RexNode",
        )

    def _aggregate(self, call: RexAggregate) -> Code:
        name, arguments = call.function.name, list(map(self.key, call.arguments))
        if name in ("COUNT", "SUM", "AVG", "MIN", "MAX"):
            code = [invoke(f"b.{name.lower()}", *arguments)]
        else:
            code = [invoke("b.aggregate_call", constant(_names(call.function)[0]), *arguments)]
        flags = ("distinct", "approximate", "ignore_nulls")
        code += [f".{flag}()" for flag in flags if getattr(call, flag)]
        if call.filter:
            code.append(invoke(".filter", self.value(call.filter)))
        if call.order:
            code.append(invoke(".sort", *map(self.sort_key, call.order)))
        if call.distinct_keys:
            code.append(invoke(".unique", *map(self.key, call.distinct_keys)))
        return code

    def _over(self, over: RexOver) -> Code:
        def bound(end: Bound) -> Code:
            if end is CURRENT_ROW:
                return "b.current_row()"
            if end.offset is None:
                return f"b.unbounded_{end.side.lower()}()"
            return invoke(f"b.{end.side.lower()}", self.write(end.offset).code)

        code, frame = [self._aggregate(over.call), ".over()"], over.frame
        if over.partition:
            code.append(invoke(".partition_by", *map(self.key, over.partition)))
        if over.order:
            code.append(invoke(".order_by", *map(self.sort_key, over.order)))
        if frame.replace(exclude="NO OTHERS") is not DEFAULT_FRAME:
            code.append(
                invoke(f".{frame.unit.lower()}_between", bound(frame.lower), bound(frame.upper))
            )
        if frame.exclude != "NO OTHERS":
            code.append(invoke(".exclude", constant(frame.exclude.lower().replace(" ", "_"))))
        return code


def _names(function: Function) -> list[str]:
    """The names that may call it: the one that plans show, and then one that surely does."""
    return list(dict.fromkeys([function.name, *function.called[:1]]))


def _infix(call: RexCall, operands: list[Written]) -> Written:
    symbol, level, _ = _INFIX[call.op.name]
    if level == _LOGIC:
        operands = [x.as_expr() if x.kind == "value" else x for x in operands]
    if all(x.kind != "Expr" for x in operands[:2]):
        operands = [operands[0].as_expr(), *operands[1:]]
    # Python would turn `1 < col(...)` around, and would chain `a < b < c`.
    first = operands[0].as_expr() if level == _COMPARISON else operands[0]
    inner = _PREFIX if level == _LOGIC else min(level - 1, _SUM)
    items = [
        first.within(level if level < _LOGIC else inner),
        *(x.within(inner) for x in operands[1:]),
    ]
    return Written(Group("", items, "", f" {symbol} "), call, level=level)


def _function(call: RexCall, name: str, operands: list[Written], *extras: Code) -> Written:
    if not extras and name in _METHODS:
        return Written(operands[0].method(_METHODS[name], *(x.code for x in operands[1:])), call)
    if not extras and call.op is NOT:
        if operands[0].kind == "RexNode":
            return Written(invoke("b.not_", operands[0].code), call, "RexNode")
        return Written(["~", operands[0].as_expr().within(_ATOM)], call, level=_PREFIX)
    if not any(x.node.refs for x in operands):  # A string is a literal only beside a column.
        operands = [
            x.as_expr() if x.kind == "value" and x.node.type.family == "STRING" else x
            for x in operands
        ]
    kind = "Expr" if any(x.kind == "Expr" for x in operands) else "RexNode"
    return Written(
        invoke("b.call", constant(name), *(x.code for x in operands), *extras), call, kind
    )
