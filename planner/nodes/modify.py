"""The operator that writes to a table."""

from __future__ import annotations

from typing import Literal

from planner.nodes.base import RelNode, Terms
from planner.nodes.core import list_text
from planner.tables import TableDescription
from rex import types
from rex.errors import ProgrammingError
from rex.interning import node
from rex.types import RelDataType


@node
class TableModify(RelNode):
    """Writes to a table, and gives the number of rows written.

    A row of `input` is, for INSERT, a new row; for DELETE, an old one; for UPDATE, an old one
    and then the new values of `columns`. For MERGE it is a row to insert if it `inserts`, an old
    row, the new values of `columns`, and what to do: 'INSERT', 'UPDATE' or 'DELETE'.
    """

    input: RelNode
    table: TableDescription
    operation: Literal["INSERT", "UPDATE", "DELETE", "MERGE"]
    columns: tuple[int, ...] = ()
    inserts: bool = False
    #: The columns of a new row that the source fills itself. They are NULL in `input`.
    omitted: tuple[int, ...] = ()

    def derive_row_type(self) -> RelDataType:
        is_merge = self.operation == "MERGE"
        width = (1 + self.inserts) * len(self.table.row_type.types) + len(self.columns) + is_merge
        if self.input.width != width:
            raise ProgrammingError(
                f"{self.operation} needs {width} columns, not {self.input.width}"
            )
        return types.row_of(["ROWCOUNT"], [types.BIGINT])

    def terms(self) -> Terms:
        terms: list[tuple[str, object]] = [("table", self.table), ("operation", self.operation)]
        if self.columns:
            names = [self.table.row_type.names[column] for column in self.columns]
            terms.append(("updateColumnList", list_text(names)))
        if self.omitted:
            terms.append(
                ("omitted", list_text([self.table.row_type.names[i] for i in self.omitted]))
            )
        if self.operation == "UPDATE":
            sources = range(self.input.width - len(self.columns), self.input.width)
            terms.append(("sourceExpressionList", list_text([f"${i}" for i in sources])))
        return [*terms, ("flattened", False)]
