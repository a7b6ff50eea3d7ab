"""What a lattice's tiles cost, and what they serve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from planner.nodes import RelNode

Query = str | RelNode


class Tile(NamedTuple):
    #: That of its materialized view.
    name: str
    #: "listed", "recommended" or "auto".
    origin: str
    dimensions: tuple[str, ...]
    #: None unless it has been built. So are `bytes` and `seconds`.
    rows: int | None = None
    bytes: int | None = None
    seconds: float | None = None
    estimated_rows: int | None = None
    #: The views that it was computed from. None of them means the tables.
    built_from: tuple[str, ...] = ()
    serves: tuple[Query, ...] = ()
    #: Why it cannot be used now.
    obstacle: str = ""


@attrs.frozen(repr=False)
class Report(Sequence[Tile]):
    """Some tiles. It prints as a table, with the queries of the workload numbered from 1."""

    tiles: Sequence[Tile]
    workload: Sequence[Query] = ()

    def __getitem__(self, index: Any) -> Any:
        return self.tiles[index]

    def __len__(self) -> int:
        return len(self.tiles)

    @property
    def rows(self) -> int:
        return sum(tile.rows or 0 for tile in self)

    @property
    def bytes(self) -> int:
        return sum(tile.bytes or 0 for tile in self)

    @property
    def seconds(self) -> float:
        return sum(tile.seconds or 0 for tile in self)

    @property
    def unserved(self) -> list[Query]:
        served = {query for tile in self for query in tile.serves}
        return [query for query in self.workload if query not in served]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        numbers = {query: i for i, query in enumerate(self.workload, 1)}
        tiles = {tile.name: f"tile {i}" for i, tile in enumerate(self, 1)}

        def listed(queries: Sequence[Query]) -> str:
            return " ".join(str(numbers[query]) for query in queries)

        table: list[tuple[str, ...]]
        table = [("tile", "rows", "estimate", "bytes", "seconds", "from", "serves", "by")]
        for i, tile in enumerate(self, 1):
            counts = (tile.rows, tile.estimated_rows, tile.bytes)
            sources = ", ".join(tiles.get(name, name) for name in tile.built_from) or "tables"
            note = f" ({tile.obstacle})" if tile.obstacle else ""
            table.append(
                (
                    str(i),
                    *("" if count is None else f"{count:,}" for count in counts),
                    *(("", "") if tile.seconds is None else (f"{tile.seconds:.2f}", sources)),
                    listed(tile.serves),
                    (", ".join(tile.dimensions) or "nothing") + note,
                )
            )
        table.append(
            ("all", f"{self.rows:,}", "", f"{self.bytes:,}", f"{self.seconds:.2f}", *[""] * 3)
        )
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for row in table:
            cells = (f"{x:{'>' if i < 5 else '<'}{widths[i]}}" for i, x in enumerate(row))
            yield "  ".join(cells).rstrip()
        if self.unserved:
            yield f"no tile serves {listed(self.unserved)}"
