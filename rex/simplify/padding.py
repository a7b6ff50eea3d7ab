"""What an expression gives when some fields are NULL, as where an outer join pads a row."""

from __future__ import annotations

from rex.fields import map_fields
from rex.literals import null
from rex.nodes import FALSE, RexLiteral, RexNode
from rex.simplify.simplifier import simplify


def is_null_without(expr: RexNode, fields: int) -> bool:
    """Whether `expr` is sure to be NULL when all of this set of fields are."""
    value = simplify(_with_nulls(expr, fields))
    return isinstance(value, RexLiteral) and value.value is None


def is_untrue_without(condition: RexNode, fields: int) -> bool:
    """As `rejects_nulls`, but slower, and able to see through CASE and COALESCE."""
    return simplify(_with_nulls(condition, fields), unknown_as=False) is FALSE


def _with_nulls(expr: RexNode, fields: int) -> RexNode:
    return map_fields(expr, lambda ref: null(ref.type) if ref.refs & fields else ref)
