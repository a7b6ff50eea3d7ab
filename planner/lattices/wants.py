"""The least cuboid of a star that answers each aggregate in a query."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from planner.lattices.stars import Cuboid, Star
from planner.materialization import NORMALIZE, Materialization, answers, with_parts
from planner.materialization.blocks import Block, Leaf, block_of, paired_fields
from planner.materialization.knowledge import Knowledge, equated
from planner.materialization.rolling_up import parted
from planner.nodes import Aggregate, RelNode, TableScan
from planner.rewriting import partials
from planner.tables import TableDescription
from rex.calls import call
from rex.errors import ProgrammingError
from rex.fields import remap
from rex.literals import flag
from rex.nodes import CORRELATED, DYNAMIC, VOLATILE, RexInputRef, RexNode


class Want(NamedTuple):
    aggregate: Aggregate
    cuboid: Cuboid


def wants_of(query: RelNode, star: Star, dimensions: Collection[RexNode] | None) -> Iterator[Want]:
    """Only those that a tile by these dimensions would answer. With None, by any."""
    for rel in NORMALIZE(query).walk():
        if isinstance(rel, Aggregate) and not rel.flags & (VOLATILE | CORRELATED):
            cuboid = _cuboid(block_of(parted(rel)[1]), star, dimensions)
            if cuboid and answers(_as_if_stored(star.plan(cuboid)), rel):
                yield Want(rel, cuboid)


def stars_in(query: RelNode) -> Iterator[Star]:
    """The join under each of its aggregates, less the filters, where that can be a star."""
    for rel in NORMALIZE(query).walk():
        if isinstance(rel, Aggregate):
            leaves, terms, *_ = block_of(rel)
            joins = (
                x for x in terms if equated(x) and sum(bool(x.refs & y.fields) for y in leaves) > 1
            )
            with contextlib.suppress(ProgrammingError):
                yield Star(Block(leaves, tuple(joins), ()))


def _cuboid(query: Block, star: Star, allowed: Collection[RexNode] | None) -> Cuboid | None:
    facts = (x for x in query.leaves if x.rel is star.fact.rel and x.on is None)
    paired = max((_paired(query, star, fact) for fact in facts), key=len, default=None)
    if paired is None:
        return None
    # The fields of its other tables come after the star's.
    width = star.block.width
    places = {i: width + i for i in range(query.width)}
    places |= {theirs: own for own, theirs in paired_fields(paired).items()}
    joins = Knowledge([x for leaf in paired for x in star.conditions(leaf, paired) if not leaf.on])
    terms = [term for x in query.terms if not joins.implies(term := remap(x, places))]
    outer = (x for leaf in query.leaves if leaf not in paired.values() for x in leaf.on or ())
    keys = [remap(x, places) for x in query.exprs]
    read, measures = [*keys, *terms, *(remap(x, places) for x in outer)], set()
    for written in query.calls:
        each = written.with_operands(tuple(remap(x, places) for x in written.operands))
        if partials.combiner(each) and _is_storable(each, width):
            measures.add(each)
        else:
            read += each.operands
    if allowed is None:
        # A test of columns against each other has two values, where the columns have many.
        tests = [x for x in terms if all(y.refs for y in x.walk()) and x.refs.bit_count() > 1]
        allowed = [x for x in (*keys, *tests, *columns_of(star)) if _is_storable(x, width)]
    if (dimensions := star.cover(read, allowed)) is None or any(x.type.types for x in dimensions):
        return None
    if not star.tables_of(dimensions) <= paired.keys():
        return None
    return star.merged(Cuboid(frozenset(paired), frozenset(dimensions), frozenset(measures)))


def columns_of(star: Star) -> Iterator[RexNode]:
    """The dimensions of a star that declares none: its columns, and their years and months."""
    for leaf in star.block.leaves:
        for i, type in enumerate(leaf.rel.row_type.types):
            column = RexInputRef(leaf.start + i, type.with_nullable(type.nullable or bool(leaf.on)))
            if not type.types:
                yield column
            if type.name in ("DATE", "TIMESTAMP"):
                yield call("EXTRACT", flag("YEAR"), column)
                yield call("FLOOR", column, flag("MONTH"))
            if type.name == "TIMESTAMP":
                yield call("FLOOR", column, flag("DAY"))


def _paired(query: Block, star: Star, fact: Leaf) -> dict[Leaf, Leaf]:
    """The query's table for each of the star's that it joins as the star does."""
    known, paired = Knowledge(query.terms), {star.fact: fact}
    for own in star.outwards[1:]:
        conditions = star.conditions(own, paired)
        for other in query.leaves if conditions else ():
            if other.rel is not own.rel or other in paired.values():
                continue
            places = paired_fields(paired | {own: other})
            moved = [remap(x, places) for x in conditions]
            if own.on is None or other.on is None:
                is_same = own.on is other.on and known.implies_all(moved)
            else:
                is_same = {*map(known.number, moved)} == {*map(known.number, other.on)}
            if is_same:
                paired[own] = other
                break
    return paired


def _is_storable(expr: RexNode, width: int) -> bool:
    return not expr.flags & DYNAMIC and not expr.refs >> width


def _as_if_stored(tile: RelNode) -> Materialization:
    plan = with_parts(tile)
    scan = TableScan(TableDescription(("tile",), plan.row_type))
    return Materialization("tile", NORMALIZE(plan), scan, 0)
