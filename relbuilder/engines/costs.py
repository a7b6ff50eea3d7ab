"""What it costs to run an operator on each engine, and to move rows between them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Protocol

from planner import nodes
from planner.nodes import RelNode
from relbuilder.adapters.columnar import ColumnarTable, FileTable
from relbuilder.engines.execution import FindTable
from relbuilder.engines.python.keys import split_condition
from rex.nodes import WINDOW

PYTHON, DUCKDB = "python", "duckdb"


class Costs(Protocol):
    """A cost model. Costs add up, and their unit is the model's own."""

    def operator(self, rel: RelNode, engine: str) -> float:
        """Of running one operator, when its inputs are at hand."""

    def transfer(self, rel: RelNode, to: str) -> float:
        """Of handing an operator's rows to the other engine."""


class PreferDuckDB:
    """As few operators in Python as there can be; and then as few transfers."""

    def operator(self, rel: RelNode, engine: str) -> float:
        return 10.0 if engine == PYTHON else 0.0

    def transfer(self, rel: RelNode, to: str) -> float:
        return 1.0


class Microseconds:
    """Estimated running time. The figures are constants, so a plan never depends on the machine."""

    #: Writing SQL, having DuckDB plan it, and fetching a first batch.
    duckdb_start = 2000.0
    per_operator: Mapping[str, float] = {PYTHON: 50.0, DUCKDB: 200.0}
    #: A step is one comparison, lookup or append.
    per_step: Mapping[str, float] = {PYTHON: 0.06, DUCKDB: 0.002}
    #: Turning one value from Arrow into Python, or back.
    per_value = 0.15

    def __init__(
        self,
        row_count: Callable[[RelNode], float],
        needed: Mapping[RelNode, int],
        find_table: FindTable,
    ) -> None:
        self._rows, self._needed, self._find_table = row_count, needed, find_table

    def operator(self, rel: RelNode, engine: str) -> float:
        cost = self.per_operator[engine] + self.per_step[engine] * self._steps(rel)
        if isinstance(rel, nodes.TableScan) and self._home(rel) not in (engine, None):
            cost += self.per_value * self._values(rel)
        if isinstance(rel, nodes.Values) and engine == DUCKDB:
            # Constants travel as SQL text.
            cost += 20 * len(rel.rows) * rel.width
        if isinstance(rel, nodes.RepeatUnion) and engine == DUCKDB:
            cost += self.duckdb_start
        return cost

    def transfer(self, rel: RelNode, to: str) -> float:
        start = self.duckdb_start if to == PYTHON else self.duckdb_start / 4
        return start + self.per_value * self._rows(rel) * max(rel.width, 1)

    def _values(self, rel: RelNode) -> float:
        return self._rows(rel) * self._needed[rel].bit_count()

    def _home(self, scan: nodes.TableScan) -> str | None:
        """The engine that can read a table as it is."""
        if scan.table.is_transient:
            return None
        is_columnar = isinstance(self._find_table(scan.table), ColumnarTable | FileTable)
        return DUCKDB if is_columnar else PYTHON

    def _steps(self, rel: RelNode) -> float:
        inputs = list(map(self._rows, rel.inputs))
        taken, given = sum(inputs), self._rows(rel)
        per_row = sum([expr.size - 1 for expr in rel.expressions]) / 2
        match rel:
            case nodes.Join() if split_condition(rel.condition, rel.left.width)[0]:
                return 2 * inputs[0] + 6 * inputs[1] + given * per_row
            case nodes.Join() | nodes.Correlate():
                return math.prod(inputs) * (1 + per_row)
            case nodes.Aggregate(_, keys, calls):
                return taken * len(rel.grouping_sets) * (len(keys) + 2 * len(calls)) + 10 * given
            case nodes.Sort(_, order):
                return taken * len(order) * math.log2(2 + given) / 2 + given
            case nodes.SetOp() | nodes.AsofJoin():
                return 4 * taken
        windows = sum([bool(expr.flags & WINDOW) for expr in rel.expressions])
        return taken * (per_row + 30 * windows) + given
