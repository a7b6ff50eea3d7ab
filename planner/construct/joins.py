"""Constructors of joins."""

from __future__ import annotations

from collections.abc import Iterable

from planner.conditions import join_key, side_of
from planner.construct import rows
from planner.construct.settings import STANDARD, Settings
from planner.correlation import fields_read, free_accesses, seen_from_right
from planner.nodes import AsofJoin, Correlate, Join, JoinKind, RelNode, fields_of
from planner.nodes.joins import keeps_right
from rex.calls import and_, condition, conjuncts, disjuncts, is_call, is_null, predicate
from rex.errors import ProgrammingError
from rex.fields import field_set, input_refs, ordinals, shift
from rex.functions.comparison import EQUALS, IS_NOT_DISTINCT_FROM
from rex.functions.logic import IS_TRUE
from rex.nodes import (
    CORRELATED,
    FALLIBLE,
    TRUE,
    RexCall,
    RexInputRef,
    RexNode,
)
from rex.simplify import simplify

_BY_NAME_HINT = 'to join on a column that both sides have, give its name: join("inner", "id")'


def join_fields(left: RelNode, right: RelNode) -> tuple[tuple[RexInputRef, ...], ...]:
    """References to the left's fields and to the right's, as a join's condition sees them."""
    return fields_of(left), input_refs(right.row_type, left.width)


def join(
    left: RelNode,
    right: RelNode,
    kind: JoinKind,
    conditions: Iterable[RexNode] = (),
    variable: int | None = None,
    settings: Settings = STANDARD,
) -> RelNode:
    """A Join; or a Correlate, if `right` reads the left row through `variable`."""
    on = _join_condition(conditions, kind, settings)
    if variable is not None:
        if fields_read(variable, free_accesses(left)):
            raise ProgrammingError("the left input of a join cannot read the join's variable")
        if fields_read(variable, free_accesses(right)) or not settings.convert_correlate_to_join:
            return _correlated_join(left, right, kind, on, variable, settings)
    return _with_keys_pushed(Join(left, right, on, kind, variable), settings)


def asof_join(
    left: RelNode, right: RelNode, kind: str, on: RexNode, match: RexNode, settings: Settings
) -> RelNode:
    on = _join_condition([on], kind, settings)
    return _with_keys_pushed(AsofJoin(left, right, on, match, kind), settings)  # type: ignore[arg-type]


def correlate(
    left: RelNode, right: RelNode, kind: JoinKind, variable: int, required: Iterable[int] = ()
) -> Correlate:
    fields = field_set(required) | fields_read(variable, free_accesses(right))
    return Correlate(left, right, variable, kind, tuple(ordinals(fields)))


def _join_condition(conditions: Iterable[RexNode], kind: str, settings: Settings) -> RexNode:
    on = and_([condition(x, "a join", _BY_NAME_HINT) for x in conditions])
    if not settings.simplify or on is TRUE:
        return on
    if kind == "left_mark":  # Its mark tells UNKNOWN from FALSE.
        return simplify(on)
    if on.depth > 2:
        on = and_(map(null_safe_equality, conjuncts(on)))
    return simplify(on, unknown_as=False)


def null_safe_equality(term: RexNode) -> RexNode:
    """`a IS NOT DISTINCT FROM b`, if `term` spells that out; else `term`."""
    if len(options := disjuncts(term)) == 2:
        for both_null, same in (options, options[::-1]):
            same = same.operands[0] if is_call(same, IS_TRUE) else same
            if is_call(same, EQUALS) and {*conjuncts(both_null)} == {*map(is_null, same.operands)}:
                return predicate(IS_NOT_DISTINCT_FROM, *same.operands)
    return term


def _correlated_join(
    left: RelNode, right: RelNode, kind: JoinKind, on: RexNode, variable: int, settings: Settings
) -> RelNode:
    if kind == "inner":
        return rows.filter(correlate(left, right, kind, variable), [on], None, settings)
    return looped_join(left, right, kind, on, variable, settings)


def looped_join(
    left: RelNode,
    right: RelNode,
    kind: JoinKind,
    on: RexNode,
    variable: int,
    settings: Settings = STANDARD,
) -> RelNode:
    """A Correlate whose right input is filtered by the join condition `on`."""
    right = rows.filter(right, [seen_from_right(on, left, variable)], None, settings)
    return correlate(left, right, kind, variable)


def _with_keys_pushed(rel: Join | AsofJoin, settings: Settings) -> RelNode:
    """Computes the expressions that the join equates as columns of its inputs."""
    if not settings.push_join_condition or rel.condition.flags & CORRELATED:
        return rel
    width, terms = rel.left.width, conjuncts(rel.condition)
    # A key that may fail stays behind the conditions that could be guarding it.
    is_key = [join_key(term, width) is not None for term in terms]
    pushed = {
        operand: side_of(operand, width)
        for i, term in enumerate(terms)
        if is_key[i] and (all(is_key[:i]) or not term.flags & FALLIBLE)
        for operand in term.operands
        if not isinstance(operand, RexInputRef)
    }
    if not pushed:
        return rel
    lefts, rights = ([x for x in pushed if pushed[x] == side] for side in ("left", "right"))
    left = rows.project(rel.left, [*fields_of(rel.left), *lefts], settings=settings)
    extras = (shift(expr, -width) for expr in rights)
    right = rows.project(rel.right, [*fields_of(rel.right), *extras], settings=settings)
    left_refs, right_refs = join_fields(left, right)
    columns = dict(
        zip(lefts + rights, left_refs[width:] + right_refs[rel.right.width :], strict=True)
    )

    def moved(expr: RexNode) -> RexNode:
        return columns.get(expr) or shift(expr, len(lefts), start=width)

    def moved_term(term: RexNode) -> RexNode:
        if isinstance(term, RexCall) and any(operand in columns for operand in term.operands):
            return term.with_operands(tuple(map(moved, term.operands)))
        return moved(term)

    changes = {"match": moved(rel.match)} if isinstance(rel, AsofJoin) else {}
    joined = rel.replace(left=left, right=right, condition=and_(map(moved_term, terms)), **changes)
    after = rel.right.width if keeps_right(rel.kind) else rel.width - width
    kept = [*range(width), *range(left.width, left.width + after)]
    return rows.select(joined, kept, settings)
