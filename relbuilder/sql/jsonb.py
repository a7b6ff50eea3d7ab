"""JSON is text to us, so a plan in the postgres dialect must not compare what would be JSONB."""

from __future__ import annotations

from collections.abc import Iterator

from planner.metadata.origins import Source, sources
from planner.nodes import Aggregate, Project, RelNode, SetOp, Sort, TableScan, Union, plan_of
from relbuilder.adapters.memory import MemoryTable
from relbuilder.catalog import Catalog
from rex.errors import NotSupportedError, ProgrammingError
from rex.functions.comparison import COMPARISONS
from rex.nodes import RexAggregate, RexCall, RexInputRef, RexNode, RexOver, RexSubQuery
from rex.traversal import postorder

_COMPARING = {*COMPARISONS, "IS DISTINCT FROM", "IS NOT DISTINCT FROM", "SEARCH", "NULLIF", "||"}


def refusal() -> NotSupportedError:
    return NotSupportedError(
        "comparing JSON, or joining it with ||, is not supported", "take its members out with ->>"
    )


def check_not_compared(plan: RelNode, catalog: Catalog) -> None:
    """Grouping and sorting compare too."""
    compared = [x for rel in plan.walk(sub_queries=True) for x in _compared(rel)]
    for rel, field, _ in postorder(compared, _copied_from):
        if isinstance(rel, Project) and _is_member(rel.exprs[field]):
            raise refusal()
        if isinstance(rel, TableScan) and _is_jsonb(rel, field, catalog):
            raise refusal()


def _copied_from(at: Source) -> list[Source]:
    return [x for x in sources(at.rel, at.field) if not x.is_derived]


def _is_member(expr: RexNode) -> bool:
    return isinstance(expr, RexCall) and "->" in expr.op.called


def _is_jsonb(scan: TableScan, field: int, catalog: Catalog) -> bool:
    try:
        table = catalog.table(scan.table)
    except ProgrammingError:  # It is a recursion's, or has changed since a view was planned.
        return False
    return isinstance(table, MemoryTable) and field in table.jsonb


def _compared(rel: RelNode) -> Iterator[Source]:
    match rel:
        case Aggregate(input, keys):
            yield from (Source(input, key) for key in keys)
        case Sort(input, order):
            yield from (Source(input, key.index) for key in order)
        case SetOp() if not (isinstance(rel, Union) and rel.all):
            yield from (Source(rel, field) for field in range(rel.width))
    fields = [Source(input, field) for input in rel.inputs for field in range(input.width)]
    for part in (x for expr in rel.expressions for x in expr.walk()):
        if isinstance(part, RexSubQuery):
            yield from (Source(plan_of(part), field) for field in range(len(part.operands)))
        yield from (fields[x.index] for x in _operands(part) if isinstance(x, RexInputRef))


def _operands(expr: RexNode) -> tuple[RexNode, ...]:
    """Those that it compares."""
    match expr:
        case RexCall(op) if op.name in _COMPARING:
            return expr.operands
        case RexSubQuery():
            return expr.operands
        case RexAggregate(distinct=True):
            return expr.arguments
        case RexOver():
            return (*expr.partition, *(key.expr for key in expr.order))
    return ()
