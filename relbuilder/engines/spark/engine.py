"""Spark as the engine of a connection."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from planner.nodes import RelNode, TableScan
from planner.tables import ScannableTable, Statistics, Table
from planner.volcano import Converter
from relbuilder.catalog import Schema
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.engine import Costs, Engine
from relbuilder.engines.execution import FindTable, Prepared, Run
from relbuilder.engines.operators import own_inputs
from relbuilder.engines.spark.catalog import SparkSchema
from relbuilder.engines.spark.errors import translated
from relbuilder.engines.spark.jobs import Job
from relbuilder.engines.spark.opening import session_of
from relbuilder.engines.spark.results import SparkResult
from relbuilder.engines.spark.script import Script, can_run, names
from relbuilder.engines.spark.sessions import Session
from relbuilder.engines.spark.tables import SparkTable
from rex.errors import Error, InterfaceError, ProgrammingError
from rex.traversal import postorder

#: That of files. A database's, which may hold a password, is for its own adapter.
_URL = re.compile(
    r"(?i)(?!postgres|mysql|mariadb|sqlite|mongo|redis|opensearch|elastic|.*//[^/@]*:.*@)"
    r"[a-z][\w+.-]+:/"
)
_TEXT_FILE = re.compile(r"(?i)\.(csv|tsv|txt|json|jsonl|ndjson)(\.\w+)?/?$")


class SparkEngine(Engine):
    """`spark` is a SparkSession or a Spark Connect URL. By default it is the active session.

    Queries run in copies of the session, so that it keeps its own settings, views and functions.
    """

    name = "Spark"
    costs = Costs(start=300_000.0, per_step=0.005, per_value=0.2, per_sent_value=0.5)

    def __init__(self, spark: Any = None) -> None:
        self.session, is_own = session_of(spark)
        #: What Spark has said of the size of each table, and when.
        self.estimates: dict[str, tuple[float, Statistics]] = {}
        self._lock = threading.Lock()
        self._shared: Session | None = None
        self._to_close = [self.session] * is_own
        self._is_closed = False
        self._results: weakref.WeakSet[SparkResult] = weakref.WeakSet()

    def schemas(self) -> Mapping[str, Schema]:
        return {"spark": SparkSchema(self)}

    def table_of(self, data: Any) -> Table | None:
        """For a DataFrame, or for the URL of Parquet or ORC files that only the cluster may see."""
        if isinstance(data, str) and _URL.match(data):
            if _TEXT_FILE.search(data):
                hint = "register what spark.read.csv or spark.read.json gives for it"
                raise ProgrammingError("text at a URL needs its layout and its types", hint)
            format = "orc" if data.rstrip("/").endswith(".orc") else "parquet"
            return self._table(lambda session: session.spark.read.load(data, format))
        if type(data).__module__.startswith("pyspark.sql.") and hasattr(data, "sparkSession"):
            return self._table(lambda at: data if at is self.session else at.adopt(data))
        return None

    def _table(self, source: Callable[[Session], Any]) -> Table:
        return SparkTable(self, f"the Spark table {uuid.uuid4().hex[:8]}", source)

    def supports(self, rel: RelNode, find_table: FindTable) -> bool:
        if isinstance(rel, TableScan):
            is_stored = not rel.table.is_transient and can_run(rel)
            return is_stored and isinstance(find_table(rel.table), ScannableTable | SparkTable)
        return can_run(rel)

    def accepts(self, rel: RelNode, position: int) -> bool:
        return True

    def describe(self, plan: RelNode) -> str:
        inputs = names("input")

        def view_of(rel: RelNode) -> str:
            return ".".join(rel.table.name) if isinstance(rel, TableScan) else next(inputs)

        return Script(plan, view_of, names("python")).sql

    def prepare(self, plan: RelNode, prepare_input: Callable[[RelNode], Prepared]) -> Prepared:
        operators = postorder([plan], own_inputs)
        inputs: dict[RelNode, Prepared] = {
            rel: prepare_input(rel.input) for rel in operators if isinstance(rel, Converter)
        }
        scans = [rel.table for rel in operators if isinstance(rel, TableScan)]

        def start(run: Run) -> SparkResult:
            own = [table for table in map(run.find_table, scans) if isinstance(table, SparkTable)]
            job = functools.partial(self.job, run.cancellation, bool(own), own)
            result = SparkResult(plan, inputs, run, job, own)
            self._results.add(result)
            return result

        return start

    def job(
        self, cancellation: Cancellation, is_fresh: bool, tables: Sequence[SparkTable] = ()
    ) -> Job:
        """A copy of a session keeps the views and the listings of files that it once found.

        So a job that uses the catalog needs a fresh one, made for the `tables` that it reads.
        The others share one, and its caches.
        """
        with self._lock, translated():
            if self._is_closed:
                raise InterfaceError("the connection is closed")
            if is_fresh:
                return Job(self.session.copy(tables), cancellation, is_own=True)
            if self._shared is None:
                self._shared = self.session.copy()
                self._to_close.append(self._shared)
            return Job(self._shared, cancellation)

    def close(self) -> None:
        """The user's session goes on."""
        self._is_closed = True
        for result in list(self._results):
            result.close()
        while self._to_close:
            with contextlib.suppress(Error), translated():
                self._to_close.pop().close()
