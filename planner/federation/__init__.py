"""Rewrites that move fewer rows between sources.

`homes` knows where the rows of an operator lie, and `edges` leaves each source all that it can do.
The `REWRITES` may not pay, so each is costed: `key_lists` sends a join's keys to its large side,
`partial_groups` groups rows before they leave their source, and `repeats` fetches a table once.
"""

from planner.federation.edges import with_narrow_edges
from planner.federation.homes import Homes
from planner.federation.key_lists import send_keys
from planner.federation.partial_groups import group_at_source
from planner.federation.repeats import fetch_once

REWRITES = (send_keys, group_at_source, fetch_once)

__all__ = ["REWRITES", "Homes", "with_narrow_edges"]
