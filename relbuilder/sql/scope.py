"""What names mean at each place in a query."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
from sqlglot import exp

from planner import construct
from planner.construct import Settings
from planner.construct.rows import name_of
from planner.correlation import outer_accesses, owner
from planner.names import matching, member
from planner.nodes import RelNode
from relbuilder.catalog import Catalog, Path
from relbuilder.sql.source import CURLY_HINT, CURLY_QUOTE, Source
from rex import types
from rex.calls import call
from rex.errors import ProgrammingError, unknown_name
from rex.interning import derived
from rex.nodes import (
    CORRELATED,
    RexAggregate,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    flags_of,
    fresh_serial,
)
from rex.types import RelDataType

_NO_FIELDS = types.row_of((), ())


class Query(NamedTuple):
    """A query's plan and its column names. A step that only renames is not in the plan yet."""

    rel: RelNode
    names: Sequence[str]

    def named(self) -> RelNode:
        return construct.rename(self.rel, self.names)


class Column(NamedTuple):
    name: str
    #: The alias or full name of its table.
    table: Path
    #: Its field; or, where USING merged columns of an outer join, the fields to COALESCE.
    fields: tuple[int, ...]
    #: It is part of its table's primary key.
    is_key: bool = False

    def shifted(self, by: int) -> Column:
        return Column(self.name, self.table, tuple(map(by.__add__, self.fields)), self.is_key)


class Columns:
    """The columns of a FROM clause. USING makes `visible` differ from `all`."""

    def __init__(self, all: Sequence[Column] = (), visible: Sequence[Column] = ()) -> None:
        #: What `t.name` and `t.*` can reach.
        self.all = all
        #: What `name` and `*` can reach.
        self.visible = visible

    @staticmethod
    def of_table(table: Path, names: Iterable[str], key: Sequence[int] = ()) -> Columns:
        return _of_table(table, tuple(names), tuple(key))

    def beside(self, right: Columns, width: int) -> Columns:
        for table in self.tables & right.tables:
            raise ProgrammingError(f'FROM has two tables named "{table[-1]}"', "give one an alias")
        parts = self._parts + [(part, at + width) for part, at in right._parts]
        return _SideBySide(parts, self.tables | right.tables)

    def aliased(self, table: Path, names: Iterable[str]) -> Columns:
        """The visible columns under other names, as those of one table."""
        return _aliased(self, table, tuple(names))

    @property
    def _parts(self) -> list[tuple[Columns, int]]:
        return [(self, 0)]

    @derived
    def tables(self) -> frozenset[Path]:
        return frozenset(column.table for column in self.all) - {()}

    @derived
    def keys(self) -> Sequence[Column]:
        """The columns that are part of their table's primary key."""
        return [column for column in self.all if column.is_key]

    @derived
    def _index(self) -> list[Mapping[str, list[Column]]]:
        indexes: list[Mapping[str, list[Column]]] = []
        for columns in (self.all,) if self.visible is self.all else (self.all, self.visible):
            index = defaultdict(list)
            for column in columns:
                index[column.name.casefold()].append(column)
            indexes.append(index)
        return indexes

    @derived
    def field_names(self) -> list[str]:
        names = {column.fields[0]: column.name for column in self.all}
        return [names.get(field, "") for field in range(max(names, default=-1) + 1)]

    def named(self, name: str, is_visible: bool = True) -> Sequence[Column]:
        """The columns of that name, in any case."""
        return self._index[-is_visible].get(name.casefold(), ())

    def find(self, table: Sequence[str], name: str, ignores_case: bool) -> Column | None:
        found = self.named(name, is_visible=not table)
        if found and table:
            found = in_table(found, table, ignores_case)
        if not found or (len(found) == 1 and found[0].name == name):
            return found[0] if found else None
        found = [found[i] for i in matching(name, [column.name for column in found], ignores_case)]
        if len(found) > 1:
            labels = dict.fromkeys(".".join([*column.table[-1:], column.name]) for column in found)
            hint = f"write {' or '.join(labels)}" if len(labels) > 1 else "give each an alias"
            raise ProgrammingError(f'the column "{name}" is ambiguous', hint)
        return found[0] if found else None


_NO_COLUMNS = Columns()


@functools.lru_cache(maxsize=256)
def _of_table(table: Path, names: tuple[str, ...], key: tuple[int, ...]) -> Columns:
    columns = [Column(name, table, (i,), i in key) for i, name in enumerate(names)]
    return Columns(columns, columns)


@functools.lru_cache(maxsize=256)
def _aliased(old: Columns, table: Path, names: tuple[str, ...]) -> Columns:
    pairs = zip(names, old.visible, strict=True)
    columns = [Column(name, table, column.fields, column.is_key) for name, column in pairs]
    return Columns(columns, columns)


class _SideBySide(Columns):
    """A join's. Listing them at each join would take time quadratic in the number of tables."""

    def __init__(self, parts: list[tuple[Columns, int]], tables: frozenset[Path]) -> None:
        self._tables, self.tables = parts, tables

    @property
    def _parts(self) -> list[tuple[Columns, int]]:
        return self._tables

    @derived
    def keys(self) -> Sequence[Column]:
        return [column.shifted(at) for part, at in self._tables for column in part.keys]

    @derived
    def all(self) -> Sequence[Column]:
        return [column.shifted(at) for part, at in self._tables for column in part.all]

    @derived
    def visible(self) -> Sequence[Column]:
        return [column.shifted(at) for part, at in self._tables for column in part.visible]

    @derived
    def field_names(self) -> list[str]:
        names: list[str] = []
        for part, at in self._tables:
            names += [""] * (at - len(names)) + part.field_names
        return names

    def named(self, name: str, is_visible: bool = True) -> Sequence[Column]:
        folded, found = name.casefold(), []
        for part, at in self._tables:
            for column in part._index[-is_visible].get(folded, ()):
                found.append(column.shifted(at) if at else column)
        return found


def in_table(columns: Sequence[Column], table: Sequence[str], ignores_case: bool) -> list[Column]:
    if exact := [column for column in columns if column.table[-len(table) :] == tuple(table)]:
        return exact
    names = ["\0".join(column.table[-len(table) :]) for column in columns]
    return [columns[i] for i in matching("\0".join(table), names, ignores_case)]


class Relation(NamedTuple):
    """An item of FROM."""

    rel: RelNode
    columns: Columns


@attrs.frozen(eq=False)
class Environment:
    """What is the same throughout one statement."""

    source: Source
    catalog: Catalog
    settings: Settings
    #: The types of the values given for `?`. With none, they follow from the context.
    parameter_types: Sequence[RelDataType]
    #: Converts a query. It is held here because expressions and queries contain each other.
    query: Callable[[exp.Expr, Scope, bool], Query]
    #: The variable of each reference to an outer column, in order.
    references: list[int] = attrs.field(factory=list)


@attrs.define(eq=False, slots=False)
class Scope:
    """The row that a clause's expressions read, inside the scopes of the queries around it."""

    env: Environment
    parent: Scope | None = None
    columns: Columns = _NO_COLUMNS
    row_type: RelDataType = _NO_FIELDS
    clause: str = "this clause"
    #: Through this, sub-queries see the row.
    variable: int = attrs.field(factory=fresh_serial)
    ctes: dict[str, Query] = attrs.field(factory=dict)
    windows: dict[str, exp.Window] = attrs.field(factory=dict)
    #: The aliases of SELECT, and whether they come before the "columns", before the columns of
    #: "outer" queries, or "last".
    aliases: dict[str, RexNode] = attrs.field(factory=dict)
    aliases_before: str = "last"
    #: Has the first say on every name: for lambdas and for MATCH_RECOGNIZE.
    special: Callable[[Sequence[str]], RexNode | None] | None = None
    special_calls: Callable[[str, Sequence[exp.Expr], Scope], RexNode | None] | None = None
    #: None where aggregates are not allowed. Else, those that stand in a sub-query but read only
    #: this scope's columns, by the number of the one-field variable that stands in for each.
    outer_aggregates: dict[int, RexAggregate] | None = None
    groups_may_be_empty: bool = True

    def __attrs_post_init__(self) -> None:
        env = self.env
        self.source, self.dialect, self.settings = env.source, env.source.dialect, env.settings

    def but(self, **changes: Any) -> Scope:
        """A copy with some fields changed."""
        twin = object.__new__(Scope)
        twin.__dict__ = self.__dict__ | changes
        return twin

    def call(self, name: str, *operands: RexNode) -> RexNode:
        return call(name, *operands, system=self.settings.system)

    def over(self, relation: Relation, clause: str) -> Scope:
        """The scope, inside this one, of a clause that reads `relation`."""
        return Scope(self.env, self, relation.columns, relation.rel.row_type, clause)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def variable_in(self, exprs: Sequence[RexNode]) -> int | None:
        """The variable, if a sub-query in `exprs` reads the row through it."""
        if flags_of(exprs) & CORRELATED and self.variable in map(owner, outer_accesses(exprs)):
            return self.variable
        return None

    def value(self, column: Column, from_inside: bool = False) -> RexNode:
        if from_inside:
            self.env.references.append(self.variable)
            row = RexCorrelVariable(self.variable, self.row_type)
            fields: list[RexNode] = [RexFieldAccess(row, field) for field in column.fields]
        else:
            own = map(self.row_type.types.__getitem__, column.fields)
            fields = [*map(RexInputRef, column.fields, own)]
        return fields[0] if len(fields) == 1 else self.call("COALESCE", *fields)

    def find(self, parts: Sequence[str]) -> RexNode | None:
        """The value of `column`, `table.column` or `schema.table.column`, or of a field of it."""
        if len(parts) == 1:
            return self._find(parts, 0) or self._alias(parts)
        # A table of any query around comes before a column of this one.
        for table_length in reversed(range(len(parts))):
            if found := self._find(parts, table_length):
                return found
        return None

    def _find(self, parts: Sequence[str], table_length: int) -> RexNode | None:
        table, name = parts[:table_length], parts[table_length]
        scope: Scope | None = self
        while scope:
            if scope.special and (found := scope.special(parts)):
                return found
            if scope is self and self.aliases_before == "columns" and (found := self._alias(parts)):
                return found
            if column := scope.columns.find(table, name, self.dialect.ignores_case):
                value, fields = scope.value(column, scope is not self), parts[table_length + 1 :]
                return self.members(value, fields) if fields else value
            if scope is self and self.aliases_before == "outer" and (found := self._alias(parts)):
                return found
            scope = scope.parent
        return None

    def name_of(self, expr: RexNode) -> str | None:
        """The name of the column that an expression is, or is a cast of."""
        return name_of(expr, self.columns.field_names)

    def members(self, record: RexNode, names: Sequence[str]) -> RexNode:
        for name in names:
            record = member(record, name, self.dialect.ignores_case)
        return record

    def _alias(self, parts: Sequence[str]) -> RexNode | None:
        key = self.env.catalog.key(parts[0], self.aliases) if len(parts) == 1 else None
        return None if key is None else self.aliases[key]

    def unknown(self, parts: Sequence[str]) -> ProgrammingError:
        columns = [column for scope in self.chain() for column in scope.columns.all]
        tables = list(dict.fromkeys(column.table[-1] for column in columns if column.table))
        if CURLY_QUOTE.match(parts[0]):
            return ProgrammingError(f'no column "{".".join(parts)}"', CURLY_HINT)
        if len(parts) == 1:
            names = [*(column.name for column in columns), *self.aliases]
            return unknown_name("column", parts[0], names, ", ".join(tables[:5]))
        if own := in_table(columns, parts[:-1], self.dialect.ignores_case):
            return unknown_name("column", parts[-1], (column.name for column in own), parts[-2])
        return unknown_name("table", ".".join(parts[:-1]), tables, "FROM")

    def cte(self, name: str) -> Query | None:
        for scope in self.chain():
            if scope.ctes and (key := self.env.catalog.key(name, scope.ctes)) is not None:
                return scope.ctes[key]
        return None
