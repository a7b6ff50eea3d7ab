"""Answering a query from stored rows, after Goldstein and Larson (2001). Read in this order.

`blocks` flattens a query and a view into tables, conditions and outputs. `outlines` rules out most
views at a glance. For the rest, `pairing` pairs their tables with the query's, `knowledge` checks
that the view has every row that is wanted, and `rewriting` and `rolling_up` compute the query from
its columns, with `periods` for dates. `substitution` is the pass that does this wherever it pays.
"""

from planner.materialization.pairing import Link, links_of
from planner.materialization.rolling_up import with_parts
from planner.materialization.substitution import answers, use_views
from planner.materialization.views import NORMALIZE, Materialization, ViewIndex

__all__ = [
    "NORMALIZE",
    "Link",
    "Materialization",
    "ViewIndex",
    "answers",
    "links_of",
    "use_views",
    "with_parts",
]
