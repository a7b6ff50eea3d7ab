"""The default optimizer: named stages that run in turn, and that a user can change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs

from planner import construct
from planner.hep import HepPlanner, Phase
from planner.matching import Rule
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, TableModify
from planner.passes.filters import filter_shared, push_filters
from planner.passes.join_order import avoid_cross_products, order_joins
from planner.passes.lists import lists_as_sub_queries
from planner.passes.repeats import match_once
from planner.passes.sub_queries import remove_sub_queries
from planner.passes.time_windows import lower_time_windows
from planner.passes.trimming import trim_fields
from planner.passes.windows import windows_as_projects
from planner.rules import (
    aggregates,
    early_grouping,
    empty,
    join_removal,
    projects,
    sets,
    sideways,
    sort_pushing,
    sorts,
    values,
)
from planner.sharing import fenced, unfenced
from planner.tracing import Step, check_rewrite, fault
from rex.errors import ProgrammingError, unknown_name


class Stage(NamedTuple):
    """A pass over the whole plan, or rules that run to a fixed point.

    It sees no sub-queries, and a `planner.sharing.Shared` above each sub-plan that is used twice.
    """

    name: str
    work: Callable[[RelNode, MetadataQuery], RelNode] | Phase


@attrs.frozen
class Pipeline:
    """Removes sub-queries, which engines do not run, and then runs its stages.

    The result has exactly the row type of the plan that was given, and its order. With `check`,
    each rewrite is checked, and a fault is an InternalError that names the rule or stage.

    >>> [stage.name for stage in DEFAULT.without("filter_shared", "group_early").stages]
    ['push_filters', 'trim_fields', 'use_views', 'simplify', 'order_joins', 'match_once']
    """

    stages: Sequence[Stage]
    check: bool = False

    def __call__(self, plan: RelNode, mq: MetadataQuery | None = None) -> RelNode:
        return self._run(plan, mq or MetadataQuery(), None)

    def trace(self, plan: RelNode, mq: MetadataQuery | None = None) -> list[Step]:
        """Each rule or pass that changed the plan, with the whole plan before and after."""
        steps: list[Step] = []
        self._run(plan, mq or MetadataQuery(), steps)
        shown = (Step(rule, unfenced(before), unfenced(after)) for rule, before, after in steps)
        return [step for step in shown if step.before is not step.after]

    def with_rules(self, *rules: Rule, stage: str = "simplify") -> Pipeline:
        """With more rules in a stage, which are tried before its own."""
        work = self._stage(stage).work
        if not isinstance(work, Phase):
            raise ProgrammingError(f'the stage "{stage}" is a pass, and has no rules')
        grown = Stage(stage, work.of([*rules, *work.rules]))
        return attrs.evolve(self, stages=[grown if x.name == stage else x for x in self.stages])

    def with_stage(self, stage: Stage, *, before: str | None = None) -> Pipeline:
        """With one more stage: `before` the one of that name, or else last."""
        at = len(self.stages) if before is None else self.stages.index(self._stage(before))
        return attrs.evolve(self, stages=(*self.stages[:at], stage, *self.stages[at:]))

    def without(self, *names: str) -> Pipeline:
        """Less the stages and rules of these names."""
        known = self.names()
        for name in names:
            if name not in known:
                raise unknown_name("stage or rule", name, known)
        stages = (
            Stage(name, work.of(x for x in work.rules if x.name not in names))
            if isinstance(work, Phase)
            else Stage(name, work)
            for name, work in self.stages
            if name not in names
        )
        return attrs.evolve(self, stages=list(stages))

    def in_order(self, *names: str) -> Pipeline:
        """Just these stages, in this order. One may come twice."""
        return attrs.evolve(self, stages=list(map(self._stage, names)))

    def checked(self) -> Pipeline:
        return attrs.evolve(self, check=True)

    def names(self) -> list[str]:
        """Those of its stages, and then of their rules."""
        rules = (x for _, work in self.stages if isinstance(work, Phase) for x in work.rules)
        return [*(stage.name for stage in self.stages), *(rule.name for rule in rules)]

    def _stage(self, name: str) -> Stage:
        stages = {stage.name: stage for stage in self.stages}
        if name not in stages:
            raise unknown_name("stage", name, stages)
        return stages[name]

    def _run(self, original: RelNode, mq: MetadataQuery, steps: list[Step] | None) -> RelNode:
        last = Stage("restore_row_type", lambda plan, _: _typed_as(original, unfenced(plan)))
        plan = original
        for name, work in (_UNNESTING, _LOWERING, *self.stages, last):
            if isinstance(work, Phase):
                plan = HepPlanner(work, check=self.check).optimize(plan, mq, steps)
                continue
            try:
                before, plan = plan, work(plan, mq)
            except ProgrammingError as error:
                if name == _LOWERING.name:  # It is the first to look at the lengths of windows.
                    raise
                raise fault(name, f"made an invalid plan: {error}", plan) from error
            if not isinstance(plan, RelNode):
                raise fault(name, f"gave a {type(plan).__name__}, not a plan", before)
            if self.check:
                check_rewrite(name, original if name == last.name else before, plan)
            if steps is not None:
                steps.append(Step(name, before, plan))
        return plan


def without_sub_queries(plan: RelNode) -> RelNode:
    return remove_sub_queries(lists_as_sub_queries(windows_as_projects(plan)))


def _typed_as(original: RelNode, plan: RelNode) -> RelNode:
    """Rewrites may rename fields, and find that some are never NULL."""
    if isinstance(original, TableModify):
        return plan.with_inputs([construct.convert(plan.inputs[0], original.input.row_type)])
    return construct.convert(plan, original.row_type)


def _use_views(plan: RelNode, mq: MetadataQuery) -> RelNode:
    if mq.views is None:
        return plan
    from planner.materialization import use_views

    return use_views(plan, mq.views, mq)


#: Rewrites that need no search.
SIMPLIFY = Phase(
    [
        empty.prune_empty_project,
        empty.prune_empty_filter,
        empty.prune_empty_sort,
        empty.prune_empty_sort_fetch_zero,
        empty.prune_empty_aggregate,
        empty.prune_empty_join_left,
        empty.prune_empty_join_right,
        empty.prune_empty_correlate_left,
        empty.prune_empty_union,
        empty.prune_empty_minus,
        empty.prune_empty_intersect,
        values.filter_values_merge,
        values.project_values_merge,
        projects.project_merge,
        sets.union_merge,
        sets.intersect_merge,
        sets.minus_merge,
        aggregates.aggregate_remove,
        join_removal.aggregate_join_remove,
        join_removal.aggregate_project_join_remove,
        sorts.sort_remove_redundant,
        sorts.sort_remove,
        sorts.sort_remove_duplicate_keys,
        sorts.sort_remove_unseen,
        sorts.limit_merge,
        sort_pushing.limit_project_transpose,
        sort_pushing.limit_union_transpose,
        sort_pushing.limit_join_transpose,
        sideways.join_reduce_aggregate,
    ]
)
_UNNESTING = Stage("remove_sub_queries", lambda plan, _: without_sub_queries(plan))
_LOWERING = Stage("lower_time_windows", lambda plan, _: fenced(lower_time_windows(plan)))
_PUSH_FILTERS = Stage("push_filters", lambda plan, _: push_filters(plan))

DEFAULT = Pipeline(
    [
        _PUSH_FILTERS,
        Stage("filter_shared", lambda plan, _: filter_shared(plan)),
        Stage("trim_fields", lambda plan, _: trim_fields(plan)),
        Stage("use_views", _use_views),
        Stage("simplify", SIMPLIFY),
        Stage("order_joins", order_joins),
        Stage(
            "group_early",
            Phase(
                [early_grouping.aggregate_below_join, early_grouping.aggregate_below_project_join]
            ),
        ),
        Stage("match_once", match_once),
    ]
)
#: The least that lets an engine finish: a comma join must not stay a cross product.
REQUIRED = Pipeline([_PUSH_FILTERS, Stage("avoid_cross_products", avoid_cross_products)])


def prepare(plan: RelNode) -> RelNode:
    """The plan with only what execution requires rewritten."""
    return REQUIRED(plan)
