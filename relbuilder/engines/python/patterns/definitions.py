"""The conditions of DEFINE, and the little that they must remember of a match so far.

The memory is a tuple, so the search backtracks by picking up an earlier one. Two ways to a step
that leave the same memory have the same future.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from planner.nodes import Match
from planner.patterns.readings import (
    Aggregation,
    MatchNumber,
    Navigation,
    Reading,
    formula_of,
    members_of,
)
from relbuilder.engines.python import folds
from relbuilder.engines.python.compiled import Functions
from relbuilder.engines.python.patterns.search import Partition
from relbuilder.engines.python.pipeline import tuple_of
from rex.errors import NotSupportedError
from rex.functions.aggregates import AVG, COUNT, SUM0
from rex.nodes import TRUE

Memory = tuple[Any, ...]
#: From a partition, a position and the memory before it, to that after; None if the row fails.
Test = Callable[[Partition, int, Memory], Memory | None]


class _Register(NamedTuple):
    """An item of the memory. `update` takes its value, a partition, a position and a variable."""

    members: frozenset[str]
    start: Any
    update: Callable[[Any, Partition, int, str], Any]
    read: Callable[[Any, Partition], Any]


class Definitions:
    """A test for each variable of the pattern."""

    def __init__(self, match: Match, functions: Functions) -> None:
        self._functions, self._members = functions, members_of(match)
        self._width = match.input.width
        self._registers: dict[Reading, _Register] = {}
        given = dict(zip(match.variables, match.definitions, strict=True))
        formulas = {x: formula_of(given.get(x, TRUE), match, True) for x in self._members["*"]}
        conditions = {
            name: functions.compiler.test(expr, [self._code(x, name) for x in readings])
            for name, (expr, readings) in sorted(formulas.items())
        }
        self.tests: Mapping[str, Test] = {x: self._test(x, conditions[x]) for x in conditions}
        self.start: Memory = tuple([register.start for register in self._registers.values()])
        #: How many rows after its own the test of each variable reads.
        self.lookahead = {
            name: max([0, *(x.shift for x in formula.readings if isinstance(x, Navigation))])
            for name, formula in formulas.items()
        }
        self.reads_number = any(
            isinstance(x, MatchNumber) for formula in formulas.values() for x in formula.readings
        )

    def _test(self, variable: str, condition: str) -> Test:
        """While its condition is tested, a row already counts as one of the variable."""
        compiler = self._functions.compiler
        arguments = "partition", "position", compiler.bind(variable)
        updated = tuple_of(
            compiler.apply(x.update, f"memory[{i}]", *arguments)
            if variable in x.members
            else f"memory[{i}]"
            for i, x in enumerate(self._registers.values())
        )
        code = f"after if (after := {updated}) is not None and {condition} else None"
        return self._functions.define("partition, position, memory", code)

    def _code(self, reading: Reading, variable: str) -> str:
        compiler = self._functions.compiler
        if isinstance(reading, MatchNumber):
            return "partition.number"
        if isinstance(reading, Navigation):
            reading = self._without_shifted_classifier(reading)
            is_own = variable in self._members[reading.variable]
            if is_own and not (reading.from_first or reading.nth):
                read = navigator(reading, self._width, self._functions)
                return compiler.apply(read, "partition", "position", compiler.bind(variable))
        if reading not in self._registers:
            self._registers[reading] = (
                self._rows(reading) if isinstance(reading, Navigation) else self._fold(reading)
            )
        place = list(self._registers).index(reading)
        return compiler.apply(self._registers[reading].read, f"after[{place}]", "partition")

    def _without_shifted_classifier(self, reading: Navigation) -> Navigation:
        if not (reading.shift and reading.expr.refs >> self._width):
            return reading
        if reading.variable != "*" or reading.from_first or reading.shift > 0:
            raise NotSupportedError("DEFINE can shift CLASSIFIER only as PREV(CLASSIFIER(), n)")
        return reading._replace(nth=reading.nth - reading.shift, shift=0)

    def _rows(self, reading: Navigation) -> _Register:
        """It keeps the first or the last few rows of a variable, each as a position and a name."""
        count, value = reading.nth + 1, navigator(reading, self._width, self._functions)

        def update(kept: Memory, _: Partition, position: int, variable: str) -> Memory:
            if reading.from_first:
                return kept if len(kept) == count else (*kept, (position, variable))
            return ((position, variable), *kept[: count - 1])

        def read(kept: Memory, partition: Partition) -> Any:
            return value(partition, *kept[-1]) if len(kept) == count else None

        return _Register(self._members[reading.variable], (), update, read)

    def _fold(self, reading: Aggregation) -> _Register:
        """It keeps the aggregate's own state if that cannot change in place, and else its rows."""
        call, members = reading.call, self._members[reading.variable]
        condition, arguments, fold = folds.fold_of(call)
        inputs = self._functions.values(arguments, condition)
        is_plain = not (call.distinct or call.distinct_keys or call.type.types)
        if is_plain and (fold.start is None or call.function in (COUNT, SUM0, AVG)):

            def add(state: Any, partition: Partition, position: int, variable: str) -> Any:
                values = inputs((*(partition.at(position) or ()), variable))
                return state if values is None else folds.advanced(fold, state, [values])

            return _Register(
                members, folds.empty_state(fold), add, lambda state, _: folds.finished(fold, state)
            )

        def read(kept: Memory, partition: Partition) -> Any:
            rows = (inputs((*(partition.at(at) or ()), variable)) for at, variable in kept)
            return folds.result_of(fold, [row for row in rows if row is not None])

        return _Register(members, (), lambda kept, _, at, name: (*kept, (at, name)), read)


def navigator(
    reading: Navigation, width: int, functions: Functions
) -> Callable[[Partition, int, str | None], Any]:
    """From a position that is not yet shifted, and a classifier, to the reading's value."""
    fields = [*(f"row[{i}]" for i in range(width)), "classifier"]
    value = functions.compiler.value(reading.expr, fields)
    code = f"None if (row := partition.at(position + {reading.shift})) is None else {value}"
    return functions.define("partition, position, classifier", code)
