"""Choosing the engine that runs each operator: each is a convention of the cost-based planner."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence

from planner.metadata.query import MetadataQuery
from planner.nodes import Filter, Project, RelNode, TableScan
from planner.sharing import Fetched, Shared
from planner.tracing import Step
from planner.volcano import Choice, Convention, CostModel, Offer, Order, Traits, VolcanoPlanner
from relbuilder.engines.dependencies import is_ordered, is_tied, passes_order
from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import FindTable
from relbuilder.engines.operators import LOGICAL, PYTHON, converter_class, physical_class
from relbuilder.engines.python.nodes import Skipped
from relbuilder.engines.spools import EnumerableSpool
from rex.nodes import VOLATILE
from rex.traversal import postorder

# A fragment is a connected part of the plan that one engine runs. It computes its shared
# operators once, but shares nothing with other fragments; and it calls those below it.
_MAX_RUNS = 4
_MAX_NESTED_FRAGMENTS = 12


class EngineConvention(Convention):
    """An engine picks its own algorithms, so there is one offer for an operator that it supports.

    This is the connection's own engine, which may be sent the rows of any input.
    """

    def __init__(self, engine: Engine, find_table: FindTable) -> None:
        self.name, self.engine, self._find_table = engine.name, engine, find_table
        self._is_allowed: dict[RelNode, bool] = {}

    def offers(self, rel: RelNode, order: Order) -> Iterator[Offer]:
        if not order and isinstance(rel, Fetched) and self._is_allowed.get(rel, True):
            yield self.offer(rel, Skipped)
        elif not order and type(rel) is Shared and self._is_allowed.get(rel, True):
            # It holds Arrow, so no value is converted.
            yield self.offer(rel, EnumerableSpool)
        elif not order and self.runs(rel):
            # It need not keep the order of rows that it is handed.
            need = Traits(self, (), is_native=passes_order(rel) and is_ordered(rel))
            yield self._offer(rel, (need,) * len(rel.inputs))

    def converter(self, rel: RelNode, source: Convention) -> type[RelNode] | None:
        return None if is_tied(rel) else converter_class(source.name, self.name)

    def build(self, offer: Offer, inputs: Sequence[RelNode], shared: Container[RelNode]) -> RelNode:
        return inputs[0] if offer.algorithm is Skipped else super().build(offer, inputs, shared)

    def algorithm(self, rel: RelNode) -> type[RelNode]:
        logical: type = type(rel)
        return physical_class(self.name, logical)

    def forbid(self, rel: RelNode) -> None:
        self._is_allowed[rel] = False

    def _offer(self, rel: RelNode, needs: Sequence[Traits]) -> Offer:
        return Offer(rel, self.algorithm(rel), tuple(needs))

    def runs(self, rel: RelNode) -> bool:
        if rel not in self._is_allowed:
            self._is_allowed[rel] = type(rel) in LOGICAL and self._supports(rel)
        return self._is_allowed[rel]

    def _supports(self, rel: RelNode) -> bool:
        if isinstance(rel, TableScan) and not rel.table.is_transient:
            home = self._find_table(rel.table).engine
            if home is not None and home is not self.engine:
                return False
        return self.engine.supports(rel, self._find_table)


class SourceConvention(EngineConvention):
    """The engine of some tables. Each of its operators lies above the scan of one of them.

    If it `only_reads`, it is given no more than to pick rows and columns.
    """

    def __init__(
        self, engine: Engine, find_table: FindTable, scans: Collection[RelNode], only_reads: bool
    ) -> None:
        super().__init__(engine, find_table)
        self.scans, self._only_reads = scans, only_reads
        self._reads_own: dict[RelNode, bool] = {}

    def offers(self, rel: RelNode, order: Order) -> Iterator[Offer]:
        if order or not self._is_above_own(rel) or not self.runs(rel):
            return
        native, sent = Traits(self, (), True), Traits(self)
        positions = range(len(rel.inputs))
        needs = [sent if self.engine.accepts(rel, i) else native for i in positions]
        if native in needs or not needs:
            yield self._offer(rel, needs)
            return
        for anchor in [i for i in positions if self._is_above_own(rel.inputs[i])][:2]:
            yield self._offer(rel, [native if i == anchor else sent for i in positions])

    def takes_keys(self, semi_join: RelNode) -> bool:
        return self.runs(semi_join) and self.engine.accepts(semi_join, 1)

    def surcharge(self, offer: Offer, is_converter: bool, mq: MetadataQuery) -> float:
        rel, costs = offer.rel, self.engine.costs
        if not is_converter:
            return self.engine.cost(rel, mq)
        values = mq.row_count(rel) * max(rel.width, 1)
        if offer.needs[0].convention is self:
            is_for_python = offer.algorithm is converter_class(self.name, PYTHON)
            return costs.start + (costs.per_value + costs.per_python_value * is_for_python) * values
        return costs.per_sent_value * values

    def _supports(self, rel: RelNode) -> bool:
        is_reading = isinstance(rel, TableScan | Filter | Project)
        return (is_reading or not self._only_reads) and super()._supports(rel)

    def _is_above_own(self, rel: RelNode) -> bool:
        known = self._reads_own
        if rel not in known:
            for each in postorder([rel], lambda x: [i for i in x.inputs if i not in known]):
                known[each] = each in self.scans or any(known[i] for i in each.inputs)
        return known[rel]


def is_cheaper_in_python(
    in_python: Choice,
    operators: Sequence[RelNode],
    other: EngineConvention,
    cost: CostModel,
    mq: MetadataQuery,
) -> bool:
    """Of the whole plan, on one engine or the other.

    To run only the last steps in Python would save little, and cost much if an estimate is too low.
    """
    own = sum([cost(x.offer.rel, x.offer.algorithm, mq) for x in in_python.walk()])
    own -= cost(operators[-1], converter_class(other.name, PYTHON), mq)
    for rel in operators:
        if own <= 0:
            break
        own -= cost(rel, other.algorithm(rel), mq)
    return own <= 0


def all_on(engine: EngineConvention, operators: Sequence[RelNode]) -> RelNode:
    """The physical plan that leaves every operator to one engine. Inputs come first."""
    built: dict[RelNode, RelNode] = {}
    for rel in operators:
        inputs = [*map(built.__getitem__, rel.inputs)]
        built[rel] = engine.algorithm(rel)(*rel.values_over(inputs))
    return built[operators[-1]]


def place(
    planner: VolcanoPlanner, plan: RelNode, mq: MetadataQuery, steps: list[Step] | None = None
) -> Choice:
    """The planner's choices, made again with more in Python for as long as they are unsound."""
    engines = [x for x in planner.conventions if isinstance(x, EngineConvention)]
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
        for choice in choices:
            if not unsound.isdisjoint(choice.inputs):
                unsound.add(choice)
                for engine in engines if choice.role != "converter" else ():
                    engine.forbid(choice.offer.rel)


def _unsound(choices: Sequence[Choice]) -> set[Choice]:
    """The operators that would run too often, or too deep down. The root comes last."""
    if all(choice.role != "converter" for choice in choices[:-1]):
        return set()
    # Each operator's runs, told apart by the converters through which they are reached.
    paths: dict[Choice, set[tuple[Choice, ...]]] = defaultdict(set, {choices[-1]: {()}})
    unsound: set[Choice] = set()
    for choice in reversed(choices):
        own = paths.pop(choice, set())
        if choice.offer.algorithm is EnumerableSpool:
            own = {()}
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
