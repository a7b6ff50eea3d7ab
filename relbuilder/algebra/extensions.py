"""The reader, with the operators that plans need and textbooks lack."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from planner import construct
from planner.construct import sources
from planner.construct.sets import roomy
from planner.nodes import (
    Delta,
    RelNode,
    Snapshot,
    Uncollect,
    Union,
)
from planner.recursion import Recursive
from relbuilder.algebra import combining, meanings, operators
from relbuilder.algebra.operators import SETTINGS
from relbuilder.algebra.patterns import matched
from relbuilder.algebra.reading import TextbookReader
from relbuilder.algebra.relations import (
    Column,
    Relation,
    columns_of,
)
from relbuilder.algebra.scalars import Scope, name_of
from relbuilder.algebra.tokens import Source, unquoted
from relbuilder.catalog import Catalog
from rex import types
from rex.errors import ProgrammingError
from rex.nodes import (
    RexLiteral,
    RexNode,
)


def read_algebra(text: str | Source, catalog: Catalog, bags: bool = False) -> RelNode:
    """The plan of the last query, or else of the last assignment."""
    return _Reader(text if isinstance(text, Source) else Source(text), catalog, bags).plan()


class _Reader(TextbookReader):
    def _constant(self, tree: Any) -> RexNode | None:
        return (
            None if tree is None or tree.data == "all" else self._scalars.read(tree, Scope((), ()))
        )

    def _limit(self, bounds: Any, input: Relation) -> Relation:
        fetch, offset = map(self._constant, bounds.children)
        operators.check_scalar([x for x in (fetch, offset) if x], "limit")
        return Relation(construct.sort(input.rel, (), offset, fetch, None, SETTINGS), input.columns)

    def _made(self, rel: RelNode, kept: tuple[Column, ...] = ()) -> Relation:
        return self._as_set(Relation(rel, kept + columns_of(rel.row_type.names[len(kept) :])))

    def _unnest(self, options: Any, input: Relation) -> Relation:
        given = options.children if options else ()
        rel = construct.rename(input.rel, input.names, SETTINGS)
        flags = "with ordinality" in given, "keep rows" not in given, "keep empty" in given
        return self._made(Uncollect(rel, flags[0], (), *flags[1:]))

    def _sample(self, sampling: Any, input: Relation) -> Relation:
        rate, system, seeding = sampling.children
        seed = self._constant(seeding)
        if seed and not (isinstance(seed, RexLiteral) and seed.type.name in types.INTEGERS):
            raise ProgrammingError("a seed is a whole number")
        fraction = Decimal(str(meanings.number(rate).value))
        rel = sources.sample(input.rel, system is None, fraction, getattr(seed, "value", None))
        return Relation(rel, input.columns)

    def _apply(self, call: Any, input: Relation) -> Relation:
        name, _, given, *_ = call.children
        scope = self._scope(input)
        operands = [self._scalars.read(x, scope) for x in getattr(given, "children", ())]
        operators.check_scalar(operands, "apply")
        function = meanings.function_named(name_of(name), self._catalog.functions)
        inputs = [] if input.rel is construct.ONE_ROW else [input.rel]
        rel = sources.function_scan(function, operands, inputs, SETTINGS.system)
        return self._made(rel, input.columns * len(inputs))

    def _snapshot(self, time: Any, input: Relation) -> Relation:
        period = self._scalars.read(time, Scope((), (), self._outer))
        return Relation(Snapshot(input.rel, period), input.columns)

    def _stream(self, input: Relation) -> Relation:
        return Relation(Delta(input.rel), input.columns)

    def _match(self, clauses: Any, input: Relation) -> Relation:
        rel = construct.rename(input.rel, input.names, SETTINGS)
        return self._made(matched(unquoted(clauses.children[0]), rel, self._catalog.functions))

    def _mark_join(self, first: Any, mark: Any, right: Relation) -> Recursive[Relation]:
        left = yield self._read(first)
        (test, name), *_ = self._items([mark], self._scope(left, right))
        rel = combining.join(left, right, "left_mark", [test], None).rel
        return Relation(rel, (*left.columns, Column(name or "mark")))

    def _asof_join(self, first: Any, word: Any, tests: Any, right: Relation) -> Recursive[Relation]:
        left = yield self._read(first)
        on, match = (self._condition(x, "a join", self._scope(left, right)) for x in tests.children)
        operators.check_scalar([on, match], "a join")
        kind = "asof" if word.children == ["asof join"] else "left_asof"
        rel = construct.asof_join(left.rel, right.rel, kind, on, match, SETTINGS)
        return Relation(rel, left.columns + right.columns)

    def _recursion(self, rounds: Any, body: Any) -> Recursive[Relation]:
        name, limit = name_of(rounds.children[0]), meanings.number(rounds.children[1] or "-1")
        keeps_all = self._bags and body.data != "distinct"
        body = body.children[0] if body.data == "distinct" else body
        if (
            body.data != "set_operation"
            or body.children[1] != "∪"
            or not isinstance(limit.value, int)
        ):
            raise ProgrammingError(f"a recursion has the form μ {name} (seed ∪ step)")
        seed = yield self._read(body.children[0])
        start = construct.rename(seed.rel, seed.names, SETTINGS)
        columns, hidden = columns_of(seed.names, name), self._assigned.get(name)
        row_type = roomy(start.row_type).with_nullable(False)
        # The step may widen a column, which widens the table that it reads, and so on.
        for _ in range(4):
            self._assigned[name] = Relation(construct.transient_scan(name, row_type), columns)
            step = (yield self._read(body.children[2])).rel
            wider = roomy(
                combining.set_operation(Union, [start, step], True).row_type
            ).with_nullable(False)
            if wider is row_type:
                del self._assigned[name]
                self._assigned |= {name: hidden} if hidden else {}
                return Relation(
                    construct.repeat_union(start, step, name, keeps_all, limit.value), columns
                )
            row_type = wider
        raise ProgrammingError(f'the types of "{name}" change with each round', "cast its columns")
