"""The order in which to update rows one by one, so that no unique key is ever held twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from relbuilder.adapters.modifiable import Columns, Row, row_key
from rex.traversal import postorder
from rex.types import RelDataType


def vacating_first(
    changed: Sequence[tuple[Row, Row | None]], unique: Iterable[Columns], row_type: RelDataType
) -> Sequence[tuple[Row, Row | None]]:
    """A row that takes over a key comes after the row that gives it up, as in `SET id = id + 1`.

    Rows that trade keys in a ring have no such order, and the database refuses them.
    """
    keys = [row_key(row_type, columns) for columns in unique]
    if not keys:
        return changed
    holders = [(key, {key(old): i for i, (old, _) in enumerate(changed)}) for key in keys]

    def in_the_way(i: int) -> list[int]:
        new = changed[i][1]
        return [held.get(key(new), i) for key, held in holders if new and None not in key(new)]

    return [changed[i] for i in postorder(range(len(changed)), in_the_way)]
