"""What the rest of a plan asks of each operator, which decides how plainly it can be written."""

from __future__ import annotations

import re
from collections import defaultdict

import attrs

from planner.construct.by_name import operands_of
from planner.correlation import free_accesses
from planner.metadata.facts import fact
from planner.nodes import (
    Aggregate,
    AsofJoin,
    Correlate,
    Filter,
    Join,
    Match,
    Minus,
    Project,
    RelNode,
    RepeatUnion,
    Sample,
    SetOp,
    Sort,
    TableScan,
    TableSpool,
)
from planner.nodes.joins import keeps_right
from planner.tables import TableDescription
from relbuilder.algebra.operators import is_set
from rex.fields import field_set, fields_used, first_fields
from rex.nodes import RECURSIVE, VOLATILE, WINDOW, RexInputRef

_GENERATED = re.compile(r"(?:EXPR\$|\$[a-z]*|markCol|w\d+\$o)[\d_]*")


@attrs.define
class Needs:
    #: The number of operators that read it.
    readers: int = 0
    #: The set of its fields that they use.
    used: int = 0
    #: Its columns count by position, so a natural join must not merge two of them.
    by_position: bool = False
    #: Its columns' names are those of the result.
    is_final: bool = False
    #: The names that its fields are given further up.
    names: dict[int, str] = attrs.field(factory=dict)


def is_generated(name: str) -> bool:
    return bool(_GENERATED.fullmatch(name))


def needs_of(plan: RelNode) -> dict[RelNode, Needs]:
    needs = defaultdict[RelNode, Needs](Needs)
    needs[plan] = Needs(1, first_fields(plan.width), True, True)
    for rel in reversed(plan.walk()):
        if rel not in needs:  # It is inside a division.
            continue
        own, used, offset = needs[rel], fields_used(rel.expressions), 0
        for position, input in enumerate(operands_of(rel)):
            below, everything = needs[input], first_fields(input.width)
            below.readers += 1
            if isinstance(rel, Project | Aggregate):
                below.used |= used | field_set(getattr(rel, "keys", ()))
                below.names |= _names_below(rel, own)
                if getattr(rel, "sets", None):  # Two equal keys may be in different sets.
                    for each in (input, *input.inputs[: isinstance(input, Project)]):
                        needs[each].by_position = True
            elif isinstance(rel, Filter | Sort | Sample | Join | AsofJoin | Correlate):
                is_seen = not position or keeps_right(getattr(rel, "kind", "inner"))
                keys = [
                    *(x.index for x in getattr(rel, "order", ())),
                    *getattr(rel, "required", ()),
                ]
                below.used |= (used | own.used * is_seen | field_set(keys)) >> offset & everything
                below.by_position |= own.by_position and is_seen
                below.is_final |= own.is_final and len(rel.inputs) == 1
                below.names |= {i - offset: name for i, name in own.names.items() if is_seen}
            else:
                below.used, below.by_position = everything, True
                below.is_final |= own.is_final and isinstance(rel, SetOp) and not position
                if isinstance(rel, TableSpool):
                    below.names |= dict(enumerate(rel.table.row_type.names))
                elif rel.width >= input.width:
                    below.names |= own.names
            offset += input.width
    return needs


def _names_below(rel: Project | Aggregate, own: Needs) -> dict[int, str]:
    if isinstance(rel, Aggregate):
        places = dict(enumerate(rel.keys))
    else:
        places = {i: x.index for i, x in enumerate(rel.exprs) if isinstance(x, RexInputRef)}
    names = {field: own.names.get(i, rel.row_type.names[i]) for i, field in places.items()}
    return {field: name for field, name in names.items() if not is_generated(name)}


def absorbed(rel: Aggregate, needs: dict[RelNode, Needs]) -> Project | None:
    """The Project under an Aggregate, if γ can compute its expressions by itself."""
    below = rel.input
    if not isinstance(below, Project) or needs[below].readers > 1:
        return None
    if any(x.flags & (WINDOW | VOLATILE) for x in below.exprs):
        return None
    return below if len({below.exprs[key] for key in rel.keys}) == len(rel.keys) else None


def needs_bags(plan: RelNode, needs: dict[RelNode, Needs]) -> bool:
    """Whether removing duplicates after every operator could change the result.

    It cannot if the result is a set, and so is whatever is counted, numbered or cut short.
    """
    counted = [plan]
    for rel in plan.walk():
        match rel:
            case _ if not rel.width:
                return True
            case Aggregate(input, _, calls):
                if not all(x.distinct or x.function.ignores_duplicates for x in calls):
                    counted.append(below.input if (below := absorbed(rel, needs)) else input)
            case Sort() if not rel.expressions:
                pass
            case Minus(operands, all=True):
                counted.append(operands[0])
            case RepeatUnion(all=True):
                return True
            case Sort() | Sample() | Match():
                counted += rel.inputs
            case _ if any(x.flags & (WINDOW | VOLATILE) for x in rel.expressions):
                counted += rel.inputs
    return not all(isinstance(rel, RepeatUnion) or is_set(rel) for rel in counted)


def is_closed(rel: RelNode) -> bool:
    """Whether it means the same anywhere, and so can be assigned to a name."""
    return not free_accesses(rel) and not _working_tables(rel)


@fact
def _working_tables(rel: RelNode) -> frozenset[TableDescription]:
    if not rel.flags & RECURSIVE:
        return frozenset()
    if isinstance(rel, TableScan):
        return frozenset([rel.table])
    below = frozenset[TableDescription]().union(*map(_working_tables, rel.inputs))
    is_bound = isinstance(rel, RepeatUnion) and isinstance(rel.seed, TableSpool)
    return below - {rel.seed.table} if is_bound else below  # type: ignore[attr-defined]
