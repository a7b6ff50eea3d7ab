"""Spark's part of a plan, as one query over temporary views and functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterator, Sequence

from planner import nodes
from planner.nodes import RelNode, fields_of
from planner.volcano import Converter
from relbuilder.engines.dependencies import free_variables
from relbuilder.engines.gaps import rows_meant
from relbuilder.engines.operators import own_inputs
from relbuilder.engines.spark.dialect import SPARK
from relbuilder.engines.spark.lowering import Lowering, scan_of
from relbuilder.engines.spark.values import with_a_column
from relbuilder.engines.spark.workers import WorkerFunction
from relbuilder.logical_plans import logical_class, logical_plan
from relbuilder.sql_writer import can_write, to_sql
from relbuilder.sql_writer.names import Names
from rex import evaluate, types
from rex.compiler import new_context
from rex.errors import Error
from rex.fields import rewriter, with_parameters
from rex.literals import literal
from rex.nodes import (
    DYNAMIC,
    SUB_QUERY,
    TRUE,
    VOLATILE,
    RexCall,
    RexDynamicParam,
    RexLiteral,
    RexNode,
)
from rex.traversal import postorder
from rex.values import Context


def names(prefix: str) -> Iterator[str]:
    return (f"{prefix}{number}" for number in itertools.count(1))


def can_run(rel: RelNode) -> bool:
    """Whether Spark, with Python on its workers, gives a logical operator our meaning."""
    if _is_given(rel) or any(x.flags & SUB_QUERY for x in rel.expressions):
        return False
    if free_variables(rel):
        return True  # It runs where its Correlate does, which decides.
    lowered = Lowering(names("python")).lowered(_at_this_time(rel, new_context()))
    if lowered is None:
        return False
    operators = postorder([lowered], lambda x: [i for i in x.inputs if i not in rel.inputs])
    return all(can_write(x, SPARK) for x in operators)


def _is_given(rel: RelNode) -> bool:
    """Constants and parameters are here already. An INSERT of them should not wait for Spark."""
    if isinstance(rel, nodes.Project) and isinstance(rel.input, nodes.Values):
        parts = (part for expr in rel.exprs for part in expr.walk(DYNAMIC))
        return not free_variables(rel) and any(isinstance(x, RexDynamicParam) for x in parts)
    return isinstance(rel, nodes.Values)


def _written_inputs(rel: RelNode) -> Sequence[RelNode]:
    """The right input of a Correlate goes to the workers whole."""
    return [rel.left] if isinstance(rel, nodes.Correlate) else own_inputs(rel)


def _at_this_time(rel: RelNode, context: Context) -> RelNode:
    """With a constant for each call that reads the clock: Spark has another, in another zone."""

    def value(expr: RexNode) -> RexNode | None:
        if not isinstance(expr, RexCall) or not expr.op.flags & DYNAMIC:
            return None if expr.flags & DYNAMIC else expr
        is_constant = all(isinstance(x, RexLiteral) for x in expr.operands)
        if is_constant and expr.op.is_built_in and not expr.flags & VOLATILE:
            try:
                return RexLiteral(evaluate(expr, (), context), expr.type)
            except Error:
                return expr
        return None

    return rel.map_expressions(rewriter(value))


class Script:
    """Without a context, the query is for reading, and has a `?` for each parameter."""

    def __init__(
        self,
        plan: RelNode,
        view_of: Callable[[RelNode], str],
        fresh_names: Iterator[str],
        context: Context | None = None,
        to_broadcast: Container[RelNode] = (),
    ) -> None:
        self._context, lowering = context, Lowering(fresh_names)
        done: dict[RelNode, RelNode] = {}
        hinted = []
        for rel in postorder([plan], _written_inputs):
            if isinstance(rel, Converter | nodes.TableScan):
                done[rel] = _read(view_of(rel), rel.row_type)
            else:
                logical = logical_class(rel)(*rel.field_values())
                inputs = [done[x] for x in _written_inputs(rel)]
                inputs += map(logical_plan, rel.inputs[len(inputs) :])
                lowered = lowering.lowered(self._bound(logical).with_inputs(inputs))
                if lowered is None:
                    raise SPARK.lacks(rel.name)
                done[rel] = lowered
            if rel in to_broadcast:
                name, query = next(fresh_names), _query(done[rel])
                hinted.append(f"{name} AS (SELECT /*+ BROADCAST */ * FROM ({query}))")
                done[rel] = _read(name, rel.row_type)
        self.sql = _query(done[plan])
        if hinted:
            rest = self.sql.replace("WITH", ",", 1) if self.sql.startswith("WITH") else self.sql
            self.sql = f"WITH {', '.join(hinted)}\n{rest}"
        self.functions: list[WorkerFunction] = lowering.functions

    def _bound(self, rel: RelNode) -> RelNode:
        if (context := self._context) is None:
            return _at_this_time(rel, new_context())
        if isinstance(rel, nodes.Sort):
            return rel.map_expressions(lambda x: literal(rows_meant(x, context)))
        bound = rel.map_expressions(lambda expr: with_parameters(expr, context.parameters))
        return _at_this_time(bound, context)


def as_view(row_type: types.RelDataType) -> types.RelDataType:
    """With at least one column, and with names that Spark takes and tells apart."""
    if not row_type.types:
        return with_a_column(row_type)
    return types.row_of(Names(SPARK).inner(row_type.names), row_type.types)


def _query(plan: RelNode) -> str:
    columns = as_view(plan.row_type).names
    return to_sql(nodes.Project(plan, fields_of(plan) or (TRUE,), columns), SPARK)


def _read(view: str, row_type: types.RelDataType) -> RelNode:
    scan = scan_of(view, as_view(row_type))
    return scan if row_type.types else nodes.Project(scan, (), ())
