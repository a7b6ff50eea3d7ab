"""The operators on two relations."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.nodes import JoinKind, RelNode, SetOp
from planner.nodes.joins import keeps_right
from relbuilder.algebra.operators import SETTINGS, check_scalar
from relbuilder.algebra.relations import Relation, naturally_joined, same_names
from rex.calls import call
from rex.errors import ProgrammingError
from rex.nodes import RexNode

JOINS: dict[str, JoinKind] = {
    "⋈": "inner",
    "⟕": "left",
    "⟖": "right",
    "⟗": "full",
    "⋉": "semi",
    "▷": "anti",
}


def join(
    left: Relation, right: Relation, kind: JoinKind, on: Sequence[RexNode], variable: int | None
) -> Relation:
    check_scalar(on, "a join")
    rel = construct.join(left.rel, right.rel, kind, on, variable, SETTINGS)
    return Relation(rel, left.columns + right.columns * keeps_right(kind))


def natural_join(left: Relation, right: Relation, kind: JoinKind, variable: int | None) -> Relation:
    """As in RelaX, a full join keeps the shared columns of both sides."""
    pairs = same_names(left.columns, right.columns)
    is_one_to_one = len({a for a, _ in pairs}) == len({b for _, b in pairs}) == len(pairs)
    merges = keeps_right(kind) and kind != "full"
    columns = naturally_joined(left.columns, right.columns, kind)
    if merges and is_one_to_one and variable is None:
        return Relation(construct.natural_join(left.rel, right.rel, kind, pairs, SETTINGS), columns)
    lefts, rights = construct.join_fields(left.rel, right.rel)
    joined = join(left, right, kind, [call("=", lefts[a], rights[b]) for a, b in pairs], variable)
    if not merges:
        return joined
    kept, shared = list(range(len(lefts))), {b for _, b in pairs}
    for a, b in pairs if kind == "right" else ():
        kept[a] = rights[b].index
    kept += [field.index for i, field in enumerate(rights) if i not in shared]
    return Relation(construct.select(joined.rel, kept, SETTINGS), columns)


def divide(left: Relation, right: Relation) -> Relation:
    pairs = same_names(left.columns, right.columns)
    if len({b for _, b in pairs}) < len(pairs):
        hint = "project or rename it, so that each name is there once"
        raise ProgrammingError("the dividend has two columns of a name that the divisor has", hint)
    divisor = construct.rename(right.rel, right.names, SETTINGS)
    shared = {a for a, _ in pairs}
    columns = tuple(column for i, column in enumerate(left.columns) if i not in shared)
    return Relation(construct.divide(left.rel, divisor, pairs, SETTINGS), columns)


def set_operation(kind: type[SetOp], inputs: Sequence[RelNode], bags: bool) -> RelNode:
    if len(widths := list(dict.fromkeys(rel.width for rel in inputs))) > 1:
        message = f"the two sides have {widths[0]} and {widths[1]} columns"
        raise ProgrammingError(message, "project both to the same columns")
    return construct.set_operation(kind, inputs, bags, SETTINGS)
