"""Expressions: the walk, and the handlers for names, literals, operators and casts."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, TypeVar

from sqlglot import exp

from planner.construct import nestable
from planner.nodes import RelNode
from relbuilder.sql import dialect_calls, dialect_casts, dialect_meanings, jsonb, unlimited_decimals
from relbuilder.sql.call_syntax import WrittenType
from relbuilder.sql.literal_syntax import MixedInterval
from relbuilder.sql.scope import Scope
from rex import calls, types
from rex.casts import cast
from rex.errors import Error, NotSupportedError, ProgrammingError
from rex.functions.table import Operator, overloads
from rex.literals import converted, flag, literal
from rex.nodes import FALSE, TRUE, RexDynamicParam, RexLiteral, RexNode, RexSubQuery
from rex.stopping import checkpoint
from rex.types import RelDataType

Handler = Callable[[Any, Scope], RexNode]
H = TypeVar("H", bound=Handler)

_HANDLERS: dict[type[exp.Expr], tuple[Handler, frozenset[str]]] = {}

BINARY: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "MOD",
    exp.IntDiv: "DIV",
    exp.Pow: "POWER",
    exp.DPipe: "||",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
    exp.BitwiseXor: "^",
    exp.BitwiseLeftShift: "<<",
    exp.BitwiseRightShift: ">>",
}
_UNARY: dict[type[exp.Expr], str] = {exp.BitwiseNot: "~", exp.Sqrt: "SQRT", exp.Cbrt: "CBRT"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ)
_GIVES_JSONB = re.compile("TO_JSONB|JSONB_(BUILD_.*|AGG|EXTRACT_PATH)")
_BARE_TYPE = re.compile(r"::\s*(\w++)(?!\s*(\(|\[\s*\]|ARRAY\b))", re.IGNORECASE)


def handles(*classes: type[exp.Expr], parts: str = "this") -> Callable[[H], H]:
    """Declares the handler of those nodes, and the only `parts` of them that it understands.

    With `*`, it checks them itself.
    """

    def declare(handler: H) -> H:
        _HANDLERS.update(dict.fromkeys(classes, (handler, frozenset(parts.split()) - {"*"})))
        return handler

    return declare


def convert(node: exp.Expr, scope: Scope) -> RexNode:
    checkpoint()
    if type(node) not in _HANDLERS:
        if type(node) is exp.Paren:
            return convert(unwrapped(node), scope)
        raise scope.source.unsupported(node)
    handler, parts = _HANDLERS[type(node)]
    if parts and not parts.issuperset(node.args):
        scope.source.only(node, *parts)
    try:
        if scope.dialect.name == "postgres" and isinstance(node, (*_COMPARISONS, exp.In)):
            _refuse_json(node, scope)
        return handler(node, scope)
    except Error as error:
        raise error.locate(error.at or scope.source.span(node)) from None


def convert_all(nodes: Sequence[exp.Expr], scope: Scope) -> list[RexNode]:
    return [convert(node, scope) for node in nodes]


def condition(node: exp.Expr, scope: Scope) -> RexNode:
    try:
        return calls.condition(dialect_meanings.truth(convert(node, scope), scope), scope.clause)
    except Error as error:
        raise error.locate(error.at or scope.source.span(node)) from None


def unwrapped(node: exp.Expr) -> exp.Expr:
    while type(node) is exp.Paren:
        node = node.this
    return node


def call_name(node: exp.Expr) -> str:
    """The name of a call, in upper case; for any other node, the empty string."""
    return node.name.rstrip(" ").upper() if isinstance(node, exp.Anonymous) else ""


def reader_of(node: exp.Expr, scope: Scope) -> str:
    """The function or operator that takes a value; none, if it goes on with the type that it has.

    Nor does a comparison of two members of JSON say what type they have.
    """
    while type(node.parent) is exp.Paren:
        node = node.parent
    reader = node.parent or node
    if isinstance(reader, _COMPARISONS) and all(
        call_name(x) == "JSON_EXTRACT" or "->>" in map(scope.source.note_on, x.expressions)
        for x in map(unwrapped, reader.iter_expressions())
    ):
        return ""
    operators = exp.Binary, exp.Predicate, exp.Unary, exp.Bracket, exp.Case, exp.If, exp.Where
    is_taken = isinstance(reader, operators) and node.arg_key not in ("true", "default")
    return reader.key if is_taken else call_name(reader)


def is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)


def sub_plan(node: exp.Expr, scope: Scope, keeps_order: bool = False) -> RelNode:
    return nestable(scope.env.query(unwrapped(node), scope, keeps_order).named())


def written_cast(
    value: exp.Expr, noted: exp.Expr, scope: Scope, null_on_error: bool = False
) -> RexNode:
    type, spelled = _written_type(noted, scope)
    return dialect_casts.cast(convert(value, scope), type, spelled, scope, null_on_error)


def _written_type(noted: exp.Expr, scope: Scope) -> WrittenType:
    note = scope.source.note_on(noted)
    if isinstance(note, WrittenType):
        return note
    found = _BARE_TYPE.match(scope.source.text, noted.meta.get("start", 0))
    return WrittenType(note, found[1].upper() if found else "")


def _refuse_json(operator: exp.Expr, scope: Scope) -> None:
    """JSON is text to us, and comparing or joining the text would give other results."""
    for operand in map(unwrapped, operator.iter_expressions()):
        is_json = bool(_GIVES_JSONB.fullmatch(call_name(operand)))
        if isinstance(operand, exp.Bracket) or call_name(operand) == "CAST":
            for noted in operand.expressions:
                note = scope.source.note_on(noted)
                if isinstance(note, WrittenType | RelDataType):
                    is_json = _written_type(noted, scope).spelled in dialect_casts.JSON_TYPES
                is_json |= isinstance(note, str) and note == "->"
        if is_json:
            raise jsonb.refusal()


def name_parts(node: exp.Expr, scope: Scope) -> list[str] | None:
    """The parts of a name with dots in it; None for any other expression."""
    parts: list[exp.Expr] = []
    while isinstance(node, exp.Dot):
        parts.insert(0, node.expression)
        node = node.this
    parts[:0] = node.parts if isinstance(node, exp.Column) else [node]
    is_name = {exp.Identifier}.issuperset(map(type, parts))
    return [*map(scope.source.name, parts)] if is_name else None


@handles(exp.Column, exp.Identifier, exp.Dot, parts="this table db catalog quoted expression")
def _name(node: exp.Expr, scope: Scope) -> RexNode:
    parts = name_parts(node, scope)
    if parts is None:
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous):
            return convert(node.expression, scope)
        if not isinstance(node, exp.Dot) or not isinstance(node.expression, exp.Identifier):
            raise ProgrammingError("only a column or a field can be named here")
        return scope.members(convert(node.this, scope), [scope.source.name(node.expression)])
    if found := scope.find(parts):
        return found
    functions = overloads(parts[0].upper(), scope.dialect.name) if len(parts) == 1 else ()
    if any(isinstance(function, Operator) and function.niladic for function in functions):
        return scope.call(parts[0].upper())
    raise scope.unknown(parts)


@handles(exp.Literal, parts="this is_string")
def _literal(node: exp.Literal, scope: Scope) -> RexNode:
    if node.is_string:
        return literal(node.this, scope.settings.system)
    note = scope.source.note_on(node)
    if note is None:
        return _number(node.this, scope)
    if isinstance(note, RexDynamicParam):
        return _parameter(scope.source.parameter_number(note), scope)
    if isinstance(note, MixedInterval):
        hint = "add it to a date or timestamp, or write two intervals"
        raise NotSupportedError("an interval of both months and days has no type of its own", hint)
    if not isinstance(note, RexNode):
        raise ProgrammingError("syntax error")
    return note


def _number(text: str, scope: Scope) -> RexLiteral:
    if text.isdecimal() and len(text) < 19:
        return dialect_meanings.number(literal(int(text)), scope)
    try:
        exact = Decimal(text)
    except ArithmeticError:
        raise ProgrammingError(f"{text} is not a number") from None
    has_exponent = "e" in text.lower()
    if scope.dialect.name == "postgres" and has_exponent and abs(exact.adjusted()) < 19:
        digits = literal(f"{exact:f}")
        if read := converted(digits, unlimited_decimals.own_type(digits)):
            return read
    is_approximate = has_exponent or len(text.strip("-0").replace(".", "")) > types.MAX_PRECISION
    is_approximate |= len(text.partition(".")[2]) > types.MAX_PRECISION or exact.adjusted() >= 38
    # SQLite has no other way to write infinity.
    if is_approximate and math.isinf(exact) and scope.dialect.name != "sqlite":
        raise ProgrammingError(f"{text[:40]} is too large for a DOUBLE")
    constant = literal(float(exact) if is_approximate else exact)
    if (
        scope.dialect.is_calcite
        and constant.type.name == "DECIMAL"
        and text.lstrip("-").startswith("0.")
    ):
        # Calcite counts the 0 before the point as a digit.
        constant = (
            RexLiteral(
                constant.value, scope.settings.system.decimal(1, constant.type.fraction_digits)
            )
            if constant.type.digits < 19
            else constant
        )
    return dialect_meanings.number(constant, scope)


def _parameter(index: int, scope: Scope) -> RexNode:
    given = scope.env.parameter_types
    if index >= len(given):
        return RexDynamicParam(index, types.UNKNOWN)
    return literal(None) if given[index] is types.NULL else RexDynamicParam(index, given[index])


@handles(exp.Null)
def _null(_: exp.Null, __: Scope) -> RexNode:
    return literal(None)


@handles(exp.Boolean)
def _boolean(node: exp.Boolean, _: Scope) -> RexNode:
    return TRUE if node.this else FALSE


@handles(exp.National, exp.RawString, exp.ByteString, parts="this is_bytes")
def _string(node: exp.Expr, scope: Scope) -> RexNode:
    text = node.name
    return literal(text.encode() if node.args.get("is_bytes") else text, scope.settings.system)


@handles(exp.HexString, parts="this is_integer")
def _hexadecimal(node: exp.HexString, scope: Scope) -> RexNode:
    start = node.meta.get("start")
    is_number = start is not None and scope.source.text[start] == "0"
    if node.args.get("is_integer") or (is_number and scope.dialect.name != "mysql"):
        return literal(int(node.name, 16))
    if len(node.name) % 2:
        raise ProgrammingError("a binary string needs an even number of hexadecimal digits")
    return literal(bytes.fromhex(node.name))


@handles(exp.Concat, parts="expressions coalesce safe")
def _adjacent_strings(node: exp.Concat, scope: Scope) -> RexNode:
    return literal("".join(part.name for part in node.expressions), scope.settings.system)


@handles(*BINARY, parts="this expression safe typed requires_int128 padside")
def _binary(node: exp.Expr, scope: Scope) -> RexNode:
    """A chain such as `a + b + c` leans left, and may be very long."""
    chain = []
    while type(node) in BINARY:
        chain.append(node)
        node = unwrapped(node.this)
    result, infix = convert(node, scope), ""
    for link in reversed(chain):
        name, note = infix or BINARY[type(link)], scope.source.note_on(link.expression)
        if name == "||" and scope.dialect.name == "postgres":
            _refuse_json(link, scope)
        infix = note if isinstance(note, str) else ""
        if isinstance(note, MixedInterval) and name in ("+", "-"):
            result = note.applied_to(name, result)
        elif not infix:
            result = dialect_meanings.binary(name, result, convert(link.expression, scope), scope)
    return result


@handles(exp.Neg)
def _negation(node: exp.Neg, scope: Scope) -> RexNode:
    inner = node.this
    if (
        isinstance(inner, exp.Literal)
        and not inner.is_string
        and scope.source.note_on(inner) is None
    ):
        return _number("-" + inner.name, scope)
    return scope.call("-", convert(inner, scope))


@handles(*_UNARY)
def _unary(node: exp.Expr, scope: Scope) -> RexNode:
    return scope.call(_UNARY[type(node)], convert(node.this, scope))


@handles(exp.AtTimeZone, parts="this zone")
def _at_time_zone(node: exp.AtTimeZone, scope: Scope) -> RexNode:
    return scope.call("AT TIME ZONE", convert(node.this, scope), convert(node.args["zone"], scope))


@handles(exp.Bracket, parts="this expressions offset safe")
def _postfix(node: exp.Bracket, scope: Scope) -> RexNode:
    note = scope.source.note_on(node.expressions[0]) if node.expressions else None
    if isinstance(note, RelDataType):
        difference = unwrapped(node.this)
        if note.unit and not note.nullable and isinstance(difference, exp.Sub):
            ends = convert_all([difference.this, difference.expression], scope)
            kind = flag(note.name.removeprefix("INTERVAL_"))
            return cast(scope.call("$DATETIME_MINUS", *ends, kind), note)
        return written_cast(node.this, node.expressions[0], scope)
    if not isinstance(note, str):
        raise scope.source.unsupported(node, "a slice")
    operands = convert_all([node.this, *node.expressions[1:]], scope)
    if " NOT " in note:
        return calls.not_(scope.call(note.replace(" NOT ", " "), *operands))
    return (
        dialect_meanings.item(*operands, scope=scope)
        if note == "ITEM"
        else dialect_calls.call_of(note, operands, reader_of(node, scope), scope)
    )


@handles(exp.Tuple, parts="expressions")
def _row(node: exp.Tuple, scope: Scope) -> RexNode:
    return scope.call("ROW", *convert_all(node.expressions, scope))


@handles(exp.Array, parts="expressions")
def _array(node: exp.Array, scope: Scope) -> RexNode:
    return scope.call("ARRAY", *convert_all(node.expressions, scope))


@handles(exp.Struct, parts="expressions")
def _struct(node: exp.Struct, scope: Scope) -> RexNode:
    """`{'name': value, ...}`."""
    if not all(isinstance(pair, exp.PropertyEQ) for pair in node.expressions):
        raise ProgrammingError("each field in braces is written 'name': value")
    row = scope.call("ROW", *(convert(pair.expression, scope) for pair in node.expressions))
    return row.replace(type=row.type.replace(names=[pair.this.name for pair in node.expressions]))


@handles(exp.Subquery, exp.Select, exp.Union, exp.Intersect, exp.Except, parts="*")
def _scalar_query(node: exp.Expr, scope: Scope) -> RexNode:
    return RexSubQuery("SCALAR", sub_plan(node, scope))
