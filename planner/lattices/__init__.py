"""Which aggregates of a star schema are worth storing. Read in this order.

`stars` has the join and its cuboids. `wants` finds the cuboid that a query needs. `selection`
chooses among cuboids, after Harinarayan, Rajaraman and Ullman (1996).
"""

from planner.lattices.selection import Choice, Demand, candidates, choose, groups_in_whole
from planner.lattices.stars import Cuboid, Star
from planner.lattices.wants import Want, columns_of, stars_in, wants_of

__all__ = [
    "Choice",
    "Cuboid",
    "Demand",
    "Star",
    "Want",
    "candidates",
    "choose",
    "columns_of",
    "groups_in_whole",
    "stars_in",
    "wants_of",
]
