"""The constructor of Sort."""

from __future__ import annotations

from collections.abc import Sequence

from planner.construct import rows
from planner.construct.columns import Columns
from planner.construct.settings import STANDARD, Settings
from planner.nodes import FieldOrder, Project, RelNode, Sort, fields_of
from rex import types
from rex.casts import cast
from rex.nodes import VOLATILE, WINDOW, RexLiteral, RexNode, SortKey


def sort(
    input: RelNode,
    keys: Sequence[SortKey] = (),
    offset: RexNode | None = None,
    fetch: RexNode | None = None,
    variable: int | None = None,
    settings: Settings = STANDARD,
) -> RelNode:
    """Orders and limits. A key that is not a field is computed below, and dropped above."""
    offset, fetch = offset and _bound(offset), fetch and _bound(fetch)
    if isinstance(offset, RexLiteral) and offset.value == 0:
        offset = None
    if (
        settings.simplify_limit
        and isinstance(fetch, RexLiteral)
        and fetch.value == 0
        and not offset
    ):
        return rows.empty(input)
    if not keys:
        return _limit(input, offset, fetch)
    columns = Columns(input)
    order: dict[int, FieldOrder] = {}
    for key in keys:
        index = columns.ref(key.expr).index
        order.setdefault(index, FieldOrder(index, key.descending, key.nulls_first))
    ordered = Sort(columns.relation(variable, settings), tuple(order.values()), offset, fetch)
    return rows.select(ordered, range(input.width), settings) if columns.extras else ordered


def sort_keys(input: RelNode, order: Sequence[FieldOrder]) -> list[SortKey]:
    refs = fields_of(input)
    return [SortKey(refs[key.index], key.descending, key.nulls_first) for key in order]


def _bound(bound: RexNode) -> RexNode:
    return cast(bound, types.BIGINT) if bound.type is types.UNKNOWN else bound


def _limit(input: RelNode, offset: RexNode | None, fetch: RexNode | None) -> RelNode:
    if not offset and not fetch:
        return input
    match input:
        # An offset cannot join a Sort that fetches: it would be skipped before the fetch.
        case Sort(fetch=None) if not (offset and input.offset):
            return input.replace(offset=offset or input.offset, fetch=fetch)
        case Project(Sort(offset=None, fetch=None) as ordered, exprs):
            if not any(expr.flags & (WINDOW | VOLATILE) for expr in exprs):
                return input.with_inputs([ordered.replace(offset=offset, fetch=fetch)])
    return Sort(input, (), offset, fetch)
