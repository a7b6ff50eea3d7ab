"""One fetch for all the readers of a source's table."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from planner import construct
from planner.federation.homes import Homes, is_key_list
from planner.metadata.query import MetadataQuery
from planner.nodes import Filter, Project, RelNode, fields_of
from planner.rewriting.layers import LAYERED, layer
from planner.sharing import Fetched
from rex.calls import and_, or_
from rex.fields import fields_used, ordinals, positions, remap, substitute
from rex.nodes import CORRELATED, FALLIBLE, TRUE, VOLATILE, RexInputRef, RexNode


class _Reading(NamedTuple):
    """Some rows and fields of a table, or of those of its rows that a key list leaves."""

    base: RelNode
    condition: RexNode
    fields: tuple[RexNode, ...]


def fetch_once(plan: RelNode, homes: Homes, mq: MetadataQuery) -> RelNode:
    """Has the readers of a table share the rows and columns that any of them needs."""
    operators, readings = plan.walk(), dict[RelNode, _Reading]()
    for rel in operators:
        if reading := _reading(rel, readings, homes):
            readings[rel] = reading
    readers: dict[RelNode, dict[RelNode, _Reading]] = defaultdict(dict)
    for rel in operators:
        for input in rel.inputs if rel not in readings else ():
            if input in readings:
                readers[readings[input].base][input] = readings[input]

    done: dict[RelNode, RelNode] = {}
    shared: dict[RelNode, RelNode] = {}
    for rel in operators:
        rebuilt = rel.with_inputs([done[input] for input in rel.inputs])
        if len(readers[rel]) > 1:
            # From the rewritten base, so that its keys are still those of the rows that are held.
            shared |= _from_one_fetch(rebuilt, readers[rel])
        done[rel] = shared.get(rel, rebuilt)
        if rel in shared:
            mq.assume_same(shared[rel], rel)
    return done[plan]


def _reading(rel: RelNode, known: dict[RelNode, _Reading], homes: Homes) -> _Reading | None:
    below = known.get(rel.inputs[0]) if rel.inputs else None
    if rel in homes.scans or (below and is_key_list(rel)):
        return _Reading(rel, TRUE, fields_of(rel))
    if below and isinstance(rel, Project) and all(isinstance(x, RexInputRef) for x in rel.exprs):
        return below._replace(fields=tuple([substitute(x, below.fields) for x in rel.exprs]))
    if below and isinstance(rel, Filter):
        condition = and_([below.condition, substitute(rel.condition, below.fields)])
        if not condition.flags & (VOLATILE | FALLIBLE | CORRELATED):
            return below._replace(condition=condition)
    return None


def _from_one_fetch(base: RelNode, readers: dict[RelNode, _Reading]) -> dict[RelNode, RelNode]:
    conditions = list(dict.fromkeys(reading.condition for reading in readers.values()))
    # If they all want the same rows, none has to test them again.
    tested = conditions if len(conditions) > 1 else []
    needed = ordinals(fields_used([*tested, *(x for r in readers.values() for x in r.fields)]))
    wanted = construct.filter(
        base, [TRUE if TRUE in conditions else or_(conditions)], None, LAYERED
    )
    fetched, places = Fetched(construct.select(wanted, needed, LAYERED)), positions(needed)

    def read(rel: RelNode, reading: _Reading) -> RelNode:
        terms = [remap(reading.condition, places)] if tested else []
        rows = construct.filter(fetched, terms, None, LAYERED)
        return layer(rows, [remap(x, places) for x in reading.fields], rel.row_type.names)

    return {rel: read(rel, reading) for rel, reading in readers.items()}
