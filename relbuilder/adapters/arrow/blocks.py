"""Looking into a block of a text file with Arrow, and not making Python objects of all of it."""

from __future__ import annotations

import array
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow

# `pyarrow.array` would copy what it is given here, and would import pandas.


def has_match(data: bytes, pattern: str) -> bool:
    """The pattern is in the syntax of RE2, which takes linear time."""
    import pyarrow as pa
    import pyarrow.compute as pc

    buffers = [None, pa.py_buffer(array.array("q", [0, len(data)])), pa.py_buffer(data)]
    text = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    return bool(pc.match_substring_regex(text, pattern)[0].as_py())


def taken(table: pyarrow.Table, positions: Sequence[int]) -> pyarrow.Table:
    import pyarrow as pa

    indices = pa.py_buffer(array.array("q", positions))
    return table.take(pa.Array.from_buffers(pa.int64(), len(positions), [None, indices]))
