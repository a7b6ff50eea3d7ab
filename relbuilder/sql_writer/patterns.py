"""The items of FROM that only our own dialect has: row patterns, time windows and snapshots."""

from __future__ import annotations

from collections.abc import Sequence

from planner.nodes import Match, RelNode, Snapshot, TableFunctionScan, TableScan
from relbuilder.sql_writer.fragments import Ordering, Sql
from relbuilder.sql_writer.layout import bracketed, listing
from relbuilder.sql_writer.scope import Scope
from relbuilder.sql_writer.select import Select
from rex.functions import row_patterns as ops
from rex.functions.table import constant
from rex.nodes import RexCall, RexNode

_REPEATS = {(0, -1): "*", (1, -1): "+", (0, 1): "?"}


def _item(scope: Scope, select: Select, rel: RelNode) -> tuple[str, list[Sql]]:
    """An input with no alias, and its bare columns."""
    table = scope.outside.relation(rel) if isinstance(rel, TableScan) else None
    names = rel.row_type.names if table else scope.names.inner(rel.row_type.names)
    columns = [Sql(scope.dialect.quoted(name)) for name in names]
    return table or bracketed(scope.text(select, names)), columns


def snapshot(scope: Scope, select: Select, rel: Snapshot) -> Select:
    if not isinstance(rel.input, TableScan):
        raise scope.dialect.lacks("a snapshot of more than a table")
    table, period = _item(scope, select, rel.input)[0], scope.expressions(()).value(rel.period)
    source = f"{table} FOR SYSTEM_TIME AS OF {period.text}"
    return scope.read(source, rel.row_type.names, rel.input.table.name[-1])


def called(scope: Scope, inputs: Sequence[Select], rel: TableFunctionScan) -> Select:
    call = rel.invocation
    if not isinstance(call, RexCall) or (inputs and call.op not in ops.WINDOWING.values()):
        raise scope.dialect.lacks(f"the table function {call}")
    items = [_item(scope, *pair) for pair in zip(inputs, rel.inputs, strict=True)]
    writer = scope.expressions([column for _, columns in items for column in columns])
    arguments = [text if text[0] == "(" else f"TABLE {text}" for text, _ in items]
    arguments += [writer.value(operand).text for operand in call.operands]
    source = f"TABLE({scope.dialect.function_name(call.op)}({', '.join(arguments)}))"
    return scope.read(source, scope.names.inner(rel.type.names), renames=True)


def matched(scope: Scope, select: Select, rel: Match) -> Select:
    quoted, fields = scope.dialect.quoted, rel.input.row_type.types
    source, columns = _item(scope, select, rel.input)
    value, names = scope.expressions(columns).value, scope.names.inner(rel.type.names)
    order = (
        Ordering(columns[k.index], fields[k.index], k.descending, k.nulls_first) for k in rel.order
    )
    measures = zip(rel.measures, names[len(names) - len(rel.measures) :], strict=True)
    tests = zip(rel.variables, rel.definitions, strict=True)
    skip = constant(rel.after)
    if isinstance(rel.after, RexCall):
        skip = f"{rel.after.op.name} {quoted(constant(rel.after.operands[0]))}"
    pattern = "^ " * rel.strict_start + _pattern(scope, rel.pattern) + " $" * rel.strict_end
    clauses = {
        "PARTITION BY": [columns[key].text for key in rel.partition],
        "ORDER BY": list(map(scope.dialect.ordering, order)),
        "MEASURES": [f"{value(x).text} AS {quoted(name)}" for x, name in measures],
        "ALL ROWS": [f"PER MATCH {rel.showing}".strip()] * rel.all_rows,
        "AFTER MATCH": [skip],
        "PATTERN": [f"({pattern})"],
        "WITHIN": [value(rel.interval).text] if rel.interval else [],
        "SUBSET": [f"{quoted(x)} = ({', '.join(map(quoted, parts))})" for x, parts in rel.subsets],
        "DEFINE": [f"{quoted(name)} AS {value(test).text}" for name, test in tests],
    }
    body = "\n".join(listing(word, parts) for word, parts in clauses.items() if parts)
    query = f"SELECT *\nFROM {source} MATCH_RECOGNIZE {bracketed(body)}"
    return scope.read_query(query, names, select.depth, is_whole=True)


def _pattern(scope: Scope, pattern: RexNode, is_term: bool = False) -> str:
    if not isinstance(pattern, RexCall):
        return scope.dialect.quoted(constant(pattern))
    op, operands = pattern.op, pattern.operands
    if op is ops.QUANTIFIER:
        low, high, is_reluctant = map(constant, operands[1:])
        counts = ",".join("" if count < 0 else str(count) for count in (low, high))
        repeats = _REPEATS.get((low, high), f"{{{counts}}}")
        text = _pattern(scope, operands[0], is_term=True) + repeats + "?" * is_reluctant
    elif op in ops.ANCHORS.values():
        return "^" if op is ops.ANCHORS["^"] else "$"
    elif op is ops.PERMUTE:
        return f"PERMUTE({', '.join(_pattern(scope, x) for x in operands)})"
    elif op is ops.EXCLUDE:
        return f"{{- {_pattern(scope, operands[0])} -}}"
    else:
        # Both group to the left, and a choice binds more loosely than a sequence.
        inner = [getattr(x, "op", None) for x in operands]
        grouped = [
            x in (op, ops.ALTERNATION) and (i > 0 or x is not op) for i, x in enumerate(inner)
        ]
        parts = (_pattern(scope, *pair) for pair in zip(operands, grouped, strict=True))
        text = (" | " if op is ops.ALTERNATION else " ").join(parts)
    return f"({text})" if is_term else text
