"""Proven conditions: what is TRUE of every row that a plan gives."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from planner.metadata.facts import fact
from planner.nodes import (
    Aggregate,
    Correlate,
    Exchange,
    Filter,
    Intersect,
    Join,
    Minus,
    Project,
    RelNode,
    Sample,
    Sort,
    Union,
    Values,
    fields_of,
)
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.sharing import Shared
from rex import types
from rex.calls import and_, conjuncts, equals, is_call, is_null, or_
from rex.fields import field_set, positions, remap, shift
from rex.functions.comparison import EQUALS
from rex.functions.logic import IS_NULL
from rex.nodes import FALLIBLE, SUB_QUERY, VOLATILE, RexInputRef, RexLiteral, RexNode
from rex.simplify import simplify

_MAX_PREDICATES = 64
_MAX_MOVED = 16
_MAX_SIZE = 50


@fact
def predicates(rel: RelNode) -> tuple[RexNode, ...]:
    """Some small conditions that hold for every row. None is volatile, or can fail."""
    return tuple(dict.fromkeys(_predicates(rel)))[-_MAX_PREDICATES:]


def constants(rel: RelNode) -> dict[int, RexLiteral]:
    """The fields that have one value in every row, and that value."""
    found = {}
    for term in predicates(rel):
        match term.operands:
            case [RexInputRef(index, type)] if is_call(term, IS_NULL):
                found[index] = RexLiteral(None, type.with_nullable(True))
            case [RexInputRef(index, type), RexLiteral() as value] if is_call(term, EQUALS):
                # 0.0 equals -0.0, and a value may equal one of another type.
                if type.name not in types.APPROXIMATE and type.is_like(value.type):
                    found[index] = value
    return found


def _predicates(rel: RelNode) -> Iterable[RexNode]:
    match rel:
        case Values(rows=rows) if 0 < len(rows) * rel.width <= _MAX_MOVED:
            return _of_any([tuple(map(_has_value, fields_of(rel), row)) for row in rows])
        case Filter(source, condition):
            return [*predicates(source), *_terms(condition)]
        case Sort(source) | Sample(source) | Exchange(source) | Shared(source):
            return predicates(source)
        case Project(source, exprs):
            places = {x.index: i for i, x in enumerate(exprs) if isinstance(x, RexInputRef)}
            fixed = [(i, x) for i, x in enumerate(exprs) if isinstance(x, RexLiteral)]
            own = [_has_value(fields_of(rel)[i], x) for i, x in fixed[:_MAX_PREDICATES]]
            return _moved(source, places) + own
        case Aggregate(source, keys, sets=None) if keys:
            return _moved(source, positions(keys))
        case Join(left, right, condition, kind):
            found = [] if pads_left(kind) else list(predicates(left))
            if keeps_right(kind) and not pads_right(kind):
                found += [shift(term, left.width) for term in predicates(right)]
            if kind in ("inner", "semi"):
                found += [term for term in _terms(condition) if not term.refs >> rel.width]
            return found
        case Correlate(left):
            return predicates(left)
        case Union(operands) if all(x.row_type.types == rel.row_type.types for x in operands):
            return _of_any(list(map(predicates, operands)))
        case Intersect(operands) | Minus(operands) if operands[0].row_type.is_like(rel.row_type):
            return predicates(operands[0])
    return ()


def _of_any(options: list[tuple[RexNode, ...]]) -> list[RexNode]:
    """What holds if one of these lists does: all that they share, and an OR for each field."""
    found = [term for term in options[0] if all(term in option for option in options)]
    for fields in dict.fromkeys(term.refs for term in options[0] if term not in found):
        if fields.bit_count() == 1 and len(options) <= _MAX_MOVED:
            own = (and_(x for x in option if x.refs == fields) for option in options)
            found += _terms(simplify(or_(own), unknown_as=False))
    return found


def _terms(condition: RexNode) -> list[RexNode]:
    return [
        term
        for term in conjuncts(condition)
        if term.refs and term.size <= _MAX_SIZE
        if not term.flags & (VOLATILE | FALLIBLE | SUB_QUERY)
    ]


def _has_value(field: RexNode, value: RexLiteral) -> RexNode:
    return is_null(field) if value.value is None else equals(field, value)


def _moved(source: RelNode, places: Mapping[int, int]) -> list[RexNode]:
    known = predicates(source)[-_MAX_MOVED:]
    kept = field_set(places) if known else 0
    return [remap(term, places) for term in known if not term.refs & ~kept]
