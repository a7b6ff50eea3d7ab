"""Building a tile when a query needs it."""

from __future__ import annotations

import math
import time

from planner.lattices import Star, Want
from relbuilder.lattices.tiles import AUTO, LISTED, RECOMMENDED, Tiles, origin_of
from relbuilder.materialized.computing import TooLarge
from rex.errors import Error, OperationalError

#: A tile of up to this many rows is cheap enough to keep, however little it saves.
_FEW_ROWS = 1000
#: Seconds until a tile is tried again, after trouble that may pass, such as a full disk.
_PATIENCE = 60


def largest_worthwhile(facts: float) -> int:
    return max(int(facts / 2), _FEW_ROWS)


class Supplier:
    def __init__(self, tiles: Tiles) -> None:
        self._tiles = tiles
        #: Why each tile was not built, by its name; at which sizes that holds, and until when.
        self.declined: dict[str, str] = {}
        self._declined_at: dict[str, tuple[object, float]] = {}

    def supply(self, star: Star, want: Want, facts: float, max_rows: int) -> None:
        """Rebuilds the smallest tile that would answer, or else builds one."""
        tiles = self._tiles
        fitting = [x for x in reversed(tiles.of()) if tiles.views.fits(x, want.aggregate)]
        if any(not view.obstacle for view in fitting):
            return
        if fitting:
            name, plan = fitting[0].definition.name, fitting[0].plan
        else:
            name, plan = tiles.name(star, want.cuboid, AUTO), star.plan(want.cuboid)
        room = max_rows - tiles.rows(LISTED, RECOMMENDED)
        is_auto = not fitting or origin_of(fitting[0]) == AUTO
        # Finding that a tile is too large costs as much as a query, so it is not tried again soon.
        key, sizes = ".".join(name), (int(facts).bit_length(), max(room, 0).bit_length())
        declined_at, until = self._declined_at.get(key, (None, 0))
        if (is_auto and room <= 0) or (declined_at == sizes and time.monotonic() < until):
            return
        until = math.inf
        try:
            view = tiles.build(
                name, plan, min(room, largest_worthwhile(facts)) if is_auto else None
            )
            problem = "" if view.copy else view.lack
        except (Error, MemoryError) as error:
            view, problem = None, str(error) or "there is not enough memory"
            if isinstance(error, OperationalError) and not isinstance(error, TooLarge):
                until = time.monotonic() + _PATIENCE
        if problem:
            self.declined[key], self._declined_at[key] = problem, (sizes, until)
            if view:
                tiles.views.discard(view)
        else:
            self.declined.pop(key, None)
            tiles.evict(max_rows)

    def forget(self) -> None:
        self.declined.clear()
        self._declined_at.clear()
