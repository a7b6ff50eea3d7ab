"""Choosing the engine that runs each operator: each is a convention of the cost-based planner."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.tracing import Step
from planner.volcano import Choice, Convention, Offer, Order, Traits, VolcanoPlanner
from relbuilder.engines import duckdb
from relbuilder.engines.dependencies import is_ordered, is_tied, passes_order
from rex.nodes import VOLATILE

# A fragment is a connected part of the plan that one engine runs. It computes its shared
# operators once, but shares nothing with other fragments; and it calls those below it.
_MAX_RUNS = 4
_MAX_NESTED_FRAGMENTS = 12


class DuckDBConvention(Convention):
    """DuckDB picks its own algorithms, so there is one offer for each operator that it supports."""

    def __init__(self, supports: Callable[[RelNode], bool]) -> None:
        self._supports = supports
        self._is_allowed: dict[RelNode, bool] = {}

    def offers(self, rel: RelNode, order: Order) -> Iterator[Offer]:
        if not order and self._allows(rel):
            # DuckDB need not keep the order of rows that Python hands it.
            need = Traits(self, (), is_native=passes_order(rel) and is_ordered(rel))
            yield Offer(rel, duckdb.physical_class(rel), (need,) * len(rel.inputs))

    def converter(self, rel: RelNode, source: Convention) -> type[RelNode] | None:
        return None if is_tied(rel) else duckdb.EnumerableToDuckDBConverter

    def forbid(self, rel: RelNode) -> None:
        self._is_allowed[rel] = False

    def _allows(self, rel: RelNode) -> bool:
        if rel not in self._is_allowed:
            self._is_allowed[rel] = self._supports(rel)
        return self._is_allowed[rel]


def place(
    planner: VolcanoPlanner, plan: RelNode, mq: MetadataQuery, steps: list[Step] | None = None
) -> Choice:
    """The planner's choices, made again with less in DuckDB for as long as they are unsound."""
    while True:
        taken: list[Step] | None = None if steps is None else []
        winner = planner.choose(plan, mq, taken)
        choices = winner.walk()
        unsound = _unsound(choices)
        if not unsound:
            if steps is not None and taken:
                steps += taken
            return winner
        # With all that lies above it in Python, an operator has one reader and runs once.
        _, in_duckdb = planner.conventions
        assert isinstance(in_duckdb, DuckDBConvention)
        for choice in choices:
            if not unsound.isdisjoint(choice.inputs):
                unsound.add(choice)
                if choice.role != "converter":
                    in_duckdb.forbid(choice.offer.rel)


def _unsound(choices: Sequence[Choice]) -> set[Choice]:
    """The operators that would run too often, or too deep down. The root comes last."""
    if all(choice.role != "converter" for choice in choices[:-1]):
        return set()
    # Each operator's runs, told apart by the converters through which they are reached.
    paths: dict[Choice, set[tuple[Choice, ...]]] = defaultdict(set, {choices[-1]: {()}})
    unsound: set[Choice] = set()
    for choice in reversed(choices):
        own = paths.pop(choice, set())
        is_volatile = choice.offer.rel.flags & VOLATILE
        allowed = 1 if is_volatile else _MAX_RUNS if choice.inputs else math.inf
        if len(own) > allowed or any(len(path) > _MAX_NESTED_FRAGMENTS for path in own):
            unsound.add(choice)
            own = {()}
        if choice.role == "converter":
            own = {(*path, choice) for path in own}
        for input in choice.inputs:
            paths[input] |= own
    return unsound
