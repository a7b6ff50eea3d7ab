"""From a logical plan to a physical one, and from that to something that runs."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from planner import federation
from planner.federation import Homes
from planner.matching import Rule
from planner.metadata.query import MetadataQuery
from planner.nodes import Delta, RelNode, TableScan
from planner.tables import Table
from planner.tracing import Step
from planner.volcano import Choice, Convention, Converter, CostModel, VolcanoPlanner
from relbuilder.adapters.columnar import ColumnarTable, FileTable
from relbuilder.engines.costs import ValueConversion, microseconds, prefer_named_engine
from relbuilder.engines.dependencies import needed_fields
from relbuilder.engines.duckdb import DuckDBEngine
from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import FindTable, Prepared, Run
from relbuilder.engines.measuring import Measured, Meter
from relbuilder.engines.operators import PYTHON, own_inputs
from relbuilder.engines.placement import EngineConvention, SourceConvention, on_one_engine, place
from relbuilder.engines.python import Program, PythonConvention
from relbuilder.engines.spools import spooled, spooled_parts
from relbuilder.engines.translation import translated
from rex.errors import ProgrammingError
from rex.traversal import postorder


class _Placed(NamedTuple):
    plan: RelNode
    winner: Choice
    steps: list[Step]


def _built(best: _Placed, earlier: Sequence[Step], steps: list[Step] | None) -> RelNode:
    physical = best.winner.physical()
    if steps is not None:
        chosen = best.steps[-1].after if best.steps else best.plan
        steps += [*earlier, *best.steps, Step("choose_physical_plan", chosen, physical)]
    return physical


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
        operators = plan.walk()
        tables = self._tables(operators)
        plan = translated(plan, tables, mq, steps)
        # By our own models, a sort never pays for itself.
        is_ours = self.cost_model in (microseconds, prefer_named_engine)
        elsewhere = {scan for scan, table in tables.items() if table.engine is not None}
        conventions: list[Convention] = [PythonConvention(not is_ours, elsewhere)]
        sources = self._sources(tables)
        if self.engine != "python":
            conventions.append(own := EngineConvention(self._own, self._find_table))
            forms = {isinstance(table, ColumnarTable | FileTable) for table in tables.values()}
            is_simple = is_ours and not self.rules and not sources and plan is operators[-1]
            if is_simple and len(forms) < 2 and self._own.name == "DuckDB":
                cost = self._with_conversions(plan)
                if whole := on_one_engine(operators, conventions[0], own, cost, mq):
                    return _built(_Placed(plan, whole, []), [], steps)

        def placed(plan: RelNode) -> _Placed:
            planner = VolcanoPlanner(
                self.rules,
                cost_model=self._with_conversions(plan),
                conventions=[*conventions, *sources],
                never_forbids=is_ours,
            )
            rewrites: list[Step] = []
            winner = place(planner, plan, mq, None if steps is None else rewrites)
            return _Placed(plan, winner, rewrites)

        homes, kept = Homes({x: source for source in sources for x in source.scans}), list[Step]()
        if sources and (narrowed := federation.with_narrow_edges(plan, homes)) is not plan:
            kept.append(Step("narrow_edges", plan, narrowed))
            plan = narrowed
        best = placed(plan)
        if sources and self.engine == "auto":
            for rewrite in federation.REWRITES:
                rewritten = rewrite(best.plan, homes, mq)
                other = best if rewritten is best.plan else placed(rewritten)
                if other.winner.cost < best.winner.cost:
                    kept.append(Step(rewrite.__name__, best.plan, rewritten))
                    best = other
        return _built(best, kept, steps)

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
        if self.engine == "python" or not callable(self.cost_model):
            return self.cost_model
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
        held = spooled_parts(physical)

        @functools.cache
        def prepare_part(rel: RelNode) -> Prepared:
            if isinstance(rel, Converter):
                # The engine's own result goes to the reader, so that Arrow needs no copy.
                prepared = prepare_part(rel.input)
            elif isinstance(rel, Delta):
                from relbuilder.streams.wiring import StreamProgram

                prepared = StreamProgram(rel, self._find_table, prepare_part, meter)
            elif engine := self.engine_of(rel):
                prepared = engine.prepare(rel, prepare_part)
            else:
                prepared = Program(rel, prepare_part, meter)
            prepared = meter.timed(prepared, rel) if meter else prepared
            return spooled(prepared, rel) if rel in held else prepared

        whole = prepare_part(physical)
        return (lambda run: whole(run._replace(spools={}))) if held else whole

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
