"""The connection on which steps are tried: it has a plan's tables and functions, and no rows."""

from __future__ import annotations

from collections.abc import Sequence

from planner.nodes import RelNode, TableScan
from planner.tables import Table, TableDescription
from relbuilder.catalog import Namespace
from relbuilder.connection import Connection
from rex.functions.table import Function
from rex.nodes import RexAggregate, RexCall, RexNode, RexOver
from rex.types import RelDataType


class _Described(Table):
    def __init__(self, description: TableDescription) -> None:
        self._description = description

    @property
    def row_type(self) -> RelDataType:
        return self._description.row_type

    @property
    def keys(self) -> tuple[tuple[int, ...], ...]:
        return self._description.keys


def connection_for(operators: Sequence[RelNode]) -> Connection:
    db = Connection()
    for rel in operators:
        if isinstance(rel, TableScan) and not rel.table.is_transient:
            *path, name = rel.table.name
            schema = db.catalog.root
            for part in path:
                schema = schema.schemas.setdefault(part, Namespace((*schema.path, part)))
            schema.tables[name] = _Described(rel.table)
        for expr in (x for whole in rel.expressions for x in whole.walk()):
            if (function := _function_of(expr)) and not function.is_built_in:
                db.catalog.root.functions[function.name] = function
    return db


def _function_of(expr: RexNode) -> Function | None:
    match expr:
        case RexCall(op):
            return op
        case RexAggregate(function) | RexOver(RexAggregate(function)):
            return function
    return None
