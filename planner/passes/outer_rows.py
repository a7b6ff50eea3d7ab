"""Joining the answers of sub-queries to the rows that ask for them."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.correlation import free_accesses, rebinder
from planner.metadata.bounds import max_rows, min_rows
from planner.metadata.dependencies import determines_row
from planner.nodes import (
    Aggregate,
    Filter,
    Join,
    JoinKind,
    Project,
    RelNode,
    Sort,
    Values,
    fields_of,
    plan_of,
)
from planner.passes.decorrelation import Decorrelator, Lifted, definite, signed_fields
from planner.rewriting.layers import computing
from planner.rewriting.ordering import with_order_fields
from rex import types
from rex.calls import aggregate_call, and_, call, is_call, is_not_null, not_, or_
from rex.casts import cast, explicit_operands
from rex.errors import NotSupportedError
from rex.fields import fields_used, substitute
from rex.functions.aggregates import ANY_VALUE, COUNT, SINGLE, SUM0
from rex.functions.collecting import ELEMENTS, ENTRIES
from rex.functions.comparison import EQUALS, IS_NOT_DISTINCT_FROM
from rex.functions.logic import CASE, COALESCE
from rex.functions.nested import MAKE_ARRAY, MAKE_MAP, MAKE_ROW
from rex.literals import literal, null
from rex.nodes import (
    FALLIBLE,
    LOCAL,
    TRUE,
    VOLATILE,
    WINDOW,
    RexAggregate,
    RexCall,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexLiteral,
    RexNode,
    RexSubQuery,
    can_fail,
    fresh_serial,
)


class OuterRows:
    """The input of an operator with sub-queries. `rel` grows fields, and keeps its first ones."""

    def __init__(self, input: RelNode, variable: int | None) -> None:
        self.rel = input
        self.variable = fresh_serial() if variable is None else variable
        self._plain = Decorrelator(input, self.variable)

    def keep(self, test: RexSubQuery, wanted: bool) -> None:
        """Keeps the rows for which an IN, SOME or EXISTS is TRUE; or, unless `wanted`, is not."""
        self._test(test, "semi" if wanted else "anti")

    def value(self, query: RexSubQuery, guard: RexNode = TRUE) -> RexNode:
        """An expression for a sub-query. It raises no error for a row that fails `guard`."""
        if guard is not TRUE:
            query = self._guarded(query, guard)
        plan = plan_of(query)
        match query.kind:
            case "SCALAR":
                return self._scalar(plan)
            case "UNIQUE":
                return not_(self.value(RexSubQuery("EXISTS", _repeated_rows(plan))))
            case "ARRAY" | "MULTISET" | "MAP":
                (collected,) = self.row(_collected(query))
                nothing = RexCall(MAKE_MAP if query.kind == "MAP" else MAKE_ARRAY, (), query.type)
                return RexCall(COALESCE, (collected, nothing), query.type)
            case "EXISTS" if min_rows(plan) >= 1:
                return TRUE
        self._test(query, "left_mark")
        return fields_of(self.rel)[-1]

    def join(self, plan: RelNode, kind: JoinKind) -> list[RexNode]:
        """Joins each row to the rows that `plan` gives for it. Returns their columns."""
        plan = self._with_signs(plan)
        lifter = self._lifter(plan)
        lifted = lifter.lift(plan)
        return self._join(lifter.paddable(lifted) if kind == "left" else lifted, kind)

    def row(self, plan: RelNode) -> list[RexNode]:
        """The columns of a plan that gives at most one row, or NULLs where it gives none.

        What lies above a single row is computed beside the outer row, and so needs no domain.
        """
        steps: list[Filter | Project] = []
        source = plan = self._with_signs(plan)
        while isinstance(source, Filter | Project) and self._plain.needs(source):
            steps.append(source)
            source = source.input
        is_pure = not any(x.flags & (VOLATILE | WINDOW) for s in steps for x in s.expressions)
        columns = self._only_row(source) if is_pure and len(steps) <= 8 else None
        if columns is None:
            return self.join(plan, "left")
        tests = []
        for step in reversed(steps):
            exprs = (substitute(expr, columns) for expr in step.expressions)
            results = self._plain.resolve(exprs, fields_of(self.rel))
            if isinstance(step, Filter):
                tests.append(definite(results[0]))
            else:
                columns = results
        return [_only_if(and_(tests), column) for column in columns]

    def _only_row(self, plan: RelNode) -> list[RexNode] | None:
        if isinstance(plan, Values) and len(plan.rows) == 1:
            return list(plan.rows[0])
        if min_rows(plan) == 1 and not self._plain.needs(plan):
            return self.join(plan, "inner") if max_rows(plan) == 1 else None
        if not isinstance(plan, Aggregate) or plan.keys or not all(map(_is_simple, plan.calls)):
            return None
        lifter = self._lifter(plan)
        source = lifter.keyed(lifter.lift(plan.input))
        columns = self._join(lifter.grouped(plan, source), "left")
        return [
            RexCall(COALESCE, (x, cast(literal(0), each.type)), each.type)
            if each.function in (COUNT, SUM0)
            else x
            for x, each in zip(columns, plan.calls, strict=True)
        ]

    def _scalar(self, plan: RelNode) -> RexNode:
        if max_rows(plan) <= 1 or self._matches_once(self._lifter(plan).lift(plan)):
            return self.row(plan)[0]
        calls = (aggregate_call(ANY_VALUE, *fields_of(plan)), aggregate_call(COUNT))
        value, count = self.row(Aggregate(plan, (), calls, (None, None)))
        return RexCall(SINGLE, (value, count), value.type.with_nullable(True))

    def _matches_once(self, lifted: Lifted) -> bool:
        """Whether the outer row fixes a key of the sub-query's rows."""
        fixed = list(lifted.bound.values())
        for term in lifted.pending:
            if is_call(term, EQUALS, IS_NOT_DISTINCT_FROM) and not term.flags & VOLATILE:
                a, b = explicit_operands(term)
                fixed += [
                    x for x, y in ((a, b), (b, a)) if isinstance(x, RexInputRef) and not y.refs
                ]
        return determines_row(lifted.rel, fields_used(fixed))

    def _test(self, query: RexSubQuery, kind: JoinKind) -> None:
        operands = list(map(self._operand, query.operands))
        plan = plan_of(query) if operands else _for_existence(plan_of(query))
        plan = self._with_signs(plan)
        lifter = self._lifter(plan)
        lifted = lifter.lift(plan)
        if operands and lifted.pending and can_fail(lifted.columns):
            lifted = lifter.keyed(lifted)
        self._join(lifted, kind, operands, query.comparison)

    def _operand(self, expr: RexNode) -> RexNode:
        if expr.flags & LOCAL:
            raise NotSupportedError("a sub-query cannot be compared with a lambda's parameter")
        # A join would evaluate it once for each pair of rows.
        return self._field(expr) if expr.flags & (VOLATILE | WINDOW) else expr

    def _field(self, expr: RexNode) -> RexInputRef:
        self.rel = computing(self.rel, [*fields_of(self.rel), expr])
        return fields_of(self.rel)[-1]

    def _join(
        self, lifted: Lifted, kind: JoinKind, operands: Sequence[RexNode] = (), op: str = "="
    ) -> list[RexNode]:
        outer, right = fields_of(self.rel), lifted.shifted(self.rel.width)
        terms = self._plain.matches(right, outer)
        columns = self._plain.resolve(right.columns, outer)
        if kind == "left_mark":
            terms = list(map(definite, terms))
        if operands:
            terms.append(_compared(operands, op, columns))
        self.rel = Join(self.rel, right.rel, and_(terms), kind)
        return [substitute(x, fields_of(self.rel)) for x in columns] if kind == "left" else columns

    def _lifter(self, plan: RelNode) -> Decorrelator:
        """A plan that may fail must see no values but those of the rows that are still there."""
        if plan.flags & FALLIBLE and self.rel is not self._plain.outer:
            return Decorrelator(self.rel, self.variable)
        return self._plain

    def _with_signs(self, plan: RelNode) -> RelNode:
        """The plan, given as text the floats whose sign a domain would lose."""
        signed = signed_fields(self.rel, self._plain.needs(plan), plan)
        if not signed:
            return plan
        texts = {f: self._field(cast(fields_of(self.rel)[f], types.VARCHAR)).index for f in signed}
        self._plain = Decorrelator(self.rel, self.variable)
        row = RexCorrelVariable(self.variable, self.rel.row_type)

        def parsed(x: RexFieldAccess) -> RexNode:
            return cast(RexFieldAccess(row, texts[x.index]), x.type) if x.index in texts else x

        return rebinder(self.variable, parsed).plan(plan)

    def _guarded(self, query: RexSubQuery, guard: RexNode) -> RexSubQuery:
        """The sub-query, where whatever may fail gets no input unless `guard` holds."""
        passes = self._field(definite(guard))
        outside = RexFieldAccess(RexCorrelVariable(self.variable, self.rel.row_type), passes.index)

        def guarded(rel: RelNode) -> RelNode:
            if not rel.inputs or not rel.can_fail:
                return rel
            return rel.with_inputs([Filter(rel.inputs[0], outside), *rel.inputs[1:]])

        operands = tuple(_only_if(passes, x) if x.flags & FALLIBLE else x for x in query.operands)
        return query.replace(plan=plan_of(query).transform(guarded), operands=operands)


def _only_if(test: RexNode, value: RexNode) -> RexNode:
    if test is TRUE:
        return value
    return RexCall(CASE, (test, value, null(value.type)), value.type.with_nullable(True))


def _is_simple(each: RexAggregate) -> bool:
    """Whether its value for no rows is known to be 0 or NULL."""
    return each.function.skips_nulls or each.function in (COUNT, SUM0, ELEMENTS, ENTRIES)


def _compared(lefts: Sequence[RexNode], op: str, rights: Sequence[RexNode]) -> RexNode:
    """Two rows compared. The first fields that differ decide their order."""
    pairs = list(zip(lefts, rights, strict=True))
    if op in ("=", "<>"):
        return (and_ if op == "=" else or_)(call(op, *pair) for pair in pairs)
    result = call(op, *pairs.pop())
    for pair in reversed(pairs):
        result = or_([call(op[0], *pair), and_([call("=", *pair), result])])
    return result


def _for_existence(plan: RelNode) -> RelNode:
    """A cheaper plan that has a row just when `plan` has."""
    while True:
        match plan:
            case Project(source) | Sort(source, _, None, None):
                plan = source
            case Sort(source, _, None, RexLiteral(fetch)) if fetch > 0:
                plan = source
            case Aggregate(source) if () not in plan.grouping_sets:
                plan = source
            case _:
                return plan if free_accesses(plan) else Sort(plan, (), None, literal(1))


def _repeated_rows(plan: RelNode) -> RelNode:
    """The rows that make UNIQUE false. A row with a NULL equals no other."""
    whole = construct.filter(plan, map(is_not_null, fields_of(plan)))
    counted = Aggregate(whole, tuple(range(plan.width)), (aggregate_call(COUNT),), (None,))
    return Filter(counted, call(">", fields_of(counted)[-1], literal(1)))


def _collected(query: RexSubQuery) -> RelNode:
    """One row, with the ARRAY, MULTISET or MAP of a sub-query's rows; NULL if it has none."""
    plan = plan_of(query)
    rel, order = with_order_fields(plan)
    arguments: tuple[RexNode, ...] = fields_of(rel)[: plan.width]
    if query.kind != "MAP" and plan.width > 1:
        rel = computing(rel, [*fields_of(rel), RexCall(MAKE_ROW, arguments, query.type.element)])
        arguments = fields_of(rel)[-1:]
    function = ENTRIES if query.kind == "MAP" else ELEMENTS
    keys = tuple(construct.sort_keys(rel, order))
    collect = RexAggregate(function, arguments, query.type.with_nullable(True), order=keys)
    return Aggregate(rel, (), (collect,), (None,))
