"""Stored rows as the planner sees them, and finding those that may serve a query."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import attrs

from planner import pipeline
from planner.materialization.blocks import Block, block_of, identity
from planner.materialization.outlines import Outline, outline_of
from planner.materialization.pairing import Link, needed
from planner.nodes import Aggregate, Project, RelNode
from rex.nodes import RexInputRef

#: As a query is when it meets the views.
NORMALIZE = pipeline.DEFAULT.in_order("push_filters", "trim_fields")


@attrs.define(eq=False, slots=False)
class Materialization:
    """A scan that gives the rows of a plan."""

    name: str
    #: With its filters pushed down and its fields trimmed, as a query is when it is matched.
    plan: RelNode
    scan: RelNode
    rows: int
    #: What was found to hold of its tables when it was computed.
    links: frozenset[Link] = frozenset()
    #: Why it cannot be used at this moment, or "". It is asked only about a view that fits.
    obstacle: Callable[[], str] = str

    @cached_property
    def _grouping(self) -> Aggregate | None:
        below = self.plan.input if isinstance(self.plan, Project) else self.plan
        return below if isinstance(below, Aggregate) and not below.sets else None

    @cached_property
    def block(self) -> Block:
        plan = self._grouping or self.plan
        # Rows of several grouping sets can serve only a query that has the same Aggregate.
        is_opaque = isinstance(plan, Aggregate) and plan.sets
        return block_of(identity(plan) if is_opaque else plan)

    @cached_property
    def columns(self) -> dict[int, int]:
        """For each of the block's expressions and calls that is stored, its field in the scan."""
        if self._grouping and isinstance(self.plan, Project):
            stored = enumerate(self.plan.exprs)
            return {expr.index: i for i, expr in stored if isinstance(expr, RexInputRef)}
        return {i: i for i in range(self.plan.width)}

    @cached_property
    def required(self) -> frozenset[RelNode]:
        """Leaves that a query must have, unless they could be dropped in another order."""
        leaves = self.block.leaves
        return frozenset(
            leaf.rel
            for leaf in leaves
            if all(
                leaf in needed(self.block, [other], self.links) for other in leaves if other != leaf
            )
        )


class ViewIndex:
    """Views by their tables. Among those with the same tables, the smallest comes first."""

    def __init__(self, views: Iterable[Materialization], earlier: ViewIndex | None = None) -> None:
        """What was worked out for an `earlier` index is taken over."""
        self.views = sorted(views, key=lambda view: (view.rows, view.name))
        self._starts: dict[RelNode, int] = dict(earlier._starts) if earlier else {}
        self._entries: dict[Materialization, tuple[_Family, _Entry]] = {}
        self._families: dict[_Family, list[_Entry]] = {}
        self._by_leaf: dict[RelNode, list[_Family]] = {}
        known = earlier._entries if earlier else {}
        for view in self.views:
            key, entry = self._entries[view] = known.get(view) or self._entry(view)
            if key not in self._families:
                for leaf in key[0]:
                    self._by_leaf.setdefault(leaf, []).append(key)
            self._families.setdefault(key, []).append(entry)

    def _entry(self, view: Materialization) -> tuple[_Family, _Entry]:
        block, starts = view.block, self._starts
        for leaf in block.leaves:
            starts.setdefault(leaf.rel, sum(rel.width for rel in starts))
        family = frozenset(leaf.rel for leaf in block.leaves), view.required
        return family, (view, outline_of(block, starts), block.grouping is not None)

    def candidates(
        self, query: Block, rows_of: Callable[[RelNode], float]
    ) -> Iterator[tuple[float, Materialization]]:
        """The views that may fit, each with how many more rows it has than the leaves it covers.

        The best come first.
        """
        leaves = dict.fromkeys(leaf.rel for leaf in query.leaves)
        keys = dict.fromkeys(key for leaf in leaves for key in self._by_leaf.get(leaf, ()))
        families = [key for key in keys if key[1] <= leaves.keys()]
        if not families:
            return iter(())
        wanted, is_grouped = outline_of(query, self._starts), query.grouping is not None

        def fitting(family: _Family) -> Iterator[tuple[float, Materialization]]:
            covered = sum([rows_of(leaf) for leaf in leaves if leaf in family[0]])
            for view, outline, groups in self._families[family]:
                if groups <= is_grouped and outline.may_answer(wanted):
                    yield view.rows - covered, view

        return heapq.merge(*map(fitting, families), key=lambda pair: pair[0])

    def sharing_a_leaf(self, query: Block) -> list[Materialization]:
        leaves = {leaf.rel for leaf in query.leaves}
        return [x for x in self.views if any(leaf.rel in leaves for leaf in x.block.leaves)]


#: The leaves that some views have, and those of them that a query must have.
_Family = tuple[frozenset[RelNode], frozenset[RelNode]]
_Entry = tuple[Materialization, Outline, bool]
