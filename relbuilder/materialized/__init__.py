"""Materialized views: what they are, when their rows may be used, and where those are kept.

`planner.materialization` decides which of them answer a query.
"""

from relbuilder.materialized.materializations import Materializations
from relbuilder.materialized.view import DamagedViewWarning, MaterializedView

__all__ = ["DamagedViewWarning", "Materializations", "MaterializedView"]
