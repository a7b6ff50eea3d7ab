"""Lattices: star schemas whose aggregates, called tiles, are kept as materialized views.

`planner.lattices` decides which aggregates are worth keeping.
"""

from relbuilder.lattices.lattice import Lattice
from relbuilder.lattices.lattices import Lattices
from relbuilder.lattices.reports import Report, Tile

__all__ = ["Lattice", "Lattices", "Report", "Tile"]
