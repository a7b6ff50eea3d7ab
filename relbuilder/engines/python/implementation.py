"""Choosing the Python engine's algorithm for each logical operator."""

from __future__ import annotations

from collections.abc import Container, Sequence

from planner import nodes as logical
from planner.conditions import swapped
from planner.nodes import Calc, FieldOrder, Filter, Join, Project, RelNode, Sort, fields_of
from planner.nodes.joins import pads_left
from relbuilder.engines.dependencies import free_variables
from relbuilder.engines.python import nodes
from relbuilder.engines.python.keys import Equality, split_condition
from rex.calls import and_
from rex.errors import NotSupportedError
from rex.fields import substitute
from rex.nodes import TRUE, WINDOW, RexInputRef

# Merging ever longer conditions would make a long chain of filters take quadratic time.
_MAX_MERGED_SIZE = 200

_ONLY_WAY: dict[type[RelNode], type[RelNode]] = {
    logical.TableScan: nodes.EnumerableTableScan,
    logical.Values: nodes.EnumerableValues,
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
    logical.TableFunctionScan: nodes.EnumerableTableFunctionScan,
    logical.Combine: nodes.EnumerableCombine,
}


def in_python(rel: RelNode, inputs: list[RelNode], shared: Container[RelNode] = ()) -> RelNode:
    """The physical form of one logical operator, over physical `inputs`.

    It may absorb or change an input that is not among those that are `shared`.
    """
    match rel:
        case Filter() | Project() | Calc():
            return _calc(rel, inputs[0], may_merge=inputs[0] not in shared)
        case Join():
            return _join(rel, *inputs)
        case Sort(_, order, offset, fetch):
            sorting = nodes.EnumerableLimitSort if fetch else nodes.EnumerableSort
            return (sorting if order else nodes.EnumerableLimit)(inputs[0], order, offset, fetch)
        case logical.Union(all=False):
            # Repeats need dropping only once, at the top of a tower of unions.
            inputs = [
                x.replace(all=True)
                if isinstance(x, nodes.EnumerableUnion) and x not in shared
                else x
                for x in inputs
            ]
        case logical.SortExchange(order=order) if order:
            return nodes.EnumerableSort(inputs[0], order)
        case logical.Exchange() | logical.Snapshot():
            return inputs[0]
        case logical.TableFunctionScan(sources) if sources:
            raise NotSupportedError("a table function that reads a relation cannot run yet")
    if type(rel) not in _ONLY_WAY:
        raise NotSupportedError(f"{rel.name} can be planned, but cannot run yet")
    return _ONLY_WAY[type(rel)](*rel.with_inputs(inputs).field_values())


def _calc(rel: Filter | Project | Calc, input: RelNode, may_merge: bool) -> Calc:
    exprs = fields_of(rel.input) if isinstance(rel, Filter) else rel.exprs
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
    return is_short and all(isinstance(expr, RexInputRef) for expr in calc.exprs)


def _join(join: Join, left: RelNode, right: RelNode) -> RelNode:
    keys, _ = split_condition(join.condition, left.width)
    if keys and join.kind in ("inner", "right") and free_variables(left) < free_variables(right):
        # In a loop, the side that stays the same is filed once, whatever its size.
        mirror, places = swapped(join.with_inputs([left, right]))
        hashed = nodes.EnumerableHashJoin(*mirror.field_values())
        refs = fields_of(hashed)
        return nodes.EnumerableCalc(hashed, tuple([refs[i] for i in places]), join.row_type.names)
    return _algorithm(join, keys, left, right)(left, right, join.condition, join.kind)


def _algorithm(join: Join, keys: Sequence[Equality], left: RelNode, right: RelNode) -> type[Join]:
    if not keys:
        return nodes.EnumerableNestedLoopJoin
    orders = [_known_order(left), _known_order(right)]
    can_merge = join.kind != "left_mark" and not pads_left(join.kind)
    if can_merge and min(map(len, orders)) >= len(keys):
        in_order = (
            not key.nulls_match and _ascends(key.left, a) and _ascends(key.right, b)
            for key, a, b in zip(keys, *orders, strict=False)
        )
        if all(in_order):
            return nodes.EnumerableMergeJoin
    return nodes.EnumerableHashJoin


def _ascends(key: object, order: FieldOrder) -> bool:
    return isinstance(key, RexInputRef) and key.index == order.index and not order.descending


def _known_order(rel: RelNode) -> list[FieldOrder]:
    """The order of a Sort, seen through one Calc."""
    below = rel.input if isinstance(rel, Calc) and not rel.flags & WINDOW else rel
    order = list(below.order) if isinstance(below, Sort) else []
    if not order or not isinstance(rel, Calc):
        return order
    places = {x.index: i for i, x in enumerate(rel.exprs) if isinstance(x, RexInputRef)}
    kept = next((n for n, key in enumerate(order) if key.index not in places), len(order))
    return [key.replace(index=places[key.index]) for key in order[:kept]]
