"""Finding the matches in one partition, whose rows may still be arriving.

The search backtracks, so the first match that it finds is the one that SQL prefers. It notes the
states that led nowhere and enters none twice, which keeps it from taking exponential time.
"""

from __future__ import annotations

from collections.abc import Generator, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from planner.patterns.automaton import Again, Anchor, Choose, Count, Permute, Repeat, Take
from planner.tables import Row

if TYPE_CHECKING:
    from relbuilder.engines.python.patterns.recognizer import Recognizer

#: A step; the position of the next row; the counters of the enclosing loops; how many of the
#: innermost loops have taken no row in this round; and what DEFINE remembers of the match so far.
State = tuple[int, int, tuple[int, ...], int, tuple[Hashable, ...]]

_SPARE_ROWS = 64


class Partition:
    """Rows in order, by their positions from the first that ever came."""

    def __init__(self, recognizer: Recognizer, rows: list[Row], is_complete: bool) -> None:
        self._recognizer = recognizer
        self._rows, self._dropped = rows, 0
        self.is_complete = is_complete
        #: Where the match that is being sought starts, and its number.
        self.start, self.number = 0, 1
        #: Set when no row that is still to come is WITHIN reach of the row at `start`.
        self.is_overdue = False
        self._dead_ends: set[State] = set()
        self._output = self._run()

    def __len__(self) -> int:
        return self._dropped + len(self._rows)

    def append(self, row: Row) -> None:
        self._rows.append(row)

    def at(self, position: int) -> Row | None:
        index = position - self._dropped
        return self._rows[index] if 0 <= index < len(self._rows) else None

    def results(self) -> Iterator[Row]:
        """The rows of output that have become final."""
        return iter(self._output.__next__, None)

    def _run(self) -> Iterator[Row | None]:
        """Yields None whenever it cannot go on without more rows."""
        recognizer, covered = self._recognizer, 0
        measures = recognizer.measures
        while True:
            while self.start >= len(self):
                yield None
            taken = yield from self._match()
            if taken is None:
                if self.start >= covered:
                    yield from measures.of_unmatched(self)
                self._move(1)
                continue
            end = self.start + len(taken)
            while end + measures.lookahead > len(self) and not self.is_complete:
                yield None
            yield from measures.of_match(self, taken)
            covered, self.number = max(covered, end), self.number + 1
            if recognizer.definitions.reads_number:
                self._dead_ends.clear()
            self._move(recognizer.skip(taken))

    def _move(self, distance: int) -> None:
        recognizer = self._recognizer
        recognizer.check_cancellation()
        self.start += distance
        self.is_overdue = False
        spare = self.start - recognizer.lookback - self._dropped
        if spare > _SPARE_ROWS + len(self._rows) // 2:
            del self._rows[:spare]
            self._dropped += spare
        # Under WITHIN, what is a dead end from one start may not be from the next.
        worth_keeping = 4 * len(recognizer.steps) * (len(self._rows) + _SPARE_ROWS)
        if recognizer.within is not None or len(self._dead_ends) > worth_keeping:
            self._dead_ends.clear()

    def _match(self) -> Generator[None, None, list[Take] | None]:
        """The step that took each row of the match at `start`; or None if there is no match."""
        recognizer, dead_ends = self._recognizer, self._dead_ends
        steps, definitions = recognizer.steps, recognizer.definitions
        taken: list[Take] = []
        path: list[State] = []
        untried: list[tuple[State, int]] = [((0, self.start, (), 0, definitions.start), 0)]
        while untried:
            (index, position, counters, idle, memory), length = untried.pop()
            del taken[position - self.start :]
            dead_ends.update(path[length:])
            del path[length:]
            while True:
                step: Any = steps[index]
                kind = step.__class__
                if kind is Take:
                    ahead = definitions.lookahead[step.variable]
                    is_sure = position + ahead < len(self) and recognizer.within is None
                    if not (is_sure or (yield from self._reaches(position, ahead))):
                        break
                    after = definitions.tests[step.variable](self, position, memory)
                    if after is None:
                        break
                    taken.append(step)
                    index, position, idle, memory = step.then, position + 1, 0, after
                elif kind is Count:
                    index, counters = step.then, (*counters, 0)
                elif kind is Again:
                    index, counters, idle = _again(step, steps[step.repeat], counters, idle)
                elif kind is Anchor:
                    while not step.is_start and position == len(self) and not self.is_complete:
                        yield None
                    if position != (0 if step.is_start else len(self)):
                        break
                    index = step.then
                elif kind is Choose and len(step.options) == 1:
                    index = step.options[0]
                elif kind is Choose or kind is Repeat or kind is Permute:
                    state = index, position, counters, idle, memory
                    if state in dead_ends:
                        break
                    path.append(state)
                    (index, counters, idle), *others = _ways(step, counters, idle)
                    for other, its_counters, its_idle in reversed(others):
                        state = other, position, its_counters, its_idle, memory
                        untried.append((state, len(path)))
                else:
                    return taken
        dead_ends.update(path)
        return None

    def _reaches(self, position: int, ahead: int) -> Generator[None, None, bool]:
        """Whether a row is at `position` for the match to take. It waits for `ahead` more."""
        while position >= len(self) and not (self.is_complete or self.is_overdue):
            yield None
        first, row = self.at(self.start), self.at(position)
        if first is None or row is None or not self._recognizer.is_within(first, row):
            return False
        while position + ahead >= len(self) and not self.is_complete:
            yield None
        return True


Way = tuple[int, tuple[int, ...], int]


def _ways(step: Choose | Repeat | Permute, counters: tuple[int, ...], idle: int) -> Sequence[Way]:
    """The steps that may follow, the preferred first, each with its counters."""
    if isinstance(step, Choose):
        return [(option, counters, idle) for option in step.options]
    outer, count = counters[:-1], counters[-1]
    leave = step.then, outer, idle
    if isinstance(step, Permute):
        turns = (turn for turn in range(len(step.parts)) if not count >> turn & 1)
        return [(step.parts[i], (*outer, count | 1 << i), idle) for i in turns] or [leave]
    enter = step.body, counters, idle + 1
    if count < step.least or count >= step.most:
        return [enter if count < step.least else leave]
    return [leave, enter] if step.is_reluctant else [enter, leave]


def _again(step: Again, repeat: Any, counters: tuple[int, ...], idle: int) -> Way:
    """A round that takes no row ends the loop, once it has had the rounds that it must."""
    outer, count = counters[:-1], counters[-1]
    if idle and count >= repeat.least:
        return repeat.then, outer, idle - 1
    # With no limit, counts past the least are all alike, and so share their dead ends.
    matters = count < repeat.least or repeat.most != float("inf")
    return step.repeat, (*outer, count + matters), max(idle - 1, 0)
