"""Having all the queries that one run sends to a source see it as it was at one moment."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from relbuilder.engines.engine import Engine
from relbuilder.engines.execution import Prepared, Result, Run

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")


def at_one_moment(prepared: Prepared, engines: Sequence[Engine]) -> Prepared:
    """Else a transfer that commits between two queries would be counted twice, or not at all."""

    def start(run: Run) -> Result:
        with contextlib.ExitStack() as held:
            moments = {engine: held.enter_context(engine.moment()) for engine in engines}
            result = prepared(run._replace(moments=moments))
            return _Holding(result, held.pop_all()) if any(moments.values()) else result

    return start


class _Holding(Result):
    """It lets the moments go once its rows end, or fail."""

    def __init__(self, result: Result, held: contextlib.ExitStack) -> None:
        self._result, self._held = result, held

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return _within(self._held, self._result.rows())

    def batches(self) -> Iterator[pyarrow.RecordBatch] | None:
        batches = self._result.batches()
        return None if batches is None else _within(self._held, batches)

    def track_progress(self) -> Callable[[], float | None]:
        return self._result.track_progress()

    def close(self) -> None:
        with contextlib.closing(self._held):
            self._result.close()


def _within(held: contextlib.ExitStack, items: Iterator[T]) -> Iterator[T]:
    with contextlib.closing(held):
        yield from items
