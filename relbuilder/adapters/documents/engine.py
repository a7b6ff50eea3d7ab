"""A table of documents as an engine: it is given the operators that fit one `Query`."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs

from planner.nodes import Join, RelNode
from relbuilder.adapters.documents.answers import Answer, bounds
from relbuilder.adapters.documents.conditions import bound, joined, tests_in
from relbuilder.adapters.documents.queries import Query, extended, scan_below
from relbuilder.engines.engine import Costs, Engine
from relbuilder.engines.execution import FindTable, Prepared
from rex.errors import InternalError
from rex.nodes import DYNAMIC, RexNode

if TYPE_CHECKING:
    from relbuilder.adapters.documents.tables import DocumentTable


class DocumentEngine(Engine):
    # Decoding a document here costs far more than any step that the store takes.
    costs = Costs(start=1000, per_step=0.02, per_value=1.0, per_sent_value=1.0)

    def __init__(self, table: DocumentTable) -> None:
        self._table = table

    @staticmethod
    @functools.cache
    def named(name: str) -> type[DocumentEngine]:
        return type(f"{name}Engine", (DocumentEngine,), {"name": name})

    def supports(self, rel: RelNode, find_table: FindTable) -> bool:
        scan, _ = scan_below(rel)
        if scan is None or scan.table.is_transient or find_table(scan.table).engine is not self:
            return False
        query = self._query(rel)
        with self._table.reporting():
            return query is not None and self._table.runs(query)

    def accepts(self, rel: RelNode, position: int) -> bool:
        return isinstance(rel, Join) and position == 1

    def prepare(self, plan: RelNode, prepare_input: Callable[[RelNode], Prepared]) -> Prepared:
        query, (scan, _) = self._query(plan), scan_below(plan)
        if query is None or scan is None:
            raise InternalError(f"{self.name} was given an operator that it does not run")
        key_lists = [prepare_input(keys.plan) for keys in query.keys]
        return lambda run: Answer(self._table, scan.table, query, key_lists, run)

    def describe(self, plan: RelNode) -> str:
        """The request itself, unless it waits for parameters or keys."""
        query = self._query(plan)
        assert query is not None
        values = [x for test in tests_in(query.condition) for x in test.values]
        values += [query.offset, query.fetch]
        if any(isinstance(value, RexNode) and value.flags & DYNAMIC for value in values):
            return "a request that is made from the parameters"
        ready = attrs.evolve(query, condition=joined(True, [bound(query.condition, ())]))
        with self._table.reporting():
            request = self._table.request(ready, bounds(query, ())[1])
        lists = "".join(f' and a list of keys for "{keys.field.name}"' for keys in query.keys)
        return json.dumps(request, ensure_ascii=False, default=repr) + lists

    def _query(self, rel: RelNode) -> Query | None:
        query: Query | None = Query(tuple(self._table.columns.values()))
        for operator in scan_below(rel)[1]:
            query = query and extended(query, operator)
        return query
