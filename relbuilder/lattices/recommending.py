"""From the cuboids that a workload wants to those that are worth building."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from planner.lattices import Choice, Cuboid, Demand, Star, candidates, choose
from relbuilder.lattices.on_demand import largest_worthwhile
from relbuilder.lattices.sizes import Sample
from relbuilder.materialized.computing import Computer
from rex.errors import DataError
from rex.nodes import TRUE, RexNode

_MAX_GUESSES = 300


def recommended(
    star: Star,
    demands: Sequence[Demand],
    facts: float,
    budget: int,
    computer: Computer,
    has_time: Callable[[], bool],
) -> list[Choice]:
    """The largest first, since the others may be computed from it."""
    wanted = [demand.cuboid for demand in demands]
    if not wanted:
        return []
    lossy = star.lossy(computer.links(star.rows(star.tables, [TRUE])))
    sizes, largest = dict[Cuboid, float](), min(budget, largest_worthwhile(facts))
    # Cuboids that lose different rows have neither a sample nor a tile in common.
    losses = dict.fromkeys(cuboid.tables & lossy for cuboid in wanted)
    groups = [[x for x in wanted if x.tables & lossy == loss] for loss in losses]
    for group in groups:
        try:
            sample = Sample(star, group, facts, computer.rows_of)
        except DataError:
            # A dimension fails for rows that its query leaves out. The others need not suffer.
            groups += filter(None, (group[::2], group[1::2]) if len(group) > 1 else ())
        else:
            sizes |= candidates(star, group, sample.size, largest, has_time)
    return sorted(choose(star, demands, sizes, budget, lossy), key=lambda choice: -choice.rows)


def guessed(star: Star, dimensions: Sequence[RexNode]) -> list[Cuboid]:
    """With no workload to go by: the total, each dimension, and pairs of them."""
    sets = (x for size in range(3) for x in itertools.combinations(dimensions, size))
    return [Cuboid(star.tables, frozenset(x)) for x in itertools.islice(sets, _MAX_GUESSES)]
