"""Expressions as Substrait, with every cast that they imply."""

from __future__ import annotations

from collections.abc import Sequence

from relbuilder.substrait.data_types import write_type
from relbuilder.substrait.functions import Twin, own_name, twin_of
from relbuilder.substrait.literals import write_literal
from relbuilder.substrait.messages import MAX_NESTING, Fields, inverse
from relbuilder.substrait.vocabulary import DIRECTIONS, Declarations
from rex import types
from rex.calls import call, flatten, is_call, is_null, or_
from rex.casts import cast, explicit_operands
from rex.conversions import is_lossless
from rex.errors import NotSupportedError
from rex.functions.arithmetic import ROUND
from rex.functions.comparison import SEARCH
from rex.functions.conversion import CAST, TRY_CAST
from rex.functions.table import Computed, constant
from rex.literals import literal, null
from rex.nodes import (
    VOLATILE,
    Bound,
    RexAggregate,
    RexCall,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexLiteral,
    RexNode,
    RexOver,
    SortKey,
)
from rex.search import expand, search_of
from rex.type_system import DEFAULT
from rex.types import RelDataType

_MAX_PARTS = 100_000
_MAX_REPEATED_DEPTH = 6
_STATISTICS = ("AVG", "STDDEV_SAMP", "STDDEV_POP", "VAR_SAMP", "VAR_POP")
#: Where each field starts in the text of a date, and its length.
_DATE_FIELDS = {"YEAR": (1, 4), "MONTH": (6, 2), "DAY": (9, 2)}


def too_deep() -> NotSupportedError:
    return NotSupportedError(
        f"an expression is too deep for protobuf, which nests {MAX_NESTING} messages at most "
        "(about 28 calls)",
        "write it with fewer levels",
    )


def field(index: int) -> Fields:
    return {"selection": {**_segment(index), "root_reference": {}}}


def _segment(index: int) -> Fields:
    return {"direct_reference": {"struct_field": {"field": index}}}


class ExpressionWriter:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations

    def write(self, expr: RexNode) -> Fields:
        if expr.depth > MAX_NESTING // 2:
            raise too_deep()
        if expr.size > _MAX_PARTS:
            message = f"an expression has over {_MAX_PARTS:,} parts, and Substrait cannot share any"
            raise NotSupportedError(message, "compute the repeated part in an earlier step")
        match expr:
            case RexInputRef(index):
                return field(index)
            case RexLiteral():
                return {"literal": write_literal(expr, self.declarations)}
            case RexDynamicParam(index, type):
                own = {"type": self._type(type), "parameter_reference": index}
                return {"dynamic_parameter": own}
            case RexFieldAccess(record, index):
                return {"selection": {**_segment(index), "expression": self.write(record)}}
            case RexOver(each):
                written = {"window_function": self._window(expr)}
                # DataFusion's ranks are unsigned, whatever type the call declares.
                is_rank = each.function.window == "partition" and each.type is types.BIGINT
                return self._converted(written, each.type) if is_rank else written
            case RexCall():
                return self._call(expr)
        raise NotSupportedError(f"cannot write {expr} as Substrait")

    def sorts(self, keys: Sequence[SortKey]) -> list[Fields]:
        names = inverse(DIRECTIONS)
        return [
            {"expr": self.write(key.expr), "direction": names[key.descending, key.nulls_first]}
            for key in keys
        ]

    def aggregate(self, each: RexAggregate) -> Fields:
        """The call, less its FILTER."""
        if each.distinct_keys or each.ignore_nulls:
            raise NotSupportedError(f"Substrait has no WITHIN DISTINCT or IGNORE NULLS: {each}")
        function, operands = each.function, explicit_operands(each)
        # The standard average of integers is an integer.
        if function.name in _STATISTICS and each.type.name == "DOUBLE":
            operands = (cast(operands[0], types.DOUBLE),)
        return {
            **self._applied(function, twin_of(function, operands), operands, each.type),
            "phase": "AGGREGATION_PHASE_INITIAL_TO_RESULT",
            "invocation": "AGGREGATION_INVOCATION_" + ("DISTINCT" if each.distinct else "ALL"),
            "sorts": self.sorts(each.order),
        }

    def _window(self, over: RexOver) -> Fields:
        frame = over.frame
        if frame.unit == "GROUPS" or frame.exclude != "NO OTHERS":
            raise NotSupportedError(f"Substrait's windows have no GROUPS or EXCLUDE: {over}")
        if over.call.filter or over.call.order:
            raise NotSupportedError(f"Substrait's windows have no FILTER or WITHIN GROUP: {over}")
        if frame.unit == "RANGE" and not over.order:
            frame = frame.replace(unit="ROWS", upper=Bound("FOLLOWING"))
        return {
            **self.aggregate(over.call),
            "partitions": list(map(self.write, over.partition)),
            "sorts": self.sorts(over.order),
            "bounds_type": f"BOUNDS_TYPE_{frame.unit}",
            "lower_bound": self._bound(frame.lower),
            "upper_bound": self._bound(frame.upper),
        }

    def _bound(self, bound: Bound) -> Fields:
        offset = bound.offset
        if bound.side == "CURRENT ROW" or (offset and constant(offset) == 0):
            return {"current_row": {}}
        if offset is None:
            return {"unbounded": {}}
        if isinstance(offset, RexLiteral) and offset.type.name in types.INTEGERS:
            return {bound.side.lower(): {"offset": offset.value}}
        return {bound.side.lower(): {"offset_expr": self.write(offset)}}

    def _call(self, expr: RexCall) -> Fields:
        if expr.op is SEARCH:
            return self._search(expr)
        if expr.op in (CAST, TRY_CAST):
            return self._cast(expr)
        operands = explicit_operands(expr)
        if expr.op.name == "CASE":
            *arms, otherwise = map(self.write, operands)
            ifs = [{"if": a, "then": b} for a, b in zip(arms[::2], arms[1::2], strict=True)]
            return {"if_then": {"ifs": ifs, "else": otherwise}}
        if plainer := _in_standard_calls(expr, operands):
            return self.write(plainer)
        twin, type = twin_of(expr.op, operands), expr.type
        if twin and twin.ours == "||" and type.nullable:
            return self._strict_concat(expr, twin)
        if twin and twin.takes in ("any any", "number number", "binary binary", "int int"):
            operands = _of_one_kind(operands, compared=twin.takes == "any any")
            if type.name in types.INTEGERS:
                type = operands[0].type
        elif twin and twin.gives:
            type = twin.gives
        type = type.with_nullable(expr.type.nullable)
        written = {"scalar_function": self._applied(expr.op, twin, operands, type)}
        return written if type is expr.type else self._converted(written, expr.type)

    def _strict_concat(self, expr: RexCall, twin: Twin) -> Fields:
        """DataFusion's `concat` skips NULLs whatever its option says, so they are tested first."""
        parts = flatten(expr.op, [expr])
        # The test repeats the operands.
        if (
            expr.flags & VOLATILE
            or any(x.depth > _MAX_REPEATED_DEPTH for x in parts)
            or not twin.suits(parts)
        ):
            return {"scalar_function": self._applied(expr.op, None, expr.operands, expr.type)}
        test = or_(is_null(part) for part in parts if part.type.nullable)
        clause = {"if": self.write(test), "then": self.write(null(expr.type))}
        joined = {"scalar_function": self._applied(expr.op, twin, parts, expr.type)}
        return {"if_then": {"ifs": [clause], "else": joined}}

    def _applied(
        self, function: Computed, twin: Twin | None, operands: Sequence[RexNode], type: RelDataType
    ) -> Fields:
        options = {}
        if twin:
            operands = [_standard(operands[i]) for i in twin.order or range(len(operands))]
            is_float = type.name in types.APPROXIMATE
            options = {k: v for k, v in twin.options.items() if k != "overflow" or not is_float}
        urn, name = twin.declared(operands) if twin else own_name(function, operands)
        arguments: list[Fields] = [{"enum": twin.variant}] if twin and twin.variant else []
        for x in operands:
            is_keyword = x.type is types.SYMBOL
            arguments.append({"enum": constant(x)} if is_keyword else {"value": self.write(x)})
        return {
            "function_reference": self.declarations.anchor("function", urn, name),
            "arguments": arguments,
            "options": [{"name": name, "preference": [value]} for name, value in options.items()],
            "output_type": self._type(type),
        }

    def _search(self, expr: RexCall) -> Fields:
        search = search_of(expr)
        assert search is not None
        plain = expand(search)
        if search.sarg.null_as is None and len(search.sarg.points or ()) > 1:
            pairs = [
                _of_one_kind(explicit_operands(x), compared=True)
                for x in plain.operands
                if isinstance(x, RexCall)
            ]
            if len({value for value, _ in pairs}) == 1:
                options = [self.write(option) for _, option in pairs]
                return {"singular_or_list": {"value": self.write(pairs[0][0]), "options": options}}
        return self.write(plain)

    def _cast(self, expr: RexCall) -> Fields:
        (operand,) = expr.operands
        if operand.type is types.NULL:
            return self.write(null(expr.type))
        if _is_standard_cast(operand, expr.type):
            return self._converted(self.write(operand), expr.type, expr.op is TRY_CAST)
        return {"scalar_function": self._applied(expr.op, None, [operand], expr.type)}

    def _converted(self, input: Fields, type: RelDataType, null_on_error: bool = False) -> Fields:
        behavior = "FAILURE_BEHAVIOR_" + ("RETURN_NULL" if null_on_error else "THROW_EXCEPTION")
        return {"cast": {"type": self._type(type), "input": input, "failure_behavior": behavior}}

    def _type(self, type: RelDataType) -> Fields:
        return write_type(type, self.declarations)


def _is_standard_cast(operand: RexNode, target: RelDataType) -> bool:
    """Consumers round to a DECIMAL where we truncate, and neither cut nor pad a string."""
    source = operand.type
    if source.is_like(target):
        return True
    if target.name == "DECIMAL":
        if is_call(operand, ROUND) and constant(operand.operands[-1]) == target.scale:
            return True
        return source.name in types.EXACT and source.fraction_digits <= target.fraction_digits
    if target.family in ("STRING", "BINARY") and target.precision is not None:
        return target.name == "VARCHAR" and is_lossless(source, target)
    return not target.types


def _standard(operand: RexNode) -> RexNode:
    """Standard functions ignore an interval's qualifier, so it need not travel."""
    if isinstance(operand, RexLiteral) and operand.type.name in types.INTERVALS:
        plain = types.MONTHS if operand.type.name == types.YEAR_MONTH else types.DURATION
        return RexLiteral(operand.value, plain.with_nullable(operand.type.nullable))
    return operand


def _of_one_kind(operands: Sequence[RexNode], compared: bool) -> tuple[RexNode, ...]:
    """Exact numbers mix freely here, but no standard function takes two kinds."""
    given = [operand.type for operand in operands]
    common = DEFAULT.least_restrictive(given)
    if common is None or not all(type.name in types.EXACT for type in given):
        return tuple(operands)
    if common.name != "DECIMAL" or (compared and all(is_lossless(x, common) for x in given)):
        return tuple(cast(operand, common) for operand in operands)
    return tuple(cast(x, types.decimal(x.type.digits, x.type.fraction_digits)) for x in operands)


def _in_standard_calls(expr: RexCall, operands: Sequence[RexNode]) -> RexNode | None:
    """The same value, from calls that more consumers run."""
    given = tuple(operand.type.name for operand in operands)
    match expr.op.name, given:
        # DataFusion takes no enum argument, and so cannot run the standard `extract`.
        case "EXTRACT", ("SYMBOL", "DATE") if place := _DATE_FIELDS.get(constant(operands[0])):
            text = call("SUBSTRING", cast(operands[1], types.VARCHAR), *map(literal, place))
            return cast(text, expr.type)
        case "+" | "-", ("DATE", types.YEAR_MONTH | types.DAY_TIME):
            step = constant(operands[1])
            is_whole = given[1] == types.YEAR_MONTH or (
                step and not step.seconds + step.microseconds
            )
            if is_whole:
                moved = call(expr.op.name, cast(operands[0], types.TIMESTAMP), operands[1])
                return cast(moved, expr.type)
    return None
