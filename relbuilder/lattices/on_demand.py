"""Building a tile when a query needs it."""

from __future__ import annotations

from planner.lattices import Star, Want
from relbuilder.lattices.tiles import AUTO, LISTED, RECOMMENDED, Tiles, origin_of
from rex.errors import Error

#: A tile of up to this many rows is cheap enough to keep, however little it saves.
_FEW_ROWS = 1000


def largest_worthwhile(facts: float) -> int:
    return max(int(facts / 2), _FEW_ROWS)


class Supplier:
    def __init__(self, tiles: Tiles) -> None:
        self._tiles = tiles
        #: Why each tile was not built, by its name; and the sizes at which that was found.
        self.declined: dict[str, str] = {}
        self._declined_at: dict[str, tuple[int, int]] = {}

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
        if (is_auto and room <= 0) or self._declined_at.get(key) == sizes:
            return
        try:
            view = tiles.build(
                name, plan, min(room, largest_worthwhile(facts)) if is_auto else None
            )
            problem = "" if view.copy else view.lack
        except (Error, MemoryError) as error:
            view, problem = None, str(error) or "there is not enough memory"
        if problem:
            self.declined[key], self._declined_at[key] = problem, sizes
            if view:
                tiles.views.discard(view)
        else:
            self.declined.pop(key, None)
            tiles.evict(max_rows)

    def forget(self) -> None:
        self.declined.clear()
        self._declined_at.clear()
