"""The textbook's operators that pair columns by name. They are made of the ordinary ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner.construct import aggregates, joins, rows, sets
from planner.construct.settings import STANDARD, Settings
from planner.nodes import Join, JoinKind, Minus, Project, RelNode, fields_of
from planner.nodes.joins import keeps_right
from rex.calls import call
from rex.errors import ProgrammingError
from rex.nodes import RexInputRef, RexNode

#: A field of the left input and a field of the right, each counted from 0.
Pairs = Sequence[tuple[int, int]]


def same_names(left: RelNode, right: RelNode) -> Pairs:
    rights = {name: field for field, name in enumerate(right.row_type.names)}
    return [(i, rights[name]) for i, name in enumerate(left.row_type.names) if name in rights]


def natural_join(
    left: RelNode,
    right: RelNode,
    kind: JoinKind = "inner",
    pairs: Pairs | None = None,
    settings: Settings = STANDARD,
) -> RelNode:
    """A join that equates each pair, and gives it once, in the place of its left field."""
    pairs = same_names(left, right) if pairs is None else pairs
    lefts, rights = joins.join_fields(left, right)
    terms = [call("=", lefts[a], rights[b], system=settings.system) for a, b in pairs]
    joined = joins.join(left, right, kind, terms, None, settings)
    if not keeps_right(kind):
        return joined
    fields = fields_of(joined)
    kept: dict[int, RexNode] = dict(enumerate(fields))
    for a, b in pairs:
        other = kept.pop(left.width + b)
        if kind == "right":
            kept[a] = other
        elif kind == "full":
            kept[a] = call("COALESCE", fields[a], other, system=settings.system)
    names = left.row_type.names + right.row_type.names
    return rows.project(joined, list(kept.values()), [names[i] for i in kept], None, settings)


def divide(
    left: RelNode, right: RelNode, pairs: Pairs | None = None, settings: Settings = STANDARD
) -> RelNode:
    """The values of the left's unpaired fields that occur with every row of the right.

    With A for those fields, R ÷ S is πA(R) − πA((πA(R) × S) − R). So NULL matches NULL.
    """
    partners = {b: a for a, b in (same_names(left, right) if pairs is None else pairs)}
    for field, name in enumerate(right.row_type.names):
        if field not in partners:
            hint = "project the divisor to columns that both have, or rename it"
            raise ProgrammingError(
                f'the divisor has a column "{name}" that the dividend lacks', hint
            )
    others = [field for field in range(left.width) if field not in partners.values()]
    if not others:
        hint = "the dividend needs a column that the divisor lacks"
        raise ProgrammingError("this division would leave no columns", hint)

    def minus(a: RelNode, b: RelNode) -> RelNode:
        return sets.set_operation(Minus, [a, b], False, settings)

    candidates = aggregates.distinct(rows.select(left, others, settings), settings)
    wanted = joins.join(candidates, right, "inner", (), None, settings)
    found = rows.select(left, [*others, *map(partners.__getitem__, range(right.width))], settings)
    return minus(candidates, rows.select(minus(wanted, found), range(len(others)), settings))


class Division(NamedTuple):
    left: RelNode
    right: RelNode
    pairs: Pairs


def as_division(rel: RelNode) -> Division | None:
    """The arguments for which `divide` gives this very node, if there are any."""
    match rel:
        case Minus((candidates, Project(Minus((Join(_, right, kind="inner"), found))))):
            settings = Settings(unnamed=getattr(candidates, "unnamed", STANDARD.unnamed))
        case _:
            return None
    if not 0 < rel.width == found.width - right.width < found.width:
        return None
    dividends = [(found, list(range(found.width)))]
    if isinstance(found, Project):
        places = [x.index if isinstance(x, RexInputRef) else -1 for x in found.exprs]
        if sorted(places) == list(range(found.input.width)):
            dividends.insert(0, (found.input, places))
    for left, places in dividends:
        division = Division(left, right, [(a, b) for b, a in enumerate(places[rel.width :])])
        if divide(*division, settings) is rel:
            return division
    return None


def operands_of(rel: RelNode) -> Sequence[RelNode]:
    """Its inputs; but for a division, the two that were divided."""
    division = as_division(rel)
    return (division.left, division.right) if division else rel.inputs
