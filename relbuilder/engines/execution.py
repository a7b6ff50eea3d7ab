"""What every engine is given, and what it gives back."""

from __future__ import annotations

import abc
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from planner.nodes import RelNode
from planner.tables import Table, TableDescription
from relbuilder.engines.cancellation import Cancellation
from rex.errors import DataError
from rex.values import Context

if TYPE_CHECKING:
    import pyarrow

    from relbuilder.engines.spools import Held

#: Finds a table, and raises if it is gone or no longer fits its description.
FindTable = Callable[[TableDescription], Table]


class Run(NamedTuple):
    """One run of a prepared plan."""

    context: Context
    find_table: FindTable
    cancellation: Cancellation = Cancellation()
    #: The rows that are held for several readers, if the plan has any such.
    spools: dict[RelNode, Held] | None = None
    #: What `Engine.moment` gave, for each engine that runs several parts of the plan.
    moments: Mapping[Any, Any] = {}


class Result(abc.ABC):
    """The rows of one run. They are produced as they are read, and can be read once."""

    @abc.abstractmethod
    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Tuples of Python values. Only errors of our own come out of it."""

    def batches(self) -> Iterator[pyarrow.RecordBatch] | None:
        """The same rows in place of `rows`, if the engine has them as Arrow already."""
        return None

    def track_progress(self) -> Callable[[], float | None]:
        """Gives a function that tells any thread the share of the work that is done, if known."""
        return lambda: None

    @abc.abstractmethod
    def close(self) -> None:
        """Stops the run, and frees what it holds."""


#: A physical plan, compiled. It holds no data, and can run many times and on many threads.
Prepared = Callable[[Run], Result]


def row_count(value: Any, clause: str) -> int:
    """The number of rows that a value of OFFSET or FETCH stands for."""
    if value is None or not value >= 0:
        shown = "NULL" if value is None else value
        raise DataError(f"{clause} cannot be {shown}", "give a number that is 0 or more")
    return math.ceil(min(value, sys.maxsize // 2))
