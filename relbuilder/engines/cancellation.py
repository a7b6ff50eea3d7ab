"""Stopping a running statement from another thread."""

from __future__ import annotations

from collections.abc import Callable

from rex.errors import OperationalError


class Cancellation:
    """One statement's signal to stop. Loops look at it; what blocks is woken by a callback."""

    __slots__ = ("__weakref__", "_callbacks", "flag")

    def __init__(self) -> None:
        #: Empty until it is cancelled. Generated loops test it, which costs less than a call.
        self.flag: list[bool] = []
        self._callbacks: dict[object, Callable[[], object]] = {}

    @property
    def is_set(self) -> bool:
        return bool(self.flag)

    def cancel(self) -> None:
        self.flag[:] = [True]
        for callback in list(self._callbacks.values()):
            callback()

    def check(self) -> None:
        if self.flag:
            raise OperationalError("the query was cancelled")

    def on_cancel(self, callback: Callable[[], object]) -> Callable[[], object]:
        """Has the cancelling thread call `callback`. Gives a function that takes this back.

        If it is cancelled already, the call is made now.
        """
        key = object()
        self._callbacks[key] = callback
        if self.flag:
            callback()
        return lambda: self._callbacks.pop(key, None)
