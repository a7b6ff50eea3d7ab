"""How far down one operator lets the terms of a filter go. Rules and passes both ask here.

Terms are in the order of their evaluation. One that can fail never moves ahead of an earlier
term or a join that may be guarding it, and a volatile one never moves at all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from planner.conditions import join_key, side_of
from planner.metadata.facts import fact
from planner.metadata.origins import Source, is_padded, sources
from planner.metadata.predicates import predicates
from planner.nodes import (
    Aggregate,
    AsofJoin,
    Correlate,
    Exchange,
    Filter,
    Join,
    JoinKind,
    Project,
    RelNode,
    SetOp,
    Sort,
    Union,
    fields_of,
)
from planner.nodes.joins import pads_left, pads_right
from rex.calls import and_, conjuncts, disjuncts, is_call, is_not_null, or_
from rex.casts import cast
from rex.fields import field_set, fields_used, first_fields, ordinals, shift, substitute
from rex.functions.aggregates import SINGLE
from rex.functions.arithmetic import MINUS, NEGATE, PLUS, TIMES
from rex.functions.logic import AND, IS_NOT_NULL, OR
from rex.nodes import (
    CORRELATED,
    FALLIBLE,
    SUB_QUERY,
    VOLATILE,
    RexCall,
    RexInputRef,
    RexNode,
)
from rex.search import search_of
from rex.signed_zeros import tells_zeros_apart
from rex.simplify import null_rejected, rejects_nulls
from rex.windows import window_calls

Terms = list[RexNode]
#: The kinds of join for which a left row, or a right row, with no match might as well be absent.
NARROWS_LEFT = ("inner", "semi", "right")
NARROWS_RIGHT = ("inner", "semi", "left", "anti")
_MAX_GROWTH = 100
_UNSAFE = FALLIBLE | VOLATILE | SUB_QUERY


def is_pinned(term: RexNode) -> bool:
    """Whether a term is volatile, or has a sub-query that may read its operator's variable."""
    return bool(term.flags & VOLATILE or (term.flags & SUB_QUERY and term.flags & CORRELATED))


def split(terms: Iterable[RexNode], may_move: Callable[[RexNode], object]) -> tuple[Terms, Terms]:
    """The terms that move, and those that stay."""
    moved, kept = Terms(), Terms()
    for term in terms:
        stays = is_pinned(term) or (kept and term.flags & FALLIBLE) or not may_move(term)
        (kept if stays else moved).append(term)
    return moved, kept


def through(rel: RelNode, terms: Terms) -> tuple[list[Terms], Terms]:
    """The terms for each input of an operator other than a Join, and those that stay above it."""
    match rel:
        case Project(_, exprs, variable=None):
            moved, kept = split(terms, _passes_project(rel))
            return [[substitute(term, exprs) for term in moved]], kept
        # The row for no keys is there even if the input is empty.
        case Aggregate(source, keys) if () not in rel.grouping_sets:
            always = set(keys).intersection(*rel.grouping_sets)
            fields = field_set(i for i, key in enumerate(keys) if key in always)
            moved, kept = split(terms, lambda x: not (x.refs & ~fields or tells_zeros_apart(x)))
            refs = [fields_of(source)[key] for key in keys]
            return [[substitute(term, refs) for term in moved]], kept
        case Sort(offset=None, fetch=None) | Exchange():
            moved, kept = split(terms, lambda _: True)
            return [moved], kept
        case SetOp(operands):
            moved, kept = split(terms, lambda x: isinstance(rel, Union) or _passes_matching(x))
            return [_in_operand(moved, operand, rel) for operand in operands], kept
        case Correlate(left) | AsofJoin(left):
            moved, kept = split(terms, lambda x: not (x.refs >> left.width or x.flags & FALLIBLE))
            return [moved, []], kept
    return [[] for _ in rel.inputs], terms


def _passes_project(rel: Project) -> Callable[[RexNode], bool]:
    exprs = rel.exprs
    partitions = [set(x.partition) for x in window_calls(exprs)]

    def passes(term: RexNode) -> bool:
        read = [exprs[i] for i in ordinals(term.refs)]
        # A window may lose whole partitions, but no part of one.
        if not all(partition.issuperset(read) for partition in partitions):
            return False
        if partitions and tells_zeros_apart(term):
            return False
        is_small = sum(x.size - 1 for x in read) <= _MAX_GROWTH
        return is_small and not any(x.flags & (VOLATILE | SUB_QUERY) for x in read)

    return passes


def _passes_matching(term: RexNode) -> bool:
    """INTERSECT and EXCEPT drop rows, and so are guards. They also match 0.0 with -0.0."""
    return not (term.flags & FALLIBLE or tells_zeros_apart(term))


def _in_operand(terms: Terms, operand: RelNode, rel: SetOp) -> Terms:
    refs, wanted = fields_of(operand), rel.row_type.types
    columns = {i: cast(refs[i], wanted[i]) for i in ordinals(fields_used(terms))}
    return [substitute(term, columns) for term in terms]


class Placement(NamedTuple):
    """Where the terms of a join's condition, and of a filter above it, are best evaluated."""

    kind: JoinKind
    left: Terms
    #: Over the right input's own fields.
    right: Terms
    on: Terms
    above: Terms


def strengthened(join: Join, terms: Sequence[RexNode]) -> JoinKind:
    """The kind of join that gives no padded rows that `terms` would drop anyway."""
    if join.kind not in ("left", "right", "full"):
        return join.kind
    lefts = first_fields(join.left.width)
    rights = first_fields(join.width) & ~lefts
    needs_left = pads_left(join.kind) and not any(rejects_nulls(x, lefts) for x in terms)
    needs_right = pads_right(join.kind) and not any(rejects_nulls(x, rights) for x in terms)
    if needs_left:
        return "full" if needs_right else "right"
    return "left" if needs_right else "inner"


def into_join(join: Join, on: Terms, above: Terms, kind: JoinKind) -> Placement:
    """Places the join's own terms `on`, and those of a filter `above`, for a join of `kind`."""
    placed = Placement(kind, [], [], [], [])
    width = join.left.width
    used: set[str] = set()

    def place(term: RexNode, sides: Sequence[str], otherwise: str) -> None:
        side: str = side_of(term, width)
        side = sides[0] if side == "neither" and sides else side
        if (
            side not in sides
            or is_pinned(term)
            or (term.flags & FALLIBLE and used - {side} and not _is_key(term, join, [*on, *above]))
        ):
            side = otherwise
        used.add(side)
        term = shift(term, -width) if side == "right" else term
        if side in ("left", "right") and join.kind != "inner":
            term = substitute(term, fields_of(getattr(join, side)))  # Below, it is not padded.
        getattr(placed, side).append(term)

    sides = ["left"] * (kind in NARROWS_LEFT) + ["right"] * (kind in NARROWS_RIGHT)
    for term in on:
        # A mark tells UNKNOWN from FALSE, and a filter does not.
        place(term, ["right"] if kind == "left_mark" and not term.type.nullable else sides, "on")
    if kind != "inner":
        used = {"on"} if kind in ("semi", "anti") else set()
    for term in above:
        joins = kind == "inner" and not is_pinned(term)
        if joins and term.flags & FALLIBLE:
            joins = join_key(term, width) is not None and _is_key(term, join, [*on, *above])
        place(term, _ABOVE_SIDES.get(kind, ["left"]), "on" if joins else "above")
    return placed


_ABOVE_SIDES = {"inner": ("left", "right"), "right": ("right",), "full": ()}


def _is_key(term: RexNode, rel: RelNode, others: Sequence[RexNode]) -> bool:
    """Whether a term that can fail may still go down to the inner join whose sides it equates.

    It may if it can only overflow, or if that join would have no key without it.
    """
    while isinstance(rel, Join) and (side := side_of(term, rel.left.width)) != "both":
        if side == "right":
            width = rel.left.width
            others = [shift(x, -width) for x in others if side_of(x, width) == "right"]
            term = shift(term, -width)
        rel = rel.right if side == "right" else rel.left
        rel = rel.input if isinstance(rel, Filter) else rel
    if not isinstance(rel, Join) or term.refs >> rel.width or not join_key(term, rel.left.width):
        return False
    failing = [x for x in term.walk(FALLIBLE) if not isinstance(x, RexCall) or x.op.can_fail(x)]
    # A key is computed even if the other side has no rows, and then no sub-query has been used.
    if any(is_call(x, SINGLE) for x in failing):
        return False
    return all(is_call(x, PLUS, MINUS, TIMES, NEGATE) for x in failing) or not any(
        join_key(x, rel.left.width)
        for x in (*others, *conjuncts(rel.condition))
        if not x.flags & FALLIBLE and not x.refs >> rel.width
    )


def factored(term: RexNode) -> Terms:
    """`(a AND b) OR (a AND c)` as the terms `a` and `b OR c`."""
    if not is_call(term, OR) or not is_call(term.operands[0], AND) or term.flags & VOLATILE:
        return [term]
    options = [conjuncts(option) for option in disjuncts(term)]
    common = [x for x in options[0] if not x.flags & FALLIBLE and all(x in y for y in options)]
    if not common:
        return [term]
    rest = or_(and_(x for x in option if x not in common) for option in options)
    return common + conjuncts(rest)


def implied_on(term: RexNode, fields: int) -> Terms:
    """What an OR says of these fields alone: `(a1 AND b1) OR (a2 AND b2)` implies `a1 OR a2`."""
    if not is_call(term, OR) or not term.refs & fields or not term.refs & ~fields:
        return []
    options = []
    for option in disjuncts(term):
        own = [x for x in conjuncts(option) if not x.refs & ~fields and not x.flags & _UNSAFE]
        if not own:
            return []
        options.append(and_(own))
    return [or_(options)]


def unpadded(terms: Terms, side: RelNode, offset: int) -> Terms:
    """IS NOT NULL for each field of a join's input that `terms` need and an outer join pads.

    Pushed down, it simplifies that outer join. The input's fields start at `offset`.
    """
    if not side.holds(Join) or not _has_outer_join(side):
        return []
    needed = {
        x.index - offset for t in terms for x in null_rejected(t) if isinstance(x, RexInputRef)
    }
    found = Terms()
    for field in sorted(i for i in needed if 0 <= i < side.width):
        at = [Source(side, field)]
        while at and _has_outer_join(at[0].rel) and not is_padded(at[0].rel, at[0].field):
            at = sources(at[0].rel, at[0].field)
        if at and is_padded(at[0].rel, at[0].field):
            found.append(is_not_null(fields_of(side)[field]))
    return found


@fact
def _has_outer_join(rel: RelNode) -> bool:
    """Whether a filter above `rel` might reach one."""
    if isinstance(rel, Join) and (pads_left(rel.kind) or pads_right(rel.kind)):
        return True
    return isinstance(rel, Join | Filter | Project) and any(map(_has_outer_join, rel.inputs))


def transferred(
    pairs: Sequence[tuple[int, int]], source: RelNode, terms: Terms, target: RelNode
) -> Terms:
    """The comparisons with constants that carry over from `source` to the equal fields of `target`.

    They are those known of `source`, and those among `terms`, which will filter it.
    """
    if not pairs or not (known := (*predicates(source), *terms)):
        return []
    fields = field_set([a for a, _ in pairs])
    found = []
    for term in known:
        if not term.refs & ~fields and not is_call(term, IS_NOT_NULL):
            operand = (search := search_of(term)) and search.operand
            if isinstance(operand, RexInputRef):
                refs = (fields_of(target)[b] for a, b in pairs if a == operand.index)
                found += [substitute(term, {operand.index: ref}) for ref in refs]
    return [term for term in found if term not in predicates(target)]
