"""The functions that need OVER. Each takes a `Partition`, and gives a value for each row."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from rex import types
from rex.errors import DataError
from rex.functions.logic import united
from rex.functions.parameters import ANY, INT, RESULT, Parameter
from rex.functions.table import NEVER, PARTIAL, aggregate, any_nullable, same_as
from rex.nodes import RexAggregate, RexLiteral, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType


class Partition(NamedTuple):
    """The rows of one partition of a window, in order. A row is known by its position."""

    size: int
    #: For each argument of the call, its value in each row.
    arguments: Sequence[Sequence[Any]]
    #: The runs of rows that the order does not tell apart.
    peers: Iterable[range]
    #: For each row, the runs that make up its frame. EXCLUDE may leave more than one.
    frames: Iterable[Sequence[range]]
    #: The rows that FILTER and IGNORE NULLS leave to be read.
    readable: Sequence[int]


@aggregate("ROW_NUMBER", (), types.BIGINT, nulls=NEVER, window="partition")
def ROW_NUMBER(partition: Partition) -> Iterable[int]:
    """The row's position, from 1.

    >>> evaluate("ROW_NUMBER() OVER (ORDER BY x)", x=[30, 10, 20])
    (3,)
    """
    return range(1, partition.size + 1)


@aggregate("RANK", (), types.BIGINT, nulls=NEVER, window="partition")
def RANK(partition: Partition) -> Iterable[int]:
    """One more than the number of rows before this one and its ties.

    >>> evaluate("RANK() OVER (ORDER BY x)", x=[30, 10, 10])
    (3,)
    """
    return [peers.start + 1 for peers in partition.peers for _ in peers]


@aggregate("DENSE_RANK", (), types.BIGINT, nulls=NEVER, window="partition")
def DENSE_RANK(partition: Partition) -> Iterable[int]:
    """As RANK, with no gaps after ties.

    >>> evaluate("DENSE_RANK() OVER (ORDER BY x)", x=[30, 10, 10])
    (2,)
    """
    return [rank for rank, peers in enumerate(partition.peers, 1) for _ in peers]


@aggregate("PERCENT_RANK", (), types.DOUBLE, nulls=NEVER, window="partition")
def PERCENT_RANK(partition: Partition) -> Iterable[float]:
    """The share of the other rows that come before this one and its ties.

    >>> evaluate("PERCENT_RANK() OVER (ORDER BY x)", x=[20, 10, 30])
    (0.5,)
    """
    others = max(partition.size - 1, 1)
    return [peers.start / others for peers in partition.peers for _ in peers]


@aggregate("CUME_DIST", (), types.DOUBLE, nulls=NEVER, window="partition")
def CUME_DIST(partition: Partition) -> Iterable[float]:
    """The share of the rows that do not come after this one and its ties.

    >>> evaluate("CUME_DIST() OVER (ORDER BY x)", x=[20, 10, 20, 30])
    (0.75,)
    """
    return [peers.stop / partition.size for peers in partition.peers for _ in peers]


def _positive(count: int, function: str) -> int:
    if count < 1:
        raise DataError(f"{function} counts from 1, so it cannot take {count}")
    return count


@aggregate("NTILE", (INT,), types.BIGINT, nulls=any_nullable, window="partition")
def NTILE(partition: Partition) -> Iterator[int | None]:
    """The row's bucket, from 1, when there are that many. The first ones take any extra rows.

    >>> evaluate("NTILE(2) OVER (ORDER BY x)", x=[20, 10, 30])
    (1,)
    """
    for row, buckets in enumerate(partition.arguments[0]):
        if buckets is None:
            yield None
        else:
            size, larger = divmod(partition.size, _positive(buckets, "NTILE"))
            yield 1 + (row // (size + 1) if row < larger * (size + 1) else (row - larger) // size)


def _neighbour_signature(count: int) -> list[Parameter] | None:
    return [RESULT, INT, RESULT][:count] if 1 <= count <= 3 else None


def _neighbour_type(operands: Sequence[RexNode], system: TypeSystem) -> RelDataType:
    return united(operands[::2], system)


def _neighbour_may_be_null(operands: Sequence[RexNode]) -> bool:
    return len(operands) < 3 or any_nullable(operands)


def _neighbours(partition: Partition, direction: int) -> Iterator[Any]:
    values, *rest = partition.arguments
    offsets = rest[0] if rest else repeat(1)
    defaults = rest[1] if rest[1:] else repeat(None)
    readable = partition.readable
    for row, offset, default in zip(range(partition.size), offsets, defaults, strict=False):
        if not offset:
            yield None if offset is None else values[row]
            continue
        step = offset * direction
        place = step + (bisect_left(readable, row) if step < 0 else bisect_right(readable, row) - 1)
        yield values[readable[place]] if 0 <= place < len(readable) else default


@aggregate(
    "LAG", _neighbour_signature, _neighbour_type, nulls=_neighbour_may_be_null, window="partition"
)
def LAG(partition: Partition) -> Iterator[Any]:
    """`LAG(value, rows, default)`: the value so many rows back, or one; else the default, or NULL.

    >>> evaluate("LAG(x) OVER (ORDER BY x), LAG(x, 2, 0) OVER (ORDER BY x)", x=[20, 10, 30])
    (10, 0)
    """
    return _neighbours(partition, -1)


@aggregate(
    "LEAD", _neighbour_signature, _neighbour_type, nulls=_neighbour_may_be_null, window="partition"
)
def LEAD(partition: Partition) -> Iterator[Any]:
    """As LAG, but looking ahead.

    >>> evaluate("LEAD(y) IGNORE NULLS OVER (ORDER BY x)", x=[1, 2, 3], y=[5, None, 7])
    (7,)
    """
    return _neighbours(partition, 1)


def _nth(partition: Partition, frame: Sequence[range], n: int) -> Any:
    """The value in the `n`th readable row of a frame, from 1. -1 is the last."""
    readable = partition.readable
    for run in frame if n > 0 else reversed(frame):
        start, stop = bisect_left(readable, run.start), bisect_left(readable, run.stop)
        if abs(n) <= stop - start:
            return partition.arguments[0][readable[start + n - 1 if n > 0 else stop + n]]
        n -= max(stop - start, 0) if n > 0 else 0
    return None


@aggregate("FIRST_VALUE", (ANY,), same_as(0), window="frame")
def FIRST_VALUE(partition: Partition) -> Iterable[Any]:
    """The value in the first row of the frame.

    >>> evaluate("FIRST_VALUE(x) OVER (ORDER BY x)", x=[20, 10, 30])
    (10,)
    """
    return [_nth(partition, frame, 1) for frame in partition.frames]


@aggregate("LAST_VALUE", (ANY,), same_as(0), window="frame")
def LAST_VALUE(partition: Partition) -> Iterable[Any]:
    """The value in the last row of the frame, which by default ends with this row's ties.

    >>> evaluate("LAST_VALUE(x) OVER (ORDER BY x)", x=[20, 10, 30])
    (20,)
    """
    return [_nth(partition, frame, -1) for frame in partition.frames]


def _duckdb_nth(call: RexAggregate) -> str:
    n = call.arguments[1]
    if isinstance(n, RexLiteral) and (n.value or 0) > 0:
        return "nth_value({0}, {1})"
    return "nth_value({0}, CASE WHEN {1} < 1 THEN error('NTH_VALUE counts from 1') ELSE {1} END)"


@aggregate(
    "NTH_VALUE", (ANY, INT), same_as(0), nulls=PARTIAL, window="frame", sql={"duckdb": _duckdb_nth}
)
def NTH_VALUE(partition: Partition) -> Iterable[Any]:
    """The value in that row of the frame, counting from 1.

    >>> evaluate("NTH_VALUE(x, 2) OVER (ORDER BY x)", x=[30, 10, 20])
    (20,)
    """
    return [
        None if n is None else _nth(partition, frame, _positive(n, "NTH_VALUE"))
        for frame, n in zip(partition.frames, partition.arguments[1], strict=True)
    ]
