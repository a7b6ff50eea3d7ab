"""A statement's CTEs, what its correlated parts can see, and how one query reads another."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence

import attrs

from planner.correlation import fields_read, free_accesses, outer_accesses, variable_of
from planner.nodes import Correlate, Join, RelNode
from planner.tables import TableDescription
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.expressions import Expressions, Variables
from relbuilder.sql_writer.fragments import Sql
from relbuilder.sql_writer.layout import NO_COLUMN, bracketed, query_text
from relbuilder.sql_writer.names import Names
from relbuilder.sql_writer.select import Select, Stage
from rex.fields import ordinals
from rex.nodes import RexNode

# A query nested this deeply moves to a CTE, for the sake of parsers and of readers.
_MAX_NESTING = 3


class Outside(abc.ABC):
    """What a statement reads that is not in its text."""

    #: A table's own name can qualify its columns, so that it needs no alias.
    has_table_names = True

    @abc.abstractmethod
    def relation(self, rel: RelNode) -> str | None:
        """What to put after FROM for the rows of `rel`, or None to have it written as SQL.

        Every scan of a stored table needs an answer. For an engine, columns are matched by
        position; for people, by name.
        """

    def key_list(self, join: Join) -> tuple[int, Callable[[Sql], Sql]] | None:
        """The left's field and how to look it up in a list, if a semi-join is to be written so."""
        return None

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
    names: Names
    #: Writes a plan that needs a scope of its own.
    writer: Callable[[Scope, RelNode], Select]
    variables: Variables = attrs.field(factory=dict)
    working_tables: Mapping[TableDescription, str] = attrs.field(factory=dict)
    ctes: list[str] = attrs.field(factory=list)
    #: Those of the CTEs that read themselves.
    recursive: set[str] = attrs.field(factory=set)

    def inner(self, **changes: Variables | Mapping[TableDescription, str]) -> Scope:
        """A scope with CTEs of its own, and more `variables` or `working_tables`."""
        merged = {name: {**getattr(self, name), **more} for name, more in changes.items()}
        return attrs.evolve(self, ctes=[], recursive=set(), **merged)  # type: ignore[arg-type]

    def binding(self, rel: RelNode, columns: Sequence[Sql]) -> Scope:
        """The scope in which the variable of `rel`, if it has one, is a row of `columns`."""
        variable = variable_of(rel)
        if variable is None:
            return self
        self.names.qualify(*(columns[field].text for field in ordinals(correlated_fields(rel))))
        return attrs.evolve(self, variables={**self.variables, variable: columns})

    def expressions(self, fields: Sequence[Sql]) -> Expressions:
        return Expressions(self, fields)

    def write(self, rel: RelNode) -> Select:
        return self.writer(self, rel)

    def text(self, select: Select, names: Sequence[str | None], bare: bool = True) -> str:
        return query_text(select, names, self.dialect, self.names, bare)

    def define(self, query: str, materialized: bool = False) -> str:
        """Makes `query` a CTE, and gives its name."""
        self._check_derived(query)
        name = self.names.fresh("q")
        hint = "MATERIALIZED " * (materialized and not self.dialect.for_people)
        self.ctes.append(f"{name} AS {hint}{bracketed(query)}")
        return name

    def completed(self, query: str) -> str:
        """`query`, with the CTEs that were defined for it."""
        if not self.ctes:
            return query
        return f"WITH {'RECURSIVE ' * bool(self.recursive)}{', '.join(self.ctes)}\n{query}"

    def read(
        self, source: str, names: Sequence[str], table: str | None = None, renames: bool = False
    ) -> Select:
        """All of a source whose columns have, or with `renames` are given, those names."""
        alias, qualifier = self.names.source(table)
        quoted = list(map(self.dialect.quoted, names))
        if renames:
            alias += f" ({', '.join(quoted or [NO_COLUMN])})"
        columns = tuple([Sql(qualifier + name) for name in quoted])
        return Select(source + alias, columns, qualifier=qualifier, star=columns)

    def read_query(
        self, query: str, names: Sequence[str], depth: int, is_whole: bool = False
    ) -> Select:
        """All of a query whose columns have those names. See `Select.whole` for `is_whole`."""
        self._check_derived(query)
        if depth >= _MAX_NESTING:
            name = self.define(query)
            return self.read(name, names, name)
        select = self.read(bracketed(query), names)
        return select._replace(depth=depth + 1, whole=query if is_whole else None)

    def _check_derived(self, query: str) -> None:
        clause = "a correlated sub-query in FROM"
        if clause in self.dialect.lacking:
            outer = (column for columns in self.variables.values() for column in columns)
            if any(column.text in query for column in outer):
                raise self.dialect.lacks(clause)

    def nested(self, select: Select, rel: RelNode) -> Select:
        """A fresh SELECT of all from `select`, which gives the rows of `rel`."""
        names = self.names.inner(rel.row_type.names)
        return self.read_query(self.text(select, names), names, select.depth)

    def nested_in_order(
        self, select: Select, rel: RelNode, is_read_in_order: bool = False
    ) -> Select:
        """As `nested`. SQL keeps no order of a sub-query, so its keys are passed up."""
        if not select.order:
            return self.nested(select, rel)
        hidden = tuple(x.key for x in select.order if x.key not in select.columns)
        columns = select.columns + hidden
        names = self.names.inner([*rel.row_type.names, *["sort_key"] * len(hidden)])
        order = select.order if is_read_in_order or select.stage >= Stage.LIMITED else ()
        inner = select._replace(columns=columns, order=order)
        outer = self.read_query(self.text(inner, names), names, select.depth)
        return outer._replace(
            columns=outer.columns[: rel.width],
            order=tuple(x._replace(key=outer.columns[columns.index(x.key)]) for x in select.order),
        )


def correlated_fields(rel: RelNode) -> int:
    """The fields that are read through the variable of `rel`."""
    if variable_of(rel) is None:
        return 0
    inside = free_accesses(rel.right) if isinstance(rel, Correlate) else ()
    return fields_read(variable_of(rel), inside + outer_accesses(rel.expressions))
