"""The bar that appears while a query has had nothing to print for a while."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

_QUIET_SECONDS = 0.5
_FRAME_SECONDS = 0.1


class Progress:
    """A thread of its own draws it, since the main thread is running the query."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._lock = threading.RLock()
        self._live: Live | None = None
        self._started = self._last_output = 0.0
        self.rows = 0
        #: The share of the work that is done, where the engine knows it.
        self.share: Callable[[], float | None] = lambda: None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self._started = self._last_output = time.monotonic()
        self.rows, self.share = 0, lambda: None
        ended = threading.Event()
        threading.Thread(target=self._paint, args=[ended], daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            self._clear()

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Clears the bar's line for other output."""
        with self._lock:
            self._clear()
            yield
            self._last_output = time.monotonic()

    def _clear(self) -> None:
        with self._lock:
            if self._live:
                self._live.stop()
                self._live = None

    def _paint(self, ended: threading.Event) -> None:
        while not ended.wait(_FRAME_SECONDS):
            with self._lock:
                if ended.is_set() or time.monotonic() - self._last_output < _QUIET_SECONDS:
                    continue
                if self._live is None:
                    self._live = Live(
                        console=self._console,
                        auto_refresh=False,
                        transient=True,
                        redirect_stdout=False,
                        redirect_stderr=False,
                    )
                    self._live.start()
                self._live.update(self._frame(), refresh=True)

    def _frame(self) -> Table:
        share = self.share()
        facts = [] if share is None else [f"{share:.0%}"]
        facts.append(f"{time.monotonic() - self._started:.1f} s")
        facts += [f"{self.rows:,} row{'s' * (self.rows != 1)}"] if self.rows else []
        line = Table.grid(padding=(0, 2))
        bar = ProgressBar(total=None if share is None else 1, completed=share or 0, width=30)
        line.add_row(bar, "  ".join(facts), "Ctrl-C cancels")
        return line
