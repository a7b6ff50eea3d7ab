"""Reading something to its end now, without holding it all in memory."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_BYTES_IN_MEMORY = 1 << 25


def spooled(pieces: Iterable[T]) -> Iterator[T]:
    def replay() -> Iterator[T | None]:
        with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
            for piece in pieces:
                pickle.dump(piece, file)
            end = file.tell()
            file.seek(0)
            yield None
            while file.tell() < end:
                yield pickle.load(file)

    again = replay()
    next(again)
    return again  # type: ignore[return-value]
