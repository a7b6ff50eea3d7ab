"""The simplifying constructors, through which the builder, SQL and the rules all make plans."""

from planner.construct.aggregates import aggregate, distinct, group
from planner.construct.by_name import divide, natural_join
from planner.construct.joins import asof_join, correlate, join, join_fields
from planner.construct.rows import (
    ONE_ROW,
    cast_columns,
    convert,
    empty,
    filter,
    project,
    rename,
    select,
    values,
)
from planner.construct.sets import repeat_union, set_operation, transient_scan
from planner.construct.settings import STANDARD, Settings
from planner.construct.sorts import sort, sort_keys
from planner.construct.sub_queries import nestable, quantified

__all__ = [
    "ONE_ROW",
    "STANDARD",
    "Settings",
    "aggregate",
    "asof_join",
    "cast_columns",
    "convert",
    "correlate",
    "distinct",
    "divide",
    "empty",
    "filter",
    "group",
    "join",
    "join_fields",
    "natural_join",
    "nestable",
    "project",
    "quantified",
    "rename",
    "repeat_union",
    "select",
    "set_operation",
    "sort",
    "sort_keys",
    "transient_scan",
    "values",
]
