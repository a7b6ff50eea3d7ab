"""Pairing a view's tables with a query's. It may have more, if its joins to them lose no row."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from planner.conditions import equated_fields
from planner.materialization.blocks import Block, Leaf
from planner.materialization.knowledge import Knowledge
from planner.nodes import TableScan
from rex.fields import ordinals

#: A table that is joined to itself can be paired in many ways.
_MAX_TRIES = 48


class Link(NamedTuple):
    """A fact about data: no two rows of `table` agree on `columns`.

    With a `referrer`, each row of that also agrees with one of them, as with a foreign key.
    """

    table: tuple[str, ...]
    columns: tuple[int, ...]
    referrer: tuple[str, ...] | None = None
    referring: tuple[int, ...] = ()


def links_of(view: Block) -> list[Link]:
    """The facts that would let the view answer a query that lacks some of its tables."""
    known = Knowledge(view.terms)
    links = [_outer_link(leaf) for leaf in view.leaves]
    links += [_link(a, b, known) for a, b in itertools.permutations(view.leaves, 2)]
    return list(dict.fromkeys(filter(None, links)))


def pairings(view: Block, query: Block, holding: Container[Link]) -> Iterator[dict[Leaf, Leaf]]:
    """The query's leaf for each of the view's, but for those whose joins change no row."""
    options = {
        own: [
            x
            for x in query.leaves
            if x.rel is own.rel and (x.on is None) == (own.on is None) and x.kind == own.kind
        ]
        for own in view.leaves
    }
    # A table that has two roles, as a buyer's land and a seller's, is first paired by its joins.
    has_roles = any(len({x.rel for x in y.leaves}) < len(y.leaves) for y in (view, query))
    first = [_by_joins(view, query, options)] if has_roles else []
    choices = itertools.product(*([*others, None] for others in options.values()))
    for choice in itertools.chain(first, itertools.islice(choices, _MAX_TRIES)):
        paired = {own: other for own, other in zip(view.leaves, choice, strict=True) if other}
        if 0 < len(paired) == len(set(paired.values())) and not needed(view, paired, holding):
            yield paired


def _by_joins(
    view: Block, query: Block, options: Mapping[Leaf, list[Leaf]]
) -> tuple[Leaf | None, ...]:
    """From a table that each has once, outwards along the joins that both have."""
    ours, theirs = (_joins(block) for block in (view, query))
    tables = [leaf.rel for leaf in view.leaves]
    once = (x for x in view.leaves if len(options[x]) == tables.count(x.rel) == 1)
    paired = {own: options[own][0] for own in once}
    reached = list(paired)
    for near in reached:
        for own in view.leaves:
            columns = _shared(own, near, ours).items()
            for other in options[own] if columns else ():
                is_free = own not in paired and other not in paired.values()
                if is_free and columns <= _shared(other, paired[near], theirs).items():
                    paired[own] = other
                    reached.append(own)
    return tuple(map(paired.get, view.leaves))


def _joins(block: Block) -> Knowledge:
    return Knowledge([*block.terms, *(x for leaf in block.leaves for x in leaf.on or ())])


def needed(view: Block, kept: Container[Leaf], holding: Container[Link]) -> list[Leaf]:
    """The view's other leaves, less those that can be dropped one by one from the outside in."""
    if all(leaf in kept for leaf in view.leaves):
        return []
    known, left = Knowledge(view.terms), list(view.leaves)
    while idle := [x for x in left if x not in kept and _is_idle(x, left, known, holding)][:1]:
        left.remove(idle[0])
    return [leaf for leaf in left if leaf not in kept]


def _is_idle(leaf: Leaf, leaves: list[Leaf], known: Knowledge, holding: Container[Link]) -> bool:
    if leaf.on is not None:
        return _outer_link(leaf) in holding
    others = [other for other in leaves if other != leaf]
    joined = {column for other in others for column in _shared(leaf, other, known)}
    links = (_link(leaf, other, known) for other in others)
    return any(link in holding and set(link.columns) == joined for link in links if link)


def _shared(leaf: Leaf, other: Leaf, known: Knowledge) -> Mapping[int, int]:
    """For each column of `leaf` that is equated to one of `other`, that one."""
    return {
        field - leaf.start: equal - other.start
        for field in ordinals(leaf.fields)
        for equal in sorted(known.classes.get(field, ()))
        if other.fields >> equal & 1
    }


def _link(leaf: Leaf, referrer: Leaf, known: Knowledge) -> Link | None:
    if not (isinstance(leaf.rel, TableScan) and isinstance(referrer.rel, TableScan)):
        return None
    # Two of its columns that equal each other make a filter, and not a join.
    classes = [known.classes[x] for x in ordinals(leaf.fields) if x in known.classes]
    shared = _shared(leaf, referrer, known)
    if not shared or len(set(classes)) < len(classes) or (leaf.on, referrer.on) != (None, None):
        return None
    return Link(leaf.rel.table.name, tuple(shared), referrer.rel.table.name, (*shared.values(),))


def _outer_link(leaf: Leaf) -> Link | None:
    if leaf.on is None or not isinstance(leaf.rel, TableScan):
        return None
    columns = sorted({column for _, column in equated_fields(leaf.on, leaf.start)})
    return Link(leaf.rel.table.name, tuple(columns)) if columns else None
