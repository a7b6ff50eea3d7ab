"""Rows that get through a plan, or all but do. Random rows would seldom pass even one join."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from relbuilder.counterexamples.atoms import Atom
from relbuilder.counterexamples.databases import Column, Name, Row
from relbuilder.counterexamples.outlines import Outline
from relbuilder.counterexamples.values import fitted, ordinary
from rex.nodes import RexCall, RexNode

#: A test, and whether it should be TRUE.
Goal = tuple[Atom, bool]

_PASSES = 3
_TRIES = 10
_KEEPS_TRUTH = {"IS TRUE": True, "IS NOT FALSE": True}
_KEEPS_TRUTH |= {"NOT": False, "IS FALSE": False, "IS NOT TRUE": False}


class Witnesses:
    """Makes a row for each table of an outline, so that nearly all of its conditions hold."""

    def __init__(self, outline: Outline, atom_of: Callable[[RexNode], Atom]) -> None:
        self.outline, self._atom_of = outline, atom_of
        self._types = [type for table in outline.tables for type in table.row_type.types]
        #: The column behind each field that the outline's expressions read.
        self.columns: list[Column] = [
            (table.name, i) for table in outline.tables for i in range(len(table.row_type.types))
        ]
        tests = (*outline.conditions, *outline.branches)
        self.atoms = list(dict.fromkeys(atom for test in tests for atom in self._atoms(test)))

    def _atoms(self, test: RexNode) -> list[Atom]:
        if isinstance(test, RexCall) and test.op.name in ("AND", "OR", *_KEEPS_TRUTH):
            return [atom for part in test.operands for atom in self._atoms(part)]
        return [self._atom_of(test)] if test.refs else []

    def make(self, random: Random, draw: Callable[[Column], Any]) -> list[tuple[Name, Row]]:
        """Rows with their tables. `draw` gives a column's value where no condition does."""
        outline = self.outline
        missing = {i for run in outline.optional if random.random() < 0.5 for i in run}
        conditions = outline.conditions
        broken = random.randrange(len(conditions)) if conditions and random.random() < 0.3 else -1
        wanted = [(test, i != broken) for i, test in enumerate(conditions)]
        branches = random.sample(outline.branches, min(len(outline.branches), random.randrange(3)))
        wanted += [(test, True) for test in branches]
        goals = [goal for test, truth in wanted for goal in self._goals(test, truth, random)]
        values = list(map(draw, self.columns))
        self._solve(goals, values, random, draw)
        rows, rest = [], iter(values)
        for i, table in enumerate(outline.tables):
            row = tuple([next(rest) for _ in table.row_type.types])
            rows += [(table.name, row)] * (i not in missing)
        return rows

    def _goals(self, test: RexNode, truth: bool, random: Random) -> Iterator[Goal]:
        """One way for a condition to have this truth."""
        name = test.op.name if isinstance(test, RexCall) else ""
        if name in _KEEPS_TRUTH:
            yield from self._goals(test.operands[0], truth == _KEEPS_TRUTH[name], random)
        elif name in ("AND", "OR"):
            deciding = random.choice(test.operands)
            for part in test.operands:
                if part is deciding or truth == (name == "AND"):
                    yield from self._goals(part, truth, random)
                elif name == "AND":
                    yield from self._goals(part, True, random)
        elif test.refs:
            yield self._atom_of(test), truth

    def _solve(
        self, goals: list[Goal], values: list[Any], random: Random, draw: Callable[[Column], Any]
    ) -> None:
        """Changes one value at a time, as long as that leaves no more goals unmet than before."""
        tied = _tied_fields(goals)
        for field, group in tied.items():
            if field == group[0]:
                self._set(values, group, values[random.choice(group)])
        goals_on: dict[int, list[Goal]] = {}
        for goal in goals:
            for field in goal[0].fields:
                goals_on.setdefault(tied[field][0], []).append(goal)

        def unmet(among: list[Goal]) -> int:
            return sum([bool(atom.holds(values)) != truth for atom, truth in among])

        for goal in goals * _PASSES:
            atom = goal[0]
            for attempt in range(_TRIES):
                if not unmet([goal]):
                    break
                field = random.choice(atom.fields)
                group, affected = tied[field], goals_on[tied[field][0]]
                choices = atom.hints[field]
                if len(atom.fields) > 1 and (attempt % 3 == 1 or not choices):
                    choices = atom.turns(values, field)
                if not choices or attempt % 3 == 2:
                    choices = [draw(self.columns[field]), *[None] * (attempt == 2)]
                before, old = unmet(affected), [values[i] for i in group]
                self._set(values, group, random.choice(choices), field)
                if unmet(affected) > before:
                    for i, value in zip(group, old, strict=True):
                        values[i] = value

    def _set(self, values: list[Any], group: list[int], value: Any, source: int = -1) -> None:
        for field in group:
            type = self._types[field]
            if value is None:
                values[field] = None if type.nullable else values[field]
            elif field == source or all(type.is_like(self._types[i]) for i in group):
                values[field] = value
            else:
                values[field] = (fitted([value], type) or ordinary(type))[0]


def _tied_fields(goals: list[Goal]) -> dict[int, list[int]]:
    """For each field, those that must equal it, and so change with it."""
    tied = {field: [field] for atom, _ in goals for field in atom.fields}
    for atom, truth in goals:
        if truth and atom.equates and atom.pair:
            left, right = (tied[field] for field in atom.pair)
            if left is not right:
                left += right
                tied.update(dict.fromkeys(right, left))
    return tied
