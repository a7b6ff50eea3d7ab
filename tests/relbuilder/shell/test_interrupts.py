import contextlib
import signal
import threading

import pytest

from relbuilder import OperationalError
from relbuilder.shell.interrupts import on_interrupt


def test_ctrl_c_that_a_driver_swallows_is_still_an_interrupt():
    cancelled = threading.Event()
    with pytest.raises(KeyboardInterrupt), on_interrupt(cancelled.set):
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        assert cancelled.wait(60)
        raise OperationalError("the query was cancelled")


def test_an_error_without_ctrl_c_stays_an_error():
    with pytest.raises(OperationalError), on_interrupt(lambda: None):
        raise OperationalError("the server is gone")
