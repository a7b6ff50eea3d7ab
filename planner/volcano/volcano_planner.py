"""The planner that explores, searches, and builds the plan that won."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from planner.hep import Phase
from planner.matching import Rule
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.nodes.base import checked_plan
from planner.recursion import run
from planner.tracing import Step
from planner.volcano.choices import Choice, only_choice
from planner.volcano.conventions import LOGICAL, Convention, Traits
from planner.volcano.costs import CostModel, row_steps
from planner.volcano.exploration import Exploration
from planner.volcano.memo import Group, Memo
from planner.volcano.search import Search
from rex.errors import NotSupportedError, ProgrammingError

_BASE_BUDGET = 5_000
_BUDGET_PER_OPERATOR = 20


class VolcanoPlanner:
    """Finds the cheapest of all the plans that its rules can reach.

    Unlike `HepPlanner` it forgets no plan, so a rule need not always help, and may undo another.
    The result is in the first of `conventions`. Rules are tried on at most `budget` matches, by
    default a number that grows with the plan; past that, a `BudgetWarning` names the rules that
    were still firing, and the result is the best of the plans so far. If the cost model
    `never_forbids`, it is not asked about a plan that can be run in only one way.
    """

    def __init__(
        self,
        rules: Iterable[Rule] = (),
        *,
        cost_model: CostModel = row_steps,
        conventions: Sequence[Convention] = (LOGICAL,),
        budget: int | None = None,
        never_forbids: bool = False,
    ) -> None:
        if not callable(cost_model):
            hint = "give a function of (rel, algorithm, mq)"
            raise ProgrammingError(f"{cost_model!r} is not a cost model", hint)
        self.rules = Phase(rules).index
        self.cost_model, self.conventions, self.budget = cost_model, conventions, budget
        self._never_forbids = never_forbids

    def optimize(
        self, plan: RelNode, mq: MetadataQuery | None = None, steps: list[Step] | None = None
    ) -> RelNode:
        """The cheapest plan. If rules led to it, a step that names them is added to `steps`."""
        return self.choose(checked_plan(plan), mq or MetadataQuery(), steps).physical()

    def choose(self, plan: RelNode, mq: MetadataQuery, steps: list[Step] | None = None) -> Choice:
        """As `optimize`, but gives the choices before they are built."""
        is_fixed = self._never_forbids and not self.rules.rules and len(self.conventions) == 1
        if is_fixed and (only := only_choice(plan.walk(), self.conventions[0])):
            return only
        memo = Memo(plan)
        origins = self._explore(memo, mq)
        winner = self._search(memo, plan, mq)
        if steps is not None and (chosen := winner.logical()) is not plan:
            used = (origins.get(choice.offer.rel) for choice in winner.walk())
            names = dict.fromkeys(rule.name for rule in used if rule)
            steps.append(Step(", ".join(names) or "merge_groups", plan, chosen))
        return winner

    def _explore(self, memo: Memo, mq: MetadataQuery) -> Mapping[RelNode, Rule]:
        if not self.rules.rules:
            return {}
        default = _BASE_BUDGET + _BUDGET_PER_OPERATOR * len(memo.changed)
        exploration = Exploration(memo, self.rules, mq)
        exploration.run(default if self.budget is None else self.budget)
        return exploration.origins

    def _search(self, memo: Memo, plan: RelNode, mq: MetadataQuery) -> Choice:
        """If readers disagree on how to compute a shared group, it gets a home, and we repeat."""
        homes: dict[Group, Convention] = {}
        while True:
            search = Search(memo, self.conventions, self.cost_model, mq, homes)
            winner = run(search.best(memo.group_of(plan), Traits(self.conventions[0]), math.inf))
            if winner is None:
                raise self._no_plan(plan)
            ways: dict[Group, list[Convention]] = defaultdict(list)
            for choice in winner.walk():
                if choice.role == "member" and (group := memo.group_of(choice.offer.rel)).is_shared:
                    ways[group].append(choice.convention)
            disputed = [group for group in ways if len(ways[group]) > 1 and group not in homes]
            if not disputed:
                return winner
            homes |= {group: min(ways[group], key=self.conventions.index) for group in disputed}

    def _no_plan(self, plan: RelNode) -> Exception:
        for rel in plan.walk():
            if not any(list(convention.offers(rel, ())) for convention in self.conventions):
                return NotSupportedError(f"{rel.name} can be planned, but cannot run yet")
        hint = "check that the cost model leaves some way to run each operator"
        return ProgrammingError("no plan for this query has a finite cost", hint)
