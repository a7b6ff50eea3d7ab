"""What the expressions of DEFINE and MEASURES read from a match.

An expression is split into readings, and a formula over their values. Inside a reading, an
expression sees the fields of one row, and after them that row's classifier.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from planner.nodes import Match
from planner.patterns.automaton import earliest_places, steps_of, variable_named
from rex.calls import is_call
from rex.errors import ProgrammingError, unknown_name
from rex.fields import rewriter
from rex.functions import row_patterns as ops
from rex.functions.table import constant
from rex.nodes import (
    AGGREGATE,
    LOCAL,
    RexAggregate,
    RexCall,
    RexInputRef,
    RexLiteral,
    RexNode,
    RexPatternFieldRef,
)

PREV, NEXT, FIRST, LAST, FINAL, RUNNING = (
    ops.NAVIGATION[name] for name in ("PREV", "NEXT", "FIRST", "LAST", "FINAL", "RUNNING")
)


class Navigation(NamedTuple):
    """`expr` in one row: `shift` rows on from the `nth` from the first or last of `variable`."""

    variable: str
    expr: RexNode
    is_final: bool
    from_first: bool = False
    nth: int = 0
    shift: int = 0


class Aggregation(NamedTuple):
    """An aggregate over the rows of `variable`."""

    variable: str
    call: RexAggregate
    is_final: bool


class MatchNumber(NamedTuple):
    pass


Reading = Navigation | Aggregation | MatchNumber


class Formula(NamedTuple):
    """`expr` has a field for each of `readings`."""

    expr: RexNode
    readings: Sequence[Reading]


def members_of(match: Match) -> dict[str, frozenset[str]]:
    """The variables of the pattern that each name stands for. "*" stands for all."""
    leaves = (x for x in match.pattern.walk() if isinstance(constant(x), str))
    members = {name: frozenset([name]) for name in map(variable_named, leaves)}
    primary = list(members)
    for name in (*match.variables, *(x for _, parts in match.subsets for x in parts)):
        if name not in primary:
            raise unknown_name("pattern variable", name, primary, "PATTERN")
    for name, parts in match.subsets:
        if name in members:
            raise ProgrammingError(f'the SUBSET "{name}" has the name of another variable')
        members[name] = frozenset(parts)
    for name in map(variable_named, match.after.operands):
        if name not in members:
            raise unknown_name("pattern variable", name, members, "PATTERN")
    return members | {"*": frozenset(primary)}


def check_match(match: Match) -> None:
    """Raises whatever is wrong with it, before any row is read."""
    steps_of(match)
    members_of(match)
    for definition in match.definitions:
        formula_of(definition, match, is_definition=True)
    for measure in match.measures:
        formula_of(measure, match)


def lookback_of(match: Match) -> int:
    """How many rows before the start of a match may be read. PREV in a later row reads none."""
    members, earliest = members_of(match), earliest_places(match.pattern)

    def reach(reading: Navigation, tested: str | None) -> int:
        own = members[reading.variable]
        is_current = tested in own and not (reading.from_first or reading.nth)
        return -reading.shift - min(earliest[x] for x in own if x == tested or not is_current)

    defined = zip(match.variables, match.definitions, strict=True)
    reaches = (
        reach(reading, tested)
        for tested, expr in (*defined, *((None, x) for x in match.measures))
        for reading in formula_of(expr, match, is_definition=tested is not None).readings
        if isinstance(reading, Navigation) and reading.shift < 0
    )
    return max([0, *reaches])


def formula_of(expr: RexNode, match: Match, is_definition: bool = False) -> Formula:
    readings: dict[Reading, int] = {}

    def split(whole: RexNode, is_final: bool) -> RexNode:
        def replace(part: RexNode) -> RexNode | None:
            if not (part.refs or part.flags & (LOCAL | AGGREGATE)):
                return part
            if is_call(part, FINAL, RUNNING):
                return split(part.operands[0], _is_final(part, is_definition))
            if (reading := _reading(part, match, is_final, is_definition)) is None:
                return None
            place = readings.setdefault(reading, len(readings))
            return RexInputRef(place, part.type.with_nullable(True))

        return rewriter(replace)(whole)

    formula, members = split(expr, False), members_of(match)
    for reading in readings:
        if not isinstance(reading, MatchNumber) and reading.variable not in members:
            raise unknown_name("pattern variable", reading.variable, members.keys() - {"*"})
    return Formula(formula, list(readings))


def _is_final(mode: RexCall, is_definition: bool) -> bool:
    if mode.op is FINAL and is_definition:
        raise ProgrammingError("DEFINE cannot use FINAL, since the match is not yet known")
    return mode.op is FINAL


def _reading(expr: RexNode, match: Match, is_final: bool, is_definition: bool) -> Reading | None:
    if is_call(expr, ops.MATCH_NUMBER):
        return MatchNumber()
    if isinstance(expr, RexAggregate):
        variable, operands = _of_one_row(expr.operands, match)
        return Aggregation(variable, expr.with_operands(operands), is_final)
    is_plain = isinstance(expr, RexPatternFieldRef | RexInputRef)
    if not (is_plain or is_call(expr, ops.CLASSIFIER, PREV, NEXT, FIRST, LAST)):
        return None
    shift, nth, from_first = 0, 0, False
    if is_call(expr, PREV, NEXT):
        shift, expr = _offset(expr) * (1 if expr.op is NEXT else -1), expr.operands[0]
    if is_call(expr, FINAL, RUNNING):
        is_final, expr = _is_final(expr, is_definition), expr.operands[0]
    if is_call(expr, FIRST, LAST):
        from_first, nth, expr = expr.op is FIRST, _offset(expr), expr.operands[0]
    variable, (inner,) = _of_one_row([expr], match)
    return Navigation(variable, inner, is_final, from_first, nth, shift)


def _offset(navigation: RexCall) -> int:
    if len(navigation.operands) == 1:
        return int(navigation.op in (PREV, NEXT))
    offset = constant(navigation.operands[1])
    if not isinstance(offset, int) or offset < 0:
        raise ProgrammingError(f"the offset of {navigation.op.name} is a constant, 0 or more")
    return offset


def _of_one_row(exprs: Iterable[RexNode], match: Match) -> tuple[str, tuple[RexNode, ...]]:
    """The one variable that the expressions read, and the expressions over a row of it."""
    variables: set[str] = set()
    fields = match.input.row_type.types

    def replace(part: RexNode) -> RexNode | None:
        if is_call(part, PREV, LAST) and not _offset(part) and not part.operands[0].operands:
            part = part.operands[0]  # This is how DEFINE writes a plain field.
        if isinstance(part, RexPatternFieldRef | RexInputRef):
            if part.index >= len(fields):
                raise ProgrammingError(f"{part} is not among the {len(fields)} field(s) matched")
            variables.add(getattr(part, "variable", "*"))
            return RexInputRef(part.index, fields[part.index])
        if is_call(part, ops.CLASSIFIER):
            variables.update(map(variable_named, part.operands))
            return RexInputRef(len(fields), part.type.with_nullable(True))
        if isinstance(part, RexAggregate) or is_call(
            part, ops.MATCH_NUMBER, *ops.NAVIGATION.values()
        ):
            hint = "only FIRST or LAST may stand directly inside PREV or NEXT"
            raise ProgrammingError(f"{part} cannot be nested in an aggregate or navigation", hint)
        return part if isinstance(part, RexLiteral) else None

    inner = tuple(map(rewriter(replace), exprs))
    if len(variables) > 1:
        names = " and ".join(sorted(x if x != "*" else "the whole match" for x in variables))
        hint = "put the same variable before each of its columns"
        raise ProgrammingError(f"one aggregate or navigation cannot read both {names}", hint)
    return next(iter(variables), "*"), inner
