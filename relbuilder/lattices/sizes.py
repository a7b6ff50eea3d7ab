"""How many rows a cuboid would have, judged from a sample of the star."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING

from planner.lattices import Cuboid, Star, groups_in_whole
from planner.nodes import RelNode
from rex.nodes import TRUE

if TYPE_CHECKING:
    import pyarrow

_SAMPLED_FACTS = 100_000


class Sample:
    """Counting groups sees that a town decides its country. Multiplying counts would not."""

    def __init__(
        self,
        star: Star,
        cuboids: Iterable[Cuboid],
        facts: float,
        rows_of: Callable[[RelNode], pyarrow.Table],
    ) -> None:
        import pyarrow

        cuboids = list(cuboids)
        exprs = list({x for cuboid in cuboids for x in cuboid.dimensions})
        tables = {x for cuboid in cuboids for x in cuboid.tables}
        self._share = min(Decimal(f"{_SAMPLED_FACTS / max(facts, 1):.3g}"), Decimal(1))
        rows = rows_of(star.rows(tables, [*exprs, TRUE], self._share))
        self._names = {expr: str(i) for i, expr in enumerate(exprs)}
        columns = (x.combine_chunks().dictionary_encode().indices for x in rows.columns)
        self._codes = pyarrow.table(dict(zip(self._names.values(), columns, strict=False)))

    def size(self, cuboid: Cuboid) -> float:
        import pyarrow.compute

        if not cuboid.dimensions:
            return 1
        grouped = self._codes.group_by([self._names[x] for x in cuboid.dimensions], False)
        counts = grouped.aggregate([([], "count_all")])["count_all"]
        once, twice = (len(counts.filter(pyarrow.compute.equal(counts, n))) for n in (1, 2))
        return groups_in_whole(len(counts), once, twice, float(self._share))
