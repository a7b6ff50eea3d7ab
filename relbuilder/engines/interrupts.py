"""Calls that block in an engine or a driver, and how a cancellation or Ctrl-C ends them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import TypeVar

from relbuilder.engines.cancellation import PAUSE, Cancellation
from rex.errors import Error

T = TypeVar("T")


class Interruptible:
    """Makes one call at a time. `interrupt` is the engine's own way to stop it from outside.

    Whoever cancels does not wait for the engine, which is told from a new thread.
    """

    def __init__(self, interrupt: Callable[[], object], cancellation: Cancellation) -> None:
        self._interrupt, self._cancellation, self._is_closed = interrupt, cancellation, False
        self._calling, self._interrupting = threading.RLock(), threading.RLock()
        self._stop_listening = cancellation.on_cancel(
            lambda: threading.Thread(target=self.end_call, daemon=True).start()
        )

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        """What the engine raises after a cancellation is reported as that."""
        with self._calling:
            self._cancellation.check()
            try:
                yield
            except Error:
                self._cancellation.check()
                raise

    def call(self, function: Callable[[], T], worker: futures.Executor | None = None) -> T:
        """With a `worker` to make the call, this thread is free to take Ctrl-C."""
        if worker is None:
            with self.calling():
                return function()
        try:
            (running := threading.Lock()).acquire()
            future = worker.submit(self.call, function)
            future.add_done_callback(lambda _: running.release())
            while not running.acquire(timeout=PAUSE):
                pass
            return future.result()
        except KeyboardInterrupt:
            self._cancellation = abandoned = Cancellation()
            abandoned.cancel()  # The worker may not have begun.
            self.end_call()
            raise

    def end_call(self) -> None:
        """An interrupt that comes just before the engine starts is lost, so it is repeated."""
        while not self._is_closed:
            # The engine may have finished, or gone.
            with self._interrupting, contextlib.suppress(Exception):
                if not self._is_closed:
                    self._interrupt()
            if self._calling.acquire(timeout=PAUSE):
                return self._calling.release()

    def close(self) -> None:
        """No interrupt follows, so the engine's connection may go on to other work."""
        self._stop_listening()
        with self._interrupting:
            self._is_closed = True


@contextlib.contextmanager
def interruptible(interrupt: Callable[[], object], cancellation: Cancellation) -> Iterator[None]:
    """For a block that is one call."""
    with contextlib.closing(Interruptible(interrupt, cancellation)) as calls, calls.calling():
        yield
