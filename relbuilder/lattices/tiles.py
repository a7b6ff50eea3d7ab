"""A lattice's tiles are the materialized views that bear its name, whichever process made them."""

from __future__ import annotations

import datetime
import hashlib
import time

from planner.lattices import Cuboid, Star
from planner.nodes import Aggregate, RelNode
from relbuilder.catalog import Catalog, Path
from relbuilder.lattices.reports import Tile
from relbuilder.materialized import Materializations, MaterializedView

LISTED, RECOMMENDED, AUTO = ORIGINS = "listed", "recommended", "auto"


class Tiles:
    """Each is named LATTICE$ORIGIN$DIMENSIONS$HASH."""

    def __init__(
        self,
        lattice: Path,
        catalog: Catalog,
        views: Materializations,
        max_staleness: datetime.timedelta | None,
    ) -> None:
        self._lattice, self._catalog, self.views = lattice, catalog, views
        self.max_staleness = max_staleness

    def of(self, *origins: str) -> list[MaterializedView]:
        """The largest first, since the others may be computed from it."""
        starts = tuple(f"{'.'.join(self._lattice)}${origin}$" for origin in origins or ORIGINS)
        found = (x for name, x in self._catalog.materialized.items() if name.startswith(starts))
        return sorted(found, key=lambda view: (-(view.rows or 0), view.name))

    def rows(self, *origins: str) -> int:
        return sum(view.rows or 0 for view in self.of(*origins))

    def name(self, star: Star, cuboid: Cuboid, origin: str) -> Path:
        digest = hashlib.sha256(str(star.plan(cuboid)).encode()).hexdigest()[:8]
        by = "_".join(star.dimension_names(cuboid))[:60].replace("$", "") or "all"
        return *self._lattice[:-1], f"{self._lattice[-1]}${origin}${by}${digest}"

    def build(self, name: Path, plan: RelNode, max_rows: int | None = None) -> MaterializedView:
        with self._catalog.using(()):
            view = self.views.ensure(
                name, plan, max_staleness=self.max_staleness, max_rows=max_rows
            )
        view.read_at = time.monotonic()
        return view

    def rebuild(self, view: MaterializedView) -> MaterializedView:
        return self.build(view.definition.name, view.plan)

    def evict(self, max_rows: int) -> None:
        """Tiles that were built on demand make way: first the stale, then those longest unread."""
        excess = self.rows() - max_rows
        if excess > 0:
            for view in sorted(self.of(AUTO), key=lambda x: (not x.obstacle, x.read_at)):
                if excess > 0:
                    excess -= view.rows or 0
                    self.views.discard(view)


def origin_of(view: MaterializedView) -> str:
    return view.name.split("$")[-3]


def described(view: MaterializedView) -> Tile:
    obstacle = view.obstacle
    plan = view.copy.core if view.copy else view.plan
    keys = next(x.keys for x in reversed(plan.walk()) if isinstance(x, Aggregate))
    tile = Tile(view.name, origin_of(view), plan.row_type.names[: len(keys)], obstacle=obstacle)
    if view.copy is None:
        return tile
    size, seconds, sources = view.copy.effort
    return tile._replace(rows=view.rows, bytes=size, seconds=seconds, built_from=sources)
