"""The joins that answer each kind of sub-query, for the rules in `sub_queries`."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.conditions import compares_as_is
from planner.correlation import fields_read, free_accesses
from planner.metadata.bounds import max_rows, min_rows
from planner.metadata.keys import is_unique
from planner.nodes import JoinKind, RelNode, fields_of, plan_of
from planner.nodes.marks import ConditionalCorrelate
from rex.calls import aggregate_call, and_, call, is_not_null, is_null, is_true, not_, or_
from rex.casts import cast_exactly
from rex.fields import first_fields, ordinals
from rex.functions.aggregates import ANY_VALUE, COUNT, LITERAL_AGG, SINGLE, SINGLE_VALUE
from rex.literals import literal
from rex.nodes import (
    FALSE,
    TRUE,
    UNKNOWN,
    VOLATILE,
    RexAggregate,
    RexCall,
    RexLiteral,
    RexNode,
    RexSubQuery,
)
from rex.simplify.identities import UnknownAs

_ZERO, _ONE = literal(0), literal(1)
_PRESENT = aggregate_call(LITERAL_AGG, TRUE)


class Answers:
    """Rows that ask sub-queries. `rel` grows the fields that answer them, and keeps its own.

    With `marks`, IN, SOME and EXISTS are answered by a mark join.
    """

    def __init__(self, rel: RelNode, variable: int | None, marks: bool = False) -> None:
        self.rel, self.variable, self.marks = rel, variable, marks

    def answer(
        self, query: RexSubQuery, unknown_as: UnknownAs = None, required: bool = False
    ) -> RexNode:
        """An expression over `rel` for a sub-query. If it is `required`, rows that fail may go."""
        plan = plan_of(query)
        if query.kind == "SCALAR":
            return self._scalar(plan)
        if query.kind == "UNIQUE":
            return self._unique(plan)
        # Values that differ may convert to one key, and a join would then repeat its row.
        if self.marks or not all(map(compares_as_is, query.operands, fields_of(plan))):
            return self._mark(query)
        if max_rows(plan) == 0:
            return FALSE
        if query.kind == "EXISTS":
            return self._exists(plan, required)
        if query.kind == "SOME":
            return self._some(query)
        if required or unknown_as is False or not query.type.nullable:
            return self._found(query, required)
        # Counts cannot tell which part of a row is NULL, and would read a volatile plan again.
        if len(query.operands) > 1 or plan.flags & VOLATILE:
            return self._mark(query)
        return self._found_or_unknown(query, TRUE if unknown_as else UNKNOWN)

    def _reads(self, plan: RelNode) -> int:
        return fields_read(self.variable, free_accesses(plan))

    def _join(
        self, plan: RelNode, kind: JoinKind, keys: Sequence[RexNode] = ()
    ) -> Sequence[RexNode]:
        """Joins on `keys` being equal to the plan's first fields, and returns all its fields."""
        width, variable = self.rel.width, self.variable if self._reads(plan) else None
        terms = _compared(keys, "=", construct.join_fields(self.rel, plan)[1])
        self.rel = construct.join(self.rel, plan, kind, terms, variable)
        return fields_of(self.rel)[width:]

    def _summary(self, plan: RelNode, **calls: RexAggregate) -> Sequence[RexNode]:
        """Joins the one row of some aggregates of `plan`."""
        row = construct.aggregate(plan, (), list(calls.values()), list(calls))
        return self._join(row, "left" if self._reads(row) else "inner")

    def _scalar(self, plan: RelNode) -> RexNode:
        if max_rows(plan) <= 1:
            return self._join(plan, "left")[0]
        if self._reads(plan):
            only = construct.aggregate(plan, (), [aggregate_call(SINGLE_VALUE, *fields_of(plan))])
            return self._join(only, "left")[0]
        # A join is made even if no row asks, so the count is checked where the value is read.
        value, rows = self._summary(plan, v=aggregate_call(ANY_VALUE, *fields_of(plan)), c=_count())
        return RexCall(SINGLE, (value, rows), value.type)

    def _exists(self, plan: RelNode, required: bool) -> RexNode:
        if min_rows(plan) >= 1:
            return TRUE
        any_row = construct.distinct(construct.project(plan, [TRUE], ["i"]))
        (found,) = self._join(any_row, "inner" if required else "left")
        return TRUE if required else is_not_null(found)

    def _unique(self, plan: RelNode) -> RexNode:
        if is_unique(plan, first_fields(plan.width)):
            return TRUE
        whole = construct.filter(plan, map(is_not_null, fields_of(plan)))
        counted = construct.aggregate(whole, range(plan.width), [aggregate_call(COUNT)], ["c"])
        repeated = construct.filter(counted, [call(">", fields_of(counted)[-1], _ONE)])
        return not_(self.answer(RexSubQuery("EXISTS", repeated)))

    def _mark(self, query: RexSubQuery) -> RexNode:
        left, plan = self.rel, plan_of(query)
        on = and_(_compared(query.operands, query.comparison, construct.join_fields(left, plan)[1]))
        if self.variable is not None and (read := tuple(ordinals(self._reads(plan)))):
            self.rel = ConditionalCorrelate(left, plan, self.variable, "left_mark", read, on)
        else:
            self.rel = construct.join(left, plan, "left_mark", [on])
        return fields_of(self.rel)[-1]

    def _found(self, query: RexSubQuery, required: bool) -> RexNode:
        """IN, where it does no harm to give FALSE for UNKNOWN."""
        plan, keys = plan_of(query), query.operands
        if all(isinstance(key, RexLiteral) for key in keys):
            equal = construct.filter(plan, _compared(keys, "=", fields_of(plan)))
            values, keys = construct.distinct(construct.project(equal, [TRUE], ["cs"])), ()
        else:
            values = construct.distinct(plan) if required else _flagged(plan)
        *_, found = self._join(values, "inner" if required else "left", keys)
        if required:
            return TRUE
        return call("CASE", *_if_null(keys), is_not_null(found), TRUE, FALSE)

    def _found_or_unknown(self, query: RexSubQuery, unknown: RexNode) -> RexNode:
        """IN, where a NULL on either side matters, unless the sub-query has no rows."""
        plan, keys = plan_of(query), query.operands
        rows, known = self._summary(plan, c=_count(), ck=_count(*fields_of(plan)))
        *_, found = self._join(_flagged(plan), "left", keys)
        return call(
            "CASE",
            *(call("=", rows, _ZERO), FALSE),
            *_if_null(keys),
            *(is_not_null(found), TRUE),
            *(call("<", known, rows), unknown),
            FALSE,
        )

    def _some(self, query: RexSubQuery) -> RexNode:
        plan, (key,), op = plan_of(query), query.operands, query.comparison
        case = self._differs(plan, key) if op == "<>" else self._beyond(plan, key, op)
        return cast_exactly(call("CASE", *case), query.type)

    def _beyond(self, plan: RelNode, key: RexNode, op: str) -> list[RexNode]:
        """The CASE for `key > SOME`: a key above any value is above the least. Likewise for <."""
        (field,) = fields_of(plan)
        extreme = aggregate_call("MIN" if ">" in op else "MAX", field)
        bound, rows, known, *present = self._summary(
            plan, m=extreme, c=_count(), d=_count(field), **self._presence(plan)
        )
        passes = call(op, key, bound)
        has_null = call(">", rows, known)
        return [*_if_empty(rows, present), is_true(passes), TRUE, has_null, UNKNOWN, passes]

    def _differs(self, plan: RelNode, key: RexNode) -> list[RexNode]:
        """The CASE for `key <> SOME`: of two different values, one is not the key."""
        is_correlated = self._reads(plan)
        plan = plan if is_correlated else construct.distinct(plan)
        (field,) = fields_of(plan)
        calls = {"c": _count(), "d": _count(field)}
        calls |= {"dd": aggregate_call(COUNT, field, distinct=True)} if is_correlated else {}
        calls |= {"m": aggregate_call("MAX", field), **self._presence(plan)}
        fields = dict(zip(calls, self._summary(plan, **calls), strict=True))
        rows, known, values = fields["c"], fields["d"], fields.get("dd", fields["d"])
        differs = call("<>", key, fields["m"])
        return [
            *_if_empty(rows, [fields["trueLiteral"]] if is_correlated else []),
            *_if_null([key]),
            *(and_([call("<>", known, rows), call("<=", values, _ONE)]), or_([differs, UNKNOWN])),
            *(call("=", values, _ONE), differs),
            TRUE,
        ]

    def _presence(self, plan: RelNode) -> dict[str, RexAggregate]:
        """A flag that would be NULL if a decorrelated summary had no row for an outer row."""
        return {"trueLiteral": _PRESENT} if self._reads(plan) else {}


def _count(*fields: RexNode) -> RexAggregate:
    return aggregate_call(COUNT, *fields)


def _compared(keys: Sequence[RexNode], op: str, fields: Sequence[RexNode]) -> list[RexNode]:
    return [call(op, key, field) for key, field in zip(keys, fields, strict=False)]


def _flagged(plan: RelNode) -> RelNode:
    """The distinct rows, and a field that is NULL only where a left join pads it."""
    if is_unique(plan, first_fields(plan.width)):
        return construct.project(plan, [*fields_of(plan), TRUE], [*plan.row_type.names, "i"])
    return construct.aggregate(plan, range(plan.width), [_PRESENT], ["i"])


def _if_null(keys: Sequence[RexNode]) -> list[RexNode]:
    tests = [is_null(key) for key in keys if key.type.nullable]
    return [or_(tests), UNKNOWN] if tests else []


def _if_empty(rows: RexNode, present: Sequence[RexNode]) -> list[RexNode]:
    return [or_([*map(is_null, present), call("=", rows, _ZERO)]), FALSE]
