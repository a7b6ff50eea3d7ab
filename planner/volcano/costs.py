"""What an operator costs, when nothing is known of the engine."""

from __future__ import annotations

import math
from collections.abc import Callable

from planner import nodes
from planner.metadata.query import MetadataQuery
from planner.metadata.selectivity import key_sides
from planner.nodes import RelNode
from rex.calls import conjuncts
from rex.fields import first_fields
from rex.nodes import WINDOW

#: The cost of running a logical operator as a class of physical one, without that of its inputs.
#: For a converter, the operator is the one whose rows it carries. Costs add up, in a unit of the
#: model's own. None may be negative, and `math.inf` forbids.
CostModel = Callable[[RelNode, type[RelNode], MetadataQuery], float]


def row_steps(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
    """The default cost model: roughly how many comparisons, lookups and appends it takes."""
    inputs = list(map(mq.row_count, rel.inputs))
    taken, given = sum(inputs), mq.row_count(rel)
    per_row = sum([expr.size - 1 for expr in rel.expressions]) / 2
    match rel:
        case nodes.Project() | nodes.Calc():
            windows = sum([bool(expr.flags & WINDOW) for expr in rel.exprs])
            return taken * (per_row + 30 * windows + 0.1)
        case nodes.Join() if _has_key(rel):
            # To file a right row costs more than to look up a left one.
            return 2 * inputs[0] + 6 * inputs[1] + given * per_row
        case nodes.Join() | nodes.Correlate():
            return math.prod(inputs) * (1 + per_row)
        case nodes.Aggregate(_, keys, calls):
            return taken * len(rel.grouping_sets) * (len(keys) + 2 * len(calls)) + 10 * given
        case nodes.Sort(_, order):
            return taken * len(order) * math.log2(2 + given) / 2 + given
        case nodes.SetOp() | nodes.AsofJoin():
            return 4 * taken
    return taken * per_row + given


def _has_key(join: nodes.Join) -> bool:
    right = ~first_fields(join.left.width)
    return any(key_sides(term, right) for term in conjuncts(join.condition))
