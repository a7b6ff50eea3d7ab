"""What runs on Spark's workers: our own engines, on a plan that reads one table."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Correlate, RelNode
from planner.tables import Row, ScannableTable, Table
from relbuilder.adapters.arrow import batch_to_rows, rows_to_batches
from relbuilder.adapters.arrow.rows import array_of_values
from relbuilder.engines.execution import Prepared, Run
from relbuilder.engines.executor import Executor
from relbuilder.engines.spark.errors import sealed
from relbuilder.engines.spark.values import carried, carried_batch, numbered
from rex import types
from rex.errors import OperationalError
from rex.functions.parameters import ANY
from rex.functions.table import NEVER, AggregateFunction, Operator
from rex.types import RelDataType
from rex.values import Context

if TYPE_CHECKING:
    import pyarrow

#: The rows of a group, as an array of rows of the arguments.
GATHER = AggregateFunction(
    "GATHER", (ANY, ...), list, returns=types.NULL, nulls=NEVER, ignores_nulls=False
)


@attrs.frozen(eq=False, repr=False, kw_only=True)
class WorkerFunction(Operator):
    """Stands for an operator over a scan, which gives this function's arguments.

    A Project has one column. So has an Aggregate, whose one argument is the result of `GATHER`.
    A Correlate gives an array of the rows of its right input.
    """

    plan: RelNode


def result_type(plan: RelNode) -> RelDataType:
    if isinstance(plan, Correlate):
        return types.array_of(numbered(plan.right.row_type.types))
    return plan.row_type.types[0]


class _Rows(ScannableTable):
    is_trusted = True

    def __init__(self, row_type: RelDataType, rows: Iterable[Row] = ()) -> None:
        self._row_type, self._rows = row_type, rows

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    def scan(self) -> Iterable[Row]:
        return self._rows


@attrs.define(slots=False)
class Evaluation:
    """A `WorkerFunction` as Spark calls it, with an Arrow array for each argument."""

    plan: RelNode
    context: Context

    @functools.cached_property
    def _prepared(self) -> Prepared:
        executor = Executor("python", lambda table: _Rows(table.row_type))
        return executor.prepare(executor.physical(self.plan, MetadataQuery()))

    def __call__(self, arrays: Sequence[pyarrow.Array]) -> pyarrow.Array:
        import pyarrow as pa

        type = result_type(self.plan)
        with sealed():
            batch = pa.RecordBatch.from_arrays([*arrays], [f"c{i}" for i in range(len(arrays))])
            return carried(array_of_values(self._values(batch), type, "result"), type)

    def _values(self, batch: pyarrow.RecordBatch) -> list[Any]:
        given = self.plan.inputs[0].row_type

        def over(rows: Iterable[Row]) -> Iterator[Row]:
            return self._prepared(Run(self.context, lambda _: _Rows(given, rows))).rows()

        if isinstance(self.plan, Aggregate):
            groups = batch_to_rows(batch, numbered([types.array_of(given)]))
            return [value for (group,) in groups for (value,) in over(group)]
        rows = batch_to_rows(batch, given)
        if isinstance(self.plan, Correlate):
            return [[pair[len(row) :] for pair in over([row])] for row in rows]
        return [value for (value,) in over(rows)]


def read_parts(
    plan: RelNode, parts: Sequence[Table], context: Context, numbers: Iterable[pyarrow.RecordBatch]
) -> Iterator[pyarrow.RecordBatch]:
    """The rows of `plan` over each of the parts of a table that have those numbers."""
    with sealed():
        for number in itertools.chain.from_iterable(x.column(0).to_pylist() for x in numbers):
            for batch in _batches(plan, parts[number], context):
                yield carried_batch(batch, plan.row_type)


def _batches(plan: RelNode, part: Table, context: Context) -> Iterator[pyarrow.RecordBatch]:
    if part.row_type is not plan.inputs[0].row_type:
        raise OperationalError(f"a worker finds other columns in {part!r}", "has the file changed?")
    with contextlib.closing(Executor("auto", lambda _: part)) as executor:
        physical = executor.physical(plan, MetadataQuery(lambda _: part.statistics()))
        with contextlib.closing(executor.prepare(physical)(Run(context, lambda _: part))) as result:
            yield from result.batches() or rows_to_batches(result.rows(), plan.row_type)
