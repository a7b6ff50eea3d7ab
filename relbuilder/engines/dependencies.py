"""What an operator takes from around it: fields of its inputs, and variables set above it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from planner import nodes
from planner.metadata.facts import fact
from planner.nodes import RelNode
from planner.nodes.joins import keeps_right
from planner.tables import TableDescription
from rex.fields import field_set, fields_used, first_fields, ordinals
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


def needed_fields(operators: Sequence[RelNode]) -> dict[RelNode, int]:
    """The fields of each operator that something reads. Inputs come first, and the root last."""
    needed = dict.fromkeys(operators, 0)
    needed[operators[-1]] = first_fields(operators[-1].width)
    for rel in reversed(operators):
        for input, read in zip(rel.inputs, _reads(rel, needed[rel]), strict=True):
            needed[input] = needed.get(input, 0) | read
    return needed


def _reads(rel: RelNode, needed: int) -> list[int]:
    """The fields of each input that it takes to give the `needed` ones."""
    match rel:
        case nodes.Calc(_, exprs, _, condition):
            return [fields_used([exprs[field] for field in ordinals(needed)]) | condition.refs]
        case nodes.Project(_, exprs):
            return [fields_used([exprs[field] for field in ordinals(needed)])]
        case nodes.Filter(_, condition):
            return [needed | condition.refs]
        case nodes.Join() | nodes.AsofJoin() | nodes.Correlate():
            left = first_fields(rel.left.width)
            read = needed if keeps_right(rel.kind) else needed & left
            read |= fields_used(rel.expressions)
            if isinstance(rel, nodes.Correlate):
                read |= field_set(rel.required)
            return [read & left, read >> rel.left.width]
        case nodes.Aggregate(_, keys, calls):
            return [field_set(keys) | fields_used(calls[i] for i in ordinals(needed >> len(keys)))]
        case nodes.Sort(_, order):
            return [needed | field_set(key.index for key in order)]
        case nodes.Sample() | nodes.TableSpool() | nodes.Union(all=True):
            return [needed] * len(rel.inputs)
    return [first_fields(input.width) for input in rel.inputs]
