"""Correlation variables, and the serial numbers that they share with volatile calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from planner.metadata.facts import fact
from planner.nodes import Correlate, RelNode, Sample, plan_of
from rex.fields import field_set, map_fields, positions, rewriter, shift
from rex.nodes import (
    CORRELATED,
    FIRST_FRESH_SERIAL,
    VOLATILE,
    RexCall,
    RexCorrelVariable,
    RexFieldAccess,
    RexNode,
    RexSubQuery,
    fresh_serial,
)
from rex.traversal import postorder

Accesses = tuple[RexFieldAccess, ...]
#: A plan with none of these flags has no serial numbers.
_NUMBERED = CORRELATED | VOLATILE


def variable_of(rel: RelNode) -> int | None:
    """The variable that an operator binds."""
    return rel.__dict__.get("variable")


def outer_accesses(exprs: Iterable[RexNode]) -> Accesses:
    """The fields of correlation variables that `exprs` read and do not bind, in order."""
    found: dict[RexFieldAccess, None] = {}
    for part in (part for expr in exprs for part in expr.walk(CORRELATED)):
        if isinstance(part, RexSubQuery):
            found.update(dict.fromkeys(free_accesses(plan_of(part))))
        elif isinstance(part, RexFieldAccess) and isinstance(part.record, RexCorrelVariable):
            found[part] = None
    return tuple(found)


def owner(access: RexFieldAccess) -> int:
    """The number of the variable that is accessed."""
    assert isinstance(access.record, RexCorrelVariable)
    return access.record.id


@fact
def free_accesses(rel: RelNode) -> Accesses:
    """The fields of correlation variables that a plan reads and does not bind, in order."""
    if not rel.flags & CORRELATED:
        return ()
    below = [free_accesses(input) for input in rel.inputs]
    bound = (below.pop() if isinstance(rel, Correlate) else ()) + outer_accesses(rel.expressions)
    own = (access for access in bound if owner(access) != variable_of(rel))
    return tuple(dict.fromkeys([*(access for found in below for access in found), *own]))


def fields_read(variable: int | None, accesses: Accesses) -> int:
    """The set of fields of `variable` that are among `accesses`."""
    return field_set(access.index for access in accesses if owner(access) == variable)


def seen_from_right(condition: RexNode, left: RelNode, variable: int) -> RexNode:
    """A join's condition over the right input alone, which sees the left row as `variable`."""
    row, width = RexCorrelVariable(variable, left.row_type), left.width
    return map_fields(
        condition, lambda x: shift(x, -width) if x.index >= width else RexFieldAccess(row, x.index)
    )


class DeepRewriter:
    """Replaces parts of expressions in a plan and in all its sub-queries.

    It looks only at what has one of `flags`, and at the plans that it `enters`. `on_operator`
    may then change each operator.
    """

    def __init__(
        self,
        flags: int,
        replacement: Callable[[RexNode], RexNode | None],
        on_operator: Callable[[RelNode], RelNode] = lambda rel: rel,
        enters: Callable[[RelNode], object] = lambda rel: True,
    ) -> None:
        self._enters = enters
        self._flags, self._replacement, self._on_operator = flags, replacement, on_operator
        self._done: dict[RelNode, RelNode] = {}
        self.expression = rewriter(self._replace)

    def plan(self, plan: RelNode) -> RelNode:
        done, flags = self._done, self._flags

        def unseen(rels: Iterable[RelNode]) -> list[RelNode]:
            return [
                rel for rel in rels if rel.flags & flags and rel not in done and self._enters(rel)
            ]

        for rel in postorder(unseen([plan]), lambda rel: unseen([*rel.inputs, *rel.sub_plans()])):
            rebuilt = rel.with_inputs([done.get(input, input) for input in rel.inputs])
            done[rel] = self._on_operator(rebuilt.map_expressions(self.expression))
        return done.get(plan, plan)

    def _replace(self, expr: RexNode) -> RexNode | None:
        if not expr.flags & self._flags:
            return expr
        if (replaced := self._replacement(expr)) or not isinstance(expr, RexSubQuery):
            return replaced
        operands = tuple(map(self.expression, expr.operands))
        return RexSubQuery(expr.kind, self.plan(plan_of(expr)), operands, expr.comparison)


def rebinder(variable: int, replacement: Callable[[RexFieldAccess], RexNode]) -> DeepRewriter:
    """Replaces each access to a field of `variable`."""

    def replace(expr: RexNode) -> RexNode | None:
        match expr:
            case RexFieldAccess(RexCorrelVariable(id)) if id == variable:
                return replacement(expr)
        return None

    # A shared sub-plan may bind the same number for itself.
    return DeepRewriter(
        CORRELATED, replace, enters=lambda rel: fields_read(variable, free_accesses(rel))
    )


def serials(plan: RelNode) -> list[int]:
    """The numbers of a plan's own variables, then of its volatile calls and samples.

    Their order follows from the plan alone: an operator comes after its inputs, and before
    what can see its variable.
    """

    def parts(place: RelNode | tuple[RelNode]) -> list[RelNode | tuple[RelNode]]:
        if isinstance(place, tuple) or not place.flags & _NUMBERED:
            return []
        before = 1 if isinstance(place, Correlate) else len(place.inputs)
        return [*place.inputs[:before], (place,), *place.inputs[before:], *place.sub_plans()]

    if not plan.flags & _NUMBERED:
        return []
    roots: list[RelNode | tuple[RelNode]] = [plan]
    operators = [place[0] for place in postorder(roots, parts) if isinstance(place, tuple)]
    found = list(map(variable_of, operators))
    for rel in operators:
        calls = (part for expr in rel.expressions for part in expr.walk(VOLATILE))
        found += [x.serial for x in calls if isinstance(x, RexCall) and x.op.flags & VOLATILE]
        found += [rel.serial] if isinstance(rel, Sample) else []
    return [serial for serial in dict.fromkeys(found) if serial is not None]


def renumbered(plan: RelNode, numbers: dict[int, int]) -> RelNode:
    def on_expression(expr: RexNode) -> RexNode | None:
        if isinstance(expr, RexCorrelVariable):
            return RexCorrelVariable(numbers.get(expr.id, expr.id), expr.type)
        if isinstance(expr, RexCall) and expr.op.flags & VOLATILE:
            operands = tuple(map(rewriting.expression, expr.operands))
            return RexCall(expr.op, operands, expr.type, numbers.get(expr.serial, expr.serial))
        return None

    def on_operator(rel: RelNode) -> RelNode:
        if isinstance(rel, Sample):
            return rel.replace(serial=numbers.get(rel.serial, rel.serial))
        variable = variable_of(rel)
        return rel if variable is None else rel.replace(variable=numbers.get(variable, variable))

    if all(old == new for old, new in numbers.items()):
        return plan
    rewriting = DeepRewriter(_NUMBERED, on_expression, on_operator)
    return rewriting.plan(plan)


def finished(plan: RelNode) -> RelNode:
    """The plan with its serial numbers counted from 0, so that equal steps give equal plans."""
    if not plan.flags & _NUMBERED:
        return plan
    return renumbered(plan, positions(serials(plan)))


def adopted(plan: RelNode) -> RelNode:
    """A finished plan with fresh serial numbers, fit to become part of another."""
    if not plan.flags & _NUMBERED:
        return plan
    old = (serial for serial in serials(plan) if serial < FIRST_FRESH_SERIAL)
    return renumbered(plan, {serial: fresh_serial() for serial in old})


def continued(plan: RelNode, original: RelNode) -> RelNode:
    """A rewritten plan, whose new serial numbers now follow on from those of the `original`."""
    fresh = [serial for serial in serials(plan) if serial >= FIRST_FRESH_SERIAL]
    if not fresh:
        return plan
    taken = {*serials(original), *map(owner, free_accesses(original))}
    first = max((serial + 1 for serial in taken if serial < FIRST_FRESH_SERIAL), default=0)
    new = (serial for serial in fresh if serial not in taken)
    return renumbered(plan, {serial: number for number, serial in enumerate(new, first)})
