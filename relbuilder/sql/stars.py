"""`*` and `t.*`, with their EXCLUDE, REPLACE and RENAME."""

from __future__ import annotations

from sqlglot import exp

from relbuilder.sql.expressions import convert, name_parts
from relbuilder.sql.scope import Column, Columns, Scope, in_table
from rex.errors import ProgrammingError, unknown_name
from rex.nodes import RexFieldAccess, RexNode


def is_star(node: exp.Expr) -> bool:
    if isinstance(node, exp.Column):
        return isinstance(node.this, exp.Star)
    return isinstance(node.expression if isinstance(node, exp.Dot) else node, exp.Star)


def expand_star(node: exp.Expr, scope: Scope) -> list[tuple[RexNode, str]]:
    """The values and names of the columns that it stands for."""
    source, ignores_case = scope.source, scope.dialect.ignores_case
    if isinstance(node, exp.Dot):
        return _fields(convert(node.this, scope), scope, node)
    star, columns, home = node, scope.columns.visible, scope
    if isinstance(node, exp.Column):
        star, table = node.this, [source.name(part) for part in node.parts[:-1]]
        homes = (
            outer for outer in scope.chain() if in_table(outer.columns.all, table, ignores_case)
        )
        home = next(homes, scope)
        columns = in_table(home.columns.all, table, ignores_case)
        if not columns:
            if record := scope.find(table):
                return _fields(record, scope, node)
            raise scope.unknown([*table, "*"]).locate(source.span(node))
    if not columns:
        raise ProgrammingError("* needs a FROM clause", at=source.span(node))
    source.only(star, "except_", "replace", "rename")
    within = Columns(columns, columns)

    def named(name: exp.Expr) -> Column:
        *table, last = name_parts(name, scope) or [source.name(name)]
        if found := within.find(table, last, ignores_case):
            return found
        raise unknown_name("column", last, (c.name for c in columns)).locate(source.span(name))

    excluded = set(map(named, star.args.get("except_") or ()))
    replaced = {
        named(x.args.get("alias") or x): convert(x.unalias(), scope)
        for x in star.args.get("replace") or ()
    }
    renamed = {
        named(x.unalias()): source.name(x.args.get("alias") or x)
        for x in star.args.get("rename") or ()
    }
    return [
        (
            replaced.get(column) or home.value(column, home is not scope),
            renamed.get(column, column.name),
        )
        for column in columns
        if column not in excluded
    ]


def _fields(record: RexNode, scope: Scope, node: exp.Expr) -> list[tuple[RexNode, str]]:
    if record.type.name != "ROW":
        raise ProgrammingError(
            f"a value of type {record.type} has no fields", at=scope.source.span(node)
        )
    return [(RexFieldAccess(record, i), name) for i, name in enumerate(record.type.names)]
