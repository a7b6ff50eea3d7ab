"""A database has no statistics for rows that it is sent, and takes them to be filtered afresh.

It then expects one row where there are thousands, and pairs them in a nested loop. So conditions
that they already meet are put inside a COALESCE, of which a planner assumes nothing.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner import nodes
from planner.nodes import RelNode
from planner.volcano import Converter
from relbuilder.engines.operators import own_inputs
from relbuilder.engines.spools import EnumerableSpool
from rex import types
from rex.calls import and_, conjuncts, is_call
from rex.functions.comparison import EQUALS
from rex.functions.logic import COALESCE, OR
from rex.nodes import FALSE, RexCall
from rex.traversal import postorder


def with_opaque_choices(plan: RelNode) -> RelNode:
    """From an OR in a join, PostgreSQL would draw a filter for each input, as we have done."""
    operators = postorder([plan], own_inputs)
    if not any(isinstance(rel, Converter) for rel in operators):
        return plan
    done: dict[RelNode, RelNode] = {}
    for rel in operators:
        new = rel if isinstance(rel, Converter) else rel.with_inputs([done[x] for x in rel.inputs])
        terms = conjuncts(rel.condition) if isinstance(rel, nodes.Join) else ()
        if any(is_call(x, EQUALS) for x in terms) and any(is_call(x, OR) for x in terms):
            hidden = (
                RexCall(COALESCE, (x, FALSE), types.BOOLEAN) if is_call(x, OR) else x for x in terms
            )
            new = new.replace(condition=and_(list(hidden)))
        done[rel] = new
    return done[plan]


def is_repeated(listing: nodes.Join, operators: Sequence[RelNode]) -> bool:
    """Whether a list's keys come from rows that are sent too, and joined before any grouping."""

    def ungrouped(rel: RelNode) -> Sequence[RelNode]:
        return () if isinstance(rel, nodes.Aggregate) else own_inputs(rel)

    joins: list[RelNode] = [x for x in operators if isinstance(x, nodes.Join) and x.kind == "inner"]
    return any(
        isinstance(sent, Converter)
        and _spool_of(sent) is _spool_of(listing.right)
        and listing in postorder([join], ungrouped)
        for join in joins
        for sent in join.inputs
    )


def _spool_of(rel: RelNode) -> RelNode:
    while len(rel.inputs) == 1 and not isinstance(rel, EnumerableSpool):
        (rel,) = rel.inputs
    return rel
