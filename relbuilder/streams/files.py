"""A growing file as a stream."""

from __future__ import annotations

import contextlib
import datetime
import os
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from relbuilder.adapters.files import formats
from relbuilder.adapters.files.compression import compression_of
from relbuilder.adapters.files.paths import absolute, reading
from relbuilder.streams.formats import CsvFormat, Format, JsonFormat
from relbuilder.streams.tables import Late, Lateness, StreamTable, Watermark
from relbuilder.streams.tails import Tail, closed, count_lines, sample
from rex import types
from rex.errors import NotSupportedError

ROWTIME = "ROWTIME"
_FORMATS: dict[str | None, type[CsvFormat | JsonFormat]] = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt"), CsvFormat),
    **dict.fromkeys(("json", "jsonl", "ndjson"), JsonFormat),
}


class FileStream(StreamTable):
    """A CSV or JSON Lines file, which each query reads from its start and then follows.

    `time`, `lateness` and `late` are as for `Stream`, and the options as for a table of that file.
    The columns are found from the lines that it has now. With no `time` and no timestamp column,
    it gets a first column ROWTIME, the time in UTC at which each row is read. Without `follow`,
    the stream ends where the file does.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        time: str | None = None,
        lateness: Lateness = datetime.timedelta(),
        late: Late = None,
        follow: bool = True,
        **options: Any,
    ) -> None:
        formats.check_options(options)
        self.path, self._follow = absolute(path), follow
        with reading(self.path):
            kind = _FORMATS.get(options.pop("format", None) or formats.split_name(self.path)[1])
            if kind is None or compression_of(self.path) != "none":
                hint = "give format='csv' or format='jsonl' if it is one, and not compressed"
                raise NotSupportedError(f"{path} is not named as a CSV or JSON Lines file", hint)
            start, self._encoding = sample(self.path, options.get("encoding"))
        self._has_lone_returns = "\r" in start[:-1] and "\r\n" not in start
        start = closed(start) if self._has_lone_returns else start
        self._format: Format = kind(self.path, start, options)
        found = self._format.row_type
        named = [x for x in found.names if x.casefold() == str(time or ROWTIME).casefold()]
        for name in named[:1]:
            if found.types[found.names.index(name)].name in ("VARCHAR", "DATE"):
                declared = {name: "timestamp", **options.get("types", {})}
                self._format = kind(self.path, start, options | {"types": declared})
                found = self._format.row_type
        has_time = any(type.name in types.TIMESTAMPS for type in found.types)
        self._is_stamped = not named and (time == ROWTIME or not (time or has_time))
        if self._is_stamped:
            found = types.row_of([ROWTIME, *found.names], [types.TIMESTAMP, *found.types])
        super().__init__(found, time, lateness, late)

    def reading(self, stopped: threading.Event) -> contextlib.closing[Any]:
        return contextlib.closing(self._events(stopped))

    def _events(self, stopped: threading.Event) -> Iterator[Any]:
        now = datetime.datetime.min
        with reading(self.path):
            for rows in self._batches(stopped):
                if self._is_stamped:
                    # The clock may be set back, and must move time on while the file is still.
                    now = max(now, datetime.datetime.now(datetime.UTC).replace(tzinfo=None))
                    rows = [Watermark(now), *((now, *row) for row in rows)]
                yield from rows

    def _batches(self, stopped: threading.Event) -> Iterator[Iterable[Any]]:
        """What each look at the file finds. A half-written record waits for its other half."""
        while not stopped.is_set():
            tail = Tail(self.path, self._encoding, self._follow, stopped)
            reader, pending, lines = self._format.reader(), "", 0
            for text in tail:
                pending += text
                so_far = closed(pending) if self._has_lone_returns else pending
                end = reader.whole_records(so_far) if text else 0
                whole, pending = pending[:end], pending[end:]
                yield reader.rows(whole, lines) if whole else ()
                lines += count_lines(whole)
            if tail.has_ended and pending:
                yield reader.rows(pending, lines)
            if not self._follow:
                return
