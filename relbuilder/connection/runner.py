"""The way from a statement to its outcome, and the cache of those that are ready to run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, TableModify
from relbuilder.adapters.modifiable import Changes
from relbuilder.catalog import Catalog
from relbuilder.connection import parameters as binding
from relbuilder.connection.explaining import annotated
from relbuilder.connection.optimizer import Optimizer
from relbuilder.connection.statements import Compiled, ListedRows, Outcome, plan_text, tables_read
from relbuilder.dialects import Dialect
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.engine import Engine
from relbuilder.engines.executor import Executor
from rex.errors import NotSupportedError, ProgrammingError
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.materialized import Materializations
    from relbuilder.sql import Statement
    from relbuilder.sql.materialized_views import Action

Query = str | RelNode
Types = tuple[RelDataType, ...]

_CACHED_STATEMENTS = 256
_ROWS_PER_INSERT = 10_000


class _Ready(NamedTuple):
    run: Callable[[Sequence[Any], Cancellation], Outcome]
    #: None if the statement is not worth remembering.
    compiled: Compiled | None = None
    #: Fits the parameters to the types that a plan declares.
    fit: Callable[[Sequence[Any]], Sequence[Any]] = lambda values: values


class Runner:
    """Not safe across threads by itself: the connection holds a lock around it."""

    def __init__(
        self,
        catalog: Catalog,
        dialect: Dialect,
        engine: str | Engine,
        views: Callable[[], Materializations],
    ) -> None:
        self.catalog, self.dialect = catalog, dialect
        self.executor = Executor(engine, catalog.table)
        self.optimizer = Optimizer(catalog, self.executor, views)
        self.cache: dict[Hashable, _Ready] = {}
        #: Given a query and its physical plan, builds views that it lacks, and says if it tried.
        self.supply: Callable[[RelNode, RelNode], bool] | None = None

    def parse(self, sql: str) -> Statement:
        from relbuilder.sql import parse_one

        return parse_one(sql, self.dialect)

    def logical(self, statement: Statement, given: Types = ()) -> RelNode:
        self.catalog.expire()
        generation = self.catalog.generation
        plan = statement.plan(self.catalog, given)
        try:
            for table in tables_read(plan):
                self.catalog.table(table)
        except ProgrammingError:
            if generation == self.catalog.generation:
                raise
            # A view was planned before its file changed. Now the catalog knows.
            return statement.plan(self.catalog, given)
        return plan

    def _compile(self, plan: RelNode, optimize: bool) -> Compiled:
        optimizer, supply = self.optimizer, optimize and self.supply
        physical = optimizer.physical(plan, optimize)
        if supply and optimizer.matches_views(plan) and supply(plan, physical):
            physical = optimizer.physical(plan, optimize)
        return Compiled(plan, physical, self.catalog, self.executor)

    def run(
        self, query: Query, parameters: Sequence[Any], optimize: bool, cancellation: Cancellation
    ) -> Outcome:
        self.catalog.expire()
        ready, values = self._bound(query, parameters, optimize)
        return ready.run(values, cancellation)

    def run_many(
        self, query: Query, parameter_rows: Iterable[Sequence[Any]], cancellation: Cancellation
    ) -> int:
        """Plain INSERTs go to the table many at a time, to spare a server the round trips."""
        self.catalog.expire()
        bound = (self._bound(query, parameters, True) for parameters in parameter_rows)
        written = 0
        for target, group in itertools.groupby(
            bound, lambda pair: pair[0].compiled and pair[0].compiled.plain_insert
        ):
            while chunk := list(itertools.islice(group, _ROWS_PER_INSERT if target else 1)):
                ready, values = chunk[0]
                if target:
                    written += _insert(chunk, cancellation)
                elif (count := ready.run(values, cancellation).written) >= 0:
                    written += count
                else:
                    raise ProgrammingError("executemany is for INSERT, UPDATE, DELETE and MERGE")
        return written

    def _bound(
        self, query: Query, parameters: Sequence[Any], optimize: bool
    ) -> tuple[_Ready, Sequence[Any]]:
        if not isinstance(query, str | RelNode):
            hint = "give SQL text, or a plan from build()"
            raise ProgrammingError(f"cannot execute a {type(query).__name__}", hint)
        values, given = binding.typed(parameters)
        key = query, given, optimize
        ready = self.cache.pop(key, None)
        if not (ready and ready.compiled and ready.compiled.is_current()):
            if isinstance(query, RelNode):
                ready = self._ready_plan(query, optimize)
            else:
                ready = self.ready(self.parse(query), given, optimize)
        if ready.compiled:
            self.cache[key] = ready
            if len(self.cache) > _CACHED_STATEMENTS:
                del self.cache[next(iter(self.cache))]
        return ready, ready.fit(values)

    def _ready_plan(self, plan: RelNode, optimize: bool) -> _Ready:
        compiled, declared = self._compile(plan, optimize), binding.declared_in(plan)
        return _Ready(compiled.run, compiled, lambda values: binding.fitted(values, declared))

    def ready(self, statement: Statement, given: Types = (), optimize: bool = True) -> _Ready:
        if statement.explain is None or statement.explain.runs:
            binding.check_count(statement.parameter_count, given)
        if statement.explain:
            return _Ready(functools.partial(self._explain, statement, given, optimize))
        if action := statement.action:
            return _Ready(lambda *_: self._act(action))
        if statement.has_plan:
            compiled = self._compile(self.logical(statement, given), optimize)
            return _Ready(compiled.run, compiled)

        def perform(values: Sequence[Any], cancellation: Cancellation) -> Outcome:
            def rows_of(plan: RelNode) -> list[tuple[Any, ...]]:
                result = self._compile(plan, optimize).run(values, cancellation).result
                return list(result.rows()) if result else []

            def changes_of(plan: TableModify) -> Changes:
                return self._compile(plan, optimize).changes(values, cancellation)

            statement.perform(self.catalog, given, rows_of, changes_of)
            return Outcome()

        return _Ready(perform)

    def _act(self, action: Action) -> Outcome:
        def value_of(expression: str) -> Any:
            result = self.run(f"SELECT {expression}", (), True, Cancellation.current()).result
            return result and next(result.rows())[0]

        action(self.optimizer.views(), value_of)
        return Outcome()

    def _explain(
        self,
        statement: Statement,
        given: Types,
        optimize: bool,
        values: Sequence[Any],
        cancellation: Cancellation,
    ) -> Outcome:
        assert statement.explain
        is_logical, estimates, runs = statement.explain
        plan = self.logical(statement, given)
        shown = plan if is_logical else self.optimizer.physical(plan, optimize)
        measured = {}
        if runs:
            if isinstance(plan, TableModify):
                raise NotSupportedError(
                    "EXPLAIN ANALYZE runs only queries, so that it changes nothing"
                )
            run = Compiled(plan, shown, self.catalog, self.executor).starting(values, cancellation)
            measured = dict(self.executor.analyze(shown, run))
        mq = MetadataQuery(self.catalog.statistics) if estimates else None
        return plan_text(annotated(shown, mq, measured, self.executor.query_of))


def _insert(chunk: Sequence[tuple[_Ready, Sequence[Any]]], cancellation: Cancellation) -> int:
    rows = []
    for ready, values in chunk:
        assert ready.compiled
        compiled, changes = ready.compiled, ready.compiled.changes(values, cancellation)
        rows += [new for _, new in changes.unchecked() if new is not None]
    return compiled.write(attrs.evolve(changes, start=lambda: ListedRows(rows)))
