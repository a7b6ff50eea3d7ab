"""Computing a query's rows from those of one view."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from planner.materialization.blocks import Block, Leaf, paired_fields
from planner.materialization.knowledge import Knowledge, equated
from planner.materialization.periods import over_periods, periods_in
from planner.materialization.views import Materialization
from planner.nodes import Filter, Join, RelNode, TableScan, fields_of
from rex.calls import and_
from rex.casts import cast_exactly
from rex.fields import fields_used, first_fields, ordinals, remap, rewriter
from rex.nodes import AGGREGATE, TRUE, RexInputRef, RexNode
from rex.signed_zeros import tells_zeros_apart


class Mismatch(Exception):
    """Why a view cannot answer a query."""


class Rewriting:
    """The view's scan, joined to the query's other tables and filtered by its other conditions.

    It raises Mismatch if the view lacks rows, or a column that those need.
    """

    def __init__(self, query: Block, view: Materialization, paired: Mapping[Leaf, Leaf]) -> None:
        self.query, self.view = query, view
        self.known = Knowledge(query.terms)
        self._places = _places(view.block, paired, query.width)
        self.extra = [leaf for leaf in query.leaves if leaf not in paired.values()]
        self._check_outer_joins(paired)
        own = self._own_terms()
        if missing := [term for term in own if not self.known.implies(term)]:
            raise Mismatch(f"it lacks rows: it has a condition on {self.named(missing[:1])}")

        #: The view's expressions and calls over the query's fields, and where the scan has them.
        self.stored: dict[RexNode, RexNode] = {}
        exprs, refs = (*view.block.exprs, *view.block.calls), fields_of(view.scan)
        for position, field in view.columns.items():
            self.stored[self.moved(exprs[position])] = refs[field]
        self._fields = {x: ref for x, ref in self.stored.items() if not x.flags & AGGREGATE}
        self._periods = periods_in(self._fields)
        self.rel = self._joined()
        # An equality must be tested on two columns that only the view is known to equate.
        theirs = Knowledge(own)
        self.terms = [
            self.over_view(term, theirs if equated(term) else self.known)
            for term in query.terms
            if not theirs.implies(term)
        ]
        if self.terms:
            self.rel = Filter(self.rel, and_(self.terms))

    def moved(self, expr: RexNode) -> RexNode:
        """One of the view's expressions, over the query's fields."""
        return remap(expr, self._places)

    def over_view(self, expr: RexNode, known: Knowledge | None = None) -> RexNode:
        """One of the query's expressions, over the fields of `rel`."""
        number = (known or self.known).number
        fields = {number(own): ref for own, ref in self._fields.items()}

        def stored(part: RexNode) -> RexNode | None:
            if not part.refs:
                return part
            if ref := self._fields.get(part) or fields.get(number(part)):
                return cast_exactly(ref, part.type)
            if isinstance(part, RexInputRef):
                verb = "is not grouped by" if self.view.block.grouping else "lacks"
                raise Mismatch(f"it {verb} {self.named([part])}")
            coarser = over_periods(part, self._periods, number)
            return coarser and cast_exactly(rewrite(coarser), part.type)

        rewrite = rewriter(stored)
        result, keys = rewrite(expr), first_fields(self.view.scan.width)
        if self.view.block.grouping and tells_zeros_apart(result, keys):
            raise Mismatch(f"its groups do not tell 0.0 from -0.0 in {self.named([expr])}")
        return result

    def named(self, exprs: Iterable[RexNode]) -> str:
        """The columns that some expressions over the query's fields read."""
        names = {}
        for offset, block in ((0, self.query), (self.query.width, self.view.block)):
            for rel, start, *_ in block.leaves:
                table = f"{rel.table.name[-1]}." if isinstance(rel, TableScan) else ""
                for i, name in enumerate(rel.row_type.names):
                    names[offset + start + i] = table + name
        return ", ".join(names[field] for field in ordinals(fields_used(exprs))) or "no column"

    def _own_terms(self) -> list[RexNode]:
        """The view's conditions, but for its joins to the tables that the query lacks."""
        terms = map(self.moved, self.view.block.terms)
        width, inner = self.query.width, Knowledge(self.view.block.terms)

        def is_dropped_join(written: RexNode, term: RexNode) -> bool:
            if not (pair := equated(written)):
                return False
            a, b = equated(term) or (0, 0)
            members = inner.classes[pair[0]]
            leaves = [x for x in self.view.block.leaves if any(x.fields >> m & 1 for m in members)]
            is_join = len(leaves) > 1 and all(x.on is None for x in leaves)
            return is_join and (a == b or min(a, b) >= width)

        pairs = zip(self.view.block.terms, terms, strict=True)
        return [term for written, term in pairs if not is_dropped_join(written, term)]

    def _check_outer_joins(self, paired: Mapping[Leaf, Leaf]) -> None:
        number = Knowledge().number
        for own, other in paired.items():
            if {number(self.moved(x)) for x in own.on or ()} != {*map(number, other.on or ())}:
                raise Mismatch("it has an outer join on another condition")

    def _joined(self) -> RelNode:
        rel = self.view.scan
        for leaf in self.extra:
            for i, type in enumerate(leaf.rel.row_type.types):
                self._fields[RexInputRef(leaf.start + i, type)] = RexInputRef(rel.width + i, type)
            if leaf.on is None:
                rel = Join(rel, leaf.rel, TRUE, "inner")
                continue
            width, on = rel.width, and_(self.over_view(x, Knowledge()) for x in leaf.on)
            rel = Join(rel, leaf.rel, on, leaf.kind)
            for i, ref in enumerate(fields_of(rel)[width:]):
                self._fields.pop(RexInputRef(leaf.start + i, leaf.rel.row_type.types[i]))
                self._fields[ref.replace(index=leaf.start + i)] = ref
        return rel


def _places(view: Block, paired: Mapping[Leaf, Leaf], width: int) -> list[int]:
    """The query's field for each of the view's. One that it lacks gets a number past `width`."""
    found, known = paired_fields(paired), Knowledge(view.terms)

    def place(field: int) -> int:
        equal = [field, *sorted(known.equal_to(field))]
        return next((found[x] for x in equal if x in found), width + min(equal))

    return list(map(place, range(view.width)))
