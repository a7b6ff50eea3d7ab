"""Putting simpler aggregate calls, or none, in the place of others."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal

from planner.matching import rule
from planner.nodes import Aggregate, Project, RelNode, fields_of
from planner.rewriting import partials
from planner.rewriting.layers import in_place_of
from planner.rewriting.regrouping import aggregated, key_refs
from rex import types
from rex.calls import call, equals, in_groups, is_call, is_null
from rex.casts import cast, cast_exactly
from rex.fields import fields_used, ordinals, rewriter, substitute
from rex.functions.aggregates import AVG, COUNT, SUM, SUM0
from rex.functions.arithmetic import DIVIDE, MINUS, TIMES
from rex.functions.conversion import CAST
from rex.functions.logic import CASE, COALESCE, IS_NOT_NULL
from rex.functions.statistics import STDDEV_POP, STDDEV_SAMP, VAR_POP, VAR_SAMP
from rex.functions.table import Operator
from rex.literals import literal, null
from rex.nodes import (
    SUB_QUERY,
    VOLATILE,
    WINDOW,
    RexAggregate,
    RexCall,
    RexInputRef,
    RexLiteral,
    RexNode,
)
from rex.types import RelDataType

_SPREADS = (VAR_POP, VAR_SAMP, STDDEV_POP, STDDEV_SAMP)
_ONE_OF_THE_VALUES = ("MIN", "MAX", "AVG", "ANY_VALUE")
_WIDEST = types.decimal(types.MAX_PRECISION)


class _Calls:
    """The calls of an Aggregate that is to replace `rel`, each once, as they are asked for."""

    def __init__(self, rel: Aggregate) -> None:
        self.rel = rel
        self.fields: dict[RexAggregate, RexNode] = {}
        self.names: list[str | None] = []

    def field(self, each: RexAggregate, name: str | None = None) -> RexNode:
        each = in_groups(each, () in self.rel.grouping_sets)
        if each not in self.fields:
            self.fields[each] = RexInputRef(len(self.rel.keys) + len(self.names), each.type)
            self.names.append(name)
        return self.fields[each]

    def count(self, like: RexAggregate) -> RexNode:
        """The number of values that a call sees."""
        counted = tuple(x for x in like.arguments if x.type.nullable or like.distinct)
        return self.field(like.replace(function=COUNT, arguments=counted, type=types.BIGINT))

    def total(self, like: RexAggregate, value: RexNode, type: RelDataType) -> RexNode:
        return self.field(like.replace(function=SUM, arguments=(value,), type=type))

    def aggregate(self) -> RelNode:
        rel, calls = self.rel, list(self.fields)
        is_computed = any(x.operands for each in calls for x in each.operands)
        return aggregated(rel.input, rel.keys, calls, self.names, rel.sets, prune=is_computed)


def _reduced(
    rel: Aggregate, *ways: Callable[[RexAggregate, str | None, _Calls], RexNode | None]
) -> RelNode | None:
    """`rel`, with each call replaced by what the first of `ways` that applies makes of it."""
    calls, is_changed = _Calls(rel), False
    exprs: list[RexNode] = list(fields_of(rel)[: len(rel.keys)])
    for each, name in zip(rel.calls, rel.names, strict=True):
        result = next(filter(None, (way(each, name, calls) for way in ways)), None)
        exprs.append(result or calls.field(each, name))
        is_changed |= result is not None
    return in_place_of(rel, calls.aggregate(), exprs) if is_changed else None


@rule(Aggregate)
def aggregate_reduce_functions(rel: Aggregate) -> RelNode | None:
    """AVG(x) = SUM(x) / COUNT(x), and SUM(x) = $SUM0(x) unless COUNT(x) is 0

    Variances and deviations that are integers become sums of values and of squares. The sums
    have wider types, so nothing overflows that did not. MIN, MAX or AVG of a key is that key.

    >>> show("SELECT emp, AVG(qty) AS mean FROM sale GROUP BY emp")
    Project(emp=[$0], mean=[/(CAST($1):DOUBLE NOT NULL, $2)])
      Aggregate(group=[{0}], agg#0=[$SUM0($1)], agg#1=[COUNT()])
        Scan(sale)
    """
    return _reduced(rel, _as_key, _sum, _mean, _spread)


def means_as_sums(rel: Aggregate) -> RelNode | None:
    return _reduced(rel, _mean)


def _sum(each: RexAggregate, name: str | None, calls: _Calls) -> RexNode | None:
    if each.function is not SUM:
        return None
    total = calls.field(each.replace(function=SUM0), name)
    if not each.type.nullable:
        return total
    return call(
        CASE, equals(calls.count(each), partials.zero(types.BIGINT)), null(each.type), total
    )


def _typed(op: Operator, type: RelDataType, *operands: RexNode) -> RexNode:
    """An operation whose result is cut to `type`, and not to the one that it would have."""
    return RexCall(op, operands, type.with_nullable(any(x.type.nullable for x in operands)))


def _mean(each: RexAggregate, _: str | None, calls: _Calls) -> RexNode | None:
    if each.function is not AVG:
        return None
    (value,) = each.arguments
    type = partials.total_type(value.type)
    if partials.may_overflow(each.replace(function=SUM, type=type)):
        return None
    total = calls.total(each, value, type)
    if each.type.name in types.APPROXIMATE:
        total = cast(total, types.DOUBLE)
    return _typed(DIVIDE, total.type, total, calls.count(each))


def _spread(each: RexAggregate, _: str | None, calls: _Calls) -> RexNode | None:
    # In floating point, the difference of two large sums loses its digits. The square of a
    # BIGINT may overflow. And x and -x are distinct, though their squares are not.
    if each.function not in _SPREADS or each.distinct or each.type.name not in types.INTEGERS:
        return None
    (value,) = each.arguments
    if partials.total_type(value.type).name != "BIGINT":
        return None
    squares = calls.total(each, _typed(TIMES, types.BIGINT, value, value), _WIDEST)
    total, count = calls.total(each, value, types.BIGINT), calls.count(each)
    excess = _typed(DIVIDE, _WIDEST, _typed(TIMES, _WIDEST, total, total), count)
    if each.function in (VAR_SAMP, STDDEV_SAMP):
        one = cast(literal(1), types.BIGINT)
        count = call(CASE, equals(count, one), null(count.type), call(MINUS, count, one))
    variance = _typed(DIVIDE, _WIDEST, _typed(MINUS, _WIDEST, squares, excess), count)
    if each.function in (VAR_POP, VAR_SAMP):
        return variance
    return call("POWER", variance, RexLiteral(Decimal("0.5"), types.decimal(2, 1)))


@rule(Aggregate)
def aggregate_reduce_functions_on_group_keys(rel: Aggregate) -> RelNode | None:
    """MIN(e) = MAX(e) = AVG(e) = e, and VAR_POP(e) = 0, where e depends on the keys alone

    >>> show("SELECT qty, MAX(-qty) AS debit FROM sale GROUP BY qty")
    Project(qty=[$0], debit=[-($0)])
      Aggregate(group=[{0}])
        Project(qty=[$1], EXPR$3=[-($1)])
          Scan(sale)
    """
    return _reduced(rel, _as_function_of_keys)


def _as_key(each: RexAggregate, name: str | None, calls: _Calls) -> RexNode | None:
    is_key = each.refs and set(ordinals(each.refs)) <= set(calls.rel.keys)
    is_value = each.function.name in _ONE_OF_THE_VALUES
    return _as_function_of_keys(each, name, calls) if is_key and is_value else None


def _as_function_of_keys(each: RexAggregate, _: str | None, calls: _Calls) -> RexNode | None:
    rel = calls.rel
    # The group may be empty, or its key be NULL where its rows' values are not.
    if each.filter or rel.sets or not rel.keys or len(each.arguments) != 1:
        return None
    value = _from_keys(rel, each.arguments[0])
    if value and each.function.name in _ONE_OF_THE_VALUES:
        return value
    # The spread of infinities is NaN.
    if value and each.function in (VAR_POP, STDDEV_POP) and value.type.name in types.EXACT:
        zero = partials.zero(each.type)
        return call(CASE, is_null(value), null(each.type), zero) if value.type.nullable else zero
    return None


def _from_keys(rel: Aggregate, field: RexNode) -> RexNode | None:
    """A field of the input as an expression over the output's keys, if it is one."""
    keys = key_refs(rel, rel.keys)
    if not isinstance(field, RexInputRef):
        return None
    if field.index in keys or not isinstance(rel.input, Project):
        return keys.get(field.index)
    exprs = rel.input.exprs
    # 0.0 and -0.0 are one group, and a function may tell them apart.
    known = {exprs[i]: key for i, key in keys.items() if key.type.name not in types.APPROXIMATE}
    expr = exprs[field.index]
    rest = rewriter(lambda part: null(part.type) if part in known else None)(expr)
    if rest.refs or expr.flags & (VOLATILE | WINDOW | SUB_QUERY):
        return None
    return rewriter(known.get)(expr)


@rule(Project, Aggregate)
def project_aggregate_merge(rel: Project) -> RelNode | None:
    """Project(Aggregate(R, calls), e) = Project(Aggregate(R, the calls that e reads), e)

    COALESCE(SUM(x), 0) becomes $SUM0(x).

    >>> show("SELECT COALESCE(n, 0) AS n FROM (SELECT SUM(qty) AS n, MAX(emp) FROM sale)")
    Project(n=[$0])
      Aggregate(group=[{}], agg#0=[$SUM0($1)])
        Scan(sale)
    """
    below = rel.input
    assert isinstance(below, Aggregate)
    if rel.variable is not None:  # Its sub-queries read fields by their places.
        return None
    calls, count = _Calls(below), len(below.keys)
    wanted = list(zip(below.calls, below.names, strict=True))

    def with_sum0(expr: RexNode) -> RexNode | None:
        field = _defaulted_to_zero(expr)
        if not field or field.index < count or wanted[field.index - count][0].function is not SUM:
            return None
        total = in_groups(wanted[field.index - count][0].replace(function=SUM0), True)
        wanted.append((total, None))
        return cast_exactly(RexInputRef(count + len(wanted) - 1, total.type), expr.type)

    exprs = list(map(rewriter(with_sum0), rel.exprs))
    read = ordinals(fields_used(exprs) >> count)
    if read == list(range(len(below.calls))):
        return None
    fields = key_refs(below, range(count)) | {count + i: calls.field(*wanted[i]) for i in read}
    return in_place_of(rel, calls.aggregate(), [substitute(expr, fields) for expr in exprs])


def _defaulted_to_zero(expr: RexNode) -> RexInputRef | None:
    """The field `x`, if this is COALESCE(x, 0) in either of its spellings."""
    match expr.operands:
        case [value, RexLiteral(0)] if is_call(expr, COALESCE):
            pass
        case [test, value, RexLiteral(0)] if is_call(expr, CASE) and is_call(test, IS_NOT_NULL):
            if test.operands[0] not in (value, *value.operands):
                return None
        case _:
            return None
    is_plain_cast = is_call(value, CAST) and value.type.is_like(expr.type)
    value = value.operands[0] if is_plain_cast else value
    return value if isinstance(value, RexInputRef) and expr.type.name in types.NUMBERS else None
