"""A fact table with the tables that it is joined to, and the ways to group that join."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from planner import construct
from planner.construct.sources import sample
from planner.materialization.blocks import Block, Leaf
from planner.materialization.knowledge import Knowledge
from planner.materialization.pairing import Link, needed
from planner.materialization.periods import over_periods, period_of, periods_in
from planner.names import unique_names
from planner.nodes import Filter, Join, RelNode, TableScan, fields_of
from planner.rewriting.layers import LAYERED, layer
from rex.calls import aggregate_call, and_, is_call
from rex.errors import ProgrammingError
from rex.fields import field_set, fields_used, ordinals, substitute
from rex.functions.comparison import EQUALS
from rex.nodes import TRUE, RexAggregate, RexInputRef, RexNode


class Cuboid(NamedTuple):
    """Some of a star's tables, grouped. Its expressions read the star's wide row."""

    tables: frozenset[Leaf]
    dimensions: frozenset[RexNode]
    measures: frozenset[RexAggregate] = frozenset()


class Star:
    """A star or a snowflake. The first table of the join is the fact table."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.descriptions = [x.rel.table for x in block.leaves if isinstance(x.rel, TableScan)]
        if block.grouping or len(self.descriptions) < len(block.leaves):
            hint = "write SELECT 1 FROM facts JOIN ..., with only inner and left joins"
            raise ProgrammingError("a lattice is a join of tables", hint)
        if not all(is_call(x, EQUALS) and len(self.tables_of([x])) == 2 for x in block.terms):
            hint = "make any other condition a dimension"
            raise ProgrammingError("a lattice's conditions must each equate two tables", hint)
        self.fact, self.tables = block.leaves[0], frozenset(block.leaves)
        #: Its tables, each after one that it is joined to.
        self.outwards = [self.fact]
        while left := [x for x in block.leaves if x not in self.outwards]:
            joined = [x for x in left if self.conditions(x, self.outwards)]
            if not joined:
                name = self.descriptions[block.leaves.index(left[0])].name[-1]
                problem = f"nothing joins {name} to the fact table"
                raise ProgrammingError(problem, "give it an ON condition")
            self.outwards.append(joined[0])
        self.number = Knowledge(block.terms).number
        #: What a user has called some dimensions and measures.
        self.names: dict[RexNode, str] = {}

    def is_joined_as(self, other: Block) -> bool:
        return (other.leaves, other.terms) == (self.block.leaves, self.block.terms)

    def tables_of(self, exprs: Iterable[RexNode]) -> frozenset[Leaf]:
        used = fields_used(exprs)
        return frozenset(leaf for leaf in self.block.leaves if leaf.fields & used)

    def conditions(self, table: Leaf, others: Collection[Leaf]) -> list[RexNode]:
        """Those that join a table to some others."""
        within = {table, *others}
        if table.on is not None:
            return list(table.on) if self.tables_of(table.on) <= within else []
        terms = (x for x in self.block.terms if x.refs & table.fields)
        return [term for term in terms if self.tables_of([term]) <= within]

    def lossy(self, holding: Container[Link]) -> frozenset[Leaf]:
        """The tables whose joins may drop or repeat rows of the fact table."""
        return frozenset(needed(self.block, [self.fact], holding))

    def cover(self, exprs: Iterable[RexNode], by: Collection[RexNode]) -> set[RexNode] | None:
        """The largest parts of `exprs` that are among `by`, if those are all that they read."""
        numbers, periods = {*map(self.number, by)}, periods_in(sorted(by, key=str))
        found, left, seen = set(), list(exprs), set[RexNode]()
        own = (1 << self.block.width) - 1
        while left:
            if not (part := left.pop()).refs & own or part in seen:
                continue
            seen.add(part)
            if self.number(part) in numbers:
                found.add(part)
            elif isinstance(part, RexInputRef):
                return None
            else:
                other = over_periods(part, periods, self.number)
                left += [other] if other else part.operands
        return found

    def merged(self, *cuboids: Cuboid) -> Cuboid:
        """The least that answers them all: no dimension of it follows from the others."""
        dimensions = {x for cuboid in cuboids for x in cuboid.dimensions}
        for each in sorted(dimensions, key=str, reverse=True):
            if self.cover([each], dimensions - {each}) is not None:
                dimensions.remove(each)
        return Cuboid(
            frozenset(x for cuboid in cuboids for x in cuboid.tables),
            frozenset(dimensions),
            frozenset(x for cuboid in cuboids for x in cuboid.measures),
        )

    def rolls_up(self, cuboid: Cuboid, to: Cuboid) -> bool:
        """Whether it would, if it had the measures and its other joins lost no row."""
        return (
            to.tables <= cuboid.tables and self.cover(to.dimensions, cuboid.dimensions) is not None
        )

    def rows(
        self, tables: Container[Leaf], exprs: Iterable[RexNode], share: Decimal = Decimal(1)
    ) -> RelNode:
        """Some expressions for a random share of the facts."""
        rel, fields = self._joined(tables, sample(self.fact.rel, True, share))
        return layer(rel, [substitute(expr, fields) for expr in exprs])

    def plan(self, cuboid: Cuboid) -> RelNode:
        """Its dimensions and then its measures, among which is always a count of rows."""
        rel, fields = self._joined(cuboid.tables, self.fact.rel)
        keys = self._in_order(cuboid.dimensions)
        calls = self._in_order({aggregate_call("COUNT"), *cuboid.measures})
        moved = [substitute(expr, fields) for expr in (*keys, *calls)]
        measures = [x for x in moved if isinstance(x, RexAggregate)]
        grouped, places = construct.group(rel, moved[: len(keys)], measures, settings=LAYERED)
        refs = fields_of(grouped)
        outputs = [*(refs[place] for place in places), *refs[grouped.width - len(calls) :]]
        return layer(grouped, outputs, unique_names(list(map(self.name, (*keys, *calls)))))

    def dimension_names(self, cuboid: Cuboid) -> list[str]:
        return list(map(self.name, self._in_order(cuboid.dimensions)))

    def name(self, expr: RexNode) -> str:
        if expr in self.names:
            return self.names[expr]
        columns = [name for leaf in self.block.leaves for name in leaf.rel.row_type.names]
        words = [columns[field] for field in ordinals(expr.refs)]
        if isinstance(expr, RexAggregate):
            words.insert(0, expr.function.name.lower())
        elif period := period_of(expr):
            words += [period.unit.lower(), *["start"] * period.is_floor]
        elif not isinstance(expr, RexInputRef):
            words.insert(0, "f")
        return "_".join(words)

    def _in_order(self, exprs: Iterable[RexNode]) -> list[RexNode]:
        """One of each that are equal."""
        ordered = sorted(exprs, key=lambda x: (list(ordinals(x.refs)), str(x), str(x.type)))
        return list({self.number(x): x for x in ordered}.values())

    def _joined(
        self, tables: Container[Leaf], rel: RelNode
    ) -> tuple[RelNode, Mapping[int, RexNode]]:
        """The join of some tables to the facts in `rel`, and where it has the star's fields."""
        fields: dict[int, RexNode] = dict(enumerate(fields_of(rel)))
        for leaf in (x for x in self.block.leaves[1:] if x in tables):
            left, places = rel, list(ordinals(leaf.fields))
            rel = Join(left, leaf.rel, TRUE, "inner")
            if leaf.on is not None:
                inner = fields | dict(zip(places, fields_of(rel)[left.width :], strict=True))
                rel = Join(left, leaf.rel, substitute(and_(leaf.on), inner), "left")
            fields |= zip(places, fields_of(rel)[left.width :], strict=True)
        lacking = ~field_set(fields)
        terms = [substitute(x, fields) for x in self.block.terms if not x.refs & lacking]
        return Filter(rel, and_(terms)) if terms else rel, fields
