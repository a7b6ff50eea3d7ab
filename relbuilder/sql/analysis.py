"""ANALYZE, which reads tables to learn their statistics."""

from __future__ import annotations

from sqlglot import exp

from planner import construct
from planner.nodes import TableScan, fields_of
from planner.tables import ColumnStatistics, Statistics
from relbuilder.catalog import Catalog, Path
from relbuilder.sql.scope import Scope
from relbuilder.sql.table_definition import RowsOf
from rex import types
from rex.calls import aggregate_call
from rex.errors import ProgrammingError


def analyze(node: exp.Analyze, scope: Scope, rows_of: RowsOf) -> None:
    scope.source.only(node, "this", "tables", "kind")
    catalog = scope.env.catalog
    named = node.args.get("tables") or filter(None, [node.this])
    for path in [tuple(scope.source.path(name)) for name in named] or catalog.table_names():
        catalog.set_statistics(path, _measured(path, catalog, rows_of))


def _measured(path: Path, catalog: Catalog, rows_of: RowsOf) -> Statistics:
    name, scan = catalog.scan(path)
    if not isinstance(scan, TableScan) or scan.table.name != name:
        raise ProgrammingError(f'"{name[-1]}" is a view', "analyze the tables that it reads")
    columns = [ref for ref in fields_of(scan) if ref.type.name not in types.NESTED]
    calls = [aggregate_call("COUNT")]
    for ref in columns:
        calls += [aggregate_call(function, ref) for function in ("COUNT", "MIN", "MAX")]
        calls.append(aggregate_call("COUNT", ref, distinct=True))
    ((rows, *found),) = rows_of(construct.aggregate(scan, (), calls))
    each = zip(columns, *(found[start::4] for start in range(4)), strict=True)
    return Statistics(
        rows,
        {
            ref.index: ColumnStatistics(distinct, 1 - present / rows if rows else 0, low, high)
            for ref, present, low, high, distinct in each
        },
    )
