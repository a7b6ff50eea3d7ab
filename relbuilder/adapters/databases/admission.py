"""Keeping many threads from using up a server's connections."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from relbuilder.engines.cancellation import PAUSE, Cancellation

#: A query that is not read for so many seconds does not count: its reader may be waiting for ours.
_PATIENCE = 1.0


class Ticket:
    """One part of a statement, which is known by its `cancellation`."""

    def __init__(self, cancellation: Cancellation) -> None:
        self.cancellation, self.thread = cancellation, threading.current_thread()
        self.idle_since: float | None = None

    @contextlib.contextmanager
    def idle(self) -> Iterator[None]:
        """For as long as it is up to the reader when the query goes on."""
        self.idle_since = time.monotonic()
        try:
            yield
        finally:
            self.idle_since = None


class Admission:
    """Lets `limit` statements run at once, and the rest in the order in which they came.

    It counts statements, and not connections: if each of several had some of the connections that
    it needs, none would get the rest. Nor does a thread wait that has a cursor open.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._changed = limit, threading.Condition()
        self._running: set[Ticket] = set()
        self._waiting: list[Ticket] = []

    @contextlib.contextmanager
    def admitted(self, cancellation: Cancellation) -> Iterator[Ticket]:
        ticket = Ticket(cancellation)
        try:
            with self._changed:
                self._waiting.append(ticket)
                while not self._may_start(ticket):
                    cancellation.check()
                    self._changed.wait(PAUSE)
                self._running.add(ticket)
                self._waiting.remove(ticket)
                self._changed.notify_all()
            yield ticket
        finally:
            with self._changed:
                self._running.discard(ticket)
                if ticket in self._waiting:
                    self._waiting.remove(ticket)
                self._changed.notify_all()

    def _may_start(self, ticket: Ticket) -> bool:
        running = list(self._running)  # The garbage collector may close a cursor at any time.
        if any(x.cancellation is ticket.cancellation or x.thread is ticket.thread for x in running):
            return True
        if ticket is not self._waiting[0]:
            return False
        now = time.monotonic()
        busy = {x.cancellation for x in running if now - (x.idle_since or now) <= _PATIENCE}
        return len(busy) < self._limit
