"""Reading one stream: its watermark, its late rows, and its pace beside the others."""

from __future__ import annotations

import collections
import datetime
import itertools
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from relbuilder.engines.python.running import our_error
from relbuilder.engines.scans import plain_test
from relbuilder.streams.flow import Flow
from relbuilder.streams.ports import Port
from relbuilder.streams.tables import StreamTable, Watermark
from rex import types
from rex.compiler import data_errors
from rex.errors import DataError, Error

_END = object()
_EVENTS_PER_ROUND = 256
#: A stream that has not finished a round in so many seconds has no backlog to wait for.
_BUSY_SECONDS = 0.1


class Pump:
    """A thread that pushes a stream's events into `out`. The source may block it for any time."""

    def __init__(self, table: StreamTable, name: str, flow: Flow, out: Port) -> None:
        self._table, self._name, self._flow, self._out = table, name, flow, out
        is_zoned = table.row_type.types[table.time].name == types.ZONED
        self._mark = datetime.datetime.min.replace(tzinfo=datetime.UTC if is_zoned else None)
        self._busy_until = float("inf")
        #: The streams for whose time an operator holds this one's rows.
        self.peers: set[Pump] = set()
        #: The latest events, each after the count of rows that the query had made before it.
        self._recent = collections.deque[tuple[int, Any]](maxlen=_EVENTS_PER_ROUND)

    def start(self) -> None:
        self._busy_until = time.monotonic() + _BUSY_SECONDS
        threading.Thread(target=self._run, name=f"stream {self._name}", daemon=True).start()

    def _run(self) -> None:
        try:
            with data_errors(), self._table.reading(self._flow.stopped) as events:
                self._pump(itertools.chain(events, self._ending()))
                self._put_back_unfetched()
        except Error as error:
            self._flow.finish(error)
        except Exception as error:
            ours = our_error(error)
            ours.__cause__ = error
            self._flow.finish(ours)
        except BaseException as error:  # Nobody else would see it, and the cursor would hang.
            self._flow.finish(error)
        finally:
            self._busy_until = 0

    def _ending(self) -> Iterator[object]:
        if self._await_fetching():
            yield _END

    def _await_fetching(self) -> bool:
        """Keeps among the recent events all that may have to be put back. False once stopped."""
        if self._table.is_used_up:
            self._flow.hold_until_fetched()
            return bool(self._flow.wanted) or self._await_turn()
        return True

    def _put_back_unfetched(self) -> None:
        events = itertools.dropwhile(lambda x: not self._flow.is_abandoned(x[0]), self._recent)
        for _, event in reversed(list(events)):
            self._table.put_back(event)

    def _pump(self, events: Iterable[Any]) -> None:
        table, flow = self._table, self._flow
        push, advance, finish = self._out
        row_of, field, lateness = table.row_reader(self._name), table.time, table.lateness
        is_plain, remember = plain_test(table.row_type), self._recent.append
        wanted, latest, mark = flow.wanted, self._mark, self._mark
        acquire, release = flow.lock.acquire, flow.lock.release
        while wanted or self._await_turn():
            for event in itertools.islice(events, _EVENTS_PER_ROUND):
                if not wanted and flow.stopped.is_set():
                    if event is not _END:
                        table.put_back(event)
                    return
                if not acquire(False):
                    flow.queue_for_lock()
                try:
                    if event is _END:
                        finish()
                        return
                    if event.__class__ is Watermark:
                        if (promised := table.time_of(event, self._name)) > mark:
                            advance({field: (mark := promised)})
                    else:
                        row = event if is_plain(event) else row_of(event)
                        if (moment := row[field]) > latest:
                            latest = moment
                            if (behind := moment - lateness) > mark:
                                advance({field: (mark := behind)})
                        if moment < mark:
                            self._late(event, moment, mark)
                        else:
                            made = flow.pushed
                            push(row)
                            remember((made, event))
                finally:
                    release()
                if not wanted and not self._await_turn():
                    return
            self._mark = mark
            self._keep_pace()
            self._await_fetching()

    def _late(self, event: Any, moment: datetime.datetime, mark: datetime.datetime) -> None:
        if self._table.on_late is None:
            problem = f'a row of "{self._name}" is late: its time is {moment}'
            hint = (
                f"give a lateness of {self._table.lateness + (mark - moment)} or more, or late="
                " a list or a function to take such rows"
            )
            raise DataError(f"{problem}, but the watermark has reached {mark}", hint)
        self._table.on_late(event)

    def _await_turn(self) -> bool:
        self._busy_until = float("inf")
        goes_on = self._flow.await_turn()
        self._busy_until = time.monotonic() + _BUSY_SECONDS
        return goes_on

    def _is_busy(self) -> bool:
        """Time in the operators is no pause, and it grows with the rows that a peer read ahead."""
        return self._busy_until > time.monotonic() or self._flow.lock.locked()

    def _keep_pace(self) -> None:
        """Lets a peer with a backlog catch up, since all that this one reads ahead is held."""
        own = self._mark.replace(tzinfo=None)
        self._busy_until = float("inf")
        self._flow.give_way()
        for peer in self.peers:
            while peer._mark.replace(tzinfo=None) < own and peer._is_busy():
                if self._flow.stopped.wait(0.002) or not self._flow.await_turn():
                    return
        self._busy_until = time.monotonic() + _BUSY_SECONDS
