"""The engines of a connection, and compiling each part of a physical plan for its own."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from planner.matching import Rule
from planner.metadata.query import MetadataQuery
from planner.nodes import Delta, RelNode
from planner.tracing import Step
from planner.volcano import Converter, CostModel
from relbuilder.engines.costs import microseconds, prefer_named_engine
from relbuilder.engines.duckdb import DuckDBEngine
from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import FindTable, Prepared, Run
from relbuilder.engines.measuring import Measured, Meter
from relbuilder.engines.moments import at_one_moment
from relbuilder.engines.operators import PYTHON, own_inputs
from relbuilder.engines.planning import Planning, Preferences, scanned_tables
from relbuilder.engines.python import Program
from relbuilder.engines.spools import spooled, spooled_parts
from rex.errors import ProgrammingError
from rex.traversal import postorder


class Executor:
    """`engine` is "auto", or the one to use wherever it can."""

    def __init__(self, engine: str | Engine, find_table: FindTable) -> None:
        self.engine, self._find_table = engine, find_table
        is_named = engine not in ("auto", "python")
        self.cost_model: CostModel = prefer_named_engine if is_named else microseconds
        #: Rules whose results are used only where they are cheaper.
        self.rules: Sequence[Rule] = ()
        self._own = engine if isinstance(engine, Engine) else DuckDBEngine()

    def physical(
        self,
        plan: RelNode,
        mq: MetadataQuery,
        steps: list[Step] | None = None,
        in_python: bool = False,
    ) -> RelNode:
        """The plan with an engine and an algorithm for each operator."""
        own = None if in_python or self.engine == "python" else self._own
        preferences = Preferences(own, self.engine == "auto", self.cost_model, self.rules)
        return Planning(plan, preferences, self._find_table, mq, steps).physical()

    def engine_of(self, part: RelNode) -> Engine | None:
        """The engine that runs the root of a physical plan. None stands for Python."""
        if part.convention in (PYTHON, ""):
            return None
        tables = scanned_tables(postorder([part], own_inputs), self._find_table)
        for engine in (*(table.engine for table in tables.values()), self._own):
            if isinstance(engine, Engine) and engine.name == part.convention:
                return engine
        hint = "run the logical plan instead"
        raise ProgrammingError(f"this connection has no engine for {part.name}", hint)

    def query_of(self, part: RelNode) -> str:
        """What the engine of a physical plan's root would be sent. Python is sent nothing."""
        engine = self.engine_of(part)
        return engine.describe(part) if engine else ""

    def prepare(self, physical: RelNode, meter: Meter | None = None) -> Prepared:
        held, engines = spooled_parts(physical), list[Engine]()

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
                engines.append(engine)
            else:
                prepared = Program(rel, prepare_part, meter)
            prepared = meter.timed(prepared, rel) if meter else prepared
            return spooled(prepared, rel) if rel in held else prepared

        whole = prepare_part(physical)
        # A stream may never end, so it holds on to no moment.
        if len(engines) > 1 and not physical.holds(Delta):
            shared = [engine for engine, parts in Counter(engines).items() if parts > 1]
            whole = at_one_moment(whole, shared)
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
