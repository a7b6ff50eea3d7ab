"""The lattices of one connection."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from planner.nodes import RelNode
from relbuilder.lattices.declaring import Expressions
from relbuilder.lattices.lattice import Lattice, check_budget
from relbuilder.lattices.tiles import Tiles
from relbuilder.materialized.materializations import Name, check_staleness, path_of
from rex.errors import Error, ProgrammingError, unknown_name

if TYPE_CHECKING:
    from relbuilder.connection import Connection

DEFAULT_MAX_ROWS = 1_000_000


class Lattices(Mapping[str, Lattice]):
    """`db.lattices`: each lattice by its name, with dots between the parts."""

    def __init__(self, db: Connection) -> None:
        self._db, self._lattices = db, dict[str, Lattice]()

    def create(
        self,
        name: Name,
        join: str | RelNode,
        *,
        dimensions: Expressions | None = None,
        measures: Expressions = (),
        tiles: Iterable[Expressions] = (),
        on_demand: bool = True,
        max_rows: int = DEFAULT_MAX_ROWS,
        max_staleness: datetime.timedelta | None = None,
    ) -> Lattice:
        """Declares a star by its join, in which the fact table comes first.

        Tiles group only by `dimensions`, or with None by anything. They have `measures`, and
        those that their queries need. Each of `tiles` lists the dimensions of one to build now.
        """
        if not isinstance(join, str | RelNode):
            raise ProgrammingError(f"a lattice is SQL or a plan, not a {type(join).__name__}")
        check_staleness(max_staleness)
        check_budget(max_rows)
        db, (*schema, last) = self._db, path_of(name)
        db._check_open()
        with db._lock:
            db.catalog.expire()
            path = (*db.catalog.schema(schema).path, last)
            if db.catalog.key(".".join(path), self._lattices):
                raise ProgrammingError(f'there is a lattice "{last}" already', "drop it first")
            own = Tiles(path, db.catalog, db.materializations, max_staleness)
            lattice = Lattice(db, path, join, dimensions, measures, own)
            lattice.on_demand, lattice.max_rows = on_demand, max_rows
            for tile in tiles:
                lattice.add_tile(tile)
            self._lattices[lattice.name] = lattice
            db._runner.supply = self._supply
            db.catalog.version += 1  # A cached plan would never ask for a tile.
            return lattice

    def drop(self, name: str) -> None:
        """With its tiles."""
        with self._db._lock:
            if name not in self:
                raise unknown_name("lattice", name, self._lattices)
            for view in self._lattices.pop(self[name].name)._tiles.of():
                self._db.materializations.discard(view)

    def __getitem__(self, name: str) -> Lattice:
        catalog = self._db.catalog
        names = (".".join([*catalog.default, name]), name)
        keys = (catalog.key(each, self._lattices) for each in names)
        return self._lattices[next(filter(None, keys), name)]

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._lattices))

    def __len__(self) -> int:
        return len(self._lattices)

    def __repr__(self) -> str:
        return repr(list(self.values()))

    def _supply(self, query: RelNode, physical: RelNode) -> bool:
        """Whether a query should be planned again. Whatever goes wrong, it will run as it is."""
        version, is_ours = self._db.catalog.version, self._db.materializations.computer.is_busy
        for lattice in self._lattices.values():
            if lattice.on_demand and not is_ours:
                with contextlib.suppress(Error):
                    lattice.supply(query, physical)
        return version != self._db.catalog.version
