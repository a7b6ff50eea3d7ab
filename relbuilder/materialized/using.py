"""What a query goes through, before the optimizer, when there are materialized views."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from planner.correlation import adopted, finished
from planner.materialization import ViewIndex
from planner.nodes import RelNode, TableScan
from planner.nodes.replacing import replaced
from planner.tracing import Step
from relbuilder.catalog import Catalog
from relbuilder.materialized.freshness import tables_of
from relbuilder.materialized.view import MaterializedView, StoredRows, core_of
from rex.errors import ProgrammingError

Obstacle = Callable[[MaterializedView], str]


class UsableViews:
    """The views that have rows, as of one version of the catalog."""

    def __init__(
        self, views: Iterable[MaterializedView], obstacle: Obstacle, earlier: UsableViews | None
    ) -> None:
        self._obstacle = obstacle
        stored = [(view, view.copy) for view in views if view.copy]
        self.index: ViewIndex = ViewIndex(
            (view.for_planner(obstacle) for view, _ in stored), earlier.index if earlier else None
        )
        self._by_plan = {copy.core: view for view, copy in stored if copy.is_whole_answer}

    def as_written(self, rel: RelNode) -> RelNode | None:
        """The stored rows of a view that is this very plan, whatever operators it has."""
        view = self._by_plan.get(rel)
        return view.copy.reader if view and view.copy and not self._obstacle(view) else None


def resolved(
    plan: RelNode, catalog: Catalog, obstacle: Obstacle, usable: UsableViews | None = None
) -> RelNode:
    """With each view that it names as its stored rows or, if those will not do, as its query."""

    def replacement(rel: RelNode) -> RelNode | None:
        if (
            not isinstance(rel, TableScan)
            or rel.table.is_transient
            or isinstance(rel.table, StoredRows)
        ):
            return usable.as_written(rel) if usable else None
        view = catalog.table(rel.table)
        return adopted(meaning(view)) if isinstance(view, MaterializedView) else None

    def meaning(view: MaterializedView) -> RelNode:
        query, copy = view.plan, view.copy
        core = core_of(query)
        whole = expanded(core, catalog, (view,))
        if copy and copy.core is whole and not obstacle(view):
            query = replaced(query, {core: copy.reader}.get)
        return replaced(query, replacement)

    result = replaced(plan, replacement)
    return result if result is plan else finished(result)


def expanded(plan: RelNode, catalog: Catalog, within: tuple[MaterializedView, ...] = ()) -> RelNode:
    """The finished plan over tables alone."""

    def replacement(rel: RelNode) -> RelNode | None:
        view = (
            catalog.table(rel.table)
            if isinstance(rel, TableScan) and not rel.table.is_transient
            else None
        )
        if not isinstance(view, MaterializedView):
            return None
        if view in within:
            raise ProgrammingError(f'the view "{view.name}" is defined in terms of itself')
        return adopted(expanded(view.plan, catalog, (*within, view)))

    return finished(replaced(plan, replacement))


def unused(
    views: Iterable[MaterializedView], notes: Mapping[str, str], plan: RelNode
) -> list[Step]:
    """A step that changes nothing for each view over the query's tables that it does not read."""
    read = {rel.table for rel in plan.walk() if isinstance(rel, TableScan)}
    steps = []
    for view in views:
        if view.copy and view.copy.scan.table in read:
            continue
        if view.name in notes or not view.copy or not read.isdisjoint(tables_of(view.copy.plan)):
            reason = notes.get(view.name) or view.obstacle or "no part of the query has its shape"
            steps.append(Step(f"materialized view {view.name} not used: {reason}", plan, plan))
    return steps
