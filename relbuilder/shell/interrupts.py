"""Ctrl-C for a query that is waiting inside a database's driver."""

from __future__ import annotations

import contextlib
import signal
import socket
import threading
from collections.abc import Callable, Iterator

from rex.errors import Error


@contextlib.contextmanager
def on_interrupt(cancel: Callable[[], object]) -> Iterator[None]:
    """Calls `cancel` from another thread as soon as Ctrl-C is pressed.

    Python raises KeyboardInterrupt only once the main thread is back from C, but it writes the
    signal's number to the wake-up socket at once. A driver may swallow that exception and report
    the cancelling in its place, so an error that follows Ctrl-C is raised as KeyboardInterrupt.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    pressed = threading.Event()

    def watch() -> None:
        with reader:
            while signals := reader.recv(64):
                if signal.SIGINT in signals:
                    pressed.set()
                    cancel()

    watcher = threading.Thread(target=watch, name="relbuilder-interrupts", daemon=True)
    watcher.start()
    previous = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    try:
        yield
    except Error:
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.set_wakeup_fd(previous)
        writer.close()
        # Or a late call could cancel the next query.
        watcher.join()
