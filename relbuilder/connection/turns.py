"""How threads share a connection: one at a time has its catalog, and any may cancel the rest."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from relbuilder.engines.cancellation import Cancellation
from rex import stopping
from rex.errors import Error, InterfaceError

T = TypeVar("T")


class Turns:
    """Brief work just holds `lock`. Work that may last is given to `take`."""

    def __init__(self, on_error: Callable[[Error], None]) -> None:
        self.lock = threading.RLock()
        self.is_closed = self._is_busy = False
        self._on_error = on_error
        self._running = set[weakref.ref[Cancellation]]()

    def check_open(self) -> None:
        if self.is_closed:
            raise InterfaceError("the connection is closed")

    def new_cancellation(self) -> Cancellation:
        cancellation = Cancellation.nested()
        self._running.add(weakref.ref(cancellation, self._running.discard))
        return cancellation

    def cancel_all(self) -> None:
        for reference in self._running.copy():
            if cancellation := reference():
                cancellation.cancel()

    def take(self, work: Callable[[], T], cancellation: Cancellation | None = None) -> T:
        """Does what needs the catalog to itself. It can be cancelled, also while it waits."""
        self.check_open()
        cancellation, outer = cancellation or self.new_cancellation(), stopping.signal.get()
        try:
            stopping.signal.set(cancellation)
            if waits := self._is_busy:
                cancellation.acquire(self.lock)
            with self.lock:
                if waits:
                    self.lock.release()  # `with` holds it now, and lets go even after Ctrl-C.
                was_busy = self._is_busy
                try:
                    self._is_busy = True
                    cancellation.check()
                    return work()
                finally:
                    self._is_busy = was_busy
        except Error as error:
            self._on_error(error)
            raise
        finally:
            stopping.signal.set(outer)
