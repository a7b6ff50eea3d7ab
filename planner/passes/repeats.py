"""Sparing a many-to-many join the pairs that only repeat a row, where nothing counts them."""

from __future__ import annotations

from collections.abc import Sequence

from planner.conditions import equal_fields
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Filter, Join, Project, RelNode, SetOp, Union
from planner.nodes.joins import keeps_right
from planner.passes.trimming import trim_fields
from planner.rewriting.regrouping import ignores_duplicates
from planner.sharing import Shared
from rex.nodes import VOLATILE, WINDOW, flags_of

#: The factor by which two counts of rows must differ to matter, and the least count that does.
_FACTOR, _MIN_ROWS = 2, 1_000


def match_once(plan: RelNode, mq: MetadataQuery) -> RelNode:
    """Turns R ⋈ S into R ⋉ S, where only R is read and its repeats make no difference."""
    if not plan.holds(Join):
        return plan
    operators = plan.walk()
    counted = _counted(operators)
    wasteful = {rel for rel in operators if rel not in counted and _may_multiply(rel, mq)}
    return trim_fields(plan, uncounted=wasteful) if wasteful else plan


def _counted(operators: Sequence[RelNode]) -> set[RelNode]:
    """Those for which it matters to some reader how often they give a row."""
    counted = {operators[-1]}
    for rel in reversed(operators):
        counted.update(_counted_inputs(rel, rel in counted))
    return counted


def _counted_inputs(rel: RelNode, is_counted: bool) -> Sequence[RelNode]:
    if flags_of(rel.expressions) & (VOLATILE | WINDOW):  # A repeat may get another value.
        return rel.inputs
    match rel:
        case Join(left, kind=kind) if is_counted and not keeps_right(kind):
            return [left]
        case Project() | Filter() | Join() | Shared() | Union(all=True):
            return rel.inputs if is_counted else ()
        case Aggregate() if ignores_duplicates(rel):
            return ()
        case SetOp(all=False):
            return ()
    return rel.inputs


def _may_multiply(rel: RelNode, mq: MetadataQuery) -> bool:
    """An estimate can miss repeated keys. Between inputs of a size, a semi-join risks nothing."""
    if not isinstance(rel, Join) or rel.kind != "inner" or not equal_fields(rel):
        return False
    smaller, larger = sorted(map(mq.row_count, rel.inputs))
    return _MIN_ROWS < larger < _FACTOR * smaller or mq.row_count(rel) > _FACTOR * larger
