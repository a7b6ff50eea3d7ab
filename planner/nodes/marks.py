"""The correlated form of a mark join."""

from __future__ import annotations

from planner.nodes.base import Terms
from planner.nodes.core import check_ordinals
from planner.nodes.joins import Correlate, Join
from rex.errors import ProgrammingError
from rex.interning import node
from rex.nodes import TRUE, RexNode
from rex.types import RelDataType


@node
class ConditionalCorrelate(Correlate):
    """Each left row and a mark: the OR of `condition` over the rows that `right` gives for it.

    No engine runs it. It is lowered along with sub-queries.
    """

    condition: RexNode = TRUE

    def derive_row_type(self) -> RelDataType:
        if self.kind != "left_mark":
            raise ProgrammingError(f"a Correlate with a condition cannot be a {self.kind} join")
        check_ordinals(self, self.required, self.left)
        return Join(self.left, self.right, self.condition, self.kind).row_type

    def terms(self) -> Terms:
        own = [] if self.condition is TRUE else [("condition", self.condition)]
        return [*Correlate.terms(self), *own]
