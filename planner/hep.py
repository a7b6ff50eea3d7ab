"""The heuristic planner: it applies rules wherever they fit, until none does."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from planner.correlation import continued
from planner.matching import Rule, RuleIndex
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.nodes.base import checked_plan
from planner.recursion import Recursive, run
from planner.tracing import Step, check_rewrite, fired
from rex.errors import InternalError, ProgrammingError

_BASE_BUDGET = 2_000
_BUDGET_PER_OPERATOR = 100
_RECENT = 50


class Phase:
    """Rules that run together, to a fixed point or until they have fired `limit` times.

    Rules are tried from the root down, or with `bottom_up` on an operator's inputs first.
    """

    def __init__(
        self, rules: Iterable[Rule], *, bottom_up: bool = False, limit: int | None = None
    ) -> None:
        self.index, self.bottom_up, self.limit = RuleIndex(rules), bottom_up, limit
        for each in self.rules:
            if not isinstance(each, Rule):
                raise ProgrammingError(f"{each!r} is not a rule", "declare it with @rule(...)")

    @property
    def rules(self) -> tuple[Rule, ...]:
        """Its rules, in the order in which they are tried."""
        return self.index.rules

    def of(self, rules: Iterable[Rule]) -> Phase:
        """A phase like this one, with other rules."""
        return Phase(rules, bottom_up=self.bottom_up, limit=self.limit)


class HepPlanner:
    """Runs a program: phases in turn, each a `Phase` or just its rules.

    A phase that fires more than `budget` times is taken to loop, and is an error. By default the
    budget grows with the plan. With `check`, each rewrite is checked as it is made.
    """

    def __init__(
        self, *phases: Phase | Iterable[Rule], budget: int | None = None, check: bool = False
    ) -> None:
        self.phases = tuple(x if isinstance(x, Phase) else Phase(x) for x in phases)
        self.budget, self.check = budget, check

    def optimize(
        self, plan: RelNode, mq: MetadataQuery | None = None, steps: list[Step] | None = None
    ) -> RelNode:
        """The plan once no rule applies. Each rewrite is added to `steps`, if that is given."""
        mq, original = mq or MetadataQuery(), checked_plan(plan)
        for phase in self.phases:
            if phase.index.may_apply(plan.kinds):
                plan = run(_Sweep(self, phase, plan, mq, steps).normalize(plan))
        return continued(plan, original)

    def trace(self, plan: RelNode, mq: MetadataQuery | None = None) -> list[Step]:
        """The rewrites that `optimize` makes, in order."""
        steps: list[Step] = []
        self.optimize(plan, mq, steps)
        return steps


class _Sweep:
    """One phase on one plan. An operator is normalized once, however often it is met."""

    def __init__(
        self,
        planner: HepPlanner,
        phase: Phase,
        plan: RelNode,
        mq: MetadataQuery,
        steps: list[Step] | None,
    ) -> None:
        self.planner, self.phase, self.plan, self.mq, self.steps = planner, phase, plan, mq, steps
        self.normal: dict[RelNode, RelNode] = {}
        self.fired = 0
        self.budget = _BASE_BUDGET if planner.budget is None else planner.budget
        self.recent: deque[str] = deque(maxlen=_RECENT)
        #: The operators above the current one, each with those of its inputs that are done.
        self.path: list[tuple[RelNode, list[RelNode]]] = []
        self.shown = plan

    def normalize(self, start: RelNode) -> Recursive[RelNode]:
        normal, rel = self.normal, start
        while rel not in normal:
            if not self.phase.bottom_up and (rewritten := self._fire(rel)):
                rel = rewritten
                continue
            inputs: list[RelNode] = []
            self.path.append((rel, inputs))
            for input in rel.inputs:
                known = normal.get(input) if self.phase.index.may_apply(input.kinds) else input
                inputs.append(known or (yield self.normalize(input)))
            self.path.pop()
            rebuilt = rel.with_inputs(inputs)
            if self.phase.bottom_up and (rewritten := self._fire(rebuilt)):
                rel = rewritten
            elif self.phase.bottom_up or rebuilt is rel:
                normal[rel] = normal[rebuilt] = rebuilt
            else:
                rel = rebuilt
        normal[start] = normal[rel]
        return normal[rel]

    def _fire(self, rel: RelNode) -> RelNode | None:
        if self.fired == self.phase.limit:
            return None
        for rule in self.phase.index.for_operator(rel):
            if (result := fired(rule, rel, self.mq)) is not None:
                self._record(rule, rel, result)
                return result
        return None

    def _record(self, rule: Rule, before: RelNode, after: RelNode) -> None:
        if self.planner.check or not isinstance(after, RelNode):
            check_rewrite(rule.name, before, after)
        self.fired += 1
        self.recent.append(rule.name)
        if self.fired == _BASE_BUDGET and self.planner.budget is None:
            self.budget += _BUDGET_PER_OPERATOR * len(self.plan.walk(sub_queries=True))
        if self.fired > self.budget:
            names = ", ".join(sorted(set(self.recent)))
            raise InternalError(
                f"no fixed point after {self.budget:,} rewrites: {names} kept firing",
                "a rule may undo another or fit its own result; guard it, or limit its phase",
            )
        if self.steps is not None:
            for parent, done in reversed(self.path):
                after = parent.with_inputs([*done, after, *parent.inputs[len(done) + 1 :]])
            self.steps.append(Step(rule.name, self.shown, after))
            self.shown = after
