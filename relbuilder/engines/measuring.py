"""What a plan really does: the rows that its operators give, and the time that they take."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from planner.nodes import RelNode
from relbuilder.engines.execution import Prepared, Result, Run


class Measured(NamedTuple):
    """Totals over every time that an operator ran. A LIMIT above may have stopped it early."""

    rows: int
    #: With those of its inputs. None where it shares a loop with the operator above it.
    seconds: float | None


class Meter:
    """The measurements of one run."""

    def __init__(self) -> None:
        self._rows: dict[RelNode, list[int]] = {}
        self._handed_over: Counter[RelNode] = Counter()
        self._seconds: defaultdict[RelNode, float] = defaultdict(float)

    def counter(self, rel: RelNode) -> list[int]:
        """A list of one number, to which generated code adds each row of `rel`."""
        return self._rows.setdefault(rel, [0])

    def timed(self, prepared: Prepared, rel: RelNode) -> Prepared:
        """Measures a part that one engine runs, as its rows are handed over."""

        def record(rows: int, since: float) -> None:
            seconds = time.perf_counter() - since
            self._handed_over[rel] += rows
            self._seconds[rel] += seconds

        def start(run: Run) -> Result:
            since = time.perf_counter()
            result = prepared(run)
            record(0, since)
            return _Timed(result, record)

        return start

    def results(self) -> dict[RelNode, Measured]:
        rows = {**self._handed_over, **{rel: count for rel, (count,) in self._rows.items()}}
        return {rel: Measured(count, self._seconds.get(rel)) for rel, count in rows.items()}


class _Timed(Result):
    def __init__(self, result: Result, record: Callable[[int, float], None]) -> None:
        self._result, self._record = result, record

    def rows(self) -> Iterator[tuple[Any, ...]]:
        since = time.perf_counter()
        for row in self._result.rows():
            self._record(1, since)
            yield row
            since = time.perf_counter()
        self._record(0, since)

    def close(self) -> None:
        self._result.close()
