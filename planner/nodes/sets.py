"""Set operations and recursion. Here NULL equals NULL."""

from __future__ import annotations

from collections.abc import Sequence

from planner.nodes.base import RelNode, Terms
from planner.tables import TableDescription
from rex import types
from rex.errors import ProgrammingError
from rex.interning import node
from rex.type_system import DEFAULT, TypeSystem
from rex.types import RelDataType


def united_type(rows: Sequence[RelDataType], system: TypeSystem = DEFAULT) -> RelDataType:
    """The row type that holds the rows of all, with the names of the first."""
    first = rows[0]
    rows = list(dict.fromkeys(rows))
    if len(widths := {len(row.types) for row in rows}) > 1:
        counts = " and ".join(map(str, sorted(widths)))
        raise ProgrammingError(f"the inputs of a set operation have {counts} columns")
    fields = []
    for name, column in zip(
        first.names, zip(*(row.types for row in rows), strict=True), strict=True
    ):
        if (field := system.least_restrictive(column)) is None:
            found = " and ".join(dict.fromkeys(map(str, column)))
            raise ProgrammingError(f'column "{name}" mixes {found}', "cast them to one type")
        fields.append(field)
    return types.row_of(first.names, fields)


@node
class SetOp(RelNode):
    """Without `all`, the result has no duplicates. Each input is cast to the result's type."""

    operands: tuple[RelNode, ...]
    all: bool

    def derive_row_type(self) -> RelDataType:
        if len(self.operands) < 2:
            raise ProgrammingError(f"{self.name} needs two or more inputs")
        return united_type([operand.row_type for operand in self.operands])

    def terms(self) -> Terms:
        return [("all", self.all)]


class Union(SetOp):
    """The rows of all inputs."""


class Intersect(SetOp):
    """The rows that every input has; with `all`, as often as the input that has them least."""


class Minus(SetOp):
    """The rows of the first input, less those of the others; with `all`, one for one."""


@node
class TableSpool(RelNode):
    """The rows of `input`, which also become those of the working table `table`."""

    input: RelNode
    table: TableDescription

    def terms(self) -> Terms:
        return [("readType", "LAZY"), ("writeType", "LAZY"), ("table", self.table)]


@node
class RepeatUnion(RelNode):
    """The rows of `seed`, then of `step` again and again until it gives none, or `limit` times.

    Both are spools. A scan of their table in `step` reads the rows of the round before. Without
    `all`, a row that has been seen is dropped, from the result and from the table.
    """

    seed: RelNode
    step: RelNode
    all: bool
    limit: int = -1

    def derive_row_type(self) -> RelDataType:
        return united_type([self.seed.row_type, self.step.row_type])

    def terms(self) -> Terms:
        return [("iterationLimit", self.limit)] * (self.limit >= 0) + [("all", self.all)]
