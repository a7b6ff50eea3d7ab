"""A Match operator, compiled for one run."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from planner.nodes import Match, fields_of
from planner.patterns.automaton import Anchor, Take, steps_of, variable_named
from planner.patterns.readings import lookback_of, members_of
from planner.tables import Row
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.python import sorting
from relbuilder.engines.python.compiled import Functions
from relbuilder.engines.python.patterns.definitions import Definitions
from relbuilder.engines.python.patterns.measures import Measures
from relbuilder.engines.python.patterns.search import Partition
from rex.calls import is_call
from rex.errors import DataError
from rex.functions.row_patterns import SKIP_TO
from rex.functions.table import constant
from rex.values import Context


class Recognizer:
    """What the partitions of a Match share."""

    def __init__(self, match: Match, context: Context, cancellation: Cancellation) -> None:
        self.check_cancellation = cancellation.check
        functions, fields = Functions(context), fields_of(match.input)
        self._match, self._members = match, members_of(match)
        self.steps = steps_of(match)
        self.definitions, self.measures = Definitions(match, functions), Measures(match, functions)
        self.key = functions.key([fields[field] for field in match.partition])
        self.lookback = lookback_of(match)
        is_numbered = self.definitions.reads_number or self.measures.reads_number
        is_anchored = any(isinstance(step, Anchor) for step in self.steps)
        #: Whether a partition matters even when no match is under way in it.
        self.needs_history = bool(self.lookback) or is_numbered or is_anchored
        self.within = functions.value(match.interval)(()) if match.interval else None

    def is_within(self, first: Row, row: Row) -> bool:
        if self.within is None:
            return True
        start, end = first[self._match.order[0].index], row[self._match.order[0].index]
        return start is not None and end is not None and abs(end - start) <= self.within

    def skip(self, taken: Sequence[Take]) -> int:
        """How far from the start of this match the search goes on."""
        after = self._match.after
        if not taken or constant(after) == "SKIP TO NEXT ROW":
            return 1
        if not is_call(after, *SKIP_TO.values()):
            return len(taken)
        name = variable_named(after.operands[0])
        places = [i for i, step in enumerate(taken) if step.variable in self._members[name]]
        place = places[0 if after.op is SKIP_TO["FIRST"] else -1] if places else None
        if not place:
            problem = "it is the first of the match" if places else "the match has none"
            hint = "skip to a variable that always has a later row, or SKIP PAST LAST ROW"
            raise DataError(f"AFTER MATCH cannot skip to a row of {name}: {problem}", hint)
        return place

    def matches(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The output for a whole table."""
        partitions: dict[Any, list[Row]] = collections.defaultdict(list)
        for row in rows:
            partitions[self.key(row)].append(row)
        columns = sorting.columns_of(self._match.order, self._match.input.row_type)
        for own in partitions.values():
            yield from Partition(self, sorting.sort(own, columns), True).results()
