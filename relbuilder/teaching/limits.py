"""The error for work that takes too much, and a limit of time that needs no other process."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from relbuilder.connection import Connection, Cursor
from rex.errors import OperationalError


class LimitExceeded(OperationalError):
    """A job took more time or memory than it may."""


def out_of_time(seconds: float) -> LimitExceeded:
    return LimitExceeded(f"stopped, since it took more than {seconds:g} s")


@contextlib.contextmanager
def cancelled_after(seconds: float, running: Cursor | Connection) -> Iterator[None]:
    """Raises `LimitExceeded` if a query that is run inside has to be stopped."""
    is_done, is_late = threading.Event(), threading.Event()

    def watch() -> None:
        # The query may not have started when the time is up.
        while not is_done.wait(0.05 if is_late.is_set() else seconds):
            is_late.set()
            running.cancel()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except OperationalError:
        if is_late.is_set():
            raise out_of_time(seconds) from None
        raise
    finally:
        is_done.set()
