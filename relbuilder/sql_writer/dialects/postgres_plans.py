"""Other plans for those in which PostgreSQL would compute too early a call that may fail."""

from __future__ import annotations

from planner import nodes
from planner.nodes import RelNode, plan_of
from planner.volcano import Converter
from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.fences import fenced, hazards, is_bare
from rex import and_, conjuncts, evaluate, literal, types
from rex.errors import DataError
from rex.fields import rewriter
from rex.functions.logic import CASE
from rex.functions.table import NEVER, Operator
from rex.literals import null
from rex.nodes import FALLIBLE, SUB_QUERY, RexCall, RexNode, RexSubQuery

#: Always TRUE, but PostgreSQL learns so only row by row.
FOR_EACH_ROW = Operator(
    "FOR_EACH_ROW", (), lambda: True, returns=types.BOOLEAN, nulls=NEVER, fails=False
)


def adapted(plan: RelNode, dialect: Dialect) -> RelNode:
    def expression(expr: RexNode) -> RexNode | None:
        if isinstance(expr, RexSubQuery):
            inner = adapted(plan_of(expr), dialect)
            # An IN becomes a join, whose condition may move into the sub-query.
            if expr.operands and hazards(inner, dialect):
                inner = nodes.Sort(inner, (), literal(0))
            return expr.replace(plan=inner, operands=tuple(map(rewrite, expr.operands)))
        if isinstance(expr, RexCall) and _fails(expr) and not any(map(_fails, expr.operands)):
            return _unfolded(expr)
        return None if expr.flags & (FALLIBLE | SUB_QUERY) else expr

    def operator(rel: RelNode) -> RelNode:
        if isinstance(rel, Converter):
            return rel.inputs[0]
        if isinstance(rel, nodes.Calc | nodes.Window):
            project = rel.as_project()
            is_filtered = project.input is not rel.input
            rel = project.replace(input=operator(project.input)) if is_filtered else project
        if isinstance(rel, nodes.Filter | nodes.Join) and not all(map(is_bare, rel.inputs)):
            # A term that reads only an outer row would be tested once, before any row is read.
            terms = conjuncts(rel.condition)
            late = [_late(x) if not x.refs and dialect.may_fail(x) else x for x in terms]
            rel = rel if late == list(terms) else rel.replace(condition=and_(late))
        return fenced(rel.map_expressions(rewrite), dialect)

    rewrite = rewriter(expression)
    return plan.transform(operator)


def _fails(expr: RexNode) -> bool:
    """Whether it is a constant that fails. A planner computes those even where a CASE guards."""
    if expr.refs or expr.flags != FALLIBLE:
        return False
    try:
        evaluate(expr)
    except DataError:
        return True
    return False


def _unfolded(call: RexCall) -> RexNode:
    operands = list(call.operands)
    first = next(i for i, x in enumerate(operands) if x.type.name != "SYMBOL")
    operands[first] = _late(operands[first])
    return call.replace(operands=tuple(operands))


def _late(expr: RexNode) -> RexNode:
    always = RexCall(FOR_EACH_ROW, (), types.BOOLEAN)
    return RexCall(CASE, (always, expr, null(expr.type)), expr.type)
