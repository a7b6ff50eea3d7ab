"""INSERT, and UPDATE and DELETE of the rows that pass a condition."""

from __future__ import annotations

from planner import construct, nodes
from planner.nodes import RelNode, TableModify
from relbuilder.sql_writer.layout import conditions, listing
from relbuilder.sql_writer.scope import Scope
from rex.nodes import WINDOW


def written(scope: Scope, rel: TableModify, table: str) -> tuple[str, str]:
    """What comes before the statement's WITH, and what comes after."""
    quoted, names = scope.dialect.quoted, rel.table.row_type.names
    if rel.operation == "INSERT":
        given = [i for i in range(len(names)) if i not in rel.omitted]
        if not given:
            raise scope.dialect.lacks("an INSERT of no columns")
        refs = nodes.fields_of(rel.input)
        rows = construct.project(rel.input, [refs[i] for i in given]) if rel.omitted else rel.input
        opening = f"INSERT INTO {table} ({', '.join(quoted(names[i]) for i in given)})\n"
        return opening, scope.text(scope.write(rows), [None] * len(given))
    select = scope.write(rel.input)
    is_direct = (select.source or "").startswith(table) and not (select.joins or select.depth)
    keeps_rows = select.columns[: len(names)] == select.star and _only_picks(rel.input, rel)
    if rel.operation == "MERGE" or not (is_direct and keeps_rows) or scope.ctes:
        raise scope.dialect.lacks(f"this {rel.operation}")
    lines = [f"{'UPDATE' if rel.operation == 'UPDATE' else 'DELETE FROM'} {select.source}"]
    if rel.operation == "UPDATE":
        if len(rel.columns) > 1:
            scope.dialect.require("an UPDATE of several columns")
        values = zip(rel.columns, select.columns[len(names) :], strict=True)
        lines.append(listing("SET", [f"{quoted(names[i])} = {new.text}" for i, new in values]))
    return "", "\n".join([*lines, *([conditions("WHERE", select.where)] if select.where else [])])


def _only_picks(rel: RelNode, write: TableModify) -> bool:
    while isinstance(rel, nodes.Project | nodes.Filter | nodes.Calc) and not rel.flags & WINDOW:
        rel = rel.input
    return isinstance(rel, nodes.TableScan) and rel.table == write.table
