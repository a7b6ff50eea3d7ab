"""The inputs of joins that Spark should send to every worker, and would not think to."""

from __future__ import annotations

import math

from planner import nodes
from planner.nodes import RelNode
from relbuilder.engines.execution import FindTable
from relbuilder.engines.operators import own_inputs
from rex.nodes import VOLATILE
from rex.traversal import postorder

_MAX_VALUES = 2_000_000


def small_joins(plan: RelNode, find_table: FindTable) -> set[RelNode]:
    """Spark takes any join of two small tables for large, and shuffles what it is joined to.

    A broadcast that is too large would end the driver. So this goes by the worst case, in which
    every pair matches, and never by an estimate.
    """
    most: dict[RelNode, float] = {}
    has_join: dict[RelNode, bool] = {}
    small = set()
    for rel in postorder([plan], own_inputs):
        inputs = own_inputs(rel)
        most[rel] = _most_rows(rel, [most[x] for x in inputs], find_table)
        has_join[rel] = isinstance(rel, nodes.Join) or any(has_join[x] for x in inputs)
        if isinstance(rel, nodes.Join) and rel.kind in ("inner", "left", "semi", "anti"):
            side = min(inputs, key=most.__getitem__) if rel.kind == "inner" else rel.right
            fits = most[side] * side.width <= _MAX_VALUES
            if fits and has_join[side] and not side.flags & VOLATILE:
                small.add(side)
    return small


def _most_rows(rel: RelNode, inputs: list[float], find_table: FindTable) -> float:
    match rel:
        case nodes.TableScan(table) if not table.is_transient:
            rows = find_table(table).statistics().rows
            return math.inf if rows is None else max(rows, 1)
        case nodes.Join(kind="inner" | "left"):
            return math.prod(inputs)
        case nodes.Join(kind="semi" | "anti") | nodes.Filter() | nodes.Project() | nodes.Sort():
            return inputs[0]
        case nodes.Aggregate(sets=None):
            return inputs[0]
    return math.inf
