"""One lattice: a star, its dimensions and measures, and the three ways to get tiles of it."""

from __future__ import annotations

import contextlib
import math
import time
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from planner import construct
from planner.lattices import Choice, Cuboid, Demand, Star, Want, columns_of, wants_of
from planner.nodes import RelNode
from relbuilder.catalog import Path
from relbuilder.connection.statements import tables_read
from relbuilder.lattices.declaring import Declaration, Expressions, named
from relbuilder.lattices.on_demand import Supplier
from relbuilder.lattices.recommending import guessed, recommended
from relbuilder.lattices.reports import Query, Report, Tile
from relbuilder.lattices.tiles import AUTO, LISTED, RECOMMENDED, Tiles, described, origin_of
from relbuilder.logical_plans import logical_plan
from relbuilder.materialized import MaterializedView
from relbuilder.materialized.computing import TooLarge
from relbuilder.materialized.using import expanded
from rex.calls import aggregate_call
from rex.errors import DataError, ProgrammingError
from rex.nodes import RexAggregate, RexNode

if TYPE_CHECKING:
    from relbuilder.connection import Connection

Named = Mapping[str, str]


class Lattice:
    """Made by `db.lattices.create`."""

    def __init__(
        self,
        db: Connection,
        path: Path,
        join: str | RelNode,
        dimensions: Expressions | None,
        measures: Expressions,
        tiles: Tiles,
    ) -> None:
        self._db, self._join, self._schema, self._tiles = db, join, db.catalog.default, tiles
        self.name = ".".join(path)
        self.on_demand = True
        #: How many rows its tiles may have between them.
        self.max_rows = 0
        #: The rows of the fact table, for a source that does not say.
        self.row_count_estimate: float | None = None
        self._written_dimensions = None if dimensions is None else named(dimensions, "dimensions")
        self._written_measures = named(measures, "measures")
        self._supplier = Supplier(tiles)
        self._listed: list[tuple[Named, Named | None]] = []
        self._declare()

    @property
    def tiles(self) -> Report:
        return self.report()

    @property
    def declined(self) -> Mapping[str, str]:
        """For each tile that a query wanted and did not get, why not."""
        return dict(self._supplier.declined)

    def add_tile(self, dimensions: Expressions, measures: Expressions | None = None) -> Tile:
        """Builds a tile over the whole join: with these measures, or else with the lattice's."""
        with self._db.turns.lock:
            keys = named(dimensions, "dimensions")
            listed = keys, None if measures is None else named(measures, "measures")
            tile = described(self._build_listed(*listed))
            self._listed.append(listed)
            return tile

    def checked(self, dimensions: Expressions) -> dict[str, str]:
        self._keys(keys := named(dimensions, "dimensions"))
        return keys

    def recommend(
        self,
        workload: Iterable[Query] | Mapping[Query, float] | None = None,
        *,
        max_rows: int | None = None,
        max_seconds: float | None = None,
        build: bool = True,
    ) -> Report:
        """Chooses tiles for some queries, and builds them in place of those recommended before.

        A query weighs as often as it is listed, or as a dict says. With no workload, each
        dimension and each pair of them is as likely. `max_seconds` limits the search.
        """
        with self._db.turns.lock:
            end = time.monotonic() + (math.inf if max_seconds is None else max_seconds)
            budget = self.max_rows - self._tiles.rows(LISTED) if max_rows is None else max_rows
            check_budget(max_rows or 0)
            star, weights, facts = self._star, _weights(workload), self._facts()
            wants = {query: self._wants(self._plan(query)) for query in weights}
            demands = [
                Demand(want.cuboid, weight, self._cost(want, facts))
                for query, weight in weights.items()
                for want in wants[query]
            ]
            if workload is None:
                cuboids = guessed(star, self._dimensions or list(columns_of(star)))
                demands = [Demand(x, 1, facts * len(x.tables)) for x in cuboids]
            computer = self._tiles.views.computer
            choices = recommended(
                star, demands, facts, budget, computer, lambda: time.monotonic() < end
            )
            choices = [x._replace(cuboid=self._measured(x.cuboid)) for x in choices]
            if build:
                return self._build(choices, budget, list(weights))
            return Report([self._proposal(x, choices, wants) for x in choices], list(weights))

    def recommend_once(self, workload: list[str] | None, max_seconds: float | None) -> None:
        """Keeps the tiles that an earlier process recommended, if they still serve the workload."""
        self.refresh()
        wants = [want for query in workload or () for want in self._wants(self._plan(query))]
        stored, fits = self._tiles.of(), self._tiles.views.fits
        is_served = all(any(fits(view, x.aggregate) for view in stored) for x in wants)
        if not (self._tiles.of(RECOMMENDED) and is_served and self._tiles.rows() <= self.max_rows):
            self.recommend(workload, max_seconds=max_seconds)

    def report(self, workload: Iterable[Query] = ()) -> Report:
        """Its tiles, each with the queries that now read it. This builds nothing."""
        with self._db.turns.lock:
            self._db.catalog.expire()
            read = {x: tables_read(self._db.optimize(x)) for x in _weights(workload)}
            tiles = [
                described(view)._replace(
                    serves=tuple(x for x in read if view.copy and view.copy.scan.table in read[x])
                )
                for view in self._tiles.of()
            ]
            return Report(tiles, list(read))

    def refresh(self) -> None:
        """Rebuilds the stale tiles. Those that were built on demand go, until they are needed."""
        with self._db.turns.lock:
            self._db.catalog.expire()
            self._supplier.forget()
            for listed in self._listed:
                self._build_listed(*listed)
            for view in [x for x in self._tiles.of() if x.obstacle]:
                if origin_of(view) != AUTO:
                    # One whose tables have other columns now can only go.
                    with contextlib.suppress(ProgrammingError):
                        self._tiles.rebuild(view)
                        continue
                self._tiles.views.discard(view)

    def supply(self, query: RelNode, read: Container[Path]) -> None:
        """Builds the tiles that a query lacks, if the facts are among what it would `read`."""
        star = self._star
        if star.descriptions[0].name in read:
            for aggregate, cuboid in self._wants(query):
                want = Want(aggregate, self._measured(cuboid))
                self._supplier.supply(star, want, self._facts(), self.max_rows)

    def __repr__(self) -> str:
        return f"<lattice {self.name}: {len(self._tiles.of())} tile(s)>"

    @property
    def _star(self) -> Star:
        if not (self._is_declared and self._declaration.is_current()):
            self._declare()
        return self._declaration.star

    def _declare(self) -> None:
        self._is_declared = False
        self._declaration = declaration = Declaration(self._join, self._schema, self._db.catalog)
        written = self._written_dimensions
        self._dimensions: list[RexNode] | None = None
        if written is not None:
            self._dimensions = [declaration.dimension(text, name) for name, text in written.items()]
        self._measures = self._calls(self._written_measures)
        self._is_declared = True

    def _build_listed(self, keys: Named, measures: Named | None) -> MaterializedView:
        star = self._star
        calls = self._measures if measures is None else self._calls(measures)
        cuboid = Cuboid(star.tables, self._keys(keys), calls)
        view = self._tiles.build(self._tiles.name(star, cuboid, LISTED), star.plan(cuboid))
        self._tiles.evict(self.max_rows)
        return view

    def _keys(self, dimensions: Named) -> frozenset[RexNode]:
        declared = self._written_dimensions or {}
        return frozenset(
            self._declaration.dimension(declared.get(text, text), name * (name != text))
            for name, text in dimensions.items()
        )

    def _calls(self, measures: Named) -> frozenset[RexAggregate]:
        declared = self._written_measures
        return frozenset(
            call
            for name, text in measures.items()
            for call in self._declaration.measure(declared.get(text, text), name * (name != text))
        )

    def _measured(self, cuboid: Cuboid) -> Cuboid:
        """With those of the lattice's measures that its tables have."""
        own = {x for x in self._measures if self._star.tables_of([x]) <= cuboid.tables}
        return cuboid._replace(measures=cuboid.measures | own)

    def _plan(self, query: Query) -> RelNode:
        return self._db.plan(query) if isinstance(query, str) else query

    def _wants(self, query: RelNode) -> list[Want]:
        plan = expanded(logical_plan(query), self._db.catalog)
        return list(wants_of(plan, self._star, self._dimensions))

    def _facts(self) -> float:
        star = self._star
        if (
            rows := self._db.catalog.statistics(star.descriptions[0]).rows
            or self.row_count_estimate
        ):
            return rows
        counted = construct.aggregate(star.fact.rel, [], [aggregate_call("COUNT")])
        return float(self._tiles.views.computer.rows_of(counted)[0][0].as_py())

    def _cost(self, want: Want, facts: float) -> float:
        """Each join is taken to cost as much as reading the facts."""
        listed = (x for x in self._tiles.of(LISTED) if self._tiles.views.fits(x, want.aggregate))
        return min([facts * len(want.cuboid.tables), *(view.rows or 0 for view in listed)])

    def _proposal(
        self, choice: Choice, choices: list[Choice], wants: Mapping[Query, list[Want]]
    ) -> Tile:
        star = self._star

        def is_best(want: Want) -> bool:
            able = (x for x in reversed(choices) if star.rolls_up(x.cuboid, want.cuboid))
            return next(able, None) is choice

        return Tile(
            ".".join(self._tiles.name(star, choice.cuboid, RECOMMENDED)),
            RECOMMENDED,
            tuple(star.dimension_names(choice.cuboid)),
            estimated_rows=round(choice.rows),
            serves=tuple(query for query in wants if any(map(is_best, wants[query]))),
        )

    def _build(self, choices: list[Choice], budget: int, workload: list[Query]) -> Report:
        star, tiles = self._star, self._tiles
        earlier, estimates, failed = tiles.of(RECOMMENDED), {}, []
        later = sum(choice.rows for choice in choices)
        for choice in choices:
            name, later = tiles.name(star, choice.cuboid, RECOMMENDED), later - choice.rows
            try:
                # If the estimates prove low, it is the large tiles that are left out.
                view = tiles.build(name, star.plan(choice.cuboid), max(budget - round(later), 0))
            except (DataError, TooLarge) as error:
                problem = f"not built: {error.message}"
                failed.append(self._proposal(choice, [], {})._replace(obstacle=problem))
            else:
                estimates[view.name], budget = round(choice.rows), budget - (view.rows or 0)
        for view in earlier:
            if view.name not in estimates:
                tiles.views.discard(view)
        tiles.evict(self.max_rows)
        built = (x._replace(estimated_rows=estimates.get(x.name)) for x in self.report(workload))
        return Report([*built, *failed], workload)


def check_budget(max_rows: Any) -> None:
    if type(max_rows) is not int or max_rows < 0:
        raise ProgrammingError(f"max_rows is a number of rows, not {max_rows!r}")


def _weights(workload: Any) -> Mapping[Query, float]:
    if workload is None or isinstance(workload, str | RelNode):
        workload = [workload] if workload else []
    queries = list(workload) if isinstance(workload, Iterable) else [workload]
    if not all(isinstance(query, str | RelNode) for query in queries):
        raise ProgrammingError("a workload is a list of queries, each as SQL or as a plan")
    weights = workload if isinstance(workload, Mapping) else Counter(queries)
    if not all(isinstance(x, int | float) and 0 <= x < math.inf for x in weights.values()):
        raise ProgrammingError("the weight of a query is a number, and not below 0")
    return weights
