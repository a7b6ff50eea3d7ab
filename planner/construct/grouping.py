"""Splitting expressions that hold aggregate calls into an Aggregate and what is computed above."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from planner.construct.aggregates import Grouped
from planner.nodes import fields_of
from rex.fields import rewriter
from rex.nodes import AGGREGATE, RexAggregate, RexInputRef, RexNode
from rex.traversal import postorder


def aggregates_in(exprs: Iterable[RexNode]) -> list[RexAggregate]:
    """The distinct aggregate calls in `exprs`, in order. That of a window call is not one."""
    parts = postorder(exprs, lambda expr: expr.operands if expr.flags & AGGREGATE else ())
    return [part for part in parts if isinstance(part, RexAggregate)]


def lifter(
    grouped: Grouped,
    keys: Sequence[RexNode],
    calls: Sequence[RexAggregate],
    ungrouped: Callable[[RexInputRef], RexNode],
) -> Callable[[RexNode], RexNode]:
    """Rewrites an expression over the rows that were grouped as one over the groups.

    `ungrouped` deals with a field that is neither part of a key nor aggregated.
    """
    refs = fields_of(grouped.rel)
    outputs = [*(refs[field] for field in grouped.key_fields), *refs[len(refs) - len(calls) :]]
    known = {
        expr: ref
        for expr, ref in zip([*keys, *calls], outputs, strict=True)
        if expr.operands or expr.refs or expr.flags
    }

    def lifted(expr: RexNode) -> RexNode | None:
        return known.get(expr) or (ungrouped(expr) if isinstance(expr, RexInputRef) else None)

    return rewriter(lifted)
