"""The hand-over between the threads that read streams and the one that fetches rows.

Events are read only while a row is wanted, so a query reads no further than it must.
"""

from __future__ import annotations

import collections
import threading
from collections.abc import Iterator
from typing import Any

from planner.tables import Row
from relbuilder.engines.cancellation import Cancellation
from rex.errors import OperationalError

# Changing threads for each row is slow, so a reader who has taken many may be run ahead of.
_ROWS_PER_SPARE_ROW = 128
_MAX_SPARE_ROWS = 1024


class Flow:
    def __init__(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        #: Held while an event passes through the operators.
        self.lock = threading.Lock()
        self._next_in_line = threading.Lock()
        #: Not empty while events are to be read. A list is quicker to test than an attribute.
        self.wanted: list[bool] = []
        self.stopped = threading.Event()
        self._changed = threading.Condition()
        self._rows: collections.deque[Row] = collections.deque()
        self.pushed = self._given = self._turns = 0
        self._is_finished = False
        self._error: BaseException | None = None

    def queue_for_lock(self) -> None:
        with self._next_in_line:
            self.lock.acquire()

    def give_way(self) -> None:
        """Waits until a thread that has queued gets the lock, which a busy one would else keep."""
        with self._next_in_line:
            pass

    def push(self, row: Row) -> None:
        with self._changed:
            self._rows.append(row)
            self.pushed += 1
            if len(self._rows) > min(self._given // _ROWS_PER_SPARE_ROW, _MAX_SPARE_ROWS):
                self.wanted.clear()
            self._changed.notify_all()

    def finish(self, error: BaseException | None = None) -> None:
        """The rows so far are still given, and then the error if there is one."""
        with self._changed:
            if not self.stopped.is_set():
                self._is_finished, self._error = True, error
            self.stop()

    def stop(self) -> None:
        with self._changed:
            self.wanted.clear()
            self.stopped.set()
            self._changed.notify_all()

    def hold_until_fetched(self) -> None:
        """No more events are wanted until the rows so far have been given."""
        with self._changed:
            if self._rows:
                self.wanted.clear()

    def is_abandoned(self, number: int) -> bool:
        """Of a query that has stopped: whether the rows from that one on were left unfetched."""
        return not self._is_finished and self._given <= number < self.pushed

    def await_turn(self) -> bool:
        """Waits until more rows are wanted. False if none ever will be.

        Each thread that waits gets its turn, even if another has met the demand by then.
        """
        with self._changed:
            turn = self._turns
            self._changed.wait_for(
                lambda: self.wanted or self._turns > turn or self.stopped.is_set()
            )
        return not self.stopped.is_set()

    def rows(self) -> Iterator[tuple[Any, ...]]:
        while self._rows or self._await_rows():
            self._cancellation.check()
            self._given += 1
            yield self._rows.popleft()  # type: ignore[misc]

    def _await_rows(self) -> bool:
        with self._changed:
            if not (self._rows or self.stopped.is_set()):
                self.wanted[:], self._turns = [True], self._turns + 1
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._rows or self.stopped.is_set())
        self._cancellation.check()
        if self._rows:
            return True
        if not self._is_finished:
            raise OperationalError("the cursor was closed while it waited for a row")
        if self._error:
            raise self._error
        return False
