"""Choosing cuboids greedily, by the rows that each saves a workload for each row that it takes."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from planner.lattices.stars import Cuboid, Star

#: How many cuboids are sized, besides those that the workload wants.
_MAX_MERGES = 300
#: What it costs to have one more tile, however small, in rows.
_MAX_OVERHEAD = 500


class Demand(NamedTuple):
    """A cuboid, how often it is wanted, and how many rows are read for it as things are."""

    cuboid: Cuboid
    weight: float
    cost: float


class Choice(NamedTuple):
    cuboid: Cuboid
    rows: float


def candidates(
    star: Star,
    wanted: Sequence[Cuboid],
    size: Callable[[Cuboid], float],
    max_rows: float,
    has_time: Callable[[], bool],
) -> dict[Cuboid, float]:
    """The wanted cuboids and their unions, from the smallest on, with their sizes.

    No other part of the lattice matters: any cuboid serves the same queries as the union of them.
    """
    bare = list(dict.fromkeys(Cuboid(x.tables, x.dimensions) for x in wanted))
    sizes = {x: size(x) for x in bare if has_time()}
    serial, tries = itertools.count(), _MAX_MERGES
    queue = sorted((rows, next(serial), x) for x, rows in sizes.items() if rows <= max_rows)
    parts = [x for *_, x in queue]
    while queue and tries and has_time():
        *_, smallest = heapq.heappop(queue)
        for part in parts:
            if tries and has_time() and (union := star.merged(smallest, part)) not in sizes:
                sizes[union], tries = size(union), tries - 1
                if sizes[union] <= max_rows:
                    heapq.heappush(queue, (sizes[union], next(serial), union))
    return {cuboid: rows for cuboid, rows in sizes.items() if rows <= max_rows}


def choose(
    star: Star,
    demands: Sequence[Demand],
    sizes: Mapping[Cuboid, float],
    budget: float,
    lossy: frozenset[object] = frozenset(),
) -> list[Choice]:
    """The best first. Each has the measures of all the demands that it can serve.

    A cuboid that joins a `lossy` table serves only demands that join it too.
    """
    serves = {
        cuboid: [
            i
            for i, (wanted, *_) in enumerate(demands)
            if lossy.isdisjoint(cuboid.tables - wanted.tables) and star.rolls_up(cuboid, wanted)
        ]
        for cuboid in sizes
    }
    costs = [demand.cost for demand in demands]
    overhead = min(_MAX_OVERHEAD, max(costs, default=0) / 100)
    chosen: list[Cuboid] = []
    best: dict[int, Cuboid] = {}

    def benefit(cuboid: Cuboid) -> float:
        saved = ((i, costs[i] - sizes[cuboid] - overhead) for i in serves[cuboid])
        return sum(demands[i].weight * rows for i, rows in saved if rows > 0)

    while True:
        room = budget - sum(sizes[x] for x in chosen)
        worth = {
            x: benefit(x) / (rows + overhead or 1) for x, rows in sizes.items() if rows <= room
        }
        if not any(worth.values()):
            break
        pick = max(worth, key=worth.__getitem__)
        for i in serves[pick]:
            if sizes[pick] < costs[i]:
                costs[i], best[i] = sizes[pick], pick
        # One whose queries have all gone to later picks gives its room back.
        chosen = [x for x in (*chosen, pick) if x in best.values()]

    def measured(cuboid: Cuboid) -> Cuboid:
        measures = (x for i in serves[cuboid] for x in demands[i].cuboid.measures)
        return cuboid._replace(measures=frozenset(measures))

    return [Choice(measured(cuboid), sizes[cuboid]) for cuboid in chosen]


def groups_in_whole(groups: int, once: int, twice: int, share: float) -> float:
    """How many groups some rows make, from those of a random share of them.

    This is Chao's estimate, corrected for a finite whole: groups that were seen just `once` or
    `twice` tell how many were missed.

    >>> groups_in_whole(40, 0, 0, 0.01), round(groups_in_whole(500, 500, 0, 0.01))
    (40, 50000)
    """
    if share >= 1 or not once:
        return groups
    return groups + once**2 / (2 * twice + once * share / (1 - share))
