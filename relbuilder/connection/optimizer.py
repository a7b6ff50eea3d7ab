"""From a logical plan to a physical one, by way of the connection's views and rewrites."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs

from planner.correlation import free_accesses
from planner.metadata.query import MetadataQuery
from planner.nodes import Delta, RelNode, TableModify
from planner.pipeline import DEFAULT, REQUIRED, Pipeline
from planner.tracing import Step
from relbuilder.catalog import Catalog
from relbuilder.connection.statements import tables_read
from relbuilder.engines.executor import Executor
from relbuilder.engines.python import PythonOperator
from relbuilder.logical_plans import has_engine, logical_plan
from rex.errors import ProgrammingError
from rex.nodes import DYNAMIC

if TYPE_CHECKING:
    from relbuilder.materialized import Materializations


@attrs.define
class Optimizer:
    catalog: Catalog
    executor: Executor
    #: Called only once there are views, since their code is imported on first use.
    views: Callable[[], Materializations]
    pipeline: Pipeline = DEFAULT

    def physical(
        self, plan: RelNode, optimize: bool = True, steps: list[Step] | None = None
    ) -> RelNode:
        """Without `optimize`, only what execution requires is rewritten."""
        for access in free_accesses(plan):
            hint = "name its variable in the `variables` of the step that it belongs to"
            raise ProgrammingError(f"the plan reads {access}, but nothing in it binds that", hint)
        rewrites = self.pipeline if optimize else REQUIRED
        if isinstance(plan, TableModify):
            # `executemany` runs such a plan for each row, and another engine would start each time.
            is_one_row = plan.flags & DYNAMIC and not tables_read(plan) and plan.input.max_rows <= 1
            rows = self._query(plan.input, rewrites, steps, False, in_python=bool(is_one_row))
            return plan.with_inputs([rows])
        return self._query(plan, rewrites, steps, may_match=optimize)

    def matches_views(self, plan: RelNode) -> bool:
        """Whether it may be answered from views that it does not name."""
        is_query = not plan.holds(TableModify) and not plan.holds(Delta)
        return is_query and any(stage.name == "use_views" for stage in self.pipeline.stages)

    def _query(
        self,
        plan: RelNode,
        rewrites: Pipeline,
        steps: list[Step] | None,
        may_match: bool,
        in_python: bool = False,
    ) -> RelNode:
        self.catalog.refresh()
        tables = [self.catalog.table(table) for table in tables_read(plan)]
        operators = plan.walk()
        is_stream = plan.holds(Delta) or any(table.is_stream for table in tables)
        if any(map(has_engine, operators)):
            if all(has_engine(rel) or isinstance(rel, PythonOperator) for rel in operators):
                return plan
            plan = logical_plan(plan)
        mq = MetadataQuery(self.catalog.statistics)
        if self.catalog.materialized:
            plan = self._with_views(plan, mq, steps, may_match and self.matches_views(plan))
        if is_stream:
            return self._streaming(plan, rewrites, mq, steps)
        if steps is None:
            return self.executor.physical(rewrites(plan, mq), mq, None, in_python)
        steps += rewrites.trace(plan, mq)
        plan = steps[-1].after if steps else plan
        if mq.views and mq.view_notes is not None:
            steps += self.views().unused(plan, mq.view_notes)
        return self.executor.physical(plan, mq, steps, in_python)

    def _with_views(
        self, plan: RelNode, mq: MetadataQuery, steps: list[Step] | None, may_match: bool
    ) -> RelNode:
        resolved = self.views().offered(plan, mq, may_match)
        if steps is not None:
            mq.view_notes = {}
            if resolved is not plan:
                steps.append(Step("use_views", plan, resolved))
        return resolved

    def _streaming(
        self, plan: RelNode, rewrites: Pipeline, mq: MetadataQuery, steps: list[Step] | None
    ) -> RelNode:
        from relbuilder.streams.planning import stream_plan

        def plan_tables(part: RelNode) -> RelNode:
            # The rewrites would not know the variables that the stream's rows bind.
            return self.executor.physical(part if free_accesses(part) else rewrites(part, mq), mq)

        physical = stream_plan(plan, self.catalog.table, plan_tables)
        if steps is not None:
            steps.append(Step("choose_physical_plan", plan, physical))
        return physical
