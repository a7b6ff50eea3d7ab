"""Taking rows or values so many at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Like `itertools.batched`, which Python 3.11 lacks, but it gives lists.

    >>> list(batched(range(5), 2))
    [[0, 1], [2, 3], [4]]
    """
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, size)), [])
