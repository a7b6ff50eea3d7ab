"""A few bits about a block, which rule out most views in well under a microsecond each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from planner.materialization.blocks import Block
from planner.materialization.knowledge import Knowledge, equated
from planner.nodes import RelNode
from rex.calls import is_call
from rex.fields import field_set, fields_used, ordinals
from rex.functions.logic import OR
from rex.nodes import RexInputRef, RexLiteral, RexNode
from rex.sarg import Cut
from rex.search import search_of


class Outline(NamedTuple):
    """Sets of columns, with a bit for each column of each table that any view reads."""

    #: All those of its leaves.
    columns: int
    #: Those that its conditions read, and those of them that are equated to another.
    tested: int
    joined: int
    #: Those that a query must test too. An OR can be implied without some of its columns.
    restricted: int
    #: Those that its outputs or keys read, and those that its aggregate calls do.
    given: int
    aggregated: int
    #: For a column that it compares with constants, the least and the greatest that may pass.
    bounds: dict[int, tuple[Cut, Cut]]
    #: The constants of its other conditions, which only the same condition can imply.
    constants: frozenset[RexNode]

    def may_answer(self, query: Outline) -> bool:
        """False only if this view surely lacks rows or columns for the query."""
        offered = self.given | self.tested | query.joined
        if (query.given | query.tested) & self.columns & ~offered:
            return False
        if query.aggregated & self.columns & ~(offered | self.aggregated):
            return False
        if self.restricted & query.columns & ~(query.tested | self.joined):
            return False
        for column, (low, high) in self.bounds.items():
            wanted = query.bounds.get(column)
            if wanted and (wanted[0] < low or wanted[1] > high):
                return False
        return self.constants <= query.constants


def outline_of(block: Block, starts: dict[RelNode, int]) -> Outline:
    """`starts` has the first bit of each leaf that has any."""
    bits = {
        leaf.start + column: starts[leaf.rel] + column
        for leaf in block.leaves
        if leaf.rel in starts
        for column in range(leaf.rel.width)
    }

    def columns(fields: Iterable[int]) -> int:
        return field_set(bits[field] for field in fields if field in bits)

    def read_by(exprs: Iterable[RexNode]) -> int:
        return columns(ordinals(fields_used(exprs)))

    bounds: dict[int, tuple[Cut, Cut]] = {}
    constants: set[RexNode] = set()
    has_self_join = len({leaf.rel for leaf in block.leaves}) < len(block.leaves)
    for term in block.terms:
        if (search := search_of(term)) is None:
            if not is_call(term, OR) and not equated(term):
                constants.update(x for x in term.walk() if isinstance(x, RexLiteral))
        elif isinstance(search.operand, RexInputRef) and search.sarg.ranges and not has_self_join:
            low, high = search.sarg.ranges[0][0], search.sarg.ranges[-1][1]
            if (bit := bits.get(search.operand.index)) is not None:
                before = bounds.get(bit, (low, high))
                bounds[bit] = max(low, before[0]), min(high, before[1])
    outer = [term for leaf in block.leaves for term in leaf.on or ()]
    return Outline(
        columns(bits),
        read_by([*block.terms, *outer]),
        columns(Knowledge(block.terms).classes) | read_by(outer),
        read_by(term for term in block.terms if not is_call(term, OR)),
        read_by(block.exprs),
        read_by(block.calls),
        bounds,
        frozenset(constants),
    )
