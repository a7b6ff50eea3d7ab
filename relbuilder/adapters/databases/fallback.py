"""Running a query whose parameters or inputs turn out to have a value that the database lacks.

PostgreSQL has no text with the character NUL, for one, and MySQL no infinity. Or there may be
more keys than fit in a query, or a sum of floats may overflow, which is an error there.
"""

from __future__ import annotations

from collections.abc import Mapping

from planner import construct
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode, Sort
from relbuilder.adapters.databases.database import Rows
from relbuilder.adapters.databases.query import Query
from relbuilder.engines.execution import Result, Run
from relbuilder.engines.executor import Executor
from relbuilder.engines.operators import own_inputs
from relbuilder.logical_plans import logical_class
from rex import evaluate, types
from rex.errors import Error, NotSupportedError
from rex.fields import rewriter
from rex.nodes import DYNAMIC, RexAggregate, RexLiteral, RexNode
from rex.traversal import postorder


def is_remedy(query: Query, error: Error) -> bool:
    """Whether to run it here could give rows in place of that error."""
    if isinstance(error, NotSupportedError):
        return query.has_values
    exprs = (x for rel in postorder([query.plan], own_inputs) for x in rel.expressions)
    totals = (x for expr in exprs for x in expr.walk() if isinstance(x, RexAggregate))
    return "out of range" in str(error) and any(x.type.name in types.APPROXIMATE for x in totals)


def run_with_constants(plan: RelNode, inputs: Mapping[RelNode, Rows], run: Run) -> Result:
    """With the values in the plan, the database refuses just the operators that have them."""

    def constant(expr: RexNode) -> RexNode | None:
        if not expr.flags & DYNAMIC:
            return expr
        return None if expr.refs else RexLiteral(evaluate(expr, (), run.context), expr.type)

    done: dict[RelNode, RelNode] = {}
    for rel in postorder([plan], own_inputs):
        if rel in inputs:
            cells = (list(map(RexLiteral, row, rel.row_type.types)) for row in inputs[rel])
            done[rel] = construct.values(rel.row_type, cells)
            continue
        own = logical_class(rel)(*rel.field_values()).with_inputs([done[x] for x in rel.inputs])
        done[rel] = own if isinstance(own, Sort) else own.map_expressions(rewriter(constant))
    executor = Executor("python", run.find_table)
    mq = MetadataQuery(lambda table: run.find_table(table).statistics())
    return executor.prepare(executor.physical(done[plan], mq))(run)
