"""From a logical plan to a physical one, and from that to something that runs."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from relbuilder.engines import duckdb
from relbuilder.engines.costs import DUCKDB, PYTHON, Costs, Microseconds, PreferDuckDB
from relbuilder.engines.dependencies import needed_fields
from relbuilder.engines.execution import FindTable, Prepared, Run
from relbuilder.engines.measuring import Measured, Meter
from relbuilder.engines.placement import Placement, place
from relbuilder.engines.python import Program, in_python

_CONVERTER_TO: dict[str, Callable[[RelNode], RelNode]] = {
    PYTHON: duckdb.DuckDBToEnumerableConverter,
    DUCKDB: duckdb.EnumerableToDuckDBConverter,
}


class Executor:
    """The engines of one connection. `engine` is "auto", or the one to use wherever it can."""

    def __init__(self, engine: str, find_table: FindTable) -> None:
        self.engine, self._find_table = engine, find_table
        self._duckdb = duckdb.DuckDBEngine()

    def physical(self, plan: RelNode, mq: MetadataQuery) -> RelNode:
        """The plan with an engine and an algorithm for each operator."""
        operators = plan.walk()
        placement = self._placement(operators, mq)
        uses = Counter([input for rel in operators for input in rel.inputs])
        done: dict[RelNode, RelNode] = {}
        shared: set[RelNode] = set()

        def rows_in(engine: str, rel: RelNode) -> RelNode:
            return done[rel] if placement[rel] == engine else _CONVERTER_TO[engine](done[rel])

        for rel in operators:
            inputs = [rows_in(placement[rel], input) for input in rel.inputs]
            if placement[rel] == PYTHON:
                done[rel] = in_python(rel, inputs, shared)
            else:
                done[rel] = duckdb.in_duckdb(rel.with_inputs(inputs))
            if uses[rel] > 1:
                shared.add(done[rel])
        return rows_in(PYTHON, plan)

    def _placement(self, operators: Sequence[RelNode], mq: MetadataQuery) -> Placement:
        all_python = dict.fromkeys(operators, PYTHON)
        if self.engine == PYTHON:
            return all_python
        costs: Costs = PreferDuckDB()
        if self.engine != DUCKDB:
            costs = Microseconds(mq.row_count, needed_fields(operators), self._find_table)
            if sum([costs.operator(rel, PYTHON) for rel in operators]) <= costs.duckdb_start:
                return all_python
        return place(operators, lambda rel: duckdb.supports(rel, self._find_table), costs)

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
