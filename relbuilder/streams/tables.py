"""Tables whose rows keep coming."""

from __future__ import annotations

import abc
import collections
import contextlib
import datetime
import itertools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import attrs

from planner.tables import Row, Table
from relbuilder.adapters import objects
from relbuilder.engines.scans import fitted_row, plain_test
from relbuilder.python_types import row_type
from rex import types
from rex.errors import DataError, OperationalError, ProgrammingError, unknown_name
from rex.types import RelDataType

Late = Callable[[Any], object] | list[Any] | None
Lateness = datetime.timedelta | float
Columns = RelDataType | Mapping[str, Any] | Sequence[str] | None


@attrs.frozen
class Watermark:
    """Among a stream's events, the promise that no later one has a time before this."""

    time: datetime.datetime


class StreamTable(Table):
    """Events, each with a time that is at most `lateness` before the latest so far."""

    is_stream = True
    #: An event that one query has read is not there for the next, unless it is put back.
    is_used_up = False
    #: How a user gives a column another type.
    _retyping = "declare the column's type with types="

    def __init__(
        self, found: RelDataType, time: str | None, lateness: Lateness, late: Late
    ) -> None:
        #: The field that holds the event time.
        self.time = _time_field(found, time)
        fields = (x.with_nullable(x.nullable and i != self.time) for i, x in enumerate(found.types))
        self._row_type = types.row_of(found.names, fields)
        self.lateness = _as_interval(lateness)
        self.on_late: Any = getattr(late, "append", late)
        if not (late is None or callable(self.on_late)):
            hint = "give a list or a function to take them, or None to make them an error"
            raise ProgrammingError(f"late={late!r} does not say where late rows go", hint)

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    @abc.abstractmethod
    def reading(self, stopped: threading.Event) -> AbstractContextManager[Iterable[Any]]:
        """The events for one query, which has ended once `stopped` is set."""

    def put_back(self, event: Any) -> None:
        """Takes an event that its query read, but did not live to answer."""

    def row_reader(self, name: str) -> Callable[[Any], Row]:
        """A function from an event to its row. A key that a dict lacks is NULL."""
        names, is_plain = self._row_type.names, plain_test(self._row_type)
        pick = operator.itemgetter(*names) if len(names) > 1 else lambda x: (x[names[0]],)

        def row_of(event: Any) -> Row:
            if event.__class__ is dict:
                try:
                    row = pick(event)
                except KeyError:
                    row = tuple(map(event.get, names))
            elif _is_by_position(event, names):
                row = tuple(event)
            else:
                fields = objects.fields_of(event)
                row = event if fields is None else tuple(map(fields.get, names))
            if is_plain(row):
                return row
            try:
                return fitted_row(row, self._row_type, f'"{name}", the event {event!r:.100}')
            except DataError as error:
                error.hint = error.hint.replace("change the table's row_type", self._retyping)
                raise

        return row_of

    def time_of(self, mark: Watermark, name: str) -> datetime.datetime:
        column = types.row_of(["time"], [self._row_type.types[self.time]])
        return fitted_row((mark.time,), column, f'"{name}", a Watermark')[0]  # type: ignore[no-any-return]


class Stream(StreamTable):
    """A stream of dicts, dataclasses or tuples.

    `events` is an iterator, which queries read in turn; or a list, or a function that gives an
    iterator, which each query reads from the start. `time` names the column of the event time.
    A row that is more than `lateness` behind the latest is an error, unless `late` is a list or
    a function to take it. `columns` is as for `row_type`, or just their names; without types,
    this call waits for the first event, and takes them from it.

    >>> events = [{"t": datetime.datetime(2024, 5, 1), "n": 1}]
    >>> print(Stream(events, time="t").row_type)
    RecordType(TIMESTAMP(6) t, BIGINT n)
    """

    _retyping = "declare the types with columns=; without it, they are those of the first event"

    def __init__(
        self,
        events: Iterable[Any] | Callable[[], Iterable[Any]],
        *,
        time: str | None = None,
        lateness: Lateness = datetime.timedelta(),
        late: Late = None,
        columns: Columns = None,
    ) -> None:
        if isinstance(events, str | bytes | Mapping) or not (
            isinstance(events, Iterable) or callable(events)
        ):
            hint = (
                "give an iterator of rows; for a queue, iter(q.get, None); for a file, FileStream"
            )
            raise ProgrammingError(f"cannot make a stream of a {type(events).__name__}", hint)
        self._events, self.is_used_up = events, isinstance(events, Iterator)
        #: Taken from an iterator, but seen by no query as yet.
        self._unread: collections.deque[Any] = collections.deque()
        self._turn = threading.Lock()
        self._reader_stopped: threading.Event | None = None
        super().__init__(self._columns(columns), time, lateness, late)

    def _columns(self, columns: Columns) -> RelDataType:
        if isinstance(columns, RelDataType | Mapping):
            return columns if isinstance(columns, RelDataType) else row_type(columns)
        if isinstance(columns, str):
            raise ProgrammingError("columns= takes a list of names, or a dict of names and types")
        sample = [event for event in self._sample() if not isinstance(event, Watermark)]
        records = [objects.fields_of(event) for event in sample]
        if not sample or (columns is None and None in records):
            problem = (
                "the events have no names for their columns" if sample else "there is no event"
            )
            hint = 'give columns={"t": datetime, "name": str}'
            raise ProgrammingError(f"{problem}, so the stream's columns are unknown", hint)
        if columns is not None:
            for i, (event, record) in enumerate(zip(sample, records, strict=True)):
                if _is_by_position(event, columns) and len(event) == len(columns):
                    records[i] = dict(zip(columns, event, strict=True))
                elif record is None:
                    raise DataError(f"the event {event!r:.100} does not have {len(columns)} values")
                else:
                    records[i] = {name: record.get(name) for name in columns}
        return objects.rows_of_records(records)[0]

    def _sample(self) -> Sequence[Any]:
        if isinstance(self._events, Sequence):
            return self._events
        sample = []
        with self.reading(stopped := threading.Event()) as events:
            for event in events:
                sample.append(event)
                if not isinstance(event, Watermark):
                    break
        stopped.set()
        for event in reversed(sample):
            self.put_back(event)
        return sample

    @contextlib.contextmanager
    def reading(self, stopped: threading.Event) -> Iterator[Iterable[Any]]:
        if not isinstance(self._events, Iterator):
            events = iter(self._events if isinstance(self._events, Iterable) else self._events())
            try:
                yield events
            finally:
                getattr(events, "close", bool)()
            return
        earlier, self._reader_stopped = self._reader_stopped, stopped
        if earlier is not None and not earlier.is_set():
            self._reader_stopped = earlier
            hint = "close that cursor, or give Stream a function that makes an iterator for each"
            raise OperationalError("another query is reading this stream's iterator", hint)
        # A query that was cancelled may still be blocked in the iterator.
        with self._turn:
            unread = (self._unread.popleft() for _ in range(len(self._unread)))
            yield () if stopped.is_set() else itertools.chain(unread, self._events)

    def put_back(self, event: Any) -> None:
        if self.is_used_up:
            self._unread.appendleft(event)


def _is_by_position(event: Any, names: Sequence[str]) -> bool:
    """A named tuple is read by name if it has every column, in whatever order."""
    own = getattr(event, "_fields", ())
    return isinstance(event, tuple | list) and (own == names or not {*own}.issuperset(names))


def _time_field(row: RelDataType, name: str | None) -> int:
    if name is None:
        times = [
            x for x, type in zip(row.names, row.types, strict=True) if type.name in types.TIMESTAMPS
        ]
        named = [x for x in row.names if x.casefold() == "rowtime"] or times
        if len(named) != 1:
            hint = f"give time= the name of a timestamp column, among {', '.join(row.names)}"
            raise ProgrammingError("cannot tell which column holds the stream's event time", hint)
        name = named[0]
    alike = [x for x in row.names if x.casefold() == str(name).casefold()]
    if name not in row.names and len(alike) != 1:
        raise unknown_name("column", str(name), row.names, "the stream")
    field = row.names.index(name if name in row.names else alike[0])
    if row.types[field].name not in types.TIMESTAMPS:
        problem = f'the event time "{name}" is {row.types[field]}, not a TIMESTAMP'
        raise ProgrammingError(problem, "give datetime values, or declare the column's type")
    return field


def _as_interval(lateness: Lateness) -> datetime.timedelta:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        given = (
            lateness
            if isinstance(lateness, datetime.timedelta)
            else datetime.timedelta(0, lateness)
        )
        if given >= datetime.timedelta():
            return given
    hint = "give a timedelta or a number of seconds, 0 or more"
    raise ProgrammingError(f"lateness={lateness!r} is not valid", hint)
