"""The relational operators. These classes are the logical ones; each engine subclasses them."""

from planner.nodes.base import RelNode, plan_of
from planner.nodes.core import (
    Aggregate,
    Calc,
    FieldOrder,
    Filter,
    Project,
    Sort,
    TableScan,
    Values,
    fields_of,
)
from planner.nodes.joins import AsofJoin, Correlate, Join, JoinKind
from planner.nodes.match import Match
from planner.nodes.modify import TableModify
from planner.nodes.sets import Intersect, Minus, RepeatUnion, SetOp, TableSpool, Union
from planner.nodes.special import (
    Combine,
    Delta,
    Exchange,
    Sample,
    Snapshot,
    SortExchange,
    TableFunctionScan,
    Uncollect,
)
from planner.nodes.windows import Window

__all__ = [
    "Aggregate",
    "AsofJoin",
    "Calc",
    "Combine",
    "Correlate",
    "Delta",
    "Exchange",
    "FieldOrder",
    "Filter",
    "Intersect",
    "Join",
    "JoinKind",
    "Match",
    "Minus",
    "Project",
    "RelNode",
    "RepeatUnion",
    "Sample",
    "SetOp",
    "Snapshot",
    "Sort",
    "SortExchange",
    "TableFunctionScan",
    "TableModify",
    "TableScan",
    "TableSpool",
    "Uncollect",
    "Union",
    "Values",
    "Window",
    "fields_of",
    "plan_of",
]
