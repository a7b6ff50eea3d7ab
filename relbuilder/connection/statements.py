"""From a logical plan to something that runs, and can run again while its tables stay the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from planner.nodes import Delta, RelNode, TableModify, TableScan
from planner.tables import Table, TableDescription
from relbuilder.adapters.memory import MemoryTable
from relbuilder.catalog import Catalog
from relbuilder.connection import writes
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.execution import Result, Run
from relbuilder.engines.executor import Executor
from relbuilder.engines.python import CustomScan
from rex import types
from rex.compiler import new_context
from rex.errors import Error, NotSupportedError
from rex.types import RelDataType


class Outcome(NamedTuple):
    """What a statement gave: rows, or else the number of rows that it wrote (-1 for neither)."""

    row_type: RelDataType | None = None
    result: Result | None = None
    written: int = -1
    is_stream: bool = False


class ListedRows(Result):
    def __init__(self, rows: Sequence[tuple[Any, ...]]) -> None:
        self._rows = rows

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return iter(self._rows)

    def close(self) -> None:
        self._rows = ()


def plan_text(text: str) -> Outcome:
    return Outcome(types.row_of(["PLAN"], [types.VARCHAR]), ListedRows([(text,)]))


def tables_read(plan: RelNode) -> list[TableDescription]:
    scans = (
        rel.table for rel in plan.walk(sub_queries=True) if isinstance(rel, TableScan | CustomScan)
    )
    return [table for table in scans if not table.is_transient]


class Compiled:
    """A plan that is ready to run."""

    def __init__(
        self, plan: RelNode, physical: RelNode, catalog: Catalog, executor: Executor
    ) -> None:
        self._catalog, self._version, self._row_type = catalog, catalog.version, plan.row_type
        self._modify = plan if isinstance(plan, TableModify) else None
        self._is_stream = any(isinstance(rel, Delta) for rel in plan.walk())
        # Of the logical plan: what the optimizer left out, it left out because of keys.
        tables = tables_read(plan) + (tables_read(physical) if catalog.materialized else [])
        self._sizes = {table: self._size(catalog.table(table)) for table in tables}
        self._prepared = executor.prepare(physical.inputs[0] if self._modify else physical)

    @staticmethod
    def _size(table: Table) -> int:
        return int(table.statistics().rows or 0).bit_length() // 3

    def is_current(self) -> bool:
        """False once a name means something else, or a table has grown or shrunk by far."""
        catalog = self._catalog
        try:
            catalog.refresh()
            return self._version == catalog.version and all(
                self._size(catalog.table(table)) == size for table, size in self._sizes.items()
            )
        except Error:
            return False

    def starting(self, parameters: Sequence[Any], cancellation: Cancellation) -> Run:
        # Rows are produced as they are fetched, and must be those of the moment that it started.
        tables = {name: _as_it_is_now(self._catalog.table(name)) for name in self._sizes}
        return Run(new_context(parameters), tables.__getitem__, cancellation)

    def run(self, parameters: Sequence[Any], cancellation: Cancellation) -> Outcome:
        result = self._prepared(self.starting(parameters, cancellation))
        if self._modify is None:
            return Outcome(self._row_type, result, is_stream=self._is_stream)
        try:
            target = self._catalog.table(self._modify.table)
            if not isinstance(target, MemoryTable):
                hint = "copy it with CREATE TABLE ... AS SELECT, and write to the copy"
                raise NotSupportedError(
                    f'the table "{self._modify.table.name[-1]}" is read-only', hint
                )
            self._catalog.about_to_write(target)
            self._catalog.writes[self._modify.table.name] += 1
            return Outcome(written=writes.apply(self._modify, target, result.rows()))
        finally:
            result.close()


def _as_it_is_now(table: Table) -> Table:
    return table.snapshot() if isinstance(table, MemoryTable) else table.as_it_is_now()
