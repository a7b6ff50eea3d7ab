"""Evaluating a correlated plan for all outer rows at once.

After Neumann and Kemper, "Unnesting Arbitrary Queries". What reads the outer row is lifted up
through the plan, to become the condition of an ordinary join. Where it can be lifted no further,
the plan is joined to the *domain*: the distinct values of the outer fields that it reads.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from planner.conditions import swapped
from planner.correlation import fields_read, free_accesses, outer_accesses, rebinder
from planner.nodes import (
    Aggregate,
    AsofJoin,
    Calc,
    Correlate,
    Filter,
    Join,
    Project,
    RelNode,
    Sample,
    SetOp,
    Sort,
    fields_of,
)
from planner.nodes.joins import keeps_right
from planner.rewriting.layers import computing
from planner.rewriting.ordering import limit_by_numbering
from rex import types
from rex.calls import (
    aggregate_call,
    and_,
    call,
    conjuncts,
    equals,
    is_call,
    is_true,
    or_,
    predicate,
)
from rex.casts import cast_exactly, explicit_operands
from rex.fields import field_set, ordinals, positions, rewriter, shift, substitute
from rex.functions.aggregates import COUNT, GROUPING, LITERAL_AGG
from rex.functions.comparison import EQUALS, IS_NOT_DISTINCT_FROM
from rex.literals import literal
from rex.nodes import (
    CORRELATED,
    FALLIBLE,
    TRUE,
    VOLATILE,
    WINDOW,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    RexOver,
    can_fail,
    fresh_serial,
)
from rex.signed_zeros import tells_zeros_apart
from rex.simplify import Simplifier
from rex.traversal import postorder

#: The operators that can be lifted. Any other runs once for each row of the domain.
LIFTABLE = Filter | Project | Calc | Aggregate | Sort | Sample | Join | AsofJoin | SetOp
_MAX_COLUMN_SIZE = 200


class Lifted(NamedTuple):
    """A correlated plan, as an uncorrelated one and what is left to do for each outer row.

    That is: take the rows of `rel` whose `bound` fields are not distinct from the outer row's,
    keep those that pass `pending`, and compute `columns`. Both may read the outer row.
    """

    rel: RelNode
    columns: Sequence[RexNode]
    pending: Sequence[RexNode] = ()
    #: For a field of the outer row, the field of `rel` that the domain gave it.
    bound: Mapping[int, RexNode] = {}

    def shifted(self, by: int) -> Lifted:
        """With its expressions as the right side of a join sees them."""
        columns, pending = ([shift(x, by) for x in part] for part in (self.columns, self.pending))
        return Lifted(self.rel, columns, pending, {f: shift(x, by) for f, x in self.bound.items()})

    def over(self, rel: RelNode, columns: Sequence[RexNode], first_key: int) -> Lifted:
        """A keyed plan, moved to an operator above it that has the keys from `first_key` on."""
        moved = self._replace(columns=()).shifted(first_key - len(self.columns))
        return Lifted(rel, columns, moved.pending, moved.bound)


def same(a: RexNode, b: RexNode) -> RexNode:
    """`a IS NOT DISTINCT FROM b`, in its plainest form."""
    return predicate(IS_NOT_DISTINCT_FROM if a.type.nullable and b.type.nullable else EQUALS, a, b)


def domain(rel: RelNode, fields: int) -> RelNode:
    """The distinct values of a set of fields."""
    return Aggregate(rel, tuple(ordinals(fields)))


def signed_fields(rel: RelNode, fields: int, reader: RelNode) -> list[int]:
    """Those in which `reader` may tell 0.0 from -0.0. In a domain, the two are one value."""
    floats = [f for f in ordinals(fields) if rel.row_type.types[f].name in types.APPROXIMATE]
    exprs = (x for part in (reader.walk(True) if floats else ()) for x in part.expressions)
    return floats if any(map(tells_zeros_apart, exprs)) else []


class Decorrelator:
    """Lifts the plans that see the rows of `outer` through `variable`."""

    def __init__(self, outer: RelNode, variable: int) -> None:
        self.outer, self.variable = outer, variable
        self._lifted: dict[RelNode, Lifted] = {}

    def reads(self, exprs: Iterable[RexNode]) -> int:
        """The set of outer fields that `exprs` read."""
        return fields_read(self.variable, outer_accesses(x for x in exprs if x.flags & CORRELATED))

    def needs(self, rel: RelNode) -> int:
        """The set of outer fields that a plan reads."""
        return fields_read(self.variable, free_accesses(rel))

    def resolve(
        self, exprs: Iterable[RexNode], fields: Mapping[int, RexNode] | Sequence[RexNode]
    ) -> list[RexNode]:
        """`exprs`, reading `fields` where they read the outer row."""
        return list(map(rebinder(self.variable, lambda x: fields[x.index]).expression, exprs))

    def matches(
        self, lifted: Lifted, fields: Mapping[int, RexNode] | Sequence[RexNode]
    ) -> list[RexNode]:
        """The conditions under which a row of `lifted` belongs to the outer row in `fields`."""
        bound = [same(fields[field], column) for field, column in lifted.bound.items()]
        return bound + self.resolve(lifted.pending, fields)

    def correlated_parts(self, plan: RelNode) -> list[RelNode]:
        """The operators that depend on the outer row, inputs first, down to any not liftable."""

        def parts(rels: Iterable[RelNode]) -> list[RelNode]:
            return [rel for rel in rels if rel not in self._lifted and self.needs(rel)]

        return postorder(
            parts([plan]), lambda r: parts(r.inputs if isinstance(r, LIFTABLE) else ())
        )

    def lift(self, plan: RelNode) -> Lifted:
        for rel in self.correlated_parts(plan):
            self._lifted[rel] = self._lift(rel)
        return self._lifted.get(plan) or Lifted(plan, fields_of(plan))

    def bind(self, lifted: Lifted, fields: int = 0) -> Lifted:
        """An equal plan with nothing pending, whose columns read only its own rows.

        The outer `fields` are bound too.
        """
        rel, columns, pending, bound = lifted
        fields |= self.reads([*columns, *pending]) | field_set(bound)
        if fields != field_set(bound):
            values = self._domain(fields).shifted(rel.width)
            rel, bound = Join(rel, values.rel, TRUE), values.bound
            pending = self.matches(lifted, bound)
        if pending:
            rel = Filter(rel, and_(self.resolve(pending, bound)))
        return Lifted(rel, self.resolve(columns, bound), (), bound)

    def keyed(self, lifted: Lifted) -> Lifted:
        """An equal plan whose first fields are its columns, and whose others are *keys*.

        An outer row gets all the rows with some one value of the keys, or none. So an operator
        that works on each such group alone works for every outer row. Equalities with the outer
        row give keys with no domain, but also groups that no outer row has, and for which
        nothing may fail.
        """
        sides = [self._key_sides(term, i == 0) for i, term in enumerate(lifted.pending)]
        if None in sides or self.reads(lifted.columns) or (sides and can_fail(lifted.columns)):
            lifted, sides = self.bind(lifted), []
        exprs = list(lifted.columns)

        def key(expr: RexNode) -> RexNode:
            exprs.append(expr)
            return RexInputRef(len(exprs) - 1, expr.type)

        pending = [
            term.with_operands((key(pair[0]), pair[1])) if pair else term
            for term, pair in zip(lifted.pending, sides, strict=True)
        ]
        bound = {field: key(column) for field, column in lifted.bound.items()}
        rel = computing(lifted.rel, exprs)
        return Lifted(rel, fields_of(rel)[: len(lifted.columns)], pending, bound)

    def paddable(self, lifted: Lifted) -> Lifted:
        """An equal plan whose columns are fields, and so are NULL where an outer join pads it."""
        is_plain = all(isinstance(column, RexInputRef) for column in lifted.columns)
        return lifted if is_plain else self.keyed(lifted)

    def _key_sides(self, term: RexNode, is_first: bool) -> tuple[RexNode, ...] | None:
        """The inner and outer sides of an equality; or none, if only the outer row matters."""
        if term.flags & VOLATILE or (term.flags & FALLIBLE and not is_first):
            return None
        if not term.refs:
            return ()
        if is_call(term, EQUALS, IS_NOT_DISTINCT_FROM):
            operands = explicit_operands(term)
            for inner, outer in (operands, operands[::-1]):
                if not outer.refs and not self.reads([inner]):
                    return inner, outer
        return None

    def _lift(self, rel: RelNode) -> Lifted:
        match rel:
            case Filter(source, condition):
                return self._filter(self.lift(source), condition)
            case Project(source, exprs):
                return self._project(self.lift(source), exprs)
            case Calc(source, exprs, _, condition):
                return self._project(self._filter(self.lift(source), condition), exprs)
            case Aggregate() if () in rel.grouping_sets:
                return self._aggregate_with_total(rel)
            case Aggregate(source):
                return self.grouped(rel, self.keyed(self.lift(source)))
            case Sort(source):
                return self.lift(limit_by_numbering(rel) if rel.expressions else source)
            case Sample(source):
                lifted = self.lift(source)
                return lifted._replace(rel=rel.with_inputs([lifted.rel]))
            case Join(kind="inner"):
                return self._inner_join(rel)
            case Join(kind="right"):
                return self._right_join(rel)
            case Join(kind="full") | AsofJoin():
                return self._join_in_domain(rel)
            case Join():
                return self._left_join(rel)
            case SetOp(operands):
                inputs = [self._in_domain(operand, self.needs(rel)) for operand in operands]
                combined = rel.with_inputs(input.rel for input in inputs)
                return inputs[0].over(combined, fields_of(combined)[: rel.width], rel.width)
        return self._for_each_value(rel)

    def _domain(self, fields: int) -> Lifted:
        values = domain(self.outer, fields)
        return Lifted(values, (), (), dict(zip(ordinals(fields), fields_of(values), strict=True)))

    def _in_domain(self, rel: RelNode, fields: int) -> Lifted:
        """Keyed by just these outer fields, in order."""
        lifted = self.bind(self.lift(rel), fields)
        return self.keyed(lifted._replace(bound=dict(sorted(lifted.bound.items()))))

    def _filter(self, lifted: Lifted, condition: RexNode) -> Lifted:
        condition = Simplifier(fold=True).simplify(substitute(condition, lifted.columns), False)
        local, pending = list[RexNode](), list(lifted.pending)
        for term in conjuncts(condition):
            must_wait = self.reads([term]) or (pending and term.flags & (FALLIBLE | VOLATILE))
            (pending if must_wait else local).append(term)
        rel = Filter(lifted.rel, and_(local)) if local else lifted.rel
        return lifted._replace(rel=rel, pending=pending)

    def _project(self, lifted: Lifted, exprs: Sequence[RexNode]) -> Lifted:
        if not any(expr.flags & WINDOW for expr in exprs):
            columns = [substitute(expr, lifted.columns) for expr in exprs]
            lifted = lifted._replace(columns=columns)
            must_not_copy = any(x.flags & VOLATILE or x.size > _MAX_COLUMN_SIZE for x in columns)
            return self.keyed(lifted) if must_not_copy else lifted
        if self.reads(exprs) or can_fail(exprs):
            lifted = self.bind(lifted, self.reads(exprs))
        lifted = self.keyed(lifted)
        keys = fields_of(lifted.rel)[len(lifted.columns) :]
        partitioned = rewriter(
            lambda x: x.replace(partition=(*keys, *x.partition)) if isinstance(x, RexOver) else None
        )
        rel = computing(lifted.rel, [*map(partitioned, self.resolve(exprs, lifted.bound)), *keys])
        return lifted.over(rel, fields_of(rel)[: len(exprs)], len(exprs))

    def grouped(self, rel: Aggregate, keyed: Lifted) -> Lifted:
        """`rel` over each group of a keyed input. An outer row with no such group gets no row."""
        keys = tuple(range(len(keyed.columns), keyed.rel.width))
        sets = rel.sets and tuple(members + keys for members in rel.sets)
        result = rel.replace(input=keyed.rel, keys=rel.keys + keys, sets=sets)
        refs, first = fields_of(result), len(rel.keys)
        return keyed.over(result, refs[:first] + refs[first + len(keys) :], first)

    def _aggregate_with_total(self, rel: Aggregate) -> Lifted:
        """Grouping by nothing gives a row even from no rows: COUNT must be 0, not missing.

        So each value of the domain gets at least a padded row, which the calls do not count.
        """
        lifted = self.lift(rel.input)
        marked = self.keyed(lifted._replace(columns=[*lifted.columns, TRUE]))
        values = self._domain(self.needs(rel))
        inner = marked.shifted(values.rel.width)
        padded = Join(values.rel, marked.rel, and_(self.matches(inner, values.bound)), "left")
        *columns, mark = (substitute(x, fields_of(padded)) for x in inner.columns)
        filters = dict.fromkeys([TRUE, *(each.filter or TRUE for each in rel.calls)])
        tests = [is_true(and_([mark, substitute(test, columns)])) for test in filters]
        source = self.keyed(Lifted(padded, [*columns, *tests], (), values.bound))
        counts = dict(zip(filters, source.columns[len(columns) :], strict=True))
        calls = []
        for each in rel.calls:
            moved = each.with_operands(tuple(substitute(x, source.columns) for x in each.operands))
            sees_rows = each.function not in (GROUPING, LITERAL_AGG)
            calls.append(moved.replace(filter=counts[each.filter or TRUE]) if sees_rows else moved)
        if rel.keys:
            calls.append(aggregate_call(COUNT, filter=counts[TRUE]))
            calls += [aggregate_call(GROUPING, source.columns[key]) for key in rel.keys]
        names = (*rel.names, *[None] * (len(calls) - len(rel.calls)))
        result = self.grouped(
            Aggregate(source.rel, rel.keys, tuple(calls), names, rel.sets), source
        )
        if rel.keys:  # The padded row makes a group in the other grouping sets too.
            count, *left_out = result.columns[rel.width :]
            is_total = and_(equals(bit, literal(1)) for bit in left_out)
            real = Filter(result.rel, or_([call(">", count, literal(0)), is_total]))
            return result._replace(rel=real, columns=result.columns[: rel.width])
        return result

    def _inner_join(self, rel: Join) -> Lifted:
        left = self.lift(rel.left)
        right = self.lift(rel.right).shifted(left.rel.width)
        agree = and_(same(left.bound[f], x) for f, x in right.bound.items() if f in left.bound)
        pairs = Lifted(
            Join(left.rel, right.rel, agree),
            [*left.columns, *right.columns],
            [*left.pending, *right.pending],
            {**right.bound, **left.bound},
        )
        return self._filter(pairs, rel.condition)

    def _right_join(self, rel: Join) -> Lifted:
        join, places = swapped(rel)
        lifted = self._left_join(join)
        return lifted._replace(columns=[lifted.columns[place] for place in places])

    def _left_join(self, rel: Join) -> Lifted:
        """A join that decides for each left row alone, so the left's conditions can wait."""
        left, right = self.lift(rel.left), self.lift(rel.right)
        right = self.paddable(right) if rel.kind == "left" else right
        seen = [left.columns[i] for i in ordinals(rel.condition.refs) if i < rel.left.width]
        fields = self.needs(rel.right) | self.reads([rel.condition, *seen])
        if fields or can_fail([rel.condition, *seen, *right.columns]):
            left = self.bind(left, fields)
        right = right.shifted(left.rel.width)
        condition = substitute(rel.condition, [*left.columns, *right.columns])
        matches = self.matches(right, left.bound)
        terms = [*(map(definite, matches) if rel.kind == "left_mark" else matches)]
        terms += self.resolve([condition], left.bound)
        joined = Join(left.rel, right.rel, and_(terms), rel.kind)
        refs = fields_of(joined)
        added = [substitute(x, refs) for x in right.columns] if keeps_right(rel.kind) else []
        added += refs[-1:] if rel.kind == "left_mark" else ()
        return left._replace(rel=joined, columns=[*left.columns, *added])

    def _join_in_domain(self, rel: Join | AsofJoin) -> Lifted:
        """A join that must see all the rows that each side has for an outer row, and no others."""
        left, keyed = (self._in_domain(input, self.needs(rel)) for input in rel.inputs)
        right = keyed.shifted(left.rel.width)
        columns = [*left.columns, *right.columns]
        on, *match = self.resolve((substitute(x, columns) for x in rel.expressions), left.bound)
        on = and_([*self.matches(right, left.bound), on])
        joined = type(rel)(left.rel, right.rel, on, *match, kind=rel.kind)  # type: ignore[arg-type, misc]
        refs = fields_of(joined)
        result = Lifted(joined, [substitute(x, refs) for x in columns], (), left.bound)
        if rel.kind != "full":
            return result
        either = {
            f: cast_exactly(substitute(call("COALESCE", x, right.bound[f]), refs), x.type)
            for f, x in left.bound.items()
        }
        return self.keyed(result._replace(bound=either))

    def _for_each_value(self, rel: RelNode) -> Lifted:
        values = self._domain(self.needs(rel))
        row = RexCorrelVariable(fresh_serial(), values.rel.row_type)
        places = positions(values.bound)
        moved = rebinder(self.variable, lambda x: RexFieldAccess(row, places[x.index])).plan(rel)
        joined = Correlate(values.rel, moved, row.id, "inner", tuple(places.values()))
        return values._replace(rel=joined, columns=fields_of(joined)[len(places) :])


def definite(term: RexNode) -> RexNode:
    """For a mark join, where a row that is not the outer row's must give FALSE, not UNKNOWN."""
    return is_true(term) if term.type.nullable else term
