"""Calls of DuckDB that Ctrl-C can stop."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

T = TypeVar("T")


class Interruptible:
    """DuckDB looks for signals only between its tasks, and one task may run for hours.

    So the main thread, which alone gets signals, waits while another thread makes the call.
    """

    def __init__(self, interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        self._worker = futures.ThreadPoolExecutor(1, "relbuilder-duckdb")

    def call(self, function: Callable[[], T]) -> T:
        main = threading.main_thread()
        # Once Python has begun to exit, its main thread is not alive and no other may start.
        if threading.current_thread() is not main or not main.is_alive():
            return function()
        future = self._worker.submit(function)
        try:
            return future.result()
        finally:
            while not future.done():
                self._interrupt()
                futures.wait([future], timeout=0.01)

    def close(self) -> None:
        self._worker.shutdown(wait=False)
