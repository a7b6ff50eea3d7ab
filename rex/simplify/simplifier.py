"""The simplifier's walk, and the rewrites that pass its view of UNKNOWN down to operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rex import types
from rex.calls import and_, is_call, is_true, not_, or_, predicate
from rex.casts import cast, cast_exactly
from rex.compiler import evaluate
from rex.errors import DataError
from rex.functions.arithmetic import MINUS, NEGATE, PLUS, TIMES
from rex.functions.comparison import (
    COMPARISONS,
    NEGATED,
    SEARCH,
)
from rex.functions.logic import (
    AND,
    CASE,
    COALESCE,
    IS_FALSE,
    IS_NOT_NULL,
    IS_NOT_TRUE,
    IS_NULL,
    IS_TRUE,
    NOT,
    OR,
    TESTS,
    case_values,
)
from rex.functions.table import Operator
from rex.literals import null
from rex.nodes import (
    FALLIBLE,
    FALSE,
    SUB_QUERY,
    TRUE,
    UNKNOWN,
    VOLATILE,
    RexCall,
    RexInputRef,
    RexLiteral,
    RexNode,
)
from rex.search import search_of
from rex.simplify.connectives import null_tests_first, plainest, simplify_connective
from rex.simplify.facts import Facts
from rex.simplify.identities import REWRITES, UnknownAs, with_case_values
from rex.simplify.nulls import strict_operands

# Logic is pushed through a call only up to this depth, which bounds the recursion.
_PUSH_DEPTH = 24
_COPY_SIZE = 60
_ORDERINGS = frozenset(COMPARISONS.values())


class Simplifier:
    """Simplifies expressions for rows on which the `known` conditions are TRUE.

    With `fold`, a call on constants is evaluated, unless that fails. The result may have a
    narrower type than the expression: NOT NULL where that was nullable.
    """

    def __init__(self, known: Sequence[RexNode] = (), fold: bool = False) -> None:
        self._facts = Facts(known) if known else None
        self._fold = fold
        self._done: dict[tuple[RexNode, UnknownAs], RexNode] = {}

    def simplify(self, expr: RexNode, unknown_as: UnknownAs = None) -> RexNode:
        if not expr.operands and expr.type.name != "BOOLEAN":
            return expr
        if not self._facts and _MARKS[self._fold, unknown_as] in expr.__dict__:
            return expr
        for part in expr.deep_parts():
            self._visit(part, None)
        return self._visit(expr, unknown_as)

    def simplify_keeping_type(self, expr: RexNode) -> RexNode:
        simple = self.simplify(expr)
        return simple if simple.type is expr.type else cast_exactly(simple, expr.type)

    def _visit(self, expr: RexNode, unknown_as: UnknownAs) -> RexNode:
        if not self._facts and (_is_plain(expr) if expr.operands else unknown_as is None):
            return expr
        # Without facts, being simple is a property of the node, and worth remembering there.
        mark = None if self._facts else _MARKS[self._fold, unknown_as]
        if mark in expr.__dict__:
            return expr
        key = expr, unknown_as
        result = self._done.get(key)
        if result is None:
            result = self._rewrite(expr, unknown_as)
            if result.type.name == "BOOLEAN":
                if result is UNKNOWN and unknown_as is not None:
                    result = TRUE if unknown_as else FALSE
                elif self._facts:
                    result = self._facts.decide(result)
            self._done[key] = result
            if mark and result is expr:
                expr.__dict__[mark] = True
        return result

    def _part(self, operand: RexNode, unknown_as: UnknownAs) -> RexNode:
        return self._visit(operand, unknown_as if operand.depth <= _PUSH_DEPTH else None)

    def _rewrite(self, expr: RexNode, unknown_as: UnknownAs) -> RexNode:
        if isinstance(expr, RexCall) and (logic := _LOGIC.get(expr.op)):
            return logic(self, expr, unknown_as)
        operands = tuple([self._visit(operand, None) for operand in expr.operands])
        if operands != expr.operands:
            expr = expr.with_operands(operands)
        if not isinstance(expr, RexCall):
            return expr
        constants = [x for x in operands if isinstance(x, RexLiteral)]
        # A function of constants alone is left for `fold`.
        is_open = self._fold or expr.op in REWRITES or len(constants) < len(operands)
        if is_open and any(x.value is None and x in strict_operands(expr) for x in constants):
            return null(expr.type)
        is_test = expr.type.name == "BOOLEAN" and expr.op in REWRITES
        if len(constants) == len(operands) and (self._fold or is_test):
            expr = folded(expr)
        if isinstance(expr, RexCall):
            rule = REWRITES.get(expr.op) or REWRITES.get(expr.op.name)
            if rule and (simpler := rule(expr, unknown_as)) and simpler is not expr:
                return self._part(simpler, unknown_as)
        return expr

    def _connective(self, call: RexCall, unknown_as: UnknownAs) -> RexNode:
        written = null_tests_first(call.operands) if call.op is OR else call.operands
        terms = [self._part(term, unknown_as) for term in written]
        return simplify_connective(call.op, terms, unknown_as)

    def _not(self, call: RexCall, unknown_as: UnknownAs) -> RexNode:
        if is_call(case := call.operands[0], CASE) and case.depth <= _PUSH_DEPTH:
            return self._part(with_case_values(case, lambda x: not_(_boolean(x))), unknown_as)
        operand = self._part(call.operands[0], None if unknown_as is None else not unknown_as)
        if isinstance(operand, RexLiteral):
            return UNKNOWN if operand.value is None else FALSE if operand.value else TRUE
        if not isinstance(operand, RexCall):
            return not_(operand)
        op, parts = operand.op, operand.operands
        if op is NOT:
            return parts[0]
        if op in NEGATED:
            return self._part(predicate(NEGATED[op], *parts), unknown_as)
        if op is SEARCH and (search := search_of(operand)):
            return plainest(search._replace(sarg=~search.sarg), unknown_as)
        if operand.depth <= _PUSH_DEPTH and op in (AND, OR):
            return self._part((or_ if op is AND else and_)(map(not_, parts)), unknown_as)
        return not_(operand)

    def _truth_test(self, call: RexCall, unknown_as: UnknownAs) -> RexNode:
        value, negated = TESTS[call.op]
        operand = self._part(call.operands[0], not value)
        if is_call(operand, NOT):
            operand, value = operand.operands[0], not value
        if not operand.type.nullable or unknown_as is negated:
            return self._part(operand if value != negated else not_(operand), unknown_as)
        test = IS_TRUE if value else IS_FALSE
        return predicate(NEGATED[test] if negated else test, operand)

    def _null_test(self, call: RexCall, unknown_as: UnknownAs) -> RexNode:
        operand = self._visit(call.operands[0], None)
        wants_null = call.op is IS_NULL
        if isinstance(operand, RexLiteral):
            return TRUE if (operand.value is None) == wants_null else FALSE
        may_raise = _may_raise(operand)
        if not operand.type.nullable and not may_raise:
            return FALSE if wants_null else TRUE
        is_strict = isinstance(operand, RexCall) and operand.op.nulls == "strict"
        if is_strict and not may_raise and operand.depth <= _PUSH_DEPTH:
            tests = (predicate(call.op, part) for part in operand.operands)
            return self._part(or_(tests) if wants_null else and_(tests), unknown_as)
        return predicate(call.op, operand)

    def _case(self, call: RexCall, unknown_as: UnknownAs) -> RexNode:
        values = [self._part(value, unknown_as) for value in case_values(call.operands)]
        arms: list[tuple[list[RexNode], RexNode]] = []
        otherwise = values[-1]
        for written, value in zip(call.operands[:-1:2], values, strict=False):
            when = self._part(written, False)
            if when is TRUE:
                otherwise = value
                break
            if when is not FALSE and arms and arms[-1][1] is value:
                arms[-1][0].append(when)
            elif when is not FALSE:
                arms.append(([when], value))
        if arms and arms[-1][1] is otherwise:
            arms.pop()
        if not arms:
            return self._part(cast(otherwise, call.type), unknown_as)
        pairs = [(simplify_connective(OR, whens, False), value) for whens, value in arms]
        result = call.with_operands((*(x for pair in pairs for x in pair), otherwise))
        if call.type.name == "BOOLEAN" and _may_copy(result):
            return self._part(_as_logic(pairs, otherwise), unknown_as)
        return result

    def _coalesce(self, call: RexCall, _: UnknownAs) -> RexNode:
        kept: dict[RexNode, None] = {}
        for operand in call.operands:
            operand = self._visit(operand, None)
            if not (isinstance(operand, RexLiteral) and operand.value is None):
                kept[operand] = None
            # An operand that is only known to have a value would make the type nullable.
            is_known = self._facts and operand in self._facts.not_null and call.type.nullable
            if is_known or not operand.type.nullable:
                break
        if len(kept) > 1:
            return RexCall(COALESCE, tuple(kept), call.type)
        return self._part(cast(next(iter(kept), UNKNOWN), call.type), None)


def _is_plain(expr: RexNode) -> bool:
    """Whether it compares a field with another or with a value, as most conditions do."""
    if expr.size != 3 or not isinstance(expr, RexCall) or expr.op not in _ORDERINGS:
        return False
    a, b = expr.operands
    is_other = isinstance(b, RexInputRef) or (isinstance(b, RexLiteral) and b.value is not None)
    return isinstance(a, RexInputRef) and is_other and a is not b and b.type.name != "BOOLEAN"


def _may_raise(expr: RexNode) -> bool:
    """Whether leaving `expr` unevaluated could hide an error other than an overflow."""
    return any(
        not isinstance(part, RexCall)
        or (part.op not in (PLUS, MINUS, TIMES, NEGATE) and part.op.can_fail(part))
        for part in expr.walk(FALLIBLE)
    )


def _may_copy(expr: RexNode) -> bool:
    return expr.size <= _COPY_SIZE and not expr.flags & (FALLIBLE | VOLATILE | SUB_QUERY)


def _as_logic(arms: Sequence[tuple[RexNode, RexNode]], otherwise: RexNode) -> RexNode:
    """A BOOLEAN CASE as the OR of its arms."""
    options, missed = [], list[RexNode]()
    for when, value in arms:
        options.append(and_([is_true(when), _boolean(value), *missed]))
        missed.append(predicate(IS_NOT_TRUE, when))
    return or_([*options, and_([_boolean(otherwise), *missed])])


def _boolean(expr: RexNode) -> RexNode:
    return cast(expr, types.BOOLEAN)


def folded(call: RexCall) -> RexNode:
    """The value of a call on literals; or the call, if it must wait until the query runs."""
    if call.flags & ~FALLIBLE or call.type.types:
        return call
    try:
        value = evaluate(call)
    except DataError:
        return call
    return RexLiteral(value, call.type.with_nullable(value is None))


# These choose how their operands are simplified.
_LOGIC: dict[Operator, Callable[[Simplifier, RexCall, UnknownAs], RexNode]] = {
    **dict.fromkeys(TESTS, Simplifier._truth_test),
    **dict.fromkeys((IS_NULL, IS_NOT_NULL), Simplifier._null_test),
    **dict.fromkeys((AND, OR), Simplifier._connective),
    NOT: Simplifier._not,
    CASE: Simplifier._case,
    COALESCE: Simplifier._coalesce,
}
_MARKS = {
    (fold, unknown_as): f"is simple: {fold} {unknown_as}"
    for fold in (False, True)
    for unknown_as in (None, False, True)
}


def simplify(expr: RexNode, unknown_as: UnknownAs = None) -> RexNode:
    """A plainer expression with the same value.

    >>> from rex import RexInputRef, call, literal
    >>> x = RexInputRef(0, types.INTEGER)
    >>> simplify(and_([call(">", x, literal(1)), not_(call(">", x, literal(5)))]))
    SEARCH($0, Sarg[(1..5]])
    """
    return Simplifier().simplify(expr, unknown_as)


def simplify_keeping_type(expr: RexNode) -> RexNode:
    return Simplifier().simplify_keeping_type(expr)
