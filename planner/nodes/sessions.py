"""The operator behind both spellings of SESSION."""

from __future__ import annotations

from typing import ClassVar

from planner.names import unique_names
from planner.nodes.base import RelNode
from rex import types
from rex.interning import node
from rex.nodes import RexNode


@node
class Sessions(RelNode):
    """Each row of `input`, and then the start and the end of its session.

    Rows that agree on `keys` share a session while each is less than `gap` after the last.
    """

    convention: ClassVar[str] = ""

    input: RelNode
    time: int
    keys: tuple[int, ...]
    gap: RexNode

    def derive_row_type(self) -> types.RelDataType:
        row = self.input.row_type
        names = unique_names([*row.names, "window_start", "window_end"])
        return types.row_of(names, [*row.types, *[row.types[self.time]] * 2])
