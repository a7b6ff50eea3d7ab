"""Waiting for a server in a way that a cancel or a Ctrl-C can end."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Generator
from typing import TypeVar

from relbuilder.engines.cancellation import PAUSE, Cancellation

T = TypeVar("T")


def awaited(requests: Generator[T, None, None], stop: Cancellation) -> Generator[T, None, None]:
    """The items of a generator that blocks. Each is made on a thread that can be left behind.

    However this ends, `requests` is closed: at once, or else when its last request returns.
    """
    is_idle, changed = threading.Lock(), threading.Semaphore(0)
    items: list[T] = []
    errors: list[BaseException] = []

    def advance() -> None:
        with is_idle:
            try:
                items.append(next(requests))
            except BaseException as error:
                errors.append(error)
        changed.release()

    def close() -> None:
        with is_idle, contextlib.suppress(Exception):
            requests.close()

    stop.on_cancel(changed.release)
    try:
        while True:
            stop.check()
            threading.Thread(target=advance, daemon=True).start()
            try:
                while not changed.acquire(timeout=PAUSE):
                    pass
            except KeyboardInterrupt:
                stop.cancel()
                raise
            stop.check()
            if errors and isinstance(errors[0], StopIteration):
                return
            if errors:
                raise errors.pop()
            yield items.pop()
    finally:
        if stop.is_set:
            threading.Thread(target=close, daemon=True).start()
        else:
            close()
