"""The pass that puts stored rows in the place of each part of a plan that they answer for less."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.materialization.blocks import Block, block_of, identity, is_test, is_transparent
from planner.materialization.pairing import needed, pairings
from planner.materialization.rewriting import Mismatch, Rewriting
from planner.materialization.rolling_up import answer, parted
from planner.materialization.views import Materialization, ViewIndex
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, RelNode, TableScan
from planner.passes.filters import push_filters
from planner.passes.join_order import order_joins
from planner.passes.trimming import trim_fields
from planner.recursion import Recursive, run
from planner.rewriting.layers import in_place_of
from planner.volcano import row_steps
from rex.nodes import CORRELATED, VOLATILE


def use_views(plan: RelNode, views: ViewIndex, mq: MetadataQuery) -> RelNode:
    """From the root down, so that the largest part that a view answers is the one replaced."""
    result = run(_Search(views, mq).visit(plan, is_inside=False))
    if result is plan:
        return plan
    return construct.convert(trim_fields(push_filters(result)), plan.row_type)


def answers(view: Materialization, rel: Aggregate) -> bool:
    """Whether it has what an Aggregate needs, be it fresh or stale."""
    target = parted(rel)[1]
    try:
        return _answered(view, block_of(target), target) is not None
    except Mismatch:
        return False


class _Search:
    def __init__(self, index: ViewIndex, mq: MetadataQuery) -> None:
        self._index, self._mq = index, mq
        self._done: dict[tuple[RelNode, bool], RelNode] = {}

    def visit(self, rel: RelNode, is_inside: bool) -> Recursive[RelNode]:
        """An operator `is_inside` a block that has been tried, and is not tried by itself."""
        if (rel, is_inside) not in self._done:
            is_part = is_transparent(rel) or isinstance(rel, TableScan)
            is_root = isinstance(rel, Aggregate) or not (is_inside and is_part)
            result: RelNode
            if is_root and (replaced := self._replaced(rel)):
                # Other views may serve the tables that this one did not have.
                result = yield self.visit(push_filters(replaced), is_inside)
            else:
                inputs = []
                for input in rel.inputs:
                    inputs.append((yield self.visit(input, is_part or isinstance(rel, Aggregate))))
                result = rel.with_inputs(inputs)
            self._done[rel, is_inside] = result
        return self._done[rel, is_inside]

    def _replaced(self, rel: RelNode) -> RelNode | None:
        if rel.flags & (VOLATILE | CORRELATED):
            return None
        exprs, target = parted(rel) if isinstance(rel, Aggregate) else (None, rel)
        queries = [block_of(target)]
        if exprs is not None and any(is_test(leaf.rel) for leaf in queries[0].leaves):
            # An IN or EXISTS on a view's keys keeps or drops whole groups.
            queries.append(block_of(target, opens_tests=True))
        for query in queries:
            if self._mq.view_notes is not None:
                self._explain(query, target)
            for growth, view in self._index.candidates(query, self._mq.row_count):
                if found := self._tried(view, query, target, is_smaller=growth <= 0):
                    return found if exprs is None else in_place_of(rel, found, exprs)
        # To a view with grouping sets, its Aggregate is like a table.
        return self._replaced(identity(rel)) if isinstance(rel, Aggregate) and rel.sets else None

    def _tried(
        self, view: Materialization, query: Block, rel: RelNode, is_smaller: bool
    ) -> RelNode | None:
        try:
            found = _answered(view, query, rel)
        except Mismatch:
            return None
        if view.obstacle() or not (is_smaller or self._cost(found) < self._cost(rel)):
            return None
        return found

    def _cost(self, plan: RelNode) -> float:
        ordered = order_joins(push_filters(plan), self._mq)
        return sum(row_steps(rel, type(rel), self._mq) for rel in ordered.walk())

    def _explain(self, query: Block, rel: RelNode) -> None:
        """Notes why each view over these tables might go unused. The first reason stands."""
        assert self._mq.view_notes is not None
        for view in self._index.sharing_a_leaf(query):
            try:
                _answered(view, query, rel)
            except Mismatch as mismatch:
                self._mq.view_notes.setdefault(view.name, str(mismatch))
            else:
                self._mq.view_notes[view.name] = view.obstacle() or "another plan is cheaper"


def _answered(view: Materialization, query: Block, rel: RelNode) -> RelNode:
    if view.block.grouping and not query.grouping:
        raise Mismatch("it has groups, and the query needs single rows")
    reasons: list[Mismatch] = []
    for paired in pairings(view.block, query, view.links):
        try:
            return answer(Rewriting(query, view, paired), rel)
        except Mismatch as mismatch:
            reasons.append(mismatch)
    raise reasons[0] if reasons else Mismatch(_unpaired(view, query))


def _unpaired(view: Materialization, query: Block) -> str:
    own = {leaf.rel for leaf in query.leaves}
    leaves = view.block.leaves
    extra = needed(view.block, [leaf for leaf in leaves if leaf.rel in own], view.links)
    names: Sequence[str] = [x.rel.table.name[-1] for x in extra if isinstance(x.rel, TableScan)]
    return f"its join to {' and '.join(names) or 'another input'} may drop or repeat rows"
