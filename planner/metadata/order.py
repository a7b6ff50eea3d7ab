"""Proven order."""

from __future__ import annotations

import itertools

from planner.metadata.facts import fact
from planner.nodes import FieldOrder, Project, RelNode, Sort
from rex.nodes import RexInputRef


@fact
def sort_order(rel: RelNode) -> tuple[FieldOrder, ...]:
    """The order in which every engine gives a plan's rows, as far as its fields show it."""
    match rel:
        case Sort(source, order):
            return order or sort_order(source)
        case Project(source, exprs) if order := sort_order(source):
            places = {x.index: i for i, x in enumerate(exprs) if isinstance(x, RexInputRef)}
            kept = itertools.takewhile(lambda key: key.index in places, order)
            return tuple(key.replace(index=places[key.index]) for key in kept)
    return ()
