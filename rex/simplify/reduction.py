"""Constant reduction: a slower and more thorough simplification, for rules that ask for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rex.calls import is_call
from rex.casts import cast_exactly
from rex.compiler import evaluate
from rex.errors import DataError
from rex.fields import rewriter
from rex.functions.comparison import EQUALS
from rex.functions.logic import AND, CASE, COALESCE, OR, case_values
from rex.functions.nested import MAKE_ARRAY, MAKE_MAP, MAKE_ROW
from rex.literals import null
from rex.nodes import FALLIBLE, SUB_QUERY, VOLATILE, WINDOW, RexCall, RexLiteral, RexNode
from rex.search import search_of
from rex.simplify.facts import Facts
from rex.simplify.identities import UnknownAs, with_case_values
from rex.simplify.simplifier import Simplifier
from rex.types import RelDataType

_MAX_SIZE = 200


class Reducer:
    """Reduces expressions for rows on which the `known` conditions are TRUE.

    Beyond what a `Simplifier` does, it puts in the values that those conditions fix, computes
    collections, and moves a test of a CASE into its arms.
    """

    def __init__(self, known: Sequence[RexNode] = ()) -> None:
        searches = [term for term in known if search_of(term)]
        self._simplifier = Simplifier(searches, fold=True)
        self._put_in = rewriter(Facts(searches).constants().get)
        self._compute = rewriter(_computed)

    def reduce(self, expr: RexNode, unknown_as: UnknownAs = None) -> RexNode:
        expr = self._compute(self._put_in(_tests_in_arms(expr)))
        return self._simplifier.simplify(expr, unknown_as)

    def reduce_keeping_type(self, expr: RexNode) -> RexNode:
        return cast_exactly(self.reduce(expr), expr.type)


def _computed(expr: RexNode) -> RexNode | None:
    """The value of a call that reads nothing. An error must wait for a row to reach it."""
    if not isinstance(expr, RexCall) or expr.refs or expr.flags & ~FALLIBLE:
        return None
    if expr.op in (MAKE_ARRAY, MAKE_MAP, MAKE_ROW):
        return None
    try:
        return _constant(evaluate(expr), expr.type)
    except DataError:
        return None


def _constant(value: Any, type: RelDataType) -> RexNode | None:
    """An expression for a value, if it has a short one."""
    if value is None:
        return null(type)
    type = type.with_nullable(False)
    if not type.types:
        return RexLiteral(value, type) if type.name != "ANY" else None
    if type.name not in ("ARRAY", "MAP", "ROW") or len(value) > _MAX_SIZE:
        return None
    items = [x for entry in value.items() for x in entry] if type.name == "MAP" else value
    parts = [_constant(x, type.types[i % len(type.types)]) for i, x in enumerate(items)]
    operands = tuple(filter(None, parts))
    op = {"ARRAY": MAKE_ARRAY, "MAP": MAKE_MAP, "ROW": MAKE_ROW}[type.name]
    return RexCall(op, operands, type) if len(operands) == len(parts) else None


def _tests_in_arms(expr: RexNode) -> RexNode:
    if expr.size > _MAX_SIZE or not expr.operands:
        return expr
    operands = tuple(map(_tests_in_arms, expr.operands))
    return _in_arms(expr if operands == expr.operands else expr.with_operands(operands))


def _in_arms(test: RexNode) -> RexNode:
    """`CASE WHEN p THEN 1 ELSE 2 END = 1` is `CASE WHEN p THEN 1 = 1 ELSE 2 = 1 END`."""
    cases = [x for x in test.operands if is_call(x, CASE)]
    if not isinstance(test, RexCall) or test.type.name != "BOOLEAN" or len(cases) != 1:
        return test
    if test.op in (AND, OR, CASE, COALESCE) or test.flags & (VOLATILE | SUB_QUERY | WINDOW):
        return test
    (case,) = cases
    if test.op is EQUALS and all(x.refs for x in test.operands):
        a, b = test.operands
        if not a.refs & b.refs:  # It may be the key of a join.
            return test
    # An arm of another type would be compared as that type.
    if not all(x.type.is_like(case.type) for x in case_values(case.operands)):
        return test

    def tested(value: RexNode) -> RexNode:
        return _in_arms(test.with_operands(tuple(value if x is case else x for x in test.operands)))

    return with_case_values(case, tested)
