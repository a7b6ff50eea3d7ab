"""Arrow data as a table, which an engine can take whole, with no trip through Python's rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from planner.tables import ColumnStatistics, ProjectableTable, Row, Statistics
from relbuilder.adapters import arrow
from relbuilder.adapters.arrow.rows import BATCH_ROWS
from rex import types
from rex.errors import ProgrammingError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow


def only_fields(row_type: RelDataType, fields: Sequence[int]) -> RelDataType:
    return types.row_of([row_type.names[i] for i in fields], [row_type.types[i] for i in fields])


class ColumnarTable(ProjectableTable):
    """Arrow data in memory. It never changes."""

    version = 0
    is_trusted = True

    def __init__(self, data: pyarrow.Table) -> None:
        import pyarrow as pa

        if not data.num_columns:
            raise ProgrammingError("the data has no columns")
        self._row_type = arrow.row_type_of(data.schema)
        batches = [arrow.conform(batch, self._row_type) for batch in data.to_batches()]
        self._data = pa.Table.from_batches(batches, arrow.arrow_schema(self._row_type))

    @classmethod
    def of_batches(cls, batches: Sequence[pyarrow.RecordBatch], row_type: RelDataType) -> Self:
        """With types that Arrow cannot tell, from batches in `arrow_schema(row_type)`."""
        import pyarrow as pa

        table = cls.__new__(cls)
        table._row_type, table._data = row_type, pa.Table.from_batches(batches)
        return table

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    def arrow(self) -> pyarrow.Table:
        """Its rows, in `arrow_schema(self.row_type)`."""
        return self._data

    def statistics(self) -> Statistics:
        rows = self._data.num_rows
        nulls = (column.null_count / max(rows, 1) for column in self._data.columns)
        return Statistics(rows, {i: ColumnStatistics(null_fraction=n) for i, n in enumerate(nulls)})

    def scan_fields(self, fields: Sequence[int]) -> Iterator[Row]:
        row_type = only_fields(self._row_type, fields)
        for batch in self._data.to_batches(BATCH_ROWS):
            yield from arrow.batch_to_rows(batch.select(list(fields)), row_type)
