"""Relational operators, what is known about them, and the rules and planners that improve them."""

from planner import rules
from planner.hep import HepPlanner, Phase
from planner.matching import Rule, rule
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate as LogicalAggregate
from planner.nodes import Correlate as LogicalCorrelate
from planner.nodes import Filter as LogicalFilter
from planner.nodes import Intersect as LogicalIntersect
from planner.nodes import Join as LogicalJoin
from planner.nodes import Minus as LogicalMinus
from planner.nodes import Project as LogicalProject
from planner.nodes import RelNode
from planner.nodes import Sort as LogicalSort
from planner.nodes import TableModify as LogicalTableModify
from planner.nodes import TableScan as LogicalTableScan
from planner.nodes import Union as LogicalUnion
from planner.nodes import Values as LogicalValues
from planner.volcano import VolcanoPlanner

__all__ = [
    "HepPlanner",
    "LogicalAggregate",
    "LogicalCorrelate",
    "LogicalFilter",
    "LogicalIntersect",
    "LogicalJoin",
    "LogicalMinus",
    "LogicalProject",
    "LogicalSort",
    "LogicalTableModify",
    "LogicalTableScan",
    "LogicalUnion",
    "LogicalValues",
    "MetadataQuery",
    "Phase",
    "RelNode",
    "Rule",
    "VolcanoPlanner",
    "rule",
    "rules",
]
