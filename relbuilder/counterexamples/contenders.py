"""A plan, compiled once for the Python engine, to be run on thousands of small databases."""

from __future__ import annotations

from typing import Any, NamedTuple

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, TableModify
from planner.nodes.base import checked_plan
from planner.pipeline import prepare
from planner.rewriting.ordering import with_order_fields
from planner.tables import ScannableTable, TableDescription
from relbuilder.counterexamples.databases import Database, Row
from relbuilder.engines.execution import Run
from relbuilder.engines.executor import Executor
from relbuilder.engines.measuring import Meter
from relbuilder.engines.python import Program
from relbuilder.logical_plans import logical_plan
from rex.errors import Error, NotSupportedError
from rex.types import RelDataType
from rex.values import Context

#: A run ends when one operator has given this many rows, as a recursion over a cycle would.
MAX_ROWS = 3_000


class TooManyRows(Error):
    """A run was cut short, and says nothing."""


class Runnable(NamedTuple):
    """A logical plan with no sub-queries. Its fields past `row_type`'s are only sort keys."""

    plan: RelNode
    row_type: RelDataType
    #: The fields by which its rows are in order.
    order: tuple[int, ...]


def runnable(plan: RelNode) -> Runnable:
    if isinstance(checked_plan(plan), TableModify):
        raise NotSupportedError("only queries can be compared", "compare the inputs of the writes")
    with_keys, order = with_order_fields(logical_plan(plan))
    return Runnable(prepare(with_keys), plan.row_type, tuple(key.index for key in order))


class _Rows(ScannableTable):
    is_trusted = True

    def __init__(self, description: TableDescription, rows: list[Row]) -> None:
        self._description, self._rows = description, rows

    @property
    def row_type(self) -> RelDataType:
        return self._description.row_type

    def scan(self) -> list[Row]:
        return self._rows


class _Counter(list[int]):
    def __init__(self, max_rows: float) -> None:
        super().__init__([0])
        self._max_rows = max_rows

    def __setitem__(self, index: Any, count: Any) -> None:
        if count > self._max_rows:
            raise TooManyRows(f"an operator gave more than {self._max_rows:,} rows")
        list.__setitem__(self, index, count)


class _Limiter(Meter):
    def __init__(self, max_rows: float) -> None:
        super().__init__()
        self._max_rows = max_rows
        self.counters: list[_Counter] = []

    def counter(self, rel: RelNode) -> list[int]:
        self.counters.append(_Counter(self._max_rows))
        return self.counters[-1]


class Contender:
    """Runs a plan that has no sub-queries, and counts the rows of each of its operators."""

    def __init__(self, plan: RelNode, context: Context, max_rows: float = MAX_ROWS) -> None:
        self._context, self._limiter = context, _Limiter(max_rows)
        executor = Executor("python", lambda table: _Rows(table, []))
        physical = executor.physical(plan, MetadataQuery())
        self._program = Program(physical, executor.prepare, self._limiter)

    def rows(self, database: Database) -> list[Row]:
        for counter in self._limiter.counters:
            list.__setitem__(counter, 0, 0)
        run = Run(self._context, lambda table: _Rows(table, database[table.name]))
        return list(self._program(run).rows())

    def counts(self) -> list[int]:
        """How many rows each operator gave in the last run."""
        return [counter[0] for counter in self._limiter.counters]
