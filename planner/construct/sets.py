"""Constructors of set operations and of recursion."""

from __future__ import annotations

from collections.abc import Sequence

from planner.construct import rows
from planner.construct.settings import STANDARD, Settings
from planner.metadata.keys import is_unique
from planner.nodes import RelNode, RepeatUnion, SetOp, TableScan, TableSpool, Union, Values
from planner.nodes.sets import united_type
from planner.tables import TableDescription
from rex import types
from rex.errors import ProgrammingError
from rex.fields import first_fields
from rex.literals import literal
from rex.nodes import RECURSIVE, RexLiteral
from rex.types import RelDataType


def set_operation(
    kind: type[SetOp], inputs: Sequence[RelNode], all: bool, settings: Settings = STANDARD
) -> RelNode:
    """Union, Intersect or Minus. One input adds no node, and a union of Values is Values."""
    if len(inputs) == 1:
        return inputs[0]
    constants = [input for input in inputs if isinstance(input, Values)]
    if kind is Union and settings.simplify_values and 0 < len(constants) == len(inputs):
        row_type = united_type([input.row_type for input in inputs], settings.system)
        cells = [row for input in constants for row in input.rows]
        if not settings.system.pads:
            cells = [tuple(map(_unpadded, row)) for row in cells]
        merged = rows.values(row_type, cells)
        if all or is_unique(merged, first_fields(merged.width)):
            return merged
    return kind(tuple(inputs), all)


def _unpadded(cell: RexLiteral) -> RexLiteral:
    is_padded = cell.type.name == "CHAR" and (cell.value or "").endswith(" ")
    return literal(cell.value.rstrip(" ")) if is_padded else cell


def roomy(type: RelDataType) -> RelDataType:
    """The type with room for what later rounds of a recursion may put in it."""
    if type.family == "STRING":
        type = types.VARCHAR
    elif type.name == "DECIMAL":
        type = types.decimal(types.MAX_PRECISION, type.fraction_digits)
    elif type.types:
        type = type.replace(types=[roomy(part) for part in type.types])
    return type.with_nullable(True)


def transient_scan(name: str, row_type: RelDataType) -> TableScan:
    return TableScan(TableDescription((name,), row_type, (), True))


def repeat_union(
    seed: RelNode, step: RelNode, name: str, all: bool, limit: int = -1
) -> RepeatUnion:
    """Recursion. The working table has the type with which `step` scans it."""
    scans = step.walk(sub_queries=True) if step.flags & RECURSIVE else []
    tables = {
        scan.table
        for scan in scans
        if isinstance(scan, TableScan) and scan.table.is_transient and scan.table.name == (name,)
    }
    table = tables.pop() if tables else transient_scan(name, seed.row_type).table
    if tables:
        raise ProgrammingError(f'the working table "{name}" is scanned with different types')
    united_type([table.row_type, seed.row_type, step.row_type])
    return RepeatUnion(TableSpool(seed, table), TableSpool(step, table), all, limit)
