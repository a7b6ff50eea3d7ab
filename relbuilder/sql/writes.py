"""INSERT, UPDATE, DELETE and MERGE, as a TableModify over the rows to write."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sqlglot import exp

from planner import construct
from planner.names import matching
from planner.nodes import RelNode, TableModify, TableScan, fields_of
from relbuilder.adapters.modifiable import ModifiableTable
from relbuilder.sql import queries
from relbuilder.sql.dialect_casts import storable
from relbuilder.sql.expressions import condition, convert, unwrapped
from relbuilder.sql.from_clause import from_clause
from relbuilder.sql.scope import Columns, Relation, Scope
from relbuilder.sql.select import filtered
from rex import types
from rex.casts import cast, written_cast
from rex.compiler import row_function
from rex.conversions import identity
from rex.errors import NotSupportedError, ProgrammingError, unknown_name
from rex.fields import input_refs
from rex.literals import null, retyped
from rex.nodes import RexDynamicParam, RexInputRef, RexLiteral, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

_UNSIZED = {"STRING": types.VARCHAR, "BINARY": types.VARBINARY}


def assigned(
    expr: RexNode, type: RelDataType, system: TypeSystem, is_declared: bool = True
) -> RexNode:
    """`expr` as a column's value. The table checks NULLs and lengths, which a cast would hide."""
    if type.family not in ("STRING", "BINARY") or expr.type.name in types.UNTYPED:
        return written_cast(storable(expr, type, system, is_declared), type, system)
    if isinstance(expr, RexLiteral) and (fitted := retyped(expr, type)):
        return fitted
    if expr.type.family == type.family and (
        expr.type.name != "CHAR" or isinstance(expr, RexLiteral)
    ):
        return expr
    return cast(expr, types.VARCHAR if type.family == "STRING" else types.VARBINARY)


@functools.lru_cache(maxsize=512)
def storing(
    given: RelDataType, column: RelDataType, is_declared: bool, system: TypeSystem
) -> Callable[[Any], Any]:
    """Converts a parameter for the column that takes it as its whole value."""
    if given is types.NULL:
        return identity
    value = assigned(RexInputRef(0, given), column, system, is_declared)
    if isinstance(value, RexInputRef):
        return identity
    of_row = row_function(value)
    return lambda parameter: of_row((parameter,))


def _is_default(node: exp.Expr) -> bool:
    is_name = isinstance(node, exp.Column) and not node.this.args.get("quoted")
    return (is_name or isinstance(node, exp.Var)) and node.name.upper() == "DEFAULT"


class Target:
    """The table that a statement writes to."""

    def __init__(self, node: exp.Expr, scope: Scope) -> None:
        scope.source.only(node, "this", "db", "catalog", "alias")
        self.scope = scope
        path, scan = scope.env.catalog.scan(scope.source.path(node))
        table = scope.env.catalog.find(path)[1]
        if not isinstance(scan, TableScan) or scan.table.name != path:
            raise scope.source.unsupported(node, "writing to a view")
        alias = node.args.get("alias")
        name = (scope.source.name(alias.this),) if alias and alias.this else path
        self.description, self.row = scan.table, scan.row_type
        self.relation = Relation(scan, Columns.of_table(name, self.row.names))
        self.defaults = table.defaults if isinstance(table, ModifiableTable) else {}
        self.is_declared = not isinstance(table, ModifiableTable) or table.has_declared_types
        self._fills = frozenset(table.fills if isinstance(table, ModifiableTable) else ())
        #: For each new row, the columns that are left for the source to fill.
        self._omissions = set[frozenset[int]]()

    def columns(self, nodes: Sequence[exp.Expr]) -> list[int]:
        found: list[int] = []
        for node in nodes:
            name = self.scope.source.name(node.this if isinstance(node, exp.Column) else node)
            places = matching(name, self.row.names, self.scope.dialect.ignores_case)
            if not places:
                error = unknown_name("column", name, self.row.names, self.description.name[-1])
                raise error.locate(self.scope.source.span(node))
            if places[0] in found:
                raise ProgrammingError(f'"{name}" is given twice', at=self.scope.source.span(node))
            found.append(places[0])
        return found

    def default(self, column: int) -> RexNode:
        return self.defaults.get(column) or null(self.row.types[column])

    def value(self, node: exp.Expr, column: int, scope: Scope) -> RexNode:
        expr = self.default(column) if _is_default(node) else convert(node, scope)
        type, note = self.row.types[column], scope.source.note_on(node)
        value = assigned(expr, type, scope.settings.system, self.is_declared)
        if isinstance(note, RexDynamicParam) and scope.env.parameter_types:
            # It will have been converted. So one plan serves every mix of NULLs and scales.
            number = scope.source.parameter_number(note)
            scope.source.stored[number] = type, self.is_declared
            return RexDynamicParam(number, _UNSIZED.get(type.family, type).with_nullable(True))
        return value

    def new_row(
        self, columns: Sequence[int] | None, nodes: Sequence[exp.Expr], scope: Scope
    ) -> dict[int, RexNode]:
        pairs = list(zip(self.filled(columns, len(nodes)), nodes, strict=True))
        self._omissions.add(self._fills - {i for i, node in pairs if not _is_default(node)})
        return {column: self.value(node, column, scope) for column, node in pairs}

    def omitted(self, given: Collection[int] = ()) -> tuple[int, ...]:
        """The columns that the source fills, where the statement has the `given` ones at most."""
        if len(self._omissions) > 1:
            name = self.row.names[min(frozenset.symmetric_difference(*list(self._omissions)[:2]))]
            raise NotSupportedError(
                f'some new rows give "{name}", and others leave it to the source',
                "insert them by separate statements",
            )
        return tuple(sorted(next(iter(self._omissions), self._fills.difference(given))))

    def filled(self, columns: Sequence[int] | None, count: int) -> Sequence[int]:
        """The columns that `count` values go to. Some dialects let the last ones be left out."""
        width = len(self.row.types)
        if columns is None and (
            count == width or (count < width and self.scope.dialect.name in ("calcite", "postgres"))
        ):
            return range(count)
        if columns is None or len(columns) != count:
            wanted = width if columns is None else len(columns)
            raise ProgrammingError(f"{count} value(s) are given for {wanted} column(s)")
        return columns

    def whole_row(self, given: Mapping[int, RexNode]) -> list[RexNode]:
        return [given.get(column) or self.default(column) for column in range(len(self.row.types))]

    def assignments(self, nodes: Sequence[exp.Expr], scope: Scope) -> dict[int, RexNode]:
        names, values = list[exp.Expr](), list[exp.Expr]()
        for node in nodes:
            if not isinstance(node, exp.EQ):
                raise ProgrammingError("SET takes column = value", at=scope.source.span(node))
            is_row = isinstance(node.this, exp.Tuple) and isinstance(node.expression, exp.Tuple)
            names += node.this.expressions if is_row else [unwrapped(node.this)]
            values += node.expression.expressions if is_row else [node.expression]
        columns = self.filled(self.columns(names), len(values))
        for column, node in zip(columns, values, strict=True):
            if column in self._fills and _is_default(node):
                raise scope.source.unsupported(node, "SET to a default that only the source knows")
        return {
            column: self.value(x, column, scope) for column, x in zip(columns, values, strict=True)
        }


def insert(node: exp.Insert, outer: Scope) -> RelNode:
    outer.source.only(node, "this", "expression", "default", "with_")
    scope, settings = queries.with_clause(node, outer), outer.settings
    has_list = isinstance(node.this, exp.Schema)
    target = Target(node.this.this if has_list else node.this, scope)
    listed = target.columns(node.this.expressions) if has_list else None
    if alias := node.this.args.get("alias"):  # `INSERT INTO t AS x (a, b)`
        listed = target.columns(alias.columns) or None
    source: RelNode = construct.ONE_ROW
    body = node.expression
    given: dict[int, RexNode] = {}
    if body is None and not node.args.get("default"):
        raise ProgrammingError("INSERT needs VALUES, DEFAULT VALUES or a query")
    if body is not None:
        rows = (
            queries.rows_of(body, scope) if len([x for x in body.args.values() if x]) == 1 else []
        )
        if rows:
            inside = Scope(scope.env, scope, clause="VALUES")
            cells = [list(target.new_row(listed, row, inside).values()) for row in rows]
            source = queries.values(cells, scope).rel
        else:
            source = queries.query(body, scope, True).rel
        given = {
            column: assigned(ref, target.row.types[column], settings.system, target.is_declared)
            for column, ref in zip(
                target.filled(listed, source.width), fields_of(source), strict=True
            )
        }
    rel = construct.project(
        source, target.whole_row(given), target.row.names, settings=settings, keep_names=False
    )
    return TableModify(rel, target.description, "INSERT", omitted=target.omitted(given))


def _matching_rows(
    target: Target, others: Sequence[exp.Expr], where: exp.Expr | None, scope: Scope
) -> Relation:
    relation = target.relation
    for other in others:
        right = from_clause(other, (), scope)
        columns = relation.columns.beside(right.columns, relation.rel.width)
        relation = Relation(construct.join(relation.rel, right.rel, "inner"), columns)
    return relation._replace(rel=filtered(relation, where.this, scope, {})) if where else relation


def update(node: exp.Update, outer: Scope) -> RelNode:
    outer.source.only(node, "this", "expressions", "from_", "where", "with_")
    scope = queries.with_clause(node, outer)
    target, from_ = Target(node.this, scope), node.args.get("from_")
    relation = _matching_rows(target, [from_.this] if from_ else [], node.args.get("where"), scope)
    inside = scope.over(relation, "SET")
    changes = target.assignments(node.expressions, inside)
    if not changes:
        raise ProgrammingError("UPDATE needs SET")
    exprs = [*input_refs(target.row), *changes.values()]
    names = [*target.row.names, *(f"EXPR${i}" for i in range(len(changes)))]
    rel = construct.project(relation.rel, exprs, names, inside.variable_in(exprs), scope.settings)
    return TableModify(rel, target.description, "UPDATE", tuple(changes))


def delete(node: exp.Delete, outer: Scope) -> RelNode:
    outer.source.only(node, "this", "using", "where", "with_")
    scope = queries.with_clause(node, outer)
    target, where = Target(node.this, scope), node.args.get("where")
    if using := node.args.get("using"):
        # A row goes once, however many rows it matches.
        both = _matching_rows(target, using, None, scope)
        inside = scope.over(both, "WHERE")
        terms = [condition(where.this, inside)] if where else []
        others = both.rel.inputs[1] if len(using) == 1 else None
        if others is None:
            raise outer.source.unsupported(node, "this form of USING")
        rel = construct.join(
            target.relation.rel, others, "semi", terms, inside.variable_in(terms), scope.settings
        )
    else:
        rel = _matching_rows(target, [], where, scope).rel
    rel = construct.project(
        rel, fields_of(rel), settings=scope.settings, force=scope.dialect.is_calcite
    )
    return TableModify(rel, target.description, "DELETE")


def truncate(node: exp.TruncateTable, scope: Scope) -> RelNode:
    scope.source.only(node, "expressions")
    if len(node.expressions) != 1:
        raise scope.source.unsupported(node, "TRUNCATE of several tables")
    target = Target(node.expressions[0], scope)
    return TableModify(target.relation.rel, target.description, "DELETE")
