"""Types, row expressions, functions, simplification and evaluation."""

import rex.functions.library  # noqa: F401
from rex.calls import aggregate_call, and_, call, conjuncts, disjuncts, or_
from rex.casts import cast
from rex.compiler import evaluate
from rex.literals import literal
from rex.nodes import (
    RexAggregate,
    RexCall,
    RexCorrelVariable,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexLambda,
    RexLiteral,
    RexNode,
    RexOver,
    RexSubQuery,
)
from rex.sarg import Sarg
from rex.simplify import simplify
from rex.types import RelDataType

__all__ = [
    "RelDataType",
    "RexAggregate",
    "RexCall",
    "RexCorrelVariable",
    "RexDynamicParam",
    "RexFieldAccess",
    "RexInputRef",
    "RexLambda",
    "RexLiteral",
    "RexNode",
    "RexOver",
    "RexSubQuery",
    "Sarg",
    "aggregate_call",
    "and_",
    "call",
    "cast",
    "conjuncts",
    "disjuncts",
    "evaluate",
    "literal",
    "or_",
    "simplify",
]
