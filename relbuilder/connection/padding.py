"""Letting a CHAR value that was fetched, with its padding, be found again through a `?`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from planner.nodes import RelNode
from rex.calls import is_comparison
from rex.nodes import DYNAMIC, RexCall, RexDynamicParam, RexLiteral, RexNode, RexSubQuery
from rex.types import RelDataType


def char_lengths(plan: RelNode) -> dict[int, int]:
    """For each text parameter that is only compared with a CHAR(n), that n."""
    lengths: dict[int, int] = {}
    for operand, peer in _uses(plan):
        if isinstance(operand, RexDynamicParam) and _is_text(operand.type):
            length = peer.digits if peer and peer.name == "CHAR" else 0
            lengths[operand.index] = min(length, lengths.get(operand.index, length))
    return {index: length for index, length in lengths.items() if length}


def unpadded(values: Sequence[Any], lengths: Mapping[int, int]) -> list[Any]:
    """As with a literal, blanks are padding if the text fits the CHAR."""

    def trimmed(value: Any, length: int) -> Any:
        if isinstance(value, list):
            return [trimmed(element, length) for element in value]
        return value.rstrip(" ") if value and len(value) <= length else value

    return [trimmed(x, lengths[i]) if i in lengths else x for i, x in enumerate(values)]


def _is_text(type: RelDataType) -> bool:
    return (type.element if type.name == "ARRAY" else type).name == "VARCHAR"


def _uses(plan: RelNode) -> Iterator[tuple[RexNode, RelDataType | None]]:
    """Each expression that may be a parameter, and the type of what it is compared with."""
    for rel in plan.walk(sub_queries=True) if plan.flags & DYNAMIC else ():
        for expr in rel.expressions:
            yield expr, None
            for part in expr.walk(DYNAMIC):
                yield from zip(part.operands, _peers(part), strict=True)


def _peers(expr: RexNode) -> Sequence[RelDataType | None]:
    if isinstance(expr, RexSubQuery) and expr.kind in ("IN", "SOME"):
        return expr.plan.row_type.types
    # `= SOME` and the like compare with each element of an array.
    if isinstance(expr, RexCall) and (is_comparison(expr) or expr.op.name.endswith(" SOME")):
        return [None if isinstance(x, RexLiteral) else x.type for x in reversed(expr.operands)]
    return [None] * len(expr.operands)
