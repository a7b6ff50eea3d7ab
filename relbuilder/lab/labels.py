"""What the page's trees say of an operator."""

from __future__ import annotations

from planner.construct.by_name import as_division
from planner.nodes import Filter, Join, Project, RelNode
from relbuilder import algebra
from rex.nodes import RexInputRef


def label(rel: RelNode) -> str:
    """Its algebra; but in words for the two operators that a query has without writing them."""
    if shared := _shared_columns(rel):
        return f"π {', '.join(shared)} only once"
    text = algebra.label(rel)
    return "δ no duplicates" if text == "δ" else text


def folded_label(rel: RelNode) -> str:
    """For a tree in which a division is one operator."""
    return "÷" if as_division(rel) else label(rel)


def _shared_columns(rel: RelNode) -> list[str]:
    """Those of which it drops the second copy, if it is the projection of a natural join."""
    if not isinstance(rel, Project):
        return []
    join = rel.input
    while isinstance(join, Filter):  # On its way down, from one step to the next.
        join = join.input
    if not isinstance(join, Join):
        return []
    left, right = join.left.row_type.names, join.right.row_type.names
    kept = [*enumerate(left), *(x for x in enumerate(right, len(left)) if x[1] not in left)]
    picks = [expr.index if isinstance(expr, RexInputRef) else None for expr in rel.exprs]
    is_natural = join.width > len(left) and kept == [*zip(picks, rel.row_type.names, strict=True)]
    return [name for name in right if name in left] if is_natural else []
