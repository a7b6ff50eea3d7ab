"""Whatever Spark can read, as a table."""

from __future__ import annotations

import contextlib
import re
import time
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from planner.tables import Statistics, Table
from relbuilder.adapters.arrow import row_type_of
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.spark.dialect import SPARK
from relbuilder.engines.spark.errors import translated
from relbuilder.engines.spark.sessions import Session
from relbuilder.engines.spark.values import CARRIERS, numbered
from rex import types
from rex.errors import Error, OperationalError
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.engines.spark.engine import SparkEngine

_SIZE = re.compile(r"sizeInBytes=([\d.E+]+) (\w)")
_COUNT = re.compile(r"rowCount=([\d.E+]+)")
#: Spark says 8 EiB for a size that it does not know.
_UNITS = "BKMGTP"
#: What a value takes in a file, for a table whose rows Spark has not counted.
_BYTES_PER_VALUE = 4
_SECONDS_TO_KEEP_ESTIMATES = 60


class SparkTable(Table):
    """`source` gives its DataFrame in any copy of the engine's session."""

    is_trusted = True

    def __init__(self, engine: SparkEngine, name: str, source: Callable[[Session], Any]) -> None:
        self.engine, self.name, self.source = engine, name, source
        #: Its name in a copy of the session that was made for it.
        self.view = f"relbuilder_{uuid.uuid4().hex}"
        with translated():
            self._schema = source(engine.session).schema
        self._row_type = types.row_of(self._schema.names, map(_our_type, self._schema))

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    def frame(self, session: Session) -> Any:
        """Its rows, in our types and with numbered columns."""
        frame, columns = session.spark.table(self.view), numbered(self._row_type.types)
        if frame.schema.simpleString() != self._schema.simpleString():
            raise OperationalError(f"the columns of {self.name} have changed", "try again")
        pairs = zip(columns.names, columns.types, self._schema, strict=True)
        return frame.toDF(*columns.names).selectExpr(*(_as_ours(*pair) for pair in pairs))

    def statistics(self) -> Statistics:
        estimates, now = self.engine.estimates, time.monotonic()
        known = estimates.get(self.name)
        if not known or now - known[0] > _SECONDS_TO_KEEP_ESTIMATES:
            known = estimates[self.name] = now, Statistics(self._rows())
        return known[1]  # type: ignore[no-any-return]

    def _rows(self) -> float | None:
        """As Spark's own optimizer has it: from ANALYZE TABLE, or else from the size of files."""
        with contextlib.closing(self.engine.job(Cancellation.current(), is_fresh=True)) as job:
            view = job.call(lambda: job.view(self.source(job.session)))
            plans = job.call(lambda: job.spark.sql(f"EXPLAIN COST TABLE {view}").collect()[0][0])
        if counted := _COUNT.search(plans):
            return float(counted[1])
        if not (found := _SIZE.search(plans)) or found[2] not in _UNITS:
            return None
        size: float = float(found[1]) * 1024 ** _UNITS.index(found[2])
        return size / _BYTES_PER_VALUE / len(self._row_type.types)


def _our_type(field: Any) -> RelDataType:
    """A type that we lack, such as VARIANT, is read as text."""
    import pyarrow as pa
    from pyspark.errors import PySparkException
    from pyspark.sql.pandas.types import to_arrow_type

    kind = field.dataType.simpleString()
    if not re.search(r"(^|[<,:])(variant|geo|interval (year|month))", kind):
        with contextlib.suppress(PySparkException, Error):
            arrow = to_arrow_type(field.dataType, timezone="UTC")
            (type,) = row_type_of([pa.field(field.name, arrow)]).types
            SPARK.type_name(type)
            if type.name not in CARRIERS or type.name == types.DAY_TIME:
                return type
    return types.VARCHAR.with_nullable(True)


def _as_ours(column: str, type: RelDataType, field: Any) -> str:
    """A cast also takes the collation from text."""
    if type.name == types.DAY_TIME:
        seconds = f"CAST(CAST({column} AS INTERVAL DAY TO SECOND) AS DECIMAL(25, 6))"
        return f"CAST({seconds} * 1000000 AS BIGINT) AS {column}"
    return f"{SPARK.cast(column, type)} AS {column}"
