"""A plan as a statement that stands alone, and that a person might have written."""

from __future__ import annotations

import re

from planner import nodes
from planner.nodes import RelNode
from planner.nodes.base import checked_plan
from relbuilder.sql_writer.dialects import ReadableDialect, dialect_named
from relbuilder.sql_writer.fragments import LINE_BREAK, MARK, Sql
from relbuilder.sql_writer.names import NaturalNames
from relbuilder.sql_writer.scope import Outside, Scope
from relbuilder.sql_writer.writer import Writer
from relbuilder.sql_writer.writes import written
from rex.errors import NotSupportedError
from rex.nodes import RexDynamicParam, RexLiteral, RexNode

_PARAMETER = re.compile(f"{MARK}\\?(\\d+){MARK}")


def to_sql(plan: RelNode, dialect: str | ReadableDialect | None = None) -> str:
    """SQL with the plan's rows, order and column names: our own, or that of a database.

    Raises `NotSupportedError` for what the dialect cannot say with the same meaning.
    """
    checked_plan(plan)
    target = dialect if isinstance(dialect, ReadableDialect) else dialect_named(dialect)
    try:
        return target.finished(_statement(target.adapted(plan), target).replace(LINE_BREAK, "\n"))
    except RecursionError:
        raise NotSupportedError("this plan nests too deeply to be written as SQL") from None


def query_for_engine(plan: RelNode, dialect: ReadableDialect, outside: Outside) -> str:
    """As `write_sql`, in a dialect for people."""
    names = _names(plan, dialect)
    scope = Scope(dialect, outside, names, Writer(outside).write)
    query = scope.text(scope.write(plan), names.inner(plan.row_type.names))
    return names.resolved(scope.completed(query)).replace(LINE_BREAK, "\n")


def _names(plan: RelNode, dialect: ReadableDialect) -> NaturalNames:
    tables = [x.table for x in plan.walk(sub_queries=True) if isinstance(x, nodes.TableScan)]
    return NaturalNames(dialect, (x for table in tables for x in table.name + table.row_type.names))


def _statement(plan: RelNode, dialect: ReadableDialect) -> str:
    opening, outside, names = "", _Database(dialect), _names(plan, dialect)
    scope = Scope(dialect, outside, names, Writer(outside).write)
    if isinstance(plan, nodes.TableModify):
        opening, query = written(scope, plan, dialect.path(plan.table.name))
    elif isinstance(plan, nodes.Delta) and dialect.is_ours:
        query = _query(scope, plan.input, bare=False).replace("SELECT", "SELECT STREAM", 1)
    else:
        query = _query(scope, plan)
    return names.resolved(opening + outside.with_parameters(scope, query))


def _query(scope: Scope, plan: RelNode, bare: bool = True) -> str:
    if not plan.width:
        raise scope.dialect.lacks("a result with no columns")
    select = scope.write(plan)
    names = [
        None if scope.dialect.is_ours and name == f"EXPR${i}" and select.computed >> i & 1 else name
        for i, name in enumerate(plan.row_type.names)
    ]
    return scope.text(select, names, bare)


class _Database(Outside):
    """Tables by their names, and parameters as the database's own."""

    def __init__(self, dialect: ReadableDialect) -> None:
        self._dialect = dialect
        self._parameters: dict[int, RexDynamicParam] = {}
        self._row_counts: set[int] = set()

    def relation(self, rel: RelNode) -> str | None:
        if isinstance(rel, nodes.TableScan) and not rel.table.is_transient:
            return self._dialect.path(rel.table.name)
        return None

    def parameter(self, expr: RexNode) -> Sql:
        assert isinstance(expr, RexDynamicParam)
        self._parameters[expr.index] = expr
        return Sql(f"{MARK}?{expr.index}{MARK}")

    def row_count(self, expr: RexNode) -> Sql:
        if isinstance(expr, RexLiteral) and expr.value == int(expr.value):
            return Sql(str(min(int(expr.value), 2**63 - 1)))
        if not isinstance(expr, RexDynamicParam):
            raise self._dialect.lacks(f"{expr} as a number of rows")
        self._row_counts.add(expr.index)
        return self.parameter(expr)

    def with_parameters(self, scope: Scope, query: str) -> str:
        """The whole statement, which takes the same values in the same order as the plan.

        Where a `?` cannot be numbered, those that repeat or are out of order go in a first CTE.
        """
        text, dialect = scope.completed(query), self._dialect
        found = list(map(int, _PARAMETER.findall(text)))
        count = max(found, default=-1) + 1
        if dialect.numbered_parameter == "$":
            return _PARAMETER.sub(lambda mark: f"${int(mark[1]) + 1}", text)
        moved = next(
            start
            for start in range(count + 1)
            if [index for index in found if index >= start] == list(range(start, count))
        )
        if not moved:
            return _PARAMETER.sub("?", text)
        if dialect.numbered_parameter:
            return _PARAMETER.sub(lambda mark: f"?{int(mark[1]) + 1}", text)
        if any(index < moved for index in self._row_counts):
            raise dialect.lacks("an OFFSET or a FETCH whose parameter is out of order")
        name = scope.names.fresh("given")
        columns = (f"{self._typed(index)} AS p{index + 1}" for index in range(moved))
        scope.ctes.insert(0, f"{name} AS (SELECT {', '.join(columns)})")
        return _PARAMETER.sub(
            lambda mark: (
                f"(SELECT p{int(mark[1]) + 1} FROM {name})" if int(mark[1]) < moved else "?"
            ),
            scope.completed(query),
        )

    def _typed(self, index: int) -> str:
        known = self._parameters.get(index)
        return self._dialect.typed_parameter(Sql("?"), known.type).text if known else "?"
