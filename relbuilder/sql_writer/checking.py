"""Whether one operator can be written, found out by writing it over stand-ins for its inputs."""

from __future__ import annotations

from planner import nodes
from planner.nodes import RelNode
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.fragments import Sql
from relbuilder.sql_writer.names import Names
from relbuilder.sql_writer.scope import Outside, Scope
from relbuilder.sql_writer.select import Select
from relbuilder.sql_writer.writer import write_operator
from rex.errors import NotSupportedError
from rex.nodes import CORRELATED, SUB_QUERY, RexCorrelVariable, RexNode

_ANYTHING = Sql("x")


class _StandIn(Outside):
    def relation(self, rel: RelNode) -> None:
        return None

    def parameter(self, expr: RexNode) -> Sql:
        return _ANYTHING

    def row_count(self, expr: RexNode) -> Sql:
        if expr.flags & (CORRELATED | SUB_QUERY):
            raise NotSupportedError("OFFSET and FETCH must be known before any row is read")
        return _ANYTHING


def can_write(rel: RelNode, dialect: Dialect) -> bool:
    """Whether the dialect has the types and the meaning of this operator, whatever its inputs."""

    def stand_in(_: Scope | None, input: RelNode) -> Select:
        return Select(_ANYTHING.text, (_ANYTHING,) * input.width)

    variables = {
        part.id: (_ANYTHING,) * len(part.type.types)
        for expr in rel.expressions
        for part in expr.walk(CORRELATED)
        if isinstance(part, RexCorrelVariable)
    }
    try:
        for row_type in {each.row_type for each in (rel, *rel.inputs)}:
            for type in set(row_type.types):
                dialect.type_name(type)
        if not isinstance(rel, nodes.TableScan | nodes.Values):
            inputs = [stand_in(None, input) for input in rel.inputs]
            scope = Scope(dialect, _StandIn(), Names(dialect), stand_in, variables)
            write_operator(scope, rel, inputs)
    except NotSupportedError:
        return False
    return True
