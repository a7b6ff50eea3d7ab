"""A few bits about a block, which rule out most views in well under a microsecond each."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from operator import or_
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
    #: Those that its outputs or keys read, or that equal one of these.
    given: int
    #: Those that a condition other than a join reads; and those of them that are not in an OR.
    tested: int
    restricted: int
    #: Those that a join reads; and each set of them that are equal.
    joined: int
    classes: frozenset[int]
    #: The function of each aggregate call, and the columns that it reads.
    calls: frozenset[tuple[object, int]]
    #: For a column that it compares with constants, the least and the greatest that may pass.
    bounds: dict[int, tuple[Cut, Cut]]
    #: The constants of its other conditions, which only the same condition can imply.
    constants: frozenset[RexNode]

    def may_answer(self, query: Outline) -> bool:
        """False only if this view surely lacks rows or columns for the query."""
        lacking = self.columns & ~(self.given | query.joined)
        if query.given & lacking or query.tested & lacking & ~self.tested:
            return False
        if self.restricted & query.columns & ~(query.tested | query.joined):
            return False
        if not self.constants <= query.constants:
            return False
        for column, (low, high) in self.bounds.items():
            wanted = query.bounds.get(column, (low, high))
            if wanted[0] < low or wanted[1] > high:
                return False
            if lacking >> column & 1 and wanted != (low, high):
                return False
        for equal in query.classes:
            # One of equal columns is needed if it is given, or joins a table that the view lacks.
            is_needed = equal & (query.given | ~self.columns)
            if is_needed and equal & self.columns and not equal & self.given:
                return False
        # Besides what a stored call reads, one may read keys, as in a CASE.
        for function, columns in query.calls - self.calls:
            unread = columns & lacking
            for own, read in self.calls if unread else ():
                unread &= ~read if own is function and not read & ~columns else -1
            if unread:
                return False
        return True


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

    tests = [term for term in block.terms if not equated(term)]
    bounds: dict[int, tuple[Cut, Cut]] = {}
    constants: set[RexNode] = set()
    # With a table that comes twice, one bit stands for two columns.
    is_plain = len({leaf.rel for leaf in block.leaves}) == len(block.leaves)
    for term in tests:
        if (search := search_of(term)) is None:
            if not is_call(term, OR):
                constants.update(x for x in term.walk() if isinstance(x, RexLiteral))
        elif isinstance(search.operand, RexInputRef) and search.sarg.ranges and is_plain:
            low, high = search.sarg.ranges[0][0], search.sarg.ranges[-1][1]
            if (bit := bits.get(search.operand.index)) is not None:
                before = bounds.get(bit, (low, high))
                bounds[bit] = max(low, before[0]), min(high, before[1])
    classes = frozenset(map(columns, Knowledge(block.terms).classes.values()))
    given = read_by(block.exprs)
    outer = read_by(term for leaf in block.leaves for term in leaf.on or ())
    return Outline(
        columns(bits),
        reduce(or_, (equal for equal in classes if equal & given), given),
        read_by(tests),
        read_by(term for term in tests if not is_call(term, OR)),
        reduce(or_, classes, outer),
        classes if is_plain else frozenset(),
        frozenset((x.function, read_by(x.arguments)) for x in block.calls),
        bounds,
        frozenset(constants),
    )
