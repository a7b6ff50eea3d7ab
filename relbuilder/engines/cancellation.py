"""Stopping a statement from another thread, or when its time is up."""

from __future__ import annotations

import contextlib
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import cast

from rex import stopping
from rex.errors import OperationalError, ProgrammingError

#: The longest wait between two looks. Once Polars is imported, Ctrl-C ends no wait that has none.
PAUSE = 0.02


class Cancellation:
    """One statement's signal to stop. Loops look at it; what blocks is woken by a callback."""

    __slots__ = ("__weakref__", "_callbacks", "_followed", "flag")

    def __init__(self) -> None:
        #: Empty until it has the reason to stop. Generated loops test it, which is quick.
        self.flag: list[str] = []
        self._callbacks: dict[object, Callable[[], object]] = {}
        self._followed: Cancellation | None = None

    @staticmethod
    def current() -> Cancellation:
        """That of the statement or time limit that this thread is in. Without one, a new one."""
        return cast("Cancellation | None", stopping.signal.get()) or Cancellation()

    @staticmethod
    def nested() -> Cancellation:
        """A new one that stops with the current one, as a query that fills a view must."""
        inner = Cancellation()
        inner.follow_current()
        return inner

    def follow_current(self) -> None:
        """From now on it also stops with the statement or time limit that this thread is in."""
        outer = cast("Cancellation | None", stopping.signal.get())
        if outer and outer is not self and outer is not self._followed:
            self._followed = outer
            # Weakly, so that a cursor that is dropped is freed.
            reference = weakref.ref(self, lambda _: forget())

            def pass_on() -> None:
                if (alive := reference()) and not alive.flag:
                    alive.cancel(outer.flag[0])

            forget = outer.on_cancel(pass_on)

    @property
    def is_set(self) -> bool:
        return bool(self.flag)

    def cancel(self, reason: str = "the query was cancelled") -> None:
        self.flag[:] = self.flag or [reason]
        for callback in list(self._callbacks.values()):
            callback()

    def check(self) -> None:
        if self.flag:
            raise OperationalError(self.flag[0])

    def acquire(self, lock: threading.RLock) -> None:
        """Waits until it has the lock, or else until it is cancelled."""
        while not lock.acquire(timeout=PAUSE):
            self.check()

    def on_cancel(self, callback: Callable[[], object]) -> Callable[[], object]:
        """Has the cancelling thread call `callback`. Gives a function that takes this back.

        If it is cancelled already, the call is made now.
        """
        key = object()
        self._callbacks[key] = callback
        if self.flag:
            callback()
        return lambda: self._callbacks.pop(key, None)


@contextlib.contextmanager
def holding_ctrl_c(cancellation: Cancellation | None = None) -> Iterator[None]:
    """For work that must not be left half done: Ctrl-C only cancels it, and is raised at its end.

    A second Ctrl-C is raised at once. Another's handler, such as PySpark's, still has its say.
    """
    usual, pressed = signal.getsignal(signal.SIGINT), list[bool]()
    is_main = threading.current_thread() is threading.main_thread()
    is_held_already = getattr(usual, "__module__", None) == __name__
    if not is_main or is_held_already or not callable(usual):
        yield
        return

    def hold(number: int, frame: FrameType | None) -> None:
        try:
            usual(number, frame)
        except KeyboardInterrupt:
            pressed.append(True)
            signal.signal(signal.SIGINT, usual)
            if cancellation:
                cancellation.cancel()

    try:
        signal.signal(signal.SIGINT, hold)
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            raise KeyboardInterrupt from None


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Cancels what this thread plans, runs and fetches inside the block, once the time is up.

    It raises OperationalError, and a write changes nothing. Other threads' statements go on.
    """
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise ProgrammingError(f"a time limit cannot be {seconds!r}", "give a number of seconds")
    limit = Cancellation.nested()
    reason = f"the query was cancelled at its time limit of {seconds:g} s"
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), limit.cancel, [reason])
    timer.daemon = True
    outer = stopping.signal.get()
    try:
        stopping.signal.set(limit)
        timer.start()
        yield
    finally:
        stopping.signal.set(outer)
        timer.cancel()
