"""The embedded database of one connection."""

from __future__ import annotations

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from planner.nodes import RelNode
from relbuilder.engines.duckdb.errors import translated
from relbuilder.engines.duckdb.inputs import ArrowCopies
from relbuilder.engines.duckdb.results import DuckDBResult
from relbuilder.engines.execution import Prepared, Run
from rex.errors import InterfaceError

if TYPE_CHECKING:
    import duckdb

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


class DuckDBEngine:
    """Starts DuckDB when a plan first runs. Each run has a DuckDB connection of its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database: duckdb.DuckDBPyConnection | None = None
        self._shut_down: Callable[[], object] = lambda: None
        self._is_closed = False
        self._copies = ArrowCopies()
        self._results: weakref.WeakSet[DuckDBResult] = weakref.WeakSet()

    def prepare(self, plan: RelNode, prepare_input: Callable[[RelNode], Prepared]) -> Prepared:
        """`prepare_input` compiles what lies under each `EnumerableToDuckDBConverter`."""
        from relbuilder.engines.duckdb.script import Script

        script = Script(plan, prepare_input)

        def start(run: Run) -> DuckDBResult:
            with self._lock, translated():
                result = DuckDBResult(script, self._opened().cursor())
                self._results.add(result)
            result.bind(run, self._copies)
            return result

        return start

    def close(self) -> None:
        """Stops what is running, and removes what was spilled to disk."""
        with self._lock:
            self._is_closed, self._database = True, None
            results = list(self._results)
        for result in results:
            result.close()
        self._copies = ArrowCopies()
        self._shut_down()

    def _opened(self) -> duckdb.DuckDBPyConnection:
        if self._is_closed:
            raise InterfaceError("the connection is closed")
        if self._database is None:
            import duckdb

            folder = tempfile.mkdtemp(prefix="relbuilder-")
            database = duckdb.connect(config={**_SETTINGS, "temp_directory": folder})
            self._shut_down = weakref.finalize(self, _shut_down, database, folder)
            database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
            self._database = database
        return self._database


def _shut_down(database: duckdb.DuckDBPyConnection, folder: str) -> None:
    try:
        database.close()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
