"""The work that an operator takes in a database, which has indexes.

A scan is free, and whatever reads it pays: for all of the table, or for the rows that it finds.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from planner import nodes
from planner.conditions import equated_fields, join_key
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.volcano import row_steps
from relbuilder.adapters.databases.table import DatabaseTable
from rex.calls import and_, conjuncts, disjuncts, is_call
from rex.functions.comparison import EQUALS
from rex.functions.logic import OR
from rex.nodes import RexCall, RexInputRef, RexNode

Tables = Mapping[tuple[str, ...], DatabaseTable]

#: The steps to read the next row, to fetch one that an index points to, and to descend an index.
_READ, _FETCH, _SEEK = 3, 15, 40
_SEARCHES = frozenset({"=", "<", "<=", ">", ">=", "SEARCH"})
#: The inputs whose rows a join drops if they have no match.
_LOOKED_UP = {"inner": (0, 1), "semi": (0, 1), "left": (1,), "anti": (1,), "right": (0,)}


def steps(rel: RelNode, mq: MetadataQuery, tables: Tables, hashes_joins: bool) -> float:
    if _is_scan(rel):
        return 0
    reading = sum(_READ * mq.row_count(x) for x in rel.inputs if _is_scan(x))
    if isinstance(rel, nodes.Join):
        return min([reading + _pairing(rel, mq, hashes_joins), *_lookups(rel, mq, tables)])
    whole = reading + row_steps(rel, type(rel), mq)
    match rel:
        case nodes.Filter(input, condition):
            if terms := [x for x in conjuncts(condition) if _is_search(x, input, tables)]:
                return min(whole, _SEEK + _FETCH * mq.row_count(nodes.Filter(input, and_(terms))))
        case nodes.Sort(input, order, None, fetch) if fetch and order:
            if _is_indexed(input, order[0].index, tables):
                return min(whole, _SEEK + _FETCH * mq.row_count(rel))
        case nodes.Sort(_, (), None):
            return mq.row_count(rel)
    return whole


def _pairing(join: nodes.Join, mq: MetadataQuery, hashes_joins: bool) -> float:
    small, large = sorted(map(mq.row_count, join.inputs))
    terms = conjuncts(join.condition)
    has_key = any(is_call(x, EQUALS) and join_key(x, join.left.width) for x in terms)
    if has_key and (hashes_joins or join.kind == "semi"):
        return large + 6 * small + mq.row_count(join)
    return math.prod((small, large, join.condition.size))


def _lookups(join: nodes.Join, mq: MetadataQuery, tables: Tables) -> Iterator[float]:
    """For each way to take the rows of one input, and look each up in the other."""
    terms = [term for term in conjuncts(join.condition) if is_call(term, EQUALS)]
    for pair in equated_fields(terms, join.left.width):
        for side in _LOOKED_UP.get(join.kind, ()):
            inner, field = join.inputs[side], pair[side]
            if _is_indexed(inner, field, tables):
                matches = mq.row_count(inner) / max(mq.distinct_count(inner, [field]), 1)
                yield mq.row_count(join.inputs[1 - side]) * (_SEEK + _FETCH * matches)


def _is_scan(rel: RelNode) -> bool:
    while isinstance(rel, nodes.Project) and all(isinstance(x, RexInputRef) for x in rel.exprs):
        rel = rel.input
    return isinstance(rel, nodes.TableScan)


def _is_indexed(rel: RelNode, field: int, tables: Tables) -> bool:
    while isinstance(rel, nodes.Project | nodes.Filter):
        if isinstance(rel, nodes.Project):
            if not isinstance(expr := rel.exprs[field], RexInputRef):
                return False
            field = expr.index
        rel = rel.input
    table = tables.get(rel.table.name) if isinstance(rel, nodes.TableScan) else None
    return table is not None and field in table.layout.indexed


def _is_search(term: RexNode, input: RelNode, tables: Tables) -> bool:
    """Whether it compares an indexed column with constants."""
    if is_call(term, OR):  # As `id IN (?, ?)` is.
        return all(_is_search(option, input, tables) for option in disjuncts(term))
    if not isinstance(term, RexCall) or term.op.name not in _SEARCHES:
        return False
    match [operand for operand in term.operands if operand.refs]:
        case [RexInputRef(field)]:
            return _is_indexed(input, field, tables)
    return False
