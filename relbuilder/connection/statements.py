"""From a logical plan to something that runs, and can run again while its tables stay the same."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from planner.construct import ONE_ROW
from planner.nodes import Delta, Project, RelNode, TableModify, TableScan
from planner.tables import Table, TableDescription
from relbuilder.adapters.modifiable import Changes, ModifiableTable, Row
from relbuilder.catalog import Catalog
from relbuilder.connection.padding import char_lengths, unpadded
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.execution import Result, Run
from relbuilder.engines.executor import Executor
from relbuilder.engines.python import CustomScan
from relbuilder.engines.python.compiled import Functions
from relbuilder.engines.python.pipeline import tuple_of
from rex import types
from rex.compiler import data_errors, new_context
from rex.errors import Error, NotSupportedError
from rex.fields import fields_used, rewriter
from rex.interning import remembered
from rex.nodes import SUB_QUERY, WINDOW, RexDynamicParam, RexInputRef
from rex.types import RelDataType
from rex.values import Context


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


@remembered
def tables_read(plan: RelNode) -> tuple[TableDescription, ...]:
    kinds = TableScan, CustomScan
    tables = [rel.table for rel in plan.walk(sub_queries=True) if isinstance(rel, kinds)]
    return tuple([table for table in tables if not table.is_transient])


class Compiled:
    """A plan that is ready to run."""

    def __init__(
        self, plan: RelNode, physical: RelNode, catalog: Catalog, executor: Executor
    ) -> None:
        self._catalog, self._version, self._row_type = catalog, catalog.version, plan.row_type
        self._modify = plan if isinstance(plan, TableModify) else None
        self._is_stream, self._char_lengths = plan.holds(Delta), char_lengths(plan)
        # Of the logical plan: what the optimizer left out, it left out because of keys.
        tables = tables_read(plan) + (tables_read(physical) if catalog.materialized else ())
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
        tables = {name: self._catalog.table(name).as_it_is_now() for name in self._sizes}
        if self._char_lengths:
            parameters = unpadded(parameters, self._char_lengths)
        return Run(new_context(parameters), tables.__getitem__, cancellation)

    def run(self, parameters: Sequence[Any], cancellation: Cancellation) -> Outcome:
        if self._modify is not None:
            return Outcome(written=self.write(self.changes(parameters, cancellation)))
        result = self._prepared(self.starting(parameters, cancellation))
        return Outcome(self._row_type, result, is_stream=self._is_stream)

    def changes(self, parameters: Sequence[Any], cancellation: Cancellation) -> Changes:
        assert self._modify
        run = self.starting(parameters, cancellation)
        return Changes(self._modify, lambda: self._prepared(run), run)

    def new_rows(
        self, parameter_rows: Sequence[Sequence[Any]], cancellation: Cancellation
    ) -> list[Row]:
        """Those that a plain INSERT makes of each row of parameters."""
        if self._new_row:
            context = new_context()
            with data_errors():
                return [self._new_row(values, context) for values in parameter_rows]
        changes = (self.changes(values, cancellation) for values in parameter_rows)
        return [new for each in changes for _, new in each.unchecked() if new is not None]

    @functools.cached_property
    def _new_row(self) -> Callable[[Sequence[Any], Context], Row] | None:
        """One row of VALUES needs no run of its own: it is a function of the parameters."""
        rel = self._modify and self._modify.input
        if not isinstance(rel, Project) or rel.input is not ONE_ROW:
            return None
        if rel.flags & (SUB_QUERY | WINDOW) or fields_used(rel.exprs):
            return None
        as_fields = rewriter(
            lambda x: RexInputRef(x.index, x.type) if isinstance(x, RexDynamicParam) else None
        )
        functions = Functions(new_context())
        values = tuple_of([functions.code(as_fields(expr)) for expr in rel.exprs])
        return functions.define("row, context", values)

    @functools.cached_property
    def plain_insert(self) -> tuple[TableDescription, tuple[int, ...]] | None:
        """Equal for the INSERTs that read no table, and so can be sent as one."""
        write = self._modify
        is_plain = write and write.operation == "INSERT" and not self._sizes
        return (write.table, write.omitted) if write and is_plain else None

    def write(self, changes: Changes) -> int:
        catalog, name = self._catalog, changes.plan.table.name
        target = catalog.table(changes.plan.table)
        if not isinstance(target, ModifiableTable):
            hint = "copy it with CREATE TABLE ... AS SELECT, and write to the copy"
            raise NotSupportedError(f'the table "{name[-1]}" is read-only', hint)
        catalog.writes[name] += 1

        def modify() -> int:
            catalog.transactions.join(target.store)
            return target.modify(changes)

        return catalog.transactions.level(modify)
