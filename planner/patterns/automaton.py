"""A row pattern as numbered steps. Where there is a choice, the preferred way is listed first."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from planner.nodes import Match
from rex.calls import is_call
from rex.errors import ProgrammingError
from rex.functions import row_patterns as ops
from rex.functions.table import constant
from rex.nodes import RexCall, RexNode

MAX_STEPS = 200_000


class Take(NamedTuple):
    """Maps the next row to `variable`, if it passes its definition."""

    variable: str
    is_excluded: bool
    then: int


class Choose(NamedTuple):
    options: Sequence[int]


class Count(NamedTuple):
    """Starts a counter at 0, for the `Repeat` or `Permute` that follows."""

    then: int


class Repeat(NamedTuple):
    """Goes into `body`, which leads to an `Again`; or drops the counter and goes on."""

    least: int
    most: float
    is_reluctant: bool
    body: int
    then: int


class Again(NamedTuple):
    repeat: int


class Permute(NamedTuple):
    """Goes into a part that has not had its turn. The counter has a bit for each that has."""

    parts: Sequence[int]
    then: int


class Anchor(NamedTuple):
    """Goes on only at the start of the partition, or only at its end."""

    is_start: bool
    then: int


class Accept(NamedTuple):
    pass


Step = Take | Choose | Count | Repeat | Again | Permute | Anchor | Accept


def steps_of(match: Match) -> list[Step]:
    """The steps of its pattern. Step 0 is the first."""
    steps: list[Step] = []
    pending: list[tuple[RexNode, int, int, bool]] = []

    def add(step: Step) -> int:
        if len(steps) == MAX_STEPS:
            hint = "PERMUTE tries every order of its parts, so give it fewer, or plain variables"
            raise ProgrammingError(f"a pattern may have {MAX_STEPS:,} steps", hint)
        steps.append(step)
        return len(steps) - 1

    def sequence(parts: Sequence[RexNode], then: int, is_excluded: bool) -> int:
        """Keeps a place for each part, which is filled when its turn comes."""
        for part in reversed(parts):
            pending.append((part, add(Accept()), then, is_excluded))
            then = len(steps) - 1
        return then

    def step_of(pattern: RexNode, then: int, is_excluded: bool) -> Step:
        if not isinstance(pattern, RexCall):
            return Take(variable_named(pattern), is_excluded, then)
        op, parts = pattern.op, pattern.operands
        if op in (ops.CONCATENATION, ops.EXCLUDE):
            return Choose([sequence(parts, then, is_excluded or op is ops.EXCLUDE)])
        if op is ops.ALTERNATION:
            return Choose([sequence([part], then, is_excluded) for part in parts])
        if op in ops.ANCHORS.values():
            return Anchor(op is ops.ANCHORS["^"], then)
        if op is ops.PERMUTE and any(isinstance(part, RexCall) for part in parts):
            # An earlier order is preferred to any choice inside a part.
            return Choose([sequence(x, then, is_excluded) for x in itertools.permutations(parts)])
        head = add(Accept())
        if op is ops.PERMUTE:
            steps[head] = Permute([sequence([x], head, is_excluded) for x in parts], then)
        else:
            least, most, is_reluctant = repeats_of(pattern)
            body = sequence(parts[:1], add(Again(head)), is_excluded)
            steps[head] = Repeat(least, most, is_reluctant, body, then)
        return Count(head)

    first, end = add(Accept()), add(Accept())
    start = sequence([match.pattern], add(Anchor(False, end)) if match.strict_end else end, False)
    steps[first] = Anchor(True, start) if match.strict_start else Choose([start])
    while pending:
        pattern, place, then, is_excluded = pending.pop()
        steps[place] = step_of(pattern, then, is_excluded)
    return steps


def variable_named(pattern: RexNode) -> str:
    if not isinstance(name := constant(pattern), str):
        raise ProgrammingError(f"{pattern} is not a row pattern")
    return name


def repeats_of(pattern: RexCall) -> tuple[int, float, bool]:
    """The least and most repeats of a quantified pattern, and whether it prefers fewer."""
    match pattern.op, [constant(operand) for operand in pattern.operands[1:]]:
        case ops.QUANTIFIER, [int(least), int(most), bool(is_reluctant)]:
            if 0 <= most < least:
                raise ProgrammingError(f"a pattern cannot repeat from {least} down to {most} times")
            return max(least, 0), math.inf if most < 0 else most, is_reluctant
    raise ProgrammingError(f"{pattern} is not a row pattern")


def _parts(pattern: RexNode) -> Sequence[RexNode]:
    return pattern.operands[:1] if is_call(pattern, ops.QUANTIFIER) else pattern.operands


def sure_variables(pattern: RexNode) -> frozenset[str]:
    """The variables that have a row in every match; "*" if no match is empty."""
    sure: dict[RexNode, frozenset[str]] = {}
    for part in pattern.walk():
        inner = [sure[x] for x in _parts(part)]
        if not isinstance(part, RexCall):
            sure[part] = frozenset([str(constant(part)), "*"])
        elif part.op is ops.ALTERNATION:
            sure[part] = frozenset.intersection(*inner)
        else:
            is_optional = part.op is ops.QUANTIFIER and not repeats_of(part)[0]
            sure[part] = frozenset[str]().union(*[] if is_optional else inner)
    return sure[pattern]


def earliest_places(pattern: RexNode) -> Mapping[str, int]:
    """For each variable, the fewest rows that a match has before any row of it."""
    shortest: dict[RexNode, int] = {}
    places: dict[RexNode, dict[str, int]] = {}
    for part in pattern.walk():
        if not isinstance(part, RexCall):
            shortest[part], places[part] = 1, {str(constant(part)): 0}
            continue
        lengths, own = [shortest[x] for x in _parts(part)], dict[str, int]()
        is_in_turn = part.op in (ops.CONCATENATION, ops.EXCLUDE)
        starts = itertools.accumulate(lengths, initial=0) if is_in_turn else itertools.repeat(0)
        for start, inner in zip(starts, _parts(part), strict=False):
            for name, place in places[inner].items():
                own[name] = min(own.get(name, start + place), start + place)
        times = repeats_of(part)[0] if part.op is ops.QUANTIFIER else 1
        length = min(lengths) if part.op is ops.ALTERNATION else sum(lengths) * times
        shortest[part], places[part] = length, own
    return places[pattern]


def endless_part(match: Match) -> RexNode | None:
    """A part of the pattern that repeats without limit, and takes any row."""
    takes_any: dict[RexNode, bool] = {}
    for part in match.pattern.walk():
        inner = [takes_any[x] for x in _parts(part)]
        if not isinstance(part, RexCall):
            takes_any[part] = constant(part) not in match.variables
            continue
        takes_any[part] = any(inner) if part.op is ops.ALTERNATION else all(inner)
        if part.op is ops.QUANTIFIER and takes_any[part] and repeats_of(part)[1] == math.inf:
            return part.operands[0]
    return None
