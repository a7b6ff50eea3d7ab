"""JSON is text to us, so a plan must not compare what is JSONB, or would be in PostgreSQL."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

from planner.metadata.origins import Source, sources
from planner.nodes import Aggregate, Project, RelNode, SetOp, Sort, TableScan, Union, plan_of
from planner.tables import TableDescription
from relbuilder.catalog import Catalog
from rex.errors import NotSupportedError, ProgrammingError
from rex.functions.comparison import COMPARISONS
from rex.nodes import RexAggregate, RexCall, RexInputRef, RexNode, RexOver, RexSubQuery
from rex.traversal import postorder

_COMPARING = frozenset(
    {*COMPARISONS, "IS DISTINCT FROM", "IS NOT DISTINCT FROM", "SEARCH", "NULLIF"}
    | {"GREATEST", "LEAST"}
)


def refusal() -> NotSupportedError:
    return NotSupportedError(
        "comparing JSON, or joining it with ||, is not supported", "take its members out with ->>"
    )


def check_not_compared(plan: RelNode, catalog: Catalog) -> None:
    """For the postgres dialect, in which `->` gives JSONB, and `||` merges it."""
    for rel, field, _ in _ever_compared(plan, _COMPARING | {"||"}):
        if isinstance(rel, Project) and _is_member(rel.exprs[field]):
            raise refusal()
        if isinstance(rel, TableScan) and field in _jsonb_of(rel, catalog):
            raise refusal()


def check_columns_not_compared(
    plan: RelNode, columns: Mapping[TableDescription, Container[int]]
) -> None:
    """For the JSONB columns of a real PostgreSQL, through whichever door the plan came."""
    for rel, field, _ in _ever_compared(plan, _COMPARING):
        if isinstance(rel, TableScan) and field in columns.get(rel.table, ()):
            raise NotSupportedError(
                f'column "{rel.row_type.names[field]}" of table "{rel.table.name[-1]}" is JSONB, '
                "which cannot be compared, sorted or grouped",
                "take its members out with JSON_VALUE, or TRIM it to use its text",
            )


def _ever_compared(plan: RelNode, operators: Container[str]) -> Sequence[Source]:
    """The fields that are compared, grouped or sorted, and those of which they are copies."""
    compared = [x for rel in plan.walk(sub_queries=True) for x in _compared(rel, operators)]
    return postorder(compared, _copied_from)


def _copied_from(at: Source) -> list[Source]:
    if isinstance(at.rel, Project):
        return [Source(at.rel.input, field) for field in _given([at.rel.exprs[at.field]])]
    return [x for x in sources(at.rel, at.field) if not x.is_derived]


def _given(exprs: Sequence[RexNode]) -> list[int]:
    """The fields whose values they may give unchanged."""
    return [x.index for x in postorder(exprs, _choices) if isinstance(x, RexInputRef)]


def _choices(expr: RexNode) -> Sequence[RexNode]:
    match expr:
        case RexCall(op, operands) if op.name == "CASE":
            return (*operands[1::2], operands[-1])
        case RexCall(op, operands) if op.name == "COALESCE":
            return operands
        case RexCall(op, (value,)) if op.name == "CAST" and value.type.is_like(expr.type):
            return (value,)
    return ()


def _is_member(expr: RexNode) -> bool:
    return isinstance(expr, RexCall) and "->" in expr.op.called


def _jsonb_of(scan: TableScan, catalog: Catalog) -> Container[int]:
    try:
        return getattr(catalog.table(scan.table), "jsonb", ())
    except ProgrammingError:  # It is a recursion's, or has changed since a view was planned.
        return ()


def _compared(rel: RelNode, operators: Container[str]) -> Iterator[Source]:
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
        yield from (fields[field] for field in _given(_operands(part, operators)))


def _operands(expr: RexNode, operators: Container[str]) -> tuple[RexNode, ...]:
    """Those that it compares."""
    match expr:
        case RexCall(op) if op.name in operators:
            return expr.operands
        case RexSubQuery():
            return expr.operands
        case RexAggregate():
            compares = expr.distinct or expr.function.name in ("MIN", "MAX")
            return (*(expr.arguments if compares else ()), *(key.expr for key in expr.order))
        case RexOver():
            keys = (key.expr for key in expr.order)
            return (*_operands(expr.call, operators), *expr.partition, *keys)
    return ()
