"""The Python engine's implementation rules: the algorithms that can run each logical operator."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from planner import nodes as logical
from planner.conditions import swapped
from planner.nodes import Calc, FieldOrder, Filter, Join, Project, RelNode, Sort, fields_of
from planner.nodes.joins import pads_left
from planner.sharing import Fetched, KeyList, Shared
from planner.volcano import Convention, Offer, Order, Traits
from relbuilder.engines.dependencies import free_variables, is_ordered, is_tied
from relbuilder.engines.operators import PYTHON, converter_class
from relbuilder.engines.python import nodes
from relbuilder.engines.python.keys import split_condition
from relbuilder.engines.spools import EnumerableSpool
from rex.calls import and_
from rex.fields import are_fields, substitute
from rex.nodes import TRUE, WINDOW, RexInputRef, RexNode

# Merging ever longer conditions would make a long chain of filters take quadratic time.
_MAX_MERGED_SIZE = 200

_ONLY_WAY: dict[type[RelNode], type[RelNode]] = {
    logical.TableScan: nodes.EnumerableTableScan,
    logical.Values: nodes.EnumerableValues,
    logical.Filter: nodes.EnumerableCalc,
    logical.Project: nodes.EnumerableCalc,
    logical.Calc: nodes.EnumerableCalc,
    logical.AsofJoin: nodes.EnumerableAsofJoin,
    logical.Correlate: nodes.EnumerableCorrelate,
    logical.Aggregate: nodes.EnumerableAggregate,
    logical.Union: nodes.EnumerableUnion,
    logical.Intersect: nodes.EnumerableIntersect,
    logical.Minus: nodes.EnumerableMinus,
    logical.RepeatUnion: nodes.EnumerableRepeatUnion,
    logical.TableSpool: nodes.EnumerableTableSpool,
    logical.Uncollect: nodes.EnumerableUncollect,
    logical.Sample: nodes.EnumerableSample,
    logical.Match: nodes.EnumerableMatch,
    logical.Combine: nodes.EnumerableCombine,
    logical.Exchange: nodes.Skipped,
    logical.Snapshot: nodes.Skipped,
    Shared: EnumerableSpool,
    Fetched: nodes.Skipped,
    KeyList: nodes.Skipped,
}


class PythonConvention(Convention):
    """With `may_add_sorts`, it also offers what needs an order that the query does not make."""

    name = PYTHON

    def __init__(self, may_add_sorts: bool, elsewhere: Container[RelNode] = ()) -> None:
        """`elsewhere` has the scans that only their table's engine can run."""
        self._may_add_sorts, self._elsewhere = may_add_sorts, elsewhere

    def offers(self, rel: RelNode, order: Order) -> Iterator[Offer]:
        if order:
            if below := _order_below(rel, order):
                yield Offer(rel, nodes.EnumerableCalc, (Traits(self, below),))
        elif rel in self._elsewhere:
            return
        elif algorithm := _ONLY_WAY.get(type(rel)):
            yield self.offer(rel, algorithm)
        elif isinstance(rel, Join):
            yield from self._joins(rel)
        elif isinstance(rel, Sort):
            yield from self._sorts(rel)
        elif isinstance(rel, logical.SortExchange):
            yield self.offer(rel, nodes.EnumerableSort if rel.order else nodes.Skipped)
        elif isinstance(rel, logical.TableFunctionScan) and not rel.inputs:
            yield self.offer(rel, nodes.EnumerableTableFunctionScan)
        elif isinstance(rel, nodes.PythonOperator):
            yield self.offer(rel, type(rel))

    def _joins(self, join: Join) -> Iterator[Offer]:
        if not split_condition(join.condition, join.left.width)[0]:
            yield self.offer(join, nodes.EnumerableNestedLoopJoin)
            return
        if all(map(self._may_be_sorted, join.inputs)) and (orders := _merge_orders(join)):
            yield Offer(join, nodes.EnumerableMergeJoin, tuple([Traits(self, x) for x in orders]))
        yield self.offer(join, nodes.EnumerableHashJoin)

    def _sorts(self, sort: Sort) -> Iterator[Offer]:
        if not sort.order:
            yield self.offer(sort, nodes.EnumerableLimit)
            return
        if self._may_be_sorted(sort.input):
            algorithm = nodes.EnumerableLimit if sort.expressions else nodes.Skipped
            yield Offer(sort, algorithm, (Traits(self, sort.order),))
        yield self.offer(sort, nodes.EnumerableLimitSort if sort.fetch else nodes.EnumerableSort)

    def _may_be_sorted(self, rel: RelNode) -> bool:
        return self._may_add_sorts or is_ordered(rel)

    def converter(self, rel: RelNode, source: Convention) -> type[RelNode] | None:
        return None if is_tied(rel) else converter_class(source.name, PYTHON)

    def build(self, offer: Offer, inputs: Sequence[RelNode], shared: Container[RelNode]) -> RelNode:
        rel, algorithm = offer.rel, offer.algorithm
        if isinstance(rel, logical.Snapshot):
            return rel.with_inputs(inputs).present()
        if algorithm is nodes.Skipped:
            return inputs[0]
        match rel:
            case Filter() | Project() | Calc():
                return _calc(rel, inputs[0], may_merge=inputs[0] not in shared)
            case Join() if algorithm is nodes.EnumerableHashJoin and _left_stays(rel):
                return _mirrored(rel.with_inputs(inputs))
            case Join(_, _, condition, kind):
                return algorithm(*inputs, condition, kind)
            case Sort(_, order, offset, fetch):
                keys = () if algorithm is nodes.EnumerableLimit else order
                return algorithm(*inputs, keys, offset, fetch)
            case logical.SortExchange(order=order):
                return algorithm(*inputs, order)
            case logical.Union(all=False):
                # Repeats need dropping only once, at the top of a tower of unions.
                inputs = [
                    x.replace(all=True)
                    if isinstance(x, nodes.EnumerableUnion) and x not in shared
                    else x
                    for x in inputs
                ]
        return super().build(offer, inputs, shared)


def _exprs(rel: Filter | Project | Calc) -> tuple[RexNode, ...]:
    return fields_of(rel.input) if isinstance(rel, Filter) else rel.exprs


def _order_below(rel: RelNode, order: Order) -> Order:
    """The order of its input in which a Calc would give `order`, if there is one."""
    if not isinstance(rel, Filter | Project | Calc) or any(x.flags & WINDOW for x in _exprs(rel)):
        return ()
    exprs = [_exprs(rel)[key.index] for key in order]
    below = [
        key.replace(index=expr.index)
        for key, expr in zip(order, exprs, strict=True)
        if isinstance(expr, RexInputRef)
    ]
    return tuple(below) if len(below) == len(order) else ()


def _calc(rel: Filter | Project | Calc, input: RelNode, may_merge: bool) -> Calc:
    exprs = _exprs(rel)
    condition = rel.condition if isinstance(rel, Filter | Calc) else TRUE
    if may_merge and isinstance(input, nodes.EnumerableCalc) and _only_selects(input):
        if input.exprs != fields_of(input.input):
            exprs = tuple([substitute(expr, input.exprs) for expr in exprs])
            condition = substitute(condition, input.exprs)
        condition, input = and_([input.condition, condition]), input.input
    return nodes.EnumerableCalc(input, exprs, rel.row_type.names, condition)


def _only_selects(calc: Calc) -> bool:
    """Other Calcs share a loop all the same, and merging would repeat their computations."""
    is_short = calc.condition.size < _MAX_MERGED_SIZE
    return is_short and are_fields(calc.exprs)


def _merge_orders(join: Join) -> tuple[Order, Order] | None:
    """The orders in which a merge join needs its inputs, if one can do the job."""
    if join.kind == "left_mark" or pads_left(join.kind) or _left_stays(join):
        return None
    lefts, rights = [], []
    for left, right, nulls_match, _ in split_condition(join.condition, join.left.width)[0]:
        if nulls_match or not (isinstance(left, RexInputRef) and isinstance(right, RexInputRef)):
            return None
        lefts.append(FieldOrder(left.index))
        rights.append(FieldOrder(right.index))
    return tuple(lefts), tuple(rights)


def _left_stays(join: Join) -> bool:
    """In a loop, the side that stays the same is filed once, whatever its size."""
    can_swap = join.kind in ("inner", "right")
    return can_swap and free_variables(join.left) < free_variables(join.right)


def _mirrored(join: Join) -> RelNode:
    mirror, places = swapped(join)
    hashed = nodes.EnumerableHashJoin(*mirror.field_values())
    refs = fields_of(hashed)
    return nodes.EnumerableCalc(hashed, tuple([refs[i] for i in places]), join.row_type.names)
