"""One statement's work in Spark: it can be cancelled, and it leaves nothing behind."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import TYPE_CHECKING, Any, TypeVar

from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.interrupts import Interruptible
from relbuilder.engines.spark.errors import THREAD_NAME, translated
from relbuilder.engines.spark.script import names
from relbuilder.engines.spark.sessions import Session
from rex.errors import Error

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")


class Job:
    """Spark is called on a thread of its own.

    Spark keeps tags and the active session for each thread, so the user's stay as they are. And
    the thread that waits is free to take Ctrl-C.
    """

    def __init__(self, session: Session, cancellation: Cancellation, is_own: bool = False) -> None:
        """With `is_own`, the session is closed with the job."""
        self.session, self.spark, self._cancellation = session, session.spark, cancellation
        self._tag = f"relbuilder_{uuid.uuid4().hex[:12]}"
        #: For temporary views and functions. No other job or user has them.
        self.names = names(f"{self._tag}_")
        self._thread = futures.ThreadPoolExecutor(1, THREAD_NAME)
        self._cancel_jobs: Callable[[], object] | None = None
        self._is_own, self._leftovers = is_own, list[Callable[[], object]]()
        self._calls = Interruptible(lambda: self._cancel_jobs and self._cancel_jobs(), cancellation)

    def call(self, function: Callable[[], T]) -> T:
        def calling() -> T:
            with translated():
                self._cancel_jobs = self._cancel_jobs or self.session.tag(self._tag)
                return function()

        return self._calls.call(calling, self._thread)

    def batches(self, frame: Any) -> Iterator[pyarrow.RecordBatch]:
        source = self.session.batches(frame)
        while (batch := self.call(lambda: next(source, None))) is not None:
            yield batch
        # Jobs that were cancelled may have just stopped, short of the last row.
        self._cancellation.check()

    def view(self, frame: Any) -> str:
        """The name of a view of a DataFrame, for as long as the job lasts."""
        frame.createTempView(name := next(self.names))
        self.finally_call(lambda: self.spark.catalog.dropTempView(name))
        return name

    def finally_call(self, clean_up: Callable[[], object]) -> None:
        self._leftovers.append(clean_up)

    def close(self, is_finished: bool = True) -> None:
        if not is_finished:
            self._calls.end_call()
        self._calls.close()
        self._thread.shutdown(wait=False)
        leftovers, self._leftovers = self._leftovers, []
        for clean_up in [self.session.close] if self._is_own else leftovers:
            # If Spark has gone, so has all that was left in it.
            with contextlib.suppress(Error), translated():
                clean_up()
        self._is_own = False
