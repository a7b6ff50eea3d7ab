import threading
from concurrent.futures import Future

import pytest

from relbuilder import connect


@pytest.fixture
def db():
    """Closing it stops any query that still waits."""
    with connect() as connection:
        yield connection


@pytest.fixture
def later():
    """Calls a function in a thread, since a fetch may wait for ever."""

    def start(function, *arguments):
        future = Future()

        def call():
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        return future

    return start
