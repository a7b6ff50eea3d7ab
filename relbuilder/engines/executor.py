"""From a logical plan to a physical one, and from that to something that runs."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Mapping, Sequence

from planner.matching import Rule
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, TableScan
from planner.tracing import Step
from planner.volcano import Convention, CostModel, VolcanoPlanner
from relbuilder.adapters.columnar import ColumnarTable, FileTable
from relbuilder.engines import duckdb
from relbuilder.engines.costs import ValueConversion, microseconds, prefer_duckdb
from relbuilder.engines.dependencies import needed_fields
from relbuilder.engines.execution import FindTable, Prepared, Run
from relbuilder.engines.measuring import Measured, Meter
from relbuilder.engines.placement import DuckDBConvention, place
from relbuilder.engines.python import Program, PythonConvention


class Executor:
    """The engines of one connection. `engine` is "auto", or the one to use wherever it can."""

    def __init__(self, engine: str, find_table: FindTable) -> None:
        self.engine, self._find_table = engine, find_table
        self.cost_model: CostModel = prefer_duckdb if engine == "duckdb" else microseconds
        #: Rules whose results are used only where they are cheaper.
        self.rules: Sequence[Rule] = ()
        self._duckdb = duckdb.DuckDBEngine()

    def physical(
        self, plan: RelNode, mq: MetadataQuery, steps: list[Step] | None = None
    ) -> RelNode:
        """The plan with an engine and an algorithm for each operator."""
        # By our own models, a sort never pays for itself.
        is_ours = self.cost_model in (microseconds, prefer_duckdb)
        conventions: list[Convention] = [PythonConvention(may_add_sorts=not is_ours)]
        cost_model = self.cost_model
        if self.engine != "python":
            conventions.append(DuckDBConvention(lambda rel: duckdb.supports(rel, self._find_table)))
            cost_model = self._with_conversions(plan) if callable(cost_model) else cost_model
        planner = VolcanoPlanner(
            self.rules, cost_model=cost_model, conventions=conventions, never_forbids=is_ours
        )
        rewrites: list[Step] = []
        physical = place(planner, plan, mq, None if steps is None else rewrites).physical()
        if steps is not None:
            chosen = rewrites[-1].after if rewrites else plan
            steps += [*rewrites, Step("choose_physical_plan", chosen, physical)]
        return physical

    def _with_conversions(self, plan: RelNode) -> CostModel:
        """The cost model, with the cost of reading a table whose form suits the other engine."""
        model, needed = self.cost_model, needed_fields(plan.walk())

        def cost(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
            own = model(rel, algorithm, mq)
            if issubclass(algorithm, TableScan) and self._is_foreign(rel, algorithm):
                share = needed[rel].bit_count() / max(rel.width, 1) if rel in needed else 1
                return own + share * model(rel, ValueConversion, mq) if share else own
            return own

        return cost

    def _is_foreign(self, scan: RelNode, algorithm: type[RelNode]) -> bool:
        if not isinstance(scan, TableScan) or scan.table.is_transient:
            return False
        is_columnar = isinstance(self._find_table(scan.table), ColumnarTable | FileTable)
        return is_columnar != (algorithm.convention == "DuckDB")

    def prepare(self, physical: RelNode, meter: Meter | None = None) -> Prepared:
        prepare_part = functools.partial(self.prepare, meter=meter)
        if isinstance(physical, duckdb.DuckDBToEnumerableConverter):
            # DuckDB's own result, so that output as Arrow needs no copy.
            prepared = self._duckdb.prepare(physical.input, prepare_part)
            return meter.timed(prepared, physical, physical.input) if meter else prepared
        program = Program(physical, prepare_part, meter)
        return meter.timed(program, physical) if meter else program

    def analyze(self, physical: RelNode, run: Run) -> Mapping[RelNode, Measured]:
        """Runs a plan to its end, and drops its rows.

        It counts the rows of each operator in Python, and of the root of each part in DuckDB. It
        times the root of each part, in either engine.
        """
        meter = Meter()
        with contextlib.closing(self.prepare(physical, meter)(run)) as result:
            deque(result.rows(), maxlen=0)
        return meter.results()

    def close(self) -> None:
        self._duckdb.close()
