"""0.0 and -0.0 are equal, and so are one group or partition, but a function may tell them apart."""

from __future__ import annotations

from rex import types
from rex.functions.comparison import COMPARISONS
from rex.functions.conversion import CAST
from rex.nodes import CORRELATED, RexCall, RexNode
from rex.traversal import postorder
from rex.types import RelDataType

#: Given equal operands, these give equal results. ATAN2 and a cast to text do not.
_SIGN_BLIND = frozenset(
    {*COMPARISONS, "SEARCH", "IS NULL", "IS NOT NULL", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"}
    | {"CASE", "COALESCE", "GREATEST", "LEAST", "ITEM", "CARDINALITY"}
    | {"+", "-", "*", "/", "MOD", "ABS", "SIGN", "FLOOR", "CEIL", "ROUND", "TRUNCATE"}
    | {"SQRT", "CBRT", "POWER", "EXP", "LN", "LOG2", "LOG10", "DEGREES", "RADIANS"}
    | {"SIN", "COS", "TAN", "COT", "ASIN", "ACOS", "ATAN", "SINH", "COSH", "TANH"}
    | {"NULLIF", "ROUND_EVEN", "IS_NAN", "IS_INF", "ISFINITE", "$SINGLE"}
)


def tells_zeros_apart(expr: RexNode, fields: int = -1) -> bool:
    """Whether it may differ between two rows that are equal in that set of fields.

    The fields of an outer row always count.
    """
    calls = (x for x in expr.walk() if isinstance(x, RexCall) and not _is_sign_blind(x))
    operands = (x for call in calls for x in call.operands if _has_floats(x.type))
    return any(x.refs & fields or x.flags & CORRELATED for x in operands)


def _is_sign_blind(call: RexCall) -> bool:
    return call.type.name in types.NUMBERS if call.op is CAST else call.op.name in _SIGN_BLIND


def _has_floats(type: RelDataType) -> bool:
    parts = postorder([type], lambda x: x.types) if type.types else [type]
    return any(x.name in types.APPROXIMATE for x in parts)
