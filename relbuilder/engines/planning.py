"""From a logical plan to a physical one: an engine and an algorithm for each operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from planner.matching import Rule
from planner.metadata.needs import needed_fields
from planner.metadata.query import MetadataQuery
from planner.nodes import Filter, Join, RelNode, TableScan
from planner.tables import Table
from planner.tracing import Step
from planner.volcano import Choice, Convention, CostModel, VolcanoPlanner
from planner.volcano.choices import only_choice
from relbuilder.adapters.columnar import ColumnarTable
from relbuilder.adapters.files.table import FileTable
from relbuilder.adapters.memory import MemoryTable
from relbuilder.engines.costs import (
    KeptCopy,
    ValueConversion,
    is_large,
    is_tiny,
    microseconds,
    prefer_named_engine,
)
from relbuilder.engines.dependencies import is_tied
from relbuilder.engines.duckdb import DuckDBEngine
from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import FindTable
from relbuilder.engines.operators import LOGICAL, PYTHON, converter_class
from relbuilder.engines.placement import (
    EngineConvention,
    SourceConvention,
    all_on,
    is_cheaper_in_python,
    place,
)
from relbuilder.engines.python import PythonConvention
from relbuilder.engines.python.lookups import by_join, by_values
from relbuilder.engines.python.nodes import Enumerable
from relbuilder.engines.translation import translated


class Preferences(NamedTuple):
    #: The connection's own engine, besides Python.
    own: Engine | None
    #: Whether sources may do more than pick rows and columns.
    is_auto: bool
    cost_model: CostModel
    rules: Sequence[Rule]


class _Placed(NamedTuple):
    plan: RelNode
    winner: Choice
    #: The rewrites that the search made by the user's rules.
    steps: list[Step]


def scanned_tables(operators: Sequence[RelNode], find_table: FindTable) -> dict[TableScan, Table]:
    scans = (x for x in operators if isinstance(x, TableScan) and not x.table.is_transient)
    return {scan: find_table(scan.table) for scan in scans}


class Planning:
    """The search for one query's physical plan. It adds what it does to `steps`, if given."""

    def __init__(
        self,
        plan: RelNode,
        preferences: Preferences,
        find_table: FindTable,
        mq: MetadataQuery,
        steps: list[Step] | None,
    ) -> None:
        self._preferences, self._find_table = preferences, find_table
        self._mq, self._steps = mq, steps
        self._operators = plan.walk()
        self._tables = tables = scanned_tables(self._operators, find_table)
        self._has_our_costs = preferences.cost_model in (microseconds, prefer_named_engine)
        elsewhere = {scan for scan, table in tables.items() if table.engine is not None}
        # By our own models, a sort never pays for itself.
        self._python = PythonConvention(not self._has_our_costs, elsewhere)
        self._own = EngineConvention(preferences.own, find_table) if preferences.own else None
        self._sources = self._sources_of(tables)

    def physical(self) -> RelNode:
        plan = translated(self._operators[-1], self._tables, self._mq, self._steps)
        if not self._sources and (whole := self._whole(plan)):
            self._note(Step("choose_physical_plan", plan, whole))
            return whole
        best = self._federated(plan) if self._sources else self._placed(plan)
        physical = best.winner.physical()
        chosen = best.steps[-1].after if best.steps else best.plan
        self._note(*best.steps, Step("choose_physical_plan", chosen, physical))
        return physical

    def _note(self, *steps: Step) -> None:
        if self._steps is not None:
            self._steps += steps

    def _whole(self, plan: RelNode) -> RelNode | None:
        """Most plans need no search: their tables are of one form, and one engine runs it all."""
        own, operators, mq = self._own, self._operators, self._mq
        is_usual = self._has_our_costs and not self._preferences.rules and plan is operators[-1]
        forms = set(map(_is_columnar, self._tables.values()))
        if not (is_usual and len(forms) < 2 and own and isinstance(own.engine, DuckDBEngine)):
            return None
        if is_tied(plan) or not set(map(type, operators)).issubset(LOGICAL):
            return None
        if not (True in forms and is_large(self._tables, mq)):
            if not (in_python := only_choice(operators, self._python)):
                return None
            suits_python = self._preferences.cost_model is microseconds and True not in forms
            if suits_python and is_tiny(operators, mq):
                return in_python.physical()
            if is_cheaper_in_python(in_python, operators, own, self._costs(plan), mq):
                return in_python.physical()
        whole = all_on(own, operators)
        is_supported = own.engine.supports_all(whole, self._find_table)
        return converter_class(own.name, PYTHON)(whole) if is_supported else None

    def _placed(self, plan: RelNode) -> _Placed:
        conventions: list[Convention | None] = [self._python, self._own, *self._sources]
        planner = VolcanoPlanner(
            self._preferences.rules,
            cost_model=self._costs(plan),
            conventions=list(filter(None, conventions)),
            never_forbids=self._has_our_costs,
        )
        rewrites: list[Step] = []
        winner = place(planner, plan, self._mq, None if self._steps is None else rewrites)
        return _Placed(plan, winner, rewrites)

    def _federated(self, plan: RelNode) -> _Placed:
        """Each rewrite that moves fewer rows between sources is kept if it lowers the cost."""
        from planner import federation

        homes = federation.Homes({x: source for source in self._sources for x in source.scans})
        if (narrowed := federation.with_narrow_edges(plan, homes)) is not plan:
            self._note(Step("narrow_edges", plan, narrowed))
        best = self._placed(narrowed)
        for rewrite in federation.REWRITES if self._preferences.is_auto else ():
            rewritten = rewrite(best.plan, homes, self._mq)
            other = best if rewritten is best.plan else self._placed(rewritten)
            if other.winner.cost < best.winner.cost:
                self._note(Step(rewrite.__name__, best.plan, rewritten))
                best = other
        return best

    def _sources_of(self, tables: Mapping[TableScan, Table]) -> list[SourceConvention]:
        scans: dict[Engine, set[RelNode]] = {}
        for scan, table in tables.items():
            if table.engine is not None and table.engine is not self._preferences.own:
                scans.setdefault(table.engine, set()).add(scan)
        only_read = not self._preferences.is_auto
        return [SourceConvention(x, self._find_table, scans[x], only_read) for x in scans]

    def _costs(self, plan: RelNode) -> CostModel:
        """The cost model, with the cost of reading a table whose form suits the other engine."""
        model = self._preferences.cost_model
        if not self._own or not callable(model):
            return model
        needed = needed_fields(plan.walk())
        found_by_key = self._found_by_key() if model is microseconds else ()

        def cost(rel: RelNode, algorithm: type[RelNode], mq: MetadataQuery) -> float:
            if rel in found_by_key and issubclass(algorithm, Enumerable):
                return 0
            own = model(rel, algorithm, mq)
            if issubclass(algorithm, TableScan) and self._is_foreign(rel, algorithm):
                share = needed[rel].bit_count() / max(rel.width, 1) if rel in needed else 1
                reading = share * model(rel, ValueConversion, mq) if share else 0
                if algorithm.convention == "DuckDB" and self._keeps_a_copy(rel):
                    reading = min(reading, model(rel, KeptCopy, mq))
                return own + reading
            return own

        return cost

    def _keeps_a_copy(self, scan: Any) -> bool:
        """DuckDB's copy of a table lasts until the next write."""
        return self._has_our_costs and isinstance(self._tables.get(scan), MemoryTable)

    def _found_by_key(self) -> set[RelNode]:
        """The operators that see only the few rows of a table whose keys the statement gives."""
        found = set[RelNode]()
        indexed = {x for x, table in self._tables.items() if isinstance(table, MemoryTable)}
        for rel in self._operators if indexed else ():
            lookup = None
            if isinstance(rel, Filter):
                lookup = by_values(rel.input, rel.condition)
            elif isinstance(rel, Join):
                lookup = by_join(rel)
            if lookup and lookup.path[-1] in indexed:
                found |= {rel, *lookup.path}
        return found

    def _is_foreign(self, scan: RelNode, algorithm: type[RelNode]) -> bool:
        if not isinstance(scan, TableScan) or scan.table.is_transient:
            return False
        table = self._find_table(scan.table)
        return table.engine is None and _is_columnar(table) == (algorithm.convention == PYTHON)


def _is_columnar(table: Table) -> bool:
    return isinstance(table, ColumnarTable | FileTable)
