"""Deciding a condition from others that are known to hold."""

from __future__ import annotations

from collections.abc import Iterable

from rex import types
from rex.calls import flatten, not_
from rex.functions.comparison import NEGATED, REVERSED
from rex.functions.logic import AND, IS_NOT_NULL, IS_NULL, NOT
from rex.literals import null, retyped
from rex.nodes import FALSE, TRUE, VOLATILE, RexCall, RexLiteral, RexNode
from rex.sarg import Sarg
from rex.search import Search, combine, condition_of, search_of
from rex.simplify.nulls import null_rejected


class Facts:
    """Conditions that are TRUE for every row that an expression will see."""

    def __init__(self, conditions: Iterable[RexNode]) -> None:
        self.truths: dict[RexNode, RexNode] = {}
        self.not_null: set[RexNode] = set()
        self.values: dict[RexNode, Search] = {}
        for condition in flatten(AND, conditions):
            if not condition.flags & VOLATILE:
                self.learn(condition)

    def learn(self, condition: RexNode) -> None:
        self.not_null.update(null_rejected(condition))
        self.truths[condition] = TRUE
        if not isinstance(condition, RexCall):
            self.truths[not_(condition)] = FALSE
            return
        op, operands = condition.op, condition.operands
        self.truths[operands[0] if op is NOT else not_(condition)] = FALSE
        if op in NEGATED:
            self.truths[condition.replace(op=NEGATED[op])] = FALSE
        if op in REVERSED:
            self.truths[condition.replace(op=REVERSED[op], operands=operands[::-1])] = TRUE
        if search := search_of(condition):
            search = search._replace(sarg=Sarg(search.sarg.ranges, bool(search.sarg.null_as)))
            earlier = self.values.get(search.operand)
            self.values[search.operand] = combine([earlier, search], True) if earlier else search

    def constants(self) -> dict[RexNode, RexNode]:
        """The expressions that can have only one value, and that value."""
        found: dict[RexNode, RexNode] = {}
        for operand, (_, sarg, type) in self.values.items():
            if sarg.null_as and not sarg.ranges and operand.type.nullable:
                found[operand] = null(operand.type)
            # 0.0 equals -0.0.
            elif not sarg.null_as and sarg.points and operand.type.name not in types.APPROXIMATE:
                value, *others = sarg.points
                if not others and (constant := retyped(RexLiteral(value, type), operand.type)):
                    found[operand] = constant
        return found

    def decide(self, condition: RexNode) -> RexNode:
        """TRUE or FALSE if the facts settle it; else the condition, less what they rule out."""
        if truth := self.truths.get(condition):
            return truth
        search = search_of(condition)
        if search is None:
            return condition
        assert isinstance(condition, RexCall)
        if condition.op in (IS_NULL, IS_NOT_NULL) and search.operand in self.not_null:
            return TRUE if condition.op is IS_NOT_NULL else FALSE
        known = self.values.get(search.operand)
        if known is None or (known.sarg.null_as and search.sarg.null_as is None):
            return condition
        both = combine([known, search], True)
        if not both.sarg.ranges and not both.sarg.null_as:
            return FALSE
        missed = combine([known, search._replace(sarg=~search.sarg)], True).sarg
        if not missed.ranges and not missed.null_as:
            return TRUE
        if search.sarg.points and not both.sarg.null_as:
            return condition_of(both._replace(sarg=Sarg(both.sarg.ranges, search.sarg.null_as)))
        return condition
