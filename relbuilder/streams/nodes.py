"""The physical operators that only a stream has. The rest are the Python engine's own."""

from __future__ import annotations

from planner import nodes
from planner.nodes.sessions import Sessions
from relbuilder.engines.python.nodes import Enumerable


class EnumerableDelta(Enumerable, nodes.Delta):
    """The root. It hands each row to the cursor as soon as it is final."""


class EnumerableStreamScan(Enumerable, nodes.TableScan):
    """Reads events in a thread of its own, and moves the watermark."""


class EnumerableStreamUnion(Enumerable, nodes.Union):
    """Passes on the rows of all its inputs as they come."""


class EnumerableStreamSort(Enumerable, nodes.Sort):
    """Holds a row until the watermark shows that none can come before it."""


class EnumerableStreamLimit(Enumerable, nodes.Sort):
    """Ends the stream when it has enough."""


class EnumerableStreamAggregate(Enumerable, nodes.Aggregate):
    """Holds the groups of each window until the watermark passes it."""


class EnumerableStreamPartitions(Enumerable, nodes.Calc):
    """Window calls whose partitions each lie in a window of time, and are held until it is over."""


class EnumerableStreamSliding(Enumerable, nodes.Calc):
    """Window calls over rows in order of time. It holds their frames."""


class EnumerableStreamSessions(Enumerable, Sessions):
    """Holds the rows of each session until its gap has passed."""


class EnumerableStreamJoin(Enumerable, nodes.Join):
    """Files the rows of both inputs by key, until their time bounds have passed."""


class EnumerableStreamMatch(Enumerable, nodes.Match):
    """Holds the rows of each partition from where a match may yet start."""
