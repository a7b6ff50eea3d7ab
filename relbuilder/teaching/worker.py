"""A process for jobs that may never end. It is killed at a limit, and another takes its place.

Cancelling is not enough for text that nobody vouches for: it stops neither a regular expression
nor one huge allocation.
"""

from __future__ import annotations

import contextlib
import faulthandler
import os
import pickle
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from typing import IO, Any, Self, TypeVar

from relbuilder.teaching.limits import LimitExceeded, out_of_time
from rex.errors import Error, InternalError, OperationalError, ProgrammingError

T = TypeVar("T")

_POLL_SECONDS = 0.02
# A process whose parent has died ends itself, this long after its job's time is up.
_GRACE_SECONDS = 5
# Unlike multiprocessing, this does not run the caller's own script a second time.
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


class Worker:
    """Runs one job at a time, for any number of threads.

    `setup` is called once in each new process, with no limit, and what it returns is the first
    argument of every job. `megabytes` is what jobs may use beyond what the setup did.

    >>> with Worker(seconds=30) as worker:
    ...     worker.run(divmod, 7, 2)
    (3, 1)
    """

    def __init__(
        self, setup: Callable[[], Any] | None = None, *, seconds: float = 10, megabytes: int = 1024
    ) -> None:
        if not (0 < seconds < 1e6 and megabytes > 0):
            raise ProgrammingError("a limit of time or memory is a number above 0")
        self.seconds, self.megabytes = seconds, megabytes
        self._setup, self._lock = setup, threading.RLock()
        self._process: _Process | None = None

    def start(self) -> Self:
        """Starts the process now, so that the next job need not wait for it."""
        with self._lock:
            if not (self._process and self._process.is_alive):
                self._process = process = _Process()
                try:
                    process.ask(self._setup, None)
                except BaseException:
                    process.end()
                    raise
                process.base_memory = process.memory()
        return self

    def run(self, job: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
        """What the job returns or raises; or else `LimitExceeded`."""
        return self.run_for(self.seconds, job, *arguments, **keywords)

    def run_for(
        self, seconds: float, job: Callable[..., T], /, *arguments: Any, **keywords: Any
    ) -> T:
        """As `run`, with another limit of time."""
        with self._lock:
            process = self.start()._process
            assert process
            request = job, arguments, keywords, seconds
            try:
                result: T = process.ask(request, (seconds, self.megabytes))
            finally:
                # What one job leaves behind would count against the next.
                if process.growth() > self.megabytes / 2:
                    process.end()
            return result

    def close(self) -> None:
        """Ends the process, and any job in it. Any thread may call it. A later job starts anew."""
        if process := self._process:
            process.end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Process:
    def __init__(self) -> None:
        import psutil

        # A process that is killed cannot remove its files, such as the rows that DuckDB spills.
        folder = tempfile.mkdtemp(prefix="relbuilder-worker-")
        # In a session of its own, it does not get the terminal's Ctrl-C.
        self._child = psutil.Popen(
            [sys.executable, "-c", _MAIN, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "TMPDIR": folder},
            start_new_session=True,
        )
        self._replies = queue.SimpleQueue[bytes | None]()
        self.base_memory = 0
        self.end = weakref.finalize(self, _end, self._child, folder)
        reading = self._child.stdout, self._replies.put
        threading.Thread(target=_forward, args=reading, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self.end.alive and self._child.poll() is None

    def memory(self) -> int:
        """What is resident. Arrow and DuckDB reserve too many addresses for a limit on those."""
        import psutil

        with contextlib.suppress(psutil.Error):
            return int(self._child.memory_info().rss)
        return 0

    def growth(self) -> float:
        """The megabytes that it has gained since its setup."""
        return (self.memory() - self.base_memory) / (1 << 20)

    def ask(self, request: object, limits: tuple[float, int] | None) -> Any:
        message = _packed(request)
        try:
            with contextlib.suppress(OSError, ValueError):  # The reply says that it has ended.
                _send(self._child.stdin, message)
            reply = self._reply(limits)
            if reply is None:
                raise OperationalError("the process that ran the query ended before it was done")
        except BaseException:
            self.end()
            raise
        has_failed, outcome = pickle.loads(reply)
        if has_failed:
            raise outcome
        return outcome

    def _reply(self, limits: tuple[float, int] | None) -> bytes | None:
        if limits is None:
            return self._replies.get()
        seconds, megabytes = limits
        deadline = time.monotonic() + seconds
        while True:
            with contextlib.suppress(queue.Empty):
                return self._replies.get(timeout=_POLL_SECONDS)
            if self.growth() > megabytes:
                raise LimitExceeded(f"stopped, since it took more than {megabytes:,} MB of memory")
            if time.monotonic() > deadline:
                raise out_of_time(seconds)


def _end(child: Any, folder: str) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        for process in [child, *child.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()
    child.wait()
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        child.stdin.close()


def _packed(value: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        raise ProgrammingError(f"a job and its result must pickle: {error}") from None


def _send(pipe: IO[bytes], message: bytes) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _received(pipe: IO[bytes]) -> bytes | None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        return bytes(pickle.load(pipe))
    return None


def _forward(pipe: IO[bytes], put: Callable[[bytes | None], None]) -> None:
    with pipe:
        while message := _received(pipe):
            put(message)
    put(None)


def _serve() -> None:
    """The worker's side: a setup, and then jobs until its parent has gone."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    state: list[Any] = []

    def set_up(message: bytes) -> None:
        if setup := pickle.loads(message):
            state.append(setup())

    def work(message: bytes) -> Any:
        job, arguments, keywords, seconds = pickle.loads(message)
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, file=silence, exit=True)
        return job(*state, *arguments, **keywords)

    handle: Callable[[bytes], Any] = set_up
    with contextlib.suppress(BrokenPipeError):
        while message := _received(requests):
            reply = _outcome(handle, message)
            faulthandler.cancel_dump_traceback_later()
            _send(replies, reply)
            handle = work


def _outcome(handle: Callable[[bytes], Any], message: bytes) -> bytes:
    try:
        return _packed((False, handle(message)))
    except Error as error:
        return _packed((True, error))
    except MemoryError:
        return _packed((True, LimitExceeded("stopped, since it ran out of memory")))
    except Exception as error:
        return _packed((True, InternalError(f"{type(error).__name__}: {error}")))
