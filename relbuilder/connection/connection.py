"""The connection: a catalog of tables, a dialect, and the engines that run plans on them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from planner import pipeline
from planner.nodes import RelNode
from relbuilder.adapters import table_of
from relbuilder.catalog import Catalog
from relbuilder.connection import parameters as binding
from relbuilder.connection.cursor import Cursor
from relbuilder.connection.statements import Compiled, Outcome, physical_plan, plan_text
from relbuilder.dialects import dialect_named
from relbuilder.engines.executor import Executor
from rex import errors
from rex.errors import InterfaceError, NotSupportedError, ProgrammingError, unknown_name
from rex.functions.table import Function
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.sql import Statement

F = TypeVar("F", bound=Callable[..., Any])
Query = str | RelNode
Runnable = Callable[[Sequence[Any]], Outcome]

_ENGINES = ("auto", "python", "duckdb")
_CACHED_STATEMENTS = 256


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

    def __init__(self, dialect: str | None = None, engine: str = "auto") -> None:
        if engine == "spark":
            raise NotSupportedError("the Spark engine is not built yet")
        if engine not in _ENGINES:
            raise unknown_name("engine", str(engine), _ENGINES)
        self.dialect = dialect_named(dialect)
        self.catalog = Catalog(self.dialect.ignores_case)
        self._executor = Executor(engine, self.catalog.table)
        self._cache: dict[Hashable, tuple[Compiled, Runnable]] = {}
        self._lock = threading.RLock()
        self._is_closed = False

    def register(self, name: str | Sequence[str], data: Any) -> None:
        """Adds or replaces a table: a file's path, a list of dicts, a data frame or a `Table`.

        A `rollback` does not undo it.
        """
        self._check_open()
        if not isinstance(name, str | list | tuple) or not name:
            raise ProgrammingError("register takes the table's name first, and then its data")
        *path, last = [name] if isinstance(name, str) else name
        table = table_of(data)
        with self._lock:
            tables = self.catalog.schema(path).tables
            self.catalog.put(tables, self.catalog.key(last, tables) or last, table, undoable=False)

    def register_function(
        self, function: F, name: str | None = None, *, volatile: bool = False
    ) -> F:
        """Adds a scalar function; or a table function, if it returns an Iterator. It can decorate.

        Types come from its annotations. A NULL for a parameter that is not `| None` gives NULL,
        or no rows, without a call. Say `volatile` if equal arguments may give different results.
        """
        from relbuilder.connection.user_functions import scalar_or_table

        self._add_function(scalar_or_table(function, _name(function, name), volatile, self.dialect))
        return function

    def register_aggregate(self, function: F, name: str | None = None) -> F:
        """Adds an aggregate function, which takes a list of a group's values for each argument."""
        from relbuilder.connection.user_functions import aggregate

        self._add_function(aggregate(function, _name(function, name), self.dialect))
        return function

    def _add_function(self, function: Function) -> None:
        self._check_open()
        with self._lock:
            self.catalog.put(self.catalog.functions, function.name, function, undoable=False)

    def plan(self, sql: str) -> RelNode:
        """The logical plan of a query, or of an INSERT, UPDATE, DELETE or MERGE."""
        from relbuilder.sql import parse_one

        self._check_open()
        with self._lock:
            return parse_one(sql, self.dialect).plan(self.catalog)

    def optimize(self, query: Query) -> RelNode:
        """The physical plan, as it would run."""
        plan = query if isinstance(query, RelNode) else self.plan(query)
        with self._lock:
            return self._physical(plan, True)

    def cursor(self) -> Cursor:
        self._check_open()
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

        cursor = self.cursor()
        with self._lock:
            for statement in parse(sql, self.dialect):
                if cursor.description:
                    cursor.fetchall()
                cursor = Cursor(self, self._statement(statement, (), True)[1](()))
        return cursor

    def commit(self) -> None:
        """Makes the changes so far permanent: a later `rollback` will not undo them."""
        self._check_open()
        with self._lock:
            self.catalog.commit()

    def rollback(self) -> None:
        """Undoes every write, CREATE and DROP since the last `commit`, or since connecting."""
        self._check_open()
        with self._lock:
            self.catalog.rollback()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._cache.clear()
            self._executor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise InterfaceError("the connection is closed")

    def _physical(self, plan: RelNode, optimize: bool) -> RelNode:
        self._check_open()
        return physical_plan(
            plan, self.catalog, self._executor, pipeline.optimize if optimize else None
        )

    def _compile(self, plan: RelNode, optimize: bool) -> Compiled:
        return Compiled(plan, self._physical(plan, optimize), self.catalog, self._executor)

    def _run(self, query: Query, parameters: Sequence[Any], optimize: bool) -> Outcome:
        if not isinstance(query, str | RelNode):
            hint = "give SQL text, or a plan from build()"
            raise ProgrammingError(f"cannot execute a {type(query).__name__}", hint)
        values, given = binding.typed(parameters)
        key = query, given, optimize
        with self._lock:
            cached = self._cache.pop(key, None)
            if cached is None or not cached[0].is_current():
                compiled, runnable = self._runnable(query, given, optimize)
                if compiled is None:
                    return runnable(values)
                cached = compiled, runnable
                if len(self._cache) >= _CACHED_STATEMENTS:
                    del self._cache[next(iter(self._cache))]
            self._cache[key] = cached
            return cached[1](values)

    def _run_many(self, query: Query, parameter_rows: Iterable[Sequence[Any]]) -> Outcome:
        written = 0
        with self._lock, self.catalog.all_or_nothing():
            for parameters in parameter_rows:
                outcome = self._run(query, parameters, True)
                if outcome.written < 0:
                    raise ProgrammingError("executemany is for INSERT, UPDATE, DELETE and MERGE")
                written += outcome.written
        return Outcome(written=written)

    def _runnable(
        self, query: Query, given: tuple[RelDataType, ...], optimize: bool
    ) -> tuple[Compiled | None, Runnable]:
        if isinstance(query, RelNode):
            compiled, declared = self._compile(query, optimize), binding.declared_in(query)
            return compiled, lambda values: compiled.run(binding.fitted(values, declared))
        from relbuilder.sql import parse_one

        return self._statement(parse_one(query, self.dialect), given, optimize)

    def _statement(
        self, statement: Statement, given: tuple[RelDataType, ...], optimize: bool
    ) -> tuple[Compiled | None, Runnable]:
        if statement.explains:
            plan = statement.plan(self.catalog, given)
            shown = plan if statement.explains == "logical" else self._physical(plan, optimize)
            return None, lambda _: plan_text(str(shown))
        binding.check_count(statement.parameter_count, given)
        if statement.has_plan:
            compiled = self._compile(statement.plan(self.catalog, given), optimize)
            return compiled, compiled.run

        def define(values: Sequence[Any]) -> Outcome:
            def rows_of(plan: RelNode) -> list[tuple[Any, ...]]:
                return Cursor(self, self._compile(plan, optimize).run(values)).fetchall()

            statement.perform(self.catalog, given, rows_of)
            return Outcome()

        return None, define


def _name(function: Callable[..., Any], given: str | None) -> str:
    name = given or getattr(function, "__name__", "")
    if not name.isidentifier():
        raise ProgrammingError(f'"{name}" cannot be the name of a function', "give it a name")
    return name.upper()


def connect(model: Any = None, *, dialect: str | None = None, engine: str = "auto") -> Connection:
    """A new connection, with no tables.

    `dialect` is how SQL text is read: None for ours, "calcite", or one of sqlglot's. `engine` is
    "python", "duckdb", or "auto" to choose by estimated cost.
    """
    if model is not None:
        raise NotSupportedError("model files are not built yet", "add tables with register()")
    return Connection(dialect, engine)
