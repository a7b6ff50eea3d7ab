"""Letting another thread stop long work that runs no rows, such as planning."""

from contextvars import ContextVar
from typing import Protocol


class Signal(Protocol):
    def check(self) -> None:
        """Raises if the work is to stop."""


#: What can stop the work that this thread is doing.
signal: ContextVar[Signal | None] = ContextVar("signal", default=None)


def checkpoint() -> None:
    """Each loop that may be long passes here, if only by way of `postorder`."""
    if current := signal.get():
        current.check()
