"""How values flow through a plan: into sub-queries, back out of them, and round a recursion."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

from planner.correlation import variable_of
from planner.metadata.origins import sources
from planner.nodes import (
    Aggregate,
    AsofJoin,
    Calc,
    Combine,
    Correlate,
    Delta,
    Filter,
    Intersect,
    Join,
    Match,
    Minus,
    Project,
    RelNode,
    RepeatUnion,
    Snapshot,
    Sort,
    SortExchange,
    TableFunctionScan,
    TableModify,
    TableScan,
    TableSpool,
    Uncollect,
    Union,
    Window,
    fields_of,
    plan_of,
)
from planner.tables import TableDescription
from planner.volcano.conventions import Converter
from rex.nodes import (
    RexAggregate,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    RexOver,
    RexPatternFieldRef,
    RexSubQuery,
)
from rex.traversal import postorder

Role = Literal["filter", "join", "group", "order"]
#: A field of an operator.
Field = tuple[RelNode, int]

_PASSING = (
    RepeatUnion,
    TableSpool,
    Delta,
    Snapshot,
    Converter,
)


class Flow:
    """The fields behind each field of a plan, and the fields that decide which rows it has."""

    def __init__(self, plan: RelNode) -> None:
        self._operators = plan.walk(sub_queries=True)
        self._binders: dict[int | None, list[RelNode]] = {}
        self._spools: dict[TableDescription, list[RelNode]] = {}
        for rel in self._operators:
            self._binders.setdefault(variable_of(rel), []).append(rel)
            if isinstance(rel, TableSpool):
                self._spools.setdefault(rel.table, []).append(rel)

    def behind(self, fields: Iterable[Field]) -> list[Field]:
        """These fields, and all from which their values are made."""
        return postorder(fields, lambda field: self._makers(*field))

    def _makers(self, rel: RelNode, field: int) -> list[Field]:
        match rel:
            case TableScan(table):
                return [(spool, field) for spool in self._spools.get(table, ())]
            case Project(_, exprs) | Calc(_, exprs):
                return self._read(rel, [exprs[field]])
            case Window(input, calls):
                return self._read(rel, [(*fields_of(input), *calls)[field]])
            case Aggregate(_, keys, calls) if field >= len(keys):
                return self._read(rel, [calls[field - len(keys)]])
            case Join(left, kind="left_mark") | Correlate(left, kind="left_mark") if (
                field == left.width
            ):
                return self._read(rel, rel.expressions)
            case Minus(operands):
                return [(operands[0], field)]
            case Uncollect():
                return _unnested(rel, field)
            case Combine(queries):
                return _all_fields(queries[field])
            case Match(input, measures=measures) if field >= rel.width - len(measures):
                return self._read(rel, [measures[field - rel.width]])
            case Match(input) if rel.row_type.names[field] in input.row_type.names:
                return [(input, input.row_type.names.index(rel.row_type.names[field]))]
            case TableFunctionScan((input,)) if _passes_through(rel, input) and field < input.width:
                return [(input, field)]
            case TableFunctionScan():
                return self._read(rel, rel.expressions) or _input_fields(rel)
            case _ if isinstance(rel, _PASSING):
                return [(input, field) for input in rel.inputs]
            case TableModify():
                return []
        if found := sources(rel, field):
            return [(source.rel, source.field) for source in found]
        # An operator of the user's own may make any field from any other.
        return _input_fields(rel)

    def _read(self, rel: RelNode, exprs: Iterable[RexNode]) -> list[Field]:
        """The fields whose values some expressions of an operator are made from."""
        found: list[Field] = []
        for part in postorder(exprs, _value_operands):
            match part:
                case RexInputRef(index) | RexPatternFieldRef(_, index):
                    found.append(_input_field(rel, index))
                case RexFieldAccess(RexCorrelVariable(id), index):
                    found += [_input_field(binder, index) for binder in self._binding(id, rel)]
                case RexSubQuery(kind) if kind != "EXISTS":
                    found += _all_fields(plan_of(part))
        return found

    def _binding(self, variable: int, reader: RelNode) -> list[RelNode]:
        """The operators whose row `reader` sees. Two parts of a plan may use one number."""
        binders = self._binders.get(variable, [])
        if len(binders) == 1:
            return binders

        def scope(rel: RelNode) -> list[RelNode]:
            return [*rel.sub_plans(), *rel.inputs[1:] * isinstance(rel, Correlate)]

        def inside(rel: RelNode) -> list[RelNode]:
            below = (*rel.inputs, *rel.sub_plans())
            return [x for x in below if rel not in binders or x not in scope(rel)]

        return [rel for rel in binders if rel is reader or reader in postorder(scope(rel), inside)]

    def influences(self) -> Iterator[tuple[Role, list[Field]]]:
        """The fields that choose, pair, group or order rows, operator by operator."""
        for rel in self._operators:
            for role, exprs in _expression_roles(rel):
                yield role, self._read(rel, exprs)
            match rel:
                case Aggregate(input, keys):
                    yield "group", [(input, key) for key in keys]
                case Sort(input, order) | SortExchange(input, order=order):
                    yield "order", [(input, key.index) for key in order]
                case Match(input, partition=partition, order=order):
                    yield "group", [(input, key) for key in partition]
                    yield "order", [(input, key.index) for key in order]
                case Intersect() | Minus():
                    yield "filter", _input_fields(rel)
                case Union(all=False) | RepeatUnion(all=False):
                    yield "group", _input_fields(rel)


def _expression_roles(rel: RelNode) -> Iterator[tuple[Role, Iterable[RexNode]]]:
    match rel:
        case Filter() | Calc():
            yield "filter", [rel.condition]
        case Join() | AsofJoin() | Correlate():
            yield "join", rel.expressions
        case Match(definitions=definitions):
            yield "filter", definitions
    for part in postorder(rel.expressions, lambda expr: expr.operands):
        if isinstance(part, RexOver):
            yield "group", part.partition
            yield "order", [key.expr for key in part.order]
            part = part.call
        if isinstance(part, RexAggregate):
            yield "filter", filter(None, [part.filter])
            yield "group", part.distinct_keys
            yield "order", [key.expr for key in part.order]


def _value_operands(expr: RexNode) -> Iterable[RexNode]:
    """The operands, less those that only choose and order the rows that a call sees."""
    call = expr.call if isinstance(expr, RexOver) else expr
    if not isinstance(call, RexAggregate):
        return expr.operands
    keys = call.order if call.function.order == "argument" else ()
    return (*call.arguments, *(key.expr for key in keys))


def _all_fields(rel: RelNode) -> list[Field]:
    return [(rel, i) for i in range(rel.width)]


def _input_fields(rel: RelNode) -> list[Field]:
    return [field for input in rel.inputs for field in _all_fields(input)]


def _input_field(rel: RelNode, index: int) -> Field:
    for input in rel.inputs:
        if index < input.width:
            break
        index -= input.width
    return input, index


def _passes_through(rel: RelNode, input: RelNode) -> bool:
    return rel.row_type.names[: input.width] == input.row_type.names


def _unnested(rel: Uncollect, field: int) -> list[Field]:
    """The collection that a field's values are in. The position depends on them all."""
    for ref in fields_of(rel.input):
        alone = rel.replace(input=Project(rel.input, (ref,), ("items",)), ordinality=False)
        if field < alone.width:
            return [(rel.input, ref.index)]
        field -= alone.width
    return _all_fields(rel.input)
