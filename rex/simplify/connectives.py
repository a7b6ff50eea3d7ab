"""Simplifying AND and OR, whose terms are simple already.

Terms are evaluated in order, and an earlier one may guard a later one that can fail. So a term
moves to a later place, or gives way to a later one, only when nothing can fail.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from rex.calls import and_, flatten, is_call, is_not_null, is_null, or_
from rex.functions.comparison import NEGATED, REVERSED
from rex.functions.logic import AND, IS_NOT_NULL, IS_NULL, NOT, OR
from rex.functions.table import Operator
from rex.nodes import FALLIBLE, FALSE, TRUE, UNKNOWN, VOLATILE, RexCall, RexNode, can_fail
from rex.sarg import Sarg
from rex.search import Search, combine, condition_of, search_of
from rex.simplify.facts import Facts
from rex.simplify.nulls import null_rejected

_MAX_TERMS = 16


def simplify_connective(op: Operator, terms: list[RexNode], unknown_as: bool | None) -> RexNode:
    connect = and_ if op is AND else or_
    terms = list(dict.fromkeys(flatten(op, terms)))
    if len(terms) > 1:
        is_safe = not can_fail(terms)
        terms = _merge_searches(op, _without_mirrors(terms), unknown_as)
        terms = _cancel_opposites(op, terms, unknown_as)
        present = {term.op for term in terms if isinstance(term, RexCall)}
        if (OR if op is AND else AND) in present:
            terms = _absorb(op, terms, is_safe)
            may_narrow = op is OR or unknown_as is False
            if may_narrow and (narrowed := _given_earlier(op, terms, unknown_as)) != terms:
                return simplify_connective(op, narrowed, unknown_as)
        if op is AND and present & {IS_NULL, IS_NOT_NULL, NOT}:
            if unknown_as is False:
                terms = _settle_null_tests(terms, is_safe)
            if is_safe:
                terms.sort(key=lambda term: _place_in_and(term, unknown_as))
    return connect(terms)


def _without_mirrors(terms: list[RexNode]) -> list[RexNode]:
    """`b > a` repeats `a < b`."""
    kept: dict[object, RexNode] = {}
    for term in terms:
        if not isinstance(term, RexCall) or term.op not in REVERSED:
            kept[term] = term
        elif (REVERSED[term.op], term.operands[::-1]) not in kept:
            kept[term.op, term.operands] = term
    return list(kept.values())


def _place_in_and(term: RexNode, unknown_as: bool | None) -> int:
    return 2 if is_call(term, NOT) else is_call(term, IS_NOT_NULL) and unknown_as is False


def null_tests_first(options: Sequence[RexNode]) -> Sequence[RexNode]:
    if can_fail(options):
        return options
    return sorted(options, key=lambda option: not is_call(option, IS_NULL))


def _given_earlier(op: Operator, terms: list[RexNode], unknown_as: bool | None) -> list[RexNode]:
    """`x = 0 OR (x <> 0 AND y)` is `x = 0 OR y`: a term matters only if no earlier one decides."""
    inner = OR if op is AND else AND
    if len(terms) > _MAX_TERMS or not any(is_call(term, inner) for term in terms[1:]):
        return terms
    facts, narrowed = Facts(()), []
    for term in terms:
        # AND goes on after an UNKNOWN, so a guard in a later term is still needed.
        if facts.values and is_call(term, inner) and (op is OR or not term.flags & FALLIBLE):
            parts = list(map(facts.decide, term.operands))
            if tuple(parts) != term.operands:
                term = simplify_connective(inner, parts, unknown_as)
        narrowed.append(term)
        if not term.flags & VOLATILE and (search := search_of(term)):
            # After an option that was UNKNOWN, the operand may still be NULL.
            if op is AND:
                facts.learn(term)
            elif not term.type.nullable:
                facts.learn(condition_of(search._replace(sarg=~search.sarg)))
    return narrowed


def plainest(search: Search, unknown_as: bool | None) -> RexNode:
    """The condition for a search, where UNKNOWN may be replaced by `unknown_as`."""
    sarg = search.sarg
    if unknown_as is not None and sarg.null_as in (None, unknown_as):
        is_constant = sarg.is_all or not sarg.ranges
        search = search._replace(sarg=Sarg(sarg.ranges, unknown_as if is_constant else None))
    return condition_of(search)


def _merge_searches(op: Operator, terms: list[RexNode], unknown_as: bool | None) -> list[RexNode]:
    """`x > 1 AND x < 5` is one search on `x`, in the place of its first term."""
    if len({term.refs for term in terms}) == len(terms):
        return terms
    groups: defaultdict[RexNode, dict[RexNode, Search]] = defaultdict(dict)
    for term in terms:
        if not term.flags & VOLATILE and (search := search_of(term)):
            groups[search.operand][term] = search
    merged: dict[RexNode, RexNode] = {}
    for group in groups.values():
        if len(group) > 1:
            first, *rest = group
            merged[first] = plainest(combine(list(group.values()), op is AND), unknown_as)
            merged.update(dict.fromkeys(rest, TRUE if op is AND else FALSE))
    return [merged.get(term, term) for term in terms] if merged else terms


def _cancel_opposites(op: Operator, terms: list[RexNode], unknown_as: bool | None) -> list[RexNode]:
    """`x AND NOT x` is FALSE, unless `x` is UNKNOWN."""
    calls = {(term.op, term.operands): term for term in terms if isinstance(term, RexCall)}
    present = set(terms)
    for (call_op, operands), term in calls.items():
        if call_op is NOT:
            other = operands[0] if operands[0] in present else None
        else:
            other = calls.get((NEGATED.get(call_op, NOT), operands)) if call_op in NEGATED else None
        if other is None or term.flags & VOLATILE:
            continue
        if not term.type.nullable or unknown_as is (op is OR):
            return [TRUE if op is OR else FALSE]
        if call_op is NOT and unknown_as is None:
            test = is_not_null(other) if op is OR else is_null(other)
            return [test if x is other else UNKNOWN if x is term else x for x in terms]
    return terms


def _absorb(op: Operator, terms: list[RexNode], is_safe: bool) -> list[RexNode]:
    """`a AND (a OR b)` is `a`."""
    inner = OR if op is AND else AND
    places = {term: place for place, term in enumerate(terms) if not term.flags & VOLATILE}
    return [
        term
        for place, term in enumerate(terms)
        if not is_call(term, inner)
        or not any(x in places and (is_safe or places[x] < place) for x in term.operands)
    ]


def _settle_null_tests(terms: list[RexNode], is_safe: bool) -> list[RexNode]:
    """Beside `x > y`, `x IS NOT NULL` adds nothing and `x IS NULL` cannot hold."""
    tests: dict[RexNode, RexNode] = {
        term: term.operands[0] for term in terms if is_call(term, IS_NULL, IS_NOT_NULL)
    }
    if not tests:
        return terms
    proof: dict[RexNode, int] = {}
    for place, term in enumerate(terms):
        if term not in tests and not term.flags & VOLATILE:
            proof = dict.fromkeys(null_rejected(term), place) | proof
    if any(operand in proof and is_call(test, IS_NULL) for test, operand in tests.items()):
        return [FALSE]
    return [
        term
        for place, term in enumerate(terms)
        if not (tests.get(term) in proof and (is_safe or proof[tests[term]] < place))
    ]
