"""The connections to one database."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from relbuilder.engines.cancellation import Cancellation, holding_ctrl_c


class Pool:
    """Each borrower has a connection to itself, in autocommit mode. None waits for another here:
    `Admission` keeps their number down. Up to `most_idle` connections are kept for later ones.

    For a transaction, `pin` has all borrowers take turns at one connection.
    """

    def __init__(
        self, connect: Callable[[], Any], is_broken: Callable[[Any], bool], most_idle: int
    ) -> None:
        self._connect, self._is_broken, self._most_idle = connect, is_broken, most_idle
        self._idle: list[Any] = []
        #: Held by the borrower of the pinned connection, and while a transaction begins or ends.
        self.turn = threading.RLock()
        self.pinned: Any = None
        #: Whether the pinned connection has gone, and its transaction with it.
        self.is_lost = False
        weakref.finalize(self, _close_all, self._idle)

    @property
    def has_idle(self) -> bool:
        return self.pinned is None and bool(self._idle)

    @contextlib.contextmanager
    def lease(self, cancellation: Cancellation | None = None) -> Iterator[Any]:
        """A borrower that ends by an exception may have left rows unread, so that closes it."""
        if self.pinned is not None:
            (cancellation or Cancellation()).acquire(self.turn)
            with self.turn, holding_ctrl_c(cancellation):
                self.turn.release()  # `with` holds it now.
                if (pinned := self.pinned) is not None:
                    try:
                        yield pinned
                    except (Exception, KeyboardInterrupt):
                        if self._is_broken(pinned):
                            self.is_lost = True
                            _close_all([pinned])
                        raise
                    return
        connection = self._take()
        try:
            yield connection
        except BaseException:
            _close_all([connection])
            raise
        self._give_back(connection)

    def pin(self) -> Any:
        """The connection that every lease gives from now until `unpin`."""
        with self.turn:
            if self.pinned is None:
                self.pinned = self._take()
            return self.pinned

    def unpin(self, is_sound: bool = True) -> None:
        """Call it once the transaction has ended. A connection that is not sound is closed."""
        with self.turn:
            connection, self.pinned, self.is_lost = self.pinned, None, False
        if connection is not None:
            self._give_back(connection, is_sound)

    def close_idle(self) -> None:
        _close_all(self._idle)

    def _give_back(self, connection: Any, is_sound: bool = True) -> None:
        if is_sound and len(self._idle) < self._most_idle:
            self._idle.append(connection)
        else:
            _close_all([connection])

    def _take(self) -> Any:
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        return self._connect()


def _close_all(connections: list[Any]) -> None:
    while connections:
        # It may be broken, or another thread may have taken the last.
        with contextlib.suppress(Exception):
            connections.pop().close()
