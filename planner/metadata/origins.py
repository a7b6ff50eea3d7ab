"""Where a column comes from."""

from __future__ import annotations

from typing import NamedTuple

from planner.nodes import (
    Aggregate,
    AsofJoin,
    Calc,
    Correlate,
    Exchange,
    Filter,
    Join,
    Project,
    RelNode,
    Sample,
    SetOp,
    Sort,
    TableScan,
)
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.sharing import Converter, Shared
from planner.tables import TableDescription
from rex.fields import ordinals
from rex.nodes import RexInputRef, RexNode
from rex.traversal import postorder


class Source(NamedTuple):
    """A field of an operator."""

    rel: RelNode
    field: int
    #: Values are computed from this field, and are not just copied.
    is_derived: bool = False


class Origin(NamedTuple):
    """A column of a table."""

    table: TableDescription
    column: int
    is_derived: bool


def sources(rel: RelNode, field: int) -> list[Source]:
    """The fields of its inputs from which an operator makes one of its own."""
    if not rel.inputs:
        return []
    match rel:
        case Project(source, exprs) | Calc(source, exprs):
            return _read_by(exprs[field], source)
        case Join(left, right) | Correlate(left, right) | AsofJoin(left, right):
            if field < left.width:
                return [Source(left, field)]
            return [Source(right, field - left.width)] if keeps_right(rel.kind) else []
        case Filter() | Sort() | Sample() | Exchange() | Shared() | Converter():
            return [Source(rel.input, field)]
        case Aggregate(source, keys, calls):
            if field < len(keys):
                return [Source(source, keys[field])]
            return _read_by(calls[field - len(keys)], source)
        case SetOp(operands):
            return [Source(operand, field) for operand in operands]
    return []


def is_padded(rel: RelNode, field: int) -> bool:
    """Whether `rel` is an outer join that makes this field NULL in a row with no match."""
    if not isinstance(rel, Join):
        return False
    return pads_left(rel.kind) if field < rel.left.width else pads_right(rel.kind)


def _read_by(expr: RexNode, input: RelNode) -> list[Source]:
    if isinstance(expr, RexInputRef):
        return [Source(input, expr.index)]
    return [Source(input, field, True) for field in ordinals(expr.refs)]


def column_origins(rel: RelNode, field: int) -> list[Origin]:
    """The columns of tables from which a field's values are copied or computed."""

    def below(at: Source) -> list[Source]:
        found = sources(at.rel, at.field)
        return [each._replace(is_derived=each.is_derived or at.is_derived) for each in found]

    reached = postorder([Source(rel, field)], below)
    return [
        Origin(x.rel.table, x.field, x.is_derived) for x in reached if isinstance(x.rel, TableScan)
    ]
