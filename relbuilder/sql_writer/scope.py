"""The names in a statement: its aliases, its CTEs, and what its correlated parts can see."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Iterator, Mapping, Sequence

import attrs
from sqlglot import exp

from planner.nodes import RelNode
from planner.tables import TableDescription
from relbuilder.engines.dependencies import bound_by
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.expressions import Expressions, Variables
from relbuilder.sql_writer.fragments import Sql
from relbuilder.sql_writer.select import NO_COLUMN, Select, Stage, safe_names, table_alias, verbatim
from rex.nodes import RexNode

# A query nested this deeply moves to a CTE, for the sake of parsers and of readers.
_MAX_NESTING = 3


class Outside(abc.ABC):
    """What a statement reads that is not in its text."""

    @abc.abstractmethod
    def relation(self, rel: RelNode) -> str | None:
        """What to put after FROM for the rows of `rel`, or None to have it written as SQL.

        Every scan of a stored table needs an answer. Columns are matched by position.
        """

    @abc.abstractmethod
    def parameter(self, expr: RexNode) -> Sql:
        """An expression that reads no row, and whose value is known when the statement runs."""

    @abc.abstractmethod
    def row_count(self, expr: RexNode) -> Sql:
        """Likewise, for an OFFSET or a FETCH."""


@attrs.frozen(eq=False)
class Scope:
    """A statement, or a part of it that sees a correlation variable or a working table."""

    dialect: Dialect
    outside: Outside
    variables: Variables = attrs.field(factory=dict)
    working_tables: Mapping[TableDescription, str] = attrs.field(factory=dict)
    #: Both of those, as `free_variables` names them.
    known: frozenset[str] = frozenset()
    _serials: Iterator[int] = attrs.field(factory=lambda: itertools.count(1))
    _ctes: list[exp.CTE] = attrs.field(factory=list)

    def inner(
        self,
        binder: RelNode,
        variables: Variables | None = None,
        working_tables: Mapping[TableDescription, str] | None = None,
    ) -> Scope:
        return attrs.evolve(
            self,
            variables={**self.variables, **(variables or {})},
            working_tables={**self.working_tables, **(working_tables or {})},
            known=self.known | bound_by(binder),
            ctes=[],
        )

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._serials)}"

    def expressions(self, fields: Sequence[Sql]) -> Expressions:
        return Expressions(self.dialect, fields, self.variables, self.outside.parameter)

    def text(self, query: exp.Query, pretty: bool = False) -> str:
        return query.sql(dialect=self.dialect.name, copy=False, pretty=pretty)

    def define(self, query: exp.Query, materialized: bool | None = None) -> str:
        """Makes `query` a CTE, and gives its name."""
        name = self.name("q")
        self._ctes.append(exp.CTE(this=query, alias=table_alias(name), materialized=materialized))
        return name

    def completed(self, query: exp.Query) -> exp.Query:
        """`query`, with the CTEs that were defined for it."""
        if self._ctes:
            query.set("with_", exp.With(expressions=self._ctes))
        return query

    def read(self, table: str, names: Sequence[str], renames: bool = False) -> Select:
        """All of a table whose columns have, or with `renames` are given, those safe names."""
        alias = self.name("t")
        renamed = (names or [NO_COLUMN]) if renames else ()
        source = exp.Table(this=verbatim(Sql(table)), alias=table_alias(alias, renamed))
        return Select(source, self.columns(alias, names))

    def read_query(self, query: exp.Query, names: Sequence[str], depth: int) -> Select:
        """All of a query whose columns have those safe names."""
        if depth >= _MAX_NESTING:
            return self.read(self.define(query), names)
        alias = self.name("t")
        source = exp.Subquery(this=query, alias=table_alias(alias))
        return Select(source, self.columns(alias, names), depth=depth + 1)

    def columns(self, alias: str, names: Sequence[str]) -> tuple[Sql, ...]:
        quoted = self.dialect.quoted
        return tuple([Sql(f"{alias}.{quoted(name)}") for name in names])

    def nested(self, select: Select, rel: RelNode) -> Select:
        """A fresh SELECT of all from `select`, which gives the rows of `rel`."""
        names = safe_names(rel.row_type.names)
        return self.read_query(select.tree(names), names, select.depth)

    def nested_in_order(
        self, select: Select, rel: RelNode, is_read_in_order: bool = False
    ) -> Select:
        """As `nested`. SQL keeps no order of a sub-query, so its keys are passed up."""
        if not select.order:
            return self.nested(select, rel)
        hidden = tuple(x.key for x in select.order if x.key not in select.columns)
        columns = select.columns + hidden
        names = safe_names([*rel.row_type.names, *["sort_key"] * len(hidden)])
        order = select.order if is_read_in_order or select.stage >= Stage.LIMITED else ()
        inner = attrs.evolve(select, columns=columns, order=order)
        outer = self.read_query(inner.tree(names), names, select.depth)
        return attrs.evolve(
            outer,
            columns=outer.columns[: rel.width],
            order=tuple(x._replace(key=outer.columns[columns.index(x.key)]) for x in select.order),
        )
