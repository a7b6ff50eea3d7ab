"""The way from a statement to its outcome, and the cache of those that are ready to run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import attrs

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, TableModify
from relbuilder.adapters.modifiable import Changes, Row
from relbuilder.batching import batched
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

K = TypeVar("K")
V = TypeVar("V")
Query = str | RelNode
Types = tuple[RelDataType, ...]

_CACHED_STATEMENTS = 256
_ROWS_PER_INSERT = 10_000


class _Ready(NamedTuple):
    run: Callable[[Sequence[Any], Cancellation], Outcome]
    #: None if the statement is not worth remembering.
    compiled: Compiled | None = None
    #: Fits the parameters, given their own types, to those that its plan declares.
    fit: Callable[[Sequence[Any], Types], Sequence[Any]] = lambda values, _: values
    #: The numbers of the parameters that it takes with any type.
    takes_any: Collection[int] = ()

    @property
    def plain_insert(self) -> Hashable:
        return self.compiled and self.compiled.plain_insert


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
        self._takes_any: dict[Query, Collection[int]] = {}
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
        self._check_jsonb(plan)
        optimizer, supply = self.optimizer, optimize and self.supply
        physical = optimizer.physical(plan, optimize)
        if supply and optimizer.matches_views(plan) and supply(plan, physical):
            physical = optimizer.physical(plan, optimize)
        return Compiled(plan, physical, self.catalog, self.executor)

    def _check_jsonb(self, plan: RelNode) -> None:
        tables = {name: self.catalog.table(name) for name in tables_read(plan)}
        remote = {name: getattr(x, "jsonb", ()) for name, x in tables.items() if x.engine}
        if any(remote.values()):
            from relbuilder.sql.jsonb import check_columns_not_compared

            check_columns_not_compared(plan, remote)

    def run(
        self, query: Query, parameters: Sequence[Any], optimize: bool, cancellation: Cancellation
    ) -> Outcome:
        self.catalog.expire()
        values, given = binding.typed(parameters)
        ready = self._remembered(query, given, optimize)
        return ready.run(ready.fit(values, given), cancellation)

    def run_many(
        self, query: Query, parameter_rows: Iterable[Sequence[Any]], cancellation: Cancellation
    ) -> int:
        """Plain INSERTs go to the table many at a time, to spare a server the round trips."""
        self.catalog.expire()
        bound, written = self._bound(query, parameter_rows), 0
        for target, group in itertools.groupby(bound, lambda pair: pair[0].plain_insert):
            for chunk in batched(group, _ROWS_PER_INSERT if target else 1):
                ready, values = chunk[0]
                if target:
                    written += _insert(chunk, cancellation)
                elif (count := ready.run(values, cancellation).written) >= 0:
                    written += count
                else:
                    raise ProgrammingError("executemany is for INSERT, UPDATE, DELETE and MERGE")
        return written

    def _bound(
        self, query: Query, parameter_rows: Iterable[Sequence[Any]]
    ) -> Iterator[tuple[_Ready, Sequence[Any]]]:
        ready = None
        for values, given in map(binding.typed, parameter_rows):
            if not (ready and ready.plain_insert and 0 < len(ready.takes_any) == len(given)):
                ready = self._remembered(query, given, True)
            yield ready, ready.fit(values, given)

    def _remembered(self, query: Query, given: Types, optimize: bool) -> _Ready:
        if not isinstance(query, (str, RelNode)):
            hint = "give SQL text, or a plan from build()"
            raise ProgrammingError(f"cannot execute a {type(query).__name__}", hint)
        ready = self.cache.pop(key := self._key(query, given, optimize), None)
        if not (ready and ready.compiled and ready.compiled.is_current()):
            if isinstance(query, RelNode):
                ready = self._ready_plan(query, optimize)
            else:
                ready = self.ready(self.parse(query), given, optimize)
            if ready.takes_any:
                _remember(self._takes_any, query, ready.takes_any)
                key = self._key(query, given, optimize)
        if ready.compiled:
            _remember(self.cache, key, ready)
        return ready

    def _key(self, query: Query, given: Types, optimize: bool) -> Hashable:
        if given and (free := self._takes_any.get(query)):
            return query, tuple([None if i in free else x for i, x in enumerate(given)]), optimize
        return query, given, optimize

    def _ready_plan(self, plan: RelNode, optimize: bool) -> _Ready:
        compiled, declared = self._compile(plan, optimize), binding.declared_in(plan)
        return _Ready(compiled.run, compiled, lambda values, _: binding.fitted(values, declared))

    def ready(self, statement: Statement, given: Types = (), optimize: bool = True) -> _Ready:
        if statement.explain is None or statement.explain.runs:
            binding.check_count(statement.parameter_count, given)
        if statement.explain:
            return _Ready(functools.partial(self._explain, statement, given, optimize))
        if action := statement.action:
            return _Ready(lambda *_: self._act(action))
        if statement.has_plan:
            compiled = self._compile(self.logical(statement, given), optimize)
            if stored := frozenset(statement.source.stored):
                return _Ready(compiled.run, compiled, statement.fitted, stored)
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


def _remember(cache: dict[K, V], key: K, value: V) -> None:
    cache[key] = value
    if len(cache) > _CACHED_STATEMENTS:
        del cache[next(iter(cache))]


def _insert(chunk: Sequence[tuple[_Ready, Sequence[Any]]], cancellation: Cancellation) -> int:
    rows = list[Row]()
    for compiled, group in itertools.groupby(chunk, lambda pair: pair[0].compiled):
        rows += compiled.new_rows([values for _, values in group], cancellation) if compiled else ()
    last, values = chunk[-1]
    assert last.compiled
    changes = last.compiled.changes(values, cancellation)
    return last.compiled.write(attrs.evolve(changes, start=lambda: ListedRows(rows)))
