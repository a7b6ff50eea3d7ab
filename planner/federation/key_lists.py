"""Sending the keys of a join's small side to the source of its large side."""

from __future__ import annotations

from collections.abc import Iterator

from planner import construct
from planner.conditions import equated_fields
from planner.federation.homes import Homes, is_key_list
from planner.metadata.origins import Source, is_padded, sources
from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Filter, Join, Project, RelNode, Union
from planner.recursion import Recursive, run
from planner.rewriting.filtering import NARROWS_LEFT, NARROWS_RIGHT
from planner.rules.sideways import supersets
from planner.sharing import KeyList, Shared
from rex.calls import conjuncts, equals, is_call
from rex.functions.comparison import EQUALS
from rex.nodes import CORRELATED, RECURSIVE, VOLATILE, WINDOW
from rex.traversal import postorder

#: The most keys that are sent, and the most rows that are held to get them, by estimate.
_MAX_KEYS, _MAX_HELD = 200_000, 1_000_000
#: A list of this many keys is as good as a shorter one.
_FEW_KEYS = 1_000
#: The largest share of a column's values that a list may have.
_MAX_SHARE = 0.5
#: Each list waits for the one before, on Python's stack.
_MAX_LISTS = 5


def send_keys(plan: RelNode, homes: Homes, mq: MetadataQuery) -> RelNode:
    """R ⋈(a = b) S = (R ⋉(a = b) S) ⋈(a = b) S, with the semi-join just above R's scan

    S is computed once and held, so that the keys are those of the very rows that are joined.
    """
    done: dict[RelNode, RelNode] = {}
    lists: dict[Source, RelNode] = {}

    def visit(rel: RelNode) -> Recursive[RelNode]:
        if rel in done or is_key_list(rel) or homes.one(rel) or homes.of(rel) == {None}:
            return done.get(rel, rel)
        inputs, small, held = list(rel.inputs), None, None
        if isinstance(rel, Join) and not rel.flags & (CORRELATED | RECURSIVE):
            small = int(mq.row_count(rel.right) <= mq.row_count(rel.left))
            inputs[small] = yield visit(inputs[small])
            held = Shared(inputs[small])
            if len(lists) < _MAX_LISTS and (large := _narrowed(rel, small, held, lists, homes, mq)):
                inputs[small], inputs[1 - small] = held, large
        for position, input in enumerate(inputs):
            if position != small:
                inputs[position] = yield visit(input)
        done[rel] = rel.with_inputs(inputs)
        if held in inputs:
            # Its keys would otherwise count as a filter twice.
            mq.assume_same(done[rel], rel)
        return done[rel]

    return run(visit(plan))


def _narrowed(
    join: Join,
    small: int,
    held: RelNode,
    lists: dict[Source, RelNode],
    homes: Homes,
    mq: MetadataQuery,
) -> RelNode | None:
    """The join's other input, less the rows that the most selective of the keys rules out."""
    large = join.inputs[1 - small]
    may_narrow = join.kind in (NARROWS_LEFT if small else NARROWS_RIGHT)
    if not may_narrow or large.flags & VOLATILE or mq.row_count(held) > _MAX_HELD:
        return None
    terms = [term for term in conjuncts(join.condition) if is_call(term, EQUALS)]
    pairs = [(pair[1 - small], pair[small]) for pair in equated_fields(terms, join.left.width)]
    for field, key in sorted(pairs, key=lambda pair: -mq.distinct_count(large, pair[:1])):
        keys = construct.distinct(construct.select(held, [key]))
        # Unlike what people group by, the keys of a join seldom repeat.
        mq.assume(keys, mq.column(held, key).distinct)
        # An earlier list that has them all lets two readers of a table share one fetch.
        earlier = (lists[x] for x in postorder([Source(held, key)], supersets) if x in lists)
        alike = (x for x in earlier if mq.row_count(x) <= max(2 * mq.row_count(keys), _FEW_KEYS))
        listed = next(alike, None) or KeyList(keys)
        narrowed = run(_with_keys(Source(large, field), listed, homes, mq))
        if narrowed is not large:
            lists[Source(held, key)] = listed
            return narrowed
    return None


def _with_keys(at: Source, keys: RelNode, homes: Homes, mq: MetadataQuery) -> Recursive[RelNode]:
    """An operator that may lack the rows whose field is not among the keys."""
    rel = at.rel
    if keys in rel.inputs:
        return rel
    if rel in homes.scans:
        lefts, (key,) = construct.join_fields(rel, keys)
        semi = Join(rel, keys, equals(lefts[at.field], key), "semi")
        most = min(_MAX_KEYS, _MAX_SHARE * mq.distinct_count(rel, [at.field]))
        is_worth = mq.row_count(keys) <= most and homes.scans[rel].takes_keys(semi)
        return semi if is_worth else rel
    inputs = list(rel.inputs)
    for position, below in _copied_from(at):
        inputs[position] = yield _with_keys(below, keys, homes, mq)
    return rel.with_inputs(inputs)


def _copied_from(at: Source) -> Iterator[tuple[int, Source]]:
    """The inputs whose rows with some value give just those of its rows that have the value."""
    rel, field, _ = at
    match rel:
        case Aggregate(_, keys) if field < len(keys) and not rel.sets:
            first = 0
        case Join() if not is_padded(rel, field):
            first = int(field >= rel.left.width)
        case Filter() | Project() | Union() if not any(x.flags & WINDOW for x in rel.expressions):
            first = 0
        case _:
            return
    name = rel.row_type.types[field].name
    for position, below in enumerate(sources(rel, field), first):
        if not below.is_derived and below.rel.row_type.types[below.field].name == name:
            yield position, below
