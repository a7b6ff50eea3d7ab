"""Calls of DuckDB that Ctrl-C or a cancellation can stop."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from relbuilder.engines.cancellation import Cancellation

T = TypeVar("T")
_PAUSE = 0.01


class Interruptible:
    """DuckDB looks for signals only between its tasks, and one task may run for hours.

    So the main thread, which alone gets signals, waits while another thread makes the call. An
    interrupt that comes just before a call is lost, so it is repeated until the call has ended.
    """

    def __init__(self, interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        self._worker = futures.ThreadPoolExecutor(1, "relbuilder-duckdb")
        self._is_calling = False
        self._cancellation = Cancellation()
        self._stop_listening: Callable[[], object] = lambda: None

    def stop_on(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        self._stop_listening = cancellation.on_cancel(
            lambda: threading.Thread(target=self._end_call, daemon=True).start()
        )

    def check(self) -> None:
        self._cancellation.check()

    def call(self, function: Callable[[], T]) -> T:
        def calling() -> T:
            self._is_calling = True
            try:
                self.check()
                return function()
            finally:
                self._is_calling = False

        main = threading.main_thread()
        # Once Python has begun to exit, its main thread is not alive and no other may start.
        if threading.current_thread() is not main or not main.is_alive():
            return calling()
        future = self._worker.submit(calling)
        try:
            return future.result()
        finally:
            while not future.done():
                self._interrupt()
                futures.wait([future], timeout=_PAUSE)

    def _end_call(self) -> None:
        import duckdb

        while self._is_calling:
            try:
                self._interrupt()
            except duckdb.ConnectionException:  # The call has ended, and closed its connection.
                return
            time.sleep(_PAUSE)

    def close(self) -> None:
        self._stop_listening()
        self._worker.shutdown(wait=False)
