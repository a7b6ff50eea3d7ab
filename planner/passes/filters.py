"""Moving every condition as far down as it can go, in one walk from the root."""

from __future__ import annotations

from collections import defaultdict

from planner import construct
from planner.conditions import equated_fields
from planner.metadata.predicates import predicates
from planner.nodes import Calc, Filter, Join, Project, RelNode
from planner.recursion import Recursive, run
from planner.rewriting.filtering import (
    NARROWS_LEFT,
    NARROWS_RIGHT,
    Terms,
    factored,
    implied_on,
    into_join,
    strengthened,
    through,
    transferred,
    unpadded,
)
from planner.sharing import Shared
from rex.calls import and_, conjuncts, or_
from rex.casts import cast_exactly
from rex.fields import are_fields, fields_used, first_fields, ordinals, shift
from rex.nodes import CORRELATED, FALLIBLE, FALSE, TRUE, VOLATILE, RexNode
from rex.simplify import Simplifier

# Each Project that a term passes rewrites it. In a very long chain of steps, terms stop at every
# so many levels, which keeps the time linear.
_DEEP, _STRIDE = 200, 16
_MAX_FACTS = 4
_UNSAFE = FALLIBLE | VOLATILE | CORRELATED


def push_filters(plan: RelNode) -> RelNode:
    """Folds constants, pushes filters down, infers more of them, and simplifies outer joins.

    The plan must have no sub-queries.
    """
    return run(_Pusher().push(plan, []))


class _Pusher:
    def __init__(self) -> None:
        self.simplifier = Simplifier(fold=True)
        self.done: dict[RelNode, RelNode] = {}

    def push(self, rel: RelNode, terms: Terms) -> Recursive[RelNode]:
        """The rows of `rel` that pass `terms`."""
        if not rel.inputs or FALSE in terms:
            return self.filtered(rel, terms)
        if not terms and rel in self.done:
            return self.done[rel]
        result: RelNode
        match rel:
            case Filter(source, condition):
                result = yield self.push(source, self.terms(condition) + terms)
            case Calc():
                result = yield self.push(rel.as_project(), terms)
            case Join():
                result = yield self.join(rel, terms)
            case Project() | Shared() if terms and (isinstance(rel, Shared) or _is_stop(rel)):
                result = self.filtered((yield self.push(rel, [])), terms)
            case _:
                result = yield self.other(rel, terms)
        if not terms:
            self.done[rel] = result
        return result

    def other(self, rel: RelNode, terms: Terms) -> Recursive[RelNode]:
        if isinstance(rel, Project) and not are_fields(rel.exprs):
            rel = rel.map_expressions(self.folded)
        below, kept = through(rel, terms) if terms else ([[]] * len(rel.inputs), terms)
        inputs = []
        for input, own in zip(rel.inputs, below, strict=True):
            simple = own and [x for term in own for x in self.terms(term)]
            inputs.append((yield self.push(input, simple)))
        return self.filtered(rel.with_inputs(inputs), kept)

    def join(self, rel: Join, terms: Terms) -> Recursive[RelNode]:
        is_mark = rel.kind == "left_mark"
        own = conjuncts(self.folded(rel.condition)) if is_mark else self.terms(rel.condition)
        kind, lefts, rights, on, above = into_join(rel, own, terms, strengthened(rel, terms))
        width = rel.left.width
        pairs, tests = equated_fields(on, width), on + above if kind == "inner" else on
        if kind in NARROWS_LEFT:
            lefts += _implied(tests, rel.left, 0)
            lefts += transferred([(b, a) for a, b in pairs], rel.right, rights, rel.left)
        left = yield self.push(rel.left, lefts)
        if kind in NARROWS_RIGHT:
            rights += _implied(tests, rel.right, width) + transferred(pairs, left, [], rel.right)
        right = yield self.push(rel.right, rights)
        return self.filtered(Join(left, right, and_(on), kind), above)

    def terms(self, condition: RexNode) -> Terms:
        if condition is TRUE:
            return []
        simple = self.simplifier.simplify(condition, unknown_as=False)
        return [factor for term in conjuncts(simple) for factor in factored(term)]

    def folded(self, expr: RexNode) -> RexNode:
        simple = self.simplifier.simplify(expr) if expr.operands else expr
        return simple if expr.type.admits(simple.type) else cast_exactly(simple, expr.type)

    def filtered(self, rel: RelNode, terms: Terms) -> RelNode:
        if not terms:
            return rel
        fields = fields_used(terms)
        known = [fact for fact in predicates(rel) if not fact.refs & ~fields][-_MAX_FACTS:]
        simplifier = Simplifier(known, fold=True) if known else self.simplifier
        condition = simplifier.simplify(and_(terms), unknown_as=False)
        if condition is TRUE or condition is FALSE:
            return rel if condition is TRUE else construct.empty(rel)
        if isinstance(rel, Filter):
            return Filter(rel.input, and_([rel.condition, condition]))
        return Filter(rel, condition)


def _implied(tests: Terms, side: RelNode, offset: int) -> Terms:
    """What the tests of a join say of one input alone, whose fields start at `offset`."""
    fields = first_fields(side.width) << offset
    implied = [shift(x, -offset) for test in tests for x in implied_on(test, fields)]
    return implied + unpadded(tests, side, offset)


def _is_stop(rel: RelNode) -> bool:
    return rel.depth > _DEEP and rel.depth % _STRIDE < 2


def filter_shared(plan: RelNode) -> RelNode:
    """Makes a shared sub-plan leave out the rows that the filters of all its readers drop."""
    if not plan.holds(Shared):
        return plan
    readers: defaultdict[RelNode, list[RexNode]] = defaultdict(list)
    for rel in plan.walk():
        for input in rel.inputs:
            if isinstance(input, Shared):
                terms = conjuncts(rel.condition) if isinstance(rel, Filter) else []
                readers[input].append(and_(x for x in terms if not x.flags & _UNSAFE))
    wanted = {shared: or_(conditions) for shared, conditions in readers.items()}
    if all(condition is TRUE for condition in wanted.values()):
        return plan
    pusher, done = _Pusher(), dict[RelNode, RelNode]()
    for rel in plan.walk():
        done[rel] = rel.with_inputs([done[input] for input in rel.inputs])
        if isinstance(rel, Shared):
            source, terms = done[rel.input], pusher.terms(wanted[rel])
            fields = ordinals(fields_used(terms))
            terms = [x for t in terms for i in fields for x in implied_on(t, 1 << i)] + terms
            done[rel] = Shared(run(pusher.push(source, terms)) if terms else source)
            pusher.done[done[rel]] = done[rel]
    return done[plan]
