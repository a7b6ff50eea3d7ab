"""The operators that pair rows of two inputs. A condition sees the left's fields first."""

from __future__ import annotations

import functools
from typing import Literal, get_args

from planner.names import unique_names
from planner.nodes.base import RelNode, Terms
from planner.nodes.core import check_condition, check_ordinals, set_text, variable_terms
from rex import types
from rex.errors import ProgrammingError, unknown_name
from rex.interning import node
from rex.nodes import RexNode
from rex.types import RelDataType

JoinKind = Literal["inner", "left", "right", "full", "semi", "anti", "left_mark"]
JOIN_KINDS: tuple[JoinKind, ...] = get_args(JoinKind)


def pads_left(kind: str) -> bool:
    """Whether the left's fields are NULL beside a right row with no match."""
    return kind in ("right", "full")


def pads_right(kind: str) -> bool:
    return kind in ("left", "full", "left_asof")


def keeps_right(kind: str) -> bool:
    """Whether the right's fields are in the output."""
    return kind not in ("semi", "anti", "left_mark")


@functools.lru_cache(maxsize=512)
def joined_type(left: RelDataType, right: RelDataType, kind: str = "inner") -> RelDataType:
    if not keeps_right(kind):
        return left
    fields = _padded(left, pads_left(kind)) + _padded(right, pads_right(kind))
    return types.row_of(unique_names(left.names + right.names), fields)


def _padded(row: RelDataType, is_padded: bool) -> tuple[RelDataType, ...]:
    return tuple([type.with_nullable(True) for type in row.types]) if is_padded else row.types


@node
class Join(RelNode):
    """The pairs of rows for which `condition` is TRUE.

    Outer joins add the rows with no match, padded with NULLs. `semi` and `anti` give the left
    rows with, and without, a match. `left_mark` gives each left row and one more field: the OR
    of the condition over all right rows, so TRUE, FALSE or UNKNOWN, as IN does.
    """

    left: RelNode
    right: RelNode
    condition: RexNode
    kind: JoinKind = "inner"
    variable: int | None = None
    #: JOIN_ADD_REDUNDANT_SEMI_JOIN has filtered the left input, and must not do so again.
    semi_join_done: bool = False

    def derive_row_type(self) -> RelDataType:
        if self.kind not in JOIN_KINDS:
            raise unknown_name("join type", str(self.kind), JOIN_KINDS)
        left, right = self.left.row_type, self.right.row_type
        check_condition(self, self.condition, left.types + right.types)
        if self.kind == "left_mark":
            return joined_type(left, types.row_of(["markCol"], [self.condition.type]))
        return joined_type(left, right, self.kind)

    def terms(self) -> Terms:
        terms = [("condition", self.condition), ("joinType", self.kind)]
        done = [("semiJoinDone", "true")] if self.semi_join_done else []
        return [*terms, *variable_terms(self.variable), *done]


@node
class Correlate(RelNode):
    """A join that evaluates `right` anew for each left row, which it sees as `variable`."""

    left: RelNode
    right: RelNode
    variable: int
    kind: JoinKind
    #: The left fields that `right` reads.
    required: tuple[int, ...]

    def derive_row_type(self) -> RelDataType:
        if self.kind not in ("inner", "left", "semi", "anti"):
            hint = "use inner, left, semi or anti"
            raise ProgrammingError(f"a correlated join cannot be a {self.kind} join", hint)
        check_ordinals(self, self.required, self.left)
        return joined_type(self.left.row_type, self.right.row_type, self.kind)

    def terms(self) -> Terms:
        return [
            ("correlation", f"$cor{self.variable}"),
            ("joinType", self.kind),
            ("requiredColumns", set_text(self.required)),
        ]


@node
class AsofJoin(RelNode):
    """For each left row, the nearest right row among those that pass both conditions.

    `match` compares a value of each side by <, <=, > or >=. `left_asof` keeps the left rows
    that have none.
    """

    left: RelNode
    right: RelNode
    condition: RexNode
    match: RexNode
    kind: Literal["asof", "left_asof"] = "asof"

    def derive_row_type(self) -> RelDataType:
        if self.kind not in ("asof", "left_asof"):
            raise unknown_name("ASOF join type", str(self.kind), ("asof", "left_asof"))
        left, right = self.left.row_type, self.right.row_type
        check_condition(self, self.condition, left.types + right.types)
        check_condition(self, self.match, left.types + right.types)
        sides = {
            (bool(x.refs % (1 << self.left.width)), bool(x.refs >> self.left.width))
            for x in self.match.operands
        }
        name = getattr(getattr(self.match, "op", None), "name", "")
        if name not in ("<", "<=", ">", ">=") or sides != {(True, False), (False, True)}:
            hint = "compare a value of each side with <, <=, > or >="
            raise ProgrammingError(f"{self.match} cannot be the match of an ASOF join", hint)
        return joined_type(left, right, self.kind)

    def terms(self) -> Terms:
        terms = [("condition", self.condition), ("joinType", self.kind)]
        return [*terms, ("matchCondition", self.match)]
