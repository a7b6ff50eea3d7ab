"""The optimizer, one rule at a time."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from planner.hep import Phase
from planner.nodes import RelNode
from planner.pipeline import Pipeline, Stage
from planner.rules import all_rules
from planner.tracing import Step
from relbuilder.connection import Connection
from relbuilder.logical_plans import logical_plan
from relbuilder.notebook import Displayed
from relbuilder.plan_diff.tree_diff import changed_operators, tree_diff
from relbuilder.teaching.laws import Law, law_of
from relbuilder.teaching.listing import Listing
from relbuilder.teaching.queries import Query, read_query
from rex.errors import unknown_name

# The pass moves every condition in one walk. These rules share its guards, and move a condition
# past one operator at a time, so they go first and leave it only what they cannot do.
_PASS, _SMALL_STEPS = "push_filters", "move_filters"
_FILTER_RULES = (
    "FILTER_MERGE",
    "FILTER_PROJECT_TRANSPOSE",
    "FILTER_INTO_JOIN",
    "JOIN_CONDITION_PUSH",
    "FILTER_AGGREGATE_TRANSPOSE",
    "FILTER_SET_OP_TRANSPOSE",
    "FILTER_SORT_TRANSPOSE",
    "FILTER_CORRELATE",
)
# A pass goes off with any rule whose work it would do.
_ALSO_DOES = {_PASS: _FILTER_RULES, "order_joins": ("FILTER_INTO_JOIN", "JOIN_CONDITION_PUSH")}
# Nobody follows more than this, and the pass does the rest.
_MAX_SMALL_STEPS = 100


@attrs.frozen(repr=False)
class OptimizerStep(Displayed):
    """One change to a plan, with the law that allows it."""

    rule: str
    #: The law in words, and in symbols if it is a rule's.
    law: str
    formula: str
    before: RelNode
    after: RelNode
    #: The operators of `before` that went, moved or changed.
    changed_before: frozenset[RelNode]
    #: The operators of `after` that came, moved or changed.
    changed: frozenset[RelNode]

    @property
    def diff(self) -> str:
        """The plan after the step, with a word in the margin at each change."""
        return tree_diff(self.before, self.after) or str(self.after)

    def __repr__(self) -> str:
        return f"{Law(self.rule, self.law, self.formula)}\n{self.diff}"


def optimizer_steps(
    db: Connection,
    query: Query,
    without: Iterable[str] = (),
    *,
    language: str | None = None,
    bags: bool = False,
) -> Listing[OptimizerStep]:
    """Each step from the logical plan to the physical. `without` names `optimizer_rules`."""
    plan = logical_plan(read_query(db, query, language, bags))
    pipeline = _less(_in_small_steps(db.pipeline), without)
    return Listing(_explained(step, pipeline) for step in db.trace(plan, pipeline))


def optimizer_rules(db: Connection) -> Listing[Law]:
    """The passes and rules that can be switched off, in the order in which they are tried."""
    pipeline = _in_small_steps(db.pipeline)
    return Listing(law_of(name, pipeline) for name in _switches(pipeline))


def _explained(step: Step, pipeline: Pipeline) -> OptimizerStep:
    law = law_of(step.rule, pipeline)
    before, after = changed_operators(step.before, step.after)
    if not before and not after:
        # Only ordinals or types differ, so the lowest new operators are the change.
        old, new = (set(plan.walk(sub_queries=True)) for plan in (step.before, step.after))
        before = frozenset(x for x in old - new if new.issuperset(x.inputs))
        after = frozenset(x for x in new - old if old.issuperset(x.inputs))
    return OptimizerStep(step.rule, law.words, law.formula, step.before, step.after, before, after)


def _in_small_steps(pipeline: Pipeline) -> Pipeline:
    if _PASS not in pipeline.names():
        return pipeline
    rules = Phase([all_rules()[name] for name in _FILTER_RULES], limit=_MAX_SMALL_STEPS)
    return pipeline.with_stage(Stage(_SMALL_STEPS, rules), before=_PASS)


def _switches(pipeline: Pipeline) -> list[str]:
    names = []
    for name, work in pipeline.stages:
        names += [name] * (name != _SMALL_STEPS)
        names += [rule.name for rule in work.rules] if isinstance(work, Phase) else []
    return list(dict.fromkeys(names))


def _less(pipeline: Pipeline, without: Iterable[str]) -> Pipeline:
    known = {name.casefold(): name for name in _switches(pipeline)}
    off = set()
    for name in [without] if isinstance(without, str) else without:
        if str(name).casefold() not in known:
            raise unknown_name("rule", str(name), known.values())
        off.add(known[name.casefold()])
    if _PASS in off:
        off.update(_FILTER_RULES)
    for name, rules in _ALSO_DOES.items():
        if name in known and off.intersection(rules):
            off.add(name)
    return pipeline.without(*off)
