"""What a block's conditions say of its rows: which values are equal, and what else must hold."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from rex import types
from rex.calls import conjuncts, disjuncts, is_call
from rex.functions.aggregates import COUNT, SUM
from rex.functions.comparison import EQUALS, REVERSED
from rex.functions.logic import AND, IS_NOT_NULL, OR
from rex.nodes import RexAggregate, RexCall, RexInputRef, RexNode
from rex.search import Search, combine, search_of
from rex.traversal import postorder

_COMMUTATIVE = ("=", "<>", "+", "*", "AND", "OR")


def equated(term: RexNode) -> tuple[int, int] | None:
    """The two fields that a term equates, if either can stand for the other anywhere."""
    if not is_call(term, EQUALS):
        return None
    a, b = term.operands
    if not (isinstance(a, RexInputRef) and isinstance(b, RexInputRef)):
        return None
    names = {a.type.name, b.type.name}
    # 0.0 equals -0.0, and 1.0 equals 1.00, but they print differently.
    is_same = a.type.with_nullable(True) is b.type.with_nullable(True)
    is_alike = is_same and not a.type.types and not names & types.APPROXIMATE
    return (
        (a.index, b.index) if is_alike or names <= types.INTEGERS or names == {"VARCHAR"} else None
    )


class Knowledge:
    """Gives each expression a number, such that two with one number are equal in every row."""

    def __init__(self, terms: Sequence[RexNode] = ()) -> None:
        self._terms = terms
        #: For each field that is equated to others: all of them, itself included.
        self.classes: dict[int, frozenset[int]] = {}
        for pair in filter(None, map(equated, terms)):
            merged = self.equal_to(pair[0]) | self.equal_to(pair[1])
            self.classes |= dict.fromkeys(merged, merged)
        self._numbers: dict[RexNode, int] = {}
        self._by_shape: dict[Hashable, int] = {}

    def equal_to(self, field: int) -> frozenset[int]:
        return self.classes.get(field) or frozenset([field])

    def number(self, expr: RexNode) -> int:
        known = self._numbers
        if expr not in known:
            for part in postorder([expr], lambda x: () if x in known else x.operands):
                if part not in known:
                    known[part] = self._by_shape.setdefault(self._shape(part), len(self._by_shape))
        return known[expr]

    def _shape(self, expr: RexNode) -> Hashable:
        if isinstance(expr, RexInputRef):
            return min(self.equal_to(expr.index))
        operands = [(self._numbers[x], x.type.name) for x in expr.operands]
        type = expr.type.with_nullable(True)
        if isinstance(expr, RexCall):
            op = expr.op
            if op.name in _COMMUTATIVE:
                operands.sort()
            elif op.name in (">", ">="):
                op, operands = REVERSED[op], operands[::-1]
            return op, type, *operands
        if not isinstance(expr, RexAggregate) or expr.order or expr.distinct_keys:
            return expr
        if expr.function is COUNT and not expr.distinct:
            nullable = [x.type.nullable for x in expr.arguments]
            operands = [x for x, counts in zip(operands, [*nullable, True], strict=False) if counts]
        # A total is the same in any type that holds it.
        kind = None if expr.function is SUM else type
        flags = expr.distinct, expr.filter is None, expr.approximate, expr.ignore_nulls
        return expr.function, kind, flags, *operands

    @cached_property
    def _facts(self) -> set[int]:
        return set(map(self.number, self._terms))

    @cached_property
    def _searches(self) -> dict[int, list[Search]]:
        found: dict[int, list[Search]] = {}
        for search in filter(None, map(search_of, self._terms)):
            found.setdefault(self.number(search.operand), []).append(search)
        return found

    @cached_property
    def _options(self) -> list[list[Knowledge]]:
        """For each OR among the conditions, what each of its sides says."""
        ors = (term for term in self._terms if is_call(term, OR))
        return [[Knowledge(conjuncts(option)) for option in disjuncts(term)] for term in ors]

    def implies(self, term: RexNode) -> bool:
        """Whether `term` is TRUE in every row that passes the conditions."""
        if pair := equated(term):
            return pair[1] in self.classes.get(pair[0], ())
        if self.number(term) in self._facts:
            return True
        if is_call(term, IS_NOT_NULL) and getattr(term.operands[0], "index", -1) in self.classes:
            return True
        if search := search_of(term):
            return self._implies_search(search) or any(
                all(option._implies_search(search) for option in options)
                for options in self._options
            )
        options = disjuncts(term)
        return len(options) > 1 and (
            any(self.implies_all(_terms_of(option)) for option in options)
            or any(self._is_part(own, options) for own in self._terms if is_call(own, OR))
        )

    def implies_all(self, terms: Iterable[RexNode]) -> bool:
        return all(map(self.implies, terms))

    def _is_part(self, own: RexNode, options: Sequence[RexNode]) -> bool:
        return {*map(self.number, disjuncts(own))} <= {*map(self.number, options)}

    def _implies_search(self, wanted: Search) -> bool:
        known = self._searches.get(self.number(wanted.operand))
        if not known:
            return False
        passing = combine(known, all_hold=True)
        outside = combine([passing, wanted._replace(sarg=~wanted.sarg)], all_hold=True)
        return not outside.sarg.ranges and (not passing.sarg.null_as or bool(wanted.sarg.null_as))


def _terms_of(option: RexNode) -> list[RexNode]:
    """Those of a conjunction. One with a further OR is kept whole, which bounds the recursion."""
    terms = conjuncts(option)
    return [option] if is_call(option, AND) and any(is_call(x, OR) for x in terms) else terms
