"""The front door for code. `RelBuilder` is one class, written as a layer for each kind of step."""

from relbuilder.builder.builder import RelBuilder
from relbuilder.builder.calls import AggCall, GroupKey, OverCall
from relbuilder.builder.columns import Expr, col, lit

__all__ = ["AggCall", "Expr", "GroupKey", "OverCall", "RelBuilder", "col", "lit"]
