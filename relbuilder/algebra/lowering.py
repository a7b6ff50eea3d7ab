"""A plan in just the operators that the notation has."""

from __future__ import annotations

from planner import construct, nodes
from planner.construct import Settings
from planner.construct.sources import function_scan
from planner.nodes import RelNode, fields_of
from planner.nodes.sessions import Sessions
from planner.passes.sub_queries import remove_sub_queries
from planner.passes.windows import windows_as_projects
from planner.sharing import Shared
from relbuilder.algebra.tables import table_text
from relbuilder.logical_plans import logical_plan
from rex.calls import call
from rex.fields import substitute
from rex.functions.row_patterns import DESCRIPTOR
from rex.nodes import FALSE, RexInputRef, RexLiteral
from rex.type_system import DEFAULT


def lowered(plan: RelNode) -> RelNode:
    """With no engines, and with joins in the place of sub-queries."""
    plain = windows_as_projects(logical_plan(plan).transform(_lowered))
    return remove_sub_queries(plain).transform(_lowered)


def _lowered(rel: RelNode) -> RelNode:
    match rel:
        case Shared(input) | nodes.Exchange(input):
            return input
        case nodes.Project(nodes.Project(input, picked), exprs, names, None):
            if all(isinstance(x, RexInputRef) for x in picked):
                return nodes.Project(input, tuple(substitute(x, picked) for x in exprs), names)
        case Sessions(input, time, keys, gap):
            listed = [[fields_of(input)[i] for i in each] for each in ([time], keys) if each]
            operands = [*(call(DESCRIPTOR, *each) for each in listed), gap]
            return function_scan("SESSION", operands, [input], DEFAULT)
        case nodes.Values(type, rows) if not type.names:
            return nodes.Project(
                construct.values(construct.ONE_ROW.type, construct.ONE_ROW.rows * len(rows)), (), ()
            )
        case nodes.Values(type, rows) if table_text(rel, type.names) is None:
            typical = [[RexLiteral(None, x.with_nullable(True)) for x in type.types]]
            each = [nodes.Project(construct.ONE_ROW, tuple(x), type.names) for x in rows or typical]
            united = construct.set_operation(nodes.Union, each, True, Settings())
            return united if rows else nodes.Filter(united, FALSE)
    return rel
