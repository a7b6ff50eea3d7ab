"""Tells whether a file has changed."""

from __future__ import annotations

import os
import stat
import time
import zlib
from collections.abc import Hashable
from pathlib import Path

from rex.errors import OperationalError

_CHECKED_BYTES = 1 << 19
#: The longest ticks of the clocks of file systems, in nanoseconds: FAT's, and that of the rest.
_COARSE_TICK, _FINE_TICK = 2 * 10**9, 5 * 10**7


def is_young(status: os.stat_result) -> bool:
    """Whether a write at this moment might leave the times of a file or folder as they are."""
    tick = _FINE_TICK if status.st_mtime_ns % 10**9 else _COARSE_TICK
    now = time.time_ns()
    return min(abs(now - status.st_mtime_ns), abs(now - status.st_ctime_ns)) <= tick


class Watch:
    """Two writes within one tick leave the same times, so a young file's content counts too."""

    def __init__(self, path: Path) -> None:
        self._path, self._name = path, str(path)
        self._settled: tuple[Hashable, int] | None = None

    def version(self) -> Hashable:
        status, settled = os.stat(self._name), self._settled
        if not stat.S_ISREG(status.st_mode):
            raise OperationalError(f"{self._path} is not a regular file", "name one data file")
        marks = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if settled and settled[0] == marks:
            return settled
        may_change_unseen = is_young(status)
        version = marks, self._checksum(status.st_size)
        self._settled = None if may_change_unseen else version
        return version

    def _checksum(self, size: int) -> int:
        """Of its two ends only, since this is asked for often."""
        with self._path.open("rb") as file:
            start = file.read(_CHECKED_BYTES)
            file.seek(max(size - _CHECKED_BYTES, len(start)))
            return zlib.crc32(file.read(_CHECKED_BYTES), zlib.crc32(start))
