"""Telling a real difference from one that the rounding of floats made.

`(a + b) + c > 0.6` and `a + (b + c) > 0.6` can give different rows, and yet mean the same.
"""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

from planner.nodes import Aggregate, Project, RelNode, fields_of
from rex import types
from rex.fields import rewriter
from rex.functions.parameters import ANY
from rex.functions.table import Operator
from rex.nodes import RexCall, RexNode, RexOver

_SMOOTH = {"+", "-", "*", "/"}
_PLACES = 9


def _rounder(digits: int) -> Operator:
    def rounded(number: float) -> float:
        return round(float(f"{number:.{digits}g}"), _PLACES)

    return Operator("$ROUNDED", (ANY,), rounded, returns=lambda x, _: x[0].type, fails=False)


_ROUNDERS = {"DOUBLE": _rounder(12), "REAL": _rounder(5)}


def with_rounding(plan: RelNode) -> RelNode:
    """The plan with the last digits of each float that it computes rounded away."""

    def replace(expr: RexNode) -> RexNode | None:
        if expr.type.name not in types.APPROXIMATE or not isinstance(expr, RexCall | RexOver):
            return None
        # Arithmetic is rounded once, at its end.
        is_smooth = isinstance(expr, RexCall) and expr.op.name in _SMOOTH
        return _rounded(
            expr if is_smooth else expr.with_operands(tuple(map(rewrite, expr.operands)))
        )

    def change(rel: RelNode) -> RelNode:
        if isinstance(rel, Aggregate):
            fields = tuple(map(_rounded, fields_of(rel)))
            return rel if fields == fields_of(rel) else Project(rel, fields, rel.row_type.names)
        return rel.map_expressions(rewrite)

    rewrite = rewriter(replace)
    return plan.transform(change)


def _rounded(expr: RexNode) -> RexNode:
    rounder = _ROUNDERS.get(expr.type.name)
    return RexCall(rounder, (expr,), expr.type) if rounder else expr


def is_close(a: Any, b: Any, tolerance: float) -> bool:
    """Whether two values, or two rows, are equal but for the rounding of floats."""
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(
            is_close(x, y, tolerance) for x, y in zip(a, b, strict=True)
        )
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(is_close(a[key], b[key], tolerance) for key in a)
    are_numbers = isinstance(a, float | int | Decimal) and isinstance(b, float | int | Decimal)
    if are_numbers and float in (type(a), type(b)):
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance) or (a != a and b != b)
    return bool(a == b)
