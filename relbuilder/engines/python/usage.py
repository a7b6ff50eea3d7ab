"""How each operator of a physical plan is used: which fields, how often, and how deep down."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from planner.metadata.needs import needed_fields
from planner.nodes import Calc, RelNode
from relbuilder.engines.dependencies import bound_by, free_variables
from relbuilder.engines.python.nodes import Enumerable
from rex.nodes import CORRELATED, RECURSIVE
from rex.traversal import postorder

# Generators that pull from each other use Python's stack, a few frames for each operator.
_MAX_HEIGHT = 64


def own_inputs(rel: RelNode) -> Sequence[RelNode]:
    """What lies under another engine's operator is that engine's concern."""
    return rel.inputs if isinstance(rel, Enumerable) else ()


class Usage:
    """What must be known of the whole plan before code is written for any part."""

    def __init__(self, plan: RelNode) -> None:
        self.operators = postorder([plan], own_inputs)
        self.needed = needed_fields(self.operators)
        uses = Counter([input for rel in self.operators for input in own_inputs(rel)])
        #: Sub-plans whose rows are kept: they are shared, or stay the same while a loop repeats.
        self.kept = {rel for rel, count in uses.items() if count > 1}
        #: Sub-plans that are run ahead of time, because they lie too deep to be pulled from.
        self.deep: set[RelNode] = set()
        if plan.flags & (CORRELATED | RECURSIVE):
            self._keep_invariants()
        if plan.depth > _MAX_HEIGHT:
            self._keep_deep_parts()

    def _keep_invariants(self) -> None:
        for rel in self.operators:
            free, inputs = free_variables(rel), own_inputs(rel)
            self.kept.update(x for x in inputs[:-1] if free_variables(x) != free)
            self.kept.update(x for x in inputs[-1:] if free_variables(x) != free | bound_by(rel))

    def _keep_deep_parts(self) -> None:
        heights: dict[RelNode, int] = {}
        for rel in self.operators:
            is_fused = isinstance(rel, Calc) and rel not in self.kept
            height = max([heights[input] for input in own_inputs(rel)], default=0) + (not is_fused)
            heights[rel] = height if height <= _MAX_HEIGHT else 0
            if height > _MAX_HEIGHT:
                self.deep.add(rel)
        self.kept |= self.deep
