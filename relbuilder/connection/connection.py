"""The connection: a catalog of tables, a dialect, and the engines that run plans on them."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import attrs

from planner.matching import Rule
from planner.nodes import RelNode
from planner.pipeline import Pipeline
from planner.tables import Statistics
from planner.tracing import Step
from relbuilder.adapters import schema_of, table_of
from relbuilder.catalog import Catalog, Schema
from relbuilder.connection.cursor import Cursor
from relbuilder.connection.runner import Query, Runner
from relbuilder.connection.statements import Outcome
from relbuilder.connection.turns import Turns
from relbuilder.dialects import Dialect, dialect_named
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.engine import Engine
from relbuilder.logical_plans import has_engine
from relbuilder.passwords import Masks
from rex import errors
from rex.errors import ProgrammingError, unknown_name
from rex.functions.table import Function

if TYPE_CHECKING:
    from relbuilder.algebra import Dataset
    from relbuilder.lattices import Lattices
    from relbuilder.materialized import Materializations

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_ENGINES = ("auto", "python", "duckdb", "spark")


class _Setting(Generic[T]):
    """An attribute that decides how plans are made, so that changing it drops the cached ones."""

    def __init__(
        self, holder: Callable[[Runner], object], name: str, kind: type = object, hint: str = ""
    ) -> None:
        self._holder, self._name, self._kind, self._hint = holder, name, kind, hint

    def __get__(self, db: Connection | None, _: type) -> T:
        return getattr(self._holder(db._runner), self._name) if db else self  # type: ignore[return-value]

    def __set__(self, db: Connection, value: T) -> None:
        if not isinstance(value, self._kind):
            raise ProgrammingError(f"this setting cannot be a {type(value).__name__}", self._hint)
        with db.turns.lock:
            setattr(
                self._holder(db._runner),
                self._name,
                tuple(value) if isinstance(value, list) else value,
            )
            db._runner.cache.clear()


class Connection:
    """Threads may share a connection, but not a cursor. They also share its one transaction."""

    Warning = errors.Warning
    Error = errors.Error
    InterfaceError = errors.InterfaceError
    DatabaseError = errors.DatabaseError
    DataError = errors.DataError
    OperationalError = errors.OperationalError
    IntegrityError = errors.IntegrityError
    InternalError = errors.InternalError
    ProgrammingError = errors.ProgrammingError
    NotSupportedError = errors.NotSupportedError

    #: The rewrites that every query goes through.
    pipeline = _Setting[Pipeline](
        lambda runner: runner.optimizer,
        "pipeline",
        Pipeline,
        "to add a rule, assign db.pipeline.with_rules(rule)",
    )
    #: What the choice of algorithms and engines goes by.
    cost_model = _Setting[Any](lambda runner: runner.executor, "cost_model")
    #: Rules whose results are used only where they are cheaper.
    cost_rules = _Setting[Sequence[Rule]](
        lambda runner: runner.executor, "rules", Sequence, "give a list of rules"
    )

    def __init__(self, dialect: str | Dialect | None = None, engine: str | Engine = "auto") -> None:
        self.dialect = dialect if isinstance(dialect, Dialect) else dialect_named(dialect)
        self.catalog = Catalog(self.dialect)
        #: Those of its model, which a user's schema or table may quote when it fails.
        self.passwords = Masks()
        self._engine = engine = _engine_of(engine)
        for name, schema in engine.schemas().items() if isinstance(engine, Engine) else ():
            self.catalog.mount([name], schema)
        self._runner = Runner(self.catalog, self.dialect, engine, lambda: self.materializations)
        # A model replaces `passwords`, so it is looked up late.
        self.turns = Turns(lambda error: self.passwords.hide_in(error))

    def register(self, name: str | Sequence[str], data: Any) -> None:
        """Adds or replaces a table: a file's path, a list of dicts, a data frame or a `Table`.

        It takes a `Schema` or a folder too. A `rollback` does not undo it.
        """
        self.turns.check_open()
        if not isinstance(name, str | list | tuple) or not name:
            raise ProgrammingError("register takes the table's name first, and then its data")
        *path, last = [name] if isinstance(name, str) else name
        if isinstance(self._engine, Engine):
            data = self._engine.table_of(data) or data
        if isinstance(data := schema_of(data), Schema):
            with self.turns.lock:
                self.catalog.mount([*path, last], data)
            return
        table = table_of(data)
        with self.turns.lock:
            tables = self.catalog.schema(path).tables
            self.catalog.put(tables, self.catalog.key(last, tables) or last, table, undoable=False)

    def register_function(
        self, function: F, name: str | None = None, *, volatile: bool = False
    ) -> F:
        """Adds a scalar function; or a table function, if it returns an Iterator. It can decorate.

        Types come from its annotations. A NULL for a parameter that is not `| None` gives NULL,
        or no rows, without a call. Say `volatile` if equal arguments may give different results.
        """
        from relbuilder.catalog.user_functions import scalar_or_table

        self._add_function(scalar_or_table(function, _name(function, name), volatile, self.dialect))
        return function

    def register_aggregate(self, function: F, name: str | None = None) -> F:
        """Adds an aggregate function, which takes a list of a group's values for each argument."""
        from relbuilder.catalog.user_functions import aggregate

        self._add_function(aggregate(function, _name(function, name), self.dialect))
        return function

    def _add_function(self, function: Function) -> None:
        self.turns.check_open()
        with self.turns.lock:
            self.catalog.put(self.catalog.root.functions, function.name, function, undoable=False)

    @functools.cached_property
    def materializations(self) -> Materializations:
        """The materialized views. It makes, refreshes, drops and stores them."""
        from relbuilder.materialized import Materializations

        return Materializations(self.catalog, lambda x: self.execute(x).to_arrow(), self.turns.lock)

    @functools.cached_property
    def lattices(self) -> Lattices:
        """The star schemas whose aggregates are kept as materialized views."""
        from relbuilder.lattices import Lattices

        return Lattices(self, functools.partial(setattr, self._runner, "supply"))

    def set_statistics(self, table: str | Sequence[str], statistics: Statistics) -> None:
        """Adds to what a table says of itself, as ANALYZE does. Estimates never change rows."""
        if not isinstance(statistics, Statistics):
            raise ProgrammingError(
                f"{statistics!r} is not a Statistics", "give Statistics(rows=500)"
            )
        with self.turns.lock:
            self.catalog.set_statistics([table] if isinstance(table, str) else table, statistics)

    def plan(self, sql: str) -> RelNode:
        """The logical plan of a query, or of an INSERT, UPDATE, DELETE or MERGE."""
        return self.turns.take(lambda: self._runner.logical(self._runner.parse(sql)))

    def algebra(self, text: str, *, bags: bool = False) -> RelNode:
        """The logical plan of relational algebra, such as `π title (σ price > 20 (book))`.

        Relations are sets, unless `bags` is true or the text starts with `use bags;`.
        """
        from relbuilder.algebra import read_algebra

        return self.turns.take(lambda: read_algebra(text, self.catalog, bags))

    def load_dataset(
        self, text_or_path: str | os.PathLike[str], group: str | None = None
    ) -> Dataset:
        """Registers the tables of a RelaX data set: those of the named group, or of the first."""
        from relbuilder.algebra import load_dataset

        return load_dataset(self, text_or_path, group)

    def from_json(self, text: str | bytes) -> RelNode:
        """The plan that `to_json` wrote. Its tables and functions must be here, and still fit."""
        from relbuilder.plan_json import from_json

        self.turns.check_open()
        with self.turns.lock:
            return from_json(text, self.catalog.functions, self.catalog.table)

    def from_substrait(self, data: bytes) -> RelNode:
        """The plan in a Substrait message. Its tables must be here, and still fit."""
        from relbuilder.substrait import from_substrait

        self.turns.check_open()
        with self.turns.lock:
            catalog = self.catalog
            return from_substrait(data, catalog.functions, lambda path: catalog.scan(path)[1])

    def optimize(self, query: Query) -> RelNode:
        """The physical plan, as it would run."""
        return self._optimize(query, None)

    def trace(self, query: Query, pipeline: Pipeline | None = None) -> list[Step]:
        """The steps from the logical plan to the physical: each has `rule`, `before`, `after`.

        A `pipeline` takes the place of the connection's own, for this call alone.
        """
        steps: list[Step] = []
        self._optimize(query, steps, pipeline)
        return steps

    def _optimize(
        self, query: Query, steps: list[Step] | None, pipeline: Pipeline | None = None
    ) -> RelNode:
        def optimize() -> RelNode:
            plan = query if isinstance(query, RelNode) else self.plan(query)
            optimizer = self._runner.optimizer
            optimizer = attrs.evolve(optimizer, pipeline=pipeline) if pipeline else optimizer
            return optimizer.physical(plan, True, steps)

        return self.turns.take(optimize)

    def code(self, query: Query) -> str:
        """The generated Python and the SQL that would run a query, or a plan from `optimize`."""
        from relbuilder.engines.listing import code_of

        if not isinstance(query, RelNode) or not has_engine(query):
            query = self.optimize(query)
        return code_of(self._runner.executor, query)

    def cursor(self) -> Cursor:
        """A new cursor, with no statement yet."""
        self.turns.check_open()
        return Cursor(self)

    def execute(
        self, query: Query, parameters: Sequence[Any] = (), *, optimize: bool = True
    ) -> Cursor:
        """Runs a plan or one SQL statement, with a value for each `?`, on a new cursor."""
        return Cursor(self).execute(query, parameters, optimize=optimize)

    def executemany(self, query: Query, parameter_rows: Iterable[Sequence[Any]]) -> Cursor:
        """Runs a statement that writes, once for each row of parameters: all of them, or none."""
        return Cursor(self).executemany(query, parameter_rows)

    def executescript(self, sql: str) -> Cursor:
        """Runs statements separated by `;`, until one fails. The cursor is the last one's."""
        from relbuilder.sql import parse

        def run() -> Cursor:
            cursor = self.cursor()
            for statement in parse(sql, self.dialect):
                if cursor.description:
                    cursor.fetchall()
                cursor = Cursor(self)
                (cancellation := cursor._start()).check()
                cursor._outcome = self._runner.ready(statement).run((), cancellation)
            return cursor

        return self.turns.take(run)

    def cancel(self) -> None:
        """Stops every statement that is being planned, is running, or has rows left to fetch.

        Each raises OperationalError, and a write changes nothing. Any thread may call it.
        """
        self.turns.cancel_all()

    def commit(self) -> None:
        """Makes the changes so far permanent: a later `rollback` will not undo them."""
        self.turns.check_open()
        with self.turns.lock:
            self.catalog.commit()

    def rollback(self) -> None:
        """Undoes every write, CREATE and DROP since the last `commit`, or since connecting."""
        self.turns.check_open()
        with self.turns.lock:
            self.catalog.rollback()

    def close(self) -> None:
        """Writes to a database that have not been committed are rolled back, with a warning."""
        self.cancel()  # A stream may be waiting for its next event.
        with self.turns.lock:
            self.turns.is_closed = True
            self._runner.cache.clear()
            self._runner.executor.close()
            try:
                self.catalog.transactions.close()
            finally:
                for schema in self.catalog.sources():
                    schema.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Commits, unless the block failed, and closes."""
        with contextlib.closing(self):
            if self.catalog.transactions.unsaved:
                self.cancel()
                self.rollback() if failure else self.commit()

    def _run(
        self, query: Query, parameters: Sequence[Any], optimize: bool, cancellation: Cancellation
    ) -> Outcome:
        run = self._runner.run
        return self.turns.take(lambda: run(query, parameters, optimize, cancellation), cancellation)

    def _run_many(
        self, query: Query, parameter_rows: Iterable[Sequence[Any]], cancellation: Cancellation
    ) -> Outcome:
        if not isinstance(parameter_rows, Iterable):
            raise ProgrammingError(f"executemany takes rows of parameters, not {parameter_rows!r}")

        def run() -> Outcome:
            return Outcome(written=self._runner.run_many(query, parameter_rows, cancellation))

        return self.turns.take(lambda: self.catalog.all_or_nothing(run), cancellation)


def _name(function: Callable[..., Any], given: str | None) -> str:
    name = given or getattr(function, "__name__", "")
    if not name.isidentifier():
        raise ProgrammingError(f'"{name}" cannot be the name of a function', "give it a name")
    return name.upper()


def _engine_of(engine: Any, spark: Any = None) -> str | Engine:
    if (isinstance(engine, str) and engine.startswith("sc://")) or hasattr(
        engine, "createDataFrame"
    ):
        engine, spark = "spark", engine
    if not isinstance(engine, Engine) and engine not in _ENGINES:
        raise unknown_name("engine", str(engine), _ENGINES)
    if engine == "spark" or (spark is not None and engine == "auto"):
        from relbuilder.engines.spark import SparkEngine

        return SparkEngine(spark)
    if spark is not None:
        raise ProgrammingError("spark= is only for the Spark engine", 'give engine="spark"')
    return engine  # type: ignore[no-any-return]


def connect(
    model: Any = None, *, dialect: str | None = None, engine: Any = "auto", spark: Any = None
) -> Connection:
    """A new connection, with the schemas of the model if there is one.

    `model` is a model file's path, `"inline:..."`, a dict, a URL or a folder.
    `dialect` is how SQL text is read: None for ours, "calcite", or one of sqlglot's. `engine` is
    "python", "duckdb", "spark", an `Engine`, or "auto" to choose by estimated cost. `spark` is
    a SparkSession or a Spark Connect URL, which may also be given as `engine`.
    """
    engine = _engine_of(engine, spark)
    if model is None:
        return Connection(dialect, engine)
    from relbuilder.model.opening import open_model

    return open_model(model, dialect_named(dialect), lambda chosen: Connection(chosen, engine))
