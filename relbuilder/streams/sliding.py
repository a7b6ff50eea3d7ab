"""Window calls over rows that come in order of time. Each row enters and leaves a frame once."""

from __future__ import annotations

import collections
import datetime
from collections.abc import Collection, Sequence
from typing import Any

from planner.nodes import Calc
from planner.streams.sliding_frames import RANKS, sliding_frame
from planner.tables import Row
from relbuilder.engines.python.compiled import Functions
from relbuilder.streams.moving import moving_value
from relbuilder.streams.ports import Frontier, Held, Port
from rex.errors import DataError
from rex.nodes import Bound, Frame, RexOver
from rex.windows import window_calls

#: A row's place on four scales, and then the row. The first three are its ranks, from 1.
Entry = tuple[Any, ...]
_NUMBER, _RANK, _GROUP, _TIME = range(4)
_NO_TIME = datetime.timedelta()
#: A scale, and how far along it from the current row.
Edge = tuple[int, Any]


def _edge(bound: Bound, frame: Frame, functions: Functions) -> Edge | None:
    scale = _NUMBER if frame.unit == "ROWS" else _GROUP
    if bound.offset is None:
        return (scale, 0) if bound.side == "CURRENT ROW" else None
    offset = functions.value(bound.offset)(())
    if offset is None or offset < offset * 0:
        raise DataError("a frame's offset cannot be negative or NULL")
    return (
        _TIME if frame.unit == "RANGE" else scale,
        -offset if bound.side == "PRECEDING" else offset,
    )


class _Call:
    def __init__(self, over: RexOver, timed: Collection[int], functions: Functions) -> None:
        frame, name = sliding_frame(over, timed), over.call.function.name
        assert frame
        self.lower = _edge(frame.lower, frame, functions)
        self.upper = _edge(frame.upper, frame, functions) or (_NUMBER, 0)
        self.rank = RANKS.index(name) if name in RANKS else None
        if self.rank is None:
            self.new_value = moving_value(over.call, self.lower is None, functions)

    def is_ready(self, entry: Entry, last: Entry, reached: Any) -> bool:
        """Whether all of a row's frame has come, when time has `reached` that far."""
        scale, offset = self.upper
        if scale == _NUMBER:
            return bool(last[_NUMBER] >= entry[_NUMBER] + offset)
        if last[scale] > entry[scale] + offset:
            return True
        if reached is None:
            return False
        if scale == _TIME:
            return bool(reached > entry[_TIME] + offset)
        return bool(last[_GROUP] == entry[_GROUP] + offset and reached > last[_TIME])

    @property
    def reach(self) -> datetime.timedelta | None:
        """How far back in time its frame goes. None if that is not up to time."""
        if self.rank is not None or self.lower is None or self.lower[0] == _NUMBER:
            return None
        scale, offset = self.lower
        return max(-offset, _NO_TIME) if scale == _TIME else _NO_TIME if offset >= 0 else None


class _Frame:
    """One call's frame in one partition."""

    def __init__(self, call: _Call) -> None:
        self._call, self._value = call, call.new_value()
        self.ahead: collections.deque[Entry] = collections.deque()
        self._inside: collections.deque[Entry] = collections.deque()

    def value_at(self, entry: Entry) -> Any:
        ahead, inside, value, lower = self.ahead, self._inside, self._value, self._call.lower
        scale, offset = self._call.upper
        end = entry[scale] + offset
        while ahead and ahead[0][scale] <= end:
            entering = ahead.popleft()
            if value.add(entering[-1]) and lower:
                inside.append(entering)
        if lower:
            scale, start = lower[0], entry[lower[0]] + lower[1]
            while inside and inside[0][scale] < start:
                inside.popleft()
                value.drop_oldest()
        return value.result(entry[-1])


class _Partition:
    def __init__(self, calls: Sequence[_Call]) -> None:
        self.frames = {call: _Frame(call) for call in calls if call.rank is None}
        self.waiting: collections.deque[Entry] = collections.deque()
        self.last: Entry = 0, 0, 0, None, ()
        self.peers: object = self


class SlidingWindow:
    """Adds to each row the results of calls that partition and order alike."""

    def __init__(
        self,
        rel: Calc,
        timed: Collection[int],
        closing_keys: Sequence[int],
        functions: Functions,
        out: Port,
    ) -> None:
        overs = window_calls(rel.exprs)
        partition, order = overs[0].partition, [key.expr for key in overs[0].order]
        self._calls = [_Call(over, timed, functions) for over in overs]
        self._key_of, self._peers_of = functions.key(partition), functions.key(order)
        self._time, self._closing_keys = order[0].refs.bit_length() - 1, closing_keys
        reaches = [call.reach for call in self._calls]
        self._reach = None if None in reaches else max(filter(None, reaches), default=_NO_TIME)
        ends = (call.upper for call in self._calls)
        self._wait = max([_NO_TIME, *(offset for scale, offset in ends if scale == _TIME)])
        # The partition that has been silent longest comes first.
        self._partitions: collections.OrderedDict[Any, _Partition] = collections.OrderedDict()
        #: The partitions to look at again, each once time has passed the moment beside it.
        self._agenda: collections.deque[tuple[Any, _Partition]] = collections.deque()
        self._held, self._out, self._reached = Held(timed, out), out, None
        self.port = Port(self._push, self._advance, self._finish)

    def _push(self, row: Row) -> None:
        key, peers = self._key_of(row), self._peers_of(row)
        partition = self._partitions.get(key) or _Partition(self._calls)
        self._partitions[key] = partition
        self._partitions.move_to_end(key)
        number, rank, group, _, _ = partition.last
        if peers != partition.peers:
            rank, group, partition.peers = number + 1, group + 1, peers
        partition.last = entry = number + 1, rank, group, row[self._time], row
        partition.waiting.append(entry)
        for frame in partition.frames.values():
            frame.ahead.append(entry)
        self._held.add(row)
        self._release(partition)
        if partition.waiting:
            self._agenda.append((row[self._time] + self._wait, partition))

    def _release(self, partition: _Partition, is_complete: bool = False) -> None:
        waiting, frames, calls = partition.waiting, partition.frames, self._calls
        while waiting and (
            is_complete or all(x.is_ready(waiting[0], partition.last, self._reached) for x in calls)
        ):
            entry = waiting.popleft()
            values = [frames[x].value_at(entry) if x.rank is None else entry[x.rank] for x in calls]
            self._held.remove(entry[-1])
            self._out.push((*entry[-1], *values))

    def _advance(self, frontier: Frontier) -> None:
        self._reached, agenda = frontier[self._time], self._agenda
        while agenda and agenda[0][0] < self._reached:
            self._release(agenda.popleft()[1])
        while self._partitions:
            key, partition = next(iter(self._partitions.items()))
            *_, time, row = partition.last
            is_closed = any(row[field] < frontier[field] for field in self._closing_keys)
            is_idle = self._reach is not None and time + self._reach < self._reached
            if not (is_closed or (is_idle and not partition.waiting)):
                break
            self._release(self._partitions.pop(key), is_complete=True)
        self._out.advance(self._held.floor(frontier))

    def _finish(self) -> None:
        for partition in self._partitions.values():
            self._release(partition, is_complete=True)
        self._out.finish()
