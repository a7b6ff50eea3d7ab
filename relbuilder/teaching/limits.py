"""The error for work that takes too much, and a limit of time that needs no other process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from relbuilder.engines.cancellation import Cancellation, time_limit
from rex.errors import OperationalError


class LimitExceeded(OperationalError):
    """A job took more time or memory than it may."""


def out_of_time(seconds: float) -> LimitExceeded:
    return LimitExceeded(f"stopped, since it took more than {seconds:g} s")


@contextlib.contextmanager
def cancelled_after(seconds: float) -> Iterator[None]:
    """Raises `LimitExceeded` if a query that is run inside has to be stopped."""
    with time_limit(seconds):
        try:
            yield
        except OperationalError:
            if Cancellation.current().is_set:
                raise out_of_time(seconds) from None
            raise
