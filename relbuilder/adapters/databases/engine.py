"""A SQL database as a calling convention."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable

from planner import nodes
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from relbuilder.adapters.databases import costs
from relbuilder.adapters.databases.database import Database, Path
from relbuilder.adapters.databases.query import Query
from relbuilder.adapters.databases.results import DatabaseResult
from relbuilder.adapters.databases.table import DatabaseTable
from relbuilder.adapters.databases.writes.writer import Writer
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import FindTable, Prepared, Run
from relbuilder.sql_writer.exact import listed_field


class JdbcEngine(Engine):
    """It has its name from Calcite, so that plans read alike."""

    name = "Jdbc"

    def __init__(self, database: Database, writer: type[Writer]) -> None:
        self.writer = writer(database)
        self.database, self.costs = database, database.costs
        self.default_schema = functools.cache(database.default_schema)
        self.schema_names, self.table_names = database.schema_names, database.table_names
        self._tables: dict[Path, DatabaseTable] = {}
        #: The tables that plans have read, by their names there.
        self._scanned: dict[tuple[str, ...], DatabaseTable] = {}
        self._results: weakref.WeakSet[DatabaseResult] = weakref.WeakSet()

    def table(self, path: Path) -> DatabaseTable:
        return self._tables.setdefault(path, DatabaseTable(self, path))

    def doubt_tables(self) -> None:
        for table in list(self._tables.values()):
            table.doubt()

    def supports(self, rel: RelNode, find_table: FindTable) -> bool:
        if not isinstance(rel, nodes.TableScan):
            return self.database.dialect.runs(rel)
        table = None if rel.table.is_transient else find_table(rel.table)
        if isinstance(table, DatabaseTable):
            self._scanned[rel.table.name] = table
        return isinstance(table, DatabaseTable)

    def accepts(self, rel: RelNode, position: int) -> bool:
        if not isinstance(rel, nodes.Join):
            return False
        if position == 1 and listed_field(rel) is not None:
            return True
        fields, dialect = rel.inputs[position].row_type.types, self.database.dialect
        return (
            self.database.takes_rows and bool(fields) and all(map(dialect.compares_alike, fields))
        )

    def cost(self, rel: RelNode, mq: MetadataQuery) -> float:
        return self.costs.per_step * costs.steps(rel, mq, self._scanned, self.database.hashes_joins)

    def moment(self) -> contextlib.AbstractContextManager[object]:
        return self.database.snapshot(Cancellation.current())

    def describe(self, plan: RelNode) -> str:
        return Query(plan, self.database).readable(self._scanned)

    def prepare(self, plan: RelNode, prepare_input: Callable[[RelNode], Prepared]) -> Prepared:
        query = Query(plan, self.database)
        inputs = {rel: prepare_input(rel.input) for rel in query.converters}

        def start(run: Run) -> DatabaseResult:
            result = DatabaseResult(query, inputs, run, run.moments.get(self))
            self._results.add(result)
            return result

        return start

    def close(self) -> None:
        for result in list(self._results):
            result.close()
        self.database.pool.unpin(is_sound=False)
        self.database.pool.close_idle()
