"""What an operator takes from around it: variables set above it, and the order of its rows."""

from __future__ import annotations

from collections.abc import Iterable

from planner import nodes
from planner.metadata.facts import fact
from planner.nodes import RelNode
from planner.tables import TableDescription
from rex.nodes import CORRELATED, RECURSIVE, RexCorrelVariable, RexNode

#: Correlation variables and working tables, by the names that generated code gives them.
Variables = frozenset[str]


def working_table(table: TableDescription) -> str:
    return f"work_{ascii(table.name).encode().hex()}"


def variables_in(exprs: Iterable[RexNode]) -> Variables:
    parts = (part for expr in exprs for part in expr.walk(CORRELATED))
    return frozenset(f"cor{part.id}" for part in parts if isinstance(part, RexCorrelVariable))


def bound_by(rel: RelNode) -> Variables:
    """The variable that an operator sets for its last input, if there is one."""
    match rel:
        case nodes.Correlate(variable=variable):
            return frozenset([f"cor{variable}"])
        case nodes.RepeatUnion(nodes.TableSpool(_, table)):
            return frozenset([working_table(table)])
    return frozenset()


def free_variables(rel: RelNode) -> Variables:
    """The variables that a plan reads and does not set."""
    return _free_variables(rel) if rel.flags & (CORRELATED | RECURSIVE) else frozenset()


@fact
def _free_variables(rel: RelNode) -> Variables:
    if isinstance(rel, nodes.TableScan) and rel.table.is_transient:
        return frozenset([working_table(rel.table)])
    below = list(map(free_variables, rel.inputs))
    return variables_in(rel.expressions).union(
        *below[:-1], *(x - bound_by(rel) for x in below[-1:])
    )


def is_tied(rel: RelNode) -> bool:
    """Whether it must run in the engine of its reader, because they share a variable."""
    return isinstance(rel, nodes.TableSpool) or bool(free_variables(rel))


def passes_order(rel: RelNode) -> bool:
    is_limit = isinstance(rel, nodes.Sort) and not rel.order
    return is_limit or isinstance(rel, nodes.Project | nodes.Filter | nodes.Calc)


@fact
def is_ordered(rel: RelNode) -> bool:
    """Whether the order of its rows matters, even if their fields do not show it.

    A recursion counts too: it may have no end, and only a LIMIT in its engine can stop it.
    """
    if passes_order(rel):
        return is_ordered(rel.inputs[0])
    if isinstance(rel, nodes.Sort | nodes.SortExchange):
        return bool(rel.order)
    return isinstance(rel, nodes.RepeatUnion)
