"""The lattices of one connection."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from planner.lattices import stars_in, wants_of
from planner.nodes import RelNode
from relbuilder.catalog import Path
from relbuilder.connection.statements import tables_read
from relbuilder.lattices.declaring import Expressions
from relbuilder.lattices.lattice import Lattice, check_budget
from relbuilder.lattices.on_demand import Supplier
from relbuilder.lattices.tiles import Tiles
from relbuilder.logical_plans import logical_plan
from relbuilder.materialized.materializations import Name, check_staleness, path_of
from relbuilder.materialized.using import expanded
from rex.errors import Error, ProgrammingError, unknown_name

if TYPE_CHECKING:
    from relbuilder.connection import Connection

DEFAULT_MAX_ROWS = 1_000_000
#: Stands for the name of a lattice in the tiles that have none.
_INFERRED = "inferred"


class Lattices(Mapping[str, Lattice]):
    """`db.lattices`: each lattice by its name, with dots between the parts."""

    def __init__(self, db: Connection, subscribe: Callable[[Callable[..., bool]], None]) -> None:
        """`subscribe` has the connection call a function before it plans each query."""
        self._db, self._subscribe, self._lattices = db, subscribe, dict[str, Lattice]()
        self._inferring: dict[Path, tuple[Supplier, int]] = {}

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
        if not isinstance(tiles, Iterable) or isinstance(tiles, str):
            raise ProgrammingError("tiles is a list, with a list of dimensions for each tile")
        check_staleness(max_staleness)
        check_budget(max_rows)
        db, (*schema, last) = self._db, path_of(name)
        db.turns.check_open()
        with db.turns.lock:
            db.catalog.expire()
            path = (*db.catalog.schema(schema).path, last)
            if db.catalog.key(".".join(path), self._lattices):
                raise ProgrammingError(f'there is a lattice "{last}" already', "drop it first")
            own = Tiles(path, db.catalog, db.materializations, max_staleness)
            lattice = Lattice(db, path, join, dimensions, measures, own)
            lattice.on_demand, lattice.max_rows = on_demand, max_rows
            # A mistake in any tile is found before the first is built.
            for tile in [lattice.checked(tile) for tile in tiles]:
                lattice.add_tile(tile)
            self._lattices[lattice.name] = lattice
            self._listen()
            return lattice

    def infer(self, schema: Name = (), *, max_rows: int = DEFAULT_MAX_ROWS) -> None:
        """Builds tiles on demand for any join of one schema's tables, as if it were a lattice."""
        check_budget(max_rows)
        with self._db.turns.lock:
            catalog = self._db.catalog
            path = catalog.schema(path_of(schema) if schema else ()).path
            tiles = Tiles((*path, _INFERRED), catalog, self._db.materializations, None)
            self._inferring[path] = Supplier(tiles), max_rows
            self._listen()

    def _listen(self) -> None:
        self._subscribe(self._supply)
        self._db.catalog.version += 1  # A cached plan would never ask for a tile.

    def drop(self, name: str) -> None:
        """With its tiles."""
        with self._db.turns.lock:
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
        # A query that fails on a server may take the open transaction with it.
        if self._db.materializations.computer.is_busy or self._db.catalog.transactions.unsaved:
            return False
        version, read = self._db.catalog.version, {x.name for x in tables_read(physical)}
        for lattice in self._lattices.values():
            with contextlib.suppress(Error):
                if lattice.on_demand:
                    lattice.supply(query, read)
        if self._inferring and version == self._db.catalog.version:
            with contextlib.suppress(Error):
                self._supply_inferred(query, read)
        return version != self._db.catalog.version

    def _supply_inferred(self, query: RelNode, read: set[Path]) -> None:
        catalog = self._db.catalog
        plan = expanded(logical_plan(query), catalog)
        for star in stars_in(plan):
            sizes = {x.name: catalog.statistics(x).rows or 0 for x in star.descriptions}
            facts = max(sizes, key=sizes.__getitem__)
            if facts in read and facts[:-1] in self._inferring:
                supplier, max_rows = self._inferring[facts[:-1]]
                for want in wants_of(plan, star, None):
                    supplier.supply(star, want, sizes[facts], max_rows)
