"""Proven functional dependencies: rows that agree on some fields agree on others too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from planner.conditions import compares_as_is
from planner.metadata.facts import fact
from planner.metadata.keys import is_unique, unique_keys
from planner.nodes import Aggregate, Filter, Join, Project, RelNode, Sample, Sort, Values
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.sharing import Shared
from rex import types
from rex.calls import conjuncts, is_call
from rex.fields import field_set, fields_used, first_fields, moved_fields, ordinals, positions
from rex.functions.comparison import EQUALS, IS_NOT_DISTINCT_FROM
from rex.functions.logic import IS_NULL
from rex.nodes import SUB_QUERY, VOLATILE, WINDOW, RexInputRef, RexNode

_MAX_DEPENDENCIES = 48


class Dependency(NamedTuple):
    """Two sets of fields. NULL counts as a value, and an empty `given` makes `fixed` constant."""

    given: int
    fixed: int


def determined(rel: RelNode, fields: int) -> int:
    """The set of all fields on which rows agree if they agree on `fields`."""
    known, before = dependencies(rel), -1
    while fields != before:
        before = fields
        for given, fixed in known:
            if not given & ~fields:
                fields |= fixed
    return fields


def determines_row(rel: RelNode, fields: int) -> bool:
    """As `is_unique`, and it also sees the parts of a key that a filter or a join has fixed."""
    if isinstance(rel, Project) and not is_unique(rel, fields):  # It may have dropped such a part.
        if not unique_keys(rel.input) and not isinstance(rel.input, Values):
            return False
        exprs = (rel.exprs[field] for field in ordinals(determined(rel, fields)))
        rel, fields = rel.input, fields_used(x for x in exprs if isinstance(x, RexInputRef))
    return is_unique(rel, fields) or (
        bool(unique_keys(rel)) and is_unique(rel, determined(rel, fields))
    )


@fact
def dependencies(rel: RelNode) -> tuple[Dependency, ...]:
    by_key = [Dependency(key, first_fields(rel.width)) for key in unique_keys(rel)]
    found = {x: None for x in (*by_key, *_dependencies(rel)) if x.fixed & ~x.given}
    return tuple(found)[:_MAX_DEPENDENCIES]


def _dependencies(rel: RelNode) -> Iterable[Dependency]:
    match rel:
        case Filter(source, condition):
            return [*_equalities(condition), *dependencies(source)]
        case Sort(source) | Sample(source) | Shared(source):
            return dependencies(source)
        case Project():
            return _projected(rel)
        case Aggregate(source, keys, sets=None):
            return _moved(dependencies(source), positions(keys))
        case Join(left, right, condition, kind):
            # A padded row agrees with a real row of NULLs, and need not equal it.
            found = [] if pads_left(kind) else list(dependencies(left))
            if keeps_right(kind) and not pads_right(kind):
                found += [
                    Dependency(a << left.width, b << left.width) for a, b in dependencies(right)
                ]
            return found + (_equalities(condition) if kind == "inner" else [])
    return ()


def _equalities(condition: RexNode) -> list[Dependency]:
    found = []
    for term in conjuncts(condition):
        if is_call(term, IS_NULL) and isinstance(term.operands[0], RexInputRef):
            found.append(Dependency(0, term.refs))
        elif is_call(term, EQUALS, IS_NOT_DISTINCT_FROM) and not term.flags & (
            VOLATILE | SUB_QUERY
        ):
            for field, value in (term.operands, term.operands[::-1]):
                is_plain = isinstance(value, RexInputRef) or not value.refs
                if isinstance(field, RexInputRef) and is_plain and compares_as_is(field, value):
                    found.append(Dependency(value.refs, field.refs))
    return found


def _projected(rel: Project) -> list[Dependency]:
    places: dict[int, int] = {}
    for i, expr in enumerate(rel.exprs):
        if isinstance(expr, RexInputRef):
            places.setdefault(expr.index, i)
    found, kept = _moved(dependencies(rel.input), places), field_set(places)
    for i, expr in enumerate(rel.exprs):
        if len(found) > _MAX_DEPENDENCIES:
            break
        if isinstance(expr, RexInputRef):
            if (first := places[expr.index]) != i:
                found += [Dependency(1 << first, 1 << i), Dependency(1 << i, 1 << first)]
        elif not expr.refs & ~kept and not expr.flags & (VOLATILE | WINDOW | SUB_QUERY):
            read = ordinals(expr.refs)
            # 0.0 and -0.0 agree, and a function may tell them apart.
            if not any(rel.input.row_type.types[x].name in types.APPROXIMATE for x in read):
                found.append(Dependency(field_set(places[x] for x in read), 1 << i))
    return found


def _moved(known: Iterable[Dependency], places: Mapping[int, int]) -> list[Dependency]:
    kept = field_set(places)
    return [
        Dependency(moved_fields(given, places), moved_fields(fixed & kept, places))
        for given, fixed in known
        if not given & ~kept and fixed & kept
    ]
