"""Rewrites that make an expression plainer and keep its value, in three-valued logic."""

from rex.simplify.nulls import null_rejected, rejects_nulls
from rex.simplify.simplifier import Simplifier, simplify, simplify_keeping_type

__all__ = ["Simplifier", "null_rejected", "rejects_nulls", "simplify", "simplify_keeping_type"]
