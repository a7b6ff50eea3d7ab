"""Puts what Spark lacks of an operator into calls of Python, which run on the workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import cloudpickle

from planner import nodes
from planner.conditions import join_key
from planner.nodes import (
    Aggregate,
    Correlate,
    Filter,
    Join,
    Project,
    RelNode,
    TableScan,
    Uncollect,
    Values,
    fields_of,
)
from planner.tables import TableDescription
from relbuilder.engines.python import CustomScan
from relbuilder.engines.spark.dialect import SPARK
from relbuilder.engines.spark.values import numbered
from relbuilder.engines.spark.workers import GATHER, WorkerFunction, result_type
from relbuilder.sql_writer import can_write
from rex import and_, conjuncts, types
from rex.casts import explicit_operands
from rex.fields import fields_used, ordinals, positions, remap, rewriter
from rex.functions.aggregates import GROUP_ID, GROUPING, LITERAL_AGG
from rex.functions.parameters import ANY, optional
from rex.functions.table import ALWAYS
from rex.nodes import (
    FALLIBLE,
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
)
from rex.types import RelDataType
from rex.windows import window_calls


def scan_of(name: str, row_type: RelDataType) -> TableScan:
    return TableScan(TableDescription((name,), row_type))


def _project(input: RelNode, exprs: Sequence[RexNode]) -> Project:
    return Project(input, tuple(exprs), numbered([x.type for x in exprs]).names)


def _is_native(expr: RexNode, given: RelDataType) -> bool:
    return isinstance(expr, RexInputRef) or can_write(_project(scan_of("t", given), [expr]), SPARK)


class Lowering:
    """A call of Python takes a whole expression, since Spark makes it whatever CASE is around it.

    It counts as volatile, so that Spark does not move it to rows that the plan keeps from it.
    """

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self.functions: list[WorkerFunction] = []

    def lowered(self, rel: RelNode) -> RelNode | None:
        """The operator, or several with its rows. None if Spark cannot, whatever we can write."""
        match rel:
            case Correlate():
                return self._correlate(rel)
            case Uncollect(input) if rel.spreads_rows and input.row_type.types[0].element.names:
                return None
            case nodes.Calc():
                project = rel.as_project()
                if rel.condition is not TRUE and isinstance(project.input, Filter):
                    project = project.with_inputs([self._filter(project.input)])
                return self._project(project)
            case Filter():
                return self._filter(rel)
            case Project():
                return self._project(rel)
            case Join():
                return self._join(rel)
            case Aggregate():
                return self._aggregate(rel)
        return rel

    def _function(self, plan: RelNode, operands: Sequence[RexNode], flags: int) -> RexCall | None:
        try:
            cloudpickle.dumps(plan)
        except Exception:  # Any object in a closure may refuse, with any error.
            return None
        type, signature = result_type(plan), (optional(ANY), ...)
        function = WorkerFunction(
            next(self._names), signature, list, returns=type, nulls=ALWAYS, flags=flags, plan=plan
        )
        self.functions.append(function)
        return RexCall(function, tuple(operands), type)

    def _value(self, expr: RexNode, given: RelDataType, flags: int = VOLATILE) -> RexNode:
        if _is_native(expr, given):
            return expr
        read, own, scan = _over_own_fields(expr, given)
        return self._function(_project(scan, [own]), read, flags) or expr

    def _filter(self, rel: Filter) -> RelNode:
        here, there = self._split(conjuncts(rel.condition), rel.row_type)
        if not there:
            return rel
        source = Filter(rel.input, and_(here)) if here else rel.input
        return Filter(source, self._value(and_(there), rel.row_type))

    def _split(
        self, terms: Sequence[RexNode], given: RelDataType
    ) -> tuple[list[RexNode], list[RexNode]]:
        """The terms that Spark can test first, and the rest."""
        here: list[RexNode] = []
        there: list[RexNode] = []
        for term in terms:
            must_wait = there and term.flags & (FALLIBLE | VOLATILE)
            (here if not must_wait and _is_native(term, given) else there).append(term)
        return here, there

    def _project(self, rel: Project) -> RelNode:
        source, exprs = rel.input, rel.exprs
        if all(_is_native(expr, source.row_type) for expr in exprs):
            return rel
        if windows := window_calls(exprs):
            given = [x for each in windows for x in each.operands if not isinstance(x, RexLiteral)]
            source, exprs = self._computing(source, given, exprs)
            source, exprs = self._computing(source, window_calls(exprs), exprs)
        return Project(source, tuple(self._value(x, source.row_type) for x in exprs), rel.names)

    def _computing(
        self, source: RelNode, parts: Sequence[RexNode], exprs: Sequence[RexNode]
    ) -> tuple[RelNode, tuple[RexNode, ...]]:
        """`source` with a field for each of the parts, and `exprs` reading those fields."""
        parts = [x for x in dict.fromkeys(parts) if not isinstance(x, RexInputRef)]
        values = [x if x.flags & WINDOW else self._value(x, source.row_type) for x in parts]
        wider = _project(source, [*fields_of(source), *values])
        fields = dict(zip(parts, fields_of(wider)[source.width :], strict=True))
        # Outside a window, the same expression may be guarded, but it has been computed by now.
        return wider, tuple(map(rewriter(fields.get), exprs))

    def _join(self, rel: Join) -> RelNode | None:
        given = numbered([*rel.left.row_type.types, *rel.right.row_type.types])
        terms = []
        for term in conjuncts(rel.condition):
            if isinstance(term, RexCall) and not _is_native(term, given):
                is_key = join_key(term, rel.left.width)
                keys = (self._value(x, given, 0) for x in explicit_operands(term))
                term = term.replace(operands=tuple(keys)) if is_key else term
            terms.append(term)
        here, there = self._split(terms, given)
        # Spark allows nothing volatile in the condition of a join.
        there = [x for x in here if x.flags & VOLATILE] + there
        if not there or rel.kind != "inner":
            return None if there else rel.replace(condition=and_(terms))
        join = rel.replace(condition=and_([x for x in here if x not in there]))
        return Filter(join, self._value(and_(there), given))

    def _correlate(self, rel: Correlate) -> RelNode | None:
        """Spark has few correlations. So each row gets an array of its partners, to be unnested."""
        left, right = rel.left, rel.right
        reads_table = any(isinstance(x, TableScan | CustomScan) for x in right.walk())
        if rel.kind not in ("inner", "left") or reads_table:
            return None
        match right:
            case Uncollect(Project(Values(_, [_]), [RexFieldAccess(RexCorrelVariable(), i)])) if (
                right.row_type.types == left.row_type.types[i].types and not right.keeps_empty
            ):
                return _with_elements(rel, fields_of(left)[i], lambda element: [element])
        scan = scan_of("arguments", left.row_type)
        partners = self._function(
            Correlate(scan, right, rel.variable, "inner", rel.required), fields_of(left), VOLATILE
        )
        if partners is None:
            return None
        spread = range(right.width)
        return _with_elements(rel, partners, lambda x: [RexFieldAccess(x, i) for i in spread])

    def _aggregate(self, rel: Aggregate) -> RelNode:
        def is_native(call: RexAggregate) -> bool:
            is_of_group = call.function in (GROUPING, GROUP_ID, LITERAL_AGG)
            return is_of_group or can_write(rel.replace(calls=(call,), names=(None,)), SPARK)

        lacking = {
            call: _over_own_fields(call, rel.input.row_type)
            for call in rel.calls
            if call.refs and not is_native(call)
        }
        if not lacking:
            return rel
        gathers = {
            call: RexAggregate(GATHER, read, types.array_of(scan.row_type))
            for call, (read, _, scan) in lacking.items()
        }
        gathered = rel.replace(calls=tuple(gathers.get(call, call) for call in rel.calls))
        exprs = list[RexNode](fields_of(gathered))
        for field, call in enumerate(rel.calls, len(rel.keys)):
            if call in lacking:
                _, own, scan = lacking[call]
                assert isinstance(own, RexAggregate)
                total = Aggregate(scan, (), (own.replace(type=_if_empty(own)),), (None,))
                if not (value := self._function(total, [exprs[field]], VOLATILE)):
                    return rel
                exprs[field] = value.replace(type=call.type)
        return Project(gathered, tuple(exprs), rel.row_type.names)


def _with_elements(
    rel: Correlate, array: RexNode, columns: Callable[[RexNode], list[RexNode]]
) -> RelNode:
    left = _project(rel.left, [*fields_of(rel.left), array])
    outer = RexFieldAccess(RexCorrelVariable(rel.variable, left.row_type), rel.left.width)
    elements = Uncollect(_project(Values(numbered([]), ((),)), [outer]), spreads_rows=False)
    *fields, _, element = fields_of(
        joined := Correlate(left, elements, rel.variable, rel.kind, (rel.left.width,))
    )
    return Project(joined, (*fields, *columns(element)), rel.row_type.names)


def _if_empty(call: RexAggregate) -> RelDataType:
    is_nullable = call.type.nullable or call.function.is_nullable(call.arguments, True)
    return call.type.with_nullable(is_nullable)


def _over_own_fields(
    expr: RexNode, given: RelDataType
) -> tuple[tuple[RexNode, ...], RexNode, TableScan]:
    """The fields that it reads, and itself over a scan of only those."""
    fields = ordinals(fields_used([expr]))
    read = tuple(RexInputRef(i, given.types[i]) for i in fields)
    scan = scan_of("arguments", numbered([x.type for x in read]))
    return read, remap(expr, positions(fields)), scan
