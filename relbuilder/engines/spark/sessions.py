"""The user's session, and the copies of it in which our queries run with our settings."""

from __future__ import annotations

import abc
import contextlib
import functools
import importlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self
from weakref import WeakKeyDictionary

from planner.tables import Table
from relbuilder.adapters.arrow.rows import BATCH_ROWS
from rex.errors import OperationalError

if TYPE_CHECKING:
    import pyarrow

    from relbuilder.engines.spark.tables import SparkTable

#: All that decides what our SQL means, after `spark.sql.`. The rest stay as the user has them.
SETTINGS = {
    "ansi.enabled": "true",
    "ansi.doubleQuotedIdentifiers": "false",
    "ansi.enforceReservedKeywords": "false",
    "session.timeZone": "UTC",
    "legacy.createHiveTableByDefault": "false",
    "timestampType": "TIMESTAMP_LTZ",
    "storeAssignmentPolicy": "ANSI",
    "decimalOperations.allowPrecisionLoss": "false",
    "variable.substitute": "false",
    "parser.escapedStringLiterals": "false",
    "parser.quotedRegexColumnNames": "false",
    "crossJoin.enabled": "true",
    "icu.caseMappings.enabled": "true",
    "legacy.statisticalAggregate": "false",
    "legacy.exponentLiteralAsDecimal.enabled": "false",
    "legacy.interval.enabled": "false",
    "legacy.nullInEmptyListBehavior": "false",
    "legacy.setopsPrecedence.enabled": "false",
    "files.ignoreCorruptFiles": "false",
    "files.ignoreMissingFiles": "false",
    "execution.arrow.useLargeVarTypes": "false",
    "execution.arrow.compression.codec": "none",
    "cbo.planStats.enabled": "true",
}
#: What a classic session's driver is asked to hold of a result at a time.
_BYTES_AT_A_TIME = 128 << 20


class Session(abc.ABC):
    """What differs between a classic session and Spark Connect's."""

    package: ClassVar[str]

    def __init__(self, spark: Any) -> None:
        self.spark = spark
        #: The views of files that it has, each with the version of the file.
        self.views: WeakKeyDictionary[Table, tuple[Hashable, str]] = WeakKeyDictionary()
        #: The copy with the user's settings that it was made from, if any. They close together.
        self.reader: Session | None = None

    @functools.cached_property
    def broadcasts(self) -> bool:
        """Whether the user lets a join send a small input to every worker."""
        return not self.spark.conf.get("spark.sql.autoBroadcastJoinThreshold").startswith("-")

    def copy(self, tables: Iterable[SparkTable] = ()) -> Self:
        """A session with the same catalog, views and functions, but with our settings.

        What the user's `tables` hold depends on the user's settings, as the time in a CSV file
        does on the zone. So they become views in a copy that has those, and that is copied again.
        """
        views = {table.view: table.source for table in tables}
        with contextlib.ExitStack() as unless_done:
            reader = type(self)(self._clone()) if views else self
            if views:
                unless_done.callback(reader.close)
                reader._set(name for name in SETTINGS if name.startswith("files."))
            for name, source in views.items():
                source(reader).createTempView(name)
            copy = type(self)(reader._clone())
            copy._set(SETTINGS)
            unless_done.pop_all()
        copy.reader = reader if views else None
        return copy

    def _set(self, names: Iterable[str]) -> None:
        for name in names:
            self.spark.conf.set(f"spark.sql.{name}", SETTINGS[name])

    def counting(self, frame: Any) -> tuple[Any, Callable[[], int]]:
        """The DataFrame, and a function that gives the number of its rows once it is written."""
        observation = importlib.import_module(f"{self.package}.observation").Observation()
        count = importlib.import_module(f"{self.package}.functions").expr("COUNT(*) AS n")
        # Spark observes nothing of rows that it can prove to be none.
        return frame.observe(observation, count), lambda: observation.get.get("n", 0)

    @abc.abstractmethod
    def _clone(self) -> Any: ...

    @abc.abstractmethod
    def adopt(self, frame: Any) -> Any:
        """A DataFrame of the session that this one is a copy of, as one of its own."""

    @abc.abstractmethod
    def sent(self, data: pyarrow.Table, schema: Any) -> Any:
        """A DataFrame of rows from here."""

    @abc.abstractmethod
    def tag(self, name: str) -> Callable[[], object]:
        """Marks the jobs that this thread will start. Gives a function that cancels them."""

    @abc.abstractmethod
    def batches(self, frame: Any) -> Iterator[pyarrow.RecordBatch]:
        """The rows, as they are read. PySpark's own `toArrow` would hold them all."""

    @abc.abstractmethod
    def close(self) -> None:
        """Frees a session that we made. Its `stop` would stop the user's Spark too."""


class Classic(Session):
    package = "pyspark.sql"

    @functools.cached_property
    def _settings(self) -> dict[str, str]:
        found = self.spark.conf.getAll.items()
        return {name: value for name, value in found if name.startswith("spark.sql.")}

    def _context(self) -> Any:
        if self.spark.sparkContext._jsc is None:
            raise OperationalError("the Spark session has been stopped", "connect to a new one")
        return self.spark.sparkContext

    def _clone(self) -> Any:
        self._context()
        # The constructor would make every `RDD.toDF` in the process use the copy.
        clone = object.__new__(type(self.spark))
        for name in ("_sc", "_jsc", "_jvm", "_profiler_collector"):
            setattr(clone, name, getattr(self.spark, name))
        clone._jsparkSession = self.spark._jsparkSession.cloneSession()
        return clone

    def adopt(self, frame: Any) -> Any:
        datasets = self.spark._jvm.org.apache.spark.sql.classic.Dataset
        plan = frame._jdf.queryExecution().analyzed()
        return type(frame)(datasets.ofRows(self.spark._jsparkSession, plan), self.spark)

    def sent(self, data: pyarrow.Table, schema: Any) -> Any:
        # `createDataFrame` would make this copy the active session of the whole process.
        return self.spark._create_from_arrow_table(data, schema, "UTC", True, False, BATCH_ROWS)

    def tag(self, name: str) -> Callable[[], object]:
        context = self._context()
        context.addJobTag(name)
        context.setInterruptOnCancel(True)
        # A task finds its settings here, and the planner in the thread's active session.
        for setting, value in self._settings.items():
            context.setLocalProperty(setting, value)
        self.spark._jvm.SparkSession.setActiveSession(self.spark._jsparkSession)
        return lambda: context.cancelJobsWithTag(name)

    def batches(self, frame: Any) -> Iterator[pyarrow.RecordBatch]:
        """A job for each few partitions. The jobs share the shuffles that lie below them."""
        import pyarrow as pa
        from pyspark.serializers import NoOpSerializer
        from pyspark.sql.pandas.types import to_arrow_schema
        from pyspark.util import _load_from_socket

        context, schema = self.spark.sparkContext, to_arrow_schema(frame.schema, timezone="UTC")
        parts = frame._jdf.toArrowBatchRdd().toJavaRDD()
        left, count = range(parts.getNumPartitions()), 2
        while left:
            wanted, left, size = left[:count], left[count:], 1
            server = self.spark._jvm.PythonRDD.runJob(context._jsc.sc(), parts, list(wanted))
            with _load_from_socket(server, NoOpSerializer()) as stream:
                messages = list(stream)
            for message in messages:
                size += len(message)
                yield pa.ipc.read_record_batch(pa.py_buffer(message), schema)
            count = max(1, min(4 * count, _BYTES_AT_A_TIME * len(wanted) // size))

    def close(self) -> None:
        """The JVM collects it."""


class Connect(Session):
    package = "pyspark.sql.connect"

    def _clone(self) -> Any:
        return self.spark.cloneSession()

    def adopt(self, frame: Any) -> Any:
        return type(frame)(frame._plan, self.spark)

    def sent(self, data: pyarrow.Table, schema: Any) -> Any:
        return self.spark.createDataFrame(data, schema)

    def tag(self, name: str) -> Callable[[], object]:
        self.spark.addTag(name)
        return lambda: self.spark.interruptTag(name)

    def batches(self, frame: Any) -> Iterator[pyarrow.RecordBatch]:
        import pyarrow as pa

        client = self.spark.client
        for part in client.to_table_as_iterator(frame._plan.to_proto(client), {}):
            yield from part.to_batches() if isinstance(part, pa.Table) else ()

    def close(self) -> None:
        self.spark.client.release_session()
        self.spark.client.close()
        if self.reader:
            self.reader.close()
