import os
import re
import subprocess
import sys
import tempfile
import threading
import time

import psutil
import pytest

from relbuilder import InternalError, OperationalError, ProgrammingError
from relbuilder.sample import connect_sample
from relbuilder.teaching import LimitExceeded, Worker, read_query


def test_one_process_serves_until_a_job_passes_a_limit():
    with Worker(seconds=30, megabytes=50) as worker:
        first = worker.run(os.getpid)
        assert worker.run(lambda: print("noise") or os.getpid()) == first != os.getpid()
        with pytest.raises(LimitExceeded, match=r"0\.2 s"):
            worker.run_for(0.2, re.match, "(a+)+b", "a" * 99)
        assert not psutil.pid_exists(first)
        with pytest.raises(LimitExceeded, match="50 MB"):
            worker.run(lambda: (b"x" * 100_000_000, time.sleep(30)))
        with pytest.raises(OperationalError, match="ended"):
            worker.run(os._exit, 1)
        last = worker.run(os.getpid)
    assert not psutil.pid_exists(last)


def test_a_job_leaves_neither_memory_nor_files_behind():
    with Worker(list, seconds=30, megabytes=100) as worker:
        worker.run(lambda kept: kept.append(b"x" * 80_000_000))
        assert worker.run(lambda _: len((b"x" * 40_000_000, time.sleep(0.2))[0])) == 40_000_000
        folder = worker.run(lambda _: tempfile.mkdtemp())
        assert os.path.isdir(folder)
    assert not os.path.exists(folder)


def test_jobs_get_what_the_setup_made_and_errors_keep_their_place():
    with Worker(connect_sample, seconds=60) as worker:
        assert worker.run(read_query, "TABLE book") == connect_sample().plan("TABLE book")
        with pytest.raises(ProgrammingError, match=r"line 1, column 8"):
            worker.run(read_query, "SELECT titel FROM book")
        with pytest.raises(InternalError, match="ZeroDivisionError"):
            worker.run(lambda db: 1 / 0)
        with pytest.raises(ProgrammingError, match="must pickle"):
            worker.run(lambda db: threading.Lock())


def test_another_thread_can_end_a_job():
    worker = Worker(seconds=60).start()
    threading.Timer(0.2, worker.close).start()
    with pytest.raises(OperationalError, match="ended"):
        worker.run(time.sleep, 60)


def test_it_ends_the_processes_that_a_job_started(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    code = "import sys, time; f = open(sys.argv[1], 'w'); time.sleep(100); print('alive', file=f)"
    with Worker(seconds=60) as worker:
        worker.run(lambda: subprocess.Popen([sys.executable, "-c", code, pipe]).pid)
        with pipe.open() as held_by_child:
            worker.close()
            assert held_by_child.read() == ""
