"""The rows of output for a match."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from planner.nodes import Match
from planner.patterns.automaton import Take
from planner.patterns.readings import (
    Aggregation,
    MatchNumber,
    Navigation,
    Reading,
    formula_of,
    members_of,
)
from planner.tables import Row
from relbuilder.engines.python import folds
from relbuilder.engines.python.compiled import Functions
from relbuilder.engines.python.patterns.definitions import navigator
from relbuilder.engines.python.patterns.search import Partition
from relbuilder.engines.python.pipeline import tuple_of
from relbuilder.engines.python.sliding import growing

#: From a partition, the variable of each row of its match, and how many of those rows each row of
#: output sees, to a reading's value in each row of output.
Column = Callable[[Partition, Sequence[str], Sequence[int]], Iterable[Any]]


class Measures:
    def __init__(self, match: Match, functions: Functions) -> None:
        self._match, self._functions, self._members = match, functions, members_of(match)
        formulas = [formula_of(measure, match) for measure in match.measures]
        readings = list(dict.fromkeys(x for formula in formulas for x in formula.readings))
        self._columns = list(map(self._column, readings))
        self.reads_number = any(isinstance(x, MatchNumber) for x in readings)
        self.lookahead = max([0, *(x.shift for x in readings if isinstance(x, Navigation))])
        names = {reading: f"reading{i}" for i, reading in enumerate(readings)}
        kept = [f"row[{field}]" for field in match.kept]
        values = [functions.compiler.value(x, [names[y] for y in own]) for x, own in formulas]
        self._row = functions.define(", ".join(["row", *names.values()]), tuple_of(kept + values))
        self._unmatched = functions.define("row", tuple_of(kept + ["None"] * len(values)))

    def of_unmatched(self, partition: Partition) -> list[Row]:
        is_shown = self._match.showing == "WITH UNMATCHED ROWS"
        return [self._unmatched(partition.at(partition.start))] if is_shown else []

    def of_match(self, partition: Partition, taken: Sequence[Take]) -> Iterable[Row]:
        """An empty match stands at the row where it was found."""
        if not taken and self._match.showing == "OMIT EMPTY MATCHES":
            return []
        seen = [len(taken)]
        if taken and self._match.all_rows:
            seen = [count for count, step in enumerate(taken, 1) if not step.is_excluded]
        variables = [step.variable for step in taken]
        rows = [partition.at(partition.start + max(count - 1, 0)) for count in seen]
        return map(self._row, rows, *[x(partition, variables, seen) for x in self._columns])

    def _column(self, reading: Reading) -> Column:
        if isinstance(reading, MatchNumber):
            return lambda partition, *_: itertools.repeat(partition.number)
        own = self._rows(reading) if isinstance(reading, Navigation) else self._fold(reading)
        if not reading.is_final:
            return own
        return lambda partition, variables, seen: (
            [*own(partition, variables, [len(variables)])] * len(seen)
        )

    def _rows(self, reading: Navigation) -> Column:
        members = self._members[reading.variable]
        value = navigator(reading, self._match.input.width, self._functions)

        def column(
            partition: Partition, variables: Sequence[str], seen: Sequence[int]
        ) -> Iterable[Any]:
            is_member = [variable in members for variable in variables]
            places = list(itertools.compress(itertools.count(), is_member))
            members_among = [0, *itertools.accumulate(is_member)]
            for count in map(members_among.__getitem__, seen):
                if count <= reading.nth:
                    yield None
                    continue
                place = places[reading.nth if reading.from_first else count - 1 - reading.nth]
                shifted = place + reading.shift
                classifier = variables[shifted] if 0 <= shifted < len(variables) else None
                yield value(partition, partition.start + place, classifier)

        return column

    def _fold(self, reading: Aggregation) -> Column:
        members = self._members[reading.variable]
        condition, arguments, accumulator = folds.fold_of(reading.call)
        of_row = self._functions.values(arguments, condition)

        def column(
            partition: Partition, variables: Sequence[str], seen: Sequence[int]
        ) -> Iterable[Any]:
            inputs = [
                of_row((*(partition.at(at) or ()), variable)) if variable in members else None
                for at, variable in enumerate(variables, partition.start)
            ]
            return growing(accumulator, inputs, ([range(count)] for count in seen))

        return column
