"""One run of Spark's part of a plan, from its inputs to its last row."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from planner.metadata.needs import needed_fields
from planner.nodes import RelNode, TableScan
from relbuilder.adapters.arrow import batch_to_rows, conform, rows_to_batches
from relbuilder.engines.execution import Prepared, Result, Run
from relbuilder.engines.operators import own_inputs
from relbuilder.engines.spark import sources
from relbuilder.engines.spark.broadcasts import small_joins
from relbuilder.engines.spark.jobs import Job
from relbuilder.engines.spark.script import Script
from relbuilder.engines.spark.tables import SparkTable
from relbuilder.engines.spark.values import spark_type
from relbuilder.engines.spark.workers import Evaluation, WorkerFunction, result_type
from rex.errors import InterfaceError
from rex.traversal import postorder

if TYPE_CHECKING:
    import pyarrow


class SparkResult(Result):
    """The query starts with the first read. A write takes `frame` instead, and reads nothing."""

    def __init__(
        self,
        plan: RelNode,
        inputs: Mapping[RelNode, Prepared],
        run: Run,
        start: Callable[[], Job],
        tables: Sequence[SparkTable],
    ) -> None:
        self._plan, self._inputs, self._run, self._start = plan, inputs, run, start
        #: Those of Spark's own that it reads, for which its job must be made.
        self.tables = tables
        self._job: Job | None = None
        self._is_finished = self._is_closed = False

    def rows(self) -> Iterator[tuple[Any, ...]]:
        chunks = (batch_to_rows(batch, self._plan.row_type) for batch in self.batches())
        return itertools.chain.from_iterable(chunks)

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        with contextlib.closing(self):
            self._check_open()
            self._job = job = self._start()
            for batch in job.batches(self.frame(job)):
                yield conform(batch, self._plan.row_type)
                self._check_open()
            self._is_finished = True

    def frame(self, job: Job) -> Any:
        """Its rows as a DataFrame of the job's session."""
        needed = needed_fields(postorder([self._plan], own_inputs))
        view_of = functools.partial(self._view, job, needed)
        small = small_joins(self._plan, self._run.find_table)
        if small and not job.call(lambda: job.session.broadcasts):
            small = set()
        script = Script(self._plan, view_of, job.names, self._run.context, small)
        for function in script.functions:
            job.call(functools.partial(self._register, job, function))
        return job.call(lambda: job.spark.sql(script.sql))

    def _view(self, job: Job, needed: Mapping[RelNode, int], rel: RelNode) -> str:
        if isinstance(rel, TableScan):
            return sources.view_of_table(job, rel, needed[rel], self._run)
        with contextlib.closing(self._inputs[rel](self._run)) as result:
            batches = result.batches() or rows_to_batches(result.rows(), rel.row_type)
            return sources.view_of_batches(job, batches, rel.row_type)

    def _register(self, job: Job, function: WorkerFunction) -> None:
        from pyspark.sql.udf import UserDefinedFunction
        from pyspark.util import PythonEvalType

        evaluation = Evaluation(function.plan, self._run.context)
        declared = UserDefinedFunction(
            lambda *arrays: evaluation(arrays),
            spark_type(result_type(function.plan)),
            evalType=PythonEvalType.SQL_SCALAR_ARROW_UDF,
            deterministic=not function.flags,
        )
        job.spark.udf.register(function.name, declared)
        job.finally_call(lambda: job.spark.sql(f"DROP TEMPORARY FUNCTION {function.name}"))

    def _check_open(self) -> None:
        self._run.cancellation.check()
        if self._is_closed:
            raise InterfaceError("the result was closed before it was read")

    def close(self) -> None:
        self._is_closed, job, self._job = True, self._job, None
        if job:
            job.close(self._is_finished)
