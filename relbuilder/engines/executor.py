"""From a logical plan to a physical one, and from that to something that runs."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Mapping, Sequence

from planner.matching import Rule
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, TableScan
from planner.tables import Table
from planner.tracing import Step
from planner.volcano import Convention, Converter, CostModel, VolcanoPlanner
from relbuilder.adapters.columnar import ColumnarTable, FileTable
from relbuilder.engines.costs import ValueConversion, microseconds, prefer_named_engine
from relbuilder.engines.dependencies import needed_fields
from relbuilder.engines.duckdb import DuckDBEngine
from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import FindTable, Prepared, Run
from relbuilder.engines.measuring import Measured, Meter
from relbuilder.engines.operators import PYTHON, own_inputs
from relbuilder.engines.placement import EngineConvention, SourceConvention, place
from relbuilder.engines.python import Program, PythonConvention
from relbuilder.engines.translation import translated
from rex.errors import ProgrammingError
from rex.traversal import postorder


class Executor:
    """The engines of one connection. `engine` is "auto", or the one to use wherever it can."""

    def __init__(self, engine: str | Engine, find_table: FindTable) -> None:
        self.engine, self._find_table = engine, find_table
        is_named = engine not in ("auto", "python")
        self.cost_model: CostModel = prefer_named_engine if is_named else microseconds
        #: Rules whose results are used only where they are cheaper.
        self.rules: Sequence[Rule] = ()
        self._own = engine if isinstance(engine, Engine) else DuckDBEngine()

    def physical(
        self, plan: RelNode, mq: MetadataQuery, steps: list[Step] | None = None
    ) -> RelNode:
        """The plan with an engine and an algorithm for each operator."""
        tables = self._tables(plan.walk())
        plan = translated(plan, tables, mq, steps)
        # By our own models, a sort never pays for itself.
        is_ours = self.cost_model in (microseconds, prefer_named_engine)
        elsewhere = {scan for scan, table in tables.items() if table.engine is not None}
        conventions: list[Convention] = [PythonConvention(not is_ours, elsewhere)]
        cost_model = self.cost_model
        if self.engine != "python":
            conventions.append(EngineConvention(self._own, self._find_table))
            cost_model = self._with_conversions(plan) if callable(cost_model) else cost_model
        conventions += self._sources(tables)
        planner = VolcanoPlanner(
            self.rules, cost_model=cost_model, conventions=conventions, never_forbids=is_ours
        )
        rewrites: list[Step] = []
        physical = place(planner, plan, mq, None if steps is None else rewrites).physical()
        if steps is not None:
            chosen = rewrites[-1].after if rewrites else plan
            steps += [*rewrites, Step("choose_physical_plan", chosen, physical)]
        return physical

    def _tables(self, operators: Sequence[RelNode]) -> dict[TableScan, Table]:
        scans = (x for x in operators if isinstance(x, TableScan) and not x.table.is_transient)
        return {scan: self._find_table(scan.table) for scan in scans}

    def _sources(self, tables: Mapping[TableScan, Table]) -> list[SourceConvention]:
        scans: dict[Engine, set[RelNode]] = {}
        for scan, table in tables.items():
            if table.engine is not None and table.engine is not self._own:
                scans.setdefault(table.engine, set()).add(scan)
        only_read = self.engine != "auto"
        return [SourceConvention(x, self._find_table, scans[x], only_read) for x in scans]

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
        table = self._find_table(scan.table)
        is_columnar = isinstance(table, ColumnarTable | FileTable)
        return table.engine is None and is_columnar == (algorithm.convention == PYTHON)

    def engine_of(self, part: RelNode) -> Engine | None:
        """The engine that runs the root of a physical plan. None stands for Python."""
        if part.convention in (PYTHON, ""):
            return None
        homes = (table.engine for table in self._tables(postorder([part], own_inputs)).values())
        for engine in (*homes, self._own):
            if isinstance(engine, Engine) and engine.name == part.convention:
                return engine
        hint = "run the logical plan instead"
        raise ProgrammingError(f"this connection has no engine for {part.name}", hint)

    def query_of(self, part: RelNode) -> str:
        """What the engine of a physical plan's root would be sent. Python is sent nothing."""
        engine = self.engine_of(part)
        return engine.describe(part) if engine else ""

    def prepare(self, physical: RelNode, meter: Meter | None = None) -> Prepared:
        prepare_part = functools.partial(self.prepare, meter=meter)
        # The engine's own result goes to the reader, so that output as Arrow needs no copy.
        part = physical.input if isinstance(physical, Converter) else physical
        engine = self.engine_of(part)
        prepared = (
            engine.prepare(part, prepare_part) if engine else Program(part, prepare_part, meter)
        )
        return meter.timed(prepared, *{physical, part}) if meter else prepared

    def analyze(self, physical: RelNode, run: Run) -> Mapping[RelNode, Measured]:
        """Runs a plan to its end, and drops its rows.

        It counts the rows of each operator in Python, and of the root of each part elsewhere. It
        times the root of each part, in any engine.
        """
        meter = Meter()
        with contextlib.closing(self.prepare(physical, meter)(run)) as result:
            deque(result.rows(), maxlen=0)
        return meter.results()

    def close(self) -> None:
        self._own.close()
