"""The embedded database of one connection."""

from __future__ import annotations

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from planner.nodes import RelNode, TableScan
from planner.tables import ScannableTable
from relbuilder.engines.duckdb.errors import translated
from relbuilder.engines.duckdb.inputs import ArrowCopies, Footers
from relbuilder.engines.duckdb.results import DuckDBResult
from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import FindTable, Prepared, Run
from rex.errors import InterfaceError, NotSupportedError
from rex.nodes import CORRELATED, RECURSIVE

if TYPE_CHECKING:
    import duckdb

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_EXTENSIONS_SETTINGS = """
    SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
    SET GLOBAL parquet_metadata_cache = true
"""


class DuckDBEngine(Engine):
    """Starts DuckDB when a plan first runs. Each run has a DuckDB connection of its own."""

    name = "DuckDB"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database: duckdb.DuckDBPyConnection | None = None
        self._shut_downs: list[Callable[[], object]] = []
        self._is_closed = False
        self._copies, self._footers = ArrowCopies(), Footers()
        self._results: weakref.WeakSet[DuckDBResult] = weakref.WeakSet()

    def supports(self, rel: RelNode, find_table: FindTable) -> bool:
        from relbuilder.sql_writer import DUCKDB, can_write

        if isinstance(rel, TableScan) and not rel.table.is_transient:
            return can_write(rel, DUCKDB) and isinstance(find_table(rel.table), ScannableTable)
        return can_write(rel, DUCKDB)

    def supports_all(self, plan: RelNode, find_table: FindTable) -> bool:
        """Whether it supports every operator. The SQL that shows so is the SQL that will run."""
        from relbuilder.engines.duckdb.script import script_of
        from relbuilder.sql_writer import DUCKDB

        if plan.flags & (CORRELATED | RECURSIVE):
            return all(self.supports(rel, find_table) for rel in plan.walk())
        try:
            for type in {type for rel in plan.walk() for type in rel.row_type.types}:
                DUCKDB.type_name(type)
            scans = [gap for gap in script_of(plan).gaps if isinstance(gap, TableScan)]
        except NotSupportedError:
            return False
        return all(isinstance(find_table(scan.table), ScannableTable) for scan in scans)

    def describe(self, plan: RelNode) -> str:
        from relbuilder.engines.duckdb.script import script_of

        return script_of(plan).readable()

    def prepare(self, plan: RelNode, prepare_input: Callable[[RelNode], Prepared]) -> Prepared:
        from relbuilder.engines.duckdb.script import script_of

        script = script_of(plan)
        inputs = {rel: prepare_input(rel.input) for rel in script.converters}

        def start(run: Run) -> DuckDBResult:
            with self._lock, translated():
                cursor = self._opened().cursor()
                result = DuckDBResult(
                    script, cursor, self._footers, self._start_afresh, run.cancellation
                )
                self._results.add(result)
            result.bind(run, inputs, self._copies)
            return result

        return start

    def close(self) -> None:
        """Stops what is running, and removes what was spilled to disk."""
        with self._lock:
            self._is_closed, self._database = True, None
        self._copies = ArrowCopies()
        while self._shut_downs:
            self._shut_downs.pop()()

    def _start_afresh(self) -> None:
        """After a fault of its own, a DuckDB database may refuse every later query."""
        with self._lock:
            self._database = None

    def _opened(self) -> duckdb.DuckDBPyConnection:
        if self._is_closed:
            raise InterfaceError("the connection is closed")
        if self._database is None:
            import duckdb

            folder = tempfile.mkdtemp(prefix="relbuilder-")
            database = duckdb.connect(config={**_SETTINGS, "temp_directory": folder})
            self._shut_downs.append(
                weakref.finalize(self, _shut_down, self._results, database, folder)
            )
            database.execute(_EXTENSIONS_SETTINGS)
            self._database = database
        return self._database


def _shut_down(
    results: Iterable[DuckDBResult], database: duckdb.DuckDBPyConnection, folder: str
) -> None:
    try:
        for result in list(results):
            result.close()
        database.close()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
