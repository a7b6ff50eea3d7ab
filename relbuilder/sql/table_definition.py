"""The columns, constraints and first rows of CREATE TABLE."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import attrs
from sqlglot import exp

from planner import construct
from planner.metadata.origins import column_origins
from planner.names import matching, unique_names
from planner.nodes import RelNode, TableModify, fields_of
from relbuilder.adapters.memory import Check, MemoryTable
from relbuilder.adapters.modifiable import Changes, ForeignKey, Row, TableDefinition
from relbuilder.sql import queries
from relbuilder.sql.expressions import condition, convert
from relbuilder.sql.scope import Columns, Scope
from relbuilder.sql.tables import renamed
from relbuilder.sql.writes import assigned
from rex import types
from rex.compiler import row_function
from rex.errors import ProgrammingError, unknown_name
from rex.fields import map_fields
from rex.nodes import SUB_QUERY, RexLambdaRef, RexNode
from rex.types import RelDataType

RowsOf = Callable[[RelNode], list[Row]]
ChangesOf = Callable[[TableModify], Changes]


def positions_of(nodes: Sequence[exp.Expr], names: Sequence[str], scope: Scope) -> tuple[int, ...]:
    return tuple(sorted(_as_listed(nodes, names, scope)))


def _as_listed(nodes: Sequence[exp.Expr], names: Sequence[str], scope: Scope) -> tuple[int, ...]:
    found = []
    for node in nodes:
        name = scope.source.name(node.this if isinstance(node, exp.Ordered) else node)
        places = matching(name, names, scope.dialect.ignores_case)
        if not places:
            raise unknown_name("column", name, names).locate(scope.source.span(node))
        found.append(places[0])
    return tuple(dict.fromkeys(found))


@attrs.define
class _Definition:
    scope: Scope
    names: list[str]
    fields: list[RelDataType]
    primary: tuple[int, ...] = ()
    jsonb: tuple[int, ...] = ()
    unique: list[tuple[int, ...]] = attrs.field(factory=list)
    defaults: dict[int, RexNode] = attrs.field(factory=dict)
    checks: list[exp.Expr] = attrs.field(factory=list)
    foreign_keys: list[ForeignKey] = attrs.field(factory=list)

    def add(self, node: exp.Expr, column: int | None) -> None:
        """Adds a constraint of that column, or of the table."""
        scope = self.scope
        listed = node.this if isinstance(node.this, exp.Schema) else node
        own = () if column is None else (column,)
        match node:
            case exp.ColumnConstraint():
                self.add(node.args["kind"], column)
            case exp.Constraint():
                for each in node.expressions:
                    self.add(each, column)
            case exp.NotNullColumnConstraint() if column is not None:
                self.fields[column] = self.fields[column].with_nullable(
                    bool(node.args.get("allow_null"))
                )
            case exp.DefaultColumnConstraint() if column is not None:
                self.defaults[column] = self.own_value(convert(node.this, scope), node)
            case exp.PrimaryKeyColumnConstraint() | exp.PrimaryKey():
                if self.primary:
                    raise ProgrammingError(
                        "a table has one PRIMARY KEY", at=scope.source.span(node)
                    )
                self.primary = own or _as_listed(node.expressions, self.names, scope)
            case exp.UniqueColumnConstraint() if not node.args.get("nulls"):
                self.unique.append(own or positions_of(listed.expressions, self.names, scope))
            case exp.CheckColumnConstraint():
                self.checks.append(node.this)
            case exp.Reference() | exp.ForeignKey():
                # It is not enforced, so an action that it names would never happen.
                scope.source.only(node.args.get("reference") or node, "this")
                scope.source.only(node, "this", "expressions", "reference")
                columns = [self.names[i] for i in own] or [x.name for x in node.expressions]
                self.refer(columns, node.args.get("reference") or node)
            case exp.CommentColumnConstraint():
                pass
            case _:
                raise scope.source.unsupported(node)

    def refer(self, columns: list[str], reference: exp.Expr) -> None:
        if table := reference.find(exp.Table):
            path = tuple(map(self.scope.source.name, table.parts))
            targets = tuple(x.name for x in reference.this.expressions)
            self.foreign_keys.append(ForeignKey(tuple(columns), path, targets))

    def own_value(self, expr: RexNode, node: exp.Expr) -> RexNode:
        if expr.flags & SUB_QUERY or self.scope.source.parameters:
            message = "DEFAULT and CHECK cannot hold a sub-query or a ?"
            raise ProgrammingError(message, at=self.scope.source.span(node))
        return expr

    def table(self) -> TableDefinition:
        fields = [
            t.with_nullable(t.nullable and i not in self.primary) for i, t in enumerate(self.fields)
        ]
        row_type, system = types.row_of(self.names, fields), self.scope.settings.system
        inside = Scope(self.scope.env, None, Columns.of_table((), self.names), row_type, "CHECK")
        tests = [self.own_value(condition(node, inside), node) for node in self.checks]
        return TableDefinition(
            row_type,
            self.primary,
            tuple(key for key in dict.fromkeys(self.unique) if set(key) != set(self.primary)),
            defaults={
                i: x
                if x.type.family == fields[i].family == "STRING"
                else assigned(x, fields[i], system)
                for i, x in self.defaults.items()
            },
            checks=tuple(tests),
            jsonb=self.jsonb,
            foreign_keys=tuple(self.foreign_keys),
        )


def memory_table(definition: TableDefinition) -> MemoryTable:
    names = definition.row_type.names
    return MemoryTable(
        definition.row_type,
        unique=list(filter(None, [tuple(sorted(definition.primary_key)), *definition.unique])),
        defaults=definition.defaults,
        checks=[Check(named_text(x, names), x, row_function(x)) for x in definition.checks],
        jsonb=definition.jsonb,
        foreign_keys=definition.foreign_keys,
        primary_key=definition.primary_key,
    )


def named_text(expr: RexNode, names: Sequence[str]) -> str:
    return str(map_fields(expr, lambda ref: RexLambdaRef(names[ref.index], ref.type)))


def new_table(
    listed: Sequence[exp.Expr], body: exp.Expr | None, scope: Scope
) -> tuple[TableDefinition, RelNode | None]:
    """The table, and the query for its first rows."""
    columns = [node for node in listed if isinstance(node, exp.ColumnDef)]
    bare = [node for node in listed if isinstance(node, exp.Identifier)]
    source = queries.query(body, scope, True) if body else None
    if source and not columns:
        names = list(unique_names(renamed(source.names, bare, scope)))
        stored = [_stored_type(source.rel, field) for field in range(source.rel.width)]
        definition = _Definition(scope, names, stored)
    elif bare or not columns:
        raise ProgrammingError("a table needs columns, and each column a type")
    else:
        # The rewriter has put each type in a first constraint.
        written = [scope.source.note_on(node.constraints[0].kind.this) for node in columns]
        if None in written:
            at = scope.source.span(columns[written.index(None)])
            raise ProgrammingError("syntax error after the type of this column", at=at)
        fields = [each.type.with_nullable(True) for each in written]
        definition = _Definition(scope, [scope.source.name(node.this) for node in columns], fields)
        definition.jsonb = tuple(i for i, each in enumerate(written) if each.spelled == "JSONB")
    for name, count in Counter(definition.names).items():
        if count > 1:
            raise ProgrammingError(f'the table has two columns named "{name}"')
    for i, column in enumerate(columns):
        for constraint in column.constraints[1:]:
            definition.add(constraint, i)
    for node in listed:
        if not isinstance(node, exp.ColumnDef | exp.Identifier):
            definition.add(node, None)
    table = definition.table()
    if source:
        if source.rel.width != len(definition.names):
            raise ProgrammingError(
                f"the query has {source.rel.width} column(s), and the table {len(definition.names)}"
            )
        system = scope.settings.system
        exprs = [
            assigned(ref, type, system)
            for ref, type in zip(fields_of(source.rel), table.row_type.types, strict=True)
        ]
        return table, construct.project(source.rel, exprs)
    return table, None


def _stored_type(query: RelNode, field: int) -> RelDataType:
    """The type for a column that a query fills: it need not stay as narrow as that one result.

    But a copy of a CHAR column stays one, or it would lose its padding.
    """
    type = query.row_type.types[field]
    is_copy = type.name == "CHAR" and any(not x.is_derived for x in column_origins(query, field))
    is_widened = type.name in ("CHAR", "NULL") and not is_copy
    return (types.VARCHAR if is_widened else type).with_nullable(True)
