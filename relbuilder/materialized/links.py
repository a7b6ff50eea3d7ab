"""Finding out which of a view's joins lose and repeat no row.

Few sources enforce foreign keys, and files have none. But what is found to hold when a view is
computed holds for as long as the view is fresh.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

from planner import construct
from planner.materialization import Link, links_of
from planner.materialization.blocks import block_of
from planner.nodes import Aggregate, Project, RelNode, Sort, fields_of
from planner.tables import Table, version_of
from relbuilder.catalog import Catalog, Path
from rex.calls import aggregate_call, call, equals
from rex.literals import literal

_REMEMBERED = 1000


class LinkFinder:
    """Remembers its answers, since the views of a star all ask about the same joins."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._known: dict[Hashable, bool] = {}

    def holding(self, plan: RelNode, is_empty: Callable[[RelNode], bool]) -> frozenset[Link]:
        """`is_empty` runs a plan."""
        below = plan.input if isinstance(plan, Project) else plan
        links = links_of(block_of(below if isinstance(below, Aggregate) else plan))

        def holds(link: Link) -> bool:
            is_unique = self._remembered(Link(*link[:2]), lambda: self._is_unique(link, is_empty))
            if link.referrer is None or not is_unique:
                return is_unique
            return self._remembered(link, lambda: is_empty(_first(self._unmatched(link))))

        return frozenset(filter(holds, links))

    def _remembered(self, link: Link, find: Callable[[], bool]) -> bool:
        tables = [self._catalog.find(name)[1] for name in (link.table, link.referrer) if name]
        versions = [version_of(table) for table in tables if isinstance(table, Table)]
        if None in versions:
            return find()
        key = link, self._catalog.generation, *versions
        if key not in self._known:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            self._known[key] = find()
        return self._known[key]

    def _scan(self, name: Path) -> RelNode:
        return self._catalog.scan(name)[1]

    def _is_unique(self, link: Link, is_empty: Callable[[RelNode], bool]) -> bool:
        counted = construct.aggregate(
            self._scan(link.table), link.columns, [aggregate_call("COUNT")]
        )
        repeated = construct.filter(counted, [call(">", fields_of(counted)[-1], literal(1))])
        return is_empty(_first(repeated))

    def _unmatched(self, link: Link) -> RelNode:
        assert link.referrer
        referrer, table = self._scan(link.referrer), self._scan(link.table)
        lefts, rights = construct.join_fields(referrer, table)
        on = [
            equals(lefts[a], rights[b]) for a, b in zip(link.referring, link.columns, strict=True)
        ]
        return construct.select(construct.join(referrer, table, "anti", on), link.referring)


def _first(plan: RelNode) -> RelNode:
    return Sort(plan, (), None, literal(1))
