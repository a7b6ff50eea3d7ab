"""Substrait's expressions as ours. Protobuf's limit on nesting bounds the recursion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from planner import construct
from planner.nodes import RelNode
from relbuilder.substrait.call_reader import CallReader
from relbuilder.substrait.data_types import read_type
from relbuilder.substrait.literals import read_literal
from relbuilder.substrait.messages import Message, at, chosen, one_of
from relbuilder.substrait.vocabulary import DIRECTIONS
from rex.calls import call
from rex.casts import cast, written_cast
from rex.errors import ProgrammingError
from rex.literals import flag, literal
from rex.nodes import (
    CURRENT_ROW,
    Bound,
    Frame,
    RexAggregate,
    RexCorrelVariable,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    RexSubQuery,
    SortKey,
    fresh_serial,
)
from rex.search import in_list
from rex.type_system import DEFAULT
from rex.types import RelDataType
from rex.windows import over

#: The rows of the operators around a sub-query, the innermost last.
Outer = tuple[RexCorrelVariable, ...]

_PHASES = dict.fromkeys(["AGGREGATION_PHASE_UNSPECIFIED", "AGGREGATION_PHASE_INITIAL_TO_RESULT"])
_DISTINCT = {
    f"AGGREGATION_INVOCATION_{x}": x == "DISTINCT" for x in ("UNSPECIFIED", "ALL", "DISTINCT")
}
_NULL_ON_ERROR = {
    f"FAILURE_BEHAVIOR_{x}": x == "RETURN_NULL"
    for x in ("UNSPECIFIED", "RETURN_NULL", "THROW_EXCEPTION")
}
_UNITS = {"BOUNDS_TYPE_ROWS": "ROWS", "BOUNDS_TYPE_RANGE": "RANGE", "BOUNDS_TYPE_UNSPECIFIED": None}
_PREDICATES = {"PREDICATE_OP_EXISTS": "EXISTS", "PREDICATE_OP_UNIQUE": "UNIQUE"}
_FOR_ALL = {"REDUCTION_OP_ANY": False, "REDUCTION_OP_ALL": True}
_COMPARISONS = {
    f"COMPARISON_OP_{name}": ours
    for name, ours in {"EQ": "=", "NE": "<>", "LT": "<", "GT": ">", "LE": "<=", "GE": ">="}.items()
}


class ExpressionReader:
    """Reads the expressions of one operator, whose input has the type `row`."""

    def __init__(
        self,
        row: RelDataType,
        outer: Outer,
        calls: CallReader,
        read_relation: Callable[[Message, Outer], RelNode],
    ) -> None:
        self.row, self.outer, self.calls = row, outer, calls
        self.read_relation = read_relation
        #: Through which its sub-queries see the row. None until it has one.
        self.variable: int | None = None

    def read(self, message: Message) -> RexNode:
        kind, own = one_of(message)
        variations = self.calls.variations
        match kind:
            case "literal":
                return read_literal(own, variations)
            case "selection":
                return self._selection(own)
            case "scalar_function":
                return self.calls.scalar(own, self._arguments(own))
            case "window_function":
                return self._window(own)
            case "if_then" | "switch_expression":
                return self._case(kind, own)
            case "singular_or_list":
                return in_list(self.read(own.value), list(map(self.read, own.options)))
            case "cast":
                lenient = chosen(own, "failure_behavior", _NULL_ON_ERROR)
                type = read_type(own.type, variations)
                # Substrait does not say how a DECIMAL loses digits. Like most engines, this rounds.
                return written_cast(self.read(own.input), type, DEFAULT, null_on_error=lenient)
            case "dynamic_parameter":
                type = read_type(own.type, variations).with_nullable(True)
                return RexDynamicParam(own.parameter_reference, type)
        return self._sub_query(*one_of(own))

    def optional(self, message: Message, field: str) -> RexNode | None:
        return self.read(getattr(message, field)) if message.HasField(field) else None

    def sorts(self, fields: Sequence[Message]) -> list[SortKey]:
        return [SortKey(self.read(x.expr), *chosen(x, "direction", DIRECTIONS)) for x in fields]

    def aggregate(
        self, message: Message, filter: RexNode | None = None, order: Sequence[SortKey] = ()
    ) -> tuple[RexAggregate, RelDataType]:
        chosen(message, "phase", _PHASES)
        distinct = chosen(message, "invocation", _DISTINCT)
        return self.calls.aggregate(message, self._arguments(message), distinct, filter, order)

    def _arguments(self, message: Message) -> list[RexNode]:
        arguments = map(one_of, message.arguments)
        return [flag(own) if kind == "enum" else self.read(own) for kind, own in arguments]

    def _selection(self, message: Message) -> RexNode:
        step = one_of(message.direct_reference)[1]
        result: RexNode
        if message.HasField("outer_reference"):
            row = at(self.outer[::-1], message.outer_reference.steps_out - 1, "enclosing query")
            result = RexFieldAccess(row, step.field)
        elif message.HasField("expression"):
            result = RexFieldAccess(self.read(message.expression), step.field)
        else:
            result = RexInputRef(step.field, at(self.row.types, step.field, "field"))
        while step.HasField("child"):
            step = one_of(step.child)[1]
            result = RexFieldAccess(result, step.field)
        return result

    def _case(self, kind: str, message: Message) -> RexNode:
        clauses, arms = list(message.ifs), []
        subject = self.read(message.match) if kind == "switch_expression" else None
        # DataFusion writes the x of CASE x WHEN ... as a first clause that has no result.
        if not subject and clauses and not clauses[0].HasField("then"):
            subject = self.read(getattr(clauses.pop(0), "if"))
        for clause in clauses:
            test = getattr(clause, "if")
            test = (
                self.read(test) if kind == "if_then" else read_literal(test, self.calls.variations)
            )
            arms += [call("=", subject, test) if subject else test, self.read(clause.then)]
        return call("CASE", *arms, self.optional(message, "else") or literal(None))

    def _window(self, message: Message) -> RexNode:
        each, type = self.aggregate(message)
        lower = self._bound(message, "lower_bound", "PRECEDING")
        upper = self._bound(message, "upper_bound", "FOLLOWING")
        unit = chosen(message, "bounds_type", _UNITS)
        if unit is None and (lower, upper) != (Bound("PRECEDING"), Bound("FOLLOWING")):
            raise ProgrammingError("a window with bounds must say if they are ROWS or RANGE")
        partition, order = list(map(self.read, message.partitions)), self.sorts(message.sorts)
        return cast(over(each, partition, order, Frame(unit or "ROWS", lower, upper)), type)

    def _bound(
        self, window: Message, end: str, outward: Literal["PRECEDING", "FOLLOWING"]
    ) -> Bound:
        if not window.HasField(end):
            return Bound(outward)
        kind, own = one_of(getattr(window, end))
        if kind in ("unbounded", "current_row"):
            return Bound(outward) if kind == "unbounded" else CURRENT_ROW
        offset = self.optional(own, "offset_expr") or literal(own.offset)
        return Bound("PRECEDING" if kind == "preceding" else "FOLLOWING", offset)

    def _sub_query(self, kind: str, message: Message) -> RexNode:
        self.variable = self.variable or fresh_serial()
        outer = (*self.outer, RexCorrelVariable(self.variable, self.row))
        match kind:
            case "scalar":
                return RexSubQuery("SCALAR", self.read_relation(message.input, outer))
            case "set_predicate":
                test = chosen(message, "predicate_op", _PREDICATES)
                return RexSubQuery(test, self.read_relation(message.tuples, outer))
            case "in_predicate":
                plan = self.read_relation(message.haystack, outer)
                return construct.quantified(list(map(self.read, message.needles)), "=", plan)
        return construct.quantified(
            [self.read(message.left)],
            chosen(message, "comparison_op", _COMPARISONS),
            self.read_relation(message.right, outer),
            chosen(message, "reduction_op", _FOR_ALL),
        )
